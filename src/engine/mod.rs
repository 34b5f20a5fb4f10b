//! The read-only queries that the command line, `serve` and `investigate` share. Nothing here can
//! write to a cloud or to the ledger.

pub mod apply;
mod checking;
pub mod doctor;
mod occupying;
mod planning;
mod recalling;
mod sources;
mod states;
mod triaging;

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use futures::future::join_all;
use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::{Cloud, CloudResult, ErrorKind, Site, Target};
use tokio::sync::Semaphore;

pub use self::planning::Planning;
use crate::inventory::discovery::{Accounts, Clouds, Discovery, Part};
use crate::inventory::{Inventory, Parallelism, Reading, Readings, Resource, TargetState, excerpt};
use crate::ledger::{Ledger, ReadOnlyLedger};
use crate::scope::{Scope, Subject, resource_id};
use crate::space::Taken;
use crate::space::map::Map;
use crate::storage::buckets::ReadOnlyBuckets;
use crate::storage::{self, StateDir, UsageHistory};
use crate::support::clock::Clock;
use crate::support::error::{Error, Result};
use crate::support::progress::{Progress, StartProgress};
use crate::support::text;

pub struct Engine {
    pub scope: Scope,
    pub clouds: Clouds,
    pub buckets: ReadOnlyBuckets,
    pub clock: Arc<dyn Clock>,
    pub ledger: ReadOnlyLedger,
    pub state: StateDir,
    pub audit_log: PathBuf,
    pub sandbox: bool,
    pub parallelism: Parallelism,
    pub progress: StartProgress,
}

/// An inventory, and the accounts that it was read from.
pub struct Discovered {
    pub inventory: Inventory,
    pub accounts: Accounts,
}

impl Engine {
    pub fn discovery<'a>(&'a self, parts: &'a [Part], progress: &'a dyn Progress) -> Discovery<'a> {
        let Self { scope, clouds, .. } = self;
        let reads_regions = scope.providers().any(|provider| provider.rules().read_by_region);
        let state = if reads_regions && !self.sandbox { Some(&self.state) } else { None };
        Discovery {
            scope,
            clouds,
            parts,
            resting: &[],
            parallelism: self.parallelism,
            state,
            progress,
        }
    }

    pub fn require_accounts(&self) -> Result<()> {
        let hint = "add [[aws.accounts]], [[gcp.projects]] or [[azure.subscriptions]]";
        self.scope
            .providers()
            .next()
            .map(drop)
            .ok_or_else(|| Error::hinted("the scope names no account", hint))
    }

    /// Reads these parts of the scope, and brings the cache up to date.
    pub async fn read(&self, parts: &[Part]) -> Result<Discovered> {
        let (accounts, readings) = self.readings(parts).await?;
        let states = self.read_states().await?;
        let inventory = self.inventory_of(readings, &states, &self.known_facts()?.creators);
        Ok(Discovered { inventory, accounts })
    }

    async fn readings(&self, parts: &[Part]) -> Result<(Accounts, Vec<Reading>)> {
        // Giving freed memory back at once lowers the peak by a tenth. It costs some CPU, which a
        // run can spare only if it mostly waits for a cloud.
        if !self.sandbox {
            mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        }
        let (accounts, fresh) = self.discovery(parts, &*(self.progress)("Reading")).run().await;
        let whole = parts.contains(&Part::default());
        let replaces_all = whole && fresh.iter().all(|reading| reading.state.is_ok());
        let mut known: Readings =
            if replaces_all { None } else { self.state.load(storage::CACHE)? }.unwrap_or_default();
        let touched = known.update(fresh, whole);
        let just_read = known.readings.iter().filter(|it| touched.contains(&it.state.target));
        // Each rewrites a file that grows with the estate, while the user waits.
        thread::scope(|threads| {
            let logging = threads.spawn(|| self.log_changes(just_read));
            let remembered = self.remember(&known);
            logging.join().unwrap_or_else(|panic| resume_unwind(panic)).and(remembered)
        })?;
        known.readings.retain(|reading| touched.contains(&reading.state.target));
        Ok((accounts, known.readings))
    }

    /// Saves the cache, and today's usage.
    pub fn remember(&self, known: &Readings) -> Result<()> {
        if known.readings.iter().all(|reading| reading.state.synced_at.is_none()) {
            return Ok(());
        }
        self.state.save(storage::CACHE, known)?;
        self.fit_routes_to(known)?;
        let now = Timestamp::now();
        let is_current = |at: Timestamp| now.duration_since(at).as_hours() < 1;
        let current = known
            .readings
            .iter()
            .filter(|it| it.state.is_ok() && it.state.synced_at.is_some_and(is_current));
        let mut history = self.history()?;
        if history.record(current.flat_map(|reading| &reading.snapshot.subnets), now) {
            self.state.save(storage::HISTORY, &history)?;
        }
        Ok(())
    }

    pub fn history(&self) -> Result<UsageHistory> {
        Ok(self.state.load(storage::HISTORY)?.unwrap_or_default())
    }

    pub fn cache(&self) -> Result<Option<Readings>> {
        let mut known: Option<Readings> = self.state.load(storage::CACHE)?;
        known.iter_mut().for_each(|known| known.fit_to(&self.scope));
        Ok(known)
    }

    /// The last known inventory, or a fresh one.
    pub async fn inventory(&self, parts: &[Part], cached: bool) -> Result<Inventory> {
        Ok(self.read_or_recall(parts, cached).await?.inventory)
    }

    /// One from the cache has no accounts, so nothing more can be asked about it.
    pub async fn read_or_recall(&self, parts: &[Part], cached: bool) -> Result<Discovered> {
        if !cached {
            return self.read(parts).await;
        }
        let inventory = self.last_known(self.state.load(storage::CACHE)?, parts)?;
        Ok(Discovered { inventory, accounts: Accounts::default() })
    }

    /// The last known inventory, with rows only from the targets that hold some of this range.
    pub fn cached_around(&self, range: IpNet) -> Result<Discovered> {
        let known = self.state.load_with(storage::CACHE, |cache| excerpt::around(range, cache))?;
        let inventory = self.last_known(known, &Part::everything())?;
        Ok(Discovered { inventory, accounts: Accounts::default() })
    }

    fn last_known(&self, known: Option<Readings>, parts: &[Part]) -> Result<Inventory> {
        let mut known = known.ok_or_else(|| {
            let cause = format!(
                "there is no cached inventory at {}",
                self.state.file(storage::CACHE).display()
            );
            Error::hinted(cause, "run once without --cached")
        })?;
        known.fit_to(&self.scope);
        known.readings.retain(|Reading { state, .. }| {
            let listed = &self.scope.cloud(state.target.provider).accounts;
            let listed = listed.iter().find(|account| account.id == state.target.account);
            let name = listed.and_then(|it| it.name.as_deref()).or(state.account_name.as_deref());
            parts.iter().any(|part| part.covers_named(&state.target, name))
        });
        Ok(self.inventory_of(known.readings, &self.known_states()?, &self.known_facts()?.creators))
    }

    fn reach(&self, discovered: &Discovered, target: &Target) -> CloudResult<(&dyn Cloud, Site)> {
        let outside = || ErrorKind::Denied.error(format!("{target} is not in the scope"));
        Ok((
            self.clouds.get(target.provider)?.as_ref(),
            discovered.accounts.site(target).ok_or_else(outside)?,
        ))
    }

    pub fn taken<'a>(&'a self, inventory: &'a Inventory, ledger: &'a Ledger) -> Taken<'a> {
        Taken::new(&self.scope, inventory, ledger, self.clock.now())
    }

    /// The map of one pool, network or reservation. A claim's bare name is the last resort.
    pub fn map(&self, reference: &str, inventory: &Inventory, ledger: &Ledger) -> Result<Map> {
        let taken = self.taken(inventory, ledger);
        let pool = reference.strip_prefix("pools.").unwrap_or(reference);
        let id = resource_id(reference);
        let named: Vec<_> =
            inventory.networks.iter().filter(|row| Resource::Network(row).goes_by(&id)).collect();
        let entries = ledger.of_claim(self.scope.ledger_name(), Subject::claim_name_in(reference));
        match (&named[..], self.scope.pools.contains_key(pool), &entries[..]) {
            ([], true, _) => Ok(taken.map_of_pool(pool)),
            ([network], false, _) => Ok(taken.map_of_network(network)),
            ([], false, [entry]) if !entry.is_subnet() => Ok(taken.map_of_reservation(entry)),
            ([], false, _) => Err(self.no_map(reference, inventory)),
            (networks, is_pool, _) => {
                let meanings = networks
                    .iter()
                    .map(|row| inventory.describe(Resource::Network(row)))
                    .chain(is_pool.then(|| format!("pools.{pool}")));
                Err(Error::hinted(
                    format!("{reference} could mean {}", text::some_of(meanings)),
                    "name one of those",
                ))
            }
        }
    }

    fn no_map(&self, reference: &str, inventory: &Inventory) -> Error {
        if let Some(claim) = self.scope.claims.get(Subject::claim_name_in(reference)) {
            return match claim.subnets() {
                Some(subnets) => Error::hinted(
                    format!("{} is for subnets, and not for a network", claim.subject()),
                    format!("`subnetctl free {}` draws the network that it is in", subnets.network),
                ),
                None => Error::hinted(
                    format!("{} has no range yet", claim.subject()),
                    "run `subnetctl apply` first; `subnetctl plan` shows what will stay free",
                ),
            };
        }
        let names = inventory.networks.iter().filter_map(|network| network.name.as_deref());
        let names = names.chain(self.scope.pools.keys().map(String::as_str));
        let hint = text::did_you_mean(reference, names)
            .unwrap_or_else(|| "`subnetctl inventory --networks` lists the networks".into());
        Error::hinted(format!("there is no network or pool {reference}"), hint)
    }

    /// The map of every pool, then of every network.
    pub fn maps(&self, inventory: &Inventory, ledger: &Ledger) -> Vec<Map> {
        let taken = self.taken(inventory, ledger);
        let pools = self.scope.pools.keys().map(|pool| taken.map_of_pool(pool));
        pools.chain(inventory.networks.iter().map(|row| taken.map_of_network(row))).collect()
    }
}

/// Runs the jobs of many targets at once, but only a handful of any one target's.
pub async fn join_limited<F: Future>(
    jobs: Vec<(Target, F)>,
    parallelism: Parallelism,
) -> Vec<F::Output> {
    const JOBS_PER_TARGET: usize = 4;
    let turns: HashMap<_, _> =
        jobs.iter().map(|(target, _)| (target.clone(), Semaphore::new(JOBS_PER_TARGET))).collect();
    let all = Semaphore::new(parallelism.targets);
    let (turns, all) = (&turns, &all);
    let jobs = jobs.into_iter().map(|(target, job)| async move {
        let _turn = turns[&target].acquire().await;
        let _slot = all.acquire().await;
        job.await
    });
    join_all(jobs.collect::<Vec<_>>()).await
}

/// Fails if there were targets and none could be read, naming each cause once.
pub fn require_any_read(targets: &[TargetState]) -> Result<()> {
    if targets.is_empty() || targets.iter().any(|state| state.is_ok()) {
        return Ok(());
    }
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for state in targets {
        causes.entry(state.cause()).or_default().push(&state.target);
    }
    let causes = causes.iter().take(5).map(|(cause, targets)| match targets[..] {
        [only] => format!("{only}: {cause}"),
        _ => format!("{}: {cause}", text::count(targets.len(), "target")),
    });
    Err(Error::new(format!("nothing could be read: {}", causes.collect::<Vec<_>>().join(". "))))
}
