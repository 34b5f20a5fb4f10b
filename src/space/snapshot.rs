//! All that an answer rests on, as it was at one moment.

use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;

use super::declared::DeclaredCache;
use crate::inventory::discovery::Discovered;
use crate::inventory::{Edits, Inventory, KnownRoutes, Sight};
use crate::ledger::Ledger;
use crate::scope::{Claim, Scope};
use crate::support::error::{FailureKind, Result};

pub struct Snapshot {
    /// With the pools and stand-ins that others have published.
    pub scope: Arc<Scope>,
    discovered: Discovered,
    /// The scope's own routes, if all of them have just been read.
    fresh_routes: Option<KnownRoutes>,
    pub(super) declared: DeclaredCache,
    /// Empty if it could not be read, which is then a gap.
    pub ledger: Ledger,
    pub ledger_failure: Option<String>,
    pub now: Timestamp,
}

impl Snapshot {
    pub fn new(
        scope: &Arc<Scope>,
        mut discovered: Discovered,
        routes: &KnownRoutes,
        ledger: Result<Ledger, String>,
        now: Timestamp,
    ) -> Self {
        let ledger_failure = ledger.as_ref().err().cloned();
        let ledger = ledger.unwrap_or_default();
        let publications = ledger.publications_for(scope.publisher_name());
        let Discovered { inventory, is_whole, has_all_routes, .. } = &mut discovered;
        routes.ipams.fill(&mut inventory.sources, scope, &ledger.scopes());
        publications.fill(inventory, scope, routes, *is_whole, now);
        routes.members.fill(inventory, scope, now);
        let (scope, fresh_routes) =
            (publications.widen(scope, now), has_all_routes.then(|| routes.clone()));
        Self {
            scope,
            discovered,
            fresh_routes,
            declared: DeclaredCache::default(),
            ledger,
            ledger_failure,
            now,
        }
    }

    /// What there is to publish of the scope's accounts, if all of them have just been read.
    pub fn sight(&self) -> Option<Sight<'_>> {
        Some(Sight {
            inventory: &self.inventory,
            routes: self.fresh_routes.as_ref()?,
            at: self.now,
        })
    }

    /// Makes these the claims beside those of the scope file, in place of any of their names there.
    pub fn set_claims(&mut self, file: &Scope, claims: impl IntoIterator<Item = (String, Claim)>) {
        Arc::make_mut(&mut self.scope).claims =
            file.claims.clone().into_iter().chain(claims).collect();
    }

    /// With the inventory as it would be after these changes.
    pub fn edited(&self, edits: Edits) -> Self {
        let (inventory, accounts) =
            (self.inventory.edited(&self.scope, &edits), self.accounts.clone());
        Self {
            scope: Arc::clone(&self.scope),
            discovered: Discovered {
                inventory,
                accounts,
                is_whole: self.is_whole,
                has_all_routes: false,
                is_recalled: self.is_recalled,
            },
            fresh_routes: None,
            declared: DeclaredCache::default(),
            ledger: self.ledger.clone(),
            ledger_failure: self.ledger_failure.clone(),
            now: self.now,
        }
    }

    pub fn require_ledger(&self) -> Result<()> {
        self.ledger_failure
            .iter()
            .try_for_each(|cause| Err(FailureKind::Unavailable.with_hint(cause, None)))
    }

    /// Whether every target and the ledger were read, and every publication can be gone by.
    pub fn is_complete(&self) -> bool {
        self.inventory.with_published().all(Inventory::is_complete)
            && self.inventory.unpublished.is_empty()
            && self.ledger_failure.is_none()
    }
}

impl Deref for Snapshot {
    type Target = Discovered;

    fn deref(&self) -> &Discovered {
        &self.discovered
    }
}
