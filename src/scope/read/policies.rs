//! `[checks]`, `[auto_import]`, `[[owners]]` and `[triage]`.

use regex::{Regex, RegexBuilder};
use subnetctl_core::{Invalid, Tags};

use super::table::TomlTable;
use crate::scope::keys::declaration::{ScopeKey, ValueKind};
use crate::scope::keys::{
    account_defaults, auto_import, checks, from_creator, ignore, owner_rule, skip, triage,
};
use crate::scope::{
    AutoImport, AutoImportMode, Checks, Ignore, OwnerRule, Skip, TriageRules, account_of_any_cloud,
    bucket_url, globs, resource_id,
};

const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_LENGTH: usize = 1000;
/// What the patterns may take together once compiled. `\w{100}` alone takes 5 MiB.
const MAX_COMPILED_MIB: usize = 64;

pub fn checks(table: &TomlTable<'_>) -> Checks {
    Checks {
        subnet_nearly_full: table.or_default(checks::subnet_nearly_full),
        network_nearly_allocated: table.or_default(checks::network_nearly_allocated),
        pool_nearly_full: table.or_default(checks::pool_nearly_full),
        subnet_filling: table.or_default(checks::subnet_filling),
        tag_budget_low: table.or_default(checks::tag_budget_low),
        reused_ranges: table.or_default(checks::reused_ranges),
        ignore: table.tables(checks::ignore).iter().filter_map(ignore).collect(),
    }
}

fn ignore(table: &TomlTable<'_>) -> Option<Ignore> {
    // The reason is for the file's reviewers, so it is checked and not kept.
    table.get(ignore::reason);
    let resource = table.get(ignore::resource);
    let (range, expires) = (table.get(ignore::range), table.get(ignore::expires));
    Some(Ignore { rule: table.get(ignore::rule)?, resource, range, expires })
}

pub fn auto_import(table: &TomlTable<'_>) -> AutoImport {
    let creators = table.tables(auto_import::from_creator);
    let accounts = table.tables(auto_import::account_defaults);
    AutoImport {
        mode: if table.exists() {
            table.or_default(auto_import::mode)
        } else {
            AutoImportMode::Off
        },
        required_tags: table.or_default(auto_import::required_tags),
        inherit_from_network: table.or_default(auto_import::inherit_from_network),
        skip_unknown_creator: table.or_default(auto_import::unknown_creator),
        skip_terraform: table.or_default(auto_import::skip_terraform),
        skip: table.tables(auto_import::skip).iter().map(skip).collect(),
        from_creator: tags_by(from_creator::principal_prefix, &creators),
        account_defaults: tags_by(account_defaults::account, &accounts),
    }
}

fn tags_by<K: ValueKind>(key: &ScopeKey<K>, tables: &[TomlTable<'_>]) -> Vec<(K::Output, Tags)> {
    tables.iter().filter_map(|table| table.get(key).zip(table.get(from_creator::tags))).collect()
}

fn skip(table: &TomlTable<'_>) -> Skip {
    if !table.has(skip::tag_key)
        && (table.has(skip::tag_value) || !table.has(skip::principal_prefix))
    {
        table.error("this does not say what to skip", "add `tag_key`, or only `principal_prefix`");
    }
    Skip {
        tag_key: table.get(skip::tag_key),
        tag_value: table.get(skip::tag_value),
        principal_prefix: table.get(skip::principal_prefix),
    }
}

pub fn owner_rule(table: &TomlTable<'_>, has_states: bool) -> Option<OwnerRule> {
    if table.has(owner_rule::terraform) && !has_states {
        let help = "add a [[terraform]] table that says where the states are";
        table.error_at(owner_rule::terraform, "no state is read, so this can match nothing", help);
    }
    if !table.has_any(&[owner_rule::account, owner_rule::network, owner_rule::terraform]) {
        table.error(
            "this does not say what it gives an owner to",
            "add `account`, `network` or `terraform`; `account = \"*\"` matches everything",
        );
    }
    let accounts = table.parse_each(owner_rule::account, |id| glob(&account_of_any_cloud(id)));
    let networks = table.parse_each(owner_rule::network, |id| glob(&resource_id(id)));
    let terraform = table.parse_each(owner_rule::terraform, glob);
    let env = table.get(owner_rule::env);
    Some(OwnerRule { owner: table.get(owner_rule::owner)?, env, accounts, networks, terraform })
}

pub fn triage(table: &TomlTable<'_>) -> TriageRules {
    TriageRules {
        protect_tags: table.or_default(triage::protect_tags),
        protect_names: table.parse_each(triage::protect_names, glob).unwrap_or_default(),
        protect_users: table.or_default(triage::protect_users),
        expiry_tag: table.or_default(triage::expiry_tag),
        min_age: table.or_default(triage::min_age),
        ephemeral_patterns: ephemeral_patterns(table),
        liveness_objects: table.parse_each(triage::liveness_objects, object).unwrap_or_default(),
        managed_instance_tags: table.or_default(triage::managed_instance_tags),
        dns_zones: table.parse_each(triage::dns_zones, dns_zone).unwrap_or_default(),
    }
}

fn glob(text: &str) -> Result<glob::Pattern, Invalid> {
    globs::pattern(text, "prod-*")
}

fn ephemeral_patterns(table: &TomlTable<'_>) -> Vec<Regex> {
    let key = triage::ephemeral_patterns;
    let Some(count) = table.get(key).map(|patterns| patterns.len()) else { return Vec::new() };
    if count > MAX_PATTERNS {
        let cause = format!("there are more than the limit of {MAX_PATTERNS} patterns");
        table.error_at(key, cause, "let one pattern match several names");
        return Vec::new();
    }
    table.parse_each(key, |text| regex(text, (MAX_COMPILED_MIB << 20) / count)).unwrap_or_default()
}

fn regex(text: &str, max_bytes: usize) -> Result<Regex, Invalid> {
    if text.chars().count() > MAX_PATTERN_LENGTH {
        let cause = format!("this is longer than the limit of {MAX_PATTERN_LENGTH} characters");
        return Err(Invalid::hinted(cause, "split it into several patterns"));
    }
    RegexBuilder::new(text).size_limit(max_bytes).build().map_err(|error| {
        if matches!(error, regex::Error::CompiledTooBig(_)) {
            let limit = format!("the limit of {MAX_COMPILED_MIB} MiB for all patterns");
            let cause = format!("this compiles to more than its share of {limit}");
            return Invalid::hinted(cause, "repeat less, or write [a-z0-9] in place of \\w");
        }
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let hint = "write it like '^ci-[0-9]+'";
        Invalid::hinted(format!("this is not a regular expression: {cause}"), hint)
    })
}

fn object(text: &str) -> Result<String, Invalid> {
    bucket_url(&text.replace(TriageRules::INFRA_ID, "id")).map(|_| text.to_owned())
}

/// Without the infra id, a teardown would name a zone that every cluster shares.
fn dns_zone(text: &str) -> Result<String, Invalid> {
    match text.contains(TriageRules::INFRA_ID) {
        true => Ok(text.to_owned()),
        false => Err(Invalid::hinted("this zone is not one network's own", "put {infra_id} in it")),
    }
}
