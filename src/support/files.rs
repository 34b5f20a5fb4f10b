//! Reads the files that people save, each up to a limit.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::support::error::{Error, Result};
use crate::support::text::decode;

/// Reads a file, and refuses one past the limit without reading it.
pub fn read_bytes(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let limit = limit_mib << 20;
    let failed = |error| Error::file("read", path, &error);
    let file = File::open(path).map_err(failed)?;
    let size = file.metadata().map_err(failed)?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve(usize::try_from(size).unwrap_or_default() + 1);
        // A pipe or a device has no size to go by.
        file.take(limit + 1).read_to_end(&mut bytes).map_err(failed)?;
    }
    if size.max(bytes.len() as u64) > limit {
        return Err(too_large(path.display(), limit_mib));
    }
    Ok(bytes)
}

pub fn too_large(what: impl Display, limit_mib: u64) -> Error {
    let cause = format!("{what} is larger than the limit of {limit_mib} MiB");
    Error::hinted(cause, "check that it is the right file, or split it")
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String> {
    decode(read_bytes(path, limit_mib)?).map_err(|line| {
        Error::hinted(format!("{}:{line} is not UTF-8 text", path.display()), "save it as UTF-8")
    })
}
