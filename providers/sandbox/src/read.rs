use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use subnetctl_core::{
    Account, CloudResult, Creator, Creators, Directory, ErrorKind, IpamPool, Listing, Network,
    Provider, Reader, Routes, Site, Target, Zone,
};

use crate::document::Contents;
use crate::routes::gateways_in;
use crate::{Sandbox, zones};

impl Sandbox {
    /// The accounts of one cloud that the document mentions.
    pub fn accounts(&self, provider: Provider) -> BTreeSet<String> {
        let state = self.state();
        let targets = state.contents.all_targets().filter(|target| target.provider == provider);
        targets.map(|target| target.account.clone()).collect()
    }
}

impl Contents {
    fn all_targets(&self) -> impl Iterator<Item = &Target> {
        self.listings.keys().chain(self.targets.iter().map(|row| &row.target))
    }

    /// A target that the document marks as unreadable is unreadable here too.
    pub(crate) fn reach(&self, target: &Target) -> CloudResult<()> {
        let rows = self.targets.iter().filter(|row| {
            (row.target.provider, &row.target.account) == (target.provider, &target.account)
                && (target.region.is_none() || row.target.region.is_none() || row.target == *target)
        });
        for row in rows {
            let kind = match row.status.as_deref() {
                None | Some("ok") => continue,
                Some("throttled") => ErrorKind::Throttled,
                Some(_) => ErrorKind::Denied,
            };
            return Err(
                kind.error(row.error.as_deref().unwrap_or("the sandbox marks it unreadable"))
            );
        }
        Ok(())
    }

    /// Where peers share one address space, a network sees the ranges of their subnets.
    fn add_peers_ranges(&self, networks: &mut [Network]) {
        let mut by_network = HashMap::<_, Vec<_>>::new();
        if networks.iter().any(|network| !network.shares_space_with().is_empty()) {
            for subnet in self.listings.values().flat_map(|listing| &listing.subnets) {
                by_network.entry(&subnet.network_id).or_default().extend(&subnet.cidrs);
            }
        }
        for network in networks {
            for peer in network.shares_space_with().to_vec() {
                let Some(ranges) = by_network.get(&peer) else { continue };
                if let Some(reserved) = &mut network.reserved_ranges {
                    let all = reserved.drain(..).chain(ranges.iter().copied());
                    *reserved = BTreeSet::from_iter(all).into_iter().collect();
                }
                network.peer_ranges.insert(peer, ranges.clone());
            }
        }
    }

    fn read(&self, site: &Site, wanted: impl Fn(&Network) -> bool) -> CloudResult<Listing> {
        self.reach(&site.target)?;
        let Some(stored) = self.listings.get(&site.target) else {
            return Ok(Listing::default());
        };
        let mut networks: Vec<_> = stored.networks.iter().filter(|n| wanted(n)).cloned().collect();
        self.add_peers_ranges(&mut networks);
        let ids: HashSet<_> = networks.iter().map(|network| &network.id).collect();
        let subnets = stored.subnets.iter().filter(|subnet| ids.contains(&subnet.network_id));
        Ok(Listing {
            subnets: subnets.cloned().collect(),
            networks,
            hubs: stored.hubs.clone(),
            gateway_hints: gateways_in(&self.gateways, &site.target).into_keys().collect(),
            ..Listing::default()
        })
    }
}

#[async_trait]
impl Reader for Sandbox {
    async fn members(&self, directory: &Directory) -> CloudResult<Vec<Account>> {
        let ids = self.accounts(directory.member.provider);
        Ok(ids.iter().map(|id| directory.member(id)).collect())
    }

    async fn sites(&self, account: &Arc<Account>) -> CloudResult<Vec<Site>> {
        self.catch_up_if_changed()?;
        if !account.provider.rules().read_by_region {
            return Ok(vec![Site::new(account, None)]);
        }
        let regions: BTreeSet<_> = match &account.regions {
            Some(regions) => regions.iter().cloned().map(Some).collect(),
            None => (self.state().contents.all_targets())
                .filter(|target| {
                    target.provider == account.provider && target.account == account.id
                })
                .map(|target| target.region.clone())
                .collect(),
        };
        Ok(regions.into_iter().map(|region| Site::new(account, region)).collect())
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        let groups = &site.account.resource_groups;
        self.state().contents.read(site, |network| {
            let holds = |group| network.id.contains(&format!("/resourcegroups/{group}/"));
            groups.is_empty() || groups.iter().any(holds)
        })
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Listing> {
        self.state().contents.read(site, |network| network.id == network_id)
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        let state = self.state();
        state.contents.reach(&site.target)?;
        let stored = state.contents.listings.get(&site.target);
        Ok(stored.is_some_and(|stored| stored.subnets.iter().any(|subnet| subnet.id == subnet_id)))
    }

    async fn principal(&self, _: &Site) -> CloudResult<String> {
        Ok("sandbox".into())
    }

    async fn routes(&self, site: &Site, _: &BTreeSet<String>) -> CloudResult<Routes> {
        let gateways = gateways_in(&self.state().contents.gateways, &site.target);
        Ok(Routes { gateways, ..Routes::default() })
    }

    async fn ipam_pools(&self, site: &Site, _: Option<&str>) -> CloudResult<Vec<IpamPool>> {
        let rows = self.state().contents.ipam_pools.clone().into_iter();
        let own = rows.filter(|row| row.account.eq_ignore_ascii_case(&site.account.id));
        Ok(own.map(|row| IpamPool { name: row.name, ranges: row.cidrs }).collect())
    }

    async fn zones(&self, site: &Site) -> CloudResult<Vec<Zone>> {
        let known = self.state().contents.zones.get(&site.target.to_string()).cloned();
        let mut zones = known.unwrap_or_default();
        zones::complete(&mut zones, &site.target, &[]);
        Ok(zones)
    }
}

#[async_trait]
impl Creators for Sandbox {
    async fn creators(&self, _: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        Ok(self.state().contents.creators.clone())
    }
}
