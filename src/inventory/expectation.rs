//! Which targets are probably empty. That decides how a target is asked and never what is found,
//! so a wrong guess costs only a round trip, or four calls.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use subnetctl_core::Site;

use crate::storage::{self, StateDir};

/// By account and region, whether it was empty when it was last read.
#[derive(Default)]
pub struct Expectation(HashMap<(String, Option<String>), bool>);

/// The cache, without the cost of building its rows.
#[derive(Default, Deserialize)]
struct Outline {
    readings: Vec<CachedReading>,
}

#[derive(Deserialize)]
struct CachedReading {
    state: CachedState,
    #[serde(rename = "snapshot")]
    listing: Rows,
}

#[derive(Deserialize)]
struct CachedState {
    account: String,
    region: Option<String>,
    synced_at: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Rows {
    networks: Vec<IgnoredAny>,
}

impl Expectation {
    /// What is wrong with the cache is left for those who need its rows to report.
    pub fn from_cache(state: &StateDir) -> Self {
        let parse = |cache: &str| Ok(serde_json::from_str::<Outline>(cache).unwrap_or_default());
        let outline = state.load_with(storage::CACHE, parse).ok().flatten().unwrap_or_default();
        let mut was_empty = HashMap::new();
        for CachedReading { state, listing } in outline.readings {
            if state.synced_at.is_some() {
                was_empty.insert((state.account, state.region), listing.networks.is_empty());
            }
        }
        Self(was_empty)
    }

    /// A region that was never read is taken to be in use only if the scope names it.
    pub fn is_empty(&self, Site { account, target }: &Site) -> bool {
        let was_empty = self.0.get(&(account.id.clone(), target.region.clone())).copied();
        target.region.is_some() && was_empty.unwrap_or(account.regions.is_none())
    }
}
