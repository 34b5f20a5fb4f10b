//! An error in one team's file is that team's alone.

use std::fs;

use super::lines;
use crate::plan::{Options, Plan};
use crate::scope::Subject;
use crate::testing::{World, vpc};

const MAIN: &str =
    "[[include]]\nfiles = 'teams/*.toml'\naccounts = 'all'\n[pools.main]\ncidrs = '10.0.0.0/12'\n";
const SHOP: &str = "[claims.shop]\npool = 'main'\nprefix_length = 16\nsubnets = { a = 20 }\naccount = '111111111111'\n";
const BLOG: &str = "[claims.blog]\npool = 'main'\nprefix_length = 16\n";

fn write(world: &World, team: &str, text: impl AsRef<[u8]>) {
    fs::create_dir_all(world.path("teams")).unwrap();
    fs::write(world.path(&format!("teams/{team}.toml")), text).unwrap();
}

async fn with_shop() -> World {
    let world = World::new(&[vpc("vpc-1", &["10.64.0.0/16"])], &[]);
    write(&world, "shop", SHOP);
    world.apply(MAIN).await;
    world
}

async fn releasing(world: &World) -> Plan {
    world.plan_with(MAIN, &Options { allow_release: true, ..Options::default() }).await
}

fn blocked(plan: &Plan) -> Vec<&str> {
    plan.blocked.iter().filter_map(|it| it.subject.claim()).collect()
}

#[tokio::test]
async fn whatever_is_wrong_with_a_file_it_releases_nothing_and_others_go_on() {
    let world = with_shop().await;
    write(&world, "blog", BLOG);
    for broken in [
        format!("{SHOP}colour = 1").into_bytes(),
        format!("{SHOP}owner = ").into_bytes(),
        SHOP.replace("[claims.", "[claim.").into_bytes(),
        SHOP.replace("'main'", "'mian'").into_bytes(),
        format!("{SHOP}[claims.more]\nnetwork = 'claims.none'\nprefix_length = 24").into_bytes(),
        b"<<<<<<< HEAD".to_vec(),
        b"\xff\xfe\xfd".to_vec(),
    ] {
        write(&world, "shop", &broken);
        let (plan, text) = (releasing(&world).await, String::from_utf8_lossy(&broken));
        let subjects = Vec::from_iter(plan.actions.iter().map(|it| it.subject.to_string()));
        assert_eq!(subjects, ["claims.blog"], "{text}");
        assert_eq!(plan.actions[0].cidr(), "10.1.0.0/16".parse().ok(), "{text}");
        assert!(blocked(&plan).contains(&"shop"), "{text}: {:?}", lines(&plan));

        let subjects = [Subject::Claim("blog".into())].into();
        let own = world.plan_with(MAIN, &Options { subjects, ..Options::default() }).await;
        assert_eq!((own.actions.len(), own.blocked.len()), (1, 0), "{text}");
        let output = world.open(MAIN).engine.output(&["shop".into()]).await.unwrap();
        assert_eq!(output.entries.len(), 2, "{text}");
    }
}

#[tokio::test]
async fn no_other_team_takes_over_or_builds_on_the_claims_of_a_broken_file() {
    let world = with_shop().await;
    write(&world, "shop", format!("{SHOP}owner = "));
    for (rival, name) in [
        (format!("{SHOP}owner = 'thief'"), "shop"),
        (format!("{BLOG}previously = 'shop'"), "blog"),
        ("[claims.guest]\nnetwork = 'claims.shop'\nprefix_length = 24".into(), "guest"),
    ] {
        write(&world, "blog", &rival);
        let plan = releasing(&world).await;
        assert_eq!(plan.actions, [], "{rival}");
        assert!(blocked(&plan).contains(&name), "{rival}: {:?}", lines(&plan));
    }
}
