//! Reads again what a plan touches, and decides whether the plan still holds.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use subnetctl_core::{CloudResult, ErrorKind, NameSlot, Snapshot, Subnet, Target};

use crate::error::{Error, Result};
use crate::estate::{Estate, join_limited};
use crate::inventory::discovery::{Accounts, Part};
use crate::inventory::{Inventory, Reading, Readings, Resource};
use crate::plan::{Action, ActionKind, Basis, Index, Plan, built_on, stand_ins};
use crate::scope::Scope;

pub struct Preflight {
    pub accounts: Accounts,
    /// What the actions touch, as it is now.
    pub inventory: Inventory,
    pub pending: Vec<Action>,
    /// For each pending action, whether the cloud has had it already.
    pub done: Vec<bool>,
    pub failed: Vec<(Action, String)>,
}

/// Whether an action is done already, or else why the plan is stale.
type Judgement = Result<bool, String>;

impl Preflight {
    pub async fn run(estate: &Estate, plan: &Plan) -> Result<Self> {
        check_provenance(estate, plan)?;
        let (accounts, mut readings) = accounts_and_readings(estate, plan).await?;
        let basis = Basis::new(&estate.scope, &accounts);
        let changed = plan.actions.iter().filter(|action| basis.of(action) != action.basis);
        let changed: BTreeSet<_> = changed
            .map(|action| {
                format!("{} or its account has changed in the scope file", action.subject)
            })
            .collect();
        if !changed.is_empty() {
            return Err(Error::Stale(changed.into_iter().collect()));
        }

        let mut unread = read_networks(estate, plan, &accounts, &mut readings).await;
        let inventory = Inventory::new(&estate.scope, readings.readings);
        for id in
            plan.actions.iter().filter(|it| takes_new_ranges(it)).flat_map(|it| &it.network_id)
        {
            if inventory.network(id).is_some_and(|network| network.reserved_ranges.is_none()) {
                unread.insert(
                    id.clone(),
                    format!("not all that takes space in {id} could be read again"),
                );
            }
        }
        let everything_unread = stand_ins(&estate.scope, &inventory).err();
        let mut preflight = Self {
            accounts,
            inventory,
            pending: plan.actions.clone(),
            done: Vec::new(),
            failed: Vec::new(),
        };
        preflight.give_up_on(|action| {
            let of_network = action
                .network_id
                .as_ref()
                .filter(|_| depends_on_cloud(action))
                .and_then(|id| unread.get(id));
            of_network
                .or(everything_unread.as_ref().filter(|_| depends_on_everything(action)))
                .cloned()
        });

        let index = Index::new(&preflight.inventory);
        let mut stale = Vec::new();
        for action in &mut preflight.pending {
            match judge(action, &estate.scope, &index) {
                Ok(done) => preflight.done.push(done),
                Err(reason) => stale.push(format!("{}: {reason}", action.subject)),
            }
        }
        stale.dedup();
        if stale.is_empty() { Ok(preflight) } else { Err(Error::Stale(stale)) }
    }

    /// Fails every action of each subject that has an obstacle: a claim gets all of its zones or
    /// none.
    pub fn give_up_on(&mut self, obstacle: impl Fn(&Action) -> Option<String>) {
        let obstacles: HashMap<_, _> = self
            .pending
            .iter()
            .filter_map(|action| Some((action.subject.clone(), obstacle(action)?)))
            .collect();
        // Once it is filled, `done` runs parallel to `pending`, so it loses the same positions.
        let mut is_kept =
            self.pending.iter().map(|action| !obstacles.contains_key(&action.subject));
        self.done.retain(|_| is_kept.next().unwrap_or_default());
        for action in self.pending.extract_if(.., |action| obstacles.contains_key(&action.subject))
        {
            let error = obstacles[&action.subject].clone();
            self.failed.push((action, error));
        }
    }
}

fn check_provenance(estate: &Estate, plan: &Plan) -> Result<()> {
    match (plan.sandbox, estate.sandbox) {
        (true, false) => Err(Error::hinted(
            "this plan was made in a sandbox, and applies only to one",
            "plan again without the sandbox",
        )),
        (false, true) => Err(Error::hinted(
            "this plan was made for the real clouds",
            "plan again in the sandbox",
        )),
        _ if plan.scope != estate.scope.name => {
            let name = plan.scope.as_deref().unwrap_or("without a name");
            Err(Error::Stale(vec![format!("it was made for another scope, {name}")]))
        }
        _ => Ok(()),
    }
}

fn takes_new_ranges(action: &Action) -> bool {
    matches!(action.kind, ActionKind::CreateSubnet | ActionKind::Reserve)
        && action.ledger.as_ref().is_some_and(|change| change.revision.is_none())
}

fn depends_on_cloud(action: &Action) -> bool {
    action.kind != ActionKind::Release || action.expired
}

fn depends_on_everything(action: &Action) -> bool {
    action.draws_from_pool() || (action.expired && action.network_id.is_none())
}

/// The accounts that the plan touches. A range from a pool touches all, so then all are read.
async fn accounts_and_readings(estate: &Estate, plan: &Plan) -> Result<(Accounts, Readings)> {
    let progress = crate::progress::Silent;
    if plan.actions.iter().any(depends_on_everything) {
        let (accounts, readings) = estate.discovery(&Part::everything(), &progress).run().await;
        return Ok((accounts, Readings::of(readings)));
    }
    let targets: HashSet<_> = plan.actions.iter().filter_map(Action::target).collect();
    let parts: Vec<_> = targets.into_iter().map(Part::from).collect();
    let mut accounts = Vec::new();
    for provider in estate.scope.providers() {
        match estate.discovery(&parts, &progress).accounts_of(provider).await {
            (_, Some(error)) => {
                return Err(Error::new(format!(
                    "the accounts of {provider} cannot be listed: {error}"
                )));
            }
            (listed, None) => accounts.extend(listed),
        }
    }
    Ok((accounts.into_iter().collect(), Readings::default()))
}

/// Reads each network that an action touches into `readings`. Gives those that failed, and why.
async fn read_networks(
    estate: &Estate,
    plan: &Plan,
    accounts: &Accounts,
    readings: &mut Readings,
) -> HashMap<String, String> {
    let touched = plan.actions.iter().filter(|action| depends_on_cloud(action));
    let networks: BTreeMap<&String, Target> =
        touched.filter_map(|action| action.network_id.as_ref().zip(action.target())).collect();
    let reads = networks.into_iter().map(|(id, target)| {
        (target.clone(), async move {
            let read = async {
                let site = accounts
                    .site(&target)
                    .ok_or_else(|| ErrorKind::Denied.error("its account has left the scope"))?;
                let snapshot = estate.clouds.get(target.provider)?.read_network(&site, id).await?;
                CloudResult::Ok((site, snapshot))
            };
            (id, read.await)
        })
    });
    let mut unread = HashMap::new();
    for (id, read) in join_limited(reads.collect(), estate.parallelism).await {
        match read {
            Ok((site, snapshot)) => {
                if readings.snapshot_mut(&site.target).is_none() {
                    readings.readings.push(Reading::new(&site, Ok(Snapshot::default())));
                }
                readings.replace_network(&site, id, snapshot);
            }
            Err(error) => {
                _ = unread.insert(id.clone(), format!("{id} could not be read again: {error}"))
            }
        }
    }
    unread
}

/// Whether the cloud has had the action already. Ranges are the checker's to judge. Drops tags that
/// are set already, and fills in the id of a subnet that exists.
fn judge(action: &mut Action, scope: &Scope, index: &Index<'_>) -> Judgement {
    let inventory = index.inventory;
    let gone = |id: &String| format!("{id} is gone");
    match (action.kind, &action.resource_id) {
        (ActionKind::CreateSubnet, _) => judge_create(action, index),
        (ActionKind::Tag, Some(id)) => {
            let resource = inventory.resource(id).ok_or_else(|| gone(id))?;
            let held =
                resource.tags().ok_or_else(|| format!("the tags of {id} can no longer be read"))?;
            let value_of = |key: &str| resource.provider().rules().tag(held, key);
            action.tags.retain(|key, change| value_of(key) != change.after.as_deref());
            let (owner, keys) =
                (&resource.ownership().owner, &scope.cloud(resource.provider()).tag_keys);
            if keys.owner.iter().any(|key| action.tags.contains_key(key))
                && *owner != action.owner_before
            {
                return Err(format!(
                    "the owner of {id} is now {:?}",
                    owner.as_deref().unwrap_or_default()
                ));
            }
            match action.tags.iter().find(|(key, change)| value_of(key) != change.before.as_deref())
            {
                Some((key, _)) => {
                    Err(format!("{key} of {id} is now {:?}", value_of(key).unwrap_or_default()))
                }
                None => Ok(action.tags.is_empty()),
            }
        }
        (ActionKind::AttachRouteTable, known) => {
            let subnet = match known {
                Some(id) => Some(inventory.subnet(id).ok_or_else(|| gone(id))?),
                None => index.named(action.label()).into_iter().filter_map(Resource::subnet).find(
                    |subnet| {
                        subnet.cidr() == action.cidr
                            && action.network_id.as_ref() == Some(&subnet.network_id)
                    },
                ),
            };
            match subnet.filter(|subnet| subnet.route_table_attached) {
                Some(subnet) if subnet.route_table != action.route_table => {
                    Err(format!("{} now has another route table", subnet.id))
                }
                attached => Ok(attached.is_some()),
            }
        }
        (ActionKind::Release, _) => match built_on(action, inventory).filter(|_| action.expired) {
            Some(built) => Err(format!("{} was built on the expired range", built.id())),
            None => Ok(false),
        },
        (ActionKind::Record, Some(id)) if action.network_id.is_some() => {
            inventory.subnet(id).map(|_| false).ok_or_else(|| gone(id))
        }
        _ => Ok(false),
    }
}

/// Whether the subnet carries the marker of the action's claim, in the action's network and zone.
pub fn belongs_to_claim(subnet: &Subnet, action: &Action) -> bool {
    let marker =
        action.tags.get(subnet.provider.rules().claim_key).and_then(|change| change.after.as_ref());
    marker.is_some()
        && subnet.claim.as_ref() == marker
        && action.network_id.as_ref() == Some(&subnet.network_id)
        && (action.zone_id.is_none() || action.zone_id == subnet.zone_id)
}

fn judge_create(action: &mut Action, index: &Index<'_>) -> Judgement {
    let network = action
        .network_id
        .as_ref()
        .and_then(|id| index.inventory.network(id))
        .ok_or("its network is gone")?;
    let rules = network.provider.rules();
    if network.ownership.managed != Some(true) {
        return Err(format!("{} is no longer known to be managed", network.id));
    }
    let marker = action
        .tags
        .get(rules.claim_key)
        .and_then(|change| change.after.as_deref())
        .unwrap_or_default();
    let own: Vec<_> = index
        .marked(marker)
        .filter_map(Resource::subnet)
        .filter(|subnet| belongs_to_claim(subnet, action))
        .collect();
    if let Some(other) = own.iter().find(|subnet| subnet.cidr() != action.cidr) {
        return Err(format!("the claim has {} at another range", other.id));
    }
    action.resource_id = own.first().map(|subnet| subnet.id.clone());
    let name = action.name.as_deref().unwrap_or_default();
    let slot = NameSlot::new(
        network.provider,
        &network.account,
        action.region.as_deref().unwrap_or_default(),
        &network.id,
        name,
    );
    match index.holder_of_name(name, &slot).filter(|_| own.is_empty() && rules.name_key.is_none()) {
        Some(other) => Err(format!("{} has taken the name {name}", other.id)),
        None => Ok(!own.is_empty()),
    }
}
