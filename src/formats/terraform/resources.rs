//! The resource types that hold address space, and the few attributes that are read from them.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use subnetctl_core::Provider::{self, Aws, Azure, Gcp};

use self::Kind::{FurtherRange, Hub, Network, ReservedRange, Subnet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Network,
    Subnet,
    /// Added to a network by a resource of its own.
    FurtherRange,
    Hub,
    /// Set aside in a network for a service.
    ReservedRange,
}

/// A resource in the inventory's terms. What a plan does not know yet is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub provider: Provider,
    pub kind: Kind,
    /// Spelt as the inventory spells it.
    pub id: Option<String>,
    /// The id of its network, or the network's name where the resource gives no more.
    pub parent: Option<String>,
    pub name: Option<String>,
    pub ranges: Vec<IpNet>,
}

/// Stands for any Azure type, which its attribute `type` names.
const AZAPI: &str = "azapi_resource";

/// Where an auto-mode network gets a subnetwork for each region.
const AUTO_MODE_RANGE: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(10, 128, 0, 0), 9));

const AWS_RANGES: &[&str] = &["cidr_block", "ipv6_cidr_block"];

/// Each type, with the attributes that hold its ranges.
const TYPES: &[(&str, Provider, Kind, &[&str])] = &[
    ("aws_vpc", Aws, Network, AWS_RANGES),
    ("aws_default_vpc", Aws, Network, AWS_RANGES),
    ("aws_subnet", Aws, Subnet, AWS_RANGES),
    ("aws_default_subnet", Aws, Subnet, AWS_RANGES),
    ("aws_vpc_ipv4_cidr_block_association", Aws, FurtherRange, &["cidr_block"]),
    ("aws_vpc_ipv6_cidr_block_association", Aws, FurtherRange, &["ipv6_cidr_block"]),
    ("awscc_ec2_vpc", Aws, Network, &["cidr_block"]),
    ("awscc_ec2_subnet", Aws, Subnet, &["cidr_block", "ipv_6_cidr_block"]),
    ("google_compute_network", Gcp, Network, &[]),
    ("google_compute_subnetwork", Gcp, Subnet, &["ip_cidr_range", "secondary_ip_range"]),
    ("google_compute_global_address", Gcp, ReservedRange, &["address", "prefix_length"]),
    ("azurerm_virtual_network", Azure, Network, &["address_space"]),
    ("azurerm_subnet", Azure, Subnet, &["address_prefixes"]),
    ("azurerm_virtual_hub", Azure, Hub, &["address_prefix"]),
];

const AZAPI_TYPES: &[(&str, Kind)] = &[
    ("Microsoft.Network/virtualNetworks", Network),
    ("Microsoft.Network/virtualNetworks/subnets", Subnet),
    ("Microsoft.Network/virtualHubs", Hub),
];

/// All that is kept of a resource's values. Other types use the same names for other things, so
/// a value of the wrong shape counts as absent, and is never quoted in an error.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attributes {
    id: Loose<String>,
    self_link: Loose<String>,
    name: Loose<String>,
    tags: Loose<NameTag>,
    #[serde(rename = "type")]
    arm_type: Loose<String>,

    vpc_id: Loose<String>,
    network: Loose<String>,
    virtual_network_name: Loose<String>,
    parent_id: Loose<String>,

    cidr_block: Loose<IpNet>,
    ipv6_cidr_block: Loose<IpNet>,
    ipv_6_cidr_block: Loose<IpNet>,
    ip_cidr_range: Loose<IpNet>,
    secondary_ip_range: Loose<Vec<SecondaryRange>>,
    address: Loose<IpAddr>,
    prefix_length: Loose<u8>,
    address_space: RangeList,
    address_prefixes: RangeList,
    address_prefix: Loose<IpNet>,
    body: Body,

    auto_create_subnetworks: Loose<bool>,
    subnet: Loose<Vec<InlineSubnet>>,
}

struct Loose<T>(Option<T>);

impl<T> Default for Loose<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(serde_json::from_value(Value::deserialize(deserializer)?).ok()))
    }
}

impl Loose<String> {
    /// Providers write an empty string for what is not set.
    fn text(&self) -> Option<&str> {
        self.0.as_deref().filter(|text| !text.is_empty())
    }
}

type RangeList = Loose<Vec<Loose<IpNet>>>;

impl RangeList {
    fn known(&self) -> Vec<IpNet> {
        self.0.iter().flatten().filter_map(|range| range.0).collect()
    }
}

#[derive(Deserialize)]
struct NameTag {
    #[serde(rename = "Name")]
    name: String,
}

#[derive(Deserialize)]
struct SecondaryRange {
    #[serde(default)]
    ip_cidr_range: Loose<IpNet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InlineSubnet {
    name: Loose<String>,
    address_prefixes: RangeList,
    /// Before version 4 of the provider.
    address_prefix: Loose<IpNet>,
}

/// What is kept of the request that `azapi_resource` sends.
#[derive(Default)]
struct Body {
    ranges: Vec<IpNet>,
    /// The name and the ranges of each.
    subnets: Vec<(Option<String>, Vec<IpNet>)>,
}

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        // A state wraps a value of no fixed type, and version 1 of the provider takes JSON text.
        let given = given.get("value").unwrap_or(&given);
        let decoded: Option<Value> =
            given.as_str().and_then(|text| serde_json::from_str(text).ok());
        let properties = &decoded.as_ref().unwrap_or(given)["properties"];
        let subnets = properties["subnets"].as_array().into_iter().flatten().map(|subnet| {
            (subnet["name"].as_str().map(str::to_owned), prefixes_in(&subnet["properties"]))
        });
        Ok(Self { ranges: prefixes_in(properties), subnets: subnets.collect() })
    }
}

fn prefixes_in(properties: &Value) -> Vec<IpNet> {
    let lists = [&properties["addressSpace"]["addressPrefixes"], &properties["addressPrefixes"]];
    let listed = lists.into_iter().filter_map(Value::as_array).flatten();
    let all = listed.chain([&properties["addressPrefix"]]);
    all.filter_map(|range| range.as_str()?.parse().ok()).collect()
}

impl Attributes {
    /// The block in which the cloud makes this network's subnets by itself.
    pub fn automatic_block(&self) -> Option<IpNet> {
        if self.auto_create_subnetworks.0 == Some(true) { Some(AUTO_MODE_RANGE) } else { None }
    }

    /// The subnets that a network's request has, and so its code.
    pub fn requested_subnets(&self, network: &Described) -> Vec<Described> {
        let subnets = self.body.subnets.iter();
        subnets.map(|(name, ranges)| network.subnet(name.as_deref(), ranges)).collect()
    }

    /// The subnets that a network lists. Its code may declare them, but the provider also fills the
    /// list with whatever it finds in the cloud.
    pub fn listed_subnets(&self, network: &Described) -> Vec<Described> {
        let described = |subnet: &InlineSubnet| {
            let mut ranges = subnet.address_prefixes.known();
            ranges.extend(subnet.address_prefix.0);
            network.subnet(subnet.name.text(), &ranges)
        };
        self.subnet.0.iter().flatten().map(described).collect()
    }

    fn ranges_in(&self, attribute: &str) -> Vec<IpNet> {
        match attribute {
            "cidr_block" => Vec::from_iter(self.cidr_block.0),
            "ipv6_cidr_block" => Vec::from_iter(self.ipv6_cidr_block.0),
            "ipv_6_cidr_block" => Vec::from_iter(self.ipv_6_cidr_block.0),
            "ip_cidr_range" => Vec::from_iter(self.ip_cidr_range.0),
            "secondary_ip_range" => {
                let secondary = self.secondary_ip_range.0.iter().flatten();
                secondary.filter_map(|range| range.ip_cidr_range.0).collect()
            }
            "address" => {
                let given = self.address.0.zip(self.prefix_length.0);
                Vec::from_iter(given.and_then(|(address, length)| IpNet::new(address, length).ok()))
            }
            "address_space" => self.address_space.known(),
            "address_prefixes" => self.address_prefixes.known(),
            "address_prefix" => Vec::from_iter(self.address_prefix.0),
            "body" => self.body.ranges.clone(),
            _ => Vec::new(),
        }
    }

    fn azapi_kind(&self) -> Option<Kind> {
        let name = self.arm_type.text()?.split('@').next()?;
        let found = AZAPI_TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, kind)| *kind)
    }
}

impl Described {
    /// A subnet that is written inside this network's resource.
    fn subnet(&self, name: Option<&str>, ranges: &[IpNet]) -> Self {
        let id = self.id.as_ref().zip(name).map(|(id, name)| format!("{id}/subnets/{name}"));
        let parent = self.id.as_ref().or(self.name.as_ref());
        Self {
            provider: self.provider,
            kind: Subnet,
            id: id.map(|id| spelt(self.provider, &id)),
            parent: parent.map(|parent| spelt(self.provider, parent)),
            name: name.map(str::to_owned),
            ranges: ranges.iter().map(IpNet::trunc).collect(),
        }
    }
}

/// The attributes that a type's ranges come from.
pub fn range_attributes(resource_type: &str) -> &'static [&'static str] {
    match TYPES.iter().find(|(name, ..)| *name == resource_type) {
        Some((.., attributes)) => attributes,
        None if resource_type == AZAPI => &["body"],
        None => &[],
    }
}

/// Whether `describe` can say anything of this type.
pub fn is_known(resource_type: &str) -> bool {
    resource_type == AZAPI || TYPES.iter().any(|(name, ..)| *name == resource_type)
}

/// `None` for whatever holds no address space.
pub fn describe(resource_type: &str, attributes: &Attributes) -> Option<Described> {
    let (provider, kind) = match TYPES.iter().find(|(name, ..)| *name == resource_type) {
        Some((_, provider, kind, _)) => (*provider, *kind),
        None if resource_type == AZAPI => (Azure, attributes.azapi_kind()?),
        None => return None,
    };
    // Without a length it is a single address, and most often a public one.
    if kind == ReservedRange && attributes.prefix_length.0.unwrap_or(0) == 0 {
        return None;
    }
    let id = attributes.self_link.text().or(attributes.id.text()).map(|id| spelt(provider, id));
    let parent = match (kind, provider) {
        (Network | Hub, _) => None,
        (_, Aws) => attributes.vpc_id.text(),
        (_, Gcp) => attributes.network.text(),
        (_, Azure) => {
            let in_id = id.as_deref().and_then(|id| id.rsplit_once("/subnets/"));
            let named = attributes.parent_id.text().or(attributes.virtual_network_name.text());
            in_id.map(|(network, _)| network).or(named)
        }
    };
    let parent = parent.map(|parent| spelt(provider, parent));
    let name = match provider {
        Aws => attributes.tags.0.as_ref().map(|tag| tag.name.clone()),
        Gcp | Azure => attributes.name.text().map(str::to_owned),
    };
    let ranges = range_attributes(resource_type).iter().flat_map(|name| attributes.ranges_in(name));
    let ranges = ranges.map(|range| range.trunc()).collect();
    Some(Described { provider, kind, id, parent, name, ranges })
}

/// An id as the inventory has it.
fn spelt(provider: Provider, id: &str) -> String {
    match provider {
        Aws => id.to_owned(),
        Gcp => id.find("projects/").map_or(id, |at| &id[at..]).to_owned(),
        Azure => id.to_ascii_lowercase(),
    }
}
