//! An import sets the tags that it names, and the select tags, and no others.

use subnetctl_core::Tags;

use super::limits::{check_owners, not_allowed};
use super::{Attempt, Draft, Operation, Planner, Reason, TagChanges, Tagging, locate};
use crate::formats::terraform::Tool;
use crate::inventory::{Index, Resource};
use crate::scope::{Import, Scope};
use crate::support::text;

/// The resource of an import and the tags that it should have, within the limits of its file.
pub fn wanted_by<'a>(
    import: &Import,
    scope: &Scope,
    index: &Index<'a>,
) -> Attempt<(Resource<'a>, Tags)> {
    let resource = locate::resource(index, &import.resource)?;
    let (cloud, rules) = (scope.cloud(resource.provider()), resource.provider().rules());
    let mut wanted = import.labels.on(cloud).map_err(|message| Reason::Invalid.because(message))?;
    if let Some(limits) = &import.limits {
        let allowed = match index.inventory.network(resource.network_id()) {
            Some(network) => limits.allow_network(network),
            None => Err(format!("the network of {} is not listed yet; plan again", resource.id())),
        };
        allowed.map_err(not_allowed)?;
        check_owners(Some(limits), cloud, &wanted)?;
        check_owners(Some(limits), cloud, resource.tags().unwrap_or(&Tags::new()))?;
    }
    for (key, value) in &cloud.select {
        if rules.tag(&wanted, key).is_some_and(|other| other != value) {
            return Err(Reason::TagConflict
                .because(format!("`select` needs {key}={value}; remove `{key}` from the import")));
        }
        rules.set_tag(&mut wanted, key, value);
    }
    Ok((resource, wanted))
}

pub fn in_words(changes: &TagChanges) -> String {
    text::join(
        changes
            .iter()
            .map(|(key, change)| format!("{key}={}", change.after.as_deref().unwrap_or_default())),
    )
}

impl<'a> Planner<'a> {
    pub(super) fn import(&mut self, import: &Import) -> Attempt<Draft> {
        let (resource, wanted) = wanted_by(import, self.inputs.scope, self.index)?;
        let mut draft = Draft::default();
        let changes = self.retag(&mut draft, resource, &wanted)?;
        if changes.is_empty() {
            return Ok(draft);
        }
        self.warn_of_replacements(&mut draft, resource, &changes);
        self.warn_of_other_tool(&mut draft, resource, &changes);
        if import.dry_run {
            draft.tags_after.clear();
            draft
                .warnings
                .push((Reason::DryRun, format!("a dry run: it would set {}", in_words(&changes))));
            return Ok(draft);
        }
        self.require_writable(&resource.target())?;
        if !self.imported.insert((resource.id(), wanted)) {
            return Ok(Draft::default());
        }
        draft.operations.push(Operation::Tag(Tagging::new(resource, changes)));
        Ok(draft)
    }

    pub(super) fn warn_of_replacements(
        &self,
        draft: &mut Draft,
        resource: Resource<'_>,
        changes: &TagChanges,
    ) {
        let owner_key = self.inputs.scope.cloud(resource.provider()).tag_keys.owner.first();
        for (key, change) in changes {
            // An owner under a key that is only read is replaced just as well.
            let owner =
                if Some(key) == owner_key { resource.ownership().tagged_owner() } else { None };
            let before = change.before.as_ref().or(owner).filter(|before| !before.is_empty());
            if let Some((before, after)) =
                before.zip(change.after.as_ref()).filter(|(before, after)| before != after)
            {
                let message =
                    format!("{key} of {} changes from {before:?} to {after:?}", resource.id());
                draft.warnings.push((Reason::ReplacesValue, message));
            }
        }
    }

    fn warn_of_other_tool(&self, draft: &mut Draft, resource: Resource<'a>, changes: &TagChanges) {
        let Some(tool) = self.inputs.inventory.keeper_of_tags(resource) else { return };
        let id = resource.id();
        let message = if tool == Tool::Terraform {
            let keys = format!("{:?}", changes.keys().collect::<Vec<_>>());
            let way_out = resource.provider().rules().terraform_ignore.replace("{keys}", &keys);
            format!("Terraform manages {id} and will undo this; add {way_out}")
        } else {
            format!(
                "{} manages {id} and may undo this; set the tags in its code, or give the owner \
                 in [[owners]]",
                tool.title()
            )
        };
        draft.warnings.push((Reason::Terraform, message));
    }
}
