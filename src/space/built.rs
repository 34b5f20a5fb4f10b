//! Which network each reservation has become.
//!
//! A network with ranges shows by its range. One without shows by its marker, or by the subnets of
//! the claims that name it. No plan changes that answer, or a range that was given while the
//! network was unknown could turn out to be taken.

use std::collections::HashMap;

use ipnet::IpNet;
use jiff::Timestamp;

use super::promises;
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
    /// By reservation, what is carved from it or extends it, or did until lately.
    dependents: HashMap<ClaimId, Vec<&'a Allocation>>,
    /// By reservation, where the claims that name it have subnets in networks without ranges.
    signs: HashMap<ClaimId, Vec<(IpNet, &'a NetworkRow)>>,
}

impl<'a> Built<'a> {
    pub fn new(
        scope: &Scope,
        inventory: &'a Inventory,
        ledger: &'a Ledger,
        now: Timestamp,
    ) -> Self {
        let (by_range, by_marker, dependents, signs) = Default::default();
        let former_names = ledger.former_names();
        let mut built =
            Self { inventory, ledger, by_range, by_marker, former_names, dependents, signs };
        for names in built.former_names.values_mut() {
            names.retain(|name| !ledger.has_claim(name));
        }
        let own = |name: &str| ClaimId::new(scope.ledger_name(), name);
        let mut parents = HashMap::new();
        for claim in scope.claims.values() {
            let names = built.former_names.entry(own(&claim.name)).or_default();
            names.extend(claim.previously.as_deref().map(own).filter(|it| !names.contains(it)));
            names.retain(|former| !scope.claims.contains_key(&former.name));
            if let Some(parent) = claim.parent() {
                parents.extend(built.names_of(own(&claim.name)).into_iter().map(|it| (it, parent)));
            }
        }
        let named_by = |claim: &ClaimId| parents.get(claim).copied().map(own);
        for network in &inventory.networks {
            for (range, resource) in inventory.footprint(network) {
                built.by_range.entry(range).or_default().push(resource);
                let marker = resource.subnet().and_then(|it| it.claim.as_deref());
                if let Some(parent) = marker.and_then(|it| named_by(&ClaimId::of_marker(it)?)) {
                    built.signs.entry(parent).or_default().push((range, network));
                }
            }
            if let Some(marker) = network.marker() {
                built.by_marker.entry(marker).or_default().push(network);
            }
        }
        for (entry, _) in promises(ledger, now) {
            if let Some(parent) = entry.parent() {
                built.dependents.entry(parent).or_default().push(entry);
            }
            // What another scope's claim names is not known, so its entry has to do.
            let is_own = entry.key.scope == scope.ledger_name();
            let named = if is_own { named_by(&entry.key.claim_id()) } else { entry.parent() };
            if let Some(parent) = named {
                let found = built.places_of(entry).into_iter().map(|it| (entry.ranges.cidr, it));
                built.signs.entry(parent).or_default().extend(found);
            }
        }
        built
    }

    /// The networks without ranges that a carved subnet is recorded in, or else is built in.
    fn places_of(&self, child: &Allocation) -> Vec<&'a NetworkRow> {
        if !child.is_subnet() || !child.takes_company_space() {
            return Vec::new();
        }
        if let Some(id) = child.network_id() {
            return Vec::from_iter(self.inventory.network(id));
        }
        // Many networks have a reused range, so a subnet on one tells nothing.
        if self.parent_of(child).is_some_and(|parent| parent.reused) {
            return Vec::new();
        }
        let subnets = self.at(child.ranges.cidr).filter_map(Resource::subnet);
        subnets.filter_map(|subnet| self.inventory.network(&subnet.network_id)).collect()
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

    /// The networks whose subnets may lie on a reservation: its own, and any in which a claim fills
    /// it without naming it.
    pub fn users_of(&self, reservation: &Allocation) -> Vec<&'a NetworkRow> {
        let children = self.dependents_of(reservation).filter(|child| {
            reservation.ranges.cidr.contains(&child.ranges.cidr) && child.network().is_some()
        });
        let filled = children.flat_map(|child| self.places_of(child));
        self.networks_of(reservation).into_iter().chain(filled).collect()
    }

    /// The entry of a claim on a pool.
    pub fn reservation(&self, claim: ClaimId) -> Option<&'a Allocation> {
        let names = self.names_of(claim).into_iter();
        let mut entries =
            names.filter_map(|it| self.ledger.get(&Key::new(&it.scope, &it.name, None)));
        entries.next().map(|entry| &entry.allocation)
    }

    fn parent_of(&self, allocation: &Allocation) -> Option<&'a Allocation> {
        self.reservation(allocation.parent()?)
    }

    fn dependents_of(&self, reservation: &Allocation) -> impl Iterator<Item = &'a Allocation> {
        let names = self.names_of(reservation.key.claim_id()).into_iter();
        names.filter_map(|name| self.dependents.get(&name)).flatten().copied()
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
            let names = self.names_of(reservation.key.claim_id());
            let is_anothers = |resource: &Resource<'_>| {
                let marker = resource.subnet().and_then(|it| it.claim.as_deref());
                marker.and_then(ClaimId::of_marker).is_some_and(|it| !names.contains(&it))
            };
            let on_range = self.at(range).filter(|resource| !is_anothers(resource));
            networks.extend(on_range.filter_map(|it| self.inventory.network(it.network_id())));
        }
        let further = self.dependents_of(reservation).filter(|it| !it.is_subnet());
        networks.extend(further.chain([reservation]).flat_map(|it| self.signs_in(it)));
        networks.retain(is_in_account);
        networks.sort_by_key(|network| &network.id);
        networks.dedup_by_key(|network| &network.id);
        networks
    }

    fn signs_in(&self, reservation: &Allocation) -> impl Iterator<Item = &'a NetworkRow> {
        let (reserved, names) =
            (reservation.ranges.cidr, self.names_of(reservation.key.claim_id()));
        let signs = names.into_iter().filter_map(|name| self.signs.get(&name)).flatten();
        signs.filter(move |(range, _)| reserved.contains(range)).map(|(_, network)| *network)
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
