//! The tables of a Markdown file. A row's number is its line's.

use super::read::{MAX_COLUMNS, Row, Tab, clean};

/// `None` if the text has no table.
pub fn tables(text: &str) -> Option<Tab> {
    if !text.split(['\r', '\n']).any(is_rule) {
        return None;
    }
    let text = text.replace("\r\n", "\n");
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).collect();
    let is_header =
        |at: usize| lines[at].contains('|') && lines.get(at + 1).is_some_and(|next| is_rule(next));
    let first = lines.iter().position(|line| is_rule(line))?;
    if first == 0 || !is_header(first - 1) {
        return None;
    }
    let (mut tab, mut in_table) = (Tab::default(), false);
    for (at, line) in lines.iter().enumerate() {
        in_table = is_header(at) || line.starts_with('|') || (in_table && line.contains('|'));
        if in_table {
            let row = Row { number: at + 1, cells: cells(line) };
            if row.filled().next().is_some() {
                tab.rows.push(row);
            }
        } else if !line.is_empty() {
            tab.prose.push(at + 1);
        }
    }
    Some(tab)
}

fn is_rule(line: &str) -> bool {
    line.chars().all(|c| matches!(c, '|' | '-' | ':' | ' ' | '\t'))
        && line.contains('|')
        && line.contains('-')
}

fn cells(line: &str) -> Vec<String> {
    let (mut cells, mut cell) = (Vec::new(), String::new());
    let mut chars = line.strip_prefix('|').unwrap_or(line).chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => cell.extend(chars.next()),
            '|' => cells.push(std::mem::take(&mut cell)),
            '`' | '*' => {}
            _ => cell.push(c),
        }
    }
    cells.push(cell);
    cells.iter().take(MAX_COLUMNS).map(|cell| shown(cell.trim())).collect()
}

/// A link's text, and the breaks and entities that a cell can hold.
fn shown(cell: &str) -> String {
    let link = cell.strip_prefix('[').and_then(|rest| rest.strip_suffix(')')?.split_once("]("));
    let mut text = link.map_or(cell, |(text, _)| text).to_owned();
    for (markup, meant) in [
        ("<br>", "\n"),
        ("<br/>", "\n"),
        ("<br />", "\n"),
        ("&#8203;", ""),
        ("&nbsp;", " "),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ] {
        if text.contains(markup) {
            text = text.replace(markup, meant);
        }
    }
    clean(&text)
}
