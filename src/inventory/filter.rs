use serde::Deserialize;
use subnetctl_core::Provider;

use super::discovery::Part;
use super::{Inventory, Resource};

/// Which rows to show. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub network: Option<String>,
    pub owner: Option<String>,
    pub env: Option<String>,
    pub tier: Option<String>,
    pub unmanaged: bool,
    pub unowned: bool,
}

impl Filter {
    /// The part of the scope that can hold a matching row.
    pub fn part(&self) -> Part {
        Part { provider: self.provider, account: self.account.clone(), region: self.region.clone() }
    }

    pub fn matches(&self, resource: Resource<'_>, inventory: &Inventory) -> bool {
        let is = |wanted: &Option<String>, actual: Option<&str>| {
            wanted.is_none() || wanted.as_deref() == actual
        };
        let ownership = resource.ownership();
        let in_network = |wanted: &str| {
            inventory
                .network(resource.network_id())
                .is_some_and(|row| Resource::Network(row).goes_by(wanted))
        };
        self.provider.is_none_or(|provider| provider == resource.provider())
            && is(&self.account, Some(resource.account()))
            && (is(&self.region, Some(resource.region())) || self.spans_region(resource, inventory))
            && self.network.as_deref().is_none_or(in_network)
            && is(&self.owner, ownership.owner.as_deref())
            && is(&self.env, ownership.env.as_deref())
            && is(&self.tier, ownership.tier.as_deref())
            && (!self.unmanaged || ownership.managed == Some(false))
            && (!self.unowned || resource.is_unowned())
    }

    /// A global network is in each region in which it has a subnet.
    fn spans_region(&self, resource: Resource<'_>, inventory: &Inventory) -> bool {
        let Resource::Network(network) = resource else { return false };
        inventory
            .subnets_of(network)
            .iter()
            .any(|subnet| self.region.as_ref() == Some(&subnet.region))
    }
}
