//! A sheet, such as NetBox's CSV export. Its tables and columns are found as `compare` finds them.

use ipnet::IpNet;
use subnetctl_core::Invalid;

use super::list;
use super::listing::{RangeListing, in_row, in_tab};
use crate::formats::sheets::cells;
use crate::formats::sheets::known::NothingKnown;
use crate::formats::sheets::layout::TableLayout;
use crate::formats::sheets::rows::{SheetRow, Tab};
use crate::formats::sheets::tables::{self, SheetTable};
use crate::formats::sheets::titles::{ColumnChoice, SheetField};

/// With all its columns, NetBox's export has each prefix a second time, without its depth.
const FLAT_PREFIX: &str = "Prefix (Flat)";
/// The best first.
const DESCRIPTION_TITLES: [&str; 6] =
    ["description", "purpose", "comment", "comments", "note", "notes"];

pub fn read(tabs: &[Tab], listing: &mut RangeListing) -> Result<(), Invalid> {
    for tab in tabs {
        read_tab(&tab.rows, listing).map_err(|invalid| in_tab(tab.name.as_deref(), invalid))?;
    }
    if listing.is_empty() {
        return Err(Invalid::new("it is empty, or no table has a column of ranges"));
    }
    Ok(())
}

fn read_tab(rows: &[SheetRow], listing: &mut RangeListing) -> Result<(), Invalid> {
    if list::is_one(rows.iter().flat_map(|row| &row.cells).map(String::as_str)) {
        return rows
            .iter()
            .try_for_each(|row| list::read(row.number, &row.cells.join(" "), listing));
    }
    let (tables, _decorations) = tables::split(rows, &[], &NothingKnown);
    tables.iter().try_for_each(|table| read_table(table, listing))
}

fn read_table(table: &SheetTable<'_>, listing: &mut RangeListing) -> Result<(), Invalid> {
    let column_titled = |title: &str| {
        table.header.last()?.cells.iter().position(|cell| cell.eq_ignore_ascii_case(title))
    };
    let flat = column_titled(FLAT_PREFIX)
        .map(|_| ColumnChoice { field: SheetField::Cidr, title: FLAT_PREFIX.into() });
    let layout = TableLayout::of_ranges(table, flat.as_slice()).map_err(|doubt| {
        let hint = format!("{}, so remove or rename one of them", doubt.cause);
        Invalid::hinted("its header is ambiguous", hint)
    })?;
    let has_address = |row: &&SheetRow| row.filled().any(|(_, it)| cells::starts_with_address(it));
    if layout.labels.is_empty() && !table.body.iter().any(has_address) {
        return Ok(());
    }
    let about = DESCRIPTION_TITLES.into_iter().find_map(column_titled);
    let status = column_titled("status");
    for row in &table.body {
        let cell =
            |column: Option<usize>| column.map(|at| row.cell(at)).filter(|it| !it.is_empty());
        let description = cell(about).or(layout.get(row, SheetField::Name)).unwrap_or_default();
        for cidr in ranges_of(row, &layout).map_err(|hint| in_row(row.number, hint))? {
            listing.add(cidr, cell(status).unwrap_or_default(), description);
        }
    }
    Ok(())
}

fn ranges_of(row: &SheetRow, layout: &TableLayout) -> Result<Vec<IpNet>, String> {
    let mut cidrs = Vec::new();
    for field in [SheetField::Cidr, SheetField::Ipv6Cidr, SheetField::NetworkCidr] {
        let mask = if field == SheetField::Cidr { layout.get(row, SheetField::Mask) } else { None };
        if let Some(cell) = layout.get(row, field) {
            cidrs.extend(cells::ranges(cell, mask)?);
        }
    }
    if cidrs.is_empty() {
        return Err("it has no range under a title such as `CIDR`".into());
    }
    Ok(cidrs)
}
