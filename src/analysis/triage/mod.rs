//! Is this network safe to delete? Pure: every answer rests on evidence that was fetched first.

mod case;
mod checks;
mod names;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{CloudError, Provider};

pub use self::case::{Case, Liveness};
pub use self::checks::check_named;
use self::checks::{TriageCheck, TriageResult};
pub use self::names::{infra_id, infra_id_in, live_infra_ids, references_in};
use crate::formats::terraform::ManagedBy;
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
        Self::new(
            reference,
            vec![TriageCheck {
                name: "Found",
                result: TriageResult::Unknown,
                detail,
                accepted: false,
                informs: false,
            }],
        )
    }

    /// What a person accepted, as comments for the script.
    fn decisions(&self) -> Vec<String> {
        let accepted = self.checks.iter().filter(|check| check.accepted);
        accepted
            .map(|TriageCheck { name, detail, .. }| {
                format!("# Accepted with --accept-unknown: {name} ({})", text::printable(detail))
            })
            .collect()
    }

    fn new(id: &str, checks: Vec<TriageCheck>) -> Self {
        let with = |outcome| -> Vec<_> {
            checks
                .iter()
                .filter(|check| check.result == outcome && !check.informs && !check.accepted)
                .map(|check| check.name)
                .collect()
        };
        // Age and pattern are never merely INFO, so a safe verdict has both passed or accepted.
        let (verdict, because) = match (with(TriageResult::Fail), with(TriageResult::Unknown)) {
            (failed, _) if !failed.is_empty() => (TriageVerdict::DoNotDelete, failed),
            (_, unknown) if !unknown.is_empty() => (TriageVerdict::Uncertain, unknown),
            _ => (TriageVerdict::SafeToDelete, Vec::new()),
        };
        let accepted = checks.iter().filter(|check| check.accepted);
        let accepted_unknown = accepted.map(|check| check.name).collect();
        let (name, infra_id, provider, account, region, teardown) = Default::default();
        Self {
            id: id.into(),
            name,
            infra_id,
            provider,
            account,
            region,
            managed_by: None,
            verdict,
            because,
            accepted_unknown,
            checks,
            teardown,
        }
    }
}

pub fn judge(case: Case<'_>, now: Timestamp) -> TriageReport {
    let Case { network, infra_id, .. } = case;
    let report = TriageReport::new(
        network.map_or(infra_id, |network| &network.id),
        checks::all(&case, &case.scope.triage, now),
    );
    let teardown = match (report.verdict, case.evidence) {
        (TriageVerdict::SafeToDelete, Ok(evidence)) => {
            Some(report.decisions().into_iter().chain(evidence.teardown).collect())
        }
        _ => None,
    };
    TriageReport {
        name: network.and_then(|network| network.name.clone()),
        infra_id: Some(infra_id.into()),
        provider: network.map(|network| network.provider),
        account: network.map(|network| network.account.clone()),
        region: network.map(|network| network.region.clone()),
        managed_by: network.and_then(|network| network.ownership.managed_by.clone()),
        teardown,
        ..report
    }
}
