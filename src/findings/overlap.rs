//! Networks that use the same addresses: one finding for each group, never for each pair.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::RangeIndex;

use super::{Finding, Inputs, Report, Severity};
use crate::inventory::{Connections, Inventory, NetworkRow, Resource};
use crate::scope::Scope;
use crate::text;

const RULE: &str = "cidr_overlap";

/// What overlaps by design, and is counted instead of reported.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct SetAside {
    pub default_networks: usize,
    pub reused_ranges: usize,
}

/// A network or an `[[external]]` entry, with its ranges that count.
struct Party<'a> {
    id: &'a str,
    network: Option<&'a NetworkRow>,
    ranges: Vec<IpNet>,
    index: RangeIndex<()>,
}

impl<'a> Party<'a> {
    fn new(id: &'a str, network: Option<&'a NetworkRow>, ranges: Vec<IpNet>) -> Self {
        Self { id, network, index: index_of(ranges.iter().copied()), ranges }
    }

    fn peers(&self) -> &[String] {
        self.network.and_then(|network| network.peers.as_deref()).unwrap_or_default()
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

fn parties<'a>(scope: &'a Scope, inventory: &'a Inventory) -> (Vec<Party<'a>>, SetAside) {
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
        let is_reused =
            |range: &IpNet| scope.checks.reused_ranges.iter().any(|reused| reused.contains(range));
        let (aside, ranges): (Vec<_>, Vec<_>) = ranges_of(network)
            .partition(|range| (network.is_default || is_reused(range)) && !meets_a_peer(*range));
        if network.is_default {
            default_networks += usize::from(!aside.is_empty());
        } else {
            reused.extend(aside);
        }
        parties.push(Party::new(&network.id, Some(network), ranges));
    }
    // An entry that stands in for an account would only meet that account's own networks.
    let accounts: HashSet<_> = inventory.networks.iter().map(|network| &network.account).collect();
    for source in &inventory.sources {
        if source.stands_in_for.as_ref().is_none_or(|id| !accounts.contains(id)) {
            let ranges = source.ranges.iter().map(|range| range.cidr).collect();
            parties.push(Party::new(&source.name, None, ranges));
        }
    }
    (parties, SetAside { default_networks, reused_ranges: reused.len() })
}

/// For each outermost range that more than one party uses: those parties, and the ranges in
/// dispute.
fn groups<'a>(
    parties: impl Iterator<Item = (usize, &'a Party<'a>)>,
) -> BTreeMap<BTreeSet<usize>, BTreeSet<IpNet>> {
    let mut ranges: Vec<_> = parties
        .flat_map(|(at, party)| party.ranges.iter().map(move |range| (*range, at)))
        .collect();
    ranges.sort();
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    let mut rest = &ranges[..];
    while let [(outermost, owner), ..] = rest {
        let (nested, later) =
            rest.split_at(rest.partition_point(|(range, _)| outermost.contains(range)));
        let members: BTreeSet<_> = nested.iter().map(|(_, party)| *party).collect();
        if members.len() > 1 {
            let disputed =
                nested.iter().filter(|(_, party)| party != owner).map(|(range, _)| *range);
            groups.entry(members).or_default().extend(disputed);
        }
        rest = later;
    }
    groups
}

pub fn report(inputs: Inputs<'_, '_>) -> Report {
    let (parties, set_aside) = parties(inputs.scope, inputs.inventory);
    let mut report = Report { findings: Vec::new(), ignored: 0, set_aside };
    for (members, disputed) in groups(parties.iter().enumerate()) {
        let members = Vec::from_iter(members.into_iter().map(|at| &parties[at]));
        if members.iter().all(|party| party.network.is_none()) {
            continue;
        }
        // Ignoring one member accepts its overlaps, and not those among the others.
        let ranges = Vec::from_iter(disputed.iter().copied());
        let heeded = members.iter().filter(|party| !inputs.ignores(RULE, party.id, &ranges));
        let mut left = groups(heeded.copied().enumerate()).into_values().flatten();
        let in_dispute = index_of(ranges.iter().copied());
        if left.any(|range| in_dispute.overlapping(range).next().is_some()) {
            report.findings.push(finding(&members, disputed));
        } else {
            report.ignored += 1;
        }
    }
    report
}

fn finding(members: &[&Party<'_>], ranges: BTreeSet<IpNet>) -> Finding {
    let labels = members.iter().map(|party| match party.network {
        Some(network) => Resource::Network(network).label(),
        None => format!("the external range {}", party.id),
    });
    let (severity, connection, remedy) = match connection(members) {
        Some(connection) => (
            Severity::Error,
            connection,
            "traffic to these addresses cannot be routed: move one side to a free range",
        ),
        None if members
            .iter()
            .any(|party| party.network.is_some_and(|network| network.peers.is_none())) =>
        {
            (
                Severity::Warning,
                "whether they are connected is unknown".into(),
                "allow the peering reads that `subnetctl doctor` names",
            )
        }
        None => (
            Severity::Warning,
            unconnected(members).into(),
            "move one to a free range before they are connected, or accept it in [[checks.ignore]]",
        ),
    };
    Finding {
        rule: RULE,
        severity,
        resource_ids: members.iter().map(|party| party.id.to_owned()).collect(),
        message: format!(
            "{} overlap in {}; {connection}",
            text::some_of(labels),
            text::some_of(&ranges)
        ),
        ranges: ranges.into_iter().collect(),
        remedy: remedy.into(),
    }
}

fn unconnected(members: &[&Party<'_>]) -> &'static str {
    let networks = members.iter().filter_map(|party| party.network);
    let unlisted = networks.filter(|network| network.provider.rules().has_unlisted_connections);
    if unlisted.count() > 1 { "no peering connects them" } else { "they are not connected" }
}

/// How two members that overlap each other are connected, if any are.
fn connection(members: &[&Party<'_>]) -> Option<String> {
    let by_id: HashMap<_, _> = members.iter().map(|party| (party.id, *party)).collect();
    let mut hubs = BTreeMap::<_, Vec<_>>::new();
    for party in members {
        for peer in party.peers() {
            if by_id
                .get(peer.as_str())
                .is_some_and(|other| other.id != party.id && party.overlaps(other))
            {
                return Some(format!("{} is peered with {peer}", party.id));
            }
            if party.network.is_some_and(|network| network.provider.rules().is_transit_hub(peer)) {
                hubs.entry(peer).or_default().push(*party);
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
    let (mut parties, _) = parties(scope, inventory);
    parties.truncate(inventory.networks.len());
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
