//! What the ledger holds, for people and for Terraform.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::{Serialize, Serializer};
use subnetctl_core::Tags;

use super::{Medium, Page, Tone, short_id};
use crate::ledger::{Allocation, Entry, EntryRecord, Quarantined, Taken};
use crate::scope::Subject;
use crate::space::Space;
use crate::support::text::{self, count};

/// An entry, and what the last inventory shows on its range.
#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(flatten, serialize_with = "as_record")]
    pub entry: &'a Entry,
    /// `None` if that is not known.
    pub built: Option<bool>,
    pub resource_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken: Option<&'a Taken>,
}

fn as_record<S: Serializer>(entry: &Entry, serializer: S) -> Result<S::Ok, S::Error> {
    EntryRecord::from(entry).serialize(serializer)
}

impl<'a> Row<'a> {
    /// By the ledger alone.
    pub fn new(entry: &'a Entry) -> Self {
        let resource_id = entry.subnet_id();
        Self { entry, built: resource_id.map(|_| true), resource_id, taken: None }
    }

    /// By the inventory, where that has been where the entry's resource would be.
    pub fn seen(entry: &'a Entry, space: &Space<'a>) -> Self {
        let row = Self { taken: space.ledger.taken(&entry.key), ..Self::new(entry) };
        let Some(resource) = space.seen_on(entry) else { return row };
        Self { built: Some(resource.is_some()), resource_id: resource.map(|it| it.id()), ..row }
    }
}

fn expiry(entry: &Entry) -> Option<String> {
    let of_lease = entry.lease().map(|lease| lease.expires_at.to_string());
    of_lease.or(entry.expires.map(|day| day.to_string()))
}

pub fn render(rows: &[Row<'_>], quarantined: &[&Quarantined], medium: Medium) -> String {
    let has_expiry = rows.iter().any(|row| expiry(row.entry).is_some());
    let has_taken = rows.iter().any(|row| row.taken.is_some());
    let cells = |entry: &Entry, taken: Option<&Taken>, state: String| {
        let last_part = |id: &str| id.rsplit('/').next().unwrap_or(id).to_owned();
        let parent = entry.parent().map(|parent| Subject::Claim(parent.name).to_string());
        let place = entry.network_id().map(last_part).or(parent).or(entry.pool.clone());
        let mut cells = vec![
            entry.key.claim_id().to_string(),
            entry.name.clone(),
            text::join(entry.ranges.iter()),
            entry.zone().unwrap_or("-").into(),
            place.unwrap_or("-".into()),
        ];
        if has_expiry {
            cells.push(expiry(entry).unwrap_or("-".into()));
        }
        if has_taken {
            cells.push(taken.map_or("-".into(), |Taken { at, by }| {
                let who = by.name().map(|name| format!(" by {}", last_part(name)));
                format!("{}{}", at.strftime("%F"), who.unwrap_or_default())
            }));
        }
        cells.push(state);
        cells
    };
    let live = rows.iter().map(|row| {
        let unbuilt = if row.built.is_some() { "(reserved)" } else { "(unknown)" };
        cells(row.entry, row.taken, short_id(row.resource_id.unwrap_or(unbuilt)))
    });
    let released = quarantined
        .iter()
        .map(|it| cells(&it.entry, None, format!("(in quarantine until {})", it.until)));
    let table: Vec<_> = live.chain(released).collect();
    let mut page = Page::new(medium);
    if !table.is_empty() {
        let mut header = vec!["Claim", "Name", "CIDR", "Zone", "In", "Expires", "Taken", "Built"];
        header.retain(|it| (has_expiry || *it != "Expires") && (has_taken || *it != "Taken"));
        page.wide_table(&header, &table);
    }
    page.say(Tone::Faint, &format!("{}.", count(rows.len(), "allocation")));
    page.finish()
}

#[derive(Serialize)]
pub struct Variable<'a> {
    name: &'a str,
    zone: Option<&'a str>,
    cidr: IpNet,
    #[serde(skip_serializing_if = "Option::is_none")]
    ipv6_cidr: Option<IpNet>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    secondary_ranges: &'a BTreeMap<String, IpNet>,
    tags: &'a Tags,
}

/// Keyed by claim and zone id, so that the keys of a `for_each` never shift.
pub fn tfvars(entries: &[Entry]) -> BTreeMap<&str, BTreeMap<&str, Variable<'_>>> {
    let mut claims = BTreeMap::<_, BTreeMap<_, _>>::new();
    for entry in entries {
        let (Allocation { key, name, ranges, .. }, tags) = (&entry.allocation, &entry.tags);
        let (cidr, ipv6_cidr, secondary_ranges) =
            (ranges.cidr, ranges.ipv6_cidr, &ranges.secondary_ranges);
        let variable =
            Variable { name, zone: entry.zone(), cidr, ipv6_cidr, secondary_ranges, tags };
        let zone = key.zone_id.as_deref().unwrap_or("default");
        claims.entry(key.claim.as_str()).or_default().insert(zone, variable);
    }
    claims
}
