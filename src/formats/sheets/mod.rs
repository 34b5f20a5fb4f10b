//! Spreadsheets, in and out.
//!
//! On the way in, `read` gives rows of text, `tables` cuts them into tables, `layout` chooses each
//! table's columns, `records` reads its rows, and `compare` holds them against the inventory.

mod cells;
mod columns;
pub mod compare;
mod evidence;
pub mod export;
mod layout;
mod markdown;
mod matcher;
mod ods;
mod ranges;
mod read;
mod record;
mod records;
mod tables;
#[cfg(test)]
mod tests;
mod titles;

pub use self::columns::{Column, Sheet, SortKey};
pub use self::ranges::read_ranges;
pub use self::read::read as read_tabs;
pub use self::titles::Choice;

/// Every row has a number of its own that the text has, and is in the result exactly once.
#[cfg(any(test, fuzzing))]
pub fn check_rows_are_accounted_for(text: &str) {
    let Ok(tab) = read::plain(text) else { return };
    let lines = text.split(['\r', '\n']).count();
    assert!(tab.rows.is_sorted_by(|a, b| a.number < b.number));
    let mut rows: Vec<usize> = tab.rows.iter().map(|row| row.number).collect();
    rows.extend(&tab.prose);
    rows.sort_unstable();
    assert!(rows.iter().all(|number| (1..=lines).contains(number)));

    let scope = crate::scope::Scope::parse(std::path::Path::new("subnetctl.toml"), String::new());
    let scope = scope.expect("an empty scope is valid");
    if let Ok(result) = compare::compare(&[tab], &[], &scope, &Default::default()) {
        assert_eq!(accounted_rows(&result), rows);
    }
}

/// The number of each row, as often as the result accounts for it.
#[cfg(any(test, fuzzing))]
fn accounted_rows(result: &compare::Comparison) -> Vec<usize> {
    // A row with the ranges of several resources has a pair for each.
    let pairs = result.matched.iter().chain(&result.different);
    let paired: std::collections::BTreeSet<usize> = pairs.map(|it| it.place.row).collect();
    let mut rows = Vec::from_iter(paired);
    rows.extend(result.missing_in_cloud.iter().map(|it| it.place.row));
    rows.extend(result.address_space.iter().map(|it| it.place.row));
    rows.extend(result.unreadable.iter().map(|it| it.place.row));
    rows.extend(result.reading.decorations.iter().map(|it| it.row));
    rows.extend(result.reading.tables.iter().flat_map(|it| it.header_rows.iter().copied()));
    rows.sort_unstable();
    rows
}
