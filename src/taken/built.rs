//! Which network each reservation has become.

use std::collections::HashMap;

use ipnet::IpNet;

use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::ledger::{Allocation, ClaimId, Key, Ledger, Location, Purpose};
use crate::scope::Scope;

pub struct Built<'a> {
    inventory: &'a Inventory,
    ledger: &'a Ledger,
    /// What takes exactly this range of the company's space.
    by_range: HashMap<IpNet, Vec<Resource<'a>>>,
    by_marker: HashMap<&'a str, Vec<&'a NetworkRow>>,
    /// Names that a claim had, and that no claim has now.
    former_names: HashMap<ClaimId, Vec<ClaimId>>,
    carved: HashMap<ClaimId, Vec<&'a Allocation>>,
}

impl<'a> Built<'a> {
    pub fn new(scope: &Scope, inventory: &'a Inventory, ledger: &'a Ledger) -> Self {
        let (by_range, by_marker, carved) = Default::default();
        let former_names = ledger.former_names();
        let mut built = Self { inventory, ledger, by_range, by_marker, former_names, carved };
        for network in &inventory.networks {
            for (range, resource) in inventory.footprint(network) {
                built.by_range.entry(range).or_default().push(resource);
            }
            if let Some(marker) = network.marker() {
                built.by_marker.entry(marker).or_default().push(network);
            }
        }
        for names in built.former_names.values_mut() {
            names.retain(|name| !ledger.has_claim(name));
        }
        let own = |name: &str| ClaimId::new(scope.ledger_name(), name);
        for claim in scope.claims.values() {
            let names = built.former_names.entry(own(&claim.name)).or_default();
            names.extend(claim.previously.as_deref().map(own).filter(|it| !names.contains(it)));
            names.retain(|former| !scope.claims.contains_key(&former.name));
        }
        for entry in ledger.entries().filter(|entry| entry.is_subnet()) {
            if let Some(parent) = entry.parent() {
                built.carved.entry(parent).or_default().push(entry);
            }
        }
        built
    }

    /// The names that a claim's markers, and the entries carved from it, can go by.
    pub fn names_of(&self, claim: ClaimId) -> Vec<ClaimId> {
        let former = self.former_names.get(&claim).cloned().unwrap_or_default();
        [vec![claim], former].concat()
    }

    /// The networks that an allocation is in or for. Where several could be the one, all of them.
    pub fn networks_of(&self, allocation: &Allocation) -> Vec<&'a NetworkRow> {
        match &allocation.purpose {
            Purpose::Subnet { network, .. } | Purpose::Extension { network } => {
                self.inventory.network(&network.id).into_iter().collect()
            }
            Purpose::Network { .. } => self.built_on(allocation),
            Purpose::FutureExtension { .. } => match self.parent_of(allocation) {
                Some(parent) if matches!(parent.purpose, Purpose::Network { .. }) => {
                    self.built_on(parent)
                }
                _ => Vec::new(),
            },
            Purpose::FutureSubnet { .. } => match self.parent_of(allocation) {
                Some(parent) if !parent.is_subnet() => self.networks_of(parent),
                _ => Vec::new(),
            },
        }
    }

    fn parent_of(&self, allocation: &Allocation) -> Option<&'a Allocation> {
        let names = self.names_of(allocation.parent()?).into_iter();
        let mut entries =
            names.filter_map(|it| self.ledger.get(&Key::new(&it.scope, &it.name, None)));
        entries.next().map(|entry| &entry.allocation)
    }

    /// The networks that carry the marker of this claim.
    pub fn marked(&self, claim: ClaimId) -> Vec<&'a NetworkRow> {
        let names = self.names_of(claim).into_iter();
        names.filter_map(|name| self.by_marker.get(&*name.to_string())).flatten().copied().collect()
    }

    fn built_on(&self, reservation: &Allocation) -> Vec<&'a NetworkRow> {
        let (range, account) = (reservation.ranges.cidr, reservation.location().account);
        let is_in_account =
            |network: &&NetworkRow| account.as_ref().is_none_or(|it| *it == network.account);
        let mut networks = self.marked(reservation.key.claim_id());
        networks.retain(|it| it.provider.rules().global_networks || it.cidrs.contains(&range));
        // Many networks have a reused range, so only the marker tells.
        if !reservation.reused {
            // A network without ranges shows by a subnet on one that was carved for it.
            let names = self.names_of(reservation.key.claim_id());
            let carved = names.iter().filter_map(|name| self.carved.get(name)).flatten();
            let subnets = carved.flat_map(|child| self.at(child.ranges.cidr));
            let on_range = self.at(range).chain(subnets.filter(|it| it.subnet().is_some()));
            networks.extend(on_range.filter_map(|it| self.inventory.network(it.network_id())));
        }
        networks.retain(is_in_account);
        networks.sort_by_key(|network| &network.id);
        networks.dedup_by_key(|network| &network.id);
        networks
    }

    fn at(&self, range: IpNet) -> impl Iterator<Item = Resource<'a>> {
        self.by_range.get(&range).into_iter().flatten().copied()
    }

    /// Whether every target was read that could have what is built on an allocation.
    pub fn has_looked_for(&self, allocation: &Allocation) -> bool {
        let Location { account, region, .. } = allocation.location();
        let targets = self.inventory.targets.iter();
        let mut relevant =
            targets.filter(|it| it.could_hold(account.as_deref(), region.as_deref())).peekable();
        relevant.peek().is_some() && relevant.all(|state| state.is_ok())
    }

    /// The subnet or network that has exactly an allocation's range.
    pub fn resource_of(&self, allocation: &Allocation) -> Option<Resource<'a>> {
        let range = allocation.ranges.cidr;
        self.networks_of(allocation).into_iter().find_map(|network| {
            if allocation.is_subnet() {
                return self.inventory.subnet_at(network, range).map(Resource::Subnet);
            }
            let has_it = if network.provider.rules().global_networks {
                // Such a network has a further range by having a subnet in it.
                matches!(allocation.purpose, Purpose::Network { .. })
                    || self.inventory.footprint(network).iter().any(|(it, _)| range.contains(it))
            } else {
                network.cidrs.contains(&range)
            };
            has_it.then_some(Resource::Network(network))
        })
    }
}
