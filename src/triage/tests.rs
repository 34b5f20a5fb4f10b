use serde_json::{Value, json};

use super::{Verdict, references_in};
use crate::testing::{World, subnet, vpc, with};

const RULES: &str = "[triage]\nprotect_tags = { keep = '*' }\nprotect_names = \
                     ['*-prod*']\nprotect_users = ['oncall']\nephemeral_patterns = ['^ci-\\d+']";

fn cluster(tags: Value) -> World {
    let tags = with(json!({"Name": "ci-12-vpc", "expirationDate": "2020-01-31"}), tags);
    World::new(&[with(vpc("vpc-0123456789abcdef0", &["10.0.0.0/16"]), json!({"tags": tags}))], &[])
}

#[tokio::test]
async fn each_tag_and_name_turns_the_verdict() {
    use Verdict::{DoNotDelete, SafeToDelete, Uncertain};
    for (tags, verdict, because) in [
        (json!({}), SafeToDelete, None),
        (json!({"Keep": ""}), DoNotDelete, Some("Protection tags")),
        (json!({"Name": "ci-12-PROD-vpc"}), DoNotDelete, Some("Protected name")),
        (
            json!({"kubernetes.io/cluster/ci-7-oncall": "owned"}),
            DoNotDelete,
            Some("Protected user"),
        ),
        (json!({"expirationDate": "2999-01-31T10:00+00:00"}), DoNotDelete, Some("Expiry or age")),
        (json!({"expirationDate": "31/01/2020"}), Uncertain, Some("Expiry or age")),
        (json!({"Name": "payments"}), Uncertain, Some("Throw-away pattern")),
        (json!({"kubernetes.io/cluster/ci-12": "shared"}), Uncertain, Some("Throw-away pattern")),
    ] {
        let (estate, discovered) = cluster(tags.clone()).read(RULES).await;
        let report =
            estate.triage(&discovered, &["vpc-0123456789abcdef0".into()]).await.unwrap().remove(0);
        assert_eq!((report.verdict, report.because), (verdict, Vec::from_iter(because)), "{tags}");
        assert_eq!(report.teardown.is_some(), verdict == SafeToDelete);
    }
}

#[tokio::test]
async fn ids_are_found_in_pasted_text() {
    let (estate, discovered) = cluster(json!({})).read(RULES).await;
    let text = "leaked: `ci-12`, (arn:aws:ec2:eu:1:vpc/vpc-0fedcba9876543210). Not vpc-flow-logs; \
                maybe ci-99.";
    let found = references_in(text, &discovered.inventory, &estate.scope.triage);
    assert_eq!(found, ["ci-12", "ci-99", "vpc-0fedcba9876543210"]);
}

#[tokio::test]
async fn a_claim_holds_it_without_a_ledger() {
    let verdict = async |world: &World, claims: &str| {
        let (estate, discovered) = world.read(&format!("{RULES}\n{claims}")).await;
        estate.triage(&discovered, &["ci-12".into()]).await.unwrap()[0].verdict
    };
    let mut world = cluster(json!({}));
    let claim = "[claims.web]\nnetwork = 'ci-12-vpc'\nprefix_length = 24";
    assert_eq!(verdict(&world, claim).await, Verdict::DoNotDelete);

    let idle = subnet(&vpc("vpc-0123456789abcdef0", &[]), "subnet-1", &["10.0.0.0/24"]);
    world.add(
        "subnets",
        with(idle, json!({"available_ips": 251, "tags": {"hs/claim": "acme/gone"}})),
    );
    assert_eq!(verdict(&world, "").await, Verdict::SafeToDelete);
    world.edit(|cloud| cloud["subnets"][0]["tags"]["hs/claim"] = json!("other/web"));
    assert_eq!(verdict(&world, "").await, Verdict::Uncertain);
}
