//! What is really there, in three clouds and beyond them, whether it can be read or not.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use subnetctl_core::{CloudResult, ErrorKind, Tags};

use super::span::Span;

pub const AWS: &str = "111111111111";
/// A second account on AWS, which some checkouts lack.
pub const LAB: &str = "222222222222";
pub const GOOGLE: &str = "acme";
pub const AZURE: &str = "5b3c2a10-0000-4000-8000-00000000a2e1";

/// By name. Those of the gateways and hubs are their ids.
const PEERINGS: [(&str, &str); 3] = [("prod", "edge"), ("g1", "g2"), ("g2", "g3")];
const SPOKES: [(&str, &str); 4] =
    [("edge", "tgw-1"), ("lab", "tgw-2"), ("west", "wan1"), ("east", "wan2")];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Net {
    pub id: String,
    pub name: String,
    pub account: String,
    pub ranges: Vec<Span>,
    pub marker: Option<String>,
    /// The identity of the reservation that Terraform built it for.
    pub built_for: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sub {
    pub id: String,
    pub network: String,
    pub name: String,
    pub zone_id: Option<String>,
    /// The primary one first. On Google Cloud, a second is the secondary range `pods`.
    pub ranges: Vec<Span>,
    pub tags: Tags,
    /// Or by Terraform, or by anything else but subnetctl.
    pub by_hand: bool,
}

/// What has a range without being a network of the scope.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remote {
    /// Attached to tgw-1, from an account that no scope reads.
    Vpc,
    /// Behind a VPN of tgw-1.
    Site,
    /// Behind a VPN of tgw-2.
    LabSite,
    /// Behind a firewall in the VPC `edge`.
    Appliance,
    /// In the Virtual WAN, with no spoke.
    Hub,
    /// In the data centre's file.
    Row,
    /// A pool of the IPAM on AWS.
    IpamPool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outage {
    Aws,
    Lab,
    Google,
    Azure,
    RoutesDenied,
    RoutesFail,
    HubsDenied,
    PeeringsDenied,
    FileMissing,
    IpamDown,
}

#[derive(Clone, Default)]
pub struct Estate {
    pub networks: Vec<Net>,
    pub subnets: Vec<Sub>,
    pub remotes: Vec<(Remote, Span)>,
    /// Whether the two transit gateways are peered.
    pub is_joined: bool,
    pub outages: BTreeSet<Outage>,
    pub serial: u32,
}

impl Estate {
    pub fn new() -> Self {
        let network = |id: &str, name: &str, account: &str, ranges: &[&str]| Net {
            id: id.into(),
            name: name.into(),
            account: account.into(),
            ranges: ranges.iter().map(|range| Span::parse(range)).collect(),
            ..Net::default()
        };
        let mut networks = vec![
            network("vpc-1", "prod", AWS, &["10.2.0.0/22", "2001:db8::/61"]),
            network("vpc-2", "edge", AWS, &["10.2.16.0/23"]),
            network("vpc-3", "lab", LAB, &["10.2.18.0/23"]),
            network("west", "west", AZURE, &["10.2.4.0/22", "fd00::/61"]),
            network("east", "east", AZURE, &["10.2.20.0/23"]),
        ];
        networks.extend(["g1", "g2", "g3", "g4"].map(|id| network(id, id, GOOGLE, &[])));
        Self { networks, ..Self::default() }
    }

    pub fn network(&self, id: &str) -> Option<&Net> {
        self.networks.iter().find(|network| network.id == id)
    }

    pub fn named(&self, name: &str) -> Option<&Net> {
        self.networks.iter().find(|network| network.name == name)
    }

    pub fn subnets_of<'a>(&'a self, id: &'a str) -> impl Iterator<Item = &'a Sub> {
        self.subnets.iter().filter(move |subnet| subnet.network == id)
    }

    pub fn remote(&self, kind: Remote) -> impl Iterator<Item = Span> {
        self.remotes.iter().filter(move |(it, _)| *it == kind).map(|(_, range)| *range)
    }

    pub fn has(&self, outage: Outage) -> bool {
        self.outages.contains(&outage)
    }

    pub fn is_down(&self, account: &str) -> bool {
        self.has(match account {
            AWS => Outage::Aws,
            LAB => Outage::Lab,
            GOOGLE => Outage::Google,
            _ => Outage::Azure,
        })
    }

    pub fn shows_routes(&self) -> bool {
        ![Outage::Aws, Outage::RoutesDenied, Outage::RoutesFail].into_iter().any(|it| self.has(it))
    }

    pub fn peers(&self, network: &Net) -> Vec<&Net> {
        let pairs = PEERINGS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        pairs.filter(|(a, _)| *a == network.name).filter_map(|(_, b)| self.named(b)).collect()
    }

    /// A Google network, its peers and theirs.
    pub fn share_addresses(&self, a: &Net, b: &Net) -> bool {
        let leads_to_it = |peer: &Net| peer == b || self.peers(peer).contains(&b);
        a == b || (a.account == GOOGLE && self.peers(a).into_iter().any(leads_to_it))
    }

    pub fn reaches_hub(&self, network: &Net, hub: &str) -> bool {
        network.hub().is_some_and(|own| {
            own == hub || (own[..3] == hub[..3] && (self.is_joined || own.starts_with("wan")))
        })
    }

    pub fn are_connected(&self, a: &Net, b: &Net) -> bool {
        self.share_addresses(a, b)
            || self.peers(a).contains(&b)
            || b.hub().is_some_and(|hub| self.reaches_hub(a, hub))
    }

    /// Makes a subnet, if its cloud would.
    pub fn build(&mut self, mut subnet: Sub) -> CloudResult<Sub> {
        self.serial += 1;
        let network = self.network(&subnet.network);
        let network = network.ok_or_else(|| ErrorKind::NotFound.error("no such network"))?;
        subnet.id = match &*network.account {
            AWS | LAB => format!("subnet-{}", self.serial),
            GOOGLE => format!("acme/{}", subnet.name),
            _ => format!("{}/{}", network.id, subnet.name),
        };
        if network.is_on_aws() {
            subnet.zone_id.get_or_insert("az-b".into());
        }
        let is_inside = |range: &Span| network.ranges.iter().any(|own| own.holds(*range));
        if network.account != GOOGLE && !subnet.ranges.iter().all(is_inside) {
            return Err(ErrorKind::Refused.error("the range is outside the network"));
        }
        if self.subnets.iter().any(|other| other.id == subnet.id) {
            return Err(ErrorKind::Conflict.error("the name is taken"));
        }
        let near = self.networks.iter().filter(|other| self.share_addresses(network, other));
        let mut taken = near.flat_map(|it| self.subnets_of(&it.id)).flat_map(|it| &it.ranges);
        if taken.any(|taken| subnet.ranges.iter().any(|it| it.overlaps(*taken))) {
            let kind =
                if network.account == GOOGLE { ErrorKind::Overlap } else { ErrorKind::Conflict };
            return Err(kind.error("the range is taken"));
        }
        drop(taken);
        self.subnets.push(subnet.clone());
        Ok(subnet)
    }
}

impl Net {
    pub fn is_on_aws(&self) -> bool {
        [AWS, LAB].contains(&&*self.account)
    }

    pub fn hub(&self) -> Option<&'static str> {
        SPOKES.into_iter().find(|(spoke, _)| *spoke == self.name).map(|(_, hub)| hub)
    }
}

impl Sub {
    pub fn marker(&self) -> Option<&String> {
        self.tags.get("hs/claim").or(self.tags.get("hs-claim"))
    }
}
