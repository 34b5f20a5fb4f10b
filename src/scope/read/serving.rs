//! `[serve]` and `[export.sheet]`.

use subnetctl_core::{Invalid, Provider};
use url::Url;

use super::clouds::service_account;
use super::table::TomlTable;
use crate::scope::keys::{serve, sheet};
use crate::scope::{Serve, SheetExport};

pub fn sheet(table: &TomlTable<'_>) -> Option<SheetExport> {
    let (tab, tag_columns) = (table.or_default(sheet::tab), table.or_default(sheet::tag_columns));
    let service_account = table.parse(sheet::service_account, service_account);
    let spreadsheet_id = table.parse(sheet::spreadsheet_id, spreadsheet_id)?;
    Some(SheetExport { spreadsheet_id, tab, tag_columns, service_account })
}

fn spreadsheet_id(text: &str) -> Result<String, Invalid> {
    let in_url = text.strip_prefix("https://docs.google.com/spreadsheets/d/");
    let id = in_url.and_then(|rest| rest.split('/').next()).unwrap_or(text);
    let valid = !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    valid
        .then(|| id.to_owned())
        .ok_or(Invalid::hinted("this is not a spreadsheet's id", "copy it from the URL, after /d/"))
}

pub fn serve(table: &TomlTable<'_>) -> Serve {
    let queues = [
        (Provider::Aws, table.parse(serve::sqs_queue_url, sqs_url)),
        (Provider::Gcp, table.parse(serve::pubsub_subscription, subscription)),
        (Provider::Azure, table.parse(serve::azure_queue_url, azure_queue_url)),
    ];
    let resync_interval = table.or_default(serve::resync_interval);
    if resync_interval.is_zero() {
        table.error_at(serve::resync_interval, "reads would never pause", "write it like \"10m\"");
    }
    Serve {
        resync_interval,
        debounce: table.or_default(serve::debounce),
        queues: queues.into_iter().filter_map(|(at, queue)| Some((at, queue?))).collect(),
        max_investigations: table.or_default(serve::max_investigations).min(1000) as usize,
    }
}

fn subscription(name: &str) -> Result<String, Invalid> {
    match name.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "subscriptions", id] if !project.is_empty() && !id.is_empty() => {
            Ok(name.to_owned())
        }
        _ => Err(Invalid::hinted(
            "this is not a subscription",
            "write it like projects/P/subscriptions/S",
        )),
    }
}

fn sqs_url(text: &str) -> Result<String, Invalid> {
    let is_own = |labels: &[&str]| {
        matches!(labels, ["sqs", region, "amazonaws", "com" | "eu"] | ["sqs", region, "amazonaws", "com", "cn"]
            if !region.starts_with("s3"))
    };
    let variables = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_SQS"];
    queue_url(text, is_own, &variables, "https://sqs.REGION.amazonaws.com/ACCOUNT/NAME")
}

fn azure_queue_url(text: &str) -> Result<String, Invalid> {
    let is_own = |labels: &[&str]| {
        matches!(
            labels,
            [_, "queue", "core", "windows" | "usgovcloudapi", "net"]
                | [_, "queue", "core", "chinacloudapi", "cn"]
        )
    };
    let variables = ["SUBNETCTL_AZURE_QUEUE_ENDPOINT", "SUBNETCTL_AZURE_ENDPOINT"];
    queue_url(text, is_own, &variables, "https://ACCOUNT.queue.core.windows.net/NAME")
}

/// Credentials go to this URL, and the scope file arrives by pull request.
fn queue_url(
    text: &str,
    is_own: impl Fn(&[&str]) -> bool,
    variables: &[&str],
    example: &str,
) -> Result<String, Invalid> {
    let allowed = Url::parse(text).is_ok_and(|url| {
        let labels: Vec<_> = url.authority().split('.').collect();
        let mut endpoints =
            variables.iter().filter_map(|name| Url::parse(&std::env::var(name).ok()?).ok());
        let is_plain = url.username().is_empty() && url.password().is_none();
        is_plain
            && ((url.scheme() == "https" && is_own(&labels))
                || endpoints.any(|endpoint| endpoint.origin() == url.origin()))
    });
    allowed.then(|| text.to_owned()).ok_or_else(|| {
        Invalid::hinted(
            format!("this queue is neither on its cloud's own domain nor under {}", variables[0]),
            format!("write it like {example}"),
        )
    })
}
