//! `[[external]]`.

use std::path::PathBuf;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// Its ranges are in `cidrs`, or in a file or an IPAM. Those are read with the clouds.
#[derive(Clone, Debug, Default)]
pub struct External {
    pub name: String,
    pub cidrs: Vec<IpNet>,
    pub file: Option<PathBuf>,
    pub ipam: Option<Ipam>,
    pub selection: Selection,
    /// The account that the entry stands in for.
    pub account: Option<String>,
    /// The id of the gateway or hub whose routes the entry stands in for.
    pub gateway: Option<String>,
    /// The file or IPAM lists the clouds' own networks too.
    pub mirrors_clouds: bool,
    pub connected: Option<bool>,
}

/// Another system that hands out ranges.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ipam {
    NetBox,
    Nautobot,
    Aws { account: String, region: String },
    Azure { subscription: String, manager: String },
}

impl Ipam {
    /// Whether its ranges are pools that networks are built in, and no places of their own.
    pub fn lists_pools(&self) -> bool {
        matches!(self, Self::Aws { .. } | Self::Azure { .. })
    }
}

/// Which prefixes of an IPAM count. An empty list is no limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// In lower case, as `roles` are.
    pub vrfs: Vec<String>,
    pub roles: Vec<String>,
    pub within: Vec<IpNet>,
}

impl Selection {
    /// Whether every prefix that counts for `other` counts for this.
    pub fn covers(&self, other: &Self) -> bool {
        fn covers<T>(wide: &[T], narrow: &[T], has: impl Fn(&T, &T) -> bool) -> bool {
            let is_in = |item| wide.iter().any(|it| has(it, item));
            wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(is_in))
        }
        covers(&self.vrfs, &other.vrfs, String::eq)
            && covers(&self.roles, &other.roles, String::eq)
            && covers(&self.within, &other.within, |wide, narrow| wide.contains(narrow))
    }
}
