//! Where a sheet and the cloud disagree. A row is matched for certain, or it is reported.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Bound;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Invalid, Provider};

use super::cells::Mark;
use super::matcher::{Matcher, is_owner};
use super::read::Tab;
use super::record::{About, Place, Record};
use super::records::{Problem, Records, records};
pub use super::records::{Reading, TableReading};
use super::titles::{Choice, Field};
use crate::formats::terraform::Tool;
use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::storage::KnownCreators;
use crate::support::text;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub matched: Vec<Pair>,
    pub missing_in_cloud: Vec<Record>,
    pub missing_in_sheet: Vec<Unlisted>,
    pub different: Vec<Pair>,
    pub address_space: Vec<Space>,
    /// Rows that cannot be read, or cannot be told to be one subnet.
    pub unreadable: Vec<Problem>,
    #[serde(flatten)]
    pub reading: Reading,
}

/// A row, and the resource that it is about.
#[derive(Debug, Serialize)]
pub struct Pair {
    #[serde(flatten)]
    pub place: Place,
    pub id: String,
    pub cidr: Option<IpNet>,
    pub differences: Vec<Difference>,
    #[serde(skip)]
    pub import: Option<Import>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub field: &'static str,
    pub sheet: String,
    pub cloud: Option<String>,
}

/// An owner that only the sheet knows.
#[derive(Debug)]
pub struct Import {
    pub owner: String,
    /// Why it should not be applied as it is.
    pub obstacle: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Unlisted {
    /// `subnet` or `network`.
    pub kind: &'static str,
    pub id: String,
    pub name: Option<String>,
    pub cidr: Option<IpNet>,
    pub owner: Option<String>,
    pub provider: Provider,
    pub account: String,
    pub region: String,
}

/// A row that is right to have no resource.
#[derive(Debug, Serialize)]
pub struct Space {
    #[serde(flatten)]
    pub place: Place,
    pub cidr: Option<IpNet>,
    /// `free`, `pool` or `parent`.
    pub kind: &'static str,
}

fn managed_elsewhere(tool: Tool) -> String {
    format!("{} manages this, and would undo the tag: set the owner in its code.", tool.title())
}

impl Comparison {
    /// The resources whose owner only the sheet knows.
    pub fn to_import(&self) -> impl Iterator<Item = &str> {
        self.different.iter().filter(|row| row.import.is_some()).map(|row| row.id.as_str())
    }

    /// Holds back the imports of what Terraform or its like made and did not tag as its own.
    pub fn spare_terraform(&mut self, creators: &KnownCreators) {
        for row in &mut self.different {
            let tool = creators.of(&row.id).flatten().and_then(Tool::of_creator);
            if let Some((import, tool)) = row.import.as_mut().zip(tool) {
                import.obstacle = Some(managed_elsewhere(tool));
            }
        }
    }

    pub fn agrees(&self) -> bool {
        self.missing_in_cloud.len()
            + self.missing_in_sheet.len()
            + self.different.len()
            + self.unreadable.len()
            == 0
    }
}

pub fn compare(
    tabs: &[Tab],
    choices: &[Choice],
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Comparison, Invalid> {
    let matcher = Matcher::new(inventory);
    let Records { records, problems, reading } = records(tabs, choices, &matcher)?;
    let mut comparison = Comparison { unreadable: problems, reading, ..Comparison::default() };
    let judge = Judge::new(&records, scope, &matcher);
    let mut found = Vec::new();
    for record in &records {
        let place = record.place.clone();
        match judge.verdict(record) {
            Verdict::Found(resources) => found.push((record, resources)),
            Verdict::Gone => comparison.missing_in_cloud.push(record.clone()),
            Verdict::Space(kind) => {
                comparison.address_space.push(Space { place, cidr: record.cidr, kind });
            }
            Verdict::Unknown(message) => comparison.unreadable.push(Problem { place, message }),
        }
    }
    comparison.missing_in_sheet = unlisted(&found, &comparison.reading, inventory);
    comparison.add_pairs(&found, &judge);
    comparison
        .unreadable
        .sort_by(|a, b| (&a.place.tab, a.place.row).cmp(&(&b.place.tab, b.place.row)));
    Ok(comparison)
}

/// A row, and what it is about: one resource, or one for each of its ranges.
type Found<'a> = (&'a Record, Vec<Resource<'a>>);

enum Verdict<'a> {
    Found(Vec<Resource<'a>>),
    Gone,
    Space(&'static str),
    Unknown(String),
}

struct Judge<'a> {
    scope: &'a Scope,
    matcher: &'a Matcher<'a>,
    pools: HashSet<IpNet>,
    /// Each range of the sheet, under its row's network and under none.
    ranges: BTreeSet<(Option<&'a str>, IpNet)>,
}

impl<'a> Judge<'a> {
    fn new(records: &'a [Record], scope: &'a Scope, matcher: &'a Matcher<'a>) -> Self {
        let pools = scope.pools.values().flat_map(|pool| pool.cidrs.iter().copied()).collect();
        let mut ranges = BTreeSet::new();
        for record in records {
            for range in &record.ranges {
                ranges.extend([(None, *range), (record.network.as_deref(), *range)]);
            }
        }
        Self { scope, matcher, pools, ranges }
    }

    fn verdict(&self, record: &Record) -> Verdict<'a> {
        let matcher = self.matcher;
        let is_free = record.mark == Some(Mark::Free);
        if let Some(resource) = record.id.as_deref().and_then(|id| matcher.resource(id)) {
            return self.found(record, vec![resource]);
        }
        if is_free {
            if let Some(occupant) = matcher.occupant(record) {
                return Verdict::Found(vec![occupant]);
            }
        } else if record.id.is_none()
            && let Some(verdict) = self.without_id(record)
        {
            return verdict;
        }
        match matcher.blind_spot(record) {
            Some(state) if is_free => Verdict::Unknown(format!(
                "it is marked free, but could be in use in {}, which could not be read",
                state.target
            )),
            Some(state) => Verdict::Unknown(format!(
                "it was not found, but could be in {}, which could not be read",
                state.target
            )),
            None if is_free => Verdict::Space("free"),
            None => Verdict::Gone,
        }
    }

    /// `None` if nothing fits the row, and something should.
    fn without_id(&self, record: &Record) -> Option<Verdict<'a>> {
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
            return Some(Verdict::Unknown(message.into()));
        }
        if !found.is_empty() {
            return Some(self.found(record, found));
        }
        let could_be_space = record.about != About::Subnet || record.name.is_none();
        let is_pool = could_be_space && record.ranges.iter().all(|it| self.pools.contains(it));
        if is_pool || record.mark == Some(Mark::Pool) {
            return Some(Verdict::Space("pool"));
        }
        match self.matcher.namesakes(record)[..] {
            [] if could_be_space && self.is_parent(record) => Some(Verdict::Space("parent")),
            [] => None,
            [only] => Some(self.found(record, vec![only])),
            ref several => Some(ambiguous(several)),
        }
    }

    /// A row that names a subnet is never about that subnet's network.
    fn found(&self, record: &Record, resources: Vec<Resource<'a>>) -> Verdict<'a> {
        let mut networks = resources.iter().filter(|it| it.network().is_some());
        let named = networks.find_map(|network| self.matcher.named_in(record, *network));
        match named {
            Some(subnet) => Verdict::Unknown(format!(
                "it names {}, but otherwise fits its whole network; give the subnet's range or id",
                subnet.id()
            )),
            None => Verdict::Found(resources),
        }
    }

    fn is_parent(&self, record: &Record) -> bool {
        let network = record.network.as_deref();
        let ranges: &BTreeSet<(Option<&str>, IpNet)> = &self.ranges;
        record.ranges.iter().all(|range| {
            // What lies in a range sorts right after it.
            let next = ranges.range((Bound::Excluded((network, *range)), Bound::Unbounded)).next();
            next.is_some_and(|(its_network, it)| *its_network == network && range.contains(it))
        })
    }

    /// Why the row's owner should not be written to the resource without a look.
    fn obstacle(&self, record: &Record, resource: Resource<'_>, owner: &str) -> Option<String> {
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

    fn doubt(&self, record: &Record, resource: Resource<'_>) -> Option<&'static str> {
        let matcher = self.matcher;
        let has_range = record.ranges.iter().any(|it| resource.cidrs().contains(it));
        let has_name = record.name.as_deref().map(|name| resource.goes_by(name));
        let names_subnet = record.name.as_deref().is_some_and(|it| matcher.is_subnet_name(it));
        let is_network = resource.network().is_some();
        if is_network && matches!(record.about, About::Subnet | About::NetworkOfSubnets) {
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
        let in_network =
            record.network.as_deref().and_then(|it| matcher.agrees(resource, Field::Network, it));
        let is_shared = record.cidr.is_some_and(|range| {
            let network = matcher.resource(resource.network_id());
            !is_network && network.is_some_and(|it| it.cidrs().contains(&range))
        });
        if !has_range {
            Some("Only the name matches, so the row may be about an earlier subnet.")
        } else if has_name == Some(false) && (is_network || names_subnet) {
            Some("The range matches, but the row has the name of something else.")
        } else if in_network == Some(false) {
            Some("The range matches, but the row names another network.")
        } else if is_shared && record.about == About::Either && has_name != Some(true) {
            Some("The subnet and its network have this range, and the row could be about either.")
        } else if matcher.blind_spot(record).is_some() {
            Some("A target that could not be read may have this range too.")
        } else {
            None
        }
    }
}

fn ambiguous<'a>(several: &[Resource<'_>]) -> Verdict<'a> {
    let ids = text::some_of(several.iter().map(|it| it.id()));
    Verdict::Unknown(format!("it fits {ids}; add a column of subnet ids or accounts"))
}

impl Comparison {
    fn add_pairs(&mut self, found: &[Found<'_>], judge: &Judge<'_>) {
        let mut owners = HashMap::<&str, HashSet<String>>::new();
        for (record, resources) in found.iter().filter(|(it, _)| it.mark != Some(Mark::Free)) {
            for resource in resources {
                let owner = record.owner.as_deref().map(str::to_lowercase);
                owners.entry(resource.id()).or_default().extend(owner);
            }
        }
        let mut imported = HashSet::new();
        for (record, resources) in found {
            let is_free = record.mark == Some(Mark::Free);
            let disputed =
                resources.iter().find(|it| owners.get(it.id()).is_some_and(|all| all.len() > 1));
            if let Some(resource) = disputed
                && !is_free
            {
                let message =
                    format!("{} is in several rows, with different owners", resource.id());
                self.unreadable.push(Problem { place: record.place.clone(), message });
                continue;
            }
            for resource in resources.iter().copied() {
                let mut import = None;
                if let Some(owner) = &record.owner
                    && !is_free
                    && resource.is_unowned()
                    && imported.insert(resource.id())
                {
                    let obstacle = judge.obstacle(record, resource, owner);
                    import = Some(Import { owner: owner.clone(), obstacle });
                }
                let differences = differences(record, resource, resources.len() > 1);
                let list =
                    if differences.is_empty() { &mut self.matched } else { &mut self.different };
                list.push(Pair {
                    place: record.place.clone(),
                    id: resource.id().into(),
                    cidr: resource.cidrs().first().copied(),
                    differences,
                    import,
                });
            }
        }
    }
}

/// A blank cell says nothing, and so does not differ.
fn differences(record: &Record, resource: Resource<'_>, shares_row: bool) -> Vec<Difference> {
    if record.mark == Some(Mark::Free) {
        return vec![Difference {
            field: "status",
            sheet: "free".into(),
            cloud: Some("in use".into()),
        }];
    }
    let mut differences = Vec::new();
    if !shares_row
        && let Some(range) = record.ranges.iter().find(|it| !resource.cidrs().contains(it))
    {
        let cloud = resource.cidrs().first().map(IpNet::to_string);
        differences.push(Difference { field: "cidr", sheet: range.to_string(), cloud });
    }
    let cloud = &resource.ownership().owner;
    if let Some(owner) = &record.owner
        && resource.tags().is_some()
        && !cloud.as_deref().is_some_and(|held| is_owner(held, owner))
    {
        differences.push(Difference { field: "owner", sheet: owner.clone(), cloud: cloud.clone() });
    }
    differences
}

/// What the sheet lacks, of the kinds that it lists.
fn unlisted(found: &[Found<'_>], reading: &Reading, inventory: &Inventory) -> Vec<Unlisted> {
    let is_global = |resource: Resource<'_>| resource.provider().rules().global_networks;
    let (mut listed, mut mentioned) = (HashSet::new(), HashSet::new());
    let (mut has_networks, mut has_subnets, mut has_global_subnets) = (false, false, false);
    // For each table, how many more networks than subnets it has.
    let mut leads = vec![0_i64; reading.tables.len()];
    for (record, resources) in found {
        for resource in resources.iter().copied() {
            if record.mark == Some(Mark::Free) {
                if record.ranges.iter().any(|it| resource.cidrs().contains(it)) {
                    listed.insert(resource.id());
                }
                continue;
            }
            listed.insert(resource.id());
            mentioned.insert(resource.network_id());
            match resource {
                Resource::Network(_) => has_networks = true,
                // Where networks have no range, a register can only list their subnets.
                Resource::Subnet(_) if is_global(resource) => has_global_subnets = true,
                Resource::Subnet(_) => has_subnets = true,
            }
            leads[record.table] += if resource.network().is_some() { 1 } else { -1 };
        }
    }
    let mut tables = reading.tables.iter().zip(leads);
    let has_register = tables.any(|(table, lead)| lead > 0 && !table.header_rows.is_empty());
    let is_wanted = |resource: Resource<'_>| match resource {
        Resource::Network(_) if has_register && !is_global(resource) => true,
        Resource::Network(_) => has_networks && !mentioned.contains(resource.id()),
        Resource::Subnet(_) => {
            !has_networks || has_subnets || (has_global_subnets && is_global(resource))
        }
    };
    let lacking = inventory.resources().filter(|it| !listed.contains(it.id()) && is_wanted(*it));
    lacking
        .map(|resource| Unlisted {
            kind: resource.kind(),
            id: resource.id().into(),
            name: resource.name().map(str::to_owned),
            cidr: resource.cidrs().first().copied(),
            owner: resource.ownership().owner.clone(),
            provider: resource.provider(),
            account: resource.account().into(),
            region: resource.region().into(),
        })
        .collect()
}
