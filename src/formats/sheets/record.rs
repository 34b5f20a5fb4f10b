//! What one row of a sheet says.

use std::fmt;

use ipnet::IpNet;
use serde::Serialize;

use super::cells::Mark;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub tab: Option<String>,
    pub row: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tab.iter().try_for_each(|tab| write!(f, "{tab}, "))?;
        write!(f, "row {}", self.row)
    }
}

/// What a row is about, as far as the sheet tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum About {
    Subnet,
    /// A row of a register, which may have a subnet among its networks.
    LikelyNetwork,
    /// A row of a table of subnets in which only the network's columns are filled.
    NetworkOfSubnets,
    Either,
}

#[derive(Clone, Debug, Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub place: Place,
    pub id: Option<String>,
    /// The first of `ranges`.
    pub cidr: Option<IpNet>,
    pub name: Option<String>,
    pub network: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub owner: Option<String>,
    #[serde(skip)]
    pub ranges: Vec<IpNet>,
    #[serde(skip)]
    pub network_ranges: Vec<IpNet>,
    /// Its cells that are the name or the id of some subnet.
    #[serde(skip)]
    pub subnet_names: Vec<String>,
    #[serde(skip)]
    pub about: About,
    #[serde(skip)]
    pub mark: Option<Mark>,
    /// Its table's position among the sheet's tables.
    #[serde(skip)]
    pub table: usize,
}
