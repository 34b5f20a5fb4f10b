//! Claims that name another claim in `network` or `extends`.

use std::collections::BTreeMap;

use subnetctl_core::Invalid;

use super::claims::{Claim, ClaimKind};
use crate::support::text;

type ClaimsByName = BTreeMap<String, Claim>;

/// Reports each claim whose parent leads nowhere. A further range of a further range is then made
/// one of the network itself, so that no claim is more than two steps from its network.
pub fn link(claims: &mut ClaimsByName, report: impl Fn(&str, Invalid)) {
    let network_of = |claim: &Claim| {
        let base = base_of(claim, claims).map_err(|invalid| report(&claim.name, invalid));
        base.ok()?.network().cloned()
    };
    let bases: Vec<_> = claims.values().map(network_of).collect();
    for (claim, base) in claims.values_mut().zip(bases) {
        if let (ClaimKind::Extension { network, .. }, Some(base)) = (&mut claim.kind, base) {
            *network = base;
        }
    }
}

/// The last claim on the way from this one that names a network.
fn base_of<'a>(claim: &'a Claim, claims: &'a ClaimsByName) -> Result<&'a Claim, Invalid> {
    let mut way = vec![claim];
    while let Some(parent) = way.last().and_then(|last| claims.get(last.parent()?)) {
        if way.iter().any(|seen| seen.name == parent.name) {
            let names = way.iter().chain([&parent]).map(|claim| claim.subject().to_string());
            let cause =
                format!("these claims form a cycle: {}", names.collect::<Vec<_>>().join(" -> "));
            return Err(Invalid::hinted(cause, "let one of them reserve a range from a pool"));
        }
        way.push(parent);
    }
    match (claim.parent(), way.get(1)) {
        (Some(name), None) => {
            let help = text::did_you_mean(name, claims.keys().map(String::as_str));
            let help = help.unwrap_or("a claim must stay for as long as another names it".into());
            Err(Invalid::hinted(format!("there is no claim `{name}`"), help))
        }
        (Some(name), Some(parent)) if parent.subnets().is_some() => Err(Invalid::hinted(
            format!("the claim `{name}` is for subnets, and not for a network"),
            "name a claim that has `pool` and no `network`",
        )),
        _ => Ok(way.into_iter().rfind(|claim| claim.network().is_some()).unwrap_or(claim)),
    }
}
