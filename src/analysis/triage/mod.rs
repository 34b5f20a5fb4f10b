//! Is this network safe to delete? Pure: every answer rests on evidence that was fetched first.

mod case;
mod checks;
mod names;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{CloudError, Provider};

pub use self::case::{Case, Liveness, claims};
pub use self::checks::check_named;
use self::checks::{TriageCheck, TriageResult};
pub use self::names::{Directory, infra_id, infra_id_in, live_infra_ids, references_in};
use crate::formats::terraform::ManagedBy;
use crate::inventory::NetworkRow;
use crate::support::text;

#[derive(Debug, Serialize)]
pub struct TriageReport {
    pub id: String,
    pub name: Option<String>,
    pub infra_id: Option<String>,
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub managed_by: Option<ManagedBy>,
    pub verdict: TriageVerdict,
    /// The checks that the verdict turns on.
    pub because: Vec<&'static str>,
    /// The checks that are unknown, and that a person let pass.
    pub accepted_unknown: Vec<&'static str>,
    pub checks: Vec<TriageCheck>,
    /// Shell lines, and only for a safe verdict.
    pub teardown: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TriageVerdict {
    SafeToDelete,
    DoNotDelete,
    Uncertain,
}

impl TriageReport {
    pub fn not_found(reference: &str, failure: Option<&CloudError>) -> Self {
        let detail = match failure {
            Some(error) => {
                format!("there is no such network, and what it left could not be listed: {error}")
            }
            None => "no such network, and nothing left of one, in what could be read".into(),
        };
        let result = TriageResult::Unknown;
        let check = TriageCheck { name: "Found", result, detail, accepted: false };
        Self::new(reference, None, vec![check])
    }

    /// With the verdict of these deciding checks.
    fn new(id: &str, network: Option<&NetworkRow>, checks: Vec<TriageCheck>) -> Self {
        let with = |result| -> Vec<_> {
            let open = checks.iter().filter(|check| check.result == result && !check.accepted);
            open.map(|check| check.name).collect()
        };
        // Age and pattern are never merely INFO, so a safe verdict has both passed or accepted.
        let (verdict, because) = match (with(TriageResult::Fail), with(TriageResult::Unknown)) {
            (failed, _) if !failed.is_empty() => (TriageVerdict::DoNotDelete, failed),
            (_, unknown) if !unknown.is_empty() => (TriageVerdict::Uncertain, unknown),
            _ => (TriageVerdict::SafeToDelete, Vec::new()),
        };
        let accepted = checks.iter().filter(|check| check.accepted);
        Self {
            id: network.map_or(id, |network| &network.id).into(),
            name: network.and_then(|network| network.name.clone()),
            infra_id: None,
            provider: network.map(|network| network.provider),
            account: network.map(|network| network.account.clone()),
            region: network.map(|network| network.region.clone()),
            managed_by: network.and_then(|network| network.ownership.managed_by.clone()),
            verdict,
            because,
            accepted_unknown: accepted.map(|check| check.name).collect(),
            checks,
            teardown: None,
        }
    }
}

pub fn judge(case: Case<'_>, now: Timestamp) -> TriageReport {
    let mut report = TriageReport::new(case.infra_id, case.network, checks::deciding(&case, now));
    report.infra_id = Some(case.infra_id.into());
    let Ok(evidence) = case.evidence else { return report };
    report.checks.extend(checks::describing(&evidence));
    if report.verdict == TriageVerdict::SafeToDelete {
        let accepted = report.checks.iter().filter(|check| check.accepted);
        let comments = accepted.map(|TriageCheck { name, detail, .. }| {
            format!("# Accepted with --accept-unknown: {name} ({})", text::printable(detail))
        });
        report.teardown = Some(comments.chain(evidence.teardown).collect());
    }
    report
}
