use serde_json::{Value, json};
use subnetctl_core::tags::encode_pairs;

use super::lines;
use crate::engine::Discovered;
use crate::inventory::Inventory;
use crate::inventory::discovery::Part;
use crate::plan::PolicyResult;
use crate::support::progress::Silent;
use crate::testing::{ACCOUNT, World, subnet, vpc, with};

const RULES: &str = r#"
[aws]
select = { managed = "yes" }
[auto_import]
mode = "apply"
inherit_from_network = ["owner", "env"]
[[auto_import.skip]]
tag_key = "keep-out"
[[auto_import.skip]]
tag_key = "purpose"
tag_value = "lab"
[[auto_import.skip]]
principal_prefix = "arn:aws:iam::1:role/vendor"
[[auto_import.from_creator]]
principal_prefix = "arn:aws:iam::1:role/data"
tags = { owner = "data" }
"#;
const DEFAULTS: &str = "[[auto_import.account_defaults]]\naccount = 111111111111\ntags = { owner \
                        = 'rest', tier = 'private' }";

fn made_by(role: &str, user_agent: &str) -> Value {
    json!({
        "principal": format!("arn:aws:sts::1:assumed-role/{role}/session"),
        "user_agent": user_agent,
    })
}

fn world(network: Value, tags: Value, creator: Value) -> World {
    let network = with(vpc("vpc-1", &["10.0.0.0/16"]), network);
    let subnet = with(subnet(&network, "subnet-1", &["10.0.0.0/24"]), json!({"tags": tags}));
    let mut world = World::new(&[network], &[subnet]);
    if !creator.is_null() {
        world.edit(|cloud| cloud["creators"] = json!({"subnet-1": creator}));
    }
    world
}

#[tokio::test]
async fn every_branch_of_the_policy() {
    let (bare, none, nobody) =
        (|| json!({"tags": {"managed": "yes"}}), || json!({}), || Value::Null);
    let owned = || json!({"tags": {"managed": "yes", "hs/owner": "net", "hs/env": "prod"}});
    let shared = || with(owned(), json!({"shared": true}));
    let data = || made_by("data-ci", "aws-cli");
    let setting = |key: &str| RULES.replace("mode = ", &format!("{key}\nmode = "));
    let (rules, defaults) = (RULES.to_owned(), format!("{RULES}{DEFAULTS}"));
    let cases = [
        (&rules, owned(), json!({"keep-out": ""}), data(), "Skipped"),
        (&rules, owned(), json!({"purpose": "lab"}), data(), "Skipped"),
        (&rules, bare(), json!({"purpose": "web"}), data(), "Apply hs/owner=data;managed=yes"),
        (&rules, owned(), none(), made_by("vendor-x", ""), "Skipped"),
        (&rules, owned(), json!({"ManagedBy": "OpenTofu"}), data(), "Skipped"),
        (&rules, owned(), none(), made_by("data-ci", "APN/1.0 Terraform/1.9"), "Skipped"),
        (
            &setting("skip_terraform = false"),
            bare(),
            none(),
            made_by("data-ci", "Terraform/1.9"),
            "Apply hs/owner=data;managed=yes",
        ),
        (
            &defaults,
            owned(),
            none(),
            data(),
            "Apply hs/env=prod;hs/owner=data;hs/tier=private;managed=yes",
        ),
        (
            &defaults,
            owned(),
            none(),
            nobody(),
            "Apply hs/env=prod;hs/owner=net;hs/tier=private;managed=yes",
        ),
        (&defaults, bare(), none(), nobody(), "Apply hs/owner=rest;hs/tier=private;managed=yes"),
        (&rules, owned(), json!({"hs/env": "dev"}), nobody(), "Apply hs/owner=net;managed=yes"),
        (&rules, shared(), none(), nobody(), "NoOwner"),
        (&rules, shared(), none(), data(), "Apply hs/env=prod;hs/owner=data;managed=yes"),
        (&rules, bare(), none(), made_by("other", ""), "NoOwner"),
        (&rules, none(), json!({"hs/owner": "own"}), nobody(), "Apply managed=yes"),
        (&rules, none(), json!({"hs/owner": "own", "managed": "no"}), nobody(), "Skipped"),
        (&setting("required_tags = ['owner', 'cost']"), owned(), none(), data(), "NoOwner"),
        (&setting("unknown_creator = 'skip'"), owned(), none(), nobody(), "Skipped"),
        (
            &RULES.replace("\"apply\"", "'DryRun'"),
            bare(),
            none(),
            data(),
            "DryRun hs/owner=data;managed=yes",
        ),
        (&RULES.replace("\"apply\"", "'off'"), owned(), none(), data(), ""),
        (&rules, owned(), json!({"hs/owner": "own"}), data(), ""),
        (&rules, owned(), Value::Null, data(), ""),
        (&rules, owned(), json!({"hs/claim": "other/web"}), data(), ""),
    ];
    for (number, (scope, network, tags, creator, expected)) in cases.into_iter().enumerate() {
        let plan = world(network, tags, creator).plan(scope).await;
        let decision = plan.decisions.iter().find(|decision| decision.resource_id == "subnet-1");
        let decided = decision
            .map(|it| format!("{:?} {}", it.result, encode_pairs(&it.tags)))
            .unwrap_or_default();
        assert_eq!(decided.trim_end(), expected, "case {number}");
        let is_written = plan.actions.iter().any(|action| action.label() == "subnet-1");
        assert_eq!(is_written, expected.starts_with("Apply"), "case {number}");
    }
}

#[tokio::test]
async fn a_subnet_inherits_what_its_network_gets_in_the_same_plan() {
    let mut world = world(json!({}), json!({}), Value::Null);
    world.edit(|cloud| cloud["creators"] = json!({"vpc-1": made_by("data-ci", "")}));
    assert_eq!(
        lines(&world.apply(RULES).await),
        ["tag vpc-1 10.0.0.0/16", "tag subnet-1 10.0.0.0/24"]
    );
}

#[tokio::test]
async fn what_a_network_passes_on_is_never_guessed() {
    let policy = format!(
        "[auto_import]\nmode = 'apply'\ninherit_from_network = \
         ['owner']\n[[auto_import.account_defaults]]\naccount = '{ACCOUNT}'\ntags = {{ owner = \
         'fallback' }}\n[[aws.accounts]]\nid = '222222222222'\nregions = ['eu-central-1']"
    );
    let guest = json!({"provider": "aws", "account": "222222222222", "status": "unreachable"});
    for (tags, targets) in [(json!(null), json!([])), (json!({"hs/owner": "net"}), json!([guest]))]
    {
        let network = with(vpc("vpc-1", &["10.0.0.0/16"]), json!({"tags": tags}));
        let mut world = World::new(
            std::slice::from_ref(&network),
            &[subnet(&network, "subnet-1", &["10.0.0.0/24"])],
        );
        world.edit(|cloud| cloud["targets"] = targets);
        let plan = world.plan(&policy).await;
        assert_eq!((plan.actions, plan.decisions[0].result), (Vec::new(), PolicyResult::Deferred));
    }
}

#[tokio::test]
async fn a_subnet_waits_for_the_network_that_it_would_inherit_from() {
    let world = world(json!({}), json!({}), made_by("web", "console"));
    let (engine, _) = world.read(&format!("{RULES}{DEFAULTS}")).await;
    let (accounts, mut readings) = engine.discovery(&Part::everything(), &Silent).run().await;
    // As if the network had been made between the two listings.
    readings.iter_mut().for_each(|reading| reading.listing.networks.clear());
    let discovered = Discovered::new(Inventory::new(&engine.scope, readings), accounts, &[]);
    let snapshot = engine.complete(discovered, Ok(Default::default()), &[]).await;

    let plan = engine.plan_everything_on(&snapshot, &mut Default::default()).await.unwrap();

    assert_eq!(plan.decisions[0].rule, "vpc-1 is not listed yet");
    assert_eq!((plan.actions, plan.decisions[0].result), (Vec::new(), PolicyResult::Deferred));
}
