//! A resource's tags as a claim gives them. Terraform removes those that it is not handed.

use subnetctl_core::{CloudSettings, Tags};

use super::names::is_word;
use crate::inventory::Resource;
use crate::scope::check_settable;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    pub owner: Option<String>,
    pub env: Option<String>,
    pub tier: Option<String>,
    pub tags: Tags,
}

impl Labels {
    /// With `is_named`, the claim's `names` has the name, and so its tags need not.
    pub(super) fn of(resource: Resource<'_>, cloud: &CloudSettings, is_named: bool) -> Self {
        let rules = cloud.provider.rules();
        let mut tags = resource.tags().cloned().unwrap_or_default();
        tags.retain(|key, _| {
            !resource.inherited_tags().contains(key)
                && !key.starts_with("aws:")
                && check_settable(key).is_ok()
        });
        if is_named && let Some(key) = rules.name_key {
            tags.remove(key);
        }
        let mut lift = |value: &Option<String>, keys: &[String]| -> Option<String> {
            let value = value.as_deref().filter(|value| is_word(value))?;
            let written = keys.first()?;
            tags.retain(|key, _| !rules.same(key, written));
            Some(value.to_owned())
        };
        // What a rule says of a resource stays a rule, and becomes no tag.
        let tagged = |keys: &[String]| cloud.first_value(resource.tags()?, keys).map(str::to_owned);
        let keys = &cloud.tag_keys;
        let [owner, env, tier] =
            [&keys.owner, &keys.env, &keys.tier].map(|it| lift(&tagged(it), it));
        Self { owner, env, tier, tags }
    }

    pub(super) fn keep_shared_with(&mut self, other: &Self) {
        self.owner.take_if(|owner| other.owner.as_ref() != Some(owner));
        self.env.take_if(|env| other.env.as_ref() != Some(env));
        self.tier.take_if(|tier| other.tier.as_ref() != Some(tier));
        self.tags.retain(|key, value| other.tags.get(key) == Some(value));
    }
}
