//! `[[owners]]`: owners for what has no tag. Nothing is ever written for one.

use glob::Pattern;
use subnetctl_core::Invalid;

use super::table::{Table, Value};
use super::{account_of_any_cloud, resource_id};

/// Every list of globs that is given must have one that matches.
#[derive(Clone, Debug)]
pub struct OwnerRule {
    pub owner: String,
    pub env: Option<String>,
    pub accounts: Option<Vec<Pattern>>,
    /// On the id or the name of a network, and so on its subnets too.
    pub networks: Option<Vec<Pattern>>,
    /// On the state that holds a resource, or on its address there.
    pub terraform: Option<Vec<Pattern>>,
}

impl OwnerRule {
    fn read(table: &Table<'_>) -> Option<Self> {
        if !["account", "network", "terraform"].iter().any(|key| table.has(key)) {
            table.error(
                "this does not say what it gives an owner to",
                "add `account`, `network` or `terraform`; `account = \"*\"` matches everything",
            );
        }
        let globs = |key: &str, spelt: fn(&str) -> String| {
            let glob = |value: Value<'_>| value.parsed(|text| pattern(&spelt(text)));
            table.get(key, |value| value.nonempty_list(glob))
        };
        let accounts = globs("account", account_of_any_cloud);
        let networks = globs("network", resource_id);
        let terraform = globs("terraform", str::to_owned);
        let env = table.get("env", Value::word);
        let owner = table.require("owner", Value::word)?;
        Some(Self { owner, env, accounts, networks, terraform })
    }
}

pub(super) fn read(root: &Table<'_>) -> Vec<OwnerRule> {
    let tables = root.tables("owners");
    for table in &tables {
        if table.has("terraform") && !root.has("terraform") {
            let help = "add a [[terraform]] table that says where the states are";
            table.error_at("terraform", "no state is read, so this can match nothing", help);
        }
    }
    tables.iter().filter_map(OwnerRule::read).collect()
}

fn pattern(text: &str) -> Result<Pattern, Invalid> {
    Pattern::new(text).map_err(|error| {
        Invalid::hinted(format!("this is not a glob: {}", error.msg), "write it like prod-*")
    })
}
