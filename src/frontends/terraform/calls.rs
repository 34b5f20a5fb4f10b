//! What each call of Terraform's does to a resource or a data source.

use std::collections::HashSet;

use jiff::Timestamp;

use super::diagnostics::{Answer, error, invalid, refused, warning};
use super::importing;
use super::state::{self, IMPORTED, MISSING, RESERVED, State, outputs_of_claim, ranges_in};
use super::values::Value;
use super::wire::Diagnostic;
use super::worker::Queue;
use crate::engine::apply::resources::Request;
use crate::ledger::offer::Offer;
use crate::ledger::{ClaimId, Entry, Layout, Ledger};
use crate::scope::{Arguments, Scope, claims_of_resource};
use crate::support::text;

/// A state, and the warnings that go with it.
pub type Done = (State, Vec<Diagnostic>);

fn new_nonce() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

fn request_for(arguments: &Arguments, nonce: &str) -> Answer<Request> {
    let claims = claims_of_resource(arguments, nonce).map_err(invalid)?;
    let name = claims.values().next().map(|claim| claim.whole().into()).unwrap_or_default();
    Ok(Request {
        name,
        claims,
        nonce: nonce.into(),
        takes_over: false,
        expected: Default::default(),
    })
}

fn warnings(all: &[String]) -> Vec<Diagnostic> {
    all.iter().flat_map(|said| warning(said, "")).collect()
}

/// The arguments that a resource has last applied, and its entries.
fn recorded(ledger: &Ledger, nonce: &str) -> Option<(Arguments, Vec<Entry>)> {
    let entries = ledger.of_resource(nonce);
    let mut arguments =
        entries.iter().filter_map(|entry| Some(&entry.origin.terraform()?.arguments));
    let arguments = arguments.find(|arguments| !arguments.is_empty())?.clone();
    Some((arguments, entries.into_iter().cloned().collect()))
}

pub fn validate(config: &State) -> Answer<()> {
    if config.knows_its_arguments() {
        request_for(&config.arguments(), "").map(drop)
    } else {
        Ok(())
    }
}

/// An entry that the ledger has lost stays in the state, or all that is built on it would be replaced.
pub async fn refresh(queue: &Queue, mut state: State) -> Answer<Done> {
    let nonce = state.text("nonce").to_owned();
    let read = move |_: &Scope, ledger: &Ledger| {
        let own = ledger.promised(Timestamp::now()).filter(|it| it.nonce() == Some(&nonce));
        Ok((recorded(ledger, &nonce), HashSet::from_iter(own.flat_map(|it| it.ranges.iter()))))
    };
    let (recorded, known) = queue.read(read).await?;
    // A ledger that was put back to an earlier version knows nothing of the later ranges.
    let lost = state.ranges().difference(&known).min().copied();
    match recorded.filter(|_| lost.is_none()) {
        Some((arguments, entries)) => {
            // Otherwise an update has reached the ledger, and not the state.
            if !state.has_arguments(&arguments) {
                state.set_arguments(&arguments);
            }
            state.show(&entries);
            state.set("status", RESERVED);
        }
        None if state.text("status") == IMPORTED => {}
        None => {
            let range = lost.map_or(state.text("cidr").into(), |range| range.to_string());
            let summary = format!("the ledger no longer has {range} for {}", state.text("name"));
            let advice = "The next apply reserves the same ranges again, or refuses. Apply it soon, \
                          before another configuration takes them.";
            state.set("status", MISSING);
            return Ok((state, warning(&summary, advice)));
        }
    }
    Ok((state, Vec::new()))
}

/// `planned` has the ranges that must come of it, and unknowns for those that may be any.
pub async fn reserve(
    queue: &Queue,
    prior: Option<&State>,
    mut planned: State,
    config: &State,
) -> Answer<Done> {
    let nonce = prior.map_or_else(new_nonce, |prior| prior.text("nonce").into());
    let mut request = request_for(&config.arguments(), &nonce)?;
    request.takes_over = prior.is_some_and(|prior| prior.text("status") == IMPORTED);
    request.expected = ranges_in(&planned.to_json(), &request.claims);
    let held = prior.map(State::ranges).unwrap_or_default();
    for expected in request.expected.values_mut().flatten() {
        expected.were_held = held.contains(&expected.ranges[0]);
    }
    let granted = queue.reserve(request.clone()).await?.map_err(|it| refused(&request, &it))?;
    planned.fill(&outputs_of_claim(&granted.entries));
    planned.set("nonce", nonce);
    planned.settle();
    Ok((planned, warnings(&granted.warnings)))
}

pub async fn destroy(queue: &Queue, prior: &State) -> Answer<Vec<Diagnostic>> {
    let name = prior.text("name");
    let released = queue.release(prior.text("nonce").into()).await?;
    released.map_err(|it| error("", &format!("{name} cannot be released"), &it.message))?;
    Ok(match prior.text("status") {
        IMPORTED => warning(&format!("{name} is still its scope file's, and was not released"), ""),
        _ => Vec::new(),
    })
}

/// It only reads, since it is a part of a plan. The first apply takes a scope file's claim over.
pub async fn import(queue: &Queue, id: String) -> Answer<State> {
    let read = move |scope: &Scope, ledger: &Ledger| {
        let claim = ledger.claim_called(scope.ledger_name(), &id);
        if claim.scope != scope.ledger_name() {
            let advice = format!("Import it with a provider whose scope is {}.", claim.scope);
            return Err(error(
                "",
                &format!("{claim} is not in the scope {}", scope.ledger_name()),
                &advice,
            ));
        }
        let entries = ledger.of_claim(&claim.scope, &claim.name);
        let first = entries.first().ok_or_else(|| not_found(ledger, &claim))?;
        let (found, nonce, status) = match first.nonce() {
            Some(nonce) => (recorded(ledger, nonce), nonce.into(), RESERVED),
            None => {
                let network = ledger.of_network(&claim.scope, &claim.name);
                (importing::arguments_of(scope, &network, &claim.name), new_nonce(), IMPORTED)
            }
        };
        let (arguments, entries) = found.filter(|_| !first.is_subnet()).ok_or_else(|| {
            let advice = "Import the claim that reserves its network, or read it with `subnetctl_allocation`.";
            error("", &format!("{claim} is a lease, or is for subnets"), advice)
        })?;
        let mut state = State::default();
        state.set_arguments(&arguments);
        state.show(&entries);
        [("offer", ""), ("nonce", &nonce), ("status", status)]
            .iter()
            .for_each(|(key, it)| state.set(key, *it));
        Ok(state)
    };
    queue.read(read).await
}

fn not_found(ledger: &Ledger, claim: &ClaimId) -> Vec<Diagnostic> {
    let hint =
        text::did_you_mean(&claim.name, ledger.of_scope(&claim.scope).map(|it| &*it.key.claim));
    let hint = hint.unwrap_or("`subnetctl ledger list` names those that it has.".into());
    error("name", &format!("the ledger has no claim {claim}"), &hint)
}

/// For a claim that has its ranges, the answer is those, and no cloud is read.
pub async fn offer(queue: &Queue, mut config: State) -> Answer<Done> {
    let arguments = config.arguments();
    let mut request = request_for(&arguments, "")?;
    let names = Vec::from_iter(request.names().cloned());
    let held = queue.read(move |scope, ledger| {
        let mut held = names.iter().flat_map(|name| ledger.of_claim(scope.ledger_name(), name));
        Ok(held
            .next()
            .map(|it| it.nonce().and_then(|it| Some((it.to_owned(), recorded(ledger, it)?)))))
    });
    let held = held.await?;
    let is_new = held.is_none();
    if let Some((nonce, (applied, entries))) = held.flatten() {
        if applied == arguments {
            config.set("token", Offer::new(&arguments, entries).token());
            return Ok((config, Vec::new()));
        }
        request = request_for(&arguments, &nonce)?;
    }
    request.takes_over = true;
    let (token, said) = match queue.offer(request.clone()).await? {
        Ok(granted) => {
            (Offer::new(&arguments, granted.entries).token(), warnings(&granted.warnings))
        }
        Err(refusal) if is_new => return Err(refused(&request, &refusal)),
        // An error here would keep even a destroy from being planned.
        Err(refusal) => (
            String::new(),
            warning(&format!("there is no offer for {}", request.name), &refusal.message),
        ),
    };
    config.set("token", token);
    Ok((config, said))
}

pub async fn allocation(queue: &Queue, mut config: State) -> Answer<Done> {
    let read = move |scope: &Scope, ledger: &Ledger| {
        let (name, named_scope) = (config.text("name"), config.text("scope"));
        let claim = match named_scope {
            "" => ledger.claim_called(scope.ledger_name(), name),
            named => ClaimId::new(named, name),
        };
        let entries = ledger.of_claim(&claim.scope, &claim.name);
        let network =
            Layout::all(ledger.of_network(&claim.scope, &claim.name)).remove(&*claim.name);
        let layout = network
            .or_else(|| Layout::of_subnets(&entries))
            .ok_or_else(|| not_found(ledger, &claim))?;
        if layout.is_unsettled {
            let advice = "Apply all of that edit first. A wrong order would replace subnets.";
            return Err(error(
                "name",
                &format!("an edit of the zones of {claim} is half done"),
                advice,
            ));
        }
        config.set_outputs(&state::outputs(&layout));
        // Of several subnets, none is the claim's range more than another.
        if entries.len() > 1 {
            config.set("cidr", Value::Nil);
        }
        Ok((config, Vec::new()))
    };
    queue.read(read).await
}
