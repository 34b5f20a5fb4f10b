//! A network and its subnets as one claim, and the lists that they make.

use serde_json::{Value, json};

use super::{lines, warnings};
use crate::plan::{Options, Reason};
use crate::scope::Subject;
use crate::testing::World;
use crate::view;

const POOLS: &str = "[pools.p]\ncidrs = '10.0.0.0/8'\n[pools.six]\ncidrs = 'fd00::/40'\n";

fn zones(letters: &str) -> String {
    let zones = Vec::from_iter(letters.chars().map(|letter| format!("eu-central-1{letter}")));
    format!("zones = {zones:?}")
}

fn shop(keys: &str) -> String {
    let place = "pool = 'p'; account = '111111111111'; region = 'eu-central-1'; prefix_length = 16";
    format!("{POOLS}[claims.shop]; {place}; owner = 'o'; {keys}").replace("; ", "\n")
}

async fn module(world: &World, scope: &str) -> Result<Value, String> {
    let engine = world.open(scope).engine;
    let output = engine.output(&["shop".into()]).await.map_err(|it| it.to_string())?;
    let (layouts, _) = engine.layouts(&output.entries).map_err(|it| it.to_string())?;
    Ok(json!(view::module::networks(&layouts))["shop"].take())
}

#[tokio::test]
async fn the_short_form_of_a_long_one_plans_no_change() {
    let (world, zones) = (World::new(&[], &[]), zones("ab"));
    let carved = format!("network = 'claims.shop'; mode = 'allocate'; owner = 'o'; {zones}");
    let long = shop(&format!(
        "[claims.shop-app]; {carved}; prefix_length = 20; tier = 'app'; \
         [claims.shop-db]; {carved}; prefix_length = 24"
    ));
    world.apply(&long).await;
    let short = shop(&format!("{zones}; subnets = {{ app = 20, db = 24 }}"));
    assert_eq!(lines(&world.plan(&short).await), [""; 0]);
    assert_eq!(module(&world, &short).await, module(&world, &long).await);
}

#[tokio::test]
async fn every_edit_of_zones_says_just_what_it_displaces() {
    let scope = |letters| shop(&format!("{}; subnets = {{ app = 24 }}", zones(letters)));
    let release = Options { allow_release: true, ..Options::default() };
    for before in ["a", "ab", "cab"] {
        for after in ["a", "b", "ab", "ba", "ac", "cb", "ca", "abc", "bca", "cab"] {
            let world = World::new(&[], &[]);
            world.apply(&scope(before)).await;
            let old = module(&world, &scope(before)).await.unwrap();
            let plan = world.plan_with(&scope(after), &release).await;
            world.execute(&scope(after), &plan).await.unwrap();
            let new = module(&world, &scope(after)).await.unwrap();
            assert_eq!(format!("zones = {}", new["zones"]), zones(after).replace(", ", ","));
            let mut shifts = plan.warnings.iter().filter(|it| it.reason == Reason::ListShifts);
            let said = shifts.next().map_or("", |notice| &notice.message);
            let (old, new) = (&old["subnet_cidrs"]["app"], &new["subnet_cidrs"]["app"]);
            for (at, range) in old.as_array().unwrap().iter().enumerate() {
                let stays = new.as_array().unwrap().contains(range);
                let is_displaced = new.get(at).map_or(stays, |now| now != range);
                assert_eq!(
                    said.contains(range.as_str().unwrap()),
                    is_displaced,
                    "{before} {after}"
                );
            }
        }
    }
}

#[tokio::test]
async fn no_list_is_printed_while_an_edit_of_zones_is_half_done() {
    let scope = |letters| shop(&format!("{}; subnets = {{ app = 24 }}", zones(letters)));
    let world = World::new(&[], &[]);
    world.apply(&scope("abc")).await;
    assert!(module(&world, &scope("bac")).await.unwrap_err().contains("the last edit"));
    assert_eq!(warnings(&world.apply(&scope("ac")).await), ["list_shifts"]);
    assert!(module(&world, &scope("ac")).await.unwrap_err().contains("the last edit"));
    world.apply(&scope("abc")).await;
    let lists = module(&world, &scope("abc")).await.unwrap()["subnet_cidrs"].take();
    assert_eq!(lists, json!({"app": ["10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24"]}));
}

#[tokio::test]
async fn subnets_of_two_ranges_share_one_ipv6_block() {
    let scope = shop(
        "ipv6_pool = 'six'; subnets = { app = 24 }; [claims.pods]; extends = 'claims.shop'; \
         pool = 'p'; prefix_length = 16; subnets = { eks = { prefix_length = 18, ipv6 = true } }",
    );
    let world = World::new(&[], &[]);
    world.apply(&scope).await;
    let network = module(&world, &scope).await.unwrap();
    assert_eq!(
        (&network["ipv6_cidr"], &network["further_cidrs"]),
        (&json!("fd00::/56"), &json!(["10.1.0.0/16"]))
    );
    assert_eq!(
        network["subnet_ipv6_cidrs"],
        json!({"app": ["fd00::/64"], "eks": ["fd00:0:0:1::/64"]})
    );

    let without = scope.replace("ipv6_pool = 'six'", "");
    let plan =
        world.plan_with(&without, &Options { allow_release: true, ..Options::default() }).await;
    assert_eq!(lines(&plan), ["blocked claims.shop-ipv6 not_allowed"]);
}

#[tokio::test]
async fn subnets_that_do_not_fit_leave_their_range_to_the_next_claim() {
    let keys =
        "subnets = { a = 17, b = { hosts = 40000 } }; [claims.z]; pool = 'p'; prefix_length = 16";
    assert_eq!(
        lines(&World::new(&[], &[]).plan(&shop(keys)).await),
        [
            "reserve z 10.0.0.0/16",
            "blocked claims.shop no_space",
            "blocked claims.shop-a no_space",
            "blocked claims.shop-b no_space"
        ]
    );
}

#[tokio::test]
async fn a_target_is_a_glob_and_has_what_is_carved_from_it() {
    let scope = shop("subnets = { app = 24 }; [claims.shop-dev]; pool = 'p'; prefix_length = 16");
    for (target, count) in [("shop", 2), ("shop-d*", 1), ("sh*", 3)] {
        let subjects = [Subject::Claim(target.into())].into();
        let options = Options { subjects, ..Options::default() };
        assert_eq!(World::new(&[], &[]).plan_with(&scope, &options).await.actions.len(), count);
    }
}
