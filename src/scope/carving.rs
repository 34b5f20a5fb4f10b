//! Claims that name another claim in `network` or `extends`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use subnetctl_core::Invalid;

use super::claims::{Claim, ClaimKind};
use crate::support::text;

/// How many claims may lie on the way from one to its network.
const MAX_ANCESTORS: usize = 64;
/// Each suggestion for a mistyped name searches all claims.
const MAX_SUGGESTIONS: usize = 20;

type ClaimsByName = BTreeMap<String, Claim>;

/// Reports each claim whose parent leads nowhere. A further range of a further range is then made
/// one of the network itself, so that no claim is more than two steps from its network.
pub fn link(claims: &mut ClaimsByName, report: impl Fn(&str, Invalid)) {
    let mut faults = 0;
    let network_of = |claim: &Claim| {
        let base = base_of(claim, claims, faults < MAX_SUGGESTIONS);
        faults += usize::from(base.is_err());
        let base = base.map_err(|invalid| report(&claim.name, invalid));
        base.ok()?.network().cloned()
    };
    let bases: Vec<_> = claims.values().map(network_of).collect();
    for (claim, base) in claims.values_mut().zip(bases) {
        if let (ClaimKind::Extension { network, .. }, Some(base)) = (&mut claim.kind, base) {
            *network = base;
        }
    }
    order_zones(claims);
}

/// Gives all that is carved for one network the same order of zones: that of the network's own
/// `zones`, and then that of the claims with the most.
pub fn order_zones(claims: &mut ClaimsByName) {
    let mut by_network = HashMap::<_, Vec<_>>::new();
    for claim in claims.values() {
        let parent = claim.parent().and_then(|name| claims.get(name));
        if let Some((subnets, parent)) = claim.subnets().zip(parent) {
            let first = parent.parent().unwrap_or(&parent.name);
            let is_declared = !subnets.network_zones.is_empty() && parent.name == first;
            // A team that is lent room in another's network has no say in its lists.
            let file = |claim: &Claim| claim.limits.as_ref().map(Arc::as_ptr);
            let is_lent = claims.get(first).is_some_and(|first| file(first) != file(claim));
            let rank = (!is_declared, is_lent, Reverse(subnets.zones.len()));
            by_network.entry(first).or_default().push((rank, &claim.name, subnets));
        }
    }
    let mut orders = Vec::new();
    for mut carved in by_network.into_values() {
        carved.sort_by_key(|(rank, name, _)| (*rank, *name));
        let declared = carved.iter().flat_map(|(.., it)| &it.network_zones);
        let written = declared.chain(carved.iter().flat_map(|(.., it)| &it.zones));
        let mut seen = HashSet::new();
        let zones = Vec::from_iter(written.filter(|zone| seen.insert(*zone)).cloned());
        orders.extend(carved.iter().map(|(_, name, _)| ((*name).clone(), zones.clone())));
    }
    for (name, zones) in orders {
        if let Some(ClaimKind::Subnets(subnets)) = claims.get_mut(&name).map(|it| &mut it.kind) {
            subnets.network_zones = zones;
        }
    }
}

/// The last claim on the way from this one that names a network.
fn base_of<'a>(
    claim: &'a Claim,
    claims: &'a ClaimsByName,
    suggests: bool,
) -> Result<&'a Claim, Invalid> {
    let mut way = vec![claim];
    while let Some(parent) = way.last().and_then(|last| claims.get(last.parent()?)) {
        if way.iter().any(|seen| seen.name == parent.name) {
            let names = way.iter().chain([&parent]).map(|claim| claim.subject().to_string());
            let cause =
                format!("these claims form a cycle: {}", names.collect::<Vec<_>>().join(" -> "));
            return Err(Invalid::hinted(cause, "let one of them reserve a range from a pool"));
        }
        if way.len() > MAX_ANCESTORS {
            let cause =
                format!("this starts a chain of more than the limit of {MAX_ANCESTORS} claims");
            return Err(Invalid::hinted(cause, "name the network's own claim"));
        }
        way.push(parent);
    }
    match (claim.parent(), way.get(1)) {
        (Some(name), None) => {
            let help =
                suggests.then(|| text::did_you_mean(name, claims.keys().map(String::as_str)));
            let help = help
                .flatten()
                .unwrap_or("a claim must stay for as long as another names it".into());
            Err(Invalid::hinted(format!("there is no claim `{name}`"), help))
        }
        (Some(name), Some(parent)) if parent.subnets().is_some() => Err(Invalid::hinted(
            format!("the claim `{name}` is for subnets, and not for a network"),
            "name a claim that has `pool` and no `network`",
        )),
        _ => Ok(way.into_iter().rfind(|claim| claim.network().is_some()).unwrap_or(claim)),
    }
}
