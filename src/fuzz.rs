//! What must hold of the parsers that we wrote, whatever they are given. `tests/fuzz/run` looks for
//! an input that breaks it.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;
use subnetctl_core::{ErrorKind, Provider, Subnet, Tags, cidr, events, tags};

use crate::analysis::compare::{Comparison, compare};
use crate::analysis::netbox::record::{Kind, Record, records_in, with_records};
use crate::formats::netbox::{Prefix, pages};
use crate::formats::scan;
use crate::formats::sheets::{ranges, read};
use crate::formats::terraform::plan::Plans;
use crate::formats::terraform::state_file;
use crate::frontends::terraform::planning;
use crate::frontends::terraform::schema::OF_CLAIM;
use crate::frontends::terraform::state::{State, outputs_of_claim};
use crate::frontends::terraform::wire::DynamicValue;
use crate::inventory::matches::Query;
use crate::ledger::offer::Offer;
use crate::scope::Scope;

/// The seeds have it wherever a real file could have a secret.
const SECRET: &str = "hunter2";

/// Panics on a fault.
pub fn parse(parser: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match parser {
        "events" => Provider::ALL.into_iter().for_each(|cloud| _ = events::parse(cloud, input)),
        "entries" => entry(&text),
        "sheets" => check_rows_are_accounted_for(&text),
        "ranges" => range(&text),
        "addresses" => addresses(&text),
        "terraform-plans" => _ = Plans::default().add(&text, None),
        "terraform-states" => terraform_state(&text),
        "netbox-pages" => netbox_page(input),
        "netbox-comments" => netbox_comments(&text),
        "range-files" => range_file(&text),
        "provider-values" => provider_values(input),
        "offers" => offer(input),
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

/// What is found is found again when it is written out.
fn addresses(text: &str) {
    let found = scan::addresses(text);
    assert!(found.malformed.iter().all(|it| !it.is_empty() && text.contains(it)));
    for range in found.ranges {
        assert_eq!(range, range.trunc());
        if range.addr().is_ipv4() {
            assert_eq!(scan::addresses(&range.to_string()).ranges, [range]);
        }
    }
    assert!(scan::ranges(text).flatten().all(|range| range == range.trunc()));
}

fn terraform_state(text: &str) {
    if let Err(error) = state_file::parse(text) {
        assert!(!format!("{error:?}").contains(SECRET), "an error quotes the state");
    }
}

/// The input is a server's first page, and it gives no other.
fn netbox_page(input: &[u8]) {
    let page = async |offset| {
        let page = serde_json::from_slice(input).ok().filter(|_| offset == 0);
        page.ok_or_else(|| ErrorKind::Refused.error("no such page"))
    };
    let rows: Vec<Prefix> = futures::executor::block_on(pages::read_all(page)).unwrap_or_default();
    for row in rows {
        _ = (row.is_container(), row.vrf_names(), row.role_names(), row.export_tags().count());
        netbox_comments(row.comments.as_deref().unwrap_or_default());
    }
}

/// Whatever people have written, records that are put in come back, and a second export is idle.
fn netbox_comments(comments: &str) {
    let mut records = records_in(comments);
    records.push(Record::new(Kind::Pool, comments.into()));
    assert!(records.iter().all(|record| !record.description().contains('\n')));
    let written = with_records(comments, &records);
    assert_eq!(records_in(&written), records);
    assert_eq!(with_records(&written, &records), written);
}

fn range_file(text: &str) {
    match ranges::from_text(text) {
        Ok(listing) => assert!(listing.taken.iter().all(|it| it.cidr == it.cidr.trunc())),
        Err(invalid) => assert!(!invalid.cause.contains(SECRET), "a cause quotes the file"),
    }
}

/// A claim's configuration in msgpack, and after it any state that the claim has.
fn provider_values(input: &[u8]) {
    let decode = |bytes: &[u8]| {
        State::decode(Some(&DynamicValue { msgpack: bytes.into(), json: Vec::new() })).ok()?
    };
    let Some(config) = decode(input) else { return };
    let mut rest = input;
    let prior = rmpv::decode::read_value(&mut rest).ok().and_then(|_| decode(rest));
    plan_claim(prior.as_ref(), &config);
}

/// Terraform must be able to read a plan, and plans again at apply.
fn plan_claim(prior: Option<&State>, config: &State) {
    let planned = || State::encode(Some(&planning::plan(prior, config).ok()?), &OF_CLAIM);
    let Some(wire) = planned() else { return };
    assert!(planned().is_some_and(|again| again.msgpack == wire.msgpack), "the plans differ");
    let mut state = State::decode(Some(&wire)).ok().flatten().expect("a plan can be read");
    state.settle();
    _ = state.ranges();
}

/// The input is tried as a token, and as what is in one: hardly any mutation survives inflating.
fn offer(input: &[u8]) {
    _ = Offer::from_token(&String::from_utf8_lossy(input));
    let token = URL_SAFE_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec(input, 0));
    let Some(offer) = Offer::from_token(&token) else { return };
    let again = Offer::from_token(&offer.token()).expect("a token can be read");
    assert_eq!(outputs_of_claim(&again.entries), outputs_of_claim(&offer.entries));

    let arguments = json!({
        "name": "shop",
        "pool": "company",
        "prefix_length": 16,
        "zones": ["eu-west-1a"],
        "subnets": {"app": 20},
    });
    let mut config = State::default();
    config.set_arguments(arguments.as_object().expect("it is an object"));
    config.set("offer", token);
    plan_claim(None, &config);
}

#[test]
fn every_seed_holds() {
    let entries = |directory: &Path| std::fs::read_dir(directory).unwrap().map(Result::unwrap);
    for parser in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/seeds")) {
        for seed in entries(&parser.path()) {
            parse(parser.file_name().to_str().unwrap(), &std::fs::read(seed.path()).unwrap());
        }
    }
}
