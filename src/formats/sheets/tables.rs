//! Cuts a tab into tables. Each row becomes a header, a decoration or a part of a table's body,
//! and a row that holds a range or an id is always in a body.

use std::collections::{HashMap, HashSet};

use subnetctl_core::Invalid;

use super::cells;
use super::known::KnownResources;
use super::rows::SheetRow;
use super::titles::SheetField::{Cidr, Id, NetworkCidr};
use super::titles::{self, ColumnChoice};

/// How many rows can make one header.
const MAX_STACKED: usize = 3;

#[derive(Default)]
pub struct SheetTable<'a> {
    /// From the top down. A table can have none.
    pub header: Vec<&'a SheetRow>,
    /// The numbers of the rows that say the header again.
    pub repeats: Vec<usize>,
    pub body: Vec<&'a SheetRow>,
}

impl<'a> SheetTable<'a> {
    fn under(header: &'a SheetRow) -> Self {
        Self { header: vec![header], ..Self::default() }
    }

    fn is_empty(&self) -> bool {
        self.header.is_empty() && self.body.is_empty()
    }

    pub fn header_rows(&self) -> Vec<usize> {
        self.header.iter().map(|row| row.number).chain(self.repeats.iter().copied()).collect()
    }
}

/// The tables, and the numbers of the decorations.
pub fn split<'a>(
    rows: &'a [SheetRow],
    choices: &[ColumnChoice],
    known: &dyn KnownResources,
) -> Result<(Vec<SheetTable<'a>>, Vec<usize>), Invalid> {
    let tab = Splitter { rows, choices, known };
    let types = HashSet::<String>::from_iter(rows.iter().filter_map(|row| tab.declared_type(row)));
    let is_typed = !types.is_empty() && rows.iter().any(|row| types.contains(&record_type(row)));
    let mut decorations = Vec::new();
    let mut tables =
        if is_typed { tab.by_type(&mut decorations)? } else { tab.by_position(&mut decorations)? };
    // A header without rows is a decoration, unless it is all there is.
    let has_rows = tables.iter().any(|table| !table.body.is_empty());
    let kept = tables.len().saturating_sub(usize::from(!has_rows));
    decorations
        .extend(tables.extract_if(..kept, |it| it.body.is_empty()).flat_map(|it| it.header_rows()));
    tables.retain(|table| !table.is_empty());
    Ok((tables, decorations))
}

/// Where a row has a range, or else an id.
pub fn key_column(row: &SheetRow, known: &dyn KnownResources) -> Option<usize> {
    let range = row.filled().find(|(_, cell)| cells::starts_with_address(cell));
    let id = || row.filled().find(|(_, cell)| known.is_id(&cells::reference(cell)));
    range.or_else(id).map(|(column, _)| column)
}

fn record_type(row: &SheetRow) -> String {
    row.filled().next().map_or_else(String::new, |(_, cell)| cell.to_lowercase())
}

fn is_rule(row: &SheetRow) -> bool {
    row.filled().all(|(_, cell)| cell.chars().all(|c| "-=_:+–— ".contains(c)))
}

struct Splitter<'a, 'b> {
    rows: &'a [SheetRow],
    choices: &'b [ColumnChoice],
    known: &'b dyn KnownResources,
}

impl<'a> Splitter<'a, '_> {
    /// Infoblox starts the header for its `network` rows with `header-network`.
    fn declared_type(&self, row: &SheetRow) -> Option<String> {
        let name = record_type(row).strip_prefix("header-")?.to_owned();
        key_column(row, self.known).is_none().then_some(name)
    }

    /// Each row under the last header for its type.
    fn by_type(&self, decorations: &mut Vec<usize>) -> Result<Vec<SheetTable<'a>>, Invalid> {
        let (mut tables, mut latest) = (Vec::new(), HashMap::new());
        for row in self.rows {
            if let Some(name) = self.declared_type(row) {
                latest.insert(name, tables.len());
                tables.push(SheetTable::under(row));
            } else if let Some(at) = latest.get(&record_type(row)) {
                tables[*at].body.push(row);
            } else if key_column(row, self.known).is_none() {
                decorations.push(row.number);
            } else {
                let cause = format!("row {} has no header for its record type", row.number);
                let hint = format!("add a row `header-{}` above it", record_type(row));
                return Err(Invalid::hinted(cause, hint));
            }
        }
        Ok(tables)
    }

    /// Each row under the header above it.
    fn by_position(&self, decorations: &mut Vec<usize>) -> Result<Vec<SheetTable<'a>>, Invalid> {
        let (mut tables, mut table) = (Vec::new(), SheetTable::default());
        for (at, row) in self.rows.iter().enumerate() {
            if key_column(row, self.known).is_some() {
                table.body.push(row);
            } else if is_rule(row) {
                decorations.push(row.number);
            } else if table.body.is_empty() && self.is_under_another_header(at) {
                let cause = format!("rows {} and {} are both headers", row.number - 1, row.number);
                return Err(Invalid::hinted(cause, "put each right above its own rows"));
            } else if !self.is_header(at, &table) {
                if self.is_decoration(at, &table) {
                    decorations.push(row.number);
                } else {
                    table.body.push(row);
                }
            } else if !self.follows_gap(at)
                && matches!(table.header[..], [it] if it.cells == row.cells)
            {
                table.repeats.push(row.number);
            } else if Self::stacks_on(row, &table).is_some() {
                table.header.push(row);
            } else {
                tables.push(std::mem::replace(&mut table, SheetTable::under(row)));
            }
        }
        tables.push(table);
        Ok(tables)
    }

    fn follows_gap(&self, at: usize) -> bool {
        at == 0 || self.rows[at - 1].number + 1 < self.rows[at].number
    }

    /// Groups above a header have blanks or repeats. A row with neither that has one of its titles,
    /// and starts otherwise, is the header of other rows.
    fn is_under_another_header(&self, at: usize) -> bool {
        if self.follows_gap(at) {
            return false;
        }
        let (upper, lower) = (&self.rows[at - 1], &self.rows[at]);
        let cells = HashSet::<&str>::from_iter(upper.filled().map(|(_, cell)| cell));
        let is_shared =
            |cell| cells.contains(cell) && (titles::is_known(cell) || self.is_chosen(cell));
        cells.len() > 2
            && upper
                .cells
                .iter()
                .skip_while(|it| it.is_empty())
                .take_while(|it| !it.is_empty())
                .count()
                == cells.len()
            && record_type(upper) != record_type(lower)
            && lower.filled().any(|(_, cell)| is_shared(cell))
    }

    fn is_chosen(&self, cell: &str) -> bool {
        self.choices.iter().any(|choice| choice.title.eq_ignore_ascii_case(cell))
    }

    /// The row of the header that this one would continue.
    fn stacks_on(row: &SheetRow, table: &SheetTable<'a>) -> Option<&'a SheetRow> {
        let is_open = table.body.is_empty() && table.header.len() < MAX_STACKED;
        let above = table.header.last().copied().filter(|_| is_open)?;
        (above.number + 1 == row.number && above.filled().count() > 1).then_some(above)
    }

    /// Whether a row is a header by its own words, or by the rule under it.
    fn has_titles(&self, at: usize) -> bool {
        let Some(row) = self.rows.get(at) else { return false };
        let names_a_key = |(_, cell): (usize, &str)| {
            [Id, Cidr, NetworkCidr].into_iter().any(|field| field.is_named_by(cell))
                || self.is_chosen(cell)
        };
        let is_underlined = self.rows.get(at + 1).is_some_and(is_rule) && !self.follows_gap(at + 1);
        key_column(row, self.known).is_none()
            && (titles::known_cells(&row.cells) > 1
                || row.filled().any(names_a_key)
                || (is_underlined && row.filled().count() > 1))
    }

    fn is_header(&self, at: usize, table: &SheetTable<'a>) -> bool {
        let (row, known) = (&self.rows[at], self.known);
        let is_wide = |row: &SheetRow| row.filled().count() > 1;
        let next = self.rows[at + 1..]
            .iter()
            .take(2)
            .find(|next| !is_rule(next) && is_wide(next) == is_wide(row));
        if self.has_titles(at) {
            // One word over wider rows is a heading within the table.
            return is_wide(row) || table.header.is_empty() || next.is_some();
        }
        let echoes = |header: &&SheetRow| {
            row.filled().filter(|(at, cell)| header.cell(*at) == *cell).count() > 1
        };
        if table.header.last().is_some_and(echoes) {
            return true;
        }
        // Unknown titles stand over most of the data, and have nothing in common with it.
        let Some((data, key)) = next.and_then(|it| Some((it, key_column(it, known)?))) else {
            return false;
        };
        let is_value = |(at, cell): (usize, &str)| {
            cell == data.cell(at) || cell.parse::<f64>().is_ok() || cells::is_total(cell)
        };
        let covered = data.filled().filter(|(at, _)| !row.cell(*at).is_empty()).count();
        // Within a table this could be a row whose range is in words, so it must stand apart.
        let is_apart = self.follows_gap(at)
            || table
                .body
                .last()
                .is_some_and(|it| key_column(it, known).is_some_and(|it| it != key))
            || Self::stacks_on(row, table).is_some_and(|above| above.filled().count() < covered);
        let is_new = is_wide(row) && is_apart && !row.filled().any(|it| known.is_subnet_name(it.1));
        (table.is_empty() || is_new)
            && !cells::says_nothing(row.cell(key))
            && covered * 2 > data.filled().count()
            && !row.filled().any(is_value)
    }

    /// Titles, notes, headings and totals. In doubt a row is none, so that it is reported.
    fn is_decoration(&self, at: usize, table: &SheetTable<'_>) -> bool {
        let row = &self.rows[at];
        let Some((column, first)) = row.filled().next() else { return true };
        if self.known.is_subnet_name(first) || cells::could_be_id(&cells::reference(first)) {
            return false;
        }
        let Some(top) = table.header.last().or(table.body.first()) else { return true };
        // A heading stands alone at the left of a wider table, and does not read as a name.
        let is_heading = row.filled().count() == 1
            && top.filled().count() > 1
            && top.filled().all(|(other, _)| column <= other)
            && !first.starts_with(|c: char| c.is_ascii_digit())
            && (self.follows_gap(at)
                || first.contains(' ')
                || !first.starts_with(char::is_lowercase));
        let is_caption =
            self.follows_gap(at) && self.has_titles(at + 1) && !self.follows_gap(at + 1);
        is_heading || is_caption || cells::is_total(first) || first.starts_with("# ")
    }
}
