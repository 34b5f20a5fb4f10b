//! Reserved networks in the shape that Terraform modules take.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Rules, Tags};

use crate::ledger::{Entry, Layout};

/// By name, a list in the order of the zones.
type Lists<'a, T> = BTreeMap<&'a str, Vec<Option<T>>>;

#[derive(Serialize)]
pub struct Network<'a> {
    cidr: IpNet,
    ipv6_cidr: Option<IpNet>,
    further_cidrs: Vec<IpNet>,
    zones: Vec<&'a str>,
    subnet_cidrs: Lists<'a, IpNet>,
    network_tags: &'a Tags,
    subnet_tags: BTreeMap<&'a str, Tags>,
    // The rest is there only for a network that has a use for it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subnet_ipv6_cidrs: Lists<'a, IpNet>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subnet_names: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subnet_regions: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    subnet_secondary_ranges: BTreeMap<&'a str, &'a BTreeMap<String, IpNet>>,
}

pub fn networks<'a>(layouts: &[Layout<'a>]) -> BTreeMap<&'a str, Network<'a>> {
    layouts.iter().map(|layout| (layout.first.key.claim.as_str(), Network::new(layout))).collect()
}

impl<'a> Network<'a> {
    pub fn new(layout: &Layout<'a>) -> Self {
        let range = |entry: &Entry| entry.ranges.cidr;
        let on_cloud = |entry: &Entry, has: fn(&Rules) -> bool| {
            entry.provider().is_some_and(|cloud| has(cloud.rules()))
        };
        Self {
            cidr: range(layout.first),
            ipv6_cidr: layout.ipv6_block.map(range),
            further_cidrs: layout.further.iter().copied().map(range).collect(),
            zones: layout.zones.iter().filter_map(|entry| entry.zone()).collect(),
            subnet_cidrs: lists(layout, |entry| Some(range(entry))),
            network_tags: &layout.first.tags,
            subnet_tags: by_tier(layout, |entry| Some(tags_but_name(entry))),
            subnet_ipv6_cidrs: lists(layout, |entry| entry.ranges.ipv6_cidr),
            subnet_names: by_tier(layout, |it| {
                on_cloud(it, Rules::id_holds_name).then_some(&*it.name)
            }),
            subnet_regions: by_tier(layout, |it| {
                it.whereabouts().2.filter(|_| on_cloud(it, |rules| !rules.regional_networks))
            }),
            subnet_secondary_ranges: by_tier(layout, |entry| {
                Some(&entry.ranges.secondary_ranges).filter(|ranges| !ranges.is_empty())
            }),
        }
    }
}

/// Without the lists that would have no value at all.
fn lists<'a, T>(layout: &Layout<'a>, value: impl Fn(&Entry) -> Option<T>) -> Lists<'a, T> {
    let values = |list: &[Option<&Entry>]| Vec::from_iter(list.iter().map(|it| value((*it)?)));
    let all = layout.tiers.iter().map(|(name, list)| (*name, values(list)));
    all.filter(|(_, list)| list.iter().any(Option::is_some)).collect()
}

/// For what all subnets of a tier have in common.
fn by_tier<'a, T>(
    layout: &Layout<'a>,
    value: impl Fn(&'a Entry) -> Option<T>,
) -> BTreeMap<&'a str, T> {
    let tiers = layout.tiers.iter();
    tiers.filter_map(|(name, list)| Some((*name, value(list.iter().flatten().next()?)?))).collect()
}

/// A module names each subnet itself.
fn tags_but_name(entry: &Entry) -> Tags {
    let name_key = entry.provider().and_then(|cloud| cloud.rules().name_key);
    let mut tags = entry.tags.clone();
    tags.retain(|key, value| name_key != Some(key) || *value != entry.name);
    tags
}
