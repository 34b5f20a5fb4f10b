//! The rule of what a new range keeps clear of, in its most naive form, over what is really there.

use super::memory::{Grant, is_same_claim};
use super::names::Renames;
use super::published::Published;
use super::steps::Run;
use crate::properties::Property;
use crate::properties::checkout::{Claim, Feature};
use crate::properties::estate::{AWS, Estate, GOOGLE, LAB, Net, Outage, Remote};
use crate::properties::ledger::Entry;
use crate::properties::span::Span;

/// All that is there just after a write of the ledger.
pub struct Neighbours<'a> {
    pub grants: &'a [Grant],
    pub quarantine: &'a [Grant],
    pub after: &'a [Entry],
    pub estate: &'a Estate,
    pub run: &'a Run,
    /// Before this step, and so far.
    pub published: &'a [Published; 2],
    pub today: i64,
}

impl Neighbours<'_> {
    /// `is_returning` if the claim had the range in a network that has been built again.
    pub fn check_clear(
        &self,
        new: &Grant,
        range: Span,
        is_returning: bool,
        renames: &Renames,
    ) -> Property {
        let entry = &new.entry;
        let claim = self.run.checkout.claims.get(&entry.claim);
        let is_own = |other: &Entry| {
            is_same_claim(other, entry, self.run) || renames.leads_to(&other.marker(), entry, claim)
        };
        let was_own = |it: &Grant| is_own(&it.entry) && it.entry.ranges.contains(&range);
        let is_known = is_returning
            || self.run.held.contains(&range)
            || self.quarantine.iter().any(was_own)
            || claim.is_some_and(|claim| claim.pins().any(|pin| pin == range));
        let live = self.others(entry);
        let mut others = Vec::from_iter(live);
        let mut taken = Vec::new();
        // What is the claim's own and built is recorded as it is, whatever else lies on it.
        if !self.is_built_for(entry, range, is_known, claim, renames) {
            others.extend(self.quarantine.iter().filter(|it| !was_own(it)));
            if !self.run.checkout.is_team() {
                taken = [self.in_clouds(new), self.outside(new, range, claim)].concat();
            } else if self.published[1].last_read(AWS) < Some(self.today - 1) {
                return Err(format!("given on a publication that is too old: {entry:?}"));
            } else {
                taken.extend(&self.run.checkout.externals);
            }
            if entry.pool_drawn_from().is_some() && !new.reused {
                taken.extend(self.published[0].in_clouds(self.estate, self.today));
                // Another scope's entry on a range that the claim had all along describes that.
                let has_had_it = is_returning || self.quarantine.iter().any(was_own);
                let declared = self.published[0].declared(self.today).into_iter();
                taken.extend(declared.filter(|it| !has_had_it || *it != range));
            }
            // A row on a range that the claim had all along describes that.
            taken.retain(|it| {
                !is_returning
                    || *it != range
                    || !self.estate.remote(Remote::Row).any(|row| row == range)
            });
            let pool = entry.pool_drawn_from().map(|name| self.run.checkout.pool(name));
            if pool.is_some_and(|blocks| !blocks.iter().any(|block| block.holds(range)))
                && range.is_ipv4()
            {
                return Err(format!("outside its pool: {range:?} of {entry:?}"));
            }
        } else {
            others.retain(|other| match entry.is_subnet() {
                true => other.entry.is_subnet() && other.entry.network_id == entry.network_id,
                false => !(other.entry.is_subnet() || other.reused || new.reused),
            });
        }
        others.retain(|other| self.excludes(new, range, other));
        taken.extend(others.iter().flat_map(|other| &other.entry.ranges));
        match taken.into_iter().find(|taken| taken.overlaps(range)) {
            Some(taken) => Err(format!("an overlap: {range:?} with {taken:?}, for {entry:?}")),
            None => Ok(()),
        }
    }

    fn others(&self, entry: &Entry) -> impl Iterator<Item = &Grant> {
        self.grants
            .iter()
            .filter(|it| (it.entry.marker(), &it.entry.zone_id) != (entry.marker(), &entry.zone_id))
    }

    /// Whether something has the range that a marker, a pin or the past shows to be the claim's.
    fn is_built_for(
        &self,
        entry: &Entry,
        range: Span,
        is_known: bool,
        claim: Option<&Claim>,
        renames: &Renames,
    ) -> bool {
        let is_own =
            |marker: Option<&String>| marker.is_some_and(|it| renames.leads_to(it, entry, claim));
        let has_child = |network: &Net| {
            let mut subnets =
                self.estate.subnets_of(&network.id).filter(|it| range.holds(it.ranges[0]));
            subnets.any(|it| it.marker().is_some_and(|marker| marker.starts_with(&entry.scope)))
        };
        if entry.is_subnet() {
            let homes = entry.homes(self.after, self.estate);
            let mut subnets = homes.iter().flat_map(|home| self.estate.subnets_of(&home.id));
            return subnets.any(|subnet| {
                let is_recorded =
                    entry.subnet_id.as_ref() == Some(&subnet.id) && subnet.ranges[0] != range;
                subnet.ranges.contains(&range)
                    && (is_known || is_recorded || is_own(subnet.marker()))
            });
        }
        self.estate.networks.iter().any(|network| {
            let mut subnets = self.estate.subnets_of(&network.id).flat_map(|it| &it.ranges);
            let has_it = network.ranges.contains(&range)
                || (network.account == GOOGLE && subnets.any(|it| range.holds(*it)));
            has_it && (is_known || is_own(network.marker.as_ref()) || has_child(network))
        })
    }

    /// Also a network that has a reservation's range and marker in another account than it names.
    fn homes(&self, entry: &Entry) -> Vec<&Net> {
        let mut homes = entry.homes(self.after, self.estate);
        if let Some(parent) =
            entry.parent_in(self.after).filter(|_| entry.network_id.is_none() && entry.is_subnet())
        {
            let is_marked = |it: &&Net| it.marker == Some(parent.marker()) && parent.has_become(it);
            homes.extend(self.estate.networks.iter().filter(is_marked));
        }
        homes
    }

    /// Whether a connection can be known to the checkout that runs.
    fn are_connected(&self, a: &Net, b: &Net) -> bool {
        let is_vouched_for =
            a.hub().is_some_and(|hub| hub.starts_with("tgw")) && self.trusts_stand_ins(b);
        self.estate.are_connected(a, b)
            && (!is_vouched_for || a.hub() == b.hub() || self.estate.peers(a).contains(&b))
    }

    fn trusts_stand_ins(&self, network: &Net) -> bool {
        let checkout = &self.run.checkout;
        checkout.has(Feature::StandIns)
            && !(self.estate.shows_routes() && checkout.reads(&network.account))
    }

    /// Whether a new range of `new` must keep clear of `other`.
    fn excludes(&self, new: &Grant, range: Span, other: &Grant) -> bool {
        let (entry, theirs) = (&new.entry, &other.entry);
        let is_child = |child: &Entry, parent: &Entry| {
            let named = Entry { claim: child.parent.clone().unwrap_or_default(), ..child.clone() };
            is_same_claim(&named, parent, self.run) || is_same_claim(parent, &named, self.run)
        };
        if (is_child(entry, theirs) && theirs.ranges[0].holds(range)) || is_child(theirs, entry) {
            return false;
        }
        let (homes, their_homes) = (entry.homes(self.after, self.estate), self.homes(theirs));
        let meet = |test: &dyn Fn(&Net, &Net) -> bool| {
            let mut read = their_homes.iter().filter(|it| self.run.checkout.reads(&it.account));
            read.any(|b| homes.iter().any(|a| test(a, b)))
        };
        let are_siblings = entry.parent.is_some()
            && ((&entry.scope, &entry.parent) == (&theirs.scope, &theirs.parent)
                || entry.root_in(self.after) == theirs.root_in(self.after));
        let takes_space = !theirs.is_subnet() || theirs.is_on_google();
        let is_unique = theirs.pool_drawn_from().is_some() && !other.reused;
        match entry.pool_drawn_from() {
            Some(_) if new.reused => {
                takes_space && (is_unique || meet(&|a, b| self.are_connected(a, b)))
            }
            Some(_) => takes_space,
            None if theirs.is_subnet() && are_siblings => true,
            None if theirs.is_subnet() && meet(&|a, b| self.estate.share_addresses(a, b)) => true,
            None => entry.is_on_google() && is_unique,
        }
    }

    fn in_clouds(&self, new: &Grant) -> Vec<Span> {
        let (estate, pool) = (self.estate, new.entry.pool_drawn_from());
        let homes = new.entry.homes(self.after, estate);
        let counts = |other: &&Net| match pool {
            Some(_) if new.reused => homes.iter().any(|home| self.are_connected(home, other)),
            Some(_) => true,
            None => homes.iter().any(|home| estate.share_addresses(home, other)),
        };
        let mut taken = Vec::new();
        let read = estate.networks.iter().filter(|it| self.run.checkout.reads(&it.account));
        for network in read.filter(counts) {
            taken.extend(estate.subnets_of(&network.id).flat_map(|it| &it.ranges));
            taken.extend(network.ranges.iter().filter(|_| pool.is_some()));
        }
        let reaches = |hub| {
            pool.is_some() && (!new.reused || homes.iter().any(|it| estate.reaches_hub(it, hub)))
        };
        if reaches("wan1") {
            taken.extend(estate.remote(Remote::Hub));
        }
        if reaches("tgw-1") && (estate.shows_routes() || !self.run.checkout.has(Feature::StandIns))
        {
            taken.extend(estate.remote(Remote::Vpc));
        }
        taken
    }

    /// One that covers all that was searched is a summary, except to a claim on a pool.
    fn outside(&self, new: &Grant, range: Span, claim: Option<&Claim>) -> Vec<Span> {
        let (entry, estate, checkout) = (&new.entry, self.estate, &self.run.checkout);
        let is_pooled = entry.pool_drawn_from().is_some();
        let mut outside = Vec::from_iter(checkout.externals.iter().copied());
        let must_know_all = is_pooled && !checkout.has(Feature::StandIns);
        if estate.shows_routes() || must_know_all {
            outside.extend(estate.remote(Remote::Site));
        }
        if !estate.is_down(AWS) || must_know_all {
            // A route into a network that may be connected only steers that network's traffic.
            let is_near = |it: &&Net| {
                ["prod", "edge"].contains(&&*it.name)
                    || (it.name == "lab" && estate.is_joined)
                    || estate.has(Outage::PeeringsDenied)
            };
            let near = Vec::from_iter(estate.networks.iter().filter(is_near));
            let leads_back = |route: &Span| {
                let subnets =
                    near.iter().flat_map(|it| estate.subnets_of(&it.id)).flat_map(|it| &it.ranges);
                near.iter().flat_map(|it| &it.ranges).chain(subnets).any(|it| it.holds(*route))
            };
            outside.extend(estate.remote(Remote::Appliance).filter(|route| !leads_back(route)));
        }
        // For an account that a scope does not read, a publication of the last day counts.
        let is_published = self.published[1].last_read(LAB) >= Some(self.today - 1);
        let leads_to_lab = checkout.reads(LAB) || (estate.is_joined && !is_published);
        if (checkout.reads(LAB) && !estate.is_down(LAB)) || (must_know_all && leads_to_lab) {
            outside.extend(estate.remote(Remote::LabSite));
        }
        if checkout.has(Feature::ReadsFile) {
            // A row with exactly the range of something of the scope's own describes that.
            let built = estate
                .networks
                .iter()
                .map(|it| &it.ranges)
                .chain(estate.subnets.iter().map(|it| &it.ranges));
            let granted = self.others(entry).chain(self.quarantine);
            let mut own =
                Vec::from_iter(built.chain(granted.map(|it| &it.entry.ranges)).flatten().copied());
            own.extend(estate.remote(Remote::Hub));
            outside.extend(estate.remote(Remote::Row).filter(|row| !own.contains(row)));
        }
        let pools = estate.remote(Remote::IpamPool).filter(|_| checkout.has(Feature::AsksIpam));
        let pools = Vec::from_iter(pools);
        outside.extend(&pools);
        let homes = entry.homes(self.after, estate);
        let mut searched = Vec::from_iter(homes.iter().flat_map(|network| network.ranges.clone()));
        searched.extend(entry.parent_in(self.after).map(|parent| parent.ranges[0]));
        searched.extend(claim.and_then(|claim| claim.within));
        searched.retain(|area| area.holds(range) && !is_pooled);
        outside.retain(|other| !searched.iter().any(|area| other.holds(*area)));
        // Another allocator's pool is no summary to what takes space of its own.
        if entry.is_on_google() && entry.parent.is_none() {
            outside.extend(pools);
        }
        outside
    }
}
