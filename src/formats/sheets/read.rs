//! Reads a workbook or a file of text into rows.

use std::path::Path;

use super::rows::{MAX_COLUMNS, SheetRow, Tab, clean};
use super::{markdown, titles, workbook};
use crate::support::error::{Error, Result};
use crate::support::{files, text};

const MAX_FILE_MIB: u64 = 128;
/// How many rows the delimiter is judged by.
const EARLY_ROWS: usize = 50;

pub(super) enum SheetFile {
    Workbook(Vec<Tab>),
    Text(String),
}

pub fn read_tabs(path: &Path) -> Result<Vec<Tab>> {
    match open(path)? {
        SheetFile::Workbook(tabs) => Ok(tabs),
        SheetFile::Text(text) => Ok(vec![plain(&text).map_err(|cause| unreadable(path, &cause))?]),
    }
}

pub(super) fn open(path: &Path) -> Result<SheetFile> {
    let bytes = files::read_bytes(path, MAX_FILE_MIB)?;
    let file = match bytes[..] {
        [b'P', b'K', 3, 4, ..] => workbook::archive(&bytes).map(SheetFile::Workbook),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::xls(&bytes).map(SheetFile::Workbook),
        _ => match text::decode_any(&bytes) {
            text if text.contains('\0') => {
                Err("it is not text, or is UTF-16 with no byte order mark".into())
            }
            text => Ok(SheetFile::Text(text)),
        },
    };
    file.map_err(|cause| unreadable(path, &cause))
}

fn unreadable(path: &Path, cause: &str) -> Error {
    Error::hinted(format!("cannot read {}: {cause}", path.display()), "save it as xlsx or CSV")
}

/// The rows of Markdown or of delimited text.
pub fn plain(text: &str) -> Result<Tab, String> {
    markdown::tables(text).map_or_else(|| delimited(text), Ok)
}

fn delimited(text: &str) -> Result<Tab, String> {
    let records = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
            .into_records()
    };
    // The delimiter is the one that makes the most of a header, or else splits the most rows.
    let fitness = |delimiter: &u8| {
        let rows = records(*delimiter).flatten().take(EARLY_ROWS);
        let rows: Vec<Vec<String>> =
            rows.map(|row| row.iter().take(MAX_COLUMNS).map(clean).collect()).collect();
        let titles = rows.iter().map(|row| titles::known_cells(row)).max();
        (titles, rows.iter().filter(|row| row.len() > 1).count())
    };
    let early_count =
        |delimiter: &u8| text.bytes().take(1 << 16).filter(|byte| byte == delimiter).count();
    let delimiter =
        b"|\t;,".iter().max_by_key(|it| (fitness(it), early_count(it))).copied().unwrap_or(b',');

    let (mut rows, mut number) = (Vec::new(), 0);
    for record in records(delimiter) {
        let record = record.map_err(|error| error.to_string())?;
        // The reader passes over empty lines, which are rows all the same.
        let start = record.position().map_or(0, |at| at.byte() as usize);
        let breaks = text.get(start.saturating_sub(1)..).unwrap_or_default();
        let breaks = &breaks[..breaks.find(|c| c != '\r' && c != '\n').unwrap_or(breaks.len())];
        let breaks = breaks.replace("\r\n", "\n").len();
        number += breaks.max(1) + usize::from(start == 0 && breaks > 0);
        // The reader lets an open quote swallow the rows below, and says nothing.
        let rest = text.get(start..).unwrap_or_default();
        let is_closed = |cell: &str| rest.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        if record.iter().any(|cell| cell.contains(['\r', '\n']) && !is_closed(cell)) {
            return Err(format!("a quote in row {number} is never closed"));
        }
        let cells: Vec<_> =
            record.iter().take(MAX_COLUMNS).map(|cell| clean(unquoted(cell))).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(SheetRow { number, cells });
        }
    }
    Ok(Tab { rows, ..Tab::default() })
}

/// A space after the delimiter hides a field's quotes from the reader.
fn unquoted(cell: &str) -> &str {
    let quoted =
        cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
    quoted.unwrap_or(cell)
}
