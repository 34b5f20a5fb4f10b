//! Imports, and the tags that a claim or an import names.

use std::sync::Arc;

use serde::Serialize;
use subnetctl_core::{CloudSettings, Invalid, Provider, Tags, tags};

use super::{Limits, Subject};

/// An import is serialized only to be fingerprinted.
#[derive(Clone, Debug, Serialize)]
pub struct Import {
    pub resource: String,
    pub labels: DeclaredTags,
    pub requested_by: Option<String>,
    pub dry_run: bool,
    pub limits: Option<Arc<Limits>>,
}

impl Import {
    pub fn subject(&self) -> Subject {
        Subject::Import(self.resource.clone())
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct DeclaredTags {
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

impl DeclaredTags {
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
