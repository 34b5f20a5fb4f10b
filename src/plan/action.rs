//! What a plan does. Each kind of action holds just what it needs, and its change to the ledger
//! follows from that.

use std::collections::BTreeMap;
use std::ops::Deref;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use subnetctl_core::{NewSubnet, Subnet, TagWrite, Tags, Target, Zone};

use crate::inventory::Resource;
use crate::ledger::{Allocation, Change, Entry, Ledger, NetworkRef, Revision, Update};
use crate::scope::Origin;
use crate::scope::Subject;

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub subject: Subject,
    pub requested_by: Option<String>,
    pub network_name: Option<String>,
    /// A hash of what in the scope file it was planned from.
    pub fingerprint: String,
    /// A digest of each entry that its claim had when it was planned, or had lately released.
    pub known_entries: Vec<String>,
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    CreateSubnet(Creation),
    /// Gives a claim's own subnet what the cloud takes only after the creation.
    Adjust(Adjustment),
    CreateTagValue(TagValue),
    Tag(Tagging),
    /// Takes ranges that nothing is built on.
    Reserve(Booking),
    /// Notes what exists already, or a change to an entry that takes no range.
    Record(Booking),
    Release(Release),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Creation {
    pub network: NetworkRef,
    pub update: Update,
    /// With no IPv6 range in the entry, the cloud assigns one.
    pub dual_stack: bool,
    pub route_table: Option<String>,
    pub network_security_group: Option<String>,
    pub delegation: Option<String>,
    pub default_outbound_access: Option<bool>,
    pub private_google_access: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Adjustment {
    pub network: NetworkRef,
    /// It has no id if the same plan creates it.
    pub subnet: Allocation,
    pub setting: Setting,
    /// Brings the subnet's own entry up to date, and leaves its ranges as they are.
    pub refresh: Option<Update>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    RouteTable(String),
    PublicIpOnLaunch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TagValue {
    /// The first network that needs it. The value is made as that network's account.
    pub network: NetworkRef,
    pub key: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tagging {
    pub network: NetworkRef,
    /// The network's id again, or a subnet's.
    pub resource_id: String,
    pub name: Option<String>,
    pub zone: Option<String>,
    pub zone_id: Option<String>,
    pub cidr: Option<IpNet>,
    pub changes: TagChanges,
    /// The owner that the resource had, under whichever key.
    pub owner_before: Option<String>,
    /// The auto-import rule that decided it.
    pub rule: Option<String>,
    /// Brings the subnet's own entry up to date, and leaves its ranges as they are.
    pub refresh: Option<Update>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Booking {
    pub update: Update,
    pub dual_stack: bool,
    /// The id of what is built on it.
    pub resource_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub allocation: Allocation,
    pub revision: Revision,
    /// A release by expiry holds only while nothing is built on the range.
    pub expired: bool,
    /// Whether something is built on it. `None` if nobody has just looked.
    pub built: Option<bool>,
}

pub type TagChanges = BTreeMap<String, TagChange>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TagChange {
    pub before: Option<String>,
    /// `None` only in a change that someone else made: no action removes a tag.
    pub after: Option<String>,
}

pub fn additions(tags: &Tags) -> TagChanges {
    let added = |value: &String| TagChange { before: None, after: Some(value.clone()) };
    tags.iter().map(|(key, value)| (key.clone(), added(value))).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    CreateSubnet,
    AttachRouteTable,
    MapPublicIpOnLaunch,
    CreateTagValue,
    Reserve,
    Release,
    #[default]
    Tag,
    Record,
}

impl ActionKind {
    pub fn verb(self) -> &'static str {
        match self {
            Self::CreateSubnet => "create",
            Self::AttachRouteTable => "attach",
            Self::MapPublicIpOnLaunch => "set",
            Self::CreateTagValue => "define",
            Self::Reserve => "reserve",
            Self::Release => "release",
            Self::Tag => "tag",
            Self::Record => "record",
        }
    }
}

impl Action {
    pub fn new(subject: Subject, operation: Operation) -> Self {
        let (requested_by, network_name, fingerprint, known_entries) = Default::default();
        Self { subject, requested_by, network_name, fingerprint, known_entries, operation }
    }

    /// For an entry that its holder gives back, without a look at the clouds.
    pub fn release(ledger: &Ledger, entry: &Entry) -> Self {
        let (allocation, revision) = (entry.allocation.clone(), ledger.revision(entry));
        let release = Release { allocation, revision, expired: false, built: None };
        Self::new(entry.subject(), Operation::Release(release))
    }

    /// Gives an entry the later lease in `origin`.
    pub fn renewal(ledger: &Ledger, entry: &Entry, origin: Origin) -> Self {
        let update = ledger.update(Some(entry), Entry { origin, ..entry.clone() });
        let booking =
            Booking { update, dual_stack: entry.ranges.ipv6_cidr.is_some(), resource_id: None };
        Self::new(entry.subject(), Operation::Record(booking))
    }
}

impl Deref for Action {
    type Target = Operation;

    fn deref(&self) -> &Operation {
        &self.operation
    }
}

impl Operation {
    pub fn kind(&self) -> ActionKind {
        match self {
            Self::CreateSubnet(_) => ActionKind::CreateSubnet,
            Self::Adjust(adjustment) => match adjustment.setting {
                Setting::RouteTable(_) => ActionKind::AttachRouteTable,
                Setting::PublicIpOnLaunch => ActionKind::MapPublicIpOnLaunch,
            },
            Self::CreateTagValue(_) => ActionKind::CreateTagValue,
            Self::Tag(_) => ActionKind::Tag,
            Self::Reserve(_) => ActionKind::Reserve,
            Self::Record(_) => ActionKind::Record,
            Self::Release(_) => ActionKind::Release,
        }
    }

    pub fn change(&self) -> Option<Change<'_>> {
        match self {
            Self::CreateSubnet(Creation { update, .. })
            | Self::Reserve(Booking { update, .. })
            | Self::Record(Booking { update, .. }) => Some(Change::Put(update)),
            Self::Adjust(Adjustment { refresh, .. }) | Self::Tag(Tagging { refresh, .. }) => {
                refresh.as_ref().map(Change::Put)
            }
            Self::Release(Release { revision, expired, .. }) => {
                Some(Change::Release { revision, expired: *expired })
            }
            Self::CreateTagValue(_) => None,
        }
    }

    /// What it puts in the ledger.
    pub fn update(&self) -> Option<&Update> {
        match self.change()? {
            Change::Put(update) => Some(update),
            Change::Release { .. } => None,
        }
    }

    /// Whether it takes a range that the ledger does not give its claim yet.
    pub fn takes_new_ranges(&self, ledger: &Ledger) -> bool {
        let Self::CreateSubnet(Creation { update, .. }) = self else {
            return matches!(self, Self::Reserve(_));
        };
        let held = update.replaces.as_ref().and_then(|old| ledger.get(&old.key));
        held.is_none_or(|held| !held.ranges.has_all_of(&update.entry.ranges))
    }

    /// The allocation that it is about. A tag can be on anything.
    pub fn allocation(&self) -> Option<&Allocation> {
        match self {
            Self::CreateSubnet(Creation { update, .. })
            | Self::Reserve(Booking { update, .. })
            | Self::Record(Booking { update, .. }) => Some(&update.entry),
            Self::Adjust(adjustment) => Some(&adjustment.subnet),
            Self::Release(release) => Some(&release.allocation),
            Self::Tag(_) | Self::CreateTagValue(_) => None,
        }
    }

    /// The network that it writes to in the cloud.
    pub fn writes_to(&self) -> Option<&NetworkRef> {
        match self {
            Self::CreateSubnet(Creation { network, .. })
            | Self::Adjust(Adjustment { network, .. })
            | Self::CreateTagValue(TagValue { network, .. })
            | Self::Tag(Tagging { network, .. }) => Some(network),
            Self::Reserve(_) | Self::Record(_) | Self::Release(_) => None,
        }
    }

    pub fn network(&self) -> Option<&NetworkRef> {
        self.writes_to().or_else(|| self.allocation()?.network())
    }

    pub fn target(&self) -> Option<Target> {
        self.network().map(NetworkRef::target)
    }

    /// The id of what it is about, if that exists.
    pub fn resource_id(&self) -> Option<&str> {
        match self {
            Self::CreateSubnet(_) | Self::CreateTagValue(_) => None,
            Self::Adjust(Adjustment { subnet: allocation, .. })
            | Self::Release(Release { allocation, .. }) => allocation.subnet_id(),
            Self::Tag(tagging) => Some(&tagging.resource_id),
            Self::Reserve(booking) | Self::Record(booking) => booking.resource_id.as_deref(),
        }
    }

    /// The first range of what it is about.
    pub fn cidr(&self) -> Option<IpNet> {
        if let Self::Tag(tagging) = self {
            return tagging.cidr;
        }
        self.allocation().map(|allocation| allocation.ranges.cidr)
    }

    /// What to call it in a line of text.
    pub fn label(&self) -> &str {
        if let Self::CreateTagValue(tag) = self {
            return &tag.value;
        }
        self.allocation().map(|it| it.name.as_str()).or(self.resource_id()).unwrap_or_default()
    }

    /// The tags that it writes, or that it gives Terraform to write.
    pub fn tags(&self) -> TagChanges {
        match self {
            Self::Tag(tagging) => tagging.changes.clone(),
            Self::CreateSubnet(Creation { update, .. })
            | Self::Reserve(Booking { update, .. })
            | Self::Record(Booking { update, .. }) => match update.entry.subnet_id() {
                Some(_) => TagChanges::new(),
                None => additions(&update.entry.tags),
            },
            Self::CreateTagValue(tag) => additions(&[(tag.key.clone(), tag.value.clone())].into()),
            Self::Adjust(_) | Self::Release(_) => TagChanges::new(),
        }
    }
}

impl Creation {
    pub fn new_subnet(&self) -> NewSubnet {
        let entry = &self.update.entry;
        let zone = entry.zone().zip(entry.key.zone_id.as_ref());
        NewSubnet {
            region: self.network.region.clone(),
            network_id: self.network.id.clone(),
            name: entry.name.clone(),
            zone: zone.map(|(name, id)| Zone::new(name, id)),
            cidr: entry.ranges.cidr,
            dual_stack: self.dual_stack,
            ipv6_cidr: entry.ranges.ipv6_cidr,
            secondary_ranges: entry.ranges.secondary_ranges.clone(),
            route_table: self.route_table.clone(),
            network_security_group: self.network_security_group.clone(),
            delegation: self.delegation.clone(),
            default_outbound_access: self.default_outbound_access,
            private_google_access: self.private_google_access,
            tags: entry.tags.clone(),
        }
    }

    /// Whether a subnet carries this claim's marker, in this network and zone.
    pub fn is_marked_on(&self, subnet: &Subnet) -> bool {
        let key = &self.update.entry.key;
        subnet.claim == Some(key.claim_id().to_string())
            && subnet.network_id == self.network.id
            && (key.zone_id.is_none() || key.zone_id == subnet.zone_id)
    }
}

impl Setting {
    pub fn is_on(&self, subnet: &Subnet) -> bool {
        match self {
            Self::RouteTable(id) => {
                subnet.route_table_attached && subnet.route_table.as_ref() == Some(id)
            }
            Self::PublicIpOnLaunch => subnet.map_public_ip_on_launch == Some(true),
        }
    }
}

impl Tagging {
    pub(super) fn new(resource: Resource<'_>, changes: TagChanges) -> Self {
        Self {
            network: NetworkRef {
                provider: resource.provider(),
                account: resource.account().into(),
                region: resource.region().into(),
                id: resource.network_id().into(),
            },
            resource_id: resource.id().into(),
            name: resource.name().map(Into::into),
            zone: resource.subnet().and_then(|subnet| subnet.zone.clone()),
            zone_id: resource.subnet().and_then(|subnet| subnet.zone_id.clone()),
            cidr: resource.cidrs().first().copied(),
            changes,
            owner_before: resource.ownership().tagged_owner().cloned(),
            rule: None,
            refresh: None,
        }
    }

    pub fn tag_write(&self) -> TagWrite {
        let written =
            |(key, change): (&String, &TagChange)| Some((key.clone(), change.after.clone()?));
        TagWrite {
            region: self.network.region.clone(),
            network_id: self.network.id.clone(),
            resource_id: self.resource_id.clone(),
            tags: self.changes.iter().filter_map(written).collect(),
        }
    }
}
