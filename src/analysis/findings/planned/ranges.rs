//! Asks about each new range, in the order in which they are made, and words the answer.

use std::collections::BTreeSet;

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::estate::Holding;
use super::networks::Standing;
use super::reserved::Whose;
use super::site::Site;
use super::{Gate, MOST_HOLDERS, OVERLAP, REFUSED, UNCHECKED, error, unchecked, waived};
use crate::analysis::findings::pools::{POLICY, against_policy};
use crate::analysis::findings::{Finding, Severity};
use crate::formats::terraform::types::Kind;
use crate::inventory::Gap;
use crate::space::{Claimant, Holder, Tenant, Verdict};
use crate::support::text;

/// Ends a remedy that another range is yet to be added to.
const OTHERWISE: &str = "; otherwise ";

/// What stands in the way of a range.
#[derive(Default)]
struct Obstacles {
    /// Each in words, with the range that it holds.
    holders: BTreeSet<(IpNet, String)>,
    /// There may be more of them.
    is_cut_short: bool,
    /// The markers of those among them that may only lack one to be the resource's own.
    markers: Vec<String>,
    /// For when there is no holder, but there may be.
    doubt: Option<Finding>,
}

impl<'a> Gate<'a> {
    pub(super) fn judge_ranges(&mut self) {
        let estate = self.estate;
        for &old in &estate.given_up {
            self.space.pin_for(self.tenure(old), old.range, &old.change.who.label);
            self.leavers.insert(&old.change.who.label, old);
            self.findings.extend(self.stranded_by(old));
        }
        estate.kept.iter().for_each(|kept| self.take(*kept));
        // Suggestions come last, so that none is a range that the plan uses.
        let mut to_move = Vec::new();
        for &new in &estate.new {
            let site = self.site_of(new);
            let finding = self.judge(new, &site);
            self.take(new);
            let is_unchecked = finding.as_ref().is_some_and(|it| it.rule == UNCHECKED);
            self.coverage.ranges_unchecked += usize::from(is_unchecked);
            self.coverage.ranges_checked += usize::from(!is_unchecked);
            match finding {
                Some(finding)
                    if finding.remedy.is_empty() || finding.remedy.ends_with(OTHERWISE) =>
                {
                    to_move.push((new, site, finding))
                }
                other => self.findings.extend(other),
            }
        }
        for (new, site, finding) in to_move {
            let remedy = format!("{}{}", finding.remedy, self.suggest(new, &site));
            self.findings.push(Finding { remedy, ..finding });
        }
    }

    fn take(&mut self, holding: Holding<'a>) {
        if holding.resource.kind != Kind::InnerRange {
            self.space.take_for(self.tenure(holding), holding.range, &holding.change.who.label);
            self.holders.insert(&holding.change.who.label, holding);
        }
    }

    /// A finding whose remedy is another range has none yet.
    fn judge(&self, new: Holding<'a>, site: &Site<'a>) -> Option<Finding> {
        let (range, who) = (new.range, &new.change.who);
        let Obstacles { holders, is_cut_short, markers, doubt } = self.obstacles(new, site);
        if let Some(waiver) = new.resource.waiver.filter(|_| !holders.is_empty()) {
            let (cause, remedy) = waived(waiver);
            return Some(unchecked(who, Some(range), Severity::Info, &cause, remedy));
        }
        if !holders.is_empty() {
            let there = text::some_of(holders.iter().map(|(taken, it)| format!("{taken} of {it}")));
            let at_least = if is_cut_short { ", at least" } else { "" };
            let remedy = match markers.first() {
                Some(marker) if markers.len() == holders.len() => marker_remedy(new, marker) + OTHERWISE,
                _ if self.outlasts_itself(new) => {
                    "take `create_before_destroy` off it and what depends on it, or use another range".into()
                }
                _ if new.change.is_inline && new.resource.kind == Kind::ReservedRange => {
                    "set `auto_create_subnetworks = false`, and give the network subnetworks of its own".into()
                }
                _ => String::new(),
            };
            return Some(error(
                OVERLAP,
                who,
                vec![range],
                &format!("create {range} over {there}{at_least}"),
                &remedy,
            ));
        }
        let refusal = self.refusal(new).map(|(why, remedy)| {
            error(REFUSED, who, vec![range], &format!("create {range}, {why}"), &remedy)
        });
        refusal.or_else(|| self.against_policy(new)).or(doubt).or_else(|| self.homeless(new, site))
    }

    /// Only what takes address space of its own is in a pool. Whose a reservation is was judged before.
    fn against_policy(&self, new: Holding<'a>) -> Option<Finding> {
        if new.resource.kind == Kind::InnerRange || new.is_a_part_of_its_network() {
            return None;
        }
        let (range, network, scope) = (new.range, self.built_row(new), self.space.scope);
        let entries = self.space.entries_over(range);
        let entry = entries.iter().find(|it| it.ranges.iter().any(|it| it.contains(&range)));
        let of_network = match self.outline(new).standing {
            Standing::Planned(change) => scope.env_in(&change.resource().tags),
            _ => network.and_then(|network| network.ownership.env.as_deref()),
        };
        let regional = network.filter(|it| it.provider.rules().regional_networks);
        let tenant = Tenant {
            provider: Some(new.resource.provider),
            account: self.account(new),
            region: regional.map(|it| it.region.as_str()).or(new.change.place.region.as_deref()),
            env: scope.env_in(&new.resource.tags).or(of_network),
        };
        let (fault, remedy) = against_policy(&self.space, range, tenant, || entry.is_some())?;
        Some(error(
            POLICY,
            &new.change.who,
            vec![range],
            &format!("create {range}, but {fault}"),
            remedy,
        ))
    }

    fn obstacles(&self, new: Holding<'a>, site: &Site<'a>) -> Obstacles {
        let (space, range, who) = (&self.space, new.range, &new.change.who);
        let (mut found, mut claimant) = (Obstacles::default(), Claimant::default());
        claimant.is_from_ipam = new.change.is_from_ipam && cidr::is_ipv4(&range);
        let mut verdict = space.check_up_to(MOST_HOLDERS, &site.place, range, &claimant);
        let holders = if let Verdict::Taken(holders) = &verdict { &holders[..] } else { &[] };
        let around = site.reservation.map(|entry| (entry.ranges.cidr, Holder::Entry(entry)));
        for &(taken, holder) in holders.iter().chain(&around) {
            if self.draws_on(new, taken, holder) {
                claimant.ranges.extend(holder.id().map(|id| (id, taken)));
            }
            let Some(entry) = holder.entry() else { continue };
            claimant.entries.push(entry);
            let marker = self.marker_for(entry);
            let words = match self.whose(new, taken, entry) {
                Whose::Own => continue,
                Whose::Unknown => {
                    let cause = format!(
                        "it is reserved by {holder}, and the plan does not show that it is reserved for this resource"
                    );
                    let remedy = marker_remedy(new, &marker);
                    found.doubt.get_or_insert(unchecked(
                        who,
                        Some(range),
                        Severity::Warning,
                        &cause,
                        &remedy,
                    ));
                    continue;
                }
                Whose::Misnamed(name) => {
                    found.markers.push(marker);
                    format!("{holder}, which is for a resource named {name}")
                }
                Whose::Anothers(None) => holder.to_string(),
                Whose::Anothers(Some(what)) => format!("{holder}, which is for {what}"),
            };
            found.holders.insert((taken, words));
        }
        if !claimant.entries.is_empty() || !claimant.ranges.is_empty() {
            verdict = space.check_up_to(MOST_HOLDERS, &site.place, range, &claimant);
        }
        let mut holders = site.reservation.map(|entry| space.intruders(entry)).unwrap_or_default();
        holders.retain(|&(taken, it)| {
            cidr::overlap(taken, range) && !matches!(it, Holder::Terraform(_))
        });
        match verdict {
            Verdict::Free => {}
            Verdict::Taken(more) => {
                found.is_cut_short = more.len() == MOST_HOLDERS;
                holders.extend(more);
            }
            Verdict::Unknown(gaps) => {
                let (cause, remedy) = (Gap::describe(&gaps), space.remedy(&gaps).to_string());
                found.doubt = Some(unchecked(who, Some(range), Severity::Warning, &cause, &remedy));
            }
        }
        found
            .holders
            .extend(holders.into_iter().map(|(taken, it)| (taken, self.describe(new, it))));
        let (standing, race) = self.leavers_under(new, site);
        found.holders.extend(standing);
        found.doubt = found.doubt.or(race).or_else(|| self.ahead_of_its_range(new));
        found
    }

    fn describe(&self, new: Holding<'_>, holder: Holder<'_>) -> String {
        let is_beside = |label| self.holders[label].change.who.plan == new.change.who.plan;
        match holder {
            // With its account, since that is often another than the plan's.
            Holder::Resource(resource)
                if self.space.inventory.resource(resource.id()).is_some() =>
            {
                format!("{} in {}", resource.label_with_account(), resource.place())
            }
            Holder::Resource(published) => format!("{holder} in {}", published.target()),
            Holder::Terraform(label) if is_beside(label) => {
                format!("{}, in this plan", self.holders[label].change.who.address)
            }
            _ => holder.to_string(),
        }
    }

    /// Whether the holder has set the range aside for such as this resource.
    fn draws_on(&self, new: Holding<'_>, taken: IpNet, holder: Holder<'_>) -> bool {
        let is_set_aside = match holder {
            Holder::ReservedBy(network) => network.id == self.outline(new).id,
            Holder::Terraform(label) => self.holders[label].resource.kind == Kind::ReservedRange,
            _ => false,
        };
        is_set_aside && taken.contains(&new.range) && new.resource.drawn.contains(&new.range)
    }

    /// A range that is judged within its network alone is unchecked if that is unknown.
    fn homeless(&self, new: Holding<'_>, site: &Site<'_>) -> Option<Finding> {
        let Standing::Unknown(value) = self.outline(new).standing else { return None };
        let finding = |severity, cause: &str, remedy| {
            unchecked(&new.change.who, Some(new.range), severity, cause, remedy)
        };
        let unread = self.space.inventory.all_targets().filter(|state| !state.is_ok());
        let unread = text::some_of(
            unread.map(|it| &it.target).filter(|it| it.provider == new.resource.provider),
        );
        Some(match value {
            _ if site.is_company_wide => return None,
            // The service makes a network of its own.
            None if new.resource.kind == Kind::InnerRange && new.change.network.is_empty() => {
                return None;
            }
            None => {
                let cause = "its network is not known until the apply";
                finding(Severity::Info, cause, "apply the network first, and plan again")
            }
            Some(_) if unread.is_empty() => {
                let cause = "its network is not in the scope, or is one of several of its name";
                finding(Severity::Info, cause, "add its account and region to the scope file")
            }
            Some(_) => {
                let cause = format!("its network could be in {unread}, which could not be read");
                finding(Severity::Warning, &cause, "run `subnetctl doctor`")
            }
        })
    }
}

fn marker_remedy(new: Holding<'_>, marker: &str) -> String {
    let key = new.resource.provider.rules().claim_key;
    format!(
        "if it was reserved for this, set the marker {key}={marker}, as the tags of `subnetctl output` do"
    )
}
