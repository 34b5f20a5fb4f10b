//! The ledger: what holds each range, and who took it.

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Provider;

use super::DashboardInputs;
use crate::ledger::{Entry, Taken};
use crate::scope::{Origin, Subject};

#[derive(Serialize)]
pub struct EntryItem<'a> {
    /// As `lookup` gives it.
    id: String,
    /// Its scope, if that is another.
    scope: Option<&'a str>,
    subject: Subject,
    /// How the URL names its map, if it has one.
    map: Option<String>,
    name: &'a str,
    origin: &'static str,
    provider: Option<Provider>,
    account: Option<&'a str>,
    region: Option<&'a str>,
    owner: Option<&'a str>,
    cidrs: Vec<IpNet>,
    /// The id of the subnet or the network that it has become.
    built: Option<&'a str>,
    taken: Option<&'a Taken>,
    quarantined_until: Option<Timestamp>,
}

/// The last to be taken is first, and the quarantine is at the end.
pub fn all<'a>(DashboardInputs { space, .. }: DashboardInputs<'a>) -> Vec<EntryItem<'a>> {
    let (ledger, own_scope) = (space.ledger, space.scope.ledger_name());
    let item = |entry: &'a Entry, quarantined_until: Option<Timestamp>| {
        let (provider, account, region) = entry.whereabouts();
        let (is_own, is_held) = (entry.key.scope == own_scope, quarantined_until.is_none());
        let has_map = is_own && is_held && !entry.is_subnet();
        let built = space.built().resource_of(entry).filter(|_| is_held);
        EntryItem {
            id: entry.key.claim_id().to_string(),
            scope: (!is_own).then_some(entry.key.scope.as_str()),
            subject: entry.subject(),
            map: has_map
                .then(|| format!("reservation:{}", Subject::Claim(entry.key.claim.clone()))),
            name: &entry.name,
            origin: match entry.origin {
                Origin::ScopeFile => "scope_file",
                Origin::Lease(_) => "lease",
                Origin::Terraform(_) => "terraform",
            },
            provider,
            account,
            region,
            owner: entry.owner.as_deref(),
            cidrs: entry.ranges.iter().collect(),
            built: built.map(|resource| resource.id()),
            taken: ledger.taken(&entry.key).filter(|_| is_held),
            quarantined_until,
        }
    };
    let mut items = Vec::from_iter(ledger.entries().map(|entry| item(entry, None)));
    items.sort_by_key(|item| std::cmp::Reverse(item.taken.map(|taken| taken.at)));
    let quarantined = ledger.quarantined(space.snapshot.now);
    items.extend(quarantined.map(|held| item(&held.entry, Some(held.until))));
    items
}
