//! Names that change, are used again, or come back with an old checkout.

use serde_json::json;

use super::{claim, lines};
use crate::plan::Options;
use crate::testing::{World, vpc};

const SLASH_24: &str = "prefix_length = 24";

fn empty() -> World {
    World::new(&[vpc("vpc-1", &["10.0.0.0/16"])], &[])
}

fn renamed(name: &str, previously: &str) -> String {
    claim(name, "a", &format!("{SLASH_24}; previously = '{previously}'"))
}

#[tokio::test]
async fn a_claim_that_took_a_released_subnet_builds_it_again_at_its_range() {
    let mut world = empty();
    world.apply(&(claim("api", "a", SLASH_24) + &claim("web", "a", SLASH_24))).await;
    world.apply("").await;
    world.apply(&renamed("shop", "web")).await;
    world.edit(|cloud| cloud["subnets"] = json!([]));
    assert_eq!(lines(&world.apply(&renamed("shop", "web")).await), ["create shop-a 10.0.1.0/24"]);
}

#[tokio::test]
async fn a_name_cannot_be_given_up_and_taken_in_one_commit() {
    let world = empty();
    world.apply(&(claim("db", "a", SLASH_24) + &claim("db-next", "a", SLASH_24))).await;
    let plan = world.plan(&(renamed("db-old", "db") + &renamed("db", "db-next"))).await;
    assert_eq!(lines(&plan), ["blocked claims.db name_taken", "blocked claims.db-old name_taken"]);
}

#[tokio::test]
async fn two_new_claims_cannot_each_have_been_the_other() {
    let plan = empty().plan(&(renamed("a", "b") + &renamed("b", "a"))).await;
    assert_eq!(lines(&plan), ["blocked claims.a name_taken", "blocked claims.b name_taken"]);
}

#[tokio::test]
async fn a_checkout_from_before_a_rename_changes_nothing() {
    let world = empty();
    world.apply(&claim("old", "a", SLASH_24)).await;
    world.apply(&renamed("new", "old")).await;
    let plan = world.plan(&claim("old", "a", SLASH_24)).await;
    assert_eq!(lines(&plan), ["blocked claims.old name_taken"]);
}

#[tokio::test]
async fn a_rename_may_give_up_every_zone_that_the_claim_had() {
    let world = empty();
    world.apply(&claim("old", "b", SLASH_24)).await;
    let plan = world.apply(&renamed("new", "old")).await;
    assert_eq!(lines(&plan), ["create new-a 10.0.1.0/24", "release old-b 10.0.0.0/24"]);
}

#[tokio::test]
async fn a_reservation_comes_back_around_a_child_that_has_its_former_name() {
    let pool = "[pools.all]\ncidrs = '10.8.0.0/16'\n";
    let parent = format!(
        "{pool}[claims.net]\npool = 'all'\nprefix_length = 20\naccount = 'acme'\npreviously = 'app'\n"
    );
    let both = format!(
        "{parent}[claims.app]\nnetwork = 'claims.net'\nregion = 'europe-west3'\n{SLASH_24}\nmode = 'allocate'"
    );
    let world = empty();
    world.apply(&parent).await;
    world.apply(&both).await;
    let options = Options { allow_release: true, ..Options::default() };
    world.execute(pool, &world.plan_with(pool, &options).await).await.unwrap();
    assert_eq!(lines(&world.apply(&parent).await), ["reserve net 10.8.0.0/20"]);
}

#[tokio::test]
async fn a_previously_that_is_not_allowed_holds_up_no_other_rename() {
    let world = empty();
    world.apply(&claim("web", "a", &format!("{SLASH_24}; owner = 'shop'"))).await;
    let theirs = claim("grab", "a", &format!("{SLASH_24}; owner = 'data'; previously = 'web'"));
    std::fs::write(world.path("data.toml"), theirs).unwrap();
    let scope = claim("store", "a", &format!("{SLASH_24}; owner = 'shop'; previously = 'web'"))
        + "[[include]]\nfiles = 'data.toml'\naccounts = 'all'\nowners = ['data']\nnetworks = ['vpc-1']";
    let expected =
        ["record store-a 10.0.0.0/24", "tag web-a 10.0.0.0/24", "blocked claims.grab not_allowed"];
    assert_eq!(lines(&world.plan(&scope).await), expected);
}
