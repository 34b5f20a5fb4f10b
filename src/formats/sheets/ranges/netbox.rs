//! The reply of NetBox's `/api/ipam/prefixes/`, or its `results` alone.

use serde::Deserialize;
use serde_json::Value;
use subnetctl_core::{Invalid, cidr};

use super::listing::{RangeListing, in_row};

#[derive(Deserialize)]
struct NetboxPage {
    count: Option<usize>,
    next: Option<String>,
    results: Vec<NetboxPrefix>,
}

#[derive(Deserialize)]
struct NetboxPrefix {
    prefix: Option<String>,
    /// An object with a `value`, or that value alone.
    #[serde(default)]
    status: Value,
    description: Option<String>,
}

pub fn read(text: &str, listing: &mut RangeListing) -> Result<(), Invalid> {
    let page = if text.trim_start().starts_with('[') {
        serde_json::from_str(text).map(|results| NetboxPage { count: None, next: None, results })
    } else {
        serde_json::from_str::<NetboxPage>(text)
    };
    let NetboxPage { count, next, results } = page.map_err(|error| {
        let cause = format!("line {} is not as in NetBox's list of prefixes", error.line());
        Invalid::hinted(cause, error.to_string())
    })?;
    if next.is_some() || count.is_some_and(|count| count > results.len()) {
        let hint = "export them as CSV, or join the `results` of all pages";
        return Err(Invalid::hinted("it is only one page of the prefixes", hint));
    }
    if results.is_empty() {
        return Err(Invalid::new("it is empty"));
    }
    for (number, row) in (1..).zip(results) {
        let prefix = row.prefix.ok_or_else(|| in_row(number, "it has no `prefix`"))?;
        let cidr = cidr::parse(&prefix).map_err(|hint| in_row(number, hint))?;
        let status = row.status["value"].as_str().or(row.status.as_str());
        listing.add(cidr, status.unwrap_or_default(), &row.description.unwrap_or_default());
    }
    Ok(())
}
