//! Every tag that the scope file wants on a resource that exists.

use std::collections::BTreeMap;

use jiff::Timestamp;
use subnetctl_core::Tags;

use super::imports::wanted_by;
use crate::inventory::{Index, Resource};
use crate::scope::{Mode, Scope, Subject};

pub struct Wanted<'a> {
    pub resource: Resource<'a>,
    pub subject: Subject,
    pub tags: Tags,
}

/// By resource id.
pub struct WantedTags<'a>(BTreeMap<&'a str, Vec<Wanted<'a>>>);

impl<'a> WantedTags<'a> {
    pub fn new(scope: &Scope, index: &Index<'a>, now: Timestamp) -> Self {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        let mut add = |resource: Resource<'a>, subject, tags| {
            wanted.entry(resource.id()).or_default().push(Wanted { resource, subject, tags });
        };
        for claim in scope.claims.values() {
            if claim.mode() != Mode::Create || claim.has_expired(now) {
                continue;
            }
            let former = claim.previously.iter().filter(|name| !scope.claims.contains_key(*name));
            for name in former.chain([&claim.name]) {
                for resource in index.marked(&scope.marker(name)) {
                    if let Ok(tags) = claim.labels.on(scope.cloud(resource.provider())) {
                        add(resource, claim.subject(), tags);
                    }
                }
            }
        }
        for import in scope.imports.iter().filter(|import| !import.dry_run) {
            if let Ok((resource, tags)) = wanted_by(import, scope, index) {
                add(resource, import.subject(), tags);
            }
        }
        Self(wanted)
    }

    pub fn on(&self, id: &str) -> &[Wanted<'a>] {
        self.0.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &Wanted<'a>> {
        self.0.values().flatten()
    }
}
