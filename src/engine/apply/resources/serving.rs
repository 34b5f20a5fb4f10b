//! Serves the requests of Terraform's resources on one state of the ledger. Each is granted whole,
//! or refused.

use std::collections::{BTreeMap, BTreeSet};

use crate::ledger::{Entry, Key, Ledger, Write};
use crate::plan::{self, Action, Expected, Facts, Notice, Options, Plan, Reason, checker};
use crate::scope::{Claim, Subject};
use crate::space::{Snapshot, Space};
use crate::support::error::{FailureKind, Result};
use crate::support::text;

#[derive(Clone)]
pub struct Request {
    pub name: String,
    /// The resource's claim and its parts, by name.
    pub claims: BTreeMap<String, Claim>,
    pub nonce: String,
    /// It was imported from a scope file, whose entries under its names become its own.
    pub takes_over: bool,
    pub expected: BTreeMap<String, Vec<Expected>>,
}

pub type Served = Result<Granted, Refusal>;

pub struct Granted {
    pub entries: Vec<Entry>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    /// The claim or part that cannot be served, and the key to blame, as far as those are known.
    pub claim: Option<String>,
    pub key: Option<&'static str>,
    pub reason: Option<Reason>,
    /// The cause and the way out.
    pub message: String,
    /// A claim that has this name already, and that an import would make the resource's.
    pub importable: Option<String>,
}

impl Refusal {
    pub fn because(message: String) -> Self {
        Self { claim: None, key: None, reason: None, message, importable: None }
    }
}

impl From<&Notice> for Refusal {
    fn from(Notice { subject, reason, message, key }: &Notice) -> Self {
        let (claim, reason) = (subject.claim().map(Into::into), Some(*reason));
        Self { claim, key: *key, reason, ..Self::because(format!("{subject}: {message}")) }
    }
}

impl Request {
    /// The names under which it has entries, or would take them.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.claims.values().flat_map(|claim| claim.previously.iter().chain([&claim.name]))
    }

    fn is_about(&self, subject: &Subject) -> bool {
        subject.claim().is_some_and(|name| self.claims.contains_key(name))
    }

    /// A name that is held is never adopted. Under `create_before_destroy` the old resource would
    /// then release what the new one has.
    fn check_names(&self, snapshot: &Snapshot, ledger: &Ledger) -> Result<(), Refusal> {
        let scope = snapshot.scope.ledger_name();
        if let Some(entry) = ledger.of_resource(&self.nonce).iter().find(|it| it.key.scope != scope)
        {
            return Err(Refusal::because(format!(
                "it was reserved in the scope {}, and cannot move; undo the edit of the provider",
                entry.key.scope
            )));
        }
        let is_own = |entry: &&Entry| match entry.nonce() {
            Some(nonce) => nonce == self.nonce,
            None => self.takes_over,
        };
        let mut held = self.names().flat_map(|name| ledger.of_claim(scope, name));
        let Some(entry) = held.find(|entry| !is_own(entry)) else { return Ok(()) };
        let (claim, range) = (entry.key.claim_id(), entry.ranges.cidr);
        let holder = if entry.nonce().is_some() { "another resource" } else { "the scope file" };
        let message = format!("{claim} is held by {holder}, with {range}; choose another name");
        let is_part = claim.name != self.name && self.claims.contains_key(&claim.name);
        let key = if self.claims.contains_key(&claim.name) { "name" } else { "previously" };
        let whole = ledger.get(&Key::new(scope, &self.name, None)).filter(|it| !is_own(it));
        let can_import =
            whole.is_some_and(|it| !it.is_subnet() && ledger.of_resource(&self.nonce).is_empty());
        Err(Refusal {
            claim: Some(claim.name.clone()).filter(|_| is_part),
            key: Some(key),
            reason: Some(Reason::NameTaken),
            importable: can_import.then(|| format!("{scope}/{}", self.name)),
            message,
        })
    }

    /// The planner's own actions, and the releases of the parts that the resource has dropped.
    fn actions_in(&self, plan: &Plan, ledger: &Ledger) -> Result<Vec<Action>, Refusal> {
        if let Some(notice) = plan.first_cause(|subject| self.is_about(subject)) {
            return Err(notice.into());
        }
        let own = plan.actions.iter().filter(|action| self.is_about(&action.subject));
        let mut actions = Vec::from_iter(own.cloned());
        self.check_expected(&actions, plan, ledger)?;
        let names = BTreeSet::from_iter(self.names());
        let dropped = ledger.of_resource(&self.nonce).into_iter();
        let dropped = dropped.filter(|entry| !names.contains(&entry.key.claim));
        actions.extend(dropped.map(|entry| Action::release(ledger, entry)));
        Ok(actions)
    }

    /// Terraform builds on the ranges of its plan, so no other will do.
    fn check_expected(
        &self,
        actions: &[Action],
        plan: &Plan,
        ledger: &Ledger,
    ) -> Result<(), Refusal> {
        let scope = plan.scope.as_deref().unwrap_or_default();
        for (name, expected) in &self.expected {
            let written = actions.iter().filter_map(|action| Some(&action.update()?.entry));
            let written = written.filter(|entry| entry.key.claim == *name);
            let entries = Vec::from_iter(written.chain(ledger.of_claim(scope, name)));
            for Expected { zone, ranges, .. } in expected {
                let entry =
                    entries.iter().find(|it| zone.as_ref().is_none_or(|zone| it.is_in(zone)));
                if entry.is_none_or(|entry| !ranges.iter().all(|range| entry.ranges.has(*range))) {
                    let given = text::join(entry.iter().flat_map(|entry| entry.ranges.iter()));
                    let message = format!(
                        "claims.{name} would get {given} in place of {}",
                        text::join(ranges)
                    );
                    let (claim, reason) = (Some(name.clone()), Some(Reason::RangeTaken));
                    return Err(Refusal { claim, reason, ..Refusal::because(message) });
                }
            }
        }
        Ok(())
    }

    fn check_in_time(&self, snapshot: &Snapshot) -> Result<(), Refusal> {
        match self.claims.values().find(|claim| claim.has_expired(snapshot.now)) {
            Some(claim) => Err(Refusal {
                key: Some("expires"),
                ..Refusal::because(format!("{} has expired; move `expires`", claim.subject()))
            }),
            None => Ok(()),
        }
    }

    fn granted(&self, plan: &Plan, ledger: &Ledger) -> Granted {
        let scope = plan.scope.as_deref().unwrap_or_default();
        let entries = self.claims.keys().flat_map(|name| ledger.of_claim(scope, name));
        // These are about `subnetctl output`, or about what Terraform is yet to do.
        let beside_the_point =
            [Reason::Renamed, Reason::MarkerMissing, Reason::SubnetStays, Reason::ListShifts];
        let own = plan.warnings.iter().filter(|it| self.is_about(&it.subject));
        let own = own.filter(|notice| !beside_the_point.contains(&notice.reason));
        Granted {
            entries: entries.cloned().collect(),
            warnings: own.map(|it| format!("{}: {}", it.subject, it.message)).collect(),
        }
    }
}

/// Terraform's own plan has shown what a resource drops, so nothing asks for a flag.
pub fn options_for<'r>(requests: impl IntoIterator<Item = &'r Request>) -> Options {
    let mut options = Options { allow_release: true, ..Options::default() };
    for request in requests {
        options.subjects.extend(request.claims.values().map(Claim::subject));
        options.expected.extend(request.expected.clone());
    }
    options
}

/// Makes the changes in `ledger`, and gives them too. The snapshot's scope has the requests' claims,
/// and no two requests have a name in common.
pub fn serve(
    snapshot: &Snapshot,
    facts: &Facts,
    ledger: &mut Ledger,
    requests: &[Request],
    write: &Write<'_>,
) -> Result<(Vec<Served>, Vec<Action>)> {
    let admit = |it: &Request| it.check_names(snapshot, ledger).and(it.check_in_time(snapshot));
    let admitted = Vec::from_iter(requests.iter().map(admit));
    let sound = requests.iter().zip(&admitted).filter(|(_, it)| it.is_ok()).map(|(it, _)| it);
    let options = options_for(sound);
    // No subject would mean all of them.
    if options.subjects.is_empty() {
        return Ok((admitted.into_iter().filter_map(Result::err).map(Err).collect(), Vec::new()));
    }
    let (plan, _) = plan::plan(Space::on_ledger(snapshot, ledger), facts, &options);
    let mut actions = Vec::new();
    let outcomes = requests.iter().zip(admitted).map(|(request, admitted)| {
        admitted?;
        actions.extend(request.actions_in(&plan, ledger)?);
        Ok(request)
    });
    let outcomes: Vec<Result<_, Refusal>> = outcomes.collect();
    checker::check(&actions, snapshot, ledger).map_err(|faults| {
        FailureKind::Refused.error(text::some_of(faults), "nothing was written; plan again")
    })?;
    ledger.make(&Vec::from_iter(actions.iter().filter_map(|it| it.change())), write);
    Ok((outcomes.into_iter().map(|it| Ok(it?.granted(&plan, ledger))).collect(), actions))
}
