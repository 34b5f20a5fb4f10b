//! What is to be read, and when.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Target;
use tokio::time::Instant;

use crate::inventory::{Inventory, ReadStatus, Reading};
use crate::ledger::{Entry, Ledger};
use crate::plan::Plan;
use crate::scope::Subject;

/// For the scope file, the audit log and the state directory.
pub const FILE_POLL: Duration = Duration::from_secs(1);
/// Makes one read of an apply's many writes.
const SETTLE: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Timer,
    Request,
    Scope,
    /// The ledger has changed, or an apply has written.
    Apply,
    Event,
    /// A target was throttled, or a write is expected in it.
    Recheck,
}

pub struct Schedule {
    pub full_read_at: Instant,
    full_read_cause: Trigger,
    /// Whether the read that is due or under way follows a change.
    follows_change: bool,
    events: Batch,
    /// This can be due with no target, when only the plan and the maps are out of date.
    applied: Batch,
    /// When an entry or a quarantine next ends, which changes the documents without any read.
    expiry: Option<Instant>,
    /// Throttled targets: how often in a row, and when each is read again.
    paused: BTreeMap<Target, (u32, Instant)>,
    /// Targets in which a write should show soon. Elsewhere, an apply that only tags leaves no
    /// trace but in the cloud, and a cloud can be slow to list what was written.
    awaited: BTreeMap<Target, Wait>,
    /// The writes that the last plan had, by subject and fingerprint.
    planned: HashMap<(Subject, String), Target>,
}

#[derive(Default)]
struct Batch {
    targets: BTreeSet<Target>,
    due: Option<Instant>,
}

impl Batch {
    fn add(&mut self, targets: impl IntoIterator<Item = Target>, delay: Duration) {
        self.targets.extend(targets);
        self.due.get_or_insert(Instant::now() + delay);
    }
}

struct Wait {
    since: Instant,
    next_read: Instant,
}

impl Wait {
    /// The longer it has lasted, the rarer the reads, so a plan that nobody applies costs few.
    fn since(since: Instant) -> Self {
        Self { since, next_read: Instant::now() + FIRST_PAUSE.max(since.elapsed() / 4) }
    }
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            full_read_at: Instant::now(),
            full_read_cause: Trigger::Timer,
            follows_change: false,
            events: Batch::default(),
            applied: Batch::default(),
            expiry: None,
            paused: BTreeMap::new(),
            awaited: BTreeMap::new(),
            planned: HashMap::new(),
        }
    }

    pub fn note_request(&mut self) {
        (self.full_read_at, self.full_read_cause) = (Instant::now(), Trigger::Request);
    }

    pub fn note_new_scope(&mut self) {
        (self.full_read_at, self.full_read_cause) = (Instant::now(), Trigger::Scope);
        self.follows_change = true;
    }

    pub fn note_event(&mut self, target: Target, debounce: Duration) {
        self.events.add([target], debounce);
    }

    pub fn note_apply(&mut self, targets: Vec<Target>) {
        let now = Instant::now();
        self.awaited.extend(targets.iter().map(|target| (target.clone(), Wait::since(now))));
        self.applied.add(targets, SETTLE);
    }

    /// Its writes are not known, so it is looked for wherever one is awaited.
    pub fn note_end_of_apply(&mut self) {
        self.applied.add(self.awaited.keys().cloned(), SETTLE);
    }

    /// `shown_at` is the time that the documents go by.
    pub fn await_expiry(&mut self, ledger: &Ledger, shown_at: Timestamp) {
        let quarantines = ledger.quarantined(shown_at).map(|held| held.until);
        let ends = ledger.entries().filter_map(Entry::ends_at).chain(quarantines);
        self.expiry = ends.filter(|end| *end > shown_at).min().and_then(|end| {
            let wait = Duration::try_from(Timestamp::now().duration_until(end)).unwrap_or_default();
            Instant::now().checked_add(wait.max(SETTLE))
        });
    }

    pub fn has_unread_changes(&self) -> bool {
        let has_expired = self.expiry.is_some_and(|at| at <= Instant::now());
        self.follows_change || self.events.due.or(self.applied.due).is_some() || has_expired
    }

    pub fn is_all_due(&self) -> bool {
        self.full_read_at <= Instant::now()
    }

    /// When the next read is due, and why.
    pub fn next(&self) -> (Instant, Trigger) {
        let batches = [
            (self.applied.due, Trigger::Apply),
            (self.events.due, Trigger::Event),
            (self.expiry, Trigger::Timer),
        ];
        let batches = batches.into_iter().filter_map(|(due, cause)| Some((due?, cause)));
        let rechecks = self.rechecks().map(|(_, due)| (due, Trigger::Recheck));
        let full = (self.full_read_at, self.full_read_cause);
        if self.is_all_due() {
            return full;
        }
        batches.chain(rechecks).chain([full]).min_by_key(|(due, _)| *due).unwrap_or(full)
    }

    fn rechecks(&self) -> impl Iterator<Item = (&Target, Instant)> {
        let paused = self.paused.iter().map(|(target, (_, until))| (target, *until));
        let awaited = self.awaited.iter().filter(|(target, _)| !self.paused.contains_key(target));
        paused.chain(awaited.map(|(target, wait)| (target, wait.next_read)))
    }

    /// The targets to read now, or `None` for all. Those of an apply never wait for a later read,
    /// or its ledger would be shown beside rows from before it.
    pub fn take_due(&mut self) -> Option<Vec<Target>> {
        let now = Instant::now();
        self.follows_change = self.has_unread_changes();
        let mut due = std::mem::take(&mut self.applied).targets;
        if self.full_read_at <= now {
            self.events = Batch::default();
            return None;
        }
        if self.events.due.is_some_and(|at| at <= now) {
            due.extend(std::mem::take(&mut self.events).targets);
        }
        due.extend(self.rechecks().filter(|(_, at)| *at <= now).map(|(it, _)| it.clone()));
        Some(due.into_iter().collect())
    }

    /// Ends the read that [`Self::take_due`] began.
    pub fn note_read(&mut self, targets: Option<&[Target]>, resync_interval: Duration) {
        self.follows_change = false;
        if targets.is_none() {
            self.full_read_at = Instant::now() + resync_interval;
            self.full_read_cause = Trigger::Timer;
        }
        for (target, wait) in &mut self.awaited {
            if targets.is_none_or(|read| read.contains(target)) {
                *wait = Wait::since(wait.since);
            }
        }
    }

    /// The throttled targets whose pause is not over.
    pub fn resting(&self) -> Vec<Target> {
        let now = Instant::now();
        let resting = self.paused.iter().filter(|(_, (_, until))| *until > now);
        resting.map(|(target, _)| target.clone()).collect()
    }

    pub fn pause_the_throttled(&mut self, fresh: &[Reading], resting: &[Target]) {
        let mut due = self.paused.clone();
        self.paused.retain(|target, _| resting.contains(target));
        for Reading { state, .. } in fresh {
            if state.status == ReadStatus::Throttled && !resting.contains(&state.target) {
                let times = due.remove(&state.target).map_or(0, |(times, _)| times + 1);
                let pause = FIRST_PAUSE.saturating_mul(1 << times.min(10)).min(LONGEST_PAUSE);
                let until = Instant::now() + pause.mul_f64(0.75 + fastrand::f64() / 2.0);
                self.paused.insert(state.target.clone(), (times, until));
            }
        }
    }

    /// Begins to wait for the writes that are new in this plan, and stops where none is left.
    pub fn await_writes(&mut self, plan: &Plan, ledger: &Ledger, inventory: &Inventory) {
        // A plan has no writes in a target that could not be read, which does not make them done.
        let mut unfinished: HashSet<_> =
            inventory.unreadable().map(|state| state.target.clone()).collect();
        let before = self.planned.clone();
        self.planned.retain(|_, target| unfinished.contains(target));
        let now = Instant::now();
        for action in &plan.actions {
            let Some(target) = action.writes_to().map(|it| it.target()) else { continue };
            let write = (action.subject.clone(), action.fingerprint.clone());
            // The policy can have writes in every target, and no edit says that an apply is near.
            if !before.contains_key(&write) && !matches!(action.subject, Subject::AutoImport(_)) {
                self.awaited.insert(target.clone(), Wait::since(now));
            }
            self.planned.insert(write, target.clone());
            unfinished.insert(target);
        }
        let unlisted = ledger
            .entries()
            .filter(|entry| entry.subnet_id().is_some_and(|id| inventory.resource(id).is_none()));
        unfinished.extend(unlisted.filter_map(|entry| Some(entry.network()?.target())));
        self.awaited.retain(|target, _| unfinished.contains(target));
    }
}
