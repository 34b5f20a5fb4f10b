//! Works out what to do. Pure: the same scope, inventory, ledger, facts and clock give the same
//! plan.
//!
//! The stages, in order:
//! 1. [`holdings`] gives each claim its entries.
//! 2. Each claim is resolved to a request: its [`home`], and for subnets a slot in each zone.
//! 3. Exact ranges are pinned, so that no search takes one.
//! 4. Each slot is classified, given what ranges it lacks, and turned into actions.
//! 5. What no claim answers for any more is released.
//! 6. Imports and the auto-import policy add their tags.

mod action;
pub mod adopt;
mod allocate;
mod auto_import;
pub mod checker;
pub mod cloud_changes;
mod document;
mod facts;
mod fingerprint;
mod holdings;
mod home;
mod imports;
mod limits;
mod locate;
mod model;
mod release;
mod reservation;
mod subnets;
mod tagging;
#[cfg(test)]
mod tests;
mod wanted_tags;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use subnetctl_core::{NameSlot, RangeIndex, Tags, Target};

pub use self::action::{
    Action, ActionKind, Attachment, Booking, Creation, Operation, Release, TagChange, TagChanges,
    Tagging,
};
pub use self::document::{ActionRecord, PlanDocument};
pub use self::facts::{Facts, Question};
pub use self::fingerprint::Fingerprints;
use self::holdings::Holding;
pub use self::holdings::holdings;
pub use self::model::{CloudChange, CloudChangeKind, Decision, Notice, Plan, Reason, Verdict};
pub use self::wanted_tags::WantedTags;
use crate::inventory::discovery::Accounts;
use crate::inventory::{Index, Inventory};
use crate::ledger::{Entry, Key, Ledger, Quarantined};
use crate::scope::{Claim, ClaimKind, Scope, Subject};
use crate::space::{Holder, Taken, coverage, require_sources};
use crate::support::text;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub accounts: &'a Accounts,
    pub ledger: &'a Ledger,
    pub facts: &'a Facts,
    pub options: &'a Options,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty is all of them.
    pub subjects: BTreeSet<Subject>,
    pub allow_release: bool,
}

impl Options {
    pub fn includes(&self, subject: &Subject) -> bool {
        self.subjects.is_empty() || self.subjects.contains(subject)
    }
}

/// Gives the plan, and the questions that `facts` had no answer to. Whatever waits for one is
/// blocked, so the caller finds the answers and plans again.
pub fn plan(inputs: Inputs<'_>) -> (Plan, BTreeSet<Question>) {
    let Inputs { scope, options, .. } = inputs;
    let index = Index::new(inputs.inventory);
    let mut planner = Planner::new(inputs, &index);
    planner.serve_claims();
    planner.release();
    for import in scope.imports.iter().filter(|import| options.includes(&import.subject())) {
        let draft = planner.import(import);
        planner.settle(&import.subject(), import.requested_by.as_ref(), draft);
    }
    if options.includes(&Subject::Policy) {
        planner.auto_import();
    }
    planner.finish()
}

struct Planner<'a> {
    inputs: Inputs<'a>,
    index: &'a Index<'a>,
    holdings: HashMap<&'a str, Holding<'a>>,
    /// By claim, those that name it.
    children: HashMap<&'a str, Vec<&'a str>>,
    wanted_tags: WantedTags<'a>,
    coverage: Result<BTreeSet<&'a str>, String>,
    entries_by_subnet: HashMap<&'a str, &'a Entry>,
    quarantined: HashMap<&'a Key, Vec<&'a Quarantined>>,

    // What follows includes the plan so far.
    taken: Taken<'a>,
    /// The entry that holds each subnet's name.
    names: HashMap<NameSlot, Key>,
    /// By claim on a pool: its entry, or why it is blocked.
    reservations: HashMap<&'a str, Result<Entry, Reason>>,
    /// The claims on pools, by the range that each has.
    reserved: RangeIndex<&'a str>,
    /// The entries whose zone has left their claim.
    leaving: HashSet<&'a Key>,
    /// By resource id.
    tags_after: HashMap<String, Tags>,
    /// By resource id, what earlier imports set.
    imported: HashSet<(&'a str, Tags)>,
    questions: BTreeSet<Question>,
    plan: Plan,
}

/// All that one claim or import adds to the plan. It is taken whole or not at all.
#[derive(Default)]
struct Draft {
    operations: Vec<Operation>,
    warnings: Vec<(Reason, String)>,
    tags_after: HashMap<String, Tags>,
}

impl Draft {
    fn warn(&mut self, reason: Reason, message: String) {
        if !self.warnings.iter().any(|(_, said)| *said == message) {
            self.warnings.push((reason, message));
        }
    }
}

/// Why a claim or import cannot go ahead, and the way out.
#[derive(Clone, Debug)]
pub struct Blocked {
    pub reason: Reason,
    pub message: String,
}

type Attempt<T> = Result<T, Blocked>;

impl Reason {
    fn because(self, message: impl Into<String>) -> Blocked {
        Blocked { reason: self, message: message.into() }
    }
}

fn invalid(message: impl Into<String>) -> Blocked {
    Reason::Invalid.because(message)
}

fn immutable(what: &str, fault: &str) -> Blocked {
    Reason::Immutable.because(format!(
        "{what} {fault}, and an allocation never moves; undo the edit, or add a claim with a new \
         name"
    ))
}

/// The names from the claim that reserves a network down to this one.
fn lineage<'a>(scope: &'a Scope, claim: &'a Claim) -> Vec<&'a str> {
    let upwards = std::iter::successors(Some(claim), |claim| scope.claims.get(claim.parent()?));
    let mut names: Vec<_> = upwards.map(|claim| claim.name.as_str()).collect();
    names.reverse();
    names
}

impl<'a> Planner<'a> {
    fn new(inputs: Inputs<'a>, index: &'a Index<'a>) -> Self {
        let Inputs { scope, inventory, ledger, options, now, .. } = inputs;
        let mut quarantined = HashMap::<_, Vec<_>>::new();
        for held in ledger.quarantined(now) {
            quarantined.entry(&held.entry.key).or_default().push(held);
        }
        let holdings = holdings(scope, inventory, ledger, options.allow_release);
        let mut reserved = RangeIndex::default();
        for (name, holding) in &holdings {
            for entry in holding.entries.iter().filter(|entry| !entry.is_subnet()) {
                reserved.insert(entry.ranges.cidr, *name);
            }
        }
        let mut children = HashMap::<_, Vec<_>>::new();
        for claim in scope.claims.values() {
            if let Some(parent) = claim.parent() {
                children.entry(parent).or_default().push(claim.name.as_str());
            }
        }
        let entries = || ledger.entries();
        Self {
            inputs,
            index,
            holdings,
            children,
            wanted_tags: WantedTags::new(scope, index, now),
            coverage: coverage(inventory).map_err(|gap| gap.to_string()),
            entries_by_subnet: entries().filter_map(|it| Some((it.subnet_id()?, it))).collect(),
            quarantined,
            taken: Taken::new(scope, inventory, ledger, now),
            names: entries().filter_map(|it| Some((it.name_slot()?, it.key.clone()))).collect(),
            reservations: HashMap::new(),
            reserved,
            leaving: HashSet::new(),
            tags_after: HashMap::new(),
            imported: HashSet::new(),
            questions: BTreeSet::new(),
            plan: Plan::new(scope, inventory, ledger),
        }
    }

    /// Serves parents before what is carved from them, and claims on pools before those that keep
    /// clear of what pools give. Otherwise it goes by name.
    fn serve_claims(&mut self) {
        let Inputs { scope, options, .. } = self.inputs;
        // A claim that is asked for brings those that it needs.
        let asked_for = scope.claims.values().filter(|claim| options.includes(&claim.subject()));
        let mut generations = BTreeMap::<_, BTreeSet<_>>::new();
        for (depth, name) in
            asked_for.flat_map(|claim| lineage(scope, claim).into_iter().enumerate())
        {
            generations.entry(depth).or_default().insert(name);
        }
        let mut waiting: BTreeMap<_, _> =
            scope.claims.iter().map(|(name, it)| (&**name, it)).collect();
        for generation in generations.into_values() {
            // Also those that are not asked for this time.
            waiting.values().for_each(|claim| self.pin(claim));
            let mut claims = Vec::from_iter(generation.iter().filter_map(|it| waiting.remove(it)));
            claims.sort_by_key(|claim| claim.pool().is_none());
            for claim in claims {
                let draft = self.serve(claim);
                if let (Err(blocked), None) = (&draft, claim.subnets()) {
                    self.reservations.insert(&claim.name, Err(blocked.reason));
                }
                for update in
                    draft.iter().flat_map(|it| &it.operations).filter_map(Operation::update)
                {
                    let entry = &update.entry;
                    self.names.extend(entry.name_slot().map(|slot| (slot, entry.key.clone())));
                    self.taken.take(entry, &claim.name);
                }
                self.settle(&claim.subject(), claim.requested_by.as_ref(), draft);
            }
        }
        // Each network is shown with what is carved from it.
        let place = |subject: &Subject| Some(lineage(scope, scope.claims.get(subject.claim()?)?));
        self.plan.actions.sort_by_cached_key(|action| place(&action.subject));
    }

    fn pin(&mut self, claim: &'a Claim) {
        let is_sound = self.holdings[claim.name.as_str()].fault.is_none();
        if claim.pins().next().is_none() || !is_sound || claim.has_expired(self.inputs.now) {
            return;
        }
        let pinned = match &claim.kind {
            ClaimKind::Subnets(subnets) => {
                self.request_subnets(claim, subnets).map(|it| it.pinned())
            }
            ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => {
                self.request_range(claim, pool).map(|request| request.pinned())
            }
        };
        pinned.iter().flatten().for_each(|allocation| self.taken.pin(allocation, &claim.name));
    }

    fn serve(&mut self, claim: &'a Claim) -> Attempt<Draft> {
        let Holding { entries, fault, contest, .. } = &self.holdings[claim.name.as_str()];
        let has_expired = claim.has_expired(self.inputs.now);
        // A claim that has nothing and asks for nothing is blocked only by its file's limits.
        let is_idle = has_expired && entries.is_empty();
        if let Some(fault) = fault
            && (!is_idle || fault.reason == Reason::NotAllowed)
        {
            return Err(fault.clone());
        }
        let contest = contest.clone();
        let mut draft = Draft::default();
        // What an expired claim still has is for the release stage to judge.
        if has_expired {
            return Ok(draft);
        }
        locate::require_account(self.inputs.inventory, claim, self.entries_of(claim))?;
        let mut leaving = Vec::new();
        match &claim.kind {
            ClaimKind::Subnets(subnets) => {
                let request = self.request_subnets(claim, subnets)?;
                self.serve_subnets(&mut draft, &request)?;
                leaving = request.leaving;
            }
            ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => {
                let request = self.request_range(claim, pool)?;
                self.serve_range(&mut draft, &request)?;
            }
        }
        match contest {
            Some(contest) if !draft.operations.is_empty() || !leaving.is_empty() => Err(contest),
            _ => {
                self.leaving.extend(leaving.into_iter().map(|entry| &entry.key));
                warn_of_new_keys(&mut draft);
                Ok(draft)
            }
        }
    }

    fn entries_of(&self, claim: &Claim) -> &[&'a Entry] {
        &self.holdings[claim.name.as_str()].entries
    }

    /// What this claim released from this zone, under its name or its former one, latest first.
    fn released_by(&self, claim: &Claim, zone_id: Option<&str>) -> Vec<&'a Quarantined> {
        let Inputs { scope, inventory, .. } = self.inputs;
        let former = claim.previously.iter().filter(|name| !scope.claims.contains_key(*name));
        let keys = former.chain([&claim.name]).map(|it| Key::new(scope.ledger_name(), it, zone_id));
        let released = keys.filter_map(|key| self.quarantined.get(&key).cloned()).flatten();
        let is_allowed = |held: &&Quarantined| {
            limits::check_entries(scope, inventory, claim, &[&held.entry]).is_ok()
        };
        released.filter(is_allowed).rev().collect()
    }

    /// Fails if the ledger would not take `after` beside its other entries. What is built already
    /// needs no free range, but can still lie on another claim's.
    fn check_no_rival(&self, before: Option<&Entry>, after: &Entry) -> Attempt<()> {
        let is_as_before =
            |it: &Entry| it.ranges == after.ranges && it.domains() == after.domains();
        if before.is_some_and(is_as_before) {
            return Ok(());
        }
        let is_rival = |_, holder| match holder {
            Holder::Entry(other) => before.is_none_or(|before| before.key != other.key),
            holder => matches!(holder, Holder::Planned(_)),
        };
        let space = self.taken.in_domains_of(after);
        match after.ranges.iter().find_map(|range| space.obstacle(range, is_rival)) {
            Some((taken, holder)) => Err(Reason::RangeTaken
                .because(format!("it lies on {taken} of {holder}; release one of the two"))),
            None => Ok(()),
        }
    }

    /// Gives a fact, or asks for it.
    fn ask<T>(
        &mut self,
        question: Question,
        answer: Option<&'a Result<T, String>>,
    ) -> Attempt<&'a T> {
        let cause = match answer {
            Some(Ok(fact)) => return Ok(fact),
            Some(Err(cause)) => cause,
            None => "it was not asked",
        };
        let blocked =
            Reason::TargetUnreadable.because(format!("{question} could not be read: {cause}"));
        if answer.is_none() {
            self.questions.insert(question);
        }
        Err(blocked)
    }

    fn require_writable(&self, target: &Target) -> Attempt<()> {
        if self.inputs.accounts.get(&target.account).is_some_and(|account| account.write.is_some())
        {
            return Ok(());
        }
        let word = target.provider.rules().account_word;
        Err(Reason::ReadOnly.because(format!(
            "the {word} {} is read-only; give it a write identity or `writable = true` in the \
             scope file",
            target.account
        )))
    }

    fn require_sources_read(&self, is_from_pool: bool) -> Attempt<()> {
        let read = require_sources(self.inputs.inventory, is_from_pool);
        read.map_err(|gap| Reason::TargetUnreadable.because(gap.to_string()))
    }

    fn require_everything_read(&self, draft: &mut Draft) -> Attempt<()> {
        let unread = self.coverage.as_ref().map_err(|it| Reason::TargetUnreadable.because(it))?;
        if !unread.is_empty() {
            let message =
                format!("{} could not be read; [[external]] ranges stand in", text::join(unread));
            draft.warn(Reason::TargetUnreadable, message);
        }
        let inventory = self.inputs.inventory;
        let hidden = inventory.hub_tables.keys().filter(|id| inventory.hides_routes(id));
        let hidden = text::some_of(hidden);
        // A denied read has had its warning.
        if !hidden.is_empty() && inventory.unread_routes.is_empty() {
            let message = format!(
                "no account in the scope shows the routes of {hidden}, so ranges that only those \
                 lead to are not avoided; add the owner's account, or [[external]] entries"
            );
            draft.warn(Reason::TargetUnreadable, message);
        }
        Ok(())
    }

    /// Adds a draft to the plan, or why there is none.
    fn settle(&mut self, subject: &Subject, requested_by: Option<&String>, draft: Attempt<Draft>) {
        let notice = |(reason, message)| Notice { subject: subject.clone(), reason, message };
        let draft = match draft {
            Ok(draft) => draft,
            Err(Blocked { reason, message }) => {
                return self.plan.blocked.push(notice((reason, message)));
            }
        };
        self.tags_after.extend(draft.tags_after);
        self.plan.warnings.extend(draft.warnings.into_iter().map(notice));
        for operation in draft.operations {
            let network = operation.network().and_then(|it| self.inputs.inventory.network(&it.id));
            self.plan.actions.push(Action {
                requested_by: requested_by.cloned(),
                network_name: network.and_then(|network| network.name.clone()),
                ..Action::new(subject.clone(), operation)
            });
        }
    }

    fn finish(mut self) -> (Plan, BTreeSet<Question>) {
        let Inputs { scope, inventory, accounts, .. } = self.inputs;
        let fingerprints = Fingerprints::new(scope, accounts);
        for action in &mut self.plan.actions {
            action.fingerprint = fingerprints.of(action);
        }
        self.plan.warnings.dedup();
        self.plan.warnings.extend(inventory.unreadable().map(|state| Notice {
            subject: Subject::Other(state.target.to_string()),
            reason: Reason::TargetUnreadable,
            message: state.cause().to_owned(),
        }));
        (self.plan, self.questions)
    }
}

/// Terraform's `for_each` goes by the keys of `subnetctl output`.
fn warn_of_new_keys(draft: &mut Draft) {
    let updates = draft.operations.iter().filter_map(Operation::update);
    let mut keys = updates.filter_map(|it| Some((&it.replaces.as_ref()?.key, &it.entry.key)));
    let zone = |key: &Key| key.zone_id.clone().unwrap_or("default".into());
    let (from, to) = match keys.find(|(old, new)| old != new) {
        Some((old, new)) if old.claim != new.claim => (old.claim.clone(), new.claim.clone()),
        Some((old, new)) => (zone(old), zone(new)),
        None => return,
    };
    let message = format!(
        "its key in `subnetctl output` changes from {from} to {to}; give Terraform a `moved` \
         block, or it rebuilds what it made"
    );
    draft.warn(Reason::Renamed, message);
}
