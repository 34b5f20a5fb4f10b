//! What each state last gave, as it is read and as it is cached.

use std::collections::{BTreeMap, HashMap};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::state_file::ManagedResource;
use super::{ManagedBy, Tool};
use crate::scope::StateLocation;
use crate::storage::versioned::{FormatVersion, Versioned};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct States {
    format_version: FormatVersion,
    /// By the globs that found them.
    locations: BTreeMap<String, Vec<CachedState>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CachedState {
    pub status: StateStatus,
    /// A state that its bucket still lists with this revision need not be fetched again.
    pub revision: Option<String>,
    /// What was last known, if the state could not be read.
    pub resources: Vec<ManagedResource>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateStatus {
    /// A path or a URL; or the location as it is written, if that could not be searched.
    pub source: String,
    pub error: Option<String>,
    /// The way out of that error, where one is known.
    #[serde(default)]
    pub remedy: Option<String>,
    /// When the state was last read with success.
    pub synced_at: Option<Timestamp>,
}

/// A state's word that it manages a resource.
pub struct ManagingState<'a> {
    state: &'a StateStatus,
    resource: &'a ManagedResource,
}

impl<'a> ManagingState<'a> {
    pub fn automatic_block(&self) -> Option<IpNet> {
        self.resource.automatic_block
    }

    pub fn listed_subnets(&self) -> &'a [String] {
        &self.resource.listed_subnets
    }

    pub fn is_stale(&self) -> bool {
        self.state.error.is_some()
    }

    pub fn managed_by(&self) -> ManagedBy {
        let (address, source) =
            (Some(self.resource.address.clone()), Some(self.state.source.clone()));
        ManagedBy { tool: Tool::Terraform, address, source }
    }
}

impl Versioned for States {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl CachedState {
    pub fn failed(source: &str, error: &str, remedy: Option<&str>, before: Option<&Self>) -> Self {
        let status = StateStatus {
            source: source.to_owned(),
            error: Some(error.to_owned()),
            remedy: remedy.map(str::to_owned),
            synced_at: before.and_then(|before| before.status.synced_at),
        };
        let resources = before.map(|before| before.resources.clone()).unwrap_or_default();
        Self { status, revision: None, resources }
    }
}

fn key_of(location: &StateLocation) -> String {
    let bucket = location.bucket.as_ref().map_or("", |url| url.as_str());
    format!("{bucket}{}", location.globs.join(" "))
}

impl States {
    pub(super) fn at(&self, location: &StateLocation) -> &[CachedState] {
        self.locations.get(&key_of(location)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn set(&mut self, location: &StateLocation, states: Vec<CachedState>) {
        self.locations.insert(key_of(location), states);
    }

    /// Drops what has left the scope, and adds what the scope has that was never read.
    pub fn fitted_to(mut self, locations: &[StateLocation]) -> Self {
        let mut fitted = BTreeMap::new();
        for location in locations {
            let never_read = || {
                let (error, remedy) = ("it has not been read yet", "run once without --cached");
                vec![CachedState::failed(&location.written, error, Some(remedy), None)]
            };
            fitted
                .entry(key_of(location))
                .or_insert_with_key(|key| self.locations.remove(key).unwrap_or_else(never_read));
        }
        Self { locations: fitted, ..self }
    }

    /// Each state once, however many locations name it, and a fresh reading of it for choice.
    fn distinct(&self) -> Vec<&CachedState> {
        let mut all: Vec<_> = self.locations.values().flatten().collect();
        all.sort_by_key(|state| (state.status.source.clone(), state.status.error.is_some()));
        all.dedup_by(|a, b| a.status.source == b.status.source);
        all
    }

    pub fn statuses(&self) -> Vec<StateStatus> {
        self.distinct().into_iter().map(|state| state.status.clone()).collect()
    }

    /// By resource id, the states that manage it, with those that could be read first.
    pub fn holdings(&self) -> HashMap<&str, Vec<ManagingState<'_>>> {
        let mut states = self.distinct();
        states.sort_by_key(|state| state.status.error.is_some());
        let mut holdings = HashMap::<_, Vec<ManagingState<'_>>>::new();
        for CachedState { status, resources, .. } in states {
            for resource in resources {
                let known = holdings.entry(resource.id.as_str()).or_default();
                if known.iter().all(|other| other.state.source != status.source) {
                    known.push(ManagingState { state: status, resource });
                }
            }
        }
        holdings
    }
}
