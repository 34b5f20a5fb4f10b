//! Names for claims, made from those in the cloud.

use std::collections::{HashMap, HashSet};

use subnetctl_core::{Network, Subnet};

use crate::inventory::NetworkRow;

/// Leaves room for a number within the 63 characters of a claim's name.
const MAX_LENGTH: usize = 56;

/// Whether a scope file reads this text back unchanged where it takes one word.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && text.trim() == text && !text.contains(char::is_control)
}

fn words(text: &str) -> Vec<String> {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric());
    parts.filter(|part| !part.is_empty()).map(str::to_ascii_lowercase).collect()
}

pub fn slug(text: &str) -> String {
    words(text).join("-")
}

/// `wanted` is a slug, which gets a number if it is taken.
pub fn unique(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    unique_from(&mut 0, wanted, is_taken)
}

/// The same, where the first `taken` names are known to be taken. It adds those that it finds.
pub fn unique_from(taken: &mut usize, wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let base = wanted.get(..MAX_LENGTH).unwrap_or(wanted).trim_end_matches('-');
    loop {
        let name = if *taken == 0 { base.to_owned() } else { format!("{base}-{}", *taken + 1) };
        if !is_taken(&name) {
            return name;
        }
        *taken += 1;
    }
}

pub fn of_network(network: &Network) -> String {
    let last_of_id = network.id.rsplit('/').next();
    let mut slugs = [network.name.as_deref(), last_of_id].into_iter().flatten().map(slug);
    slugs.find(|slug| !slug.is_empty()).unwrap_or_else(|| "network".into())
}

/// What a subnet's name has in common with those of its tier in other zones. It may be empty.
pub fn stem(subnet: &Subnet) -> String {
    let name = subnet.name.as_deref().unwrap_or_default().to_ascii_lowercase();
    let Some(zone) = subnet.zone.as_deref() else { return slug(&name) };
    for spelling in [Some(zone), subnet.zone_id.as_deref()].into_iter().flatten() {
        if name.contains(spelling) {
            return slug(&name.replace(spelling, " "));
        }
    }
    // `1a` and `a` of eu-central-1a.
    let ending = zone.rsplit('-').next().unwrap_or(zone);
    let letter = ending.trim_start_matches(|c: char| c.is_ascii_digit());
    let means_zone = |word: &String| match word.strip_prefix("az") {
        Some(rest) => rest == letter || rest.parse::<u8>().is_ok(),
        None => word == ending || word == letter,
    };
    let mut words = words(&name);
    match words.iter().rposition(means_zone) {
        Some(at) => {
            words.remove(at);
            words.join("-")
        }
        None => slug(words.join("-").trim_end_matches(|c: char| c.is_ascii_digit())),
    }
}

/// By id, for the networks that share a name: that name with what tells them apart.
pub fn told_apart(networks: &[NetworkRow]) -> HashMap<&str, String> {
    let (mut namesakes, mut names) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    networks.iter().for_each(|it| namesakes.entry(of_network(it)).or_default().push(it));
    for (name, all) in namesakes.iter().filter(|(_, all)| all.len() > 1) {
        let mut regions = HashMap::<_, HashSet<_>>::new();
        all.iter().for_each(|it| _ = regions.entry(&it.account).or_default().insert(&it.region));
        for network in all {
            let mut parts = vec![name.as_str()];
            if regions.len() > 1 {
                // The first eight digits tell subscriptions apart.
                let id = network
                    .account
                    .parse::<uuid::Uuid>()
                    .map_or(&*network.account, |_| &network.account[..8]);
                let known_as = network.account_name.as_deref().filter(|it| !slug(it).is_empty());
                parts.push(known_as.unwrap_or(id));
            }
            if regions[&network.account].len() > 1 {
                parts.push(&network.region);
            }
            names.insert(network.id.as_str(), slug(&parts.join(" ")));
        }
    }
    names
}

/// Starts a tier's name with `label` in place of its network's name, since a scope has many networks.
pub fn of_tier(label: &str, network: &Network, stem: &str) -> String {
    let own = stem.strip_prefix(&format!("{}-", of_network(network))).unwrap_or(stem);
    format!("{label}-{own}")
}

/// A claim's name as the name of a Terraform resource.
pub fn terraform_label(claim: &str) -> String {
    let label = claim.replace(['-', '.'], "_");
    if label.starts_with(|c: char| c.is_ascii_digit()) { format!("_{label}") } else { label }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stem_is_the_name_without_its_zone() {
        for (name, expected) in [
            ("prod-private-eu-central-1a", "prod-private"),
            ("team-a-eu-central-1a", "team-a"),
            ("db.euc1-az2", "db"),
            ("app1-a", "app1"),
            ("Private 1A", "private"),
            ("Private Subnet (AZ1)", "private-subnet"),
            ("PublicSubnet2", "publicsubnet"),
            ("web-0", "web"),
            ("本番", ""),
        ] {
            let subnet = Subnet {
                name: Some(name.into()),
                zone: Some("eu-central-1a".into()),
                zone_id: Some("euc1-az2".into()),
                ..Subnet::default()
            };
            assert_eq!(stem(&subnet), expected, "{name}");
        }
    }
}
