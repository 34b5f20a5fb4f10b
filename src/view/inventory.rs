use std::collections::HashMap;

use subnetctl_core::sheet::Cell;

use super::{Medium, Page, Tone};
use crate::analysis::columns::{Column, Sheet};
use crate::support::text::count;

/// As long as the id of an AWS subnet, and of an AWS account.
const LONGEST_NAME: usize = 24;
const SHORTEST_ACCOUNT: usize = 12;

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
    let excess = |columns: &[Column], rows: &[Vec<String>]| {
        let titles: Vec<_> = columns.iter().map(Column::short_title).collect();
        Page::column_widths(&titles, rows).iter().sum::<usize>().saturating_sub(width + 2)
    };
    let fits = |columns: &[Column], rows: &[Vec<String>]| excess(columns, rows) == 0;
    let is_too_wide = !fits(columns, rows);
    let mut dispensable = DISPENSABLE.to_vec();
    if has_namesakes {
        dispensable.retain(|column| *column != Column::AccountName);
        dispensable.push(Column::LargestFreeBlock);
    }
    for column in &dispensable {
        // One long name must not cost every row its other columns.
        let name = if *column == Column::Id { position(columns, &Column::Name) } else { None };
        if let Some(name) = name
            && !fits(columns, rows)
        {
            rows.iter_mut().for_each(|row| row[name] = shortened(&row[name], LONGEST_NAME));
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
    if let Some(at) = position(columns, &Column::AccountName) {
        let longest = rows.iter().map(|row| row[at].chars().count()).max().unwrap_or_default();
        let room = longest.saturating_sub(excess(columns, rows)).max(SHORTEST_ACCOUNT);
        rows.iter_mut().for_each(|row| row[at] = shortened(&row[at], room));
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

/// With both ends kept: names differ at their ends.
fn shortened(name: &str, most: usize) -> String {
    let letters: Vec<char> = name.chars().collect();
    if letters.len() <= most {
        return name.into();
    }
    let (start, end) = (&letters[..most / 2], &letters[letters.len() - (most - 1) / 2..]);
    start.iter().chain(&['…']).chain(end).collect()
}
