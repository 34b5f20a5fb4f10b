//! Each pool, reservation and network as `free` draws it, and what could be claimed in it.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::DashboardInputs;
use super::offers::{self, Offer, Offers};
use crate::analysis::findings::{PoolUsage, pool_usage};
use crate::space::Space;
use crate::space::map::Map;

#[derive(Serialize)]
pub struct MapItem<'a> {
    #[serde(flatten)]
    map: Map,
    /// As `free` lists it.
    pool: Option<PoolUsage<'a>>,
    /// For each of the map's ranges, from 0 to 1.
    free_shares: Vec<f64>,
    offers: Vec<Offer>,
}

#[derive(Serialize)]
pub struct Maps<'a> {
    /// The pools as a tree, then the reservations, then the networks.
    maps: Vec<MapItem<'a>>,
    subnet_names: Vec<BTreeSet<String>>,
}

/// What the pending plan takes is marked, and is not free.
pub fn all(inputs: DashboardInputs<'_>) -> Maps<'_> {
    let DashboardInputs { space, plan, .. } = inputs;
    let mut maps = [&reservations(space, space), inputs.maps].concat();
    let pending = plan.ok().filter(|plan| !plan.actions.is_empty());
    let ledger = pending.map(|plan| plan.ledger_after(space.snapshot));
    if let Some(ledger) = &ledger {
        let later = Space::on_ledger(space.snapshot, ledger);
        let after = reservations(space, &later).into_iter().chain(later.maps());
        for (map, mut after) in maps.iter_mut().zip(after) {
            after.mark_planned(map);
            *map = after;
        }
    }
    let Offers { by_map, subnet_names } =
        offers::all(inputs, &maps, ledger.as_ref().unwrap_or(space.ledger));

    let mut rest = Vec::from_iter(maps.into_iter().zip(by_map).map(|it| item(inputs, it)));
    let pools = rest.extract_if(.., |item| item.map.kind == "pool");
    let mut pools = HashMap::<_, _>::from_iter(pools.map(|item| (item.map.id.clone(), item)));
    let tree = pool_usage(space, None).into_iter().filter_map(|usage| {
        let item = pools.remove(usage.name)?;
        Some(MapItem { pool: Some(usage), ..item })
    });
    Maps { maps: tree.chain(rest).collect(), subnet_names }
}

/// Those that the scope has `today`, as they are in `space`.
fn reservations(today: &Space<'_>, space: &Space<'_>) -> Vec<Map> {
    let entries = today.ledger.of_scope(today.scope.ledger_name());
    entries.filter(|it| !it.is_subnet()).map(|entry| space.map_of_reservation(entry)).collect()
}

fn item<'a>(inputs: DashboardInputs<'_>, (mut map, offers): (Map, Vec<Offer>)) -> MapItem<'a> {
    if let (None, Err(why)) = (&map.doubt, inputs.plan) {
        map.doubt = Some(format!("the pending plan is unknown: {why}"));
    }
    let free_shares = map.cidrs.iter().map(|range| map.free_share(*range)).collect();
    MapItem { map, pool: None, free_shares, offers }
}
