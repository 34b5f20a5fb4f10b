//! Claims that name another claim in `network` or `extends`.

use std::collections::{BTreeMap, HashMap};

use super::claims::{Claim, ClaimKind};
use super::table::Source;
use crate::support::text;

type Claims = BTreeMap<String, Claim>;

/// Reports each name that leads nowhere. A further range of a further range is then made one of
/// the network itself, so that no claim is more than two steps from its network.
pub fn link<'a>(claims: &mut Claims, sources: impl Iterator<Item = &'a Source>) {
    let sources: HashMap<_, _> = sources.map(|source| (&source.path, source)).collect();
    let mut bases = Vec::new();
    for claim in claims.values() {
        match (base_of(claim, claims), sources.get(&claim.file)) {
            (Ok(base), _) => bases.push(base.network().cloned()),
            (Err((cause, help)), Some(source)) => {
                source.fault(claim.network_span.clone(), cause, Some(help));
                bases.push(None);
            }
            (Err(_), None) => bases.push(None),
        }
    }
    for (claim, base) in claims.values_mut().zip(bases) {
        if let (ClaimKind::Extension { network, .. }, Some(base)) = (&mut claim.kind, base) {
            *network = base;
        }
    }
}

/// The last claim on the way from this one that names a network, or else the cause and the help.
fn base_of<'a>(claim: &'a Claim, claims: &'a Claims) -> Result<&'a Claim, (String, String)> {
    let mut way = vec![claim];
    while let Some(parent) = way.last().and_then(|last| claims.get(last.parent()?)) {
        if way.iter().any(|seen| seen.name == parent.name) {
            let names = way.iter().chain([&parent]).map(|claim| claim.subject().to_string());
            let cause =
                format!("these claims form a cycle: {}", names.collect::<Vec<_>>().join(" -> "));
            return Err((cause, "let one of them reserve a range from a pool".into()));
        }
        way.push(parent);
    }
    match (claim.parent(), way.get(1)) {
        (Some(name), None) => {
            let help = text::did_you_mean(name, claims.keys().map(String::as_str));
            let help = help.unwrap_or("a claim must stay for as long as another names it".into());
            Err((format!("there is no claim `{name}`"), help))
        }
        (Some(name), Some(parent)) if parent.subnets().is_some() => Err((
            format!("the claim `{name}` is for subnets, and not for a network"),
            "name a claim that has `pool` and no `network`".into(),
        )),
        _ => Ok(way.into_iter().rfind(|claim| claim.network().is_some()).unwrap_or(claim)),
    }
}
