//! Narrows a report to some rules and some resources.

use super::{Finding, Report, management, unreadable};
use crate::inventory::discovery::Part;
use crate::inventory::{Filter, Inventory, TargetState};

impl Report {
    /// No rules are all of them. A failed read stays if it could hide what is asked for.
    pub fn narrow(&mut self, rules: &[String], filter: &Filter, inventory: &Inventory) {
        let is_unfiltered = *filter == Filter::default();
        self.findings.retain(|finding| {
            let is_wanted = rules.is_empty() || rules.iter().any(|rule| rule == finding.rule);
            (is_wanted || is_failed_read(finding))
                && (is_unfiltered || concerns(finding, filter, inventory))
        });
    }
}

fn is_failed_read(finding: &Finding) -> bool {
    [unreadable::RULE, management::UNREADABLE].contains(&finding.rule)
}

fn concerns(finding: &Finding, filter: &Filter, inventory: &Inventory) -> bool {
    finding.resource_ids.iter().any(|id| match inventory.resource(id) {
        Some(resource) => filter.matches(resource, inventory),
        None => is_failed_read(finding) && could_hide_a_match(id, filter, inventory),
    })
}

/// `id` could not be read. Only an account is known to hold no more than its own resources.
fn could_hide_a_match(id: &str, filter: &Filter, inventory: &Inventory) -> bool {
    let parts = filter.parts();
    let could_hold_one = |state: &TargetState| {
        let is_in = |part: &Part| {
            let account = part.account.as_deref().map(|it| inventory.account_names.resolve(it));
            part.provider.is_none_or(|provider| provider == state.target.provider)
                && state.could_hold(account, part.region.as_deref())
        };
        parts.iter().any(is_in)
    };
    let targets = Vec::from_iter(inventory.unreadable().filter(|it| it.target.account == id));
    targets.is_empty() || targets.into_iter().any(could_hold_one)
}
