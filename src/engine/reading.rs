//! Reads the clouds or recalls them, and keeps the state directory in step.

use std::collections::BTreeMap;
use std::panic::resume_unwind;
use std::thread;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::{Cloud, CloudResult, ErrorKind, Site, Target};

use super::Engine;
use crate::inventory::discovery::{Accounts, Discovered, Discovery, Part};
use crate::inventory::history::ChangeLog;
use crate::inventory::{Inventory, KnownRoutes, Reading, Readings, TargetState, excerpt};
use crate::ledger::Ledger;
use crate::space::Snapshot;
use crate::storage::{self, UsageHistory};
use crate::support::error::{Error, FailureKind, Result};
use crate::support::progress::Progress;
use crate::support::text;

impl Engine {
    /// The ledger, the clouds and their routes: as they are now, or as they were last read.
    pub async fn snapshot(&self, cached: bool) -> Result<Snapshot> {
        // The ledger first: whatever it knows to be built, the later read of the cloud has.
        self.snapshot_with(Ok(self.ledger.load().await?), cached).await
    }

    /// For the answers that are worth having without the ledger too.
    pub async fn snapshot_with(&self, ledger: Result<Ledger>, cached: bool) -> Result<Snapshot> {
        let discovered = self.read_or_recall(&Part::everything(), cached).await?;
        Ok(self
            .complete(discovered, ledger.map_err(|error| error.to_string()), &Part::everything())
            .await)
    }

    /// Makes a snapshot of what has been read, with the routes of these parts read too.
    pub async fn complete(
        &self,
        mut discovered: Discovered,
        ledger: Result<Ledger, String>,
        parts: &[Part],
    ) -> Snapshot {
        let routes = self.read_routes(&mut discovered, parts).await;
        self.assemble(discovered, &routes, ledger)
    }

    /// For what is built, which no route tells: only the last known routes are added.
    pub async fn inventory_with_ledger(&self, cached: bool) -> Result<Snapshot> {
        let ledger = self.ledger.load().await?;
        let discovered = self.read_or_recall(&Part::everything(), cached).await?;
        Ok(self.complete(discovered, Ok(ledger), &[]).await)
    }

    /// The cache and the ledger, which calls no cloud. A target that was never read is a gap.
    pub fn last_snapshot(&self, ledger: Ledger) -> Result<Snapshot> {
        let mut inventory = Inventory::new(&self.scope, self.cache()?.unwrap_or_default().readings);
        self.read_range_files(&mut inventory);
        let discovered = Discovered::recalled(inventory);
        Ok(self.assemble(discovered, &self.known_routes(), Ok(ledger)))
    }

    pub(super) fn assemble(
        &self,
        discovered: Discovered,
        routes: &KnownRoutes,
        ledger: Result<Ledger, String>,
    ) -> Snapshot {
        Snapshot::new(&self.scope, discovered, routes, ledger, self.clock.now())
    }

    pub fn discovery<'a>(&'a self, parts: &'a [Part], progress: &'a dyn Progress) -> Discovery<'a> {
        let (scope, clouds) = (&*self.scope, &self.clouds);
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
        Ok(Discovered::new(inventory, accounts, parts))
    }

    pub(super) async fn readings(&self, parts: &[Part]) -> Result<(Accounts, Vec<Reading>)> {
        // Giving freed memory back at once lowers the peak by a tenth. It costs some CPU, which a
        // run can spare only if it mostly waits for a cloud.
        if !self.sandbox && self.scope.providers().next().is_some() {
            mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        }
        let (accounts, fresh) = self.discovery(parts, &*(self.progress)("Reading")).run().await;
        let whole = parts.contains(&Part::default());
        let replaces_all = whole && fresh.iter().all(Reading::is_whole);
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
        if history.record(current.flat_map(|reading| &reading.listing.subnets), now) {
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

    pub async fn read_or_recall(&self, parts: &[Part], cached: bool) -> Result<Discovered> {
        if !cached {
            return self.read(parts).await;
        }
        let inventory = self.last_known(self.state.load(storage::CACHE)?, parts)?;
        Ok(Discovered::recalled(inventory))
    }

    /// The last known inventory, with rows only from the targets that hold some of this range.
    pub fn cached_around(&self, range: IpNet) -> Result<Discovered> {
        let known = self.state.load_with(storage::CACHE, |cache| excerpt::around(range, cache))?;
        let inventory = self.last_known(known, &Part::everything())?;
        Ok(Discovered::recalled(inventory))
    }

    fn last_known(&self, known: Option<Readings>, parts: &[Part]) -> Result<Inventory> {
        let has_nothing_to_read = !self.scope.has_accounts();
        let known = known.or(has_nothing_to_read.then(Readings::default));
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

    pub(super) fn reach(
        &self,
        discovered: &Discovered,
        target: &Target,
    ) -> CloudResult<(&dyn Cloud, Site)> {
        let outside = || ErrorKind::Denied.error(format!("{target} is not in the scope"));
        Ok((
            self.clouds.get(target.provider)?.as_ref(),
            discovered.accounts.site(target).ok_or_else(outside)?,
        ))
    }

    pub fn change_log(&self) -> Result<ChangeLog> {
        Ok(self.state.load(storage::CHANGES)?.unwrap_or_default())
    }

    /// Takes only what was just read: the cache also holds what an `apply` expects to find.
    pub fn log_changes<'a>(&self, fresh: impl IntoIterator<Item = &'a Reading>) -> Result<()> {
        let fresh: Vec<_> = fresh.into_iter().filter(|reading| reading.state.is_ok()).collect();
        if fresh.is_empty() {
            return Ok(());
        }
        // Unlike the cache, the log cannot be read again from the clouds if two runs race.
        let _lock = self.state.lock(storage::CHANGES);
        let mut log = self.state.load(storage::CHANGES)?.unwrap_or_else(|| {
            self.state.keep_unreadable(storage::CHANGES);
            ChangeLog::default()
        });
        for reading in fresh {
            log.record(reading, self.scope.cloud(reading.state.target.provider));
        }
        log.forget_old(self.clock.now());
        self.state.save(storage::CHANGES, &log)
    }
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
    let cause = format!("nothing could be read: {}", causes.collect::<Vec<_>>().join(". "));
    Err(FailureKind::Unavailable.with_hint(cause, None))
}
