//! A finding, and what findings are drawn from.

use std::collections::HashMap;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{CloudResult, Occupancy};

use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::space::Space;
use crate::storage::UsageHistory;
use crate::support::calendar::has_passed;
use crate::support::error::Hint;

pub(super) const ORPHANED_ENTRY: &str = "orphaned_entry";

/// By subnet id. Empty without `--deep`.
pub type Occupancies = HashMap<String, CloudResult<Occupancy>>;

#[derive(Clone, Copy)]
pub struct Inputs<'a, 't> {
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub space: &'t Space<'a>,
    pub history: &'a UsageHistory,
    pub occupancies: &'a Occupancies,
    pub now: Timestamp,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Worst first.
    pub findings: Vec<Finding>,
    /// How many `[[checks.ignore]]` took out.
    pub ignored: usize,
    pub set_aside: SetAside,
    /// Only for Terraform's plans.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
}

/// How much of what is new in Terraform's plans could be judged.
#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    pub plans: usize,
    pub ranges_checked: usize,
    pub ranges_unchecked: usize,
    pub connections_checked: usize,
    pub connections_unchecked: usize,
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

impl Report {
    /// Messages are for people. The ids themselves are in `resource_ids`.
    pub(super) fn shorten_ids(&mut self, inventory: &Inventory) {
        self.findings.iter_mut().for_each(|it| it.message = inventory.with_labels(&it.message));
    }
}

impl Finding {
    /// Then the whole remedy is to be copied into a shell.
    pub fn remedy_is_a_command(&self) -> bool {
        self.rule == ORPHANED_ENTRY
    }

    /// What it has in common with the same remedy for another resource.
    pub(super) fn remedy_without_id(&self) -> String {
        let (advice, _) = Hint::split(&self.remedy);
        match self.resource_ids.first() {
            Some(id) if !self.remedy_is_a_command() => advice.replace(id, ""),
            _ => advice.to_owned(),
        }
    }
}

impl Severity {
    pub(super) fn finding(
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

/// What overlaps by design, and is counted instead of reported.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct SetAside {
    pub default_networks: usize,
    pub reused_ranges: usize,
}

/// Whether `[[checks.ignore]]` accepts a finding about this id and these ranges.
pub fn is_ignored(space: &Space<'_>, rule: &str, id: &str, ranges: &[IpNet]) -> bool {
    let holds_ranges =
        |ignored: IpNet| !ranges.is_empty() && ranges.iter().all(|it| ignored.contains(it));
    let means_it = |ignored: &String| {
        ignored == id || space.inventory.resource(id).is_some_and(|it| it.goes_by(ignored))
    };
    space.scope.checks.ignore.iter().any(|ignore| {
        ignore.rule == rule
            && !has_passed(ignore.expires, space.snapshot.now)
            && ignore.resource.as_ref().is_none_or(means_it)
            && ignore.range.is_none_or(holds_ranges)
    })
}
