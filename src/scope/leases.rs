//! `[leases.NAME]`: the terms on which jobs draw ranges without editing a file.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::claims::{Claim, ClaimKind, Mode};
use super::table::{Table, Value};
use super::{Scope, Size};
use crate::support::error::{Error, Result};
use crate::support::text;

/// Leaves room for a zone in a subnet's name, which has at most 63 characters on Google Cloud.
const MAX_NAME_LENGTH: usize = 60;

#[derive(Clone, Debug)]
pub struct Terms {
    /// What each holder's claim is a copy of.
    pub template: Claim,
    pub ttl: Duration,
    pub quarantine: Option<Duration>,
}

/// What makes a claim, or its entry, a lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The name of its terms.
    pub name: String,
    pub holder: String,
    pub expires_at: Timestamp,
}

impl Lease {
    /// What it is filed under in the ledger. No claim's name has a slash.
    pub fn claim_name(name: &str, holder: &str) -> String {
        format!("{name}/{holder}")
    }
}

pub fn read(root: &Table<'_>, scope: &Scope) -> BTreeMap<String, Terms> {
    let read_terms = |(name, table): (String, Table<'_>)| {
        let mut template = Claim::read(name.clone(), &table, scope, None);
        if let ClaimKind::Subnets(subnets) = &mut template.kind {
            subnets.mode = Mode::Allocate;
        }
        if template
            .subnets()
            .is_some_and(|it| it.secondary_ranges.values().any(|it| matches!(it, Size::Cidrs(_))))
        {
            let cause = "every holder would get the same range";
            table.error_at("secondary_ranges", cause, "give a prefix length");
        }
        let ttl = table.require("ttl", Value::duration)?;
        if ttl.is_zero() {
            table.error_at("ttl", "a lease would end at once", "write it like \"3d\"");
        }
        Some((name, Terms { template, ttl, quarantine: table.get("quarantine", Value::duration) }))
    };
    root.named("leases").into_iter().filter_map(read_terms).collect()
}

pub fn check_parents(root: &Table<'_>, scope: &Scope) {
    for (name, table) in root.named("leases") {
        if let Some(parent) = scope.leases.get(&name).and_then(|terms| terms.template.parent())
            && scope.claims.get(parent).is_none_or(|parent| parent.subnets().is_some())
        {
            let cause = format!("there is no claim `{parent}` on a pool");
            table.error_at("network", cause, "name a claim that has `pool` and no `network`");
        }
    }
}

impl Scope {
    pub fn terms(&self, name: &str) -> Result<&Terms> {
        self.leases.get(name).ok_or_else(|| {
            let hint = text::did_you_mean(name, self.leases.keys().map(String::as_str));
            let hint = hint.unwrap_or_else(|| format!("add [leases.{name}] to the scope file"));
            Error::hinted(format!("the scope has no leases called {name}"), hint)
        })
    }
}

impl Terms {
    /// The claim of one holder, for `ttl` or else for as long as the terms allow.
    pub fn claim_of(&self, holder: &str, ttl: Option<Duration>, now: Timestamp) -> Result<Claim> {
        let name = &self.template.name;
        check_holder(name, holder)?;
        let ttl = ttl.unwrap_or(self.ttl);
        if ttl > self.ttl {
            let (asked, most) = (text::duration(ttl), text::duration(self.ttl));
            let cause = format!("a lease of {name} lasts at most {most}, and not {asked}");
            return Err(Error::hinted(cause, "ask for less, and take it again to renew it"));
        }
        // Rounded up, so that it lasts no less than was asked.
        let start = Timestamp::from_second(now.as_second() + 1);
        let expires_at = start.and_then(|start| start.checked_add(ttl)).map_err(Error::new)?;
        Ok(Claim {
            name: Lease::claim_name(name, holder),
            name_prefix: Some(format!("{}-{holder}", self.template.own_name())),
            lease: Some(Lease { name: name.clone(), holder: holder.into(), expires_at }),
            ..self.template.clone()
        })
    }
}

pub fn check_holder(name: &str, holder: &str) -> Result<()> {
    let room = MAX_NAME_LENGTH.saturating_sub(name.len() + 1).max(1);
    if holder.len() <= room && super::table::check_name(holder).is_ok() {
        return Ok(());
    }
    Err(Error::hinted(
        format!(
            "`{holder}` is not a holder's name, which is up to {room} letters, digits, `-`, `_` and `.`"
        ),
        "write it like pr-12",
    ))
}
