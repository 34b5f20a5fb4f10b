//! Every stored file and every document starts with a `format_version`.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::support::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FormatVersion(pub u32);

/// The first, which every format starts at.
impl Default for FormatVersion {
    fn default() -> Self {
        Self(1)
    }
}

/// Each format has a version of its own.
pub trait Versioned {
    /// The version that this release writes, and the newest that it reads.
    const CURRENT: FormatVersion;

    fn format_version(&self) -> FormatVersion;
}

pub enum Unreadable {
    Newer(FormatVersion),
    Damaged(String),
}

pub fn parse<'a, T: Deserialize<'a> + Versioned>(text: &'a str) -> Result<T, Unreadable> {
    let parsed = serde_json::from_str::<T>(text);
    match parsed.as_ref().ok().map(T::format_version).or_else(|| stated_version(text)) {
        Some(version) if version > T::CURRENT => Err(Unreadable::Newer(version)),
        _ => parsed.map_err(|error| Unreadable::Damaged(error.to_string())),
    }
}

fn stated_version(text: &str) -> Option<FormatVersion> {
    let (_, after) = text.split_once("\"format_version\"")?;
    let number =
        after.trim_start_matches([':', ' ']).split(|c: char| !c.is_ascii_digit()).next()?;
    number.parse().ok().map(FormatVersion)
}

/// The version of a file that a newer release wrote, which must not be replaced.
pub fn newer_on_disk<T: Versioned>(path: &Path) -> Option<FormatVersion> {
    let mut head = Vec::new();
    File::open(path).ok()?.take(4096).read_to_end(&mut head).ok()?;
    stated_version(&String::from_utf8_lossy(&head)).filter(|version| *version > T::CURRENT)
}

pub fn too_new(what: impl Display, FormatVersion(version): FormatVersion) -> Error {
    let cause =
        format!("{what} has format version {version}, which is newer than this release reads");
    Error::hinted(cause, "upgrade subnetctl; the file was left as it is")
}
