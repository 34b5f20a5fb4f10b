//! Leases that have run out and cannot be taken back.

use subnetctl_core::shell;

use super::{Finding, Inputs, Severity};
use crate::inventory::Resource;

pub fn findings(Inputs { scope, taken, now, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let entries = taken.ledger().of_scope(scope.ledger_name());
    let overdue = entries.filter(|entry| entry.has_expired(now)).filter_map(|entry| {
        let (lease, built) = (entry.lease.as_ref()?, taken.built_on(entry)?);
        let triage = shell::command(["subnetctl", "triage", built.network_id()]);
        let remedy = match built {
            Resource::Network(_) => format!("see whether it can be deleted with `{triage}`"),
            Resource::Subnet(_) => {
                format!("see what is in its network with `{triage}`, and delete the subnet")
            }
        };
        let message =
            format!("is built on {}, which ran out at {}", entry.subject(), lease.expires_at);
        let mut finding = Severity::Warning.finding("lease_expired", built, &message, remedy);
        finding.resource_ids.push(entry.subject().into());
        Some(finding)
    });
    overdue.collect()
}
