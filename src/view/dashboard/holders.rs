//! All that `lookup` can answer with, so that a report can be searched without a server.

use std::collections::HashMap;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Provider;

use super::DashboardInputs;
use crate::inventory::matches::{Match, MatchKind, Query, most_specific_first};
use crate::ledger::Ledger;
use crate::scope::Subject;

#[derive(Serialize)]
pub struct HolderItem {
    kind: MatchKind,
    id: String,
    cidr: Option<IpNet>,
    /// Left out for a network or subnet that the document lists anyway.
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<Box<About>>,
}

#[derive(Serialize)]
struct About {
    name: Option<String>,
    owner: Option<String>,
    provider: Option<Provider>,
    account: Option<String>,
    region: Option<String>,
    network_id: Option<String>,
    stale: bool,
    quarantined_until: Option<Timestamp>,
    /// The claims by which `lookup` finds a reservation: its own, and the one it is carved from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    claims: Vec<String>,
}

/// The most specific first, which any part of the list then is too.
pub fn all(DashboardInputs { inventory, space, .. }: DashboardInputs<'_>) -> Vec<HolderItem> {
    let lookup = space.lookup();
    let mut matches = lookup.find(&Query::Range(Ipv4Net::default().into()));
    matches.extend(lookup.find(&Query::Range(Ipv6Net::default().into())));
    let without_ranges = inventory.networks.iter().filter(|network| network.cidrs.is_empty());
    matches.retain(|found| found.cidr.is_some());
    matches.extend(without_ranges.map(|network| Match::new(MatchKind::Network, &network.id, None)));
    matches.sort_by(most_specific_first);

    let claims = claims_by_id(space.ledger);
    let holder = |found: Match| {
        let Match { kind, id, cidr, name, owner, provider, account, region, .. } = found;
        if matches!(kind, MatchKind::Subnet | MatchKind::Network)
            && inventory.resource(&id).is_some()
        {
            return HolderItem { kind, id, cidr, about: None };
        }
        let Match { network_id, stale, quarantined_until, .. } = found;
        let claims = match (kind, quarantined_until) {
            (MatchKind::Reservation, None) => claims.get(&id).cloned().unwrap_or_default(),
            _ => Vec::new(),
        };
        let about = About {
            name,
            owner,
            provider,
            account,
            region,
            network_id,
            stale,
            quarantined_until,
            claims,
        };
        HolderItem { kind, id, cidr, about: Some(Box::new(about)) }
    };
    matches.into_iter().map(holder).collect()
}

/// Each name bare, and as a plan writes it.
fn claims_by_id(ledger: &Ledger) -> HashMap<String, Vec<String>> {
    let mut claims = HashMap::new();
    for entry in ledger.entries() {
        let parent = entry.parent().map(|parent| parent.name);
        let names = parent.into_iter().chain([entry.key.claim.clone()]);
        let names = names.flat_map(|name| [Subject::Claim(name.clone()).to_string(), name]);
        claims.insert(entry.key.claim_id().to_string(), names.collect());
    }
    claims
}
