//! What can go wrong on the way to an estate that is in order. Terraform works on all resources at
//! once, but for those that depend on each other.

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::estate::Holding;
use super::site::Site;
use super::{Gate, REFUSED, error, unchecked};
use crate::analysis::findings::{Finding, Severity};
use crate::formats::terraform::address::without_keys;
use crate::formats::terraform::change::{Action, ResourceChange};
use crate::formats::terraform::types::Kind;
use crate::space::Holder;
use crate::support::text;

impl<'a> Gate<'a> {
    /// What the plans give up is gone in the end, but the cloud looks when the new range is made.
    /// Gives the ranges that still stand then, in words, and a finding for one that may.
    pub(super) fn leavers_under(
        &self,
        new: Holding<'a>,
        site: &Site<'a>,
    ) -> (Vec<(IpNet, String)>, Option<Finding>) {
        let (mut standing, mut doubt) = (Vec::new(), None);
        if new.resource.kind == Kind::InnerRange {
            return (standing, doubt);
        }
        for (taken, holder) in self.space.pinned(&site.place, new.range) {
            let Holder::Terraform(label) = holder else { continue };
            let old = self.leavers[label];
            let is_itself = std::ptr::eq(old.change, new.change);
            if old.change.action == Action::CreateBeforeDestroy
                && old.change.who.plan == new.change.who.plan
            {
                let whose = if is_itself { "its own predecessor" } else { label };
                standing.push((taken, format!("{whose}, which still stands then")));
            } else if !is_itself && !self.goes_first(old, new) {
                let remedy = "give up the one in an apply of its own first, or use a `moved` block if they are the same";
                doubt.get_or_insert(race(new, &format!("{label} gives up {taken}"), remedy));
            }
        }
        (standing, doubt)
    }

    /// Whether Terraform is sure to be done with `old` before it starts on `new`.
    fn goes_first(&self, old: Holding<'_>, new: Holding<'_>) -> bool {
        let (leaver, taker) = (old.change, new.change);
        let is_replaced = leaver.action == Action::Replace;
        // An update of a network waits for what is replaced in it. It need not wait for what has left
        // the code, whose `create_before_destroy` no plan shows.
        let is_updated =
            self.outline(new).updated_by == Some(taker.who.plan) && old.network == new.network;
        let is_ordered = names(&taker.needs, leaver)
            || (is_replaced && names(&leaver.needs, taker))
            || (is_updated
                && (is_replaced || leaver.is_inline || old.resource.kind == Kind::Network));
        // A network gets a new range only once the old one is gone, with all that was in it.
        self.new_range_around(new).is_some() || (is_ordered && leaver.who.plan == taker.who.plan)
    }

    /// The range that a subnet is in, if its network is only about to get that.
    fn new_range_around(&self, new: Holding<'_>) -> Option<Holding<'a>> {
        let outline = self.outline(new);
        let mut ranges = outline.new_ranges.iter().map(|at| self.estate.new[*at]);
        ranges.find(|it| new.resource.kind == Kind::Subnet && it.range.contains(&new.range))
    }

    /// A subnet that names only its network does not wait for a range that is added to that.
    pub(super) fn ahead_of_its_range(&self, new: Holding<'_>) -> Option<Finding> {
        let (around, subnet) = (self.new_range_around(new)?, new.change);
        let is_added =
            around.resource.kind == Kind::FurtherRange || !around.change.action.creates();
        // A local can lead to the range, unless the range itself is made from that local.
        let may_wait = subnet.needs.is_none()
            || (subnet.network.has_local
                && subnet.network.signature != around.change.network.signature)
            || subnet.who.plan != around.change.who.plan
            || names(&subnet.needs, around.change);
        let maker = &around.change.who.address;
        let remedy = format!("add {} to its `depends_on`", without_keys(maker));
        (is_added && !may_wait)
            .then(|| race(new, &format!("{maker} adds {}", around.range), &remedy))
    }

    pub(super) fn outlasts_itself(&self, new: Holding<'_>) -> bool {
        let mut before = new.change.before.iter().flat_map(|it| &it.ranges);
        new.change.action == Action::CreateBeforeDestroy
            && !new.resource.kind.stands_alone()
            && before.any(|it| cidr::overlap(*it, new.range))
    }

    /// A network cannot give up a range while a subnet is in it.
    pub(super) fn stranded_by(&self, old: Holding<'a>) -> Option<Finding> {
        let (outline, who) = (self.outline(old), &old.change.who);
        if old.resource.kind > Kind::FurtherRange
            || (outline.has_unknown_range && !old.change.action.destroys())
        {
            return None;
        }
        // A network's own list of ranges changes in one step.
        let is_in_it = |range: &IpNet| {
            let stays_in =
                |block: &IpNet| block.contains(range) && old.resource.kind == Kind::Network;
            old.range.contains(range) && !outline.ranges.iter().any(stays_in)
        };
        let is_subnet_in_it =
            |it: &&Holding<'_>| it.resource.kind == Kind::Subnet && is_in_it(&it.range);
        let subnets = self.row(old).map_or(&[][..], |it| self.space.inventory.subnets_of(it));
        let subnets = subnets.iter().filter(|it| it.cidrs.iter().any(is_in_it)).map(|it| &it.id);
        let kept = outline.kept.iter().map(|at| &self.estate.kept[*at]);
        let kept = kept.filter(is_subnet_in_it).map(|it| &it.change.who.label);
        let left = text::some_of(subnets.chain(kept));
        if !left.is_empty() && self.row(old).is_some() {
            let what = format!("take {} from its network, which still has {left} in it", old.range);
            return Some(error(
                REFUSED,
                who,
                vec![old.range],
                &what,
                "keep the range, or remove those subnets too",
            ));
        }
        let leaving = outline.given_up.iter().map(|at| &self.estate.given_up[*at]);
        let mut leaving = leaving.filter(is_subnet_in_it).map(|it| it.change);
        let late = leaving.find(|it| it.needed.is_some() && !names(&it.needed, old.change))?;
        let remedy = "remove the subnet in an apply of its own first";
        (old.resource.kind == Kind::FurtherRange)
            .then(|| race(old, &format!("{} has to leave it first", late.who.label), remedy))
    }
}

/// Whether a resource is an instance of one of these blocks, or is in one of these modules.
fn names(blocks: &Option<Vec<String>>, resource: &ResourceChange) -> bool {
    let own = without_keys(&resource.who.address);
    let is_it = |block: &String| {
        own.strip_prefix(block).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    blocks.iter().flatten().any(is_it)
}

fn race(holding: Holding<'_>, event: &str, remedy: &str) -> Finding {
    let cause = format!("{event}, and the apply can fail if nothing makes Terraform wait for that");
    unchecked(&holding.change.who, Some(holding.range), Severity::Warning, &cause, remedy)
}
