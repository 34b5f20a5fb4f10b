//! The auto-import policy. It never guesses: what its rules do not settle stays unowned.

use std::collections::HashSet;

use subnetctl_core::{CloudSettings, Creator, Tags};

use super::action::additions;
use super::imports::in_words;
use super::{
    Attempt, Decision, Draft, Inputs, Operation, Planner, Question, Reason, Tagging, Verdict,
};
use crate::formats::terraform::Tool;
use crate::inventory::{AccountNames, NetworkRow, Resource, TargetState};
use crate::ledger::Purpose;
use crate::scope::{AutoImport, AutoImportMode, Skip, Subject};

/// What the rules make of one resource.
#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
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
pub(super) struct Candidate<'a> {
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
    fn matches(&self, candidate: &Candidate<'_>, creator: Option<&Creator>) -> bool {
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
fn key_in_other_case(cloud: &CloudSettings, held: &Tags, name: &String) -> Option<String> {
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
    fn needs_creator(&self) -> bool {
        self.skip_terraform
            || self.skip_unknown_creator
            || !self.from_creator.is_empty()
            || self.skip.iter().any(|skip| skip.principal_prefix.is_some())
    }

    /// Without a creator, this gives what the tags alone settle.
    fn reason_to_skip(
        &self,
        candidate: &Candidate<'_>,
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

    pub(super) fn rule_on(&self, candidate: &Candidate<'_>, creator: Option<&Creator>) -> Ruling {
        if let Some(reason) = self.reason_to_skip(candidate, creator) {
            return Ruling::Skip(reason);
        }
        if creator.is_none() && self.skip_unknown_creator {
            return Ruling::Skip("its creator is unknown".into());
        }
        let Candidate { cloud, held, .. } = *candidate;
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
    fn sources(&self, candidate: &Candidate<'_>, creator: Option<&Creator>) -> Vec<(String, Tags)> {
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

impl<'a> Planner<'a> {
    pub(super) fn auto_import(&mut self) {
        let Inputs { scope, inventory, ledger, .. } = self.inputs;
        if scope.auto_import.mode == AutoImportMode::Off {
            return;
        }
        self.warn_of_unknown_accounts();
        for (account, _) in &scope.auto_import.account_defaults {
            if let Err(cause) = inventory.require_one_account(account) {
                self.settle(&Subject::Policy, None, Err(Reason::Ambiguous.because(cause)));
            }
        }
        let imported = scope.imports.iter().flat_map(|import| self.index.named(&import.resource));
        let imported: HashSet<_> = imported.map(Resource::id).collect();
        let built = ledger
            .entries()
            .filter(|entry| entry.is_subnet() || matches!(entry.purpose, Purpose::Network { .. }));
        let built = built.filter_map(|entry| self.taken.built().resource_of(entry));
        let claimed: HashSet<_> = built.map(Resource::id).collect();
        let has_a_claim = |resource: Resource<'_>| {
            resource.subnet().is_some_and(|subnet| subnet.claim.is_some())
                || claimed.contains(resource.id())
        };
        // Networks come first, so that their subnets inherit what they are given.
        for resource in inventory.resources() {
            let is_spoken_for = imported.contains(resource.id()) || has_a_claim(resource);
            let is_fresh = inventory.target(&resource.target()).is_some_and(|state| state.is_ok());
            if let Some(held) = resource.tags()
                && resource.needs_owner()
                && is_fresh
                && !is_spoken_for
            {
                self.decide(resource, held);
            }
        }
    }

    fn warn_of_unknown_accounts(&mut self) {
        let Inputs { scope, inventory, accounts, .. } = self.inputs;
        let mut draft = Draft::default();
        for (account, _) in &scope.auto_import.account_defaults {
            // An organization that could not be listed may have it.
            let could_have_it = |state: &TargetState| state.could_hold(Some(account), None);
            let id = inventory.account_names.resolve(account);
            if accounts.get(id).is_none()
                && inventory.require_one_account(account).is_ok()
                && !inventory.targets.iter().any(could_have_it)
            {
                let message = format!(
                    "`account_defaults` names {account}, which is not in the scope; correct the \
                     id, or remove the entry"
                );
                draft.warn(Reason::UnknownAccount, message);
            }
        }
        self.settle(&Subject::Policy, None, Ok(draft));
    }

    fn decide(&mut self, resource: Resource<'a>, held: &Tags) {
        let Inputs { scope, inventory, facts, .. } = self.inputs;
        let network = resource.subnet().and_then(|subnet| inventory.network(&subnet.network_id));
        let tags_of = |network: &NetworkRow| {
            Some(self.tags_so_far(&Draft::default(), &network.id, network.tags.as_ref()?))
        };
        let network_tags = network.and_then(tags_of);
        let candidate = Candidate {
            cloud: scope.cloud(resource.provider()),
            account: resource.account(),
            account_names: &inventory.account_names,
            held,
            keeper: inventory.keeper_of_tags(resource),
            has_owner_by_rule: resource.ownership().is_by_rule(),
            network: network_tags.as_ref().zip(network.map(|network| network.shared)),
        };
        let policy = &scope.auto_import;
        let creator = facts.creators.of(resource.id());
        let mut decision = Decision {
            resource_id: resource.id().into(),
            kind: resource.kind().into(),
            name: resource.name().map(Into::into),
            cidrs: resource.cidrs().to_vec(),
            in_default_network: resource.network().or(network).is_some_and(|it| it.is_default),
            provider: resource.provider(),
            account: resource.account().into(),
            region: resource.region().into(),
            result: Verdict::Deferred,
            rule: String::new(),
            creator: creator.flatten().map(|creator| creator.principal.clone()),
            tags: Tags::new(),
        };
        let must_look_up = creator.is_none()
            && policy.needs_creator()
            && policy.reason_to_skip(&candidate, None).is_none();
        let target = resource.target();
        let lookup = must_look_up.then(|| {
            self.ask(Question::Creators(target.clone()), facts.creator_lookups.get(&target))
        });
        let mut draft = Draft::default();
        let mut unknown = lookup.and_then(Result::err).map(|failure| failure.message);
        if unknown.is_none() && policy.reason_to_skip(&candidate, creator.flatten()).is_none() {
            unknown = match inventory.unreadable_state() {
                Some(state) => Some(format!("{} could not be read, and may hold it", state.source)),
                None => self.unknown_inheritance(resource, network),
            };
        }
        if let Some(unknown) = unknown {
            draft.warnings.push((
                Reason::TargetUnreadable,
                format!("it is left untouched, because {unknown}"),
            ));
            decision.rule = unknown;
        } else if let Err(blocked) = self.carry_out(
            policy.rule_on(&candidate, creator.flatten()),
            resource,
            &mut decision,
            &mut draft,
        ) {
            decision.rule.clone_from(&blocked.message);
            if policy.mode == AutoImportMode::Apply {
                self.settle(&subject(resource), None, Err(blocked));
            }
        }
        self.settle(&subject(resource), None, Ok(draft));
        self.plan.decisions.push(decision);
    }

    /// Why it cannot be told what a network passes on. A later rule must not win in its place.
    fn unknown_inheritance(
        &self,
        heir: Resource<'_>,
        network: Option<&NetworkRow>,
    ) -> Option<String> {
        let Inputs { scope, inventory, .. } = self.inputs;
        let (cloud, inherited) =
            (scope.cloud(heir.provider()), &scope.auto_import.inherit_from_network);
        let Some(network) = network else {
            let would_inherit = heir.subnet().is_some() && !inherited.is_empty();
            return would_inherit.then(|| format!("{} is not listed yet", heir.network_id()));
        };
        if network.tags.is_none() && !inherited.is_empty() {
            return Some(format!("the tags of {} could not be read", network.id));
        }
        let misspelt = |name: &String| key_in_other_case(cloud, network.tags.as_ref()?, name);
        if let Some(fault) = inherited.iter().find_map(misspelt) {
            return Some(format!("{} has {fault}", network.id));
        }
        // That a regional network is shared shows only in the accounts that it is shared with.
        let could_use_it = |state: &&TargetState| {
            state.synced_at.is_none()
                && state.target.provider == network.provider
                && state.could_hold(None, Some(&network.region))
        };
        let turns_on_sharing = network.provider.rules().read_by_region
            && !network.shared
            && network.ownership.tagged_owner().is_some()
            && inherited.iter().any(|name| cloud.keys_like(name) == cloud.tag_keys.owner);
        if !turns_on_sharing {
            return None;
        }
        let guest = inventory.unreadable().find(could_use_it)?;
        Some(format!("{} could be shared with {}, which was never read", network.id, guest.target))
    }

    fn carry_out(
        &mut self,
        ruling: Ruling,
        resource: Resource<'a>,
        decision: &mut Decision,
        draft: &mut Draft,
    ) -> Attempt<()> {
        (decision.result, decision.rule) = match ruling {
            Ruling::Skip(reason) => (Verdict::Skipped, reason),
            Ruling::KeyCase(fault) => {
                draft.warn(Reason::KeyCase, format!("it is left untouched, because {fault}"));
                (Verdict::Skipped, "a tag's key differs only in case".into())
            }
            Ruling::NoOwner(unresolved) => {
                let rule = format!("no rule gives {}", unresolved.join(", "));
                let creator = decision.creator.as_deref().unwrap_or("someone unknown");
                draft.warnings.push((Reason::NoOwner, format!("{rule}; it was made by {creator}")));
                (Verdict::NoOwner, rule)
            }
            Ruling::Tag { tags, rule }
                if self.inputs.scope.auto_import.mode == AutoImportMode::DryRun =>
            {
                draft.warnings.push((
                    Reason::DryRun,
                    format!("a dry run: {rule} would set {}", in_words(&additions(&tags))),
                ));
                // So that a network's subnets show what they would inherit.
                self.retag(draft, resource, &tags).inspect_err(|_| draft.warnings.clear())?;
                decision.tags = tags;
                (Verdict::DryRun, rule)
            }
            Ruling::Tag { tags, rule } => {
                self.require_writable(&resource.target())?;
                let tagging = Tagging::new(resource, self.retag(draft, resource, &tags)?);
                draft
                    .operations
                    .push(Operation::Tag(Tagging { rule: Some(rule.clone()), ..tagging }));
                decision.tags = tags;
                (Verdict::Apply, rule)
            }
        };
        Ok(())
    }
}

fn subject(resource: Resource<'_>) -> Subject {
    Subject::AutoImport(resource.id().into())
}
