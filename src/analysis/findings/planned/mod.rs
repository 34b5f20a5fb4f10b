//! The gate: what Terraform's plans would do to the estate, as the engine judges it.

mod connections;
mod estate;
mod networks;
mod order;
mod ranges;
mod reserved;
mod site;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::HashMap;

use ipnet::IpNet;

pub use self::estate::Estate;
use self::estate::{Connection, Holding};
use self::networks::Outline;
use super::connect::Doubt;
use super::model::is_ignored;
use super::{Coverage, Finding, Report, SetAside, Severity};
use crate::formats::terraform::change::Identity;
use crate::space::Space;

const OVERLAP: &str = "planned_overlap";
const REFUSED: &str = "planned_refused";
const UNCHECKED: &str = "planned_unchecked";

/// How many holders of a range are looked at. Thousands of networks can have the same one.
const MOST_HOLDERS: usize = 50;

pub struct Gate<'a> {
    estate: &'a Estate<'a>,
    space: Space<'a>,
    /// What the plans hold so far, by the label of the resource.
    holders: HashMap<&'a str, Holding<'a>>,
    /// What they give up, by that label too.
    leavers: HashMap<&'a str, Holding<'a>>,
    /// The connections that were not there before, in the order in which they are made.
    added: Vec<Connection<'a>>,
    findings: Vec<Finding>,
    set_aside: SetAside,
    coverage: Coverage,
}

impl<'a> Gate<'a> {
    /// Judges every range, with all connections in place.
    pub fn new(estate: &'a Estate<'a>) -> Self {
        let (holders, leavers, added, findings, set_aside) = Default::default();
        let coverage = Coverage { plans: estate.plans.count, ..Coverage::default() };
        let space = Space::new(&estate.snapshot);
        let mut gate =
            Self { estate, space, holders, leavers, added, findings, set_aside, coverage };
        gate.make_connections();
        gate.judge_ranges();
        for change in &estate.unknown {
            let cause = "it is not known until the apply";
            let remedy =
                "give it a range that is known in the plan, or run `subnetctl check` afterwards";
            gate.findings.push(unchecked(&change.who, None, Severity::Info, cause, remedy));
        }
        for (who, range) in &estate.plans.unlisted {
            let cause = "subnetctl does not know whether this type takes address space with it";
            let remedy =
                format!("if it does, see that `subnetctl lookup {range}` finds nothing else");
            gate.findings.push(unchecked(who, Some(*range), Severity::Info, cause, &remedy));
        }
        gate.coverage.ranges_unchecked += estate.unknown.len() + estate.plans.unlisted.len();
        gate
    }

    pub fn report(mut self, doubts: Vec<Doubt<'a>>) -> Report {
        self.judge_connections(doubts);
        let Self { space, mut findings, set_aside, coverage, .. } = self;
        let found = findings.len();
        findings.retain(|it| !is_ignored(&space, it.rule, &it.resource_ids[0], &it.ranges));
        findings.sort_by_key(|finding| (Reverse(finding.severity), finding.rule));
        let ignored = found - findings.len();
        let mut report = Report { ignored, findings, coverage: Some(coverage), set_aside };
        report.shorten_ids(space.inventory);
        report
    }

    fn outline(&self, holding: Holding<'_>) -> &'a Outline<'a> {
        &self.estate.networks[holding.network]
    }
}

fn error(
    rule: &'static str,
    who: &Identity,
    ranges: Vec<IpNet>,
    what: &str,
    remedy: &str,
) -> Finding {
    Finding {
        rule,
        severity: Severity::Error,
        resource_ids: vec![who.address.clone()],
        ranges,
        message: format!("{} would {what}", who.label),
        remedy: remedy.into(),
    }
}

fn unchecked(
    who: &Identity,
    range: Option<IpNet>,
    severity: Severity,
    cause: &str,
    remedy: &str,
) -> Finding {
    let subject = range.map_or("a range".into(), |range| range.to_string());
    Finding {
        rule: UNCHECKED,
        severity,
        resource_ids: vec![who.address.clone()],
        ranges: Vec::from_iter(range),
        message: format!("{subject} of {} is unchecked: {cause}", who.label),
        remedy: remedy.into(),
    }
}

/// The cause and the remedy for an overlap that an attribute may allow.
fn waived(attribute: &str) -> (String, &'static str) {
    (format!("there is an overlap, which `{attribute}` may allow"), "see that the overlap is meant")
}
