use serde_json::{Value, json};

use super::check;
use crate::findings::{Inputs, Occupancies};
use crate::store::History;
use crate::terraform::plan::parse;
use crate::testing::{World, gcp_network, subnet, vnet, vpc};

const POOL: &str = "[pools.all]\ncidrs = ['10.0.0.0/8']\n";

fn change(address: &str, actions: &[&str], before: Value, after: Value) -> Value {
    let change = json!({"actions": actions, "before": before, "after": after});
    json!({"address": address, "type": address.split('.').next(), "change": change})
}

fn create(address: &str, after: Value) -> Value {
    change(address, &["create"], Value::Null, after)
}

fn new_vpc(name: &str, range: &str) -> Value {
    create(&format!("aws_vpc.{name}"), json!({"cidr_block": range}))
}

fn new_subnet(name: &str, network: Option<&str>, range: &str) -> Value {
    create(&format!("aws_subnet.{name}"), json!({"vpc_id": network, "cidr_block": range}))
}

fn estate() -> World {
    let (aws, gcp) = (vpc("vpc-1", &["10.0.0.0/16", "100.64.0.0/16"]), gcp_network("shared"));
    let azure = vnet("hub", &["10.2.0.0/16"]);
    let subnets = [
        subnet(&aws, "subnet-1", &["10.0.0.0/24"]),
        subnet(&aws, "subnet-2", &["100.64.0.0/16"]),
        subnet(&gcp, "gke", &["10.1.0.0/24"]),
        subnet(&azure, "app", &["10.2.0.0/24"]),
    ];
    World::new(&[aws, gcp, azure], &subnets)
}

/// `ADDRESS: REMEDY` for an overlap, and `ADDRESS?` for what is unchecked.
async fn gate(world: &World, scope: &str, changes: &[Value]) -> Vec<String> {
    let changes = parse(&json!({"resource_changes": changes}).to_string()).unwrap();
    let (estate, discovered) = world.read(scope).await;
    let (inventory, ledger) = (&discovered.inventory, estate.ledger.load().await.unwrap());
    let (history, occupancies) = (History::default(), Occupancies::new());
    let taken = estate.taken(inventory, &ledger);
    let inputs = Inputs {
        scope: &estate.scope,
        inventory,
        taken: &taken,
        history: &history,
        occupancies: &occupancies,
        now: estate.clock.now(),
    };
    let report = check(inputs, &changes);
    let lines = report.findings.iter().map(|finding| match finding.rule {
        "planned_overlap" => format!("{}: {}", finding.resource_ids[0], finding.remedy),
        _ => format!("{}?", finding.resource_ids[0]),
    });
    lines.collect()
}

#[tokio::test]
async fn each_overlap_gets_a_free_range_of_its_own() {
    let changes = [
        new_vpc("a", "10.0.0.0/16"),
        new_vpc("b", "10.3.0.0/16"),
        new_vpc("c", "10.3.0.0/16"),
        new_subnet("d", Some("vpc-1"), "10.0.0.0/25"),
        create(
            "azurerm_subnet.e",
            json!({"virtual_network_name": "hub", "address_prefixes": ["10.2.0.0/24"]}),
        ),
        create("google_compute_subnetwork.f", json!({"ip_cidr_range": "10.2.9.0/24"})),
    ];
    assert_eq!(
        gate(&estate(), "", &changes).await,
        [
            "aws_vpc.a: use 10.4.0.0/16, which is free",
            "aws_vpc.c: use 10.5.0.0/16, which is free",
            "aws_subnet.d: use 10.0.1.0/25, which is free",
            "azurerm_subnet.e: use 10.2.1.0/24, which is free",
            "google_compute_subnetwork.f: use 10.1.1.0/24, which is free",
        ]
    );
}

#[tokio::test]
async fn subnets_of_a_new_network_collide_only_with_each_other() {
    let changes = [
        new_vpc("a", "10.8.0.0/16"),
        new_subnet("b", None, "10.8.0.0/24"),
        new_subnet("c", None, "10.8.0.0/25"),
        new_subnet("d", None, "10.9.0.0/24"),
        create("aws_vpc.e", json!({})),
        create("aws_vpc_ipv4_cidr_block_association.f", json!({"cidr_block": "100.64.0.0/16"})),
    ];
    assert_eq!(
        gate(&estate(), "", &changes).await,
        ["aws_subnet.c: use 10.8.1.0/25, which is free", "aws_subnet.d?", "aws_vpc.e?"]
    );
}

#[tokio::test]
async fn only_what_the_plan_really_gives_up_is_free() {
    let (world, new) = (estate(), new_vpc("new", "10.0.0.0/16"));
    let old = json!({"id": "vpc-1", "cidr_block": "10.0.0.0/16"});
    let gone = |action| change("aws_vpc.old", &[action], old.clone(), Value::Null);
    let after = json!({"cidr_block": "10.0.0.0/16"});
    let replaced = change("aws_vpc.old", &["delete", "create"], old.clone(), after);
    assert!(gate(&world, "", &[gone("delete"), new.clone()]).await.is_empty());
    assert!(gate(&world, "", std::slice::from_ref(&replaced)).await.is_empty());
    assert_eq!(gate(&world, "", &[gone("forget"), new.clone()]).await.len(), 1);
    assert_eq!(gate(&world, "", &[replaced, new]).await.len(), 1);

    let filling = json!({"id": "subnet-2", "vpc_id": "vpc-1", "cidr_block": "100.64.0.0/16"});
    let changes = [
        change("aws_subnet.old", &["delete"], filling, Value::Null),
        new_vpc("new", "100.64.0.0/16"),
    ];
    assert_eq!(
        gate(&world, "[checks]\nreused_ranges = ['198.18.0.0/15']", &changes).await.len(),
        1
    );
}

#[tokio::test]
async fn a_reservation_is_for_just_its_own_resource() {
    let scope = format!(
        "{POOL}[claims]
        shop = {{ pool = 'all', cidrs = ['10.8.0.0/16'], account = '111111111111' }}
        web = {{ mode = 'allocate', network = 'claims.shop', cidrs = ['10.8.0.0/24'] }}
        app = {{ mode = 'allocate', network = 'vpc-1', cidrs = ['10.0.5.0/24'] }}
        data = {{ pool = 'all', cidrs = ['10.9.0.0/16'], account = 'acme' }}"
    );
    let world = estate();
    world.apply(&scope).await;
    let marked = |claim: &str| {
        create("aws_vpc.a", json!({"cidr_block": "10.8.0.0/16", "tags": {"hs/claim": claim}}))
    };
    let google = |name: &str| {
        let subnetwork = json!({"ip_cidr_range": "10.9.1.0/24"});
        let network = create("google_compute_network.a", json!({"name": name}));
        vec![network, create("google_compute_subnetwork.b", subnetwork)]
    };
    let azure = create("azurerm_virtual_network.a", json!({"address_space": ["10.8.0.0/16"]}));
    for (changes, conflicts) in [
        (vec![new_vpc("a", "10.8.0.0/16"), new_subnet("b", None, "10.8.0.0/24")], 0),
        (vec![marked("acme/shop"), new_subnet("b", None, "10.8.0.0/25")], 1),
        (vec![marked("acme/other")], 1),
        (vec![new_vpc("a", "10.8.0.0/17")], 1),
        (vec![azure], 1),
        (vec![new_subnet("a", Some("vpc-1"), "10.0.5.0/24")], 0),
        (vec![new_subnet("a", Some("vpc-1"), "10.0.4.0/23")], 1),
        (google("data"), 0),
        (google("other"), 1),
    ] {
        assert_eq!(gate(&world, &scope, &changes).await.len(), conflicts, "{changes:?}");
    }
}
