//! Adds the published networks, routes and outside ranges to an inventory.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use subnetctl_core::{CloudSettings, Tags, Target};

use super::{LABELS, Outside, Publication, Publications, stays};
use crate::inventory::{
    AccountNames, Inventory, KnownRoutes, OutsideRange, ReadStatus, Reading, Source, TargetState,
};
use crate::scope::Scope;
use crate::support::text;

/// A published reading that counts.
struct Chosen<'a> {
    by: &'a Publication,
    reading: &'a Reading,
    /// Its ranges are taken, and no more follows from it: the target has left the publisher's file,
    /// or is this scope's to read.
    is_last_known: bool,
    /// Otherwise this scope has read those, and lacks only routes or hubs.
    has_networks: bool,
}

impl Publications {
    /// `routes` are the scope's own, and `is_whole` says whether all of the scope was just read.
    pub fn fill(
        &self,
        inventory: &mut Inventory,
        scope: &Scope,
        routes: &KnownRoutes,
        is_whole: bool,
        now: Timestamp,
    ) {
        for (name, failure) in
            self.0.iter().filter_map(|(name, it)| Some((name, it.as_ref().err()?)))
        {
            inventory.unpublished.push((name.clone(), failure.clone()));
        }
        for publication in self.iter() {
            publication.add_outside(inventory, scope, now);
        }
        let chosen = self.choose(inventory, scope, routes, is_whole, now);
        if chosen.is_empty() {
            return routes.fill(inventory);
        }
        let mut routes = routes.clone();
        for Chosen { by, reading, is_last_known, .. } in &chosen {
            routes.add_from(&by.routes, &reading.state.target, *is_last_known);
        }
        let publishers = HashMap::<_, _>::from_iter(
            chosen.iter().rev().map(|it| (&it.reading.state.target, &it.by.scope)),
        );
        let mut published = published_inventory(&chosen, inventory, scope, now);
        let others = self.iter().filter(|it| it.scope != scope.publisher_name());
        published.places = others.flat_map(|it| it.places.iter().cloned()).collect();
        inventory.take_in(published, scope);
        routes.fill(inventory);
        let own = HashSet::<_>::from_iter(inventory.targets.iter().map(|state| &state.target));
        for source in &mut inventory.sources {
            if let Some(target) = source.target.as_ref().filter(|it| !own.contains(it)) {
                source.published_by = publishers.get(target).map(|by| (*by).clone());
            }
        }
    }

    /// The `[[external]]` entries of the other scopes.
    pub fn outside_of(&self, scope: &Scope, now: Timestamp) -> Vec<Source> {
        let others = self.iter().filter(|it| it.scope != scope.publisher_name());
        let entries = others.flat_map(|by| by.outside.iter().map(move |entry| (by, entry)));
        entries.filter(|(_, it)| stays(it.until, now)).map(|(by, it)| by.source_of(it)).collect()
    }

    /// Of each target that the scope has not read itself, the newest reading.
    fn choose<'a>(
        &'a self,
        inventory: &Inventory,
        scope: &Scope,
        routes: &KnownRoutes,
        is_whole: bool,
        now: Timestamp,
    ) -> Vec<Chosen<'a>> {
        let listed = scope.clouds.iter().flat_map(|cloud| &cloud.accounts);
        let reads_part = HashMap::<_, _>::from_iter(
            listed.map(|account| (&account.id, !account.resource_groups.is_empty())),
        );
        let own = self.get(scope.publisher_name()).into_iter().flat_map(|it| &it.readings);
        let own = HashSet::<_>::from_iter(own.map(|reading| &reading.state.target));
        let is_listed = |state: &TargetState| {
            state.is_ok() && reads_part.get(&state.target.account) != Some(&true)
        };
        let is_settled = |target: &Target| match inventory.target(target) {
            Some(state) => {
                is_listed(state)
                    && !routes.has_failed(target)
                    && !inventory.unlisted_hubs.contains(target)
            }
            // A read of a part has left it out because it does not matter.
            None => {
                let is_own = reads_part.contains_key(&target.account) || own.contains(target);
                !is_whole && is_own && scope.reads(target)
            }
        };
        let mut all = Vec::new();
        for by in self.iter() {
            for reading in by.readings.iter().filter(|it| !is_settled(&it.state.target)) {
                let target = &reading.state.target;
                let (until, state) = (by.leaves_at(target), inventory.target(target));
                // A scope that has dropped every account has nothing else to grow too old.
                let has_left = until.is_some() && by.targets().next().is_some();
                let is_last_known = has_left
                    || by.scope == scope.publisher_name()
                    || state.is_some_and(|it| !it.is_ok() || is_listed(it));
                let has_networks = !state.is_some_and(is_listed);
                all.extend(stays(until, now).then_some(Chosen {
                    by,
                    reading,
                    is_last_known,
                    has_networks,
                }));
            }
        }
        all.sort_by_key(|it| Reverse(it.reading.state.synced_at));
        // Of two reads in one second, either can be the later.
        let mut newest = HashMap::new();
        all.retain(|&Chosen { by, reading: Reading { state, .. }, is_last_known, .. }| {
            let is_needed = newest.get(&state.target).is_none_or(|at| *at == state.synced_at);
            if !is_last_known && !by.partly_read.contains_key(&state.target.account) {
                newest.entry(&state.target).or_insert(state.synced_at);
            }
            is_needed
        });
        all
    }
}

fn published_inventory(
    chosen: &[Chosen<'_>],
    own: &Inventory,
    scope: &Scope,
    now: Timestamp,
) -> Inventory {
    let (mut readings, mut witnesses, mut states) = (Vec::new(), HashMap::new(), Vec::new());
    // Of two sightings of one network, the later in this list wins.
    for &Chosen { by, reading, is_last_known, has_networks } in chosen.iter().rev() {
        let mut reading = reading.clone();
        let Reading { state, listing, .. } = &mut reading;
        let is_current = !is_last_known && !by.is_too_old(state.synced_at, now);
        state.status = if is_current { ReadStatus::Ok } else { ReadStatus::Unreachable };
        state.error = (!is_current).then(|| by.why_too_old(state.synced_at));
        state.published_by = Some(by.scope.clone());
        states.extend((!is_last_known).then(|| state.clone()));

        listing.hubs_unknown &= is_current;
        listing.hubs.retain(|hub| own.hubs.iter().all(|it| it.id != hub.id));
        listing.networks.retain(|it| has_networks && own.network(&it.id).is_none());
        listing.subnets.retain(|it| has_networks && own.network(&it.network_id).is_none());
        let cloud = scope.cloud(state.target.provider);
        for network in &mut listing.networks {
            network.tags = respelt(network.tags.take(), cloud);
            witnesses.insert(network.id.clone(), (&by.scope, state.synced_at));
        }
        listing.subnets.iter_mut().for_each(|it| it.tags = respelt(it.tags.take(), cloud));
        readings.push(reading);
    }
    let mut published = Inventory::new(scope, readings);
    for network in &mut published.networks {
        let witness = witnesses.get(&network.id);
        network.published = witness.map(|(by, at)| ((*by).clone(), *at));
    }
    let mut seen = HashSet::new();
    published.hubs.retain(|hub| seen.insert((hub.id.clone(), hub.cidrs.clone())));
    states.sort_by(|a, b| a.target.cmp(&b.target));
    published.targets = states;
    published
}

/// The labels, under the keys that this scope reads them from.
fn respelt(labels: Option<Tags>, cloud: &CloudSettings) -> Option<Tags> {
    let (mut labels, keys) = (labels?, &cloud.tag_keys);
    let keys = LABELS.into_iter().zip([&keys.owner, &keys.env, &keys.tier]);
    Some(
        keys.filter_map(|(label, it)| Some((it.first()?.clone(), labels.remove(label)?))).collect(),
    )
}

impl Publication {
    fn add_outside(&self, inventory: &mut Inventory, scope: &Scope, now: Timestamp) {
        if self.scope == scope.publisher_name() {
            // A fresh checkout has no last known ranges of its own.
            let is_unknown = |it: &&mut Source| it.failure.is_some() && it.read_at.is_none();
            for source in inventory.sources.iter_mut().filter(is_unknown) {
                let Some(entry) = self.outside_called(&source.name) else { continue };
                let Source { ranges, read_at, .. } = self.source_of(entry);
                (source.ranges, source.read_at, source.is_stale) = (ranges, read_at, true);
            }
            let declared = inventory.sources.iter().filter(|it| it.is_declared_here());
            let kept = declared.flat_map(|it| &it.ranges).map(|range| range.cidr).collect();
            let left = self.outside_not_in(&kept, self.quarantine_in(scope), now);
            return inventory.sources.extend(left.iter().map(|entry| self.source_of(entry)));
        }
        for entry in self.outside.iter().filter(|entry| stays(entry.until, now)) {
            inventory.sources.push(self.source_of(entry));
            if (entry.has_failed || entry.is_live) && self.is_too_old(entry.read_at, now) {
                let (name, max_age) = (&entry.name, text::duration(self.max_age.unsigned_abs()));
                let cause = match entry.is_live {
                    true => format!("it has published no read of {name} within {max_age}"),
                    false => format!("it cannot read the file of {name}"),
                };
                inventory.unpublished.push((self.scope.clone(), cause));
            }
        }
    }

    fn source_of(&self, entry: &Outside) -> Source {
        let range = |(cidr, description): &(_, Option<String>)| OutsideRange {
            cidr: *cidr,
            description: description.clone(),
        };
        Source {
            name: entry.name.clone(),
            ranges: entry.ranges.iter().map(range).collect(),
            stands_in_for: entry.account.clone(),
            reached_from: Vec::from_iter(entry.gateway.clone()),
            mirrors_clouds: entry.mirrors_clouds,
            lists_pools: entry.lists_pools,
            connected: entry.connected,
            read_at: entry.read_at,
            is_stale: entry.has_failed,
            published_by: Some(self.scope.clone()),
            until: entry.until,
            ..Source::default()
        }
    }

    fn why_too_old(&self, read_at: Option<Timestamp>) -> String {
        let (scope, max_age) = (&self.scope, text::duration(self.max_age.unsigned_abs()));
        match read_at {
            Some(_) => format!("the scope {scope} has published no read of it within {max_age}"),
            None => format!("the scope {scope} has never been able to read it"),
        }
    }
}

impl Inventory {
    /// The published rows stay apart, since only some answers are about them. All else joins in.
    fn take_in(&mut self, mut published: Self, scope: &Scope) {
        self.hubs.append(&mut published.hubs);
        self.unlisted_hubs.append(&mut published.unlisted_hubs);
        self.sources.extend(published.sources.drain(..).filter(|source| source.is_next_hop));
        for (target, hints) in published.gateway_hints.drain() {
            self.gateway_hints.entry(target).or_insert(hints);
        }
        // What one scope's regions leave out can be all that another reads.
        let known = &self.own_ranges() | &published.own_ranges();
        for (target, mut ranges) in std::mem::take(&mut published.unlisted_ranges) {
            ranges.retain(|range| !known.contains(range));
            self.unlisted_ranges.entry(target).or_default().extend(ranges);
        }
        let targets = [&self.targets[..], &published.targets].concat();
        self.account_names = AccountNames::new(scope, &targets);
        self.published = Some(Box::new(published));
    }
}
