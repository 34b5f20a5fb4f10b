//! Spreadsheets, in and out.

mod columns;
pub mod compare;
pub mod export;
mod headers;
mod ranges;
mod read;
mod records;
#[cfg(test)]
mod tests;

pub use self::columns::{Column, Sheet, SortKey};
pub use self::headers::Choice;
pub use self::ranges::read_ranges;
pub use self::records::read_records;

/// Every row is named by a number of its own, and by one that the text has.
#[cfg(any(test, fuzzing))]
pub fn check_rows_are_numbered(text: &str) {
    let Ok(tab) = read::delimited(text) else { return };
    let lines = text.split(['\r', '\n']).count();
    assert!(tab.rows.is_sorted_by(|(a, _), (b, _)| a < b));
    assert!(tab.rows.iter().all(|(number, _)| (1..=lines).contains(number)));
    _ = records::records(vec![tab], &[]);
}
