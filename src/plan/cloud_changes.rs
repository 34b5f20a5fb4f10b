//! What changed in the cloud since the last apply.

use std::collections::{BTreeMap, BTreeSet};

use subnetctl_core::tags;

use super::{CloudChange, CloudChangeKind, TagChange};
use crate::inventory::{Inventory, Resource};

/// Only a target that was read both then and now can show a change.
pub fn between(before: &Inventory, now: &Inventory) -> Vec<CloudChange> {
    let is_comparable = |resource: &Resource<'_>| {
        let target = resource.target();
        before.target(&target).is_some_and(|state| state.synced_at.is_some())
            && now.target(&target).is_some_and(|state| state.is_ok())
    };
    let present = now.resources().filter(is_comparable).filter_map(|resource| {
        match before.resource(resource.id()) {
            None => Some(change_of(CloudChangeKind::Added, resource)),
            Some(old) => changed(old, resource),
        }
    });
    let gone =
        before.resources().filter(|old| now.resource(old.id()).is_none()).filter(is_comparable);
    let mut changes: Vec<_> =
        present.chain(gone.map(|old| change_of(CloudChangeKind::Removed, old))).collect();
    changes.sort_by(|a, b| a.resource_id.cmp(&b.resource_id));
    changes
}

fn change_of(change: CloudChangeKind, resource: Resource<'_>) -> CloudChange {
    CloudChange {
        change,
        resource_id: resource.id().into(),
        provider: resource.provider(),
        account: resource.account().into(),
        region: resource.region().into(),
        cidrs: resource.cidrs().to_vec(),
        cidrs_before: None,
        owner: resource.ownership().tagged_owner().cloned(),
        tags: BTreeMap::new(),
    }
}

fn changed(old: Resource<'_>, new: Resource<'_>) -> Option<CloudChange> {
    let tags = changed_tags(old, new).unwrap_or_default();
    let moved = BTreeSet::from_iter(old.cidrs()) != BTreeSet::from_iter(new.cidrs());
    (moved || !tags.is_empty()).then(|| CloudChange {
        cidrs_before: moved.then(|| old.cidrs().to_vec()),
        tags,
        ..change_of(CloudChangeKind::Changed, new)
    })
}

/// A change shows once, where it was made: not on what inherits it, nor in a subnet's entry.
fn changed_tags(old: Resource<'_>, new: Resource<'_>) -> Option<BTreeMap<String, TagChange>> {
    let (before, after) = (old.tags()?, new.tags().filter(|after| Some(*after) != old.tags())?);
    let rules = new.provider().rules();
    let own_before = before.keys().filter(|key| !old.inherited_tags().contains(*key));
    let own_after = after.keys().filter(|key| !new.inherited_tags().contains(*key));
    let changes =
        own_before.chain(own_after).filter(|key| tags::entry_subnet(key).is_none()).map(|key| {
            let value_in = |tags| rules.tag(tags, key).map(str::to_owned);
            (key.clone(), TagChange { before: value_in(before), after: value_in(after) })
        });
    Some(changes.filter(|(_, change)| change.before != change.after).collect())
}
