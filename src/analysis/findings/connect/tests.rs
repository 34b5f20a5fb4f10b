use serde_json::{Value, json};

use super::connect;
use crate::analysis::findings::tests::{learned, learned_by_aws, learned_by_google, two_clouds};
use crate::inventory::Source;
use crate::space::Space;
use crate::support::text;
use crate::testing::{SUBSCRIPTION, World, gcp_network, subnet, vnet, vpc, with};

fn linked(id: &str, range: &str, peers: &[&str]) -> Value {
    with(vpc(id, &[range]), json!({"peers": peers}))
}

/// A line for each collision, then one for each thing that is unknown.
async fn ask(world: &World, scope: &str, routes: &[Source], ends: [&str; 2]) -> Vec<String> {
    let (_, snapshot) = world.read_with(scope, routes).await;
    let answer = connect(&Space::new(&snapshot), ends[0], ends[1]).unwrap();
    let collisions = answer.collisions.iter();
    let collisions =
        collisions.map(|it| format!("{} {} {}", it.a.id, it.b.id, text::join(&it.ranges)));
    collisions.chain(answer.unknown.iter().cloned()).collect()
}

async fn among(networks: &[Value], ends: [&str; 2]) -> Vec<String> {
    ask(&World::new(networks, &[]), "", &[], ends).await
}

#[tokio::test]
async fn a_hub_leads_to_its_spokes_and_a_peering_leads_one_step() {
    let networks = [
        linked("new", "10.1.0.0/16", &["its-peer"]),
        linked("its-peer", "10.2.0.0/16", &["too-far"]),
        linked("too-far", "10.3.0.0/16", &[]),
        linked("a", "10.2.8.0/24", &["tgw-1"]),
        linked("b", "10.3.0.0/16", &["tgw-1"]),
        linked("elsewhere", "10.1.0.0/16", &["tgw-2"]),
    ];
    assert_eq!(among(&networks, ["new", "tgw-1"]).await, ["its-peer a 10.2.8.0/24"]);
    assert_eq!(among(&networks, ["b", "new"]).await, ["a its-peer 10.2.8.0/24"]);
    assert_eq!(among(&networks, ["tgw-1", "tgw-2"]).await, [""; 0]);
}

#[tokio::test]
async fn what_both_reach_is_no_collision() {
    let networks = [
        linked("a", "10.1.0.0/16", &["tgw-1"]),
        linked("b", "10.2.0.0/16", &["tgw-1"]),
        linked("twin", "10.1.0.0/16", &["tgw-1"]),
    ];
    assert_eq!(among(&networks, ["a", "b"]).await, [""; 0]);
    assert_eq!(among(&networks, ["a", "twin"]).await, ["a twin 10.1.0.0/16"]);
}

#[tokio::test]
async fn a_peer_outside_the_scope_counts_or_is_unknown() {
    let (a, b) = (linked("a", "10.1.0.0/16", &["far"]), vpc("b", &["10.2.0.0/16"]));
    let seen = with(a.clone(), json!({"peer_ranges": {"far": ["10.2.0.0/20"]}}));
    assert_eq!(among(&[seen, b.clone()], ["a", "b"]).await, ["far b 10.2.0.0/20"]);
    assert_eq!(
        among(&[a.clone(), b.clone()], ["a", "b"]).await,
        ["the ranges of the peer far are unknown"]
    );
    assert_eq!(
        among(&[with(a, json!({"peers": null})), b], ["a", "b"]).await,
        ["the peers of a could not be read, and could hold any range"]
    );
}

#[tokio::test]
async fn a_learned_route_collides_unless_it_is_a_summary_or_out_of_reach() {
    let world = World::new(&[vpc("new", &["10.1.0.0/16"])], &[]);
    for (range, gateway, expected) in [
        ("10.1.4.0/22", "tgw-1", vec!["new tgw-1 10.1.4.0/22"]),
        ("10.1.0.0/16", "tgw-1", vec!["new tgw-1 10.1.0.0/16"]),
        ("10.0.0.0/8", "tgw-1", vec![]),
        ("10.1.4.0/22", "tgw-2", vec![]),
    ] {
        let routes = [learned(gateway, &[range]), learned("tgw-1", &["192.168.0.0/24"])];
        assert_eq!(ask(&world, "", &routes, ["new", "tgw-1"]).await, expected, "{range}");
    }
    let both = [learned("tgw-1", &["10.9.0.0/16"]), learned("tgw-2", &["10.9.0.0/16"])];
    let unknown = ask(&world, "", &both, ["tgw-1", "tgw-2"]).await;
    assert!(unknown[0].ends_with("whether that is one place is unknown"), "{unknown:?}");
}

#[tokio::test]
async fn an_external_collides_if_it_is_connected_or_named() {
    let world =
        World::new(&[vpc("new", &["10.1.0.0/16"]), linked("a", "10.2.0.0/16", &["tgw-1"])], &[]);
    let office = |key: &str| format!("[[external]]\nname = 'dc'\ncidrs = '10.1.0.0/20'\n{key}");
    let (connected, apart) = (office("connected = true"), office("connected = false"));
    assert_eq!(ask(&world, &connected, &[], ["new", "tgw-1"]).await, ["new dc 10.1.0.0/20"]);
    assert_eq!(ask(&world, &apart, &[], ["new", "tgw-1"]).await, [""; 0]);
    assert_eq!(ask(&world, &apart, &[], ["dc", "new"]).await, ["dc new 10.1.0.0/20"]);
    assert_eq!(
        ask(&world, &office(""), &[], ["new", "tgw-1"]).await,
        ["the external range dc overlaps new in 10.1.0.0/20, and whether the other side reaches \
          it is unknown"]
    );
    let its_route = [learned("tgw-1", &["10.1.0.0/20"])];
    assert_eq!(ask(&world, &connected, &its_route, ["a", "tgw-1"]).await, [""; 0]);
}

#[tokio::test]
async fn a_reused_range_stops_only_a_peering() {
    let networks = [vpc("new", &["100.64.0.0/16"]), linked("a", "100.64.0.0/16", &["tgw-1"])];
    assert_eq!(among(&networks, ["new", "tgw-1"]).await, [""; 0]);
    assert_eq!(among(&networks, ["new", "a"]).await, ["new a 100.64.0.0/16"]);
}

#[tokio::test]
async fn what_a_network_has_set_aside_collides_too() {
    let shared = with(gcp_network("shared"), json!({"reserved_ranges": ["10.8.0.0/20"]}));
    let found = among(&[shared, vpc("new", &["10.8.0.0/16"])], ["new", "shared"]).await;
    assert_eq!(found, ["new projects/acme/global/networks/shared 10.8.0.0/20"]);
}

#[tokio::test]
async fn a_google_hub_does_not_bring_a_spoke_its_own_ranges() {
    let hub = "projects/acme/locations/global/hubs/core";
    let spoke = |name: &str, brought: &[&str]| {
        with(gcp_network(name), json!({"peers": [hub], "peer_ranges": {hub: brought}}))
    };
    let (a, b) = (spoke("a", &["10.2.0.0/24", "10.7.0.0/24"]), spoke("b", &["10.1.0.0/24"]));
    let subnets = [subnet(&a, "a", &["10.1.0.0/24"]), subnet(&b, "b", &["10.2.0.0/24"])];
    let world = World::new(&[a, b, vpc("new", &["10.7.0.0/16"])], &subnets);
    assert_eq!(ask(&world, "", &[], ["projects/acme/global/networks/a", "core"]).await, [""; 0]);
    assert_eq!(ask(&world, "", &[], ["new", "core"]).await, [format!("new {hub} 10.7.0.0/24")]);
}

#[tokio::test]
async fn an_azure_hub_is_the_hidden_network_that_its_spokes_name() {
    let hidden = "/subscriptions/m/resourcegroups/g/providers/x/virtualnetworks/hv_west_1f2e";
    let links = json!({"peers": [hidden], "peer_ranges": {hidden: ["10.9.0.0/23"]}});
    let spoke = with(vnet("spoke", &["10.1.0.0/16"]), links);
    let mut world = World::new(&[spoke.clone(), vpc("new", &["10.0.0.0/12"])], &[]);
    world.edit(|cloud| {
        cloud["hubs"] = json!([{
            "provider": "azure",
            "account": SUBSCRIPTION,
            "region": "westeurope",
            "id": "/virtualhubs/west",
            "name": "West",
            "cidrs": ["10.9.0.0/23"],
        }]);
    });
    assert_eq!(
        ask(&world, "", &[], ["new", "West"]).await,
        [
            format!("new {} 10.1.0.0/16", spoke["id"].as_str().unwrap()),
            "new /virtualhubs/west 10.9.0.0/23".to_owned(),
            "/virtualhubs/west may reach more: its spokes outside the scope, and the routes that \
             it has learned, are not read"
                .to_owned(),
        ]
    );
}

#[tokio::test]
async fn a_route_does_not_collide_with_the_network_that_it_leads_to() {
    let ends = ["projects/acme/global/networks/shared", "tgw-1"];
    let both = [learned_by_aws("10.1.0.0/24"), learned_by_google("10.0.0.0/16")];
    assert_eq!(ask(&two_clouds(), "", &both, ends).await, [""; 0]);
    let [unknown] = &ask(&two_clouds(), "", &both[..1], ends).await[..] else { panic!() };
    assert!(unknown.ends_with("that very network or to another place is unknown"), "{unknown}");
}
