//! Where a sheet and the cloud disagree. A row is matched for certain, or it is reported.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Creator, Provider, tags};
use unicode_normalization::UnicodeNormalization;

pub use super::records::Place;
use super::records::{Problem, Record, Records};
use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::store::KnownCreators;
use crate::text::{self, printable};

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub matched: Vec<Pair>,
    pub missing_in_cloud: Vec<Record>,
    pub missing_in_sheet: Vec<Unlisted>,
    pub different: Vec<Pair>,
    /// Rows that cannot be read, or cannot be told to be one subnet.
    pub unreadable: Vec<Problem>,
    pub skipped_tabs: Vec<String>,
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
    pub id: String,
    pub name: Option<String>,
    pub cidr: Option<IpNet>,
    pub owner: Option<String>,
    pub provider: Provider,
    pub account: String,
    pub region: String,
}

const BY_TERRAFORM: &str =
    "Terraform manages this, and would undo the tag: set the owner in its code.";

impl Comparison {
    /// The resources whose owner only the sheet knows.
    pub fn to_import(&self) -> impl Iterator<Item = &str> {
        self.different.iter().filter(|row| row.import.is_some()).map(|row| row.id.as_str())
    }

    /// Holds back the imports of what Terraform made and did not tag as its own.
    pub fn spare_terraform(&mut self, creators: &KnownCreators) {
        for row in &mut self.different {
            let by_terraform = creators.of(&row.id).flatten().is_some_and(Creator::is_terraform);
            if let Some(import) = row.import.as_mut().filter(|_| by_terraform) {
                import.obstacle = Some(BY_TERRAFORM.into());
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

pub fn compare(sheet: Records, scope: &Scope, inventory: &Inventory) -> Comparison {
    let matcher = Matcher::new(inventory);
    let mut comparison = Comparison {
        unreadable: sheet.problems,
        skipped_tabs: sheet.skipped_tabs,
        ..Comparison::default()
    };
    let mut found = Vec::new();
    for record in sheet.records {
        let message = match matcher.candidates(&record)[..] {
            [only] => match record.further_cidrs.iter().find(|it| !only.cidrs().contains(it)) {
                Some(other) => format!(
                    "{other} is not a range of {}; give each subnet a row of its own",
                    only.id()
                ),
                None => {
                    found.push((record, only));
                    continue;
                }
            },
            [] => match inventory
                .unreadable()
                .find(|state| state.could_hold(matcher.known_account(&record), None))
            {
                Some(state) => format!(
                    "it was not found, but could be in {}, which could not be read",
                    state.target
                ),
                None => {
                    comparison.missing_in_cloud.push(record);
                    continue;
                }
            },
            ref several => format!(
                "it fits {}; add a column of subnet ids or accounts",
                text::some_of(several.iter().map(|it| it.id()))
            ),
        };
        comparison.unreadable.push(Problem { place: record.place, message });
    }

    let mut owners = HashMap::<_, HashSet<_>>::new();
    for (record, resource) in &found {
        owners
            .entry(resource.id())
            .or_default()
            .extend(record.owner.as_ref().map(|owner| owner.to_lowercase()));
    }
    let mut imported = HashSet::new();
    for (record, resource) in found {
        if owners[resource.id()].len() > 1 {
            let message = format!("{} is in several rows, with different owners", resource.id());
            comparison.unreadable.push(Problem { place: record.place, message });
            continue;
        }
        let differences = differences(&record, resource);
        let owner = record
            .owner
            .as_ref()
            .filter(|_| resource.is_unowned() && imported.insert(resource.id()));
        let import = owner.map(|owner| Import {
            obstacle: obstacle(&record, resource, owner, scope),
            owner: owner.clone(),
        });
        let list = if differences.is_empty() {
            &mut comparison.matched
        } else {
            &mut comparison.different
        };
        list.push(Pair {
            place: record.place,
            id: resource.id().into(),
            cidr: resource.cidrs().first().copied(),
            differences,
            import,
        });
    }
    let unlisted =
        inventory.subnets.iter().filter(|subnet| !owners.contains_key(subnet.id.as_str()));
    comparison.missing_in_sheet.extend(unlisted.map(|subnet| Unlisted {
        id: subnet.id.clone(),
        name: subnet.name.clone(),
        cidr: subnet.cidrs.first().copied(),
        owner: subnet.ownership.owner.clone(),
        provider: subnet.provider,
        account: subnet.account.clone(),
        region: subnet.region.clone(),
    }));
    comparison
        .unreadable
        .sort_by(|a, b| (&a.place.tab, a.place.row).cmp(&(&b.place.tab, b.place.row)));
    comparison
}

/// A blank cell says nothing, and so does not differ.
fn differences(record: &Record, resource: Resource<'_>) -> Vec<Difference> {
    let range =
        record.cidr.filter(|range| !resource.cidrs().contains(range)).map(|range| Difference {
            field: "cidr",
            sheet: range.to_string(),
            cloud: resource.cidrs().first().map(IpNet::to_string),
        });
    let cloud = &resource.ownership().owner;
    let differs = |owner: &&String| {
        // Our own CSV spells control characters out.
        let is_it = |held: &str| [held, &printable(held)].map(words).contains(&words(owner));
        resource.tags().is_some() && !cloud.as_deref().is_some_and(is_it)
    };
    let owner = record.owner.as_ref().filter(differs);
    range
        .into_iter()
        .chain(owner.map(|owner| Difference {
            field: "owner",
            sheet: owner.clone(),
            cloud: cloud.clone(),
        }))
        .collect()
}

/// What is left of a name however a spreadsheet program or a Mac has saved it.
fn words(name: &str) -> Vec<String> {
    let words = name.trim_start_matches('\'').split_whitespace();
    words.map(|word| word.to_lowercase().nfc().collect()).collect()
}

fn obstacle(record: &Record, resource: Resource<'_>, owner: &str, scope: &Scope) -> Option<String> {
    if resource.tags().is_some_and(tags::say_terraform) {
        return Some(BY_TERRAFORM.into());
    }
    if record.id.is_none() && record.cidr.is_some_and(|range| !resource.cidrs().contains(&range)) {
        return Some("Only the name matches, so the row may be about an earlier subnet.".into());
    }
    let key = scope.cloud(resource.provider()).tag_keys.owner.first()?;
    resource.provider().check_tag(key, owner).err()
}

/// Resources by something that they have, each list in the inventory's order.
struct Lists<'a, K>(HashMap<K, Vec<Resource<'a>>>);

impl<'a, K: Eq + Hash> Lists<'a, K> {
    fn new(inventory: &'a Inventory, keys_of: impl Fn(Resource<'a>) -> Vec<K>) -> Self {
        let mut lists: HashMap<K, Vec<Resource<'a>>> = HashMap::new();
        for resource in inventory.resources() {
            let mut keys = keys_of(resource);
            keys.dedup();
            for key in keys {
                lists.entry(key).or_default().push(resource);
            }
        }
        Self(lists)
    }

    fn get(&self, key: &K) -> &[Resource<'a>] {
        self.0.get(key).map(Vec::as_slice).unwrap_or_default()
    }
}

struct Matcher<'a> {
    inventory: &'a Inventory,
    by_range: Lists<'a, IpNet>,
    /// By id too. Both are in lower case.
    by_name: Lists<'a, String>,
    by_account: Lists<'a, String>,
    /// By the network's id, and by its name in lower case.
    by_network: Lists<'a, String>,
    // What exists, so that a cell that names another place can be told from one with a nickname.
    accounts: HashSet<String>,
    regions: HashSet<String>,
    networks: HashSet<String>,
}

impl<'a> Matcher<'a> {
    fn new(inventory: &'a Inventory) -> Self {
        let targets = || inventory.targets.iter().map(|state| &state.target);
        let regions = targets().filter_map(|target| target.region.as_deref());
        let regions = regions.chain(inventory.resources().map(Resource::region));
        let names = inventory.networks.iter().filter_map(|network| network.name.as_deref());
        Self {
            inventory,
            by_range: Lists::new(inventory, |it| it.cidrs().to_vec()),
            by_name: Lists::new(inventory, |it| {
                it.name().into_iter().chain([it.id()]).map(str::to_ascii_lowercase).collect()
            }),
            by_account: Lists::new(inventory, |it| vec![it.account().to_owned()]),
            by_network: Lists::new(inventory, |it| network_keys(inventory, it)),
            accounts: targets().map(|target| target.account.clone()).collect(),
            regions: regions.map(str::to_owned).collect(),
            networks: names.map(str::to_lowercase).collect(),
        }
    }

    fn known_account<'r>(&self, record: &'r Record) -> Option<&'r str> {
        record.account.as_deref().filter(|account| self.accounts.contains(*account))
    }

    fn candidates(&self, record: &Record) -> Vec<Resource<'a>> {
        if let Some(id) = &record.id {
            return self.inventory.resource(id).into_iter().collect();
        }
        let mut candidates = match &record.cidr {
            Some(range) => {
                self.in_place(record, self.by_range.get(range), |it| it.cidrs().contains(range))
            }
            None => Vec::new(),
        };
        if candidates.iter().any(|resource| resource.subnet().is_some()) {
            candidates.retain(|resource| resource.subnet().is_some());
        }
        let Some(name) = &record.name else { return candidates };
        if candidates.is_empty() {
            let namesakes = self.by_name.get(&name.to_ascii_lowercase());
            candidates = self.in_place(record, namesakes, |it| it.goes_by(name));
            candidates.retain(|resource| resource.subnet().is_some());
        }
        let named: Vec<_> =
            candidates.iter().copied().filter(|resource| resource.goes_by(name)).collect();
        if named.is_empty() { candidates } else { named }
    }

    /// What `fits` and is where the row says, as far as it says something that can be checked.
    /// All that fits is among `likely`.
    fn in_place(
        &self,
        record: &Record,
        likely: &[Resource<'a>],
        fits: impl Fn(Resource<'a>) -> bool,
    ) -> Vec<Resource<'a>> {
        let lower = |cell: &Option<String>| cell.as_deref().map(str::to_lowercase);
        let is_network_id = |it: &str| {
            ["vpc-", "projects/", "/subscriptions/"].iter().any(|start| it.starts_with(start))
        };
        let account = lower(&record.account)
            .filter(|it| self.accounts.contains(it) || it.bytes().all(|b| b.is_ascii_digit()));
        let region = lower(&record.region).filter(|it| self.regions.contains(it));
        let network =
            lower(&record.network).filter(|it| self.networks.contains(it) || is_network_id(it));
        let is_there = |resource: &Resource<'_>| {
            account.as_ref().is_none_or(|account| account == resource.account())
                && region
                    .as_ref()
                    .is_none_or(|region| region == resource.region() || region == "global")
                && network
                    .as_ref()
                    .is_none_or(|it| network_keys(self.inventory, *resource).contains(it))
        };
        // A thousand networks can have one range, so only the shortest list is searched.
        let mut lists = vec![likely];
        lists.extend(account.as_ref().map(|it| self.by_account.get(it)));
        lists.extend(network.as_ref().map(|it| self.by_network.get(it)));
        let shortest = lists.into_iter().min_by_key(|list| list.len()).unwrap_or_default();
        shortest.iter().copied().filter(|resource| fits(*resource)).filter(is_there).collect()
    }
}

/// What a row can call a resource's network, once the cell is in lower case.
fn network_keys(inventory: &Inventory, resource: Resource<'_>) -> Vec<String> {
    let id = resource.network_id();
    let name = inventory.network(id).and_then(|network| network.name.as_deref());
    let mut keys = vec![id.to_owned()];
    keys.extend(name.map(str::to_lowercase));
    keys
}
