//! Ids and regions as people type them, in the spelling of the inventory.

use super::clouds::is_aws_account;

/// An account id as the inventory spells it, where the cloud is not known yet.
pub fn account_of_any_cloud(text: &str) -> String {
    let digits = text.replace(['-', ' '], "");
    if is_aws_account(&digits) { digits } else { text.trim().to_lowercase() }
}

/// What has the form of an AWS or Azure id is never taken for a name.
pub fn can_name_an_account(text: &str) -> bool {
    !is_aws_account(text) && uuid::Uuid::try_parse(text).is_err()
}

/// `West Europe` gives `westeurope`.
pub fn region_of_any_cloud(text: &str) -> String {
    text.to_lowercase().replace(' ', "")
}

/// An id as the inventory spells it. A name is left as it is.
pub fn resource_id(text: &str) -> String {
    let text = text.trim();
    if text.get(..15).is_some_and(|start| start.eq_ignore_ascii_case("/subscriptions/")) {
        return text.trim_end_matches('/').to_ascii_lowercase();
    }
    match text.find("/projects/") {
        Some(at) if text.contains("googleapis.com/") => text[at + 1..].to_owned(),
        _ => text.to_owned(),
    }
}
