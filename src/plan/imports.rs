//! An import sets the tags that it names, and the select tags, and no others.

use std::collections::HashSet;

use subnetctl_core::Tags;

use super::context::Context;
use super::draft::{Attempt, Draft, PlannedTags, Steps};
use super::tagging::retag;
use super::wanted_tags::wanted_by;
use super::{Operation, Reason, TagChanges, Tagging};
use crate::formats::terraform::Tool;
use crate::inventory::Resource;
use crate::scope::Import;
use crate::support::text;

pub fn import_all(cx: &Context<'_>, steps: &mut Steps) {
    let mut done = HashSet::new();
    for entry in cx.scope.imports.iter().filter(|import| cx.options.includes(&import.subject())) {
        let draft = import(cx, &steps.tags, &mut done, entry);
        steps.add(&entry.subject(), entry.requested_by.as_ref(), draft);
    }
}

pub fn in_words(changes: &TagChanges) -> String {
    text::join(
        changes
            .iter()
            .map(|(key, change)| format!("{key}={}", change.after.as_deref().unwrap_or_default())),
    )
}

/// `done` has, by resource id, what earlier imports set.
pub fn import<'a>(
    cx: &Context<'a>,
    planned: &PlannedTags,
    done: &mut HashSet<(&'a str, Tags)>,
    import: &Import,
) -> Attempt<Draft> {
    let (resource, wanted) = wanted_by(import, cx.scope, &cx.index)?;
    let mut draft = Draft::default();
    let changes = retag(cx, planned, &mut draft, resource, &wanted)?;
    if changes.is_empty() {
        return Ok(draft);
    }
    warn_of_replacements(cx, &mut draft, resource, &changes);
    warn_of_other_tool(cx, &mut draft, resource, &changes);
    if import.dry_run {
        draft.tags_after.clear();
        draft
            .warnings
            .push((Reason::DryRun, format!("a dry run: it would set {}", in_words(&changes))));
        return Ok(draft);
    }
    cx.require_writable(&resource.target())?;
    if !done.insert((resource.id(), wanted)) {
        return Ok(Draft::default());
    }
    draft.operations.push(Operation::Tag(Tagging::new(resource, changes)));
    Ok(draft)
}

fn warn_of_replacements(
    cx: &Context<'_>,
    draft: &mut Draft,
    resource: Resource<'_>,
    changes: &TagChanges,
) {
    let owner_key = cx.scope.cloud(resource.provider()).tag_keys.owner.first();
    for (key, change) in changes {
        // An owner under a key that is only read is replaced just as well.
        let owner = if Some(key) == owner_key { resource.ownership().tagged_owner() } else { None };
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

fn warn_of_other_tool<'a>(
    cx: &Context<'a>,
    draft: &mut Draft,
    resource: Resource<'a>,
    changes: &TagChanges,
) {
    let Some(tool) = cx.inventory.keeper_of_tags(resource) else { return };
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
