//! `apply` does what a plan showed, and no more. The model knows plans only as JSON.

use serde_json::Value;

use super::steps::Run;
use super::terraform::Command;
use crate::properties::Property;
use crate::properties::clouds::{Effect, Written};
use crate::properties::estate::Estate;
use crate::properties::ledger::{Entry, entries_in, ranges_in};

const PUTS: [&str; 3] = ["create_subnet", "reserve", "record"];

#[derive(Debug, PartialEq)]
pub enum Ending {
    /// With how many actions it did itself.
    Done(usize),
    Stale(String),
    Failed(String),
}

/// How a run ended, and each plan that it showed.
pub struct Transcript {
    pub plans: Vec<Value>,
    pub ending: Ending,
}

fn items<'a>(plan: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    plan[list].as_array().unwrap().iter()
}

fn has(ledger: &[Entry], entry: &Entry) -> bool {
    ledger.iter().any(|it| it.marker() == entry.marker() && it.ranges == entry.ranges)
}

pub fn check_as_shown(written: &Written, before: &[Entry], run: &Run, plans: &[Value]) -> Property {
    let shows = |kinds: &[&str], test: &dyn Fn(&Value) -> bool| {
        let mut actions = plans.iter().flat_map(|plan| items(plan, "actions"));
        actions.any(|action| kinds.iter().any(|kind| action["kind"] == *kind) && test(action))
    };
    let is_shown = match &written.effect {
        Effect::Published => true,
        Effect::Created(subnet) => shows(&["create_subnet"], &|action| {
            action["network_id"] == *subnet.network
                && ranges_in(action).iter().all(|range| subnet.ranges.contains(range))
                && subnet.ranges.iter().all(|range| ranges_in(action).contains(range))
                && (action["zone_id"].is_null()
                    || action["zone_id"].as_str() == subnet.zone_id.as_deref())
                && subnet.tags.iter().all(|(key, value)| action["tags"][key]["after"] == **value)
        }),
        Effect::Tagged(write) => shows(&["tag"], &|action| {
            action["resource_id"] == *write.resource_id
                && write.tags.iter().all(|(key, value)| action["tags"][key]["after"] == **value)
        }),
        Effect::Ledger(bytes) if let Some(resource) = &run.terraform => {
            let others = |all: &[Entry]| {
                let others =
                    all.iter().filter(|it| it.scope != run.checkout.scope || !resource.has(it));
                Vec::from_iter(others.map(|it| Entry { identity: String::new(), ..it.clone() }))
            };
            resource.command != Command::Plan && others(before) == others(&entries_in(bytes))
        }
        Effect::Ledger(bytes) if run.take.is_some() || run.give_back.is_some() => {
            let after = entries_in(bytes);
            let claims = before.iter().filter(|it| !it.is_lease());
            let claims = claims.map(|it| Entry { identity: String::new(), ..it.clone() });
            after.into_iter().filter(|it| !it.is_lease()).eq(claims)
        }
        Effect::Ledger(bytes) => {
            let after = entries_in(bytes);
            let mut new = after.iter().filter(|entry| !has(before, entry));
            let mut gone = before.iter().filter(|entry| !has(&after, entry));
            new.all(|entry| shows(&PUTS, &|it| ranges_in(it) == entry.ranges))
                && gone.all(|entry| {
                    shows(&["release"], &|it| ranges_in(it) == entry.ranges)
                        || shows(&PUTS, &|it| {
                            [&it["ledger"]["key"], &it["ledger"]["entry"]]
                                .iter()
                                .any(|it| it["claim"] == *entry.claim)
                        })
                })
        }
    };
    if is_shown { Ok(()) } else { Err("a write was not shown".into()) }
}

/// An apply that ended well has done all of its last plan, and `done` actions of that itself.
pub fn check_done(
    run: &Run,
    transcript: &Transcript,
    done: usize,
    before: &[Entry],
    after: &[Entry],
    estate: &Estate,
) -> Property {
    if let Some(entry) = after.iter().find(|entry| done == 0 && !has(before, entry)) {
        return Err(format!("it says that it did nothing: {entry:?}"));
    }
    let is_done = |action: &&Value| {
        let name = action["subject"].as_str().unwrap().split_once('.').unwrap().1;
        let is_held = after.iter().any(|it| {
            it.scope == run.checkout.scope
                && it.claim == name
                && it.ranges == ranges_in(action)
                && it.zone_id.as_deref() == action["zone_id"].as_str()
        });
        let mut subnets = estate.subnets_of(action["network_id"].as_str().unwrap_or_default());
        match action["kind"].as_str().unwrap() {
            "release" => !is_held,
            "create_subnet" => is_held && subnets.any(|it| it.ranges[0] == ranges_in(action)[0]),
            "tag" => subnets.filter(|it| action["resource_id"] == *it.id).any(|subnet| {
                let mut tags = action["tags"].as_object().unwrap().iter();
                tags.all(|(key, it)| it["after"].as_str() == subnet.tags.get(key).map(|it| &**it))
            }),
            _ => is_held,
        }
    };
    let mut actions = transcript.plans.last().into_iter().flat_map(|plan| items(plan, "actions"));
    actions
        .find(|action| !is_done(action))
        .map_or(Ok(()), |it| Err(format!("it was not done: {it}")))
}

/// Once a reservation's VPC is built, someone else's overlap is a finding and blocks nothing.
pub fn check_nothing_built_is_blocked(
    plan: &Value,
    ledger: &[Entry],
    estate: &Estate,
    run: &Run,
) -> Property {
    let own = ledger.iter().filter(|it| it.scope == run.checkout.scope && it.is_network());
    for entry in own.filter(|it| !it.is_on_google() && it.pool.as_deref() == Some("main")) {
        let built = entry.built_in(entry.ranges[0], ledger, estate);
        let is_seen =
            built.iter().any(|it| run.checkout.reads(&it.account) && !estate.is_down(&it.account));
        let is_same =
            run.checkout.claims.get(&entry.claim).is_some_and(|it| it.owner == entry.holder());
        let subject = format!("claims.{}", entry.claim);
        let blocks = |it: &Value| it["subject"] == *subject && it["reason"] == "range_taken";
        if is_seen && is_same && items(plan, "blocked").any(blocks) {
            return Err(format!("what is built is blocked: {entry:?}"));
        }
    }
    Ok(())
}

/// After a plan was applied, the next has nothing to do but for what was blocked, and nothing
/// else is blocked.
pub fn check_settled(applied: &Value, next: &Value) -> Property {
    let earlier = |list: &str| items(applied, list);
    // What a renamed claim could not let go of stays under its former name.
    let was_blocked = |item: &&Value| {
        earlier("blocked")
            .any(|it| it["subject"] == item["subject"] || it["message"] == item["message"])
    };
    let mut left = ["actions", "blocked"].into_iter().flat_map(|it| items(next, it));
    match left.find(|item| !was_blocked(item)) {
        Some(_) => Err(format!("the next plan is not settled:\n{}", summary(next))),
        None => Ok(()),
    }
}

/// What a run adds to the tally.
pub fn events(run: &Run, Transcript { plans, ending }: &Transcript) -> Vec<String> {
    let mut events = vec![match ending {
        Ending::Done(_) if run.take.is_some() => "lease".to_owned(),
        Ending::Done(_) if run.terraform.is_some() => "terraform".into(),
        Ending::Done(_) if plans.len() > 1 => "planned again".into(),
        Ending::Done(_) => "done".into(),
        Ending::Stale(_) => "stale".into(),
        Ending::Failed(_) => "failed".into(),
    }];
    let Some(plan) = plans.last().filter(|_| matches!(ending, Ending::Done(_))) else {
        return events;
    };
    events.extend(items(plan, "blocked").map(|it| it["reason"].as_str().unwrap().into()));
    for action in items(plan, "actions") {
        let carved = if action["parent"].is_null() { "" } else { " carved" };
        let further = if action["extends"].is_null() { "" } else { " further" };
        let is_block = action["cidr"].as_str().is_some_and(|it| it.starts_with("fd00:6"));
        let is_in_block = action["ipv6_cidr"].as_str().is_some_and(|it| it.starts_with("fd00:6"));
        events.extend(is_block.then(|| "an IPv6 block".into()));
        events.extend(is_in_block.then(|| "a subnet in an IPv6 block".into()));
        events.push(format!("{}{carved}{further}", action["kind"].as_str().unwrap()));
    }
    events
}

pub fn summary(plan: &Value) -> String {
    let actions = items(plan, "actions").map(|it| {
        let words =
            ["kind", "subject", "zone_id", "network_id", "parent"].map(|key| it[key].as_str());
        format!("  {} {:?}\n", Vec::from_iter(words.into_iter().flatten()).join(" "), ranges_in(it))
    });
    let blocked = items(plan, "blocked")
        .map(|it| format!("  blocked {}: {}\n", it["subject"], it["message"]));
    actions.chain(blocked).collect()
}
