//! What a scope has seen, as it is kept with the ledger for all scopes to go by.
//!
//! `record.rs` makes a publication, and `networks.rs` and `pools.rs` add those of all scopes to what
//! one scope knows by itself.

mod networks;
mod pools;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subnetctl_core::Target;

pub use self::record::Sight;
use super::{KnownRoutes, Reading, TargetState};
use crate::scope::{Pool, Scope};
use crate::storage::versioned::{self, FormatVersion, Unreadable, Versioned};
use crate::support::error::{Error, Result};
use crate::support::{hash, text};

/// The only tags that are published, under keys that do not depend on the scope file.
const LABELS: [&str; 3] = ["owner", "env", "tier"];

const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(15);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Publication {
    format_version: FormatVersion,
    scope: String,
    max_age: SignedDuration,
    quarantine: SignedDuration,
    pools: Vec<PublishedPool>,
    outside: Vec<Outside>,
    /// Where the scope file reads.
    places: BTreeSet<Target>,
    /// By account, the resource groups that it is confined to.
    partly_read: BTreeMap<String, Vec<String>>,
    /// The targets that it no longer reads, each with until when it stays.
    left: Vec<(Target, Timestamp)>,
    routes: KnownRoutes,
    readings: Vec<Reading>,
    /// Of the bytes that it was read from.
    #[serde(skip)]
    pub digest: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct PublishedPool {
    name: String,
    #[serde(flatten)]
    pool: Pool,
    quarantine: SignedDuration,
    /// Set once it has left the scope file.
    until: Option<Timestamp>,
}

/// An `[[external]]` entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Outside {
    name: String,
    account: Option<String>,
    gateway: Option<String>,
    connected: Option<bool>,
    mirrors_clouds: bool,
    #[serde(default)]
    lists_pools: bool,
    /// It is an IPAM, whose ranges change without an edit, so a read of it grows too old.
    #[serde(default)]
    is_live: bool,
    /// `None` if its file or IPAM has never been read.
    read_at: Option<Timestamp>,
    /// That could not be read last time.
    has_failed: bool,
    /// Set once these ranges have left the scope file.
    until: Option<Timestamp>,
    ranges: Vec<(IpNet, Option<String>)>,
}

/// By scope, its publication or why there is none to go by.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Publications(pub BTreeMap<String, Result<Arc<Publication>, String>>);

impl Publications {
    pub fn get(&self, scope: &str) -> Option<&Publication> {
        self.0.get(scope)?.as_deref().ok()
    }

    fn iter(&self) -> impl Iterator<Item = &Publication> {
        self.0.values().flatten().map(|it| &**it)
    }
}

impl Versioned for Publication {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl PartialEq for Publication {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Publication {
    /// Fails with what is wrong with the publication of `scope`, as the end of a sentence.
    pub fn from_bytes(bytes: Vec<u8>, scope: &str) -> Result<Self, String> {
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&bytes);
        let text = text::decode(bytes).map_err(|_| "is damaged: it is not text")?;
        if text.starts_with("<<<<<<<") {
            return Err("has git conflict markers, and either side will do".into());
        }
        match versioned::parse::<Self>(&text) {
            Ok(read) if read.scope == scope => Ok(Self { digest, ..read }),
            Ok(read) => Err(format!("is damaged: it is that of {}", read.scope)),
            Err(Unreadable::Damaged(cause)) => Err(format!("is damaged: {cause}")),
            Err(Unreadable::Newer(_)) => Err("was written by a newer release".into()),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut document = serde_json::to_value(self).map_err(Error::new)?;
        // Most fields of a subnet are not published, and there are many subnets.
        for reading in document["readings"].as_array_mut().into_iter().flatten() {
            let subnets = reading["snapshot"]["subnets"].as_array_mut().into_iter().flatten();
            for subnet in subnets.filter_map(Value::as_object_mut) {
                subnet.retain(|_, field| match field {
                    Value::Null | Value::Bool(false) => false,
                    Value::Array(items) => !items.is_empty(),
                    _ => true,
                });
            }
        }
        Ok(format!("{document}\n").into_bytes())
    }

    /// Those that the scope still reads.
    pub fn targets(&self) -> impl Iterator<Item = &TargetState> {
        let states = self.readings.iter().map(|reading| &reading.state);
        states.filter(|state| self.leaves_at(&state.target).is_none())
    }

    /// Whether all that it says was read within `max_age`.
    pub fn is_current(&self, now: Timestamp) -> bool {
        self.targets().all(|state| !self.is_too_old(state.synced_at, now))
    }

    pub fn readings(&self) -> &[Reading] {
        &self.readings
    }

    pub fn routes(&self) -> &KnownRoutes {
        &self.routes
    }

    /// Whether the scope should read its accounts for a new one, rather than wait for its schedule.
    pub fn is_due(&self, scope: &Scope, now: Timestamp) -> bool {
        self.places != scope.places()
            || self.read_times().any(|at| now.duration_since(at).abs() > self.max_age / 2)
    }

    pub fn was_read_around(&self, time: Timestamp) -> bool {
        self.read_times().all(|at| time.duration_since(at).abs() < SignedDuration::from_secs(10))
    }

    fn read_times(&self) -> impl Iterator<Item = Timestamp> {
        let of_ipams = self.outside.iter().filter(|it| it.is_live).filter_map(|it| it.read_at);
        self.targets().filter_map(|state| state.synced_at).chain(of_ipams)
    }

    /// The entry of this name, unless it has left the scope file.
    fn outside_called(&self, name: &str) -> Option<&Outside> {
        self.outside.iter().find(|it| it.name == name && it.until.is_none())
    }

    /// A digest of what it says, but for what is in its accounts and when anything was read.
    pub fn setting(&self) -> String {
        let pools = Vec::from_iter(self.pools.iter().map(|it| (&it.name, &it.pool, it.quarantine)));
        let outside =
            self.outside.iter().map(|it| (&it.name, &it.account, &it.gateway, &it.ranges));
        let read = Vec::from_iter(self.targets().map(|it| (&it.target, it.is_ok())));
        let setting = (pools, Vec::from_iter(outside), read, &self.places, self.max_age);
        hash::digest(&serde_json::to_vec(&setting).unwrap_or_default())
    }

    /// What has left the scope file and is still published, each with until when.
    pub fn leavers(&self) -> BTreeSet<(Timestamp, String)> {
        let targets = self.left.iter().map(|(target, until)| Some((*until, target.to_string())));
        let pools = self.pools.iter().map(|it| {
            Some((it.until?, format!("{} of the pool {}", text::some_of(&it.pool.cidrs), it.name)))
        });
        let outside = self.outside.iter().map(|it| {
            let (until, ranges) = (it.until?, it.ranges.iter().map(|(range, _)| range));
            Some((until, format!("{} of {}", text::some_of(ranges), it.name)))
        });
        targets.chain(pools).chain(outside).flatten().collect()
    }

    fn leaves_at(&self, target: &Target) -> Option<Timestamp> {
        self.left.iter().find(|(it, _)| it == target).map(|(_, until)| *until)
    }

    /// A read from the far future has no age that could be trusted.
    fn is_too_old(&self, read_at: Option<Timestamp>, now: Timestamp) -> bool {
        let ages = -self.max_age.max(CLOCK_SKEW)..=self.max_age;
        read_at.is_none_or(|at| !ages.contains(&now.duration_since(at)))
    }
}

fn stays(until: Option<Timestamp>, now: Timestamp) -> bool {
    until.is_none_or(|until| until > now)
}
