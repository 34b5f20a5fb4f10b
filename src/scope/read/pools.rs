//! `[pools.NAME]`.

use std::collections::{BTreeMap, HashMap};

use subnetctl_core::{AddressSet, Invalid, RangeIndex};

use super::table::TomlTable;
use crate::scope::ids::valid_name;
use crate::scope::keys::{pool, root};
use crate::scope::{Pool, PoolLimits};
use crate::support::text;

/// A claim asks each ancestor of its pool.
const MAX_DEPTH: usize = 64;

/// `None` where only a plan can tell which there are.
pub type OwnPools<'a> = Option<&'a BTreeMap<String, Pool>>;

/// A pool of this file, or `SCOPE/POOL`, which only the ledger can tell of.
pub fn known_pool(name: &str, pools: OwnPools<'_>) -> Result<String, Invalid> {
    match name.split_once('/') {
        Some((scope, pool)) => valid_name(scope).and(valid_name(pool)).map(|_| name.to_owned()),
        None => pools.map_or_else(|| valid_name(name), |pools| own_pool(name, pools)),
    }
}

fn own_pool(name: &str, pools: &BTreeMap<String, Pool>) -> Result<String, Invalid> {
    if pools.contains_key(name) {
        return Ok(name.to_owned());
    }
    let help = text::did_you_mean(name, pools.keys().map(String::as_str))
        .unwrap_or_else(|| format!("add [pools.{name}] to the scope file"));
    Err(Invalid::hinted(format!("there is no pool `{name}`"), help))
}

pub fn pools(file: &TomlTable<'_>) -> BTreeMap<String, Pool> {
    let tables = file.named(root::pools);
    let mut pools: BTreeMap<_, _> =
        tables.iter().map(|(name, table)| (name.clone(), pool(table))).collect();
    for (name, table) in &tables {
        let Some(parent) = table.parse(pool::parent, |name| own_pool(name, &pools)) else {
            continue;
        };
        let cidrs = pools[name].cidrs.clone();
        let room = AddressSet::from_iter(pools[&parent].cidrs.iter().copied());
        if let Some(outside) = cidrs.iter().find(|range| !room.contains(**range)) {
            let cause = format!("{outside} is outside the pool `{parent}`");
            table.error_at(pool::cidrs, cause, "correct one of the two");
        }
        pools.entry(parent.clone()).and_modify(|parent| parent.carved_out.extend(cidrs));
        pools.entry(name.clone()).and_modify(|pool| pool.parent = Some(parent));
    }
    let mut siblings = HashMap::<_, RangeIndex<_>>::new();
    for (name, table) in &tables {
        let ancestors =
            std::iter::successors(pools[name].parent.as_ref(), |at| pools[*at].parent.as_ref());
        let ancestors = Vec::from_iter(ancestors.take(MAX_DEPTH + 1));
        if ancestors.contains(&name) {
            let cause = format!("the pool `{name}` is its own ancestor");
            table.error_at(pool::parent, cause, "remove one `parent`");
        } else if ancestors.len() > MAX_DEPTH {
            let cause = format!("the pool `{name}` has more than {MAX_DEPTH} ancestors");
            table.error_at(pool::parent, cause, "nest the pools less deeply");
        }
        let (pool, help) =
            (&pools[name], "make one the `parent` of the other, or give them ranges of their own");
        let earlier = siblings.entry(&pool.parent).or_default();
        for range in &pool.cidrs {
            if let Some((_, sibling)) = earlier.overlapping(*range).next() {
                table.error_at(pool::cidrs, format!("{range} overlaps the pool `{sibling}`"), help);
            }
        }
        pool.cidrs.iter().for_each(|range| earlier.insert(*range, name));
    }
    pools
}

fn pool(table: &TomlTable<'_>) -> Pool {
    let min_prefix_length = table.get(pool::min_prefix_length);
    let max_prefix_length = table.get(pool::max_prefix_length);
    if min_prefix_length.zip(max_prefix_length).is_some_and(|(min, max)| min > max) {
        let help = "swap them: the minimum is the shorter prefix, such as 16";
        table.error_at(pool::min_prefix_length, "the minimum is above the maximum", help);
    }
    Pool {
        cidrs: table.or_default(pool::cidrs),
        description: table.get(pool::description),
        min_prefix_length,
        max_prefix_length,
        limits: PoolLimits {
            providers: table.or_default(pool::providers),
            accounts: table.or_default(pool::accounts),
            regions: table.or_default(pool::regions),
            envs: table.or_default(pool::envs),
        },
        reserved_only: table.or_default(pool::reserved_only),
        reused: table.or_default(pool::reused),
        quarantine: table.get(pool::quarantine),
        ..Pool::default()
    }
}
