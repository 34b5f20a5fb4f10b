//! What a slot has: a subnet, only ranges, or nothing yet.

use ipnet::IpNet;
use subnetctl_core::{TagStorage, cidr};

use super::emit::name_taken;
use super::ranges::obstacle;
use super::request::{Request, Slot};
use crate::inventory::{NetworkRow, Resource, SubnetRow};
use crate::ledger::{ClaimId, Entry, Ranges};
use crate::plan::allocate::{Want, range_kept};
use crate::plan::context::Context;
use crate::plan::draft::{Attempt, Draft, ask, immutable};
use crate::plan::home::is_at_home;
use crate::plan::limits::{check_owners, not_allowed};
use crate::plan::{Question, Reason};
use crate::scope::Mode;
use crate::support::text;

pub enum SlotState<'a> {
    /// With the ranges that it holds, or had before and gets back.
    Unbuilt(Option<Ranges>),
    /// `ranges` are the ones to record, of which the subnet may still lack some.
    Built { subnet: &'a SubnetRow, ranges: Ranges },
    /// Its subnet exists, but the cloud's listing is behind.
    NotListedYet,
}

pub fn classify<'a>(
    draft: &mut Draft,
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
) -> Attempt<SlotState<'a>> {
    if let Some(subnet) = find_subnet(request, slot)? {
        return Ok(SlotState::Built { subnet, ranges: ranges_as_built(request, slot, subnet)? });
    }
    let Some(held) = slot.held else {
        return returning_ranges(request, slot).map(SlotState::Unbuilt);
    };
    let created = if held.mode == Mode::Create { held.subnet_id() } else { None };
    let unmet = request.unmet_by(slot, &held.ranges);
    match (created, request.home.network) {
        (Some(id), Some(network)) if is_unlisted(request, network, id)? => {
            draft.warn(
                Reason::NotListedYet,
                format!("{id} exists, but the cloud does not list it yet"),
            );
            return Ok(SlotState::NotListedYet);
        }
        (Some(id), _) => {
            let message = format!("{id} was deleted outside subnetctl, and is planned anew");
            draft.warn(Reason::SubnetGone, message);
        }
        (None, _) => unmet.as_ref().map_or(Ok(()), |fault| Err(immutable(&slot.name, fault)))?,
    }
    let obstacle = obstacle(request, slot, held.ranges.iter(), None)?;
    let mut ranges = held.ranges.clone();
    if held.is_reservation() {
        return obstacle.map_or(Ok(SlotState::Unbuilt(Some(ranges))), |(range, it)| {
            Err(range_kept(range, it))
        });
    }
    // A subnet that was deleted, or was never made, keeps its ranges if they still suit.
    ranges.secondary_ranges.retain(|name, _| request.secondary_ranges.contains_key(name));
    Ok(SlotState::Unbuilt((unmet.is_none() && obstacle.is_none()).then_some(ranges)))
}

/// The first of a slot's former ranges that is free.
fn returning_ranges<'a>(request: &Request<'_, 'a>, slot: &Slot<'a>) -> Attempt<Option<Ranges>> {
    // Terraform may have read what was reserved in a network that has been built again.
    let promised = slot.entry.filter(|it| it.is_reservation() && !request.cx.options.allow_release);
    for ranges in former_ranges(request, slot) {
        if promised.is_some_and(|entry| entry.ranges != *ranges) {
            break;
        }
        match obstacle(request, slot, ranges.iter(), None)? {
            None => return Ok(Some(ranges.clone())),
            Some((range, taken)) if promised.is_some() => return Err(range_kept(range, taken)),
            Some(_) => {}
        }
    }
    let Some(entry) = promised else { return Ok(None) };
    Err(not_allowed(format!(
        "{} was reserved in a network that is gone, and does not suit {}; if this checkout is \
         current, pass --allow-release to get another range",
        entry.ranges.cidr,
        request.home.label()
    )))
}

fn is_unlisted(request: &Request<'_, '_>, network: &NetworkRow, id: &str) -> Attempt<bool> {
    // An id that is made of a name passes to whichever subnet takes the name next.
    if request.cx.inventory.subnet(id).is_some() {
        return Ok(false);
    }
    let question = Question::Subnet(network.target(), id.into());
    ask(question, request.cx.facts.subnet_exists.get(id)).copied()
}

/// What the slot had in a network that was built again, or released and asks for again.
fn former_ranges<'a>(
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
) -> impl Iterator<Item = &'a Ranges> {
    let released = request.cx.released_by(request.claim, slot.key.zone_id.as_deref()).into_iter();
    let released = released.filter(|held| !held.refused).map(|held| &held.entry);
    let here = released.filter(|it| it.is_subnet() && is_at_home(request.cx, it, &request.home));
    let ranges = slot.entry.into_iter().chain(here).map(|entry| &entry.allocation.ranges);
    ranges.filter(|ranges| {
        let ipv6_fits = |range| request.ipv6_bounds.as_ref().is_some_and(|it| it.hold(range));
        request.unmet_by(slot, ranges).is_none()
            && ranges.ipv6_cidr.is_none_or(ipv6_fits)
            && ranges
                .secondary_ranges
                .keys()
                .all(|name| request.secondary_ranges.contains_key(name))
    })
}

fn find_subnet<'a>(request: &Request<'_, 'a>, slot: &Slot<'a>) -> Attempt<Option<&'a SubnetRow>> {
    let Some(network) = request.home.network else { return Ok(None) };
    let on_range = |range| request.cx.inventory.subnet_at(network, range);
    // What Terraform builds is known by its range, and what subnetctl creates by its marker.
    let is_terraforms = request.subnets.mode == Mode::Allocate;
    let certain = match (slot.held, slot.want) {
        (Some(held), _) if is_terraforms || held.mode == Mode::Allocate => Some(held.ranges.cidr),
        (None, Want::Exact(range)) if is_terraforms && on_range(range).is_some() => Some(range),
        _ => None,
    };
    if let Some(range) = certain {
        return match on_range(range) {
            Some(subnet) => check_marker(request, slot, subnet).map(|()| Some(subnet)),
            None if is_terraforms => Ok(None),
            None => find_by_marker(request, slot, network),
        };
    }
    if is_terraforms {
        let mut former = former_ranges(request, slot).filter_map(|it| on_range(it.cidr));
        if let Some(subnet) = former.find(|it| check_marker(request, slot, it).is_ok()) {
            return Ok(Some(subnet));
        }
    }
    find_by_marker(request, slot, network)
}

/// Fails if the subnet says that another claim built it.
fn check_marker(request: &Request<'_, '_>, slot: &Slot<'_>, subnet: &SubnetRow) -> Attempt<()> {
    let Context { scope, ledger, ref built, .. } = *request.cx;
    let Some(marker) = &subnet.claim else { return Ok(()) };
    let is_own = ClaimId::of_marker(marker).is_some_and(|named| {
        // A ledger of format 1 remembers no former name, but it may know the subnet.
        let is_recorded = slot.held.is_some_and(|held| held.subnet_id() == Some(&subnet.id));
        built.identities.has_had_name(request.claim, &named)
            || (is_recorded && named.scope == scope.ledger_name() && !ledger.has_claim(&named))
    });
    if is_own {
        return Ok(());
    }
    Err(Reason::RangeTaken.because(format!(
        "{} lies on its range and carries the marker of {marker}; correct that marker, or \
         release the claim",
        subnet.id
    )))
}

fn find_by_marker<'a>(
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
    network: &NetworkRow,
) -> Attempt<Option<&'a SubnetRow>> {
    let known = slot.held.and_then(|entry| {
        let subnet = request.cx.inventory.subnet(entry.subnet_id()?)?;
        (subnet.network_id == network.id && lies_on(subnet, entry)).then_some(subnet)
    });
    let mut names = request.cx.built.identities.names_of(slot.key.claim_id());
    if slot.held.is_some_and(|entry| entry.key == slot.key && entry.subnet_id().is_some()) {
        names.truncate(1);
    }
    let marked = names.iter().flat_map(|name| request.cx.index.marked(&name.to_string()));
    let zone_id = slot.key.zone_id.as_ref().or(known.and_then(|subnet| subnet.zone_id.as_ref()));
    let mut found = Vec::from_iter(known);
    for subnet in marked.filter_map(Resource::subnet) {
        let is_in_zone = zone_id.is_none() || zone_id == subnet.zone_id.as_ref();
        if subnet.network_id != network.id
            || !is_in_zone
            || found.iter().any(|it| it.id == subnet.id)
        {
            continue;
        }
        let is_own = |other: &&&Entry| request.cx.entries_of(request.claim).contains(other);
        let recorded = request.cx.entries_by_subnet.get(subnet.id.as_str());
        match recorded.filter(|other| !is_own(other) && lies_on(subnet, other)) {
            None => found.push(subnet),
            Some(_) if known.is_some() => {}
            Some(other) => {
                return Err(Reason::NameTaken.because(format!(
                    "{} still carries this name's marker and now belongs to {}; choose \
                     another name",
                    subnet.id, other.key
                )));
            }
        }
    }
    match found[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(Reason::Ambiguous.because(format!(
            "{} all belong to {}; take the claim marker off those that should not",
            text::some_of(found.iter().map(|subnet| &subnet.id)),
            slot.key
        ))),
    }
}

/// Gives the ranges to record for a subnet that still is what the claim asks for.
fn ranges_as_built<'a>(
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
    subnet: &'a SubnetRow,
) -> Attempt<Ranges> {
    let (claim, rules, mode) = (request.claim, request.rules(), request.subnets.mode);
    let refuse = |fault: &str| Err(immutable(&subnet.id, fault));
    let Some(cidr) = subnet.cidr() else { return refuse("has no IPv4 range") };
    if let Some(held) = slot.held {
        let is_elsewhere = match held.subnet_id() {
            None => held.ranges.cidr != cidr,
            Some(_) => !lies_on(subnet, held),
        };
        // Where tags are kept in the network, the marker is written first, and so ends up on
        // whichever subnet takes the name.
        if is_elsewhere && rules.tag_storage == TagStorage::NetworkEntry {
            return Err(name_taken(&slot.name, &subnet.id));
        }
        if held.is_reservation() && held.ranges.cidr != cidr {
            return refuse(&format!("has {cidr} in place of {}", held.ranges.cidr));
        }
    }
    if let Some((zone, actual)) = slot.zone.as_ref().zip(subnet.zone_id.as_ref())
        && zone.id != *actual
        && subnet.zone.as_ref() != Some(&zone.id)
    {
        return Err(Reason::RangeTaken.because(format!(
            "{} lies on {cidr} in {}, and Terraform would replace it to have it in {}; \
             correct `zones`, or choose another range",
            subnet.id,
            subnet.zone.as_ref().unwrap_or(actual),
            zone.name
        )));
    }

    let ranges = recorded_ranges(request, slot, subnet, cidr);
    if let Some(fault) = request.unmet_by(slot, &ranges) {
        return refuse(&fault);
    }
    if request.home.region.as_ref() != Some(&subnet.region) {
        return refuse(&format!("is in {}", subnet.region));
    }
    let made_here =
        subnet.tags.as_ref().is_none_or(|tags| rules.tag(tags, rules.managed_by_key).is_some());
    if mode == Mode::Create && !made_here && slot.held.is_none_or(|it| it.mode == Mode::Allocate) {
        return refuse("was built by another tool, so its `mode` is \"allocate\"");
    }
    if mode == Mode::Create && claim.ipv6 && subnet.cidrs.iter().all(cidr::is_ipv4) {
        return refuse("was made without IPv6");
    }
    let cloud = request.cx.scope.cloud(subnet.provider);
    check_owners(claim.limits.as_deref(), cloud, subnet.tags.as_ref().unwrap_or(&request.tags))?;
    let unbuilt = ranges.iter().filter(|range| !subnet.cidrs.contains(range));
    match obstacle(request, slot, unbuilt, Some(subnet))? {
        Some((range, taken)) => Err(range_kept(range, taken)),
        None => Ok(ranges),
    }
}

/// What the claim has of a subnet's ranges, and what it holds that the subnet is yet to get. Ranges
/// that were added by hand, or that the cloud assigned, are not the claim's.
fn recorded_ranges(
    request: &Request<'_, '_>,
    slot: &Slot<'_>,
    subnet: &SubnetRow,
    cidr: IpNet,
) -> Ranges {
    let mut built = Ranges::only(cidr);
    let takes_any = request.subnets.mode == Mode::Create && !request.rules().assigns_ipv6;
    if takes_any || request.ipv6_bounds.is_some() {
        built.ipv6_cidr = subnet.cidrs.iter().copied().find(|range| !cidr::is_ipv4(range));
    }
    let wanted =
        subnet.secondary_ranges.iter().filter(|it| request.secondary_ranges.contains_key(&it.name));
    built.secondary_ranges = wanted.map(|range| (range.name.clone(), range.cidr)).collect();
    let Some(held) = slot.held else { return built };
    let mut ranges = Ranges { cidr, ..held.ranges.clone() };
    // What was handed to Terraform stands. Of what subnetctl created, the cloud knows best. Neither
    // frees a range that only the ledger has.
    if held.is_reservation() {
        ranges.ipv6_cidr = ranges.ipv6_cidr.or(built.ipv6_cidr);
        built.secondary_ranges.append(&mut ranges.secondary_ranges);
        ranges.secondary_ranges = built.secondary_ranges;
    } else {
        ranges.ipv6_cidr = built.ipv6_cidr.or(ranges.ipv6_cidr);
        ranges.secondary_ranges.append(&mut built.secondary_ranges);
    }
    ranges
}

/// Overlapping is enough, since a subnet can be expanded by hand.
fn lies_on(subnet: &SubnetRow, entry: &Entry) -> bool {
    subnet.cidr().is_some_and(|range| cidr::overlap(range, entry.ranges.cidr))
}
