//! A resource's values, read by its row of the table. Providers use one name for many things, so a
//! value of the wrong shape counts as absent, and is never quoted in an error.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use serde_json::Value;
use subnetctl_core::Provider::{self, Aws, Azure, Gcp};
use subnetctl_core::{Tags, tags};

use super::types::{Kind, ResourceType, cloud_of};

/// Each stands for any Azure type, which its attribute `type` names.
const AZAPI: &str = "azapi_resource";
pub const AZAPI_UPDATE: &str = "azapi_update_resource";

/// Where an auto-mode network gets a subnetwork for each region.
const AUTO_MODE_RANGE: IpNet = IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(10, 128, 0, 0), 9));

/// Google keeps this for the services of all clusters.
const SHARED_SERVICES_RANGE: IpNet =
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(34, 118, 224, 0), 20));

/// A resource in the inventory's terms. What a plan does not know yet is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Described {
    pub provider: Provider,
    pub kind: Kind,
    /// Spelt as the inventory spells it, as are all ids here.
    pub id: Option<String>,
    pub name: Option<String>,
    /// The claim that it says it is built for.
    pub marker: Option<String>,
    pub tags: Tags,
    /// The id or the name of its network, or of something in that network.
    pub parent: Option<String>,
    /// The other end of a connection.
    pub peer: Option<String>,
    pub ranges: Vec<IpNet>,
    /// Those of `ranges` that are to lie in a range that the network has set aside.
    pub drawn: Vec<IpNet>,
    /// The attribute by which it allows some overlaps.
    pub waiver: Option<&'static str>,
}

pub struct Attributes {
    provider: Provider,
    /// `None` for a type that is not in the table.
    pub row: Option<&'static ResourceType>,
    pub values: Value,
}

impl Attributes {
    /// `None` for a resource of no supported provider.
    pub fn new(resource_type: &str, mut values: Value) -> Option<Self> {
        let provider = cloud_of(resource_type)?;
        if ![AZAPI, AZAPI_UPDATE].contains(&resource_type) {
            return Some(Self { provider, row: ResourceType::named(resource_type), values });
        }
        if let Some(body) = values.get_mut("body") {
            // A state wraps a value of no fixed type, and version 1 of the provider takes JSON text.
            if let Some(inner) = body.get_mut("value") {
                *body = inner.take();
            }
            if let Some(decoded) = body.as_str().and_then(|it| serde_json::from_str(it).ok()) {
                *body = decoded;
            }
        }
        let row = text(&values["type"]).and_then(|it| ResourceType::named(it.split('@').next()?));
        Some(Self { provider, row, values })
    }

    /// Whether a resource of this type can be a network, a further range or a subnet of its state.
    pub fn may_manage(resource_type: &str) -> bool {
        let kind = ResourceType::named(resource_type).map(|row| row.kind);
        resource_type == AZAPI
            || matches!(kind, Some(Kind::Network | Kind::FurtherRange | Kind::Subnet))
    }

    /// `None` for whatever holds no address space and connects nothing.
    pub fn describe(&self) -> Option<Described> {
        let (row, values) = (self.row?, &self.values);
        if row.reads("address") && address_length(values).is_none() {
            return None;
        }
        let first = |paths: &[String]| {
            let mut given = paths.iter().flat_map(|path| at(values, path)).filter_map(text);
            given.next().map(|id| spelt(self.provider, id))
        };
        let id = ["self_link", "resource_id", "id"].iter().find_map(|key| text(&values[key]));
        let id = id.map(|id| spelt(self.provider, id)).or_else(|| self.id_by_parent());
        // An id says more than a network's name.
        let in_id = id.as_deref().filter(|_| self.provider == Azure && row.kind == Kind::Subnet);
        let in_id = in_id.and_then(|id| id.rsplit_once("/subnets/")).map(|(it, _)| it.to_owned());
        let name = match self.provider.rules().name_key {
            Some(key) => self.tag(key),
            None => text(&values["name"]),
        };
        Some(Described {
            provider: self.provider,
            kind: row.kind,
            name: name.map(str::to_owned),
            marker: self.marker(),
            tags: self.tags(),
            parent: in_id.or_else(|| first(&row.network)),
            peer: first(&row.peer),
            waiver: row
                .waivers
                .iter()
                .map(String::as_str)
                .find(|path| at(values, path).into_iter().any(Value::is_string)),
            id,
            ..ranges_in(values, row)
        })
    }

    fn id_by_parent(&self) -> Option<String> {
        let [parent, name, kind] = ["parent_id", "name", "type"].map(|it| text(&self.values[it]));
        let kind = kind?.split('@').next()?;
        let path = match kind.rsplit_once('/')? {
            (outer, inner) if outer.contains('/') => inner.to_owned(),
            _ => format!("providers/{kind}"),
        };
        Some(spelt(Azure, &format!("{}/{path}/{}", parent?, name?)))
    }

    /// Tags are a map, or a list of keys and values.
    fn tag(&self, key: &str) -> Option<&str> {
        let listed = at(&self.values, "tags").into_iter().find(|tag| tag["key"] == key);
        let in_map = || text(&self.values["tags"][key]).or(text(&self.values["tags_all"][key]));
        listed.map_or_else(in_map, |tag| text(&tag["value"]))
    }

    fn tags(&self) -> Tags {
        let maps = ["tags_all", "tags"].into_iter().filter_map(|it| self.values[it].as_object());
        let listed = at(&self.values, "tags").into_iter().filter_map(|tag| text(&tag["key"]));
        let keys = maps.flat_map(|map| map.keys().map(String::as_str)).chain(listed);
        keys.filter_map(|key| Some((key.to_owned(), self.tag(key)?.to_owned()))).collect()
    }

    fn marker(&self) -> Option<String> {
        let key = self.provider.rules().claim_key;
        let in_description = || tags::decode_pairs(text(&self.values["description"])?).remove(key);
        self.tag(key).map(str::to_owned).or_else(in_description)
    }

    /// The block in which the cloud makes this network's subnets by itself.
    pub fn automatic_block(&self) -> Option<IpNet> {
        (self.values["auto_create_subnetworks"] == true).then_some(AUTO_MODE_RANGE)
    }

    /// The subnets that are written inside a network.
    pub fn inline_subnets(&self, network: &Described) -> Vec<Described> {
        let Some(row) = self.row.and_then(|row| row.subnets.as_deref()) else { return Vec::new() };
        let describe = |subnet: &Value| {
            let name = text(&subnet["name"]);
            let id = network.id.as_ref().zip(name).map(|(id, it)| format!("{id}/subnets/{it}"));
            Described {
                provider: self.provider,
                kind: Kind::Subnet,
                id: id.map(|id| spelt(self.provider, &id)),
                name: name.map(str::to_owned),
                ..ranges_in(subnet, row)
            }
        };
        at(&self.values, &row.at).into_iter().filter(|it| it.is_object()).map(describe).collect()
    }

    /// Whether the inline subnets are those of a request, and so of the code. Otherwise the provider
    /// also fills the list with whatever it finds in the cloud.
    pub fn is_request(&self) -> bool {
        self.values.get("body").is_some()
    }
}

fn ranges_in(values: &Value, row: &ResourceType) -> Described {
    let (mut found, mut keys) = (Described::default(), HashMap::<IpNet, &str>::new());
    for path in row.range_paths() {
        let (outer, key) = path.rsplit_once('.').unwrap_or(("", path));
        for block in at(values, outer) {
            let is_drawn =
                key == "ip_allocation" || text(&block["reserved_internal_range"]).is_some();
            for given in at(block, key).into_iter().filter_map(text) {
                let range = match given.parse::<IpAddr>() {
                    Ok(address) => {
                        address_length(block).and_then(|it| IpNet::new(address, it).ok())
                    }
                    Err(_) => given.parse().ok(),
                };
                let Some(range) = range.map(|it| it.trunc()) else { continue };
                // Some types show one range twice, as `pod_cidr` and `pod_cidrs`.
                let is_alias = |other: &str| {
                    other != key && (key.starts_with(other) || other.starts_with(key))
                };
                if range != SHARED_SERVICES_RANGE && !keys.insert(range, key).is_some_and(is_alias)
                {
                    found.ranges.push(range);
                    found.drawn.extend(is_drawn.then_some(range));
                }
            }
        }
    }
    found
}

/// Any other address is a public one, or lies in a subnet.
fn address_length(address: &Value) -> Option<u8> {
    let length = address["prefix_length"].as_u64().and_then(|it| u8::try_from(it).ok());
    let is_endpoint = address["purpose"] == "PRIVATE_SERVICE_CONNECT";
    let is_public = address["address_type"] == "EXTERNAL";
    length.filter(|it| *it > 0 && !is_public).or(is_endpoint.then_some(32))
}

/// The values at a path, through any lists on the way and at its end.
pub fn at<'v>(value: &'v Value, path: &str) -> Vec<&'v Value> {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| at(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        _ => value.get(key).map(|inner| at(inner, rest)).unwrap_or_default(),
    }
}

/// Providers write an empty string for what is not set.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// An id as the inventory has it, from a URL or an ARN too.
fn spelt(provider: Provider, id: &str) -> String {
    match provider {
        Aws => id.rsplit('/').next().unwrap_or(id).to_owned(),
        Gcp => id.find("projects/").map_or(id, |at| &id[at..]).to_owned(),
        Azure => id.to_ascii_lowercase(),
    }
}
