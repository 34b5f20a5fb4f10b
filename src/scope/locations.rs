//! Where a ledger is kept.

use std::fmt;
use std::path::{Path, PathBuf};

use subnetctl_core::Invalid;
use url::Url;

#[derive(Clone, Debug, PartialEq)]
pub enum LedgerLocation {
    /// The only one that the first `apply` makes.
    Default(PathBuf),
    File(PathBuf),
    Bucket(Url),
}

impl LedgerLocation {
    pub fn parse(text: &str, directory: &Path) -> Result<Self, Invalid> {
        if text.contains("://") {
            bucket_url(text).map(Self::Bucket)
        } else {
            Ok(Self::File(directory.join(text)))
        }
    }
}

impl fmt::Display for LedgerLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default(path) | Self::File(path) => path.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}

/// A bucket and an object in it, and nothing that could steer a request to another host.
pub fn bucket_url(text: &str) -> Result<Url, Invalid> {
    let is_plain = |url: &Url| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        matches!(url.scheme(), "s3" | "gs" | "az")
            && !url.authority().is_empty()
            && url.authority().chars().all(allowed)
            && url.path().len() > 1
            && !url.path().ends_with('/')
            && url.query().is_none()
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        let cause = "this is not an object in a bucket";
        Invalid::hinted(cause, "write s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY")
    })
}
