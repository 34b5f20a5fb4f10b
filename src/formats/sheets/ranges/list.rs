//! A plain list: on each line some ranges, and then any words that describe them.

use subnetctl_core::{Invalid, cidr};

use super::listing::{RangeListing, in_row};
use crate::formats::sheets::cells::starts_with_address;

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;\"".contains(c)
}

/// The first word of a line, and the rest. There is none in a comment.
fn split_word(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(is_separator);
    let end = line.find(|c: char| is_separator(c) || c == '#').unwrap_or(line.len());
    if end == 0 { None } else { Some(line.split_at(end)) }
}

/// Whether the lines start with a range, where a sheet has its header.
pub fn is_one<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    lines.find_map(split_word).is_some_and(|(word, _)| starts_with_address(word))
}

/// Within a line, the `#` of `rack #2` starts no comment.
pub fn before_comment(line: &str) -> &str {
    split_word(line).and(line.split("# ").next()).unwrap_or_default()
}

pub fn read(row: usize, line: &str, listing: &mut RangeListing) -> Result<(), Invalid> {
    let (mut cidrs, mut rest) = (Vec::new(), line);
    while let Some((word, after)) = split_word(rest) {
        let is_further_range = word.contains('/') && starts_with_address(word);
        if !cidrs.is_empty() && !is_further_range {
            break;
        }
        cidrs.push(cidr::parse(word).map_err(|hint| in_row(row, hint))?);
        rest = after;
    }
    let description = rest.trim_matches(|c: char| is_separator(c) || c == '#');
    listing.add_row(&cidrs, false, description)
}
