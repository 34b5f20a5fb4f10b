//! Which pool a range that nobody drew from one lies in.

use ipnet::IpNet;

use crate::scope::{Pool, Scope};

/// The pool that holds all of a range, and has no child that does.
pub fn innermost_pool(scope: &Scope, range: IpNet) -> Option<(&str, &Pool)> {
    let hold = |blocks: &[IpNet]| blocks.iter().any(|block| block.contains(&range));
    let mut pools = scope.pools.iter().map(|(name, pool)| (name.as_str(), pool));
    pools.find(|(_, pool)| hold(&pool.cidrs) && !hold(&pool.carved_out))
}
