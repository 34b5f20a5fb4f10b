//! Tags, and how they are encoded where a subnet cannot carry them.

use percent_encoding::percent_decode_str;

use crate::{Provider, Subnet, Tags};

/// The value of the managed-by tag on what a claim made.
pub const MANAGED_BY: &str = "subnetctl";

/// Starts the key of the network's tag that holds a subnet's tags: its *entry*.
const ENTRY_PREFIX: &str = "hs-subnet-";

pub(crate) fn names_terraform(text: &str) -> bool {
    ["terraform", "terragrunt", "tofu"].iter().any(|name| mentions(text, name))
}

/// Whether the word is in the text, in any case. Copies nothing, as it runs on every tag.
pub fn mentions(text: &str, word: &str) -> bool {
    text.as_bytes().windows(word.len().max(1)).any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether this is a key like `managed-by`, in any usual spelling.
pub fn names_a_tool(key: &str) -> bool {
    let key = key.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let endings = ["managedby", "createdby", "provisionedby", "provisioner", "iac"];
    endings.iter().any(|ending| key.ends_with(ending))
}

/// Whether the tags say that Terraform or OpenTofu manages the resource, in any usual spelling.
pub fn say_terraform(tags: &Tags) -> bool {
    tags.iter().any(|(key, value)| {
        let denies = ["false", "no", "0"].iter().any(|no| value.eq_ignore_ascii_case(no));
        (names_terraform(value) && names_a_tool(key)) || (names_terraform(key) && !denies)
    })
}

/// Gives `key=value` pairs sorted by key and joined by `;`.
pub fn encode_pairs(tags: &Tags) -> String {
    let escape = |text: &str| text.replace('%', "%25").replace(';', "%3B").replace('=', "%3D");
    let pairs = tags.iter().map(|(key, value)| format!("{}={}", escape(key), escape(value)));
    pairs.collect::<Vec<_>>().join(";")
}

/// Reads the pairs of `text`, and passes over what is not one.
pub fn decode_pairs(text: &str) -> Tags {
    let unescape = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = text.split(';').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (unescape(key), unescape(value))).collect()
}

/// The name of the subnet that a network's tag is the entry of.
pub fn entry_subnet(key: &str) -> Option<&str> {
    let (prefix, name) = key.split_at_checked(ENTRY_PREFIX.len())?;
    prefix.eq_ignore_ascii_case(ENTRY_PREFIX).then_some(name)
}

fn find_entry<'a>(network_tags: &'a Tags, subnet_name: &str) -> Option<(&'a String, &'a String)> {
    let is_for_subnet = |name: &str| name.eq_ignore_ascii_case(subnet_name);
    network_tags.iter().find(|(key, _)| entry_subnet(key).is_some_and(is_for_subnet))
}

/// What a network passes on: neither its entries nor a marker.
fn inheritable(network_tags: &Tags) -> Tags {
    let rules = Provider::Azure.rules();
    let mut tags = network_tags.clone();
    tags.retain(|key, _| entry_subnet(key).is_none() && !rules.is_marker_key(key));
    tags
}

/// Gives a subnet its network's tags, overlaid by its entry.
pub fn apply_entry(subnet: &mut Subnet, network_tags: &Tags) {
    let rules = Provider::Azure.rules();
    let entry = subnet.name.as_deref().and_then(|name| find_entry(network_tags, name));
    let own = entry.map(|(_, text)| decode_pairs(text)).unwrap_or_default();
    let mut tags = inheritable(network_tags);
    let inherited = tags.keys().filter(|key| rules.tag(&own, key).is_none());
    subnet.inherited_tags = inherited.cloned().collect();
    for (key, value) in &own {
        rules.set_tag(&mut tags, key, value);
    }
    subnet.set_tags(tags);
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EntryConflict {
    #[error("the network's tag `{entry}` already holds {key}={value}, which is never replaced")]
    Held { entry: String, key: String, value: String },
    #[error("the network's tag `{entry}` holds text that is not `key=value` pairs")]
    Foreign { entry: String },
}

/// The network tag to write so that the subnet has `wanted`, or `None` if it has them already.
pub fn entry_for(
    network_tags: &Tags,
    subnet_name: &str,
    wanted: &Tags,
) -> Result<Option<(String, String)>, EntryConflict> {
    let rules = Provider::Azure.rules();
    let (entry, text) = match find_entry(network_tags, subnet_name) {
        Some((key, text)) => (key.clone(), text.as_str()),
        None => (format!("{ENTRY_PREFIX}{subnet_name}"), ""),
    };
    let (before, inherited) = (decode_pairs(text), inheritable(network_tags));
    let mut after = before.clone();
    for (key, value) in wanted {
        match rules.tag(&after, key) {
            Some(held) if held == value => {}
            Some(held) if !held.is_empty() => {
                return Err(EntryConflict::Held { entry, key: key.clone(), value: held.into() });
            }
            None if rules.tag(&inherited, key) == Some(value) => {}
            _ => rules.set_tag(&mut after, key, value),
        }
    }
    if after == before {
        return Ok(None);
    }
    // Writing the entry again would lose whatever could not be read from it.
    if text.split(';').filter(|pair| !pair.is_empty()).count() != before.len() {
        return Err(EntryConflict::Foreign { entry });
    }
    Ok(Some((entry, encode_pairs(&after))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn pairs_survive_encoding(tags in prop::collection::btree_map("[a%;=3Bé]{0,6}", "[a%;=3Bé]{0,6}", 0..5)) {
            prop_assert_eq!(decode_pairs(&encode_pairs(&tags)), tags);
        }
    }

    #[test]
    fn a_subnet_inherits_neither_entries_nor_a_marker() {
        let network = decode_pairs("Env=prod;team=net;hs-claim=a/b;HS-Subnet-App=env%3Ddev");
        let mut subnet = Subnet { provider: Provider::Azure, ..Subnet::default() };
        subnet.name = Some("app".into());
        apply_entry(&mut subnet, &network);
        assert_eq!(subnet.tags, Some(decode_pairs("Env=dev;team=net")));
        assert_eq!(Vec::from_iter(subnet.inherited_tags), ["team"]);
        assert_eq!(subnet.claim, None);
    }

    #[test]
    fn an_entry_takes_only_what_differs_and_loses_nothing() {
        let network = decode_pairs("env=prod;hs-subnet-app=tier%3Dweb;hs-subnet-db=by hand");
        let write = |name, wanted| entry_for(&network, name, &decode_pairs(wanted));
        let entry = ("hs-subnet-app".to_owned(), "owner=a;tier=web".to_owned());
        assert_eq!(write("APP", "env=prod;owner=a"), Ok(Some(entry)));
        assert_eq!(write("app", "env=prod;tier=web"), Ok(None));
        assert!(matches!(write("app", "tier=db"), Err(EntryConflict::Held { .. })));
        assert!(matches!(write("db", "owner=a"), Err(EntryConflict::Foreign { .. })));
    }
}
