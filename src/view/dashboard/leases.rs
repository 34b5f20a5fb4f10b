//! The ranges that jobs hold for a while.

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Provider;

use super::DashboardInputs;
use crate::ledger::{Entry, Taken};

#[derive(Serialize)]
pub struct LeaseItem<'a> {
    name: &'a str,
    holder: &'a str,
    provider: Option<Provider>,
    owner: Option<&'a str>,
    cidrs: Vec<IpNet>,
    expires_at: Timestamp,
    expired: bool,
    /// The id of something that lies on its ranges.
    built: Option<&'a str>,
    taken: Option<&'a Taken>,
}

/// One for each entry, with the first to end first.
pub fn all<'a>(DashboardInputs { engine, space, .. }: DashboardInputs<'a>) -> Vec<LeaseItem<'a>> {
    let (ledger, now) = (space.ledger, space.snapshot.now);
    let item = |entry: &'a Entry| {
        let lease = entry.lease()?;
        let built = space.built_on(entry);
        Some(LeaseItem {
            name: &lease.name,
            holder: &lease.holder,
            provider: entry.provider().or(built.map(|resource| resource.provider())),
            owner: entry.owner.as_deref(),
            cidrs: entry.ranges.iter().collect(),
            expires_at: lease.expires_at,
            expired: entry.has_expired(now),
            built: built.map(|resource| resource.id()),
            taken: ledger.taken(&entry.key),
        })
    };
    let mut items = Vec::from_iter(ledger.of_scope(engine.scope.ledger_name()).filter_map(item));
    items.sort_by_key(|item| item.expires_at);
    items
}
