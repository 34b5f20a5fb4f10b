//! Everything that the clouds hold, merged and read through the scope's eyes.

mod attribution;
mod destinations;
pub mod discovery;
mod edits;
pub mod excerpt;
mod expectation;
mod filter;
mod gaps;
pub mod history;
mod index;
mod ipams;
mod labels;
pub mod matches;
mod members;
mod names;
mod owner_rules;
mod paths;
mod publication;
mod readings;
mod records;
mod routes;
mod rows;
mod slots;
mod sources;
mod steering;
mod topology;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::{Attachments, Hub, Network, Subnet, Target};

pub use self::destinations::{Destination, Destinations};
pub use self::edits::Edits;
pub use self::filter::Filter;
pub use self::gaps::Gap;
pub use self::index::Index;
pub use self::ipams::{IpamRow, KnownIpams};
pub use self::names::AccountNames;
pub use self::paths::{account_in, replace_paths, short_id, with_short_ids};
pub use self::publication::{Publication, Publications, Sight};
pub use self::readings::{Failure, ReadStatus, Reading, Readings, TargetState, account_label};
pub use self::routes::{KnownRoutes, gateway_of};
pub use self::rows::{NetworkRow, OwnerSource, Ownership, Resource, SubnetRow};
pub use self::slots::Parallelism;
pub use self::sources::{OutsideRange, RouteFailure, Source};
pub use self::topology::Topology;
use crate::formats::terraform::{ManagedBy, StateStatus};
use crate::scope::{Scope, resource_id};

#[derive(Debug, Default)]
pub struct Inventory {
    pub targets: Vec<TargetState>,
    pub account_names: AccountNames,
    pub networks: Vec<NetworkRow>,
    /// Those of one network are next to each other, lowest range first.
    pub subnets: Vec<SubnetRow>,
    pub hubs: Vec<Hub>,
    /// The targets that may have more hubs than `hubs` has.
    pub unlisted_hubs: BTreeSet<Target>,
    pub sources: Vec<Source>,
    /// What in each target may have learned routes.
    pub gateway_hints: HashMap<Target, BTreeSet<String>>,
    /// The targets that may have more routes than `sources` has.
    pub unread_routes: BTreeMap<Target, RouteFailure>,
    /// By transit gateway, what its route tables led to when they were last shown.
    pub hub_tables: BTreeMap<String, Attachments>,
    /// The transit gateways whose tables no account in the scope shows, with those that use each.
    pub hidden_hubs: BTreeMap<String, BTreeSet<String>>,
    /// In use by what was read, but is outside the scope's regions.
    pub unlisted_ranges: BTreeMap<Target, Vec<IpNet>>,
    /// The ranges of the scope's networks and subnets that a read of a part has left out.
    pub ranges_left_out: HashSet<IpNet>,
    pub notes: BTreeSet<String>,
    /// Terraform's states. Empty if the scope names none, or nothing asked for them.
    pub states: Vec<StateStatus>,
    /// By id, what more than one state manages.
    pub contested: BTreeMap<String, Vec<ManagedBy>>,
    /// The ids of the subnets that a state lists under their network, which proves nothing.
    pub listed_in_states: HashSet<String>,
    /// By network id and further range, its index under `count` in a state.
    pub range_indexes: HashMap<(String, IpNet), usize>,
    /// The targets, networks and subnets that the scope knows only from publications.
    pub published: Option<Box<Self>>,
    /// Of those, where their publishers read.
    places: BTreeSet<Target>,
    /// The scopes that have no publication to go by, each with why.
    pub unpublished: Vec<(String, String)>,
    network_positions: HashMap<String, usize>,
    subnet_positions: HashMap<String, usize>,
}

/// A row, with how far it can be trusted: the owner's reading comes first, then a fresh one.
struct Sighting<T> {
    row: T,
    by_owner: bool,
    fresh: bool,
}

/// Keeps the best sighting of each id. A shared network is seen from every account that uses it.
fn best<T>(sightings: Vec<Sighting<T>>, id: impl Fn(&T) -> &str) -> Vec<Sighting<T>> {
    let mut chosen = HashMap::with_capacity(sightings.len());
    for (at, sighting) in sightings.iter().enumerate() {
        let rank = (sighting.by_owner, sighting.fresh, at);
        let best = chosen.entry(id(&sighting.row)).or_insert(rank);
        *best = rank.max(*best);
    }
    let kept: HashSet<usize> = chosen.into_values().map(|(_, _, at)| at).collect();
    let numbered = sightings.into_iter().enumerate();
    numbered.filter(|(at, _)| kept.contains(at)).map(|(_, sighting)| sighting).collect()
}

impl Inventory {
    /// Knows what the clouds say and no more, until [`Self::attribute`] adds to that.
    pub fn new(scope: &Scope, readings: impl IntoIterator<Item = Reading>) -> Self {
        let mut inventory = Self { sources: Source::declared_in(scope), ..Self::default() };
        let (mut networks, mut subnets) = (Vec::new(), Vec::new());
        for Reading { state, listing, unlisted_ranges, .. } in readings {
            let (fresh, reader) = (state.is_ok(), &state.target.account);
            let seen = |row: Network| Sighting { by_owner: row.account == *reader, fresh, row };
            networks.extend(listing.networks.into_iter().map(seen));
            let seen = |row: Subnet| Sighting { by_owner: row.account == *reader, fresh, row };
            subnets.extend(listing.subnets.into_iter().map(seen));
            inventory.hubs.extend(listing.hubs);
            if listing.hubs_unknown {
                inventory.unlisted_hubs.insert(state.target.clone());
            }
            if fresh && !listing.gateway_hints.is_empty() {
                inventory.unread_routes.insert(state.target.clone(), RouteFailure::NotAsked);
            }
            inventory.notes.extend(listing.notes);
            if !unlisted_ranges.is_empty() {
                inventory
                    .unlisted_ranges
                    .entry(state.target.clone())
                    .or_default()
                    .extend(unlisted_ranges);
            }
            inventory.gateway_hints.insert(state.target.clone(), listing.gateway_hints);
            inventory.targets.push(state);
        }
        inventory.targets.sort_by(|a, b| a.target.cmp(&b.target));
        inventory.add_networks(scope, networks);
        inventory.add_subnets(scope, subnets);
        inventory.name_accounts(scope);
        inventory.mark_namesakes();
        inventory.add_next_hops();
        inventory
    }

    fn name_accounts(&mut self, scope: &Scope) {
        let names = AccountNames::new(scope, &self.targets);
        let name = |id: &str| names.of(id).map(str::to_owned);
        self.targets.iter_mut().for_each(|it| it.account_name = name(&it.target.account));
        self.networks.iter_mut().for_each(|it| it.account_name = name(&it.account));
        self.subnets.iter_mut().for_each(|it| it.account_name = name(&it.account));
        self.account_names = names;
    }

    fn add_networks(&mut self, scope: &Scope, sightings: Vec<Sighting<Network>>) {
        let by_guests = sightings.iter().filter(|sighting| !sighting.by_owner);
        let shared: HashSet<_> = by_guests.map(|sighting| sighting.row.id.clone()).collect();
        for Sighting { mut row, fresh, .. } in best(sightings, |network| &network.id) {
            row.shared |= shared.contains(&row.id);
            self.networks.push(NetworkRow::new(row, scope, !fresh));
        }
        self.networks.sort_unstable_by(|a, b| {
            (a.provider, &a.account, &a.region, &a.id)
                .cmp(&(b.provider, &b.account, &b.region, &b.id))
        });
        self.network_positions = self.networks.iter().map(|row| row.id.clone()).zip(0..).collect();
    }

    fn add_subnets(&mut self, scope: &Scope, sightings: Vec<Sighting<Subnet>>) {
        let mut sightings = best(sightings, |subnet| &subnet.id);
        // A network that was made between two calls is not listed; its subnets go last.
        let position = |subnet: &Subnet| self.network_positions.get(&subnet.network_id).copied();
        sightings.sort_by_cached_key(|Sighting { row, .. }| {
            let order = (row.cidr().is_none(), row.cidr().or(row.cidrs.first().copied()));
            (position(row).unwrap_or(usize::MAX), order, row.id.clone())
        });
        self.subnets.reserve_exact(sightings.len());
        for (at, Sighting { row, fresh, .. }) in sightings.into_iter().enumerate() {
            let mut network = position(&row).map(|at| &mut self.networks[at]);
            if let Some(NetworkRow { subnets, .. }) = &mut network {
                if subnets.start == subnets.end {
                    subnets.start = at;
                }
                subnets.end = at + 1;
            }
            self.subnets.push(SubnetRow::new(row, network.as_deref(), scope, !fresh));
        }
        self.subnet_positions = self.subnets.iter().map(|row| row.id.clone()).zip(0..).collect();
    }

    pub fn is_complete(&self) -> bool {
        self.unreadable().next().is_none()
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &TargetState> {
        self.targets.iter().filter(|state| !state.is_ok())
    }

    pub fn target(&self, target: &Target) -> Option<&TargetState> {
        let at = self.targets.binary_search_by(|state| state.target.cmp(target)).ok()?;
        Some(&self.targets[at])
    }

    /// The scope's own rows, then the published ones.
    pub fn with_published(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(self.published.as_deref())
    }

    pub fn all_targets(&self) -> impl Iterator<Item = &TargetState> {
        self.with_published().flat_map(|it| &it.targets)
    }

    pub fn all_networks(&self) -> impl Iterator<Item = &NetworkRow> + Clone {
        self.with_published().flat_map(|it| &it.networks)
    }

    /// Where the scopes that have published a target read.
    pub fn published_places(&self) -> impl Iterator<Item = &Target> {
        self.published.iter().flat_map(|it| &it.places)
    }

    /// A network of the scope's own, or a published one.
    pub fn network(&self, id: &str) -> Option<&NetworkRow> {
        self.with_published().find_map(|it| Some(&it.networks[*it.network_positions.get(id)?]))
    }

    /// Whether a target was read, and no longer has this network.
    pub fn has_lost(&self, target: &Target, network_id: &str) -> bool {
        self.network(network_id).is_none() && self.target(target).is_some_and(|state| state.is_ok())
    }

    pub fn subnet(&self, id: &str) -> Option<&SubnetRow> {
        self.subnet_positions.get(id).map(|at| &self.subnets[*at])
    }

    /// A network or subnet of the scope's own.
    pub fn resource(&self, id: &str) -> Option<Resource<'_>> {
        let network = self.network_positions.get(id).map(|at| &self.networks[*at]);
        network.map(Resource::Network).or_else(|| self.subnet(id).map(Resource::Subnet))
    }

    /// The same, or a published one.
    pub fn any_resource(&self, id: &str) -> Option<Resource<'_>> {
        self.with_published().find_map(|it| it.resource(id))
    }

    /// The networks, then the subnets.
    pub fn resources(&self) -> impl Iterator<Item = Resource<'_>> {
        self.networks.iter().map(Resource::Network).chain(self.subnets.iter().map(Resource::Subnet))
    }

    /// With each id, in the order of [`Self::resources`].
    fn ownerships_mut(&mut self) -> impl Iterator<Item = (&str, &mut Ownership)> {
        let networks = self.networks.iter_mut().map(NetworkRow::ownership_mut);
        networks.chain(self.subnets.iter_mut().map(SubnetRow::ownership_mut))
    }

    pub fn subnets_of(&self, network: &NetworkRow) -> &[SubnetRow] {
        let published = self.published.as_deref().filter(|_| network.published.is_some());
        &published.unwrap_or(self).subnets[network.subnets.clone()]
    }

    /// The subnet of this network whose first IPv4 range is exactly this.
    pub fn subnet_at(&self, network: &NetworkRow, range: IpNet) -> Option<&SubnetRow> {
        let subnets = self.subnets_of(network);
        let at = subnets.partition_point(|subnet| subnet.cidr().is_some_and(|it| it < range));
        subnets.get(at).filter(|subnet| subnet.cidr() == Some(range))
    }

    /// The networks that go by this id or name, as a person writes it. A published one counts
    /// only if the scope has none.
    pub fn networks_called<'a>(&'a self, reference: &str) -> Vec<&'a NetworkRow> {
        let id = resource_id(reference);
        let called = |it: &'a Self| {
            Vec::from_iter(it.networks.iter().filter(|row| Resource::Network(row).goes_by(&id)))
        };
        self.with_published().map(called).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// What a network takes of the company's address space, and what in it takes each range.
    pub fn footprint<'a>(&'a self, network: &'a NetworkRow) -> Vec<(IpNet, Resource<'a>)> {
        let own = network.cidrs.iter().map(|range| (*range, Resource::Network(network)));
        let mut footprint = Vec::from_iter(own);
        if !network.provider.rules().networks_have_ranges {
            for subnet in self.subnets_of(network) {
                footprint
                    .extend(subnet.cidrs.iter().map(|range| (*range, Resource::Subnet(subnet))));
            }
        }
        footprint
    }
}
