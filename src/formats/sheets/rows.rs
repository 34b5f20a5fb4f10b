//! A sheet as numbered rows of text, whatever file it came from.

use subnetctl_core::Invalid;

use super::export::FORMULA_STARTS;

pub const MAX_COLUMNS: usize = 256;

pub struct SheetRow {
    /// The number that a spreadsheet program shows.
    pub number: usize,
    pub cells: Vec<String>,
}

impl SheetRow {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// The cells that are not empty, each with its column.
    pub fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.cells.iter().map(String::as_str).enumerate().filter(|(_, cell)| !cell.is_empty())
    }
}

#[derive(Default)]
pub struct Tab {
    /// `None` for a file that has no tabs.
    pub name: Option<String>,
    /// The rows that are not blank.
    pub rows: Vec<SheetRow>,
    /// The numbers of a Markdown file's lines that are in no table.
    pub prose: Vec<usize>,
}

impl Tab {
    /// Names the tab in the hint, since a cause may hold nothing of the file's text.
    pub(super) fn blame(&self, invalid: Invalid) -> Invalid {
        let tab = self.name.as_ref().map(|name| format!("in the tab {name}, ")).unwrap_or_default();
        Invalid { hint: invalid.hint.map(|hint| tab + &hint), ..invalid }
    }
}

/// A cell without the spaces around it, or the `'` that kept it from being a formula.
pub fn clean(cell: &str) -> String {
    let cell =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    let unguarded = cell.strip_prefix('\'').filter(|rest| {
        rest.starts_with(FORMULA_STARTS) || rest.bytes().all(|b| b.is_ascii_digit())
    });
    let as_formula = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    unguarded.or(as_formula).unwrap_or(cell).to_owned()
}
