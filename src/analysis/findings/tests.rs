use jiff::Timestamp;
use serde_json::{Value, json};
use subnetctl_core::{Occupancy, Provider, Target};

use super::capacity::free_prefixes;
use super::{Inputs, Occupancies, Report, SetAside, check};
use crate::inventory::{OutsideRange, Source};
use crate::space::Space;
use crate::storage::UsageHistory;
use crate::testing::{ACCOUNT, SUBSCRIPTION, World, gcp_network, subnet, vnet, vpc, with};

async fn report(
    networks: &[Value],
    subnets: &[Value],
    history: &UsageHistory,
    occupancies: &Occupancies,
) -> Report {
    let (engine, snapshot) = World::new(networks, subnets).read("required_tags = []").await;
    let now = "2027-01-10T00:00:00Z".parse().unwrap();
    check(Inputs {
        scope: &engine.scope,
        inventory: &snapshot.inventory,
        space: &Space::new(&snapshot),
        history,
        occupancies,
        now,
    })
}

async fn overlaps(networks: &[Value]) -> (Vec<String>, SetAside) {
    let report = report(networks, &[], &UsageHistory::default(), &Occupancies::new()).await;
    (
        report
            .findings
            .iter()
            .map(|it| format!("{:?} {}", it.severity, it.resource_ids.join(" ")))
            .collect(),
        report.set_aside,
    )
}

fn many(count: usize, range: &str, fields: Value) -> Vec<Value> {
    (0..count).map(|number| with(vpc(&format!("{number}"), &[range]), fields.clone())).collect()
}

#[tokio::test]
async fn a_reused_range_is_set_aside_unless_the_networks_are_peered() {
    let a = vpc("a", &["10.1.0.0/16", "100.64.0.0/16"]);
    let aside = SetAside { default_networks: 0, reused_ranges: 1 };
    assert_eq!(
        overlaps(&[a.clone(), vpc("b", &["10.2.0.0/16", "100.64.0.0/16"])]).await,
        (vec![], aside)
    );
    assert_eq!(
        overlaps(&[a.clone(), vpc("b", &["10.1.0.0/16", "100.64.0.0/16"])]).await.0,
        ["Warning a b"]
    );
    assert_eq!(
        overlaps(&[a, with(vpc("b", &["100.64.0.0/16"]), json!({"peers": ["a"]}))]).await.0,
        ["Error a b"]
    );
}

#[tokio::test]
async fn default_networks_are_counted_and_a_group_is_one_finding() {
    let defaults = overlaps(&many(17, "172.31.0.0/16", json!({"is_default": true}))).await;
    assert_eq!(defaults, (vec![], SetAside { default_networks: 17, reused_ranges: 0 }));
    assert_eq!(overlaps(&many(2, "172.31.0.0/16", json!({}))).await.0, ["Warning 0 1"]);
    assert_eq!(overlaps(&many(5, "10.0.0.0/16", json!({}))).await.0, ["Warning 0 1 2 3 4"]);
}

#[tokio::test]
async fn only_networks_that_overlap_each_other_on_one_gateway_are_an_error() {
    let attached = |id, range| with(vpc(id, &[range]), json!({"peers": ["tgw-1"]}));
    assert_eq!(
        overlaps(&[attached("a", "10.0.0.0/16"), attached("b", "10.0.1.0/24")]).await.0,
        ["Error a b"]
    );
    let apart =
        [vpc("a", &["10.0.0.0/16"]), attached("b", "10.0.1.0/24"), attached("c", "10.0.2.0/24")];
    assert_eq!(overlaps(&apart).await.0, ["Warning a b c"]);
}

async fn capacity(available: u64, history: &UsageHistory, occupancy: Option<Occupancy>) -> Report {
    let network = vpc("vpc-1", &["10.0.0.0/16"]);
    let subnet =
        with(subnet(&network, "subnet-1", &["10.0.0.0/24"]), json!({"available_ips": available}));
    report(
        &[network],
        &[subnet],
        history,
        &occupancy.map(|it| ("subnet-1".into(), Ok(it))).into_iter().collect(),
    )
    .await
}

fn rules(report: &Report) -> Vec<&str> {
    report.findings.iter().map(|finding| finding.rule).collect()
}

#[tokio::test]
async fn scattered_addresses_leave_no_free_prefix() {
    let range = "10.0.0.0/24".parse().unwrap();
    let scattered = Occupancy {
        addresses: (0..14).map(|at| [10, 0, 0, 21 + 16 * at].into()).collect(),
        ..Occupancy::default()
    };
    assert_eq!(
        (free_prefixes(range, &Occupancy::default()), free_prefixes(range, &scattered)),
        (14, 0)
    );
    assert_eq!(
        rules(&capacity(237, &UsageHistory::default(), Some(scattered)).await),
        ["no_free_prefix"]
    );
}

#[tokio::test]
async fn a_subnet_that_is_kept_for_prefixes_is_not_exhausted() {
    let kept = Occupancy {
        prefix_reservations: vec!["10.0.0.0/24".parse().unwrap()],
        ..Occupancy::default()
    };
    assert_eq!(rules(&capacity(0, &UsageHistory::default(), None).await), ["subnet_full"]);
    assert_eq!(
        rules(&capacity(0, &UsageHistory::default(), Some(kept)).await),
        ["subnet_reserved"]
    );
}

#[tokio::test]
async fn a_forecast_needs_enough_history() {
    let today = "2027-01-10T00:00:00Z".parse::<Timestamp>().unwrap().as_second();
    let history = |days: i64| {
        let mut history = UsageHistory::default();
        history.subnets.insert(
            "subnet-1".into(),
            (0..days).rev().map(|ago| (today - ago * 86_400, 100 + 10 * ago as u64)).collect(),
        );
        history
    };
    assert!(capacity(100, &history(2), None).await.findings.is_empty());
    let forecast = capacity(100, &history(4), None).await;
    assert!(forecast.findings[0].message.contains("runs out around 2027-01-20"), "{forecast:?}");
}

/// The routes of a transit gateway.
pub(super) fn learned(gateway: &str, ranges: &[&str]) -> Source {
    let range = |text: &&str| OutsideRange { cidr: text.parse().unwrap(), description: None };
    Source {
        name: gateway.into(),
        ranges: ranges.iter().map(range).collect(),
        connected: Some(true),
        is_learned: true,
        reached_from: vec![gateway.into()],
        ..Source::default()
    }
}

/// The severity and message of each finding about a network with 10.1.0.0/16.
async fn beside(scope: &str, routes: &[Source]) -> Vec<String> {
    findings_in(&World::new(&[vpc("a", &["10.1.0.0/16"])], &[]), scope, routes).await
}

async fn findings_in(world: &World, scope: &str, routes: &[Source]) -> Vec<String> {
    let (engine, snapshot) = world.read_with(scope, routes).await;
    let report = engine.findings(&snapshot, &Occupancies::new());
    report.unwrap().findings.iter().map(|it| format!("{:?}: {}", it.severity, it.message)).collect()
}

#[tokio::test]
async fn an_overlap_with_an_external_says_what_is_known_of_the_connection() {
    for (key, severity, connection) in [
        ("connected = true", "Error", "dc is connected"),
        ("connected = false", "Warning", "they are not connected"),
        ("", "Warning", "whether they are connected is unknown"),
    ] {
        let scope = format!("[[external]]\nname = 'dc'\ncidrs = '10.1.0.0/20'\n{key}");
        assert_eq!(
            beside(&scope, &[]).await,
            [format!("{severity}: a, the external range dc overlap in 10.1.0.0/20; {connection}")]
        );
    }
}

#[tokio::test]
async fn a_learned_route_is_an_error_unless_it_is_a_summary() {
    for (range, errors) in [("10.1.4.0/22", 1), ("10.1.0.0/16", 1), ("10.0.0.0/8", 0)] {
        let found = beside("", &[learned("tgw-1", &[range])]).await;
        assert!(
            found.len() == errors && found.iter().all(|it| it.starts_with("Error")),
            "{found:?}"
        );
    }
}

/// A VPC on tgw-1 with 10.0.0.0/16, and the Google network `shared` with 10.1.0.0/24.
pub(super) fn two_clouds() -> World {
    let (aws, gcp) = (vpc("a", &["10.0.0.0/16"]), gcp_network("shared"));
    let subnets = [subnet(&gcp, "gke", &["10.1.0.0/24"])];
    World::new(&[with(aws, json!({"peers": ["tgw-1"]})), gcp], &subnets)
}

pub(super) fn learned_by_aws(range: &str) -> Source {
    let target = Some(Target::holding(Provider::Aws, ACCOUNT, "eu-central-1"));
    Source { target, ..learned("tgw-1", &[range]) }
}

pub(super) fn learned_by_google(range: &str) -> Source {
    Source {
        target: Some(Target::holding(Provider::Gcp, "acme", "")),
        reached_from: vec!["projects/acme/global/networks/shared".into()],
        ..learned("router", &[range])
    }
}

async fn severities(world: &World, routes: &[Source]) -> String {
    let found = findings_in(world, "required_tags = []", routes).await;
    Vec::from_iter(found.iter().map(|it| it.split(':').next().unwrap())).join(" ")
}

#[tokio::test]
async fn a_route_that_may_lead_to_the_network_itself_is_no_error() {
    let (aws, google) = (learned_by_aws, learned_by_google);
    for (routes, expected) in [
        (vec![aws("10.1.0.0/24"), google("10.0.0.0/16")], ""),
        (vec![aws("10.1.0.0/24")], "Warning"),
        (vec![aws("10.1.0.0/24"), google("10.0.0.0/8")], "Warning"),
        (vec![aws("10.1.0.0/16")], ""),
        (vec![google("10.1.0.0/24")], "Error"),
        (vec![aws("10.0.0.0/16"), google("10.0.0.0/16")], "Error"),
        // No subnet of the VPC is there.
        (vec![aws("10.1.0.0/24"), google("10.0.4.0/22")], "Error"),
    ] {
        assert_eq!(severities(&two_clouds(), &routes).await, expected, "{routes:?}");
    }
}

#[tokio::test]
async fn a_site_is_a_network_s_own_if_no_other_could_have_it() {
    let site = [Source {
        target: Some(Target::holding(Provider::Azure, SUBSCRIPTION, "")),
        reached_from: Vec::new(),
        ..learned("site", &["10.2.0.0/16"])
    }];
    let networks = [vnet("a", &["10.2.0.0/16"]), vnet("b", &["10.3.0.0/16"])];
    assert_eq!(severities(&World::new(&networks[..1], &[]), &site).await, "Error");
    assert_eq!(severities(&World::new(&networks, &[]), &site).await, "Warning");
}

#[tokio::test]
async fn sources_that_overlap_only_each_other_are_no_finding() {
    let ignore = "[[checks.ignore]]\nrule = 'cidr_overlap'\nresource = 'a'\nreason = 'agreed'";
    let routes = ["tgw-1", "tgw-2"].map(|id| learned(id, &["10.1.4.0/22", "10.9.0.0/16"]));
    assert_eq!(beside(ignore, &routes).await, [""; 0]);
}

#[tokio::test]
async fn a_source_that_cannot_be_read_is_a_finding() {
    let failed = |id| Source { failure: Some("it timed out".into()), ..learned(id, &[]) };
    assert_eq!(
        beside("", &[failed("tgw-1"), failed("tgw-2")]).await,
        ["Error: tgw-1, tgw-2 could not be read: it timed out"]
    );
}

#[tokio::test]
async fn a_pool_is_judged_without_its_children() {
    let parent = "[pools.all]\ncidrs = '10.0.0.0/15'\n";
    let child = |range: &str| format!("{parent}[pools.eu]\nparent = 'all'\ncidrs = '{range}'");
    assert_eq!(beside(parent, &[]).await, [""; 0]);
    assert_eq!(
        beside(&format!("{parent}[checks]\npool_nearly_full = 0.5"), &[]).await,
        ["Warning: the pool all is 50% full; the largest free block is 10.0.0.0/16"]
    );
    assert_eq!(beside(&child("10.0.0.0/15"), &[]).await, [""; 0]);
    assert_eq!(
        beside(&child("10.1.0.0/16"), &[]).await,
        ["Warning: the pool eu is 100% full; nothing is free"]
    );
}
