//! What each target's gateways last knew of the outside, as it is read and as it is kept.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subnetctl_core::{Attachments, CloudResult, Gateway, Routes, Target};

use super::members::Members;
use super::steering::is_summary;
use super::{Inventory, KnownIpams, OutsideRange, RouteFailure, Source};
use crate::scope::Scope;
use crate::storage::versioned::{FormatVersion, Versioned};
use crate::support::calendar::whole_seconds;

/// Has only the targets whose routes were asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownRoutes {
    format_version: FormatVersion,
    readings: Vec<RouteReading>,
    /// The places of the scope when all its targets were last asked.
    #[serde(default)]
    asked_in: BTreeSet<Target>,
    /// The targets whose networks then had routes of their own to other places, or were not read.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    with_next_hops: BTreeSet<Target>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    ownerless_hubs: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Members::is_empty")]
    pub members: Members,
    #[serde(default, skip_serializing_if = "KnownIpams::is_empty")]
    pub ipams: KnownIpams,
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
    /// These are only its last known routes, as when the target has left the scope, and the scope
    /// still uses a gateway of its.
    #[serde(default)]
    has_left: bool,
}

impl RouteReading {
    fn has_routes(&self) -> bool {
        !self.gateways.is_empty() || self.hubs.values().any(Option::is_some)
    }

    fn failure(&self) -> Option<RouteFailure> {
        let failed = self.failure.clone().map(RouteFailure::Failed);
        failed.or(self.is_denied.then_some(RouteFailure::Denied))
    }

    /// The transit gateways that the target uses, owns, or has one peered with.
    fn hubs_named(&self) -> impl Iterator<Item = &String> {
        let attached = self.hubs.values().flatten().flat_map(Attachments::keys);
        let rules = self.target.provider.rules();
        self.hubs.keys().chain(attached.filter(|id| rules.is_transit_hub(id)))
    }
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
        let with_routes = |it: &&RouteReading| it.target == *target && it.has_routes();
        self.readings.iter().find(with_routes).map(|it| it.hints.clone()).unwrap_or_default()
    }

    /// The targets whose gateways may have routes, if all of the scope has been asked for them.
    pub fn targets_with_routes(&self, scope: &Scope) -> Option<Vec<Target>> {
        let may_have_routes = |it: &&RouteReading| it.has_routes() || it.failure().is_some();
        let holders = self.readings.iter().filter(may_have_routes).filter(|it| !it.has_left);
        let targets = BTreeSet::from_iter(holders.map(|it| &it.target).chain(&self.with_next_hops));
        scope.places().is_subset(&self.asked_in).then(|| targets.into_iter().cloned().collect())
    }

    /// The transit gateways that no account showed the routes of, when all were last asked.
    pub fn ownerless_hubs(self) -> BTreeSet<String> {
        self.ownerless_hubs
    }

    /// Takes over which targets have routes, from a run that has asked them all.
    pub fn take_survey(&mut self, other: &Self) {
        self.asked_in.clone_from(&other.asked_in);
        self.with_next_hops.clone_from(&other.with_next_hops);
        self.ownerless_hubs.clone_from(&other.ownerless_hubs);
    }

    /// Adds the routes of the targets that it has never asked, and which targets have any.
    pub fn fall_back_on(&mut self, other: &Self) {
        let unknown = other.readings.iter().filter(|it| self.reading(&it.target).is_none());
        self.readings.extend(Vec::from_iter(unknown.cloned()));
        self.readings.sort_by(|a, b| a.target.cmp(&b.target));
        self.take_survey(other);
    }

    /// Call it once the routes are in.
    pub fn note_all_asked(&mut self, scope: &Scope, inventory: &Inventory) {
        self.asked_in = scope.places();
        let shown = self.readings.iter().flat_map(|it| &it.hubs).filter(|(_, it)| it.is_some());
        let shown = HashSet::<_>::from_iter(shown.map(|(id, _)| id));
        let named = self.readings.iter().flat_map(RouteReading::hubs_named);
        self.ownerless_hubs = named.filter(|id| !shown.contains(id)).cloned().collect();
        let tells = |it: &&Source| it.ranges.iter().any(|route| !is_summary(route.cidr));
        self.with_next_hops =
            inventory.sources.iter().filter(tells).filter_map(|it| it.target.clone()).collect();
        self.with_next_hops.extend(inventory.unreadable().map(|state| state.target.clone()));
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
                is_denied = !routes.notes.is_empty();
                if !is_denied {
                    gateways.clear();
                    hubs.clear();
                }
                for (id, tables) in routes.hubs {
                    let known = hubs.entry(id).or_default();
                    *known = tables.or(known.take());
                }
                // Gateways that were found without a hint are asked for by name from now on.
                if hints.is_empty() {
                    hints.extend(hubs.keys().cloned());
                }
                let read_at = whole_seconds(Timestamp::now());
                for (id, gateway) in routes.gateways {
                    gateways.insert(id, KnownGateway { gateway, read_at, is_stale: false });
                }
            }
            Err(error) => failure = Some(error.message),
        }
        if !hints.is_empty() || failure.is_some() || is_denied || !gateways.is_empty() {
            let at = self.readings.partition_point(|reading| reading.target < target);
            let reading =
                RouteReading { target, hints, gateways, failure, is_denied, hubs, has_left: false };
            self.readings.insert(at, reading);
        }
    }

    fn reading(&self, target: &Target) -> Option<&RouteReading> {
        self.readings.iter().find(|reading| reading.target == *target)
    }

    pub(super) fn has_failed(&self, target: &Target) -> bool {
        self.reading(target).is_some_and(|reading| reading.failure().is_some())
    }

    /// Takes a target's routes from a later read, which may have been made without knowing these.
    /// Gives false if that read failed and the target `is_known`, in which case nothing changes.
    pub(super) fn take_from(&mut self, later: &Self, target: &Target, is_known: bool) -> bool {
        let mut later = later.reading(target).cloned();
        if is_known && later.as_ref().is_some_and(|it| it.failure.is_some()) {
            return false;
        }
        let earlier = self.readings.extract_if(.., |it| it.target == *target).next();
        if let Some((later, earlier)) = later.as_mut().filter(|it| it.is_denied).zip(earlier) {
            for (id, known) in earlier.gateways {
                later.gateways.entry(id).or_insert(KnownGateway { is_stale: true, ..known });
            }
            for (id, tables) in earlier.hubs {
                let known = later.hubs.entry(id).or_default();
                *known = known.take().or(tables);
            }
        }
        self.readings.extend(later);
        true
    }

    /// Adds the routes that another scope has read in a target.
    pub(super) fn add_from(&mut self, other: &Self, target: &Target, has_left: bool) {
        self.readings.retain(|it| !it.has_left || it.target != *target || has_left);
        self.readings
            .extend(other.reading(target).map(|it| RouteReading { has_left, ..it.clone() }));
    }

    pub(super) fn keep_only(&mut self, targets: &HashSet<&Target>) {
        self.readings.retain(|reading| targets.contains(&reading.target));
    }

    /// Forgets the targets that have left the scope, but for one whose gateway is still in use.
    pub fn fit_to(&mut self, targets: &HashSet<&Target>) {
        self.readings.iter_mut().for_each(|it| it.has_left = !targets.contains(&it.target));
        let staying = self.readings.iter().filter(|reading| !reading.has_left);
        let in_use: HashSet<_> = staying.flat_map(RouteReading::hubs_named).cloned().collect();
        self.readings.retain(|reading| {
            let mut owned = reading.hubs.iter().filter(|(_, tables)| tables.is_some());
            !reading.has_left || owned.any(|(id, _)| in_use.contains(id))
        });
    }

    /// Adds the routes to an inventory that has none yet, and says which are still missing.
    pub fn fill(&self, inventory: &mut Inventory) {
        // Every account that uses a gateway names it, and only its owner sees its tables.
        let (mut hidden, mut accounted_for) = (BTreeMap::<_, BTreeSet<_>>::new(), HashSet::new());
        let mut seen = HashSet::new();
        for reading in &self.readings {
            inventory.unread_routes.remove(&reading.target);
        }
        for reading in &self.readings {
            let target = &reading.target;
            // A target that cannot be read at all is a gap by itself.
            let state = inventory.with_published().find_map(|it| it.target(target));
            let is_read = !reading.has_left && state.is_some_and(|state| state.is_ok());
            if let Some(failure) = reading.failure().filter(|_| is_read) {
                inventory.unread_routes.insert(target.clone(), failure);
                inventory
                    .gateway_hints
                    .entry(target.clone())
                    .or_default()
                    .extend(reading.hints.clone());
                accounted_for.extend(reading.hints.iter().map(|hint| gateway_of(hint)));
            }
            for (id, tables) in &reading.hubs {
                let Some(tables) = tables else { continue };
                let known = inventory.hub_tables.entry(id.clone()).or_default();
                for (spoke, ranges) in tables {
                    known.entry(spoke.clone()).or_default().extend(ranges);
                }
                accounted_for.extend((!reading.has_left).then_some(id.as_str()));
            }
            for id in reading.hubs_named().filter(|_| !reading.has_left) {
                hidden.entry(id.clone()).or_default().insert(target.account.clone());
            }
            for (id, KnownGateway { gateway, read_at, is_stale }) in &reading.gateways {
                // A shared network's gateway is seen from every account that uses it.
                if seen.insert((id, gateway)) {
                    inventory.sources.push(Source {
                        ranges: ranges_of(gateway),
                        // A network of the scope that is the next hop can have an appliance in it.
                        steers: gateway.steers || inventory.network(id).is_some(),
                        reflects: gateway.reflects,
                        reached_from: gateway.reached_from.iter().cloned().collect(),
                        read_at: Some(*read_at),
                        is_stale: *is_stale || !is_read,
                        ..Source::learned(id, target.clone())
                    });
                }
            }
        }
        hidden.retain(|id, _| !accounted_for.contains(id.as_str()));
        inventory.hidden_hubs = hidden;
        inventory.drop_routes_back();
    }
}

/// The id that a hint names. That is the hint itself, but for an ARN.
pub fn gateway_of(hint: &str) -> &str {
    if hint.starts_with("arn:") { hint.rsplit('/').next().unwrap_or(hint) } else { hint }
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
