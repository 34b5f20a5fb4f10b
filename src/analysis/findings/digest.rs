//! A report in the order in which a person takes it in: by rule, by remedy and by owner.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Finding, Report, Severity};
use crate::inventory::{Inventory, Resource};

pub struct Digest<'a> {
    pub report: &'a Report,
    /// Worst first, each of one rule and one severity.
    pub groups: Vec<Vec<&'a Finding>>,
    /// Those with most errors first. A finding counts for each owner of what it names.
    pub owners: Vec<(Concerned<'a>, Tally)>,
    /// How many are counted in place of being listed.
    pub default_networks: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concerned<'a> {
    Owner(&'a str),
    NoOwner,
    /// The tags could not be read.
    Unknown,
    /// For a finding about a pool, a claim or a read.
    Scope,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tally {
    pub errors: usize,
    pub warnings: usize,
    pub infos: usize,
}

impl Tally {
    pub fn add(&mut self, severity: Severity) {
        match severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
            Severity::Info => self.infos += 1,
        }
    }
}

impl<'a> Digest<'a> {
    /// What is merely information about default networks is either listed or set aside.
    pub fn new(report: &'a Report, inventory: &'a Inventory, lists_defaults: bool) -> Self {
        let (mut listed, mut defaults) = (Vec::new(), HashSet::new());
        for finding in &report.findings {
            let default = default_network_of(finding, inventory);
            defaults.extend(default);
            if lists_defaults || default.is_none() {
                listed.push(finding);
            }
        }
        let default_networks = match lists_defaults && !defaults.is_empty() {
            true => 0,
            false => report.set_aside.default_networks.max(defaults.len()),
        };
        let groups = listed.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule));
        let groups = groups.map(|group| in_order(group, inventory)).collect();
        Self { report, groups, owners: by_owner(&listed, inventory), default_networks }
    }

    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.groups.iter().flatten().for_each(|finding| tally.add(finding.severity));
        tally
    }
}

fn default_network_of<'a>(finding: &Finding, inventory: &'a Inventory) -> Option<&'a str> {
    let about = inventory.resource(finding.resource_ids.first()?)?;
    let network = inventory.network(about.network_id())?;
    (finding.severity == Severity::Info && network.is_default).then_some(&network.id)
}

/// By account and range, but nearly full subnets with the fullest first.
fn in_order<'a>(group: &[&'a Finding], inventory: &Inventory) -> Vec<&'a Finding> {
    let used = |finding: &Finding| inventory.subnet(finding.resource_ids.first()?)?.utilization();
    let mut group = group.to_vec();
    group.sort_by_cached_key(|finding| {
        let about = inventory.resource(finding.resource_ids.first()?)?;
        let account = about.account_name().unwrap_or(about.account());
        Some((about.provider(), account, about.cidrs().first()))
    });
    if group[0].rule == super::Fullness::NearlyFull.rule() {
        group.sort_by(|a, b| used(b).unwrap_or_default().total_cmp(&used(a).unwrap_or_default()));
    }
    group
}

fn by_owner<'a>(findings: &[&Finding], inventory: &'a Inventory) -> Vec<(Concerned<'a>, Tally)> {
    let owner_of = |resource: Resource<'a>| match &resource.ownership().owner {
        Some(owner) => Concerned::Owner(owner),
        None if resource.is_unowned() => Concerned::NoOwner,
        None => Concerned::Unknown,
    };
    let mut tallies = BTreeMap::<_, Tally>::new();
    for finding in findings {
        let resources = finding.resource_ids.iter().filter_map(|id| inventory.resource(id));
        let mut owners = BTreeSet::from_iter(resources.map(owner_of));
        if owners.is_empty() {
            owners.insert(Concerned::Scope);
        }
        owners.into_iter().for_each(|it| tallies.entry(it).or_default().add(finding.severity));
    }
    let mut owners = Vec::from_iter(tallies);
    owners.sort_by_key(|(_, tally)| Reverse(*tally));
    owners
}

/// Those whose remedies differ only in the id that they name, in the order of the first of each.
pub fn by_remedy<'a>(findings: &[&'a Finding]) -> Vec<Vec<&'a Finding>> {
    let (mut groups, mut positions) = (Vec::<Vec<_>>::new(), BTreeMap::new());
    for &finding in findings {
        let at = *positions.entry(finding.remedy_without_id()).or_insert(groups.len());
        match groups.get_mut(at) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}
