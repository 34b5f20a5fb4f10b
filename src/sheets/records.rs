//! What each row of a sheet says about a subnet.

use std::net::Ipv4Addr;
use std::path::Path;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::cidr;

use super::headers::{self, Choice, Field, Layout};
use super::read::{self, Tab};
use crate::error::{Error, Result};
use crate::scope::{account_of_any_cloud, region_of_any_cloud, resource_id};

/// What people write where they do not know.
const PLACEHOLDERS: [&str; 12] = [
    "",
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
];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub tab: Option<String>,
    pub row: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Record {
    #[serde(flatten)]
    pub place: Place,
    pub id: Option<String>,
    pub cidr: Option<IpNet>,
    /// The other ranges in the same cell.
    #[serde(skip)]
    pub further_cidrs: Vec<IpNet>,
    pub name: Option<String>,
    pub network: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub owner: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Records {
    pub records: Vec<Record>,
    pub problems: Vec<Problem>,
    pub skipped_tabs: Vec<String>,
}

pub fn read_records(path: &Path, choices: &[Choice]) -> Result<Records> {
    records(read::read(path)?, choices).map_err(|message| {
        let (cause, hint) = message.rsplit_once("; ").unwrap_or((&message, "check the file"));
        Error::hinted(format!("{}: {cause}", path.display()), hint)
    })
}

pub(super) fn records(tabs: Vec<Tab>, choices: &[Choice]) -> Result<Records, String> {
    if tabs.iter().all(|tab| tab.rows.is_empty()) {
        return Err("it is empty; check that it is the right file".into());
    }
    let (mut all, mut has_header) = (Records::default(), false);
    let mut unused: Vec<_> = choices.iter().collect();
    for Tab { name, rows } in tabs.into_iter().filter(|tab| !tab.rows.is_empty()) {
        let Some((at, mut layout)) = find_header(&rows, choices)? else {
            all.skipped_tabs.extend(name);
            continue;
        };
        has_header = true;
        unused.retain(|choice| !layout.has(choice, &rows[at].1));
        for (at, (number, cells)) in rows.iter().enumerate().skip(at + 1) {
            let place = Place { tab: name.clone(), row: *number };
            match record(&place, cells, &layout) {
                Ok(record) if record.cidr.is_some() || headers::known_cells(cells) < 2 => {
                    all.records.push(record)
                }
                // A second table under the first has a header of its own.
                read => match Layout::of(cells, &rows[at + 1..], choices)? {
                    Some(next) => layout = next,
                    None => match read {
                        Ok(record) => all.records.push(record),
                        Err(message) => all.problems.push(Problem { place, message }),
                    },
                },
            }
        }
    }
    match (has_header, unused.first()) {
        (false, _) => Err("no header has a column of ranges or subnet ids; name it with --column \
                           cidr=TITLE or --column id=TITLE"
            .into()),
        (true, Some(choice)) => {
            Err(format!("there is no column {:?}; check --column against the header", choice.title))
        }
        (true, None) => Ok(all),
    }
}

/// The first row that reads as a header, unless that is a one-word title over a fuller one.
pub(super) fn find_header(
    rows: &[(usize, Vec<String>)],
    choices: &[Choice],
) -> Result<Option<(usize, Layout)>, String> {
    let mut one_word = None;
    for (at, (_, cells)) in rows.iter().enumerate().take(headers::SEARCHED_ROWS) {
        if cells.iter().any(|cell| cidr::parse(cell).is_ok()) && one_word.is_some() {
            break;
        }
        match Layout::of(cells, &rows[at + 1..], choices)? {
            Some(layout) if headers::known_cells(cells) > 1 => return Ok(Some((at, layout))),
            Some(layout) => one_word = Some((at, layout)),
            None => {}
        }
    }
    Ok(one_word)
}

fn record(place: &Place, cells: &[String], layout: &Layout) -> Result<Record, String> {
    let get = |field| {
        let is_known = |cell: &&str| {
            !PLACEHOLDERS
                .contains(&cell.to_lowercase().trim_matches(['-', '?', '–', '—', '.', ' ']))
        };
        layout.get(cells, field).filter(is_known)
    };
    let record = Record {
        place: place.clone(),
        // No cloud tells two ids apart by their case.
        id: get(Field::Id).map(|id| resource_id(id).to_lowercase()),
        cidr: get(Field::Cidr).map(|cell| range(cell, get(Field::Mask))).transpose()?,
        further_cidrs: get(Field::Cidr).map(further_ranges).unwrap_or_default(),
        name: get(Field::Name).map(Into::into),
        network: get(Field::Network).map(resource_id),
        account: get(Field::Account).map(account),
        region: get(Field::Region).map(region_of_any_cloud),
        owner: get(Field::Owner)
            .map(|owner| owner.split_whitespace().collect::<Vec<_>>().join(" ")),
    };
    if record.id.is_none() && record.cidr.is_none() {
        return Err("it has neither a range nor a subnet id".into());
    }
    Ok(record)
}

/// A spreadsheet program takes an AWS account id for a number, and drops its leading zeros.
fn account(cell: &str) -> String {
    match cell.replace([',', ' '], "").trim_end_matches(".0").parse::<u64>() {
        Ok(number) => format!("{number:012}"),
        Err(_) => account_of_any_cloud(cell),
    }
}

fn further_ranges(cell: &str) -> Vec<IpNet> {
    let before_remark = cell.split('(').next().unwrap_or(cell);
    before_remark.split([',', ';', '\n']).skip(1).flat_map(cidr::parse).collect()
}

/// The first range of a cell. Its length may be a netmask, and may be in a column of its own.
pub(super) fn range(cell: &str, mask: Option<&str>) -> Result<IpNet, String> {
    let first = cell.split([',', ';', '\n', '(']).next().unwrap_or(cell).trim();
    let (address, length) = match first.split_once(['/', ' ']).or(mask.map(|mask| (first, mask))) {
        Some((address, length)) => (address, length.trim_start_matches(['/', ' ', '\u{a0}'])),
        None => return cidr::parse(first),
    };
    let from_netmask =
        length.parse::<Ipv4Addr>().ok().and_then(|mask| ipnet::ipv4_mask_to_prefix(mask).ok());
    match from_netmask {
        Some(length) => cidr::parse(&format!("{address}/{length}")),
        None if length.parse::<u8>().is_ok() => cidr::parse(&format!("{address}/{length}")),
        None => cidr::parse(first),
    }
}
