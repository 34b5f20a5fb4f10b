//! A cloud's networks and subnets, with what the scope makes of their tags.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{Network, Provider, Subnet, TagStorage, Tags, Target};

use super::short_id;
use crate::formats::terraform::ManagedBy;
use crate::scope::{OwnerRule, Scope};

/// Where the tags are unknown, so is all of this but what a state says.
#[derive(Clone, Debug)]
pub struct Ownership {
    pub managed: Option<bool>,
    /// For people. What reads or writes the cloud's tags goes by [`Self::tagged_owner`].
    pub owner: Option<String>,
    pub owner_source: Option<OwnerSource>,
    pub env: Option<String>,
    pub tier: Option<String>,
    pub missing_tags: Option<Vec<String>>,
    pub managed_by: Option<ManagedBy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OwnerSource {
    Tag,
    /// One of `[[owners]]`.
    Rule,
}

impl Ownership {
    fn of(
        tags: Option<&Tags>,
        inherited: &BTreeSet<String>,
        provider: Provider,
        scope: &Scope,
    ) -> Self {
        let (cloud, required) = (scope.cloud(provider), &scope.required_tags);
        let value = |keys: &[String]| cloud.first_value(tags?, keys);
        let is_missing = |name: &&String| value(cloud.keys_like(name)).is_none();
        let owner = value(&cloud.tag_keys.owner);
        Self {
            managed: cloud.selects(tags),
            owner: owner.map(Into::into),
            owner_source: owner.and(Some(OwnerSource::Tag)),
            env: value(&cloud.tag_keys.env).map(Into::into),
            tier: value(&cloud.tag_keys.tier).map(Into::into),
            missing_tags: tags.map(|_| required.iter().filter(is_missing).cloned().collect()),
            managed_by: tags.and_then(|tags| manager_by_own_tags(tags, inherited)),
        }
    }

    pub fn tagged_owner(&self) -> Option<&String> {
        if self.is_by_rule() { None } else { self.owner.as_ref() }
    }

    pub fn is_by_rule(&self) -> bool {
        self.owner_source == Some(OwnerSource::Rule)
    }

    /// Takes from a rule what no tag says. That meets `owner` and `env` in `required_tags`, but
    /// not a tag that is required by its own key.
    pub(super) fn follow(&mut self, rule: &OwnerRule) {
        if self.owner.is_none() {
            self.owner = Some(rule.owner.clone());
            self.owner_source = Some(OwnerSource::Rule);
        }
        if self.env.is_none() {
            self.env.clone_from(&rule.env);
        }
        let is_given = |name: &str| name == "owner" || (name == "env" && rule.env.is_some());
        if let Some(missing) = &mut self.missing_tags {
            missing.retain(|name| !is_given(name));
        }
    }
}

/// That a tool manages a network or a project says nothing of what was added to it.
fn manager_by_own_tags(tags: &Tags, inherited: &BTreeSet<String>) -> Option<ManagedBy> {
    let manager = ManagedBy::by_tags(tags)?;
    if inherited.is_empty() {
        return Some(manager);
    }
    let mut own = tags.clone();
    own.retain(|key, _| !inherited.contains(key));
    ManagedBy::by_tags(&own)
}

#[derive(Debug)]
pub struct NetworkRow {
    network: Network,
    pub account_name: Option<String>,
    pub ownership: Ownership,
    /// Its target could not be read, and this is what was last known.
    pub stale: bool,
    /// It is not built yet.
    pub is_planned: bool,
    /// The scope that has published it and when that read it, unless this scope reads it itself.
    pub published: Option<(String, Option<Timestamp>)>,
    pub(super) subnets: Range<usize>,
    pub(super) has_namesake: bool,
}

#[derive(Debug)]
pub struct SubnetRow {
    subnet: Subnet,
    pub account_name: Option<String>,
    pub ownership: Ownership,
    pub stale: bool,
    pub(super) has_namesake: bool,
}

impl NetworkRow {
    /// Where peers share one address space, their ranges are among the reserved ones too.
    pub fn own_reserved_ranges(&self) -> impl Iterator<Item = &IpNet> {
        let of_peers: BTreeSet<_> = self.peer_ranges.values().flatten().collect();
        self.reserved_ranges.iter().flatten().filter(move |range| !of_peers.contains(range))
    }

    pub(super) fn new(network: Network, scope: &Scope, stale: bool) -> Self {
        let ownership =
            Ownership::of(network.tags.as_ref(), &network.inherited_tags, network.provider, scope);
        Self {
            network,
            account_name: None,
            ownership,
            stale,
            is_planned: false,
            published: None,
            subnets: 0..0,
            has_namesake: false,
        }
    }

    pub(super) fn ownership_mut(&mut self) -> (&str, &mut Ownership) {
        (&self.network.id, &mut self.ownership)
    }
}

impl SubnetRow {
    pub fn was_created_for_a_claim(&self) -> bool {
        let rules = self.provider.rules();
        self.tags.as_ref().is_some_and(|tags| rules.tag(tags, rules.managed_by_key).is_some())
    }

    pub(super) fn new(
        subnet: Subnet,
        network: Option<&NetworkRow>,
        scope: &Scope,
        stale: bool,
    ) -> Self {
        let mut ownership =
            Ownership::of(subnet.tags.as_ref(), &subnet.inherited_tags, subnet.provider, scope);
        ownership.managed = match (ownership.managed, network.and_then(|row| row.ownership.managed))
        {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (own, of_network) => own.and(of_network),
        };
        Self { subnet, account_name: None, ownership, stale, has_namesake: false }
    }

    pub(super) fn ownership_mut(&mut self) -> (&str, &mut Ownership) {
        (&self.subnet.id, &mut self.ownership)
    }
}

impl Deref for NetworkRow {
    type Target = Network;

    fn deref(&self) -> &Network {
        &self.network
    }
}

impl Deref for SubnetRow {
    type Target = Subnet;

    fn deref(&self) -> &Subnet {
        &self.subnet
    }
}

/// Whatever can carry tags.
#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    Network(&'a NetworkRow),
    Subnet(&'a SubnetRow),
}

/// Reads something that networks and subnets both have.
macro_rules! either {
    ($resource:expr, $row:ident => $value:expr) => {
        match $resource {
            Resource::Network($row) => $value,
            Resource::Subnet($row) => $value,
        }
    };
}

impl<'a> Resource<'a> {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Network(_) => "network",
            Self::Subnet(_) => "subnet",
        }
    }

    pub fn network(self) -> Option<&'a NetworkRow> {
        if let Self::Network(row) = self { Some(row) } else { None }
    }

    pub fn subnet(self) -> Option<&'a SubnetRow> {
        if let Self::Subnet(row) = self { Some(row) } else { None }
    }

    pub fn network_id(self) -> &'a str {
        match self {
            Self::Network(row) => &row.id,
            Self::Subnet(row) => &row.network_id,
        }
    }

    pub fn id(self) -> &'a str {
        either!(self, row => &row.id)
    }

    pub fn name(self) -> Option<&'a str> {
        either!(self, row => row.name.as_deref())
    }

    pub fn provider(self) -> Provider {
        either!(self, row => row.provider)
    }

    pub fn account(self) -> &'a str {
        either!(self, row => &row.account)
    }

    pub fn account_name(self) -> Option<&'a str> {
        either!(self, row => row.account_name.as_deref())
    }

    pub fn region(self) -> &'a str {
        either!(self, row => &row.region)
    }

    pub fn target(self) -> Target {
        either!(self, row => row.target())
    }

    pub fn cidrs(self) -> &'a [IpNet] {
        either!(self, row => &row.cidrs)
    }

    pub fn tags(self) -> Option<&'a Tags> {
        either!(self, row => row.tags.as_ref())
    }

    pub fn inherited_tags(self) -> &'a BTreeSet<String> {
        either!(self, row => &row.inherited_tags)
    }

    /// Its own tag of this key, on a cloud where a value is never replaced.
    pub fn irreplaceable_tag(self, key: &str) -> Option<(&'a String, &'a String)> {
        let rules = self.provider().rules();
        let (key, value) = rules.find_tag(self.tags()?, key)?;
        let is_own = !value.is_empty() && !self.inherited_tags().contains(key);
        if is_own && rules.tag_storage != TagStorage::Inline { Some((key, value)) } else { None }
    }

    pub fn ownership(self) -> &'a Ownership {
        either!(self, row => &row.ownership)
    }

    pub fn managed_by(self) -> Option<&'a ManagedBy> {
        self.ownership().managed_by.as_ref()
    }

    pub fn is_stale(self) -> bool {
        either!(self, row => row.stale)
    }

    /// Known to have no owner by tag or by rule, as opposed to having tags that could not be read.
    pub fn is_unowned(self) -> bool {
        self.tags().is_some() && self.ownership().owner.is_none()
    }

    /// What the auto-import policy looks at.
    pub fn needs_owner(self) -> bool {
        self.is_unowned() || self.ownership().managed == Some(false)
    }

    /// Whether a person who writes `reference` could mean this.
    pub fn goes_by(self, reference: &str) -> bool {
        let rules = self.provider().rules();
        self.id() == reference || self.name().is_some_and(|name| rules.same(name, reference))
    }

    /// Whether another account has one of its kind and name.
    pub fn has_namesake(self) -> bool {
        either!(self, row => row.has_namesake)
    }

    /// `vpc-0aa1 (prod)`, with its account where it has a namesake. A path is cut short.
    pub fn label(self) -> String {
        match self.has_namesake() {
            true => self.of_account(&self.bare_label()),
            false => self.bare_label(),
        }
    }

    /// `vpc-0aa1 (prod) of shop`, where its account has a name or is needed to tell it apart.
    pub fn label_with_account(self) -> String {
        match self.shows_account() {
            true => self.of_account(&self.bare_label()),
            false => self.bare_label(),
        }
    }

    /// Where it is, without what [`Self::label_with_account`] has said.
    pub fn place(self) -> String {
        match self.shows_account() {
            true => format!("{} {}", self.provider(), self.region()),
            false => self.target().to_string(),
        }
    }

    /// `prod`, or `prod of shop` where it has a namesake.
    pub fn distinct_name(self) -> String {
        match self.name() {
            Some(name) if self.has_namesake() => self.of_account(name),
            name => name.unwrap_or(self.id()).to_owned(),
        }
    }

    fn shows_account(self) -> bool {
        self.has_namesake() || self.account_name().is_some_and(|name| name != self.account())
    }

    fn of_account(self, label: &str) -> String {
        format!("{label} of {}", self.account_name().unwrap_or(self.account()))
    }

    fn bare_label(self) -> String {
        let (rules, id) = (self.provider().rules(), short_id(self.id()));
        match (self, self.name()) {
            (Self::Subnet(row), _) if rules.regional_subnet_names => {
                format!("{id} ({})", row.region)
            }
            (_, Some(name)) if !rules.id_holds_name() => format!("{id} ({name})"),
            _ => id,
        }
    }
}
