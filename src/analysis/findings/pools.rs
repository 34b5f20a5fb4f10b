//! How full each pool is.

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::cidr;

use super::{Finding, Inputs, Severity, capacity};
use crate::scope::Pool;
use crate::space::Space;
use crate::space::map::Map;

#[derive(Debug, Serialize)]
pub struct PoolUsage<'a> {
    pub name: &'a str,
    pub parent: Option<&'a str>,
    pub cidrs: &'a [IpNet],
    pub reused: bool,
    /// The share that is taken of what its child pools leave it, if they leave it anything. Of a
    /// pool with IPv4 and IPv6, this and the largest block are those of the fuller family.
    pub utilization: Option<f64>,
    pub largest_free_block: Option<IpNet>,
    pub fits: Option<u64>,
}

/// `prefix_length` is the size of the ranges that `fits` counts.
pub fn pool_usage<'a>(space: &Space<'a>, prefix_length: Option<u8>) -> Vec<PoolUsage<'a>> {
    let mut usage = Vec::new();
    for (name, pool) in &space.scope.pools {
        let map = space.map_of_pool(name);
        let families = [true, false].into_iter().filter_map(|ipv4| of_family(pool, &map, ipv4));
        let fuller = families.reduce(|ipv4, ipv6| if ipv6.0 > ipv4.0 { ipv6 } else { ipv4 });
        usage.push(PoolUsage {
            name,
            parent: pool.parent.as_deref(),
            cidrs: &pool.cidrs,
            reused: pool.reused,
            utilization: fuller.map(|(share, _)| share),
            largest_free_block: fuller.and_then(|(_, largest)| largest),
            fits: prefix_length.map(|length| map.fits(length)),
        });
    }
    usage
}

/// The share that is taken, and the largest free block.
fn of_family(pool: &Pool, map: &Map, ipv4: bool) -> Option<(f64, Option<IpNet>)> {
    let is_of_family = |range: &IpNet| cidr::is_ipv4(range) == ipv4;
    let size = |range: IpNet| cidr::size(range) as f64;
    let own: f64 = pool.own_space().blocks().into_iter().filter(is_of_family).map(size).sum();
    if own == 0.0 {
        return None;
    }
    let free = || map.free_blocks().filter(is_of_family);
    let left: f64 = free().map(size).sum();
    Some(((own - left) / own, free().min_by_key(IpNet::prefix_len)))
}

pub fn findings(Inputs { scope, space, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let nearly_full = |pool: PoolUsage<'_>| {
        let share = pool.utilization.filter(|share| *share >= scope.checks.pool_nearly_full)?;
        let (percent, left) = ((share * 100.0).floor(), capacity::left(pool.largest_free_block));
        Some(Finding {
            rule: "pool_nearly_full",
            severity: Severity::Warning,
            resource_ids: vec![format!("pools.{}", pool.name)],
            ranges: pool.cidrs.to_vec(),
            message: format!("the pool {} is {percent:.0}% full; {left}", pool.name),
            remedy: "add a range to its `cidrs`, or release what is no longer used".into(),
        })
    };
    pool_usage(space, None).into_iter().filter_map(nearly_full).collect()
}
