//! Which tags to write, and whether the cloud will take them.

use std::collections::BTreeSet;

use subnetctl_core::{Provider, TagStorage, Tags, Target, tags};

use super::{Attempt, Blocked, Draft, Planner, Question, Reason, TagChange, TagChanges};
use crate::inventory::{NetworkRow, Resource};

pub fn tags_unknown(resource: Resource<'_>) -> Blocked {
    Reason::TargetUnreadable.because(format!(
        "the tags of {} could not be read; `subnetctl doctor` names the permission",
        resource.id()
    ))
}

impl<'a> Planner<'a> {
    /// What to write so that an existing resource has `wanted`.
    pub(super) fn retag(
        &mut self,
        draft: &mut Draft,
        resource: Resource<'a>,
        wanted: &Tags,
    ) -> Attempt<TagChanges> {
        let (provider, rules, target) =
            (resource.provider(), resource.provider().rules(), resource.target());
        let held = resource.tags().ok_or_else(|| tags_unknown(resource))?;
        let network = self.inputs.inventory.network(resource.network_id());
        if network.is_some_and(|network| network.tags_may_lag)
            && !self.inputs.facts.networks_read_again.contains(resource.network_id())
        {
            self.questions.insert(Question::Network(target.clone(), resource.network_id().into()));
        }
        let mut changes = TagChanges::new();
        for (key, value) in wanted {
            let found = rules.find_tag(held, key);
            if found.is_some_and(|(_, before)| before == value) {
                continue;
            }
            self.check_no_other_value(resource, key, value)?;
            if let Some((key, before)) = resource.irreplaceable_tag(key) {
                return Err(Reason::TagConflict.because(format!(
                    "{} has {key}={before}, and on {} a value is never replaced; change or remove \
                     it there by hand",
                    resource.id(),
                    rules.title
                )));
            }
            let before = found.map(|(_, before)| before.clone());
            changes.insert(key.clone(), TagChange { before, after: Some(value.clone()) });
        }
        let written: Tags =
            wanted.clone().into_iter().filter(|(key, _)| changes.contains_key(key)).collect();
        if written.is_empty() {
            return Ok(changes);
        }
        self.check_accepted(&target, &written)?;
        match (resource, network) {
            (Resource::Subnet(subnet), Some(network))
                if rules.tag_storage == TagStorage::NetworkEntry =>
            {
                self.write_entry(
                    draft,
                    network,
                    subnet.name.as_deref().unwrap_or_default(),
                    &written,
                )?;
            }
            _ => {
                let mut after = self.tags_so_far(draft, resource.id(), held);
                written.iter().for_each(|(key, value)| rules.set_tag(&mut after, key, value));
                let inherited =
                    resource.inherited_tags().iter().filter(|key| !written.contains_key(*key));
                check_count(provider, resource.id(), &after, &inherited.cloned().collect())?;
                draft.tags_after.insert(resource.id().into(), after);
            }
        }
        Ok(changes)
    }

    /// Checks that a subnet that does not exist yet can have these tags from its first moment.
    pub(super) fn tag_new_subnet(
        &mut self,
        draft: &mut Draft,
        network: &'a NetworkRow,
        name: &str,
        tags: &Tags,
    ) -> Attempt<()> {
        self.check_accepted(&network.target(), tags)?;
        match network.provider.rules().tag_storage {
            TagStorage::NetworkEntry => self.write_entry(draft, network, name, tags),
            _ => check_count(network.provider, name, tags, &BTreeSet::new()),
        }
    }

    fn check_no_other_value(&self, resource: Resource<'_>, key: &str, value: &str) -> Attempt<()> {
        let rules = resource.provider().rules();
        for other in self.wanted_tags.on(resource.id()) {
            if let Some(theirs) = rules.tag(&other.tags, key).filter(|theirs| *theirs != value) {
                return Err(Reason::TagConflict.because(format!(
                    "it sets {key}={value} on {}, and {} sets {key}={theirs}; make the two agree",
                    resource.id(),
                    other.subject
                )));
            }
        }
        Ok(())
    }

    fn check_accepted(&mut self, target: &Target, tags: &Tags) -> Attempt<()> {
        let rules = target.provider.rules();
        let ordinary = || tags.iter().filter(|(key, _)| !rules.is_marker_key(key));
        for (key, value) in ordinary() {
            target
                .provider
                .check_tag(key, value)
                .map_err(|message| Reason::Invalid.because(message))?;
        }
        if rules.tag_storage != TagStorage::Bindings {
            return Ok(());
        }
        // All are asked for before any failure is returned, so that one round answers them.
        let answers: Vec<_> = ordinary()
            .map(|(key, value)| {
                let answer = self.inputs.facts.missing_tags.get(&(
                    target.clone(),
                    key.clone(),
                    value.clone(),
                ));
                self.ask(Question::Tag(target.clone(), key.clone(), value.clone()), answer)
            })
            .collect();
        let missing: Vec<_> = answers
            .into_iter()
            .filter_map(|answer| answer.map(Option::as_deref).transpose())
            .collect::<Attempt<_>>()?;
        if missing.is_empty() { Ok(()) } else { Err(Reason::NotFound.because(missing.join("; "))) }
    }

    /// The whole plan shares the network's tags, so each entry counts against those before it.
    fn write_entry(
        &self,
        draft: &mut Draft,
        network: &NetworkRow,
        name: &str,
        wanted: &Tags,
    ) -> Attempt<()> {
        let rules = network.provider.rules();
        let held = network.tags.as_ref().ok_or_else(|| tags_unknown(Resource::Network(network)))?;
        let mut after = self.tags_so_far(draft, &network.id, held);
        let entry = tags::entry_for(&after, name, wanted).map_err(|conflict| {
            Reason::TagConflict.because(format!("{conflict}; change or remove that tag by hand"))
        })?;
        let Some((key, value)) = entry else { return Ok(()) };
        let length = value.chars().count();
        if length > rules.max_value_length {
            return Err(Reason::TagLimit.because(format!(
                "the tags of {name} would take {length} characters, of the {} in the network's \
                 tag `{key}`; drop one, or put those that all subnets share on the network",
                rules.max_value_length
            )));
        }
        network
            .provider
            .check_tag(&key, &value)
            .map_err(|message| Reason::Invalid.because(message))?;
        after.insert(key, value);
        check_count(network.provider, &network.id, &after, &network.inherited_tags)?;
        draft.tags_after.insert(network.id.clone(), after);
        Ok(())
    }

    pub(super) fn tags_so_far(&self, draft: &Draft, id: &str, held: &Tags) -> Tags {
        draft.tags_after.get(id).or(self.tags_after.get(id)).unwrap_or(held).clone()
    }
}

fn check_count(
    provider: Provider,
    what: &str,
    tags: &Tags,
    inherited: &BTreeSet<String>,
) -> Attempt<()> {
    let rules = provider.rules();
    match rules.counted_tags(tags, inherited) {
        count if count <= rules.max_tags => Ok(()),
        count => Err(Reason::TagLimit.because(format!(
            "{what} would have {count} tags, and {} allows {}; remove some first",
            rules.title, rules.max_tags
        ))),
    }
}
