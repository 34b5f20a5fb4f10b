//! Saved plans from before entries said what they are carved from.

use crate::ledger::{Entry, Ledger, Purpose};
use crate::plan::{Action, Booking, Creation, Operation, Tagging};
use crate::scope::Scope;

/// Gives its parent to each subnet that such a plan put into a reservation on purpose: its claim
/// asks for nothing outside that.
pub fn name_parents(actions: &mut [Action], scope: &Scope, ledger: &Ledger) {
    let planned = actions.iter().filter_map(|action| Some(&action.update()?.entry));
    let reservations =
        planned.chain(ledger.of_scope(scope.ledger_name())).filter(|it| !it.is_subnet());
    let reservations: Vec<Entry> = reservations.cloned().collect();
    for action in actions {
        let (Operation::CreateSubnet(Creation { update, .. })
        | Operation::Reserve(Booking { update, .. })
        | Operation::Record(Booking { update, .. })
        | Operation::Tag(Tagging { refresh: Some(update), .. })) = &mut action.operation
        else {
            continue;
        };
        let entry = &mut update.entry.allocation;
        let Some(claim) = scope.claims.get(&entry.key.claim) else { continue };
        let is_pinned = claim.pins().any(|range| range == entry.ranges.cidr);
        let asked = if is_pinned { vec![entry.ranges.cidr] } else { claim.within.clone() };
        let holds_all = |it: &&Entry| asked.iter().all(|range| it.ranges.cidr.contains(range));
        if entry.takes_company_space()
            && entry.pool.is_none()
            && !asked.is_empty()
            && let Purpose::Subnet { parent, .. } = &mut entry.purpose
        {
            *parent = reservations.iter().find(holds_all).map(|it| it.key.claim.clone());
        }
    }
}
