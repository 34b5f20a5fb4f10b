//! The tables of a Markdown file. A row's number is its line's.

use std::collections::HashMap;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::rows::{MAX_COLUMNS, SheetRow, Tab, clean};

/// `None` if the text has no table.
pub fn tables(text: &str) -> Option<Tab> {
    let text = text.contains('|').then(|| text.replace("\r\n", "\n").replace('\r', "\n"))?;
    let mut parsed = Some(cells_by_line(&text)).filter(|rows| !rows.is_empty())?;
    let mut tab = Tab::default();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        // A blank line ends a table, but the rows below it must not pass for prose.
        let stray = || Some(line.strip_prefix('|')?.split('|').map(String::from).collect());
        if let Some(cells) = parsed.remove(&number).or_else(stray) {
            let cells = cells.iter().take(MAX_COLUMNS).map(|cell| clean(cell)).collect();
            tab.rows
                .extend(Some(SheetRow { number, cells }).filter(|row| row.filled().count() > 0));
        } else if !line.is_empty() {
            tab.prose.push(number);
        }
    }
    Some(tab)
}

/// The text that each cell shows. The rule under a header is a row of dashes.
fn cells_by_line(text: &str) -> HashMap<usize, Vec<String>> {
    let breaks = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let (mut rows, mut cells, mut cell) = (HashMap::new(), Vec::new(), String::new());
    for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::TableCell) => cell.clear(),
            Event::Text(part) | Event::Code(part) => cell += &part,
            Event::InlineHtml(tag) if tag.to_lowercase().starts_with("<br") => cell.push('\n'),
            Event::End(TagEnd::TableCell) => {
                cells.push(cell.replace('\u{200b}', "").replace('\u{a0}', " "));
            }
            Event::End(end @ (TagEnd::TableHead | TagEnd::TableRow)) => {
                let line = breaks.partition_point(|at| *at < span.start) + 1;
                if end == TagEnd::TableHead {
                    rows.insert(line + 1, vec!["--".into(); cells.len()]);
                }
                rows.insert(line, std::mem::take(&mut cells));
            }
            _ => {}
        }
    }
    rows
}
