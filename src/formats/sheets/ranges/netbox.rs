//! The reply of NetBox's `/api/ipam/prefixes/`, or its `results` alone.

use serde::Deserialize;
use serde_json::Value;
use subnetctl_core::cidr;

use super::{Fault, Ranges, description, is_container};
use crate::inventory::OutsideRange;

#[derive(Deserialize)]
struct Page {
    count: Option<usize>,
    next: Option<String>,
    results: Vec<Prefix>,
}

#[derive(Deserialize)]
struct Prefix {
    prefix: Option<String>,
    /// An object with a `value`, or that value alone.
    #[serde(default)]
    status: Value,
    description: Option<String>,
}

pub fn ranges(text: &str) -> Ranges {
    let page = if text.trim_start().starts_with('[') {
        serde_json::from_str(text).map(|results| Page { count: None, next: None, results })
    } else {
        serde_json::from_str::<Page>(text)
    };
    let Page { count, next, results } = page.map_err(|error| Fault {
        cause: format!("line {} is not as in NetBox's list of prefixes", error.line()),
        detail: Some(error.to_string()),
    })?;
    if next.is_some() || count.is_some_and(|count| count > results.len()) {
        return Err(Fault {
            cause: "it is only one page of the prefixes".into(),
            detail: Some("export them as CSV, or join the `results` of all pages".into()),
        });
    }
    if results.is_empty() {
        return Err(Fault::new("it is empty"));
    }
    let mut ranges = Vec::new();
    for (number, row) in (1..).zip(results) {
        let prefix = row.prefix.ok_or_else(|| Fault::in_row(number, "it has no `prefix`"))?;
        let cidr = cidr::parse(&prefix).map_err(|detail| Fault::in_row(number, detail))?;
        if !row.status["value"].as_str().or(row.status.as_str()).is_some_and(is_container) {
            let about = row.description.as_deref().and_then(description);
            ranges.push(OutsideRange { cidr, description: about });
        }
    }
    Ok(ranges)
}
