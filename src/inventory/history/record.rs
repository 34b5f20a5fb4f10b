//! Adds a read to the log, and forgets what is too old.

use std::collections::{BTreeMap, HashSet};

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use subnetctl_core::{CloudSettings, Listing, Tags};

use super::{
    Attributes, ChangeLog, OwnerLabels, Presence, Record, ResourceKind, Timeline, Version,
};
use crate::inventory::Reading;

const KEPT: SignedDuration = SignedDuration::from_hours(400 * 24);

impl ChangeLog {
    /// A read that failed adds nothing, and neither does one that a later read has overtaken.
    pub fn record(&mut self, reading: &Reading, cloud: &CloudSettings) {
        let Some(read_at) = reading.state.synced_at else { return };
        if !reading.state.is_ok() {
            return;
        }
        match self.position(&reading.state.target) {
            Ok(at) if self.timelines[at].last_read > read_at => {}
            Ok(at) => {
                let timeline = &mut self.timelines[at];
                let previous = timeline.last_read;
                timeline.extend(reading, cloud, Some(previous), read_at);
            }
            Err(at) => {
                let mut timeline = Timeline {
                    target: reading.state.target.clone(),
                    known_since: read_at,
                    last_read: read_at,
                    unlisted_ranges: Vec::new(),
                    resources: BTreeMap::new(),
                };
                timeline.extend(reading, cloud, None, read_at);
                self.timelines.insert(at, timeline);
            }
        }
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        let Ok(horizon) = Timestamp::from_second(now.as_second() - KEPT.as_secs()) else { return };
        self.timelines.retain(|timeline| timeline.last_read >= horizon);
        for timeline in &mut self.timelines {
            timeline.known_since = timeline.known_since.max(horizon);
            timeline.resources.retain(|_, record| {
                record.forget_before(horizon);
                !record.versions.is_empty()
            });
        }
    }
}

impl Timeline {
    fn extend(
        &mut self,
        reading: &Reading,
        cloud: &CloudSettings,
        previous: Option<Timestamp>,
        read_at: Timestamp,
    ) {
        let mut listed = HashSet::new();
        for (id, kind, facts) in rows(&reading.listing, cloud) {
            listed.insert(id);
            // What an edit of the scope's regions brings into view is not new.
            let after = if is_among(&facts, &self.unlisted_ranges) { None } else { previous };
            let new = || Record { kind, versions: Vec::new(), tags_last_read: None };
            self.resources.entry(id.to_owned()).or_insert_with(new).see(facts, after, read_at);
        }
        for (id, record) in &mut self.resources {
            if !listed.contains(id.as_str())
                && let Some(facts) = record.current()
            {
                let is_unlisted = is_among(facts, &reading.unlisted_ranges);
                let state = if is_unlisted { Presence::LeftScope } else { Presence::Removed };
                record.versions.push(Version { after: previous, seen_at: read_at, state });
                record.tags_last_read = None;
            }
        }
        self.last_read = read_at;
        self.unlisted_ranges.clone_from(&reading.unlisted_ranges);
    }
}

impl Record {
    fn see(&mut self, mut facts: Attributes, mut after: Option<Timestamp>, read_at: Timestamp) {
        let last_labels = self.current().and_then(|last| last.labels.clone());
        if facts.labels.is_none() && last_labels.is_some() {
            // Tags that cannot be read have not been removed.
            facts.labels = last_labels;
            self.tags_last_read = self.tags_last_read.or(after);
        } else if let Some(tags_last_read) = self.tags_last_read.take()
            && facts.labels != last_labels
        {
            after = Some(tags_last_read);
        }
        if self.current() != Some(&facts) {
            let state = Presence::Present(Box::new(facts));
            self.versions.push(Version { after, seen_at: read_at, state });
        }
    }

    /// Keeps the version that held at the horizon, but not how it came about.
    fn forget_before(&mut self, horizon: Timestamp) {
        let mut old = self.versions.partition_point(|version| version.seen_at < horizon);
        if let Some(last) = self.versions[..old].last_mut()
            && last.facts().is_some()
        {
            last.after = None;
            old -= 1;
        }
        self.versions.drain(..old);
    }
}

fn is_among(facts: &Attributes, ranges: &[IpNet]) -> bool {
    !facts.cidrs.is_empty() && facts.cidrs.iter().all(|range| ranges.contains(range))
}

fn rows<'a>(
    listing: &'a Listing,
    cloud: &'a CloudSettings,
) -> impl Iterator<Item = (&'a str, ResourceKind, Attributes)> {
    let networks = listing.networks.iter().map(move |row| {
        let facts = Attributes {
            account: row.account.clone(),
            region: row.region.clone(),
            network_id: row.id.clone(),
            name: row.name.clone(),
            cidrs: sorted(&row.cidrs),
            labels: row.tags.as_ref().map(|tags| labels(tags, cloud)),
        };
        (row.id.as_str(), ResourceKind::Network, facts)
    });
    let subnets = listing.subnets.iter().map(move |row| {
        let facts = Attributes {
            account: row.account.clone(),
            region: row.region.clone(),
            network_id: row.network_id.clone(),
            name: row.name.clone(),
            cidrs: sorted(&row.cidrs),
            labels: row.tags.as_ref().map(|tags| labels(tags, cloud)),
        };
        (row.id.as_str(), ResourceKind::Subnet, facts)
    });
    networks.chain(subnets)
}

fn labels(tags: &Tags, cloud: &CloudSettings) -> OwnerLabels {
    let value = |keys: &[String]| cloud.first_value(tags, keys).map(str::to_owned);
    let keys = &cloud.tag_keys;
    OwnerLabels { owner: value(&keys.owner), env: value(&keys.env), tier: value(&keys.tier) }
}

fn sorted(ranges: &[IpNet]) -> Vec<IpNet> {
    let mut ranges = ranges.to_vec();
    ranges.sort();
    ranges
}
