//! Amazon VPC IPAM.

use aws_sdk_ec2::types::{self as ec2, IpamPoolCidrState, IpamPoolState};
use futures::{StreamExt, TryStreamExt, stream};
use subnetctl_core::{CloudResult, ErrorKind, IpamPool, cidr, required};

use crate::ec2::Regional;

const POOLS_AT_ONCE: usize = 8;

impl Regional<'_> {
    pub async fn ipam_pools(&self) -> CloudResult<Vec<IpamPool>> {
        let request = self.ec2.describe_ipam_pools().max_results(1000);
        let pools = list!(self, "DescribeIpamPools", request.clone(), ipam_pools).await?;
        self.require_home(&pools)?;
        let remaining =
            pools.into_iter().filter(|it| it.state() != Some(&IpamPoolState::DeleteComplete));
        let reads = remaining.map(|pool| self.ipam_pool(pool));
        stream::iter(reads).buffered(POOLS_AT_ONCE).try_collect().await
    }

    /// Anywhere else, the listing has only the pools that are shared with that account or region.
    fn require_home(&self, pools: &[ec2::IpamPool]) -> CloudResult<()> {
        let here =
            (self.target.account.as_str(), self.target.region.as_deref().unwrap_or_default());
        let homes = pools.iter().filter_map(|pool| pool.owner_id().zip(pool.ipam_region()));
        match homes.min_by_key(|home| *home != here) {
            Some((account, region)) if (account, region) != here => Err(ErrorKind::Refused.error(format!(
                "only some of its pools show here; set `account` to {account} and `region` to {region}"
            ))),
            _ => Ok(()),
        }
    }

    async fn ipam_pool(&self, pool: ec2::IpamPool) -> CloudResult<IpamPool> {
        let id = required(pool.ipam_pool_id(), "a pool's id")?;
        let request = self.ec2.get_ipam_pool_cidrs().ipam_pool_id(id).max_results(1000);
        let listed = list!(self, "GetIpamPoolCidrs", request.clone(), ipam_pool_cidrs).await?;
        let mut ranges = Vec::new();
        for block in listed {
            match (block.state(), block.cidr()) {
                (
                    Some(IpamPoolCidrState::Deprovisioned | IpamPoolCidrState::FailedProvision),
                    _,
                ) => {}
                // It was asked for by its length, and will come from a parent pool or from Amazon.
                (Some(IpamPoolCidrState::PendingProvision), None) => {}
                (_, range) => ranges.push(cidr::from_cloud(required(range, "a pool's range")?)?),
            }
        }
        let name = match pool.description().filter(|it| !it.is_empty()) {
            Some(description) => format!("{id} ({description})"),
            None => id.to_owned(),
        };
        Ok(IpamPool { name, ranges })
    }
}
