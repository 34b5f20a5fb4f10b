//! What is taken. This is the one statement of it: the planner, `free`, `lookup`, findings and the
//! dashboard all ask here, and the checker restates it on its own.
//!
//! | A new range for | Keeps clear of |
//! |---|---|
//! | A subnet | Its network's subnets and reserved ranges, the ledger's entries and quarantine there, and outside ranges |
//! | A subnet of a network without ranges | The same in all its neighbours, and all that pools have given, but for the reservation that it is carved from, in which any network's subnets count |
//! | A network, or a further range of one | Every network, hub and peer, every reservation and quarantine, and outside ranges |
//! | The same from a reused pool | Those of the network itself and of its neighbours only |
//!
//! An outside range that covers the whole block that is searched is a summary, and no obstacle,
//! but a declared one stops a range from a pool even then. A file's row that has exactly the range
//! of something of the scope's own merely describes that.

mod built;
mod coverage;
mod holder;
mod layer;
pub mod lookup;
pub mod map;
mod pools;
mod space;

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::Provider;

pub use self::built::Built;
pub use self::coverage::{Gap, coverage, doubt, has_stand_in, require_sources};
pub use self::holder::Holder;
use self::layer::LayerId;
pub use self::pools::innermost_pool;
pub use self::space::Space;
use self::space::{Cursors, Shared};
use crate::inventory::{Connections, Inventory, NetworkRow, Resource, Source};
use crate::ledger::{Allocation, ClaimId, Domain, Entry, Ledger};
use crate::scope::Scope;

pub struct Taken<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    ledger: &'a Ledger,
    now: Timestamp,
    /// The ledger's entries and quarantine, by the layers that they are in.
    promised: HashMap<LayerId, Vec<(IpNet, Holder<'a>)>>,
    layers: RefCell<HashMap<LayerId, Shared<'a>>>,
    pins: HashMap<LayerId, Shared<'a>>,
    cursors: Cursors,
    connections: OnceCell<Connections<'a>>,
    built: OnceCell<Built<'a>>,
    /// By network id, the reservations that it was built on.
    reservations: OnceCell<HashMap<&'a str, Vec<ClaimId>>>,
    /// The ranges of the scope's networks, subnets and hubs, and those in the ledger.
    own_ranges: OnceCell<HashSet<IpNet>>,
}

/// Where a new subnet goes.
#[derive(Clone)]
pub struct SubnetPlace<'a> {
    pub provider: Provider,
    pub account: String,
    /// `None` until it is built.
    pub network: Option<&'a NetworkRow>,
    /// The reservation that the subnet is carved from.
    pub parent: Option<ClaimId>,
    pub pool: Option<&'a str>,
}

impl<'a> Taken<'a> {
    pub fn new(
        scope: &'a Scope,
        inventory: &'a Inventory,
        ledger: &'a Ledger,
        now: Timestamp,
    ) -> Self {
        let mut promised = HashMap::<_, Vec<_>>::new();
        for (entry, holder) in promises(ledger, now) {
            for layer in layers_of(entry) {
                promised
                    .entry(layer)
                    .or_default()
                    .extend(entry.ranges.iter().map(|it| (it, holder)));
            }
        }
        let (layers, pins, connections, built, reservations, own_ranges) = Default::default();
        Self {
            scope,
            inventory,
            ledger,
            now,
            promised,
            layers,
            pins,
            cursors: Cursors::default(),
            connections,
            built,
            reservations,
            own_ranges,
        }
    }

    /// What a new subnet keeps clear of. `areas` are the blocks that are searched for it: an
    /// outside range that covers one of them whole is a summary, and no obstacle.
    pub fn for_subnet(&self, place: &SubnetPlace<'a>, areas: &[IpNet]) -> Space<'a> {
        let mut layers = place.network.map(|it| self.within(it)).unwrap_or_default();
        layers.push(LayerId::Barred(place.provider));
        layers.extend(place.pool.map(|pool| LayerId::ChildPoolsOf(pool.into())));
        layers.extend(place.parent.iter().flat_map(|parent| self.carved_from(parent.clone())));
        let is_global = place.provider.rules().global_networks;
        if is_global && place.parent.as_ref().is_some_and(|parent| self.is_unique(parent)) {
            layers.push(LayerId::GlobalSubnets);
        }
        if is_global && place.parent.is_none() {
            let networks = place.network.into_iter().flat_map(|it| self.with_neighbours(it));
            layers.extend(networks.flat_map(|network| self.ranges_of(network)));
            if let Some(pool) = place.pool {
                layers.push(beyond_pool(self.is_reused(pool)));
                layers.extend(outside_of(pool));
                return self.space(layers);
            }
            layers.push(LayerId::Domain(Domain::Pools));
        }
        let account = &place.account;
        layers.extend(
            areas.iter().map(|&area| LayerId::OutsideIn { area, account: account.clone() }),
        );
        self.space(layers)
    }

    /// What a range from a pool keeps clear of. It is for `network` if that is built, and `claim`
    /// is the one that reserves that network's first range.
    pub fn for_network(
        &self,
        pool: &str,
        reused: bool,
        network: Option<&'a NetworkRow>,
        claim: Option<ClaimId>,
    ) -> Space<'a> {
        let mut layers = vec![beyond_pool(reused), LayerId::ChildPoolsOf(pool.into())];
        let names = claim.into_iter().flat_map(|claim| self.built().names_of(claim));
        layers.extend(names.map(|name| LayerId::Domain(Domain::RangesOfClaim(name))));
        if let Some(network) = network {
            layers.extend(self.with_neighbours(network).flat_map(|it| self.ranges_of(it)));
            layers.push(LayerId::PeersOf(network.id.clone()));
            if network.provider.rules().global_networks {
                layers.extend(self.within(network));
            }
        }
        // Last, so that what is built on a range is met before any route to it.
        layers.extend(outside_of(pool));
        self.space(layers)
    }

    /// Whether a source's range is only its word for something of the scope's own.
    pub fn describes_own(&self, source: &Source, range: IpNet) -> bool {
        let own_ranges = || {
            let mut own = self.inventory.own_ranges();
            own.extend(promises(self.ledger, self.now).flat_map(|(entry, _)| entry.ranges.iter()));
            own
        };
        source.may_describe_own() && self.own_ranges.get_or_init(own_ranges).contains(&range)
    }

    /// Whether a route that was learned elsewhere covers subnets that a network without ranges has.
    /// It then stands for that network, as one that covers a network's range would.
    pub fn summarizes(&self, network: &NetworkRow, source: &Source, route: IpNet) -> bool {
        let mut subnets = self.inventory.subnets_of(network).iter().flat_map(|it| &it.cidrs);
        network.provider.rules().global_networks
            && source.is_learned
            && source.target.as_ref().is_some_and(|at| at.provider != network.provider)
            && subnets.any(|range| route.contains(range))
    }

    /// The declared ranges that a subnet in this area overlaps wherever it goes.
    pub fn summaries(&self, area: IpNet, account: &str) -> Vec<(IpNet, Holder<'a>)> {
        let mut outside = self.outside(LayerId::Declared, area, account);
        outside.retain(|(range, _)| range.contains(&area));
        outside
    }

    /// All that the ledger lets no such allocation overlap.
    pub fn in_domains_of(&self, allocation: &Allocation) -> Space<'a> {
        self.space(allocation.domains().into_iter().map(LayerId::Domain).collect())
    }

    /// Something in the cloud that lies on an allocation's ranges.
    pub fn built_on(&self, allocation: &Allocation) -> Option<Resource<'a>> {
        let mut layers = Vec::new();
        for network in self.built().networks_of(allocation) {
            layers.push(LayerId::Domain(Domain::SubnetsOf(network.id.clone())));
            if !allocation.is_subnet() {
                layers.insert(0, LayerId::Domain(Domain::RangesOf(network.id.clone())));
            }
        }
        if !allocation.is_subnet() && !allocation.reused {
            layers.push(LayerId::Company);
        }
        let space = self.space(layers);
        let is_built = |_, holder| matches!(holder, Holder::Resource(_));
        match allocation.ranges.iter().find_map(|range| space.obstacle(range, is_built))? {
            (_, Holder::Resource(resource)) => Some(resource),
            _ => None,
        }
    }

    /// Gives ranges to a claim of the plan that is being made.
    pub fn take(&mut self, allocation: &Allocation, claim: &'a str) {
        for id in layers_of(allocation) {
            let layer = self.layer(id);
            allocation
                .ranges
                .iter()
                .for_each(|it| layer.borrow_mut().take(it, Holder::Planned(claim)));
        }
    }

    /// Keeps every search clear of ranges that a claim is going to ask for.
    pub fn pin(&mut self, allocation: &Allocation, claim: &'a str) {
        for id in layers_of(allocation) {
            let mut layer = self.pins.entry(id).or_default().borrow_mut();
            allocation.ranges.iter().for_each(|range| layer.take(range, Holder::Planned(claim)));
        }
    }

    pub fn ledger(&self) -> &'a Ledger {
        self.ledger
    }

    pub fn built(&self) -> &Built<'a> {
        self.built.get_or_init(|| Built::new(self.scope, self.inventory, self.ledger, self.now))
    }

    pub fn connections(&self) -> &Connections<'a> {
        self.connections.get_or_init(|| Connections::new(self.inventory))
    }

    fn is_reused(&self, pool: &str) -> bool {
        self.scope.pools.get(pool).is_some_and(|pool| pool.reused)
    }

    /// Whether a reservation's range is the only one of its kind in the company.
    fn is_unique(&self, reservation: &ClaimId) -> bool {
        if let Some(entry) = self.built().reservation(reservation.clone()) {
            return !entry.reused;
        }
        let claim = self.scope.claims.get(&reservation.name);
        claim.and_then(|claim| claim.pool()).is_some_and(|pool| !self.is_reused(pool))
    }

    /// What shares one address space with a network's subnets.
    fn within(&self, network: &'a NetworkRow) -> Vec<LayerId> {
        let mut layers = self.subnets_of(network);
        if network.provider.rules().global_networks {
            let connections = self.connections();
            layers.extend(
                connections.neighbours(network).into_iter().flat_map(|it| self.subnets_of(it)),
            );
            let observers = connections.peers(&network.id).chain([network]);
            layers.extend(observers.map(|network| LayerId::PeersOf(network.id.clone())));
        }
        layers
    }

    fn with_neighbours(&self, network: &'a NetworkRow) -> impl Iterator<Item = &'a NetworkRow> {
        std::iter::once(network).chain(self.connections().neighbours(network))
    }

    fn subnets_of(&self, network: &NetworkRow) -> Vec<LayerId> {
        let carved =
            self.reservations_of(network).iter().flat_map(|it| self.carved_from(it.clone()));
        std::iter::once(LayerId::Domain(Domain::SubnetsOf(network.id.clone())))
            .chain(carved)
            .collect()
    }

    fn ranges_of(&self, network: &NetworkRow) -> Vec<LayerId> {
        let reserved = self.reservations_of(network).iter().cloned().map(Domain::RangesOfClaim);
        reserved.chain([Domain::RangesOf(network.id.clone())]).map(LayerId::Domain).collect()
    }

    fn carved_from(&self, reservation: ClaimId) -> impl Iterator<Item = LayerId> + use<> {
        let names = self.built().names_of(reservation).into_iter();
        names.map(|name| LayerId::Domain(Domain::CarvedFrom(name)))
    }

    fn reservations_of(&self, network: &NetworkRow) -> &[ClaimId] {
        let by_network = self.reservations.get_or_init(|| {
            let mut by_network = HashMap::<_, Vec<_>>::new();
            for (entry, _) in promises(self.ledger, self.now).filter(|(it, _)| !it.is_subnet()) {
                for network in self.built().networks_of(entry) {
                    by_network.entry(network.id.as_str()).or_default().push(entry.key.claim_id());
                }
            }
            by_network
        });
        by_network.get(network.id.as_str()).map_or(&[], Vec::as_slice)
    }

    fn space(&self, layers: Vec<LayerId>) -> Space<'a> {
        let pins = layers.iter().filter_map(|id| self.pins.get(id)).cloned().collect();
        let layers = layers.into_iter().map(|id| self.layer(id)).collect();
        Space { layers, pins, cursors: Rc::clone(&self.cursors) }
    }

    fn layer(&self, id: LayerId) -> Shared<'a> {
        if let Some(layer) = self.layers.borrow().get(&id) {
            return Rc::clone(layer);
        }
        let layer = Rc::new(RefCell::new(self.build(&id)));
        self.layers.borrow_mut().insert(id, Rc::clone(&layer));
        layer
    }
}

/// What all that draws from a pool keeps clear of, in the clouds and in the ledger.
fn beyond_pool(reused: bool) -> LayerId {
    if reused { LayerId::Domain(Domain::Pools) } else { LayerId::Company }
}

/// The same, outside the clouds.
fn outside_of(pool: &str) -> [LayerId; 2] {
    [LayerId::Declared, LayerId::LearnedBeside(pool.into())]
}

fn promises(ledger: &Ledger, now: Timestamp) -> impl Iterator<Item = (&Entry, Holder<'_>)> {
    let released = ledger.quarantined(now).map(|held| (&held.entry, Holder::Quarantined(held)));
    ledger.entries().map(|entry| (entry, Holder::Entry(entry))).chain(released)
}

fn layers_of(allocation: &Allocation) -> Vec<LayerId> {
    let mut layers: Vec<_> = allocation.domains().into_iter().map(LayerId::Domain).collect();
    if allocation.takes_company_space() {
        layers.push(LayerId::Company);
    }
    layers
}
