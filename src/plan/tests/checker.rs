use super::claim;
use crate::plan::{Plan, PlanDocument};
use crate::support::error::Error;
use crate::testing::{World, subnet, vpc};

/// What `apply` says to a saved plan in which one text was replaced.
async fn refusal(from: &str, to: &str, times: usize) -> String {
    let network = vpc("vpc-1", &["10.0.0.0/16"]);
    let world = World::new(
        std::slice::from_ref(&network),
        &[subnet(&network, "subnet-1", &["10.0.0.0/24"])],
    );
    let reserved = claim("db", "a", "cidrs = '10.0.9.0/24'; mode = 'allocate'");
    world.apply(&reserved).await;
    let scope = reserved + &claim("web", "ab", "prefix_length = 24");
    let saved = serde_json::to_string(&PlanDocument::from(&world.plan(&scope).await)).unwrap();
    let edited: PlanDocument = serde_json::from_str(&saved.replacen(from, to, times)).unwrap();
    let reasons = match Plan::try_from(edited) {
        Err(reason) => vec![reason],
        Ok(plan) => match world.execute(&scope, &plan).await {
            Err(Error::Stale(reasons)) => reasons,
            _ => panic!("{to} was not refused"),
        },
    };
    assert_eq!(world.read(&scope).await.1.inventory.subnets.len(), 1);
    reasons.join("; ")
}

#[tokio::test]
async fn a_plan_that_was_tampered_with_is_refused() {
    for (to, expected) in [
        ("10.0.0.128/25", "overlaps 10.0.0.0/24 of subnet-1"),
        ("10.0.2.0/23", "overlaps 10.0.2.0/23 of claims.web"),
        ("10.0.8.0/22", "overlaps 10.0.9.0/24 of the claim acme/db"),
        ("10.1.0.0/24", "is outside vpc-1"),
        ("10.0.5.1/24", "host bits"),
    ] {
        let reasons = refusal("10.0.1.0/24", to, usize::MAX).await;
        assert!(reasons.contains(expected), "{to}: {reasons}");
    }
    assert!(
        refusal("10.0.1.0/24", "10.0.5.0/24", 1).await.contains("disagrees with its ledger entry")
    );
}
