//! The network that a planned resource is in.

use std::collections::HashSet;

use ipnet::IpNet;

use crate::formats::terraform::plan::Change;
use crate::formats::terraform::resources::{Described, Kind};
use crate::inventory::{Inventory, NetworkRow, Resource};

#[derive(Clone, Copy)]
pub enum Home<'a, 't> {
    Built(&'a NetworkRow),
    /// A network of the plan's own, or a further range of one.
    Planned(&'t Change, &'t Described),
    Unknown,
}

impl<'a> Home<'a, '_> {
    pub fn network(self) -> Option<&'a NetworkRow> {
        if let Self::Built(network) = self { Some(network) } else { None }
    }
}

pub struct Homes<'a, 't> {
    inventory: &'a Inventory,
    /// The networks and further ranges that the plan creates or changes.
    blocks: Vec<(&'t Change, &'t Described)>,
    destroyed: HashSet<&'t str>,
}

impl<'a, 't> Homes<'a, 't> {
    pub fn new(inventory: &'a Inventory, changes: &'t [Change]) -> Self {
        let after = changes.iter().filter_map(|change| Some((change, change.after.as_ref()?)));
        let blocks = after.filter(|(_, it)| matches!(it.kind, Kind::Network | Kind::FurtherRange));
        let destroyed = changes.iter().filter(|change| change.destroys);
        let destroyed = destroyed.filter_map(|change| change.before.as_ref()?.id.as_deref());
        Self { inventory, blocks: blocks.collect(), destroyed: destroyed.collect() }
    }

    /// A network is its own home.
    pub fn of(&self, change: &'t Change, resource: &'t Described) -> Home<'a, 't> {
        let is_own_home = matches!(resource.kind, Kind::Network | Kind::Hub);
        let id = if is_own_home { &resource.id } else { &resource.parent };
        match id.as_deref().and_then(|id| self.inventory.network(id)) {
            Some(network) if self.stays(network) => Home::Built(network),
            _ if is_own_home => Home::Planned(change, resource),
            _ => self
                .planned_home(change, resource)
                .or_else(|| self.named_home(change, resource))
                .unwrap_or(Home::Unknown),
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
    fn planned_home(&self, change: &Change, resource: &Described) -> Option<Home<'a, 't>> {
        let rules = resource.provider.rules();
        let named = resource.parent.as_deref().and_then(|parent| parent.rsplit('/').next());
        let mut found = self.blocks.clone();
        found.retain(|(other, block)| {
            let has_name =
                |name: &str| block.name.as_deref().is_some_and(|it| rules.same(it, name));
            let is_around = match resource.kind {
                Kind::FurtherRange => block.kind == Kind::Network,
                _ => rules.global_networks || holds(&block.ranges, resource),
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
        Some(extended.map_or(Home::Planned(other, block), Home::Built))
    }

    /// Azure's and Google's resources may give only their network's name.
    fn named_home(&self, change: &Change, resource: &Described) -> Option<Home<'a, 't>> {
        let (name, rules) = (resource.parent.as_deref()?, resource.provider.rules());
        let group = change.place.resource_group.as_ref().map(|it| format!("/resourcegroups/{it}/"));
        let mut found = self.inventory.networks.iter().filter(|network| {
            network.provider == resource.provider
                && Resource::Network(network).goes_by(name)
                && self.stays(network)
                && change.place.account.as_ref().is_none_or(|it| *it == network.account)
                && group.as_ref().is_none_or(|group| network.id.contains(group))
                && (rules.global_networks || holds(&self.ranges_of(network), resource))
        });
        match (found.next(), found.next()) {
            (Some(only), None) => Some(Home::Built(only)),
            _ => None,
        }
    }
}

fn holds(blocks: &[IpNet], resource: &Described) -> bool {
    resource.ranges.first().is_some_and(|range| blocks.iter().any(|block| block.contains(range)))
}
