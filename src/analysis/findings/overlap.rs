//! Networks that use the same addresses: one finding for each group, never for each pair.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::RangeIndex;

use super::model::is_ignored;
use super::{Finding, Inputs, Report, SetAside, Severity};
use crate::inventory::{
    Destination, Destinations, Inventory, NetworkRow, Resource, Source, Topology,
};
use crate::scope::Scope;
use crate::space::Space;
use crate::support::text;

const RULE: &str = "cidr_overlap";

/// A network or a source of outside ranges, with its ranges that count.
struct Party<'a> {
    id: &'a str,
    kind: PartyKind<'a>,
    ranges: Vec<IpNet>,
    index: RangeIndex<()>,
}

#[derive(Clone, Copy)]
enum PartyKind<'a> {
    Network(&'a NetworkRow),
    Source(&'a Source),
}

/// Where the same parties meet.
#[derive(Default)]
struct OverlapGroup {
    outermost: Vec<IpNet>,
    disputed: BTreeSet<IpNet>,
}

impl<'a> Party<'a> {
    fn new(kind: PartyKind<'a>, ranges: Vec<IpNet>) -> Self {
        let id = match kind {
            PartyKind::Network(network) => network.id.as_str(),
            PartyKind::Source(source) => source.name.as_str(),
        };
        Self { id, kind, index: index_of(ranges.iter().copied()), ranges }
    }

    /// Only its part in one group. A source can have a great many ranges, and be in every group.
    fn within(&self, group: &OverlapGroup) -> Self {
        let ranges = group.outermost.iter().flat_map(|range| self.index.overlapping(*range));
        Self::new(self.kind, ranges.map(|(range, _)| range).collect())
    }

    fn network(&self) -> Option<&'a NetworkRow> {
        if let PartyKind::Network(network) = self.kind { Some(network) } else { None }
    }

    fn source(&self) -> Option<&'a Source> {
        if let PartyKind::Source(source) = self.kind { Some(source) } else { None }
    }

    fn label(&self) -> String {
        match self.kind {
            PartyKind::Network(network) => Resource::Network(network).label_with_account(),
            PartyKind::Source(source) if source.is_learned => {
                format!("the routes of {}", source.name)
            }
            PartyKind::Source(source) => format!("the external range {}", source.name),
        }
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

fn network_parties<'a>(scope: &Scope, topology: &Topology<'a>) -> (Vec<Party<'a>>, SetAside) {
    let inventory = topology.inventory;
    let ranges_of =
        |network: &'a NetworkRow| inventory.footprint(network).into_iter().map(|(range, _)| range);
    let peered = inventory.all_networks().filter(|it| topology.peers(&it.id).next().is_some());
    let footprints: HashMap<_, _> = peered.map(|it| (&*it.id, index_of(ranges_of(it)))).collect();
    let (mut default_networks, mut reused) = (0, BTreeSet::new());
    let mut parties = Vec::new();
    for network in inventory.all_networks() {
        let meets_a_peer = |range: IpNet| {
            let mut peers = topology.peers(&network.id).map(|peer| &footprints[&*peer.id]);
            peers.any(|theirs| theirs.overlapping(range).next().is_some())
        };
        let (aside, ranges): (Vec<_>, Vec<_>) = ranges_of(network).partition(|range| {
            (network.is_default || scope.checks.is_reused(*range)) && !meets_a_peer(*range)
        });
        match (network.is_default, &network.published) {
            (true, None) => default_networks += usize::from(!aside.is_empty()),
            (false, None) => reused.extend(aside),
            (_, Some(_)) => {}
        }
        parties.push(Party::new(PartyKind::Network(network), ranges));
    }
    (parties, SetAside { default_networks, reused_ranges: reused.len() })
}

fn source_parties<'a>(space: &Space<'a>, networks: &[Party<'a>]) -> Vec<Party<'a>> {
    let (networks, destinations) = (networks_by_range(networks), space.destinations());
    let party = |(_, source): (usize, &'a Source)| {
        // A route that lies in no network's range is a summary, or meets nothing.
        let is_disputed = |route: IpNet| {
            let mut around = networks.containing(route);
            around.any(|(_, network)| {
                destinations.of(source, route, network) != Destination::ThatNetwork
            })
        };
        let ranges = foreign_ranges(space, source).into_iter();
        let ranges = ranges.filter(|range| !source.is_learned || is_disputed(*range));
        Party::new(PartyKind::Source(source), ranges.collect())
    };
    sources_that_count(space.inventory).map(party).collect()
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
/// networks, if those were read. One in quarantine is only kept from new ranges.
pub(super) fn sources_that_count(inventory: &Inventory) -> impl Iterator<Item = (usize, &Source)> {
    let accounts: HashSet<_> = inventory.all_networks().map(|network| &network.account).collect();
    inventory.sources.iter().enumerate().filter(move |(_, source)| {
        source.until.is_none()
            && !source.lists_pools
            && source.stands_in_for.as_ref().is_none_or(|id| !accounts.contains(id))
    })
}

/// Without the rows of a file that have exactly a range of the scope's own.
pub(super) fn foreign_ranges(space: &Space<'_>, source: &Source) -> Vec<IpNet> {
    let ranges = source.ranges.iter().map(|range| range.cidr);
    ranges.filter(|range| !space.is_own_range(source, *range)).collect()
}

/// The outermost ranges that more than one party uses, by those parties.
fn groups<'a>(
    parties: impl Iterator<Item = (usize, &'a Party<'a>)>,
) -> BTreeMap<BTreeSet<usize>, OverlapGroup> {
    let mut ranges: Vec<_> = parties
        .flat_map(|(at, party)| party.ranges.iter().map(move |range| (*range, at)))
        .collect();
    ranges.sort();
    let mut groups = BTreeMap::<_, OverlapGroup>::new();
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
    let space = inputs.space;
    let (mut parties, set_aside) = network_parties(inputs.scope, space.topology());
    let sources = source_parties(space, &parties);
    parties.extend(sources);
    let mut report = Report { set_aside, ..Report::default() };
    for (members, group) in groups(parties.iter().enumerate()) {
        // What lies among other scopes' networks is for their own checks to report.
        let is_own = |at: &usize| parties[*at].network().is_some_and(|it| it.published.is_none());
        if !members.iter().any(is_own) {
            continue;
        }
        let members = Vec::from_iter(members.into_iter().map(|at| parties[at].within(&group)));
        // Ignoring one member accepts its overlaps, and not those among the others.
        let ranges = Vec::from_iter(group.disputed);
        let heeded = members.iter().enumerate();
        let left =
            groups(heeded.filter(|(_, party)| !is_ignored(inputs.space, RULE, party.id, &ranges)));
        if left.keys().flatten().any(|at| members[*at].network().is_some()) {
            report.findings.push(finding(&members, ranges, space));
        } else {
            report.ignored += 1;
        }
    }
    report
}

fn finding<'a>(members: &[Party<'a>], ranges: Vec<IpNet>, space: &Space<'a>) -> Finding {
    let (severity, connection, remedy) = judge(members, space);
    let labels = text::some_of(members.iter().map(Party::label));
    Finding {
        rule: RULE,
        severity,
        resource_ids: members.iter().map(|party| party.id.to_owned()).collect(),
        message: format!("{labels} overlap in {}; {connection}", text::some_of(&ranges)),
        ranges,
        remedy: remedy.into(),
    }
}

/// The severity, what is known of a connection, and the remedy.
fn judge<'a>(members: &[Party<'a>], space: &Space<'a>) -> (Severity, String, &'static str) {
    let (topology, destinations) = (space.topology(), space.destinations());
    const UNKNOWN: &str = "whether they are connected is unknown";
    const MOVE: &str = "traffic to these addresses cannot be routed: move one side to a free range";
    let by_range = networks_by_range(members);
    if let Some(connection) =
        connection(members, topology).or_else(|| connected_entry(members, &by_range))
    {
        return (Severity::Error, connection, MOVE);
    }
    let route = worst_route(members, &by_range, destinations);
    if route == Some(Destination::Elsewhere) {
        let connection = "a route leads out of the cloud for these addresses";
        return (Severity::Error, connection.into(), MOVE);
    }
    let networks = || members.iter().filter_map(Party::network);
    let hubs = Vec::from_iter(networks().map(|network| topology.hubs_of(&network.id)));
    let (connection, remedy) = if route == Some(Destination::Unknown) {
        (
            "whether the route leads to that very network or to another place is unknown",
            "if to another, move one side to a free range; if not, accept it in [[checks.ignore]]",
        )
    } else if networks().any(|network| network.peers.is_none()) {
        (UNKNOWN, "allow the peering reads that `subnetctl doctor` names")
    } else if hubs.iter().filter(|hubs| !hubs.is_empty()).count() > 1
        && hubs.iter().flatten().any(|hub| space.inventory.hidden_hubs.contains_key(*hub))
    {
        (UNKNOWN, "their transit gateways may be peered: move one side to a free range if they are")
    } else if members.iter().filter_map(Party::source).any(|source| source.connected.is_none()) {
        (UNKNOWN, "set `connected` to true or false in the [[external]] entry")
    } else {
        let unlisted = networks().filter(|it| it.provider.rules().has_unlisted_connections);
        let may_be_connected = unlisted.count() > 1;
        (
            if may_be_connected { "no peering connects them" } else { "they are not connected" },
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
) -> Option<Destination> {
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
fn connection<'a>(members: &[Party<'a>], topology: &Topology<'a>) -> Option<String> {
    let networks = members.iter().filter(|party| party.network().is_some());
    let by_id: HashMap<_, _> = networks.clone().map(|party| (party.id, party)).collect();
    let mut hubs = BTreeMap::<_, Vec<_>>::new();
    for party in networks {
        let mut peers = topology.links(party.id).filter_map(|id| by_id.get(id));
        if let Some(peer) = peers.find(|peer| party.overlaps(peer)) {
            return Some(format!("{} is peered with {}", party.id, peer.id));
        }
        for hub in topology.hubs_of(party.id) {
            hubs.entry(hub).or_default().push(party);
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
    let topology = Topology::new(inventory);
    let (parties, _) = network_parties(scope, &topology);
    let by_id: HashMap<_, _> = parties.iter().map(|party| (party.id, party)).collect();
    let index = networks_by_range(&parties);
    // Thousands of networks can have the very same ranges, and those are counted once.
    let mut counts = HashMap::new();
    let count = |party: &Party<'_>| {
        let all = *counts.entry(party.ranges.clone()).or_insert_with(|| {
            let met = party.ranges.iter().flat_map(|range| index.overlapping(*range));
            met.map(|(_, network)| &network.id).collect::<HashSet<_>>().len()
        });
        let peered = topology.links(party.id).filter_map(|id| by_id.get(id));
        (all.saturating_sub(1), peered.filter(|other| party.overlaps(other)).count())
    };
    parties.iter().map(count).collect()
}
