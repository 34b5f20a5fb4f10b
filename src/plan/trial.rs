//! What would become of a claim or an import that is not in the scope file. Each is tried alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::{NameSlot, Provider};

use super::context::{Context, Given};
use super::draft::{Attempt, PlannedTags, invalid};
use super::holdings::Holding;
use super::{Facts, Notice, Options, claims, imports, locate, subnets};
use crate::inventory::{Inventory, Resource};
use crate::ledger::{Allocation, Ledger, Ranges};
use crate::scope::{Claim, DeclaredTags, Import};
use crate::space::{Snapshot, Space};

/// What a claim that would be served has yet to mind.
#[derive(Default)]
pub struct Prospect {
    /// Its subnet's cloud, and the key in [`subnet_names`] of the names that it cannot have.
    pub subnet: Option<(Provider, Option<NameSlot>)>,
    pub missing_tags: Vec<String>,
}

/// For each claim, its prospect or why it would be blocked. `ledger` is as the pending plan leaves
/// it, and `blocked` is that plan's.
pub fn claims(
    snapshot: &Snapshot,
    ledger: &Ledger,
    blocked: &[Notice],
    claims: &[Claim],
) -> Vec<Result<Prospect, String>> {
    let (facts, options) = (Facts::default(), Options::default());
    let space = Space::on_ledger(snapshot, ledger);
    let mut cx = Context::new(&space, &facts, &options);
    cx.holdings.extend(claims.iter().map(|claim| (claim.name.as_str(), Holding::default())));
    let mut given = Given::new(&cx, space);
    let reasons = blocked.iter().filter_map(|it| Some((it.subject.claim()?, Err(it.reason))));
    given.reservations.extend(reasons);
    claims.iter().map(|claim| prospect(&cx, &given, claim).map_err(|it| it.message)).collect()
}

fn prospect<'a>(cx: &Context<'a>, given: &Given<'a>, claim: &'a Claim) -> Attempt<Prospect> {
    if cx.scope.name.is_none() {
        return Err(invalid("a scope without a `name` has no claims; give it one"));
    }
    if let Some(parent) = claim.parent().filter(|name| !cx.scope.claims.contains_key(*name)) {
        return Err(invalid(format!(
            "{parent} is not a claim of the scope file, so nothing in that file can be carved \
             from it"
        )));
    }
    unasked(cx, claims::serve(cx, given, &PlannedTags::new(), claim))?;
    let Some(subnets) = claim.subnets() else { return Ok(Prospect::default()) };
    let request = subnets::request(cx, given, claim, subnets)?;
    let allocation = |slot| request.allocation(slot, "", Ranges::only(IpNet::default()));
    let place = request.slots.first().and_then(|slot| allocation(slot).name_slot());
    let missing_tags = subnets::missing_tags(&request).into_iter().cloned().collect();
    Ok(Prospect { subnet: Some((request.home.provider, place)), missing_tags })
}

/// No cloud is asked anything, so what waits for an answer is taken to get a good one, and to write.
fn unasked<T>(cx: &Context<'_>, attempt: Attempt<T>) -> Attempt<()> {
    let Err(blocked) = attempt else { return Ok(()) };
    match blocked.questions.first() {
        Some(question) => cx.require_writable(question.target()),
        None => Err(blocked),
    }
}

/// The names that no new subnet can have, by the slot of the empty name in the same place.
pub fn subnet_names(inventory: &Inventory, ledger: &Ledger) -> HashMap<NameSlot, BTreeSet<String>> {
    let mut names = HashMap::<_, BTreeSet<_>>::new();
    for entry in ledger.entries() {
        let nameless = Allocation { name: String::new(), ..entry.allocation.clone() };
        if let Some(place) = nameless.name_slot() {
            names.entry(place).or_default().insert(entry.name.clone());
        }
    }
    for it in inventory.subnets.iter().filter(|it| it.provider.rules().id_holds_name()) {
        let place = NameSlot::new(it.provider, &it.account, &it.region, &it.network_id, "");
        names.entry(place).or_default().extend(it.name.clone());
    }
    names
}

/// Reports each resource that a new import could not give an owner, and why.
pub fn imports<'s>(snapshot: &'s Snapshot, mut report: impl FnMut(Resource<'s>, String)) {
    let (facts, options) = (Facts::default(), Options::default());
    let cx = Context::new(&Space::new(snapshot), &facts, &options);
    let located = |it: &Import| Some(locate::resource(&cx.index, &it.resource).ok()?.id());
    let imported = cx.scope.imports.iter().filter_map(|it| Some((located(it)?, it.subject())));
    let imported = HashMap::<_, _>::from_iter(imported);
    for resource in snapshot.inventory.resources() {
        if let Some(subject) = imported.get(resource.id()) {
            report(resource, format!("the scope file has {subject} already; edit that entry"));
            continue;
        }
        let import = Import {
            resource: resource.id().into(),
            labels: DeclaredTags { owner: Some("x".into()), ..DeclaredTags::default() },
            requested_by: None,
            dry_run: false,
            limits: None,
        };
        let draft = imports::import(&cx, &PlannedTags::new(), &mut HashSet::new(), &import);
        if let Err(blocked) = unasked(&cx, draft) {
            report(resource, blocked.message);
        }
    }
}
