//! What is connected: one graph of networks, peers and hubs, in the scope or only named in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use ipnet::IpNet;
use subnetctl_core::Hub;

use super::{Inventory, NetworkRow};

#[derive(Clone)]
pub struct Topology<'a> {
    pub inventory: &'a Inventory,
    /// By id. It is enough that one side names the other.
    links: HashMap<&'a str, BTreeSet<&'a str>>,
    /// Each hub, with itself and all that pass its traffic on.
    hubs: BTreeMap<&'a str, Rc<BTreeSet<&'a str>>>,
    /// A hub's own id, by the other id that its spokes know it under.
    aliases: HashMap<&'a str, &'a str>,
    /// By id, the ranges that others see of a network or hub.
    seen: HashMap<&'a str, BTreeSet<IpNet>>,
}

impl<'a> Topology<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (links, hubs, aliases, seen) = Default::default();
        let mut topology = Self { inventory, links, hubs, aliases, seen };
        let mut hubs = BTreeSet::from_iter(inventory.hubs.iter().map(|hub| hub.id.as_str()));
        for network in inventory.all_networks() {
            for peer in network.peers.iter().flatten() {
                if network.provider.rules().is_transit_hub(peer) {
                    match inventory.hubs.iter().find(|hub| is_known_as(hub, peer, network)) {
                        Some(hub) => _ = topology.aliases.insert(peer, &hub.id),
                        None => _ = hubs.insert(peer),
                    }
                }
            }
            for (id, ranges) in &network.peer_ranges {
                topology.seen.entry(id).or_default().extend(ranges);
            }
        }
        for network in inventory.all_networks() {
            network.peers.iter().flatten().for_each(|peer| topology.link(&network.id, peer));
        }
        for (hub, attachments) in &inventory.hub_tables {
            for (id, ranges) in attachments {
                topology.link(hub, id);
                topology.seen.entry(id).or_default().extend(ranges);
            }
        }
        let mut first_of_wan = HashMap::new();
        for hub in &inventory.hubs {
            if let Some(wan) = &hub.wan {
                topology.link(first_of_wan.entry(wan).or_insert(hub.id.as_str()), &hub.id);
            }
        }
        // A gateway that no network is attached to yet shows only in its routes.
        let with_routes = inventory.sources.iter().flat_map(|source| &source.reached_from);
        let named = inventory.hub_tables.keys().chain(inventory.hidden_hubs.keys());
        hubs.extend(named.chain(with_routes).map(String::as_str));
        hubs.retain(|id| inventory.network(id).is_none() && !topology.aliases.contains_key(id));
        topology.join(&hubs);
        topology
    }

    /// Adds a link, and tells whether it is new.
    pub fn connect(&mut self, [a, b]: [&'a str; 2]) -> bool {
        let is_new = !self.links.get(a).is_some_and(|links| links.contains(b));
        self.link(a, b);
        self.join_again([a, b]);
        is_new
    }

    pub fn disconnect(&mut self, [a, b]: [&'a str; 2]) {
        for (from, to) in [(a, b), (b, a)] {
            self.links.entry(from).or_default().remove(to);
        }
        self.join_again([a, b]);
    }

    fn join_again(&mut self, changed: [&str; 2]) {
        if changed.iter().all(|id| self.is_hub(id)) {
            let hubs = std::mem::take(&mut self.hubs).into_keys().collect();
            self.join(&hubs);
        }
    }

    fn link(&mut self, a: &'a str, b: &'a str) {
        let (a, b) = (self.canonical(a), self.canonical(b));
        if a != b {
            self.links.entry(a).or_default().insert(b);
            self.links.entry(b).or_default().insert(a);
        }
    }

    fn join(&mut self, hubs: &BTreeSet<&'a str>) {
        for &first in hubs {
            if self.is_hub(first) {
                continue;
            }
            let (mut joined, mut next) = (BTreeSet::from([first]), vec![first]);
            while let Some(hub) = next.pop() {
                next.extend(self.links(hub).filter(|id| hubs.contains(id) && joined.insert(id)));
            }
            let joined = Rc::new(joined);
            self.hubs.extend(joined.iter().map(|&hub| (hub, Rc::clone(&joined))));
        }
    }

    pub fn canonical<'s>(&self, id: &'s str) -> &'s str
    where
        'a: 's,
    {
        self.aliases.get(id).copied().unwrap_or(id)
    }

    pub fn is_hub(&self, id: &str) -> bool {
        self.hubs.contains_key(id)
    }

    pub fn hubs(&self) -> impl Iterator<Item = &'a str> {
        self.hubs.keys().copied()
    }

    /// The ids of what is linked to this network or hub directly.
    pub fn links(&self, id: &str) -> impl Iterator<Item = &'a str> + Clone + use<'a, '_> {
        self.links.get(id).into_iter().flatten().copied()
    }

    /// The same as a set, if there is any.
    pub fn link_set(&self, id: &str) -> Option<&BTreeSet<&'a str>> {
        self.links.get(id)
    }

    /// The networks in the scope that are linked to this network or hub directly.
    pub fn peers(&self, id: &str) -> impl Iterator<Item = &'a NetworkRow> + Clone + use<'a, '_> {
        self.links(id).filter_map(|peer| self.inventory.network(peer))
    }

    /// The hubs that carry the traffic of this network or hub.
    pub fn hubs_of(&self, id: &'a str) -> BTreeSet<&'a str> {
        let own = self.hubs.get(id).into_iter();
        let linked = self.links(id).take_while(|_| !self.is_hub(id));
        let joined = own.chain(linked.filter_map(|link| self.hubs.get(link)));
        joined.flat_map(|joined| joined.iter().copied()).collect()
    }

    /// This network or hub, and all whose addresses must differ from its own. A peering leads one
    /// step, or two where peers share one address space. A hub leads to all its spokes, and to
    /// those of the hubs that it is joined to.
    pub fn reach(&self, id: &'a str) -> BTreeSet<&'a str> {
        self.relays(id).iter().flat_map(|&id| self.links(id).chain([id])).collect()
    }

    /// Those of its reach whose own links are in its reach too.
    pub fn relays(&self, id: &'a str) -> BTreeSet<&'a str> {
        let (network, mut relays) = (self.inventory.network(id), self.hubs_of(id));
        if network.is_some_and(|network| network.provider.rules().peers_share_space) {
            relays.extend(self.links(id));
        }
        relays.insert(id);
        relays
    }

    /// The ids of all whose ranges others see.
    pub fn seen(&self) -> impl Iterator<Item = &'a str> {
        self.seen.keys().copied()
    }

    pub fn has_seen(&self, id: &str) -> bool {
        self.seen.contains_key(id)
    }

    /// The ranges that others see of this network or hub.
    pub fn ranges_seen(&self, id: &str) -> BTreeSet<IpNet> {
        self.seen.get(id).cloned().unwrap_or_default()
    }
}

/// A spoke of a managed hub is peered with a hidden network, which has the hub's name and range.
fn is_known_as(hub: &Hub, peer: &str, spoke: &NetworkRow) -> bool {
    let has_its_range = |seen: &Vec<IpNet>| hub.cidrs.iter().any(|range| seen.contains(range));
    hub.name.as_ref().is_some_and(|name| peer.contains(&name.to_lowercase()))
        && spoke.peer_ranges.get(peer).is_some_and(has_its_range)
}
