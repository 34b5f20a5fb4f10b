//! From what a person wrote to the one resource that it means.

use super::Reason;
use super::draft::Attempt;
use crate::inventory::{Index, Inventory, NetworkRow, Resource, TargetState};
use crate::ledger::Entry;
use crate::scope::{Claim, Subnets};
use crate::support::text;

/// The network of a claim, if it was read just now. `entries` are the claim's own.
pub fn network<'a>(
    index: &Index<'a>,
    claim: &Claim,
    reference: &str,
    entries: &[&Entry],
) -> Attempt<&'a NetworkRow> {
    let (account, region) = (index.inventory.account_of(claim), claim.region.as_deref());
    let mut found = index.named(reference);
    found.retain(|resource| {
        let is_regional = resource.provider().rules().regional_networks;
        resource.network().is_some()
            && account.is_none_or(|account| account == resource.account())
            && (!is_regional || region.is_none_or(|region| region == resource.region()))
    });
    let could_hold_it = |state: &TargetState| {
        let taken = state.target.provider.rules().claim_options;
        let mut options = claim.subnets().into_iter().flat_map(Subnets::options);
        state.could_hold(account, region) && options.all(|option| taken.contains(&option))
    };
    let is_known = |id: &str| entries.iter().any(|entry| entry.network_id() == Some(id));
    let only = only(index.inventory, &found, "network", reference, could_hold_it, is_known)?;
    only.network().ok_or_else(|| Reason::NotFound.because(format!("{reference} is not a network")))
}

/// Fails if the claim's `account` could be a name, and it is not certain whose.
pub fn require_account(inventory: &Inventory, claim: &Claim, entries: &[&Entry]) -> Attempt<()> {
    let Some(reference) = claim.account.as_deref() else { return Ok(()) };
    let names = &inventory.account_names;
    if names.is_id(reference) {
        return Ok(());
    }
    inventory.require_one_account(reference).map_err(|cause| Reason::Ambiguous.because(cause))?;
    let recorded = entries.iter().find_map(|entry| entry.location().account);
    if recorded.as_deref() == Some(names.resolve(reference)) {
        return Ok(());
    }
    if let Some(state) = inventory.unreadable().find(|state| state.is_directory()) {
        return Err(Reason::TargetUnreadable.because(format!(
            "the account {reference} could be in {}, which could not be read; restore access",
            state.target
        )));
    }
    // A claim must not follow its name from one account to another, or lose its account.
    match recorded {
        Some(recorded) if names.of(&recorded).is_some() => Err(Reason::NotFound.because(format!(
            "its range is recorded in {recorded}, which is not called {reference}; use that \
             account's present name, or an id"
        ))),
        _ => Ok(()),
    }
}

/// A network or subnet, if it was read just now.
pub fn resource<'a>(index: &Index<'a>, reference: &str) -> Attempt<Resource<'a>> {
    let found = index.named(reference);
    only(index.inventory, &found, "network or subnet", reference, |_| true, |_| false)
}

/// `is_known` says of an id whether the ledger has already settled that it is the one.
fn only<'a>(
    inventory: &Inventory,
    found: &[Resource<'a>],
    kind: &str,
    reference: &str,
    could_hold_it: impl Fn(&TargetState) -> bool,
    is_known: impl Fn(&str) -> bool,
) -> Attempt<Resource<'a>> {
    let unread = inventory.unreadable().filter(|state| could_hold_it(state));
    let place = |resource: &Resource<'_>| format!("{} in {}", resource.id(), resource.target());
    match found {
        [only] => {
            require_fresh(inventory, *only)?;
            if only.id() == reference || is_known(only.id()) {
                return Ok(*only);
            }
            let never_read = unread.filter(|state| state.synced_at.is_none());
            let never_read = text::some_of(never_read.map(|state| &state.target));
            if never_read.is_empty() {
                return Ok(*only);
            }
            Err(Reason::TargetUnreadable.because(format!(
                "{reference} could mean {}, or a {kind} of that name in {never_read}, which was \
                 never read; use the id, or narrow a claim by `account`",
                place(only)
            )))
        }
        [] => {
            let unread = text::some_of(unread.map(|state| &state.target));
            Err(if unread.is_empty() {
                Reason::NotFound.because(format!(
                    "there is no {kind} {reference} in the scope; check it against `subnetctl \
                     inventory`"
                ))
            } else {
                Reason::TargetUnreadable.because(format!(
                    "the {kind} {reference} was not found, but could be in {unread}, which could \
                     not be read"
                ))
            })
        }
        several => Err(Reason::Ambiguous.because(format!(
            "{reference} could mean {}; use an id, or narrow a claim by `account` and `region`",
            text::some_of(several.iter().map(|it| inventory.describe(*it)))
        ))),
    }
}

pub fn require_fresh(inventory: &Inventory, resource: Resource<'_>) -> Attempt<()> {
    let target = resource.target();
    match inventory.target(&target) {
        Some(state) if state.is_ok() => Ok(()),
        Some(state) => Err(Reason::TargetUnreadable
            .because(format!("{target} could not be read: {}", state.cause()))),
        None => Err(Reason::TargetUnreadable.because(format!(
            "{} is shared from {target}, and only its owner sees its tags; add that to the scope",
            resource.id()
        ))),
    }
}
