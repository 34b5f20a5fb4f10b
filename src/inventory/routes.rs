//! What each target's gateways last knew of the outside, as it is read and as it is kept.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subnetctl_core::{Attachments, CloudResult, Gateway, Routes, Target};

use super::{Inventory, OutsideRange, Source};
use crate::storage::versioned::{FormatVersion, Versioned};

/// Has only the targets whose routes were asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownRoutes {
    format_version: FormatVersion,
    readings: Vec<RouteReading>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RouteReading {
    target: Target,
    /// What the cloud was asked about.
    hints: BTreeSet<String>,
    gateways: BTreeMap<String, KnownGateway>,
    failure: Option<String>,
    #[serde(default)]
    is_denied: bool,
    #[serde(default)]
    hubs: BTreeMap<String, Option<Attachments>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct KnownGateway {
    gateway: Gateway,
    read_at: Timestamp,
    is_stale: bool,
}

impl Versioned for KnownRoutes {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl KnownRoutes {
    /// What led to the routes that are known. A read of one network does not show it all again.
    pub fn hints(&self, target: &Target) -> BTreeSet<String> {
        let with_routes = |it: &&RouteReading| it.target == *target && !it.gateways.is_empty();
        self.readings.iter().find(with_routes).map(|it| it.hints.clone()).unwrap_or_default()
    }

    /// Takes in a read. What that failed to show, or was not allowed to, stays as it was known.
    pub fn update(
        &mut self,
        target: Target,
        mut hints: BTreeSet<String>,
        read: CloudResult<Routes>,
    ) {
        let at = self.readings.iter().position(|reading| reading.target == target);
        let before = at.map(|at| self.readings.remove(at));
        let (mut gateways, mut hubs) = before.map(|it| (it.gateways, it.hubs)).unwrap_or_default();
        gateways.values_mut().for_each(|known| known.is_stale = true);
        let (mut failure, mut is_denied) = (None, false);
        match read {
            Ok(routes) => {
                (is_denied, hubs) = (!routes.notes.is_empty(), routes.hubs);
                // Gateways that were found without a hint are asked for by name from now on.
                if hints.is_empty() {
                    hints.extend(hubs.keys().cloned());
                }
                if !is_denied {
                    gateways.clear();
                }
                let read_at = Timestamp::from_second(Timestamp::now().as_second());
                let read_at = read_at.unwrap_or_default();
                for (id, gateway) in routes.gateways {
                    gateways.insert(id, KnownGateway { gateway, read_at, is_stale: false });
                }
            }
            Err(error) => failure = Some(error.message),
        }
        if !hints.is_empty() || failure.is_some() {
            let at = self.readings.partition_point(|reading| reading.target < target);
            let reading = RouteReading { target, hints, gateways, failure, is_denied, hubs };
            self.readings.insert(at, reading);
        }
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&Target) -> bool) {
        self.readings.retain(|reading| is_wanted(&reading.target));
    }

    /// Replaces all that an inventory knows from routes.
    pub fn fill(&self, inventory: &mut Inventory) {
        let learned = self.sources(inventory);
        inventory.sources.retain(|source| !source.is_learned);
        inventory.sources.extend(learned);
        let (denied, allowed): (Vec<_>, Vec<_>) = self.readings.iter().partition(|it| it.is_denied);
        let allowed: HashSet<_> = allowed.into_iter().map(|reading| &reading.target).collect();
        let hinted = inventory.gateway_hints.iter().filter(|(_, hints)| !hints.is_empty());
        let unread = hinted.map(|(target, _)| target).chain(denied.iter().map(|it| &it.target));
        let unread = unread.filter(|it| !allowed.contains(it) && inventory.target(it).is_some());
        inventory.unread_routes = unread.cloned().collect();
        inventory.hub_tables = self.hub_tables();
    }

    /// Every account that uses a gateway names it, and only its owner sees its tables.
    fn hub_tables(&self) -> BTreeMap<String, Option<Attachments>> {
        let mut tables = BTreeMap::new();
        for RouteReading { target, hubs, .. } in &self.readings {
            for (id, attachments) in hubs {
                let known: &mut Option<Attachments> = tables.entry(id.clone()).or_default();
                let Some(attachments) = attachments else { continue };
                *known = Some(attachments.clone());
                let rules = target.provider.rules();
                for peer in attachments.keys().filter(|id| rules.is_transit_hub(id)) {
                    tables.entry(peer.clone()).or_default();
                }
            }
        }
        tables
    }

    /// A source for each gateway, and one for each target whose routes were never read.
    fn sources(&self, inventory: &Inventory) -> Vec<Source> {
        let (mut sources, mut seen) = (Vec::new(), HashSet::new());
        for RouteReading { target, gateways, failure, .. } in &self.readings {
            // A target that cannot be read at all blocks by itself, and one that was left out
            // blocks nothing.
            let is_read = inventory.target(target).is_some_and(|state| state.is_ok());
            let unnamed = Source {
                name: format!("the routes of {target}"),
                connected: Some(true),
                is_learned: true,
                failure: if is_read { failure.clone() } else { None },
                target: Some(target.clone()),
                ..Source::default()
            };
            for (id, KnownGateway { gateway, read_at, is_stale }) in gateways {
                // A shared network's gateway is seen from every account that uses it.
                if seen.insert((id, gateway)) || unnamed.failure.is_some() {
                    sources.push(Source {
                        name: id.clone(),
                        ranges: ranges_of(gateway),
                        reached_from: gateway.reached_from.iter().cloned().collect(),
                        read_at: Some(*read_at),
                        is_stale: *is_stale || !is_read,
                        ..unnamed.clone()
                    });
                }
            }
            if gateways.is_empty() && unnamed.failure.is_some() {
                sources.push(unnamed);
            }
        }
        sources
    }
}

/// A default route takes no space.
fn ranges_of(gateway: &Gateway) -> Vec<OutsideRange> {
    let routes = gateway.routes.iter().filter(|(range, _)| range.prefix_len() > 0);
    routes
        .map(|(range, about)| OutsideRange {
            cidr: range.trunc(),
            description: Some(about.clone()),
        })
        .collect()
}
