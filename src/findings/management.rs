//! Findings about what the states manage. Without `[[terraform]]` there are none.

use super::Severity::{Error, Info, Warning};
use super::{Finding, Inputs};
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::text;

pub fn findings(Inputs { inventory, .. }: Inputs<'_, '_>) -> Vec<Finding> {
    let mut findings = unreadable(inventory);
    // While a state is unknown, anything could be in it.
    if !inventory.states.is_empty() && findings.is_empty() {
        findings.extend(inventory.networks.iter().flat_map(|row| not_in_code(inventory, row)));
    }
    for (id, managers) in &inventory.contested {
        let Some(resource) = inventory.resource(id) else { continue };
        let message = format!(
            "is managed by {}: {}",
            text::count(managers.len(), "state"),
            text::some_of(managers)
        );
        let remedy = "keep it in one, and give the others a `removed` block with `destroy = false`";
        findings.push(Error.finding("state_conflict", resource, &message, remedy));
    }
    findings
}

fn unreadable(inventory: &Inventory) -> Vec<Finding> {
    let finding = |(cause, sources): (&str, Vec<&str>)| {
        let (cause, remedy) = cause.split_once("; ").unwrap_or((cause, "check [[terraform]]"));
        Finding {
            rule: "state_unreadable",
            severity: Error,
            resource_ids: sources.iter().map(|source| (*source).to_owned()).collect(),
            ranges: Vec::new(),
            message: format!("{} could not be read: {cause}", text::some_of(sources)),
            remedy: remedy.into(),
        }
    };
    inventory.unreadable_states_by_cause().into_iter().map(finding).collect()
}

/// Tags that could not be read may name a tool, and a claim's subnet is in the scope file.
fn has_no_tool(resource: Resource<'_>) -> bool {
    resource.managed_by().is_none()
        && resource.tags().is_some()
        && resource.subnet().is_none_or(|subnet| subnet.claim.is_none())
}

/// One finding for a network with its subnets, or one for each subnet of a network that is in code.
fn not_in_code(inventory: &Inventory, network: &NetworkRow) -> Vec<Finding> {
    let subnets = inventory.subnets_of(network).iter().map(Resource::Subnet);
    let subnets: Vec<_> = subnets.filter(|subnet| has_no_tool(*subnet)).collect();
    // Every region comes with a default network, which nobody chose to have.
    let severity = if network.is_default { Info } else { Warning };
    let finding = |about: Resource<'_>, place: String| {
        let message = format!("in {place} is in no state, and no other tool is known to manage it");
        let remedy = "import it into a state, or add its state to [[terraform]]";
        severity.finding("not_in_code", about, &message, remedy)
    };
    let whole = Resource::Network(network);
    if !has_no_tool(whole) {
        return subnets.into_iter().map(|subnet| finding(subnet, whole.label())).collect();
    }
    let mut finding = finding(whole, network.target().to_string());
    if !subnets.is_empty() {
        finding.message += &format!(", or {} in it", text::count(subnets.len(), "subnet"));
    }
    finding.resource_ids.extend(subnets.iter().map(|subnet| subnet.id().to_owned()));
    vec![finding]
}
