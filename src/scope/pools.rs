//! `[pools.NAME]` and `[[external]]`.

use std::path::PathBuf;
use std::time::Duration;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::AddressSet;

#[derive(Clone, Debug, Serialize)]
pub struct Pool {
    pub cidrs: Vec<IpNet>,
    pub parent: Option<String>,
    pub min_prefix_length: Option<u8>,
    pub max_prefix_length: Option<u8>,
    /// The ranges of its child pools.
    pub carved_out: Vec<IpNet>,
    /// The ranges need only be unique within a network and those connected to it.
    pub reused: bool,
    #[serde(skip)]
    pub quarantine: Option<Duration>,
}

impl Pool {
    /// What the child pools leave.
    pub fn own_space(&self) -> AddressSet {
        AddressSet::from_iter(self.cidrs.iter().copied()).without(self.carved_out.iter().copied())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct External {
    pub name: String,
    pub cidrs: Vec<IpNet>,
    /// In place of `cidrs`. The file is read with the clouds, and not with the scope file.
    pub file: Option<PathBuf>,
    /// The account that the entry stands in for.
    pub account: Option<String>,
    /// The id of the gateway or hub whose routes the entry stands in for.
    pub gateway: Option<String>,
    /// The file lists the clouds' own networks too.
    pub mirrors_clouds: bool,
    pub connected: Option<bool>,
}
