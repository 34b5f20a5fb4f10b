//! The ledger as the model reads it: as JSON, and without the product's times or quarantine.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::estate::{Estate, GOOGLE, Net};
use super::span::Span;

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
    /// These two show that a write has set an end. What that end is, the model works out itself.
    pub expires: Value,
    pub lease: Value,
    pub terraform: Value,
    /// The model's own name for it, which stays through renames.
    #[serde(skip)]
    pub identity: String,
}

pub fn entries_in(ledger: &[u8]) -> Vec<Entry> {
    let stored: Value = serde_json::from_slice(ledger).unwrap();
    let entry = |it: &Value| Entry { ranges: ranges_in(it), ..Entry::deserialize(it).unwrap() };
    stored["allocations"].as_array().unwrap().iter().map(entry).collect()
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

    /// Whether it is the first range of a network.
    pub fn is_network(&self) -> bool {
        !self.is_subnet() && self.extends.is_none()
    }

    pub fn is_lease(&self) -> bool {
        !self.lease.is_null()
    }

    /// As `TERMS/HOLDER`, which its subnets share.
    pub fn lease_name(&self) -> Option<String> {
        Some(format!("{}/{}", self.lease["name"].as_str()?, self.lease["holder"].as_str()?))
    }

    /// The reservation of its network's first range, or else itself.
    pub fn root_in<'a>(&'a self, ledger: &'a [Self]) -> &'a Self {
        std::iter::successors(Some(self), |it| it.parent_in(ledger)).last().unwrap()
    }

    pub fn is_on_google(&self) -> bool {
        self.account.as_deref() == Some(GOOGLE)
    }

    pub fn holder(&self) -> &str {
        self.owner.as_deref().unwrap_or(&self.claim)
    }

    pub fn marker(&self) -> String {
        format!("{}/{}", self.scope, self.claim)
    }

    pub fn pool_drawn_from(&self) -> Option<&str> {
        let draws = !self.is_subnet() || (self.is_on_google() && self.parent.is_none());
        if draws { self.pool.as_deref() } else { None }
    }

    /// What Terraform can have read, as opposed to what subnetctl builds itself.
    pub fn is_promised(&self) -> bool {
        self.mode == "allocate" || (self.parent.is_some() && self.subnet_id.is_none())
    }

    pub fn parent_in<'a>(&self, ledger: &'a [Self]) -> Option<&'a Self> {
        let extended = self.extends.as_deref().and_then(|it| it.strip_prefix("claims."));
        let name = self.parent.as_deref().or(extended)?;
        let can_be = |it: &Self| self.is_subnet() || it.is_network();
        ledger.iter().find(|it| it.scope == self.scope && it.claim == name && can_be(it))
    }

    /// The networks that it is in, or has become.
    pub fn homes<'a>(&self, ledger: &[Self], estate: &'a Estate) -> Vec<&'a Net> {
        if let Some(id) = &self.network_id {
            return Vec::from_iter(estate.network(id));
        }
        if !self.is_network() {
            return self.parent_in(ledger).map(|it| it.homes(ledger, estate)).unwrap_or_default();
        }
        let is_it = |network: &&Net| {
            let is_marked = network.marker == Some(self.marker());
            let has_range = network.ranges.contains(&self.ranges[0]);
            let is_anothers = ledger.iter().any(|it| it != self && it.has_become(network));
            self.account.as_ref().is_none_or(|account| *account == network.account)
                && match (self.is_on_google(), self.pool.as_deref()) {
                    (true, _) => self.has_become(network) || (is_marked && !is_anothers),
                    (false, Some("pods")) => (is_marked || self.has_become(network)) && has_range,
                    (false, _) => has_range,
                }
        };
        estate.networks.iter().filter(is_it).collect()
    }

    pub fn has_become(&self, network: &Net) -> bool {
        network.built_for.as_ref() == Some(&self.identity)
    }

    /// The networks in which something has exactly this range of the entry.
    pub fn built_in<'a>(&self, range: Span, ledger: &[Self], estate: &'a Estate) -> Vec<&'a Net> {
        let mut homes = self.homes(ledger, estate);
        homes.retain(|home| {
            let mut of_subnets = estate.subnets_of(&home.id).flat_map(|it| &it.ranges);
            match (self.is_subnet(), self.is_on_google()) {
                (true, _) => of_subnets.any(|it| *it == range),
                (false, true) => of_subnets.any(|it| range.holds(*it)),
                (false, false) => home.ranges.contains(&range),
            }
        });
        homes
    }
}
