//! The state directory. Losing it loses only history.

pub mod audit;
pub mod buckets;
mod creators;
mod history;
pub mod versioned;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use subnetctl_core::file;

pub use self::creators::KnownCreators;
pub use self::history::{Sample, UsageHistory};
use self::versioned::{Unreadable, Versioned};
use crate::support::error::{Error, Result};
use crate::support::files;

const MAX_FILE_MIB: u64 = 2048;

/// The last known readings.
pub const CACHE: &str = "inventory.json";
/// The readings as the last `apply` left them.
pub const BASELINE: &str = "baseline.json";
/// The last known routes out of the clouds.
pub const ROUTES: &str = "routes.json";
pub const HISTORY: &str = "history.json";
/// What networks and subnets were like, read by read.
pub const CHANGES: &str = "changes.json";
pub const CREATORS: &str = "creators.json";
pub const AUDIT_LOG: &str = "audit.jsonl";

#[derive(Clone, Debug)]
pub struct StateDir {
    root: PathBuf,
    path: PathBuf,
}

impl StateDir {
    /// A sandbox keeps its files apart, so that made-up rows never pass for real ones.
    pub fn new(root: PathBuf, sandbox: bool) -> Self {
        Self { path: if sandbox { root.join("sandbox") } else { root.clone() }, root }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn create(&self) -> Result<()> {
        let is_new = fs::read_dir(&self.root).map_or(true, |mut entries| entries.next().is_none());
        fs::create_dir_all(&self.path)
            .map_err(|error| Error::file("create", &self.path, &error))?;
        // Not in a directory that holds other things: those may be meant for git.
        let ignore = self.root.join(".gitignore");
        if is_new || (self.root.ends_with(".subnetctl") && !ignore.exists()) {
            fs::write(&ignore, "*\n").map_err(|error| Error::file("write", &ignore, &error))?;
        }
        Ok(())
    }

    /// Moves a sandbox's files out of the way, in place of those that were moved last time.
    pub fn set_aside(&self) -> Result<()> {
        let previous = self.path.with_extension("previous");
        fs::remove_dir_all(&previous).ok();
        fs::rename(&self.path, previous).map_err(|error| Error::file("move", &self.path, &error))
    }

    /// Renames a file that could not be read, if it is there, so that it is not saved over.
    pub fn keep_unreadable(&self, name: &str) {
        fs::rename(self.file(name), self.file(&format!("{name}.unreadable"))).ok();
    }

    /// Keeps other runs from changing a file until the result is dropped. Where no lock can be
    /// had, a run goes on without one.
    pub fn lock(&self, name: &str) -> Option<fs::File> {
        self.create().ok()?;
        file::lock(&self.file(name)).ok()
    }

    /// A damaged file is a warning and reads as absent. One from a newer release is an error.
    pub fn load<T: DeserializeOwned + Versioned>(&self, name: &str) -> Result<Option<T>> {
        self.load_with(name, |text| versioned::parse(text))
    }

    pub fn load_with<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, Unreadable>,
    ) -> Result<Option<T>> {
        let path = self.file(name);
        if !path.exists() {
            return Ok(None);
        }
        let parsed = match files::read_text(&path, MAX_FILE_MIB) {
            Ok(text) => parse(&text),
            Err(error) => Err(Unreadable::Damaged(error.to_string())),
        };
        match parsed {
            Ok(value) => Ok(Some(value)),
            Err(Unreadable::Newer(version)) => Err(versioned::too_new(path.display(), version)),
            Err(Unreadable::Damaged(cause)) => {
                tracing::warn!("{} is damaged ({cause}), and is passed over", path.display());
                Ok(None)
            }
        }
    }

    /// A failure to write is a warning, since no command depends on these files.
    pub fn save<T: Serialize + Versioned>(&self, name: &str, value: &T) -> Result<()> {
        let path = self.file(name);
        if let Some(version) = versioned::newer_on_disk::<T>(&path) {
            return Err(versioned::too_new(path.display(), version));
        }
        if let Err(error) = self.create().and_then(|()| write_json(&path, value)) {
            tracing::warn!("{error}");
        }
        Ok(())
    }
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let written = file::replace(path, |out| Ok(serde_json::to_writer(out, value)?));
    written.map_err(|error| Error::file("write", path, &error))
}
