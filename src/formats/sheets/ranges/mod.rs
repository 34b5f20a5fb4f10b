//! The file of an `[[external]]` entry. A range that was passed over would look free, so a file is
//! read whole or not at all: whatever its form, what was read is held against a scan of its text.
//!
//! The cause of an error holds nothing of the file's text. Only its hint may quote the file.

mod list;
mod listing;
mod netbox;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use subnetctl_core::Invalid;

pub use self::listing::OutsideRange;
use self::listing::{RangeListing, in_row};
use super::read::{self, SheetFile};
use super::rows::Tab;
use crate::support::error::{Error, Result};
use crate::support::text;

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
    let listing = match read::open(path)? {
        SheetFile::Workbook(tabs) => from_workbook(&tabs),
        SheetFile::Text(text) => from_text(&text.replace("\r\n", "\n").replace('\r', "\n")),
    };
    listing.map(|listing| listing.taken).map_err(|Invalid { cause, hint }| {
        let cause = format!("{}: {cause}", path.display());
        match hint {
            Some(hint) if lies_in(directory) => Error::hinted(cause, text::printable(&hint)),
            _ => Error::hinted(cause, "correct the file, or export it again"),
        }
    })
}

pub fn from_text(text: &str) -> Result<RangeListing, Invalid> {
    let is_list = list::is_one(text.lines());
    let mut listing = RangeListing::default();
    if text.trim_start().starts_with(['{', '[']) {
        netbox::read(text, &mut listing)?;
    } else if is_list {
        (1..).zip(text.lines()).try_for_each(|(row, line)| list::read(row, line, &mut listing))?;
    } else {
        table::read(&[read::plain(text).map_err(Invalid::new)?], &mut listing)?;
    }
    let lines = text.lines().map(|line| if is_list { list::before_comment(line) } else { line });
    match listing.first_lost((1_usize..).zip(lines)) {
        Some((line, advice)) => Err(Invalid::hinted(format!("line {line} cannot be read"), advice)),
        None => Ok(listing),
    }
}

fn from_workbook(tabs: &[Tab]) -> Result<RangeListing, Invalid> {
    let mut listing = RangeListing::default();
    table::read(tabs, &mut listing)?;
    let rows = tabs
        .iter()
        .flat_map(|tab| tab.rows.iter().map(move |row| ((tab, row.number), row.cells.join(" "))));
    match listing.first_lost(rows) {
        Some(((tab, row), advice)) => Err(tab.blame(in_row(row, advice))),
        None => Ok(listing),
    }
}
