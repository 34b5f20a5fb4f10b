//! `[serve]` and `[export.sheet]`.

use std::time::Duration;

use subnetctl_core::{Invalid, Provider};
use url::Url;

use super::table::{Table, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct SheetExport {
    pub spreadsheet_id: String,
    pub tab: String,
    pub tag_columns: Vec<String>,
    pub service_account: Option<String>,
}

impl SheetExport {
    pub(super) fn read(export: &Table<'_>) -> Option<Self> {
        let table = Some(export.table("sheet")).filter(Table::exists)?;
        let id = |text: &str| {
            let in_url = text.strip_prefix("https://docs.google.com/spreadsheets/d/");
            let id = in_url.and_then(|rest| rest.split('/').next()).unwrap_or(text);
            let valid =
                !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            valid.then(|| id.to_owned()).ok_or(Invalid::hinted(
                "this is not a spreadsheet's id",
                "copy it from the URL, after /d/",
            ))
        };
        let tab = table.get("tab", Value::word).unwrap_or("Subnets".into());
        let tag_columns = table.list("tag_columns", Value::word).unwrap_or_default();
        let service_account = table.get("service_account", super::clouds::service_account);
        Some(Self {
            spreadsheet_id: table.require("spreadsheet_id", |value| value.parsed(id))?,
            tab,
            tag_columns,
            service_account,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Serve {
    pub resync_interval: Duration,
    pub debounce: Duration,
    /// The queue that each cloud's events arrive in.
    pub queues: Vec<(Provider, String)>,
    pub max_investigations: usize,
}

impl Serve {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let queue = |key, check: fn(&str) -> Result<(), Invalid>| {
            table.get(key, |value| value.parsed(|queue| check(queue).map(|()| queue.to_owned())))
        };
        let queues = [
            (Provider::Aws, queue("sqs_queue_url", check_sqs_url)),
            (Provider::Gcp, queue("pubsub_subscription", check_subscription)),
            (Provider::Azure, queue("azure_queue_url", check_azure_queue_url)),
        ];
        let resync_interval = table.get("resync_interval", Value::duration);
        if resync_interval == Some(Duration::ZERO) {
            table.error_at("resync_interval", "reads would never pause", "write it like \"10m\"");
        }
        let max_investigations = table.get("max_investigations", Value::number).unwrap_or(2);
        Self {
            resync_interval: resync_interval.unwrap_or(Duration::from_mins(10)),
            debounce: table.get("debounce", Value::duration).unwrap_or(Duration::from_secs(10)),
            queues: queues.into_iter().filter_map(|(at, queue)| Some((at, queue?))).collect(),
            max_investigations: max_investigations.min(1000) as usize,
        }
    }
}

fn check_subscription(name: &str) -> Result<(), Invalid> {
    match name.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "subscriptions", id] if !project.is_empty() && !id.is_empty() => {
            Ok(())
        }
        _ => Err(Invalid::hinted(
            "this is not a subscription",
            "write it like projects/P/subscriptions/S",
        )),
    }
}

fn check_sqs_url(text: &str) -> Result<(), Invalid> {
    let is_own = |labels: &[&str]| {
        matches!(labels, ["sqs", region, "amazonaws", "com" | "eu"] | ["sqs", region, "amazonaws", "com", "cn"]
            if !region.starts_with("s3"))
    };
    check_queue_url(
        text,
        is_own,
        &["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_SQS"],
        "https://sqs.REGION.amazonaws.com/ACCOUNT/NAME",
    )
}

fn check_azure_queue_url(text: &str) -> Result<(), Invalid> {
    let is_own = |labels: &[&str]| {
        matches!(
            labels,
            [_, "queue", "core", "windows" | "usgovcloudapi", "net"]
                | [_, "queue", "core", "chinacloudapi", "cn"]
        )
    };
    let variables = ["SUBNETCTL_AZURE_QUEUE_ENDPOINT", "SUBNETCTL_AZURE_ENDPOINT"];
    check_queue_url(text, is_own, &variables, "https://ACCOUNT.queue.core.windows.net/NAME")
}

/// Credentials go to this URL, and the scope file arrives by pull request.
fn check_queue_url(
    text: &str,
    is_own: impl Fn(&[&str]) -> bool,
    variables: &[&str],
    example: &str,
) -> Result<(), Invalid> {
    let allowed = Url::parse(text).is_ok_and(|url| {
        let labels: Vec<_> = url.authority().split('.').collect();
        let mut endpoints =
            variables.iter().filter_map(|name| Url::parse(&std::env::var(name).ok()?).ok());
        let is_plain = url.username().is_empty() && url.password().is_none();
        is_plain
            && ((url.scheme() == "https" && is_own(&labels))
                || endpoints.any(|endpoint| endpoint.origin() == url.origin()))
    });
    allowed.then_some(()).ok_or_else(|| {
        Invalid::hinted(
            format!("this queue is neither on its cloud's own domain nor under {}", variables[0]),
            format!("write it like {example}"),
        )
    })
}
