use serde_json::json;

use super::{claim, lines, warnings};
use crate::plan::Options;
use crate::scope::Subject;
use crate::support::error::Error;
use crate::testing::{World, subnet, vpc, with};

const SLASH_24: &str = "prefix_length = 24";
const RESERVE: &str = "prefix_length = 24; mode = 'allocate'";

fn empty() -> World {
    World::new(&[vpc("vpc-1", &["10.0.0.0/16"])], &[])
}

#[tokio::test]
async fn claims_are_served_in_name_order_lowest_address_first() {
    let scope = ["c", "a", "b"].map(|name| claim(name, "a", SLASH_24)).concat();
    let expected = ["create a-a 10.0.0.0/24", "create b-a 10.0.1.0/24", "create c-a 10.0.2.0/24"];
    assert_eq!(lines(&empty().apply(&scope).await), expected);
}

#[tokio::test]
async fn an_allocation_never_moves() {
    let world = empty();
    world.apply(&claim("web", "ab", SLASH_24)).await;
    let db = claim("db", "a", SLASH_24);
    world.apply(&(claim("web", "ab", SLASH_24) + &db)).await;

    assert_eq!(
        lines(&world.apply(&(claim("web", "cab", SLASH_24) + &db)).await),
        ["create web-c 10.0.3.0/24"]
    );
    assert_eq!(world.plan(&(db + &claim("web", "bca", SLASH_24))).await.actions, []);
    let without_db = world.apply(&claim("web", "abc", SLASH_24)).await;
    assert_eq!(lines(&without_db), ["release db-a 10.0.2.0/24"]);
    assert_eq!(warnings(&without_db), ["subnet_stays"]);
}

#[tokio::test]
async fn the_second_of_two_plans_for_one_range_is_stale() {
    let world = empty();
    let (a, b) = (claim("a", "a", SLASH_24), claim("b", "a", SLASH_24));
    let (both, only_b) = (
        a.clone() + &b,
        Options { subjects: [Subject::Claim("b".into())].into(), ..Options::default() },
    );
    let saved = world.plan_with(&both, &only_b).await;
    world.apply(&a).await;

    assert!(matches!(world.execute(&both, &saved).await, Err(Error::Stale(_))));
    assert_eq!(lines(&world.plan(&both).await), ["create b-a 10.0.1.0/24"]);
}

#[tokio::test]
async fn the_second_of_two_ranges_for_one_claim_is_stale() {
    for keys in [SLASH_24, RESERVE] {
        let mut world = empty();
        let scope = claim("web", "a", keys);
        let first = world.plan(&scope).await;
        world.add("subnets", subnet(&vpc("vpc-1", &[]), "subnet-1", &["10.0.0.0/24"]));
        world.apply(&scope).await;
        world.edit(|cloud| {
            cloud["subnets"].as_array_mut().unwrap().retain(|it| it["id"] != "subnet-1")
        });
        assert!(matches!(world.execute(&scope, &first).await, Err(Error::Stale(_))), "{keys}");
    }
}

#[tokio::test]
async fn a_saved_plan_can_be_applied_twice() {
    let (world, scope) = (
        empty(),
        claim("web", "ab", "hosts = 9; route_table = 'rtb-1'") + &claim("db", "a", RESERVE),
    );
    let plan = world.apply(&scope).await;
    assert!(world.execute(&scope, &plan).await.unwrap().succeeded());
    assert_eq!(world.read(&scope).await.1.inventory.subnets.len(), 2);
}

#[tokio::test]
async fn an_old_checkout_cannot_release_a_reservation() {
    let world = empty();
    world.apply(&claim("db", "a", RESERVE)).await;
    let other = claim("web", "a", SLASH_24);
    assert_eq!(
        lines(&world.plan(&other).await),
        ["create web-a 10.0.1.0/24", "blocked claims.db not_allowed"]
    );
    let allowed = world.plan_with("", &Options { allow_release: true, ..Options::default() }).await;
    assert_eq!(lines(&allowed), ["release db-a 10.0.0.0/24"]);
}

#[tokio::test]
async fn allocation_goes_past_what_is_there_and_never_spans_two_blocks() {
    let network = vpc("vpc-1", &["10.0.0.0/24", "10.0.2.0/24", "10.0.3.0/24"]);
    let world = World::new(
        std::slice::from_ref(&network),
        &[subnet(&network, "subnet-1", &["10.0.0.0/24"])],
    );
    let scope =
        claim("big", "a", "prefix_length = 23") + &claim("small", "a", "prefix_length = 26");
    assert_eq!(
        lines(&world.plan(&scope).await),
        ["create small-a 10.0.2.0/26", "blocked claims.big no_space"]
    );
}

#[tokio::test]
async fn hosts_choose_the_smallest_size_that_holds_them() {
    let scope = claim("a", "a", "hosts = 251") + &claim("b", "a", "hosts = 252");
    assert_eq!(
        lines(&empty().plan(&scope).await),
        ["create a-a 10.0.0.0/24", "create b-a 10.0.2.0/23"]
    );
}

#[tokio::test]
async fn a_claim_gets_all_of_its_zones_or_none() {
    let world = World::new(&[vpc("vpc-1", &["10.0.0.0/23"])], &[]);
    let plan = world.plan(&(claim("a", "abc", SLASH_24) + &claim("b", "a", SLASH_24))).await;
    assert_eq!(lines(&plan), ["create b-a 10.0.0.0/24", "blocked claims.a no_space"]);
    assert!(plan.blocked[0].message.ends_with(
        "the largest free block is 10.0.0.0/23; for a further range, add a claim with a `pool`, a \
         size and `extends = \"vpc-1\"`"
    ));
}

#[tokio::test]
async fn an_edit_that_the_range_does_not_satisfy_is_immutable() {
    let world = World::new(&[vpc("vpc-1", &["10.0.0.0/16"]), vpc("vpc-2", &["10.1.0.0/16"])], &[]);
    world.apply(&claim("web", "a", SLASH_24)).await;
    for keys in [
        "prefix_length = 23",
        "hosts = 300",
        "cidrs = '10.0.9.0/24'",
        "prefix_length = 24; within = '10.0.128.0/17'",
    ] {
        assert_eq!(
            lines(&world.plan(&claim("web", "a", keys)).await),
            ["blocked claims.web immutable"],
            "{keys}"
        );
    }
    let moved = claim("web", "a", SLASH_24).replace("vpc-1", "vpc-2");
    assert_eq!(lines(&world.plan(&moved).await), ["blocked claims.web immutable"]);
    assert!(lines(&world.plan(&claim("web", "a", "hosts = 20")).await).is_empty());
}

#[tokio::test]
async fn a_zone_by_id_is_the_same_zone() {
    let world = empty();
    world.apply(&claim("web", "a", SLASH_24)).await;
    assert!(
        lines(&world.plan(&claim("web", "a", SLASH_24).replace("eu-central-1a", "euc1-az1")).await)
            .is_empty()
    );
}

#[tokio::test]
async fn a_claim_that_gains_zones_keeps_the_subnet_that_it_has() {
    let mut world = empty();
    world.apply("[claims.web]\nnetwork = 'vpc-1'\nprefix_length = 24").await;
    world.edit(|cloud| cloud["subnets"][0]["zone"] = json!("eu-central-1a"));
    let expected = ["record web-a 10.0.0.0/24", "tag web 10.0.0.0/24", "create web-b 10.0.1.0/24"];
    assert_eq!(lines(&world.apply(&claim("web", "ab", SLASH_24)).await), expected);
}

#[tokio::test]
async fn two_subnets_with_one_marker_are_ambiguous() {
    let (mut world, scope) = (empty(), claim("web", "a", SLASH_24));
    world.apply(&scope).await;
    let copy = json!({"zone": "eu-central-1a", "tags": {"hs/claim": "acme/web"}});
    world.add("subnets", with(subnet(&vpc("vpc-1", &[]), "subnet-2", &["10.0.7.0/24"]), copy));
    assert_eq!(lines(&world.plan(&scope).await), ["blocked claims.web ambiguous"]);
}

#[tokio::test]
async fn a_reservation_is_fulfilled_by_its_exact_range_and_blocked_by_any_other() {
    for (built, expected) in
        [("10.0.0.0/24", vec![]), ("10.0.0.0/25", vec!["blocked claims.db range_taken"])]
    {
        let (mut world, scope) = (empty(), claim("db", "a", RESERVE));
        world.apply(&scope).await;
        world.add("subnets", subnet(&vpc("vpc-1", &[]), "subnet-1", &[built]));
        let plan = world.plan(&scope).await;
        assert_eq!(lines(&plan), expected);
        assert_eq!(warnings(&plan) == ["marker_missing"], expected.is_empty());
    }
}

#[tokio::test]
async fn a_rename_keeps_the_range_and_frees_the_old_name() {
    let world = empty();
    world.apply(&claim("old", "a", SLASH_24)).await;
    let renamed = claim("new", "a", "prefix_length = 24; previously = 'old'");
    let too_soon = world.plan(&(renamed.clone() + &claim("old", "a", SLASH_24))).await;
    assert_eq!(lines(&too_soon), ["blocked claims.new name_taken"]);

    assert_eq!(
        lines(&world.apply(&renamed).await),
        ["record new-a 10.0.0.0/24", "tag old-a 10.0.0.0/24"]
    );
    assert_eq!(
        lines(&world.plan(&(renamed + &claim("old", "a", SLASH_24))).await),
        ["create old-a 10.0.1.0/24"]
    );
}

#[tokio::test]
async fn a_route_table_that_was_never_attached_is_attached_and_another_is_left_alone() {
    let tables = json!({
        "route_tables": [{"id": "rtb-main", "main": true, "public": true}, {"id": "rtb-1"}],
    });
    let world = World::new(&[with(vpc("vpc-1", &["10.0.0.0/16"]), tables)], &[]);
    let routed =
        |table: &str| claim("web", "a", &format!("prefix_length = 24; route_table = '{table}'"));
    assert_eq!(
        warnings(&world.apply(&claim("web", "a", SLASH_24)).await),
        ["public_by_main_route_table"]
    );
    assert_eq!(lines(&world.plan(&routed("rtb-9")).await), ["blocked claims.web not_found"]);
    assert_eq!(lines(&world.apply(&routed("rtb-1")).await), ["attach web-a 10.0.0.0/24"]);
    assert_eq!(lines(&world.plan(&routed("rtb-main")).await), ["blocked claims.web immutable"]);
}
