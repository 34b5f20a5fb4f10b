//! The ledger and the clouds at one moment, as the model sees them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::clouds::{Contents, GOOGLE, Net, Span, Sub};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub scope: String,
    pub claim: String,
    pub name: String,
    pub mode: String,
    pub zone_id: Option<String>,
    pub account: Option<String>,
    pub extends: Option<String>,
    pub tags: BTreeMap<String, String>,
    #[serde(skip)]
    pub ranges: Vec<Span>,
    pub network_id: Option<String>,
    pub subnet_id: Option<String>,
    pub parent: Option<String>,
    pub pool: Option<String>,
    pub owner: Option<String>,
    pub expires: Option<String>,
    pub lease: Option<BTreeMap<String, String>>,
    pub until: Option<String>,
}

/// Of an entry or of an action.
pub fn ranges_in(item: &Value) -> Vec<Span> {
    let secondary = item["secondary_ranges"].as_object().into_iter().flat_map(|it| it.values());
    let all = [&item["cidr"], &item["ipv6_cidr"]].into_iter().chain(secondary);
    all.filter_map(Value::as_str).map(Span::parse).collect()
}

impl Entry {
    pub fn is_subnet(&self) -> bool {
        self.extends.is_none() && (self.network_id.is_some() || self.parent.is_some())
    }

    pub fn is_on_google(&self) -> bool {
        self.account.as_deref() == Some(GOOGLE)
    }

    pub fn pool_drawn_from(&self) -> Option<&str> {
        let draws = !self.is_subnet() || (self.is_on_google() && self.parent.is_none());
        if draws { self.pool.as_deref() } else { None }
    }

    /// What Terraform was handed, as opposed to what subnetctl builds itself.
    pub fn is_promised(&self) -> bool {
        self.mode == "allocate" || (self.parent.is_some() && self.subnet_id.is_none())
    }

    pub fn has_expired(&self, now: &str) -> bool {
        self.expires.as_deref().is_some_and(|day| day < &now[..10])
            || self.lease.as_ref().is_some_and(|lease| &*lease["expires_at"] <= now)
    }
}

pub fn parent_of<'a>(entry: &Entry, ledger: &'a [Entry]) -> Option<&'a Entry> {
    let extended = entry.extends.as_deref().and_then(|it| it.strip_prefix("claims."));
    let name = entry.parent.as_deref().or(extended)?;
    let can_be = |it: &Entry| entry.is_subnet() || (!it.is_subnet() && it.extends.is_none());
    ledger.iter().find(|it| it.scope == entry.scope && it.claim == name && can_be(it))
}

pub struct State {
    pub ledger: Vec<Entry>,
    pub quarantine: Vec<Entry>,
    pub networks: Vec<Net>,
    pub subnets: Vec<Sub>,
    pub now: String,
}

impl State {
    pub fn new(contents: &Contents, now: String) -> Self {
        let stored = contents.ledger.as_ref().map(|bytes| serde_json::from_slice(bytes).unwrap());
        let stored: Value = stored.unwrap_or_default();
        let list = |name: &str| {
            let entry = |item: &Value| Entry {
                ranges: ranges_in(item),
                ..Entry::deserialize(item).unwrap()
            };
            Vec::from_iter(stored[name].as_array().into_iter().flatten().map(entry))
        };
        let mut quarantine = list("quarantine");
        quarantine.retain(|entry| entry.until.as_ref().is_some_and(|until| *until > now));
        let (networks, subnets) = (contents.networks.clone(), contents.subnets.clone());
        Self { ledger: list("allocations"), quarantine, networks, subnets, now }
    }

    pub fn homes(&self, entry: &Entry) -> Vec<String> {
        networks_of(entry, &self.ledger, &self.networks)
    }

    /// Whether a subnet or a network has exactly this range of the entry.
    pub fn is_built(&self, entry: &Entry, range: Span) -> bool {
        let homes = self.homes(entry);
        let mut subnets = self.subnets.iter().filter(|it| homes.contains(&it.network));
        match entry.is_subnet() {
            true => subnets.any(|subnet| subnet.ranges.contains(&range)),
            false if entry.is_on_google() => {
                let counts = |it: &&Sub| {
                    entry.pool.as_deref() != Some("pods") || homes.contains(&it.network)
                };
                self.google_subnets()
                    .filter(counts)
                    .flat_map(|it| &it.ranges)
                    .any(|it| range.holds(*it))
            }
            false => {
                self.networks.iter().any(|it| homes.contains(&it.id) && it.ranges.contains(&range))
            }
        }
    }

    fn google_subnets(&self) -> impl Iterator<Item = &Sub> {
        self.subnets.iter().filter(|subnet| subnet.id.starts_with(GOOGLE))
    }
}

/// The networks that an entry is in, or has become.
pub fn networks_of(entry: &Entry, ledger: &[Entry], networks: &[Net]) -> Vec<String> {
    let ids = |is_it: &dyn Fn(&Net) -> bool| {
        networks.iter().filter(|it| is_it(it)).map(|it| it.id.clone()).collect()
    };
    if let Some(id) = &entry.network_id {
        return ids(&|network| network.id == *id);
    }
    if entry.is_subnet() || entry.extends.is_some() {
        return parent_of(entry, ledger)
            .map(|it| networks_of(it, ledger, networks))
            .unwrap_or_default();
    }
    ids(&|network| {
        let is_marked = network.marker == Some(format!("{}/{}", entry.scope, entry.claim));
        let has_range = network.ranges.contains(&entry.ranges[0]);
        entry.account.as_ref().is_none_or(|account| *account == network.account)
            && match (entry.is_on_google(), entry.pool.as_deref()) {
                (true, _) => is_marked,
                (false, Some("pods")) => is_marked && has_range,
                (false, _) => has_range,
            }
    })
}
