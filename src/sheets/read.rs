//! A CSV, TSV or xlsx file as numbered rows of text.

use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{DataRef, Reader, Xlsx, XlsxError};

use super::export::FORMULA_STARTS;
use crate::error::{Error, Result};
use crate::text;

pub(super) const MAX_FILE_MIB: u64 = 128;
const MAX_UNPACKED_MIB: u64 = 512;
const MAX_COLUMNS: usize = 256;
const MAX_CELLS: usize = 20_000_000;

pub struct Tab {
    /// `None` for a file that has no tabs.
    pub name: Option<String>,
    /// Those that are not blank, each with the number that a spreadsheet program shows.
    pub rows: Vec<(usize, Vec<String>)>,
}

pub fn read(path: &Path) -> Result<Vec<Tab>> {
    let bytes = crate::files::read_bytes(path, MAX_FILE_MIB)?;
    let unreadable = |cause: String| {
        Error::hinted(format!("cannot read {}: {cause}", path.display()), "save it as xlsx or CSV")
    };
    match bytes[..] {
        [b'P', b'K', 3, 4, ..] => workbook(&bytes).map_err(unreadable),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(unreadable("it is an old or an encrypted Excel file".into()))
        }
        _ => Ok(vec![delimited(&text::decode_or_windows(bytes)).map_err(unreadable)?]),
    }
}

/// Without the spaces around it, and without the `'` that kept it from being a formula.
fn clean(cell: &str) -> String {
    let cell =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    let unguarded = cell.strip_prefix('\'').filter(|rest| {
        rest.starts_with(FORMULA_STARTS) || rest.bytes().all(|b| b.is_ascii_digit())
    });
    let as_formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    unguarded.or(as_formula).unwrap_or(cell).to_owned()
}

pub(super) fn delimited(text: &str) -> Result<Tab, String> {
    let records = |delimiter: u8| {
        let mut reader = csv::ReaderBuilder::new();
        reader
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
            .into_records()
    };
    // The delimiter is the one that turns some early row into the most of a header.
    let header_cells = |delimiter: &u8| {
        let rows = records(*delimiter).flatten().take(super::headers::SEARCHED_ROWS);
        rows.map(|row| super::headers::known_cells(&row.iter().map(clean).collect::<Vec<_>>()))
            .max()
    };
    let early_count =
        |delimiter: &u8| text.bytes().take(1 << 16).filter(|byte| byte == delimiter).count();
    let delimiter = b"|\t;,"
        .iter()
        .max_by_key(|it| (header_cells(it), early_count(it)))
        .copied()
        .unwrap_or(b',');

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
            rows.push((number, cells));
        }
    }
    Ok(Tab { name: None, rows })
}

/// A space after the delimiter hides a field's quotes from the reader.
fn unquoted(cell: &str) -> &str {
    let quoted =
        cell.strip_prefix(' ').and_then(|cell| cell.trim().strip_prefix('"')?.strip_suffix('"'));
    quoted.unwrap_or(cell)
}

fn workbook(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    check_unpacked_size(bytes)?;
    let failed = |error: XlsxError| error.to_string();
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(failed)?;
    let (mut tabs, mut cells_so_far) = (Vec::new(), 0);
    for name in workbook.sheet_names() {
        // Cell by cell: one stray value in a far corner would make a whole range enormous.
        let mut cells = match workbook.worksheet_cells_reader(&name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            other => other.map_err(failed)?,
        };
        let mut rows: Vec<(usize, Vec<String>)> = Vec::new();
        while let Some(cell) = cells.next_cell().map_err(failed)? {
            let (number, column) =
                (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
            let value = clean(&shown(cell.get_value()));
            if value.is_empty() || column >= MAX_COLUMNS {
                continue;
            }
            if rows.last().is_none_or(|(last, _)| *last != number) {
                rows.push((number, Vec::new()));
            }
            if let Some((_, row)) = rows.last_mut() {
                cells_so_far += (column + 1).saturating_sub(row.len()) + value.len() / 24;
                row.resize(row.len().max(column + 1), String::new());
                row[column] = value;
            }
            if cells_so_far > MAX_CELLS {
                return Err(format!("it has more than the limit of {MAX_CELLS} cells"));
            }
        }
        tabs.push(Tab { name: Some(name), rows });
    }
    Ok(tabs)
}

fn shown(value: &DataRef<'_>) -> String {
    calamine::Data::from(value.clone()).to_string()
}

/// An archive states its own size, and can lie about it.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), String> {
    let too_large = || format!("it unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB");
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    let mut left = MAX_UNPACKED_MIB << 20;
    for at in 0..archive.len() {
        let mut file = archive.by_index(at).map_err(|error| error.to_string())?;
        let stated = file.size();
        left = left.checked_sub(stated).ok_or_else(too_large)?;
        let actual = io::copy(&mut file.by_ref().take(stated + 1), &mut io::sink());
        if actual.map_err(|error| error.to_string())? > stated {
            return Err("it unpacks to more than it states".into());
        }
    }
    Ok(())
}
