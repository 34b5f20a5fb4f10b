use std::collections::HashMap;

use subnetctl_core::sheet::Cell;

use super::{Medium, Page, Tone};
use crate::analysis::columns::{Column, Sheet};
use crate::support::text::count;

/// What a narrow terminal does without, first to last.
const DISPENSABLE: [Column; 10] = [
    Column::Provider,
    Column::Public,
    Column::Env,
    Column::AvailableIps,
    Column::Tool,
    Column::AccountName,
    Column::Id,
    Column::Managed,
    Column::Region,
    Column::NetworkName,
];

/// Columns that the user chose are all shown, however narrow the terminal.
pub fn render(sheet: &Sheet, noun: &str, chosen: bool, medium: Medium) -> String {
    let mut columns = sheet.columns.clone();
    let text = |(column, cell): (&Column, &Cell)| match cell {
        Cell::Unknown => "-".to_owned(),
        Cell::Flag(flag) => if *flag { "yes" } else { "no" }.to_owned(),
        Cell::Count(count) => count.to_string(),
        Cell::Share(share) => format!("{:.0}%", (share * 100.0).floor()),
        // An id that is a path repeats the account, the network and the name.
        Cell::Text(id) if *column == Column::Id && !chosen && id.contains('/') => "-".to_owned(),
        Cell::Text(text) => text.clone(),
    };
    let mut rows: Vec<Vec<_>> =
        sheet.rows.iter().map(|row| columns.iter().zip(row).map(text).collect()).collect();
    let dropped = match (medium, chosen) {
        (Medium::Text(Some(width)), false) => fit(&mut columns, &mut rows, width),
        _ => false,
    };
    let mut page = Page::new(medium);
    if !rows.is_empty() {
        let title = if medium == Medium::Markdown { Column::title } else { Column::short_title };
        page.table(&columns.iter().map(title).collect::<Vec<_>>(), &rows, false);
    }
    let hint = if dropped { " A wider terminal, or --columns, shows more." } else { "" };
    page.say(Tone::Faint, &format!("{}.{hint}", count(rows.len(), noun)));
    page.finish()
}

/// Leaves out what it must for the table to fit, and says whether that was anything.
fn fit(columns: &mut Vec<Column>, rows: &mut [Vec<String>], width: usize) -> bool {
    let has_namesakes = has_namesakes(columns, rows);
    let position = |columns: &[Column], wanted: &Column| columns.iter().position(|it| it == wanted);
    let fits = |columns: &[Column], rows: &[Vec<String>]| {
        let titles: Vec<_> = columns.iter().map(Column::short_title).collect();
        Page::column_widths(&titles, rows).iter().sum::<usize>() <= width + 2
    };
    let is_too_wide = !fits(columns, rows);
    let mut dispensable = DISPENSABLE;
    if has_namesakes {
        dispensable.sort_by_key(|column| *column == Column::AccountName);
    }
    for column in &dispensable {
        // One long name must not cost every row its other columns.
        let name = if *column == Column::Id { position(columns, &Column::Name) } else { None };
        if let Some(name) = name
            && !fits(columns, rows)
        {
            rows.iter_mut().for_each(|row| row[name] = shortened(&row[name]));
        }
        if fits(columns, rows) {
            break;
        }
        let Some(at) = position(columns, column) else { continue };
        columns.remove(at);
        for row in rows.iter_mut() {
            // What has no name goes by its id.
            if let Some(name) = name.filter(|name| row[*name] == "-") {
                row[name] = row[at].clone();
            }
            row.remove(at);
        }
    }
    is_too_wide
}

/// Whether only the account tells some names apart.
fn has_namesakes(columns: &[Column], rows: &[Vec<String>]) -> bool {
    let position = |wanted| columns.iter().position(|it| *it == wanted);
    let Some((name, account)) = position(Column::Name).zip(position(Column::AccountName)) else {
        return false;
    };
    let mut accounts = HashMap::new();
    let mut named = rows.iter().filter(|row| row[name] != "-");
    named.any(|row| *accounts.entry(&row[name]).or_insert(&row[account]) != &row[account])
}

/// As long as an AWS id, with both ends kept: names differ at their ends.
fn shortened(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    match letters.len() {
        ..=24 => name.into(),
        length => letters[..12].iter().chain(&['…']).chain(&letters[length - 11..]).collect(),
    }
}
