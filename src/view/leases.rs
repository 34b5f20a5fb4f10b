//! `lease list`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::ledger::Row;
use super::{Medium, Page, Tone, short_id};
use crate::support::text::{self, count};

#[derive(Serialize)]
pub struct Item<'a> {
    expired: bool,
    #[serde(flatten)]
    allocation: &'a Row<'a>,
}

pub fn items<'a>(rows: &'a [Row<'a>], now: Timestamp) -> Vec<Item<'a>> {
    rows.iter().map(|row| Item { expired: row.entry.has_expired(now), allocation: row }).collect()
}

pub fn render(rows: &[Row<'_>], now: Timestamp, medium: Medium) -> String {
    let cells = |row: &Row<'_>| {
        let lease = row.entry.lease()?;
        let over = if row.entry.has_expired(now) { " (over)" } else { "" };
        let nothing = if row.built.is_some() { "nothing" } else { "not known" };
        Some(vec![
            lease.name.clone(),
            // With the key of each of its subnets.
            row.entry.key.claim.split_once('/')?.1.into(),
            text::join(row.entry.ranges.iter()),
            format!("{}{over}", lease.expires_at),
            short_id(row.resource_id.unwrap_or(nothing)),
        ])
    };
    let mut page = Page::new(medium);
    if !rows.is_empty() {
        let table: Vec<_> = rows.iter().filter_map(cells).collect();
        page.wide_table(&["Lease", "Holder", "CIDR", "Expires", "Built"], &table);
    }
    let leases = rows.iter().filter_map(|row| row.entry.lease());
    let leases = BTreeSet::from_iter(leases.map(|lease| (&lease.name, &lease.holder))).len();
    page.say(Tone::Faint, &format!("{}.", count(leases, "lease")));
    page.finish()
}
