//! The rules of the auto-import policy. They never guess: what they do not settle stays unowned.

use subnetctl_core::{CloudSettings, Creator, Tags};

use crate::formats::terraform::Tool;
use crate::inventory::AccountNames;
use crate::scope::{AutoImport, Skip};

/// What the rules make of one resource.
#[derive(Debug, PartialEq)]
pub enum Ruling {
    Skip(String),
    /// The required tags that stay unresolved.
    NoOwner(Vec<String>),
    /// It seems to have a tag already, under a key that is not read.
    KeyCase(String),
    Tag {
        tags: Tags,
        rule: String,
    },
}

/// A resource that is unmanaged or has no owner.
pub struct Unowned<'a> {
    pub cloud: &'a CloudSettings,
    pub account: &'a str,
    pub account_names: &'a AccountNames,
    pub held: &'a Tags,
    /// The tool that could undo a tag on it.
    pub keeper: Option<Tool>,
    pub has_owner_by_rule: bool,
    /// Its network's tags as this plan leaves them, and whether other accounts use that network.
    pub network: Option<(&'a Tags, bool)>,
}

impl Skip {
    fn matches(&self, candidate: &Unowned<'_>, creator: Option<&Creator>) -> bool {
        let rules = candidate.cloud.provider.rules();
        let has_tag = |key: &String| {
            let held = rules.tag(candidate.held, key);
            held.is_some() && (self.tag_value.is_none() || self.tag_value.as_deref() == held)
        };
        let made_by = |prefix: &String| creator.is_some_and(|creator| creator.starts_with(prefix));
        self.tag_key.as_ref().is_none_or(has_tag)
            && self.principal_prefix.as_ref().is_none_or(made_by)
    }
}

/// Describes a tag that would stand for `name` if the case of its key were ignored.
pub fn key_in_other_case(cloud: &CloudSettings, held: &Tags, name: &String) -> Option<String> {
    let keys = cloud.keys_like(name);
    if cloud.first_value(held, keys).is_some() {
        return None;
    }
    held.iter().filter(|(_, value)| !value.trim().is_empty()).find_map(|(key, value)| {
        let read = keys.iter().find(|read| read.eq_ignore_ascii_case(key))?;
        Some(format!(
            "{key}={value}, whose key differs from {read} only in case; rename that tag, or for \
             an owner, env or tier add its key to `tag_keys`"
        ))
    })
}

impl AutoImport {
    pub(super) fn needs_creator(&self) -> bool {
        self.skip_terraform
            || self.skip_unknown_creator
            || !self.from_creator.is_empty()
            || self.skip.iter().any(|skip| skip.principal_prefix.is_some())
    }

    /// Without a creator, this gives what the tags alone settle.
    pub(super) fn reason_to_skip(
        &self,
        candidate: &Unowned<'_>,
        creator: Option<&Creator>,
    ) -> Option<String> {
        if let Some(at) = self.skip.iter().position(|skip| skip.matches(candidate, creator)) {
            return Some(format!("skip rule {}", at + 1));
        }
        // A tag would overrule the owner that a person has stated.
        if candidate.has_owner_by_rule {
            return Some("[[owners]] gives its owner".into());
        }
        if !self.skip_terraform {
            return None;
        }
        Some(match candidate.keeper.or(creator.and_then(Tool::of_creator))? {
            Tool::Terraform => "Terraform or OpenTofu manages it".into(),
            tool => format!("{} manages it", tool.title()),
        })
    }

    pub(super) fn rule_on(&self, candidate: &Unowned<'_>, creator: Option<&Creator>) -> Ruling {
        if let Some(reason) = self.reason_to_skip(candidate, creator) {
            return Ruling::Skip(reason);
        }
        if creator.is_none() && self.skip_unknown_creator {
            return Ruling::Skip("its creator is unknown".into());
        }
        let Unowned { cloud, held, .. } = *candidate;
        let mut after = held.clone();
        let mut tags = Tags::new();
        let mut rules_used = Vec::new();
        for (rule, offered) in self.sources(candidate, creator) {
            for (name, value) in offered {
                let keys = cloud.keys_like(&name);
                if cloud.first_value(&after, keys).is_none() && !value.trim().is_empty() {
                    cloud.provider.rules().set_tag(&mut after, &keys[0], &value);
                    tags.insert(keys[0].clone(), value);
                    rules_used.push(rule.clone());
                }
            }
        }
        let mut needed = tags.keys().chain(&self.required_tags);
        if let Some(fault) = needed.find_map(|name| key_in_other_case(cloud, held, name)) {
            return Ruling::KeyCase(format!("it has {fault}"));
        }
        let is_unresolved =
            |name: &&String| cloud.first_value(&after, cloud.keys_like(name)).is_none();
        let unresolved: Vec<_> = self.required_tags.iter().filter(is_unresolved).cloned().collect();
        if !unresolved.is_empty() {
            return Ruling::NoOwner(unresolved);
        }
        for (key, value) in &cloud.select {
            match cloud.provider.rules().tag(&after, key) {
                None | Some("") => _ = tags.insert(key.clone(), value.clone()),
                Some(held) if held == value => {}
                Some(held) => return Ruling::Skip(format!("it has {key}={held}")),
            }
        }
        rules_used.dedup();
        match (tags.is_empty(), rules_used.is_empty()) {
            (true, _) => Ruling::Skip("no rule has a tag for it".into()),
            (false, true) => Ruling::Tag { tags, rule: "its own tags".into() },
            (false, false) => Ruling::Tag { tags, rule: rules_used.join(", ") },
        }
    }

    /// The rules that offer tags, in the order in which they win.
    fn sources(&self, candidate: &Unowned<'_>, creator: Option<&Creator>) -> Vec<(String, Tags)> {
        let cloud = candidate.cloud;
        let by_creator = self
            .from_creator
            .iter()
            .filter(|(prefix, _)| creator.is_some_and(|it| it.starts_with(prefix)));
        let inherited = candidate.network.map(|(network_tags, shared)| {
            let passed_on = self
                .inherit_from_network
                .iter()
                .filter(|name| !shared || cloud.keys_like(name) != cloud.tag_keys.owner);
            let with_value = |name: &String| {
                Some((name.clone(), cloud.first_value(network_tags, cloud.keys_like(name))?.into()))
            };
            let mut tags: Tags = passed_on.filter_map(with_value).collect();
            tags.retain(|key, _| !cloud.provider.rules().is_marker_key(key));
            ("inherit_from_network".to_owned(), tags)
        });
        let defaults = self
            .account_defaults
            .iter()
            .filter(|(account, _)| candidate.account_names.resolve(account) == candidate.account);
        (by_creator.map(|(prefix, tags)| (format!("from_creator {prefix}"), tags.clone())))
            .chain(inherited)
            .chain(
                defaults
                    .map(|(account, tags)| (format!("account_defaults {account}"), tags.clone())),
            )
            .collect()
    }
}
