//! What is wrong with the estate. Pure: a function of the inventory, its history and a clock.

mod capacity;
mod leases;
mod overlap;
mod ownership;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{CloudResult, Occupancy, Target};

pub use self::overlap::{SetAside, overlaps_by_network};
pub use self::ownership::orphaned_entries;
use crate::calendar::has_passed;
use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::store::History;
use crate::taken::Taken;
use crate::text;

/// By subnet id. Empty without `--deep`.
pub type Occupancies = HashMap<String, CloudResult<Occupancy>>;

#[derive(Clone, Copy)]
pub struct Inputs<'a, 't> {
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub taken: &'t Taken<'a>,
    pub history: &'a History,
    pub occupancies: &'a Occupancies,
    pub now: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// How many `[[checks.ignore]]` took out.
    pub ignored: usize,
    pub set_aside: SetAside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    pub resource_ids: Vec<String>,
    pub ranges: Vec<IpNet>,
    pub message: String,
    pub remedy: String,
}

impl Severity {
    fn finding(
        self,
        rule: &'static str,
        about: Resource<'_>,
        message: &str,
        remedy: impl Into<String>,
    ) -> Finding {
        Finding {
            rule,
            severity: self,
            resource_ids: vec![about.id().into()],
            ranges: about.cidrs().to_vec(),
            message: format!("{} {message}", about.label()),
            remedy: remedy.into(),
        }
    }
}

impl Inputs<'_, '_> {
    fn ignores(&self, rule: &str, id: &str, ranges: &[IpNet]) -> bool {
        let holds_ranges = |ignored: IpNet| {
            !ranges.is_empty() && ranges.iter().all(|range| ignored.contains(range))
        };
        self.scope.checks.ignore.iter().any(|ignore| {
            ignore.rule == rule
                && !has_passed(ignore.expires, self.now)
                && ignore.resource.as_ref().is_none_or(|ignored| {
                    ignored == id
                        || self.inventory.resource(id).is_some_and(|it| it.goes_by(ignored))
                })
                && ignore.range.is_none_or(holds_ranges)
        })
    }
}

pub fn check(inputs: Inputs<'_, '_>) -> Report {
    let mut report = overlap::report(inputs);
    let others = ownership::findings(inputs).into_iter().chain(capacity::findings(inputs));
    for finding in others.chain(leases::findings(inputs)).chain(housekeeping(inputs)) {
        // The first id is what the finding is about; any others are in it.
        if inputs.ignores(finding.rule, &finding.resource_ids[0], &finding.ranges) {
            report.ignored += 1;
        } else {
            report.findings.push(finding);
        }
    }
    report.findings.sort_by(|a, b| {
        (Reverse(a.severity), a.rule, &a.resource_ids).cmp(&(
            Reverse(b.severity),
            b.rule,
            &b.resource_ids,
        ))
    });
    report
}

fn housekeeping(inputs: Inputs<'_, '_>) -> impl Iterator<Item = Finding> {
    let Inputs { scope, inventory, now, .. } = inputs;
    let finding = |rule, severity, id: String, message, remedy: &str| Finding {
        rule,
        severity,
        resource_ids: vec![id],
        ranges: Vec::new(),
        message,
        remedy: remedy.into(),
    };
    let mut by_cause = BTreeMap::<_, Vec<&Target>>::new();
    for state in inventory.unreadable() {
        // An account that is ignored must not take the others of its cause along.
        let is_ignored = inputs.ignores("target_unreadable", &state.target.account, &[]);
        by_cause.entry((state.cause(), is_ignored)).or_default().push(&state.target);
    }
    let unreadable = by_cause.into_iter().map(move |((cause, _), targets)| {
        let accounts: BTreeSet<_> = targets.iter().map(|target| target.account.clone()).collect();
        Finding {
            rule: "target_unreadable",
            severity: Severity::Error,
            resource_ids: accounts.into_iter().collect(),
            ranges: Vec::new(),
            message: format!("{} could not be read: {cause}", text::some_of(targets)),
            remedy: "run `subnetctl doctor`".into(),
        }
    });
    let expired =
        scope.claims.values().filter(move |claim| claim.has_expired(now)).map(move |claim| {
            let message =
                format!("{} expired on {}", claim.subject(), claim.expires.unwrap_or_default());
            finding(
                "claim_expired",
                Severity::Warning,
                claim.subject().into(),
                message,
                "remove the claim, or move its `expires`",
            )
        });
    unreadable.chain(expired)
}
