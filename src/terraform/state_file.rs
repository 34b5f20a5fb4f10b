//! Finds the networks and subnets in a state, or in `show -json` of one.
//!
//! The types below name all that is decoded, and everything else is stepped over. serde's errors
//! quote the value that they trip on, so their text is never passed on.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::resources::{self, Attributes, Described, Kind};

const NOT_A_STATE: &str =
    "it is neither a state nor `show -json` of one; narrow `state` so that it names only states";

/// A network or a subnet that a state manages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Managed {
    pub id: String,
    pub address: String,
}

#[derive(Deserialize)]
struct Document<'a> {
    version: Option<u64>,
    #[serde(borrow)]
    resources: Option<Vec<Stored<'a>>>,
    #[serde(borrow)]
    values: Option<Values<'a>>,
    encrypted_data: Option<IgnoredAny>,
    planned_values: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    resource_type: String,
    name: String,
    #[serde(borrow)]
    instances: &'a RawValue,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    /// An instance that was last written by Terraform 0.11 has the flat form.
    #[serde(alias = "attributes_flat")]
    attributes: Attributes,
}

#[derive(Deserialize)]
struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
}

#[derive(Deserialize)]
struct Module<'a> {
    #[serde(borrow, default)]
    resources: Vec<Shown<'a>>,
    #[serde(borrow, default)]
    child_modules: Vec<Module<'a>>,
}

#[derive(Deserialize)]
struct Shown<'a> {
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

/// An error is worded as "cause; way out", and holds nothing of the text.
pub fn parse(text: &str) -> Result<Vec<Managed>, String> {
    let document: Document<'_> = serde_json::from_str(text).map_err(|error| fault(&error))?;
    if document.encrypted_data.is_some() {
        return Err("it is encrypted; point `state` at what `tofu state pull` prints".into());
    }
    if document.planned_values.is_some() {
        return Err("it is a plan; run `show -json` without a plan file to get the state".into());
    }
    let mut found = Vec::new();
    match (document.version, document.resources, document.values) {
        (Some(4), Some(stored), _) => {
            stored.iter().try_for_each(|resource| add_stored(resource, &mut found))?;
        }
        (Some(version), ..) if version != 4 => {
            return Err("it is not a state of version 4; point `state` at what `tofu show -json` \
                        prints"
                .into());
        }
        (None, None, Some(values)) => add_shown(&values.root_module, &mut found)?,
        _ if serde_json::from_str::<ShownEmpty>(text).is_ok() => {}
        _ => return Err(NOT_A_STATE.into()),
    }
    Ok(found)
}

fn fault(error: &serde_json::Error) -> String {
    match error.classify() {
        Category::Data => NOT_A_STATE.into(),
        Category::Eof => "it is empty or cut short; fetch it again".into(),
        Category::Syntax | Category::Io => {
            format!("it is not JSON at line {}; check that it is a state", error.line())
        }
    }
}

fn decode<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, String> {
    serde_json::from_str(raw.get()).map_err(|_| NOT_A_STATE.to_owned())
}

/// A data source only looks at what something else manages.
fn is_wanted(mode: &str, resource_type: &str) -> bool {
    mode == "managed" && resources::is_known(resource_type)
}

fn id_of(resource_type: &str, attributes: &Attributes) -> Option<String> {
    match resources::describe(resource_type, attributes)? {
        Described { kind: Kind::Network | Kind::Subnet, id, .. } => id,
        _ => None,
    }
}

fn add_stored(resource: &Stored<'_>, found: &mut Vec<Managed>) -> Result<(), String> {
    let Stored { module, mode, resource_type, name, instances } = resource;
    if !is_wanted(mode, resource_type) {
        return Ok(());
    }
    let module = module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
    for instance in decode::<Vec<Instance>>(instances)? {
        let index = match instance.index_key {
            Some(key @ (Value::Number(_) | Value::String(_))) => format!("[{key}]"),
            _ => String::new(),
        };
        if let Some(id) = id_of(resource_type, &instance.attributes) {
            found.push(Managed { id, address: format!("{module}{resource_type}.{name}{index}") });
        }
    }
    Ok(())
}

fn add_shown(module: &Module<'_>, found: &mut Vec<Managed>) -> Result<(), String> {
    for resource in module.resources.iter().filter(|it| is_wanted(&it.mode, &it.resource_type)) {
        let attributes: Attributes = decode(resource.values.ok_or(NOT_A_STATE)?)?;
        if let Some(id) = id_of(&resource.resource_type, &attributes) {
            found.push(Managed { id, address: resource.address.clone() });
        }
    }
    module.child_modules.iter().try_for_each(|child| add_shown(child, found))
}
