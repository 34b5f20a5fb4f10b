//! The names that a cluster's network goes by.

use std::collections::{BTreeSet, HashMap, HashSet};

use subnetctl_core::Network;
use subnetctl_core::evidence::CLUSTER_TAG;

use crate::inventory::{Inventory, NetworkRow};
use crate::scope::{TriageRules, resource_id};

/// The clusters that have tagged a network, each with its value: `owned` or `shared`.
pub(super) fn clusters(network: &Network) -> Vec<(&str, &str)> {
    let tags = network.tags.iter().flatten();
    let clusters =
        tags.filter_map(|(key, value)| Some((key.strip_prefix(CLUSTER_TAG)?, value.as_str())));
    clusters.filter(|(id, _)| !id.is_empty()).collect()
}

/// A network's name, less the ending that installers give it.
pub fn infra_id_in(name: &str) -> &str {
    let endings = ["-vpc", "-vnet", "-network"];
    endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

pub fn infra_id(network: &Network) -> String {
    let clusters = clusters(network);
    let tagged = clusters.iter().find(|(_, value)| *value == "owned").or(clusters.first());
    let named = network.name.as_deref().map(infra_id_in);
    let id = tagged.map(|(id, _)| *id).or(named);
    id.filter(|id| !id.is_empty()).unwrap_or(&network.id).to_owned()
}

/// The networks by id, name and infra id, all in lower case.
pub struct Directory<'a>(HashMap<String, Vec<(usize, &'a NetworkRow)>>);

impl<'a> Directory<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, network) in inventory.networks.iter().enumerate() {
            for name in [&network.id, &infra_id(network)].into_iter().chain(&network.name) {
                by_name.entry(name.to_ascii_lowercase()).or_default().push((at, network));
            }
        }
        Self(by_name)
    }

    /// The networks that could go by this name, with their positions. One can come twice.
    pub fn candidates(&self, name: &str) -> &[(usize, &'a NetworkRow)] {
        self.0.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }
}

/// The infra ids of every cluster that has a network, once for each network that it is in.
pub fn live_infra_ids(inventory: &Inventory) -> Vec<String> {
    let in_network = |network: &NetworkRow| {
        let of_subnets = inventory.subnets_of(network).iter().map(|subnet| &subnet.tags);
        let keys = of_subnets.chain([&network.tags]).flatten().flat_map(|tags| tags.keys());
        let tagged = keys.filter_map(|key| key.strip_prefix(CLUSTER_TAG)).map(str::to_owned);
        tagged.chain([infra_id(network)]).collect::<BTreeSet<_>>()
    };
    inventory.networks.iter().flat_map(in_network).collect()
}

/// The network ids and infra ids in pasted text, such as an alert or a chat.
pub fn references_in(text: &str, inventory: &Inventory, rules: &TriageRules) -> Vec<String> {
    // A plain word such as "prod" is a network's name too, and is more likely just a word.
    let is_distinct = |name: &String| name.contains(|c: char| c == '-' || c.is_ascii_digit());
    let names_of = |it: &NetworkRow| it.name.clone().into_iter().chain([infra_id(it)]);
    let names: HashSet<_> =
        inventory.networks.iter().flat_map(names_of).filter(is_distinct).collect();
    let is_vpc_id = |word: &str| {
        word.strip_prefix("vpc-")
            .is_some_and(|hex| hex.len() >= 8 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    let is_whole_match = |word: &str| {
        let mut found = rules.ephemeral_patterns.iter().filter_map(|pattern| pattern.find(word));
        found.any(|found| found.as_str() == word)
    };
    let paths = text.split(|c: char| !c.is_alphanumeric() && !"-_./:".contains(c));
    let mut found = BTreeSet::new();
    for path in paths.map(|path| resource_id(path.trim_matches(['.', ':']))) {
        if inventory.network(&path).is_some() {
            found.insert(path);
        } else {
            let words = path.split(['/', ':', '.']).filter(|word| !word.is_empty());
            let known =
                words.filter(|it| names.contains(*it) || is_vpc_id(it) || is_whole_match(it));
            found.extend(known.map(str::to_owned));
        }
    }
    found.into_iter().collect()
}
