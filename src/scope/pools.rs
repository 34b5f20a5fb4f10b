//! `[pools.NAME]`.

use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use subnetctl_core::{AddressSet, Provider};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pool {
    pub cidrs: Vec<IpNet>,
    pub parent: Option<String>,
    pub description: Option<String>,
    pub min_prefix_length: Option<u8>,
    pub max_prefix_length: Option<u8>,
    /// Its own. Those of its ancestors hold too.
    pub limits: PoolLimits,
    /// Every network in it, or in its children, must have a reservation.
    pub reserved_only: bool,
    /// The ranges of its child pools, and of the smaller pools that others have published in it.
    pub carved_out: Vec<IpNet>,
    /// The larger pools of other scopes that it lies in. Their limits hold too.
    #[serde(skip)]
    pub lies_in: Vec<String>,
    /// The ranges need only be unique within a network and those connected to it.
    pub reused: bool,
    #[serde(skip)]
    pub quarantine: Option<Duration>,
    /// The scope that has published it, if it is not in this scope file.
    #[serde(skip)]
    pub published_by: Option<String>,
    /// It has left that scope's file, and so gives nothing new.
    #[serde(skip)]
    pub has_left: bool,
}

/// Whom a pool serves. An empty list is no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolLimits {
    pub providers: Vec<Provider>,
    pub accounts: Vec<String>,
    pub regions: Vec<String>,
    pub envs: Vec<String>,
}

impl PoolLimits {
    /// Each limit, with the kind of thing that it lists.
    pub fn by_kind(&self) -> [(&'static str, Vec<&str>); 4] {
        fn words(list: &[String]) -> Vec<&str> {
            list.iter().map(String::as_str).collect()
        }
        [
            ("provider", self.providers.iter().map(|it| it.as_str()).collect()),
            ("account", words(&self.accounts)),
            ("region", words(&self.regions)),
            ("env", words(&self.envs)),
        ]
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Pool {
    /// What the child pools leave.
    pub fn own_space(&self) -> AddressSet {
        AddressSet::from_iter(self.cidrs.iter().copied()).without(self.carved_out.iter().copied())
    }
}
