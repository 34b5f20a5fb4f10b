//! Every tag that the scope file wants on a resource that exists.

use std::collections::BTreeMap;

use subnetctl_core::Tags;

use super::draft::Attempt;
use super::limits::{check_owners, not_allowed};
use super::{Reason, locate};
use crate::inventory::{Index, Resource};
use crate::scope::{Import, Mode, Scope, Subject};
use crate::space::Space;

pub struct Wanted<'a> {
    pub resource: Resource<'a>,
    pub subject: Subject,
    pub tags: Tags,
}

/// By resource id.
pub struct WantedTags<'a>(BTreeMap<&'a str, Vec<Wanted<'a>>>);

impl<'a> WantedTags<'a> {
    pub fn new(space: &Space<'_>, index: &Index<'a>) -> Self {
        let (scope, now, identities) = (space.scope, space.snapshot.now, &space.built().identities);
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        let mut add = |resource: Resource<'a>, subject, tags| {
            wanted.entry(resource.id()).or_default().push(Wanted { resource, subject, tags });
        };
        for claim in scope.claims.values() {
            if claim.mode() != Mode::Create || claim.has_expired(now) {
                continue;
            }
            for name in identities.names_of(identities.id(&claim.name)) {
                for resource in index.marked(&name.to_string()) {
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
