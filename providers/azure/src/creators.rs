use std::collections::BTreeMap;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use subnetctl_core::{CloudResult, Creator, Creators, Site};

use crate::Azure;

/// The Activity Log keeps 90 days, and refuses a filter that starts earlier.
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24 - 1);
/// A whole event is kilobytes of claims and request bodies.
const FIELDS: &str = "caller,eventTimestamp,operationName,resourceId,subStatus";

#[async_trait]
impl Creators for Azure {
    async fn creators(&self, site: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        let path = format!(
            "/subscriptions/{}/providers/Microsoft.Insights/eventtypes/management/values",
            site.account.id
        );
        let now = Timestamp::now();
        let filter = format!(
            "eventTimestamp ge '{:.0}' and eventTimestamp le '{now}' and resourceProvider eq \
             'Microsoft.Network'",
            now - RETENTION
        );
        let mut events: Vec<Value> = self
            .reading(site)
            .list(
                "activityLogs.list",
                &path,
                &[("api-version", "2015-04-01"), ("$filter", &filter), ("$select", FIELDS)],
            )
            .await?;
        // Oldest first, so that whoever made a name last is its creator.
        events.sort_by_cached_key(|event| {
            event["eventTimestamp"].as_str().and_then(|at| at.parse::<Timestamp>().ok())
        });
        Ok(events.iter().filter_map(creation).collect())
    }
}

/// A write is logged alike for creation and update; only the status of its reply tells them apart.
fn creation(event: &Value) -> Option<(String, Creator)> {
    let operation = event["operationName"]["value"].as_str()?.to_lowercase();
    let is_ours = [
        "microsoft.network/virtualnetworks/write",
        "microsoft.network/virtualnetworks/subnets/write",
    ]
    .contains(&operation.as_str());
    let creator = Creator {
        principal: event["caller"].as_str().filter(|caller| !caller.is_empty())?.into(),
        user_agent: None,
    };
    let id = event["resourceId"].as_str().or(event["resourceUri"].as_str())?.to_ascii_lowercase();
    (is_ours && event["subStatus"]["value"] == "Created").then_some((id, creator))
}
