//! Where a scope reads and allocates, as far as its file alone tells.

use std::collections::BTreeSet;

use ipnet::IpNet;
use subnetctl_core::Target;

use super::{Pool, Scope};

impl Scope {
    /// Each listed account and organization, by region where the file names regions.
    pub fn places(&self) -> BTreeSet<Target> {
        let mut places = BTreeSet::new();
        for cloud in &self.clouds {
            let listed = cloud.accounts.iter().map(|account| (account.id.as_str(), &**account));
            let members = cloud.directory.iter().map(|all| (Target::ORGANIZATION, &all.member));
            for (id, account) in listed.chain(members) {
                let place =
                    |region| Target { provider: cloud.provider, account: id.into(), region };
                match &account.regions {
                    Some(regions) => places.extend(regions.iter().cloned().map(Some).map(place)),
                    None => _ = places.insert(place(None)),
                }
            }
        }
        places
    }

    /// The pool that holds all of a range, and has no child that does.
    pub fn innermost_pool(&self, range: IpNet) -> Option<(&str, &Pool)> {
        let hold = |blocks: &[IpNet]| blocks.iter().any(|block| block.contains(&range));
        let mut pools = self.pools.iter().map(|(name, pool)| (name.as_str(), pool));
        pools.find(|(_, pool)| hold(&pool.cidrs) && !hold(&pool.carved_out))
    }

    /// Whether the scope reads all of this place.
    pub fn reads(&self, place: &Target) -> bool {
        let cloud = self.cloud(place.provider);
        let listed = cloud.accounts.iter().find(|account| account.id == place.account);
        let member = cloud.directory.as_ref().filter(|all| !all.exclude.contains(&place.account));
        let account = listed.map(|listed| &**listed).or(member.map(|all| &all.member));
        account.is_some_and(|account| match &place.region {
            Some(region) => account.lists_region(region),
            None => account.regions.is_none(),
        })
    }
}
