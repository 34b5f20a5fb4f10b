//! A file's rows that have exactly the range of one of the scope's networks or subnets. Such a row
//! may describe that, as in an export of NetBox, or be a data centre on the same addresses.

use std::collections::HashMap;

use ipnet::IpNet;

use super::{Finding, Inputs, Severity};
use crate::inventory::{Inventory, OutsideRange, Resource, Source};
use crate::support::text;

pub const REMEDY: &str = "if the row describes the cloud's range, name that network in the row or set \
                      `mirrors_clouds = true` in the [[external]] entry";

/// The rows of a source that could be either, each with what has its range.
pub fn doubtful_rows<'a>(
    inventory: &'a Inventory,
    source: &'a Source,
) -> Vec<(&'a OutsideRange, Resource<'a>)> {
    if !source.may_describe_own() || source.mirrors_clouds {
        return Vec::new();
    }
    let mut by_range = HashMap::<IpNet, Vec<_>>::new();
    for resource in inventory.resources() {
        for range in resource.cidrs() {
            by_range.entry(*range).or_default().push(resource);
        }
    }
    let doubtful = |row: &'a OutsideRange| {
        let (owners, about) =
            (by_range.get(&row.cidr)?, row.description.as_deref().unwrap_or_default());
        let networks = owners.iter().filter_map(|it| inventory.resource(it.network_id()));
        let mut names =
            owners.iter().copied().chain(networks).flat_map(|it| [Some(it.id()), it.name()]);
        (!names.any(|name| name.is_some_and(|name| mentions(about, name))))
            .then_some((row, owners[0]))
    };
    source.ranges.iter().filter_map(doubtful).collect()
}

/// Whether the name stands in the text as a whole word.
fn mentions(text: &str, name: &str) -> bool {
    let (text, name) = (text.to_lowercase(), name.to_lowercase());
    let continues = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let is_whole = |(at, _)| {
        !text[..at].ends_with(continues) && !text[at + name.len()..].starts_with(continues)
    };
    !name.is_empty() && text.match_indices(&name).any(is_whole)
}

pub fn describe(source: &Source, rows: &[(&OutsideRange, Resource<'_>)]) -> String {
    let rows = text::some_of(rows.iter().map(|(row, resource)| {
        let about = row.description.as_ref().map(|about| format!(" ({about})")).unwrap_or_default();
        format!("{}{about} on {}", row.cidr, resource.label())
    }));
    format!(
        "{}{} has the row {rows}, and whether that describes the cloud's range or another place is \
         unknown",
        if source.ipam.is_some() { "" } else { "the file of " },
        source.name
    )
}

pub fn findings(Inputs { inventory, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let finding = |source| {
        let rows = doubtful_rows(inventory, source);
        rows.first()?;
        let resources = rows.iter().map(|(_, resource)| resource.id().to_owned());
        Some(Finding {
            rule: "cidr_overlap",
            severity: Severity::Warning,
            resource_ids: std::iter::once(source.name.clone()).chain(resources).collect(),
            ranges: rows.iter().map(|(row, _)| row.cidr).collect(),
            message: describe(source, &rows),
            remedy: REMEDY.into(),
        })
    };
    inventory.sources.iter().filter(|it| it.connected == Some(true)).filter_map(finding).collect()
}
