//! Whether enough was read to say that a range is free.

use std::collections::{BTreeSet, HashSet};

use crate::inventory::{Inventory, Source};
use crate::text;

/// Gives the unread accounts that a source stands in for, or else says what is missing.
pub fn coverage(inventory: &Inventory) -> Result<BTreeSet<&str>, String> {
    let stood_in_for: HashSet<_> =
        inventory.sources.iter().filter_map(|source| source.stands_in_for.as_ref()).collect();
    let unread =
        inventory.unreadable().map(|state| (&state.target.account, state.target.to_string()));
    let partly_read = inventory.networks.iter().filter(|network| network.reserved_ranges.is_none());
    let partly_read =
        partly_read.map(|network| (&network.account, format!("a part of {}", network.id)));
    let (covered, missing): (Vec<_>, Vec<_>) =
        unread.chain(partly_read).partition(|(account, _)| stood_in_for.contains(account));
    if missing.is_empty() {
        return Ok(covered.into_iter().map(|(account, _)| account.as_str()).collect());
    }
    Err(format!(
        "{} could not be read, and could hold any range; restore access, or add an [[external]] \
         entry with that `account` and its ranges",
        text::some_of(missing.iter().map(|(_, what)| what))
    ))
}

/// Fails if a source that a new range depends on could not be read. Every new range depends on the
/// files, and one from a pool on the routes too.
pub fn require_sources(inventory: &Inventory, is_from_pool: bool) -> Result<(), String> {
    for source in &inventory.sources {
        let Some(failure) = &source.failure else { continue };
        let Some(target) = &source.target else {
            return Err(format!("the ranges of {} are unknown: {failure}", source.name));
        };
        let stands_in = |other: &Source| other.stands_in_for.as_ref() == Some(&target.account);
        if is_from_pool && !inventory.sources.iter().any(stands_in) {
            return Err(format!(
                "the routes of {target} could not be read, and could lead to any range: \
                 {failure}; try again, or add an [[external]] entry with that `account` and the \
                 ranges behind its gateways"
            ));
        }
    }
    Ok(())
}
