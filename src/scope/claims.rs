//! A request for address ranges.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use subnetctl_core::cidr;

use super::{DeclaredTags, Limits, Origin, Subject};
use crate::support::calendar::has_passed;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Create,
    Allocate,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    PrefixLength(u8),
    Hosts(u64),
    /// One for each zone.
    Cidrs(Vec<IpNet>),
}

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub name: String,
    pub kind: ClaimKind,
    /// The claim whose `subnets` or `ipv6_pool` it stands for.
    #[serde(skip)]
    pub part_of: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub size: Size,
    pub within: Vec<IpNet>,
    pub ipv6: bool,
    pub labels: DeclaredTags,
    pub name_prefix: Option<String>,
    /// One for each zone, or none.
    pub names: Vec<String>,
    /// The names that it had before.
    pub previously: Vec<String>,
    pub expires: Option<Date>,
    #[serde(skip)]
    pub origin: Origin,
    pub requested_by: Option<String>,
    /// Set on what an included file holds.
    pub limits: Option<Arc<Limits>>,
}

#[derive(Clone, Debug, Serialize)]
pub enum ClaimKind {
    Subnets(Box<Subnets>),
    /// A range for a network that Terraform will build.
    Network {
        pool: String,
    },
    /// A further range for a network.
    Extension {
        pool: String,
        network: NetworkName,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum NetworkName {
    /// The id or the name of one that exists.
    Existing(String),
    /// The one that this claim reserves a range for, built or not.
    OfClaim(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct Subnets {
    pub network: NetworkName,
    pub pool: Option<String>,
    pub mode: Mode,
    pub zones: Vec<String>,
    /// For what is carved from a reservation, all zones of that network, in the order of its lists.
    pub network_zones: Vec<String>,
    pub secondary_ranges: BTreeMap<String, Size>,
    pub route_table: Option<String>,
    pub route_table_by_zone: BTreeMap<String, String>,
    pub network_security_group: Option<String>,
    pub delegation: Option<String>,
    pub default_outbound_access: Option<bool>,
    pub map_public_ip_on_launch: bool,
    pub private_google_access: bool,
}

impl Size {
    /// How many hosts a range holds depends on its cloud, so a plan has the last word on those.
    pub fn could_be(&self, range: IpNet) -> bool {
        match self {
            Self::PrefixLength(length) => range.prefix_len() == *length,
            Self::Cidrs(ranges) => ranges.contains(&range),
            Self::Hosts(hosts) => cidr::size(range) > u128::from(*hosts),
        }
    }

    /// The key that gives it.
    pub fn key(&self) -> &'static str {
        match self {
            Self::PrefixLength(_) => "prefix_length",
            Self::Hosts(_) => "hosts",
            Self::Cidrs(_) => "cidrs",
        }
    }
}

impl fmt::Display for NetworkName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Existing(reference) => f.write_str(reference),
            Self::OfClaim(name) => Subject::Claim(name.clone()).fmt(f),
        }
    }
}

impl From<String> for NetworkName {
    fn from(text: String) -> Self {
        match Subject::from(text.clone()) {
            Subject::Claim(name) => Self::OfClaim(name),
            _ => Self::Existing(text),
        }
    }
}

impl Claim {
    pub fn subject(&self) -> Subject {
        Subject::of(&self.name, &self.origin)
    }

    /// What the claim calls its network, or starts the names of its subnets with.
    pub fn own_name(&self) -> &str {
        self.names.first().or(self.name_prefix.as_ref()).unwrap_or(&self.name)
    }

    /// The claim that it changes together with, which may be itself.
    pub fn whole(&self) -> &str {
        self.part_of.as_ref().unwrap_or(&self.name)
    }

    /// Its name in the `subnets` of another claim.
    pub fn part_name(&self) -> Option<&str> {
        self.name.strip_prefix(self.part_of.as_ref()?)?.get(1..)
    }

    /// Whether it is for an IPv6 block of a network.
    pub fn is_ipv6_block(&self) -> bool {
        let is_ipv6 = match &self.size {
            Size::PrefixLength(length) => *length > 32,
            Size::Cidrs(cidrs) => !cidrs.iter().any(cidr::is_ipv4),
            Size::Hosts(_) => false,
        };
        matches!(self.kind, ClaimKind::Extension { .. }) && (self.ipv6 || is_ipv6)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        has_passed(self.expires, now)
    }

    pub fn subnets(&self) -> Option<&Subnets> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => Some(subnets),
            ClaimKind::Network { .. } | ClaimKind::Extension { .. } => None,
        }
    }

    pub fn mode(&self) -> Mode {
        self.subnets().map_or(Mode::Allocate, |subnets| subnets.mode)
    }

    pub fn pool(&self) -> Option<&str> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => subnets.pool.as_deref(),
            ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => Some(pool),
        }
    }

    /// The network that the claim is in, or extends.
    pub fn network(&self) -> Option<&NetworkName> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => Some(&subnets.network),
            ClaimKind::Extension { network, .. } => Some(network),
            ClaimKind::Network { .. } => None,
        }
    }

    /// The id or name of that network, if it is not another claim's.
    pub fn existing_network(&self) -> Option<&str> {
        match self.network()? {
            NetworkName::Existing(reference) => Some(reference),
            NetworkName::OfClaim(_) => None,
        }
    }

    /// The claim that this one is carved from, or extends.
    pub fn parent(&self) -> Option<&str> {
        match self.network()? {
            NetworkName::OfClaim(name) => Some(name),
            NetworkName::Existing(_) => None,
        }
    }

    /// The ranges that the claim gives exactly.
    pub fn pins(&self) -> impl Iterator<Item = IpNet> {
        let secondary = self.subnets().into_iter().flat_map(|it| it.secondary_ranges.values());
        secondary.chain([&self.size]).flat_map(|size| match size {
            Size::Cidrs(cidrs) => cidrs.clone(),
            Size::PrefixLength(_) | Size::Hosts(_) => Vec::new(),
        })
    }
}
