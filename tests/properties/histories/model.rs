//! The promises, in their most naive form. This knows the ledger and plans only as JSON, and
//! shares no code with the product.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Verdict;
use super::checkout::{Checkout, Claim};
use super::clouds::{Span, Sub, peers, share_addresses};
use super::product::Applied;
use super::state::{Entry, State, parent_of, ranges_in};

/// What the person who ran the command allowed.
pub struct Permit {
    pub allow_release: bool,
    /// The lease that is given back.
    pub lease: Option<String>,
}

/// Whether `later` is the entry of the same claim as `earlier`, by its name or its former one.
fn is_same_claim(earlier: &Entry, later: &Entry, checkout: &Checkout) -> bool {
    let former = checkout.claims.get(&*later.claim).and_then(|claim| claim.previously);
    earlier.scope == later.scope
        && (earlier.claim == later.claim
            || (later.scope == checkout.scope && former == Some(&earlier.claim)))
}

pub fn check_nothing_overlaps(before: &State, after: &State, checkout: &Checkout) -> Verdict {
    // The ledger as it is afterwards, over the clouds as they were.
    let (networks, subnets) = (before.networks.clone(), before.subnets.clone());
    let now = State {
        ledger: after.ledger.clone(),
        quarantine: Vec::new(),
        networks,
        subnets,
        now: String::new(),
    };
    for entry in &now.ledger {
        for &range in &entry.ranges {
            let had = |it: &Entry| is_same_claim(it, entry, checkout) && it.ranges.contains(&range);
            if before.ledger.iter().any(had) || now.is_built(entry, range) {
                continue;
            }
            let released = before.quarantine.iter().filter(|it| !had(it));
            let others = now.ledger.iter().filter(|other| *other != entry).chain(released);
            let of_others = others.filter(|other| excludes(&now, entry, range, other, checkout));
            let mut taken = Vec::from_iter(of_others.flat_map(|other| other.ranges.clone()));
            taken.extend(taken_in_clouds(&now, entry));
            taken.extend(externals_in_the_way(&now, entry, range, checkout));
            if let Some(taken) = taken.into_iter().find(|taken| taken.overlaps(range)) {
                return Err(format!("{range} overlaps {taken}: {entry:?}"));
            }
        }
    }
    Ok(())
}

fn are_connected(a: &str, b: &str) -> bool {
    share_addresses(a, b) || peers(a).any(|peer| peer == b)
}

/// Whether a new range of `entry` must keep clear of `other`.
fn excludes(now: &State, entry: &Entry, range: Span, other: &Entry, checkout: &Checkout) -> bool {
    let is_child = |child: &Entry, parent: &Entry| {
        let named = Entry { claim: child.parent.clone().unwrap_or_default(), ..child.clone() };
        is_same_claim(&named, parent, checkout) || is_same_claim(parent, &named, checkout)
    };
    if (is_child(entry, other) && other.ranges[0].holds(range)) || is_child(other, entry) {
        return false;
    }
    let (homes, theirs) = (now.homes(entry), now.homes(other));
    let meet =
        |test: fn(&str, &str) -> bool| homes.iter().any(|a| theirs.iter().any(|b| test(a, b)));
    let are_siblings =
        entry.parent.is_some() && (&entry.scope, &entry.parent) == (&other.scope, &other.parent);
    let takes_space = !other.is_subnet() || other.is_on_google();
    match entry.pool_drawn_from() {
        Some("pods") => takes_space && meet(are_connected),
        Some(_) => takes_space,
        None if other.is_subnet() && (are_siblings || meet(share_addresses)) => true,
        None => entry.is_on_google() && other.pool_drawn_from() == Some("main"),
    }
}

fn taken_in_clouds(now: &State, entry: &Entry) -> Vec<Span> {
    let homes = now.homes(entry);
    let counts = |id: &str| match entry.pool_drawn_from() {
        Some("pods") => homes.iter().any(|home| are_connected(home, id)),
        Some(_) => true,
        None => homes.iter().any(|home| share_addresses(home, id)),
    };
    let mut taken = Vec::new();
    for subnet in now.subnets.iter().filter(|subnet| counts(&subnet.network)) {
        taken.extend(&subnet.ranges);
    }
    if entry.pool_drawn_from().is_some() {
        taken.extend(now.networks.iter().filter(|it| counts(&it.id)).flat_map(|it| &it.ranges));
    }
    taken
}

/// One that covers all that was searched is a summary, except to a claim on a pool.
fn externals_in_the_way(now: &State, entry: &Entry, range: Span, checkout: &Checkout) -> Vec<Span> {
    let homes = now.homes(entry);
    let networks = now.networks.iter().filter(|network| homes.contains(&network.id));
    let mut searched = Vec::from_iter(networks.flat_map(|network| network.ranges.clone()));
    searched.extend(parent_of(entry, &now.ledger).map(|parent| parent.ranges[0]));
    searched.extend(checkout.claims.get(&*entry.claim).and_then(|it| it.within).map(Span::parse));
    searched.retain(|area| area.holds(range) && entry.pool_drawn_from().is_none());
    let externals = checkout.externals.iter().map(|range| Span::parse(range));
    externals.filter(|external| !searched.iter().any(|area| external.holds(*area))).collect()
}

pub fn check_nothing_moved_or_freed(
    before: &State,
    after: &State,
    checkout: &Checkout,
    permit: &Permit,
) -> Verdict {
    for entry in &before.ledger {
        // A claim that has entries already inherits none from whatever uses its former name.
        let is_heir = |it: &Entry| {
            it.claim == entry.claim
                || !before
                    .ledger
                    .iter()
                    .any(|old| (&old.scope, &old.claim) == (&it.scope, &it.claim))
        };
        let mut later =
            after.ledger.iter().filter(|it| is_same_claim(entry, it, checkout) && is_heir(it));
        let network_is_gone = entry.network_id.is_some() && before.homes(entry).is_empty();
        // A subnet that subnetctl builds is planned anew once it is gone, or someone else is there.
        let is_ours = |it: &Sub| {
            !it.by_hand
                && it.ranges[0] == entry.ranges[0]
                && Some(&it.network) == entry.network_id.as_ref()
        };
        let stands = before.subnets.iter().any(is_ours);
        let creates = |(name, claim): (&&str, &Claim)| {
            claim.creates() && (*name == entry.claim || claim.previously == Some(&entry.claim))
        };
        let is_to_create = entry.mode == "create" || checkout.claims.iter().any(creates);
        let was_beaten = is_to_create && after.is_built(entry, entry.ranges[0]) && !stands;
        let keeps = |it: &Entry| match entry.is_promised() {
            true => entry.ranges.iter().all(|range| it.ranges.contains(range)),
            false => it.ranges[0] == entry.ranges[0],
        };
        if later.clone().any(keeps)
            || was_beaten
            || (network_is_gone && later.clone().next().is_some())
        {
            continue;
        }
        if entry.scope != checkout.scope {
            return Err(format!("another scope's entry was changed: {entry:?}"));
        }
        if later.any(|it| it.zone_id == entry.zone_id) && (stands || entry.is_promised()) {
            return Err(format!("it moved: {entry:?}"));
        }
        let has_run_out =
            entry.has_expired(&before.now) && !before.is_built(entry, entry.ranges[0]);
        let is_allowed = match entry.lease {
            Some(_) => permit.lease.as_ref() == Some(&entry.claim),
            None => permit.allow_release || !entry.is_promised(),
        };
        if !is_allowed && !has_run_out {
            return Err(format!("it was freed while it was live: {entry:?}"));
        }
    }
    match after
        .ledger
        .iter()
        .find(|it| it.parent.is_some() && parent_of(it, &after.ledger).is_none())
    {
        Some(orphan) => Err(format!("its parent went from under it: {orphan:?}")),
        None => Ok(()),
    }
}

/// Nothing changes hands in a rename, and a checkout from before one changes nothing of it.
pub fn check_names(
    before: &State,
    after: &State,
    checkout: &Checkout,
    permit: &Permit,
    renames: &mut BTreeMap<(String, String), String>,
) -> Verdict {
    let of = |state: &State, name: &str| {
        Vec::from_iter(
            state
                .ledger
                .iter()
                .filter(|it| it.scope == checkout.scope && it.claim == name)
                .cloned(),
        )
    };
    let key = |name: &str| (checkout.scope.to_owned(), name.to_owned());
    let is_in_file = |name: &str| {
        checkout.claims.iter().any(|(own, it)| *own == name || it.previously == Some(name))
    };
    let mut done = Vec::new();
    for (&name, claim) in &checkout.claims {
        if let Some(present) = renames.get(&key(name)).filter(|present| !is_in_file(present)) {
            let is_only_released = of(after, name).is_empty() && of(after, present).is_empty();
            let is_allowed =
                permit.allow_release && (is_only_released || !of(before, name).is_empty());
            if !is_allowed && [name, present].iter().any(|it| of(before, it) != of(after, it)) {
                return Err(format!(
                    "a checkout from before {name} became {present} changed one of them"
                ));
            }
        }
        let Some(former) = claim.previously else { continue };
        let is_its = |entry: &Entry| entry.owner.as_ref() == Some(&claim.owner);
        for waiting in of(before, former).into_iter().filter(is_its) {
            let is_it = |it: &&Entry| {
                it.scope == waiting.scope
                    && it.ranges == waiting.ranges
                    && it.network_id == waiting.network_id
                    && it.parent == waiting.parent
            };
            if of(before, name).is_empty()
                && of(after, former).iter().filter(is_it).any(|it| !is_its(it))
            {
                return Err(format!("{former} kept what is to become {name}: {waiting:?}"));
            }
        }
        let changed_hands = |it: &Entry| {
            !is_its(it) && of(after, name).iter().any(|now| now.ranges == it.ranges && is_its(now))
        };
        let waits = of(before, former).iter().any(is_its)
            && renames.get(&key(former)).is_none_or(|it| it != name);
        if waits
            && !checkout.claims.contains_key(former)
            && of(before, name).iter().any(changed_hands)
        {
            return Err(format!(
                "{name} took what its namesake had, in place of what {former} has"
            ));
        }
        if !of(before, former).is_empty()
            && of(after, former).is_empty()
            && of(before, name).is_empty()
            && !of(after, name).is_empty()
        {
            done.push((former, name));
        }
    }
    for (former, name) in done {
        let renamed =
            renames.iter_mut().filter(|((scope, _), it)| scope == checkout.scope && *it == former);
        renamed.for_each(|(_, present)| *present = name.into());
        renames.insert(key(former), name.into());
    }
    renames.retain(|(scope, former), present| {
        former != present
            && after.ledger.iter().any(|it| it.scope == *scope && it.claim == *present)
    });
    Ok(())
}

pub fn check_as_shown(before: &State, after: &State, plan: &Value, applied: &Applied) -> Verdict {
    if let Applied::Stale(_) = applied {
        let is_untouched = before.ledger == after.ledger && before.subnets == after.subnets;
        return if is_untouched { Ok(()) } else { Err("a stale plan changed something".into()) };
    }
    let actions = plan["actions"].as_array().unwrap();
    let shows = |kinds: &[&str], test: &dyn Fn(&Value) -> bool| {
        actions
            .iter()
            .any(|action| kinds.iter().any(|kind| action["kind"] == *kind) && test(action))
    };
    let is_subnet = |action: &Value, subnet: &Sub| {
        action["network_id"] == *subnet.network
            && subnet.ranges.iter().all(|range| ranges_in(action).contains(range))
            && (action["zone_id"].is_null()
                || action["zone_id"].as_str() == subnet.zone_id.as_deref())
    };
    for subnet in after.subnets.iter().filter(|subnet| !before.subnets.contains(subnet)) {
        let earlier = before.subnets.iter().find(|it| it.id == subnet.id);
        let is_shown = |(key, value): (&String, &String)| {
            earlier.is_some_and(|it| it.tags.get(key) == Some(value))
                || shows(&["tag"], &|it| {
                    it["resource_id"] == *subnet.id && it["tags"][key]["after"] == **value
                })
                || shows(&["create_subnet"], &|it| {
                    is_subnet(it, subnet) && it["tags"][key]["after"] == **value
                })
        };
        if !subnet.tags.iter().all(is_shown) {
            return Err(format!("the plan did not show {subnet:?}"));
        }
    }
    let has = |state: &State, entry: &Entry| {
        state.ledger.iter().any(|it| {
            (&it.scope, &it.claim, &it.ranges) == (&entry.scope, &entry.claim, &entry.ranges)
        })
    };
    for entry in after.ledger.iter().filter(|entry| !has(before, entry)) {
        if !shows(&["create_subnet", "reserve", "record"], &|action| {
            ranges_in(action) == entry.ranges
        }) {
            return Err(format!("the plan did not show {entry:?}"));
        }
    }
    for entry in before.ledger.iter().filter(|entry| !has(after, entry)) {
        let replaces = |it: &Value| it["ledger"]["key"]["claim"] == *entry.claim;
        if !shows(&["release"], &|it| ranges_in(it) == entry.ranges)
            && !shows(&["create_subnet", "reserve", "record"], &replaces)
        {
            return Err(format!("the plan did not show the end of {entry:?}"));
        }
    }
    let Applied::Done = applied else { return Ok(()) };
    let is_done = |action: &&Value| {
        let name = action["subject"].as_str().unwrap().split_once('.').unwrap().1;
        let is_held = after.ledger.iter().any(|it| {
            it.scope == plan["scope"]
                && it.claim == name
                && it.ranges == ranges_in(action)
                && it.zone_id.as_deref() == action["zone_id"].as_str()
        });
        let on_range =
            |it: &&Sub| action["network_id"] == *it.network && it.ranges[0] == ranges_in(action)[0];
        match action["kind"].as_str().unwrap() {
            "release" => !is_held,
            "create_subnet" => is_held && after.subnets.iter().any(|it| on_range(&it)),
            "tag" => {
                after.subnets.iter().filter(|it| action["resource_id"] == *it.id).any(|subnet| {
                    action["tags"].as_object().unwrap().iter().all(|(key, it)| {
                        it["after"].as_str() == subnet.tags.get(key).map(|it| &**it)
                    })
                })
            }
            _ => is_held,
        }
    };
    actions
        .iter()
        .find(|action| !is_done(action))
        .map_or(Ok(()), |it| Err(format!("it did not do {it}")))
}

/// After a plan was applied, the next has nothing to do but for what was blocked, and nothing
/// else is blocked.
pub fn check_settled(applied: &Value, next: &Value) -> Verdict {
    let earlier = |list: &str| applied[list].as_array().unwrap().iter();
    // What a renamed claim could not let go of stays under its former name.
    let was_blocked = |item: &&Value| {
        earlier("blocked")
            .any(|it| it["subject"] == item["subject"] || it["message"] == item["message"])
    };
    let mut left = ["actions", "blocked"].into_iter().flat_map(|it| next[it].as_array().unwrap());
    match left.find(|item| !was_blocked(item)) {
        Some(_) => Err(format!("the next plan is not settled:\n{}", summary(next))),
        None => Ok(()),
    }
}

/// A lease changes no cloud, and of the ledger only leases.
pub fn check_lease(
    before: &State,
    after: &State,
    scope: &str,
    name: &str,
    takes: bool,
    succeeded: bool,
) -> Verdict {
    let claims = |state: &State| {
        Vec::from_iter(state.ledger.iter().filter(|it| it.lease.is_none()).cloned())
    };
    if before.subnets != after.subnets || claims(before) != claims(after) {
        return Err("a lease changed more than leases".into());
    }
    let is_it = |entry: &&Entry| entry.scope == scope && entry.claim == name;
    let is_live = after.ledger.iter().filter(is_it).any(|entry| !entry.has_expired(&after.now));
    if succeeded && is_live != takes {
        return Err(format!("the lease is live: {is_live}"));
    }
    Ok(())
}

pub fn summary(plan: &Value) -> String {
    let actions = plan["actions"].as_array().unwrap().iter().map(|it| {
        format!(
            "  {} {} {} {:?} in {} {}\n",
            it["kind"],
            it["subject"],
            it["zone_id"],
            ranges_in(it),
            it["network_id"],
            it["parent"]
        )
    });
    let blocked = plan["blocked"].as_array().unwrap().iter();
    actions
        .chain(blocked.map(|it| format!("  blocked {}: {}\n", it["subject"], it["message"])))
        .collect::<String>()
        .replace('"', "")
}
