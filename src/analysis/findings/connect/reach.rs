//! What a network, a hub or an outside range reaches today.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::Hub;

use crate::analysis::findings::overlap::foreign_ranges;
use crate::inventory::{Connections, Inventory, NetworkRow, Resource, Source};
use crate::scope::resource_id;
use crate::support::error::{Error, Result};
use crate::support::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node<'a> {
    /// A network or a hub, in the scope or not, by its id.
    Cloud(&'a str),
    /// By its position among the inventory's sources.
    Source(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Network,
    /// A network outside the scope.
    Peer,
    Hub,
    External,
    Route,
}

/// A node as people know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Place<'a> {
    pub kind: Kind,
    pub id: &'a str,
    pub name: Option<&'a str>,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.name) {
            (Kind::External, _) => write!(f, "the external range {}", self.id),
            (Kind::Route, _) => write!(f, "the routes of {}", self.id),
            (_, Some(name)) if !self.id.ends_with(&name.to_lowercase()) => {
                write!(f, "{} ({name})", self.id)
            }
            _ => f.write_str(self.id),
        }
    }
}

pub struct Topology<'a> {
    inventory: &'a Inventory,
    connections: Connections<'a>,
    hubs: BTreeSet<&'a str>,
    /// A hub's own id, by the other id that its spokes know it under.
    aliases: HashMap<&'a str, &'a str>,
    /// By id, the ranges that networks see of their peers and hubs.
    seen: HashMap<&'a str, BTreeSet<IpNet>>,
    own_ranges: HashSet<IpNet>,
}

impl<'a> Topology<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut hubs = BTreeSet::from_iter(inventory.hubs.iter().map(|hub| hub.id.as_str()));
        let (mut aliases, mut seen) = (HashMap::new(), HashMap::<_, BTreeSet<IpNet>>::new());
        for network in &inventory.networks {
            let rules = network.provider.rules();
            for peer in network.peers.iter().flatten().filter(|it| rules.is_transit_hub(it)) {
                match inventory.hubs.iter().find(|hub| is_known_as(hub, peer, network)) {
                    Some(hub) => _ = aliases.insert(peer.as_str(), hub.id.as_str()),
                    None => _ = hubs.insert(peer.as_str()),
                }
            }
            for (id, ranges) in &network.peer_ranges {
                seen.entry(id.as_str()).or_default().extend(ranges);
            }
        }
        for (id, ranges) in inventory.hub_tables.values().flatten().flatten() {
            seen.entry(id.as_str()).or_default().extend(ranges);
        }
        hubs.extend(inventory.hub_tables.keys().map(String::as_str));
        // A gateway that no network is attached to yet shows only in its routes.
        hubs.extend(inventory.sources.iter().flat_map(|it| &it.reached_from).map(String::as_str));
        hubs.retain(|id| inventory.network(id).is_none() && !aliases.contains_key(id));
        let (connections, own_ranges) = (Connections::new(inventory), inventory.own_ranges());
        Self { inventory, connections, hubs, aliases, seen, own_ranges }
    }

    /// What a person means by an id or a name. Several `[[external]]` entries can share one name.
    pub fn find(&self, reference: &str) -> Result<Vec<Node<'a>>> {
        let (inventory, id) = (self.inventory, resource_id(reference));
        let id = self.canonical(&id);
        let networks = inventory.networks.iter().filter(|it| Resource::Network(it).goes_by(id));
        let mut ids = BTreeSet::from_iter(networks.map(|network| network.id.as_str()));
        let ends_in_it = |hub: &&str| {
            *hub == id || hub.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case(id))
        };
        ids.extend(self.hubs.iter().copied().filter(ends_in_it));
        ids.extend(self.seen.keys().copied().filter(|peer| *peer == id));
        // Routes go by the id of their gateway, which as a hub has them in its reach.
        let named = self
            .sources()
            .filter(|(_, source)| source.name == id && (ids.is_empty() || !source.is_learned));
        let sources = Vec::from_iter(named.map(|(node, _)| node));
        match (ids.len(), sources.is_empty()) {
            (1, true) => Ok(ids.into_iter().map(Node::Cloud).collect()),
            (0, false) => Ok(sources),
            (0, true) => Err(self.not_found(reference)),
            _ => {
                let nodes = ids.into_iter().map(Node::Cloud).chain(sources);
                let meaning = |place: Place<'_>| match self.inventory.network(place.id) {
                    Some(network) => self.inventory.describe(Resource::Network(network)),
                    None => place.to_string(),
                };
                let meanings = text::some_of(nodes.map(|node| meaning(self.place(node))));
                let cause = format!("{reference} could mean {meanings}");
                Err(Error::hinted(cause, "name a network or hub by its id, or rename the entry"))
            }
        }
    }

    fn not_found(&self, reference: &str) -> Error {
        let Inventory { networks, sources, .. } = self.inventory;
        let names = networks.iter().filter_map(|network| network.name.as_deref());
        let names = names.chain(self.hubs.iter().copied());
        let hint = text::did_you_mean(reference, names.chain(sources.iter().map(|it| &*it.name)))
            .unwrap_or_else(|| "`subnetctl inventory --networks` lists the networks".into());
        let cause = format!("no network, transit gateway, hub or external {reference} was read");
        Error::hinted(cause, hint)
    }

    /// These nodes, and all whose addresses must differ from theirs already.
    pub fn reach(&self, nodes: &[Node<'a>]) -> BTreeSet<Node<'a>> {
        let mut ids = BTreeSet::<&'a str>::new();
        for node in nodes {
            match *node {
                Node::Cloud(id) => ids.extend(self.around(id)),
                Node::Source(at) => {
                    for id in &self.inventory.sources[at].reached_from {
                        ids.extend(self.around(self.canonical(id)));
                    }
                }
            }
        }
        let is_reached =
            |source: &Source| source.reached_from.iter().any(|id| ids.contains(self.canonical(id)));
        let sources = self.sources().filter(|(_, source)| is_reached(source)).map(|(node, _)| node);
        ids.iter().copied().map(Node::Cloud).chain(sources).chain(nodes.iter().copied()).collect()
    }

    /// A peering leads one step, unless peers share one address space. A hub leads to all its
    /// spokes, and to those of the hubs that it is joined to.
    fn around(&self, id: &'a str) -> Vec<&'a str> {
        let network = self.inventory.network(id);
        let shares_space = network.is_some_and(|it| it.provider.rules().global_networks);
        let mut ids = Vec::new();
        for link in self.links(id).into_iter().chain([id]) {
            ids.push(link);
            if self.hubs.contains(link) {
                for hub in self.inventory.joined_hubs(link) {
                    ids.push(hub);
                    ids.extend(self.links(hub));
                }
            } else if shares_space {
                ids.extend(self.links(link));
            }
        }
        ids
    }

    fn links(&self, id: &'a str) -> Vec<&'a str> {
        let aliases = self.aliases.iter().filter(|(_, hub)| **hub == id).map(|(alias, _)| *alias);
        let linked = aliases.chain([id]).flat_map(|id| self.connections.of(id));
        // Its tables show the spokes in accounts outside the scope too.
        let routed = self.inventory.hub_tables.get(id).into_iter().flatten();
        let routed = routed.flat_map(|attached| attached.keys().map(String::as_str));
        linked.chain(routed).map(|link| self.canonical(link)).collect()
    }

    fn canonical<'s>(&self, id: &'s str) -> &'s str
    where
        'a: 's,
    {
        self.aliases.get(id).copied().unwrap_or(id)
    }

    pub fn sources(&self) -> impl Iterator<Item = (Node<'a>, &'a Source)> + use<'a> {
        self.inventory.sources.iter().enumerate().map(|(at, source)| (Node::Source(at), source))
    }

    pub fn source(&self, node: Node<'a>) -> Option<&'a Source> {
        match node {
            Node::Source(at) => self.inventory.sources.get(at),
            Node::Cloud(_) => None,
        }
    }

    fn listed_hub(&self, id: &str) -> Option<&'a Hub> {
        self.inventory.hubs.iter().find(|hub| hub.id == id)
    }

    pub fn place(&self, node: Node<'a>) -> Place<'a> {
        let (kind, id, name) = match node {
            Node::Source(at) => {
                let source = &self.inventory.sources[at];
                let kind = if source.is_learned { Kind::Route } else { Kind::External };
                (kind, source.name.as_str(), None)
            }
            Node::Cloud(id) => match self.inventory.network(id) {
                Some(network) => (Kind::Network, id, network.name.as_deref()),
                None if self.hubs.contains(id) => {
                    (Kind::Hub, id, self.listed_hub(id).and_then(|hub| hub.name.as_deref()))
                }
                None => (Kind::Peer, id, None),
            },
        };
        Place { kind, id, name }
    }

    pub fn ranges(&self, node: Node<'a>) -> Vec<IpNet> {
        let id = match node {
            Node::Cloud(id) => id,
            Node::Source(at) => {
                return foreign_ranges(&self.inventory.sources[at], &self.own_ranges).collect();
            }
        };
        if let Some(network) = self.inventory.network(id) {
            return self.footprint(network);
        }
        let mut ranges = self.seen.get(id).cloned().unwrap_or_default();
        if self.hubs.contains(id) {
            // What a hub brings to one spoke includes the others, which count for themselves.
            for range in self.connections.peers(id).flat_map(|spoke| self.footprint(spoke)) {
                ranges.remove(&range);
            }
            ranges.extend(self.listed_hub(id).into_iter().flat_map(|hub| &hub.cidrs));
        }
        ranges.into_iter().collect()
    }

    fn footprint(&self, network: &'a NetworkRow) -> Vec<IpNet> {
        let listed = self.inventory.footprint(network).into_iter().map(|(range, _)| range);
        listed.chain(network.own_reserved_ranges().copied()).collect()
    }

    /// What is not known of a node, in words.
    pub fn gap(&self, node: Node<'a>) -> Option<String> {
        let place = self.place(node);
        match place.kind {
            Kind::External | Kind::Route => {
                let cause = self.source(node)?.failure.as_ref()?;
                Some(format!("{} could not be read: {cause}", place.id))
            }
            Kind::Network => {
                let network = self.inventory.network(place.id)?;
                if network.peers.is_none() {
                    Some(format!("the peers of {place} could not be read"))
                } else if network.reserved_ranges.is_none() {
                    Some(format!("a part of {place} could not be read"))
                } else {
                    None
                }
            }
            Kind::Peer if self.ranges(node).is_empty() => {
                Some(format!("the ranges of the peer {place} are unknown"))
            }
            Kind::Hub if self.has_a_double(place.id) => {
                Some(format!("which networks are attached to {place} is unknown"))
            }
            Kind::Hub if self.inventory.hides_routes(place.id) => Some(format!(
                "{place} may reach more: no account in the scope showed its route tables"
            )),
            Kind::Hub if self.hides_connections(place.id) => Some(format!(
                "{place} may reach more: its spokes outside the scope, and the routes that it has \
                 learned, are not read"
            )),
            Kind::Peer | Kind::Hub => None,
        }
    }

    fn hides_connections(&self, hub: &str) -> bool {
        let of_spoke = || self.connections.peers(hub).next().map(|spoke| spoke.provider);
        let provider = self.listed_hub(hub).map(|hub| hub.provider).or_else(of_spoke);
        provider.is_some_and(|provider| provider.rules().has_unlisted_connections)
    }

    /// Whether some network is attached to a hub that has this one's range, under another name.
    fn has_a_double(&self, id: &str) -> bool {
        let Some(hub) = self.listed_hub(id) else { return false };
        let mut others = self.hubs.iter().filter_map(|other| self.seen.get(other));
        others.any(|ranges| hub.cidrs.iter().any(|range| ranges.contains(range)))
    }
}

/// A spoke of a managed hub is peered with a hidden network, which has the hub's name and range.
fn is_known_as(hub: &Hub, peer: &str, spoke: &NetworkRow) -> bool {
    let has_its_range = |seen: &Vec<IpNet>| hub.cidrs.iter().any(|range| seen.contains(range));
    hub.name.as_ref().is_some_and(|name| peer.contains(&name.to_lowercase()))
        && spoke.peer_ranges.get(peer).is_some_and(has_its_range)
}
