//! What the import form has to know of each cloud.

use std::collections::BTreeSet;

use serde::Serialize;
use subnetctl_core::{Provider, TagStorage};

use crate::inventory::Inventory;
use crate::scope::Scope;

#[derive(Serialize)]
pub struct CloudItem<'a> {
    provider: Provider,
    max_value_length: usize,
    /// A tag's value has to be created, under a plain name, before a resource can have it.
    predefines_values: bool,
    /// The owners that its tags name today.
    owners: BTreeSet<&'a String>,
}

/// The clouds of the scope, and any other that a sandbox has resources in.
pub fn all<'a>(scope: &Scope, inventory: &'a Inventory) -> Vec<CloudItem<'a>> {
    let mut providers = BTreeSet::from_iter(scope.providers());
    providers.extend(inventory.resources().map(|resource| resource.provider()));
    let cloud = |provider: Provider| {
        let own = inventory.resources().filter(|resource| resource.provider() == provider);
        CloudItem {
            provider,
            max_value_length: provider.rules().max_value_length,
            predefines_values: provider.rules().tag_storage == TagStorage::Bindings,
            owners: own.filter_map(|resource| resource.ownership().tagged_owner()).collect(),
        }
    };
    providers.into_iter().map(cloud).collect()
}
