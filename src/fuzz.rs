//! What must hold of the parsers that we wrote, whatever they are given. `tests/fuzz/run` looks for
//! an input that breaks it.

use std::collections::BTreeSet;
use std::path::Path;

use subnetctl_core::{Provider, Subnet, Tags, cidr, events, tags};

use crate::analysis::compare::{Comparison, compare};
use crate::formats::sheets::read;
use crate::inventory::matches::Query;
use crate::scope::Scope;

/// Panics on a fault.
pub fn parse(parser: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match parser {
        "events" => Provider::ALL.into_iter().for_each(|cloud| _ = events::parse(cloud, input)),
        "entries" => entry(&text),
        "sheets" => check_rows_are_accounted_for(&text),
        "ranges" => range(&text),
        _ => panic!("there is no parser {parser}"),
    }
}

/// The first line is an entry as it is found, and the rest is what to write into it.
fn entry(text: &str) {
    let (found, wanted) = text.split_once('\n').unwrap_or((text, ""));
    let wanted = tags::decode_pairs(wanted);
    assert_eq!(tags::decode_pairs(&tags::encode_pairs(&wanted)), wanted);

    let mut network = Tags::from([("hs-subnet-app".into(), found.into())]);
    let Ok(write) = tags::entry_for(&network, "app", &wanted) else { return };
    let tags_under = |network: &Tags| {
        let mut subnet = Subnet { name: Some("app".into()), ..Subnet::default() };
        tags::apply_entry(&mut subnet, network);
        subnet.tags.unwrap_or_default()
    };
    let before = tags_under(&network);
    network.extend(write);
    let after = tags_under(&network);
    for (key, value) in before.iter().filter(|(_, value)| !value.is_empty()) {
        assert_eq!(after.get(key), Some(value), "a held value was lost");
    }
    assert_eq!(tags::entry_for(&network, "app", &wanted).unwrap_or(None), None, "it never settles");
}

/// Every row has a number of its own that the text has, and is in the result exactly once.
pub(crate) fn check_rows_are_accounted_for(text: &str) {
    let Ok(tab) = read::plain(text) else { return };
    let lines = text.split(['\r', '\n']).count();
    assert!(tab.rows.is_sorted_by(|a, b| a.number < b.number));
    let mut rows: Vec<usize> = tab.rows.iter().map(|row| row.number).collect();
    rows.extend(&tab.prose);
    rows.sort_unstable();
    assert!(rows.iter().all(|number| (1..=lines).contains(number)));

    let scope = Scope::parse(Path::new("subnetctl.toml"), String::new());
    let scope = scope.expect("an empty scope is valid");
    if let Ok(result) = compare(&[tab], &[], &scope, &Default::default()) {
        assert_eq!(accounted_rows(&result), rows);
    }
}

/// The number of each row, as often as the result accounts for it.
pub(crate) fn accounted_rows(result: &Comparison) -> Vec<usize> {
    // A row with the ranges of several resources has a pair for each.
    let pairs = result.matched.iter().chain(&result.different);
    let paired: BTreeSet<usize> = pairs.map(|it| it.place.row).collect();
    let mut rows = Vec::from_iter(paired);
    rows.extend(result.missing_in_cloud.iter().map(|it| it.place.row));
    rows.extend(result.address_space.iter().map(|it| it.place.row));
    rows.extend(result.unreadable.iter().map(|it| it.place.row));
    if result.reading.tables.iter().flat_map(|it| it.columns.values()).any(|it| it.contains(" + "))
    {
        // With a column for each tier, each has an outcome of its own.
        rows.sort_unstable();
        rows.dedup();
    }
    rows.extend(result.reading.decorations.iter().map(|it| it.row));
    rows.extend(result.reading.tables.iter().flat_map(|it| it.header_rows.iter().copied()));
    rows.sort_unstable();
    rows
}

fn range(text: &str) {
    _ = Query::parse(text);
    if let Ok(range) = cidr::parse(text) {
        assert_eq!(range, range.trunc());
        assert_eq!(cidr::parse(&range.to_string()), Ok(range));
    }
}

#[test]
fn every_seed_holds() {
    for parser in ["events", "entries", "sheets", "ranges"] {
        let seeds = format!("{}/tests/fuzz/seeds/{parser}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(seeds).unwrap() {
            parse(parser, &std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
