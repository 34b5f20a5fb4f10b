//! What one cell says, in the ways that people and consoles write it.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;
use subnetctl_core::cidr;
use unicode_normalization::UnicodeNormalization;

use crate::scope::{account_of_any_cloud, resource_id};

/// What people write where they do not know.
const PLACEHOLDERS: [&str; 15] = [
    "n/a",
    "na",
    "#n/a",
    "none",
    "null",
    "tbd",
    "tbc",
    "todo",
    "unknown",
    "unassigned",
    "nobody",
    "〃",
    "ditto",
    "as above",
    "same as above",
];
const FREE: [&str; 8] =
    ["free", "available", "unused", "unallocated", "spare", "vacant", "not used", "not in use"];
const POOL: [&str; 3] = ["pool", "supernet", "aggregate"];

fn is_one_of(cell: &str, words: &[&str]) -> bool {
    let cell = cell.trim_matches(|c: char| c.is_ascii_punctuation() || c == ' ');
    words.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Empty, or only a dash.
pub fn is_blank(cell: &str) -> bool {
    cell.chars().all(|c| matches!(c, '-' | '–' | '—' | ' '))
}

pub fn says_nothing(cell: &str) -> bool {
    let cell = cell.trim_matches(['-', '?', '–', '—', '.', ' ']);
    let is_error = cell.starts_with('#') && (cell.ends_with('!') || cell == "#NAME");
    cell.is_empty() || is_error || PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// A row's word that its range is no resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SpaceMark {
    Free,
    Pool,
}

pub fn mark(cell: &str) -> Option<SpaceMark> {
    if is_one_of(cell, &FREE) {
        Some(SpaceMark::Free)
    } else if is_one_of(cell, &POOL) || is_container(cell) {
        Some(SpaceMark::Pool)
    } else {
        None
    }
}

/// What an IPAM calls a prefix that only groups others.
pub fn is_container(cell: &str) -> bool {
    is_one_of(cell, &["container", "networkcontainer", "ipv6networkcontainer"])
}

/// What AWS calls a subnet that exists.
pub fn is_cloud_state(cell: &str) -> bool {
    is_one_of(cell, &["available", "pending"])
}

pub fn is_total(cell: &str) -> bool {
    is_one_of(cell, &["total", "totals", "subtotal", "grand total", "sum"])
}

/// What is left of a name however a spreadsheet program or a Mac has saved it.
pub fn words(name: &str) -> Vec<String> {
    let words = name.trim_start_matches('\'').split_whitespace();
    words.map(|word| word.to_lowercase().nfc().collect()).collect()
}

/// A spreadsheet program takes an AWS account id for a number, and drops its leading zeros.
pub fn account(cell: &str) -> String {
    match cell.replace([',', ' '], "").trim_end_matches(".0").parse::<u64>() {
        Ok(number) => format!("{number:012}"),
        Err(_) => account_of_any_cloud(cell),
    }
}

/// The id in `ID | name`, `name (ID)`, an ARN or a URL, or else the cell, in lower case: no cloud
/// tells two ids apart by their case.
pub fn reference(cell: &str) -> String {
    let cell = resource_id(cell).to_lowercase();
    if cell.starts_with("arn:") {
        return cell.rsplit('/').next().unwrap_or_default().to_owned();
    }
    if is_path(&cell) {
        return cell.split(" | ").next().unwrap_or_default().to_owned();
    }
    let parts = || cell.split(['|', '(', ')']).map(str::trim);
    let id = parts().find(|part| is_id(part)).or_else(|| parts().find(|part| could_be_id(part)));
    id.unwrap_or(cell.as_str()).to_owned()
}

fn is_path(reference: &str) -> bool {
    let kinds = ["/networks/", "/subnetworks/", "/virtualnetworks/"];
    (reference.starts_with("projects/") || reference.starts_with("/subscriptions/"))
        && kinds.iter().any(|kind| reference.contains(kind))
}

/// Whether a reference has the whole form of an id, which `subnet-db` has not.
pub fn is_id(reference: &str) -> bool {
    let hex = reference.strip_prefix("subnet-").or(reference.strip_prefix("vpc-"));
    hex.is_some_and(|hex| hex.len() >= 8 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
        || is_path(reference)
}

pub fn could_be_id(reference: &str) -> bool {
    reference.starts_with("subnet-") || reference.starts_with("vpc-") || is_path(reference)
}

pub fn is_subnet_id(reference: &str) -> bool {
    reference.starts_with("subnet-")
        || reference.contains("/subnets/")
        || reference.contains("/subnetworks/")
}

/// Whether a cell starts as an address does, though it may have a slip in it.
pub fn starts_with_address(cell: &str) -> bool {
    let cell = cell.trim_start_matches(['[', '{', '"', '\'', ' ', '\n']);
    let ends = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | ':' | '*' | '?');
    let (word, rest) = cell.split_at(cell.find(ends).unwrap_or(cell.len()));
    if word.contains(':') {
        return word.parse::<Ipv6Addr>().is_ok();
    }
    let dots = word.trim_end_matches('.').matches('.').count();
    word.starts_with(|c: char| c.is_ascii_digit())
        && (dots >= 3 || (dots == 2 && rest.starts_with('/')))
}

/// `/24` or `255.255.255.0`, which can be nothing else.
pub fn is_mask(cell: &str) -> bool {
    netmask(cell).is_some() || cell.strip_prefix('/').is_some_and(|it| it.parse::<u8>().is_ok())
}

fn netmask(text: &str) -> Option<u8> {
    let mask: Ipv4Addr = text.parse().ok()?;
    if mask.octets()[0] != 255 {
        return None;
    }
    ipnet::ipv4_mask_to_prefix(mask).ok()
}

/// A word with a dot or a colon, and what ends its range. A remark in brackets has no `start`.
static RANGE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) \( [^)]* \)? | (?<start> [0-9A-Za-z*?]* [.:] [0-9A-Za-z.:*?]* ) (?:
          \s* (?:[-–—~]|to\s) \s*              (?<last> [0-9A-Fa-f.:]+ )
        | (?: \s*/\s* | \s+ (?:net)?mask \s+ ) (?<end>  [0-9A-Za-z.]* )
        | [\s,;|]+                             (?<mask> 255\.[0-9.]+ | [0-9]{1,3} (?:\s|$) )
    )?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The ranges of a cell, of which there is at least one. An address alone takes its length or its
/// last address from `mask`. Words after the first range are remarks.
pub fn ranges(cell: &str, mask: Option<&str>) -> Result<Vec<IpNet>, String> {
    let plain = cidr::parse(cell);
    if plain.is_ok() || !starts_with_address(cell) {
        return plain.map(|range| vec![range]);
    }
    let mut found = Vec::new();
    for parts in RANGE.captures_iter(cell) {
        let part = |name: &str| parts.name(name).map(|it| it.as_str().trim());
        let is_cut_short = |start: &&str| start.contains('.') && part("end").is_some();
        let start = part("start").filter(|it| starts_with_address(it) || is_cut_short(it));
        let Some(start) = start else { continue };
        found.push(match (part("last"), start.rsplit_once('.')) {
            // In `10.0.0.0-31` the number is no length.
            (Some(last), Some((stem, _))) if !last.contains('.') => {
                block(start, &format!("{stem}.{last}"))
            }
            (Some(last), _) => block(start, last),
            (None, _) => match part("end").or(part("mask")).or(mask) {
                Some(end) => ending_at(start, end),
                None => cidr::parse(start),
            },
        }?);
    }
    if found.is_empty() { plain.map(|range| vec![range]) } else { Ok(found) }
}

/// `end` is a length, a netmask or the last address.
fn ending_at(address: &str, end: &str) -> Result<IpNet, String> {
    let end = end.split(['/', ' ', '(']).find(|word| !word.is_empty()).unwrap_or(end);
    match netmask(end) {
        Some(length) => cidr::parse(&format!("{address}/{length}")),
        None if end.parse::<IpAddr>().is_ok() => block(address, end),
        None => cidr::parse(&format!("{address}/{end}")),
    }
}

fn block(first: &str, last: &str) -> Result<IpNet, String> {
    let whole = || {
        let (first, last) = (first.parse::<IpAddr>().ok()?, last.parse::<IpAddr>().ok()?);
        let mut around = std::iter::successors(Some(IpNet::from(first)), IpNet::supernet);
        around.find(|range| range.network() == first && range.broadcast() == last)
    };
    whole().ok_or_else(|| format!("`{first} - {last}` is not a whole block such as 10.20.0.0/16"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn ranges_are_read_as_people_write_them() {
        for (cell, mask, expected) in [
            ("10.0.2.0 / 23", None, Some("10.0.2.0/23")),
            ("10.0.2.0 255.255.254.0", None, Some("10.0.2.0/23")),
            ("10.0.2.0/255.255.254.0", None, Some("10.0.2.0/23")),
            ("10.0.2.0", Some("/23"), Some("10.0.2.0/23")),
            ("10.0.2.0", Some("10.0.3.255"), Some("10.0.2.0/23")),
            ("10.0.2.0–10.0.3.255", None, Some("10.0.2.0/23")),
            ("10.0.2.0-31", None, Some("10.0.2.0/27")),
            ("10.0.2.0/24 (was 10.0.9.0/24)", None, Some("10.0.2.0/24")),
            ("10.0.2.0/24 and fd00::/64", None, Some("10.0.2.0/24, fd00::/64")),
            ("[\"10.0.2.0/24\",\"10.0.3.0/24\"]", None, Some("10.0.2.0/24, 10.0.3.0/24")),
            ("10.0.2.1 - 10.0.2.254", None, None),
            ("10.0.2.0/24, 10.0.x.0/24", None, None),
            ("10.0.2.0", None, None),
            ("ask", None, None),
        ] {
            let read = super::ranges(cell, mask).ok().map(crate::support::text::join);
            assert_eq!(read.as_deref(), expected, "{cell}");
        }
    }
}
