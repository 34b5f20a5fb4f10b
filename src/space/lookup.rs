//! Who holds an address, a range, an id or a name.

use std::cmp::{Ordering, Reverse};
use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::{Provider, RangeIndex, cidr};

use super::layer::LayerId;
use super::{Holder, Taken, promises};
use crate::formats::terraform::ManagedBy;
use crate::inventory::{Inventory, OwnerSource, Resource};
use crate::ledger::{Domain, Entry, Key};
use crate::scope::{Scope, Subject, resource_id};
use crate::support::calendar::Window;
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Subnet,
    Network,
    Hub,
    /// A network outside the scope that one in it is peered with.
    Peer,
    Reservation,
    Pool,
    External,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Subnet => "subnet",
            Self::Network => "network",
            Self::Hub => "hub",
            Self::Peer => "peer",
            Self::Reservation => "reservation",
            Self::Pool => "pool",
            Self::External => "external",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Match {
    pub kind: Kind,
    pub id: String,
    pub name: Option<String>,
    pub cidr: Option<IpNet>,
    pub owner: Option<String>,
    pub owner_source: Option<OwnerSource>,
    pub managed_by: Option<ManagedBy>,
    pub env: Option<String>,
    pub tier: Option<String>,
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub account_name: Option<String>,
    pub region: Option<String>,
    pub network_id: Option<String>,
    pub synced_at: Option<Timestamp>,
    pub stale: bool,
    pub quarantined_until: Option<Timestamp>,
    /// Only a match in the past has this.
    #[serde(flatten)]
    pub tenure: Option<Tenure>,
}

/// For how long a match was as it is shown.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tenure {
    /// The reads on both sides of the time that was asked for showed it.
    pub certain: bool,
    pub began: Window,
    pub ended: Option<Window>,
}

pub fn most_specific_first(a: &Match, b: &Match) -> Ordering {
    let place = |it: &Match| (Reverse(it.cidr.map(|cidr| cidr.prefix_len())), it.kind, it.cidr);
    place(a).cmp(&place(b)).then_with(|| (&a.id, &a.network_id).cmp(&(&b.id, &b.network_id)))
}

/// A query as it was written, and its matches with the most specific first.
pub struct Answer {
    pub query: String,
    pub matches: Vec<Match>,
}

impl Answer {
    /// The best match, and any that are as good, as where two networks use the same addresses.
    pub fn candidates(&self) -> Vec<&Match> {
        let subnet = self.matches.iter().find(|found| found.kind == Kind::Subnet);
        let Some(best) = subnet.or(self.matches.first()) else { return Vec::new() };
        // Pools and reservations nest, and the innermost says most.
        let nests = matches!(best.kind, Kind::Pool | Kind::Reservation | Kind::External);
        let is_rival = |it: &&Match| it.kind == best.kind && (!nests || it.cidr == best.cidr);
        // One resource matches once for each of its ranges.
        let mut seen = HashSet::new();
        let mut candidates = Vec::new();
        for found in self.matches.iter().filter(is_rival) {
            if seen.insert((&found.id, &found.network_id, found.tenure.map(|it| it.began.latest))) {
                candidates.push(found);
            }
        }
        candidates
    }
}

impl Match {
    pub fn new(kind: Kind, id: &str, cidr: Option<IpNet>) -> Self {
        Self {
            kind,
            id: id.into(),
            name: None,
            cidr,
            owner: None,
            owner_source: None,
            managed_by: None,
            env: None,
            tier: None,
            provider: None,
            account: None,
            account_name: None,
            region: None,
            network_id: None,
            synced_at: None,
            stale: false,
            quarantined_until: None,
            tenure: None,
        }
    }

    fn of_resource(resource: Resource<'_>, cidr: Option<IpNet>, inventory: &Inventory) -> Self {
        let kind = if let Resource::Subnet(_) = resource { Kind::Subnet } else { Kind::Network };
        Self {
            name: resource.name().map(Into::into),
            owner: resource.ownership().owner.clone(),
            owner_source: resource.ownership().owner_source,
            managed_by: resource.managed_by().cloned(),
            env: resource.ownership().env.clone(),
            tier: resource.ownership().tier.clone(),
            provider: Some(resource.provider()),
            account: Some(resource.account().into()),
            account_name: resource.account_name().map(Into::into),
            region: Some(resource.region().into()),
            network_id: Some(resource.network_id().into()),
            synced_at: inventory.target(&resource.target()).and_then(|state| state.synced_at),
            stale: resource.is_stale(),
            ..Self::new(kind, resource.id(), cidr)
        }
    }

    fn of_entry(
        entry: &Entry,
        cidr: IpNet,
        quarantined_until: Option<Timestamp>,
        scope: &Scope,
    ) -> Self {
        let location = entry.location();
        // Without an account, the tags are spelled for the scope's first cloud.
        let cloud = scope.cloud(location.provider.or(scope.providers().next()).unwrap_or_default());
        let tag = |keys: &[String]| cloud.first_value(&entry.tags, keys).map(str::to_owned);
        Self {
            name: Some(entry.name.clone()),
            owner: entry.owner.clone(),
            env: tag(&cloud.tag_keys.env),
            tier: tag(&cloud.tag_keys.tier),
            provider: location.provider,
            account: location.account,
            region: location.region,
            network_id: entry.network_id().map(Into::into),
            quarantined_until,
            ..Self::new(Kind::Reservation, &entry.key.claim_id().to_string(), Some(cidr))
        }
    }
}

pub enum Query {
    Range(IpNet),
    Name(String),
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::hinted(
                "a query is empty",
                "give an address, a range, an id or a name",
            ));
        }
        if let Ok(socket) = text.trim().trim_end_matches(',').parse::<SocketAddr>() {
            return Ok(Self::Range(socket.ip().into()));
        }
        let numeric = text.contains('.')
            && text.trim().chars().all(|c| c.is_ascii_digit() || "./".contains(c));
        match cidr::parse_range_or_address(text) {
            Ok(range) => Ok(Self::Range(range)),
            Err(error) if numeric || text.contains("::") => Err(Error::new(error)),
            Err(_) => Ok(Self::Name(resource_id(text))),
        }
    }

    /// For a query without a match. It cannot be refused sooner, because subnets do have names
    /// such as `10.0.1.0-private`.
    pub fn refuse_if_malformed(&self) -> Result<()> {
        let Self::Name(name) = self else { return Ok(()) };
        let is_number = |part: &&str| part.parse::<u32>().is_ok();
        let like_ipv4 = name.starts_with(|c: char| c.is_ascii_digit())
            && name.split('.').take(4).filter(is_number).count() >= 2;
        let like_ipv6 = name.matches(':').count() >= 2
            && name.chars().all(|c| c.is_ascii_hexdigit() || ":/[],".contains(c));
        if like_ipv4 || like_ipv6 {
            return Err(Error::hinted(
                format!("`{name}` is not an address or a range, and nothing has that name"),
                "write it as 10.20.3.17 or 10.20.0.0/16; `lookup --stdin` picks addresses out of text",
            ));
        }
        Ok(())
    }
}

/// Every holder of a range, wherever it holds it.
pub struct Lookup<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    holders: RangeIndex<Holder<'a>>,
    /// By claim in a reused pool whose entries name no network, the network that it is for.
    homes: HashMap<String, String>,
}

impl<'a> Taken<'a> {
    pub fn lookup(&self) -> Lookup<'a> {
        let inventory = self.inventory;
        let regional = inventory.networks.iter().filter(|it| !it.provider.rules().global_networks);
        let subnets = regional.map(|it| LayerId::Domain(Domain::SubnetsOf(it.id.clone())));
        let mut holders = RangeIndex::default();
        for id in subnets.chain([LayerId::Company, LayerId::Outside]) {
            for (range, holder) in self.build(&id).holders.iter() {
                holders.insert(range, *holder);
            }
        }
        // What has no network in the inventory is in none of those layers.
        for (entry, holder) in promises(self.ledger, self.now) {
            entry.ranges.iter().for_each(|range| holders.insert(range, holder));
        }
        for subnet in
            inventory.subnets.iter().filter(|it| inventory.network(&it.network_id).is_none())
        {
            let holder = Holder::Resource(Resource::Subnet(subnet));
            subnet.cidrs.iter().for_each(|range| holders.insert(*range, holder));
        }
        for (name, pool) in &self.scope.pools {
            pool.cidrs.iter().for_each(|range| holders.insert(*range, Holder::Pool(name)));
        }
        let reused = self.scope.pools.values().filter(|pool| pool.reused);
        let reused = Vec::from_iter(reused.flat_map(|pool| pool.cidrs.iter().copied()));
        let mut homes = HashMap::new();
        for entry in self.ledger.entries().filter(|entry| entry.network_id().is_none()) {
            if reused.iter().any(|range| range.contains(&entry.ranges.cidr)) {
                homes.insert(entry.key.claim_id().to_string(), self.home_of(entry));
            }
        }
        Lookup { scope: self.scope, inventory, holders, homes }
    }

    /// The id of an entry's network, or until that is built, of the claim that reserves it.
    fn home_of(&self, entry: &'a Entry) -> String {
        if let Some(network) = self.built().networks_of(entry).first() {
            return network.id.clone();
        }
        let ledger = self.ledger;
        let parent_of = |child: &Entry| {
            let parent = child.parent()?;
            ledger.get(&Key::new(&parent.scope, &parent.name, None))
        };
        // No entry is more than two steps from its network.
        let parent = parent_of(entry).unwrap_or(entry);
        parent_of(parent).unwrap_or(parent).key.claim_id().to_string()
    }
}

impl Lookup<'_> {
    /// The most specific first.
    pub fn find(&self, query: &Query) -> Vec<Match> {
        let mut matches: Vec<Match> = match query {
            Query::Range(range) => {
                self.holders.overlapping(*range).flat_map(|it| self.matches(it)).collect()
            }
            Query::Name(name) => self.by_name(name),
        };
        matches.sort_by(most_specific_first);
        matches.dedup_by(|a, b| most_specific_first(a, b).is_eq());
        matches
    }

    /// The holder, and a network without ranges if that is what it is in.
    fn matches(&self, (range, holder): (IpNet, &Holder<'_>)) -> impl Iterator<Item = Match> {
        let network = match holder {
            Holder::Resource(Resource::Subnet(subnet)) => {
                self.inventory.network(&subnet.network_id)
            }
            _ => None,
        };
        let network = network.filter(|network| network.cidrs.is_empty()).map(Resource::Network);
        let network = network.map(|network| Match::of_resource(network, None, self.inventory));
        self.match_of(range, holder).into_iter().chain(network)
    }

    fn match_of(&self, range: IpNet, holder: &Holder<'_>) -> Option<Match> {
        let of_resource = |resource| Match::of_resource(resource, Some(range), self.inventory);
        Some(match *holder {
            Holder::Resource(resource) => of_resource(resource),
            Holder::ReservedBy(network) if network.cidrs.iter().any(|it| it.contains(&range)) => {
                return None;
            }
            Holder::ReservedBy(network) => of_resource(Resource::Network(network)),
            Holder::Peer { id, seen_from } => {
                let is_hub = seen_from.provider.rules().is_transit_hub(id);
                let kind = if is_hub { Kind::Hub } else { Kind::Peer };
                let provider = Some(seen_from.provider);
                Match { provider, stale: seen_from.stale, ..Match::new(kind, id, Some(range)) }
            }
            Holder::Hub(hub) => Match {
                name: hub.name.clone(),
                provider: Some(hub.provider),
                account: Some(hub.account.clone()),
                region: Some(hub.region.clone()),
                ..Match::new(Kind::Hub, &hub.id, Some(range))
            },
            Holder::Entry(entry) => Match::of_entry(entry, range, None, self.scope),
            Holder::Quarantined(held) => {
                Match::of_entry(&held.entry, range, Some(held.until), self.scope)
            }
            Holder::Pool(name) => Match::new(Kind::Pool, name, Some(range)),
            Holder::Outside(source, outside) => Match {
                name: outside.description.clone(),
                provider: source.target.as_ref().map(|target| target.provider),
                account: source.target.as_ref().map(|target| target.account.clone()),
                region: source.target.as_ref().and_then(|target| target.region.clone()),
                synced_at: source.read_at,
                stale: source.is_stale,
                ..Match::new(Kind::External, &source.name, Some(range))
            },
            Holder::Unlisted => Match::new(Kind::Network, &holder.to_string(), Some(range)),
            Holder::Barred(_) | Holder::Planned(_) => return None,
        })
    }

    fn network_of(&self, found: &Match) -> Option<String> {
        found.network_id.as_ref().or_else(|| self.homes.get(&found.id)).cloned()
    }

    /// What has this name, and what that lies in.
    fn by_name(&self, name: &str) -> Vec<Match> {
        let claim = Subject::claim_name_in(name);
        let is_named = |holder: &Holder<'_>| match *holder {
            Holder::Resource(resource) => resource.goes_by(name),
            Holder::Peer { id, .. } => id == name,
            Holder::Hub(hub) => hub.id == name || hub.name.as_deref() == Some(name),
            Holder::Pool(pool) => pool == name,
            Holder::Outside(source, _) => source.name == name,
            // A reservation brings what is carved from it.
            Holder::Entry(entry) => {
                entry.key.claim == claim
                    || entry.name == name
                    || entry.parent().is_some_and(|parent| parent.name == claim)
            }
            Holder::ReservedBy(_)
            | Holder::Unlisted
            | Holder::Barred(_)
            | Holder::Quarantined(_)
            | Holder::Planned(_) => false,
        };
        let named = self.holders.iter().filter(|(_, holder)| is_named(holder));
        let mut named: Vec<_> = named.filter_map(|(range, it)| self.match_of(range, it)).collect();
        let rangeless =
            self.inventory.resources().filter(|it| it.cidrs().is_empty() && it.goes_by(name));
        named.extend(rangeless.map(|resource| Match::of_resource(resource, None, self.inventory)));

        let networks: HashSet<_> = named.iter().filter_map(|it| self.network_of(it)).collect();
        let ranges: HashSet<_> = named.iter().filter_map(|found| found.cidr).collect();
        for range in ranges {
            let around = self.holders.overlapping(range).filter(|(held, _)| held.contains(&range));
            // Another network that happens to use the same addresses does not hold it.
            named.extend(around.flat_map(|it| self.matches(it)).filter(|found| {
                self.network_of(found)
                    .is_none_or(|id| networks.is_empty() || networks.contains(&id))
            }));
        }
        named
    }
}
