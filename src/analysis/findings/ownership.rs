//! Findings about tags.

use std::collections::HashSet;

use subnetctl_core::{TagStorage, shell, tags};

use super::Severity::{Info, Warning};
use super::{Finding, Inputs};
use crate::inventory::{Index, Inventory, NetworkRow, Resource};
use crate::plan::WantedTags;
use crate::support::text;

pub fn findings(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let mut findings = drift(inputs);
    for network in &inputs.inventory.networks {
        findings.extend(unmanaged(inputs, network));
        findings.extend(entries(inputs, network).unwrap_or_default());
    }
    for subnet in
        inputs.inventory.subnets.iter().filter(|subnet| subnet.ownership.managed == Some(true))
    {
        if let Some(missing) =
            subnet.ownership.missing_tags.as_ref().filter(|missing| !missing.is_empty())
        {
            let remedy =
                format!("add an [[imports]] entry with resource = {:?} and those tags", subnet.id);
            findings.push(Warning.finding(
                "missing_tags",
                Resource::Subnet(subnet),
                &format!("lacks {}", text::join(missing)),
                remedy,
            ));
        }
    }
    findings
}

/// One finding for a network and all that is unmanaged in it.
fn unmanaged(Inputs { inventory, .. }: Inputs<'_, '_>, network: &NetworkRow) -> Option<Finding> {
    (network.ownership.managed == Some(false)).then(|| {
        let subnets =
            inventory.subnets_of(network).iter().filter(|row| row.ownership.managed == Some(false));
        let subnets: Vec<_> = subnets.map(|row| row.id.clone()).collect();
        let message = format!(
            "in {} is unmanaged, with {}",
            network.target(),
            text::count(subnets.len(), "subnet")
        );
        let remedy =
            format!("add an [[imports]] entry with resource = {:?} and its owner", network.id);
        // Every region comes with a default network, which nobody chose to have.
        let severity = if network.is_default { Info } else { Warning };
        let mut finding =
            severity.finding("unmanaged", Resource::Network(network), &message, remedy);
        finding.resource_ids.extend(subnets);
        finding
    })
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
        let remedy = format!("{restore}, or change {} to match", want.subject);
        Some(Warning.finding("tag_drift", want.resource, &format!("has {differences}"), remedy))
    });
    drifted.collect()
}

/// Where subnets' tags are kept in their network's, those can run out or be left behind.
fn entries(
    Inputs { scope, inventory, .. }: Inputs<'_, '_>,
    network: &NetworkRow,
) -> Option<Vec<Finding>> {
    let (rules, about) = (network.provider.rules(), Resource::Network(network));
    if rules.tag_storage != TagStorage::NetworkEntry {
        return None;
    }
    let held = network.tags.as_ref()?;
    let mut findings: Vec<_> = orphaned_entries(inventory, network)
        .into_iter()
        .map(|(key, value)| {
            let tag = format!("{key}={value}");
            let remove = shell::command([
                "az",
                "tag",
                "update",
                "--resource-id",
                network.spelt_id.as_ref().unwrap_or(&network.id),
                "--operation",
                "Delete",
                "--tags",
                &tag,
            ]);
            Warning.finding(
                "orphaned_entry",
                about,
                &format!("has the tag {key}, whose subnet is gone"),
                remove,
            )
        })
        .collect();
    if held.len() as u64 >= scope.checks.tag_budget_low {
        let message = format!(
            "uses {} of its {} tags, and each tagged subnet takes one",
            held.len(),
            rules.max_tags
        );
        findings.push(Warning.finding(
            "tag_budget_low",
            about,
            &message,
            "remove tags that it does not need, or use another network",
        ));
    }
    Some(findings)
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
