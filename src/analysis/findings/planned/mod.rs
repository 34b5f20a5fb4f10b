//! The ranges that a Terraform plan would create over what is taken, or over each other.

mod gaps;
mod home;
mod own;
mod reserved;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::{AddressSet, RangeIndex};

use self::gaps::Gaps;
use self::home::{Home, Homes};
use self::own::Standing;
use super::destinations::Destinations;
use super::{Finding, Inputs, Report, SetAside, Severity};
use crate::formats::terraform::plan::Change;
use crate::formats::terraform::resources::{Described, Kind};
use crate::space::{Space, SubnetPlace, innermost_pool};
use crate::support::text;

const OVERLAP: &str = "planned_overlap";
const UNCHECKED: &str = "planned_unchecked";
/// Where another range is looked for, for one that lies in no pool.
const PRIVATE_BLOCKS: [&str; 5] =
    ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fd00::/8"];

struct Gate<'a, 't> {
    inputs: Inputs<'a, 't>,
    homes: Homes<'a, 't>,
    destinations: Destinations<'a>,
    /// What the plan gives up, by the id of the resource and by that of its network.
    freed: HashSet<(&'t str, IpNet)>,
}

/// One range that a resource does not have yet.
struct NewRange<'a, 't> {
    range: IpNet,
    change: &'t Change,
    resource: &'t Described,
    home: Home<'a, 't>,
}

/// What a new range keeps clear of, and where another could be had.
struct Site<'a> {
    space: Space<'a>,
    among: Among,
    bounds: Vec<IpNet>,
}

/// The plan's own ranges that may not overlap. A network goes by its id, or else by its address.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Among {
    Company,
    RangesOf(String),
    SubnetsOf(String),
}

pub fn check<'t>(inputs: Inputs<'_, 't>, changes: &'t [Change]) -> Report {
    let mut gate = Gate {
        inputs,
        homes: Homes::new(inputs.inventory, changes),
        destinations: Destinations::new(inputs.inventory),
        freed: HashSet::new(),
    };
    let ranges: Vec<_> = changes.iter().flat_map(|change| gate.take_in(change)).collect();
    let mut findings = Vec::new();
    let mut sites = Vec::new();
    for new in &ranges {
        match gate.site_of(new) {
            Some(site) => sites.push((new, site)),
            None => findings.push(gate.homeless(new)),
        }
    }
    findings.extend(gate.overlaps(&sites));
    findings.extend(gate.unread(&sites));
    findings.extend(changes.iter().filter(|change| change.has_unknown_range).map(unknown_range));

    let found = findings.len();
    findings.retain(|it| !inputs.ignores(it.rule, &it.resource_ids[0], &it.ranges));
    findings.sort_by_key(|finding| Reverse(finding.severity));
    Report { ignored: found - findings.len(), findings, set_aside: SetAside::default() }
}

impl<'a, 't> Gate<'a, 't> {
    /// Notes what a change gives up, and gives what it newly takes.
    fn take_in(&mut self, change: &'t Change) -> Vec<NewRange<'a, 't>> {
        let (mut kept, mut new) = (Vec::new(), Vec::new());
        if let Some(resource) = &change.after {
            let home = self.homes.of(change, resource);
            let built_in = home.network().map(|network| &network.id);
            let stays = |before: &&Described| {
                before.parent == resource.parent || before.parent.as_ref() == built_in
            };
            let before = change.before.as_ref().filter(stays);
            for &range in &resource.ranges {
                if before.is_some_and(|before| before.ranges.contains(&range)) {
                    kept.push(range);
                } else {
                    new.push(NewRange { range, change, resource, home });
                }
            }
        }
        // A range that is unknown may turn out to be the one that it had.
        if let Some(before) = &change.before
            && (change.destroys || !change.has_unknown_range)
        {
            // A subnet that fills its network frees nothing of the network's.
            let network = if takes_company_space(before) { before.parent.as_ref() } else { None };
            for range in before.ranges.iter().filter(|range| !kept.contains(*range)) {
                let ids = before.id.iter().chain(network);
                self.freed.extend(ids.map(|id| (id.as_str(), *range)));
            }
        }
        new
    }

    /// `None` for a subnet that could be in any network.
    fn site_of(&self, new: &NewRange<'a, 't>) -> Option<Site<'a>> {
        if takes_company_space(new.resource) {
            return Some(self.company_site(new));
        }
        let (network, bounds, parent) = match new.home {
            Home::Built(network) => (Some(network), self.homes.ranges_of(network), None),
            Home::Planned(_, block) => {
                (None, block.ranges.clone(), self.reservation_around(block, new.range))
            }
            Home::Unknown => return None,
        };
        let account = network.map(|network| network.account.clone()).unwrap_or_default();
        let place =
            SubnetPlace { provider: new.resource.provider, account, network, parent, pool: None };
        let space = self.inputs.taken.for_subnet(&place, &bounds);
        Some(Site { space, among: Among::SubnetsOf(new.network_key()), bounds })
    }

    fn company_site(&self, new: &NewRange<'a, 't>) -> Site<'a> {
        let (scope, range) = (self.inputs.scope, new.range);
        let pool = innermost_pool(scope, range);
        let by_design = scope.checks.reused_ranges.iter().find(|block| block.contains(&range));
        let reused = pool.map_or(by_design.is_some(), |(_, pool)| pool.reused);
        let bounds = match (pool, by_design) {
            (Some((_, pool)), _) => pool.cidrs.clone(),
            (None, Some(block)) => vec![*block],
            (None, None) => {
                let private = PRIVATE_BLOCKS.iter().filter_map(|block| block.parse::<IpNet>().ok());
                let mut private: Vec<_> = private.collect();
                private.sort_by_key(|block| !block.contains(&range));
                let pooled = scope.pools.values().flat_map(|pool| pool.cidrs.iter().copied());
                let open = AddressSet::everything().without(pooled);
                private.into_iter().flat_map(|block| open.blocks_in(block)).collect()
            }
        };
        let name = pool.map_or("", |(name, _)| name);
        let space = self.inputs.taken.for_network(name, reused, new.home.network(), None);
        let among = if reused { Among::RangesOf(new.network_key()) } else { Among::Company };
        Site { space, among, bounds }
    }

    fn overlaps(&self, sites: &[(&NewRange<'a, 't>, Site<'a>)]) -> Vec<Finding> {
        // No two findings suggest the same range, nor one that the plan uses elsewhere.
        let mut unplanned = HashMap::<&Among, AddressSet>::new();
        for (new, site) in sites {
            unplanned.entry(&site.among).or_insert_with(AddressSet::everything).remove(new.range);
        }
        let mut earlier = HashMap::<&Among, RangeIndex<&str>>::new();
        let mut findings = Vec::new();
        for (new, site) in sites {
            let (range, address) = (new.range, new.change.address.as_str());
            let (mut there, mut doubt) = (BTreeSet::new(), None);
            for (taken, holder) in site.space.holders(range) {
                match self.standing(new, &site.space, taken, holder) {
                    Standing::Clear => {}
                    Standing::Unknown(gap) => doubt = doubt.or(Some(gap)),
                    Standing::Conflict(holder) => _ = there.insert((taken, holder)),
                }
            }
            let planned = earlier.entry(&site.among).or_default();
            let others = planned.overlapping(range);
            there.extend(others.map(|(taken, other)| (taken, format!("{other}, in this plan"))));
            planned.insert(range, address);
            if there.is_empty() {
                findings
                    .extend(doubt.map(|it| new.unchecked(Severity::Warning, &it.cause, it.remedy)));
                continue;
            }
            let there = text::some_of(there.iter().map(|(taken, it)| format!("{taken} of {it}")));
            findings.push(Finding {
                rule: OVERLAP,
                severity: Severity::Error,
                resource_ids: vec![address.into()],
                ranges: vec![range],
                message: format!("{address} would create {range} over {there}"),
                remedy: site.remedy(range, unplanned.entry(&site.among).or_default()),
            });
        }
        findings
    }

    fn unread(&self, sites: &[(&NewRange<'a, 't>, Site<'a>)]) -> Vec<Finding> {
        let gaps = Gaps::new(self.inputs.inventory);
        let findings = sites.iter().filter_map(|(new, site)| {
            let gap = gaps.of(&site.among, new.home.network())?;
            Some(new.unchecked(Severity::Warning, &gap.cause, gap.remedy))
        });
        findings.collect()
    }

    fn homeless(&self, new: &NewRange<'a, 't>) -> Finding {
        if new.resource.parent.is_none() {
            let cause = "its network is not known until the apply";
            return new.unchecked(Severity::Info, cause, "apply the network first, and plan again");
        }
        let unread = self.inputs.inventory.unreadable();
        let unread = unread.filter(|state| state.target.provider == new.resource.provider);
        match text::some_of(unread.map(|state| &state.target)) {
            none if none.is_empty() => new.unchecked(
                Severity::Info,
                "its network is not in the scope, or is one of several of its name",
                "add its account and region to the scope file",
            ),
            unread => new.unchecked(
                Severity::Warning,
                &format!("its network could be in {unread}, which could not be read"),
                "run `subnetctl doctor`",
            ),
        }
    }
}

impl NewRange<'_, '_> {
    fn network_key(&self) -> String {
        match self.home {
            Home::Built(network) => network.id.clone(),
            Home::Planned(block, _) => block.address.clone(),
            Home::Unknown => self.change.address.clone(),
        }
    }

    fn unchecked(&self, severity: Severity, cause: &str, remedy: &str) -> Finding {
        let Self { range, change, .. } = self;
        Finding {
            rule: UNCHECKED,
            severity,
            resource_ids: vec![change.address.clone()],
            ranges: vec![*range],
            message: format!("{range} of {} is unchecked: {cause}", change.address),
            remedy: remedy.into(),
        }
    }
}

impl Site<'_> {
    /// Names a free range of the same size, and takes it out of `open`.
    fn remedy(&self, range: IpNet, open: &mut AddressSet) -> String {
        let length = range.prefix_len();
        let mut bounds = self.bounds.iter().filter(|bound| {
            bound.max_prefix_len() == range.max_prefix_len() && bound.prefix_len() <= length
        });
        match bounds.find_map(|bound| self.space.first_fit(length, *bound, open)) {
            Some(free) => {
                open.remove(free);
                format!("use {free}, which is free")
            }
            None => format!("no /{length} is free there; use a smaller range, or another place"),
        }
    }
}

/// Whether its ranges are space of their own, and not a part of its network's.
fn takes_company_space(resource: &Described) -> bool {
    resource.kind != Kind::Subnet || resource.provider.rules().global_networks
}

fn unknown_range(change: &Change) -> Finding {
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
