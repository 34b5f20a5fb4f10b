//! The rows of a triage table.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use subnetctl_core::evidence::{Evidence, Group, Item, is_named_for};
use subnetctl_core::{CloudResult, Tags};

use super::Outcome::{Fail, Info, Pass, Unknown};
use super::{Case, Check, Outcome, names};
use crate::calendar::has_passed;
use crate::inventory::Resource;
use crate::scope::{Claim, TriageRules};
use crate::taken::Built;
use crate::text;

type Row = (Outcome, String);

pub fn all(case: &Case<'_>, rules: &TriageRules, now: Timestamp) -> Vec<Check> {
    let from_evidence = |row: &dyn Fn(&Evidence) -> Row| match &case.evidence {
        Ok(evidence) => row(evidence),
        Err(error) => (Unknown, error.to_string()),
    };
    let deciding = [
        ("Protection tags", protection_tags(case, rules)),
        ("Protected name", protected_name(case, rules)),
        ("Protected user", protected_user(case, rules)),
        (
            "Expiry or age",
            expiry(case, rules, now).unwrap_or_else(|| from_evidence(&|it| age(it, rules, now))),
        ),
        ("Throw-away pattern", pattern(case, rules)),
        ("Liveness", liveness(case)),
        ("Instances", from_evidence(&instances)),
        ("Managed by a service", from_evidence(&|evidence| managed(evidence, rules))),
        (
            "Still connected or claimed",
            match (from_evidence(&connected), claimed(case, now)) {
                (failed @ (Fail, _), _) => failed,
                (connected, claimed) => claimed.unwrap_or(connected),
            },
        ),
    ];
    let deciding = deciding.into_iter().chain(freshness(case).map(|row| ("Fresh read", row)));
    let deciding = deciding.chain(namesake(case).map(|row| ("Not part of another cluster", row)));
    let mut checks: Vec<_> = deciding
        .map(|(name, (result, detail))| Check { name, result, detail, informs: false })
        .collect();
    if let Ok(evidence) = &case.evidence {
        let describing = [
            ("What is in it", listing(&evidence.contents)),
            ("What it left elsewhere", listing(&evidence.leftovers)),
        ];
        let describing = describing.into_iter().chain(stuck(evidence).map(|row| ("Stuck", row)));
        checks.extend(describing.map(|(name, (result, detail))| Check {
            name,
            result,
            detail,
            informs: true,
        }));
    }
    checks
}

fn fail_if(found: Option<String>, otherwise: &str) -> Row {
    found.map_or_else(|| (Pass, otherwise.into()), |found| (Fail, found))
}

/// Case is ignored on every cloud: a protection that is spelled differently still protects.
fn matching_tag(tags: &Tags, patterns: &Tags) -> Option<String> {
    tags.iter().find_map(|(key, value)| {
        let (_, pattern) = patterns.iter().find(|(wanted, _)| wanted.eq_ignore_ascii_case(key))?;
        (pattern == "*" || pattern.eq_ignore_ascii_case(value)).then(|| format!("{key}={value}"))
    })
}

fn protection_tags(case: &Case<'_>, rules: &TriageRules) -> Row {
    let groups = case.evidence.iter().flat_map(|it| it.contents.iter().chain(&it.leftovers));
    let on_a_part = groups.flat_map(|group| group.items.iter().flatten()).find_map(|item| {
        Some(format!("{} has {}", item.id, matching_tag(&item.tags, &rules.protect_tags)?))
    });
    match (case.network, network_tags(case)) {
        (None, _) => fail_if(on_a_part, "the network is gone"),
        (Some(_), None) => (Unknown, "its tags could not be read".into()),
        (Some(_), Some(tags)) => {
            let own = matching_tag(tags, &rules.protect_tags).map(|tag| format!("it has {tag}"));
            fail_if(own.or(on_a_part), "it has none of `protect_tags`")
        }
    }
}

fn network_tags<'a>(case: &'a Case<'_>) -> Option<&'a Tags> {
    match case.evidence.as_ref().ok().and_then(|evidence| evidence.current_tags.as_ref()) {
        Some(current) => current.as_ref().ok(),
        None => case.network?.tags.as_ref(),
    }
}

fn protected_name(case: &Case<'_>, rules: &TriageRules) -> Row {
    let any_case = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    let mut names =
        case.network.and_then(|network| network.name.as_deref()).into_iter().chain([case.infra_id]);
    let found = names.find_map(|name| {
        let glob = rules.protect_names.iter().find(|glob| glob.matches_with(name, any_case))?;
        Some(format!("{name} matches {glob}"))
    });
    fail_if(found, "it matches none of `protect_names`")
}

fn protected_user(case: &Case<'_>, rules: &TriageRules) -> Row {
    let infra_id = case.infra_id.to_lowercase();
    let user = rules.protect_users.iter().find(|user| infra_id.contains(&user.to_lowercase()));
    fail_if(
        user.map(|user| format!("{} contains {user}", case.infra_id)),
        "its infra id contains none of `protect_users`",
    )
}

fn expiry(case: &Case<'_>, rules: &TriageRules, now: Timestamp) -> Option<Row> {
    let (network, key) = (case.network?, &rules.expiry_tag);
    let value = network.provider.rules().tag(network_tags(case)?, key)?;
    // Without a zone or a time of day, it holds to the end of its day in UTC.
    let end_of_day = || {
        TimeZone::UTC.to_timestamp(value.trim().parse::<Date>().ok()?.tomorrow().ok()?.into()).ok()
    };
    Some(match value.trim().parse::<Timestamp>().ok().or_else(end_of_day) {
        Some(end) if end <= now => (Pass, format!("{key}={value} has passed")),
        Some(_) => (Fail, format!("{key}={value} has not passed")),
        None => (Unknown, format!("{key}={value} is not a date such as 2027-01-31")),
    })
}

fn age(evidence: &Evidence, rules: &TriageRules, now: Timestamp) -> Row {
    match &evidence.oldest {
        Err(error) => (Unknown, error.to_string()),
        Ok(None) => {
            (Unknown, format!("it has no {} tag, and nothing in it has a date", rules.expiry_tag))
        }
        Ok(Some((what, since))) => {
            let age = now.duration_since(*since);
            let minimum = SignedDuration::try_from(rules.min_age).unwrap_or(SignedDuration::MAX);
            let outcome = if age >= minimum { Pass } else { Fail };
            (
                outcome,
                format!(
                    "{what} dates from {since:.0}, {} hours ago; `min_age` is {minimum:#}",
                    age.as_hours()
                ),
            )
        }
    }
}

fn pattern(case: &Case<'_>, rules: &TriageRules) -> Row {
    let clusters = case.network.map(|network| names::clusters(network)).unwrap_or_default();
    if clusters.len() > 1 || clusters.iter().any(|(_, value)| *value == "shared") {
        return (
            Unknown,
            format!(
                "it is not one cluster's own, but shared with {}",
                text::join(clusters.iter().map(|(id, _)| id))
            ),
        );
    }
    match rules.ephemeral_patterns.iter().find(|pattern| pattern.is_match(case.infra_id)) {
        Some(pattern) => (Pass, format!("{} matches {pattern}", case.infra_id)),
        None => (Unknown, format!("{} matches none of `ephemeral_patterns`", case.infra_id)),
    }
}

fn liveness(case: &Case<'_>) -> Row {
    if let Some(alive) = case.liveness.iter().find(|check| check.exists == Ok(true)) {
        return (Fail, format!("{} exists", alive.object));
    }
    match case.liveness.iter().find_map(|check| check.exists.as_ref().err()) {
        Some(error) => (Unknown, error.clone()),
        None if case.liveness.is_empty() => (Info, "no `liveness_objects` are set".into()),
        None => (
            Pass,
            format!("not found: {}", text::join(case.liveness.iter().map(|check| &check.object))),
        ),
    }
}

fn describe(item: &Item) -> String {
    match text::join(item.name.iter().filter(|name| !item.id.ends_with(*name)).chain(&item.detail))
    {
        about if about.is_empty() => item.id.clone(),
        about => format!("{} ({about})", item.id),
    }
}

fn none_of(items: &CloudResult<Vec<Item>>, otherwise: &str) -> Row {
    match items {
        Ok(items) => fail_if(
            (!items.is_empty()).then(|| text::some_of(items.iter().map(describe))),
            otherwise,
        ),
        Err(error) => (Unknown, error.to_string()),
    }
}

fn instances(evidence: &Evidence) -> Row {
    let none = if evidence.lists_instances {
        "none in it or tagged for it"
    } else {
        "no address is in use"
    };
    none_of(&evidence.workloads, none)
}

fn managed(evidence: &Evidence, rules: &TriageRules) -> Row {
    match &evidence.workloads {
        _ if !evidence.lists_instances => {
            (Info, "does not apply: no instances are listed here".into())
        }
        Err(error) => (Unknown, error.to_string()),
        Ok(instances) => {
            let found = instances.iter().find_map(|instance| {
                let tag = matching_tag(&instance.tags, &rules.managed_instance_tags)?;
                Some(format!("{} has {tag}", instance.id))
            });
            fail_if(found, "no instance has any of `managed_instance_tags`")
        }
    }
}

fn claimed(case: &Case<'_>, now: Timestamp) -> Option<Row> {
    let network = case.network?;
    let live = case.ledger.entries().filter(|entry| !has_passed(entry.expires, now));
    let built = Built::new(case.scope, case.inventory, case.ledger);
    let live = live.filter(|entry| built.networks_of(entry).iter().any(|it| it.id == network.id));
    let is_on_it = |claim: &&Claim| {
        claim.existing_network().is_some_and(|name| Resource::Network(network).goes_by(name))
            && claim.account.as_ref().is_none_or(|account| *account == network.account)
            && !claim.has_expired(now)
    };
    let declared =
        case.scope.claims.values().filter(is_on_it).map(|it| case.scope.marker(&it.name));
    let recorded = live.map(|entry| entry.key.claim_id().to_string());
    let claims = text::some_of(recorded.chain(declared).collect::<BTreeSet<_>>());
    if !claims.is_empty() {
        return Some((Fail, format!("it is claimed by {claims}")));
    }
    // A marker outlives its claim, so it tells only where no ledger at hand can.
    let is_foreign = |marker: &&String| {
        let scope = marker.split('/').next().unwrap_or_default();
        scope != case.scope.ledger_name() && case.ledger.of_scope(scope).next().is_none()
    };
    let mut markers = case.inventory.subnets_of(network).iter().flat_map(|subnet| &subnet.claim);
    markers
        .find(is_foreign)
        .map(|marker| (Unknown, format!("{marker} made a subnet in it, and has another ledger")))
}

fn connected(evidence: &Evidence) -> Row {
    let none = match evidence.lists_instances {
        true => "no peering, transit attachment or claim",
        false => "no peering or claim; VPNs are not looked for here",
    };
    none_of(&evidence.connections, none)
}

fn freshness(case: &Case<'_>) -> Option<Row> {
    let unread = text::some_of(case.inventory.unreadable().map(|state| &state.target));
    match case.network {
        Some(network) => network
            .stale
            .then(|| (Unknown, format!("{} could not be read just now", network.target()))),
        None => (!unread.is_empty())
            .then(|| (Unknown, format!("the network could still be in {unread}"))),
    }
}

/// The name of a live cluster's role reads just like the infra id of a cluster that is gone.
fn namesake(case: &Case<'_>) -> Option<Row> {
    let live = case.network.is_none().then(|| names::live_infra_ids(case.inventory))?;
    let whole = live.iter().find(|id| is_named_for(case.infra_id, id))?;
    Some((Unknown, format!("it is named like a part of {whole}, which still has a network")))
}

fn listing(groups: &[Group]) -> Row {
    let lines = groups.iter().filter_map(|Group { kind, items }| match items {
        Ok(items) if items.is_empty() => None,
        Ok(items) => Some(format!("{kind}: {}", text::join(items.iter().map(describe)))),
        Err(error) => Some(format!("{kind}: unknown, because {error}")),
    });
    let outcome = if groups.iter().any(|group| group.items.is_err()) { Unknown } else { Info };
    match lines.collect::<Vec<_>>().join("; ") {
        _ if groups.is_empty() => (Info, "does not apply here".into()),
        lines if lines.is_empty() => (Info, "nothing".into()),
        lines => (outcome, lines),
    }
}

fn stuck(evidence: &Evidence) -> Option<Row> {
    let items = evidence
        .contents
        .iter()
        .chain(&evidence.leftovers)
        .flat_map(|group| group.items.iter().flatten());
    let stuck: Vec<_> =
        items.filter_map(|item| Some(format!("{} is {}", item.id, item.stuck.as_ref()?))).collect();
    (!stuck.is_empty()).then(|| (Info, stuck.join("; ")))
}
