//! What happened to an address or to a resource.

use std::cmp::Reverse;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Provider;

use super::{Attributes, ChangeLog, LoggedResource, Presence, Version};
use crate::inventory::matches::{MatchKind, Query};
use crate::support::calendar::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Removed,
    LeftScope,
    Changed,
    /// It was there already when the log first saw it.
    FirstSeen,
    Added,
}

#[derive(Debug, Serialize)]
pub struct LoggedChange<'a> {
    pub change: ChangeKind,
    #[serde(flatten)]
    pub window: Window,
    pub kind: MatchKind,
    pub id: &'a str,
    pub provider: Provider,
    /// As the change left it, or for one that is gone, as it was last seen.
    #[serde(flatten)]
    pub resource: Description<'a>,
    /// Only `Changed` has this.
    pub before: Option<Description<'a>>,
}

#[derive(Debug, Serialize)]
pub struct Description<'a> {
    pub name: Option<&'a str>,
    pub account: &'a str,
    pub region: &'a str,
    pub network_id: &'a str,
    pub cidrs: &'a [IpNet],
    pub owner: Option<&'a str>,
    pub env: Option<&'a str>,
    pub tier: Option<&'a str>,
    pub tags_known: bool,
}

impl<'a> From<&'a Attributes> for Description<'a> {
    fn from(facts: &'a Attributes) -> Self {
        let labels = facts.labels.as_ref();
        Self {
            name: facts.name.as_deref(),
            account: &facts.account,
            region: &facts.region,
            network_id: &facts.network_id,
            cidrs: &facts.cidrs,
            owner: labels.and_then(|labels| labels.owner.as_deref()),
            env: labels.and_then(|labels| labels.env.as_deref()),
            tier: labels.and_then(|labels| labels.tier.as_deref()),
            tags_known: labels.is_some(),
        }
    }
}

impl ChangeLog {
    /// Oldest first. A name brings the whole life of whatever had it, and an address only the
    /// time in which it was held.
    pub fn changes(&self, query: &Query) -> Vec<LoggedChange<'_>> {
        let mut changes: Vec<(Option<Timestamp>, LoggedChange<'_>)> = Vec::new();
        for resource in self.resources() {
            let versions = &resource.record.versions;
            let answers = |facts: &Attributes| resource.answers(query, facts);
            let is_named = matches!(query, Query::Name(_))
                && versions.iter().filter_map(Version::facts).any(answers);
            let first_seen = versions.first().map(|version| version.seen_at);
            let mut before: Option<&Attributes> = None;
            for version in versions {
                if is_named || before.is_some_and(answers) || version.facts().is_some_and(answers) {
                    changes.extend(
                        LoggedChange::new(resource, before, version).map(|it| (first_seen, it)),
                    );
                }
                before = version.facts();
            }
        }
        // Within one read the older resource comes first, so that it goes before its successor comes.
        changes.sort_by_key(|(first_seen, it)| {
            (it.window.latest, *first_seen, Reverse(it.kind), it.id)
        });
        changes.into_iter().map(|(_, change)| change).collect()
    }
}

impl<'a> LoggedChange<'a> {
    fn new(
        resource: LoggedResource<'a>,
        before: Option<&'a Attributes>,
        version: &'a Version,
    ) -> Option<Self> {
        let change = match (&version.state, before, version.after) {
            (Presence::Removed, ..) => ChangeKind::Removed,
            (Presence::LeftScope, ..) => ChangeKind::LeftScope,
            (Presence::Present(_), Some(_), _) => ChangeKind::Changed,
            (Presence::Present(_), None, Some(_)) => ChangeKind::Added,
            (Presence::Present(_), None, None) => ChangeKind::FirstSeen,
        };
        Some(Self {
            change,
            window: version.window(),
            kind: resource.kind(),
            id: resource.id,
            provider: resource.provider(),
            resource: version.facts().or(before)?.into(),
            before: version.facts().and(before).map(Description::from),
        })
    }
}
