//! Finds the states that a scope names, and reads them a few at a time.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};

use futures::future::join_all;
use glob::{MatchOptions, Pattern};
use jiff::Timestamp;
use object_store::ObjectMeta;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use url::Url;

use super::state_file::{self, ManagedResource};
use super::states::{CachedState, StateStatus, States};
use crate::scope::{Scope, StateLocation, globs};
use crate::storage::buckets::{ReadOnlyBucket, ReadOnlyBuckets};
use crate::support::error::{Error, Result};
use crate::support::{files, text};

const MAX_STATE_MIB: u64 = 128;
/// Enough to keep the cores and a connection busy. Each is in memory whole while it is parsed.
const AT_ONCE: usize = 8;
/// What backends keep beside a state.
const NOT_STATES: [&str; 3] = [".tflock", ".backup", ".lock.info"];

enum StateSource {
    File(PathBuf),
    Object(ReadOnlyBucket, ObjectMeta),
}

/// By source.
type SearchResult = Result<BTreeMap<String, StateSource>>;

/// A state that cannot be read keeps what `known` has of it.
pub async fn read_states(scope: &Scope, buckets: &ReadOnlyBuckets, known: &States) -> States {
    let reader =
        StateReader { directory: &scope.directory, buckets, known, turns: Semaphore::new(AT_ONCE) };
    let reads: Vec<_> = scope.states.iter().map(|location| reader.all_at(location)).collect();
    let read = join_all(reads).await;
    let mut states = States::default();
    for (location, found) in scope.states.iter().zip(read) {
        states.set(location, found);
    }
    states
}

struct StateReader<'a> {
    directory: &'a Path,
    buckets: &'a ReadOnlyBuckets,
    known: &'a States,
    turns: Semaphore,
}

impl StateReader<'_> {
    async fn all_at(&self, location: &StateLocation) -> Vec<CachedState> {
        let known = self.known.at(location);
        let found = match self.search(location).await {
            Ok(found) => found,
            Err(error) => return all_failed(location, error, known),
        };
        let known: HashMap<_, _> = known.iter().map(|it| (it.status.source.as_str(), it)).collect();
        let mut reads = Vec::new();
        for (source, found) in found {
            let before = known.get(source.as_str()).copied();
            reads.push(self.one(source, found, before));
        }
        join_all(reads).await
    }

    async fn search(&self, location: &StateLocation) -> SearchResult {
        let _turn = self.turns.acquire().await;
        let mut found = match &location.bucket {
            Some(bucket) => objects_matching(self.buckets, bucket, &location.globs).await?,
            None => files_matching(self.directory, &location.globs)?,
        };
        found.retain(|source, _| {
            let is_a_state =
                |ending: &&str| !source.ends_with(*ending) || location.written.ends_with(*ending);
            NOT_STATES.iter().all(is_a_state)
        });
        if found.is_empty() {
            let hint = "correct `state`, or fetch the states first";
            return Err(Error::hinted("no state is there", hint));
        }
        Ok(found)
    }

    async fn one(
        &self,
        source: String,
        found: StateSource,
        before: Option<&CachedState>,
    ) -> CachedState {
        let _turn = self.turns.acquire().await;
        let revision = found.revision();
        let resources = match before {
            Some(before) if revision.is_some() && before.revision == revision => {
                Ok(before.resources.clone())
            }
            _ => found.resources().await,
        };
        match resources {
            Ok(resources) => {
                let synced_at = Timestamp::from_second(Timestamp::now().as_second()).ok();
                let status = StateStatus { source, error: None, remedy: None, synced_at };
                CachedState { status, revision, resources }
            }
            Err(error) => {
                let (cause, remedy) = error.into_parts();
                CachedState::failed(&source, &cause, remedy.as_deref(), before)
            }
        }
    }
}

fn all_failed(location: &StateLocation, error: Error, known: &[CachedState]) -> Vec<CachedState> {
    let (cause, remedy) = error.into_parts();
    let failed =
        |source: &str, before| CachedState::failed(source, &cause, remedy.as_deref(), before);
    if known.is_empty() {
        return vec![failed(&location.written, None)];
    }
    known.iter().map(|state| failed(&state.status.source, Some(state))).collect()
}

impl StateSource {
    fn revision(&self) -> Option<String> {
        let Self::Object(_, object) = self else { return None };
        // Another release may find more in the same state.
        Some(format!("{} {}", env!("CARGO_PKG_VERSION"), object.e_tag.as_ref()?))
    }

    async fn resources(self) -> Result<Vec<ManagedResource>> {
        let parsing = match self {
            Self::File(path) => {
                spawn_blocking(move || parse(files::read_bytes(&path, MAX_STATE_MIB)?))
            }
            Self::Object(bucket, object) => {
                let bytes = bucket.read(object.location.as_ref(), MAX_STATE_MIB).await?;
                spawn_blocking(move || parse(bytes))
            }
        };
        parsing
            .await
            .unwrap_or_else(|_| Err(Error::hinted("its reading was cut short", "run again")))
    }
}

fn parse(bytes: Vec<u8>) -> Result<Vec<ManagedResource>> {
    let text = text::decode(bytes)
        .map_err(|_| Error::hinted("it is not text", "check that it is a state"))?;
    state_file::parse(&text)
}

fn files_matching(directory: &Path, patterns: &[String]) -> SearchResult {
    let mut found = BTreeMap::new();
    for pattern in patterns {
        for path in globs::matching(directory, pattern)? {
            // A state goes by the same name wherever the command is run from.
            let mut relative = path.as_path();
            if Path::new(pattern).is_relative() {
                relative = path.strip_prefix(directory).unwrap_or(relative);
            }
            let plain: PathBuf =
                relative.components().filter(|it| *it != Component::CurDir).collect();
            found.insert(plain.display().to_string(), StateSource::File(path));
        }
    }
    Ok(found)
}

async fn objects_matching(
    buckets: &ReadOnlyBuckets,
    url: &Url,
    patterns: &[String],
) -> SearchResult {
    let bucket = buckets.open(url).await?;
    let mut found = BTreeMap::new();
    for (at, pattern) in patterns.iter().enumerate() {
        let objects = listed(&bucket, pattern).await.map_err(|error| match at {
            0 => error,
            _ => {
                let (cause, hint) = error.into_parts();
                let hints = hint.into_iter().chain(["set `workspaces = false`".to_owned()]);
                Error::hinted(cause, Vec::from_iter(hints).join(", or "))
            }
        })?;
        for object in objects {
            let source = format!("{url}{}", object.location);
            found.insert(source, StateSource::Object(bucket.clone(), object));
        }
    }
    Ok(found)
}

async fn listed(bucket: &ReadOnlyBucket, pattern: &str) -> Result<Vec<ObjectMeta>> {
    let Some(wildcard) = pattern.find(['*', '?', '[']) else {
        return Ok(Vec::from_iter(bucket.find(pattern).await?));
    };
    let prefix = pattern[..wildcard].rsplit_once('/').map_or("", |(prefix, _)| prefix);
    let mut objects = bucket.list(prefix).await?;
    let glob = Pattern::new(pattern).map_err(Error::new)?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    // A console makes an empty object for each folder.
    objects
        .retain(|object| object.size > 0 && glob.matches_with(object.location.as_ref(), options));
    Ok(objects)
}
