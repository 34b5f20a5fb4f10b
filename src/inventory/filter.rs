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

/// One value of one field.
#[derive(Clone, Copy)]
enum Condition<'a> {
    Provider(Provider),
    Account(&'a str),
    Region(&'a str),
    Network(&'a str),
    Owner(&'a str),
    Env(&'a str),
    Tier(&'a str),
    Tag(&'a str, &'a str),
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
        let has_an_alternative = |wanted: Condition<'_>| {
            self.conditions()
                .any(|it| it.field() == wanted.field() && it.holds(resource, inventory))
        };
        let is_default =
            || inventory.network(resource.network_id()).is_some_and(|it| it.is_default);
        self.conditions().all(has_an_alternative)
            && (!self.unmanaged || resource.ownership().managed == Some(false))
            && (!self.unowned || resource.is_unowned())
            && (!self.no_defaults || !is_default())
    }

    /// A warning for each value that no row has, with the nearest that one has. A mistyped place
    /// reads nothing, so `targets` is asked for those that the scope has.
    pub fn misses(&self, inventory: &Inventory, targets: impl Fn() -> Vec<Target>) -> Vec<String> {
        let mut warnings = Vec::new();
        for condition in self.conditions() {
            let is_place = matches!(
                condition,
                Condition::Provider(_) | Condition::Account(_) | Condition::Region(_)
            );
            if (inventory.targets.is_empty() && !is_place)
                || inventory.resources().any(|resource| condition.holds(resource, inventory))
            {
                continue;
            }
            let mut known =
                BTreeSet::from_iter(inventory.resources().flat_map(|it| condition.values_of(it)));
            match condition {
                Condition::Account(_) => {
                    known.extend(targets().into_iter().map(|it| it.account));
                    known.extend(
                        inventory.resources().filter_map(|it| it.account_name().map(Into::into)),
                    );
                }
                Condition::Region(_) => {
                    known.extend(targets().into_iter().filter_map(|it| it.region))
                }
                _ => {}
            }
            let ((flag, _), value) = (condition.field(), condition.value());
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

    fn conditions(&self) -> impl Iterator<Item = Condition<'_>> {
        let providers = self.provider.iter().map(|it| Condition::Provider(*it));
        providers
            .chain(self.account.iter().map(String::as_str).map(Condition::Account))
            .chain(self.region.iter().map(String::as_str).map(Condition::Region))
            .chain(self.network.iter().map(String::as_str).map(Condition::Network))
            .chain(self.owner.iter().map(String::as_str).map(Condition::Owner))
            .chain(self.env.iter().map(String::as_str).map(Condition::Env))
            .chain(self.tier.iter().map(String::as_str).map(Condition::Tier))
            .chain(self.tags.iter().map(|(key, value)| Condition::Tag(key, value)))
    }
}

/// `None` narrows nothing.
fn each_or_any<T: Clone>(values: &[T]) -> Vec<Option<T>> {
    if values.is_empty() { vec![None] } else { values.iter().cloned().map(Some).collect() }
}

impl<'a> Condition<'a> {
    /// Its flag, and for a tag the key.
    fn field(self) -> (&'static str, Option<&'a str>) {
        match self {
            Self::Provider(_) => ("provider", None),
            Self::Account(_) => ("account", None),
            Self::Region(_) => ("region", None),
            Self::Network(_) => ("network", None),
            Self::Owner(_) => ("owner", None),
            Self::Env(_) => ("env", None),
            Self::Tier(_) => ("tier", None),
            Self::Tag(key, _) => ("tag", Some(key)),
        }
    }

    fn value(self) -> String {
        match self {
            Self::Provider(provider) => provider.to_string(),
            Self::Account(value)
            | Self::Region(value)
            | Self::Network(value)
            | Self::Owner(value)
            | Self::Env(value)
            | Self::Tier(value) => value.to_owned(),
            Self::Tag(key, value) => format!("{key}={value}"),
        }
    }

    fn holds(self, resource: Resource<'_>, inventory: &Inventory) -> bool {
        let ownership = resource.ownership();
        match self {
            Self::Provider(provider) => resource.provider() == provider,
            Self::Account(account) => {
                resource.account() == inventory.account_names.resolve(account)
            }
            // A global network is in each region in which it has a subnet.
            Self::Region(region) => {
                let subnets = resource.network().map(|network| inventory.subnets_of(network));
                resource.region() == region
                    || subnets.into_iter().flatten().any(|it| it.region == region)
            }
            Self::Network(name) => inventory
                .network(resource.network_id())
                .is_some_and(|row| Resource::Network(row).goes_by(name)),
            Self::Owner(owner) => ownership.owner.as_deref() == Some(owner),
            Self::Env(env) => ownership.env.as_deref() == Some(env),
            Self::Tier(tier) => ownership.tier.as_deref() == Some(tier),
            Self::Tag(key, value) => {
                let rules = resource.provider().rules();
                resource.tags().and_then(|tags| rules.tag(tags, key)) == Some(value)
            }
        }
    }

    /// The values of this field that the resource would match, as a person would write them.
    fn values_of(self, resource: Resource<'_>) -> Vec<String> {
        let ownership = resource.ownership();
        match self {
            Self::Provider(_) => vec![resource.provider().to_string()],
            Self::Account(_) => {
                let name = resource.account_name().map(str::to_lowercase);
                name.into_iter().chain([resource.account().to_owned()]).collect()
            }
            Self::Region(_) => vec![resource.region().to_owned()],
            Self::Network(_) => {
                let name = resource.network().and_then(|network| network.name.clone());
                name.into_iter().chain([resource.network_id().to_owned()]).collect()
            }
            Self::Owner(_) => Vec::from_iter(ownership.owner.clone()),
            Self::Env(_) => Vec::from_iter(ownership.env.clone()),
            Self::Tier(_) => Vec::from_iter(ownership.tier.clone()),
            Self::Tag(..) => {
                let tags = resource.tags().into_iter().flatten();
                tags.map(|(key, value)| format!("{key}={value}")).collect()
            }
        }
    }
}
