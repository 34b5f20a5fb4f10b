//! Networks that use the same addresses: one finding for each group, never for each pair.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::RangeIndex;

use super::destinations::{Destinations, Leads, is_on_a_hub};
use super::{Finding, Inputs, Report, Severity};
use crate::inventory::{Connections, Inventory, NetworkRow, Resource, Source};
use crate::scope::Scope;
use crate::support::text;

const RULE: &str = "cidr_overlap";

/// What overlaps by design, and is counted instead of reported.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct SetAside {
    pub default_networks: usize,
    pub reused_ranges: usize,
}

/// A network or a source of outside ranges, with its ranges that count.
struct Party<'a> {
    id: &'a str,
    origin: Origin<'a>,
    ranges: Vec<IpNet>,
    index: RangeIndex<()>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Network(&'a NetworkRow),
    Source(&'a Source),
}

/// Where the same parties meet.
#[derive(Default)]
struct Group {
    outermost: Vec<IpNet>,
    disputed: BTreeSet<IpNet>,
}

impl<'a> Party<'a> {
    fn new(origin: Origin<'a>, ranges: Vec<IpNet>) -> Self {
        let id = match origin {
            Origin::Network(network) => network.id.as_str(),
            Origin::Source(source) => source.name.as_str(),
        };
        Self { id, origin, index: index_of(ranges.iter().copied()), ranges }
    }

    /// Only its part in one group. A source can have a great many ranges, and be in every group.
    fn within(&self, group: &Group) -> Self {
        let ranges = group.outermost.iter().flat_map(|range| self.index.overlapping(*range));
        Self::new(self.origin, ranges.map(|(range, _)| range).collect())
    }

    fn network(&self) -> Option<&'a NetworkRow> {
        if let Origin::Network(network) = self.origin { Some(network) } else { None }
    }

    fn source(&self) -> Option<&'a Source> {
        if let Origin::Source(source) = self.origin { Some(source) } else { None }
    }

    fn label(&self) -> String {
        match self.origin {
            Origin::Network(network) => Resource::Network(network).label_with_account(),
            Origin::Source(source) if source.is_learned => format!("the routes of {}", source.name),
            Origin::Source(source) => format!("the external range {}", source.name),
        }
    }

    fn peers(&self) -> &[String] {
        self.network().and_then(|network| network.peers.as_deref()).unwrap_or_default()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.ranges.iter().any(|range| other.index.overlapping(*range).next().is_some())
    }
}

fn index_of(ranges: impl IntoIterator<Item = IpNet>) -> RangeIndex<()> {
    let mut index = RangeIndex::default();
    ranges.into_iter().for_each(|range| index.insert(range, ()));
    index
}

fn network_parties<'a>(scope: &Scope, inventory: &'a Inventory) -> (Vec<Party<'a>>, SetAside) {
    let connections = Connections::new(inventory);
    let ranges_of =
        |network: &'a NetworkRow| inventory.footprint(network).into_iter().map(|(range, _)| range);
    let peered = inventory.networks.iter().filter(|it| connections.peers(&it.id).next().is_some());
    let footprints: HashMap<_, _> = peered.map(|it| (&*it.id, index_of(ranges_of(it)))).collect();
    let (mut default_networks, mut reused) = (0, BTreeSet::new());
    let mut parties = Vec::new();
    for network in &inventory.networks {
        let meets_a_peer = |range: IpNet| {
            let mut peers = connections.peers(&network.id).map(|peer| &footprints[&*peer.id]);
            peers.any(|theirs| theirs.overlapping(range).next().is_some())
        };
        let (aside, ranges): (Vec<_>, Vec<_>) = ranges_of(network).partition(|range| {
            (network.is_default || scope.checks.is_reused(*range)) && !meets_a_peer(*range)
        });
        if network.is_default {
            default_networks += usize::from(!aside.is_empty());
        } else {
            reused.extend(aside);
        }
        parties.push(Party::new(Origin::Network(network), ranges));
    }
    (parties, SetAside { default_networks, reused_ranges: reused.len() })
}

fn source_parties<'a>(
    inventory: &'a Inventory,
    networks: &[Party<'a>],
    destinations: &Destinations<'a>,
) -> Vec<Party<'a>> {
    let (networks, own) = (networks_by_range(networks), inventory.own_ranges());
    let party = |(_, source): (usize, &'a Source)| {
        // A route that lies in no network's range is a summary, or meets nothing.
        let is_disputed = |route: IpNet| {
            let mut around = networks.containing(route);
            around.any(|(_, network)| destinations.of(source, route, network) != Leads::ToIt)
        };
        let ranges = foreign_ranges(source, &own);
        let ranges = ranges.filter(|range| !source.is_learned || is_disputed(*range));
        Party::new(Origin::Source(source), ranges.collect())
    };
    sources_that_count(inventory).map(party).collect()
}

fn networks_by_range<'a>(parties: &[Party<'a>]) -> RangeIndex<&'a NetworkRow> {
    let mut index = RangeIndex::default();
    for party in parties {
        if let Some(network) = party.network() {
            party.ranges.iter().for_each(|range| index.insert(*range, network));
        }
    }
    index
}

/// With their positions. One that stands in for an account would only meet that account's own
/// networks, if those were read.
pub(super) fn sources_that_count(inventory: &Inventory) -> impl Iterator<Item = (usize, &Source)> {
    let accounts: HashSet<_> = inventory.networks.iter().map(|network| &network.account).collect();
    inventory.sources.iter().enumerate().filter(move |(_, source)| {
        source.stands_in_for.as_ref().is_none_or(|id| !accounts.contains(id))
    })
}

/// Without the rows of a file that only describe what is the scope's `own`.
pub(super) fn foreign_ranges(source: &Source, own: &HashSet<IpNet>) -> impl Iterator<Item = IpNet> {
    let ranges = source.ranges.iter().map(|range| range.cidr);
    ranges.filter(move |range| !source.may_describe_own() || !own.contains(range))
}

/// The outermost ranges that more than one party uses, by those parties.
fn groups<'a>(
    parties: impl Iterator<Item = (usize, &'a Party<'a>)>,
) -> BTreeMap<BTreeSet<usize>, Group> {
    let mut ranges: Vec<_> = parties
        .flat_map(|(at, party)| party.ranges.iter().map(move |range| (*range, at)))
        .collect();
    ranges.sort();
    let mut groups = BTreeMap::<_, Group>::new();
    let mut rest = &ranges[..];
    while let [(outermost, owner), ..] = rest {
        let (nested, later) =
            rest.split_at(rest.partition_point(|(range, _)| outermost.contains(range)));
        let members: BTreeSet<_> = nested.iter().map(|(_, party)| *party).collect();
        if members.len() > 1 {
            let disputed =
                nested.iter().filter(|(_, party)| party != owner).map(|(range, _)| *range);
            let group = groups.entry(members).or_default();
            group.outermost.push(*outermost);
            group.disputed.extend(disputed);
        }
        rest = later;
    }
    groups
}

pub fn report(inputs: Inputs<'_, '_>) -> Report {
    let (inventory, destinations) = (inputs.inventory, Destinations::new(inputs.inventory));
    let (mut parties, set_aside) = network_parties(inputs.scope, inventory);
    let sources = source_parties(inventory, &parties, &destinations);
    parties.extend(sources);
    let mut report = Report { findings: Vec::new(), ignored: 0, set_aside };
    for (members, group) in groups(parties.iter().enumerate()) {
        if members.iter().all(|at| parties[*at].network().is_none()) {
            continue;
        }
        let members = Vec::from_iter(members.into_iter().map(|at| parties[at].within(&group)));
        // Ignoring one member accepts its overlaps, and not those among the others.
        let ranges = Vec::from_iter(group.disputed);
        let heeded = members.iter().enumerate();
        let left = groups(heeded.filter(|(_, party)| !inputs.ignores(RULE, party.id, &ranges)));
        if left.keys().flatten().any(|at| members[*at].network().is_some()) {
            report.findings.push(finding(
                &members,
                ranges,
                judge(&members, inventory, &destinations),
            ));
        } else {
            report.ignored += 1;
        }
    }
    report
}

/// The severity, what is known of a connection, and the remedy.
type Verdict = (Severity, String, &'static str);

fn finding(members: &[Party<'_>], ranges: Vec<IpNet>, verdict: Verdict) -> Finding {
    let (severity, connection, remedy) = verdict;
    Finding {
        rule: RULE,
        severity,
        resource_ids: members.iter().map(|party| party.id.to_owned()).collect(),
        message: format!(
            "{} overlap in {}; {connection}",
            text::some_of(members.iter().map(Party::label)),
            text::some_of(&ranges)
        ),
        ranges,
        remedy: remedy.into(),
    }
}

fn judge<'a>(
    members: &[Party<'a>],
    inventory: &Inventory,
    destinations: &Destinations<'a>,
) -> Verdict {
    const UNKNOWN: &str = "whether they are connected is unknown";
    const MOVE: &str = "traffic to these addresses cannot be routed: move one side to a free range";
    let by_range = networks_by_range(members);
    if let Some(connection) = connection(members).or_else(|| connected_entry(members, &by_range)) {
        return (Severity::Error, connection, MOVE);
    }
    let route = worst_route(members, &by_range, destinations);
    if route == Some(Leads::Elsewhere) {
        return (
            Severity::Error,
            "a route leads out of the cloud for these addresses".into(),
            MOVE,
        );
    }
    let networks = || members.iter().filter_map(Party::network);
    let leads_on =
        |hub: &String| inventory.hides_routes(hub) || inventory.joined_hubs(hub).len() > 1;
    let (connection, remedy) = if route == Some(Leads::Unknown) {
        (
            "whether the route leads to that very network or to another place is unknown",
            "if to another, move one side to a free range; if not, accept it in [[checks.ignore]]",
        )
    } else if networks().any(|network| network.peers.is_none()) {
        (UNKNOWN, "allow the peering reads that `subnetctl doctor` names")
    } else if networks().filter(|network| is_on_a_hub(network)).count() > 1
        && members.iter().flat_map(Party::peers).any(leads_on)
    {
        (UNKNOWN, "their transit gateways may be peered: move one side to a free range if they are")
    } else if members.iter().filter_map(Party::source).any(|source| source.connected.is_none()) {
        (UNKNOWN, "set `connected` to true or false in the [[external]] entry")
    } else {
        let unlisted = networks().filter(|it| it.provider.rules().has_unlisted_connections);
        (
            if unlisted.count() > 1 {
                "no peering connects them"
            } else {
                "they are not connected"
            },
            "move one to a free range before they are connected, or accept it in [[checks.ignore]]",
        )
    };
    (Severity::Warning, connection.into(), remedy)
}

/// Names a connected `[[external]]` entry that overlaps one of the networks.
fn connected_entry(members: &[Party<'_>], networks: &RangeIndex<&NetworkRow>) -> Option<String> {
    let meets_one = |range: &IpNet| networks.overlapping(*range).next().is_some();
    let meeting = members.iter().filter(|party| party.ranges.iter().any(meets_one));
    let mut sources = meeting.filter_map(Party::source);
    let entry = sources.find(|it| !it.is_learned && it.connected == Some(true))?;
    Some(format!("{} is connected", entry.name))
}

/// Of the routes that lie in one of the networks.
fn worst_route<'a>(
    members: &[Party<'a>],
    networks: &RangeIndex<&'a NetworkRow>,
    destinations: &Destinations<'a>,
) -> Option<Leads> {
    let mut worst = None;
    for party in members {
        let Some(gateway) = party.source().filter(|source| source.is_learned) else { continue };
        for &route in &party.ranges {
            let around = networks.containing(route);
            worst = worst.max(around.map(|(_, it)| destinations.of(gateway, route, it)).max());
        }
    }
    worst
}

/// How two networks that overlap each other are connected, if any are.
fn connection(members: &[Party<'_>]) -> Option<String> {
    let networks = members.iter().filter(|party| party.network().is_some());
    let by_id: HashMap<_, _> = networks.map(|party| (party.id, party)).collect();
    let mut hubs = BTreeMap::<_, Vec<_>>::new();
    for party in members {
        for peer in party.peers() {
            if by_id
                .get(peer.as_str())
                .is_some_and(|other| other.id != party.id && party.overlaps(other))
            {
                return Some(format!("{} is peered with {peer}", party.id));
            }
            if party.network().is_some_and(|network| network.provider.rules().is_transit_hub(peer))
            {
                hubs.entry(peer).or_default().push(party);
            }
        }
    }
    let (hub, _) = hubs
        .iter()
        .find(|(_, attached)| !groups(attached.iter().copied().enumerate()).is_empty())?;
    Some(format!("they meet on {hub}"))
}

/// For each network, in the inventory's order: how many others overlap it, and how many of those
/// it is peered with.
pub fn overlaps_by_network(scope: &Scope, inventory: &Inventory) -> Vec<(usize, usize)> {
    let (parties, _) = network_parties(scope, inventory);
    let by_id: HashMap<_, _> = parties.iter().map(|party| (party.id, party)).collect();
    let connections = Connections::new(inventory);
    let mut index = RangeIndex::default();
    for party in &parties {
        party.ranges.iter().for_each(|range| index.insert(*range, party.id));
    }
    // Thousands of networks can have the very same ranges, and those are counted once.
    let mut counts = HashMap::new();
    let count = |party: &Party<'_>| {
        let all = *counts.entry(party.ranges.clone()).or_insert_with(|| {
            party
                .ranges
                .iter()
                .flat_map(|range| index.overlapping(*range))
                .map(|(_, id)| id)
                .collect::<HashSet<_>>()
                .len()
        });
        let peered = connections.of(party.id).filter_map(|id| by_id.get(id));
        (all.saturating_sub(1), peered.filter(|other| party.overlaps(other)).count())
    };
    parties.iter().map(count).collect()
}
