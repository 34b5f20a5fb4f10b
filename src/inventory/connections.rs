//! Which networks are peered, and which meet on a hub.

use std::collections::{BTreeSet, HashMap};

use super::{Inventory, NetworkRow};

pub struct Connections<'a> {
    inventory: &'a Inventory,
    /// By the id of a network or hub, in the scope or not. It is enough that one side names the other.
    links: HashMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Connections<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut links = HashMap::<_, BTreeSet<_>>::new();
        for network in &inventory.networks {
            for peer in network.peers.iter().flatten() {
                links.entry(network.id.as_str()).or_default().insert(peer.as_str());
                links.entry(peer.as_str()).or_default().insert(network.id.as_str());
            }
        }
        Self { inventory, links }
    }

    /// The ids of what is linked to this network or hub.
    pub fn of(&self, id: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a, '_> {
        self.links.get(id).into_iter().flatten().copied()
    }

    /// Its direct peers in the scope.
    pub fn peers(&self, id: &str) -> impl Iterator<Item = &'a NetworkRow> + Clone + use<'a, '_> {
        self.of(id).filter_map(|peer| self.inventory.network(peer))
    }

    /// The other networks in the scope whose addresses must differ from this one's: its peers and
    /// its hubs' other spokes. Where networks have no ranges of their own, its peers' peers too.
    pub fn neighbours(&self, network: &NetworkRow) -> Vec<&'a NetworkRow> {
        let rules = network.provider.rules();
        let mut ids = BTreeSet::from_iter(self.of(&network.id));
        for link in self.of(&network.id) {
            if rules.global_networks || rules.is_transit_hub(link) {
                ids.extend(self.of(link));
            }
        }
        ids.remove(network.id.as_str());
        ids.into_iter().filter_map(|id| self.inventory.network(id)).collect()
    }
}

impl Inventory {
    /// This hub and all that pass its traffic on: peered transit gateways, and the hubs of its WAN.
    pub fn joined_hubs<'a>(&'a self, id: &'a str) -> BTreeSet<&'a str> {
        let wan = self.hubs.iter().find(|hub| hub.id == id).and_then(|hub| hub.wan.as_ref());
        let in_wan = self.hubs.iter().filter(|hub| wan.is_some() && hub.wan.as_ref() == wan);
        let mut joined: BTreeSet<_> = in_wan.map(|hub| hub.id.as_str()).chain([id]).collect();
        let leads = |from: &str, to: &str| {
            let attached = self.hub_tables.get(from).and_then(Option::as_ref);
            attached.is_some_and(|attached| attached.contains_key(to))
        };
        let mut next = Vec::from_iter(self.hub_tables.get_key_value(id).map(|(id, _)| id));
        while let Some(hub) = next.pop() {
            for other in self.hub_tables.keys() {
                if (leads(hub, other) || leads(other, hub)) && joined.insert(other) {
                    next.push(other);
                }
            }
        }
        joined
    }
}
