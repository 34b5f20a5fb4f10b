//! Tells apart, for people, what has the same name in several accounts.

use std::collections::HashMap;

use super::paths::{account_in, replace_paths, short_id};
use super::{Inventory, Resource};

impl Inventory {
    /// A sentence with a label in place of each path. What was not read could have any namesake,
    /// so it always comes with its account.
    pub fn with_labels(&self, text: &str) -> String {
        replace_paths(text, |id| match self.any_resource(id) {
            Some(resource) => resource.label(),
            None => {
                let account = account_in(id).unwrap_or_default();
                format!("{} of {}", short_id(id), self.account_names.of(account).unwrap_or(account))
            }
        })
    }

    pub(super) fn mark_namesakes(&mut self) {
        let networks = have_namesakes(self.networks.iter().map(Resource::Network));
        self.networks.iter_mut().zip(networks).for_each(|(row, has)| row.has_namesake = has);
        let subnets = have_namesakes(self.subnets.iter().map(Resource::Subnet));
        self.subnets.iter_mut().zip(subnets).for_each(|(row, has)| row.has_namesake = has);
    }
}

/// For each, whether another account has one of the same name.
fn have_namesakes<'a>(resources: impl Iterator<Item = Resource<'a>> + Clone) -> Vec<bool> {
    let mut by_name = HashMap::new();
    for resource in resources.clone() {
        let Some(name) = resource.name() else { continue };
        let (account, is_shared) = by_name.entry(name).or_insert((resource.account(), false));
        *is_shared |= *account != resource.account();
    }
    resources.map(|it| it.name().is_some_and(|name| by_name[name].1)).collect()
}
