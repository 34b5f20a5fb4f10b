//! The tags that a claim or an import names.

use serde::Serialize;
use subnetctl_core::{CloudSettings, Invalid, Provider, Tags, tags};

use super::table::{Table, Value};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Labels {
    pub owner: Option<String>,
    pub env: Option<String>,
    pub tier: Option<String>,
    pub tags: Tags,
}

/// The tags that subnetctl goes by are not for anyone else to set.
pub fn check_settable(key: &str) -> Result<(), Invalid> {
    let is_marker = |provider: Provider| provider.rules().is_marker_key(&key.to_ascii_lowercase());
    if Provider::ALL.into_iter().any(is_marker) || tags::entry_subnet(key).is_some() {
        return Err(Invalid::hinted(format!("`{key}` is set by subnetctl alone"), "remove it"));
    }
    Ok(())
}

pub fn settable_tags(value: Value<'_>) -> Option<Tags> {
    let mut tags = value.tags()?;
    tags.retain(|key, _| value.check(check_settable(key)).is_some());
    Some(tags)
}

impl Labels {
    pub(super) fn read(table: &Table<'_>) -> Self {
        Self {
            owner: table.get("owner", Value::word),
            env: table.get("env", Value::word),
            tier: table.get("tier", Value::word),
            tags: table.get("tags", settable_tags).unwrap_or_default(),
        }
    }

    /// The tags under one cloud's keys. Fails where one key is given two values.
    pub fn on(&self, cloud: &CloudSettings) -> Result<Tags, String> {
        let (keys, rules) = (&cloud.tag_keys, cloud.provider.rules());
        let named = [(&keys.owner, &self.owner), (&keys.env, &self.env), (&keys.tier, &self.tier)];
        let named = named.into_iter().filter_map(|(keys, value)| keys.first().zip(value.as_ref()));
        let mut tags = Tags::new();
        for (key, value) in named.chain(&self.tags) {
            if let Some(other) = rules.tag(&tags, key).filter(|other| other != value) {
                return Err(format!("it sets `{key}` to both {other:?} and {value:?}; keep one"));
            }
            rules.set_tag(&mut tags, key, value);
        }
        Ok(tags)
    }
}
