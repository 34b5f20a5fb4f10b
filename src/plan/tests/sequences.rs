//! Claims that meet each other, or what someone else built, over more than one plan.

use serde_json::{Value, json};

use super::{claim, lines, warnings};
use crate::support::error::Error;
use crate::testing::{World, gcp_network, subnet, vpc, with};

const POOL: &str = "[pools.all]\ncidrs = '10.2.0.0/15'\n";
const RESERVES: &str = "prefix_length = 24; mode = 'allocate'";

fn network() -> Value {
    vpc("vpc-1", &["10.0.0.0/16", "2001:db8::/56"])
}

fn estate() -> World {
    World::new(&[network(), gcp_network("one"), gcp_network("two")], &[])
}

fn on_google(name: &str, network: &str, from: &str) -> String {
    format!(
        "[claims.{name}]\nnetwork = '{network}'\nregion = 'europe-west3'\nprefix_length = 20\n{from}\n"
    )
}

fn in_zone(letter: char, cidrs: &[&str], tags: Value) -> Value {
    let fields = json!({"zone": format!("eu-central-1{letter}"), "tags": tags});
    with(subnet(&network(), &format!("subnet-{letter}"), cidrs), fields)
}

#[tokio::test]
async fn a_saved_google_subnet_is_stale_once_its_range_is_reserved() {
    let world = estate();
    let subnet = POOL.to_owned() + &on_google("app", "one", "within = '10.2.0.0/15'");
    let saved = world.plan(&subnet).await;
    let reservation = "[claims.net]\npool = 'all'\nprefix_length = 16\n";
    world.apply(&format!("{POOL}{reservation}")).await;
    assert!(matches!(world.execute(&(subnet + reservation), &saved).await, Err(Error::Stale(_))));
}

#[tokio::test]
async fn a_pool_and_a_within_over_the_same_space_give_distinct_ranges() {
    let scope = POOL.to_owned()
        + &on_google("a", "one", "pool = 'all'")
        + &on_google("b", "two", "within = '10.2.0.0/15'");
    assert_eq!(
        lines(&estate().apply(&scope).await),
        ["create a 10.2.0.0/20", "create b 10.2.16.0/20"]
    );
}

#[tokio::test]
async fn a_subnet_steps_around_an_external_range() {
    let scope = claim("a", "a", "prefix_length = 24")
        + &on_google("b", "one", "within = '10.2.0.0/15'")
        + "[[external]]\nname = 'office'\ncidrs = ['10.0.0.0/24', '10.2.0.0/16']";
    assert_eq!(
        lines(&estate().apply(&scope).await),
        ["create a-a 10.0.1.0/24", "create b 10.3.0.0/20"]
    );
}

#[tokio::test]
async fn a_pinned_range_is_set_aside_before_any_size_is_served() {
    let scope =
        claim("api", "a", "prefix_length = 24") + &claim("db", "a", "cidrs = '10.0.0.0/24'");
    assert_eq!(
        lines(&estate().apply(&scope).await),
        ["create api-a 10.0.1.0/24", "create db-a 10.0.0.0/24"]
    );
}

#[tokio::test]
async fn an_earlier_expiry_than_the_ledgers_releases_nothing() {
    let world = estate();
    world.apply(&claim("a", "a", &format!("{RESERVES}; expires = 2099-01-01"))).await;
    let plan = world.plan(&claim("a", "a", &format!("{RESERVES}; expires = 2020-01-01"))).await;
    assert_eq!(lines(&plan), ["blocked claims.a not_allowed"]);
}

#[tokio::test]
async fn a_subnet_in_another_zone_does_not_fulfil_a_claim() {
    let world = World::new(&[network()], &[in_zone('b', &["10.0.1.0/24"], json!({}))]);
    let plan = world.plan(&claim("a", "a", "cidrs = '10.0.1.0/24'; mode = 'allocate'")).await;
    assert_eq!(plan.actions, []);
    assert!(plan.blocked[0].message.contains("eu-central-1b"), "{:?}", plan.blocked);
}

#[tokio::test]
async fn another_claims_marker_blocks_and_another_owner_warns() {
    let scope = claim("a", "a", &format!("{RESERVES}; owner = 'shop'"));
    let built_with = async |tags| {
        let mut world = estate();
        world.apply(&scope).await;
        world.add("subnets", in_zone('a', &["10.0.0.0/24"], tags));
        world.plan(&scope).await
    };
    let marked = built_with(json!({"hs/claim": "acme/other"})).await;
    assert_eq!(lines(&marked), ["blocked claims.a range_taken"]);
    let owned = built_with(json!({"hs/owner": "data"})).await;
    assert_eq!(owned.blocked, []);
    assert_eq!(warnings(&owned), ["marker_missing", "other_owner"]);
}

#[tokio::test]
async fn a_half_built_claim_notices_that_its_ipv6_range_is_taken() {
    let (mut world, scope) = (estate(), claim("a", "a", &format!("{RESERVES}; ipv6 = true")));
    world.apply(&scope).await;
    world.add("subnets", in_zone('a', &["10.0.0.0/24"], json!({})));
    world.add("subnets", in_zone('b', &["10.0.9.0/24", "2001:db8::/64"], json!({})));
    assert_eq!(lines(&world.plan(&scope).await), ["blocked claims.a range_taken"]);
}

#[tokio::test]
async fn the_first_zone_keeps_the_range_of_a_reservation_that_had_none() {
    let world = estate();
    world.apply(&claim("a", "", RESERVES).replace("zones = []", "")).await;
    let plan = world.apply(&claim("a", "ba", RESERVES)).await;
    assert_eq!(lines(&plan), ["record a-b 10.0.0.0/24", "reserve a-a 10.0.1.0/24"]);
}
