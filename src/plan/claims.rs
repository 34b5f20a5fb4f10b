//! Serves the claims one by one, each from what those before it have left.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::context::{Context, Given};
use super::draft::{Attempt, Blocked, Draft, PlannedTags, Steps};
use super::holdings::Holding;
use super::limits::not_allowed;
use super::{Operation, Reason, locate, reservation, subnets};
use crate::ledger::{Allocation, Entry, Key, Update};
use crate::scope::{Claim, ClaimKind, Mode, Scope, Subject};
use crate::space::Space;

/// A claim's draft, and what later stages must know of it.
#[derive(Default)]
pub struct Served<'a> {
    draft: Draft,
    /// The entry of a claim on a pool, changed or not.
    reservation: Option<Entry>,
    /// The entries whose zone has left the claim.
    leaving: Vec<&'a Entry>,
}

impl Served<'_> {
    fn changes(&self) -> bool {
        !self.draft.operations.is_empty() || !self.leaving.is_empty()
    }
}

/// By claim, those of its parts that are blocked. None of its other parts may then change.
type HeldBack<'a> = HashMap<&'a str, BTreeMap<&'a str, Blocked>>;

/// All claims, served.
pub struct Round<'a> {
    pub given: Given<'a>,
    pub steps: Steps,
    /// The entries whose zone has left their claim.
    pub leaving: HashSet<&'a Key>,
}

/// A claim and its `subnets` change together or not at all. That one is blocked shows only after the
/// others were given their ranges, and then all claims are served again.
pub fn serve_all<'a>(cx: &Context<'a>, mut space: Space<'a>) -> Round<'a> {
    let mut held_back = HeldBack::new();
    loop {
        let next = (space.snapshot, space.ledger);
        let (round, torn) = serve_once(cx, Given::new(cx, space), &held_back);
        if torn.is_empty() || !round.steps.questions.is_empty() {
            return round;
        }
        held_back.extend(torn);
        space = Space::on_ledger(next.0, next.1);
    }
}

/// Serves parents before what is carved from them, and claims on pools before those that keep clear
/// of what pools give. Also gives the claims of which only some parts would change.
fn serve_once<'a>(
    cx: &Context<'a>,
    mut given: Given<'a>,
    held_back: &HeldBack<'a>,
) -> (Round<'a>, HeldBack<'a>) {
    let (scope, mut steps) = (cx.scope, Steps::default());
    // A claim that is asked for brings those that it needs.
    let asked_for = scope.claims.values().filter(|claim| cx.options.includes(&claim.subject()));
    let needed = asked_for.flat_map(|it| cx.ipv6_blocks_for(it).iter().copied().chain([it]));
    let mut generations = BTreeMap::<_, BTreeSet<_>>::new();
    for (depth, name) in needed.flat_map(|claim| lineage(scope, claim).into_iter().enumerate()) {
        generations.entry(depth).or_default().insert(name);
    }
    let mut waiting = BTreeMap::from_iter(scope.claims.iter().map(|(name, it)| (&**name, it)));
    let (mut leaving, mut changing, mut torn) = (HashSet::new(), HashSet::new(), HeldBack::new());
    for generation in generations.into_values() {
        // Also those that are not asked for this time.
        for claim in waiting.values() {
            match pinned(cx, &given, claim) {
                Ok(pinned) => pinned.iter().for_each(|it| given.space.pin(it, &claim.name)),
                Err(blocked) => steps.questions.extend(blocked.questions),
            }
        }
        let mut claims = Vec::from_iter(generation.iter().filter_map(|it| waiting.remove(it)));
        let is_returning = |claim| cx.entries_of(claim).iter().any(|it| cx.network_is_gone(it));
        let can_choose =
            |it: &'a Claim| !is_returning(it) && !cx.options.expected.contains_key(&it.name);
        claims.sort_by_key(|it| (!it.is_ipv6_block(), it.pool().is_none(), can_choose(it)));
        for claim in claims {
            let mut served = serve(cx, &given, &steps.tags, claim);
            match (&served, held_back.get(claim.whole())) {
                (_, Some(blocked)) => served = hold_back(claim, served, blocked),
                (Ok(it), None) => changing.extend(it.changes().then_some(claim.whole())),
                (Err(it), None) => {
                    torn.entry(claim.whole()).or_default().insert(&claim.name, it.clone());
                }
            }
            note(&mut given, claim, &served);
            leaving.extend(served.iter().flat_map(|it| &it.leaving).map(|&entry| &entry.key));
            steps.add(&claim.subject(), claim.requested_by.as_ref(), served.map(|it| it.draft));
        }
    }
    // Each network is shown with what is carved from it.
    let place = |subject: &Subject| Some(lineage(scope, scope.claims.get(subject.claim()?)?));
    steps.actions.sort_by_cached_key(|action| place(&action.subject));
    torn.retain(|whole, _| changing.contains(whole));
    (Round { given, steps, leaving }, torn)
}

fn hold_back<'a>(
    claim: &Claim,
    served: Attempt<Served<'a>>,
    blocked: &BTreeMap<&str, Blocked>,
) -> Attempt<Served<'a>> {
    match (blocked.get(claim.name.as_str()), blocked.first_key_value()) {
        (Some(own), _) => Err(own.clone()),
        (None, Some((name, other))) if served.as_ref().is_ok_and(Served::changes) => {
            Err(other.reason.through(&Subject::of(name, &claim.origin)))
        }
        _ => served,
    }
}

/// The names from the claim that reserves a network down to this one.
fn lineage<'a>(scope: &'a Scope, claim: &'a Claim) -> Vec<&'a str> {
    let upwards = std::iter::successors(Some(claim), |claim| scope.claims.get(claim.parent()?));
    let mut names: Vec<_> = upwards.map(|claim| claim.name.as_str()).collect();
    names.reverse();
    names
}

/// The ranges that a claim gives exactly, which no search may take.
fn pinned<'a>(cx: &Context<'a>, given: &Given<'a>, claim: &'a Claim) -> Attempt<Vec<Allocation>> {
    let is_sound = cx.holdings[claim.name.as_str()].fault.is_none();
    if claim.pins().next().is_none() || !is_sound || claim.has_expired(cx.now) {
        return Ok(Vec::new());
    }
    Ok(match &claim.kind {
        ClaimKind::Subnets(subnets) => subnets::request(cx, given, claim, subnets)?.pinned(),
        ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => {
            reservation::request(cx, given, claim, pool)?.pinned()
        }
    })
}

pub fn serve<'a>(
    cx: &Context<'a>,
    given: &Given<'a>,
    tags: &PlannedTags,
    claim: &'a Claim,
) -> Attempt<Served<'a>> {
    let Holding { entries, fault, contest, .. } = &cx.holdings[claim.name.as_str()];
    let has_expired = claim.has_expired(cx.now);
    // A claim that has nothing and asks for nothing is blocked only by its file's limits.
    let names = &cx.built.identities;
    let may_inherit =
        || names.pending_renames(claim).iter().filter(|it| names.has_entries(it)).count() > 1;
    let is_idle = has_expired && entries.is_empty() && !may_inherit();
    if let Some(fault) = fault
        && (!is_idle || fault.reason == Reason::NotAllowed)
    {
        return Err(fault.clone());
    }
    let mut served = Served::default();
    // What an expired claim still has is for the release stage to judge.
    if has_expired {
        return Ok(served);
    }
    locate::require_account(cx.inventory, claim, entries)?;
    match &claim.kind {
        ClaimKind::Subnets(subnets) => {
            let request = subnets::request(cx, given, claim, subnets)?;
            served.draft = subnets::serve(&request, tags)?;
            served.leaving = request.leaving;
        }
        ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => {
            let request = reservation::request(cx, given, claim, pool)?;
            served.reservation = Some(reservation::serve(&request, &mut served.draft)?);
        }
    }
    if let Some(contest) = contest.as_ref().filter(|_| served.changes()) {
        return Err(contest.clone());
    }
    let mut updates = served.draft.operations.iter().filter_map(Operation::update);
    updates.try_for_each(|update| check_hold_stays(cx, update))?;
    warn_of_new_keys(&mut served.draft);
    Ok(served)
}

/// Fails if an update would let a reservation go sooner or more easily than the ledger says now. An
/// old checkout would otherwise free it in two steps.
fn check_hold_stays(cx: &Context<'_>, Update { replaces, entry: after }: &Update) -> Attempt<()> {
    let before = replaces.as_ref().and_then(|old| cx.ledger.get(&old.key));
    let Some(before) = before.filter(|it| it.is_reservation() && !cx.options.allow_release) else {
        return Ok(());
    };
    let range = before.ranges.cidr;
    let change = match (after.expires, before.expires) {
        _ if before.mode == Mode::Allocate && after.mode == Mode::Create => {
            format!("{range} was given to Terraform, and the claim's `mode` is now \"create\"")
        }
        (Some(day), None) => {
            format!("it expires on {day}, but the ledger has no last day for {range}")
        }
        (Some(day), Some(recorded)) if day < recorded => {
            format!("it expires on {day}, but the ledger has {recorded} for {range}")
        }
        _ => return Ok(()),
    };
    Err(not_allowed(format!(
        "{change}; if this checkout is current, accept that with --allow-release"
    )))
}

/// Keeps later claims clear of what this one has been given.
fn note<'a>(given: &mut Given<'a>, claim: &'a Claim, served: &Attempt<Served<'a>>) {
    let served = match served {
        Ok(served) => served,
        Err(blocked) if claim.subnets().is_none() => {
            given.reservations.insert(&claim.name, Err(blocked.reason));
            return;
        }
        Err(_) => return,
    };
    if let Some(entry) = &served.reservation {
        given.reserved.insert(entry.ranges.cidr, &claim.name);
        given.reservations.insert(&claim.name, Ok(entry.clone()));
    }
    for Update { entry, .. } in served.draft.operations.iter().filter_map(Operation::update) {
        given.names.extend(entry.name_slot().map(|slot| (slot, entry.key.clone())));
        given.space.take(entry, &claim.name);
    }
}

/// Terraform's `for_each` goes by the keys of `subnetctl output`.
fn warn_of_new_keys(draft: &mut Draft) {
    let updates = draft.operations.iter().filter_map(Operation::update);
    let mut keys = updates.filter_map(|it| Some((&it.replaces.as_ref()?.key, &it.entry.key)));
    let zone = |key: &Key| key.zone_id.clone().unwrap_or("default".into());
    let (from, to) = match keys.find(|(old, new)| old != new) {
        Some((old, new)) if old.claim != new.claim => (old.claim.clone(), new.claim.clone()),
        Some((old, new)) => (zone(old), zone(new)),
        None => return,
    };
    let message = format!(
        "its key in `subnetctl output` changes from {from} to {to}; give Terraform a `moved` \
         block, or it rebuilds what it made"
    );
    draft.warn(Reason::Renamed, message);
}
