//! What would collide if two things were joined, counting all that each reaches already.

mod collision;
mod groups;
mod reach;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::RangeIndex;

pub use self::collision::Collision;
use self::collision::Reached;
pub use self::reach::Endpoint;
use self::reach::{EndpointKind, Node, Nodes, Reach};
use super::overlap::sources_that_count;
use super::{SetAside, mirrors};
use crate::inventory::{Destination, Destinations, Gap, Inventory, OutsideRange, Resource, Source};
use crate::space::Space;
use crate::support::error::{Error, Result};
use crate::support::text;

#[derive(Debug, Serialize)]
pub struct Joining<'a> {
    pub sides: [Side<'a>; 2],
    pub collisions: Vec<Collision<'a>>,
    /// Each reason why there could be more.
    pub unknown: Vec<String>,
    pub set_aside: SetAside,
}

#[derive(Debug, Serialize)]
pub struct Side<'a> {
    #[serde(flatten)]
    pub place: Endpoint<'a>,
    pub reaches: Vec<Endpoint<'a>>,
}

/// Why there could be more, with the id of the network that this is about, if it is about one.
pub type Doubt<'a> = (Option<&'a str>, String);

struct Overlap<'m, 'a> {
    a: &'m Reached<'a>,
    b: &'m Reached<'a>,
    ranges: BTreeSet<IpNet>,
}

/// What is worked out once for all the joinings of an estate, so that each costs no more than its
/// smaller side. Connections may be added between them.
pub struct Joiner<'a> {
    by_range: RangeIndex<BTreeSet<Node<'a>>>,
    /// What could be connected to anything.
    adrift: Vec<Node<'a>>,
    /// For each source, its rows that may only describe the clouds.
    mirrors: Vec<Vec<(&'a OutsideRange, Resource<'a>)>>,
    doubts: Vec<Doubt<'a>>,
}

pub fn connect<'a>(space: &Space<'a>, first: &str, second: &str) -> Result<Joining<'a>> {
    let nodes = Nodes::new(space);
    let (a, b) = (nodes.find(first)?, nodes.find(second)?);
    if a == b {
        return Err(Error::hinted(format!("{first} and {second} are the same"), "name two things"));
    }
    let mut answer = Joiner::new(space, Vec::new()).join_nodes(space, [&a, &b], usize::MAX);
    for (side, ends) in answer.sides.iter_mut().zip([a, b]) {
        let others = nodes.reach(&ends).all().into_iter().filter(|node| !ends.contains(node));
        side.reaches = others.map(|node| nodes.place(node)).collect();
    }
    Ok(answer)
}

impl<'a> Joiner<'a> {
    pub fn new(space: &Space<'a>, doubts: Vec<Doubt<'a>>) -> Self {
        let (inventory, nodes) = (space.inventory, Nodes::new(space));
        let mut by_range = BTreeMap::<_, BTreeSet<_>>::new();
        for node in nodes.all() {
            for range in nodes.ranges(node) {
                by_range.entry(range).or_default().insert(node);
            }
        }
        let sources = sources_that_count(inventory).filter(|(_, source)| {
            source.reached_from.is_empty() && source.connected != Some(false)
        });
        let networks = inventory.all_networks().filter(|it| it.peers.is_none());
        let networks = networks.map(|network| Node::Cloud(&network.id));
        Self {
            by_range: by_range.into_iter().collect(),
            adrift: sources.map(|(at, _)| Node::Source(at)).chain(networks).collect(),
            mirrors: inventory
                .sources
                .iter()
                .map(|it| mirrors::doubtful_rows(inventory, it))
                .collect(),
            doubts,
        }
    }

    /// Two networks or hubs, by their ids. What the sides reach is not listed, and of the networks
    /// that the larger side has on one range, only the first `most` may be.
    pub fn join(&self, space: &Space<'a>, ids: [&'a str; 2], most: usize) -> Joining<'a> {
        // Where a cloud refuses a network for one neighbour, that one must not be missed.
        let mut networks = ids.iter().filter_map(|id| space.inventory.network(id));
        let is_strict = networks.any(|it| !it.provider.rules().neighbours_may_overlap);
        let [a, b] = ids.map(|id| [Node::Cloud(id)]);
        self.join_nodes(space, [&a, &b], if is_strict { usize::MAX } else { most })
    }

    fn join_nodes(&self, space: &Space<'a>, ends: [&[Node<'a>]; 2], most: usize) -> Joining<'a> {
        let (inventory, nodes) = (space.inventory, Nodes::new(space));
        let sides = ends.map(|ends| nodes.reach(ends));
        let is_reached = |node| sides.iter().any(|side| side.has(node));
        let mut unplaced = self.adrift.clone();
        let leads_anywhere = |it: &Source| it.connected == Some(true) && it.reached_from.is_empty();
        if ends.concat().iter().filter_map(|end| nodes.source(*end)).any(leads_anywhere) {
            unplaced.retain(|node| matches!(node, Node::Source(_)));
            unplaced.extend(inventory.all_networks().map(|network| Node::Cloud(&network.id)));
        }
        unplaced.retain(|node| !is_reached(*node));
        let is_unplaced_source = |node| matches!(node, Node::Source(_)) && unplaced.contains(&node);
        let mut answer = Joining {
            sides: ends.map(|ends| Side { place: nodes.place(ends[0]), reaches: Vec::new() }),
            collisions: Vec::new(),
            unknown: Gap::sentences(&nodes.gaps(|it| is_reached(it) || is_unplaced_source(it))),
            set_aside: SetAside::default(),
        };

        let (connected, doubtful): (Vec<_>, Vec<_>) =
            unplaced.iter().map(|node| Reached::new(&nodes, *node)).partition(|it| it.is_connected);
        let ranges = connected.iter().chain(&doubtful).flat_map(|it| it.ranges.iter().copied());
        let brought = self.brought(&nodes, &sides, ranges.collect(), most);
        let [ours, theirs] = brought.each_ref().map(Vec::from_iter);
        let connected = Vec::from_iter(&connected);
        let [(our_others, our_own), (their_others, their_own)] = [0, 1].map(|at| {
            let is_other =
                |it: &&Reached<'a>| it.source.is_none() && it.place != answer.sides[at].place;
            brought[at].iter().partition::<Vec<_>, _>(is_other)
        });
        // What is connected, but not known where, can be behind either side.
        let pairs = [
            (&our_own, &theirs),
            (&our_others, &their_own),
            (&ours, &connected),
            (&connected, &theirs),
        ];
        let mut reused = BTreeSet::new();
        for mut overlap in
            pairs.into_iter().flat_map(|(ours, theirs)| overlaps(space, ours, theirs))
        {
            answer.unknown.extend(overlap.drop_routes_to_itself(inventory, space.destinations()));
            answer.judge(overlap, space, &mut reused);
        }
        answer.collisions.extend(groups::among(
            space.scope,
            [&our_others, &their_others],
            &mut reused,
        ));
        answer.set_aside.reused_ranges = reused.len();
        for brought in [&ours, &theirs] {
            answer.unknown.extend(doubts(space, &Vec::from_iter(&doubtful), brought));
        }
        let is_brought = |node| brings(&sides, 0, node) || brings(&sides, 1, node);
        for ((node, source), rows) in nodes.sources().zip(&self.mirrors) {
            if is_brought(node) || (source.connected == Some(true) && unplaced.contains(&node)) {
                let rows = rows.iter().filter(|(_, it)| is_brought(Node::Cloud(it.network_id())));
                let rows = Vec::from_iter(rows.copied());
                let doubt = || format!("{}; {}", mirrors::describe(source, &rows), mirrors::REMEDY);
                answer.unknown.extend((!rows.is_empty()).then(doubt));
            }
        }
        let own = self.doubts.iter().filter(|(id, _)| id.map(Node::Cloud).is_none_or(is_reached));
        answer.unknown.extend(own.map(|(_, sentence)| sentence.clone()));
        answer
    }

    /// All that the smaller side brings, and of the larger only what overlaps that or `ranges`.
    fn brought(
        &self,
        nodes: &Nodes<'a, '_>,
        sides: &[Reach<'a, '_>; 2],
        mut ranges: BTreeSet<IpNet>,
        most: usize,
    ) -> [Vec<Reached<'a>>; 2] {
        let at = usize::from(sides[1].size() < sides[0].size());
        let smaller = sides[at].all().into_iter().filter(|node| brings(sides, at, *node));
        let smaller = Vec::from_iter(smaller.map(|node| Reached::new(nodes, node)));
        ranges.extend(smaller.iter().flat_map(|it| &it.ranges));
        let met = BTreeMap::from_iter(ranges.iter().flat_map(|it| self.by_range.overlapping(*it)));
        let (mut larger, is_brought) =
            (BTreeSet::new(), |it: &&Node<'a>| brings(sides, 1 - at, **it));
        for holders in met.into_values() {
            larger.extend(sides[1 - at].ends.iter().filter(|end| holders.contains(end)));
            larger.extend(holders.range(..Node::Source(0)).filter(is_brought).take(most));
            larger.extend(holders.range(Node::Source(0)..).filter(is_brought));
        }
        let larger = Vec::from_iter(larger.into_iter().map(|node| Reached::new(nodes, node)));
        if at == 0 { [smaller, larger] } else { [larger, smaller] }
    }
}

/// What both sides reach already is brought by neither.
fn brings<'a>(sides: &[Reach<'a, '_>; 2], at: usize, node: Node<'a>) -> bool {
    sides[at].ends.contains(&node) || (sides[at].has(node) && !sides[1 - at].has(node))
}

impl<'a> Reached<'a> {
    fn new(nodes: &Nodes<'a, '_>, node: Node<'a>) -> Self {
        Self {
            place: nodes.place(node),
            ranges: nodes.ranges(node),
            is_connected: nodes.source(node).is_some_and(|it| it.connected == Some(true)),
            source: nodes.source(node),
        }
    }

    fn is_learned(&self) -> bool {
        self.place.kind == EndpointKind::Route
    }

    /// Whether its `range` only sums up what lies that way, given that it overlaps `theirs`.
    fn sums_up(&self, space: &Space<'_>, range: IpNet, other: &Self, theirs: IpNet) -> bool {
        self.is_learned() && !other.is_learned() && space.is_summary(range, theirs)
    }
}

impl<'a> Overlap<'_, 'a> {
    /// A route does not collide with the network that it leads to. Gives a sentence if that may be
    /// all that it does.
    fn drop_routes_to_itself(
        &mut self,
        inventory: &'a Inventory,
        destinations: &Destinations<'a>,
    ) -> Option<String> {
        let (routes, other) = if self.a.is_learned() { (self.a, self.b) } else { (self.b, self.a) };
        let gateway = routes.source.filter(|source| source.is_learned)?;
        let network = inventory.network(other.place.id)?;
        let mut doubtful = Vec::new();
        self.ranges.retain(|&route| {
            let leads = destinations.of(gateway, route, network);
            if leads == Destination::Unknown {
                doubtful.push(route);
            }
            leads == Destination::Elsewhere
        });
        if doubtful.is_empty() {
            return None;
        }
        Some(format!(
            "{} overlap {} in {}, and whether they lead to that very network or to another place \
             is unknown",
            routes.place,
            other.place,
            text::some_of(doubtful)
        ))
    }
}

/// Each pair that shares addresses, in the order of `ours`.
fn overlaps<'m, 'a>(
    space: &Space<'_>,
    ours: &[&'m Reached<'a>],
    theirs: &[&'m Reached<'a>],
) -> Vec<Overlap<'m, 'a>> {
    let mut index = RangeIndex::default();
    for (at, member) in theirs.iter().enumerate() {
        member.ranges.iter().for_each(|range| index.insert(*range, at));
    }
    let mut found = Vec::new();
    for &a in ours {
        let mut shared = BTreeMap::<usize, BTreeSet<IpNet>>::new();
        for &range in &a.ranges {
            for (other, &at) in index.overlapping(range) {
                let b = theirs[at];
                if !a.sums_up(space, range, b, other) && !b.sums_up(space, other, a, range) {
                    let inner = if range.contains(&other) { other } else { range };
                    shared.entry(at).or_default().insert(inner);
                }
            }
        }
        found.extend(shared.into_iter().map(|(at, ranges)| Overlap { a, b: theirs[at], ranges }));
    }
    found
}

impl<'a> Joining<'a> {
    fn judge(&mut self, overlap: Overlap<'_, 'a>, space: &Space<'_>, reused: &mut BTreeSet<IpNet>) {
        let Overlap { a, b, ranges } = overlap;
        // A route and a connected entry on the same addresses are one site, told of twice.
        if a.is_connected && b.is_connected {
            if a.is_learned() && b.is_learned() {
                self.unknown.push(format!(
                    "{} and {} both lead to {}, and whether that is one place is unknown",
                    a.place,
                    b.place,
                    text::some_of(&ranges)
                ));
            }
            return;
        }
        // No cloud peers two networks that overlap, even on purpose.
        let is_peering = self.sides.iter().zip([a, b]).all(|(side, member)| {
            side.place == member.place
                && matches!(side.place.kind, EndpointKind::Network | EndpointKind::Peer)
        });
        // Most also refuse a network that overlaps another peer or spoke of the other side.
        let meets_neighbour = |near: usize, network: &Reached<'_>, other: &Reached<'_>| {
            let row = space.inventory.network(network.place.id);
            self.sides[near].place == network.place
                && row.is_some_and(|it| !it.provider.rules().neighbours_may_overlap)
                && space
                    .topology()
                    .link_set(self.sides[1 - near].place.id)
                    .is_some_and(|links| links.contains(other.place.id))
        };
        let is_refused = is_peering || meets_neighbour(0, a, b) || meets_neighbour(1, b, a);
        let (aside, ranges): (BTreeSet<_>, BTreeSet<_>) = ranges
            .into_iter()
            .partition(|range| !is_refused && space.scope.checks.is_reused(*range));
        reused.extend(aside);
        if !ranges.is_empty() {
            let (more_a, more_b) = Default::default();
            self.collisions.push(Collision { a: a.place, b: b.place, ranges, more_a, more_b });
        }
    }
}

/// A sentence for each thing that would collide if the other side reached it.
fn doubts<'a>(
    space: &Space<'_>,
    doubtful: &[&Reached<'a>],
    brought: &[&Reached<'a>],
) -> Vec<String> {
    let mut found = overlaps(space, doubtful, brought);
    found.retain_mut(|Overlap { b, ranges, .. }| {
        ranges.retain(|range| !space.scope.checks.is_reused(*range));
        !b.is_connected && !ranges.is_empty()
    });
    let mut sentences = Vec::new();
    for same in found.chunk_by(|one, next| one.a.place == next.a.place) {
        sentences.push(format!(
            "{} overlaps {} in {}, and whether the other side reaches it is unknown",
            same[0].a.place,
            text::some_of(same.iter().map(|overlap| overlap.b.place)),
            text::some_of(BTreeSet::from_iter(same.iter().flat_map(|overlap| &overlap.ranges)))
        ));
    }
    sentences
}
