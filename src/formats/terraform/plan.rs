//! Reads `tofu show -json` of a plan. A plan holds secrets, so only addresses, ids and ranges are
//! kept, and no error quotes from it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use subnetctl_core::{Provider, tags};

use super::place::{Located, Placement, ProviderBlock};
use super::resources::{Attributes, Described, describe, is_known, range_attributes};
use crate::support::error::{Error, Result};
use crate::support::{files, text};

const MAX_MIB: u64 = 512;
/// The keys that lead to a range inside a nested attribute.
const NESTED_RANGE_KEYS: &[&str] =
    &["ip_cidr_range", "properties", "addressSpace", "addressPrefix", "addressPrefixes", "subnets"];

/// What a plan does to one resource that holds address space. A replacement destroys and creates.
#[derive(Debug)]
pub struct ResourceChange {
    pub address: String,
    pub module: Option<String>,
    pub creates: bool,
    pub destroys: bool,
    /// `None` too where Terraform only forgets the resource, which then stays as it is.
    pub before: Option<Described>,
    pub after: Option<Described>,
    /// It gets a range that `after` lacks, because that is not known until the apply.
    pub has_unknown_range: bool,
    /// The claim that it says it is built for.
    pub marker: Option<String>,
    pub place: Placement,
}

#[derive(Deserialize)]
struct Document<'a> {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    #[serde(borrow)]
    resource_changes: Option<Vec<ChangeRecord<'a>>>,
    #[serde(default)]
    configuration: Configuration,
    #[serde(default)]
    errored: bool,
}

#[derive(Deserialize)]
struct ChangeRecord<'a> {
    address: String,
    module_address: Option<String>,
    mode: Option<String>,
    #[serde(rename = "type")]
    resource_type: String,
    #[serde(borrow)]
    change: Values<'a>,
}

/// The values stay text until the type is known to hold address space.
#[derive(Deserialize)]
struct Values<'a> {
    actions: Vec<String>,
    #[serde(borrow)]
    before: Option<&'a RawValue>,
    #[serde(borrow)]
    after: Option<&'a RawValue>,
    #[serde(borrow)]
    after_unknown: Option<&'a RawValue>,
}

/// The attributes that say whose a resource is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Marks {
    tags: Value,
    description: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    provider_config: HashMap<String, ProviderBlock>,
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<ResourceBlock>,
    module_calls: BTreeMap<String, ModuleCall>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ModuleCall {
    module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourceBlock {
    address: String,
    provider_config_key: String,
    expressions: BTreeMap<String, IgnoredAny>,
}

/// The code's resource blocks, by addresses such as `module.vpc.aws_subnet.private`.
type Blocks<'a> = HashMap<String, &'a ResourceBlock>;

pub fn read(path: &Path) -> Result<Vec<ResourceChange>> {
    let text = text::decode(files::read_bytes(path, MAX_MIB)?).unwrap_or_default();
    parse(&text).map_err(|fault| {
        Error::hinted(
            format!("{} {fault}", path.display()),
            "run `tofu plan -out tfplan`, and give what `tofu show -json tfplan` prints",
        )
    })
}

/// Fails with what is wrong with the text, as the end of a sentence.
pub fn parse(text: &str) -> Result<Vec<ResourceChange>, &'static str> {
    const NOT_A_PLAN: &str = "is not a Terraform plan in JSON";
    let document: Document<'_> = serde_json::from_str(text).map_err(|_| NOT_A_PLAN)?;
    if document.planned_values.is_none() && document.resource_changes.is_none() {
        return Err("is JSON but no Terraform plan; it may be a state, or encrypted");
    }
    let major = document.format_version.as_deref().and_then(|version| version.split('.').next());
    if !matches!(major, None | Some("0" | "1")) {
        return Err("has a format that is newer than this subnetctl reads");
    }
    if document.errored {
        return Err("is of a plan that failed, and so lacks changes");
    }
    let mut blocks = Blocks::new();
    document.configuration.root_module.collect("", &mut blocks);
    let providers = &document.configuration.provider_config;
    let mut changes = Vec::new();
    for resource in document.resource_changes.unwrap_or_default() {
        if resource.mode.as_deref() != Some("data") && is_known(&resource.resource_type) {
            let block = blocks.get(&without_keys(&resource.address)).copied();
            let provider = block.and_then(|block| providers.get(&block.provider_config_key));
            changes.extend(resource.into_changes(block, provider).map_err(|_| NOT_A_PLAN)?);
        }
    }
    Ok(changes)
}

impl ChangeRecord<'_> {
    /// The resource's own, then those of the subnets that are written inside it.
    fn into_changes(
        self,
        block: Option<&ResourceBlock>,
        provider: Option<&ProviderBlock>,
    ) -> serde_json::Result<Vec<ResourceChange>> {
        let does = |action: &str| self.change.actions.iter().any(|it| it == action);
        let (creates, destroys) = (does("create"), does("delete"));
        if !creates && !destroys && !does("update") {
            return Ok(Vec::new());
        }
        let before = if does("forget") { None } else { self.change.before };
        let (before, subnets_before) = self.described(typed(before)?.as_ref());
        let values: Option<Attributes> = typed(self.change.after)?;
        let (after, subnets_after) = self.described(values.as_ref());
        let marks: Marks = typed(self.change.after)?.unwrap_or_default();
        let located: Located = typed(self.change.after)?.unwrap_or_default();
        let unknown: Value = typed(self.change.after_unknown)?.unwrap_or_default();

        let attributes = range_attributes(&self.resource_type);
        let is_written = |name: &str| block.is_some_and(|it| it.expressions.contains_key(name));
        let has_none = after.as_ref().is_some_and(|it| it.ranges.is_empty());
        let is_unknown = |name: &&str| match &unknown[*name] {
            // Providers also report an optional range that nobody asked for as unknown.
            Value::Bool(true) => has_none || is_written(name),
            nested => holds_unknown_range(nested),
        };
        let lacks_all = creates && has_none && !attributes.is_empty();
        let lacks_subnets = unknown["subnet"] == true;
        // The cloud chooses the ranges of the subnets that it makes by itself.
        let is_automatic = creates && values.is_some_and(|it| it.automatic_block().is_some());
        let has_unknown_range = lacks_all
            || is_automatic
            || attributes.iter().any(is_unknown)
            || (lacks_subnets && is_written("subnet"));
        let change = ResourceChange {
            marker: after.as_ref().and_then(|it| marks.marker(it.provider)),
            place: Placement::new(&located, provider, is_written),
            address: self.address,
            module: self.module_address,
            creates,
            destroys,
            before,
            after,
            has_unknown_range,
        };
        // A network that goes takes its subnets along, and an unknown list may keep them all.
        let subnets_before = if destroys || lacks_subnets { Vec::new() } else { subnets_before };
        let inline = change.of_subnets(subnets_before, subnets_after);
        Ok([change].into_iter().chain(inline).collect())
    }

    /// The resource, and the subnets that are written inside it.
    fn described(&self, values: Option<&Attributes>) -> (Option<Described>, Vec<Described>) {
        if let Some(values) = values
            && let Some(resource) = describe(&self.resource_type, values)
        {
            let mut subnets = values.listed_subnets(&resource);
            subnets.extend(values.requested_subnets(&resource));
            return (Some(resource), subnets);
        }
        (None, Vec::new())
    }
}

impl ResourceChange {
    /// What this change of a network does to the subnets that are written inside it.
    fn of_subnets(&self, mut before: Vec<Described>, after: Vec<Described>) -> Vec<Self> {
        let change = |before: Option<Described>, after: Option<Described>| {
            let name = after.as_ref().or(before.as_ref()).and_then(|it| it.name.as_deref());
            Self {
                address: format!("{}.subnet[{:?}]", self.address, name.unwrap_or_default()),
                module: self.module.clone(),
                creates: before.is_none(),
                destroys: after.is_none(),
                has_unknown_range: after.as_ref().is_some_and(|it| it.ranges.is_empty()),
                marker: None,
                place: self.place.clone(),
                before,
                after,
            }
        };
        let mut changes = Vec::new();
        for subnet in after {
            let at = before.iter().position(|it| it.id == subnet.id);
            changes.push(change(at.map(|at| before.remove(at)), Some(subnet)));
        }
        changes.extend(before.into_iter().map(|gone| change(Some(gone), None)));
        changes
    }
}

fn typed<'a, T: Deserialize<'a>>(values: Option<&'a RawValue>) -> serde_json::Result<Option<T>> {
    values.map(|values| serde_json::from_str(values.get())).transpose()
}

fn holds_unknown_range(unknown: &Value) -> bool {
    match unknown {
        Value::Bool(is_unknown) => *is_unknown,
        Value::Array(items) => items.iter().any(holds_unknown_range),
        Value::Object(_) => NESTED_RANGE_KEYS.iter().any(|key| holds_unknown_range(&unknown[*key])),
        Value::Null | Value::Number(_) | Value::String(_) => false,
    }
}

impl Marks {
    /// It is in a map of tags, in a list of them, or in the description.
    fn marker(&self, provider: Provider) -> Option<String> {
        let key = provider.rules().claim_key;
        let listed = self.tags.as_array().and_then(|all| all.iter().find(|tag| tag["key"] == key));
        match listed.map_or(&self.tags[key], |tag| &tag["value"]).as_str() {
            Some(marker) => Some(marker.into()),
            None => tags::decode_pairs(self.description.as_str()?).remove(key),
        }
    }
}

impl Module {
    fn collect<'a>(&'a self, path: &str, blocks: &mut Blocks<'a>) {
        blocks.extend(self.resources.iter().map(|it| (format!("{path}{}", it.address), it)));
        for (name, call) in &self.module_calls {
            call.module.collect(&format!("{path}module.{name}."), blocks);
        }
    }
}

/// The block that an address is an instance of: `module.a["x"].aws_subnet.b[0]` gives
/// `module.a.aws_subnet.b`.
pub fn without_keys(address: &str) -> String {
    let (mut bare, mut in_key, mut in_text) = (String::new(), false, false);
    let mut chars = address.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if in_text => _ = chars.next(),
            '"' if in_key => in_text = !in_text,
            '[' | ']' if !in_text => in_key = c == '[',
            _ if !in_key => bare.push(c),
            _ => {}
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_taken_out_of_an_address() {
        assert_eq!(without_keys("aws_vpc.main"), "aws_vpc.main");
        let address = r#"module.a["x.y]\"["].aws_subnet.b[0]"#;
        assert_eq!(without_keys(address), "module.a.aws_subnet.b");
    }

    #[test]
    fn what_is_no_whole_plan_is_refused_and_not_quoted() {
        for text in [
            "PK\u{3}\u{4}hunter2",
            r#"{"version": 4, "resources": []}"#,
            r#"{"format_version": "1.0", "values": {}}"#,
            r#"{"encrypted_data": "hunter2"}"#,
            r#"{"resource_changes": "hunter2"}"#,
            r#"{"format_version": "2.0", "planned_values": {}}"#,
            r#"{"planned_values": {}, "errored": true}"#,
        ] {
            assert!(!parse(text).unwrap_err().contains("hunter2"), "{text}");
        }
        assert!(parse(r#"{"format_version": "1.2", "planned_values": {}}"#).unwrap().is_empty());
    }

    #[test]
    fn an_optional_range_is_unknown_only_if_the_code_sets_it() {
        for (attribute, expected) in [("ipv6_cidr_block", true), ("vpc_id", false)] {
            let block = json!({"address": "aws_subnet.a", "expressions": {attribute: {}}});
            let plan = json!({
                "resource_changes": [{
                    "address": "module.net[0].aws_subnet.a[1]",
                    "type": "aws_subnet",
                    "change": {
                        "actions": ["create"],
                        "before": null,
                        "after": {"cidr_block": "10.0.0.0/24"},
                        "after_unknown": {"ipv6_cidr_block": true},
                    },
                }],
                "configuration": {
                    "root_module": {"module_calls": {"net": {"module": {"resources": [block]}}}},
                },
            });
            assert_eq!(parse(&plan.to_string()).unwrap()[0].has_unknown_range, expected);
        }
    }
}
