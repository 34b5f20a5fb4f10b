//! Finds networks and subnets by name and by marker.

use std::collections::HashMap;

use subnetctl_core::NameSlot;

use super::{Inventory, Resource, SubnetRow};

pub struct Index<'a> {
    pub inventory: &'a Inventory,
    by_lower_case_name: HashMap<String, Vec<Resource<'a>>>,
    by_marker: HashMap<&'a str, Vec<Resource<'a>>>,
}

impl<'a> Index<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut by_lower_case_name = HashMap::<_, Vec<_>>::new();
        let mut by_marker = HashMap::<_, Vec<_>>::new();
        for resource in inventory.resources() {
            if let Some(name) = resource.name() {
                by_lower_case_name.entry(name.to_ascii_lowercase()).or_default().push(resource);
            }
            let marker = match resource {
                Resource::Subnet(subnet) => subnet.claim.as_deref(),
                Resource::Network(network) => network.marker(),
            };
            if let Some(marker) = marker {
                by_marker.entry(marker).or_default().push(resource);
            }
        }
        Self { inventory, by_lower_case_name, by_marker }
    }

    pub fn marked(&self, marker: &str) -> impl Iterator<Item = Resource<'a>> + use<'a, '_> {
        self.by_marker.get(marker).into_iter().flatten().copied()
    }

    pub fn named(&self, reference: &str) -> Vec<Resource<'a>> {
        if let Some(resource) = self.inventory.resource(reference) {
            return vec![resource];
        }
        let candidates =
            self.by_lower_case_name.get(&reference.to_ascii_lowercase()).into_iter().flatten();
        candidates.copied().filter(|resource| resource.goes_by(reference)).collect()
    }

    /// The subnet that has this name in the place where it must be unique.
    pub fn holder_of_name(&self, name: &str, slot: &NameSlot) -> Option<&'a SubnetRow> {
        self.named(name)
            .into_iter()
            .filter_map(Resource::subnet)
            .find(|row| NameSlot::of(row).as_ref() == Some(slot))
    }
}
