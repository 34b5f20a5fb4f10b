//! Who manages and who owns a resource, where its tags do not say: by states, by the cloud's log
//! and by `[[owners]]`.

use std::collections::{BTreeMap, HashMap};

use glob::{MatchOptions, Pattern};
use subnetctl_core::TagStorage;

use super::owner_rules::OwnerRules;
use super::{Inventory, Resource};
use crate::formats::terraform::{ManagedBy, StateStatus, States, Tool, address, range_id};
use crate::scope::{OwnerRule, Scope};
use crate::storage::KnownCreators;
use crate::support::text;

impl Inventory {
    pub fn attribute(&mut self, scope: &Scope, states: &States, creators: &KnownCreators) {
        self.add_managers(states, creators);
        self.add_owners(&scope.owners);
        let mut notes = Vec::new();
        for ((cause, remedy), sources) in self.unreadable_states_by_cause() {
            let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
            let sources = text::some_of(sources);
            notes.push(format!("what {sources} manages is unknown: {cause}{remedy}"));
        }
        self.notes.extend(notes);
    }

    /// A state outranks a tag, and a tag outranks the log.
    fn add_managers(&mut self, states: &States, creators: &KnownCreators) {
        self.states = states.statuses();
        let holdings = states.holdings();
        let listed = holdings.values().flatten().flat_map(|holding| holding.listed_subnets());
        self.listed_in_states = listed.cloned().collect();
        for network in self.networks.iter().filter(|network| network.cidrs.len() > 2) {
            for &range in &network.cidrs {
                let holding =
                    holdings.get(&*range_id(&network.id, range)).and_then(|it| it.first());
                let address = holding.and_then(|it| it.managed_by().address).unwrap_or_default();
                let index = address::counted(&address).map(|(_, index)| index);
                self.range_indexes.extend(index.map(|index| ((network.id.clone(), range), index)));
            }
        }
        let mut automatic = HashMap::new();
        for network in &self.networks {
            let Some(holding) = holdings.get(&*network.id).and_then(|all| all.first()) else {
                continue;
            };
            let Some(block) = holding.automatic_block() else { continue };
            let subnets = self.subnets_of(network).iter();
            let made = subnets.filter(|subnet| subnet.cidr().is_some_and(|it| block.contains(&it)));
            automatic.extend(made.map(|subnet| (subnet.id.clone(), holding)));
        }
        let mut contested = BTreeMap::new();
        for (id, ownership) in self.ownerships_mut() {
            let holdings = holdings.get(id).map_or(&[][..], Vec::as_slice);
            if let Some(first) = holdings.first().or(automatic.get(id).copied()) {
                ownership.managed_by = Some(first.managed_by());
            } else if ownership.managed_by.is_none() {
                let tool = creators.of(id).flatten().and_then(Tool::of_creator);
                ownership.managed_by = tool.map(ManagedBy::from);
            }
            // A state that cannot be read may have let go of it since.
            let fresh: Vec<_> = holdings.iter().filter(|it| !it.is_stale()).collect();
            if fresh.len() > 1 {
                let managers: Vec<_> = fresh.iter().map(|it| it.managed_by()).collect();
                contested.insert(id.to_owned(), managers);
            }
        }
        self.contested = contested;
    }

    fn add_owners(&mut self, rules: &[OwnerRule]) {
        if rules.is_empty() {
            return;
        }
        let (rules, all_read) = (OwnerRules::new(rules), self.unreadable_state().is_none());
        let chosen: Vec<_> =
            self.resources().map(|resource| self.rule_for(resource, &rules, all_read)).collect();
        for ((_, ownership), rule) in self.ownerships_mut().zip(chosen) {
            if let Some(rule) = rule {
                ownership.follow(rule);
            }
        }
    }

    /// The first rule that matches. If an earlier one might, a later one must not win in its place.
    fn rule_for<'r>(
        &self,
        resource: Resource<'_>,
        rules: &OwnerRules<'r>,
        all_states_read: bool,
    ) -> Option<&'r OwnerRule> {
        // Tags that could not be read may well name an owner.
        resource.tags()?;
        let case_sensitive = !resource.provider().rules().ignores_case;
        let network = self.network(resource.network_id()).and_then(|row| row.name.as_deref());
        let in_state = resource.managed_by().filter(|manager| manager.is_in_a_state());
        let in_terraform =
            in_state.map_or([None, None], |it| [it.source.as_deref(), it.address.as_deref()]);
        let accounts = [Some(resource.account()), resource.account_name()];
        let networks = [Some(resource.network_id()), network];
        for rule in rules.candidates([accounts, networks].as_flattened()) {
            if !allows(&rule.accounts, &accounts, false)
                || !allows(&rule.networks, &networks, case_sensitive)
            {
                continue;
            }
            if allows(&rule.terraform, &in_terraform, true) {
                return Some(rule);
            }
            if in_state.is_none() && !all_states_read {
                return None;
            }
        }
        None
    }

    /// A state that could manage anything, for all that is known.
    pub fn unreadable_state(&self) -> Option<&StateStatus> {
        self.states.iter().find(|state| state.error.is_some())
    }

    /// Their sources, by the cause and its remedy.
    pub fn unreadable_states_by_cause(&self) -> BTreeMap<(&str, Option<&str>), Vec<&str>> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for state in &self.states {
            if let Some(cause) = &state.error {
                let fault = (cause.as_str(), state.remedy.as_deref());
                by_cause.entry(fault).or_default().push(state.source.as_str());
            }
        }
        by_cause
    }

    /// The tool that could undo a tag on this. That is more than what manages it: a subnet's tags
    /// can be kept on its network, and an inherited tag is reason enough to keep off.
    pub fn keeper_of_tags(&self, resource: Resource<'_>) -> Option<Tool> {
        let mut manager = resource.managed_by();
        if resource.provider().rules().tag_storage == TagStorage::NetworkEntry {
            let network = self.network(resource.network_id()).map(Resource::Network);
            manager = manager.or(network.and_then(Resource::managed_by));
        }
        match manager {
            Some(manager) => Some(manager.tool),
            None => Some(ManagedBy::by_tags(resource.tags()?)?.tool),
        }
    }
}

/// Whether a rule leaves this key out, or has a glob for one of these names.
fn allows(globs: &Option<Vec<Pattern>>, names: &[Option<&str>], case_sensitive: bool) -> bool {
    let Some(globs) = globs else { return true };
    let options = MatchOptions { case_sensitive, ..MatchOptions::new() };
    names.iter().flatten().any(|name| globs.iter().any(|glob| glob.matches_with(name, options)))
}
