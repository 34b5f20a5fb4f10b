//! What one row is about, and whether its owner can be trusted to become a tag.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;

use ipnet::IpNet;

use super::matcher::RowMatcher;
use crate::formats::sheets::{KnownResources, RowSubject, SheetField, SheetRecord, SpaceMark};
use crate::formats::terraform::Tool;
use crate::inventory::Resource;
use crate::scope::Scope;
use crate::support::text;

pub enum RowVerdict<'a> {
    Found(Vec<Resource<'a>>),
    Gone,
    Space(&'static str),
    Unknown(String),
}

pub struct RowJudge<'a> {
    scope: &'a Scope,
    matcher: &'a RowMatcher<'a>,
    pools: HashSet<IpNet>,
    /// Each range of the sheet, under its row's network and under none.
    ranges: BTreeSet<(Option<&'a str>, IpNet)>,
    /// Some row names one of the scope's accounts.
    names_accounts: bool,
}

impl<'a> RowJudge<'a> {
    pub fn new(records: &'a [SheetRecord], scope: &'a Scope, matcher: &'a RowMatcher<'a>) -> Self {
        let pools = scope.pools.values().flat_map(|pool| pool.cidrs.iter().copied()).collect();
        let mut ranges = BTreeSet::new();
        for record in records {
            for range in &record.ranges {
                ranges.extend([(None, *range), (record.network.as_deref(), *range)]);
            }
        }
        let mut accounts = records.iter().filter_map(|record| record.account.as_deref());
        let names_accounts = accounts.any(|account| matcher.is_account(account));
        Self { scope, matcher, pools, ranges, names_accounts }
    }

    pub fn verdict(&self, record: &SheetRecord) -> RowVerdict<'a> {
        let matcher = self.matcher;
        let is_free = record.mark == Some(SpaceMark::Free);
        if let Some(resource) = record.id.as_deref().and_then(|id| matcher.inventory.resource(id)) {
            return self.found(record, vec![resource]);
        }
        if let Some(place) = matcher.outside_scope(record) {
            return RowVerdict::Unknown(format!("it is in {place}, which the scope does not read"));
        }
        if is_free {
            if let Some(occupant) = matcher.occupant(record) {
                return RowVerdict::Found(vec![occupant]);
            }
        } else if record.id.is_none()
            && let Some(verdict) = self.without_id(record)
        {
            return verdict;
        }
        if let Some(account) = self.strange_account(record) {
            return RowVerdict::Unknown(format!(
                "it was not found, and the scope has no account {account}"
            ));
        }
        match matcher.blind_spot(record) {
            Some(state) if is_free => RowVerdict::Unknown(format!(
                "it is marked free, but could be in use in {}, which could not be read",
                state.target
            )),
            Some(state) => RowVerdict::Unknown(format!(
                "it was not found, but could be in {}, which could not be read",
                state.target
            )),
            None if is_free => RowVerdict::Space("free"),
            None => RowVerdict::Gone,
        }
    }

    /// A name of no account in the scope. Where no row has a real one, they are all nicknames.
    fn strange_account<'r>(&self, record: &'r SheetRecord) -> Option<&'r str> {
        record.account.as_deref().filter(|it| self.names_accounts && !self.matcher.is_account(it))
    }

    /// `None` if nothing fits the row, and something should.
    fn without_id(&self, record: &SheetRecord) -> Option<RowVerdict<'a>> {
        let (mut found, mut has_stray_range) = (Vec::<Resource<'a>>::new(), false);
        let mut covered: HashSet<IpNet> = HashSet::new();
        for range in &record.ranges {
            if covered.contains(range) {
                continue;
            }
            match self.matcher.on_range(record, *range)[..] {
                [] => has_stray_range = true,
                [only] => {
                    covered.extend(only.cidrs());
                    found.push(only);
                }
                ref several => return Some(ambiguous(several)),
            }
        }
        if found.len() > 1 && has_stray_range {
            let message = "only some of its ranges are in the cloud; give each a row of its own";
            return Some(RowVerdict::Unknown(message.into()));
        }
        if !found.is_empty() {
            return Some(self.found(record, found));
        }
        let could_be_space = record.about != RowSubject::Subnet || record.name.is_none();
        let is_pool = could_be_space && record.ranges.iter().all(|it| self.pools.contains(it));
        if is_pool || record.mark == Some(SpaceMark::Pool) {
            return Some(RowVerdict::Space("pool"));
        }
        match self.matcher.namesakes(record)[..] {
            [] if could_be_space && self.is_parent(record) => Some(RowVerdict::Space("parent")),
            [] => None,
            [only] => Some(self.found(record, vec![only])),
            ref several => Some(ambiguous(several)),
        }
    }

    /// A row that names a subnet is never about that subnet's network.
    fn found(&self, record: &SheetRecord, resources: Vec<Resource<'a>>) -> RowVerdict<'a> {
        let mut networks = resources.iter().filter(|it| it.network().is_some());
        let named = networks.find_map(|network| self.matcher.named_in(record, *network));
        match named {
            Some(subnet) => RowVerdict::Unknown(format!(
                "it names {}, but otherwise fits its whole network; give the subnet's range or id",
                subnet.id()
            )),
            None => RowVerdict::Found(resources),
        }
    }

    fn is_parent(&self, record: &SheetRecord) -> bool {
        let network = record.network.as_deref();
        let ranges: &BTreeSet<(Option<&str>, IpNet)> = &self.ranges;
        record.ranges.iter().all(|range| {
            // What lies in a range sorts right after it.
            let next = ranges.range((Bound::Excluded((network, *range)), Bound::Unbounded)).next();
            next.is_some_and(|(its_network, it)| *its_network == network && range.contains(it))
        })
    }

    /// Why the row's owner should not be written to the resource without a look.
    pub fn obstacle(
        &self,
        record: &SheetRecord,
        resource: Resource<'_>,
        owner: &str,
    ) -> Option<String> {
        let inventory = self.matcher.inventory;
        if let Some(tool) = inventory.keeper_of_tags(resource) {
            return Some(managed_elsewhere(tool));
        }
        if inventory.unreadable_state().is_some() {
            return Some("A state could not be read, so Terraform may manage this.".into());
        }
        if let Some(doubt) = self.doubt(record, resource) {
            return Some(doubt.into());
        }
        let key = self.scope.cloud(resource.provider()).tag_keys.owner.first()?;
        resource.provider().check_tag(key, owner).err()
    }

    fn doubt(&self, record: &SheetRecord, resource: Resource<'_>) -> Option<&'static str> {
        let matcher = self.matcher;
        let has_range = record.ranges.iter().any(|it| resource.cidrs().contains(it));
        let has_name = record.name.as_deref().map(|name| resource.goes_by(name));
        let names_subnet = record.name.as_deref().is_some_and(|it| matcher.is_subnet_name(it));
        let is_network = resource.network().is_some();
        if is_network && matches!(record.about, RowSubject::Subnet | RowSubject::NetworkOfSubnets) {
            return Some(
                "The table is about subnets, so the owner may not be the whole network's.",
            );
        }
        if record.id.is_some() {
            if !has_range && !record.ranges.is_empty() {
                return Some("The row has another range, so its id may be another row's.");
            }
            return None;
        }
        let in_network = record
            .network
            .as_deref()
            .and_then(|it| matcher.agrees(resource, SheetField::Network, it));
        let is_shared = record.cidr.is_some_and(|range| {
            let network = matcher.inventory.resource(resource.network_id());
            !is_network && network.is_some_and(|it| it.cidrs().contains(&range))
        });
        if !has_range {
            Some("Only the name matches, so the row may be about an earlier subnet.")
        } else if has_name == Some(false) && (is_network || names_subnet) {
            Some("The range matches, but the row has the name of something else.")
        } else if in_network == Some(false) {
            Some("The range matches, but the row names another network.")
        } else if self.strange_account(record).is_some() {
            Some("The range matches, but the row names an account that is not in the scope.")
        } else if is_shared && record.about == RowSubject::Either && has_name != Some(true) {
            Some("The subnet and its network have this range, and the row could be about either.")
        } else if matcher.blind_spot(record).is_some() {
            Some("A target that could not be read may have this range too.")
        } else {
            None
        }
    }
}

fn ambiguous<'a>(several: &[Resource<'_>]) -> RowVerdict<'a> {
    let ids = text::some_of(several.iter().map(|it| it.id()));
    RowVerdict::Unknown(format!("it fits {ids}; add a column of subnet ids or accounts"))
}

pub fn managed_elsewhere(tool: Tool) -> String {
    format!("{} manages this, and would undo the tag: set the owner in its code.", tool.title())
}
