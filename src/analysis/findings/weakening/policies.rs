//! Less that `check` reports, more that auto-import tags, and less that `triage` protects.

use subnetctl_core::{AddressSet, Tags};

use super::notices::{Weakenings, missing};
use crate::scope::{AutoImport, AutoImportMode, Checks, Ignore, Skip, TriageRules};
use crate::support::text;

pub fn compare_checks(found: &mut Weakenings, before: &Checks, after: &Checks) {
    for new in after.ignore.iter().filter(|new| !before.ignore.iter().any(|old| covers(old, new))) {
        let resource = new.resource.iter().map(|id| format!(" for {id}"));
        let range = new.range.map(|range| format!(" in {range}"));
        let expiry = new.expires.map(|day| format!(" until {day}"));
        let bounds = String::from_iter(resource.chain(range).chain(expiry));
        found.add("checks", format!("{} is now ignored{bounds}", new.rule));
    }
    let reused = AddressSet::from_iter(after.reused_ranges.iter().copied());
    let gained = reused.without(before.reused_ranges.iter().copied()).blocks();
    found.add_list("checks", "overlaps are now set aside in", gained);

    for (key, old, new) in [
        ("subnet_nearly_full", before.subnet_nearly_full, after.subnet_nearly_full),
        (
            "network_nearly_allocated",
            before.network_nearly_allocated,
            after.network_nearly_allocated,
        ),
        ("pool_nearly_full", before.pool_nearly_full, after.pool_nearly_full),
    ] {
        let [old, new] = [old, new].map(|share| (share * 1000.0).round() / 10.0);
        if new > old {
            found.add("checks", format!("`{key}` is raised from {old}% to {new}%"));
        }
    }
    let (old, new) = (before.tag_budget_low, after.tag_budget_low);
    if new > old {
        found.add("checks", format!("`tag_budget_low` is raised from {old} to {new}"));
    }
    found.shortened("checks", "`subnet_filling`", before.subnet_filling, after.subnet_filling);
}

/// Whether `old` hid all that `new` hides, for at least as long.
fn covers(old: &Ignore, new: &Ignore) -> bool {
    old.rule == new.rule
        && (old.resource.is_none() || old.resource == new.resource)
        && old.range.is_none_or(|old| new.range.is_some_and(|new| old.contains(&new)))
        && old.expires.is_none_or(|old| new.expires.is_some_and(|new| new <= old))
}

pub fn compare_auto_import(found: &mut Weakenings, before: &AutoImport, after: &AutoImport) {
    const SUBJECT: &str = "auto_import";
    // A dry run writes nothing.
    if after.mode != AutoImportMode::Apply {
        return;
    }
    if before.mode != AutoImportMode::Apply {
        found.add(SUBJECT, "it is turned on, so `apply` tags what has no owner");
    }
    if before.skip_terraform && !after.skip_terraform {
        found.add(SUBJECT, "it no longer skips what Terraform manages");
    }
    if before.skip_unknown_creator && !after.skip_unknown_creator {
        found.add(SUBJECT, "it no longer skips what has no known creator");
    }
    for Skip { tag_key, tag_value, principal_prefix } in missing(&before.skip, &after.skip) {
        let keys = [
            ("tag_key", tag_key),
            ("tag_value", tag_value),
            ("principal_prefix", principal_prefix),
        ];
        let keys =
            keys.into_iter().filter_map(|(key, it)| Some(format!("{key} = {:?}", it.as_ref()?)));
        found.add(SUBJECT, format!("it no longer has the skip with {}", text::join(keys)));
    }
    found.removed(SUBJECT, "`required_tags`", &before.required_tags, &after.required_tags);
}

pub fn compare_triage(found: &mut Weakenings, before: &TriageRules, after: &TriageRules) {
    const SUBJECT: &str = "triage";
    for (key, old, new) in [
        ("protect_tags", &before.protect_tags, &after.protect_tags),
        ("managed_instance_tags", &before.managed_instance_tags, &after.managed_instance_tags),
    ] {
        let lost = old.iter().filter(|(key, value)| !protects(new, key, value));
        let lost = lost.map(|(key, value)| format!("{key}={value}"));
        found.add_list(SUBJECT, &format!("`{key}` no longer has"), lost);
    }
    found.removed(SUBJECT, "`protect_names`", &before.protect_names, &after.protect_names);
    found.removed(SUBJECT, "`protect_users`", &before.protect_users, &after.protect_users);
    found.removed(SUBJECT, "`liveness_objects`", &before.liveness_objects, &after.liveness_objects);
    found.shortened(SUBJECT, "`min_age`", before.min_age, after.min_age);
    if before.expiry_tag != after.expiry_tag {
        found.add(SUBJECT, format!("the tag {} no longer keeps a network", before.expiry_tag));
    }
    let [old, new] = [before, after]
        .map(|rules| Vec::from_iter(rules.ephemeral_patterns.iter().map(|it| it.as_str())));
    let added = missing(&new, &old);
    found.add_list(SUBJECT, "a network now counts as throw-away if it matches", added);
}

fn protects(patterns: &Tags, key: &str, value: &str) -> bool {
    patterns.iter().any(|(wanted, pattern)| {
        wanted.eq_ignore_ascii_case(key) && (pattern == "*" || pattern.eq_ignore_ascii_case(value))
    })
}
