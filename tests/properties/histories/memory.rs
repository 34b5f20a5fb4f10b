//! What each owner was given, until when, and what rests in quarantine. The model keeps this itself,
//! from the scope files and the calendar, and takes none of it from the product.

use std::collections::BTreeMap;

use super::names::Renames;
use super::overlaps::Neighbours;
use super::published::Published;
use super::steps::Run;
use crate::properties::Property;
use crate::properties::checkout::{QUARANTINE, TERMS};
use crate::properties::clouds::{Effect, Written};
use crate::properties::estate::{AWS, Estate, LAB, Net, Sub};
use crate::properties::ledger::{Entry, entries_in};
use crate::properties::span::Span;

#[derive(Clone, Debug)]
pub struct Grant {
    pub entry: Entry,
    pub reused: bool,
    /// The first day on which it has run out. In quarantine, the first on which it is free.
    ends: Option<i64>,
    /// A checkout that reads the second account has set its end.
    knows_lab: bool,
    /// A run has seen something on it after its end.
    was_overdue: bool,
}

#[derive(Default)]
pub struct Memory {
    ledger: Vec<Entry>,
    grants: Vec<Grant>,
    quarantine: Vec<Grant>,
    renames: Renames,
    /// As the runs that are being judged found it, and as they leave it.
    published: [Published; 2],
    /// By the id of each subnet that subnetctl made, the last entry that had it.
    subnets: BTreeMap<String, Entry>,
}

fn terms_of(lease: &str) -> Option<(i64, i64)> {
    let terms = TERMS.into_iter().find(|(name, ..)| lease.starts_with(&format!("{name}/")));
    terms.map(|(_, ttl, quarantine)| (ttl, quarantine))
}

/// Whether `later` is for the same claim as `earlier`, by its name or by a former one.
pub fn is_same_claim(earlier: &Entry, later: &Entry, run: &Run) -> bool {
    let claim = run.checkout.claims.get(&later.claim).filter(|_| later.scope == run.checkout.scope);
    earlier.scope == later.scope
        && (earlier.claim == later.claim
            || claim.is_some_and(|claim| claim.previously.contains(&earlier.claim)))
}

fn stands(entry: &Entry, estate: &Estate) -> bool {
    let mut subnets = entry.network_id.iter().flat_map(|id| estate.subnets_of(id));
    subnets.any(|subnet| !subnet.by_hand && subnet.ranges[0] == entry.ranges[0])
}

impl Memory {
    pub fn ledger(&self) -> Vec<Entry> {
        self.ledger.clone()
    }

    /// Of two runs that race, neither need know what the other publishes.
    pub fn begin_step(&mut self) {
        self.published[0] = self.published[1].clone();
    }

    pub fn forget_what_is_gone(&mut self, estate: &Estate) {
        self.subnets.retain(|id, _| estate.subnets.iter().any(|subnet| subnet.id == *id));
    }

    pub fn follow(&mut self, written: &Written, run: &Run, today: i64) -> Property {
        match &written.effect {
            Effect::Published => {
                self.published[1].note(run, &written.estate, today);
                Ok(())
            }
            Effect::Ledger(bytes) => {
                self.published[1].follow_ledger(bytes);
                let mut after = entries_in(bytes);
                after.iter_mut().for_each(|entry| entry.identity = self.identity_of(entry, run));
                self.follow_ledger(&after, &written.estate, run, today)
            }
            Effect::Created(subnet) => self.check_created(subnet, &written.estate, run),
            Effect::Tagged(_) => Ok(()),
        }
    }

    fn identity_of(&self, entry: &Entry, run: &Run) -> String {
        let range = entry.ranges[0];
        let earlier =
            self.ledger.iter().filter(|it| is_same_claim(it, entry, run) && it.ranges[0] == range);
        match earlier.max_by_key(|it| it.claim == entry.claim) {
            Some(earlier) => earlier.identity.clone(),
            None => format!("{}-{}-{range:?}", entry.marker(), entry.holder()),
        }
    }

    fn follow_ledger(
        &mut self,
        after: &[Entry],
        estate: &Estate,
        run: &Run,
        today: i64,
    ) -> Property {
        let before = std::mem::replace(&mut self.ledger, after.into());
        self.quarantine.retain(|resting| resting.ends > Some(today));
        let (mut grants, mut gone): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.grants).into_iter().partition(|it| after.contains(&it.entry));
        let changed = Vec::from_iter(after.iter().filter(|entry| !before.contains(entry)));
        let mut touched = changed.iter().copied().chain(gone.iter().map(|grant| &grant.entry));
        if let Some(entry) = touched.find(|entry| entry.scope != run.checkout.scope) {
            return Err(format!("another scope's entry was changed: {entry:?}"));
        }
        let is_its = |entry: &Entry| run.terraform.as_ref().is_some_and(|it| it.has(entry));
        let mut earlier = gone.iter().map(|grant| &grant.entry);
        if let Some(entry) = earlier.find(|it| !it.terraform.is_null() && !is_its(it)) {
            return Err(format!("Terraform's entry was changed by another: {entry:?}"));
        }
        let mut new_ranges = Vec::new();
        for &entry in &changed {
            let continues = |it: &Grant| {
                is_same_claim(&it.entry, entry, run) && it.entry.ranges[0] == entry.ranges[0]
            };
            let earlier = gone.iter().position(continues).map(|at| gone.remove(at));
            let has_stayed = |it: &&Grant| {
                !entry.is_subnet()
                    || entry.parent.is_some()
                    || it
                        .entry
                        .network_id
                        .as_ref()
                        .is_none_or(|id| entry.network_id.as_ref() == Some(id))
            };
            let had = earlier.iter().filter(has_stayed).flat_map(|it| it.entry.ranges.clone());
            let had = Vec::from_iter(had);
            let new = entry.ranges.iter().filter(|range| !had.contains(range));
            // It can grow in a reservation that the same write releases.
            let parent =
                entry.parent.clone().or(earlier.as_ref().and_then(|it| it.entry.parent.clone()));
            new_ranges
                .extend(new.map(|range| (grants.len(), parent.clone(), *range, earlier.is_some())));
            grants.push(renewed(earlier, entry, run, today)?);
        }
        for grant in gone {
            check_may_go(&grant, [&before, after], &self.published, estate, run, today)?;
            self.quarantine.extend(resting(grant, estate, run, today));
        }
        self.grants = grants;
        let neighbours = Neighbours {
            grants: &self.grants,
            quarantine: &self.quarantine,
            after,
            estate,
            run,
            published: &self.published,
            today,
        };
        for (at, parent, range, is_returning) in new_ranges {
            let mut grant = self.grants[at].clone();
            grant.entry.parent = parent;
            neighbours.check_clear(&grant, range, is_returning, &self.renames)?;
        }
        for entry in changed {
            self.quarantine.retain(|it| {
                it.entry.scope != entry.scope
                    || it.entry.ranges != entry.ranges
                    || it.entry.network_id != entry.network_id
            });
            self.subnets.extend(
                entry
                    .subnet_id
                    .clone()
                    .filter(|_| stands(entry, estate))
                    .map(|id| (id, entry.clone())),
            );
        }
        check_shape(after, estate)?;
        self.renames.follow(&before, after, run)
    }

    /// An owner has one subnet in each zone of a network, so long as any name leads to the first.
    fn check_created(&mut self, subnet: &Sub, estate: &Estate, run: &Run) -> Property {
        let name = subnet.marker().unwrap().split_once('/').unwrap().1;
        let (claim, scope) = (&run.checkout.claims[name], &run.checkout.scope);
        let goes_by = |other: &str| other == name || claim.previously.iter().any(|it| it == other);
        for other in estate
            .subnets_of(&subnet.network)
            .filter(|it| !it.by_hand && it.zone_id == subnet.zone_id)
        {
            let (marked_scope, marked) = other.marker().unwrap().split_once('/').unwrap();
            let last = self.subnets.get(&other.id);
            let is_taken_over = marked != name && run.checkout.claims.contains_key(marked);
            let is_own = match last {
                Some(last) => {
                    last.holder() == claim.owner && (goes_by(&last.claim) || goes_by(marked))
                }
                None => goes_by(marked),
            };
            if marked_scope == scope && is_own && !is_taken_over {
                return Err(format!("a second subnet: {subnet:?} beside {other:?}"));
            }
        }
        let ledger = self.ledger();
        let entry = ledger
            .iter()
            .find(|it| it.scope == *scope && it.claim == name && it.ranges[0] == subnet.ranges[0]);
        let (Some(entry), Some(network)) = (entry, estate.network(&subnet.network)) else {
            return Ok(());
        };
        self.subnets.insert(subnet.id.clone(), entry.clone());
        let root = entry.root_in(&ledger);
        let is_anothers = ledger.iter().any(|it| it != root && it.has_become(network));
        if claim.parent.is_some() && root.is_network() && is_anothers && !root.has_become(network) {
            return Err(format!("a subnet in another claim's network: {subnet:?}"));
        }
        Ok(())
    }

    /// After a run that ended well and had no other beside it.
    pub fn note_success(&mut self, run: &Run, estate: &Estate, today: i64) -> Property {
        let (ledger, scope) = (self.ledger(), &run.checkout.scope);
        let sees_all = estate.outages.is_empty() && run.checkout.reads(LAB);
        let looks = run.give_back.is_none()
            && run.terraform.is_none()
            && run.target.is_none()
            && run.saved.is_none();
        let mut is_held = false;
        for grant in self.grants.iter_mut().filter(|it| it.entry.scope == *scope) {
            let (entry, has_ended) = (&grant.entry, grant.ends.is_some_and(|ends| ends <= today));
            is_held |= !has_ended
                && entry.is_lease()
                && [&run.take, &run.give_back].contains(&&entry.lease_name());
            let is_built = !entry.built_in(entry.ranges[0], &ledger, estate).is_empty();
            grant.was_overdue |= sees_all && looks && has_ended && is_built;
        }
        if is_held == run.take.is_some() {
            Ok(())
        } else {
            Err(format!("the lease is held: {is_held}"))
        }
    }
}

/// The grant for an entry that a run has written. It never ends sooner than it was promised to.
fn renewed(earlier: Option<Grant>, entry: &Entry, run: &Run, today: i64) -> Result<Grant, String> {
    let ends = match terms_of(&entry.claim) {
        Some((ttl, _)) => Some(today + ttl),
        None if run.terraform.is_some() => None,
        None => run.checkout.claims.get(&entry.claim).and_then(|it| it.last_day).map(|day| day + 1),
    };
    let (reused, knows_lab) =
        (run.checkout.reuses(entry.pool_drawn_from()), run.checkout.reads(LAB));
    let new = Grant { entry: entry.clone(), reused, ends, knows_lab, was_overdue: false };
    let Some(old) = earlier else { return Ok(new) };
    let is_guarded = old.entry.is_promised() && !run.allow_release;
    if is_guarded && !old.entry.ranges.iter().all(|range| entry.ranges.contains(range)) {
        return Err(format!("a promised range was dropped: {old:?}"));
    }
    if is_guarded && old.entry.mode == "allocate" && entry.mode != "allocate" {
        return Err(format!("it is no longer Terraform's: {old:?}"));
    }
    // A subnet that grows takes its new ranges by its pool's present terms.
    let reused = old.reused || (reused && entry.is_subnet());
    if (&old.entry.expires, &old.entry.lease) == (&entry.expires, &entry.lease) {
        return Ok(Grant { entry: new.entry, reused, ..old });
    }
    if is_guarded && ends.unwrap_or(i64::MAX) < old.ends.unwrap_or(i64::MAX) {
        return Err(format!("it ends sooner: {old:?}"));
    }
    Ok(Grant { reused, knows_lab: knows_lab || (old.knows_lab && old.ends.is_some()), ..new })
}

/// An allocation never moves, and is freed only on request or once it has run out unused.
fn check_may_go(
    grant: &Grant,
    [before, after]: [&[Entry]; 2],
    published: &[Published; 2],
    estate: &Estate,
    run: &Run,
    today: i64,
) -> Property {
    let entry = &grant.entry;
    let built = entry.built_in(entry.ranges[0], before, estate);
    let is_beaten = entry.mode == "create" && run.accident.is_some() && !built.is_empty();
    // Nobody has what subnetctl has yet to create, or made and someone deleted.
    if !stands(entry, estate) && (!entry.is_promised() || is_beaten) {
        return Ok(());
    }
    let can_be_known = |account: &str| grant.knows_lab || run.checkout.reads(account);
    let is_seen = |it: &&Net| can_be_known(&it.account) || published[0].shows(it, today);
    let last_look = if run.checkout.is_team() { published[1].last_read(AWS) } else { Some(today) };
    let has_run_out = grant.ends.is_some() && grant.ends <= last_look && !built.iter().any(is_seen);
    let is_heir = |it: &Entry| it.claim == entry.claim || it.holder() == entry.holder();
    let has_moved = after
        .iter()
        .filter(|it| !before.contains(it))
        .any(|it| is_same_claim(entry, it, run) && is_heir(it) && it.zone_id == entry.zone_id);
    let has_lost_its_place = entry.network_id.is_some() && entry.homes(before, estate).is_empty();
    if has_moved && !has_run_out && !(has_lost_its_place && run.allow_release) {
        return Err(format!("it moved: {grant:?}"));
    }
    let is_wanted = run.checkout.claims.get(&entry.claim).is_some_and(|claim| {
        let zone = entry.zone_id.as_ref().map_or("", |id| &id[id.len() - 1..]);
        let has_zone = claim.zones.contains(zone) && claim.zones.is_empty() == zone.is_empty();
        has_zone && claim.last_day.is_none_or(|day| day >= today) && run.saved.is_none()
    });
    let is_asked_for = match entry.is_lease() {
        _ if let Some(resource) = &run.terraform => resource.drops(entry),
        true => run.give_back == entry.lease_name(),
        false => (run.allow_release || !entry.is_promised()) && (has_moved || !is_wanted),
    };
    if is_asked_for || has_run_out {
        Ok(())
    } else {
        Err(format!("it was freed while it was live: {grant:?}"))
    }
}

/// A range rests from the last day on which it can have been in use.
fn resting(grant: Grant, estate: &Estate, run: &Run, today: i64) -> Option<Grant> {
    let has_lapsed = grant.entry.is_lease() && run.give_back.is_none() && !grant.was_overdue;
    let since = grant.ends.filter(|_| has_lapsed).unwrap_or(today);
    let until = since + terms_of(&grant.entry.claim).map_or(QUARANTINE, |(_, days)| days);
    let was_used = grant.entry.mode == "allocate"
        || grant.entry.network_id.is_none()
        || stands(&grant.entry, estate);
    (was_used && until > today).then_some(Grant { ends: Some(until), ..grant })
}

fn check_shape(ledger: &[Entry], estate: &Estate) -> Property {
    let home = |entry: &Entry| entry.network_id.as_ref().and_then(|id| estate.network(id));
    for entry in ledger {
        if entry.parent.is_some() && entry.parent_in(ledger).is_none() {
            return Err(format!("its parent went from under it: {entry:?}"));
        }
        let (block, root) = (Span::parse("fd00:6::/59"), entry.root_in(ledger));
        let holds = |it: &Entry, range| {
            !it.is_subnet() && it.root_in(ledger) == root && it.ranges[0].holds(range)
        };
        let mut carved =
            entry.ranges.iter().filter(|it| block.holds(**it) && entry.parent.is_some());
        if carved.any(|range| !ledger.iter().any(|it| holds(it, *range))) {
            return Err(format!("its IPv6 block went from under it: {entry:?}"));
        }
        let mut siblings = ledger.iter().filter(|other| other.marker() == entry.marker());
        if siblings.any(|other| home(entry).zip(home(other)).is_some_and(|(a, b)| a != b)) {
            return Err(format!("a claim is in two networks: {entry:?}"));
        }
    }
    Ok(())
}
