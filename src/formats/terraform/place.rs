//! Where a planned resource will be, as far as its values and its provider's block say.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub account: Option<String>,
    pub region: Option<String>,
    pub zone: Option<String>,
    pub zone_id: Option<String>,
    pub resource_group: Option<String>,
}

/// A resource's attributes that tell. A value of another shape counts as absent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Located {
    project: Value,
    parent_id: Value,
    resource_group_name: Value,
    region: Value,
    location: Value,
    availability_zone: Value,
    availability_zone_id: Value,
}

/// A provider's block can hold keys and passwords, so only these settings are decoded.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ProviderBlock {
    expressions: ProviderSettings,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderSettings {
    region: Value,
    project: Value,
    subscription_id: Value,
    allowed_account_ids: Value,
    assume_role: Value,
}

impl Placement {
    /// `is_written` tells whether the resource's code sets an attribute. If it does, the provider's
    /// setting does not apply, even while the value is unknown.
    pub(super) fn new(
        resource: &Located,
        provider: Option<&ProviderBlock>,
        is_written: impl Fn(&str) -> bool,
    ) -> Self {
        let settings_for = |attribute: &str| {
            if is_written(attribute) { None } else { provider.map(|it| &it.expressions) }
        };
        let subscription = text(&resource.parent_id).and_then(|id| id.split('/').nth(2));
        let account = text(&resource.project).or(subscription);
        let account = account.or_else(|| settings_for("project")?.account());
        let region = text(&resource.region).or(text(&resource.location));
        let region = region.or_else(|| constant(&settings_for("region")?.region));
        Self {
            account: account.map(str::to_ascii_lowercase),
            region: region.map(region_name),
            zone: text(&resource.availability_zone).map(str::to_owned),
            zone_id: text(&resource.availability_zone_id).map(str::to_owned),
            resource_group: text(&resource.resource_group_name).map(str::to_ascii_lowercase),
        }
    }
}

impl ProviderSettings {
    fn account(&self) -> Option<&str> {
        let allowed = match self.allowed_account_ids["constant_value"].as_array() {
            Some(ids) if ids.len() == 1 => text(&ids[0]),
            _ => None,
        };
        // Of a chain of roles, the last one makes the calls.
        let role = self.assume_role.as_array().and_then(|chain| chain.last());
        let of_role = role.and_then(|role| constant(&role["role_arn"])?.split(':').nth(4));
        constant(&self.project).or(constant(&self.subscription_id)).or(of_role).or(allowed)
    }
}

/// Google Cloud also takes a region's URL, and Azure a title such as `West Europe`.
pub fn region_name(given: &str) -> String {
    given.rsplit('/').next().unwrap_or(given).to_ascii_lowercase().replace(' ', "")
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A plan gives the value of a provider's setting only where the code spells it out.
fn constant(expression: &Value) -> Option<&str> {
    text(&expression["constant_value"])
}
