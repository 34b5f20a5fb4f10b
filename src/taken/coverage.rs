//! Whether enough was read to say that a range from a pool is free.

use std::collections::{BTreeSet, HashSet};

use crate::inventory::Inventory;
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
