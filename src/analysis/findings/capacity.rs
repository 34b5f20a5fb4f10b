//! Findings about addresses that run out.

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{AddressSet, Occupancy, cidr, shell};

use super::Severity::{Error, Info, Warning};
use super::{Finding, Inputs, unreadable};
use crate::inventory::{NetworkRow, Resource, SubnetRow};
use crate::scope::Checks;
use crate::storage::Sample;
use crate::support::calendar::today;

/// What a prefix that is delegated to an interface takes.
const DELEGATED_PREFIX: u8 = 28;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fullness {
    NearlyFull,
    Full,
}

impl Fullness {
    /// `None` for a range that has room.
    pub fn of(total: u64, available: u64, checks: &Checks) -> Option<Self> {
        match (total, available) {
            (0, _) => None,
            (_, 0) => Some(Self::Full),
            _ if used_share(total, available) < checks.subnet_nearly_full => None,
            _ => Some(Self::NearlyFull),
        }
    }

    pub fn rule(self) -> &'static str {
        match self {
            Self::NearlyFull => "subnet_nearly_full",
            Self::Full => "subnet_full",
        }
    }
}

fn used_share(total: u64, available: u64) -> f64 {
    total.saturating_sub(available) as f64 / total as f64
}

pub fn findings(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for subnet in &inputs.inventory.subnets {
        findings.extend(in_depth(inputs, subnet));
        findings.extend(full_ranges(inputs, subnet));
        findings.extend(filling(inputs, subnet));
    }
    findings.extend(inputs.inventory.networks.iter().filter_map(|it| allocation(inputs, it)));
    findings
}

/// What only `--deep` shows.
fn in_depth(inputs: Inputs<'_, '_>, subnet: &SubnetRow) -> Option<Finding> {
    let (read, range) = (inputs.occupancies.get(&subnet.id)?, subnet.cidr()?);
    let about = Resource::Subnet(subnet);
    let occupancy = match read {
        Ok(occupancy) => occupancy,
        Err(error) => {
            let message = format!("could not be read in depth: {error}");
            return Some(Warning.finding(unreadable::RULE, about, &message, unreadable::DOCTOR));
        }
    };
    let available = subnet.available_ips.filter(|available| *available > 0)?;
    // A /27 or smaller never has room for one, so nobody expects it to.
    if range.prefix_len() >= DELEGATED_PREFIX - 1 || free_prefixes(range, occupancy) > 0 {
        return None;
    }
    let message = format!(
        "has {available} free addresses and no free /{DELEGATED_PREFIX}, so prefix delegation fails"
    );
    let remedy = "reserve a range for prefixes, or give the nodes a subnet of their own";
    Some(Warning.finding("no_free_prefix", about, &message, remedy))
}

/// How many unused addresses are reserved for prefixes.
fn kept_for_prefixes(inputs: Inputs<'_, '_>, subnet: &SubnetRow) -> Option<u64> {
    let occupancy = inputs.occupancies.get(&subnet.id)?.as_ref().ok()?;
    let unused = unused(subnet.cidr()?, occupancy);
    let kept = occupancy.prefix_reservations.iter().flat_map(|kept| unused.blocks_in(*kept));
    Some(kept.map(cidr::size).sum::<u128>() as u64)
}

fn full_ranges(inputs: Inputs<'_, '_>, subnet: &SubnetRow) -> Vec<Finding> {
    let about = Resource::Subnet(subnet);
    let fullness = |range: &str, total: Option<u64>, available: Option<u64>| {
        let (total, available) = (total?, available?);
        let fullness = Fullness::of(total, available, &inputs.scope.checks)?;
        let (severity, message) = match fullness {
            Fullness::Full => (Error, format!("has none of {total} addresses free{range}")),
            Fullness::NearlyFull => {
                let percent = (used_share(total, available) * 100.0).floor();
                let free = format!("{available} of {total} addresses free");
                (Warning, format!("is {percent:.0}% full{range}, with {free}"))
            }
        };
        Some(severity.finding(fullness.rule(), about, &message, more_room(subnet)))
    };
    let kept = kept_for_prefixes(inputs, subnet).unwrap_or_default();
    let with_kept = subnet.available_ips.map(|free| free.saturating_add(kept));
    let mut findings = Vec::from_iter(fullness("", subnet.total_ips, with_kept));
    if findings.is_empty() && fullness("", subnet.total_ips, subnet.available_ips).is_some() {
        let message =
            format!("is reserved, not exhausted: {kept} unused addresses are kept for prefixes");
        let remedy = "nothing, unless single addresses are needed here";
        findings.push(Info.finding("subnet_reserved", about, &message, remedy));
    }
    for range in &subnet.secondary_ranges {
        let place = format!(" in its range {}", range.name);
        findings.extend(fullness(&place, range.total_ips, range.available_ips));
    }
    findings
}

fn more_room(subnet: &SubnetRow) -> String {
    let usage = shell::command(["subnetctl", "usage", &subnet.id]);
    format!("see `{usage}`, or claim another subnet")
}

/// The addresses that nothing holds. The cloud keeps the first four and the last.
fn unused(range: IpNet, occupancy: &Occupancy) -> AddressSet {
    let first_four = IpNet::new(range.network(), 30).ok();
    let singles = occupancy.addresses.iter().copied().chain([range.broadcast()]).map(IpNet::from);
    let blocks = occupancy.prefixes.iter().chain(&occupancy.explicit_reservations).copied();
    AddressSet::from_iter([range]).without(singles.chain(blocks).chain(first_four))
}

pub(super) fn free_prefixes(range: IpNet, occupancy: &Occupancy) -> u64 {
    let blocks = unused(range, occupancy).blocks();
    let spare_bits = blocks.iter().filter_map(|it| DELEGATED_PREFIX.checked_sub(it.prefix_len()));
    spare_bits.map(|bits| 1 << bits).sum()
}

fn filling(
    Inputs { scope, history, now, .. }: Inputs<'_, '_>,
    subnet: &SubnetRow,
) -> Option<Finding> {
    let available = subnet.available_ips.filter(|available| *available > 0)?;
    let per_day = consumed_per_day(history.subnets.get(&subnet.id)?)?;
    let seconds_left = available as f64 / per_day * 86_400.0;
    let runs_out =
        Timestamp::from_second(now.as_second().checked_add(seconds_left as i64)?).ok()?;
    (seconds_left <= scope.checks.subnet_filling.as_secs_f64()).then(|| {
        let message = format!(
            "runs out around {}, at {per_day:.1} addresses a day with {available} left",
            today(runs_out)
        );
        Warning.finding("subnet_filling", Resource::Subnet(subnet), &message, more_room(subnet))
    })
}

/// The slope of a least-squares line, if addresses are going and there is enough to tell.
fn consumed_per_day(samples: &[Sample]) -> Option<f64> {
    let points: Vec<_> =
        samples.iter().map(|(at, free)| (*at as f64 / 86_400.0, *free as f64)).collect();
    if points.len() < 3 || points.last()?.0 - points.first()?.0 < 2.0 {
        return None;
    }
    let mean =
        |of: fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (mean_day, mean_free) = (mean(|point| point.0), mean(|point| point.1));
    let covariance: f64 =
        points.iter().map(|(day, free)| (day - mean_day) * (free - mean_free)).sum();
    let variance: f64 = points.iter().map(|(day, _)| (day - mean_day).powi(2)).sum();
    Some(-covariance / variance).filter(|rate| *rate > 0.0)
}

fn allocation<'a>(
    Inputs { scope, space, .. }: Inputs<'a, '_>,
    network: &'a NetworkRow,
) -> Option<Finding> {
    let size = |blocks: &[IpNet]| {
        blocks.iter().copied().filter(cidr::is_ipv4).map(cidr::size).sum::<u128>() as f64
    };
    let free = space.unused_in(network)?;
    let taken = 1.0 - size(&free.blocks()) / size(&network.cidrs);
    (taken >= scope.checks.network_nearly_allocated && !network.is_default).then(|| {
        let largest = free.largest_in(network.cidrs.iter().copied().filter(cidr::is_ipv4));
        let message = format!("is {:.0}% allocated; {}", (taken * 100.0).floor(), left(largest));
        let remedy = "give it a further range before the next claim, by a claim with `extends`";
        Warning.finding("network_nearly_allocated", Resource::Network(network), &message, remedy)
    })
}

/// What is left of a network or a pool, in words.
pub(super) fn left(largest_free_block: Option<IpNet>) -> String {
    match largest_free_block {
        Some(block) => format!("the largest free block is {block}"),
        None => "nothing is free".into(),
    }
}
