//! Plans as changes to the inventory: what goes, what stays, and what is new, in the order in which
//! it is made.

use std::collections::{HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::{Hub, Network};

use super::networks::{Networks, Outline, Reference, Standing};
use crate::formats::terraform::change::{Action, ResourceChange};
use crate::formats::terraform::plan::Plans;
use crate::formats::terraform::resources::Described;
use crate::formats::terraform::types::Kind;
use crate::inventory::{Edits, Inventory};
use crate::ledger::offer::Offer;
use crate::ledger::{Change, Key, Update, Write};
use crate::space::Snapshot;

pub struct Estate<'p> {
    pub plans: &'p Plans,
    /// Without what the plans destroy, and with their networks and hubs, which have no ranges yet.
    pub snapshot: Snapshot,
    /// The entries that the snapshot has only because a plan is to reserve them, each with that plan.
    pub offered: HashMap<Key, usize>,
    pub networks: Vec<Outline<'p>>,
    /// The ranges that resources have and keep, where the snapshot does not show them.
    pub kept: Vec<Holding<'p>>,
    pub new: Vec<Holding<'p>>,
    pub given_up: Vec<Holding<'p>>,
    /// The resources that get a range which is not known until the apply.
    pub unknown: Vec<&'p ResourceChange>,
    pub joined: Vec<Connection<'p>>,
    pub parted: Vec<Connection<'p>>,
}

/// One range of a resource.
#[derive(Clone, Copy)]
pub struct Holding<'p> {
    pub range: IpNet,
    pub change: &'p ResourceChange,
    pub resource: &'p Described,
    /// By its position in [`Estate::networks`].
    pub network: usize,
}

#[derive(Clone, Copy)]
pub struct Connection<'p> {
    pub change: &'p ResourceChange,
    pub ends: [usize; 2],
}

#[derive(Default)]
struct Steps<'p> {
    kept: Vec<Holding<'p>>,
    new: Vec<Holding<'p>>,
    given_up: Vec<Holding<'p>>,
    unknown: Vec<&'p ResourceChange>,
    joined: Vec<Connection<'p>>,
    parted: Vec<Connection<'p>>,
}

impl<'p> Estate<'p> {
    pub fn new(today: &'p Snapshot, plans: &'p Plans) -> Self {
        let inventory = &today.inventory;
        let (mut networks, mut steps) =
            (Networks::new(inventory, &plans.changes), Steps::default());
        let mut changes = Vec::from_iter(&plans.changes);
        changes.sort_by_key(|it| (it.resource().kind, !it.action.creates(), it.after.is_some()));
        for change in changes {
            if change.resource().kind.is_connection() {
                steps.add_connection(change, &mut networks);
            } else {
                steps.add_ranges(change, &mut networks, inventory);
            }
        }
        let mut snapshot = today.edited(edits(&networks, &steps.given_up, inventory));
        let offered = reserve_offers(&mut snapshot, plans);
        let Steps { kept, new, given_up, unknown, joined, parted } = steps;
        Self {
            plans,
            snapshot,
            offered,
            networks: networks.all,
            kept,
            new,
            given_up,
            unknown,
            joined,
            parted,
        }
    }
}

/// Whatever else has an offered range stays on it, and so is found to be in the way.
fn reserve_offers(snapshot: &mut Snapshot, plans: &Plans) -> HashMap<Key, usize> {
    let (mut offered, mut updates) = (HashMap::new(), Vec::new());
    for (plan, token) in &plans.offers {
        for entry in Offer::from_token(token).into_iter().flat_map(|offer| offer.entries) {
            if snapshot.ledger.get(&entry.key).is_none() && !offered.contains_key(&entry.key) {
                offered.insert(entry.key.clone(), *plan);
                updates.push(Update { replaces: None, entry });
            }
        }
    }
    let changes = Vec::from_iter(updates.iter().map(Change::Put));
    snapshot.ledger.make(&changes, &Write::new(&snapshot.scope, snapshot.now));
    offered
}

impl<'p> Steps<'p> {
    fn add_ranges(
        &mut self,
        change: &'p ResourceChange,
        networks: &mut Networks<'p>,
        inventory: &Inventory,
    ) {
        let (action, kind) = (change.action, change.resource().kind);
        let home = change.after.as_ref().map(|after| networks.settle(change, after));
        let former = change.before.as_ref().filter(|_| action.destroys());
        let former = former.map(|before| networks.former(change, before)).or(home);
        let (had, wants) = (
            ranges_today(change, inventory),
            change.after.as_ref().map_or(&[][..], |it| &it.ranges),
        );
        // A network that is replaced is beside its successor, and not in the way of it.
        let hands_over =
            kind.stands_alone() || (former == home && action != Action::CreateBeforeDestroy);
        // A range that is unknown may turn out to be the one that it had.
        let may_keep = !action.destroys() && (change.has_unknown_range || change.has_unknown_ipv6);
        let is_own_range = kind <= Kind::FurtherRange;

        if let Some(network) = former.filter(|_| !may_keep) {
            let resource = change.before.as_ref().unwrap_or(change.resource());
            for &range in had.iter().filter(|range| !hands_over || !wants.contains(range)) {
                let outline = &mut networks.all[network];
                outline.given_up.push(self.given_up.len());
                self.given_up.push(Holding { range, change, resource, network });
                if is_own_range && !outline.new_ranges.iter().any(|at| self.new[*at].range == range)
                {
                    outline.ranges.retain(|it| *it != range);
                }
            }
        }
        let (Some(resource), Some(network)) = (&change.after, home) else { return };
        let outline = &mut networks.all[network];
        // A patch repeats the ranges of a network that the same plan makes.
        let is_patch = action == Action::Update && change.before.is_none() && is_own_range;
        let repeated = if is_patch { outline.ranges.clone() } else { Vec::new() };
        if is_own_range {
            outline.change_by(change, resource);
        }
        for &range in wants.iter().filter(|range| !repeated.contains(range)) {
            let holding = Holding { range, change, resource, network };
            let is_shown = !action.creates() && shows(inventory, outline, holding);
            let is_kept = hands_over && had.contains(&range);
            // A service can ask for a range that something else in its network has.
            let is_its_own = is_shown && kind != Kind::ServiceRange;
            if !is_kept && !is_its_own {
                outline.new_ranges.extend(is_own_range.then_some(self.new.len()));
                self.new.push(holding);
            } else if !is_shown {
                outline.kept.push(self.kept.len());
                self.kept.push(holding);
            }
        }
        let is_unknown =
            change.has_unknown_range || (change.has_unknown_ipv6 && outline.has_ipv6());
        self.unknown.extend(is_unknown.then_some(change));
    }

    fn add_connection(&mut self, change: &'p ResourceChange, networks: &mut Networks<'p>) {
        if change.action == Action::Keep {
            return;
        }
        let before = change.before.as_ref().map(|it| {
            [networks.former(change, it), networks.find(change, Reference::to_peer(change, it))]
        });
        let after = change.after.as_ref().map(|it| {
            [networks.settle(change, it), networks.find(change, Reference::to_peer(change, it))]
        });
        if before != after && (change.action != Action::Update || before.is_none()) {
            self.parted.extend(before.map(|ends| Connection { change, ends }));
            self.joined.extend(after.map(|ends| Connection { change, ends }));
        }
    }
}

/// A patch does not say what the resource had before it.
fn ranges_today(change: &ResourceChange, inventory: &Inventory) -> Vec<IpNet> {
    match (&change.before, &change.after) {
        (Some(before), _) => before.ranges.clone(),
        (None, Some(after)) if change.action == Action::Update && !after.ranges.is_empty() => {
            let resource = after.id.as_ref().and_then(|id| inventory.any_resource(id));
            resource.map(|it| it.cidrs().to_vec()).unwrap_or_default()
        }
        (None, _) => Vec::new(),
    }
}

/// Whether the inventory has this range of a resource that is built.
fn shows(inventory: &Inventory, outline: &Outline<'_>, holding: Holding<'_>) -> bool {
    let Holding { range, resource, .. } = holding;
    if outline.is_hub {
        return inventory.hubs.iter().any(|hub| hub.id == outline.id && hub.cidrs.contains(&range));
    }
    let Some(network) = inventory.network(&outline.id) else { return false };
    match resource.kind {
        Kind::Network | Kind::FurtherRange if network.cidrs.contains(&range) => true,
        Kind::Subnet => {
            let subnet = resource.id.as_ref().and_then(|id| inventory.any_resource(id));
            subnet.is_some_and(|it| it.cidrs().contains(&range))
        }
        Kind::ServiceRange if inventory.footprint(network).iter().any(|(it, _)| *it == range) => {
            true
        }
        _ => network.own_reserved_ranges().any(|it| *it == range),
    }
}

fn edits(networks: &Networks<'_>, given_up: &[Holding<'_>], inventory: &Inventory) -> Edits {
    let gone = HashSet::from_iter(networks.gone.iter().map(|id| (*id).to_owned()));
    let mut edits = Edits { gone, ..Edits::default() };
    for &Holding { range, resource, network, .. } in given_up {
        let network = &networks.all[network].id;
        let mut ids = Vec::from_iter(resource.id.clone().filter(|_| resource.kind == Kind::Subnet));
        if resource.kind == Kind::ServiceRange {
            // A cluster takes along the secondary ranges that it made, and not those it was given.
            let subnets = inventory.network(network).map_or(&[][..], |it| inventory.subnets_of(it));
            let mut secondary = subnets
                .iter()
                .flat_map(|it| it.secondary_ranges.iter().map(move |range| (it, range)));
            match secondary.find(|(_, it)| it.cidr == range) {
                Some((subnet, it)) if it.name.starts_with("gke-") => ids.push(subnet.id.clone()),
                Some(_) => continue,
                None => {}
            }
        }
        // A subnet that fills its network frees nothing of the network's.
        if resource.kind != Kind::Subnet || !resource.provider.rules().networks_have_ranges {
            ids.push(network.clone());
        }
        edits.freed.extend(ids.into_iter().map(|id| (id, range)));
    }
    for outline in &networks.all {
        let change = match outline.standing {
            Standing::Built => continue,
            Standing::Planned(change) => Some(change),
            Standing::Unknown(_) => None,
        };
        let (provider, id) = (outline.provider, outline.id.clone());
        let account = change.and_then(|it| it.place.account.clone()).unwrap_or_default();
        let region = change.and_then(|it| it.place.region.clone()).unwrap_or_default();
        if outline.is_hub {
            let wan =
                change.and_then(|it| it.resource().parent.clone().or(it.network.signature.clone()));
            edits.hubs.push(Hub { provider, account, region, id, wan, ..Hub::default() });
        } else {
            let (peers, reserved_ranges) = (Some(Vec::new()), Some(Vec::new()));
            edits.networks.push(Network {
                provider,
                account,
                region,
                id,
                peers,
                reserved_ranges,
                ..Network::default()
            });
        }
    }
    edits
}
