//! The plan document. A saved plan is the same thing.

use std::collections::BTreeMap;
use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use subnetctl_core::{NewSubnet, Provider, TagWrite, Tags, Target, Zone};

use crate::inventory::{Inventory, Resource, TargetState};
use crate::ledger::{self, Entry};
use crate::scope::Scope;
use crate::store::versioned::{FormatVersion, Versioned};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    format_version: FormatVersion,
    pub scope: Option<String>,
    pub complete: bool,
    pub sandbox: bool,
    pub targets: Vec<TargetState>,
    pub counts: Counts,
    pub discoveries: Vec<CloudChange>,
    pub actions: Vec<Action>,
    pub blocked: Vec<Notice>,
    pub warnings: Vec<Notice>,
    /// What the auto-import policy made of each resource that it looked at.
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counts {
    pub networks: usize,
    pub subnets: usize,
    pub unmanaged_subnets: usize,
}

impl Versioned for Plan {
    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl Plan {
    pub(super) fn new(scope: &Scope, inventory: &Inventory) -> Self {
        let unmanaged = inventory.subnets.iter().filter(|row| row.ownership.managed == Some(false));
        Self {
            format_version: FormatVersion::default(),
            scope: scope.name.clone(),
            complete: inventory.is_complete(),
            sandbox: false,
            targets: inventory.targets.clone(),
            counts: Counts {
                networks: inventory.networks.len(),
                subnets: inventory.subnets.len(),
                unmanaged_subnets: unmanaged.count(),
            },
            discoveries: Vec::new(),
            actions: Vec::new(),
            blocked: Vec::new(),
            warnings: Vec::new(),
            decisions: Vec::new(),
        }
    }

    pub fn count(&self, kind: ActionKind) -> usize {
        self.actions.iter().filter(|action| action.kind == kind).count()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    CreateSubnet,
    AttachRouteTable,
    Reserve,
    Release,
    #[default]
    Tag,
    /// A ledger entry for what exists already.
    Record,
}

impl ActionKind {
    pub fn writes_to_cloud(self) -> bool {
        matches!(self, Self::CreateSubnet | Self::AttachRouteTable | Self::Tag)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::CreateSubnet => "create",
            Self::AttachRouteTable => "attach",
            Self::Reserve => "reserve",
            Self::Release => "release",
            Self::Tag => "tag",
            Self::Record => "record",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub kind: ActionKind,
    pub subject: String,
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub network_id: Option<String>,
    pub network_name: Option<String>,
    pub pool: Option<String>,
    pub resource_id: Option<String>,
    pub name: Option<String>,
    pub zone: Option<String>,
    pub zone_id: Option<String>,
    pub cidr: Option<IpNet>,
    pub dual_stack: bool,
    pub ipv6_cidr: Option<IpNet>,
    pub secondary_ranges: BTreeMap<String, IpNet>,
    pub route_table: Option<String>,
    pub network_security_group: Option<String>,
    pub delegation: Option<String>,
    pub default_outbound_access: bool,
    pub tags: BTreeMap<String, TagChange>,
    /// The owner that a tagged resource had, under whichever key.
    pub owner_before: Option<String>,
    pub requested_by: Option<String>,
    /// The auto-import rule that decided it.
    pub rule: Option<String>,
    /// A release by expiry, which holds only while nothing is built on the range.
    pub expired: bool,
    /// A hash of the claim or import, and of the identity, that it was planned from.
    pub basis: String,
    pub ledger: Option<ledger::Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TagChange {
    pub before: Option<String>,
    /// `None` only in a discovery: no action removes a tag.
    pub after: Option<String>,
}

impl Action {
    pub(super) fn on_entry(kind: ActionKind, entry: &Entry, inventory: &Inventory) -> Self {
        let network = entry.network_id.as_ref().and_then(|id| inventory.network(id));
        Self {
            kind,
            provider: entry.provider,
            account: entry.account.clone(),
            region: entry.region.clone(),
            network_id: entry.network_id.clone(),
            network_name: network.and_then(|network| network.name.clone()),
            pool: entry.pool.clone(),
            resource_id: entry.subnet_id.clone(),
            name: Some(entry.name.clone()),
            zone: entry.zone.clone(),
            zone_id: entry.key.zone_id.clone(),
            cidr: Some(entry.ranges.cidr),
            ipv6_cidr: entry.ranges.ipv6_cidr,
            secondary_ranges: entry.ranges.secondary_ranges.clone(),
            ..Self::default()
        }
    }

    pub(super) fn tag(
        resource: Resource<'_>,
        tags: BTreeMap<String, TagChange>,
        inventory: &Inventory,
    ) -> Self {
        let subnet = inventory.subnet(resource.id());
        Self {
            kind: ActionKind::Tag,
            provider: Some(resource.provider()),
            account: Some(resource.account().into()),
            region: Some(resource.region().into()),
            network_id: Some(resource.network_id().into()),
            network_name: inventory
                .network(resource.network_id())
                .and_then(|network| network.name.clone()),
            resource_id: Some(resource.id().into()),
            name: resource.name().map(Into::into),
            zone: subnet.and_then(|subnet| subnet.zone.clone()),
            zone_id: subnet.and_then(|subnet| subnet.zone_id.clone()),
            cidr: resource.cidrs().first().copied(),
            owner_before: resource.ownership().owner.clone(),
            tags,
            ..Self::default()
        }
    }

    /// The entry that it leaves in the ledger.
    pub fn entry(&self) -> Option<&Entry> {
        self.ledger.as_ref()?.entry.as_ref()
    }

    /// The target that holds its network.
    pub fn target(&self) -> Option<Target> {
        self.network_id.as_ref()?;
        Some(Target::holding(self.provider?, self.account.as_ref()?, self.region.as_ref()?))
    }

    pub fn ranges(&self) -> impl Iterator<Item = IpNet> + '_ {
        self.cidr.into_iter().chain(self.ipv6_cidr).chain(self.secondary_ranges.values().copied())
    }

    /// Whether it takes space that no network's own ranges bound.
    pub fn draws_from_pool(&self) -> bool {
        let is_global = self.provider.is_some_and(|provider| provider.rules().global_networks);
        let takes_ranges = matches!(self.kind, ActionKind::CreateSubnet | ActionKind::Reserve);
        takes_ranges && self.pool.is_some() && (self.network_id.is_none() || is_global)
    }

    pub fn tags_after(&self) -> Tags {
        self.tags
            .iter()
            .filter_map(|(key, change)| Some((key.clone(), change.after.clone()?)))
            .collect()
    }

    /// What to call it in a line of text.
    pub fn label(&self) -> &str {
        let (name, id) = (self.name.as_deref(), self.resource_id.as_deref());
        if self.kind == ActionKind::Tag { id.or(name) } else { name.or(id) }.unwrap_or_default()
    }

    pub fn new_subnet(&self) -> Option<NewSubnet> {
        Some(NewSubnet {
            region: self.region.clone()?,
            network_id: self.network_id.clone()?,
            name: self.name.clone()?,
            zone: self.zone.clone().zip(self.zone_id.clone()).map(|(name, id)| Zone::new(name, id)),
            cidr: self.cidr?,
            dual_stack: self.dual_stack,
            ipv6_cidr: self.ipv6_cidr,
            secondary_ranges: self.secondary_ranges.clone(),
            route_table: self.route_table.clone(),
            network_security_group: self.network_security_group.clone(),
            delegation: self.delegation.clone(),
            default_outbound_access: self.default_outbound_access.then_some(true),
            tags: self.tags_after(),
        })
    }

    pub fn tag_write(&self) -> Option<TagWrite> {
        Some(TagWrite {
            region: self.region.clone()?,
            network_id: self.network_id.clone()?,
            resource_id: self.resource_id.clone()?,
            tags: self.tags_after(),
        })
    }
}

/// Something that is blocked, or a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub subject: String,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoSpace,
    NotFound,
    Ambiguous,
    Unmanaged,
    ReadOnly,
    TargetUnreadable,
    Invalid,
    Immutable,
    RangeTaken,
    NameTaken,
    TagLimit,
    TagConflict,
    NotAllowed,
    // The rest are only ever warnings.
    ReplacesValue,
    Terraform,
    PublicByMainRouteTable,
    MarkerMissing,
    SubnetStays,
    SubnetGone,
    SubnetFailed,
    NotListedYet,
    DuplicateName,
    Renamed,
    Expired,
    IpamManaged,
    DryRun,
    NoOwner,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloudChangeKind {
    Added,
    Removed,
    Changed,
}

/// What changed in the cloud since the last apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloudChange {
    pub change: CloudChangeKind,
    pub resource_id: String,
    pub provider: Provider,
    pub account: String,
    pub region: String,
    pub cidrs: Vec<IpNet>,
    /// Set where the ranges changed.
    pub cidrs_before: Option<Vec<IpNet>>,
    pub owner: Option<String>,
    pub tags: BTreeMap<String, TagChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub resource_id: String,
    pub kind: String,
    pub provider: Provider,
    pub account: String,
    pub region: String,
    pub result: Verdict,
    pub rule: String,
    pub creator: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Apply,
    DryRun,
    Skipped,
    NoOwner,
    /// Something that it depends on could not be read or done, so it is untouched this time.
    Deferred,
}
