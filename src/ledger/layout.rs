//! A reserved network with all that is carved from it, as the lists that a Terraform module takes.
//!
//! A module builds each subnet under its index in a list, so an entry that moves within a list is
//! destroyed and built again. The order therefore comes from the ledger, and only a plan changes it.

use std::collections::{BTreeMap, HashMap, HashSet};

use subnetctl_core::cidr;

use super::Entry;

/// A tier's name, or none for the further ranges, and an index in that list.
type Place<'a> = (Option<&'a str>, usize);

pub struct Layout<'a> {
    /// The reservation that the rest is carved from, or extends.
    pub first: &'a Entry,
    pub further: Vec<&'a Entry>,
    pub ipv6_block: Option<&'a Entry>,
    /// One entry in each zone, in the order of the lists.
    pub zones: Vec<&'a Entry>,
    /// By name. A list has a hole for each zone that it skips, and ends with its last subnet.
    pub tiers: BTreeMap<&'a str, Vec<Option<&'a Entry>>>,
    /// Two zones have one place, as they do until a zone that was dropped is released.
    pub is_unsettled: bool,
}

impl<'a> Layout<'a> {
    /// By claim, each reservation among one scope's entries that extends none of the others.
    pub fn all(entries: impl IntoIterator<Item = &'a Entry>) -> BTreeMap<&'a str, Self> {
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| &entry.key);
        let reservations = entries.iter().copied().filter(|entry| !entry.is_subnet());
        let by_name =
            HashMap::<_, _>::from_iter(reservations.clone().map(|it| (&*it.key.claim, it)));
        // A lease in a claim's network is its holder's to build.
        let parent_of = |entry: &&'a Entry| {
            // The IPv6 block of a further range names the network, which need not be among these.
            let beside = || {
                let whole = entry.key.claim.strip_suffix("-ipv6").filter(|_| is_ipv6(entry))?;
                by_name.get(whole).filter(|it| !it.is_first_range() && !entry.is_first_range())
            };
            let parent = *entry.parent().and_then(|it| by_name.get(&*it.name)).or_else(beside)?;
            (parent.lease().is_some() == entry.lease().is_some()).then_some(parent)
        };
        let mut members = HashMap::<_, Vec<_>>::new();
        for &entry in &entries {
            if let Some(first) = std::iter::successors(parent_of(&entry), parent_of).take(2).last()
            {
                members.entry(&first.key.claim).or_default().push(entry);
            }
        }
        let layout = |first: &'a Entry| {
            let members = members.remove(&first.key.claim).unwrap_or_default();
            (first.key.claim.as_str(), Self::new(first, &members))
        };
        let is_first = |entry: &&'a Entry| {
            entry.is_first_range() || (parent_of(entry).is_none() && !is_ipv6(entry))
        };
        reservations.filter(is_first).map(layout).collect()
    }

    /// For a claim that is for subnets itself.
    pub fn of_subnets(claim: &[&'a Entry]) -> Option<Self> {
        Some(Self::new(claim.first()?, claim))
    }

    /// `members` are in the order of their keys.
    fn new(first: &'a Entry, members: &[&'a Entry]) -> Self {
        let (subnets, mut ranges): (Vec<&Entry>, Vec<_>) =
            members.iter().partition(|entry| entry.is_subnet());
        ranges.sort_by_key(|entry| (entry.position, entry.ranges.cidr));
        let ipv6_at = ranges.iter().position(|entry| is_ipv6(entry));
        let ipv6_block = ipv6_at.map(|at| ranges.remove(at));
        let mut claims = Vec::from_iter(subnets.chunk_by(|a, b| a.key.claim == b.key.claim));

        let mut placed = Vec::from_iter(claims.iter().flat_map(|claim| positions(claim)));
        placed.retain(|(_, entry)| entry.zone().is_some());
        placed.sort_by_key(|(position, entry)| (*position, entry.ranges.cidr));
        let pairs = placed.array_windows();
        let is_unsettled = pairs.into_iter().any(|[a, b]| a.0 == b.0 && a.1.zone() != b.1.zone());
        let mut seen = HashSet::new();
        let zones = placed.into_iter().map(|(_, entry)| entry);
        let zones = Vec::from_iter(zones.filter(|entry| seen.insert(entry.zone())));

        // What is carved from an earlier range has the first choice of names.
        claims.sort_by_key(|claim| {
            ranges.iter().position(|it| claim[0].parent() == Some(it.key.claim_id()))
        });
        let mut tiers = BTreeMap::new();
        for claim in claims {
            let in_zone = |zone: &&Entry| claim.iter().copied().find(|it| it.zone() == zone.zone());
            let mut list = Vec::from_iter(zones.iter().map(in_zone));
            list.truncate(list.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
            list.extend(claim.iter().copied().filter(|it| it.zone().is_none()).map(Some));
            let own = claim[0].key.claim.as_str();
            let is_free = |name: &&str| {
                !tiers.contains_key(name) && subnets.iter().all(|it| it.key.claim != *name)
            };
            let parent = claim[0].parent().map(|parent| parent.name).unwrap_or_default();
            let short = [&parent, &first.key.claim].map(|it| own.strip_prefix(it));
            let mut short = short.into_iter().filter_map(|rest| rest?.strip_prefix(['-', '/']));
            tiers.insert(short.find(is_free).unwrap_or(own), list);
        }
        Self { first, further: ranges, ipv6_block, zones, tiers, is_unsettled }
    }

    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        let subnets = self.tiers.values().flatten().flatten();
        [&self.first]
            .into_iter()
            .chain(&self.further)
            .chain(&self.ipv6_block)
            .chain(subnets)
            .copied()
    }

    /// What has another place in `later`, or another entry in its own.
    pub fn displaced_in(&self, later: &Layout<'_>) -> Vec<&'a Entry> {
        let (before, after) = (self.places(), later.places());
        let holders = HashMap::<_, _>::from_iter(after.iter().map(|(at, it)| (at, it.ranges.cidr)));
        let places = HashMap::<_, _>::from_iter(
            after.iter().map(|(at, it)| ((it.is_subnet(), it.ranges.cidr), at)),
        );
        let is_displaced = |(at, entry): &&(Place<'_>, &Entry)| {
            let range = entry.ranges.cidr;
            // A list that has only been renamed is for Terraform's code to follow.
            let has_moved =
                places.get(&(entry.is_subnet(), range)).is_some_and(|now| now.1 != at.1);
            has_moved || holders.get(at).is_some_and(|now| *now != range)
        };
        before.iter().filter(is_displaced).map(|(_, entry)| *entry).collect()
    }

    fn places(&self) -> Vec<(Place<'a>, &'a Entry)> {
        let further = self.further.iter().enumerate().map(|(at, entry)| ((None, at), *entry));
        let mut places = Vec::from_iter(further);
        for (name, list) in &self.tiers {
            let filled = list.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?)));
            places.extend(filled.map(|(at, entry)| ((Some(*name), at), entry)));
        }
        places
    }
}

/// The place of each of one claim's entries. Those from before the ledger recorded any were mostly
/// given their ranges in the order of their zones.
pub fn positions<'a>(claim: &[&'a Entry]) -> Vec<(usize, &'a Entry)> {
    let rank = |entry: &Entry| {
        claim
            .iter()
            .filter(|it| it.position.is_none() && it.ranges.cidr < entry.ranges.cidr)
            .count()
    };
    claim.iter().map(|&entry| (entry.position.unwrap_or_else(|| rank(entry)), entry)).collect()
}

fn is_ipv6(entry: &Entry) -> bool {
    !cidr::is_ipv4(&entry.ranges.cidr)
}
