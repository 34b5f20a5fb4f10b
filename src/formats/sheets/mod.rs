//! Spreadsheets, in and out.
//!
//! On the way in, `read` gives rows of text, `tables` cuts them into tables, `layout` chooses each
//! table's columns, and `records` or `ranges` reads its rows.

pub mod cells;
mod column;
pub mod export;
mod known;
mod layout;
mod markdown;
mod ods;
pub mod ranges;
pub mod read;
mod records;
mod rows;
mod tables;
mod titles;
mod workbook;

pub use self::cells::SpaceMark;
pub use self::known::{KnownResources, RowKey};
pub use self::ranges::{OutsideRange, read_ranges};
pub use self::read::read_tabs;
pub use self::records::{
    RowLocation, RowSubject, SheetReading, SheetRecord, SheetRecords, TableReading, UnreadableRow,
    read_records,
};
pub use self::rows::Tab;
pub use self::titles::{ColumnChoice, SheetField};
