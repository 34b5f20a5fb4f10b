//! `subnets` and `ipv6_pool`, which are short ways to write further claims on one network.

use std::collections::HashSet;
use std::ops::Range;

use subnetctl_core::{Provider, cidr};

use super::pools::{OwnPools, known_pool};
use super::table::TomlTable;
use crate::scope::keys::claim;
use crate::scope::keys::declaration::KeyDeclaration;
use crate::scope::{Claim, ClaimKind, DeclaredTags, Mode, NetworkName, Size, Subnets, valid_name};
use crate::support::text;

const IPV6_SUFFIX: &str = "ipv6";
const MAX_PARTS_MIB: usize = 256;

/// For a claim that is for subnets itself.
pub fn refuse_keys(table: &TomlTable<'_>) {
    let keys: [&KeyDeclaration; 5] = [
        claim::subnets,
        claim::network_only_tags,
        claim::ipv6_pool,
        claim::ipv6_prefix_length,
        claim::ipv6_cidr,
    ];
    for key in keys.into_iter().filter(|key| table.has(key)) {
        let cause = format!("`{}` is for a claim that reserves a network's range", key.name);
        table.error_at(key, cause, "remove it, or write `pool` in place of `network`");
    }
}

/// The further range that `ipv6_pool` stands for.
pub fn ipv6_block(
    whole: &Claim,
    table: &TomlTable<'_>,
    pools: OwnPools<'_>,
) -> Option<(Claim, Range<usize>)> {
    let sizes: [&KeyDeclaration; 2] = [claim::ipv6_prefix_length, claim::ipv6_cidr];
    table.at_most_one_of(&sizes);
    if table.has_any(&sizes) {
        table.require(claim::ipv6_pool);
    }
    let (exact, length) =
        (table.get(claim::ipv6_cidr), table.or_default(claim::ipv6_prefix_length));
    if let Some(range) = exact.filter(cidr::is_ipv4) {
        table.error_at(claim::ipv6_cidr, format!("{range} is not IPv6"), "move it to `cidrs`");
    } else if length > 64 {
        let cause = "the block would not hold a subnet's /64";
        table.error_at(claim::ipv6_prefix_length, cause, "write it like 56");
    }
    let pool = table.parse(claim::ipv6_pool, |name| known_pool(name, pools))?;
    let network = whole.network().cloned().unwrap_or(NetworkName::OfClaim(whole.name.clone()));
    let block = Claim {
        name: format!("{}-{IPV6_SUFFIX}", whole.name),
        kind: ClaimKind::Extension { pool, network },
        part_of: Some(whole.name.clone()),
        size: exact.map_or(Size::PrefixLength(length), |range| Size::Cidrs(vec![range])),
        within: Vec::new(),
        ipv6: true,
        labels: inherited_labels(whole),
        name_prefix: None,
        names: Vec::new(),
        previously: former_names(whole, IPV6_SUFFIX).collect(),
        ..whole.clone()
    };
    Some((block, table.span_of(claim::ipv6_pool)))
}

/// Counts the part that was read last, and says whether the file may have another. Each part has
/// its own copy of what it inherits, so a small file could ask for gigabytes.
pub fn has_room(table: &TomlTable<'_>, last: Option<&Claim>) -> bool {
    let before = table.file.part_bytes.get();
    if before > MAX_PARTS_MIB << 20 {
        return false;
    }
    let after = before + last.map_or(0, inherited_bytes);
    table.file.part_bytes.set(after);
    if after > MAX_PARTS_MIB << 20 {
        let cause =
            format!("this file's `subnets` inherit more than the limit of {MAX_PARTS_MIB} MiB");
        table.error_at(claim::subnets, cause, "give them fewer tags or zones");
    }
    after <= MAX_PARTS_MIB << 20
}

fn inherited_bytes(part: &Claim) -> usize {
    let DeclaredTags { owner, env, tags, .. } = &part.labels;
    let zones = part.subnets().into_iter().flat_map(|it| it.zones.iter().chain(&it.network_zones));
    let texts = zones.chain(tags.keys()).chain(tags.values()).chain(&part.previously);
    let texts = texts.chain(owner).chain(env).chain(&part.requested_by);
    texts.map(|text| size_of::<String>() + text.len()).sum()
}

/// `table` is the whole claim's, and `own` that of one of its `subnets`.
pub fn inherited_place(
    whole: &Claim,
    table: &TomlTable<'_>,
    own: &TomlTable<'_>,
    written: Subnets,
) -> ClaimKind {
    let network_zones = table.or_default(claim::zones);
    ClaimKind::Subnets(Box::new(Subnets {
        network: NetworkName::OfClaim(whole.name.clone()),
        mode: if own.has(claim::mode) { written.mode } else { Mode::Allocate },
        zones: if own.has(claim::zones) { written.zones } else { network_zones.clone() },
        network_zones,
        ..written
    }))
}

pub fn inherited_keys(
    whole: &Claim,
    table: &TomlTable<'_>,
    own: &TomlTable<'_>,
    mut part: Claim,
) -> Claim {
    part.part_of = Some(whole.name.clone());
    let DeclaredTags { owner, env, mut tags, .. } = inherited_labels(whole);
    tags.append(&mut part.labels.tags);
    let (owner, env) = (part.labels.owner.take().or(owner), part.labels.env.take().or(env));
    // A former name can be that of a claim, or another key of `subnets`.
    let mut previously = Vec::new();
    let keys =
        part.previously.iter().map(|it| it.strip_prefix(&format!("{}-", whole.name)).unwrap_or(it));
    for key in keys.chain(part.part_name()) {
        previously.extend(former_names(whole, key).chain([format!("{}-{key}", whole.name)]));
    }
    previously.append(&mut part.previously);
    let mut seen = HashSet::from([part.name.clone()]);
    previously.retain(|name| seen.insert(name.clone()));
    Claim {
        labels: DeclaredTags { owner, env, tier: part.labels.tier, tags },
        ipv6: if own.has(claim::ipv6) { part.ipv6 } else { table.has(claim::ipv6_pool) },
        previously,
        expires: part.expires.or(whole.expires),
        requested_by: part.requested_by.or(whole.requested_by.clone()),
        ..part
    }
}

/// All but the network's tier and its name.
fn inherited_labels(whole: &Claim) -> DeclaredTags {
    let mut labels = DeclaredTags { tier: None, ..whole.labels.clone() };
    labels.tags.retain(|key, _| Provider::ALL.iter().all(|it| it.rules().name_key != Some(key)));
    labels
}

fn former_names(whole: &Claim, key: &str) -> impl Iterator<Item = String> {
    whole.previously.iter().map(move |former| format!("{former}-{key}"))
}

/// What only shows once all parts are read.
pub fn check(whole: &Claim, table: &TomlTable<'_>, parts: &[(Claim, Range<usize>)]) {
    for (part, span) in parts {
        let mut halves = part.part_name().into_iter().chain([part.whole()]);
        if let (true, Err(too_long)) =
            (halves.all(|half| valid_name(half).is_ok()), valid_name(&part.name))
        {
            table.file.fault(span.clone(), too_long);
        }
    }
    let tiers = Vec::from_iter(parts.iter().map(|(it, _)| it).filter(|it| it.subnets().is_some()));
    if whole.ipv6 && !tiers.is_empty() {
        let cause = "`ipv6` would make the claim's own range IPv6, and subnets need IPv4";
        return table.error_at(claim::ipv6, cause, "write `ipv6_pool` in its place");
    }
    let (room, needed) = (addresses(&whole.size, 1), tiers.iter().map(|it| needs(it)).sum::<u64>());
    // A size that could not be read has a stand-in.
    let was_read = |key: &KeyDeclaration| {
        table.has_any(&[key]) && !table.file.has_fault_in(&table.span_of(key))
    };
    if room > 0 && needed > room && (was_read(claim::prefix_length) || was_read(claim::cidrs)) {
        let each = |it: &&Claim| format!("{} {}", it.part_name().unwrap_or_default(), needs(it));
        let cause = format!(
            "the subnets of `{}` need {needed} addresses ({}), and its range has {room}",
            whole.name,
            text::some_of(tiers.iter().map(each))
        );
        table.error_at(claim::subnets, cause, "ask for smaller subnets, or for a larger range");
    }
}

fn needs(tier: &Claim) -> u64 {
    let Some(subnets) = tier.subnets() else { return 0 };
    let sizes = subnets.secondary_ranges.values().chain([&tier.size]);
    sizes.map(|size| addresses(size, subnets.zones.len().max(1))).sum()
}

/// At least how many IPv4 addresses `count` ranges of this size have. Hosts depend on the cloud.
fn addresses(size: &Size, count: usize) -> u64 {
    let of_length = |length: u8| 32_u8.checked_sub(length).map_or(0, |bits| 1 << bits);
    match size {
        Size::PrefixLength(length) => of_length(*length) * count as u64,
        Size::Cidrs(ranges) => ranges.iter().map(|range| of_length(range.prefix_len())).sum(),
        Size::Hosts(_) => 0,
    }
}
