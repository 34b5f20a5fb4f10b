//! What a resource will be after the apply, from its configuration and its state alone.
//!
//! Terraform plans again at apply, in another process and order, and expects the same answer. So no
//! range is picked here. A range that the resource has never changes, and it is never replaced.

use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::diagnostics::{Answer, error, invalid};
use super::schema::{ARGUMENTS, OUTPUTS};
use super::state::{Claims, IMPORTED, RESERVED, State, outputs_of_claim, ranges_in, slots};
use super::values::{self, Value, unknown};
use crate::ledger::offer::Offer;
use crate::scope::{Arguments, Claim, Size, claims_of_resource};

/// The outputs that have an entry for each name of `subnets`.
const BY_NAME: [&str; 6] = [
    "subnet_cidrs",
    "subnet_ipv6_cidrs",
    "subnet_tags",
    "subnet_names",
    "subnet_regions",
    "subnet_secondary_ranges",
];

pub fn plan(prior: Option<&State>, config: &State) -> Answer<State> {
    let (mut planned, is_certain) = (config.clone(), config.knows_its_arguments());
    let arguments = likely_arguments(config, prior);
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
            let kept = OUTPUTS.iter().map(|it| it.name).chain(["offer", "status", "nonce"]);
            kept.for_each(|name| planned.set(name, prior[name].clone()));
            return Ok(planned);
        }
    }
    planned.set("status", RESERVED);
    planned.set("nonce", prior.map_or(unknown(), |prior| prior["nonce"].clone()));
    if config["offer"].is_nil() {
        planned.set("offer", prior.map_or("".into(), |prior| prior["offer"].clone()));
    }
    let claims = match claims_of_resource(&arguments, "") {
        Err(faults) if is_certain => return Err(invalid(faults)),
        read => read.ok(),
    };
    outline(&mut planned, claims.as_ref().filter(|_| has_known_shape(config)), prior);
    let Some(claims) = claims else {
        let prior = prior.map(State::to_json).unwrap_or_default();
        planned.fill(&json!({"cidr": prior["cidr"], "ipv6_cidr": prior["ipv6_cidr"]}));
        return Ok(planned);
    };
    if let Some(prior) = prior {
        let kept = kept_of(prior, &arguments, &claims, is_certain);
        check_nothing_moves(prior, &kept, &arguments, &claims)?;
        planned.fill(&kept);
    }
    if !config.text("offer").is_empty() {
        accept_offer(&mut planned, &arguments, &claims, prior.is_none() && is_certain, is_certain)?;
    }
    Ok(planned)
}

/// With a guess for each that is not known yet, so that the shape of the outputs can be told.
fn likely_arguments(config: &State, prior: Option<&State>) -> Arguments {
    let (mut arguments, before) =
        (config.arguments(), prior.map(State::arguments).unwrap_or_default());
    for name in ARGUMENTS.iter().map(|it| it.name).filter(|it| !values::is_known(&config[it])) {
        let mut value = values::bare(&config[name]).clone();
        values::fill(&mut value, before.get(name).unwrap_or(&Json::Null));
        let guess = match name {
            "name" | "pool" | "ipv6_pool" => json!("unknown"),
            "prefix_length" => json!(1),
            "zones" => {
                (0..value.as_array().map_or(0, Vec::len)).map(|at| format!("zone-{at}")).collect()
            }
            _ => Json::Null,
        };
        values::fill(&mut value, &guess);
        arguments.extend(values::pruned(values::to_json(&value)).map(|it| (name.to_owned(), it)));
    }
    arguments
}

/// Whether it is known which lists there are, and how long.
fn has_known_shape(config: &State) -> bool {
    let tiers = values::bare(&config["subnets"]).as_map().into_iter().flatten();
    let mut own = tiers.map(|(_, tier)| values::bare(tier));
    let has_shape = |tier: &Value| {
        !tier.is_ext()
            && ["zones", "ipv6", "secondary_ranges"].iter().all(|it| values::is_known(&tier[*it]))
    };
    ["zones", "subnets", "ipv6_pool"].iter().all(|name| !values::bare(&config[name]).is_ext())
        && own.all(has_shape)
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

/// The outputs of the state that stay as they are, under the names that they now have.
fn kept_of(prior: &State, arguments: &Arguments, claims: &Claims, is_certain: bool) -> Json {
    let (before, old) = (Json::Object(prior.arguments()), prior.to_json());
    let now = Json::Object(arguments.clone());
    let is_same =
        |then: &Json, now: &Json, keys: &[&str]| keys.iter().all(|key| then[key] == now[key]);
    let labels = [
        "name",
        "name_prefix",
        "names",
        "account",
        "owner",
        "env",
        "tier",
        "tags",
        "network_only_tags",
    ];
    let has_its_labels =
        is_certain && prior.text("status") != IMPORTED && is_same(&before, &now, &labels);
    let mut kept = json!({"cidr": old["cidr"], "ipv6_cidr": old["ipv6_cidr"]});
    if has_its_labels {
        kept["network_tags"] = old["network_tags"].clone();
    }
    let prefix = format!("{}-", prior.text("name"));
    for part in claims.values().filter(|claim| claim.subnets().is_some()) {
        let former = [&part.name].into_iter().chain(&part.previously);
        let mut former = former.filter_map(|name| name.strip_prefix(&prefix));
        let Some((key, was)) =
            part.part_name().zip(former.find(|it| !old["subnet_cidrs"][it].is_null()))
        else {
            continue;
        };
        let (then, own) = (&before["subnets"][was], &now["subnets"][key]);
        let has_its_name = key == was
            && before["name"] == now["name"]
            && is_same(then, own, &["name_prefix", "names"]);
        for name in BY_NAME {
            let stays = match name {
                "subnet_tags" => has_its_labels && has_its_name && is_same(then, own, &labels),
                "subnet_names" => has_its_name,
                _ => true,
            };
            kept[name][key] = if stays { old[name][was].clone() } else { Json::Null };
        }
    }
    for name in ["subnet_names", "subnet_regions"] {
        if old[name] == json!({}) {
            kept[name] = if old["subnet_cidrs"] == json!({}) { Json::Null } else { json!({}) };
        }
    }
    kept
}

fn check_nothing_moves(
    prior: &State,
    kept: &Json,
    arguments: &Arguments,
    claims: &Claims,
) -> Answer<()> {
    let (before, name) = (prior.arguments(), prior.text("name"));
    let refuse = |attribute: &str, fault: String| {
        let advice = "A range never moves. Undo the edit, or add a claim with a new name.";
        Err(error(attribute, &fault, advice))
    };
    let Some(whole) = claims.values().find(|claim| claim.part_of.is_none()) else { return Ok(()) };
    if whole.name != name && !whole.previously.iter().any(|former| former == name) {
        let advice = format!("To rename it and keep its ranges, add `previously = [\"{name}\"]`.");
        return Err(error("name", &format!("the claim is called {name}"), &advice));
    }
    // An entry has the pool that has served it, and its scope file may have named that one's parent.
    let pools = ["pool", "ipv6_pool"].into_iter().filter(|it| before.contains_key(*it));
    for key in pools.filter(|key| before.get(*key) != arguments.get(*key)) {
        if prior.text("status") != IMPORTED || !arguments.contains_key(key) {
            return refuse(key, format!("{name} has a range from the pool {}", prior.text(key)));
        }
    }
    let zones =
        |it: &Arguments| it.get("zones").and_then(Json::as_array).cloned().unwrap_or_default();
    let (then, now) = (zones(&before), zones(arguments));
    // An import knows a zone by its name, where the configuration may have its id.
    let is_id = |zone: &Json| zone.as_str().is_some_and(|it| it.contains("-az"));
    if let Some((was, is)) = then.iter().zip(&now).find(|(a, b)| a != b && is_id(a) == is_id(b)) {
        let advice = "Each list goes by the order of `zones`, so its subnets would be replaced. Add \
                      a zone only at the end, and remove only the last.";
        return Err(error("zones", &format!("{is} would take the place of {was}"), advice));
    }
    for (name, held) in ranges_in(kept, claims) {
        let claim = &claims[&name];
        let mut ranges = held.iter().map(|it| it.ranges[0]);
        if let Some(range) = ranges.find(|range| !suits(&claim.size, *range)) {
            let attribute = match (&claim.part_of, &claim.size) {
                _ if claim.subnets().is_some() => "subnets",
                (Some(_), Size::Cidrs(_)) => "ipv6_cidr",
                (Some(_), _) => "ipv6_prefix_length",
                (None, Size::PrefixLength(_)) => "prefix_length",
                (None, Size::Hosts(_)) => "hosts",
                (None, Size::Cidrs(_)) => "cidrs",
            };
            return refuse(attribute, format!("{name} has {range}, and now asks for another"));
        }
    }
    Ok(())
}

/// How many hosts a range holds depends on its cloud, so the apply has the last word on those.
fn suits(size: &Size, range: IpNet) -> bool {
    match size {
        Size::PrefixLength(length) => range.prefix_len() == *length,
        Size::Cidrs(ranges) => ranges.contains(&range),
        Size::Hosts(hosts) => subnetctl_core::cidr::size(range) > u128::from(*hosts),
    }
}

/// An offer that is for another claim is an error if it `must_fit`. For a resource that has ranges
/// it is only left aside, since it was made without knowing of them if the ledger has lost them.
fn accept_offer(
    planned: &mut State,
    arguments: &Arguments,
    claims: &Claims,
    must_fit: bool,
    is_certain: bool,
) -> Answer<()> {
    let Some(offer) = Offer::from_token(planned.text("offer")) else {
        return Err(error(
            "offer",
            "this is not an offer",
            "Give the `token` of a `subnetctl_offer`.",
        ));
    };
    let mut outputs = outputs_of_claim(&offer.entries);
    // The tags follow from arguments that the offer need not have been given.
    if let (false, Some(outputs)) = (is_certain && offer.is_for(arguments), outputs.as_object_mut())
    {
        outputs.retain(|name, _| !name.ends_with("_tags") && name != "subnet_names");
    }
    let (offered, mut with_offer) = (ranges_in(&outputs, claims), planned.clone());
    with_offer.fill(&outputs);
    let is_offered = |claim: &Claim| {
        let (ranges, slots) =
            (offered.get(&claim.name).map_or(&[][..], Vec::as_slice), slots(claim));
        let has_entry = |range: IpNet, zone: Option<&String>| {
            let mut own = offer.entries.iter().filter(|it| it.key.claim == claim.name);
            own.any(|it| it.ranges.cidr == range && zone.is_none_or(|zone| it.is_in(zone)))
        };
        ranges.len() == slots.len()
            && ranges.iter().all(|it| {
                suits(&claim.size, it.ranges[0]) && has_entry(it.ranges[0], it.zone.as_ref())
            })
    };
    if claims.values().all(is_offered) && ranges_in(&with_offer.to_json(), claims) == offered {
        *planned = with_offer;
    } else if must_fit {
        let advice = "Give the `subnetctl_offer` the same arguments as the claim.";
        return Err(error("offer", "the offer is for another claim", advice));
    }
    Ok(())
}
