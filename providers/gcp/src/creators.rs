use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use subnetctl_core::{CloudResult, Creator, Creators, Pacer, Site, events};

use crate::Gcp;
use crate::hosts::Api;

/// Cloud Logging allows 60 listings a minute.
static LISTINGS: Pacer = Pacer::new(40, 20);
const RETENTION: SignedDuration = SignedDuration::from_hours(400 * 24);

#[async_trait]
impl Creators for Gcp {
    async fn creators(&self, site: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        let project = &site.account.id;
        let filter = format!(
            r#"logName="projects/{project}/logs/cloudaudit.googleapis.com%2Factivity" AND protoPayload.methodName:"networks.insert" AND timestamp>="{:.0}""#,
            Timestamp::now() - RETENTION
        );
        let request = |http: &reqwest::Client, token: &str| {
            let body = json!({
                "resourceNames": [format!("projects/{project}")],
                "filter": filter,
                "orderBy": "timestamp desc",
                "pageSize": 1000,
                "pageToken": token,
            });
            http.post(Api::Logging.url("v2/entries:list")).json(&body)
        };

        let entries = self
            .reading(site)
            .rest_pages("entries.list", "entries", Some(&LISTINGS), request)
            .await?;
        // Only an operation's last entry shows that it failed.
        let failed: HashSet<_> = entries
            .iter()
            .filter(|it| events::audited_call_failed(it))
            .filter_map(|it| it["operation"]["id"].as_str())
            .collect();
        let worked = entries.iter().filter(|entry| {
            entry["operation"]["id"].as_str().is_none_or(|id| !failed.contains(id))
        });
        // Oldest first, so that whoever made a name last is its creator.
        Ok(worked.rev().filter_map(events::audit_log_creation).collect())
    }
}
