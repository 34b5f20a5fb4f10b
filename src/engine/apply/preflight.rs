//! Reads again what a plan touches, and decides whether the plan still holds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use subnetctl_core::{CloudResult, ErrorKind, Listing, Target};

use crate::engine::{Discovered, Engine, join_limited};
use crate::inventory::discovery::{Accounts, Part};
use crate::inventory::{Gap, Index, Inventory, Reading, Readings, Resource};
use crate::ledger::Ledger;
use crate::plan::{Action, Adjustment, Creation, Fingerprints, Operation, Plan, Setting, Tagging};
use crate::scope::{Scope, Subject};
use crate::space::{Snapshot, Space};
use crate::support::error::{Error, Result};
use crate::support::progress::Silent;

pub struct Preflight {
    /// What the actions touch, as it is now.
    pub snapshot: Snapshot,
    pub pending: Vec<Action>,
    /// For each pending action that the cloud has had already, the id of what it is about.
    pub found: Vec<Option<String>>,
    pub failed: Vec<(Action, String)>,
}

/// The id of what an action is about if it is done already, or else why the plan is stale.
type Judgement = Result<Option<String>, String>;

impl Preflight {
    /// `fresh` is a read of everything that has only just been made. Then only the networks that
    /// the actions touch are read again.
    pub async fn run(
        engine: &Engine,
        actions: Vec<Action>,
        ledger: Ledger,
        fresh: Option<(Readings, &Snapshot)>,
    ) -> Result<Self> {
        let taking = actions.iter().filter(|action| action.takes_new_ranges(&ledger));
        let wanted = Vec::from_iter(taking.flat_map(|it| it.allocation()));
        let mut parts = if wanted.is_empty() { Vec::new() } else { engine.parts_with_routes() };
        if actions.iter().any(|action| depends_on_everything(action, &ledger)) {
            parts = Part::everything().into();
        }
        let (accounts, mut readings, sight) = match fresh {
            Some((readings, seen)) => {
                parts = Part::everything().into();
                (seen.accounts.clone(), readings, seen.sight())
            }
            None => {
                let (accounts, readings) = accounts_and_readings(engine, &actions, &parts).await?;
                (accounts, readings, None)
            }
        };
        let publications = ledger.publications_for(engine.scope.ledger_name());
        let scope = publications.widen(&engine.scope, engine.clock.now());
        let fingerprints = Fingerprints::new(&scope, &accounts);
        let changed = actions.iter().filter(|it| fingerprints.of(it) != it.fingerprint);
        let changed: BTreeSet<_> = changed
            .map(|it| format!("{} or its account has changed in the scope file", it.subject))
            .collect();
        if !changed.is_empty() {
            return Err(Error::Stale(changed.into_iter().collect()));
        }

        let unread = read_networks(engine, &actions, &accounts, &parts, &mut readings).await;
        // Who manages a resource was settled by the plan, and guards no range.
        let inventory =
            engine.inventory_of(readings.readings, &Default::default(), &Default::default());
        let mut discovered = Discovered::new(inventory, accounts, &parts);
        if sight.is_none() && !(discovered.is_whole && discovered.inventory.is_complete()) {
            engine.find_own_descriptions(&mut discovered.inventory, &publications, &wanted).await;
        }
        let everything = Part::everything();
        let with_routes = if wanted.is_empty() { &[] } else { &everything[..] };
        let snapshot = match sight {
            Some(sight) => engine.assemble(
                Discovered { has_all_routes: true, ..discovered },
                sight.routes,
                Ok(ledger),
            ),
            None => engine.complete(discovered, Ok(ledger), with_routes).await,
        };

        let space = Space::new(&snapshot);
        let mut obstacles = HashMap::new();
        for action in &actions {
            let network = action.network().filter(|_| depends_on_cloud(action));
            let cause = network.and_then(|it| unread.get(&it.id).cloned());
            obstacles.extend(
                cause.or_else(|| gaps_of(&space, action)).map(|it| (action.subject.clone(), it)),
            );
        }
        drop(space);
        let found = vec![None; actions.len()];
        let mut preflight = Self { snapshot, pending: actions, found, failed: Vec::new() };
        preflight.give_up_on(|action| obstacles.get(&action.subject).cloned());

        let index = Index::new(&preflight.snapshot.inventory);
        let mut stale = Vec::new();
        for (action, found) in preflight.pending.iter_mut().zip(&mut preflight.found) {
            match judge(&mut action.operation, &engine.scope, &index) {
                Ok(id) => *found = id,
                Err(reason) => stale.push(format!("{}: {reason}", action.subject)),
            }
        }
        stale.dedup();
        if stale.is_empty() { Ok(preflight) } else { Err(Error::Stale(stale)) }
    }

    /// Fails every action of each subject that has an obstacle: a claim gets all of its zones or
    /// none. What is carved from such a claim fails with it, and the parent of a release that
    /// fails stays too.
    pub fn give_up_on(&mut self, obstacle: impl Fn(&Action) -> Option<String>) {
        let mut obstacles = HashMap::new();
        let blame = |action: &Action, obstacles: &mut HashMap<_, _>| {
            let parent = action.allocation().and_then(|it| it.parent());
            let parent = parent.map(|parent| Subject::Claim(parent.name));
            let inherited = || obstacles.get(parent.as_ref()?).cloned();
            let own = obstacles.get(&action.subject).cloned().or_else(|| obstacle(action));
            let Some(cause): Option<String> = own.or_else(inherited) else { return };
            if let (Operation::Release(_), Some(parent)) = (&action.operation, parent) {
                obstacles.insert(parent, cause.clone());
            }
            obstacles.insert(action.subject.clone(), cause);
        };
        // A claim is at most two steps from the one that reserves its network.
        for _ in 0..2 {
            self.pending.iter().for_each(|action| blame(action, &mut obstacles));
        }
        let all =
            std::mem::take(&mut self.pending).into_iter().zip(std::mem::take(&mut self.found));
        for (action, found) in all {
            if let Some(cause) = obstacles.get(&action.subject) {
                self.failed.push((action, cause.clone()));
            } else {
                self.pending.push(action);
                self.found.push(found);
            }
        }
    }
}

pub fn check_provenance(engine: &Engine, plan: &Plan) -> Result<()> {
    match (plan.sandbox, engine.sandbox) {
        (true, false) => Err(Error::hinted(
            "this plan was made in a sandbox, and applies only to one",
            "plan again without the sandbox",
        )),
        (false, true) => Err(Error::hinted(
            "this plan was made for the real clouds",
            "plan again in the sandbox",
        )),
        _ if plan.scope != engine.scope.name => {
            let name = plan.scope.as_deref().unwrap_or("without a name");
            Err(Error::Stale(vec![format!("it was made for another scope, {name}")]))
        }
        _ => Ok(()),
    }
}

/// What was not read and could make an action wrong, in words.
fn gaps_of<'a>(space: &Space<'a>, action: &'a Action) -> Option<String> {
    let allocation = action.allocation()?;
    let gaps = match &action.operation {
        Operation::Release(release) if release.expired => space.gaps_over(allocation),
        Operation::Record(_) if space.built_on(allocation).is_some() => Vec::new(),
        Operation::Record(_) if depends_on_everything(action, space.ledger) => {
            space.gaps_over(allocation)
        }
        _ if action.takes_new_ranges(space.ledger) => space.gaps(&space.place_of(allocation)),
        _ => Vec::new(),
    };
    (!gaps.is_empty()).then(|| format!("{}; {}", Gap::describe(&gaps), space.remedy(&gaps).advice))
}

fn depends_on_cloud(action: &Action) -> bool {
    !matches!(&action.operation, Operation::Release(release) if !release.expired)
}

/// A range from a pool must be free everywhere, and one that expires must be unused everywhere.
/// A network that was not there for the plan could be anywhere by now.
fn depends_on_everything(action: &Action, ledger: &Ledger) -> bool {
    let Some(allocation) = action.allocation() else { return false };
    match &action.operation {
        Operation::CreateSubnet(_) | Operation::Reserve(_) => {
            allocation.draws_from_pool()
                || (action.network().is_none() && action.takes_new_ranges(ledger))
        }
        Operation::Record(booking) => booking.update.replaces.is_none() && !allocation.is_subnet(),
        Operation::Release(release) => release.expired && allocation.network().is_none(),
        Operation::Tag(_) | Operation::Adjust(_) | Operation::CreateTagValue(_) => false,
    }
}

/// The accounts that the plan touches, and readings of the parts that matter beside its networks.
async fn accounts_and_readings(
    engine: &Engine,
    actions: &[Action],
    parts: &[Part],
) -> Result<(Accounts, Readings)> {
    let (read, readings) = if parts.is_empty() {
        Default::default()
    } else {
        engine.discovery(parts, &Silent).run().await
    };
    if parts.contains(&Part::default()) {
        return Ok((read, Readings::of(readings)));
    }
    let targets: HashSet<_> = actions.iter().filter_map(|action| action.target()).collect();
    let parts: Vec<_> = targets.into_iter().map(Part::from).chain(parts.iter().cloned()).collect();
    let mut accounts = Vec::new();
    for provider in engine.scope.providers() {
        match engine.discovery(&parts, &Silent).accounts_of(provider).await {
            (_, Some(error)) => {
                return Err(Error::new(format!(
                    "the accounts of {provider} cannot be listed: {error}"
                )));
            }
            (listed, None) => accounts.extend(listed),
        }
    }
    Ok((accounts.into_iter().collect(), Readings::of(readings)))
}

/// Reads each network that an action touches into `readings`. Gives those that failed, and why.
async fn read_networks(
    engine: &Engine,
    actions: &[Action],
    accounts: &Accounts,
    parts: &[Part],
    readings: &mut Readings,
) -> HashMap<String, String> {
    let touched = actions.iter().filter(|it| depends_on_cloud(it)).filter_map(|it| it.network());
    let networks: BTreeMap<&String, Target> = touched.map(|it| (&it.id, it.target())).collect();
    let reads = networks.into_iter().map(|(id, target)| {
        (target.clone(), async move {
            let read = async {
                let site = accounts
                    .site(&target)
                    .ok_or_else(|| ErrorKind::Denied.error("its account has left the scope"))?;
                let listing = engine.clouds.get(target.provider)?.read_network(&site, id).await?;
                CloudResult::Ok((site, listing))
            };
            (id, read.await)
        })
    });
    let reads = join_limited(reads.collect(), engine.parallelism).await;
    // Where peers share one address space, what is taken depends on networks that nobody named.
    let read = reads.iter().flat_map(|(_, read)| read).flat_map(|(_, it)| &it.networks);
    let peered = read.filter(|network| !network.shares_space_with().is_empty());
    let clouds: HashSet<_> = peered.map(|network| Part::of_cloud(network.provider)).collect();
    let allocates = actions.iter().any(|it| it.allocation().is_some() && it.update().is_some());
    if !parts.contains(&Part::default()) && !clouds.is_empty() && allocates {
        readings.update(engine.discovery(&Vec::from_iter(clouds), &Silent).run().await.1, false);
    }
    let mut unread = HashMap::new();
    for (id, read) in reads {
        match read {
            Ok((site, listing)) => {
                if readings.listing_mut(&site.target).is_none() {
                    readings.readings.push(Reading::new(&site, Ok(Listing::default())));
                }
                readings.replace_network(&site, id, listing);
            }
            Err(error) => {
                _ = unread.insert(id.clone(), format!("{id} could not be read again: {error}"))
            }
        }
    }
    unread
}

/// Whether the cloud has had an action already. Ranges are the checker's to judge.
fn judge(operation: &mut Operation, scope: &Scope, index: &Index<'_>) -> Judgement {
    match operation {
        Operation::CreateSubnet(creation) => judge_creation(creation, index),
        Operation::Tag(tagging) => judge_tagging(tagging, scope, index.inventory),
        Operation::Adjust(adjustment) => judge_adjustment(adjustment, index.inventory),
        Operation::CreateTagValue(tag) if !scope.cloud(tag.network.provider).creates_tag_values => {
            Err("the scope file no longer has `create_tag_values`".into())
        }
        Operation::Record(booking) => match booking.update.entry.subnet_id() {
            Some(id) if index.inventory.subnet(id).is_none() => Err(gone(id)),
            _ => Ok(None),
        },
        Operation::Reserve(_) | Operation::Release(_) | Operation::CreateTagValue(_) => Ok(None),
    }
}

fn gone(id: &str) -> String {
    format!("{id} is gone")
}

/// Drops the tags that are set already.
fn judge_tagging(tagging: &mut Tagging, scope: &Scope, inventory: &Inventory) -> Judgement {
    let Tagging { resource_id: id, changes, owner_before, .. } = tagging;
    let resource = inventory.resource(id).ok_or_else(|| gone(id))?;
    let held = resource.tags().ok_or_else(|| format!("the tags of {id} can no longer be read"))?;
    let value_of = |key: &str| resource.provider().rules().tag(held, key);
    changes.retain(|key, change| value_of(key) != change.after.as_deref());
    let (owner, keys) =
        (&resource.ownership().tagged_owner().cloned(), &scope.cloud(resource.provider()).tag_keys);
    if keys.owner.iter().any(|key| changes.contains_key(key)) && owner != owner_before {
        return Err(format!("the owner of {id} is now {:?}", owner.as_deref().unwrap_or_default()));
    }
    match changes.iter().find(|(key, change)| value_of(key) != change.before.as_deref()) {
        Some((key, _)) => {
            Err(format!("{key} of {id} is now {:?}", value_of(key).unwrap_or_default()))
        }
        None => Ok(changes.is_empty().then(|| id.clone())),
    }
}

fn judge_adjustment(adjustment: &Adjustment, inventory: &Inventory) -> Judgement {
    let subnet = match adjustment.subnet.subnet_id() {
        Some(id) => Some(inventory.subnet(id).ok_or_else(|| gone(id))?),
        None => inventory
            .network(&adjustment.network.id)
            .and_then(|network| inventory.subnet_at(network, adjustment.subnet.ranges.cidr)),
    };
    let Some(subnet) = subnet else { return Ok(None) };
    match &adjustment.setting {
        setting if setting.is_on(subnet) => Ok(Some(subnet.id.clone())),
        Setting::RouteTable(_) if subnet.route_table_attached => {
            Err(format!("{} now has another route table", subnet.id))
        }
        Setting::PublicIpOnLaunch if !subnet.was_created_for_a_claim() => {
            Err(format!("{} was not created by subnetctl", subnet.id))
        }
        _ => Ok(None),
    }
}

fn judge_creation(creation: &Creation, index: &Index<'_>) -> Judgement {
    let entry = &creation.update.entry;
    let network = index.inventory.network(&creation.network.id).ok_or("its network is gone")?;
    if network.ownership.managed != Some(true) {
        return Err(format!("{} is no longer known to be managed", network.id));
    }
    let marked = index.marked(&entry.key.claim_id().to_string()).filter_map(Resource::subnet);
    let own: Vec<_> = marked.filter(|subnet| creation.is_marked_on(subnet)).collect();
    if let Some(other) = own.iter().find(|subnet| subnet.cidr() != Some(entry.ranges.cidr)) {
        return Err(format!("the claim has {} at another range", other.id));
    }
    if let Some(subnet) = own.first() {
        return Ok(Some(subnet.id.clone()));
    }
    match entry.name_slot().and_then(|slot| index.holder_of_name(&entry.name, &slot)) {
        Some(other) if network.provider.rules().id_holds_name() => {
            Err(format!("{} has taken the name {}", other.id, entry.name))
        }
        _ => Ok(None),
    }
}
