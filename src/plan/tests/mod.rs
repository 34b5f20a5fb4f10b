//! The planner, through a sandbox: each plan that is applied must leave an empty one.

mod allocation;
mod checker;
mod clouds;
mod includes;
mod networks;
mod policy;
mod pools;
mod properties;
mod renames;
mod sequences;
mod staleness;
mod tags;

use super::{ActionRecord, Plan};

/// `create web-a 10.0.0.0/24`, and `blocked claims.web no_space`.
fn lines(plan: &Plan) -> Vec<String> {
    let actions = plan.actions.iter().map(|action| {
        let record = ActionRecord::new(action, None);
        let ranges = String::from_iter(record.ranges().map(|range| format!(" {range}")));
        let name = record.name.as_deref().unwrap_or(action.label());
        format!("{} {name}{ranges}", record.kind.verb())
    });
    actions
        .chain(
            plan.blocked
                .iter()
                .map(|notice| format!("blocked {} {}", notice.subject, notice.reason)),
        )
        .collect()
}

fn warnings(plan: &Plan) -> Vec<String> {
    plan.warnings.iter().map(|notice| notice.reason.to_string()).collect()
}

/// A claim on `vpc-1`, in the zones with these letters.
fn claim(name: &str, zones: &str, keys: &str) -> String {
    let zones: Vec<_> = zones.chars().map(|letter| format!("eu-central-1{letter}")).collect();
    format!(
        "[claims.{name}]\nnetwork = \"vpc-1\"\nzones = {zones:?}\n{}\n",
        keys.replace("; ", "\n")
    )
}
