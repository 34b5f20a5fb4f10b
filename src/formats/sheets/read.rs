//! Reads a workbook or a file of text into rows.

use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use calamine::{Data, Ods, Reader, Xls, XlsOptions, Xlsx, XlsxError};

use super::rows::{MAX_COLUMNS, SheetRow, Tab, clean};
use super::{markdown, ods, titles};
use crate::support::error::{Error, Result};
use crate::support::{files, text};

const MAX_FILE_MIB: u64 = 128;
const MAX_UNPACKED_MIB: u64 = 512;
const MAX_CELLS: usize = 20_000_000;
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
        [b'P', b'K', 3, 4, ..] => archive(&bytes).map(SheetFile::Workbook),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => xls(&bytes).map(SheetFile::Workbook),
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

/// A workbook's tabs, as they are filled cell by cell.
#[derive(Default)]
struct WorkbookBuilder {
    tabs: Vec<Tab>,
    cells: usize,
}

impl WorkbookBuilder {
    fn start_tab(&mut self, name: String) {
        self.tabs.push(Tab { name: Some(name), ..Tab::default() });
    }

    /// Rows and columns count from 0.
    fn put(&mut self, row: usize, column: usize, value: &Data) -> Result<(), String> {
        let (number, value) = (row + 1, clean(&value.to_string()));
        let Some(Tab { rows, .. }) = self.tabs.last_mut() else { return Ok(()) };
        if value.is_empty() || column >= MAX_COLUMNS {
            return Ok(());
        }
        if rows.last().is_none_or(|last| last.number != number) {
            rows.push(SheetRow { number, cells: Vec::new() });
        }
        if let Some(SheetRow { cells, .. }) = rows.last_mut() {
            self.cells += (column + 1).saturating_sub(cells.len()) + value.len() / 24;
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = value;
        }
        if self.cells > MAX_CELLS {
            return Err(format!("it has more than the limit of {MAX_CELLS} cells"));
        }
        Ok(())
    }
}

fn archive(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    check_unpacked_size(&mut archive)?;
    if archive.index_for_name("content.xml").is_none() {
        return xlsx(bytes);
    }
    let content = archive.by_name("content.xml").map_err(|error| error.to_string())?;
    ods::check_expanded_size(BufReader::new(content), MAX_UNPACKED_MIB)?;
    whole_tabs(Ods::new(Cursor::new(bytes)).map_err(|error| error.to_string())?)
}

fn xlsx(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let failed = |error: XlsxError| error.to_string();
    let mut reader = Xlsx::new(Cursor::new(bytes)).map_err(failed)?;
    let mut workbook = WorkbookBuilder::default();
    for name in reader.sheet_names() {
        // Cell by cell: one stray value in a far corner would make a whole range enormous.
        let mut cells = match reader.worksheet_cells_reader(&name) {
            Err(XlsxError::NotAWorksheet(_)) => continue,
            other => other.map_err(failed)?,
        };
        workbook.start_tab(name.clone());
        while let Some(cell) = cells.next_cell().map_err(failed)? {
            let (row, column) = cell.get_position();
            workbook.put(row as usize, column as usize, &Data::from(cell.get_value().clone()))?;
        }
    }
    Ok(workbook.tabs)
}

fn xls(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let mut options = XlsOptions::default();
    options.max_cells = MAX_CELLS;
    let reader = Xls::new_with_options(Cursor::new(bytes), options);
    whole_tabs(reader.map_err(|error| format!("it is encrypted or damaged ({error})"))?)
}

fn whole_tabs<'a>(mut reader: impl Reader<Cursor<&'a [u8]>>) -> Result<Vec<Tab>, String> {
    let mut workbook = WorkbookBuilder::default();
    for (name, range) in reader.worksheets() {
        workbook.start_tab(name);
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            workbook.put(top as usize + row, left as usize + column, value)?;
        }
    }
    // The reader gives them by name.
    let order = reader.sheet_names();
    workbook
        .tabs
        .sort_by_cached_key(|tab| order.iter().position(|it| Some(it) == tab.name.as_ref()));
    Ok(workbook.tabs)
}

/// An archive states its own size, and can lie about it.
fn check_unpacked_size(archive: &mut zip::ZipArchive<Cursor<&[u8]>>) -> Result<(), String> {
    let too_large = || format!("it unpacks to more than the limit of {MAX_UNPACKED_MIB} MiB");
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
