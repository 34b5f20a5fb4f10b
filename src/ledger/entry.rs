//! What the ledger holds for one subnet, or for one range of a network.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use subnetctl_core::{NameSlot, Provider, Tags, Target};

use crate::scope::{Lease, Mode, Origin, Subject};
use crate::support::calendar::has_passed;

/// A claim of any scope. Written out, it is the marker on what the claim built.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClaimId {
    pub scope: String,
    pub name: String,
}

impl ClaimId {
    pub fn new(scope: &str, name: &str) -> Self {
        Self { scope: scope.into(), name: name.into() }
    }

    pub fn of_marker(marker: &str) -> Option<Self> {
        marker.split_once('/').map(|(scope, name)| Self::new(scope, name))
    }
}

impl fmt::Display for ClaimId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.scope, self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub scope: String,
    pub claim: String,
    /// The id, since a zone's name differs from account to account.
    pub zone_id: Option<String>,
}

impl Key {
    pub fn new(scope: &str, claim: &str, zone_id: Option<&str>) -> Self {
        Self { scope: scope.into(), claim: claim.into(), zone_id: zone_id.map(Into::into) }
    }

    pub fn claim_id(&self) -> ClaimId {
        ClaimId::new(&self.scope, &self.claim)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.scope, self.claim)?;
        self.zone_id.iter().try_for_each(|zone| write!(f, " in {zone}"))
    }
}

/// Everything that one subnet, or one future network, takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranges {
    pub cidr: IpNet,
    pub ipv6_cidr: Option<IpNet>,
    pub secondary_ranges: BTreeMap<String, IpNet>,
}

impl Ranges {
    pub fn only(cidr: IpNet) -> Self {
        Self { cidr, ipv6_cidr: None, secondary_ranges: BTreeMap::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = IpNet> + '_ {
        std::iter::once(self.cidr)
            .chain(self.ipv6_cidr)
            .chain(self.secondary_ranges.values().copied())
    }

    pub fn has(&self, range: IpNet) -> bool {
        self.iter().any(|own| own == range)
    }

    pub fn has_all_of(&self, other: &Self) -> bool {
        other.iter().all(|range| self.has(range))
    }
}

/// A network that exists.
#[derive(Clone, Debug, PartialEq)]
pub struct NetworkRef {
    pub provider: Provider,
    pub account: String,
    /// That of the subnet, where the network spans all regions.
    pub region: String,
    pub id: String,
}

impl NetworkRef {
    pub fn target(&self) -> Target {
        Target::holding(self.provider, &self.account, &self.region)
    }
}

/// Where a network will be, as far as its claim says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Location {
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
}

/// What an allocation is for. A `parent` is the name of a claim of the same scope.
#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    /// A subnet of a network that exists, which may be carved from a reservation.
    Subnet {
        network: NetworkRef,
        zone: Option<String>,
        subnet_id: Option<String>,
        parent: Option<String>,
    },
    /// A subnet that was carved from a reservation before its network existed.
    FutureSubnet { location: Location, zone: Option<String>, parent: String },
    /// The range of a network that Terraform builds.
    Network { location: Location },
    /// A further range of a network that exists.
    Extension { network: NetworkRef },
    /// A further range of the network that `parent` reserves.
    FutureExtension { location: Location, parent: String },
}

/// Address space in which no two entries may overlap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Domain {
    /// All that is drawn from pools, but for those that are reused.
    Pools,
    /// The subnets of one network.
    SubnetsOf(String),
    /// What is carved from one reservation.
    CarvedFrom(ClaimId),
    /// The further ranges of one network.
    RangesOf(String),
    /// The ranges of the network that one claim reserves.
    RangesOfClaim(ClaimId),
}

/// Which ranges are held, and what for.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    pub key: Key,
    pub name: String,
    pub ranges: Ranges,
    pub purpose: Purpose,
    pub pool: Option<String>,
    /// Its pool keeps ranges unique only among connected networks.
    pub reused: bool,
}

impl Allocation {
    pub fn network(&self) -> Option<&NetworkRef> {
        match &self.purpose {
            Purpose::Subnet { network, .. } | Purpose::Extension { network } => Some(network),
            Purpose::FutureSubnet { .. }
            | Purpose::Network { .. }
            | Purpose::FutureExtension { .. } => None,
        }
    }

    pub fn network_id(&self) -> Option<&str> {
        self.network().map(|network| network.id.as_str())
    }

    pub fn location(&self) -> Location {
        let (provider, account, region) = self.whereabouts();
        Location { provider, account: account.map(Into::into), region: region.map(Into::into) }
    }

    /// Its cloud, account and region, as far as those are known.
    pub fn whereabouts(&self) -> (Option<Provider>, Option<&str>, Option<&str>) {
        match &self.purpose {
            Purpose::Subnet { network, .. } | Purpose::Extension { network } => {
                (Some(network.provider), Some(&network.account), Some(&network.region))
            }
            Purpose::FutureSubnet { location, .. }
            | Purpose::Network { location }
            | Purpose::FutureExtension { location, .. } => {
                (location.provider, location.account.as_deref(), location.region.as_deref())
            }
        }
    }

    pub fn provider(&self) -> Option<Provider> {
        self.whereabouts().0
    }

    pub fn is_subnet(&self) -> bool {
        matches!(self.purpose, Purpose::Subnet { .. } | Purpose::FutureSubnet { .. })
    }

    pub fn is_first_range(&self) -> bool {
        matches!(self.purpose, Purpose::Network { .. })
    }

    pub fn zone(&self) -> Option<&str> {
        match &self.purpose {
            Purpose::Subnet { zone, .. } | Purpose::FutureSubnet { zone, .. } => zone.as_deref(),
            Purpose::Network { .. }
            | Purpose::Extension { .. }
            | Purpose::FutureExtension { .. } => None,
        }
    }

    pub fn subnet_id(&self) -> Option<&str> {
        if let Purpose::Subnet { subnet_id, .. } = &self.purpose {
            return subnet_id.as_deref();
        }
        None
    }

    /// The reservation that it is carved from, or that it extends.
    pub fn parent(&self) -> Option<ClaimId> {
        let name = match &self.purpose {
            Purpose::Subnet { parent, .. } => parent.as_ref()?,
            Purpose::FutureSubnet { parent, .. } | Purpose::FutureExtension { parent, .. } => {
                parent
            }
            Purpose::Network { .. } | Purpose::Extension { .. } => return None,
        };
        Some(ClaimId::new(&self.key.scope, name))
    }

    /// Where a subnet's name must be unique, and that name.
    pub fn name_slot(&self) -> Option<NameSlot> {
        let network = match &self.purpose {
            Purpose::Subnet { network, .. } => network.id.clone(),
            Purpose::FutureSubnet { parent, .. } => {
                format!("{}/{}", self.key.scope, Subject::Claim(parent.clone()))
            }
            Purpose::Network { .. }
            | Purpose::Extension { .. }
            | Purpose::FutureExtension { .. } => return None,
        };
        let Location { provider, account, region } = self.location();
        Some(NameSlot::new(provider?, &account?, &region.unwrap_or_default(), &network, &self.name))
    }

    /// Whether it takes address space of its own, and not a part of its network's.
    pub fn takes_company_space(&self) -> bool {
        !self.is_subnet()
            || self.provider().is_some_and(|cloud| !cloud.rules().networks_have_ranges)
    }

    /// Whether it is a pool that gave it that space. A carved subnet has it from its reservation.
    pub fn draws_from_pool(&self) -> bool {
        let is_carved = self.is_subnet() && self.parent().is_some();
        self.takes_company_space() && !is_carved && (self.pool.is_some() || !self.is_subnet())
    }

    /// Where no other entry may overlap it.
    pub fn domains(&self) -> Vec<Domain> {
        let claim = |name: &str| ClaimId::new(&self.key.scope, name);
        let mut domains = match &self.purpose {
            Purpose::Subnet { network, parent, .. } => {
                let carved = parent.iter().map(|parent| Domain::CarvedFrom(claim(parent)));
                carved.chain([Domain::SubnetsOf(network.id.clone())]).collect()
            }
            Purpose::FutureSubnet { parent, .. } => vec![Domain::CarvedFrom(claim(parent))],
            Purpose::Network { .. } => vec![Domain::RangesOfClaim(self.key.claim_id())],
            Purpose::Extension { network } => vec![Domain::RangesOf(network.id.clone())],
            Purpose::FutureExtension { parent, .. } => vec![Domain::RangesOfClaim(claim(parent))],
        };
        if self.draws_from_pool() && !self.reused {
            domains.push(Domain::Pools);
        }
        domains
    }
}

/// An allocation, with what its claim says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub allocation: Allocation,
    pub mode: Mode,
    pub expires: Option<Date>,
    pub origin: Origin,
    /// For a network's first range, the id of the network that was seen to be built on it. A
    /// rename, or another network on the range, cannot then make that ambiguous.
    pub built_as: Option<String>,
    /// Its place in the lists of its network: that of its zone, or among the further ranges.
    pub position: Option<usize>,
    pub owner: Option<String>,
    pub tags: Tags,
}

impl Deref for Entry {
    type Target = Allocation;

    fn deref(&self) -> &Allocation {
        &self.allocation
    }
}

impl Entry {
    pub fn subject(&self) -> Subject {
        Subject::of(&self.key.claim, &self.origin)
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.origin.lease()
    }

    /// Of the Terraform resource that holds it, if one does.
    pub fn nonce(&self) -> Option<&str> {
        self.origin.terraform().map(|managed| managed.nonce.as_str())
    }

    /// `zone` is a name or an id.
    pub fn is_in(&self, zone: &str) -> bool {
        [self.zone(), self.key.zone_id.as_deref()].contains(&Some(zone))
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        has_passed(self.expires, now) || self.lease().is_some_and(|it| it.expires_at <= now)
    }

    /// The moment at which it expires, if it does.
    pub fn ends_at(&self) -> Option<Timestamp> {
        let next_day = || TimeZone::UTC.to_timestamp(self.expires?.tomorrow().ok()?.into()).ok();
        self.lease().map(|lease| lease.expires_at).or_else(next_day)
    }

    /// Whether the ledger alone keeps its ranges from others, and Terraform may have read them.
    pub fn is_reservation(&self) -> bool {
        self.mode == Mode::Allocate || (self.parent().is_some() && self.subnet_id().is_none())
    }

    #[must_use]
    pub fn with_subnet_id(mut self, id: Option<&str>) -> Self {
        if let Purpose::Subnet { subnet_id, .. } = &mut self.allocation.purpose {
            *subnet_id = id.map(Into::into);
        }
        self
    }

    /// Only a subnet of a network that exists can be left without a parent.
    pub(super) fn set_parent(&mut self, name: Option<&str>) {
        match (&mut self.allocation.purpose, name) {
            (Purpose::Subnet { parent, .. }, name) => *parent = name.map(Into::into),
            (
                Purpose::FutureSubnet { parent, .. } | Purpose::FutureExtension { parent, .. },
                Some(name),
            ) => *parent = name.into(),
            (Purpose::FutureSubnet { .. } | Purpose::FutureExtension { .. }, None)
            | (Purpose::Network { .. } | Purpose::Extension { .. }, _) => {}
        }
    }
}

/// An entry that has left the ledger, and whose ranges nobody else gets for a while.
#[derive(Clone, Debug, PartialEq)]
pub struct Quarantined {
    pub entry: Entry,
    pub until: Timestamp,
    /// The cloud refused the ranges, so that its own claim does not get them back either.
    pub refused: bool,
}
