//! A sheet with a header, such as NetBox's CSV export.

use ipnet::IpNet;
use subnetctl_core::cidr;

use super::{Fault, Ranges, description, is_container, list};
use crate::inventory::OutsideRange;
use crate::sheets::headers::{self, Choice, Field, Layout};
use crate::sheets::read::Tab;
use crate::sheets::records;

/// With all its columns, NetBox's export has each prefix a second time under this title.
const FLAT_PREFIX: &str = "Prefix (Flat)";
/// The best first.
const DESCRIPTION_TITLES: [&str; 6] =
    ["description", "purpose", "comment", "comments", "note", "notes"];

type Row = (usize, Vec<String>);

struct Columns {
    layout: Layout,
    status: Option<usize>,
    description: Option<usize>,
}

impl Columns {
    fn new(layout: Layout, header: &[String]) -> Self {
        let titled = |title: &str| header.iter().position(|cell| cell.eq_ignore_ascii_case(title));
        let description = DESCRIPTION_TITLES.into_iter().find_map(titled);
        Self { layout, status: titled("status"), description }
    }

    fn read(&self, cells: &[String]) -> Result<Vec<OutsideRange>, String> {
        let cell = |at: Option<usize>| at.and_then(|at| cells.get(at)).map(String::as_str);
        let cidrs = self.cidrs(cells)?;
        if cell(self.status).is_some_and(is_container) {
            return Ok(Vec::new());
        }
        let about = cell(self.description).and_then(description);
        let about = about.or_else(|| self.layout.get(cells, Field::Name).and_then(description));
        let range = |cidr| OutsideRange { cidr, description: about.clone() };
        Ok(cidrs.into_iter().map(range).collect())
    }

    /// Every range of the row's cell. A remark in brackets can follow each.
    fn cidrs(&self, cells: &[String]) -> Result<Vec<IpNet>, String> {
        let cell = self.layout.get(cells, Field::Cidr).ok_or("it has no range")?;
        let mut parts = cell.split([',', ';', '\n']).map(str::trim);
        let first = parts.next().unwrap_or(cell);
        let mut cidrs = vec![records::range(first, self.layout.get(cells, Field::Mask))?];
        for part in parts {
            if part.split([' ', '(']).next().is_some_and(list::is_like_a_range) {
                cidrs.push(records::range(part, None)?);
            }
        }
        Ok(cidrs)
    }
}

pub fn ranges(tabs: Vec<Tab>) -> Ranges {
    let (mut ranges, mut rows_read) = (Vec::new(), 0);
    for Tab { name, mut rows } in tabs {
        rows.retain(|(_, cells)| !is_decoration(cells));
        rows_read += read_tab(&rows, &mut ranges).map_err(|mut fault| {
            if let (Some(name), Some(detail)) = (name, &mut fault.detail) {
                *detail = format!("in the tab {name}, {detail}");
            }
            fault
        })?;
    }
    if rows_read == 0 {
        return Err(Fault::new("it is empty, or no header has a column of ranges"));
    }
    Ok(ranges)
}

/// Gives how many rows had a range.
fn read_tab(rows: &[Row], ranges: &mut Vec<OutsideRange>) -> Result<usize, Fault> {
    if list::is_one(rows.iter().flat_map(|(_, cells)| cells).map(String::as_str)) {
        let lines = Vec::from_iter(rows.iter().map(|(number, cells)| (*number, cells.join(" "))));
        ranges.extend(list::ranges(lines.iter().map(|(number, line)| (*number, line.as_str())))?);
        return Ok(rows.len());
    }
    let choices = Vec::from_iter(format!("cidr={FLAT_PREFIX}").parse::<Choice>());
    let mut early_cells = rows.iter().take(headers::SEARCHED_ROWS).flat_map(|(_, cells)| cells);
    let choices = if early_cells.any(|cell| cell == FLAT_PREFIX) { choices } else { Vec::new() };
    let header = records::find_header(rows, &choices).map_err(in_doubt)?;
    let above = &rows[..header.as_ref().map_or(rows.len(), |(at, _)| *at)];
    let has_range = |(_, cells): &&Row| cells.iter().any(|cell| cidr::parse(cell).is_ok());
    if let Some((number, _)) = above.iter().find(has_range) {
        return Err(Fault::in_row(*number, "put a header such as `CIDR` above its range"));
    }
    let Some((at, layout)) = header else { return Ok(0) };
    let (mut columns, mut rows_read) = (Columns::new(layout, &rows[at].1), 0);
    for (at, (number, cells)) in rows.iter().enumerate().skip(at + 1) {
        match columns.read(cells) {
            Ok(found) => {
                ranges.extend(found);
                rows_read += 1;
            }
            // A second table under the first has a header of its own.
            Err(detail) => match Layout::of(cells, &rows[at + 1..], &choices).map_err(in_doubt)? {
                Some(layout) if !has_range(&&rows[at]) => columns = Columns::new(layout, cells),
                _ => return Err(Fault::in_row(*number, detail)),
            },
        }
    }
    Ok(rows_read)
}

/// A heading or a comment, or the rule under a Markdown table's header.
fn is_decoration(cells: &[String]) -> bool {
    let is_rule = cells.iter().all(|cell| cell.chars().all(|c| "-:=".contains(c)));
    let is_comment = cells.first().is_some_and(|cell| cell.starts_with('#'))
        && cells.iter().skip(1).all(String::is_empty);
    is_rule || is_comment
}

/// The way out that `compare` gives is a flag, which a scope file does not have.
fn in_doubt(message: String) -> Fault {
    let doubt = message.rsplit_once("; ").map_or(message.as_str(), |(doubt, _)| doubt);
    Fault {
        cause: "its header is ambiguous".into(),
        detail: Some(format!("{doubt}, so rename one of them")),
    }
}
