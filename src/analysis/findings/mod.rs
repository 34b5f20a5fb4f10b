//! What is wrong with the estate. Pure: a function of the inventory, its history and a clock.

mod capacity;
pub mod connect;
mod destinations;
mod leases;
mod management;
mod overlap;
mod ownership;
pub mod planned;
mod pools;
mod selection;
#[cfg(test)]
mod tests;
mod unreadable;
pub mod weakening;

use std::cmp::Reverse;
use std::collections::HashMap;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{CloudResult, Occupancy};

pub use self::capacity::Fullness;
pub use self::overlap::{SetAside, overlaps_by_network};
pub use self::ownership::orphaned_entries;
pub use self::pools::{PoolUsage, pool_usage};
use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::space::Taken;
use crate::storage::UsageHistory;
use crate::support::calendar::has_passed;

/// By subnet id. Empty without `--deep`.
pub type Occupancies = HashMap<String, CloudResult<Occupancy>>;

#[derive(Clone, Copy)]
pub struct Inputs<'a, 't> {
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub taken: &'t Taken<'a>,
    /// Why `taken` lacks the ledger.
    pub ledger_failure: Option<&'a str>,
    pub history: &'a UsageHistory,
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
            message: format!("{} {message}", about.label_with_account()),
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
    unreadable::add_to(&mut report, inputs);
    let others = ownership::findings(inputs).into_iter().chain(capacity::findings(inputs));
    let others = others.chain(pools::findings(inputs)).chain(leases::findings(inputs));
    for finding in others.chain(management::findings(inputs)).chain(expired_claims(inputs)) {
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

fn expired_claims(Inputs { scope, now, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let expired = scope.claims.values().filter(|claim| claim.has_expired(now));
    let findings = expired.map(|claim| Finding {
        rule: "claim_expired",
        severity: Severity::Warning,
        resource_ids: vec![claim.subject().into()],
        ranges: Vec::new(),
        message: format!("{} expired on {}", claim.subject(), claim.expires.unwrap_or_default()),
        remedy: "remove the claim, or move its `expires`".into(),
    });
    findings.collect()
}
