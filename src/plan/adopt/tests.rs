//! Whatever is printed goes through the scope's parser and the planner.

use serde_json::{Value, json};

use crate::plan::ActionKind;
use crate::testing::{World, gcp_network, subnet, vnet, vpc, with};
use crate::view;

async fn printed(world: &World, scope: &str, network: &Value) -> String {
    let (engine, snapshot) = world.read(scope).await;
    view::adopt::toml(&engine.adopt(&snapshot, network["id"].as_str().unwrap()).unwrap())
}

/// Appends and applies the claims. Gives them, and `CLAIM NAME RANGES` for each entry.
async fn adopted(world: &World, scope: &str, network: &Value) -> (String, Vec<String>) {
    let claims = printed(world, scope, network).await;
    let scope = format!("{scope}{claims}");
    assert!(printed(world, &scope, network).await.contains("nothing to adopt"), "{claims}");
    let plan = world.apply(&scope).await;
    assert!(plan.blocked.is_empty(), "{:?}\n{claims}", plan.blocked);
    assert!(plan.actions.iter().all(|action| action.kind() == ActionKind::Record), "{claims}");
    assert!(printed(world, &scope, network).await.contains("nothing to adopt"), "{claims}");
    let ledger = world.read(&scope).await.0.ledger.load().await.unwrap();
    let entries = ledger.entries().map(|entry| {
        let name = entry.tags.get("Name").unwrap_or(&entry.name);
        let ranges = String::from_iter(entry.ranges.iter().map(|range| format!(" {range}")));
        format!("{} {name}{ranges}", entry.key.claim)
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort();
    (claims, entries)
}

fn prod(cidrs: &[&str]) -> Value {
    with(vpc("vpc-1", cidrs), json!({"tags": {"Name": "prod"}}))
}

fn zonal(id: &str, zone: char, cidrs: &[&str], tags: Value) -> Value {
    let fields = json!({"zone": format!("eu-central-1{zone}"), "tags": tags});
    with(subnet(&prod(&[]), id, cidrs), fields)
}

#[tokio::test]
async fn subnets_are_grouped_by_name_zone_and_owner() {
    let network = prod(&["10.0.0.0/16", "100.64.0.0/16", "2001:db8::/56"]);
    let web = |name: &str, owner: &str| json!({"Name": name, "hs/owner": owner});
    let subnets = [
        zonal("s1", 'a', &["10.0.0.0/24"], web("web-a", "shop")),
        zonal("s2", 'b', &["10.0.1.0/24"], web("web-b", "shop")),
        zonal("s3", 'c', &["10.0.2.0/24"], web("web-c", "data")),
        zonal("s4", 'a', &["10.0.3.0/24"], web("web-1a", "shop")),
        zonal("s5", 'a', &["10.0.4.0/24", "2001:db8::/64"], web("db-a", "data")),
        zonal("s6", 'a', &["100.64.0.0/18"], web("pods-a", "shop")),
    ];
    let world = World::new(std::slice::from_ref(&network), &subnets);
    let (claims, entries) = adopted(&world, "", &network).await;
    assert_eq!(
        entries,
        [
            "prod prod 10.0.0.0/16",
            "prod-100-64-0-0-16 prod-100-64-0-0-16 100.64.0.0/16",
            "prod-db db-a 10.0.4.0/24 2001:db8::/64",
            "prod-ipv6 prod-ipv6 2001:db8::/56",
            "prod-pods pods-a 100.64.0.0/18",
            "prod-web web-a 10.0.0.0/24",
            "prod-web web-b 10.0.1.0/24",
            "prod-web-2 web-c 10.0.2.0/24",
            "prod-web-3 web-1a 10.0.3.0/24",
        ]
    );
    assert!(claims.contains("[pools.prod-ranges]"), "{claims}");
}

#[tokio::test]
async fn odd_shared_and_missing_names_stay_text_and_are_kept() {
    let (network, odd) = (prod(&["10.0.0.0/16"]), " \"x\\\n[claims.evil]\u{9b}");
    let subnets = [
        zonal("s1", 'a', &["10.0.0.0/24"], json!({"Name": "app"})),
        zonal("s2", 'b', &["10.0.1.0/24"], json!({"Name": "app"})),
        zonal("s3", 'a', &["10.0.2.0/24"], json!({"Name": odd})),
        zonal("s4", 'a', &["10.0.3.0/24"], json!({})),
        zonal("s5", 'a', &["10.0.4.0/24"], json!({"Name": odd, "hs/claim": "other/app"})),
        zonal("s6", 'a', &["2001:db8::/64"], json!({})),
    ];
    let world = World::new(std::slice::from_ref(&network), &subnets);
    let (claims, entries) = adopted(&world, "", &network).await;
    assert_eq!(
        entries,
        [
            "prod prod 10.0.0.0/16".to_owned(),
            "prod-app app 10.0.0.0/24".to_owned(),
            "prod-app app 10.0.1.0/24".to_owned(),
            "prod-subnets prod-subnets-1a 10.0.3.0/24".to_owned(),
            format!("prod-x-claims-evil {odd} 10.0.2.0/24"),
        ]
    );
    for said in ["s4 has no name", "the marker of other/app", "s6 is left out"] {
        assert!(claims.contains(said), "{said}\n{claims}");
    }
}

#[tokio::test]
async fn a_range_that_cannot_be_recorded_leaves_its_subnets_to_name_the_network() {
    let network = prod(&["10.0.0.0/16"]);
    for (scope, other, why) in [
        ("", "10.0.128.0/17", "overlaps 10.0.128.0/17 of vpc-2"),
        ("[[external]]\nname = 'dc'\ncidrs = ['10.0.9.0/24']", "10.9.0.0/16", "external range dc"),
        ("[pools.p]\ncidrs = ['10.0.0.0/17']", "10.9.0.0/16", "only a part"),
        ("[pools.p]\ncidrs = ['10.0.0.0/8']\nreused = true", "10.9.0.0/16", "is reused"),
        ("[pools.p]\ncidrs = ['10.0.0.0/8']\nmin_prefix_length = 20", "10.9.0.0/16", "no /16"),
    ] {
        let subnets = [zonal("s1", 'a', &["10.0.0.0/24"], json!({"Name": "web-a"}))];
        let world = World::new(&[network.clone(), vpc("vpc-2", &[other])], &subnets);
        let (claims, entries) = adopted(&world, scope, &network).await;
        assert!(claims.contains(why) && claims.contains("network = \"vpc-1\""), "{claims}");
        assert_eq!(entries, ["prod-web web-a 10.0.0.0/24"]);
    }
}

#[tokio::test]
async fn a_range_is_drawn_from_the_innermost_pool() {
    let network = prod(&["10.0.0.0/16"]);
    let pools =
        "[pools.all]\ncidrs = ['10.0.0.0/8']\n[pools.eu]\nparent = 'all'\ncidrs = ['10.0.0.0/12']";
    let world = World::new(std::slice::from_ref(&network), &[]);
    let (claims, _) = adopted(&world, pools, &network).await;
    assert!(claims.contains("pool = \"eu\"") && !claims.contains("[pools."), "{claims}");
}

#[tokio::test]
async fn google_cloud_and_azure() {
    let (shared, hub) = (gcp_network("shared"), vnet("hub", &["10.5.0.0/16", "fd00::/48"]));
    let pods = json!({"secondary_ranges": [{"name": "pods", "cidr": "10.4.8.0/22"}]});
    let subnets = [
        with(subnet(&shared, "gke", &["10.4.0.0/24", "10.4.8.0/22", "fd20::/64"]), pods),
        subnet(&hub, "app_1", &["10.5.0.0/24", "fd00::/64"]),
        subnet(&hub, "two", &["10.5.1.0/24", "10.5.2.0/24"]),
        subnet(&hub, "azurebastionsubnet", &["10.5.3.0/27"]),
    ];
    let networks = [shared.clone(), hub.clone()];
    let (_, entries) = adopted(&World::new(&networks, &subnets), "", &shared).await;
    assert_eq!(entries, ["shared-gke gke 10.4.0.0/24 10.4.8.0/22"]);
    let (claims, entries) = adopted(&World::new(&networks, &subnets), "", &hub).await;
    assert_eq!(
        entries,
        [
            "hub hub 10.5.0.0/16",
            "hub-app-1 app_1 10.5.0.0/24 fd00::/64",
            "hub-ipv6 hub-ipv6 fd00::/48"
        ]
    );
    assert!(
        claims.contains("also has 10.5.2.0/24") && claims.contains("refuses a /27"),
        "{claims}"
    );
}
