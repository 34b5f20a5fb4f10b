//! The address pools of a Virtual Network Manager.

use serde::Deserialize;
use subnetctl_core::{CloudResult, IpamPool, cidr};

use crate::arm::Caller;
use crate::models::API_VERSION;

#[derive(Deserialize)]
struct Pool {
    name: String,
    properties: PoolProperties,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PoolProperties {
    address_prefixes: Vec<String>,
}

impl Caller {
    pub(crate) async fn ipam_pools(&self, manager: &str) -> CloudResult<Vec<IpamPool>> {
        let path = format!("{manager}/ipamPools");
        let pools: Vec<Pool> = self.list("ipamPools.list", &path, &[API_VERSION]).await?;
        let convert = |Pool { name, properties }| {
            let ranges = properties.address_prefixes.iter().map(|it| cidr::from_cloud(it));
            Ok(IpamPool { name, ranges: ranges.collect::<CloudResult<_>>()? })
        };
        pools.into_iter().map(convert).collect()
    }
}
