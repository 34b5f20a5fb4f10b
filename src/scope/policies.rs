//! `[checks]`, `[auto_import]` and `[triage]`.

use std::time::Duration;

use ipnet::IpNet;
use jiff::civil::Date;
use regex::Regex;
use serde::Serialize;
use subnetctl_core::{Invalid, Tags};

use super::labels::settable_tags;
use super::table::{Table, Value};
use super::{DAY, account_of_any_cloud, bucket_url, resource_id};

/// The rules of `check`.
pub const RULES: &[&str] = &[
    "cidr_overlap",
    "claim_expired",
    "lease_expired",
    "maybe_not_in_code",
    "missing_tags",
    "network_nearly_allocated",
    "no_free_prefix",
    "not_in_code",
    "orphaned_entry",
    "planned_overlap",
    "planned_unchecked",
    "pool_nearly_full",
    "state_conflict",
    "state_unreadable",
    "subnet_filling",
    "subnet_full",
    "subnet_nearly_full",
    "subnet_reserved",
    "tag_budget_low",
    "tag_drift",
    "target_unreadable",
    "unmanaged",
];

#[derive(Clone, Debug)]
pub struct Checks {
    pub subnet_nearly_full: f64,
    pub network_nearly_allocated: f64,
    pub pool_nearly_full: f64,
    pub subnet_filling: Duration,
    pub tag_budget_low: u64,
    pub reused_ranges: Vec<IpNet>,
    pub ignore: Vec<Ignore>,
}

#[derive(Clone, Debug)]
pub struct Ignore {
    pub rule: &'static str,
    pub resource: Option<String>,
    pub range: Option<IpNet>,
    pub expires: Option<Date>,
}

impl Checks {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let ignore = |table: &Table<'_>| {
            table.require("reason", Value::word);
            let resource = table.get("resource", Value::word).map(|id| resource_id(&id));
            let (range, expires) =
                (table.get("range", Value::cidr), table.get("expires", Value::date));
            Some(Ignore { rule: table.require("rule", Value::choice)?, resource, range, expires })
        };
        let shared_address_space = || "100.64.0.0/10".parse().into_iter().collect();
        Self {
            subnet_nearly_full: table.get("subnet_nearly_full", Value::share).unwrap_or(0.8),
            network_nearly_allocated: table
                .get("network_nearly_allocated", Value::share)
                .unwrap_or(0.8),
            pool_nearly_full: table.get("pool_nearly_full", Value::share).unwrap_or(0.8),
            subnet_filling: table.get("subnet_filling", Value::duration).unwrap_or(DAY * 30),
            tag_budget_low: table.get("tag_budget_low", Value::number).unwrap_or(45),
            reused_ranges: table
                .list("reused_ranges", Value::cidr)
                .unwrap_or_else(shared_address_space),
            ignore: table.tables("ignore").iter().filter_map(ignore).collect(),
        }
    }

    /// Whether the range overlaps others on purpose.
    pub fn is_reused(&self, range: IpNet) -> bool {
        self.reused_ranges.iter().any(|reused| reused.contains(&range))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum AutoImportMode {
    Off,
    DryRun,
    Apply,
}

#[derive(Clone, Debug, Serialize)]
pub struct AutoImport {
    pub mode: AutoImportMode,
    pub required_tags: Vec<String>,
    pub inherit_from_network: Vec<String>,
    pub skip_unknown_creator: bool,
    pub skip_terraform: bool,
    pub skip: Vec<Skip>,
    /// By the start of the creator's name.
    pub from_creator: Vec<(String, Tags)>,
    pub account_defaults: Vec<(String, Tags)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skip {
    pub tag_key: Option<String>,
    pub tag_value: Option<String>,
    pub principal_prefix: Option<String>,
}

impl AutoImport {
    pub(super) fn read(table: &Table<'_>) -> Self {
        let tags_by = |list: &str, key: &str| -> Vec<(String, Tags)> {
            let read = |table: &Table<'_>| {
                table.require(key, Value::word).zip(table.require("tags", settable_tags))
            };
            table.tables(list).iter().filter_map(read).collect()
        };
        let defaults = tags_by("account_defaults", "account").into_iter();
        Self {
            mode: match table.get("mode", Value::choice) {
                Some("apply") => AutoImportMode::Apply,
                Some("dry-run") | None if table.exists() => AutoImportMode::DryRun,
                _ => AutoImportMode::Off,
            },
            required_tags: table.list("required_tags", Value::word).unwrap_or(vec!["owner".into()]),
            inherit_from_network: table
                .list("inherit_from_network", Value::word)
                .unwrap_or_default(),
            skip_unknown_creator: table.get("unknown_creator", Value::choice) == Some("skip"),
            skip_terraform: table.get("skip_terraform", Value::flag).unwrap_or(true),
            skip: table.tables("skip").iter().map(Skip::read).collect(),
            from_creator: tags_by("from_creator", "principal_prefix"),
            account_defaults: defaults
                .map(|(id, tags)| (account_of_any_cloud(&id), tags))
                .collect(),
        }
    }
}

impl Skip {
    fn read(table: &Table<'_>) -> Self {
        if !table.has("tag_key") && (table.has("tag_value") || !table.has("principal_prefix")) {
            table.error(
                "this does not say what to skip",
                "add `tag_key`, or only `principal_prefix`",
            );
        }
        Self {
            tag_key: table.get("tag_key", Value::word),
            tag_value: table.get("tag_value", Value::text),
            principal_prefix: table.get("principal_prefix", Value::word),
        }
    }
}

#[derive(Clone, Debug)]
pub struct TriageRules {
    pub protect_tags: Tags,
    pub protect_names: Vec<glob::Pattern>,
    pub protect_users: Vec<String>,
    pub expiry_tag: String,
    pub min_age: Duration,
    pub ephemeral_patterns: Vec<Regex>,
    pub liveness_objects: Vec<String>,
    pub managed_instance_tags: Tags,
    pub dns_zones: Vec<String>,
}

impl TriageRules {
    pub const INFRA_ID: &str = "{infra_id}";

    pub(super) fn read(table: &Table<'_>) -> Self {
        let glob = |text: &str| {
            glob::Pattern::new(text).map_err(|error| {
                Invalid::hinted(
                    format!("this is not a glob: {}", error.msg),
                    "write it like prod-*",
                )
            })
        };
        let regex = |text: &str| {
            Regex::new(text).map_err(|error| {
                let cause = error.to_string();
                let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Invalid::hinted(
                    format!("this is not a regular expression: {cause}"),
                    "write it like '^ci-[0-9]+'",
                )
            })
        };
        let object =
            |text: &str| bucket_url(&text.replace(Self::INFRA_ID, "id")).map(|_| text.to_owned());
        // Without the infra id, a teardown would name a zone that every cluster shares.
        let zone = |text: &str| match text.contains(Self::INFRA_ID) {
            true => Ok(text.to_owned()),
            false => {
                Err(Invalid::hinted("this zone is not one network's own", "put {infra_id} in it"))
            }
        };
        let tag_patterns = |value: Value<'_>| match value.is_table() {
            true => value.tags(),
            false => Some(value.list(|key| Some((key.word()?, "*".into()))).into_iter().collect()),
        };
        Self {
            protect_tags: table.get("protect_tags", tag_patterns).unwrap_or_default(),
            protect_names: table
                .list("protect_names", |value| value.parsed(glob))
                .unwrap_or_default(),
            protect_users: table.list("protect_users", Value::word).unwrap_or_default(),
            expiry_tag: table.get("expiry_tag", Value::word).unwrap_or("expirationDate".into()),
            min_age: table.get("min_age", Value::duration).unwrap_or(DAY),
            ephemeral_patterns: table
                .list("ephemeral_patterns", |value| value.parsed(regex))
                .unwrap_or_default(),
            liveness_objects: table
                .list("liveness_objects", |value| value.parsed(object))
                .unwrap_or_default(),
            managed_instance_tags: table
                .get("managed_instance_tags", tag_patterns)
                .unwrap_or_default(),
            dns_zones: table.list("dns_zones", |value| value.parsed(zone)).unwrap_or_default(),
        }
    }
}
