//! Makes a scope's next publication. A failed read replaces nothing, and what leaves the scope file
//! stays for the quarantine.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use subnetctl_core::{AddressSet, Listing, Network, Subnet, Tags, Target};

use super::{LABELS, Outside, Publication, PublishedPool, stays};
use crate::inventory::members::GRACE;
use crate::inventory::{
    Inventory, KnownRoutes, NetworkRow, Ownership, Reading, Readings, Source, SubnetRow,
    TargetState,
};
use crate::scope::{Pool, Scope};
use crate::support::calendar::whole_seconds;

/// A read of all of a scope's accounts, and of their routes.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub inventory: &'a Inventory,
    pub routes: &'a KnownRoutes,
    pub at: Timestamp,
}

impl Publication {
    /// `declared` are the scope's `[[external]]` entries, with their ranges read. Without a sight,
    /// the accounts stay as they were published.
    #[must_use]
    pub fn followed_by(
        self,
        scope: &Scope,
        declared: &[Source],
        sight: Option<Sight<'_>>,
        now: Timestamp,
    ) -> Self {
        let (now, quarantine) = (whole_seconds(now), self.quarantine_in(scope));
        let mut next = Self {
            scope: scope.ledger_name().into(),
            max_age: signed(scope.ledger_max_age),
            quarantine: signed(scope.quarantine),
            pools: [pools_of(scope), self.pools_not_in(scope, now)].concat(),
            outside: self.outside_after(scope, declared, now),
            ..self
        };
        if let Some(sight) = sight {
            next.take_in(scope, sight, quarantine, now);
        }
        next
    }

    /// For what leaves now. An old checkout does not shorten it.
    pub(super) fn quarantine_in(&self, scope: &Scope) -> SignedDuration {
        self.quarantine.max(signed(scope.quarantine))
    }

    /// What the scope file no longer has of the published pools.
    pub(super) fn pools_not_in(&self, scope: &Scope, now: Timestamp) -> Vec<PublishedPool> {
        let live = self.pools.iter().filter(|it| it.until.is_none());
        let live = HashSet::<_>::from_iter(live.map(|it| &it.name));
        // A pool that is new may be an old one under another name.
        let new = scope.pools.iter().filter(|(name, _)| !live.contains(name));
        let new = Vec::from_iter(new.flat_map(|(_, pool)| pool.cidrs.iter().copied()));
        let mut left = Vec::new();
        for old in self.pools.iter().filter(|it| stays(it.until, now)) {
            let kept = scope.pools.get(&old.name).into_iter().flat_map(|it| &it.cidrs);
            let lost = AddressSet::from_iter(old.pool.cidrs.iter().copied());
            let cidrs = lost.without(kept.chain(&new).copied()).blocks();
            if !cidrs.is_empty() {
                let until = old.until.or(Some(after(now, old.quarantine)));
                let pool = Pool { cidrs, ..old.pool.clone() };
                left.push(PublishedPool { pool, until, ..old.clone() });
            }
        }
        left
    }

    fn outside_after(&self, scope: &Scope, declared: &[Source], now: Timestamp) -> Vec<Outside> {
        let entry = |source: &Source| {
            let ranges = source.ranges.iter().map(|it| (it.cidr, it.description.clone()));
            let mut entry = Outside {
                name: source.name.clone(),
                account: source.stands_in_for.clone(),
                gateway: source.reached_from.first().cloned(),
                connected: source.connected,
                mirrors_clouds: source.mirrors_clouds,
                lists_pools: source.lists_pools,
                is_live: source.ipam.is_some(),
                read_at: source.read_at.or(source.failure.is_none().then_some(now)),
                has_failed: source.failure.is_some(),
                until: None,
                ranges: ranges.collect(),
            };
            // A run can know an IPAM only from its cache, and another may have read it since.
            let is_later = |old: &&Outside| {
                let is_sound = entry.is_live && old.is_live && old.read_at <= Some(now);
                old.read_at > entry.read_at && (entry.has_failed || is_sound)
            };
            if let Some(old) = self.outside_called(&entry.name).filter(is_later) {
                (entry.read_at, entry.ranges) = (old.read_at, old.ranges.clone());
            }
            entry
        };
        let mut outside = Vec::from_iter(declared.iter().map(entry));
        let kept = outside.iter().flat_map(|it| &it.ranges).map(|(range, _)| *range).collect();
        outside.extend(self.outside_not_in(&kept, self.quarantine_in(scope), now));
        outside
    }

    /// The published outside ranges that are not among these.
    pub(super) fn outside_not_in(
        &self,
        kept: &HashSet<IpNet>,
        quarantine: SignedDuration,
        now: Timestamp,
    ) -> Vec<Outside> {
        let left = |old: &Outside| Outside {
            name: old.name.clone(),
            account: old.account.clone(),
            lists_pools: old.lists_pools,
            read_at: old.read_at,
            until: old.until.or(Some(after(now, quarantine))),
            ranges: old.ranges.iter().filter(|(it, _)| !kept.contains(it)).cloned().collect(),
            ..Outside::default()
        };
        let all = self.outside.iter().map(left);
        all.filter(|it| !it.ranges.is_empty() && stays(it.until, now)).collect()
    }

    fn take_in(
        &mut self,
        scope: &Scope,
        sight: Sight<'_>,
        quarantine: SignedDuration,
        now: Timestamp,
    ) {
        let read_at = |it: &Reading| Some((it.state.target.clone(), it.state.synced_at?));
        let before = HashMap::<_, _>::from_iter(self.readings.iter().filter_map(read_at));
        // Another run has read since, and published first.
        if before.values().any(|at| *at > sight.at && *at <= now) {
            return;
        }
        self.note_resource_groups(scope, sight.inventory, after(now, quarantine));
        let mut fresh = readings_of(sight);
        for state in fresh.iter_mut().map(|it| &mut it.state).filter(|state| state.is_ok()) {
            let earlier = before.get(&state.target);
            if !self.routes.take_from(sight.routes, &state.target, earlier.is_some()) {
                state.synced_at = earlier.copied();
            }
        }
        let mut known = Readings::of(std::mem::take(&mut self.readings));
        let in_scope = known.update(fresh, false);
        let mut readings = known.readings;

        // An account or organization that could not be listed has its targets as they were.
        let is_told_of = |failed: &Target| {
            let (account, is_all) = (&failed.account, failed.account == Target::ORGANIZATION);
            let is_in_it =
                |it: &&Target| it.provider == failed.provider && (is_all || it.account == *account);
            failed.region.is_none()
                && before.keys().filter(is_in_it).any(|it| in_scope.contains(it))
        };
        readings.retain(|Reading { state, .. }| {
            state.synced_at.is_some()
                || (in_scope.contains(&state.target) && !is_told_of(&state.target))
        });
        let leaving = |target: &Target| {
            // If the file still has it, it is the organization that has dropped it.
            let grace = if scope.reads(target) { GRACE } else { quarantine };
            (target.clone(), self.leaves_at(target).unwrap_or(after(now, grace)))
        };
        let targets = readings.iter().map(|reading| &reading.state.target);
        let mut left = Vec::from_iter(targets.filter(|it| !in_scope.contains(it)).map(leaving));
        let gone = left.extract_if(.., |(_, until)| *until <= now);
        let gone = HashSet::<_>::from_iter(gone.map(|(target, _)| target));
        readings.retain(|reading| !gone.contains(&reading.state.target));
        readings.sort_by(|a, b| a.state.target.cmp(&b.state.target));
        self.routes.keep_only(&readings.iter().map(|reading| &reading.state.target).collect());

        self.routes.take_survey(sight.routes);
        (self.places, self.left, self.readings) = (scope.places(), left, readings);
    }

    /// A subscription that is now read in other groups is the same target. The networks that it no
    /// longer shows are not known to be gone, and stay as outside ranges.
    fn note_resource_groups(&mut self, scope: &Scope, inventory: &Inventory, until: Timestamp) {
        let accounts = scope.clouds.iter().flat_map(|cloud| &cloud.accounts);
        let confined = accounts.filter(|account| !account.resource_groups.is_empty());
        let confined = confined.map(|it| (it.id.clone(), it.resource_groups.clone())).collect();
        let before = std::mem::replace(&mut self.partly_read, confined);
        for Reading { state, listing, .. } in &self.readings {
            let account = &state.target.account;
            if self
                .partly_read
                .get(account)
                .is_none_or(|groups| before.get(account) == Some(groups))
            {
                continue;
            }
            // Until a read succeeds, the earlier one stays as it is.
            if !inventory.target(&state.target).is_some_and(TargetState::is_ok) {
                self.partly_read
                    .insert(account.clone(), before.get(account).cloned().unwrap_or_default());
                continue;
            }
            let unseen = listing.networks.iter().filter(|it| inventory.resource(&it.id).is_none());
            let ranges =
                unseen.flat_map(|it| it.cidrs.iter().map(|range| (*range, it.name.clone())));
            let entry = Outside {
                name: format!("the other resource groups of {account}"),
                read_at: state.synced_at,
                until: Some(until),
                ranges: ranges.collect(),
                ..Outside::default()
            };
            self.outside.extend(Some(entry).filter(|entry| !entry.ranges.is_empty()));
        }
    }
}

fn pools_of(scope: &Scope) -> Vec<PublishedPool> {
    let published = |(name, pool): (&String, &Pool)| PublishedPool {
        name: name.clone(),
        pool: pool.clone(),
        quarantine: signed(scope.quarantine_of(Some(name), None)),
        until: None,
    };
    scope.pools.iter().map(published).collect()
}

/// Each target, with no more of its rows than others need.
fn readings_of(Sight { inventory, at, .. }: Sight<'_>) -> Vec<Reading> {
    let reading = |state: &TargetState| {
        let target = &state.target;
        let listing = Listing {
            hubs: inventory.hubs.iter().filter(|it| it.target() == *target).cloned().collect(),
            hubs_unknown: inventory.unlisted_hubs.contains(target),
            gateway_hints: inventory.gateway_hints.get(target).cloned().unwrap_or_default(),
            ..Listing::default()
        };
        // An error can name the identity that read.
        let synced_at = state.is_ok().then(|| whole_seconds(at));
        let state = TargetState { synced_at, error: None, ..state.clone() };
        let unlisted_ranges = inventory.unlisted_ranges.get(target).cloned().unwrap_or_default();
        (target.clone(), Reading { state, listing, unlisted_ranges, failure: None })
    };
    let mut readings = BTreeMap::from_iter(inventory.targets.iter().map(reading));
    for network in &inventory.networks {
        // A network that is shared from outside the scope goes with each target that could show it.
        let owner = network.target();
        let could_show = |it: &&Target| it.provider == owner.provider && it.region == owner.region;
        let mut homes = vec![owner.clone()];
        if !readings.contains_key(&owner) {
            homes = readings.keys().filter(could_show).cloned().collect();
        }
        for home in homes {
            let Some(Reading { listing, .. }) = readings.get_mut(&home) else { continue };
            listing.networks.push(outline_of_network(network));
            listing.subnets.extend(inventory.subnets_of(network).iter().map(outline_of_subnet));
        }
    }
    readings.into_values().collect()
}

fn outline_of_network(row: &NetworkRow) -> Network {
    Network {
        tags: Some(labels(&row.ownership)),
        claim: row.marker().map(Into::into),
        inherited_tags: Default::default(),
        route_tables: None,
        ..Network::clone(row)
    }
}

fn outline_of_subnet(row: &SubnetRow) -> Subnet {
    Subnet {
        provider: row.provider,
        account: row.account.clone(),
        region: row.region.clone(),
        network_id: row.network_id.clone(),
        id: row.id.clone(),
        name: row.name.clone(),
        zone: row.zone.clone(),
        zone_id: row.zone_id.clone(),
        cidrs: row.cidrs.clone(),
        secondary_ranges: row.secondary_ranges.clone(),
        tags: Some(labels(&row.ownership)),
        claim: row.claim.clone(),
        ..Subnet::default()
    }
}

fn labels(Ownership { owner, env, tier, .. }: &Ownership) -> Tags {
    let values = LABELS.into_iter().zip([owner, env, tier]);
    values.filter_map(|(key, value)| Some((key.to_owned(), value.clone()?))).collect()
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or(SignedDuration::MAX)
}

fn after(now: Timestamp, duration: SignedDuration) -> Timestamp {
    now.checked_add(duration).unwrap_or(Timestamp::MAX)
}
