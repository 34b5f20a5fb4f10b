//! Rewrites a tab of a Google Sheet in one batch, which Google applies whole or not at all.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use subnetctl_core::sheet::{Cell, Spreadsheets};
use subnetctl_core::{CloudError, CloudResult, ErrorKind};

use crate::Gcp;
use crate::client::{caller_target, send};
use crate::hosts::{Api, Audience};

const PROTECTION: &str =
    "Written by subnetctl. Edits are overwritten: change the tags in the cloud.";

struct Sheets {
    gcp: Gcp,
    service_account: Option<String>,
}

impl Gcp {
    /// Google Sheets, as a service account that the caller impersonates, or else as the caller.
    pub fn spreadsheets(&self, service_account: Option<&str>) -> Arc<dyn Spreadsheets> {
        Arc::new(Sheets { gcp: self.clone(), service_account: service_account.map(str::to_owned) })
    }
}

#[async_trait]
impl Spreadsheets for Sheets {
    async fn rewrite_tab(
        &self,
        spreadsheet_id: &str,
        tab: &str,
        rows: &[Vec<Cell>],
    ) -> CloudResult<()> {
        match self.rewrite(spreadsheet_id, tab, rows).await {
            Err(error) if self.service_account.is_none() && is_about_the_token(&error) => {
                Err(ErrorKind::Credentials.error(format!(
                    "{error}; Sheets takes only a token with its own scope, so name a \
                     `service_account` under [export.sheet]"
                )))
            }
            other => other,
        }
    }
}

impl Sheets {
    async fn rewrite(
        &self,
        spreadsheet_id: &str,
        tab: &str,
        rows: &[Vec<Cell>],
    ) -> CloudResult<()> {
        let headers =
            self.gcp.headers_for(Audience::Sheets, self.service_account.as_deref()).await?;
        let (http, calls, target) = (self.gcp.http().await?, &self.gcp.0.calls, caller_target());
        let url = Api::Sheets.url(&format!("v4/spreadsheets/{spreadsheet_id}"));

        // Only the tabs' properties: no cell is ever read back.
        let fields = [("fields", "sheets(properties(sheetId,title),protectedRanges(range))")];
        let read = || send(http.get(&url).query(&fields).headers(headers.clone()));
        let spreadsheet = calls.run(&target, "spreadsheets.get", read).await?;

        let tabs: &[Value] = spreadsheet["sheets"].as_array().map_or(&[], Vec::as_slice);
        let body = json!({"requests": requests(tabs, tab, rows)});
        let write =
            || send(http.post(format!("{url}:batchUpdate")).json(&body).headers(headers.clone()));
        calls.run(&target, "spreadsheets.batchUpdate", write).await.map(drop)
    }
}

fn is_about_the_token(error: &CloudError) -> bool {
    error.kind == ErrorKind::Credentials || error.message.contains("authentication scopes")
}

fn requests(tabs: &[Value], title: &str, rows: &[Vec<Cell>]) -> Vec<Value> {
    let id_of = |tab: &Value| tab["properties"]["sheetId"].as_i64().unwrap_or_default();
    let existing = tabs.iter().find(|tab| {
        tab["properties"]["title"]
            .as_str()
            .is_some_and(|it| it.to_lowercase() == title.to_lowercase())
    });
    let id = existing.map(id_of).or((1..).find(|id| tabs.iter().all(|tab| id_of(tab) != *id)));
    // Sizing the grid drops the rows of a longer run. A frozen row cannot be the only one.
    let grid = json!({
        "rowCount": rows.len().max(2),
        "columnCount": rows.first().map_or(1, Vec::len),
        "frozenRowCount": 1,
    });
    let rows: Vec<_> =
        rows.iter().map(|row| json!({"values": Value::from_iter(row.iter().map(cell))})).collect();
    let mut requests = vec![
        match existing {
            None => {
                json!({
                    "addSheet": {
                        "properties": {"sheetId": id, "title": title, "gridProperties": grid},
                    },
                })
            }
            Some(_) => json!({"updateSheetProperties": {
                "properties": {"sheetId": id, "gridProperties": grid},
                "fields": "gridProperties.rowCount,gridProperties.columnCount,gridProperties.frozenRowCount",
            }}),
        },
        json!({
            "updateCells": {
                "range": {"sheetId": id},
                "rows": rows,
                "fields": "userEnteredValue,userEnteredFormat.numberFormat",
            },
        }),
    ];
    let mut protections =
        existing.and_then(|tab| tab["protectedRanges"].as_array()).into_iter().flatten();
    // A tab can be protected as a whole only once, and that may be somebody else's doing.
    let is_whole =
        |range: &Value| range.as_object().is_some_and(|it| it.keys().all(|key| key == "sheetId"));
    if !protections.any(|protection| is_whole(&protection["range"])) {
        requests.push(json!({
            "addProtectedRange": {
                "protectedRange": {
                    "range": {"sheetId": id},
                    "description": PROTECTION,
                    "warningOnly": true,
                },
            },
        }));
    }
    requests
}

/// A `stringValue` is never parsed, so it cannot become a formula or lose a leading zero.
fn cell(cell: &Cell) -> Value {
    match cell {
        Cell::Unknown => json!({}),
        Cell::Flag(flag) => json!({"userEnteredValue": {"boolValue": flag}}),
        Cell::Count(count) => json!({"userEnteredValue": {"numberValue": count}}),
        Cell::Share(share) => {
            json!({
                "userEnteredValue": {"numberValue": share},
                "userEnteredFormat": {"numberFormat": {"type": "PERCENT", "pattern": "0%"}},
            })
        }
        Cell::Text(text) => json!({"userEnteredValue": {"stringValue": text}}),
    }
}
