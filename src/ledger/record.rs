//! An entry as it is written in the ledger, in a saved plan and in JSON documents. Fields are only
//! ever added, and are left out while they are empty.

use std::collections::BTreeMap;
use std::ops::Not;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use subnetctl_core::{Provider, Tags};

use super::{Allocation, Entry, Key, Location, NetworkRef, Purpose, Quarantined, Ranges};
use crate::scope::{Lease, Managed, Mode, Origin, Subject};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EntryRecord {
    pub scope: String,
    pub claim: String,
    pub zone_id: Option<String>,
    pub zone: Option<String>,
    pub name: String,
    pub cidr: IpNet,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipv6_cidr: Option<IpNet>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secondary_ranges: BTreeMap<String, IpNet>,
    pub mode: Mode,
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub network_id: Option<String>,
    pub subnet_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub reused: bool,
    /// The claim that a subnet is carved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// What a further range is for: `network_id` again, or `claims.NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Date>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terraform: Option<Managed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_as: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    pub owner: Option<String>,
    pub tags: Tags,
}

#[derive(Serialize, Deserialize)]
pub struct QuarantineRecord {
    #[serde(flatten)]
    entry: EntryRecord,
    until: Timestamp,
    #[serde(default, skip_serializing_if = "Not::not")]
    refused: bool,
}

/// Without what the claim says of it.
impl From<&Allocation> for EntryRecord {
    fn from(allocation: &Allocation) -> Self {
        let Location { provider, account, region } = allocation.location();
        let Allocation { key, name, ranges, purpose, pool, reused } = allocation.clone();
        let (parent, extends) = match purpose {
            Purpose::Subnet { parent, .. } => (parent, None),
            Purpose::FutureSubnet { parent, .. } => (Some(parent), None),
            Purpose::Network { .. } => (None, None),
            Purpose::Extension { network } => (None, Some(network.id)),
            Purpose::FutureExtension { parent, .. } => (None, Some(Subject::Claim(parent).into())),
        };
        Self {
            scope: key.scope,
            claim: key.claim,
            zone_id: key.zone_id,
            zone: allocation.zone().map(Into::into),
            name,
            cidr: ranges.cidr,
            ipv6_cidr: ranges.ipv6_cidr,
            secondary_ranges: ranges.secondary_ranges,
            provider,
            account,
            region,
            network_id: allocation.network_id().map(Into::into),
            subnet_id: allocation.subnet_id().map(Into::into),
            pool,
            reused,
            parent,
            extends,
            ..Self::default()
        }
    }
}

impl From<&Entry> for EntryRecord {
    fn from(entry: &Entry) -> Self {
        let (owner, tags) = (entry.owner.clone(), entry.tags.clone());
        let (mode, expires, lease) = (entry.mode, entry.expires, entry.lease().cloned());
        let (built_as, position) = (entry.built_as.clone(), entry.position);
        let (terraform, allocation) =
            (entry.origin.terraform().cloned(), Self::from(&entry.allocation));
        Self { mode, expires, lease, terraform, built_as, position, owner, tags, ..allocation }
    }
}

impl TryFrom<EntryRecord> for Entry {
    type Error = String;

    fn try_from(record: EntryRecord) -> Result<Self, String> {
        let EntryRecord { scope, claim, zone_id, cidr, ipv6_cidr, secondary_ranges, .. } = record;
        let key = Key { scope, claim, zone_id };
        let ranges = Ranges { cidr, ipv6_cidr, secondary_ranges };
        if let Some(range) = ranges.iter().find(|range| range.trunc() != *range) {
            return Err(format!("{range} has host bits set"));
        }
        let EntryRecord { provider, account, region, zone, subnet_id, parent, .. } = record;
        let purpose = if let Some(id) = record.network_id {
            let (Some(provider), Some(account), Some(region)) = (provider, account, region) else {
                return Err(format!("{key} lacks its provider, account or region"));
            };
            let network = NetworkRef { provider, account, region, id };
            match record.extends {
                Some(_) => Purpose::Extension { network },
                None => Purpose::Subnet { network, zone, subnet_id, parent },
            }
        } else {
            let location = Location { provider, account, region };
            match (record.extends, parent) {
                (Some(extended), _) => {
                    let parent = Subject::claim_name_in(&extended).into();
                    Purpose::FutureExtension { location, parent }
                }
                (None, Some(parent)) => Purpose::FutureSubnet { location, zone, parent },
                (None, None) => Purpose::Network { location },
            }
        };
        let EntryRecord { name, pool, reused, mode, expires, built_as, owner, tags, .. } = record;
        let origin = record.lease.map(Origin::Lease).or(record.terraform.map(Origin::Terraform));
        let origin = origin.unwrap_or(Origin::ScopeFile);
        let allocation = Allocation { key, name, ranges, purpose, pool, reused };
        let position = record.position;
        Ok(Self { allocation, mode, expires, origin, built_as, position, owner, tags })
    }
}

impl From<&Quarantined> for QuarantineRecord {
    fn from(held: &Quarantined) -> Self {
        Self { entry: (&held.entry).into(), until: held.until, refused: held.refused }
    }
}

impl TryFrom<QuarantineRecord> for Quarantined {
    type Error = String;

    fn try_from(record: QuarantineRecord) -> Result<Self, String> {
        Ok(Self { entry: record.entry.try_into()?, until: record.until, refused: record.refused })
    }
}
