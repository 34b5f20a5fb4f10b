use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer};
use subnetctl_core::{Provider, Target};

use super::discovery::Part;
use super::{Inventory, Resource};
use crate::support::text;

/// Which rows to show. Every field that is set must match, with any one of its values.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    #[serde(deserialize_with = "one")]
    pub provider: Vec<Provider>,
    #[serde(deserialize_with = "one")]
    pub account: Vec<String>,
    #[serde(deserialize_with = "one")]
    pub region: Vec<String>,
    #[serde(deserialize_with = "one")]
    pub network: Vec<String>,
    #[serde(deserialize_with = "one")]
    pub owner: Vec<String>,
    #[serde(deserialize_with = "one")]
    pub env: Vec<String>,
    #[serde(deserialize_with = "one")]
    pub tier: Vec<String>,
    /// Keys and values. Each key counts as a field.
    #[serde(skip)]
    pub tags: Vec<(String, String)>,
    pub unmanaged: bool,
    pub unowned: bool,
    pub no_defaults: bool,
}

fn one<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    T::deserialize(from).map(|value| vec![value])
}

#[derive(Clone, Copy, PartialEq)]
enum Field<'a> {
    Provider,
    Account,
    Region,
    Network,
    Owner,
    Env,
    Tier,
    /// With its key.
    Tag(&'a str),
}

impl Filter {
    /// The parts of the scope that can hold a matching row.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        for provider in each_or_any(&self.provider) {
            for account in each_or_any(&self.account) {
                for region in each_or_any(&self.region) {
                    parts.push(Part { provider, account: account.clone(), region });
                }
            }
        }
        parts
    }

    /// Fails if a name is that of several accounts.
    pub fn check_accounts(&self, inventory: &Inventory) -> Result<(), String> {
        self.account.iter().try_for_each(|account| inventory.require_one_account(account))
    }

    pub fn matches(&self, resource: Resource<'_>, inventory: &Inventory) -> bool {
        let is_met = |wanted: Field<'_>| {
            self.conditions()
                .any(|(field, value)| field == wanted && field.has(value, resource, inventory))
        };
        let is_default =
            || inventory.network(resource.network_id()).is_some_and(|it| it.is_default);
        self.conditions().all(|(field, _)| is_met(field))
            && (!self.unmanaged || resource.ownership().managed == Some(false))
            && (!self.unowned || resource.is_unowned())
            && (!self.no_defaults || !is_default())
    }

    /// A warning for each value that no row has, with the nearest that one has. A mistyped place
    /// reads nothing, so `targets` is asked for those that the scope has.
    pub fn misses(&self, inventory: &Inventory, targets: impl Fn() -> Vec<Target>) -> Vec<String> {
        let mut warnings = Vec::new();
        for (field, value) in self.conditions() {
            let is_place = matches!(field, Field::Provider | Field::Account | Field::Region);
            if (inventory.targets.is_empty() && !is_place)
                || inventory.resources().any(|resource| field.has(value, resource, inventory))
            {
                continue;
            }
            let mut known =
                BTreeSet::from_iter(inventory.resources().flat_map(|it| field.values_of(it)));
            let mut value = value.to_owned();
            match field {
                Field::Account => {
                    known.extend(targets().into_iter().map(|it| it.account));
                    let names = inventory.resources().filter_map(Resource::account_name);
                    known.extend(names.map(str::to_owned));
                }
                Field::Region => known.extend(targets().into_iter().filter_map(|it| it.region)),
                Field::Tag(key) => value = format!("{key}={value}"),
                _ => {}
            }
            let flag = field.flag();
            let mut warning = format!("--{flag} {value} matches nothing that was read");
            if !known.contains(&value)
                && let Some(nearest) = text::did_you_mean(&value, known.iter().map(String::as_str))
            {
                warning += &format!("; {nearest}");
            }
            warnings.push(warning);
        }
        warnings
    }

    /// Each value that is set, with its field.
    fn conditions(&self) -> impl Iterator<Item = (Field<'_>, &str)> {
        let providers = self.provider.iter().map(|it| (Field::Provider, it.as_str()));
        providers
            .chain(self.account.iter().map(|it| (Field::Account, it.as_str())))
            .chain(self.region.iter().map(|it| (Field::Region, it.as_str())))
            .chain(self.network.iter().map(|it| (Field::Network, it.as_str())))
            .chain(self.owner.iter().map(|it| (Field::Owner, it.as_str())))
            .chain(self.env.iter().map(|it| (Field::Env, it.as_str())))
            .chain(self.tier.iter().map(|it| (Field::Tier, it.as_str())))
            .chain(self.tags.iter().map(|(key, value)| (Field::Tag(key), value.as_str())))
    }
}

/// `None` narrows nothing.
fn each_or_any<T: Clone>(values: &[T]) -> Vec<Option<T>> {
    if values.is_empty() { vec![None] } else { values.iter().cloned().map(Some).collect() }
}

impl Field<'_> {
    fn flag(self) -> &'static str {
        match self {
            Self::Provider => "provider",
            Self::Account => "account",
            Self::Region => "region",
            Self::Network => "network",
            Self::Owner => "owner",
            Self::Env => "env",
            Self::Tier => "tier",
            Self::Tag(_) => "tag",
        }
    }

    /// Whether this field of the resource has the value.
    fn has(self, value: &str, resource: Resource<'_>, inventory: &Inventory) -> bool {
        let ownership = resource.ownership();
        match self {
            Self::Provider => resource.provider().as_str() == value,
            Self::Account => resource.account() == inventory.account_names.resolve(value),
            // A global network is in each region in which it has a subnet.
            Self::Region => {
                let subnets = resource.network().map(|network| inventory.subnets_of(network));
                resource.region() == value
                    || subnets.into_iter().flatten().any(|it| it.region == value)
            }
            Self::Network => inventory
                .network(resource.network_id())
                .is_some_and(|row| Resource::Network(row).goes_by(value)),
            Self::Owner => ownership.owner.as_deref() == Some(value),
            Self::Env => ownership.env.as_deref() == Some(value),
            Self::Tier => ownership.tier.as_deref() == Some(value),
            Self::Tag(key) => {
                let rules = resource.provider().rules();
                resource.tags().and_then(|tags| rules.tag(tags, key)) == Some(value)
            }
        }
    }

    /// The values of this field that the resource would match, as a person would write them.
    fn values_of(self, resource: Resource<'_>) -> Vec<String> {
        let ownership = resource.ownership();
        match self {
            Self::Provider => vec![resource.provider().to_string()],
            Self::Account => {
                let name = resource.account_name().map(str::to_lowercase);
                name.into_iter().chain([resource.account().to_owned()]).collect()
            }
            Self::Region => vec![resource.region().to_owned()],
            Self::Network => {
                let name = resource.network().and_then(|network| network.name.clone());
                name.into_iter().chain([resource.network_id().to_owned()]).collect()
            }
            Self::Owner => Vec::from_iter(ownership.owner.clone()),
            Self::Env => Vec::from_iter(ownership.env.clone()),
            Self::Tier => Vec::from_iter(ownership.tier.clone()),
            Self::Tag(_) => {
                let tags = resource.tags().into_iter().flatten();
                tags.map(|(key, value)| format!("{key}={value}")).collect()
            }
        }
    }
}
