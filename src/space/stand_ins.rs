//! The `[[external]]` entries that stand in for what could not be read, and those that would.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::Target;

use super::layer::sums_up;
use crate::inventory::{Gap, Inventory, RouteFailure, Source, gateway_of};
use crate::scope::Scope;
use crate::support::error::Hint;
use crate::support::text::toml_string;

/// What one entry stands in for, by id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum StandIn<'a> {
    Account(&'a str),
    Gateway(&'a str),
}

pub struct StandIns<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    declared: HashSet<StandIn<'a>>,
    /// Thousands of claims can wait for the same entry.
    written: RefCell<HashMap<StandIn<'a>, String>>,
}

impl<'a> StandIns<'a> {
    pub fn new(scope: &'a Scope, inventory: &'a Inventory) -> Self {
        let accounts = scope.externals.iter().filter_map(|it| it.account.as_deref());
        let gateways = scope.externals.iter().filter_map(|it| it.gateway.as_deref());
        let declared = accounts.map(StandIn::Account).chain(gateways.map(StandIn::Gateway));
        Self { scope, inventory, declared: declared.collect(), written: RefCell::default() }
    }

    pub fn cover(&self, gap: Gap<'a>) -> bool {
        self.missing(gap).is_some_and(|missing| missing.is_empty())
    }

    /// The entries that a gap still needs. `None` if none could stand in for it.
    fn missing(&self, gap: Gap<'a>) -> Option<Vec<StandIn<'a>>> {
        let has_account = |id: &String| self.declared.contains(&StandIn::Account(id));
        let mut needed = match gap {
            Gap::Target(state) => vec![StandIn::Account(&state.target.account)],
            Gap::Hubs(target) => vec![StandIn::Account(&target.account)],
            Gap::Contents(network) | Gap::Peers(network) => {
                vec![StandIn::Account(&network.account)]
            }
            Gap::Routes(target, _) if has_account(&target.account) => Vec::new(),
            Gap::Routes(target, _) => self.for_routes_of(target),
            Gap::Gateway(id) if self.inventory.hidden_hubs.get(id)?.iter().all(has_account) => {
                Vec::new()
            }
            Gap::Gateway(id) | Gap::PeerRanges(id) => vec![StandIn::Gateway(id)],
            Gap::OutOfScope(..)
            | Gap::Outdated(..)
            | Gap::Nowhere
            | Gap::Unpublished(..)
            | Gap::Destination(..)
            | Gap::Spokes(_)
            | Gap::Source(..)
            | Gap::Ledger(_) => return None,
        };
        needed.retain(|it| !self.declared.contains(it));
        Some(needed)
    }

    /// One for each gateway that the target was asked about. Where a network was asked about, the
    /// routers that it is known to use will do too.
    fn for_routes_of(&self, target: &'a Target) -> Vec<StandIn<'a>> {
        let Some(ids) = self.inventory.gateway_hints.get(target).filter(|ids| !ids.is_empty())
        else {
            return vec![StandIn::Account(&target.account)];
        };
        let is_open = |id: &&str| {
            let known = self.learned_through(id);
            known.is_empty()
                || known.iter().any(|it| !self.declared.contains(&StandIn::Gateway(&it.name)))
        };
        ids.iter().map(|hint| gateway_of(hint)).filter(is_open).map(StandIn::Gateway).collect()
    }

    fn learned_through(&self, gateway: &str) -> Vec<&'a Source> {
        let is_behind_it = |source: &&Source| {
            let hints = source.target.as_ref().and_then(|it| self.inventory.gateway_hints.get(it));
            source.name == gateway
                || source.reached_from.iter().any(|id| id == gateway)
                || (source.reached_from.is_empty() && hints.is_some_and(|it| it.contains(gateway)))
        };
        let is_read = |it: &&Source| it.is_learned && (!it.is_next_hop || it.name == gateway);
        self.inventory.sources.iter().filter(is_read).filter(is_behind_it).collect()
    }

    /// A hint can stand for many things, such as all route tables of an account. It then has the
    /// routes of its target that are behind no hint.
    fn unattributed_beside(&self, hint: &str) -> Vec<&'a Source> {
        let mut found = Vec::new();
        let Inventory { gateway_hints, sources, .. } = self.inventory;
        for (target, hints) in gateway_hints.iter().filter(|(_, hints)| hints.contains(hint)) {
            let attributed = Vec::from_iter(hints.iter().flat_map(|it| self.learned_through(it)));
            let own = sources.iter().filter(|it| it.target.as_ref() == Some(target));
            found
                .extend(own.filter(|it| !attributed.iter().any(|other| std::ptr::eq(*other, *it))));
        }
        if self.learned_through(hint).is_empty() { found } else { Vec::new() }
    }

    pub fn remedy(&self, gaps: &[Gap<'a>]) -> Hint {
        if let Some(scope) = gaps.first().and_then(|gap| self.inventory.publisher_of(*gap)) {
            if scope == self.scope.ledger_name() {
                return Hint::new(format!(
                    "restore it, or run `subnetctl ledger forget {scope}` and then `subnetctl ledger refresh`"
                ));
            }
            return Hint::new(format!(
                "run `subnetctl ledger refresh` in the scope {scope}, or `subnetctl ledger forget \
                 {scope}` if that scope is gone"
            ));
        }
        let advice = match gaps.first() {
            Some(Gap::Nowhere) => "run `subnetctl ledger refresh` in a scope that reads the clouds",
            Some(Gap::Source(source, _)) if source.ipam.is_some() => {
                "new ranges wait until that IPAM can be read"
            }
            Some(Gap::Source(..)) => {
                "new ranges wait until the file of that [[external]] entry can be read"
            }
            Some(Gap::Routes(_, RouteFailure::NotAsked)) => "run without --cached",
            Some(Gap::OutOfScope(..)) => {
                "update the checkout, or pass --allow-release if that has left the scope for good"
            }
            Some(Gap::Destination(..)) => {
                "if to another, use another range; if not, give the claim the route's range as `within`"
            }
            Some(Gap::PeerRanges(_)) => "add the peer's owner to the scope",
            Some(Gap::Gateway(_)) => "add the gateway's owner to the scope",
            _ => "restore the access that `subnetctl doctor` names",
        };
        let missing =
            BTreeSet::from_iter(gaps.iter().filter_map(|gap| self.missing(*gap)).flatten());
        if missing.is_empty() {
            return Hint::new(advice);
        }
        let mut written = self.written.borrow_mut();
        let entry = |it| written.entry(it).or_insert_with(|| self.write(it)).clone();
        Hint {
            advice: format!(
                "{advice}, or add this to the scope file with every range that is there"
            ),
            toml: Some(Vec::from_iter(missing.into_iter().map(entry)).join("\n\n")),
        }
    }

    fn write(&self, stand_in: StandIn<'a>) -> String {
        let (key, id) = match stand_in {
            StandIn::Account(id) => ("account", id),
            StandIn::Gateway(id) => ("gateway", id),
        };
        let name = toml_string(format!("stand-in for {}", id.rsplit('/').next().unwrap_or(id)));
        let ranges = Vec::from_iter(self.last_known(stand_in).into_iter().map(toml_string));
        let remark = if ranges.is_empty() { "never read: fill these in" } else { "as last read" };
        let (id, ranges) = (toml_string(id), ranges.join(", "));
        format!("[[external]]\nname = {name}\n{key} = {id}\ncidrs = [{ranges}]  # {remark}")
    }

    fn last_known(&self, stand_in: StandIn<'a>) -> BTreeSet<IpNet> {
        let (inventory, mut ranges) = (self.inventory, BTreeSet::new());
        let (mut gateways, mut sources) = (Vec::new(), Vec::new());
        match stand_in {
            StandIn::Gateway(id) => {
                gateways.push(id.to_owned());
                sources.extend(self.unattributed_beside(id));
            }
            StandIn::Account(id) => {
                for network in inventory.all_networks().filter(|it| it.account == id) {
                    ranges.extend(inventory.footprint(network).into_iter().map(|(range, _)| range));
                    ranges.extend(network.own_reserved_ranges());
                    let unread = network
                        .peer_ranges
                        .iter()
                        .filter(|(id, _)| inventory.network(id).is_none());
                    ranges.extend(unread.flat_map(|(_, ranges)| ranges));
                }
                ranges.extend(
                    inventory.hubs.iter().filter(|it| it.account == id).flat_map(|it| &it.cidrs),
                );
                let is_own = |target: &Target| target.account == id;
                sources.extend(
                    inventory.sources.iter().filter(|it| it.target.as_ref().is_some_and(is_own)),
                );
                let hints = inventory.gateway_hints.iter().filter(|(target, _)| is_own(target));
                gateways
                    .extend(hints.flat_map(|(_, ids)| ids).map(|hint| gateway_of(hint).to_owned()));
            }
        }
        for gateway in &gateways {
            sources.extend(self.learned_through(gateway));
            let spokes = inventory.hub_tables.get(gateway).into_iter().flatten();
            ranges.extend(
                spokes.filter(|(id, _)| inventory.network(id).is_none()).flat_map(|(_, it)| it),
            );
        }
        // A summary stops nothing while it is learned, and would stop a whole pool once declared.
        let pools = || self.scope.pools.values().map(Some).chain([None]);
        let routes = sources.into_iter().flat_map(|source| &source.ranges).map(|route| route.cidr);
        ranges.extend(routes.filter(|route| !pools().any(|pool| sums_up(*route, pool))));
        ranges
    }
}
