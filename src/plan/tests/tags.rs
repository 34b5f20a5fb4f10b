use serde_json::{Value, json};

use super::{claim, lines, warnings};
use crate::support::error::Error;
use crate::testing::{World, subnet, vpc, with};

const IMPORT: &str = "[[imports]]\nresource = 'subnet-1'\nowner = 'team-a'\n";

fn tagged(tags: Value) -> World {
    let network = vpc("vpc-1", &["10.0.0.0/16"]);
    let subnet = with(subnet(&network, "subnet-1", &["10.0.0.0/24"]), json!({"tags": tags}));
    World::new(&[network], &[subnet])
}

async fn tags_of(world: &World) -> Value {
    json!(world.read("").await.1.inventory.subnets[0].tags)
}

#[tokio::test]
async fn an_import_keeps_other_tags() {
    let world = tagged(json!({"karpenter.sh/discovery": "prod"}));
    world.apply(IMPORT).await;
    assert_eq!(
        tags_of(&world).await,
        json!({"karpenter.sh/discovery": "prod", "hs/owner": "team-a"})
    );
}

#[tokio::test]
async fn an_import_says_how_to_keep_terraform_from_undoing_it() {
    let plan = tagged(json!({"managed-by": "terraform"})).plan(IMPORT).await;
    assert!(plan.warnings[0].message.contains(r#"ignore_tags { keys = ["hs/owner"] }"#));
}

#[tokio::test]
async fn an_owner_under_any_key_is_replaced_with_a_warning() {
    let scope = format!("{IMPORT}[aws]\ntag_keys.owner = ['Team', 'Owner']");
    assert_eq!(
        warnings(&tagged(json!({"Owner": "team-b"})).plan(&scope).await),
        ["replaces_value"]
    );
}

#[tokio::test]
async fn an_empty_required_tag_is_missing() {
    let (_, discovered) = tagged(json!({"hs/owner": ""})).read("").await;
    assert_eq!(discovered.inventory.subnets[0].ownership.missing_tags, Some(vec!["owner".into()]));
}

#[tokio::test]
async fn an_owner_that_was_set_meanwhile_stays() {
    let mut world = tagged(json!({}));
    let plan = world.plan(IMPORT).await;
    world.edit(|cloud| cloud["subnets"][0]["tags"] = json!({"hs/owner": "team-b"}));
    assert!(matches!(world.execute(IMPORT, &plan).await, Err(Error::Stale(_))));
    assert_eq!(tags_of(&world).await, json!({"hs/owner": "team-b"}));
}

#[tokio::test]
async fn items_that_disagree_about_a_tag_never_take_turns() {
    let rival = IMPORT.replace("team-a", "team-b");
    let blocked = "blocked imports.subnet-1 tag_conflict";
    assert_eq!(
        lines(&tagged(json!({})).plan(&format!("{IMPORT}{rival}")).await),
        [blocked, blocked]
    );

    let world = tagged(json!({}));
    let web = claim("web", "a", "prefix_length = 24; owner = 'team-a'");
    world.apply(&web).await;
    let plan = world.plan(&(web + &rival.replace("subnet-1", "web-a"))).await;
    assert_eq!(lines(&plan), ["blocked imports.web-a tag_conflict"]);
}

#[tokio::test]
async fn the_fifty_first_tag_is_blocked() {
    let fifty: Value = (0..50).map(|number| (format!("tag-{number}"), "x")).collect();
    assert_eq!(lines(&tagged(fifty).plan(IMPORT).await), ["blocked imports.subnet-1 tag_limit"]);
}

#[tokio::test]
async fn unknown_tags_are_not_missing_tags() {
    assert_eq!(
        lines(&tagged(Value::Null).plan(IMPORT).await),
        ["blocked imports.subnet-1 target_unreadable"]
    );
}
