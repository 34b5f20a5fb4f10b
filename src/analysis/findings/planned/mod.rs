//! The ranges that a Terraform plan would create over what is taken, or over each other.

mod home;
mod reserved;
mod site;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use ipnet::IpNet;
use subnetctl_core::{AddressSet, RangeIndex, cidr};

use self::home::{Gate, NewRange};
use self::reserved::Whose;
use self::site::{Among, GateSite};
use super::model::is_ignored;
use super::{Finding, Report, SetAside, Severity};
use crate::formats::terraform::plan::ResourceChange;
use crate::inventory::Gap;
use crate::space::{Claimant, Holder, Space, Verdict};
use crate::support::text;

const OVERLAP: &str = "planned_overlap";
const UNCHECKED: &str = "planned_unchecked";

pub fn check<'a>(space: &Space<'a>, changes: &'a [ResourceChange]) -> Report {
    let (gate, ranges) = Gate::new(space, changes);
    let (mut findings, mut sites) = (Vec::new(), Vec::new());
    for new in &ranges {
        match gate.site_of(new) {
            Some(site) => sites.push((new, site)),
            None => findings.push(homeless(space, new)),
        }
    }
    findings.extend(judge_all(&gate, &sites));
    findings.extend(changes.iter().filter(|change| change.has_unknown_range).map(unknown_range));

    let found = findings.len();
    findings.retain(|it| !is_ignored(space, it.rule, &it.resource_ids[0], &it.ranges));
    findings.sort_by_key(|finding| Reverse(finding.severity));
    Report { ignored: found - findings.len(), findings, set_aside: SetAside::default() }
}

fn judge_all<'a>(gate: &Gate<'a, '_>, sites: &[(&NewRange<'a>, GateSite<'a>)]) -> Vec<Finding> {
    // No two findings suggest the same range, nor one that the plan uses elsewhere.
    let mut unplanned = HashMap::<&Among, AddressSet>::new();
    for (new, site) in sites {
        unplanned.entry(&site.among).or_insert_with(AddressSet::everything).remove(new.range);
    }
    let mut earlier = HashMap::<&Among, RangeIndex<&str>>::new();
    let mut findings = Vec::new();
    for (new, site) in sites {
        let (range, address) = (new.range, new.change.address.as_str());
        let (mut there, doubt) = judge(gate, new, site);
        let planned = earlier.entry(&site.among).or_default();
        there.extend(
            planned.overlapping(range).map(|(at, other)| (at, format!("{other}, in this plan"))),
        );
        planned.insert(range, address);
        if there.is_empty() {
            findings.extend(doubt);
            continue;
        }
        let there = text::some_of(there.iter().map(|(taken, it)| format!("{taken} of {it}")));
        findings.push(Finding {
            rule: OVERLAP,
            severity: Severity::Error,
            resource_ids: vec![address.into()],
            ranges: vec![range],
            message: format!("{address} would create {range} over {there}"),
            remedy: site.suggestion(gate.space, range, unplanned.entry(&site.among).or_default()),
        });
    }
    findings
}

/// Each holder of some of the range in words, and a finding for when there is none but there may
/// be. What the plan gives up is its own, and so is an entry that was reserved for the resource.
fn judge<'a>(
    gate: &Gate<'a, '_>,
    new: &NewRange<'a>,
    site: &GateSite<'a>,
) -> (BTreeSet<(IpNet, String)>, Option<Finding>) {
    let (space, range) = (gate.space, new.range);
    let holders = space.check(&site.place, range, &Claimant::default()).into_holders();
    let freed = holders.iter().filter_map(|&(taken, holder)| Some((holder.id()?, taken)));
    let ranges = freed.filter(|it| gate.freed.contains(it)).collect();
    let mut claimant = Claimant { ranges, ..Claimant::default() };
    let (mut there, mut doubt) = (BTreeSet::new(), None);
    let around = site.reservation.map(|entry| (entry.ranges.cidr, Holder::Entry(entry)));
    for (taken, holder) in holders.into_iter().chain(around) {
        let Some(entry) = holder.entry() else { continue };
        claimant.entries.push(entry);
        match gate.whose(new, taken, entry) {
            Whose::Own => {}
            Whose::Unknown => doubt = doubt.or(Some(unproven(new, holder))),
            Whose::Anothers(None) => _ = there.insert((taken, holder.to_string())),
            Whose::Anothers(Some(what)) => {
                _ = there.insert((taken, format!("{holder}, which is for {what}")))
            }
        }
    }
    let mut holders = site.reservation.map(|entry| space.intruders(entry)).unwrap_or_default();
    holders.retain(|&(taken, it)| {
        cidr::overlap(taken, range) && it.id().is_none_or(|id| !gate.freed.contains(&(id, taken)))
    });
    match space.check(&site.place, range, &claimant) {
        Verdict::Free => {}
        Verdict::Taken(more) => holders.extend(more),
        Verdict::Unknown(gaps) => {
            let remedy = space.remedy(&gaps).to_string();
            doubt = Some(unchecked(new, Severity::Warning, &Gap::describe(&gaps), &remedy));
        }
    }
    there.extend(holders.into_iter().map(|(taken, holder)| match holder {
        // With its account, since that is often another than the plan's.
        Holder::Resource(resource) => (taken, format!("{holder} in {}", resource.target())),
        _ => (taken, holder.to_string()),
    }));
    (there, doubt)
}

fn unproven(new: &NewRange<'_>, holder: Holder<'_>) -> Finding {
    let cause = format!(
        "it is reserved by {holder}, and the plan does not show that it is reserved for this resource"
    );
    let remedy = "if it is, give the resource and its network the names and tags that `subnetctl \
                  output` prints; if not, use another range";
    unchecked(new, Severity::Warning, &cause, remedy)
}

fn homeless(space: &Space<'_>, new: &NewRange<'_>) -> Finding {
    if new.resource.parent.is_none() {
        let cause = "its network is not known until the apply";
        return unchecked(new, Severity::Info, cause, "apply the network first, and plan again");
    }
    let unread =
        space.inventory.unreadable().filter(|it| it.target.provider == new.resource.provider);
    match text::some_of(unread.map(|state| &state.target)) {
        none if none.is_empty() => {
            let cause = "its network is not in the scope, or is one of several of its name";
            unchecked(new, Severity::Info, cause, "add its account and region to the scope file")
        }
        unread => {
            let cause = format!("its network could be in {unread}, which could not be read");
            unchecked(new, Severity::Warning, &cause, "run `subnetctl doctor`")
        }
    }
}

fn unchecked(new: &NewRange<'_>, severity: Severity, cause: &str, remedy: &str) -> Finding {
    let NewRange { range, change, .. } = new;
    Finding {
        rule: UNCHECKED,
        severity,
        resource_ids: vec![change.address.clone()],
        ranges: vec![*range],
        message: format!("{range} of {} is unchecked: {cause}", change.address),
        remedy: remedy.into(),
    }
}

fn unknown_range(change: &ResourceChange) -> Finding {
    Finding {
        rule: UNCHECKED,
        severity: Severity::Info,
        resource_ids: vec![change.address.clone()],
        ranges: Vec::new(),
        message: format!(
            "a range of {} is unchecked: it is not known until the apply",
            change.address
        ),
        remedy: "give it a range that is known in the plan, or run `subnetctl check` afterwards"
            .into(),
    }
}
