//! Which claims a name or a glob means, and what a plan for only those must read.

use std::collections::{BTreeSet, HashMap, HashSet};

use glob::Pattern;

use super::Engine;
use crate::inventory::discovery::Part;
use crate::inventory::{Index, Inventory, Resource, TargetState};
use crate::ledger::{ClaimId, Ledger};
use crate::plan::Options;
use crate::scope::{Claim, Subject};
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

pub(super) type Names<'a> = BTreeSet<&'a str>;

pub(super) fn matching<'a>(known: &Names<'a>, glob: &str) -> Result<Names<'a>> {
    let pattern = Pattern::new(glob).map_err(|error| {
        Error::hinted(format!("`{glob}` is not a glob: {}", error.msg), "write it like 'shop-*'")
    })?;
    Ok(known.iter().copied().filter(|name| pattern.matches(name)).collect())
}

impl Engine {
    /// The names of the scope's claims. What has left the file but not the ledger is among them,
    /// since Terraform may still build on it.
    pub(super) fn claim_names<'a>(&'a self, ledger: &'a Ledger, with_leases: bool) -> Names<'a> {
        let recorded = ledger.of_scope(self.scope.ledger_name());
        let recorded = recorded.filter(|entry| with_leases || entry.lease().is_none());
        recorded
            .map(|it| &it.key.claim)
            .chain(self.scope.claims.keys())
            .map(String::as_str)
            .collect()
    }

    /// These claims, and all that is carved from them or extends them. A lease in a claim's network
    /// is its holder's.
    pub(super) fn with_descendants<'a>(
        &'a self,
        ledger: &'a Ledger,
        mut names: Names<'a>,
    ) -> Names<'a> {
        let claims = &self.scope.claims;
        let former =
            claims.values().flat_map(|it| it.previously.iter().map(|old| (&**old, &*it.name)));
        let renamed =
            HashMap::<_, _>::from_iter(former.filter(|(old, _)| !claims.contains_key(*old)));
        // A claim is at most two steps from the one that reserves its network.
        for _ in 0..2 {
            for claim in self.scope.claims.values() {
                if claim.parent().into_iter().chain([claim.whole()]).any(|it| names.contains(it)) {
                    names.insert(&claim.name);
                }
            }
            for entry in ledger.of_scope(self.scope.ledger_name()) {
                let is_under = |parent: ClaimId| {
                    let is_own = entry.lease().is_none() || parent.name.contains('/');
                    is_own && names.contains(renamed.get(&*parent.name).unwrap_or(&&*parent.name))
                };
                if entry.parent().is_some_and(is_under) {
                    names.insert(&entry.key.claim);
                }
            }
        }
        names
    }

    /// With all that each target means. One that means nothing stays, to be named in an error.
    pub(super) fn widened(&self, options: &Options, ledger: &Ledger) -> Result<Options> {
        if options.subjects.iter().all(|subject| !matches!(subject, Subject::Claim(_))) {
            return Ok(options.clone());
        }
        let mut known = self.claim_names(ledger, false);
        known.extend(self.scope.broken.claims.keys().map(String::as_str));
        let (mut subjects, mut names) = (BTreeSet::new(), Names::new());
        for subject in &options.subjects {
            let matched = match subject {
                Subject::Claim(glob) => matching(&known, glob)?,
                _ => Names::new(),
            };
            subjects.extend(matched.is_empty().then(|| subject.clone()));
            // A part changes only together with the claim that it is written in.
            let whole = |name| self.scope.claims.get(name).map_or(name, Claim::whole);
            names.extend(matched.into_iter().map(whole));
        }
        let names = self.with_descendants(ledger, names).into_iter();
        subjects.extend(names.map(|name| Subject::Claim(name.into())));
        Ok(Options { subjects, ..options.clone() })
    }

    /// The least that must be read for these subjects, by what the ledger and the cache remember. A
    /// fresh checkout has the scope's publication in place of a cache.
    pub(super) fn parts_for(&self, options: &Options, ledger: &Ledger) -> Result<Vec<Part>> {
        let scope = &self.scope;
        if options.subjects.is_empty() {
            return Ok(Part::everything().into());
        }
        let publications = ledger.publications_for(scope.ledger_name());
        let published =
            publications.get(scope.ledger_name()).filter(|it| it.is_current(self.clock.now()));
        let has_published = publications.get(scope.ledger_name()).is_some();
        let readings = match self.cache()? {
            Some(cache) if cache.whole || published.is_none() => cache.readings,
            _ => published.map(|it| it.readings().to_vec()).unwrap_or_default(),
        };
        let cached = Inventory::new(scope, readings);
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
        let is_being_taken = |claim: &Claim| claim.origin.lease().is_some();
        let (takes_a_lease, mut parts) =
            (scope.claims.values().any(is_being_taken), HashSet::new());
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
                // Taking a lease clears away the others only where it has to look anyway. A scope's
                // first publication takes a look at everything.
                _ if *subject == Subject::Leases && takes_a_lease && has_published => {}
                _ if matches!(subject, Subject::Policy | Subject::Leases) => {
                    _ = parts.insert(Part::default())
                }
                _ if scope.broken.claims.contains_key(name) => {}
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
        // What all claims start with is no likeness.
        let bare = |name: &&str| {
            strsim::jaro(Subject::claim_name_in(name), subject.claim().unwrap_or(name))
        };
        let near = known.iter().map(String::as_str).filter(|name| bare(name) > 0.6);
        let hint = text::did_you_mean(&subject.to_string(), near)
            .unwrap_or_else(|| "a target is claims.NAME, imports.ID, leases or auto_import".into());
        FailureKind::NotFound
            .error(format!("--target {subject} is in neither the scope nor the ledger"), hint)
    }
}
