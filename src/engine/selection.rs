//! What a plan for only some subjects must read.

use std::collections::HashSet;

use super::Engine;
use crate::inventory::discovery::Part;
use crate::inventory::{Index, Inventory, Resource, TargetState};
use crate::ledger::Ledger;
use crate::plan::Options;
use crate::scope::Subject;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

impl Engine {
    /// The least that must be read for these subjects, by what the ledger and the cache remember.
    pub(super) fn parts_for(&self, options: &Options, ledger: &Ledger) -> Result<Vec<Part>> {
        let scope = &self.scope;
        if options.subjects.is_empty() {
            return Ok(Part::everything().into());
        }
        let cached = Inventory::new(scope, self.cache()?.unwrap_or_default().readings);
        let index = Index::new(&cached);
        let last_seen = |reference: &str, within: Part| {
            let seen = index.named(reference).into_iter().map(Resource::target);
            let seen: Vec<_> =
                seen.filter(|target| within.covers(target)).map(Part::from).collect();
            // A target that was never read could have a network of the same name.
            let could_hide_one = |state: &TargetState| {
                state.synced_at.is_none()
                    && state.could_hold(within.account.as_deref(), within.region.as_deref())
            };
            let is_certain =
                cached.resource(reference).is_some() || !cached.unreadable().any(could_hide_one);
            if seen.is_empty() || !is_certain { vec![within] } else { seen }
        };
        let could_be_a_name = |account: &str| !cached.account_names.is_id(account);
        let mut parts = HashSet::new();
        for subject in &options.subjects {
            let name = subject.claim().unwrap_or_default();
            let claim = scope.claims.get(name);
            let names =
                claim.iter().flat_map(|claim| &claim.previously).map(String::as_str).chain([name]);
            let entries: Vec<_> =
                names.flat_map(|name| ledger.of_claim(scope.ledger_name(), name)).collect();
            let networks = entries.iter().map(|entry| entry.network());
            parts.extend(
                networks.map(|it| it.map(|it| Part::from(it.target())).unwrap_or_default()),
            );
            let import = scope.imports.iter().find(|import| import.subject() == *subject);
            match (claim, import) {
                // Only a read of everything tells which accounts have a name.
                (Some(claim), _) if claim.account.as_deref().is_some_and(could_be_a_name) => {
                    _ = parts.insert(Part::default())
                }
                (Some(claim), _) => match (claim.existing_network(), claim.pool()) {
                    (Some(_), None) if !entries.is_empty() => {}
                    (Some(network), None) => {
                        let (account, region) = (claim.account.clone(), claim.region.clone());
                        parts.extend(last_seen(network, Part { provider: None, account, region }));
                    }
                    _ => _ = parts.insert(Part::default()),
                },
                (_, Some(import)) => parts.extend(last_seen(&import.resource, Part::default())),
                _ if matches!(subject, Subject::Policy | Subject::Leases) => {
                    _ = parts.insert(Part::default())
                }
                _ if entries.is_empty() => return Err(self.unknown_subject(subject)),
                _ => {}
            }
        }
        Ok(if parts.contains(&Part::default()) {
            Part::everything().into()
        } else {
            parts.into_iter().collect()
        })
    }

    fn unknown_subject(&self, subject: &Subject) -> Error {
        let claims = self.scope.claims.values().map(|claim| claim.subject());
        let imports = self.scope.imports.iter().map(|import| import.subject());
        let known: Vec<_> = claims.chain(imports).map(String::from).collect();
        let hint = text::did_you_mean(&subject.to_string(), known.iter().map(String::as_str))
            .unwrap_or_else(|| "a target is claims.NAME, imports.ID, leases or auto_import".into());
        FailureKind::NotFound
            .error(format!("--target {subject} is in neither the scope nor the ledger"), hint)
    }
}
