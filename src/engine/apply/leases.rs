//! Takes and releases leases. The range is picked inside the ledger's compare-and-swap, so a lost
//! race costs another try and never a stale plan.

use std::collections::HashMap;

use super::journal::Journal;
use super::outcome::{Outcome, Status};
use crate::engine::{Engine, Planning};
use crate::ledger::{Entry, Ledger, LedgerStore, Write};
use crate::plan::{self, Action, Inputs, Notice, Operation, Options, Reason, Release, checker};
use crate::scope::{Lease, Subject};
use crate::support::error::{Error, Result};
use crate::support::text;

/// What must be read to take a lease. That is more than its own network: the leases that have run
/// out are taken back too, and something could be built on those anywhere.
pub fn options(lease: &Lease) -> Options {
    let own = Subject::Lease(Lease::claim_name(&lease.name, &lease.holder));
    Options { subjects: [own, Subject::Leases].into(), allow_release: false }
}

/// Gives the lease's entries. The scope holds its claim, and `planning` is a plan for that.
pub async fn take(
    engine: &Engine,
    store: &LedgerStore,
    planning: &Planning,
    lease: &Lease,
) -> Result<Vec<Entry>> {
    let Planning { discovered, facts, plan: first, .. } = planning;
    let journal = Journal::open(engine, first, &discovered.accounts, &HashMap::new()).await?;
    let (scope, inventory, accounts) = (&engine.scope, &discovered.inventory, &discovered.accounts);
    let name = Lease::claim_name(&lease.name, &lease.holder);
    // What has run out goes first, so that its range can be the one.
    let steps = [Subject::Leases, Subject::Lease(name.clone())]
        .map(|subject| Options { subjects: [subject].into(), allow_release: false });
    let write = Write::new(scope, engine.clock.now());
    let mut log = Log { journal, made: Vec::new() };
    let edit = |ledger: &mut Ledger| {
        let mut actions = Vec::new();
        for options in &steps {
            let now = write.now;
            let (mut plan, _) =
                plan::plan(Inputs { scope, inventory, accounts, ledger, facts, options, now });
            if let Some(notice) = plan.blocked.first() {
                return Err(refusal(engine, ledger, lease, notice));
            }
            // The claim that a lease is carved from is for `apply` to change.
            plan.actions.retain(|action| matches!(action.subject, Subject::Lease(_)));
            checker::check(&plan.actions, scope, inventory, ledger, now).map_err(|faults| {
                Error::hinted(text::some_of(faults), "run `subnetctl apply` first")
            })?;
            ledger.make(&Vec::from_iter(plan.actions.iter().filter_map(|it| it.change())), &write);
            actions.extend(plan.actions);
        }
        ledger.conflict().map_or(Ok(()), |conflict| Err(Error::new(conflict)))?;
        log.attempt(actions)?;
        Ok(ledger.of_claim(scope.ledger_name(), &name).into_iter().cloned().collect())
    };
    let entries = store.update(edit).await;
    log.conclude(entries)
}

/// Gives the entries that it released, of which there are none the second time. It reads no cloud:
/// whatever is still built on a range keeps that taken by itself.
pub async fn release(
    engine: &Engine,
    store: &LedgerStore,
    name: &str,
    holder: &str,
) -> Result<Vec<Entry>> {
    let (scope, claim) = (&engine.scope, Lease::claim_name(name, holder));
    let write = Write::new(scope, engine.clock.now());
    let mut log = Log { journal: Journal::anonymous(engine)?, made: Vec::new() };
    let mut released = Vec::new();
    let edit = |ledger: &mut Ledger| {
        let entries = ledger.of_claim(scope.ledger_name(), &claim);
        if entries.is_empty() {
            // Terms that have left the file can still have leases, but a slip must not pass for done.
            return if released.is_empty() { scope.terms(name).map(drop) } else { Ok(()) };
        }
        let action = |entry: &&Entry| {
            let (allocation, revision) = (entry.allocation.clone(), ledger.revision(entry));
            let operation = Operation::Release(Release { allocation, revision, expired: false });
            Action::new(entry.subject(), operation)
        };
        let actions: Vec<_> = entries.iter().map(action).collect();
        released = entries.into_iter().cloned().collect();
        ledger.make(&Vec::from_iter(actions.iter().filter_map(|it| it.change())), &write);
        log.attempt(actions)
    };
    let result = store.update(edit).await;
    log.conclude(result).map(|()| released)
}

/// The audit log gets one line before the first try, and one for what the last one did.
struct Log {
    journal: Journal,
    made: Vec<Action>,
}

impl Log {
    /// A try that has nothing to do has found the work of one whose reply was lost.
    fn attempt(&mut self, actions: Vec<Action>) -> Result<()> {
        if actions.is_empty() {
            return Ok(());
        }
        let is_new = |it: &&Action| self.made.iter().all(|made| made.subject != it.subject);
        actions.iter().filter(is_new).try_for_each(|action| self.journal.started(action))?;
        let mut dropped = std::mem::replace(&mut self.made, actions);
        dropped.retain(|old| self.made.iter().all(|made| made.subject != old.subject));
        self.journal.refused(&dropped, &Error::new("another run changed that lease first"));
        Ok(())
    }

    fn conclude<T>(self, result: Result<T>) -> Result<T> {
        let value = result.inspect_err(|error| self.journal.refused(&self.made, error))?;
        self.made.iter().for_each(|it| self.journal.finished(&Outcome::new(it, Status::Done)));
        self.journal.close().map(|()| value)
    }
}

/// Where there is no room, this says who has it and what frees next.
fn refusal(engine: &Engine, ledger: &Ledger, lease: &Lease, notice: &Notice) -> Error {
    let (scope, now) = (&engine.scope, engine.clock.now());
    let cause = format!("{}: {}", notice.subject, notice.message);
    if notice.reason == Reason::Immutable {
        let hint =
            "to move it to the new terms, destroy what is on it, release it and take it again";
        return Error::hinted(cause, hint);
    }
    if notice.reason != Reason::NoSpace {
        return Error::new(cause);
    }
    let pool = scope.leases.get(&lease.name).and_then(|terms| terms.template.pool());
    let competes = |entry: &&Entry| {
        let has_same_terms = entry.key.scope == scope.ledger_name()
            && entry.lease.as_ref().is_some_and(|other| other.name == lease.name);
        has_same_terms || (pool.is_some() && entry.pool.as_deref() == pool)
    };
    let mut holders: Vec<_> = ledger.entries().filter(competes).map(|it| &it.key.claim).collect();
    holders.dedup();
    let running = ledger.entries().filter(competes).filter(|it| !it.has_expired(now));
    let ending = running.filter_map(|entry| {
        let quarantine = scope.quarantine_of(entry.pool.as_deref(), entry.lease.as_ref());
        Some((entry.lease.as_ref()?.expires_at.checked_add(quarantine).ok()?, entry))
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
        nobody if nobody.is_empty() => Error::hinted(cause, hint),
        holders => Error::hinted(format!("{cause}; it is held by {holders}"), hint),
    }
}
