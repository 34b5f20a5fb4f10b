//! Publishes what the scope sees, with the ledger. That is no action of a plan.

use std::collections::{BTreeMap, BTreeSet};

use super::Applier;
use super::preflight::Preflight;
use crate::engine::require_any_read;
use crate::inventory::{Inventory, Publication, Sight};
use crate::ledger::Ledger;
use crate::plan::Plan;
use crate::scope::valid_name;
use crate::space::Snapshot;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

impl Applier {
    /// Reads the scope and publishes it. Gives what was read, and what has left the scope file.
    pub async fn refresh(&self) -> Result<(Snapshot, Vec<String>)> {
        let Some(name) = &self.engine.scope.name else {
            let hint = "add `name = \"acme\"` at the top, unique in your organization";
            return Err(Error::hinted("only a scope with a `name` can publish", hint));
        };
        self.prepare()?;
        let snapshot = self.engine.snapshot(false).await?;
        require_any_read(&snapshot.inventory.targets)?;
        let left = self.publish(&snapshot.ledger, snapshot.sight(), true).await?;
        self.change(|ledger| ledger.note_published(name)).await?;
        Ok((snapshot, left))
    }

    /// Drops a scope's publication. Gives how many entries the scope still has, and whether others
    /// wait for its next publication, as they do if it drops a damaged one of its own.
    pub async fn forget(&self, scope: &str) -> Result<(usize, bool)> {
        self.prepare()?;
        let ledger = self.ledger.load().await?;
        let known = ledger.scopes();
        // Its own publication may be there and damaged, and not yet be named in the ledger.
        if !known.contains(scope) && self.engine.scope.name.as_deref() != Some(scope) {
            let hint = text::did_you_mean(scope, known.iter().copied());
            let hint = hint.unwrap_or("`subnetctl ledger list` names those that it has".into());
            return Err(
                FailureKind::NotFound.error(format!("the ledger has no scope {scope}"), hint)
            );
        }
        valid_name(scope).map_err(Error::new)?;
        let is_damaged = ledger.publications_for(scope).0.get(scope).is_some_and(Result::is_err);
        let is_awaited = is_damaged && self.engine.scope.ledger_name() == scope;
        self.change(|ledger| ledger.forget(scope, is_awaited)).await?;
        Ok((ledger.of_scope(scope).count(), is_awaited))
    }

    /// Publishes for an apply. If it did, it gives what has left the scope file.
    pub(super) async fn publish_for(
        &self,
        plan: &Plan,
        preflight: &Preflight,
        seen: Option<&Snapshot>,
    ) -> Result<Option<Vec<String>>> {
        let (engine, Preflight { snapshot: latest, pending, .. }) = (&self.engine, preflight);
        let (scope, ledger) = (&engine.scope, &latest.ledger);
        if !engine.publishes_to(ledger) && pending.iter().all(|it| it.change().is_none()) {
            return Ok(None);
        }
        let mut sight = latest.sight().or(seen.and_then(Snapshot::sight));
        // A plan for a few targets is meant to be quick, and reads the rest only if that is due.
        let publications = ledger.publications_for(scope.ledger_name());
        let last = publications.get(scope.ledger_name());
        let can_wait = last.is_some_and(|last| {
            let is_for_a_part = seen.is_some() || plan.targets.len() < last.targets().count();
            is_for_a_part && !last.is_due(scope, latest.now)
        });
        let whole;
        if sight.is_none() && !can_wait {
            whole = engine.snapshot_with(Ok(ledger.clone()), false).await?;
            sight = whole.sight();
        }
        self.publish(ledger, sight, true).await.map(Some)
    }

    /// A lease is taken from any branch, reviewed or not, so it only makes a scope's first
    /// publication.
    pub(super) async fn publish_first(&self, snapshot: &Snapshot) -> Result<()> {
        let (name, ledger) = (self.engine.scope.ledger_name(), &snapshot.ledger);
        if ledger.publications_for(name).get(name).is_none() {
            self.publish(ledger, snapshot.sight(), false).await?;
        }
        Ok(())
    }

    async fn publish(
        &self,
        ledger: &Ledger,
        sight: Option<Sight<'_>>,
        replaces: bool,
    ) -> Result<Vec<String>> {
        let (scope, clock) = (&self.engine.scope, &self.engine.clock);
        let (mut declared, mut leavers) = (Inventory::new(scope, []), BTreeSet::new());
        self.engine.read_range_files(&mut declared);
        let ipams =
            sight.map_or_else(|| self.engine.known_routes().ipams, |it| it.routes.ipams.clone());
        ipams.fill(&mut declared.sources, scope, &ledger.scopes());
        let mut first_found = None;
        let next = |last: Option<Publication>| {
            if last.is_some() && !replaces {
                return None;
            }
            let last = last.unwrap_or_default();
            // A run that has won the race to publish has mostly read the clouds at the same time.
            let is_rivals = *first_found.get_or_insert(last.digest) != last.digest
                && sight.is_none_or(|sight| last.was_read_around(sight.at));
            let (before, rivals) = (last.leavers(), is_rivals.then(|| last.setting()));
            let next = last.followed_by(scope, &declared.sources, sight, clock.now());
            leavers = &next.leavers() - &before;
            rivals.is_none_or(|it| it != next.setting()).then_some(next)
        };
        self.ledger.publish(ledger, scope.ledger_name(), next).await?;
        let mut by_end = BTreeMap::<_, Vec<_>>::new();
        leavers.into_iter().for_each(|(until, what)| by_end.entry(until).or_default().push(what));
        let said = by_end.into_iter().map(|(until, what)| {
            format!("what has left the scope stays taken until {until}: {}", text::some_of(what))
        });
        Ok(said.collect())
    }

    async fn change(&self, change: impl Fn(&mut Ledger)) -> Result<()> {
        let edit = |ledger: &mut Ledger| {
            change(ledger);
            Ok(())
        };
        self.ledger.update(edit).await
    }
}
