//! A sheet, such as NetBox's CSV export. Its tables and columns are found as `compare` finds them.

use super::{Fault, Ranges, check_no_other, description, is_container, list};
use crate::formats::sheets::cells;
use crate::formats::sheets::layout::Layout;
use crate::formats::sheets::matcher::Matcher;
use crate::formats::sheets::read::{Row, Tab};
use crate::formats::sheets::tables::{self, Table};
use crate::formats::sheets::titles::{Choice, Field};
use crate::inventory::{Inventory, OutsideRange};

/// With all its columns, NetBox's export has each prefix a second time, without its depth.
const FLAT_PREFIX: &str = "Prefix (Flat)";
/// The best first.
const DESCRIPTION_TITLES: [&str; 6] =
    ["description", "purpose", "comment", "comments", "note", "notes"];

pub fn ranges(tabs: &[Tab]) -> Ranges {
    let (mut ranges, mut rows_read) = (Vec::new(), 0);
    for tab in tabs {
        rows_read += read_tab(&tab.rows, &mut ranges).map_err(|mut fault| {
            if let (Some(name), Some(detail)) = (&tab.name, &mut fault.detail) {
                *detail = format!("in the tab {name}, {detail}");
            }
            fault
        })?;
    }
    if rows_read == 0 {
        return Err(Fault::new("it is empty, or no table has a column of ranges"));
    }
    Ok(ranges)
}

/// Gives how many rows had a range.
fn read_tab(rows: &[Row], ranges: &mut Vec<OutsideRange>) -> Result<usize, Fault> {
    if list::is_one(rows.iter().flat_map(|row| &row.cells).map(String::as_str)) {
        let lines = Vec::from_iter(rows.iter().map(|row| (row.number, row.cells.join(" "))));
        ranges.extend(list::ranges(lines.iter().map(|(number, line)| (*number, line.as_str())))?);
        return Ok(rows.len());
    }
    // These ranges are not the scope's, so its inventory says nothing about their columns.
    let nothing = Inventory::default();
    let (matcher, mut rows_read) = (Matcher::new(&nothing), 0);
    for table in tables::split(rows, &[], &matcher).0 {
        let mut choices = Vec::new();
        if column_titled(&table, FLAT_PREFIX).is_some() {
            choices.push(Choice { field: Field::Cidr, title: FLAT_PREFIX.into() });
        }
        let layout = match Layout::of_ranges(&table, &choices, &matcher) {
            Ok(layout) => layout,
            Err(doubt) => {
                let detail = Some(format!("{doubt}, so remove or rename one of them"));
                return Err(Fault { cause: "its header is ambiguous".into(), detail });
            }
        };
        let has_address = |row: &&Row| row.filled().any(|(_, it)| cells::starts_with_address(it));
        if layout.labels.is_empty() && !table.body.iter().any(has_address) {
            continue;
        }
        let about = DESCRIPTION_TITLES.into_iter().find_map(|title| column_titled(&table, title));
        let status = column_titled(&table, "status");
        for row in &table.body {
            let read = read_row(row, &layout, about, status);
            ranges.extend(read.map_err(|detail| Fault::in_row(row.number, detail))?);
        }
        rows_read += table.body.len();
    }
    Ok(rows_read)
}

fn column_titled(table: &Table<'_>, title: &str) -> Option<usize> {
    table.header.last()?.cells.iter().position(|cell| cell.eq_ignore_ascii_case(title))
}

fn read_row(
    row: &Row,
    layout: &Layout,
    about: Option<usize>,
    status: Option<usize>,
) -> Result<Vec<OutsideRange>, String> {
    let mut cidrs = Vec::new();
    for field in [Field::Cidr, Field::Ipv6Cidr, Field::NetworkCidr] {
        let mask = if field == Field::Cidr { layout.get(row, Field::Mask) } else { None };
        if let Some(cell) = layout.get(row, field) {
            cidrs.extend(cells::ranges(cell, mask)?);
        }
    }
    if cidrs.is_empty() {
        return Err("it has no range under a title such as `CIDR`".into());
    }
    check_no_other(&cidrs, row.filled().map(|(_, cell)| cell))?;
    if status.is_some_and(|column| is_container(row.cell(column))) {
        return Ok(Vec::new());
    }
    let about = about.and_then(|column| description(row.cell(column)));
    let about = about.or_else(|| layout.get(row, Field::Name).and_then(description));
    Ok(cidrs.into_iter().map(|cidr| OutsideRange { cidr, description: about.clone() }).collect())
}
