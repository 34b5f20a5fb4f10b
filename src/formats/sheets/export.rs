//! CSV and xlsx. In neither can a tag's value become a formula.

use rust_xlsxwriter::{Format, Workbook, XlsxError};
use subnetctl_core::sheet::Cell;

use crate::support::error::{Error, Result};
use crate::support::text::printable;

/// What makes a spreadsheet program take a CSV field for a formula.
pub(super) const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

pub fn csv(rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<Vec<u8>> {
    let field = |cell: &Cell| match cell {
        Cell::Unknown => String::new(),
        Cell::Flag(flag) => flag.to_string(),
        Cell::Count(count) => count.to_string(),
        Cell::Share(share) => format!("{share:.4}"),
        Cell::Text(text) if text.trim_start().starts_with(FORMULA_STARTS) => {
            format!("'{}", printable(text))
        }
        Cell::Text(text) => printable(text).into(),
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.iter().map(field)).map_err(Error::new)?;
    }
    writer.into_inner().map_err(Error::new)
}

pub fn xlsx(rows: &[Vec<Cell>]) -> Result<Vec<u8>> {
    workbook(rows).map_err(|error| Error::new(format!("cannot make the workbook: {error}")))
}

fn workbook(rows: &[Vec<Cell>]) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let tab = workbook.add_worksheet().set_name("Subnets")?;
    let (header, share) = (Format::new().set_bold(), Format::new().set_num_format("0%"));
    // Formatted as text, so that a value stays text when someone edits its cell.
    let plain = Format::new().set_num_format("@");
    for (row, cells) in (0..).zip(rows) {
        let text_format = if row == 0 { &header } else { &plain };
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Unknown => continue,
                Cell::Flag(flag) => tab.write_boolean(row, column, *flag),
                Cell::Count(count) => tab.write_number(row, column, *count as f64),
                Cell::Share(value) => tab.write_number_with_format(row, column, *value, &share),
                Cell::Text(text) => tab.write_string_with_format(row, column, text, text_format),
            }?;
        }
    }
    let last_column = rows.first().map_or(0, Vec::len).saturating_sub(1);
    tab.set_freeze_panes(1, 0)?
        .autofilter(0, 0, rows.len().saturating_sub(1) as u32, last_column as u16)?
        .autofit();
    workbook.save_to_buffer()
}
