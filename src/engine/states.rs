//! Fetches what says who manages and owns a resource, beyond its tags.

use super::Engine;
use crate::formats::terraform::{self, States};
use crate::inventory::{Inventory, Reading};
use crate::plan::Options;
use crate::scope::{AutoImportMode, Subject};
use crate::storage::KnownCreators;
use crate::support::error::Result;

/// What was last learned from the states.
const CACHE: &str = "terraform.json";

impl Engine {
    /// Reads the states, and brings their cache up to date. Call it after the clouds are read:
    /// what Terraform builds in between is then in a state, rather than only in the cloud.
    pub async fn read_states(&self) -> Result<States> {
        if self.scope.states.is_empty() {
            return Ok(States::default());
        }
        let known: States = self.state.load(CACHE)?.unwrap_or_default();
        let states = terraform::read_states(&self.scope, &self.buckets, &known).await;
        self.state.save(CACHE, &states)?;
        Ok(states)
    }

    pub fn known_states(&self) -> Result<States> {
        if self.scope.states.is_empty() {
            return Ok(States::default());
        }
        let known: States = self.state.load(CACHE)?.unwrap_or_default();
        Ok(known.fitted_to(&self.scope.states))
    }

    /// Only imports and auto-import ask who manages what, so a plan of claims waits for no state.
    pub(super) async fn states_for(&self, options: &Options) -> Result<States> {
        let imports = self.scope.imports.iter().any(|import| options.includes(&import.subject()));
        let policy_is_on = self.scope.auto_import.mode != AutoImportMode::Off;
        if imports || (policy_is_on && options.includes(&Subject::Policy)) {
            self.read_states().await
        } else {
            Ok(States::default())
        }
    }

    pub fn inventory_of(
        &self,
        readings: Vec<Reading>,
        states: &States,
        creators: &KnownCreators,
    ) -> Inventory {
        let mut inventory = Inventory::new(&self.scope, readings);
        inventory.attribute(&self.scope, states, creators);
        self.read_range_files(&mut inventory);
        inventory
    }
}
