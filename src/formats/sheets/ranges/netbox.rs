//! The reply of NetBox's or Nautobot's `/api/ipam/prefixes/`, or its `results` alone.

use serde_json::Value;
use subnetctl_core::{Invalid, cidr};

use super::listing::{RangeListing, in_row};

pub fn read(text: &str, listing: &mut RangeListing) -> Result<(), Invalid> {
    let reply: Value = serde_json::from_str(text).map_err(|error| {
        Invalid::hinted(format!("line {} is not JSON", error.line()), error.to_string())
    })?;
    let Some(rows) = reply.get("results").unwrap_or(&reply).as_array() else {
        return Err(Invalid::new("it is not NetBox's list of prefixes"));
    };
    // The last page by cursor has no links, and shows only by its null count.
    let is_counted = |count: &Value| count.as_u64().is_some_and(|it| it <= rows.len() as u64);
    if !reply["next"].is_null() || !reply.get("count").is_none_or(is_counted) {
        let hint = "export them as CSV, or join the `results` of all pages into one list";
        return Err(Invalid::hinted("it is only one page of the prefixes", hint));
    }
    if rows.is_empty() {
        return Err(Invalid::new("it is empty"));
    }
    // NetBox marks a container by its status, and Nautobot by its type.
    let kinds = |row| ["status", "type"].map(|key| Value::get(row, key));
    let is_from_api = reply.is_object() || rows[0].get("url").is_some();
    if is_from_api && rows.iter().all(|row| kinds(row) == [None, None]) {
        let hint = "export it without `brief`, and with `status` and `type` among any `fields`";
        return Err(Invalid::hinted("it does not say which prefixes are containers", hint));
    }
    for (number, row) in (1..).zip(rows) {
        let prefix = row["prefix"].as_str().ok_or_else(|| in_row(number, "it has no `prefix`"))?;
        let cidr = cidr::parse(prefix).map_err(|hint| in_row(number, hint))?;
        let mut words = kinds(row)
            .into_iter()
            .flatten()
            .filter_map(|it| it.get("value").unwrap_or(it).as_str());
        let is_container = words.any(|word| word.eq_ignore_ascii_case("container"));
        listing.add_row(&[cidr], is_container, row["description"].as_str().unwrap_or_default())?;
    }
    Ok(())
}
