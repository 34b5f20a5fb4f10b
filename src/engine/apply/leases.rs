//! Takes and releases leases. The range is picked inside the ledger's compare-and-swap, so a lost
//! race costs another try and never a stale plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Applier;
use super::journal::{Journal, TriesLog};
use super::outcome::unpublished;
use crate::engine::{Planning, require_any_read};
use crate::ledger::{Entry, Ledger, Write};
use crate::plan::{self, Action, Notice, Options, Reason, checker};
use crate::scope::{Claim, Origin, Scope, Subject, check_holder};
use crate::space::Space;
use crate::support::error::{Error, FailureKind, Hint, Result};
use crate::support::text;

impl Applier {
    /// Takes a lease or renews it. Gives its entries, and what is worth a warning.
    pub async fn take_lease(
        &mut self,
        terms: &str,
        holder: &str,
        ttl: Option<Duration>,
    ) -> Result<(Vec<Entry>, Vec<String>)> {
        let claims =
            self.engine.scope.terms(terms)?.claims_of(holder, ttl, self.engine.clock.now())?;
        self.require_named_ledger("a lease would be recorded")?;
        self.prepare()?;
        if let Some(renewed) = self.renew(&claims).await? {
            return Ok((renewed, Vec::new()));
        }
        // What has run out goes first, so that its range can be the one.
        let steps: [BTreeSet<_>; 2] =
            [[Subject::Leases].into(), claims.values().map(Claim::subject).collect()];
        Arc::make_mut(&mut self.engine.scope).claims.extend(claims);
        let subjects = &steps[0] | &steps[1];
        let (engine, options) = (&self.engine, Options { subjects, ..Options::default() });
        let Planning { snapshot, facts, plan: first, .. } = engine.plan(&options).await?;
        require_any_read(&first.targets)?;
        let journal = Journal::open(engine, &first, &snapshot.accounts, &HashMap::new()).await?;
        let write = Write::new(&snapshot.scope, snapshot.now).by(journal.authors.clone());
        let mut log = TriesLog::new(journal);
        let publishing = self.publish_first(&snapshot).await;
        let edit = |ledger: &mut Ledger| {
            if publishing.is_ok() {
                ledger.note_published(engine.scope.ledger_name());
            }
            let (mut actions, mut refused) = (Vec::new(), None);
            let mut own = ledger.of_scope(engine.scope.ledger_name());
            let has_run_out = own.any(|it| it.lease().is_some() && it.has_expired(write.now));
            drop(own);
            for subjects in steps.iter().skip(usize::from(!has_run_out)) {
                let options = Options { subjects: subjects.clone(), ..Options::default() };
                let (mut plan, _) =
                    plan::plan(Space::on_ledger(&snapshot, ledger), &facts, &options);
                if let Some(notice) = plan.first_cause(|_| true) {
                    refused =
                        Some(refusal(&snapshot.scope, engine.clock.now(), ledger, terms, notice));
                    break;
                }
                // The claim that a lease is carved from is for `apply` to change.
                plan.actions.retain(|action| matches!(action.subject, Subject::Lease(_)));
                checker::check(&plan.actions, &snapshot, ledger).map_err(|faults| {
                    FailureKind::Refused.error(text::some_of(faults), "run `subnetctl apply` first")
                })?;
                ledger.note_overdue(&plan.overdue, write.now);
                ledger.make(
                    &Vec::from_iter(plan.actions.iter().filter_map(|it| it.change())),
                    &write,
                );
                actions.extend(plan.actions);
            }
            ledger.conflict().map_or(Ok(()), |conflict| Err(Error::new(conflict)))?;
            log.attempt(actions)?;
            // What was taken back stays so after a refusal, or its quarantine would never start.
            let entries = ledger.of_lease(engine.scope.ledger_name(), terms, holder);
            Ok(refused.map_or_else(|| Ok(entries.into_iter().cloned().collect()), Err))
        };
        let entries = self.ledger.update(edit).await;
        let warnings = first.warnings.iter().map(|it| format!("{}: {}", it.subject, it.message));
        let warnings = warnings.chain(publishing.err().map(unpublished));
        Ok((
            log.conclude(entries)??,
            snapshot.inventory.notes.iter().cloned().chain(warnings).collect(),
        ))
    }

    /// Moves the end of a running lease whose terms are as they were. That takes no range, and so
    /// needs no look at any cloud.
    async fn renew(&self, claims: &BTreeMap<String, Claim>) -> Result<Option<Vec<Entry>>> {
        let Some(asked) = claims.values().find_map(|it| it.origin.lease()) else { return Ok(None) };
        let (scope, journal) = (&self.engine.scope, Journal::anonymous(&self.engine)?);
        let write = Write::new(scope, self.engine.clock.now()).by(journal.authors.clone());
        let mut log = TriesLog::new(journal);
        let is_renewable = |entry: &&Entry| {
            !entry.has_expired(write.now)
                && entry.lease().is_some_and(|it| it.terms_digest == asked.terms_digest)
        };
        let edit = |ledger: &mut Ledger| {
            let entries = ledger.of_lease(scope.ledger_name(), &asked.name, &asked.holder);
            let has_all = claims.keys().all(|name| entries.iter().any(|it| it.key.claim == *name));
            if !has_all || !entries.iter().all(is_renewable) {
                return log.attempt(Vec::new()).map(|()| None);
            }
            let renewal = |entry| Action::renewal(ledger, entry, Origin::Lease(asked.clone()));
            let actions = Vec::from_iter(entries.into_iter().map(renewal));
            let changes = actions.iter().filter_map(|it| it.change());
            ledger.make(&Vec::from_iter(changes.filter(|it| !ledger.has_had(*it))), &write);
            log.attempt(actions)?;
            let renewed = ledger.of_lease(scope.ledger_name(), &asked.name, &asked.holder);
            Ok(Some(renewed.into_iter().cloned().collect()))
        };
        let result = self.ledger.update(edit).await;
        log.conclude(result)
    }

    /// Gives the entries that it released, of which there are none the second time. It reads no
    /// cloud: whatever is still built on a range keeps that taken by itself.
    pub async fn release_lease(&self, name: &str, holder: &str) -> Result<Vec<Entry>> {
        check_holder(name, holder)?;
        let scope = &self.engine.scope;
        let (now, journal) = (self.engine.clock.now(), Journal::anonymous(&self.engine)?);
        // A published pool has its own quarantine.
        let widened =
            self.ledger.load().await?.publications_for(scope.ledger_name()).widen(scope, now);
        let write = Write::new(&widened, now).by(journal.authors.clone());
        let mut log = TriesLog::new(journal);
        let mut released = Vec::new();
        let edit = |ledger: &mut Ledger| {
            let entries = ledger.of_lease(scope.ledger_name(), name, holder);
            if entries.is_empty() {
                // Terms that have left the file can still have leases, but a slip must not pass for done.
                return if released.is_empty() { scope.terms(name).map(drop) } else { Ok(()) };
            }
            let actions =
                Vec::from_iter(entries.iter().map(|entry| Action::release(ledger, entry)));
            released = entries.into_iter().cloned().collect();
            ledger.make(&Vec::from_iter(actions.iter().filter_map(|it| it.change())), &write);
            log.attempt(actions)
        };
        let result = self.ledger.update(edit).await;
        log.conclude(result).map(|()| released)
    }
}

/// Where there is no room, this says who has it and what frees next.
fn refusal(scope: &Scope, now: Timestamp, ledger: &Ledger, terms: &str, notice: &Notice) -> Error {
    let (message, toml) = Hint::split(&notice.message);
    let cause = format!("{}: {message}", notice.subject);
    if notice.reason == Reason::Immutable {
        let hint =
            "to move it to the new terms, destroy what is on it, release it and take it again";
        return FailureKind::Refused.error(cause, hint);
    }
    if notice.reason != Reason::NoSpace {
        let hint = toml
            .map(|toml| Hint { advice: "these would stand in".into(), toml: Some(toml.into()) });
        return FailureKind::Refused.with_hint(cause, hint);
    }
    let pool = scope.leases.get(terms).and_then(|terms| terms.template.pool());
    let competes = |entry: &&Entry| {
        let has_same_terms = entry.key.scope == scope.ledger_name()
            && entry.lease().is_some_and(|other| other.name == terms);
        let mut pools = entry.pool.iter().zip(pool);
        let is_part =
            entry.lease().is_some() && entry.parent().is_some_and(|it| it.name.contains('/'));
        (has_same_terms && !is_part) || pools.any(|(it, pool)| scope.is_pool_within(it, pool))
    };
    let mut holders: Vec<_> = ledger.entries().filter(competes).map(|it| &it.key.claim).collect();
    holders.dedup();
    let running = ledger.entries().filter(competes).filter(|it| !it.has_expired(now));
    let ending = running.filter_map(|entry| {
        let quarantine = scope.quarantine_of(entry.pool.as_deref(), entry.lease());
        Some((entry.lease()?.expires_at.checked_add(quarantine).ok()?, entry))
    });
    let released = ledger.quarantined(now).map(|held| (held.until, &held.entry));
    let next = ending.chain(released.filter(|(_, it)| competes(it))).min_by_key(|(at, _)| *at);
    let hint = match next {
        Some((at, entry)) => format!(
            "{} of {} frees next, at {at}; until then, release a lease or give the terms more room",
            entry.ranges.cidr, entry.key.claim
        ),
        None if holders.is_empty() => "give the terms more room, or smaller leases".into(),
        None => {
            "nothing frees by itself; `subnetctl check` names the leases that have run out".into()
        }
    };
    match text::some_of(holders) {
        nobody if nobody.is_empty() => FailureKind::Refused.error(cause, hint),
        holders => FailureKind::Refused.error(format!("{cause}; it is held by {holders}"), hint),
    }
}
