//! What a resource will be after the apply, from its configuration and its state alone.
//!
//! Terraform plans again at apply, in another process and order, and expects the same answer. So no
//! range is picked here. A range that the resource has never changes, and it is never replaced.

use serde_json::{Value as Json, json};

use super::diagnostics::{Answer, error, invalid};
use super::held;
use super::schema::{ARGUMENTS, BY_NAME, OUTPUTS};
use super::state::{Claims, RESERVED, State, arguments_in, outputs_of_claim, ranges_in, slots};
use super::values::{self, Value, unknown};
use crate::ledger::offer::Offer;
use crate::plan::Expected;
use crate::scope::{Arguments, Claim, claims_of_resource};

pub fn plan(prior: Option<&State>, config: &State) -> Answer<State> {
    let (mut planned, is_certain) = (config.clone(), config.knows_its_arguments());
    let arguments = likely_arguments(config, prior);
    planned.set("status", RESERVED);
    planned.set("nonce", prior.map_or(unknown(), |prior| prior["nonce"].clone()));
    // It is never null, or Terraform would not let an existing claim keep the one that it has.
    match prior {
        Some(prior) => planned.set("offer", prior["offer"].clone()),
        None if config["offer"].is_nil() => planned.set("offer", ""),
        None => {}
    }
    if let Some(prior) = prior {
        // The same value can have another type, as after an import.
        for name in ARGUMENTS.iter().map(|it| it.name) {
            let (then, now) = (&prior[name], &config[name]);
            if !now.is_nil()
                && values::is_known(now)
                && values::to_json(then) == values::to_json(now)
            {
                planned.set(name, then.clone());
            }
        }
        if is_certain && prior.has_arguments(&arguments) && prior.text("status") == RESERVED {
            OUTPUTS.iter().for_each(|it| planned.set(it.name, prior[it.name].clone()));
            return Ok(planned);
        }
    }
    let claims = match (claims_of_resource(&arguments, ""), unknown_shape(config, prior), prior) {
        (Ok(claims), None, _) => claims,
        (_, Some(attribute), Some(_)) => {
            let advice =
                "Its subnets would be replaced. Apply what it depends on first, with -target.";
            return Err(error(
                attribute,
                &format!("`{attribute}` must be known once the claim exists"),
                advice,
            ));
        }
        (Err(faults), ..) if is_certain || prior.is_some() => return Err(invalid(faults)),
        _ => {
            outline(&mut planned, None, None);
            return Ok(planned);
        }
    };
    outline(&mut planned, Some(&claims), prior);
    if let Some(prior) = prior {
        planned.fill(&held::kept(prior, &arguments, &claims, is_certain)?);
    }
    if !config.text("offer").is_empty() {
        let offer = Offer::from_token(config.text("offer")).ok_or_else(|| {
            error("offer", "this is not an offer", "Give the `token` of a `subnetctl_offer`.")
        })?;
        let has_the_tags = is_certain && offer.is_for(&arguments);
        match with_offer(&planned, &offer, &claims, has_the_tags) {
            Some(offered) => planned = offered,
            // If the ledger has lost the claim, the offer was made without knowing of its ranges.
            None if prior.is_some() || !is_certain => {}
            None => {
                let advice = "Give the `subnetctl_offer` the same arguments as the claim.";
                return Err(error("offer", "the offer is for another claim", advice));
            }
        }
    }
    Ok(planned)
}

/// With a stand-in for each value that is not known yet, so that the lists can be told.
fn likely_arguments(config: &State, prior: Option<&State>) -> Arguments {
    let before = Json::from(prior.map(State::arguments).unwrap_or_default());
    let tiers = values::bare(&config["subnets"]).as_map().into_iter().flatten();
    let tiers = tiers
        .filter_map(|(key, _)| Some((key.as_str()?, json!({"prefix_length": 32, "hosts": 1}))));
    let zones = 0..config["zones"].as_array().map_or(0, Vec::len);
    let stand_ins = json!({
        "name": "unknown",
        "pool": "unknown",
        "prefix_length": 1,
        "hosts": 1,
        "zones": Vec::from_iter(zones.map(|at| format!("zone-{at}"))),
        "subnets": Json::from_iter(tiers),
    });
    let likely = |name: &'static str| {
        let mut value = values::untyped(&config[name]);
        [&before, &stand_ins].iter().for_each(|known| values::fill(&mut value, &known[name]));
        (name, values::to_json(&value))
    };
    arguments_in(ARGUMENTS.iter().map(|it| likely(it.name)).collect())
}

/// An argument without which it is not known what lists there are, how long, or whose.
fn unknown_shape(config: &State, prior: Option<&State>) -> Option<&'static str> {
    let subnets = values::untyped(&config["subnets"]);
    let lacks_shape = |(_, tier): &(Value, Value)| {
        let keys = ["zones", "ipv6", "secondary_ranges", "previously", "cidrs"];
        tier.is_ext() || keys.iter().any(|key| !values::is_known(&tier[*key]))
    };
    if subnets.is_ext() || subnets.as_map().is_some_and(|tiers| tiers.iter().any(lacks_shape)) {
        return Some("subnets");
    }
    let names = ["name", "previously"].into_iter().filter(|_| prior.is_some());
    let mut names = names.filter(|name| !values::is_known(&config[name]));
    names.next().or(["zones", "ipv6_pool"].into_iter().find(|name| config[name].is_ext()))
}

/// Makes each output unknown, but for the keys of maps and the lengths of lists.
fn outline(planned: &mut State, claims: Option<&Claims>, prior: Option<&State>) {
    let has_block = !planned["ipv6_pool"].is_nil();
    for name in OUTPUTS.iter().map(|it| it.name) {
        match name {
            "zones" | "ipv6_cidr" if !planned[name].is_nil() => {}
            "ipv6_cidr" if !has_block => {}
            "zones" | "further_cidrs" => planned.set(name, Value::Array(Vec::new())),
            _ => planned.set(name, unknown()),
        }
    }
    let Some(claims) = claims else { return };
    let list = |part: &Claim| {
        let slots = slots(part);
        let mut list = vec![Value::Nil; slots.last().map_or(0, |(at, _)| at + 1)];
        slots.into_iter().for_each(|(at, _)| list[at] = unknown());
        Value::Array(list)
    };
    let has_some =
        |name: &str| prior.is_some_and(|it| it[name].as_map().is_some_and(|it| !it.is_empty()));
    for name in BY_NAME {
        // Whether there are any of these depends on the cloud, which only the state tells.
        let is_by_cloud = matches!(name, "subnet_names" | "subnet_regions");
        if is_by_cloud && !has_some(name) {
            continue;
        }
        let entry = |part: &Claim| {
            let secondary = part.subnets()?.secondary_ranges.keys().map(|it| (&**it, unknown()));
            Some(match name {
                "subnet_cidrs" => list(part),
                "subnet_ipv6_cidrs" => part.ipv6.then(|| list(part))?,
                "subnet_secondary_ranges" => {
                    (secondary.len() > 0).then(|| values::object(secondary))?
                }
                _ => unknown(),
            })
        };
        let entries = claims.values().filter_map(|part| Some((part.part_name()?, entry(part)?)));
        planned.set(name, values::object(entries));
    }
}

/// `None` if the offer is not for just these claims, with just the ranges that they have.
fn with_offer(
    planned: &State,
    offer: &Offer,
    claims: &Claims,
    has_the_tags: bool,
) -> Option<State> {
    let mut outputs = outputs_of_claim(&offer.entries);
    // These follow from arguments that the offer need not have been given.
    if !has_the_tags {
        outputs
            .as_object_mut()?
            .retain(|name, _| !name.ends_with("_tags") && name != "subnet_names");
    }
    let (offered, mut planned) = (ranges_in(&outputs, claims), planned.clone());
    planned.fill(&outputs);
    let is_offered = |claim: &Claim| {
        let has_entry = |Expected { zone, ranges, .. }: &Expected| {
            let mut own = offer.entries.iter().filter(|it| it.key.claim == claim.name);
            claim.size.could_be(ranges[0])
                && own
                    .any(|it| it.ranges.cidr == ranges[0] && zone.iter().all(|zone| it.is_in(zone)))
        };
        let ranges = offered.get(&claim.name);
        ranges.is_some_and(|it| it.len() == slots(claim).len() && it.iter().all(has_entry))
    };
    let fits = claims.values().all(is_offered) && ranges_in(&planned.to_json(), claims) == offered;
    fits.then_some(planned)
}
