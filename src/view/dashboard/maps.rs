//! Each pool and network as `free` draws it, and where a new range could go in it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::cidr;

use super::Inputs;
use crate::space::map::Map;

#[derive(Serialize)]
pub struct MapItem<'a> {
    #[serde(flatten)]
    map: Cow<'a, Map>,
    /// For each of the map's ranges, from 0 to 1.
    free_shares: Vec<f64>,
    /// Why the blocks that are marked free may be taken.
    doubt: Option<String>,
    /// By each prefix length that a claim may ask for, the first block that is free.
    first_free: BTreeMap<u8, Option<IpNet>>,
}

/// What the pending plan takes is marked, and is not free.
pub fn all(inputs: Inputs<'_>) -> Vec<MapItem<'_>> {
    let Inputs { engine, inventory, ledger, plan, maps, .. } = inputs;
    let (ledger, pending) = match (ledger, plan) {
        (Ok(ledger), Ok(plan)) if !plan.actions.is_empty() => (ledger, plan),
        _ => return maps.iter().map(|map| item(inputs, Cow::Borrowed(map))).collect(),
    };
    let mut after = engine.maps(inventory, &engine.ledger_after(pending, ledger));
    for (after, before) in after.iter_mut().zip(maps) {
        after.mark_planned(before);
    }
    after.into_iter().map(|map| item(inputs, Cow::Owned(map))).collect()
}

fn item<'a>(inputs: Inputs<'_>, map: Cow<'a, Map>) -> MapItem<'a> {
    let without_plan = inputs.plan.err().map(|why| format!("the pending plan is unknown: {why}"));
    MapItem {
        free_shares: map.cidrs.iter().map(|range| map.free_share(*range)).collect(),
        doubt: map.doubt(inputs.inventory).or(without_plan),
        first_free: first_free(inputs, &map),
        map,
    }
}

fn first_free(inputs: Inputs<'_>, map: &Map) -> BTreeMap<u8, Option<IpNet>> {
    let network = inputs.inventory.network(&map.id);
    let pool = inputs.engine.scope.pools.get(&map.id);
    let shortest = pool.and_then(|pool| pool.min_prefix_length).unwrap_or(u8::MIN);
    let longest = pool.and_then(|pool| pool.max_prefix_length).unwrap_or(u8::MAX);
    let routes = network.map_or(&[][..], |network| &network.static_routes);

    // A subnet is claimed by its IPv4 range.
    let ranges = map.cidrs.iter().filter(|range| network.is_none() || cidr::is_ipv4(range));
    let lengths = ranges.flat_map(|range| range.prefix_len()..=range.max_prefix_len());
    let lengths = lengths.filter(|it| (shortest..=longest).contains(it) && map.allows(*it));
    let lengths = BTreeSet::from_iter(lengths).into_iter();
    lengths.map(|length| (length, map.first_fit(length, routes))).collect()
}
