//! One claim that `adopt` prints.

use std::collections::BTreeMap;

use ipnet::IpNet;
use subnetctl_core::Tags;

use super::labels::Labels;
use crate::scope::NetworkName;

/// A claim in `allocate` mode. `zones`, `cidrs` and `names` are in the same order.
#[derive(Debug)]
pub struct Proposal {
    pub name: String,
    pub place: ProposedKind,
    pub region: Option<String>,
    pub zones: Vec<String>,
    pub cidrs: Vec<IpNet>,
    pub names: Vec<String>,
    pub ipv6: bool,
    pub secondary_ranges: BTreeMap<String, IpNet>,
    pub labels: Labels,
    /// The tags that its `subnets` do not share.
    pub network_only_tags: Tags,
    /// The claims that are written in its `subnets`, under their keys there.
    pub subnets: Vec<Proposal>,
    /// Where `output` will differ from what exists.
    pub remarks: Vec<String>,
}

#[derive(Debug)]
pub enum ProposedKind {
    Network { pool: String, account: String },
    Extension { pool: String, network: NetworkName },
    Subnets { network: NetworkName },
}

impl Proposal {
    pub(super) fn new(name: String, place: ProposedKind, labels: Labels) -> Self {
        Self {
            name,
            place,
            region: None,
            zones: Vec::new(),
            cidrs: Vec::new(),
            names: Vec::new(),
            ipv6: false,
            secondary_ranges: BTreeMap::new(),
            labels,
            network_only_tags: Tags::new(),
            subnets: Vec::new(),
            remarks: Vec::new(),
        }
    }
}
