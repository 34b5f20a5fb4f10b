//! Entries that are not what their holders take them for.

use subnetctl_core::shell;

use super::{Finding, Inputs, Severity};
use crate::inventory::Resource;
use crate::ledger::Entry;
use crate::support::text;

pub fn findings(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let intruded = inputs.space.ledger.entries().filter_map(|entry| intrusion(inputs, entry));
    intruded.chain(overdue_leases(inputs)).collect()
}

/// Any scope's reservation counts, since what lies on it was read by this one.
fn intrusion<'a>(Inputs { scope, space, .. }: Inputs<'a, '_>, entry: &'a Entry) -> Option<Finding> {
    let (intruders, range) = (space.intruders(entry), entry.ranges.cidr);
    intruders.first()?;
    let is_own = entry.key.scope == scope.ledger_name();
    let id = if is_own { entry.subject().into() } else { entry.key.to_string() };
    let there = text::some_of(intruders.iter().map(|(taken, it)| format!("{taken} of {it}")));
    let resources = intruders.iter().filter_map(|(_, it)| Some(it.resource()?.id().to_owned()));
    Some(Finding {
        rule: "cidr_overlap",
        severity: Severity::Error,
        message: format!("{range}, which is reserved for {id}, overlaps {there}"),
        resource_ids: std::iter::once(id).chain(resources).collect(),
        ranges: vec![range],
        remedy: "remove what lies on it, or release the claim before anything is built for it"
            .into(),
    })
}

/// Leases that have run out and cannot be taken back.
fn overdue_leases(Inputs { scope, space, now, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let entries = space.ledger.of_scope(scope.ledger_name());
    let overdue = entries.filter(|entry| entry.has_expired(now)).filter_map(|entry| {
        let (lease, built) = (entry.lease()?, space.built_on(entry)?);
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
