//! Whether enough was read to say that a range is free.

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use subnetctl_core::Target;

use crate::inventory::{Inventory, NetworkRow};
use crate::support::text;

/// Something that was not read, and could hold a new range.
#[derive(Clone, Debug)]
pub struct Gap {
    pub cause: String,
    pub remedy: &'static str,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.remedy)
    }
}

/// Gives the unread accounts that a source stands in for, or else says what is missing.
pub fn coverage(inventory: &Inventory) -> Result<BTreeSet<&str>, Gap> {
    let stood_in_for: HashSet<_> =
        inventory.sources.iter().filter_map(|source| source.stands_in_for.as_ref()).collect();
    let unread =
        inventory.unreadable().map(|state| (&state.target.account, state.target.to_string()));
    let partly_read =
        inventory.networks.iter().filter_map(|it| Some((&it.account, unread_part(it)?)));
    let (covered, missing): (Vec<_>, Vec<_>) =
        unread.chain(partly_read).partition(|(account, _)| stood_in_for.contains(account));
    if missing.is_empty() {
        return Ok(covered.into_iter().map(|(account, _)| account.as_str()).collect());
    }
    let missing = text::some_of(missing.iter().map(|(_, what)| what));
    Err(Gap {
        cause: format!("{missing} could not be read, and could hold any range"),
        remedy: "restore access, or add an [[external]] entry with that `account` and its ranges",
    })
}

fn unread_part(network: &NetworkRow) -> Option<String> {
    network.reserved_ranges.is_none().then(|| format!("a part of {}", network.id))
}

/// Why what shows as free in this network, or else in a pool, may be taken.
pub fn doubt(inventory: &Inventory, network: Option<&NetworkRow>) -> Option<String> {
    let mut unread = Vec::new();
    match network {
        Some(network) if network.stale => unread.push(network.target().to_string()),
        Some(network) => unread.extend(unread_part(network)),
        None => {
            unread.extend(inventory.unreadable().map(|state| state.label()));
            unread.extend(inventory.networks.iter().filter_map(unread_part));
        }
    }
    let matters = |target: &Target| {
        network.is_none_or(|it| it.target() == *target) && !has_stand_in(inventory, target)
    };
    if !inventory.sources_are_complete() || inventory.unread_routes.iter().any(matters) {
        unread.push("some outside ranges".into());
    }
    if unread.is_empty() {
        return None;
    }
    Some(format!("{} could not be read", text::some_of(unread)))
}

/// Fails if a source that a new range depends on could not be read. Every new range depends on the
/// files, and one from a pool on the routes too.
pub fn require_sources(inventory: &Inventory, is_from_pool: bool) -> Result<(), Gap> {
    for source in &inventory.sources {
        let Some(failure) = &source.failure else { continue };
        let Some(target) = &source.target else {
            return Err(Gap {
                cause: format!("the ranges of {} are unknown: {failure}", source.name),
                remedy: "new ranges wait until the file of that [[external]] entry can be read",
            });
        };
        if is_from_pool && !has_stand_in(inventory, target) {
            return Err(Gap {
                cause: format!(
                    "the routes of {target} could not be read, and could lead to any range: \
                     {failure}"
                ),
                remedy: "try again, or add an [[external]] entry with that `account` and the \
                         ranges behind its gateways",
            });
        }
    }
    Ok(())
}

/// Whether an `[[external]]` entry gives the ranges of this target's account.
pub fn has_stand_in(inventory: &Inventory, target: &Target) -> bool {
    inventory.sources.iter().any(|source| source.stands_in_for.as_ref() == Some(&target.account))
}
