//! All that could hold a range and was not read.

use std::collections::BTreeMap;
use std::ptr;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::Target;

use super::{Inventory, NetworkRow, RouteFailure, Source, TargetState};
use crate::support::text;

#[derive(Clone, Copy, Debug)]
pub enum Gap<'a> {
    /// One that could not be read, or whose publication is too old.
    Target(&'a TargetState),
    /// A published target that nobody has read since an entry expired, with that time.
    Outdated(&'a TargetState, Timestamp),
    /// All accounts, where an entry has expired and no scope has published any.
    Nowhere,
    /// What another scope sees, with why there is no publication to go by.
    Unpublished(&'a str, &'a str),
    /// An account, and perhaps a region of it, that the ledger knows of and that this scope file does not read.
    OutOfScope(&'a str, Option<&'a str>),
    /// Some of what takes space in a network.
    Contents(&'a NetworkRow),
    /// What a network is connected to.
    Peers(&'a NetworkRow),
    /// The hubs of an account.
    Hubs(&'a Target),
    /// The routes of a target's gateways.
    Routes(&'a Target, &'a RouteFailure),
    /// The routes of a transit gateway whose owner is outside the scope.
    Gateway(&'a str),
    /// Whether a route leads to the network that it overlaps, or to another place.
    Destination(IpNet, &'a Source),
    /// The ranges of a peer outside the scope.
    PeerRanges(&'a str),
    /// What lies behind a hub or a mesh, of which the cloud lists only a part.
    Spokes(&'a str),
    /// The file or IPAM of an `[[external]]` entry, with why it could not be read.
    Source(&'a Source, &'a str),
    /// The ledger, with why it could not be read.
    Ledger(&'a str),
}

impl Inventory {
    pub fn gaps(&self) -> Vec<Gap<'_>> {
        let unreadable = self.with_published().flat_map(Self::unreadable);
        let mut gaps = Vec::from_iter(unreadable.map(Gap::Target));
        gaps.extend(self.unpublished.iter().map(|(scope, why)| Gap::Unpublished(scope, why)));
        for network in self.all_networks().filter(|network| !network.stale) {
            gaps.extend(network.reserved_ranges.is_none().then_some(Gap::Contents(network)));
            gaps.extend(network.peers.is_none().then_some(Gap::Peers(network)));
            let is_only_named = |id: &&String| {
                network.reserved_ranges.is_some()
                    && !network.peer_ranges.contains_key(*id)
                    && !network.provider.rules().is_transit_hub(id)
                    && self.network(id).is_none()
            };
            let peers = network.peers.iter().flatten();
            gaps.extend(peers.filter(is_only_named).map(|id| Gap::PeerRanges(id)));
        }
        gaps.extend(self.unlisted_hubs.iter().map(Gap::Hubs));
        gaps.extend(self.unread_routes.iter().map(|(target, why)| Gap::Routes(target, why)));
        gaps.extend(self.hidden_hubs.keys().map(|id| Gap::Gateway(id)));
        gaps.extend(
            self.sources.iter().filter_map(|it| Some(Gap::Source(it, it.failure.as_ref()?))),
        );
        gaps
    }

    /// The scope that alone can close a gap, if that is not this one.
    pub fn publisher_of<'a>(&'a self, gap: Gap<'a>) -> Option<&'a str> {
        match gap {
            Gap::Unpublished(scope, _) => Some(scope),
            Gap::Target(state) | Gap::Outdated(state, _) => state.published_by.as_deref(),
            Gap::Contents(network) | Gap::Peers(network) => Some(&network.published.as_ref()?.0),
            Gap::Hubs(target) | Gap::Routes(target, _) if self.target(target).is_none() => {
                self.published.as_ref()?.target(target)?.published_by.as_deref()
            }
            _ => None,
        }
    }
}

impl Gap<'_> {
    /// Whether it is the very same gap of one inventory. Those that are rare never are.
    pub fn is(self, other: Self) -> bool {
        match (self, other) {
            (Self::Target(a), Self::Target(b)) => ptr::eq(a, b),
            (Self::Contents(a), Self::Contents(b)) | (Self::Peers(a), Self::Peers(b)) => {
                ptr::eq(a, b)
            }
            (Self::Hubs(a), Self::Hubs(b)) | (Self::Routes(a, _), Self::Routes(b, _)) => {
                ptr::eq(a, b)
            }
            (Self::Source(a, _), Self::Source(b, _)) => ptr::eq(a, b),
            (Self::Gateway(a), Self::Gateway(b))
            | (Self::PeerRanges(a), Self::PeerRanges(b))
            | (Self::Unpublished(a, _), Self::Unpublished(b, _)) => ptr::eq(a, b),
            _ => false,
        }
    }

    /// Whether a network or subnet of the scope's own could be in it.
    pub fn hides_resources(self) -> bool {
        matches!(self, Self::Target(_) | Self::Unpublished(..) | Self::Contents(_))
            || self.is_out_of_scope()
    }

    /// Whether nothing has failed, and this scope has merely not looked there.
    pub fn is_out_of_scope(&self) -> bool {
        matches!(self, Self::OutOfScope(..) | Self::Outdated(..) | Self::Nowhere)
    }

    /// What is unknown, and a sentence with `{}` in its place.
    fn wording(self) -> (String, String) {
        const HOLDS: &str = "could not be read, and could hold any range";
        const LEADS: &str = "could lead to any range";
        match self {
            Self::Target(state) if state.published_by.is_some() => {
                (state.label(), format!("{{}} could hold any range: {}", state.cause()))
            }
            Self::Outdated(state, expiry) => {
                (state.label(), format!("no read of {{}} has been published since {expiry}"))
            }
            Self::Nowhere => ("an account".into(), "no scope has published {}".into()),
            Self::Unpublished(scope, why) => {
                (scope.into(), format!("what the scope {{}} sees is unknown: {why}"))
            }
            Self::Target(state) => (state.label(), format!("{{}} {HOLDS}")),
            Self::OutOfScope(account, region) => {
                let place = Vec::from_iter([account].into_iter().chain(region)).join(" ");
                (place, "{} was not read, as it is not in this scope file".into())
            }
            Self::Contents(network) => (network.id.clone(), format!("a part of {{}} {HOLDS}")),
            Self::Peers(network) => (network.id.clone(), format!("the peers of {{}} {HOLDS}")),
            Self::Hubs(target) => (target.to_string(), format!("the hubs of {{}} {HOLDS}")),
            Self::Routes(target, RouteFailure::Failed(cause)) => (
                target.to_string(),
                format!("the routes of {{}} could not be read, and {LEADS}: {cause}"),
            ),
            Self::Routes(target, RouteFailure::Denied) => {
                (target.to_string(), format!("the routes of {{}} may not be read, and {LEADS}"))
            }
            Self::Routes(target, RouteFailure::NotAsked) => {
                (target.to_string(), format!("the routes of {{}} were not read, and {LEADS}"))
            }
            Self::Gateway(id) => (
                id.into(),
                format!("no account in the scope shows the routes of {{}}, which {LEADS}"),
            ),
            Self::Destination(route, gateway) => (
                format!("{route} of the routes of {}", gateway.name),
                "whether {} leads to the network that it overlaps or to another place is unknown"
                    .into(),
            ),
            Self::PeerRanges(id) => (id.into(), "the ranges of the peer {} are unknown".into()),
            Self::Spokes(id) => (
                id.into(),
                "{} may reach more: its spokes outside the scope, and the routes that it has \
                 learned, are not read"
                    .into(),
            ),
            Self::Source(source, cause) => {
                (source.name.clone(), format!("the ranges of {{}} are unknown: {cause}"))
            }
            Self::Ledger(cause) => ("reservations".into(), format!("{{}} are left out: {cause}")),
        }
    }

    /// A sentence for each kind of gap, however many of that kind there are.
    pub fn sentences(gaps: &[Self]) -> Vec<String> {
        let mut kinds = BTreeMap::<_, (usize, Vec<_>)>::new();
        for (at, gap) in gaps.iter().enumerate() {
            let (subject, sentence) = gap.wording();
            kinds.entry(sentence).or_insert((at, Vec::new())).1.push(subject);
        }
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, (first, _))| *first);
        let fill = |(sentence, (_, subjects)): (String, (usize, Vec<String>))| {
            sentence.replacen("{}", &text::some_of(subjects), 1)
        };
        kinds.into_iter().map(fill).collect()
    }

    /// The gaps in words, if there are any.
    pub fn doubt(gaps: &[Self]) -> Option<String> {
        (!gaps.is_empty()).then(|| Self::describe(gaps))
    }

    pub fn describe(gaps: &[Self]) -> String {
        let mut sentences = Self::sentences(gaps);
        if sentences.len() > MOST_SENTENCES {
            let more = sentences.split_off(MOST_SENTENCES).len();
            sentences.push(format!("`subnetctl check` names {more} more"));
        }
        sentences.join("; ")
    }
}

const MOST_SENTENCES: usize = 5;
