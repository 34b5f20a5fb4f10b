//! What a plan gives up and newly takes, and the network that each new range is in.

use std::collections::HashSet;

use ipnet::IpNet;

use crate::formats::terraform::plan::ResourceChange;
use crate::formats::terraform::resources::{Described, Kind};
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::ledger::Entry;
use crate::space::{Space, SubnetPlace};

pub struct Gate<'a, 's> {
    pub space: &'s Space<'a>,
    pub homes: Homes<'a>,
    /// What the plan gives up, by the id of the resource and by that of its network.
    pub freed: HashSet<(&'a str, IpNet)>,
}

/// One range that a resource does not have yet.
pub struct NewRange<'a> {
    pub range: IpNet,
    pub change: &'a ResourceChange,
    pub resource: &'a Described,
    pub home: PlannedHome<'a>,
}

impl<'a, 's> Gate<'a, 's> {
    pub fn new(space: &'s Space<'a>, changes: &'a [ResourceChange]) -> (Self, Vec<NewRange<'a>>) {
        let mut gate =
            Self { space, homes: Homes::new(space.inventory, changes), freed: HashSet::new() };
        let ranges = changes.iter().flat_map(|change| gate.take_in(change)).collect();
        (gate, ranges)
    }

    /// Notes what a change gives up, and gives what it newly takes.
    fn take_in(&mut self, change: &'a ResourceChange) -> Vec<NewRange<'a>> {
        let (mut kept, mut new) = (Vec::new(), Vec::new());
        if let Some(resource) = &change.after {
            let home = self.homes.of(change, resource);
            let built_in = home.network().map(|network| &network.id);
            let stays = |before: &&Described| {
                before.parent == resource.parent || before.parent.as_ref() == built_in
            };
            let before = change.before.as_ref().filter(stays);
            for &range in &resource.ranges {
                if before.is_some_and(|before| before.ranges.contains(&range)) {
                    kept.push(range);
                } else {
                    new.push(NewRange { range, change, resource, home });
                }
            }
        }
        // A range that is unknown may turn out to be the one that it had.
        if let Some(before) = &change.before
            && (change.destroys || !change.has_unknown_range)
        {
            // A subnet that fills its network frees nothing of the network's.
            let network = if takes_company_space(before) { before.parent.as_ref() } else { None };
            for range in before.ranges.iter().filter(|range| !kept.contains(*range)) {
                let ids = before.id.iter().chain(network);
                self.freed.extend(ids.map(|id| (id.as_str(), *range)));
            }
        }
        new
    }
}

impl<'a> NewRange<'a> {
    pub fn network_key(&self) -> String {
        match self.home {
            PlannedHome::Built(network) => network.id.clone(),
            PlannedHome::Planned(block, _) => block.address.clone(),
            PlannedHome::Unknown => self.change.address.clone(),
        }
    }

    /// The place of a subnet that is carved from this reservation, if from any.
    pub fn subnet_place(&self, reservation: Option<&Entry>) -> SubnetPlace<'a> {
        let location = reservation.map(|entry| entry.location()).unwrap_or_default();
        let network = self.home.network();
        SubnetPlace {
            provider: self.resource.provider,
            account: network.map(|network| network.account.clone()).or(location.account),
            region: location.region,
            network,
            reservation: reservation.map(|entry| (entry.key.claim_id(), entry.ranges.cidr)),
            ..SubnetPlace::default()
        }
    }
}

/// Whether a resource's ranges are space of their own, and not a part of its network's.
pub fn takes_company_space(resource: &Described) -> bool {
    resource.kind != Kind::Subnet || !resource.provider.rules().networks_have_ranges
}

#[derive(Clone, Copy)]
pub enum PlannedHome<'a> {
    Built(&'a NetworkRow),
    /// A network of the plan's own, or a further range of one.
    Planned(&'a ResourceChange, &'a Described),
    Unknown,
}

impl<'a> PlannedHome<'a> {
    pub fn network(self) -> Option<&'a NetworkRow> {
        if let Self::Built(network) = self { Some(network) } else { None }
    }
}

pub struct Homes<'a> {
    inventory: &'a Inventory,
    /// The networks and further ranges that the plan creates or changes.
    blocks: Vec<(&'a ResourceChange, &'a Described)>,
    destroyed: HashSet<&'a str>,
}

impl<'a> Homes<'a> {
    pub fn new(inventory: &'a Inventory, changes: &'a [ResourceChange]) -> Self {
        let after = changes.iter().filter_map(|change| Some((change, change.after.as_ref()?)));
        let blocks = after.filter(|(_, it)| matches!(it.kind, Kind::Network | Kind::FurtherRange));
        let destroyed = changes.iter().filter(|change| change.destroys);
        let destroyed = destroyed.filter_map(|change| change.before.as_ref()?.id.as_deref());
        Self { inventory, blocks: blocks.collect(), destroyed: destroyed.collect() }
    }

    /// A network is its own home.
    pub fn of(&self, change: &'a ResourceChange, resource: &'a Described) -> PlannedHome<'a> {
        let is_own_home = matches!(resource.kind, Kind::Network | Kind::Hub);
        let id = if is_own_home { &resource.id } else { &resource.parent };
        match id.as_deref().and_then(|id| self.inventory.network(id)) {
            Some(network) if self.stays(network) => PlannedHome::Built(network),
            _ if is_own_home => PlannedHome::Planned(change, resource),
            _ => self
                .planned_home(change, resource)
                .or_else(|| self.named_home(change, resource))
                .unwrap_or(PlannedHome::Unknown),
        }
    }

    pub fn stays(&self, network: &NetworkRow) -> bool {
        !self.destroyed.contains(network.id.as_str())
    }

    /// A network's ranges, with those that the plan adds.
    pub fn ranges_of(&self, network: &NetworkRow) -> Vec<IpNet> {
        let mut ranges = network.cidrs.clone();
        for (_, block) in &self.blocks {
            if block.parent.as_ref().or(block.id.as_ref()) == Some(&network.id) {
                ranges.extend(&block.ranges);
            }
        }
        ranges.sort();
        ranges.dedup();
        ranges
    }

    /// A new network has no id yet, and the code may reach it through locals, which a plan does not
    /// show. So it is the one that has the name and the range, with the subnet's own module first.
    fn planned_home(
        &self,
        change: &ResourceChange,
        resource: &Described,
    ) -> Option<PlannedHome<'a>> {
        let rules = resource.provider.rules();
        let named = resource.parent.as_deref().and_then(|parent| parent.rsplit('/').next());
        let mut found = self.blocks.clone();
        found.retain(|(other, block)| {
            let has_name =
                |name: &str| block.name.as_deref().is_some_and(|it| rules.same(it, name));
            let is_around = match resource.kind {
                Kind::FurtherRange => block.kind == Kind::Network,
                _ => !rules.networks_have_ranges || holds(&block.ranges, resource),
            };
            other.creates
                && block.provider == resource.provider
                && is_around
                && named.is_none_or(has_name)
        });
        if found.len() > 1 {
            found.retain(|(other, _)| other.module == change.module);
        }
        let [(other, block)] = found[..] else { return None };
        let extended = block.parent.as_deref().and_then(|id| self.inventory.network(id));
        Some(extended.map_or(PlannedHome::Planned(other, block), PlannedHome::Built))
    }

    /// Azure's and Google's resources may give only their network's name.
    fn named_home(&self, change: &ResourceChange, resource: &Described) -> Option<PlannedHome<'a>> {
        let (name, rules) = (resource.parent.as_deref()?, resource.provider.rules());
        let group = change.place.resource_group.as_ref().map(|it| format!("/resourcegroups/{it}/"));
        let mut found = self.inventory.networks.iter().filter(|network| {
            network.provider == resource.provider
                && Resource::Network(network).goes_by(name)
                && self.stays(network)
                && change.place.account.as_ref().is_none_or(|it| *it == network.account)
                && group.as_ref().is_none_or(|group| network.id.contains(group))
                && (!rules.networks_have_ranges || holds(&self.ranges_of(network), resource))
        });
        match (found.next(), found.next()) {
            (Some(only), None) => Some(PlannedHome::Built(only)),
            _ => None,
        }
    }
}

fn holds(blocks: &[IpNet], resource: &Described) -> bool {
    resource.ranges.first().is_some_and(|range| blocks.iter().any(|block| block.contains(range)))
}
