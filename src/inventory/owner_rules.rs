//! Finds the `[[owners]]` rules that could match a resource, without trying them all.

use std::collections::{BTreeSet, HashMap};

use glob::Pattern;

use crate::scope::OwnerRule;

pub struct OwnerRules<'r> {
    rules: &'r [OwnerRule],
    /// Positions in `rules`, by what a name must start with, in lower case.
    by_prefix: HashMap<String, Vec<usize>>,
    prefix_lengths: BTreeSet<usize>,
}

impl<'r> OwnerRules<'r> {
    pub fn new(rules: &'r [OwnerRule]) -> Self {
        let mut by_prefix = HashMap::<_, Vec<_>>::new();
        for (at, rule) in rules.iter().enumerate() {
            let prefixes = match rule.networks.as_ref().or(rule.accounts.as_ref()) {
                Some(globs) => globs.iter().map(literal_prefix).collect(),
                None => vec![String::new()],
            };
            prefixes.into_iter().for_each(|it| by_prefix.entry(it).or_default().push(at));
        }
        let prefix_lengths = by_prefix.keys().map(String::len).collect();
        Self { rules, by_prefix, prefix_lengths }
    }

    /// In the order of the file. `names` are those of a resource's account and network.
    pub fn candidates(&self, names: &[Option<&str>]) -> impl Iterator<Item = &'r OwnerRule> {
        let mut positions = BTreeSet::<usize>::new();
        for name in names.iter().flatten().map(|it| it.to_ascii_lowercase()) {
            let prefixes = self.prefix_lengths.iter().filter_map(|&length| name.get(..length));
            positions.extend(prefixes.filter_map(|it| self.by_prefix.get(it)).flatten());
        }
        positions.into_iter().map(|at| &self.rules[at])
    }
}

fn literal_prefix(glob: &Pattern) -> String {
    let literal = glob.as_str().split(['*', '?', '[']).next().unwrap_or_default();
    literal.trim_end_matches('/').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_that_could_match_is_a_candidate_in_the_order_of_the_file() {
        let rule = |glob: &str| OwnerRule {
            owner: glob.into(),
            env: None,
            accounts: None,
            networks: (!glob.is_empty()).then(|| vec![Pattern::new(glob).unwrap()]),
            terraform: None,
        };
        let rules = ["shop-é?", "blog-*", "", "*-eu", "SHOP-*", "vpc-1", "s[gh]op*"].map(rule);
        let index = OwnerRules::new(&rules);
        let found = index.candidates(&[Some("vpc-1"), None, Some("Shop-éu")]);
        let owners = Vec::from_iter(found.map(|it| it.owner.as_str()));
        assert_eq!(owners, ["shop-é?", "", "*-eu", "SHOP-*", "vpc-1", "s[gh]op*"]);
    }
}
