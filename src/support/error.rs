//! An error for a person: the cause, and the way out.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use subnetctl_core::{CloudError, Invalid};

use crate::support::diagnostics::Diagnostics;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    Failed {
        cause: String,
        hint: Option<String>,
    },
    Scope(Diagnostics),
    /// The plan no longer holds, for these reasons, and nothing was written.
    Stale(Vec<String>),
    /// Whoever read the output has gone.
    ClosedPipe,
}

impl Error {
    pub fn new(cause: impl Display) -> Self {
        Self::Failed { cause: cause.to_string(), hint: None }
    }

    pub fn hinted(cause: impl Display, hint: impl Display) -> Self {
        Self::Failed { cause: cause.to_string(), hint: Some(hint.to_string()) }
    }

    /// The cause and the way out, for where they are shown apart.
    pub fn into_parts(self) -> (String, Option<String>) {
        match self {
            Self::Failed { cause, hint } => (cause, hint),
            other => (other.to_string(), None),
        }
    }

    pub fn file(verb: &str, path: &Path, error: &io::Error) -> Self {
        use io::ErrorKind::{
            NotFound, PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull,
        };
        let hint = match error.kind() {
            NotFound => "check the path",
            StorageFull | QuotaExceeded => "free some space and run again",
            PermissionDenied | ReadOnlyFilesystem => {
                "check the permissions of it and its directory"
            }
            _ => return Self::new(format!("cannot {verb} {}: {error}", path.display())),
        };
        Self::hinted(format!("cannot {verb} {}: {error}", path.display()), hint)
    }
}

/// One line, for a log or a JSON field.
impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { cause, hint: Some(hint) } => write!(f, "{cause}; {hint}"),
            Self::Failed { cause, hint: None } => f.write_str(cause),
            Self::Scope(diagnostics) => diagnostics.fmt(f),
            Self::Stale(reasons) => write!(f, "the plan is stale: {}", reasons.join("; ")),
            Self::ClosedPipe => f.write_str("the output was closed"),
        }
    }
}

impl From<CloudError> for Error {
    fn from(error: CloudError) -> Self {
        Self::new(error)
    }
}

impl From<Invalid> for Error {
    fn from(Invalid { cause, hint }: Invalid) -> Self {
        Self::Failed { cause, hint }
    }
}

/// For writes to the standard output. An error about a file goes through [`Error::file`].
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::new(format!("cannot write the output: {error}")),
        }
    }
}
