//! Finds the networks and subnets in a state, or in `show -json` of one.
//!
//! Only networks and subnets are decoded, and everything else is stepped over. serde's errors quote
//! the value that they trip on, so their text is never passed on.

use ipnet::IpNet;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::error::Category;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::address;
use super::resources::Attributes;
use super::types::Kind;
use crate::support::error::{Error, Result};

/// What a further range of a network goes by among the managed resources.
pub fn range_id(network: &str, range: IpNet) -> String {
    format!("{network} {range}")
}

/// A network, a further range or a subnet that a state manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManagedResource {
    pub id: String,
    pub address: String,
    /// The subnets in this block come with the network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub automatic_block: Option<IpNet>,
    /// The ids of the subnets that the network lists, whether or not its code declares them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed_subnets: Vec<String>,
}

#[derive(Deserialize)]
struct StateDocument<'a> {
    version: Option<u64>,
    #[serde(borrow)]
    resources: Option<Vec<StoredResource<'a>>>,
    #[serde(borrow)]
    values: Option<ShownValues<'a>>,
    encrypted_data: Option<IgnoredAny>,
    planned_values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StoredResource<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    resource_type: String,
    name: String,
    #[serde(borrow)]
    instances: &'a RawValue,
}

#[derive(Deserialize)]
struct StoredInstance {
    #[serde(default)]
    index_key: Value,
    /// An instance that was last written by Terraform 0.11 has the flat form.
    #[serde(alias = "attributes_flat")]
    attributes: Map<String, Value>,
}

#[derive(Deserialize)]
struct ShownValues<'a> {
    #[serde(borrow)]
    root_module: ShownModule<'a>,
}

#[derive(Deserialize)]
struct ShownModule<'a> {
    #[serde(borrow, default)]
    resources: Vec<ShownResource<'a>>,
    #[serde(borrow, default)]
    child_modules: Vec<ShownModule<'a>>,
}

#[derive(Deserialize)]
struct ShownResource<'a> {
    address: String,
    mode: String,
    #[serde(rename = "type")]
    resource_type: String,
    #[serde(borrow)]
    values: Option<&'a RawValue>,
}

/// All that `show -json` prints of an empty state. Other commands' output starts the same way.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ShownEmpty {
    #[serde(rename = "format_version")]
    _format_version: String,
    #[serde(rename = "terraform_version")]
    _terraform_version: Option<String>,
}

/// An error holds nothing of the text.
pub fn parse(text: &str) -> Result<Vec<ManagedResource>> {
    let document: StateDocument<'_> = serde_json::from_str(text).map_err(|error| fault(&error))?;
    if document.encrypted_data.is_some() {
        let hint = "point `state` at what `tofu state pull` prints";
        return Err(Error::hinted("it is encrypted", hint));
    }
    if document.planned_values.is_some() {
        let hint = "run `show -json` without a plan file to get the state";
        return Err(Error::hinted("it is a plan", hint));
    }
    let mut found = Vec::new();
    match (document.version, document.resources, document.values) {
        (Some(4), Some(stored), _) => {
            stored.iter().try_for_each(|resource| add_stored(resource, &mut found))?;
        }
        (Some(version), ..) if version != 4 => {
            let hint = "point `state` at what `tofu show -json` prints";
            return Err(Error::hinted("it is not a state of version 4", hint));
        }
        (None, None, Some(values)) => add_shown(&values.root_module, &mut found)?,
        _ if serde_json::from_str::<ShownEmpty>(text).is_ok() => {}
        _ => return Err(not_a_state()),
    }
    Ok(found)
}

fn not_a_state() -> Error {
    Error::hinted(
        "it is neither a state nor `show -json` of one",
        "narrow `state` so that it names only states",
    )
}

fn fault(error: &serde_json::Error) -> Error {
    match error.classify() {
        Category::Data => not_a_state(),
        Category::Eof => Error::hinted("it is empty or cut short", "fetch it again"),
        Category::Syntax | Category::Io => {
            let cause = format!("it is not JSON at line {}", error.line());
            Error::hinted(cause, "check that it is a state")
        }
    }
}

fn decode<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T> {
    serde_json::from_str(raw.get()).map_err(|_| not_a_state())
}

/// A data source only looks at what something else manages.
fn is_wanted(mode: &str, resource_type: &str) -> bool {
    mode == "managed" && Attributes::may_manage(resource_type)
}

/// The network or subnet, and the subnets that are declared inside a network.
fn managed(resource_type: &str, address: &str, values: Map<String, Value>) -> Vec<ManagedResource> {
    let Some(attributes) = Attributes::new(resource_type, values.into()) else { return Vec::new() };
    let Some(resource) = attributes.describe() else { return Vec::new() };
    let plain = |id: String| ManagedResource {
        id,
        address: address.to_owned(),
        automatic_block: None,
        listed_subnets: Vec::new(),
    };
    let id = match (resource.kind, &resource.id, &resource.parent) {
        (Kind::Network | Kind::Subnet, Some(id), _) => id,
        (Kind::FurtherRange, _, Some(network)) => {
            return resource.ranges.iter().map(|range| plain(range_id(network, *range))).collect();
        }
        _ => return Vec::new(),
    };
    let mut own =
        ManagedResource { automatic_block: attributes.automatic_block(), ..plain(id.clone()) };
    let subnets = attributes.inline_subnets(&resource).into_iter().filter_map(|subnet| subnet.id);
    if attributes.is_request() {
        return [own].into_iter().chain(subnets.map(plain)).collect();
    }
    own.listed_subnets = subnets.collect();
    vec![own]
}

fn add_stored(resource: &StoredResource<'_>, found: &mut Vec<ManagedResource>) -> Result<()> {
    let StoredResource { module, mode, resource_type, name, instances } = resource;
    if !is_wanted(mode, resource_type) {
        return Ok(());
    }
    let module = module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
    for instance in decode::<Vec<StoredInstance>>(instances)? {
        let index = address::key(&instance.index_key);
        let address = format!("{module}{resource_type}.{name}{index}");
        found.extend(managed(resource_type, &address, instance.attributes));
    }
    Ok(())
}

fn add_shown(module: &ShownModule<'_>, found: &mut Vec<ManagedResource>) -> Result<()> {
    for resource in module.resources.iter().filter(|it| is_wanted(&it.mode, &it.resource_type)) {
        let values = decode(resource.values.ok_or_else(not_a_state)?)?;
        found.extend(managed(&resource.resource_type, &resource.address, values));
    }
    module.child_modules.iter().try_for_each(|child| add_shown(child, found))
}
