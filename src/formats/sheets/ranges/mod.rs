//! The file of an `[[external]]` entry. It is read whole or not at all, since a row that was passed
//! over would make its range look free.

mod list;
mod netbox;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::read;
use crate::inventory::OutsideRange;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::text;

/// What is wrong with a file.
#[derive(Debug)]
struct Fault {
    /// Holds nothing of the file's text.
    cause: String,
    /// Can quote the file.
    detail: Option<String>,
}

type Ranges = Result<Vec<OutsideRange>, Fault>;

impl Fault {
    fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), detail: None }
    }

    fn in_row(number: usize, detail: impl Into<String>) -> Self {
        Self { cause: format!("row {number} cannot be read"), detail: Some(detail.into()) }
    }
}

/// `directory` is the scope's. An error can end up in a CI log, so it quotes no file outside.
pub fn read_ranges(path: &Path, directory: &Path) -> Result<Vec<OutsideRange>> {
    let real = path.canonicalize().map_err(|error| Error::file("read", path, &error))?;
    let lies_in =
        |home: &Path| home.join(".").canonicalize().is_ok_and(|home| real.starts_with(home));
    if !lies_in(directory) && !path.parent().is_some_and(lies_in) {
        let cause = format!("{} is a link that leads out of the scope's directory", path.display());
        return Err(Error::hinted(cause, "put the file itself there"));
    }
    if !real.is_file() {
        return Err(Error::hinted(format!("{} is not a file", path.display()), "check the path"));
    }
    let text = text::decode_or_windows(files::read_bytes(path, read::MAX_FILE_MIB)?);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let read = if text.trim_start().starts_with(['{', '[']) {
        netbox::ranges(&text)
    } else if list::is_one(text.lines()) {
        list::ranges((1..).zip(text.lines()))
    } else {
        table::ranges(&read::read(path)?)
    };
    read.map_err(|Fault { cause, detail }| {
        let cause = format!("{}: {cause}", path.display());
        match detail {
            Some(detail) if lies_in(directory) => Error::hinted(cause, text::printable(&detail)),
            _ => Error::hinted(cause, "correct the file, or export it again"),
        }
    })
}

/// In NetBox, a container only groups other prefixes.
fn is_container(status: &str) -> bool {
    status.eq_ignore_ascii_case("container")
}

/// Fails if one of these words is a range apart from those of its row, which would be passed over.
fn check_no_other<'a>(cidrs: &[IpNet], words: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut others = words.flat_map(cidr::parse);
    match others.find(|other| !cidrs.iter().any(|range| cidr::overlap(*range, *other))) {
        Some(other) => Err(format!("{other} is in a second column of ranges, so give it a row")),
        None => Ok(()),
    }
}

/// On one line, and `None` if it says nothing.
fn description(text: &str) -> Option<String> {
    let words = Vec::from_iter(text.split_whitespace());
    if words.is_empty() { None } else { Some(words.join(" ")) }
}
