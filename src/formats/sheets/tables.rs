//! Cuts a tab into tables. Each row becomes a header, a decoration or a part of a table's body,
//! and a row that holds a range or an id is always in a body.

use super::cells;
use super::known::KnownResources;
use super::rows::SheetRow;
use super::titles::{self, ColumnChoice, SheetField, TitleMeaning};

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

/// What a row is by itself.
#[derive(Clone, Copy, PartialEq)]
enum RowShape {
    /// The row has a range or an id, first in this column.
    Data(usize),
    /// Dashes.
    Rule,
    Titles,
    /// The row's neighbours decide.
    Text,
}

/// A row among its neighbours.
struct RowInContext<'a> {
    row: &'a SheetRow,
    shape: RowShape,
    width: usize,
    follows_gap: bool,
    /// The next row of data and its column, unless titles come first.
    over: Option<(&'a SheetRow, usize)>,
}

/// The tables, and the numbers of the decorations.
pub fn split<'a>(
    rows: &'a [SheetRow],
    choices: &[ColumnChoice],
    known: &dyn KnownResources,
) -> (Vec<SheetTable<'a>>, Vec<usize>) {
    let lines = lines(rows, choices, known);
    let (mut tables, mut decorations) = (Vec::new(), Vec::new());
    let (mut table, mut last_key) = (SheetTable::default(), None);
    for (at, line) in lines.iter().enumerate() {
        let row = line.row;
        if let RowShape::Data(column) = line.shape {
            last_key = Some(column);
            table.body.push(row);
        } else if line.shape == RowShape::Rule {
            decorations.push(row.number);
        } else if is_header(line, &table, last_key, known) {
            if !line.follows_gap && matches!(table.header[..], [only] if only.cells == row.cells) {
                table.repeats.push(row.number);
            } else if stacks_on(line, &table) {
                table.header.push(row);
            } else {
                let next = SheetTable { header: vec![row], ..SheetTable::default() };
                let done = std::mem::replace(&mut table, next);
                if done.body.is_empty() {
                    decorations.extend(done.header.iter().map(|row| row.number));
                    decorations.extend(done.repeats);
                } else {
                    tables.push(done);
                }
            }
        } else if is_decoration(line, lines.get(at + 1), &table, known) {
            decorations.push(row.number);
        } else {
            table.body.push(row);
        }
    }
    if !table.is_empty() {
        tables.push(table);
    }
    (tables, decorations)
}

impl SheetTable<'_> {
    fn is_empty(&self) -> bool {
        self.header.is_empty() && self.body.is_empty()
    }

    pub fn header_rows(&self) -> Vec<usize> {
        self.header.iter().map(|row| row.number).chain(self.repeats.iter().copied()).collect()
    }
}

fn lines<'a>(
    rows: &'a [SheetRow],
    choices: &[ColumnChoice],
    known: &dyn KnownResources,
) -> Vec<RowInContext<'a>> {
    let mut lines: Vec<RowInContext<'a>> = Vec::with_capacity(rows.len());
    let mut over = None;
    for (at, row) in rows.iter().enumerate().rev() {
        let is_underlined = lines
            .last()
            .is_some_and(|next| next.shape == RowShape::Rule && next.row.number == row.number + 1);
        let shape = shape(row, is_underlined, choices, known);
        let width = row.filled().count();
        let follows_gap = at == 0 || rows[at - 1].number + 1 < row.number;
        lines.push(RowInContext { row, shape, width, follows_gap, over });
        match shape {
            RowShape::Data(column) => over = Some((row, column)),
            RowShape::Titles if width > 1 => over = None,
            _ => {}
        }
    }
    lines.reverse();
    lines
}

/// Where a row has a range, or else an id.
pub fn key_column(row: &SheetRow, known: &dyn KnownResources) -> Option<usize> {
    let range = row.filled().find(|(_, cell)| cells::starts_with_address(cell));
    let id = || row.filled().find(|(_, cell)| known.is_id(&cells::reference(cell)));
    range.or_else(id).map(|(column, _)| column)
}

fn shape(
    row: &SheetRow,
    is_underlined: bool,
    choices: &[ColumnChoice],
    known: &dyn KnownResources,
) -> RowShape {
    if let Some(column) = key_column(row, known) {
        return RowShape::Data(column);
    }
    if row.filled().all(|(_, cell)| cell.chars().all(|c| "-=_:+–— ".contains(c))) {
        return RowShape::Rule;
    }
    let names_a_key = |cell: &str| {
        let meaning = TitleMeaning::of(cell);
        [SheetField::Id, SheetField::Cidr, SheetField::NetworkCidr]
            .into_iter()
            .any(|field| meaning.says(field))
            || choices.iter().any(|choice| choice.title.eq_ignore_ascii_case(cell))
    };
    if titles::known_cells(&row.cells) > 1
        || row.filled().any(|(_, cell)| names_a_key(cell))
        || (is_underlined && row.filled().count() > 1)
    {
        RowShape::Titles
    } else {
        RowShape::Text
    }
}

/// `last_key` is where the last row of data had its range or id.
fn is_header(
    line: &RowInContext<'_>,
    table: &SheetTable<'_>,
    last_key: Option<usize>,
    known: &dyn KnownResources,
) -> bool {
    let row = line.row;
    if line.shape == RowShape::Titles {
        // One word over wider rows is a heading within the table.
        let is_over_wider = line.over.is_some_and(|(data, _)| data.filled().count() > 1);
        return line.width > 1 || table.header.is_empty() || !is_over_wider;
    }
    // Unknown titles stand over most of the data, and have nothing in common with it.
    let Some((data, column)) = line.over else { return false };
    let covered = data.filled().filter(|(at, _)| !row.cell(*at).is_empty()).count();
    let is_value = |(at, cell): (usize, &str)| {
        cell == data.cell(at)
            || table.body.last().is_some_and(|last| cell == last.cell(at))
            || cell.parse::<f64>().is_ok()
            || cells::is_total(cell)
    };
    if cells::says_nothing(row.cell(column))
        || covered * 2 <= data.filled().count()
        || row.filled().any(is_value)
    {
        return false;
    }
    if table.is_empty() {
        return true;
    }
    // Within a table this could be a row whose range is in words, so one more sign is needed.
    if row.filled().any(|(_, cell)| known.is_subnet_name(cell)) {
        return false;
    }
    let is_under_groups = table.header.last().is_some_and(|above| {
        row.filled().any(|(at, _)| above.cell(at).is_empty()) && stacks_on(line, table)
    });
    titles::known_cells(&row.cells) > 0
        || is_under_groups
        || (line.width > 1 && line.follows_gap)
        || (line.width > 1 && !table.body.is_empty() && last_key != Some(column))
}

fn stacks_on(line: &RowInContext<'_>, table: &SheetTable<'_>) -> bool {
    let is_right_above =
        |above: &&SheetRow| above.number + 1 == line.row.number && above.filled().count() > 1;
    table.body.is_empty()
        && table.header.len() < MAX_STACKED
        && table.header.last().is_some_and(is_right_above)
}

/// Titles, notes, headings and totals. In doubt a row is none, so that it is reported.
fn is_decoration(
    line: &RowInContext<'_>,
    next: Option<&RowInContext<'_>>,
    table: &SheetTable<'_>,
    known: &dyn KnownResources,
) -> bool {
    let Some((column, first)) = line.row.filled().next() else { return true };
    if cells::is_total(first) || first.starts_with("# ") {
        return true;
    }
    if known.is_subnet_name(first) || cells::could_be_id(&cells::reference(first)) {
        return false;
    }
    let is_over_titles =
        next.is_some_and(|next| next.shape == RowShape::Titles && !next.follows_gap);
    if table.is_empty() || (line.follows_gap && is_over_titles) {
        return true;
    }
    // A heading stands alone at the left of a wider table, and does not read as a name.
    let Some(top) = table.header.last().or(table.body.first()) else { return true };
    let is_at_left = top.filled().next().is_some_and(|(left, _)| column <= left);
    let is_words = first.contains(' ') || first.starts_with(|c: char| !c.is_lowercase());
    line.width == 1
        && top.filled().count() > 1
        && is_at_left
        && !first.starts_with(|c: char| c.is_ascii_digit())
        && (line.follows_gap || is_words)
}
