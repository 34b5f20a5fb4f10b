//! What was not read, as far as it could hold one of the plan's new ranges.

use std::collections::BTreeSet;

use subnetctl_core::Target;

use super::Among;
use crate::inventory::{Inventory, NetworkRow};
use crate::space::{Gap, coverage, has_stand_in, require_sources};
use crate::support::text;

const DOCTOR: &str = "run `subnetctl doctor`";

pub(super) struct Gaps<'a> {
    inventory: &'a Inventory,
    in_clouds: Option<Gap>,
    in_files: Option<Gap>,
    /// In files or routes.
    outside: Option<Gap>,
}

impl<'a> Gaps<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let unread = inventory.unread_routes.iter();
        Self {
            inventory,
            in_clouds: coverage(inventory).err().or_else(|| unread_hubs(inventory)),
            in_files: require_sources(inventory, false).err(),
            outside: (require_sources(inventory, true).err())
                .or_else(|| gap_in_routes(inventory, unread))
                .or_else(|| hidden_routes(inventory)),
        }
    }

    /// The first that a range in this network depends on.
    pub fn of(&self, among: &Among, network: Option<&NetworkRow>) -> Option<Gap> {
        let in_network = |is_unread: fn(&NetworkRow) -> bool| {
            let id = &network.filter(|network| is_unread(network))?.id;
            Some(Gap { cause: format!("not all of {id} could be read"), remedy: DOCTOR })
        };
        match among {
            Among::Company => self.in_clouds.clone().or(self.outside.clone()),
            Among::RangesOf(_) => {
                in_network(|it| is_partly_read(it) || it.peers.is_none()).or(self.outside.clone())
            }
            Among::SubnetsOf(_) => in_network(is_partly_read)
                .or(self.in_files.clone())
                .or_else(|| self.in_routes_of(&network?.target())),
        }
    }

    fn in_routes_of(&self, target: &Target) -> Option<Gap> {
        let Inventory { sources, unread_routes, .. } = self.inventory;
        let failed = sources.iter().filter(|source| source.failure.is_some());
        let mut unread = failed.filter_map(|it| it.target.as_ref()).chain(unread_routes);
        gap_in_routes(self.inventory, unread.find(|it| *it == target).into_iter())
    }
}

fn is_partly_read(network: &NetworkRow) -> bool {
    network.stale || network.reserved_ranges.is_none()
}

fn unread_hubs(inventory: &Inventory) -> Option<Gap> {
    if !inventory.hubs_unknown {
        return None;
    }
    let cause = "not all hubs could be listed, and one could hold any range".to_owned();
    Some(Gap { cause, remedy: "grant the read that `subnetctl doctor` names" })
}

/// A shared transit gateway shows its routes only to its owner.
fn hidden_routes(inventory: &Inventory) -> Option<Gap> {
    let users = inventory.gateway_hints.iter().filter(|(it, _)| !has_stand_in(inventory, it));
    let gateways = users.flat_map(|(_, gateways)| gateways);
    let hidden =
        text::some_of(BTreeSet::from_iter(gateways.filter(|id| inventory.hides_routes(id))));
    if hidden.is_empty() {
        return None;
    }
    Some(Gap {
        cause: format!(
            "no account in the scope shows the routes of {hidden}, which could lead to any range"
        ),
        remedy: "add the gateway's owner to the scope, or add an [[external]] entry with the \
                 `account` that uses the gateway and the ranges behind it",
    })
}

fn gap_in_routes<'t>(
    inventory: &Inventory,
    targets: impl Iterator<Item = &'t Target>,
) -> Option<Gap> {
    let targets = text::some_of(targets.filter(|target| !has_stand_in(inventory, target)));
    if targets.is_empty() {
        return None;
    }
    Some(Gap {
        cause: format!("the routes of {targets} were not read, and could lead to any range"),
        remedy: "run without --cached and with the reads that `subnetctl doctor` names, or add an \
                 [[external]] entry with that `account` and the ranges behind its gateways",
    })
}
