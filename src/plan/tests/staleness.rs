//! What happens between a plan and its apply, and plans that must not be stale from the start.

use serde_json::json;

use super::{claim, lines};
use crate::plan::Options;
use crate::support::error::Error;
use crate::testing::{World, gcp_network, subnet, vpc};

fn with_a_subnet() -> World {
    let network = vpc("vpc-1", &["10.0.0.0/16"]);
    World::new(std::slice::from_ref(&network), &[subnet(&network, "subnet-1", &["10.0.0.0/24"])])
}

#[tokio::test]
async fn an_owner_under_another_key_is_a_change() {
    let scope = "[aws]\ntag_keys = { owner = ['Team', 'Owner'] }\n[[imports]]\nresource = \
                 'subnet-1'\nowner = 'a'";
    let mut world = with_a_subnet();
    let plan = world.plan(scope).await;
    world.edit(|cloud| cloud["subnets"][0]["tags"] = json!({"Owner": "b"}));
    assert!(matches!(world.execute(scope, &plan).await, Err(Error::Stale(_))));
}

#[tokio::test]
async fn a_pool_that_was_carved_up_is_a_change() {
    let scope =
        "[pools.all]\ncidrs = '10.8.0.0/13'\n[claims.new]\npool = 'all'\nprefix_length = 16\n";
    let world = with_a_subnet();
    let plan = world.plan(scope).await;
    let carved = format!("{scope}[pools.eu]\nparent = 'all'\ncidrs = '10.8.0.0/15'");
    assert!(matches!(world.execute(&carved, &plan).await, Err(Error::Stale(_))));
}

#[tokio::test]
async fn space_that_has_become_unknown_is_not_free() {
    let scope = "[claims.app]\nnetwork = 'a'\nregion = 'europe-west3'\nmode = 'allocate'\ncidrs = \
                 '10.0.0.0/24'";
    let mut world = World::new(&[gcp_network("a")], &[]);
    let plan = world.plan(scope).await;
    world.edit(|cloud| cloud["networks"][0]["reserved_ranges"] = json!(null));
    assert!(!world.execute(scope, &plan).await.unwrap().succeeded());
    assert!(!world.path("ledger.json").exists());
}

#[tokio::test]
async fn a_corrected_zone_waits_for_the_release_and_holds_up_no_other_claim() {
    let (world, pinned) = (with_a_subnet(), "cidrs = '10.0.0.0/24'; mode = 'allocate'");
    world.apply(&claim("app", "b", pinned)).await;
    let scope = claim("app", "a", pinned) + &claim("web", "a", "prefix_length = 24");
    assert_eq!(
        lines(&world.apply(&scope).await),
        ["create web-a 10.0.1.0/24", "blocked claims.app range_taken"]
    );

    let plan =
        world.plan_with(&scope, &Options { allow_release: true, ..Options::default() }).await;
    assert_eq!(lines(&plan), ["record app-a 10.0.0.0/24"]);
    assert!(world.execute(&scope, &plan).await.unwrap().succeeded());
}

#[tokio::test]
async fn an_import_that_is_there_twice_is_made_once() {
    let plan =
        with_a_subnet().apply(&"[[imports]]\nresource = 'subnet-1'\nowner = 'a'\n".repeat(2)).await;
    assert_eq!(lines(&plan), ["tag subnet-1 10.0.0.0/24"]);
}
