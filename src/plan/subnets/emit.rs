//! The actions that bring a slot's subnet and its entry in line with the claim.

use ipnet::IpNet;
use subnetctl_core::{TagStorage, Tags, ZoneState};

use super::ranges::warn_of_unseen_peers;
use super::request::{Request, Slot};
use super::settings::{adjustments, check_settings};
use crate::inventory::{NetworkRow, Resource, SubnetRow};
use crate::ledger::{Entry, NetworkRef, Purpose, Ranges};
use crate::plan::context::Context;
use crate::plan::draft::{Attempt, Blocked, Draft, PlannedTags, invalid};
use crate::plan::tagging::{retag, tag_new_subnet};
use crate::plan::{Adjustment, Booking, Creation, Operation, Reason, Tagging};
use crate::scope::Mode;
use crate::support::text;

/// Reserves the ranges, and creates the subnet if that is the claim's mode and can be done.
pub fn emit_unbuilt<'a>(
    tags: &PlannedTags,
    draft: &mut Draft,
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
    ranges: Ranges,
) -> Attempt<()> {
    let Request { claim, subnets, ref home, .. } = *request;
    let has_the_range = |network: &&NetworkRow| {
        let has = |range: IpNet| network.cidrs.iter().any(|it| it.contains(&range));
        !request.rules().networks_have_ranges
            || (has(ranges.cidr) && (!claim.ipv6 || ranges.ipv6_cidr.is_some_and(has)))
    };
    let ready = home.network.filter(has_the_range).zip(home.network_ref());
    let after = entry_for(request, slot, &slot.name, ranges);
    let takes_ranges = slot.held.is_none_or(|held| !held.ranges.has_all_of(&after.ranges));
    if after.ranges.ipv6_cidr.is_none() && claim.ipv6 && !request.rules().assigns_ipv6 {
        let message = format!("it gets its IPv6 range once {} is built with a block", home.label());
        draft.warn(Reason::NotBuilt, message);
    }
    let creates = subnets.mode == Mode::Create && ready.is_some();
    if !creates && slot.entry.is_some_and(|entry| says_the_same(request.cx, entry, &after, false)) {
        return Ok(());
    }
    if takes_ranges {
        warn_of_unseen_peers(draft, request);
        warn_of_missing_tags(draft, request);
    }
    if takes_ranges || creates {
        check_zone(draft, slot)?;
    }
    request.given.check_no_rival(slot.entry, &after)?;
    check_name_is_free(draft, request, slot, &after)?;
    if let Some(network) = home.network.filter(|network| network.ipam_managed) {
        let message = format!(
            "{} draws its space from an IPAM pool, which does not know of this claim",
            network.id
        );
        draft.warn(Reason::IpamManaged, message);
    }
    if let (Mode::Create, Some((network, at))) = (subnets.mode, ready) {
        return emit_creation(tags, draft, request, slot, (network, at), after);
    }
    if subnets.mode == Mode::Create && takes_ranges {
        let message = format!(
            "it is only reserved until {} is built; the first apply after that creates it",
            home.label()
        );
        draft.warn(Reason::NotBuilt, message);
    }
    let update = request.cx.ledger.update(slot.entry, after);
    let booking = Booking { update, dual_stack: claim.ipv6, resource_id: None };
    draft.operations.push(if takes_ranges {
        Operation::Reserve(booking)
    } else {
        Operation::Record(booking)
    });
    Ok(())
}

fn emit_creation<'a>(
    tags: &PlannedTags,
    draft: &mut Draft,
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
    (network, at): (&'a NetworkRow, NetworkRef),
    after: Entry,
) -> Attempt<()> {
    tag_new_subnet(request.cx, tags, draft, network, &slot.name, &after.tags)?;
    let adjustments = adjustments(request, slot, &after, None)?;
    let route_table = slot.route_table.filter(|_| !request.rules().attaches_route_tables).cloned();
    if slot.route_table.is_none() {
        warn_if_public(draft, network, &slot.name);
    }
    draft.operations.push(Operation::CreateSubnet(Creation {
        network: at,
        update: request.cx.ledger.update(slot.entry, after),
        dual_stack: request.claim.ipv6,
        route_table,
        network_security_group: request.subnets.network_security_group.clone(),
        delegation: request.subnets.delegation.clone(),
        default_outbound_access: request.subnets.default_outbound_access,
        private_google_access: request.subnets.private_google_access,
    }));
    draft.operations.extend(adjustments.into_iter().map(Operation::Adjust));
    Ok(())
}

/// `all` is `kept` and whatever has just been picked for the subnet.
pub fn emit_built<'a>(
    tags: &PlannedTags,
    draft: &mut Draft,
    request: &Request<'_, 'a>,
    slot: &Slot<'a>,
    subnet: &'a SubnetRow,
    kept: &Ranges,
    all: Ranges,
) -> Attempt<()> {
    if let Some(state) = &subnet.failed_state {
        let message = format!(
            "{} is in the state {state}; repair it, or delete it and apply again",
            subnet.id
        );
        draft.warn(Reason::SubnetFailed, message);
    }
    let takes_ranges = all != *kept;
    // Only a name that is a tag can follow the claim.
    let name = match &subnet.name {
        Some(name) if request.rules().id_holds_name() => name,
        _ => &slot.name,
    };
    let after = entry_for(request, slot, name, all).with_subnet_id(Some(&subnet.id));
    request.given.check_no_rival(slot.entry, &after)?;
    check_name_unreserved(request, slot, &after)?;
    let (mut tagging, mut missing) = (None, Vec::new());
    match request.subnets.mode {
        Mode::Create => {
            tagging = retag_created(request.cx, tags, draft, &after, subnet)?;
            check_settings(request, slot, subnet)?;
            missing = adjustments(request, slot, &after, Some(subnet))?;
            warn_of_missing_ranges(draft, &after, subnet);
        }
        Mode::Allocate => warn_of_foreign_tags(draft, request, &after, subnet),
    }
    // That Terraform has built it is no change: both tools' plans are empty afterwards.
    let is_terraforms = request.subnets.mode == Mode::Allocate;
    if !slot.entry.is_some_and(|entry| says_the_same(request.cx, entry, &after, is_terraforms)) {
        let is_refresh = slot.entry.is_some_and(|entry| {
            (&entry.key, &entry.ranges, entry.network())
                == (&after.key, &after.ranges, after.network())
        });
        let update = request.cx.ledger.update(slot.entry, after);
        let booking =
            |update| Booking { update, dual_stack: false, resource_id: Some(subnet.id.clone()) };
        match (&mut tagging, missing.first_mut()) {
            (Some(Tagging { refresh, .. }), _) | (_, Some(Adjustment { refresh, .. }))
                if is_refresh =>
            {
                *refresh = Some(update);
            }
            _ if takes_ranges => draft.operations.push(Operation::Reserve(booking(update))),
            _ => draft.operations.push(Operation::Record(booking(update))),
        }
    }
    draft.operations.extend(tagging.map(Operation::Tag));
    draft.operations.extend(missing.into_iter().map(Operation::Adjust));
    Ok(())
}

fn entry_for(request: &Request<'_, '_>, slot: &Slot<'_>, name: &str, ranges: Ranges) -> Entry {
    let cloud = request.cx.scope.cloud(request.home.provider);
    let mut tags = request.tags.clone();
    if let Some(key) = request.rules().name_key {
        tags.entry(key.into()).or_insert_with(|| name.into());
    }
    Entry {
        allocation: request.allocation(slot, name, ranges),
        mode: request.subnets.mode,
        expires: request.claim.expires,
        origin: request.claim.origin.clone(),
        built_as: None,
        position: slot.position,
        owner: cloud.first_value(&tags, &cloud.tag_keys.owner).map(Into::into),
        tags,
    }
}

fn retag_created<'a>(
    cx: &Context<'a>,
    tags: &PlannedTags,
    draft: &mut Draft,
    entry: &Entry,
    subnet: &'a SubnetRow,
) -> Attempt<Option<Tagging>> {
    let (rules, mut wanted) = (subnet.provider.rules(), entry.tags.clone());
    // Where a marker cannot be replaced, a renamed claim goes by the ledger's subnet id.
    let can_mark = match rules.tag_storage {
        TagStorage::Inline => true,
        TagStorage::NetworkEntry => subnet.claim.is_none(),
        TagStorage::Bindings => false,
    };
    wanted.retain(|key, _| can_mark || !rules.is_marker_key(key));
    if wanted.is_empty() {
        return Ok(None);
    }
    let changes = retag(cx, tags, draft, Resource::Subnet(subnet), &wanted)?;
    Ok((!changes.is_empty()).then(|| Tagging::new(Resource::Subnet(subnet), changes)))
}

/// Those that the scope file requires, and that a new subnet would lack.
pub fn missing_tags<'a>(request: &Request<'_, 'a>) -> Vec<&'a String> {
    let (scope, rules) = (request.cx.scope, request.rules());
    let cloud = scope.cloud(request.home.provider);
    let mut inherited = Tags::new();
    if let Some(network) = request.home.network {
        inherited = network.tags.clone().unwrap_or_default();
        let inherits_all = rules.tag_storage == TagStorage::NetworkEntry;
        inherited.retain(|key, _| inherits_all || network.inherited_tags.contains(key));
    }
    let is_missing = |name: &&String| {
        [&request.tags, &inherited]
            .iter()
            .all(|tags| cloud.first_value(tags, cloud.keys_like(name)).is_none())
    };
    scope.required_tags.iter().filter(|_| scope.states_required_tags).filter(is_missing).collect()
}

fn warn_of_missing_tags(draft: &mut Draft, request: &Request<'_, '_>) {
    let missing = text::join(missing_tags(request));
    if !missing.is_empty() {
        let message = format!("it gives no {missing}, which `required_tags` asks for; add that");
        draft.warn(Reason::MissingTags, message);
    }
}

fn check_name_unreserved(request: &Request<'_, '_>, slot: &Slot<'_>, after: &Entry) -> Attempt<()> {
    match after.name_slot().and_then(|name| request.given.names.get(&name)) {
        Some(holder) if slot.entry.is_none_or(|entry| entry.key != *holder) => {
            Err(name_taken(&after.name, &format!("the claim {holder}")))
        }
        _ => Ok(()),
    }
}

fn check_name_is_free(
    draft: &mut Draft,
    request: &Request<'_, '_>,
    slot: &Slot<'_>,
    after: &Entry,
) -> Attempt<()> {
    let name = &after.name;
    let valid = request.home.provider.check_subnet_name(name);
    let key = if request.claim.names.is_empty() { "name_prefix" } else { "names" };
    valid.map_err(|fault| invalid(format!("{fault}, in `{key}`")))?;
    check_name_unreserved(request, slot, after)?;
    match after.name_slot().and_then(|slot| request.cx.index.holder_of_name(name, &slot)) {
        Some(other) if request.rules().id_holds_name() => {
            return Err(name_taken(name, &other.id));
        }
        Some(other) => {
            draft.warn(Reason::DuplicateName, format!("{} is named {name} too", other.id))
        }
        None => {}
    }
    Ok(())
}

pub fn name_taken(name: &str, holder: &str) -> Blocked {
    Reason::NameTaken.because(format!(
        "the name {name} is taken by {holder}; rename the claim, or set `name_prefix`"
    ))
}

/// Whether an entry needs no write to be `after`. That its network has appeared, or cannot be seen
/// from this scope, is no news. With `ignores_subnet` neither is its subnet's id.
fn says_the_same(cx: &Context<'_>, entry: &Entry, after: &Entry, ignores_subnet: bool) -> bool {
    let (mut after, is_unseen) = (after.clone(), !cx.scope.has_accounts());
    if ignores_subnet {
        after = after.with_subnet_id(entry.subnet_id());
    }
    let is_no_news = match after.purpose {
        Purpose::Subnet { subnet_id: None, .. } => entry.network().is_none(),
        Purpose::FutureSubnet { .. } => is_unseen && entry.location() == after.location(),
        _ => false,
    };
    if is_no_news && (entry.zone(), entry.parent()) == (after.zone(), after.parent()) {
        after.allocation.purpose = entry.purpose.clone();
    }
    *entry == after
}

fn check_zone(draft: &mut Draft, slot: &Slot<'_>) -> Attempt<()> {
    let Some(zone) = &slot.zone else { return Ok(()) };
    match zone.state {
        ZoneState::Available => {}
        ZoneState::Constrained => {
            let message =
                format!("{} is constrained, and may have no room for workloads", zone.name);
            draft.warn(Reason::ZoneConstrained, message);
        }
        ZoneState::Unavailable => {
            return Err(invalid(format!("{} is unavailable; choose another zone", zone.name)));
        }
    }
    Ok(())
}

fn warn_of_foreign_tags(
    draft: &mut Draft,
    request: &Request<'_, '_>,
    entry: &Entry,
    subnet: &SubnetRow,
) {
    if subnet.claim.as_ref() != entry.tags.get(request.rules().claim_key) {
        let message = format!(
            "{} fulfils it but lacks the claim marker; give it the tags from `subnetctl output`",
            subnet.id
        );
        draft.warn(Reason::MarkerMissing, message);
    }
    if let Some((theirs, ours)) = subnet.ownership.tagged_owner().zip(entry.owner.as_ref())
        && theirs != ours
    {
        let message = format!(
            "{} lies on its range, but belongs to {theirs} and not to {ours}; check that it is \
             this claim's",
            subnet.id
        );
        draft.warn(Reason::OtherOwner, message);
    }
}

/// subnetctl reconfigures no subnet, so a person adds the secondary ranges that were reserved later.
fn warn_of_missing_ranges(draft: &mut Draft, entry: &Entry, subnet: &SubnetRow) {
    let missing = entry.ranges.secondary_ranges.iter().filter(|(_, it)| !subnet.cidrs.contains(it));
    let missing = Vec::from_iter(missing);
    if !missing.is_empty() {
        let with = subnet.command_to_add_ranges(&missing).map(|it| format!(" with `{it}`"));
        let message = format!(
            "{} lacks secondary ranges that are reserved for it; add them{}",
            entry.name,
            with.unwrap_or_default()
        );
        draft.warn(Reason::NotBuilt, message);
    }
}

fn warn_if_public(draft: &mut Draft, network: &NetworkRow, name: &str) {
    if let Some(main) =
        network.route_tables.iter().flatten().find(|table| table.main && table.public)
    {
        let message = format!(
            "{name} will be public, through the main route table {}; set `route_table` to choose",
            main.id
        );
        draft.warn(Reason::PublicByMainRouteTable, message);
    }
}
