use std::fs;
use std::path::Path;

use super::{Listed, weakenings};
use crate::scope::{Base, Scope};

const ACCOUNT: &str = "[[aws.accounts]]\nid = '111111111111'\n";
const ORGANIZATION: &str = "[aws.organization]\nrole_name = 'read'\n";
const OFFICE: &str = "[[external]]\nname = 'office'\n";
const POOL: &str = "[pools.a]\ncidrs = ['10.0.0.0/12']\n";
const CHILD: &str = "[pools.b]\nparent = 'a'\ncidrs = ['10.0.0.0/14']\n";
const INCLUDE: &str = "[[include]]\noptional = true\nfiles = 'teams/*.toml'\n";
const IGNORE: &str = "[[checks.ignore]]\nrule = 'cidr_overlap'\nreason = 'agreed'\n";
const APPLY: &str = "[auto_import]\nmode = 'apply'\n";

fn compare(before: &str, after: &str, listed: &Listed) -> String {
    let base = Base::parse(Path::new("old/subnetctl.toml"), format!("name = 'acme'\n{before}"));
    let scope = Scope::parse(Path::new("new/subnetctl.toml"), format!("name = 'acme'\n{after}"));
    let found = weakenings(&base, &scope.unwrap(), listed);
    Vec::from_iter(found.iter().map(|it| format!("{}: {}", it.subject, it.message))).join("\n")
}

/// Each version is `common` and its own text. The change weakens one thing, and its reverse none.
#[track_caller]
fn weakens(common: &str, before: &str, after: &str, expected: &str) {
    let (before, after) = (format!("{common}{before}"), format!("{common}{after}"));
    let found = compare(&before, &after, &Listed::new());
    assert!(found.contains(expected) && found.lines().count() == 1, "{found}");
    assert_eq!(compare(&after, &before, &Listed::new()), "");
    assert_eq!(compare(&after, &after, &Listed::new()), "");
}

#[test]
fn accounts() {
    weakens("", ACCOUNT, "", "aws: the account 111111111111 is removed");
    weakens(ACCOUNT, "", "writable = true", "the account 111111111111 is made writable");
    weakens(ACCOUNT, "", "regions = 'eu-west-1'", "in regions other than eu-west-1");
    weakens(ACCOUNT, "regions = ['eu-west-1', 'us-east-1']", "regions = 'eu-west-1'", "us-east-1");
    weakens("", ORGANIZATION, "", "the organization is removed");
    weakens(ORGANIZATION, "", "write_role_name = 'write'", "the organization is made writable");
    weakens(ORGANIZATION, "", "exclude = '111111111111'", "111111111111 is excluded");
    weakens(ORGANIZATION, "", "units = 'ou-1'", "in units other than ou-1");
    weakens(ORGANIZATION, ACCOUNT, "", "is read only if the organization has it");
    weakens("[gcp.organization]\nid = 1\n", "", "folders = 2", "in folders other than folders/2");
    weakens("[aws]\n", "select = { a = 'b' }", "", "no longer asks for a=b");
}

#[test]
fn externals() {
    let (wide, narrow) = ("cidrs = '10.0.0.0/15'\n", "cidrs = '10.0.0.0/16'\n");
    let office = format!("{OFFICE}{narrow}");
    weakens("", &office, "", "office is removed, so a claim can be given 10.0.0.0/16");
    weakens(OFFICE, wide, narrow, "office has lost ranges, so a claim can be given 10.1.0.0/16");
    weakens(&office, "connected = true", "", "office is no longer `connected`");
    weakens(&office, "", "account = '111111111111'", "office stands in for 111111111111");
    weakens(&office, "", "gateway = 'tgw-1'", "office stands in for the routes of tgw-1");
    weakens("", "", &format!("{OFFICE}gateway = 'tgw-1'"), "stands in for the routes of tgw-1");

    let in_a_file = format!("{OFFICE}file = 'dc.csv'\n");
    weakens("", &in_a_file, "", "a claim can be given the ranges in dc.csv");
    weakens(&in_a_file, "connected = true", "connected = false", "no longer `connected`");
    weakens(&in_a_file, "", "mirrors_clouds = true", "office now has `mirrors_clouds`");

    let renamed_and_split = "[[external]]\nname = 'hq'\ncidrs = ['10.0.0.0/17', '10.0.128.0/17']";
    assert_eq!(compare(&office, renamed_and_split, &Listed::new()), "");
}

#[test]
fn a_file_is_compared_where_both_versions_have_it() {
    let scope = format!("{OFFICE}file = 'dc.csv'");
    let ranges = |texts: &[&str]| Vec::from_iter(texts.iter().map(|it| it.parse().unwrap()));
    let mut listed = Listed::new();
    listed.insert("old/dc.csv".into(), ranges(&["10.0.0.0/16", "10.9.0.0/16"]));
    assert_eq!(compare(&scope, &scope, &listed), "");
    listed.insert("new/dc.csv".into(), ranges(&["10.0.0.0/16"]));
    assert!(compare(&scope, &scope, &listed).ends_with("a claim can be given 10.9.0.0/16"));
}

#[test]
fn pools() {
    weakens("", "", POOL, "pools.a: it now also gives out 10.0.0.0/12");
    weakens("[pools.a]\n", "cidrs = '10.0.0.0/12'", "cidrs = '10.0.0.0/11'", "out 10.16.0.0/12");
    weakens(POOL, CHILD, "", "pools.a: it now also gives out 10.0.0.0/14");
    weakens(POOL, "", "reused = true", "it is made `reused`");
    weakens(POOL, "min_prefix_length = 16", "min_prefix_length = 14", "more than a /16");
    weakens(POOL, "max_prefix_length = 24", "", "less than a /24");
    weakens(POOL, "", "quarantine = '1h'", "its quarantine is reduced from 7d to 1h");
    weakens("", POOL, &format!("quarantine = '1d'\n{POOL}"), "quarantine: it is reduced");
    assert_eq!(compare(POOL, &POOL.replace("pools.a", "pools.z"), &Listed::new()), "");
}

#[test]
fn includes() {
    let limited = format!("{INCLUDE}accounts = 'a'\n");
    weakens("", "", &limited, "teams/*.toml is added, and may touch the account a, any network");
    weakens(INCLUDE, "accounts = 'a'", "accounts = ['a', 'b']", "may now touch the account b");
    weakens(INCLUDE, "accounts = 'a'", "accounts = 'all'", "may now touch any account");
    weakens(&limited, "owners = 'web'", "", "may now touch any owner");
    weakens("", &limited.replace('*', "web"), &limited, "teams/*.toml is added");
}

#[test]
fn policies() {
    weakens("", "", IGNORE, "checks: cidr_overlap is now ignored");
    weakens(IGNORE, "range = '10.0.0.0/16'", "range = '10.0.0.0/8'", "ignored in 10.0.0.0/8");
    weakens(IGNORE, "expires = 2030-01-01", "expires = 2031-01-01", "until 2031-01-01");
    weakens("[checks]\n", "", "pool_nearly_full = 0.9", "raised from 80% to 90%");
    weakens("[checks]\n", "reused_ranges = []", "", "set aside in 100.64.0.0/10");
    weakens("", "[auto_import]", APPLY, "auto_import: it is turned on");
    weakens(APPLY, "", "skip_terraform = false", "no longer skips what Terraform manages");
    weakens(APPLY, "[[auto_import.skip]]\ntag_key = 'keep'", "", "with tag_key = \"keep\"");
    weakens("[triage]\n", "protect_tags = 'env'", "protect_tags = { env = 'prod' }", "has env=*");
    weakens("[triage]\n", "protect_names = 'prod-*'", "", "`protect_names` no longer has prod-*");
    weakens("[triage]\n", "", "min_age = '90m'", "`min_age` is reduced from 1d to 1h 30m");
    weakens("[triage]\n", "", "ephemeral_patterns = '.*'", "throw-away if it matches .*");
    assert_eq!(compare("", "[auto_import]\nmode = 'dry-run'", &Listed::new()), "");
}

#[test]
fn the_ledger_is_compared_as_it_is_written() {
    assert_eq!(compare("", "ledger = './subnetctl.ledger.json'", &Listed::new()), "");
    assert!(
        compare("", "ledger = 'other.json'", &Listed::new()).starts_with("ledger: it is other")
    );
}

#[test]
fn a_sandbox_is_reported_in_a_scope_without_a_name() {
    let base = Base::parse(Path::new("old/subnetctl.toml"), String::new());
    let scope = Scope::parse(Path::new("subnetctl.toml"), "sandbox = 'empty.json'".into());
    let found = weakenings(&base, &scope.unwrap(), &Listed::new());
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.subject.to_string())), ["sandbox"]);
}

#[test]
fn a_base_needs_none_of_its_files() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("base.toml");
    let text = "name = 'acme'\nsandbox = 'estate.json'\n[[include]]\nfiles = 'teams/*.toml'\n\
                accounts = 'all'\n[claims.a]\nnetwork = 'claims.of-a-team'\nprefix_length = 24";
    fs::write(&path, text).unwrap();
    let base = Base::load(&path).unwrap();
    assert!(!base.has_errors);
    assert_eq!(base.scope.unwrap().includes[0].files, ["teams/*.toml"]);
}

#[test]
fn a_base_with_errors_is_compared_as_far_as_it_can_be() {
    let found = compare(&format!("misspelt = 1\n{ACCOUNT}"), "", &Listed::new());
    assert!(found.starts_with("base: ") && found.contains("111111111111 is removed"), "{found}");
    assert!(compare("= not toml", "", &Listed::new()).starts_with("base: "));
}

#[test]
fn a_shorter_quarantine_of_leases_is_reported() {
    let terms = "[pools.p]\ncidrs = '10.0.0.0/16'\n[leases.l]\npool = 'p'\nprefix_length = 24\nttl = '1d'\n";
    let found = compare(terms, &format!("{terms}quarantine = '1h'"), &Listed::new());
    assert!(found.contains("leases.l: its quarantine is reduced from 7d to 1h"), "{found}");
}
