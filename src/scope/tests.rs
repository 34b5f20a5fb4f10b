use std::path::Path;

use subnetctl_core::Provider;

use super::{Scope, Size, globs};
use crate::support::error::Error;

fn parse(text: &str) -> Result<Scope, Error> {
    Scope::parse(Path::new("subnetctl.toml"), text.into())
}

#[test]
fn what_people_type_works_where_it_has_one_meaning() {
    let text = "name = 'acme'\r\n[[aws.accounts]]\r\nid = 111111111111\r\n[[aws.accounts]]\r\nid = \
         '0222-2222-2222'\r\n[azure]\r\nregions = 'West Europe'\r\n[azure.subscriptions]\r\nid = \
         '5B3C2A10-0000-4000-8000-00000000A2E1'\r\n[claims.a]\r\nnetwork = \
         '/Subscriptions/AB/x'\r\nprefix_length = '/24'\r\ntags = { a = true, b = 42, c = 1.50 }";
    let scope = parse(text).unwrap();
    let ids: Vec<_> =
        scope.clouds.iter().flat_map(|cloud| &cloud.accounts).map(|account| &account.id).collect();
    assert_eq!(ids, ["111111111111", "022222222222", "5b3c2a10-0000-4000-8000-00000000a2e1"]);
    assert_eq!(scope.cloud(Provider::Azure).accounts[0].regions, Some(vec!["westeurope".into()]));
    let claim = &scope.claims["a"];
    assert_eq!(
        (claim.existing_network(), &claim.size),
        (Some("/subscriptions/ab/x"), &Size::PrefixLength(24))
    );
    assert_eq!(Vec::from_iter(claim.labels.tags.values()), ["true", "42", "1.50"]);
}

#[test]
fn a_scope_file_cannot_steer_credentials() {
    for text in [
        "[aws]\nregions = 'example.com/x-1'",
        "[aws]\nendpoint = 'http://example.com'",
        "ledger = 'https://example.com/ledger.json'",
        "ledger = 's3://user@example.com:1/ledger.json'",
        "[[gcp.projects]]\nid = 'a/../b'",
        "[[aws.accounts]]\nid = 111111111111\nexternal_id_env = 'AWS_SECRET_ACCESS_KEY'",
        "[serve]\nsqs_queue_url = 'https://sqs.eu-west-1.amazonaws.com.example.com/1/q'",
        "[serve]\nsqs_queue_url = 'https://sqs.s3.amazonaws.com/1/q'",
        "[serve]\nazure_queue_url = 'https://a.queue.core.windows.net@example.com/q'",
        "[[imports]]\nresource = 'a'\ntags = { 'hs/claim' = 'acme/web' }",
        "[aws]\ntag_keys.owner = 'hs/managed-by'",
    ] {
        assert!(matches!(parse(text), Err(Error::Scope(_))), "{text}");
    }
}

#[test]
fn absurd_nesting_is_an_error() {
    for text in [format!("a = {}", "[".repeat(100_000)), format!("{}a = 1", "a.".repeat(100_000))] {
        assert!(matches!(parse(&text), Err(Error::Scope(_))));
    }
}

#[test]
fn every_toml_block_of_the_manual_is_a_scope_file() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(directory.path().join("teams/payments")).unwrap();
    for file in ["teams/payments.toml", "teams/payments/claims.toml", "imports.toml"] {
        std::fs::write(directory.path().join(file), "").unwrap();
    }
    for (page, text) in crate::testing::manual() {
        let mut first = String::new();
        for block in text.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let top = block.split("\n[").next().filter(|top| !top.starts_with('['));
            let is_named =
                top.is_some_and(|top| top.lines().any(|line| line.starts_with("name =")));
            let text =
                if is_named { block.to_owned() } else { format!("name = \"acme\"\n{block}") };
            // A block stands alone, or goes on from the page's first.
            let parse = |text| Scope::parse(&directory.path().join("subnetctl.toml"), text);
            if first.is_empty() {
                first.clone_from(&text);
            }
            if let Err(error) = parse(text).or_else(|_| parse(format!("{first}{block}"))) {
                panic!("{}: {error}\n{block}", page.display());
            }
        }
    }
}

#[test]
fn a_semicolon_in_a_value_is_not_taken_for_the_start_of_a_hint() {
    let error = parse("[pools.a]\ncidrs = 'first; second'").unwrap_err().to_string();
    assert!(error.contains("`first; second` is not an address range"), "{error}");
}

#[test]
fn only_a_file_can_mirror_the_clouds() {
    let entry = "[[external]]\nname = 'ipam'\nmirrors_clouds = true\n";
    assert!(parse(&format!("{entry}file = 'ipam.csv'")).unwrap().externals[0].mirrors_clouds);
    let error = parse(&format!("{entry}cidrs = '10.0.0.0/8'")).unwrap_err().to_string();
    assert!(error.contains("subnetctl.toml:3: `mirrors_clouds` is about"), "{error}");
}

#[test]
fn a_mistake_in_a_lease_is_reported_once() {
    let text = "name = 'acme'\n[leases.a]\nnetwork = 'n'\nhosts = 9\nttl = '1d'\nmode = 'x'";
    let error = parse(text).unwrap_err().to_string();
    assert_eq!(error.matches("`mode`").count(), 1, "{error}");
}

#[cfg(unix)]
#[test]
fn a_glob_skips_hidden_files_and_loops_but_not_broken_links() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for file in ["a.toml", ".b.toml", "c/d.toml", "c/e.txt", "c/.f/g.toml", ".h/i.toml"] {
        std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        std::fs::write(root.join(file), "").unwrap();
    }
    for (target, link) in [("..", "c/loop"), ("gone", "c/broken.toml"), ("gone", "c/broken.txt")] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    for (glob, expected) in [
        ("*.toml", &["a.toml"][..]),
        ("**/*.toml", &["a.toml", "c/broken.toml", "c/d.toml"]),
        ("*/.f/*", &["c/.f/g.toml"]),
        ("none/*", &[]),
    ] {
        let mut found = globs::matching(root, glob).unwrap();
        found.sort();
        assert_eq!(found, Vec::from_iter(expected.iter().map(|it| root.join(it))), "{glob}");
    }
    let relative = globs::matching(Path::new("."), "src/scope/test?.rs").unwrap();
    assert_eq!(relative, [Path::new("./src/scope/tests.rs")]);
}

#[test]
fn pools_nest_only_so_deep() {
    let pool = |at: usize| format!("[pools.p{}]\nparent = 'p{at}'\ncidrs = '10.0.0.0/8'\n", at + 1);
    let chain = |depth| {
        format!("[pools.p0]\ncidrs = '10.0.0.0/8'\n{}", String::from_iter((0..depth).map(pool)))
    };
    assert_eq!(parse(&chain(64)).unwrap().pools.len(), 65);
    let error = parse(&chain(65)).unwrap_err().to_string();
    assert!(error.contains("`p65` has more than 64 ancestors"), "{error}");
}
