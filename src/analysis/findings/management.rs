//! Findings about what the states manage. Without `[[terraform]]` there are none.

use super::Severity::{Error, Info, Warning};
use super::model::is_ignored;
use super::{Finding, Inputs};
use crate::formats::terraform::ManagedBy;
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::support::text;

pub const UNREADABLE: &str = "state_unreadable";

pub fn findings(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let (inventory, mut findings) = (inputs.inventory, unreadable(inputs));
    // While a state is unknown, anything could be in it.
    if !inventory.states.is_empty() && findings.is_empty() {
        findings.extend(inventory.networks.iter().flat_map(|row| not_in_code(inventory, row)));
    }
    for (id, managers) in &inventory.contested {
        let Some(resource) = inventory.resource(id) else { continue };
        let count = text::count(managers.len(), "state");
        let message = format!("is managed by {count}: {}", text::some_of(managers));
        let remedy = "keep it in one, and give the others a `removed` block with `destroy = false`";
        findings.push(Error.finding("state_conflict", resource, &message, remedy));
    }
    findings
}

fn unreadable(inputs: Inputs<'_, '_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for ((cause, remedy), sources) in inputs.inventory.unreadable_states_by_cause() {
        // An ignore takes out one state, and leaves the others with the same cause.
        let (ignored, heeded): (Vec<_>, Vec<_>) = sources
            .into_iter()
            .partition(|source| is_ignored(inputs.space, UNREADABLE, source, &[]));
        for sources in [ignored, heeded].into_iter().filter(|it| !it.is_empty()) {
            findings.push(Finding {
                rule: UNREADABLE,
                severity: Error,
                resource_ids: sources.iter().map(|source| (*source).to_owned()).collect(),
                ranges: Vec::new(),
                message: format!("{} could not be read: {cause}", text::some_of(sources)),
                remedy: remedy.unwrap_or("check [[terraform]]").into(),
            });
        }
    }
    findings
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
        let may_be_inline = !has_separate_subnets(inventory, network);
        let is_listed = |it: &Resource<'_>| inventory.listed_in_states.contains(it.id());
        let (doubtful, strays): (Vec<_>, Vec<_>) =
            subnets.into_iter().partition(|subnet| may_be_inline && is_listed(subnet));
        let strays = strays.into_iter().map(|subnet| finding(subnet, whole.label()));
        return strays.chain(maybe_not_in_code(whole, &doubtful)).collect();
    }
    let mut finding = finding(whole, whole.place());
    if !subnets.is_empty() {
        finding.message += &format!(", or {} in it", text::count(subnets.len(), "subnet"));
    }
    finding.resource_ids.extend(subnets.iter().map(|subnet| subnet.id().to_owned()));
    vec![finding]
}

/// Whether a subnet is a resource of its own, which the provider does not allow beside inline ones.
fn has_separate_subnets(inventory: &Inventory, network: &NetworkRow) -> bool {
    let mut subnets = inventory.subnets_of(network).iter().map(Resource::Subnet);
    subnets.any(|subnet| subnet.managed_by().is_some_and(ManagedBy::is_in_a_state))
}

fn maybe_not_in_code(network: Resource<'_>, subnets: &[Resource<'_>]) -> Option<Finding> {
    if subnets.is_empty() {
        return None;
    }
    let message = format!(
        "has {} in its state, which does not show whether they are declared inline or were made \
         by hand",
        text::count(subnets.len(), "subnet")
    );
    let remedy =
        "compare them with the network's `subnet` blocks, or give each an `azurerm_subnet`";
    let mut finding = Info.finding("maybe_not_in_code", network, &message, remedy);
    finding.resource_ids.extend(subnets.iter().map(|subnet| subnet.id().to_owned()));
    Some(finding)
}
