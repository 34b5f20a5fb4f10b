//! Every range of the address plan, other scopes' too, with the network that it belongs to.

use std::collections::{BTreeMap, HashSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::Target;

use super::record::{Kind, Record, as_description};
use crate::inventory::{Gap, Resource};
use crate::ledger::Entry;
use crate::space::{Snapshot, Space};
use crate::support::hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Container,
    Active,
    Reserved,
    Deprecated,
}

impl Status {
    pub(super) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Network | Kind::Subnet => Self::Active,
            Kind::Reservation => Self::Reserved,
            Kind::Pool => Self::Container,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Container => "container",
            Self::Active => "active",
            Self::Reserved => "reserved",
            Self::Deprecated => "deprecated",
        }
    }
}

/// The name of a VRF, or `None` for the global table, and a prefix in it.
pub(super) type Slot = (Option<String>, IpNet);

struct Item {
    range: IpNet,
    record: Record,
    /// The id of its network, or of the claim that reserves that.
    network: Option<String>,
}

pub struct AddressPlan<'a> {
    snapshot: &'a Snapshot,
    items: Vec<Item>,
    /// The networks that overlap another.
    overlapping: HashSet<String>,
}

impl<'a> AddressPlan<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (space, inventory) = (Space::new(snapshot), &snapshot.inventory);
        let (mut items, mut footprints) = (Vec::new(), Vec::new());
        let mut add = |ranges: &mut dyn Iterator<Item = IpNet>,
                       record: Record,
                       network: Option<&str>| {
            let item =
                |range| Item { range, record: record.clone(), network: network.map(Into::into) };
            items.extend(ranges.map(item));
        };
        for (name, pool) in &snapshot.scope.pools {
            let id = if name.contains('/') { name.clone() } else { snapshot.scope.marker(name) };
            let record = Record::new(Kind::Pool, id.trim_start_matches('/').into());
            add(&mut pool.cidrs.iter().copied(), record, None);
        }
        // What is only last known writes nothing, and still overlaps others.
        let resources = inventory.with_published().flat_map(|it| it.resources());
        for resource in resources.filter(|it| !it.is_stale()) {
            let ranges = &mut resource.cidrs().iter().copied();
            add(ranges, record_of_resource(resource), Some(resource.network_id()));
        }
        for network in inventory.all_networks() {
            let ranges = inventory.footprint(network).into_iter();
            footprints.extend(ranges.map(|(range, _)| (range, network.id.clone())));
        }
        for entry in snapshot.ledger.entries() {
            let network = network_of(&space, entry);
            if entry.reused && entry.draws_from_pool() {
                footprints.extend(entry.ranges.iter().map(|range| (range, network.clone())));
            }
            add(&mut entry.ranges.iter(), record_of_entry(entry), Some(&network));
        }
        Self { snapshot, items, overlapping: overlapping(footprints) }
    }

    /// What each row stands for. A network stays in a VRF that it `has`, so that its rows do not
    /// move back and forth.
    pub(super) fn rows(&self, has: impl Fn(&str) -> bool) -> BTreeMap<Slot, Vec<Record>> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        // NetBox refuses a /0.
        for Item { range, record, network } in
            self.items.iter().filter(|it| it.range.prefix_len() > 0)
        {
            let vrf = network.as_ref().and_then(|id| {
                Some(vrf_name(id)).filter(|name| self.overlapping.contains(id) || has(name))
            });
            rows.entry((vrf, range.trunc())).or_default().push(record.clone());
        }
        for records in rows.values_mut() {
            records.sort();
            records.dedup();
        }
        rows
    }

    pub fn is_complete(&self) -> bool {
        self.snapshot.is_complete()
    }

    /// What keeps it from being complete, in words.
    pub fn doubt(&self) -> Option<String> {
        let mut gaps = self.snapshot.inventory.gaps();
        gaps.retain(|gap| matches!(gap, Gap::Target(_) | Gap::Unpublished(..)));
        Gap::doubt(&gaps)
    }

    /// Whether this would be in the plan if it still existed.
    pub(super) fn would_show(&self, record: &Record) -> bool {
        let Snapshot { ledger, .. } = self.snapshot;
        let (provider, account, region) = match record {
            Record { kind: Kind::Pool, .. } => return true,
            // A checkout can lack the ledger's file.
            Record { kind: Kind::Reservation, .. } => return ledger.id.is_some(),
            Record {
                provider: Some(provider), account: Some(id), region: Some(region), ..
            } => (*provider, id, region),
            _ => return false,
        };
        let target = Target::holding(provider, account, region);
        let is_in_reach = self.snapshot.accounts.get(account).is_none_or(|account| {
            let is_in = |group: &String| {
                record.id.contains(&format!("/resourcegroups/{}/", group.to_lowercase()))
            };
            let groups = &account.resource_groups;
            account.lists_region(region) && (groups.is_empty() || groups.iter().any(is_in))
        });
        is_in_reach
            && self.snapshot.inventory.with_published().any(|it| it.target(&target).is_some())
    }
}

fn record_of_resource(resource: Resource<'_>) -> Record {
    let kind = if resource.network().is_some() { Kind::Network } else { Kind::Subnet };
    Record {
        name: resource.name().map(Into::into),
        owner: resource.ownership().owner.clone(),
        provider: Some(resource.provider()),
        account: Some(resource.account().into()),
        region: Some(resource.region().into()),
        ..Record::new(kind, resource.id().into())
    }
}

fn record_of_entry(entry: &Entry) -> Record {
    let location = entry.location();
    Record {
        owner: entry.owner.clone(),
        provider: location.provider,
        account: location.account,
        region: location.region,
        ..Record::new(Kind::Reservation, entry.key.claim_id().to_string())
    }
}

fn network_of(space: &Space<'_>, entry: &Entry) -> String {
    let parent_of = |entry: &&Entry| {
        let parent = entry.parent()?;
        space.ledger.of_claim(&parent.scope, &parent.name).first().copied()
    };
    // A subnet is at most two steps from the claim that reserves its network.
    let lineage = Vec::from_iter(std::iter::successors(Some(entry), parent_of).take(3));
    let root = lineage.last().unwrap_or(&entry);
    let named = lineage.iter().find_map(|it| it.network_id());
    match (named, &space.built().likeliest_networks(root)[..]) {
        (Some(id), _) => id.into(),
        (None, [network]) => network.id.clone(),
        (None, _) => root.key.claim_id().to_string(),
    }
}

fn overlapping(mut footprints: Vec<(IpNet, String)>) -> HashSet<String> {
    footprints.sort();
    let (mut found, mut rest) = (HashSet::new(), &footprints[..]);
    while let [(outermost, owner), ..] = rest {
        let inside = rest.iter().take_while(|(range, _)| outermost.contains(range)).count();
        let (nested, later) = rest.split_at(inside);
        if nested.iter().any(|(_, network)| network != owner) {
            found.extend(nested.iter().map(|(_, network)| network.clone()));
        }
        rest = later;
    }
    found
}

/// From the id alone, since a name can change. NetBox allows 100 characters.
fn vrf_name(network: &str) -> String {
    if network.len() <= 80 {
        return as_description(network);
    }
    let last: String = network.rsplit('/').take(1).flat_map(str::chars).take(64).collect();
    as_description(&format!("{last} {}", hash::digest(network.as_bytes())))
}
