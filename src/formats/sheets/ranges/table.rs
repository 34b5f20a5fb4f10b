//! A sheet, such as NetBox's CSV export. Its tables and columns are found as `compare` finds them.

use subnetctl_core::Invalid;

use super::list;
use super::listing::{RangeListing, in_row};
use crate::formats::sheets::cells;
use crate::formats::sheets::known::NothingKnown;
use crate::formats::sheets::layout::TableLayout;
use crate::formats::sheets::rows::{SheetRow, Tab};
use crate::formats::sheets::tables::{self, SheetTable};
use crate::formats::sheets::titles::ColumnChoice;
use crate::formats::sheets::titles::SheetField::{Cidr, Ipv6Cidr, Name, NetworkCidr};

/// With all its columns, NetBox's export has each prefix a second time, without its depth.
const FLAT_PREFIX: &str = "Prefix (Flat)";
/// The best first.
const DESCRIPTION_TITLES: [&str; 6] =
    ["description", "purpose", "comment", "comments", "note", "notes"];
/// NetBox 4.6's words for "Status" and "Container". They change between releases, so they serve to
/// explain a refusal, and never to call a range free.
#[rustfmt::skip]
const CONTAINER_IN_TRANSLATION: [(&str, &str); 12] = [
    ("stav", "kontejner"), ("estado", "contenedor"), ("statut", "récipient"),
    ("status", "contenitore"), ("status", "pojemnik"), ("status", "contêiner"),
    ("statuss", "konteineris"), ("durum", "konteyner"), ("статус", "контейнер"),
    ("ステータス", "コンテナ"), ("상태", "컨테이너"), ("状态", "容器"),
];

pub fn read(tabs: &[Tab], listing: &mut RangeListing) -> Result<(), Invalid> {
    for tab in tabs {
        read_tab(&tab.rows, listing).map_err(|invalid| tab.blame(invalid))?;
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
    let (tables, _decorations) = tables::split(rows, &[], &NothingKnown)?;
    tables.iter().try_for_each(|table| read_table(table, listing))
}

fn read_table(table: &SheetTable<'_>, listing: &mut RangeListing) -> Result<(), Invalid> {
    let column_titled = |title: &str| {
        table.header.last()?.cells.iter().position(|cell| cell.eq_ignore_ascii_case(title))
    };
    let flat =
        column_titled(FLAT_PREFIX).map(|_| ColumnChoice { field: Cidr, title: FLAT_PREFIX.into() });
    let layout =
        TableLayout::of_ranges(table, flat.as_slice(), &NothingKnown).map_err(|doubt| {
            let hint = format!("{}, so remove or rename one of them", doubt.cause);
            Invalid::hinted("its header is ambiguous", hint)
        })?;
    let has_address = |row: &&SheetRow| row.filled().any(|(_, it)| cells::starts_with_address(it));
    if !layout.has(Cidr) && !table.body.iter().any(has_address) {
        return Ok(());
    }
    let named = layout.free().filter(|it| it.fit(Name) > 0).max_by_key(|it| it.fit(Name));
    let about = [DESCRIPTION_TITLES.into_iter().find_map(column_titled), named.map(|it| it.at)];
    let kinds = kind_columns(table)?;
    for row in &table.body {
        let mut words = about.into_iter().flatten().map(|at| row.cell(at));
        let description = words.find(|it| !cells::says_nothing(it)).unwrap_or_default();
        let is_container = kinds.iter().any(|at| cells::is_container(row.cell(*at)));
        let mut cidrs = Vec::new();
        for field in [Cidr, Ipv6Cidr, NetworkCidr] {
            cidrs.extend(layout.ranges(row, field).map_err(|hint| in_row(row.number, hint))?);
        }
        if cidrs.is_empty() {
            return Err(in_row(row.number, "it has no range under a title such as `CIDR`"));
        }
        listing.add_row(&cidrs, is_container, description)?;
    }
    Ok(())
}

/// The columns in which an IPAM marks its containers: NetBox's status, Nautobot's type and
/// Infoblox's record type.
fn kind_columns(table: &SheetTable<'_>) -> Result<Vec<usize>, Invalid> {
    let mut columns = Vec::new();
    for (at, title) in table.header.last().into_iter().flat_map(|row| row.filled()) {
        let title = title.to_lowercase();
        let values = || table.body.iter().map(|row| row.cell(at).to_lowercase());
        let mut translations =
            CONTAINER_IN_TRANSLATION.iter().filter(|(status, _)| *status == title);
        if translations.any(|(_, word)| values().any(|it| it == *word)) {
            let cause = "it is NetBox's export in another language than English";
            let hint = "choose English in NetBox's user preferences, and export it again";
            return Err(Invalid::hinted(cause, hint));
        }
        // In any other sheet than Nautobot's, the type `container` is a range for Docker's.
        let is_type = title == "type"
            && table
                .header
                .iter()
                .flat_map(|row| &row.cells)
                .any(|it| it.eq_ignore_ascii_case("prefix"))
            && values().all(|it| matches!(it.as_str(), "container" | "network" | "pool"));
        if is_type || title == "status" || title.starts_with("header-") {
            columns.push(at);
        }
    }
    Ok(columns)
}
