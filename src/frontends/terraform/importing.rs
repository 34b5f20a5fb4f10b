//! The arguments that describe a claim which a scope file has made.

use serde_json::{Value as Json, json};

use super::state::arguments_in;
use crate::ledger::{Entry, EntryRecord, Layout};
use crate::scope::{Arguments, Mode, Scope, check_settable};

/// Also gives the entries that those stand for. What is carved from the claim under a name that
/// `subnets` cannot give stays the scope file's.
pub fn arguments_of(
    scope: &Scope,
    network: &[&Entry],
    name: &str,
) -> Option<(Arguments, Vec<Entry>)> {
    let is_part = |entry: &&Entry| match entry.key.claim.strip_prefix(name) {
        _ if entry.mode == Mode::Create || entry.lease().is_some() || entry.nonce().is_some() => {
            false
        }
        Some("") => true,
        Some(key) if entry.is_subnet() => {
            key.starts_with('-') && entry.parent().is_some_and(|it| it.name == name)
        }
        key => key == Some("-ipv6"),
    };
    let entries = Vec::from_iter(network.iter().copied().filter(is_part).cloned());
    let layouts = Layout::all(&entries);
    let layout = layouts.get(name)?;
    let (first, record) = (layout.first, EntryRecord::from(layout.first));
    let zones = Vec::from_iter(layout.zones.iter().filter_map(|entry| entry.zone()));
    let mut whole = labels(scope, first);
    let tags = whole["tags"].take();
    let mut subnets = json!({});
    for (key, list) in &layout.tiers {
        let own = Vec::from_iter(list.iter().flatten());
        subnets[key] = tier(scope, &own, &whole, &zones);
    }
    let block = layout.ipv6_block;
    let rest = json!({
        "name": name,
        "pool": record.pool,
        "extends": record.extends,
        "account": record.account,
        "region": record.region,
        "prefix_length": first.ranges.cidr.prefix_len(),
        "names": (first.name != name).then_some([&first.name]),
        "zones": zones,
        "subnets": subnets,
        "ipv6_pool": block.map(|block| &block.pool),
        "ipv6_prefix_length": block.map(|it| it.ranges.cidr.prefix_len()).filter(|it| *it != 56),
        "expires": first.expires,
        if layout.tiers.is_empty() { "tags" } else { "network_only_tags" }: tags,
    });
    Some(([whole, rest].into_iter().flat_map(arguments_in).collect(), entries.clone()))
}

/// `whole` has the labels of the network, and `zones` are its zones.
fn tier(scope: &Scope, entries: &[&&Entry], whole: &Json, zones: &[&str]) -> Json {
    let Some(first) = entries.first() else { return Json::Null };
    let (mut keys, length) = (labels(scope, first), first.ranges.cidr.prefix_len());
    for key in
        ["owner", "env"].into_iter().filter(|key| keys[key] == whole[key]).collect::<Vec<_>>()
    {
        keys[key].take();
    }
    let own_zones = Vec::from_iter(entries.iter().filter_map(|entry| entry.zone()));
    keys["zones"] = json!((own_zones != zones).then_some(own_zones));
    if !entries.iter().all(|entry| entry.name.starts_with(&entry.key.claim)) {
        keys["names"] = entries.iter().map(|entry| entry.name.as_str()).collect();
    }
    let secondary = first.ranges.secondary_ranges.iter();
    keys["secondary_ranges"] = secondary.map(|(name, it)| (name, it.prefix_len())).collect();
    let is_one_size = entries.iter().all(|entry| entry.ranges.cidr.prefix_len() == length);
    let mut keys = arguments_in(keys);
    let (key, size) = match is_one_size {
        true if keys.is_empty() => return json!(length),
        true => ("prefix_length", json!(length)),
        false => ("cidrs", entries.iter().map(|it| it.ranges.cidr.to_string()).collect()),
    };
    keys.insert(key.into(), size);
    keys.into()
}

fn labels(scope: &Scope, entry: &Entry) -> Json {
    let cloud = scope.cloud(entry.provider().unwrap_or_default());
    let (mut tags, keys) = (entry.tags.clone(), &cloud.tag_keys);
    let name_key = cloud.provider.rules().name_key;
    tags.retain(|key, value| {
        check_settable(key).is_ok() && (name_key != Some(key) || *value != entry.name)
    });
    let [owner, env, tier] =
        [&keys.owner, &keys.env, &keys.tier].map(|it| tags.remove(it.first()?));
    json!({"owner": owner, "env": env, "tier": tier, "tags": tags})
}
