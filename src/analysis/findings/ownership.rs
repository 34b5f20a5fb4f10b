//! Findings about tags.

use std::collections::HashSet;

use subnetctl_core::{TagStorage, shell, tags};

use super::Severity::{Info, Warning};
use super::model::ORPHANED_ENTRY;
use super::{Finding, Inputs};
use crate::inventory::{Index, Inventory, NetworkRow, Resource, SubnetRow, with_short_ids};
use crate::plan::WantedTags;
use crate::support::text;

pub fn findings(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let inventory = inputs.inventory;
    let mut findings = drift(inputs);
    for network in &inventory.networks {
        findings.extend(unmanaged(inventory, network));
        findings.extend(entries(inputs, network));
    }
    findings.extend(inventory.subnets.iter().filter_map(|it| missing_tags(inventory, it)));
    findings
}

fn missing_tags(inventory: &Inventory, subnet: &SubnetRow) -> Option<Finding> {
    let missing = subnet.ownership.missing_tags.as_ref()?;
    if missing.is_empty() || subnet.ownership.managed != Some(true) {
        return None;
    }
    let message = format!("lacks {}", text::join(missing));
    let remedy = format!("add an [[imports]] entry with resource = {:?} and those tags", subnet.id);
    // A default network comes with subnets, which nobody has chosen until somebody tags them.
    let is_untouched =
        subnet.tags.iter().flatten().all(|(key, _)| subnet.inherited_tags.contains(key))
            && inventory.network(&subnet.network_id).is_some_and(|network| network.is_default);
    let severity = if is_untouched { Info } else { Warning };
    Some(severity.finding("missing_tags", Resource::Subnet(subnet), &message, remedy))
}

/// One finding for a network and all that is unmanaged in it.
fn unmanaged(inventory: &Inventory, network: &NetworkRow) -> Option<Finding> {
    if network.ownership.managed != Some(false) {
        return None;
    }
    let subnets = inventory.subnets_of(network).iter();
    let subnets: Vec<_> = subnets.filter(|row| row.ownership.managed == Some(false)).collect();
    let count = text::count(subnets.len(), "subnet");
    let message = format!("in {} is unmanaged, with {count}", Resource::Network(network).place());
    let remedy = format!("add an [[imports]] entry with resource = {:?} and its owner", network.id);
    // Every region comes with a default network, which nobody chose to have.
    let severity = if network.is_default { Info } else { Warning };
    let mut finding = severity.finding("unmanaged", Resource::Network(network), &message, remedy);
    finding.resource_ids.extend(subnets.iter().map(|row| row.id.clone()));
    Some(finding)
}

fn drift(Inputs { inventory, space, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let wanted_tags = WantedTags::new(space, &Index::new(inventory));
    let drifted = wanted_tags.all().filter_map(|want| {
        let (held, rules) = (want.resource.tags()?, want.resource.provider().rules());
        let differences = want.tags.iter().filter_map(|(key, wanted)| match rules.tag(held, key) {
            Some(value) if value == wanted => None,
            Some(value) => Some(format!("{key}={value} in place of {wanted}")),
            // An import that is still to be applied has not drifted.
            None => want.subject.claim().map(|_| format!("no {key}")),
        });
        let differences = Some(text::join(differences)).filter(|text| !text.is_empty())?;
        let restore = match rules.tag_storage {
            TagStorage::Inline => "run `subnetctl apply`",
            _ => "put the value back by hand, since subnetctl replaces none on this cloud",
        };
        let subject = with_short_ids(&want.subject.to_string());
        let remedy = format!("{restore}, or change {subject} to match");
        Some(Warning.finding("tag_drift", want.resource, &format!("has {differences}"), remedy))
    });
    drifted.collect()
}

/// Where subnets' tags are kept in their network's, those can run out or be left behind.
fn entries(Inputs { scope, inventory, .. }: Inputs<'_, '_>, network: &NetworkRow) -> Vec<Finding> {
    let (rules, about) = (network.provider.rules(), Resource::Network(network));
    let (TagStorage::NetworkEntry, Some(held)) = (rules.tag_storage, &network.tags) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for (key, value) in orphaned_entries(inventory, network) {
        let (id, tag) =
            (network.spelt_id.as_ref().unwrap_or(&network.id), format!("{key}={value}"));
        let remove =
            ["az", "tag", "update", "--resource-id", id, "--operation", "Delete", "--tags", &tag];
        let message = format!("has the tag {key}, whose subnet is gone");
        findings.push(Warning.finding(ORPHANED_ENTRY, about, &message, shell::command(remove)));
    }
    let (used, most) = (held.len(), rules.max_tags);
    if used as u64 >= scope.checks.tag_budget_low {
        let message = format!("uses {used} of its {most} tags, and each tagged subnet takes one");
        let remedy = "remove tags that it does not need, or use another network";
        findings.push(Warning.finding("tag_budget_low", about, &message, remedy));
    }
    findings
}

/// The tags of a network that are entries of subnets which it no longer has.
pub fn orphaned_entries<'a>(
    inventory: &Inventory,
    network: &'a NetworkRow,
) -> Vec<(&'a String, &'a String)> {
    let rules = network.provider.rules();
    let subnets = inventory.subnets_of(network).iter().filter_map(|subnet| subnet.name.as_ref());
    let subnets: HashSet<_> = subnets.map(|name| rules.fold(name)).collect();
    let is_orphan = |key: &str| {
        tags::entry_subnet(key).is_some_and(|name| !subnets.contains(&rules.fold(name)))
    };
    network.tags.iter().flatten().filter(|(key, _)| is_orphan(key)).collect()
}
