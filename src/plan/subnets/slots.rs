//! One slot for each zone of a claim, and which of the claim's entries is whose.

use subnetctl_core::{Rules, Zone};

use super::request::{Request, Slot};
use crate::ledger::{Entry, Key, positions};
use crate::plan::allocate::{Want, check_pool_allows};
use crate::plan::draft::{Attempt, ask, invalid};
use crate::plan::home::is_at_home;
use crate::plan::{Question, Reason};
use crate::scope::{Claim, Size};
use crate::support::text;

pub fn slots<'a>(request: &Request<'_, 'a>) -> Attempt<Vec<Slot<'a>>> {
    let Request { claim, subnets, pool, .. } = *request;
    let (rules, known) = (request.rules(), known_zones(request)?);
    let zones = zones_of(request, &known)?;
    // A name and an id can be one zone.
    let mut order = Vec::new();
    for written in leased_zones(request).chain(&subnets.network_zones).chain(&subnets.zones) {
        let id = called(&known, written).map_or(written, |zone| &zone.id);
        if !order.contains(&id) {
            order.push(id);
        }
    }
    let goes_by = |zone: &Option<Zone>, name: &String| {
        zone.as_ref().is_some_and(|it| it.name == *name || it.id == *name)
    };
    let mut named = subnets.route_table_by_zone.keys();
    if let Some(stray) = named.find(|name| !zones.iter().any(|zone| goes_by(zone, name))) {
        return Err(invalid(format!(
            "`route_table` names {stray}, which is not among `zones`; correct it"
        )));
    }
    let mut slots = Vec::new();
    for (at, zone) in zones.into_iter().enumerate() {
        let region = request.home.region.as_deref().unwrap_or_default();
        let given = claim.names.get(at).cloned();
        let name = given.unwrap_or_else(|| subnet_name(claim, zone.as_ref(), region));
        let mut want = want_of(&claim.size, at, rules)?;
        let expected = request.cx.options.expected_of(claim, subnets.zones.get(at));
        let held = expected.filter(|it| it.were_held).and_then(|it| it.ranges.first());
        if let Some(&range) = held.filter(|range| want.is_met_by(**range)) {
            want = Want::Exact(range);
        }
        let expected = expected.map_or(&[][..], |it| &it.ranges);
        rules.check_prefix_length(want.length(), &name).map_err(invalid)?;
        if let Some((name, pool)) = pool {
            check_pool_allows(name, pool, want.length())?;
        }
        let for_zone = subnets.route_table_by_zone.iter().find(|(name, _)| goes_by(&zone, name));
        let route_table = for_zone.map(|(_, table)| table).or(subnets.route_table.as_ref());
        if route_table.is_some() && !rules.takes_route_table(&name) {
            let title = rules.title;
            return Err(invalid(format!("{title} refuses a route table on {name}; remove it")));
        }
        let zone_id = zone.as_ref().map(|zone| zone.id.as_str());
        let key = Key::new(request.cx.scope.ledger_name(), &claim.name, zone_id);
        let position = order.iter().position(|id| Some(id.as_str()) == zone_id);
        let position = position.filter(|_| claim.parent().is_some());
        slots.push(Slot {
            key,
            zone,
            position,
            name,
            want,
            expected,
            route_table,
            entry: None,
            held: None,
        });
    }
    Ok(slots)
}

/// A lease keeps the zones that it has, in their order, however its terms change.
fn leased_zones<'a>(request: &Request<'_, 'a>) -> impl Iterator<Item = &'a String> + use<'a> {
    let (cx, lease) = (request.cx, request.claim.origin.lease());
    let held = lease.map(|it| cx.ledger.of_lease(cx.scope.ledger_name(), &it.name, &it.holder));
    let mut held = held.unwrap_or_default();
    held.sort_by_key(|entry| entry.position);
    held.into_iter().filter_map(|entry| entry.key.zone_id.as_ref())
}

fn called<'z>(zones: &'z [Zone], written: &str) -> Option<&'z Zone> {
    zones.iter().find(|zone| zone.name == written || zone.id == written)
}

/// The zones that the claim can choose from.
fn known_zones(request: &Request<'_, '_>) -> Attempt<Vec<Zone>> {
    let Request { cx, claim, subnets, ref home, .. } = *request;
    if subnets.zones.is_empty() {
        return Ok(Vec::new());
    }
    let (Some(target), Some(region)) = (home.target(), &home.region) else {
        return Err(
            invalid(format!("zones need a region; give {} a `region`", home.label())).at("region")
        );
    };
    if cx.scope.has_accounts() {
        return ask(Question::Zones(target.clone()), cx.facts.zones.get(&target)).cloned();
    }
    // There is no cloud to ask, so a zone that the ledger does not know goes by what is written.
    let beside = home.parent.iter().flat_map(|parent| cx.built.dependents_of(parent));
    let recorded = cx.entries_of(claim).iter().copied().chain(beside);
    let recorded = recorded.filter_map(|it| Some(Zone::new(it.zone()?, it.key.zone_id.as_ref()?)));
    let could_be = |zone: &&String| match zone.strip_prefix(region) {
        Some(rest) => rest.len() == 1 || rest.starts_with('-'),
        // An id starts with the region's first part, as `euc1-az2` does.
        None => zone.contains("-az") && zone.get(..2) == region.get(..2),
    };
    let written = subnets.zones.iter().filter(could_be).map(|zone| Zone::new(zone, zone));
    Ok(recorded.chain(written).collect())
}

fn zones_of(request: &Request<'_, '_>, known: &[Zone]) -> Attempt<Vec<Option<Zone>>> {
    let Some(target) = request.home.target().filter(|_| !request.subnets.zones.is_empty()) else {
        return Ok(vec![None]);
    };
    let mut zones = Vec::new();
    for written in &request.subnets.zones {
        let zone = called(known, written).ok_or_else(|| {
            let advice = if request.cx.scope.has_accounts() {
                let offered = known.iter().map(|zone| format!("{} ({})", zone.name, zone.id));
                format!("use one of {}", text::join(offered))
            } else {
                format!("write it like {}a", target.region.as_deref().unwrap_or_default())
            };
            Reason::NotFound
                .because(format!("there is no zone {written} in {target}; {advice}"))
                .at("zones")
        })?;
        if zones.contains(&Some(zone.clone())) {
            return Err(invalid(format!("{} and {} are one zone; remove one", zone.name, zone.id)));
        }
        zones.push(Some(zone.clone()));
    }
    Ok(zones)
}

/// An entry goes to the slot of its zone. One whose zone has left goes to a slot that asks for
/// just that subnet again, and is otherwise leaving.
pub fn give_entries_to_slots(request: &mut Request<'_, '_>) -> Attempt<()> {
    let mut others = Vec::new();
    for &entry in request.cx.entries_of(request.claim) {
        // A scope without accounts has filed it under the zone's name.
        let is_its = |slot: &&mut Slot<'_>| {
            let id = entry.key.zone_id.as_ref();
            slot.key.zone_id.as_ref() == id || slot.zone.as_ref().map(|it| &it.name) == id
        };
        match request.slots.iter_mut().find(is_its) {
            Some(slot) => slot.entry = Some(entry),
            None => others.push(entry),
        }
    }
    for entry in others {
        let Some(at) = heir_of(request, entry) else {
            request.leaving.push(entry);
            continue;
        };
        if let Some(zone) = entry.zone()
            && entry.is_reservation()
            && !request.cx.options.allow_release
        {
            return Err(Reason::RangeTaken.because(format!(
                "it holds {} for {zone}, and Terraform would replace a subnet there; if this \
                 checkout is current, pass --allow-release to change the zone",
                entry.ranges.cidr
            )));
        }
        request.slots[at].entry = Some(entry);
    }
    // Entries that are in their places without saying so need no write.
    let recorded = positions(request.cx.entries_of(request.claim));
    let is_in_place = |slot: &Slot<'_>| {
        slot.entry.zip(slot.position).is_none_or(|(entry, at)| recorded.contains(&(at, entry)))
    };
    let is_in_order = request.slots.iter().all(is_in_place);
    for slot in &mut request.slots {
        slot.held = slot.entry.filter(|entry| is_at_home(request.cx, entry, &request.home));
        if let Some(entry) = slot.entry.filter(|_| is_in_order) {
            slot.position = entry.position;
        }
    }
    Ok(())
}

fn heir_of(request: &Request<'_, '_>, entry: &Entry) -> Option<usize> {
    let range = entry.ranges.cidr;
    let free = || request.slots.iter().enumerate().filter(|(_, slot)| slot.entry.is_none());
    let pins_it = |slot: &Slot<'_>| matches!(slot.want, Want::Exact(exact) if exact == range);
    let mut heir = free().find(|(_, slot)| pins_it(slot) || slot.zone.is_none());
    // A claim that gains zones keeps its subnet in the zone that the cloud chose, and a range
    // that is not built on in its first.
    if heir.is_none() && entry.zone().is_none() {
        let built = request.home.network.and_then(|it| request.cx.inventory.subnet_at(it, range));
        heir = match built.and_then(|subnet| subnet.zone_id.as_ref()) {
            Some(zone_id) => free().find(|(_, slot)| slot.key.zone_id.as_ref() == Some(zone_id)),
            None => free().next(),
        };
    }
    heir.map(|(at, _)| at)
}

/// `payments-a` for a zone that is its region and a letter, `payments-lax-1a` for a local zone.
fn subnet_name(claim: &Claim, zone: Option<&Zone>, region: &str) -> String {
    let prefix = claim.own_name();
    let Some(zone) = zone else { return prefix.into() };
    let suffix = zone
        .name
        .strip_prefix(region)
        .map(|rest| rest.trim_start_matches('-'))
        .filter(|rest| !rest.is_empty());
    format!("{}-{}", prefix.trim_end_matches('-'), suffix.unwrap_or(&zone.name))
}

pub fn want_of(size: &Size, at: usize, rules: &Rules) -> Attempt<Want> {
    match size {
        Size::PrefixLength(length) => Ok(Want::Length(*length)),
        Size::Cidrs(cidrs) => cidrs
            .get(at)
            .map(|range| Want::Exact(*range))
            .ok_or_else(|| invalid("give one range for each zone")),
        Size::Hosts(hosts) => rules.prefix_length_for(*hosts).map(Want::Length).ok_or_else(|| {
            invalid(format!("no subnet on {} holds {hosts} hosts; split the claim", rules.title))
        }),
    }
}
