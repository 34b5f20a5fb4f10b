//! The one loop that reads: on a timer, after events, after a pause, and when the scope changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use subnetctl_core::Target;
use subnetctl_core::sheet::Cell;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::Host;
use super::events::{Change, Listener};
use super::gauges;
use super::metrics::Counters;
use super::published::{Documents, FIRST_READ, Published};
use crate::error::Result;
use crate::estate::{Discovered, Estate, require_any_read};
use crate::inventory::discovery::{Accounts, Discovery, Part};
use crate::inventory::{Inventory, Reading, Readings, Status};
use crate::ledger::Ledger;
use crate::plan::{Facts, Plan};
use crate::progress::Silent;
use crate::sheets::{Column, Sheet};
use crate::store::KnownCreators;
use crate::terraform::States;
use crate::{hash, store};

const SCOPE_POLL: Duration = Duration::from_secs(1);
const PLAN_TIME: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

pub struct Synchronizer {
    host: Arc<dyn Host>,
    estate: Arc<Estate>,
    counters: Arc<Counters>,
    publisher: watch::Sender<Option<Arc<Published>>>,
    known: Readings,
    states: States,
    accounts: Accounts,
    facts: Facts,
    plan: Result<Plan, String>,
    /// Throttled targets: how often in a row, and when each is read again.
    paused: BTreeMap<Target, (u32, Instant)>,
    last_read: Option<Timestamp>,
    /// A hash of what the Google Sheet was last given.
    exported: Option<String>,
    last_scope_error: Option<String>,
}

impl Synchronizer {
    pub fn new(
        host: Arc<dyn Host>,
        estate: Arc<Estate>,
        counters: Arc<Counters>,
        publisher: watch::Sender<Option<Arc<Published>>>,
    ) -> Result<Self> {
        let (known, facts) = (estate.cache()?.unwrap_or_default(), estate.known_facts()?);
        let states = estate.known_states()?;
        let (accounts, paused, last_read, exported, last_scope_error) = Default::default();
        Ok(Self {
            host,
            estate,
            counters,
            publisher,
            known,
            states,
            accounts,
            facts,
            plan: Err(FIRST_READ.into()),
            paused,
            last_read,
            exported,
            last_scope_error,
        })
    }

    pub async fn run(mut self) {
        if !self.known.readings.is_empty() {
            self.publish(&[]).await;
        }
        let (sender, mut changes) = mpsc::channel(4096);
        let mut listeners = self.listen(&sender);
        let (mut full_read_at, mut scope_poll_at) = (Instant::now(), Instant::now() + SCOPE_POLL);
        let (mut changed, mut debounce_ends) = (BTreeSet::new(), None);
        loop {
            let pause_ends = self.paused.values().map(|(_, until)| *until).min();
            let next = [Some(full_read_at), Some(scope_poll_at), debounce_ends, pause_ends]
                .into_iter()
                .flatten()
                .min();
            tokio::select! {
                biased;
                () = sleep_until(next.unwrap_or(full_read_at)) => {}
                Some(change) = changes.recv() => {
                    if let Some(target) = self.note(change) {
                        changed.insert(target);
                        let debounce = self.estate.scope.serve.debounce;
                        debounce_ends.get_or_insert(Instant::now() + debounce);
                    }
                    continue;
                }
            }
            let now = Instant::now();
            if scope_poll_at <= now {
                scope_poll_at = now + SCOPE_POLL;
                if self.reload() {
                    listeners.abort_all();
                    (listeners, full_read_at) = (self.listen(&sender), now);
                }
            }
            if full_read_at <= now {
                (changed, debounce_ends) = (BTreeSet::new(), None);
                self.read(&Part::everything()).await;
                full_read_at = Instant::now() + self.estate.scope.serve.resync_interval;
                continue;
            }
            let mut due: BTreeSet<_> = self
                .paused
                .iter()
                .filter(|(_, (_, until))| *until <= now)
                .map(|(target, _)| target.clone())
                .collect();
            if debounce_ends.take_if(|ends| *ends <= now).is_some() {
                due.append(&mut changed);
            }
            if !due.is_empty() {
                self.read(&due.into_iter().map(Part::from).collect::<Vec<_>>()).await;
            }
        }
    }

    fn listen(&self, changes: &mpsc::Sender<Change>) -> JoinSet<()> {
        // A sandbox must not take real events off their queues.
        let queues =
            self.estate.scope.serve.queues.iter().filter(|_| !self.estate.sandbox).cloned();
        let listeners = queues.map(|(provider, queue)| {
            let (host, estate, counters) =
                (self.host.clone(), self.estate.clone(), self.counters.clone());
            counters.listen_to(provider);
            Listener { host, estate, counters, changes: changes.clone(), provider, queue }.run()
        });
        listeners.collect()
    }

    /// Gives the target to read, if the change is in the scope.
    fn note(&mut self, Change { target, created }: Change) -> Option<Target> {
        let is_in_scope = self.known.readings.iter().any(|reading| reading.state.target == target);
        self.counters.event(target.provider, if is_in_scope { "resync" } else { "ignored" });
        if let Some((id, creator)) = created.filter(|_| is_in_scope) {
            self.facts.creators.remember(target.provider, id, Some(creator), Timestamp::now());
        }
        is_in_scope.then_some(target)
    }

    /// Whether the scope has changed. One that is broken leaves the old one running.
    fn reload(&mut self) -> bool {
        let changed = self
            .host
            .load_scope()
            .map(|scope| Some(scope).filter(|scope| scope.digest != self.estate.scope.digest));
        match changed.and_then(|scope| scope.map(|scope| self.host.estate(scope)).transpose()) {
            Ok(estate) => {
                self.last_scope_error = None;
                let Some(estate) = estate else { return false };
                tracing::info!(target: "subnetctl::notice", "the scope has changed, and is reloaded");
                self.estate = Arc::new(estate);
                self.known.fit_to(&self.estate.scope);
                true
            }
            Err(error) => {
                if self.last_scope_error.replace(error.to_string()) != Some(error.to_string()) {
                    tracing::warn!("the last good scope stays in use: {error}");
                }
                false
            }
        }
    }

    async fn read(&mut self, parts: &[Part]) {
        let (now, whole) = (Instant::now(), parts == Part::everything());
        let resting: Vec<_> = self
            .paused
            .iter()
            .filter(|(_, (_, until))| *until > now)
            .map(|(target, _)| target.clone())
            .collect();
        let (accounts, fresh) =
            Discovery { resting: &resting, ..self.estate.discovery(parts, &Silent) }.run().await;
        self.pause_the_throttled(&fresh, &resting);
        self.counters.note_reads(self.estate.scope.ledger_name(), &fresh);
        if whole {
            match self.estate.read_states().await {
                Ok(states) => self.states = states,
                Err(error) => tracing::warn!("{error}"),
            }
            self.accounts = accounts;
            self.facts =
                Facts { creators: std::mem::take(&mut self.facts.creators), ..Facts::default() };
            self.facts.creators.forget_expired(Timestamp::now());
        }
        self.estate.log_changes(&fresh).unwrap_or_else(|error| tracing::warn!("{error}"));
        for target in self.known.update(fresh, whole) {
            self.facts.creator_lookups.remove(&target);
        }
        self.last_read = Some(Timestamp::now());
        let saved = self
            .estate
            .remember(&self.known)
            .and_then(|()| self.estate.state.save(store::CREATORS, &self.facts.creators));
        saved.unwrap_or_else(|error| tracing::warn!("{error}"));
        let inventory = self.publish(parts).await;
        self.export(&inventory)
            .await
            .unwrap_or_else(|error| tracing::warn!("the sheet was not refreshed: {error}"));
    }

    fn pause_the_throttled(&mut self, fresh: &[Reading], resting: &[Target]) {
        let mut due = self.paused.clone();
        self.paused.retain(|target, _| resting.contains(target));
        for state in fresh
            .iter()
            .map(|reading| &reading.state)
            .filter(|state| !resting.contains(&state.target))
        {
            if state.status == Status::Throttled {
                let times = due.remove(&state.target).map_or(0, |(times, _)| times + 1);
                let pause = FIRST_PAUSE.saturating_mul(1 << times.min(10)).min(LONGEST_PAUSE);
                self.paused.insert(
                    state.target.clone(),
                    (times, Instant::now() + pause.mul_f64(0.75 + fastrand::f64() / 2.0)),
                );
            }
        }
    }

    /// `read` are the parts that have just been read.
    async fn publish(&mut self, read: &[Part]) -> Inventory {
        let estate = Arc::clone(&self.estate);
        let discovered = Discovered {
            inventory: estate.inventory_of(
                self.known.readings.clone(),
                &self.states,
                &self.facts.creators,
            ),
            accounts: self.accounts.clone(),
        };
        let discovered = estate.with_routes_read_in(read, discovered).await;
        // What is served from the cache at a restart waits for nothing, not even for a bucket.
        let ledger = match self.last_read {
            None => Err(FIRST_READ.to_owned()),
            Some(_) => estate.ledger.load().await.map_err(|error| error.to_string()),
        };
        let mut facts = std::mem::take(&mut self.facts);
        let creators = facts.creators.clone();
        let plan = async {
            let plan = estate.plan_everything_on(&discovered, ledger.as_ref()?, &mut facts).await;
            plan.map_err(|error| error.to_string())
        };
        let mut plan = Box::pin(plan);
        self.plan = match timeout(PLAN_TIME, &mut plan).await {
            Ok(plan) => plan,
            // A look at a cloud's log can take minutes, and the inventory does not wait for it.
            Err(_) => {
                self.show(&discovered.inventory, &ledger, &creators);
                (&mut plan).await
            }
        };
        drop(plan);
        self.facts = facts;
        self.show(&discovered.inventory, &ledger, &self.facts.creators);
        discovered.inventory
    }

    fn show(
        &self,
        inventory: &Inventory,
        ledger: &Result<Ledger, String>,
        creators: &KnownCreators,
    ) {
        let (estate, plan) = (Arc::clone(&self.estate), self.plan.as_ref().ok());
        self.counters.note_inventory(estate.scope.ledger_name(), inventory, plan);
        let planned = ledger.as_ref().ok().zip(plan);
        let inputs = gauges::Inputs {
            scope: &estate.scope,
            inventory,
            planned,
            creators,
            last_read: self.last_read,
        };
        let gauges = gauges::render(&inputs)
            .inspect_err(|error| tracing::warn!("{error}"))
            .unwrap_or_default()
            .into();
        let documents = Documents::new(&estate, inventory, ledger, &self.plan, creators);
        self.publisher.send_replace(Some(Arc::new(Published { estate, documents, gauges })));
    }

    async fn export(&mut self, inventory: &Inventory) -> Result<()> {
        // A rehearsal must not end up in the real sheet.
        let settings = self.estate.scope.sheet.as_ref().filter(|_| !self.estate.sandbox);
        let Some(settings) = settings else { return Ok(()) };
        require_any_read(&inventory.targets)?;
        let sheet = Sheet::export(inventory, &settings.tag_columns);
        // The time of the last read changes with every read, and is no reason to write.
        let cells = sheet.rows.iter().flat_map(|row| row.iter().zip(&sheet.columns));
        let content: Vec<&Cell> = cells
            .filter(|(_, column)| **column != Column::SyncedAt)
            .map(|(cell, _)| cell)
            .collect();
        let digest = Some(hash::digest(format!("{settings:?}{content:?}").as_bytes()));
        if digest != self.exported {
            self.host
                .spreadsheets(&self.estate.scope)?
                .rewrite_tab(&settings.spreadsheet_id, &settings.tab, &sheet.into_cells())
                .await?;
            self.exported = digest;
        }
        Ok(())
    }
}
