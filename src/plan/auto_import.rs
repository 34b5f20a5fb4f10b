//! The auto-import policy. It never guesses: what its rules do not settle stays unowned.

use std::collections::HashSet;

use subnetctl_core::{CloudSettings, Creator, Tags, tags};

use super::action::additions;
use super::imports::in_words;
use super::{
    Attempt, Decision, Draft, Inputs, Operation, Planner, Question, Reason, Tagging, Verdict,
};
use crate::inventory::{NetworkRow, Resource, TargetState};
use crate::ledger::Purpose;
use crate::scope::{AutoImport, AutoImportMode, Skip, Subject};

/// What the rules make of one resource.
#[derive(Debug, PartialEq)]
pub(super) enum Ruling {
    Skip(String),
    /// The required tags that stay unresolved.
    NoOwner(Vec<String>),
    Tag {
        tags: Tags,
        rule: String,
    },
}

/// A resource that is unmanaged or has no owner.
pub(super) struct Candidate<'a> {
    pub cloud: &'a CloudSettings,
    pub account: &'a str,
    pub held: &'a Tags,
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
        let by_terraform =
            tags::say_terraform(candidate.held) || creator.is_some_and(Creator::is_terraform);
        (self.skip_terraform && by_terraform).then(|| "Terraform or OpenTofu manages it".into())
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
        let defaults =
            self.account_defaults.iter().filter(|(account, _)| account == candidate.account);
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
            held,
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
            unknown = network.and_then(|network| self.unknown_inheritance(network));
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
    fn unknown_inheritance(&self, network: &NetworkRow) -> Option<String> {
        let Inputs { scope, inventory, .. } = self.inputs;
        let (cloud, inherited) =
            (scope.cloud(network.provider), &scope.auto_import.inherit_from_network);
        if network.tags.is_none() && !inherited.is_empty() {
            return Some(format!("the tags of {} could not be read", network.id));
        }
        // That a regional network is shared shows only in the accounts that it is shared with.
        let could_use_it = |state: &&TargetState| {
            state.synced_at.is_none()
                && state.target.provider == network.provider
                && state.could_hold(None, Some(&network.region))
        };
        let turns_on_sharing = network.provider.rules().read_by_region
            && !network.shared
            && network.ownership.owner.is_some()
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
