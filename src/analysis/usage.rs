//! What holds the addresses of subnets, set against the cloud's own count.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{AddressSet, ConsumerKind, Occupant, Occupants, Provider, Subnet, cidr};

use crate::inventory::Resource;

#[derive(Debug, Serialize)]
pub struct AddressUsage {
    pub kind: &'static str,
    pub id: String,
    pub name: Option<String>,
    pub provider: Provider,
    pub account: String,
    pub region: String,
    pub total_ips: Option<u64>,
    pub used_ips: Option<u64>,
    /// How many more addresses were listed than the cloud counts.
    pub uncounted_ips: u64,
    /// The fullest first.
    pub ranges: Vec<CountedRange>,
    /// The largest first.
    pub groups: Vec<UsageGroup>,
    /// What could not be read.
    pub failures: BTreeSet<String>,
}

/// What a cloud keeps one count for: a subnet's own IPv4 ranges, or a secondary one.
#[derive(Debug, Serialize)]
pub struct CountedRange {
    pub subnet_id: String,
    pub name: Option<String>,
    pub secondary_range: Option<String>,
    pub cidrs: Vec<IpNet>,
    pub total_ips: Option<u64>,
    pub used_ips: Option<u64>,
    /// Services that take addresses here without listing them.
    pub delegations: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct UsageGroup {
    pub kind: HeldBy,
    pub name: Option<String>,
    pub secondary_range: Option<String>,
    pub addresses: u64,
    pub resource_ids: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HeldBy {
    /// Counted by the cloud, and held by nothing that it lists.
    Unexplained,
    #[serde(untagged)]
    Held(ConsumerKind),
}

impl CountedRange {
    fn all_of(subnet: &Subnet) -> Vec<Self> {
        let range = |secondary_range, cidrs, total_ips: Option<u64>, free: Option<u64>| Self {
            subnet_id: subnet.id.clone(),
            name: subnet.name.clone(),
            secondary_range,
            cidrs,
            total_ips,
            used_ips: total_ips.zip(free).map(|(total, free)| total.saturating_sub(free)),
            delegations: subnet.delegations.clone(),
        };
        let mut own = subnet.cidrs.clone();
        own.retain(|cidr| subnet.secondary_ranges.iter().all(|it| it.cidr != *cidr));
        let mut ranges = vec![range(None, own, subnet.total_ips, subnet.available_ips)];
        for it in &subnet.secondary_ranges {
            let name = Some(it.name.clone());
            ranges.push(range(name, vec![it.cidr], it.total_ips, it.available_ips));
        }
        for range in &mut ranges {
            range.cidrs.retain(cidr::is_ipv4);
        }
        ranges.retain(|range| !range.cidrs.is_empty());
        ranges
    }

    pub fn percent_used(&self) -> Option<u64> {
        self.used_ips?.saturating_mul(100).checked_div(self.total_ips?)
    }
}

impl AddressUsage {
    pub fn new(about: Resource<'_>, subnets: &[Subnet], occupants: Occupants) -> Self {
        let mut ranges: Vec<_> = subnets.iter().flat_map(CountedRange::all_of).collect();
        ranges.sort_by_key(|range| Reverse(range.percent_used()));
        let (groups, uncounted_ips) = tally(&ranges, &occupants.found);
        Self {
            kind: about.kind(),
            id: about.id().into(),
            name: about.name().map(Into::into),
            provider: about.provider(),
            account: about.account().into(),
            region: about.region().into(),
            total_ips: ranges.iter().map(|range| range.total_ips).sum(),
            used_ips: ranges.iter().map(|range| range.used_ips).sum(),
            uncounted_ips,
            ranges,
            groups,
            failures: occupants.failures,
        }
    }
}

/// The groups, and how far they exceed the cloud's counts. Each range is set against its own
/// count, so that a surplus in one hides no rest in another.
fn tally(ranges: &[CountedRange], occupants: &[Occupant]) -> (Vec<UsageGroup>, u64) {
    let by_subnet = by_subnet(occupants);
    let mut groups = BTreeMap::new();
    let mut uncounted = 0;
    for range in ranges {
        let mut add = |kind: HeldBy, name: Option<String>, addresses: u64, id: Option<String>| {
            let secondary_range = range.secondary_range.clone();
            let key = (kind, name.clone(), secondary_range.clone());
            let empty = UsageGroup {
                kind,
                name,
                secondary_range,
                addresses: 0,
                resource_ids: BTreeSet::new(),
            };
            let group = groups.entry(key).or_insert(empty);
            group.addresses += addresses;
            group.resource_ids.extend(id);
        };
        let mut unheld = AddressSet::from_iter(range.cidrs.iter().copied());
        let mut listed = 0;
        for occupant in by_subnet.get(range.subnet_id.as_str()).into_iter().flatten() {
            let mut addresses = take(&mut unheld, &occupant.consumer.addresses);
            if range.secondary_range.is_none() {
                addresses += occupant.unlisted_addresses;
            }
            if addresses > 0 {
                let kind = HeldBy::Held(occupant.consumer.kind);
                add(kind, occupant.group.clone(), addresses, Some(occupant.id.clone()));
                listed += addresses;
            }
        }
        match range.used_ips {
            Some(used) if used > listed => add(HeldBy::Unexplained, None, used - listed, None),
            Some(used) => uncounted += listed - used,
            None => {}
        }
    }
    let mut groups: Vec<UsageGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.addresses));
    (groups, uncounted)
}

fn by_subnet(occupants: &[Occupant]) -> HashMap<&str, Vec<&Occupant>> {
    let mut by_subnet = HashMap::<_, Vec<_>>::new();
    for occupant in occupants {
        by_subnet.entry(occupant.subnet_id.as_str()).or_default().push(occupant);
    }
    by_subnet
}

/// Removes these addresses from a set of IPv4 addresses, and says how many of them it had.
fn take(unheld: &mut AddressSet, addresses: &[IpNet]) -> u64 {
    let mut taken = 0;
    for range in addresses.iter().copied().filter(cidr::is_ipv4) {
        taken += unheld.blocks_in(range).map(cidr::size).sum::<u128>() as u64;
        unheld.remove(range);
    }
    taken
}

/// What `lookup --deep` adds.
#[derive(Debug, Default, Serialize)]
pub struct DeepLookup {
    pub interfaces: Vec<MatchedInterface>,
    /// Consumers in the same subnets whose addresses the cloud does not give.
    pub candidates: BTreeSet<String>,
    pub failures: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct MatchedInterface {
    pub query: IpNet,
    pub id: String,
    pub kind: ConsumerKind,
    pub name: Option<String>,
    /// The interface's address or prefix that matched.
    pub cidr: IpNet,
    pub subnet_id: String,
}

impl DeepLookup {
    /// Adds what holds any of `queries` in these subnets.
    pub fn add(&mut self, queries: &[IpNet], subnets: &[Subnet], occupants: Occupants) {
        let by_subnet = by_subnet(&occupants.found);
        for subnet in subnets {
            let Some(within) = by_subnet.get(subnet.id.as_str()) else { continue };
            for query in queries {
                if subnet.cidrs.iter().any(|range| cidr::overlap(*range, *query)) {
                    self.find(*query, within);
                }
            }
        }
        self.failures.extend(occupants.failures);
    }

    fn find(&mut self, query: IpNet, occupants: &[&Occupant]) {
        let mut unheld = AddressSet::from_iter([query]);
        for Occupant { id, subnet_id, consumer, .. } in occupants.iter().copied() {
            for &cidr in &consumer.addresses {
                if cidr::overlap(cidr, query) && unheld.blocks_in(cidr).next().is_some() {
                    unheld.remove(cidr);
                    self.interfaces.push(MatchedInterface {
                        query,
                        id: id.clone(),
                        kind: consumer.kind,
                        name: consumer.name.clone(),
                        cidr,
                        subnet_id: subnet_id.clone(),
                    });
                }
            }
        }
        if !unheld.blocks().is_empty() {
            let unlisted = occupants.iter().filter(|it| it.unlisted_addresses > 0);
            self.candidates.extend(unlisted.map(|it| it.id.clone()));
        }
    }
}
