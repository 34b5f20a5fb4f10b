//! Ranges that are in use outside the clouds, and where that is known from.

use std::collections::HashSet;
use std::path::PathBuf;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::Target;

use super::Inventory;
pub use crate::formats::sheets::OutsideRange;
use crate::scope::{External, Ipam, Scope, Selection};

/// Why a target's routes are not known.
#[derive(Clone, Debug, PartialEq)]
pub enum RouteFailure {
    /// No command has read them yet.
    NotAsked,
    Denied,
    Failed(String),
}

/// An `[[external]]` entry, or a gateway with the routes that it has learned.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// That of the entry, or the gateway's id.
    pub name: String,
    pub ranges: Vec<OutsideRange>,
    /// The account whose ranges these are, for while it cannot be read.
    pub stands_in_for: Option<String>,
    /// Its file or IPAM lists the clouds' own networks too.
    pub mirrors_clouds: bool,
    /// Whether the clouds reach it, if that is known.
    pub connected: Option<bool>,
    pub is_learned: bool,
    /// Traffic between the clouds' own networks can pass through it, as through a firewall.
    pub steers: bool,
    /// It repeats what the clouds' own networks announce.
    pub reflects: bool,
    /// It comes with the inventory, and so says nothing about routes that take a read of their own.
    pub is_next_hop: bool,
    /// The ids of the networks, gateways or hubs through which it is reached. Empty if that is
    /// unknown. A declared source stands in for their routes.
    pub reached_from: Vec<String>,
    /// Its ranges are another allocator's pools, so the networks in them overlap nothing.
    pub lists_pools: bool,
    /// Why its file or IPAM could not be read.
    pub failure: Option<String>,
    /// The file that lists its ranges.
    pub file: Option<PathBuf>,
    /// The IPAM that is asked for them.
    pub ipam: Option<(Ipam, Selection)>,
    /// Where a learned source was read.
    pub target: Option<Target>,
    pub read_at: Option<Timestamp>,
    /// Its ranges are the last known ones.
    pub is_stale: bool,
    /// The scope that has published it, unless this scope knows it by itself.
    pub published_by: Option<String>,
    /// It has left that scope's file, and is taken until then.
    pub until: Option<Timestamp>,
}

impl Source {
    /// The sources that the scope file names. One with a file or an IPAM has failed until that is read.
    pub(super) fn declared_in(scope: &Scope) -> Vec<Self> {
        let range = |&cidr: &IpNet| OutsideRange { cidr, description: None };
        let source = |external: &External| Self {
            name: external.name.clone(),
            ranges: external.cidrs.iter().map(range).collect(),
            stands_in_for: external.account.clone(),
            mirrors_clouds: external.mirrors_clouds,
            reached_from: external.gateway.iter().cloned().collect(),
            connected: external.connected,
            failure: match (&external.file, &external.ipam) {
                (Some(file), _) => Some(format!("{} was not read", file.display())),
                (None, Some(_)) => Some("it has not been read; run once without --cached".into()),
                (None, None) => None,
            },
            file: external.file.clone(),
            ipam: external.ipam.clone().map(|ipam| (ipam, external.selection.clone())),
            lists_pools: external.ipam.as_ref().is_some_and(Ipam::lists_pools),
            ..Self::default()
        };
        scope.externals.iter().map(source).collect()
    }

    pub(super) fn learned(gateway: &str, target: Target) -> Self {
        let (name, target) = (gateway.into(), Some(target));
        Self { name, target, connected: Some(true), is_learned: true, ..Self::default() }
    }

    pub(super) fn is_declared_here(&self) -> bool {
        !self.is_learned && self.published_by.is_none()
    }

    /// Whether it can list the scope's own ranges too, as an export or another scope does.
    pub fn may_describe_own(&self) -> bool {
        let is_a_list = self.file.is_some() || self.ipam.is_some() || self.published_by.is_some();
        is_a_list && !self.is_learned && !self.lists_pools
    }

    /// Whether its ranges block a claim that holds its own already.
    pub fn blocks_held(&self) -> bool {
        !self.is_learned
            && self.stands_in_for.is_none()
            && self.reached_from.is_empty()
            && self.until.is_none()
    }
}

impl Inventory {
    /// The ranges of the networks, subnets and hubs, published ones too.
    pub fn own_ranges(&self) -> HashSet<IpNet> {
        let of_hubs = self.hubs.iter().flat_map(|hub| &hub.cidrs);
        let resources = self.with_published().flat_map(Self::resources);
        resources
            .flat_map(|resource| resource.cidrs())
            .chain(of_hubs)
            .chain(&self.ranges_left_out)
            .copied()
            .collect()
    }
}
