//! Whether a learned route only leads to one of the scope's own networks, as over a VPN between
//! two clouds, or to another place that has the same addresses.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use ipnet::IpNet;
use subnetctl_core::RangeIndex;

use crate::inventory::{Connections, Inventory, NetworkRow, PRIVATE_BLOCKS, Source};

/// Where a route leads, as seen from a network that it overlaps. The worst is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leads {
    ToIt,
    Unknown,
    Elsewhere,
}

pub struct Destinations<'a> {
    inventory: &'a Inventory,
    connections: Connections<'a>,
    /// Each gateway, with the networks that it has routes to.
    routed: OnceCell<Vec<(&'a Source, Vec<&'a NetworkRow>)>>,
    /// By the ids of a gateway and a network. One gateway can have thousands of routes.
    paths: RefCell<HashMap<(&'a str, &'a str), Leads>>,
}

impl<'a> Destinations<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (routed, paths) = Default::default();
        Self { inventory, connections: Connections::new(inventory), routed, paths }
    }

    pub fn of(&self, gateway: &'a Source, route: IpNet, network: &'a NetworkRow) -> Leads {
        let subnets = self.inventory.subnets_of(network).iter().flat_map(|subnet| &subnet.cidrs);
        let by_range = if network.cidrs.iter().chain(subnets.clone()).any(|it| route.contains(it)) {
            Leads::ToIt
        } else if subnets.clone().any(|subnet| subnet.contains(&route)) {
            Leads::Unknown
        } else {
            // Nothing of the network is there.
            return Leads::Elsewhere;
        };
        let mut paths = self.paths.borrow_mut();
        let by_path = paths.entry((gateway.name.as_str(), network.id.as_str()));
        by_range.max(*by_path.or_insert_with(|| self.by_path(gateway, network)))
    }

    /// Whether the network is known to use this gateway, whose routes then lead away from it.
    pub fn reaches(&self, network: &NetworkRow, gateway: &Source) -> bool {
        if !self.may_reach(network, gateway) {
            return false;
        }
        if !gateway.reached_from.is_empty() {
            return true;
        }
        // It is not known whose the gateway is, so the network must reach all that could have it.
        let Inventory { networks, hubs, .. } = self.inventory;
        let neighbours = self.connections.neighbours(network);
        let is_near = |id: &str| id == network.id || neighbours.iter().any(|it| it.id == id);
        let account = gateway.target.as_ref().map(|target| &target.account);
        let has_hubs = hubs.iter().any(|hub| Some(&hub.account) == account);
        networks.iter().filter(|it| is_beside(it, gateway)).all(|it| is_near(&it.id))
            && (!has_hubs || is_on_a_hub(network))
    }

    fn may_reach(&self, network: &NetworkRow, gateway: &Source) -> bool {
        if gateway.reached_from.is_empty() {
            let mut peers = self.connections.peers(&network.id);
            return is_beside(network, gateway) || peers.any(|peer| is_beside(peer, gateway));
        }
        let uses_it = |id: &str| gateway.reached_from.iter().any(|it| it == id);
        let links = self.connections.of(&network.id);
        uses_it(&network.id) || links.flat_map(|id| self.inventory.joined_hubs(id)).any(uses_it)
    }

    fn by_path(&self, gateway: &Source, network: &NetworkRow) -> Leads {
        if self.reaches(network, gateway) {
            return Leads::Elsewhere;
        }
        if network.peers.is_none() || self.may_reach(network, gateway) {
            return Leads::Unknown;
        }
        let mut own = self.routed().iter().filter(|(it, _)| self.may_reach(network, it)).peekable();
        let is_same_cloud =
            gateway.target.as_ref().is_none_or(|it| it.provider == network.provider);
        let is_unread = self.inventory.unread_routes.contains(&network.target());
        // What has left a cloud comes back into it only through another gateway.
        if is_same_cloud && own.peek().is_none() && !is_on_a_hub(network) && !is_unread {
            return Leads::Elsewhere;
        }
        // Two sides that each have a route to the other are connected.
        let is_behind_it = |other: &&NetworkRow| self.may_reach(other, gateway);
        if own.any(|(_, routed)| routed.iter().any(is_behind_it)) {
            Leads::ToIt
        } else {
            Leads::Unknown
        }
    }

    fn routed(&self) -> &[(&'a Source, Vec<&'a NetworkRow>)] {
        self.routed.get_or_init(|| {
            let inventory = self.inventory;
            let mut index = RangeIndex::default();
            for network in &inventory.networks {
                for (range, _) in inventory.footprint(network) {
                    index.insert(range, network);
                }
            }
            let networks_of = |gateway: &Source| {
                let routes = gateway.ranges.iter().map(|route| route.cidr);
                let routes = routes.filter(|it| !PRIVATE_BLOCKS.iter().any(|all| it.contains(all)));
                let found = routes.flat_map(|route| index.overlapping(route));
                let by_id: BTreeMap<_, _> = found.map(|(_, &it)| (&it.id, it)).collect();
                Vec::from_iter(by_id.into_values())
            };
            let gateways = inventory.sources.iter().filter(|source| source.is_learned);
            gateways.map(|gateway| (gateway, networks_of(gateway))).collect()
        })
    }
}

fn is_beside(network: &NetworkRow, gateway: &Source) -> bool {
    gateway.target.as_ref() == Some(&network.target())
}

pub fn is_on_a_hub(network: &NetworkRow) -> bool {
    network.peers.iter().flatten().any(|peer| network.provider.rules().is_transit_hub(peer))
}
