//! The claims that a map's form can write. The planner tries each, and the page shows its verdict.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Provider, cidr};

use super::DashboardInputs;
use crate::ledger::Ledger;
use crate::plan::trial::{self, Prospect};
use crate::scope::{Claim, ClaimKind, DeclaredTags, Mode, Origin, Size, Subnets};
use crate::space::Tenant;
use crate::space::map::Map;

/// A map can have one for each pool, account, region and env, and a list has to end somewhere.
const MOST_OFFERS: usize = 48;
/// What the planner calls a claim that it tries.
const NAME: &str = "the-new-claim";

type Keys = BTreeMap<&'static str, String>;

#[derive(Serialize)]
pub struct Offer {
    /// Those of the claim, but for its range and its tags.
    keys: Keys,
    /// By each prefix length that it may ask for, the first block that is free.
    first_free: BTreeMap<u8, Option<IpNet>>,
    /// Why it would be blocked.
    obstacle: Option<String>,
    /// That of its subnet, if it is for one.
    provider: Option<Provider>,
    required_tags: Vec<String>,
    /// Which list of `subnet_names` has the names that its subnet cannot have.
    taken_names: Option<usize>,
}

pub struct Offers {
    /// For each map, those that would plan, or else one that says why none would.
    pub by_map: Vec<Vec<Offer>>,
    pub subnet_names: Vec<BTreeSet<String>>,
}

/// `maps` and `ledger` are as the pending plan leaves them.
pub fn all(inputs: DashboardInputs<'_>, maps: &[Map], ledger: &Ledger) -> Offers {
    let pools = Vec::from_iter(maps.iter().filter(|map| map.kind == "pool"));
    let mut by_map = Vec::from_iter(maps.iter().map(|map| candidates(inputs, map, &pools)));
    let (claims, tried): (Vec<_>, Vec<_>) =
        by_map.iter_mut().flatten().filter_map(|it| Some((claim_of(it)?, it))).unzip();
    let blocked = inputs.plan.map_or(&[][..], |plan| &plan.blocked);
    let verdicts = trial::claims(inputs.space.snapshot, ledger, blocked, &claims);

    let mut names = trial::subnet_names(inputs.inventory, ledger);
    let (mut positions, mut subnet_names) = (HashMap::new(), Vec::new());
    for (offer, verdict) in tried.into_iter().zip(verdicts) {
        match verdict {
            Ok(Prospect { subnet: Some((provider, place)), missing_tags }) => {
                (offer.provider, offer.required_tags) = (Some(provider), missing_tags);
                offer.taken_names = place.map(|place| {
                    *positions.entry(place).or_insert_with_key(|place| {
                        subnet_names.push(names.remove(place).unwrap_or_default());
                        subnet_names.len() - 1
                    })
                });
            }
            Ok(_) => {}
            Err(obstacle) => offer.obstacle = Some(obstacle),
        }
    }
    for offers in &mut by_map {
        if offers.iter().any(|offer| offer.obstacle.is_none()) {
            offers.retain(|offer| offer.obstacle.is_none());
        } else {
            offers.truncate(1);
        }
    }
    Offers { by_map, subnet_names }
}

fn candidates(inputs: DashboardInputs<'_>, map: &Map, pools: &[&Map]) -> Vec<Offer> {
    let mut offers = Vec::new();
    let mut add = |choices: Vec<Keys>, first_free: BTreeMap<u8, Option<IpNet>>| {
        offers.extend(choices.into_iter().map(|keys| Offer {
            keys,
            first_free: first_free.clone(),
            obstacle: None,
            provider: None,
            required_tags: Vec::new(),
            taken_names: None,
        }));
    };
    let in_network = Keys::from([("network", map.id.clone())]);
    if map.kind == "pool" {
        add(tenants(inputs, &map.id), first_free(inputs, map, map));
    } else if map.cidrs.is_empty() {
        // A reused pool's map does not show what this network has of it.
        let is_unique =
            |pool: &&&Map| inputs.space.scope.pools.get(&pool.id).is_some_and(|it| !it.reused);
        let network = inputs.inventory.network(&map.id);
        let env = network.and_then(|network| network.ownership.env.as_deref());
        let regions = regions(inputs, map);
        for pool in pools.iter().filter(is_unique) {
            let mut choices = with_each(vec![in_network.clone()], "region", &regions);
            choices.retain(|keys| {
                let (account, region) = (map.account.as_deref(), value(keys, "region"));
                let tenant = Tenant { provider: map.provider, account, region, env };
                inputs.space.breaches(&pool.id, tenant).is_empty()
            });
            if !choices.is_empty() {
                let choices = with_each(choices, "pool", std::slice::from_ref(&pool.id));
                add(choices, first_free(inputs, pool, map));
            }
        }
    } else {
        let choices = with_each(vec![in_network], "region", &regions(inputs, map));
        add(choices, first_free(inputs, map, map));
    }
    offers.retain(|offer| !offer.first_free.is_empty());
    // What is full is not tried, and must not stand for those that are.
    if offers.iter().any(|offer| smallest_block(offer).is_some()) {
        offers.retain(|offer| smallest_block(offer).is_some());
    }
    offers.truncate(MOST_OFFERS);
    offers
}

/// Where a subnet can go in a network that spans all regions: the account's, or those in use.
fn regions(
    DashboardInputs { inventory, space, .. }: DashboardInputs<'_>,
    map: &Map,
) -> Vec<String> {
    let is_regional = map.provider.is_none_or(|it| it.rules().regional_networks);
    if is_regional || map.region.as_ref().is_some_and(|region| region != "global") {
        return Vec::new();
    }
    let account = map.account.as_ref().and_then(|id| space.snapshot.accounts.get(id));
    if let Some(listed) = account.and_then(|account| account.regions.as_ref()) {
        return listed.clone();
    }
    let own = inventory.network(&map.id).map(|network| inventory.subnets_of(network));
    let subnets = own.filter(|own| !own.is_empty()).unwrap_or(&inventory.subnets);
    let subnets = subnets.iter().filter(|subnet| Some(subnet.provider) == map.provider);
    BTreeSet::from_iter(subnets.map(|subnet| &subnet.region)).into_iter().cloned().collect()
}

/// The keys of a claim on a pool, for each account, region and env that its limits name.
fn tenants(DashboardInputs { inventory, space, .. }: DashboardInputs<'_>, pool: &str) -> Vec<Keys> {
    let limit = |kind: &str| {
        let limits = space.scope.pool_lineage(pool).flat_map(|(_, it)| it.limits.by_kind());
        let mut limits = limits.filter(|(own, allowed)| *own == kind && !allowed.is_empty());
        let allowed = limits.next().map(|(_, allowed)| allowed).unwrap_or_default();
        Vec::from_iter(allowed.into_iter().map(str::to_owned))
    };
    let (mut accounts, providers) = (limit("account"), limit("provider"));
    if accounts.is_empty() {
        let read = inventory.targets.iter().filter(|it| !it.is_directory()).map(|it| &it.target);
        let read = read.filter(|it| providers.iter().any(|own| own == it.provider.as_str()));
        accounts.extend(BTreeSet::from_iter(read.map(|it| it.account.clone())));
    }
    let choices = with_each(vec![Keys::from([("pool", pool.to_owned())])], "account", &accounts);
    with_each(with_each(choices, "region", &limit("region")), "env", &limit("env"))
}

/// Each choice with each value. Without values, the key is left out.
fn with_each(choices: Vec<Keys>, key: &'static str, values: &[String]) -> Vec<Keys> {
    if values.is_empty() {
        return choices;
    }
    let with = |keys: &Keys, value: &String| {
        Keys::from_iter(keys.clone().into_iter().chain([(key, value.clone())]))
    };
    let all = choices.iter().flat_map(|keys| values.iter().map(move |value| with(keys, value)));
    all.take(MOST_OFFERS).collect()
}

/// The blocks of `source` for a claim in `home`. They differ only where that has no range.
fn first_free(
    inputs: DashboardInputs<'_>,
    source: &Map,
    home: &Map,
) -> BTreeMap<u8, Option<IpNet>> {
    let pool = inputs.space.scope.pools.get(&source.id);
    let shortest = pool.and_then(|pool| pool.min_prefix_length).unwrap_or(u8::MIN);
    let longest = pool.and_then(|pool| pool.max_prefix_length).unwrap_or(u8::MAX);
    let network = inputs.inventory.network(&home.id);
    let routes = network.map_or(&[][..], |network| &network.static_routes);
    let is_allowed = |length: &u8| {
        let fits_cloud = |it: Provider| it.rules().check_prefix_length(*length, "").is_ok();
        (shortest..=longest).contains(length)
            && source.allows(*length)
            && home.provider.is_none_or(fits_cloud)
    };

    // A subnet is claimed by its IPv4 range.
    let ranges = source.cidrs.iter().filter(|range| home.kind == "pool" || cidr::is_ipv4(range));
    let lengths = ranges.flat_map(|range| range.prefix_len()..=range.max_prefix_len());
    let lengths = BTreeSet::from_iter(lengths.filter(is_allowed)).into_iter();
    lengths.map(|length| (length, source.first_fit(length, routes))).collect()
}

fn value<'k>(keys: &'k Keys, key: &str) -> Option<&'k str> {
    keys.get(key).map(String::as_str)
}

/// Of IPv4, if there is one.
fn smallest_block(offer: &Offer) -> Option<IpNet> {
    let blocks = offer.first_free.values().flatten().copied();
    blocks.max_by_key(|block| (cidr::is_ipv4(block), block.prefix_len()))
}

fn claim_of(offer: &Offer) -> Option<Claim> {
    let key = |key| value(&offer.keys, key).map(str::to_owned);
    let kind = match key("network") {
        None => ClaimKind::Network { pool: key("pool")? },
        Some(network) => ClaimKind::Subnets(Box::new(Subnets {
            network: network.into(),
            pool: key("pool"),
            mode: Mode::default(),
            zones: Vec::new(),
            network_zones: Vec::new(),
            secondary_ranges: BTreeMap::new(),
            route_table: None,
            route_table_by_zone: BTreeMap::new(),
            network_security_group: None,
            delegation: None,
            default_outbound_access: None,
            map_public_ip_on_launch: false,
            private_google_access: false,
        })),
    };
    Some(Claim {
        name: NAME.into(),
        kind,
        part_of: None,
        account: key("account"),
        region: key("region"),
        size: Size::Cidrs(vec![smallest_block(offer)?]),
        within: Vec::new(),
        ipv6: false,
        labels: DeclaredTags { env: key("env"), ..DeclaredTags::default() },
        name_prefix: None,
        names: Vec::new(),
        previously: Vec::new(),
        expires: None,
        origin: Origin::ScopeFile,
        requested_by: None,
        limits: None,
    })
}
