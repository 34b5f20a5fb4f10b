//! The lists that spaces are made of. Each is built once, at first use, and shared by all of them.

use std::cell::OnceCell;

use ipnet::IpNet;
use subnetctl_core::{AddressSet, Provider, RangeIndex};

use super::{Holder, Taken};
use crate::inventory::{Inventory, NetworkRow, PRIVATE_BLOCKS, Resource, Source};
use crate::ledger::Domain;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LayerId {
    /// Everything in a cloud or in the ledger that takes address space of its own.
    Company,
    /// The subnets of all networks without ranges.
    GlobalSubnets,
    /// The ledger's entries and quarantine in a domain, and what the cloud has in it.
    Domain(Domain),
    /// What a network sees of its peers and hubs.
    PeersOf(String),
    ChildPoolsOf(String),
    Barred(Provider),
    /// Every outside range, whether it is in anything's way or not.
    Outside,
    /// The ranges of `[[external]]` entries, but for the rows that describe the scope's own.
    Declared,
    /// The same of learned routes, and without those that summarize a whole private block.
    Learned,
    /// What of `Learned` is no summary of a block of this pool.
    LearnedBeside(String),
    /// The outside ranges that are smaller than `area` and lie in it, but for the account's own.
    OutsideIn {
        area: IpNet,
        account: String,
    },
}

#[derive(Default)]
pub struct Layer<'a> {
    pub holders: RangeIndex<Holder<'a>>,
    /// Only a search needs it, and most layers are only asked who holds a range.
    free: OnceCell<AddressSet>,
}

impl<'a> Layer<'a> {
    pub fn subnets_of(inventory: &'a Inventory, network: &'a NetworkRow) -> Self {
        let mut layer = Self::default();
        for subnet in inventory.subnets_of(network) {
            layer.take_all(&subnet.cidrs, Holder::Resource(Resource::Subnet(subnet)));
        }
        layer.take_reserved(network);
        layer
    }

    pub fn take(&mut self, range: IpNet, holder: Holder<'a>) {
        self.holders.insert(range, holder);
        if let Some(free) = self.free.get_mut() {
            free.remove(range);
        }
    }

    fn take_all(&mut self, ranges: impl IntoIterator<Item = &'a IpNet>, holder: Holder<'a>) {
        ranges.into_iter().for_each(|range| self.take(*range, holder));
    }

    pub fn free(&self) -> &AddressSet {
        let taken = self.holders.iter().map(|(range, _)| range);
        self.free.get_or_init(|| AddressSet::everything().without(taken))
    }

    fn take_reserved(&mut self, network: &'a NetworkRow) {
        self.take_all(network.own_reserved_ranges(), Holder::ReservedBy(network));
    }

    fn take_outside(&mut self, inventory: &'a Inventory, counts: impl Fn(&Source, IpNet) -> bool) {
        for source in &inventory.sources {
            for range in source.ranges.iter().filter(|range| counts(source, range.cidr)) {
                self.take(range.cidr, Holder::Outside(source, range));
            }
        }
    }

    fn take_peers(&mut self, network: &'a NetworkRow, is_wanted: impl Fn(&str) -> bool) {
        for (id, ranges) in network.peer_ranges.iter().filter(|(id, _)| is_wanted(id)) {
            self.take_all(ranges, Holder::Peer { id, seen_from: network });
        }
    }
}

impl<'a> Taken<'a> {
    pub(super) fn build(&self, id: &LayerId) -> Layer<'a> {
        let (inventory, mut layer) = (self.inventory, Layer::default());
        match id {
            LayerId::Company => {
                for network in &inventory.networks {
                    for (range, resource) in inventory.footprint(network) {
                        layer.take(range, Holder::Resource(resource));
                    }
                    layer.take_reserved(network);
                    layer.take_peers(network, |id| inventory.network(id).is_none_or(|it| it.stale));
                }
                inventory.hubs.iter().for_each(|hub| layer.take_all(&hub.cidrs, Holder::Hub(hub)));
                layer.take_all(&inventory.unlisted_ranges, Holder::Unlisted);
            }
            LayerId::GlobalSubnets => {
                let all = inventory.networks.iter().flat_map(|it| inventory.footprint(it));
                for (range, subnet) in all.filter(|(_, resource)| resource.subnet().is_some()) {
                    layer.take(range, Holder::Resource(subnet));
                }
            }
            LayerId::Domain(Domain::SubnetsOf(id)) => {
                layer = inventory
                    .network(id)
                    .map(|it| Layer::subnets_of(inventory, it))
                    .unwrap_or(layer);
            }
            LayerId::Domain(Domain::RangesOf(id)) => {
                if let Some(network) = inventory.network(id) {
                    layer.take_all(&network.cidrs, Holder::Resource(Resource::Network(network)));
                }
            }
            LayerId::Domain(Domain::Pools | Domain::CarvedFrom(_) | Domain::RangesOfClaim(_)) => {}
            LayerId::PeersOf(id) => {
                inventory.network(id).into_iter().for_each(|it| layer.take_peers(it, |_| true));
            }
            LayerId::ChildPoolsOf(parent) => {
                for (name, pool) in &self.scope.pools {
                    if pool.parent.as_ref() == Some(parent) {
                        layer.take_all(&pool.cidrs, Holder::Pool(name));
                    }
                }
            }
            LayerId::Barred(provider) => {
                let barred = provider.rules().barred_ranges();
                barred.for_each(|range| layer.take(range, Holder::Barred(*provider)));
            }
            LayerId::Outside => layer.take_outside(inventory, |_, _| true),
            LayerId::Declared => layer.take_outside(inventory, |source, range| {
                !source.is_learned && !self.describes_own(source, range)
            }),
            LayerId::Learned => {
                layer.take_outside(inventory, |source, range| Self::is_route(source, range, &[]));
            }
            LayerId::LearnedBeside(pool) => {
                let blocks = self.scope.pools.get(pool).map_or(&[][..], |pool| &pool.cidrs[..]);
                layer
                    .take_outside(inventory, |source, range| Self::is_route(source, range, blocks));
            }
            LayerId::OutsideIn { area, account } => {
                let mut outside = self.outside(LayerId::Declared, *area, account);
                outside.extend(self.outside(LayerId::Learned, *area, account));
                for (range, holder) in outside {
                    if !range.contains(area) {
                        layer.take(range, holder);
                    }
                }
            }
        }
        for (range, holder) in self.promised.get(id).into_iter().flatten() {
            layer.take(*range, *holder);
        }
        layer
    }

    /// Whether a range is learned and summarizes none of these areas. One that is the scope's own
    /// counts too: the route shows that its network is connected.
    fn is_route(source: &Source, range: IpNet, areas: &[IpNet]) -> bool {
        source.is_learned && !areas.iter().chain(&PRIVATE_BLOCKS).any(|area| range.contains(area))
    }

    /// A layer's outside ranges that overlap an area. One that stands in for an account is that
    /// account's own space, and so nothing to its subnets.
    pub(super) fn outside(
        &self,
        id: LayerId,
        area: IpNet,
        account: &str,
    ) -> Vec<(IpNet, Holder<'a>)> {
        let is_own = |holder: &Holder<'_>| matches!(holder, Holder::Outside(it, _) if it.stands_in_for.as_deref() == Some(account));
        let layer = self.layer(id);
        let layer = layer.borrow();
        let overlapping = layer.holders.overlapping(area).filter(|(_, holder)| !is_own(holder));
        overlapping.map(|(range, holder)| (range, *holder)).collect()
    }
}
