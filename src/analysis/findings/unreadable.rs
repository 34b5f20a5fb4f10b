//! What could not be read: one finding for each cause, however much it struck.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Inputs, Report, Severity};
use crate::inventory::{Source, TargetState};
use crate::support::text;

pub const RULE: &str = "target_unreadable";
const LEDGER: &str = "ledger";

pub fn add_to(report: &mut Report, inputs: Inputs<'_, '_>) {
    // An ignore takes out one account or source, and leaves the others with the same cause.
    let mut ignored = BTreeSet::new();
    let mut is_heeded = |id: &str| {
        let is_ignored = inputs.ignores(RULE, id, &[]);
        if is_ignored {
            ignored.insert(id.to_owned());
        }
        !is_ignored
    };
    let targets = inputs.inventory.unreadable().filter(|state| is_heeded(&state.target.account));
    for (cause, states) in by_cause(targets) {
        let accounts = states.iter().map(|state| state.target.account.clone());
        let message = sentence(cause, &states);
        report.findings.push(finding(accounts, message, "run `subnetctl doctor`"));
    }

    let mut sources = BTreeMap::<_, Vec<&Source>>::new();
    for source in &inputs.inventory.sources {
        if let Some(cause) = &source.failure
            && is_heeded(&source.name)
        {
            sources.entry((source.is_learned, cause)).or_default().push(source);
        }
    }
    for ((is_learned, cause), sources) in sources {
        let names = sources.iter().map(|source| source.name.clone());
        let message = format!("{} could not be read: {cause}", text::some_of(names.clone()));
        let remedy = if is_learned {
            "try again, or run `subnetctl doctor`"
        } else {
            "mend the file, or the `file` of its [[external]] entry"
        };
        report.findings.push(finding(names, message, remedy));
    }
    if let Some(cause) = inputs.ledger_failure
        && is_heeded(LEDGER)
    {
        let message = format!("reservations and leases are left out: {cause}");
        let ids = [LEDGER.to_owned()].into_iter();
        report.findings.push(finding(ids, message, "run `subnetctl doctor`"));
    }
    report.ignored += ignored.len();
}

/// One sentence for each cause.
pub fn sentences<'a>(states: impl Iterator<Item = &'a TargetState>) -> Vec<String> {
    by_cause(states).into_iter().map(|(cause, states)| sentence(cause, &states)).collect()
}

fn by_cause<'a>(
    states: impl Iterator<Item = &'a TargetState>,
) -> BTreeMap<&'a str, Vec<&'a TargetState>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for state in states {
        by_cause.entry(state.cause()).or_default().push(state);
    }
    by_cause
}

fn sentence(cause: &str, states: &[&TargetState]) -> String {
    let targets = text::some_of(states.iter().map(|state| state.label()));
    format!("{targets} could not be read: {cause}")
}

fn finding(ids: impl Iterator<Item = String>, message: String, remedy: &str) -> Finding {
    Finding {
        rule: RULE,
        severity: Severity::Error,
        resource_ids: BTreeSet::from_iter(ids).into_iter().collect(),
        ranges: Vec::new(),
        message,
        remedy: remedy.into(),
    }
}
