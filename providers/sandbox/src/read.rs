use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use ipnet::IpNet;
use subnetctl_core::{
    Account, CloudResult, Creator, Creators, Directory, ErrorKind, Network, Provider, Reader, Site,
    Snapshot, Target, Zone,
};

use crate::Sandbox;
use crate::document::Contents;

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
        self.snapshots.keys().chain(self.targets.iter().map(|row| &row.target))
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

    fn ranges_of_peers(&self, network: &Network) -> Vec<IpNet> {
        let peers = network.shares_space_with();
        if peers.is_empty() {
            return Vec::new();
        }
        let subnets = self.snapshots.values().flat_map(|snapshot| &snapshot.subnets);
        let theirs = subnets.filter(|subnet| peers.contains(&subnet.network_id));
        theirs.flat_map(|subnet| subnet.cidrs.iter().copied()).collect()
    }

    fn read(&self, site: &Site, wanted: impl Fn(&Network) -> bool) -> CloudResult<Snapshot> {
        self.reach(&site.target)?;
        let Some(stored) = self.snapshots.get(&site.target) else {
            return Ok(Snapshot::default());
        };
        let mut networks: Vec<_> = stored.networks.iter().filter(|n| wanted(n)).cloned().collect();
        for network in &mut networks {
            let of_peers = self.ranges_of_peers(network);
            if let Some(reserved) = &mut network.reserved_ranges {
                *reserved =
                    BTreeSet::from_iter(reserved.drain(..).chain(of_peers)).into_iter().collect();
            }
        }
        let ids: HashSet<_> = networks.iter().map(|network| &network.id).collect();
        let subnets = stored.subnets.iter().filter(|subnet| ids.contains(&subnet.network_id));
        Ok(Snapshot { subnets: subnets.cloned().collect(), networks, ..Snapshot::default() })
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

    async fn read(&self, site: &Site) -> CloudResult<Snapshot> {
        let groups = &site.account.resource_groups;
        self.state().contents.read(site, |network| {
            let holds = |group| network.id.contains(&format!("/resourcegroups/{group}/"));
            groups.is_empty() || groups.iter().any(holds)
        })
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Snapshot> {
        self.state().contents.read(site, |network| network.id == network_id)
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        let state = self.state();
        state.contents.reach(&site.target)?;
        let stored = state.contents.snapshots.get(&site.target);
        Ok(stored.is_some_and(|stored| stored.subnets.iter().any(|subnet| subnet.id == subnet_id)))
    }

    async fn principal(&self, _: &Site) -> CloudResult<String> {
        Ok("sandbox".into())
    }

    async fn zones(&self, site: &Site) -> CloudResult<Vec<Zone>> {
        Ok(self.state().contents.zones.get(&site.target.to_string()).cloned().unwrap_or_default())
    }
}

#[async_trait]
impl Creators for Sandbox {
    async fn creators(&self, _: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        Ok(self.state().contents.creators.clone())
    }
}
