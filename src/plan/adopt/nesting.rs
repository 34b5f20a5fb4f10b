//! Writes the claims that are carved from a new claim into its `subnets`, so that each comes out with
//! just the zones and tags that it had.

use subnetctl_core::CloudSettings;

use super::{Labels, Proposal, ProposedKind};
use crate::scope::NetworkName;

type Label = fn(&mut Labels) -> &mut Option<String>;

/// `claims` are those of one network, which has these zones.
pub fn nest(claims: &mut Vec<Proposal>, zones: Vec<String>, cloud: &CloudSettings) {
    let Some(Proposal { name, place: ProposedKind::Network { .. }, .. }) = claims.first() else {
        return;
    };
    let (parent, prefix) = (NetworkName::OfClaim(name.clone()), format!("{name}-"));
    let is_part = |claim: &mut Proposal| {
        matches!(&claim.place, ProposedKind::Subnets { network } if *network == parent)
            && claim.name.starts_with(&prefix)
    };
    let mut parts = Vec::from_iter(claims.extract_if(.., is_part));
    if parts.is_empty() {
        return;
    }
    let whole = &mut claims[0];
    // A subnet without a zone has no way to say that it inherits none.
    if parts.iter().all(|part| !part.zones.is_empty()) {
        whole.zones = zones;
    }
    let labels: [(Label, _); 2] =
        [(|it| &mut it.owner, &cloud.tag_keys.owner), (|it| &mut it.env, &cloud.tag_keys.env)];
    for (label, keys) in labels {
        if parts.iter_mut().any(|part| label(&mut part.labels).is_none()) {
            whole
                .network_only_tags
                .extend(keys.first().cloned().zip(label(&mut whole.labels).take()));
        }
        for part in &mut parts {
            label(&mut part.labels).take_if(|own| label(&mut whole.labels).as_ref() == Some(own));
        }
    }
    let is_own = |key: &String, value: &mut String| {
        cloud.provider.rules().name_key == Some(key)
            || parts.iter().any(|part| part.labels.tags.get(key) != Some(value))
    };
    whole.network_only_tags.extend(whole.labels.tags.extract_if(.., is_own));
    for part in &mut parts {
        part.name.drain(..prefix.len());
        part.labels.tags.retain(|key, _| !whole.labels.tags.contains_key(key));
        if part.zones == whole.zones {
            part.zones.clear();
        }
    }
    whole.subnets = parts;
}
