//! Where a sheet and the cloud disagree. A row is matched for certain, or it is reported.

mod judge;
mod matcher;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Invalid, Provider};

use self::judge::{RowJudge, RowVerdict, managed_elsewhere};
use self::matcher::{RowMatcher, is_owner};
use crate::formats::sheets::{
    ColumnChoice, RowLocation, SheetReading, SheetRecord, SheetRecords, SpaceMark, Tab,
    UnreadableRow, read_records,
};
use crate::formats::terraform::Tool;
use crate::inventory::{Inventory, Resource};
use crate::scope::Scope;
use crate::storage::KnownCreators;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub matched: Vec<PairedRow>,
    pub missing_in_cloud: Vec<SheetRecord>,
    pub missing_in_sheet: Vec<UnlistedResource>,
    pub different: Vec<PairedRow>,
    pub address_space: Vec<AddressSpaceRow>,
    /// Rows that cannot be read, or cannot be told to be one subnet.
    pub unreadable: Vec<UnreadableRow>,
    #[serde(flatten)]
    pub reading: SheetReading,
}

/// A row, and the resource that it is about.
#[derive(Debug, Serialize)]
pub struct PairedRow {
    #[serde(flatten)]
    pub place: RowLocation,
    pub id: String,
    pub cidr: Option<IpNet>,
    pub differences: Vec<Difference>,
    #[serde(skip)]
    pub import: Option<OwnerImport>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub field: &'static str,
    pub sheet: String,
    pub cloud: Option<String>,
}

/// An owner that only the sheet knows.
#[derive(Debug)]
pub struct OwnerImport {
    pub owner: String,
    /// Why the import should not be applied as it is.
    pub obstacle: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct UnlistedResource {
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
pub struct AddressSpaceRow {
    #[serde(flatten)]
    pub place: RowLocation,
    pub cidr: Option<IpNet>,
    /// `free`, `pool` or `parent`.
    pub kind: &'static str,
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
        self.missing_in_cloud.is_empty()
            && self.missing_in_sheet.is_empty()
            && self.different.is_empty()
            && self.unreadable.is_empty()
    }
}

pub fn compare(
    tabs: &[Tab],
    choices: &[ColumnChoice],
    scope: &Scope,
    inventory: &Inventory,
) -> Result<Comparison, Invalid> {
    let matcher = RowMatcher::new(inventory);
    let SheetRecords { records, problems, reading } = read_records(tabs, choices, &matcher)?;
    let mut comparison = Comparison { unreadable: problems, reading, ..Comparison::default() };
    let judge = RowJudge::new(&records, scope, &matcher);
    let mut found = Vec::new();
    for record in &records {
        let place = record.place.clone();
        match judge.verdict(record) {
            RowVerdict::Found(resources) => found.push((record, resources)),
            RowVerdict::Gone => comparison.missing_in_cloud.push(record.clone()),
            RowVerdict::Space(kind) => {
                comparison.address_space.push(AddressSpaceRow { place, cidr: record.cidr, kind });
            }
            RowVerdict::Unknown(message) => {
                comparison.unreadable.push(UnreadableRow { place, message })
            }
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
type ResolvedRow<'a> = (&'a SheetRecord, Vec<Resource<'a>>);

impl Comparison {
    fn add_pairs(&mut self, found: &[ResolvedRow<'_>], judge: &RowJudge<'_>) {
        let mut owners = HashMap::<&str, HashSet<String>>::new();
        for (record, resources) in found.iter().filter(|(it, _)| it.mark != Some(SpaceMark::Free)) {
            for resource in resources {
                let owner = record.owner.as_deref().map(str::to_lowercase);
                owners.entry(resource.id()).or_default().extend(owner);
            }
        }
        let mut imported = HashSet::new();
        for (record, resources) in found {
            let is_free = record.mark == Some(SpaceMark::Free);
            let disputed =
                resources.iter().find(|it| owners.get(it.id()).is_some_and(|all| all.len() > 1));
            if let Some(resource) = disputed
                && !is_free
            {
                let message =
                    format!("{} is in several rows, with different owners", resource.id());
                self.unreadable.push(UnreadableRow { place: record.place.clone(), message });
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
                    import = Some(OwnerImport { owner: owner.clone(), obstacle });
                }
                let differences = differences(record, resource, resources.len() > 1);
                let list =
                    if differences.is_empty() { &mut self.matched } else { &mut self.different };
                list.push(PairedRow {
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
fn differences(record: &SheetRecord, resource: Resource<'_>, shares_row: bool) -> Vec<Difference> {
    if record.mark == Some(SpaceMark::Free) {
        let (sheet, cloud) = ("free".into(), Some("in use".into()));
        return vec![Difference { field: "status", sheet, cloud }];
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
fn unlisted(
    found: &[ResolvedRow<'_>],
    reading: &SheetReading,
    inventory: &Inventory,
) -> Vec<UnlistedResource> {
    let is_global = |resource: Resource<'_>| !resource.provider().rules().regional_networks;
    let (mut listed, mut mentioned) = (HashSet::new(), HashSet::new());
    let (mut has_networks, mut has_subnets, mut has_global_subnets) = (false, false, false);
    // For each table, how many more networks than subnets it has.
    let mut leads = vec![0_i64; reading.tables.len()];
    for (record, resources) in found {
        for resource in resources.iter().copied() {
            if record.mark == Some(SpaceMark::Free) {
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
        .map(|resource| UnlistedResource {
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
