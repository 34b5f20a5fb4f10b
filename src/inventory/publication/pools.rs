//! Adds the published pools and stand-ins to a scope.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use subnetctl_core::{RangeIndex, cidr};

use super::{Publications, PublishedPool, stays};
use crate::scope::{External, Pool, Scope};

impl Publications {
    /// The scope, with every published pool that its file lacks as `SCOPE/POOL`.
    pub fn widen(&self, scope: &Arc<Scope>, now: Timestamp) -> Arc<Scope> {
        let (mut pools, mut stand_ins) = (Vec::new(), Vec::new());
        for publication in self.iter() {
            let by = &publication.scope;
            if by == scope.publisher_name() {
                pools.extend(publication.pools_not_in(scope, now).into_iter().map(|it| (by, it)));
                continue;
            }
            let staying = publication.pools.iter().filter(|it| stays(it.until, now));
            pools.extend(staying.map(|it| (by, it.clone())));
            for entry in publication.outside.iter().filter(|entry| entry.until.is_none()) {
                let (account, gateway) = (entry.account.clone(), entry.gateway.clone());
                if account.is_some() || gateway.is_some() {
                    let name = entry.name.clone();
                    stand_ins.push(External { name, account, gateway, ..External::default() });
                }
            }
        }
        if pools.is_empty() && stand_ins.is_empty() {
            return Arc::clone(scope);
        }
        let mut widened = Scope::clone(scope);
        widened.externals.extend(stand_ins);
        if !scope.has_accounts() {
            let with_accounts = self.iter().filter(|publication| !publication.readings.is_empty());
            let ages = with_accounts.map(|publication| publication.max_age.unsigned_abs());
            widened.least_quarantine = ages.max().unwrap_or_default();
        }
        for (by, PublishedPool { name, pool, quarantine, until }) in pools {
            // Its own entries name a scope's pools as its file does.
            let is_own = !scope.has_file && by == scope.ledger_name();
            let prefix = if is_own { String::new() } else { format!("{by}/") };
            let mut name = format!("{prefix}{name}");
            // A pool that has only lost some ranges goes on under its name.
            while widened.pools.contains_key(&name) {
                name.push_str(" (former)");
            }
            let parent = pool.parent.as_ref().map(|parent| format!("{prefix}{parent}"));
            let (quarantine, has_left) = (Some(quarantine.unsigned_abs()), until.is_some());
            let published_by = Some(by.clone());
            widened.pools.insert(name, Pool { parent, quarantine, published_by, has_left, ..pool });
        }
        carve_out_smaller_pools(&mut widened);
        Arc::new(widened)
    }
}

/// No file says how the pools of two scopes nest, so their ranges do. Equal pools are shared.
fn carve_out_smaller_pools(scope: &mut Scope) {
    let size = |pool: &Pool| pool.cidrs.iter().map(|it| cidr::size(*it) as f64).sum::<f64>();
    let mut index = RangeIndex::default();
    for (name, pool) in &scope.pools {
        let entry = (name, pool, size(pool));
        pool.cidrs.iter().for_each(|block| index.insert(*block, entry));
    }
    let mut nested = BTreeSet::new();
    for (block, (inner_name, inner, inner_size)) in index.iter() {
        for (around, (name, outer, outer_size)) in index.containing(block) {
            let is_of_one_file =
                inner.published_by == outer.published_by && inner.has_left == outer.has_left;
            if !is_of_one_file && (around != block || inner_size < outer_size) {
                nested.insert(((*name).clone(), block, (*inner_name).clone(), outer.has_left));
            }
        }
    }
    for (outer, block, inner, has_left) in nested {
        scope.pools.entry(outer.clone()).and_modify(|pool| pool.carved_out.push(block));
        scope.pools.entry(inner).and_modify(|it| it.lies_in.extend((!has_left).then_some(outer)));
    }
    for pool in scope.pools.values_mut() {
        pool.carved_out.sort();
        pool.carved_out.dedup();
    }
}
