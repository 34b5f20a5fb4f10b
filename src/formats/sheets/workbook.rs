//! Reads xlsx, ods and xls. Each can say in a few bytes what takes gigabytes to hold, so what a
//! workbook may expand to depends on the size of its file.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};

use calamine::{Data, Ods, Reader, Xls, XlsOptions, Xlsx, XlsxError};
use quick_xml::events::Event;

use super::ods;
use super::rows::{MAX_COLUMNS, SheetRow, Tab, clean};

const MAX_EXPANSION: u64 = 100;
/// The limit for the smallest files, and for the largest.
const EXPANDED_MIB: (u64, u64) = (64, 512);
const MAX_TABS: usize = 10_000;
const STYLE_BYTES: u64 = size_of::<calamine::Style>() as u64;

fn max_expanded_mib(file: &[u8]) -> u64 {
    ((file.len() as u64 * MAX_EXPANSION) >> 20).clamp(EXPANDED_MIB.0, EXPANDED_MIB.1)
}

fn past_limit(what: &str, max_mib: u64) -> String {
    format!("{what} more than the limit of {max_mib} MiB for a file of its size")
}

fn check_tab_count(names: &[String]) -> Result<(), String> {
    if names.len() > MAX_TABS {
        return Err(format!("it has more than the limit of {MAX_TABS} tabs"));
    }
    Ok(())
}

/// A cursor whose position can be seen while calamine reads from it.
struct SharedCursor<'a>(&'a RefCell<Cursor<&'a [u8]>>);

impl Read for SharedCursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.borrow_mut().read(buffer)
    }
}

impl Seek for SharedCursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.borrow_mut().seek(to)
    }
}

/// A workbook's tabs, as they are filled cell by cell.
struct WorkbookBuilder {
    tabs: Vec<Tab>,
    bytes: usize,
    max_mib: u64,
}

impl WorkbookBuilder {
    fn new(file: &[u8]) -> Self {
        Self { tabs: Vec::new(), bytes: 0, max_mib: max_expanded_mib(file) }
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes as u64 > self.max_mib << 20 {
            return Err(past_limit("its cells would take", self.max_mib));
        }
        Ok(())
    }

    fn start_tab(&mut self, name: String) {
        self.tabs.push(Tab { name: Some(name), ..Tab::default() });
    }

    /// Rows and columns count from 0.
    fn put(&mut self, row: usize, column: usize, value: &Data) -> Result<(), String> {
        // Text counts even if it is not kept, since any number of cells can share one long string.
        let value = value.to_string();
        self.spend(value.len())?;
        let (number, value) = (row + 1, clean(&value));
        let Some(Tab { rows, .. }) = self.tabs.last_mut() else { return Ok(()) };
        if value.is_empty() || column >= MAX_COLUMNS {
            return Ok(());
        }
        if rows.last().is_none_or(|last| last.number != number) {
            rows.push(SheetRow { number, cells: Vec::new() });
        }
        let Some(SheetRow { cells, .. }) = rows.last_mut() else { return Ok(()) };
        let added = (column + 1).saturating_sub(cells.len());
        cells.resize(cells.len() + added, String::new());
        cells[column] = value;
        self.spend(added * size_of::<String>())
    }
}

pub fn archive(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    let max_mib = max_expanded_mib(bytes);
    check_unpacked_size(&mut archive, max_mib)?;
    if archive.index_for_name("content.xml").is_none() {
        check_styles(&mut archive, max_mib)?;
        return xlsx(bytes);
    }
    let content = archive.by_name("content.xml").map_err(|error| error.to_string())?;
    ods::check_expanded_size(BufReader::new(content), max_mib)?;
    whole_tabs(Ods::new(Cursor::new(bytes)).map_err(|error| error.to_string())?, bytes)
}

fn xlsx(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let failed = |error: XlsxError| error.to_string();
    let cursor = RefCell::new(Cursor::new(bytes));
    let mut reader = Xlsx::new(SharedCursor(&cursor)).map_err(failed)?;
    let (names, mut ends) = (reader.sheet_names(), HashSet::new());
    check_tab_count(&names)?;
    let mut workbook = WorkbookBuilder::new(bytes);
    for name in names {
        // Cell by cell: one stray value in a far corner would make a whole range enormous.
        match reader.worksheet_cells_reader(&name) {
            Ok(mut cells) => {
                workbook.start_tab(name.clone());
                while let Some(cell) = cells.next_cell().map_err(failed)? {
                    let (row, column) = cell.get_position();
                    let value = Data::from(cell.get_value().clone());
                    workbook.put(row as usize, column as usize, &value)?;
                }
            }
            Err(XlsxError::NotAWorksheet(_)) => {}
            Err(error) => return Err(failed(error)),
        }
        // calamine does not say which part of the archive a tab is, but where it stops reading does.
        if !ends.insert(cursor.borrow().position()) {
            return Err("it lists one sheet as several tabs".into());
        }
    }
    Ok(workbook.tabs)
}

pub fn xls(bytes: &[u8]) -> Result<Vec<Tab>, String> {
    let mut options = XlsOptions::default();
    options.max_cells = (max_expanded_mib(bytes) << 20) as usize / size_of::<Data>();
    let reader = Xls::new_with_options(Cursor::new(bytes), options);
    whole_tabs(reader.map_err(|error| format!("it is encrypted or damaged ({error})"))?, bytes)
}

fn whole_tabs<'a>(
    mut reader: impl Reader<Cursor<&'a [u8]>>,
    file: &[u8],
) -> Result<Vec<Tab>, String> {
    let order = reader.sheet_names();
    check_tab_count(&order)?;
    let mut workbook = WorkbookBuilder::new(file);
    for (name, range) in reader.worksheets() {
        workbook.start_tab(name);
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            workbook.put(top as usize + row, left as usize + column, value)?;
        }
    }
    // The reader gives them by name.
    workbook
        .tabs
        .sort_by_cached_key(|tab| order.iter().position(|it| Some(it) == tab.name.as_ref()));
    Ok(workbook.tabs)
}

/// An archive states its own size, and can lie about it.
fn check_unpacked_size(
    archive: &mut zip::ZipArchive<Cursor<&[u8]>>,
    max_mib: u64,
) -> Result<(), String> {
    let too_large = || past_limit("it unpacks to", max_mib);
    let mut left = max_mib << 20;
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

/// calamine gives each style (`xf`) its own copy of a font's name and a number format.
fn check_styles(archive: &mut zip::ZipArchive<Cursor<&[u8]>>, max_mib: u64) -> Result<(), String> {
    for at in 0..archive.len() {
        let part = archive.by_index(at).map_err(|error| error.to_string())?;
        if !part.name_raw().to_ascii_lowercase().ends_with(b"styles.xml") {
            continue;
        }
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(part));
        let config = reader.config_mut();
        (config.check_end_names, config.allow_unmatched_ends) = (false, true);
        let (mut records, mut styles, mut longest, mut buffer) = (0, 0, 0, Vec::new());
        loop {
            buffer.clear();
            let element = match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(element) | Event::Empty(element)) => element,
                Ok(Event::Eof) => break,
                Ok(_) => continue,
                Err(error) => return Err(format!("its styles are damaged ({error})")),
            };
            match element.local_name().as_ref() {
                "xf" => styles += 1,
                "font" | "fill" | "border" => records += 1,
                "styleSheet" => {}
                _ => longest = longest.max(element.len() as u64),
            }
            if (records + styles) * STYLE_BYTES + styles * longest > max_mib << 20 {
                return Err(past_limit("its styles would take", max_mib));
            }
        }
    }
    Ok(())
}
