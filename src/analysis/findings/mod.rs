//! What is wrong with the estate. Pure: a function of the inventory, its history and a clock.

mod capacity;
pub mod connect;
mod digest;
mod management;
mod mirrors;
mod model;
mod overlap;
mod ownership;
pub mod planned;
mod pools;
mod reservations;
mod selection;
#[cfg(test)]
mod tests;
mod unreadable;
pub mod weakening;

pub use self::capacity::Fullness;
pub use self::digest::{Concerned, Digest, Tally, by_remedy};
use self::model::is_ignored;
pub use self::model::{Coverage, Finding, Inputs, Occupancies, Report, SetAside, Severity};
pub use self::overlap::overlaps_by_network;
pub use self::ownership::orphaned_entries;
pub use self::pools::{PoolUsage, pool_usage};

pub fn check(inputs: Inputs<'_, '_>) -> Report {
    let mut report = overlap::report(inputs);
    unreadable::add_to(&mut report, inputs);
    let others = [
        ownership::findings(inputs),
        capacity::findings(inputs),
        pools::findings(inputs),
        reservations::findings(inputs),
        mirrors::findings(inputs),
        management::findings(inputs),
        expired_claims(inputs),
    ];
    for finding in others.into_iter().flatten() {
        // The first id is what the finding is about; any others are in it.
        if is_ignored(inputs.space, finding.rule, &finding.resource_ids[0], &finding.ranges) {
            report.ignored += 1;
        } else {
            report.findings.push(finding);
        }
    }
    report.shorten_ids(inputs.inventory);
    report.findings.sort_by(|a, b| {
        b.severity.cmp(&a.severity).then((a.rule, &a.resource_ids).cmp(&(b.rule, &b.resource_ids)))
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
