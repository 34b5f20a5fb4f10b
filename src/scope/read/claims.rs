//! `[claims.NAME]`, `[leases.NAME]` and `[[imports]]`.

use std::collections::BTreeMap;
use std::ops::Range;

use subnetctl_core::{Invalid, cidr};

use super::clouds::is_not;
use super::parts;
use super::pools::{OwnPools, known_pool};
use super::table::TomlTable;
use crate::scope::keys::declaration::KeyDeclaration;
use crate::scope::keys::{claim, import, label, lease};
use crate::scope::{
    Claim, ClaimKind, DeclaredTags, Import, Mode, NetworkName, Origin, Pool, Size, Subnets, Terms,
    region_of_any_cloud,
};
use crate::support::text;

/// In `zones` or `previously`.
const MAX_LISTED: usize = 1000;

/// A table's claim, and then those that its `subnets` and `ipv6_pool` stand for. Each comes with the
/// place to point at if its name or its network is wrong.
pub fn claims(
    name: &str,
    table: &TomlTable<'_>,
    pools: OwnPools<'_>,
) -> Vec<(Claim, Range<usize>)> {
    let mut whole = claim(name, table, kind(name, table, pools));
    let mut claims = Vec::new();
    if whole.subnets().is_none() {
        claims.extend(parts::ipv6_block(&whole, table, pools));
        for (key, own) in table.named(claim::subnets) {
            if !parts::has_room(table, claims.last().map(|(last, _)| last)) {
                break;
            }
            let pool = own.parse(claim::pool, |name| known_pool(name, pools));
            let subnets = parts::inherited_place(&whole, table, &own, subnets(&own, pool));
            let part = claim(&format!("{name}-{key}"), &own, Some(subnets));
            claims.push((parts::inherited_keys(&whole, table, &own, part), own.span.clone()));
        }
        parts::check(&whole, table, &claims);
        whole.labels.tags.extend(table.or_default(claim::network_only_tags));
    }
    let network = if table.has(claim::network) { claim::network } else { claim::extends };
    claims.insert(0, (whole, table.span_of(network)));
    claims
}

/// A claim with mistakes is read too, so that those carved from it add none of their own.
fn claim(name: &str, table: &TomlTable<'_>, kind: Option<ClaimKind>) -> Claim {
    let size = size(name, table);
    let previously = within_limit(table, claim::previously, table.or_default(claim::previously));
    if previously.iter().any(|former| former == name) {
        table.error_at(claim::previously, "`previously` is the claim's own name", "remove it");
    }
    let is_whole = kind.is_some() && size.is_some();
    let claim = Claim {
        name: name.to_owned(),
        kind: kind.unwrap_or(ClaimKind::Network { pool: String::new() }),
        part_of: None,
        account: table.get(claim::account),
        region: table.parse(claim::region, region),
        size: size.unwrap_or(Size::PrefixLength(24)),
        within: table.or_default(claim::within),
        ipv6: table.or_default(claim::ipv6),
        labels: labels(table),
        name_prefix: table.get(claim::name_prefix),
        names: table.or_default(claim::names),
        previously,
        expires: table.get(claim::expires),
        origin: Origin::ScopeFile,
        requested_by: table.get(claim::requested_by),
        limits: None,
    };
    if is_whole {
        let needed = claim.subnets().map_or(1, |subnets| subnets.zones.len().max(1));
        check_size(&claim, needed, table);
        check_names(&claim, needed, table);
    }
    claim
}

pub fn terms(name: &str, table: &TomlTable<'_>, pools: &BTreeMap<String, Pool>) -> Option<Terms> {
    let mut parts = Vec::from_iter(claims(name, table, Some(pools)).into_iter().map(|(it, _)| it));
    // Only a secondary range can be exact, since a lease has no `cidrs`.
    if parts.iter().any(|claim| claim.pins().next().is_some()) {
        let cause = "every holder would get the same range";
        table.error_at(claim::secondary_ranges, cause, "give a prefix length");
    }
    let mut template = parts.remove(0);
    if let ClaimKind::Subnets(subnets) = &mut template.kind {
        subnets.mode = Mode::Allocate;
    }
    let ttl = table.get(lease::ttl)?;
    if ttl.is_zero() {
        table.error_at(lease::ttl, "a lease would end at once", "write it like \"3d\"");
    }
    Some(Terms { template, parts, ttl, quarantine: table.get(lease::quarantine) })
}

pub fn check_parent(terms: &Terms, table: &TomlTable<'_>, claims: &BTreeMap<String, Claim>) {
    if let Some(parent) = terms.template.parent()
        && claims.get(parent).is_none_or(|parent| parent.subnets().is_some())
    {
        let cause = format!("there is no claim `{parent}` on a pool");
        table.error_at(claim::network, cause, "name a claim that has `pool` and no `network`");
    }
}

pub fn import(table: &TomlTable<'_>) -> Option<Import> {
    let (labels, requested_by) = (labels(table), table.get(claim::requested_by));
    let dry_run = table.or_default(import::dry_run);
    let resource = table.get(import::resource)?;
    Some(Import { resource, labels, requested_by, dry_run, limits: None })
}

fn labels(table: &TomlTable<'_>) -> DeclaredTags {
    let [owner, env, tier] = [label::owner, label::env, label::tier].map(|key| table.get(key));
    DeclaredTags { owner, env, tier, tags: table.or_default(label::tags) }
}

fn size(name: &str, table: &TomlTable<'_>) -> Option<Size> {
    let keys: [&KeyDeclaration; 3] = [claim::prefix_length, claim::hosts, claim::cidrs];
    table.at_most_one_of(&keys);
    if !table.has_any(&keys) {
        let help = "add `prefix_length`, `hosts` or `cidrs`";
        table.error(format!("the claim `{name}` has no size"), help);
    }
    (table.get(claim::prefix_length).map(Size::PrefixLength))
        .or(table.get(claim::hosts).map(Size::Hosts))
        .or(table.get(claim::cidrs).map(Size::Cidrs))
}

fn kind(name: &str, table: &TomlTable<'_>, pools: OwnPools<'_>) -> Option<ClaimKind> {
    table.at_most_one_of(&[claim::network, claim::extends]);
    let pool = table.parse(claim::pool, |name| known_pool(name, pools));
    // Read whatever the kind, so that one run finds every mistake.
    let subnets = subnets(table, pool.clone());
    if table.has(claim::network) {
        parts::refuse_keys(table);
        return Some(ClaimKind::Subnets(Box::new(subnets)));
    }
    if !table.has(claim::pool) {
        let help = if table.has(claim::extends) { "add `pool`" } else { "add `network` or `pool`" };
        table.error(format!("the claim `{name}` has no place"), help);
        return None;
    }
    let creates = (subnets.mode == Mode::Create).then_some(&claim::mode.0);
    for key in subnets.option_keys().chain(creates).filter(|key| table.has(key)) {
        let name = key.name;
        let help = match (name == claim::zones.name, table.has(claim::subnets)) {
            (true, true) => continue,
            (true, false) => "remove it, or add `network` or `subnets`",
            (false, true) => "move it to each of the `subnets` that needs it",
            (false, false) => "remove it, or add `network`",
        };
        let cause = format!("a claim on a pool only reserves a range, so `{name}` has no meaning");
        table.error_at(key, cause, help);
    }
    Some(match table.get(claim::extends) {
        Some(network) => ClaimKind::Extension { pool: pool?, network },
        None => ClaimKind::Network { pool: pool? },
    })
}

fn subnets(table: &TomlTable<'_>, pool: Option<String>) -> Subnets {
    let zones = within_limit(table, claim::zones, table.or_default(claim::zones));
    if let Some(zone) = repeated(&zones) {
        table.error_at(claim::zones, format!("the zone {zone} is listed twice"), "remove one");
    }
    let (route_table, route_table_by_zone) = table.or_default(claim::route_table);
    Subnets {
        network: table.get(claim::network).unwrap_or(NetworkName::Existing(String::new())),
        pool,
        mode: table.or_default(claim::mode),
        zones,
        network_zones: Vec::new(),
        secondary_ranges: table.or_default(claim::secondary_ranges),
        route_table,
        route_table_by_zone,
        network_security_group: table.get(claim::network_security_group),
        delegation: table.get(claim::delegation),
        default_outbound_access: table.get(claim::default_outbound_access),
        map_public_ip_on_launch: table.or_default(claim::map_public_ip_on_launch),
        private_google_access: table.or_default(claim::private_google_access),
    }
}

impl Subnets {
    /// The names of the keys in use that not every cloud takes.
    pub fn options(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.option_keys().map(|key| key.name)
    }

    fn option_keys(&self) -> impl Iterator<Item = &'static KeyDeclaration> + use<> {
        let by_zone = !self.route_table_by_zone.is_empty();
        let used = [
            (&claim::zones.0, !self.zones.is_empty() || by_zone),
            (&claim::secondary_ranges.0, !self.secondary_ranges.is_empty()),
            (&claim::route_table.0, self.route_table.is_some() || by_zone),
            (&claim::network_security_group.0, self.network_security_group.is_some()),
            (&claim::delegation.0, self.delegation.is_some()),
            (&claim::default_outbound_access.0, self.default_outbound_access == Some(true)),
            (&claim::map_public_ip_on_launch.0, self.map_public_ip_on_launch),
            (&claim::private_google_access.0, self.private_google_access),
        ];
        used.into_iter().filter_map(|(key, is_used)| is_used.then_some(key))
    }
}

fn check_names(claim: &Claim, needed: usize, table: &TomlTable<'_>) {
    table.at_most_one_of(&[claim::name_prefix, claim::names]);
    let (names, noun) = (&claim.names, if claim.subnets().is_some() { "subnet" } else { "range" });
    if !names.is_empty() && names.len() != needed {
        let cause =
            format!("{} for {}", text::count(names.len(), "name"), text::count(needed, noun));
        table.error_at(claim::names, cause, "give one name for each zone, in their order");
    } else if let Some(name) = repeated(names) {
        let cause = format!("the name {name} is listed twice");
        table.error_at(claim::names, cause, "give each subnet a name of its own");
    }
}

fn check_size(claim: &Claim, needed: usize, table: &TomlTable<'_>) {
    let in_network = claim.subnets().is_some();
    let cidrs = match &claim.size {
        Size::PrefixLength(33..) if in_network => {
            let help = "give the IPv4 size; `ipv6 = true` adds a /64";
            let cause = "an IPv4 prefix has at most 32 bits";
            return table.error_at(claim::prefix_length, cause, help);
        }
        Size::Cidrs(cidrs) => cidrs,
        _ => return,
    };
    let report = |cause: String, help| table.error_at(claim::cidrs, cause, help);
    if cidrs.len() != needed {
        let (given, needed) = (text::count(cidrs.len(), "range"), text::count(needed, "subnet"));
        return match in_network {
            true => report(
                format!("{given} for {needed}"),
                "give one range for each zone, in their order",
            ),
            false => report(
                format!("{given} for one claim"),
                "give each further range a claim with `extends`",
            ),
        };
    }
    for (at, range) in cidrs.iter().enumerate() {
        if let Some(other) = cidrs[..at].iter().find(|other| cidr::overlap(**other, *range)) {
            report(format!("{range} overlaps {other}"), "give each zone a range of its own");
        } else if in_network && !cidr::is_ipv4(range) {
            report(format!("{range} is not IPv4"), "give the IPv4 range; `ipv6 = true` adds a /64");
        } else if !claim.within.is_empty()
            && !claim.within.iter().any(|bound| bound.contains(range))
        {
            report(format!("{range} is outside `within`"), "correct one of the two");
        }
    }
}

fn within_limit(table: &TomlTable<'_>, key: &KeyDeclaration, items: Vec<String>) -> Vec<String> {
    if items.len() > MAX_LISTED {
        let cause = format!("`{}` has more than the limit of {MAX_LISTED} items", key.name);
        table.error_at(key, cause, "remove some");
        return Vec::new();
    }
    items
}

fn repeated(items: &[String]) -> Option<&String> {
    items.iter().enumerate().find(|(at, item)| items[..*at].contains(item)).map(|(_, item)| item)
}

fn region(text: &str) -> Result<String, Invalid> {
    let region = region_of_any_cloud(text);
    let valid = region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    valid.then_some(region).ok_or_else(|| is_not(text, "a region", "write it like eu-central-1"))
}
