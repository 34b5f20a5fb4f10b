//! Works out what to do. Pure: the same scope, inventory, ledger, facts and clock give the same
//! plan.

mod allocate;
mod auto_import;
mod basis;
pub mod checker;
pub mod discoveries;
mod facts;
mod imports;
mod kept_subnet;
mod locate;
mod model;
mod new_subnet;
mod pools;
mod release;
mod slots;
mod subnets;
mod tagging;
#[cfg(test)]
mod tests;
mod wishes;

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use subnetctl_core::{NameSlot, Tags, Target};

pub use self::basis::Basis;
pub use self::facts::{Facts, Question};
pub use self::locate::Index;
pub use self::model::{
    Action, ActionKind, CloudChange, CloudChangeKind, Decision, Notice, Plan, Reason, TagChange,
    Verdict,
};
pub use self::pools::stand_ins;
pub use self::release::built_on;
pub use self::wishes::Wishes;
use crate::inventory::discovery::Accounts;
use crate::inventory::free::{Holder, Space, Survey};
use crate::inventory::{Inventory, NetworkRow};
use crate::ledger::{Entry, Key, Ledger};
use crate::scope::{Claim, Scope};

/// What `--target` calls the auto-import policy.
pub const AUTO_IMPORT: &str = "auto_import";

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
    /// Such as `claims.payments`. Empty is all of them.
    pub subjects: BTreeSet<String>,
    pub allow_release: bool,
}

impl Options {
    pub fn includes(&self, subject: &str) -> bool {
        self.subjects.is_empty() || self.subjects.contains(subject)
    }
}

/// Gives the plan, and the questions that `facts` had no answer to. Whatever waits for one is
/// blocked, so the caller finds the answers and plans again.
pub fn plan(inputs: Inputs<'_>) -> (Plan, BTreeSet<Question>) {
    let Inputs { scope, inventory, options, .. } = inputs;
    let index = Index::new(inventory);
    let survey = Survey::new(scope, inventory, inputs.ledger, inputs.now);
    let mut planner = Planner::new(inputs, &index, &survey);
    for claim in scope.claims.values().filter(|claim| options.includes(&claim.subject())) {
        let draft = planner.claim(claim);
        planner.settle(&claim.subject(), Some(claim), draft);
    }
    planner.release_what_left();
    for import in scope.imports.iter().filter(|import| options.includes(&import.subject())) {
        let draft = planner.import(import);
        planner.settle(&import.subject(), None, draft);
    }
    if options.includes(AUTO_IMPORT) {
        planner.auto_import();
    }
    planner.finish()
}

struct Planner<'a> {
    inputs: Inputs<'a>,
    index: &'a Index<'a>,
    survey: &'a Survey<'a>,
    wishes: Wishes<'a>,
    stand_ins: Result<BTreeSet<&'a str>, String>,
    /// By network id, and under `None` the top level. Built at first use.
    spaces: HashMap<Option<&'a str>, Space<'a>>,
    /// The entry that holds each name, this plan's own included.
    names: HashMap<NameSlot, Key>,
    entries_by_subnet: HashMap<&'a str, &'a Entry>,
    quarantined: HashMap<&'a Key, Vec<&'a Entry>>,
    /// What pools have given to networks that are yet to be built, this plan's own included.
    reservations: Vec<Entry>,
    /// Resources' tags as the plan so far leaves them.
    tags_after: HashMap<String, Tags>,
    /// By resource id, what earlier imports set.
    imported: HashSet<(&'a str, Tags)>,
    /// The entries that some claim answers for, and that are therefore not released.
    kept: HashSet<&'a Key>,
    questions: BTreeSet<Question>,
    plan: Plan,
}

/// All that one claim or import adds to the plan. It is taken whole or not at all.
#[derive(Default)]
struct Draft {
    actions: Vec<Action>,
    warnings: Vec<(Reason, String)>,
    tags_after: HashMap<String, Tags>,
}

/// Why a claim or import cannot go ahead, and the way out.
#[derive(Debug)]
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

fn not_allowed(message: String) -> Blocked {
    Reason::NotAllowed.because(message)
}

impl<'a> Planner<'a> {
    fn new(inputs: Inputs<'a>, index: &'a Index<'a>, survey: &'a Survey<'a>) -> Self {
        let Inputs { scope, inventory, ledger, now, .. } = inputs;
        let mut quarantined = HashMap::<_, Vec<_>>::new();
        for held in ledger.quarantined(now) {
            quarantined.entry(&held.entry.key).or_default().push(&held.entry);
        }
        Self {
            inputs,
            index,
            survey,
            wishes: Wishes::new(scope, index, now),
            stand_ins: stand_ins(scope, inventory),
            spaces: HashMap::new(),
            names: ledger
                .entries()
                .filter_map(|entry| Some((entry.name_slot()?, entry.key.clone())))
                .collect(),
            entries_by_subnet: ledger
                .entries()
                .filter_map(|entry| Some((entry.subnet_id.as_deref()?, entry)))
                .collect(),
            quarantined,
            reservations: (ledger.entries().chain(ledger.quarantined(now).map(|held| &held.entry)))
                .filter(|entry| entry.network_id.is_none())
                .cloned()
                .collect(),
            tags_after: HashMap::new(),
            imported: HashSet::new(),
            kept: HashSet::new(),
            questions: BTreeSet::new(),
            plan: Plan::new(scope, inventory),
        }
    }

    fn claim(&mut self, claim: &'a Claim) -> Attempt<Draft> {
        let entries = self.entries_of(claim)?;
        // A claim that is blocked keeps all that it has.
        self.kept.extend(entries.iter().map(|entry| &entry.key));
        self.check_limits_on(claim, &entries)?;
        if claim.has_expired(self.inputs.now) {
            return self.expire(claim, &entries);
        }
        match (&claim.network, &claim.pool) {
            (Some(network), _) => self.subnets(claim, network, &entries),
            (None, pool) => self.reservation(claim, pool.as_deref().unwrap_or_default(), &entries),
        }
    }

    /// A claim's entries, which until its first apply after a rename are under its old name.
    fn entries_of(&self, claim: &Claim) -> Attempt<Vec<&'a Entry>> {
        let Inputs { scope, ledger, .. } = self.inputs;
        let own = ledger.of_claim(scope.ledger_name(), &claim.name);
        let Some(old_name) = claim.previously.as_ref().filter(|_| own.is_empty()) else {
            return Ok(own);
        };
        let old = ledger.of_claim(scope.ledger_name(), old_name);
        if !old.is_empty() && scope.claims.contains_key(old_name) {
            return Err(Reason::NameTaken.because(format!(
                "`previously` names {old_name}, which is still a claim; apply the rename before \
                 that name is used again"
            )));
        }
        if old.iter().any(|entry| self.kept.contains(&entry.key)) {
            return Err(Reason::Ambiguous
                .because(format!("another claim was {old_name} too; keep one `previously`")));
        }
        Ok(old)
    }

    /// A team's file must not take over, or release, what it could not have claimed.
    fn check_limits_on(&self, claim: &Claim, entries: &[&Entry]) -> Attempt<()> {
        let Some(limits) = &claim.limits else { return Ok(()) };
        let check = || {
            claim.pool.iter().try_for_each(|pool| limits.allow_pool(pool))?;
            for entry in entries {
                entry.account.iter().try_for_each(|account| limits.allow_account(account))?;
                entry.pool.iter().try_for_each(|pool| limits.allow_pool(pool))?;
                entry.owner.iter().try_for_each(|owner| limits.allow_owner(owner))?;
                let network =
                    entry.network_id.as_ref().and_then(|id| self.inputs.inventory.network(id));
                network.iter().try_for_each(|network| limits.allow_network(network))?;
            }
            Ok(())
        };
        check().map_err(not_allowed)
    }

    fn space(&mut self, network: Option<&'a NetworkRow>) -> &mut Space<'a> {
        let build = || {
            network.map_or_else(|| self.survey.top_level(), |network| self.survey.network(network))
        };
        self.spaces.entry(network.map(|network| network.id.as_str())).or_insert_with(build)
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
        self.questions.extend(answer.is_none().then_some(question));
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

    /// Adds a draft to the plan, so that later claims go around it.
    fn settle(&mut self, subject: &str, claim: Option<&'a Claim>, draft: Attempt<Draft>) {
        let notice = |reason, message| Notice { subject: subject.to_owned(), reason, message };
        let draft = match draft {
            Ok(draft) => draft,
            Err(Blocked { reason, message }) => {
                return self.plan.blocked.push(notice(reason, message));
            }
        };
        self.tags_after.extend(draft.tags_after);
        self.plan
            .warnings
            .extend(draft.warnings.into_iter().map(|(reason, message)| notice(reason, message)));
        for mut action in draft.actions {
            if let Some((claim, entry)) = claim.zip(action.entry()) {
                self.occupy(claim, entry);
            }
            subject.clone_into(&mut action.subject);
            action.requested_by = action.requested_by.or_else(|| claim?.requested_by.clone());
            self.plan.actions.push(action);
        }
    }

    fn occupy(&mut self, claim: &'a Claim, entry: &Entry) {
        self.names.extend(entry.name_slot().map(|slot| (slot, entry.key.clone())));
        self.reservations.extend(entry.network_id.is_none().then(|| entry.clone()));
        let inventory = self.inputs.inventory;
        let network = entry.network_id.as_ref().and_then(|id| inventory.network(id));
        let peers = network.into_iter().flat_map(|network| network.shares_space_with());
        let networks = network.into_iter().chain(peers.filter_map(|id| inventory.network(id)));
        let at_top_level = entry.is_top_level() && !self.inputs.scope.pools.is_empty();
        for place in networks.map(Some).chain(at_top_level.then_some(None)) {
            let space = self.space(place);
            entry.ranges.iter().for_each(|range| space.take(range, Holder::Planned(&claim.name)));
        }
    }

    fn finish(mut self) -> (Plan, BTreeSet<Question>) {
        let Inputs { scope, inventory, accounts, .. } = self.inputs;
        let basis = Basis::new(scope, accounts);
        for action in &mut self.plan.actions {
            action.basis = basis.of(action);
        }
        self.plan.warnings.dedup();
        self.plan.warnings.extend(inventory.unreadable().map(|state| Notice {
            subject: state.target.to_string(),
            reason: Reason::TargetUnreadable,
            message: state.cause().to_owned(),
        }));
        (self.plan, self.questions)
    }
}
