//! Does what a plan shows, or refuses. This is the only code that is given a writer.

mod execute;
mod journal;
mod leases;
mod ledgers;
mod outcome;
mod preflight;
mod publishing;
mod remember;
pub mod resources;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use subnetctl_core::{ErrorKind, Provider, Writers};
use tokio_util::sync::CancellationToken;

use self::execute::Executor;
use self::journal::{Journal, WritersByAccount};
use self::outcome::{Aftermath, unpublished};
pub use self::outcome::{ApplyReport, Outcome, Status};
use self::preflight::{Preflight, check_provenance};
use self::remember::remember;
use super::{Engine, Seen, require_any_read};
use crate::inventory::discovery::{Accounts, not_built_in};
use crate::ledger::{Change, Key, Ledger, LedgerStore, Write, back_off};
use crate::plan::checker::{self, Checked};
use crate::plan::{Action, ActionKind, Options, Plan, PlanDocument, holdings};
use crate::scope::{LedgerLocation, Subject};
use crate::space::Space;
use crate::storage::buckets::Buckets;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text::toml_string;

const MAX_REPLANS: u32 = 100;
/// A guess at how long one try takes, until one has been timed.
const FIRST_TRY: Duration = Duration::from_millis(250);

pub struct Applier {
    pub engine: Engine,
    pub ledger: LedgerStore,
    pub writers: BTreeMap<Provider, Arc<dyn Writers>>,
    pub buckets: Arc<dyn Buckets>,
    /// The run's checkout is probably thrown away afterwards.
    pub is_in_ci: bool,
    /// Once cancelled, writes under way finish and no other starts.
    pub interrupt: CancellationToken,
}

/// A saved plan that this release can apply.
pub fn saved_plan(document: PlanDocument) -> Result<Plan> {
    if !document.is_current() {
        return Err(Error::Stale(vec!["another release of subnetctl saved it".into()]));
    }
    Plan::try_from(document).map_err(|reason| Error::Stale(vec![reason]))
}

impl Applier {
    /// Applies a plan, and while that is stale makes another and applies that. `show` is given each
    /// new plan, with why the last was stale.
    pub async fn apply_or_replan(
        &self,
        mut plan: Plan,
        mut seen: Option<Seen>,
        options: &Options,
        mut show: impl FnMut(&[String], &Plan) -> Result<()>,
    ) -> Result<(Plan, ApplyReport)> {
        let (mut losses, mut started) = (0, None::<Instant>);
        // A saved plan is of another checkout, and says nothing of what this one would release.
        let mut first_released = seen.is_some().then(|| released_reservations(&plan, options));
        loop {
            let reasons = match self.apply(&plan, seen.take()).await {
                Err(Error::Stale(reasons)) if losses < MAX_REPLANS => reasons,
                result => return Ok((plan, result?)),
            };
            losses += 1;
            let pause = back_off(losses, started.map_or(FIRST_TRY, |it| it.elapsed()));
            let paused = self.interrupt.run_until_cancelled(self.engine.clock.sleep(pause)).await;
            paused.ok_or_else(interrupted)?;
            started = Some(Instant::now());
            (plan, seen) = self.engine.plan_to_apply(options).await.map(|it| (it.0, Some(it.1)))?;
            require_any_read(&plan.targets)?;
            // The flag was given for this checkout's view, and the rival may be a later checkout.
            let released = released_reservations(&plan, options);
            let allowed = first_released.get_or_insert_with(|| released.clone());
            if let Some(key) = released.difference(allowed).next() {
                return Err(Error::Stale(vec![format!("a new plan would release {key} too")]));
            }
            show(&reasons, &plan)?;
        }
    }

    /// `seen` is what the plan was made from, unless it was saved.
    pub async fn apply(&self, plan: &Plan, mut seen: Option<Seen>) -> Result<ApplyReport> {
        let engine = &self.engine;
        check_provenance(engine, plan)?;
        self.check_ledger_lasts(plan)?;
        self.prepare()?;
        let fresh = seen.as_mut().and_then(Seen::take_readings);
        // A ledger may be no later than the read of the clouds that goes with it.
        let ledger = match &fresh {
            Some((_, snapshot)) => snapshot.ledger.clone(),
            None => self.ledger.load().await?,
        };
        let mut preflight = Preflight::run(engine, plan.actions.clone(), ledger, fresh).await?;
        let seen = seen.map(|it| it.snapshot);
        let writers = self.writers_for(&preflight.pending, &preflight.snapshot.accounts).await;
        preflight.give_up_on(|action| {
            let writer = writers.get(&action.writes_to()?.account)?;
            writer.as_ref().err().map(ToString::to_string)
        });
        let accounts = &preflight.snapshot.accounts;
        let journal = Journal::open(engine, plan, accounts, &writers).await?;
        if self.interrupt.is_cancelled() {
            return Err(interrupted());
        }
        // No entry may be there without its scope's publication. Any later one can wait until after
        // the writes, for which time counts in a race.
        let (name, mut publishing) = (engine.scope.ledger_name(), None);
        if preflight.snapshot.ledger.publications_for(name).get(name).is_none() {
            publishing = Some(self.publish_for(plan, &preflight, seen.as_ref()).await);
        }
        let is_published = matches!(publishing, Some(Ok(Some(_))));

        let write =
            Write::new(&preflight.snapshot.scope, engine.clock.now()).by(journal.authors.clone());
        let mut recorded = vec![false; preflight.pending.len()];
        let record = |ledger: &mut Ledger| {
            let checked = check(plan, &preflight, ledger)?;
            ledger.note_overdue(&plan.overdue, write.now);
            if is_published {
                ledger.note_published(engine.scope.ledger_name());
            }
            self.record(&checked, ledger, &write, &journal, &mut recorded).map(|()| checked)
        };
        let checked = self.ledger.update(record).await;
        let checked = checked.inspect_err(|error| journal.refused(&preflight.pending, error))?;

        let executor = Executor {
            engine,
            accounts,
            writers: &writers,
            journal: &journal,
            interrupt: &self.interrupt,
        };
        let mut results = executor.run(&checked, &preflight.found, &recorded).await;
        results
            .extend(preflight.failed.iter().map(|(action, error)| Outcome::failed(action, error)));
        let mut errors = Vec::from_iter(journal.conclude(plan, &results).err());
        for cloud in self.writers.values() {
            errors.extend(cloud.finish().await.err().map(Error::from));
        }
        errors.extend(self.record_results(&results, &write).await.err());
        errors.extend(remember(engine, &results).err());
        let errors = errors.iter().map(Error::to_string).collect();
        let has_lost_a_range =
            results.iter().any(|it| matches!(it.aftermath, Aftermath::LostRange));
        let publishing = match publishing {
            None if self.interrupt.is_cancelled() => Ok(None),
            // What took the range is in no read so far.
            _ if has_lost_a_range && !self.interrupt.is_cancelled() => {
                self.refresh().await.map(|(_, left)| Some(left))
            }
            None => self.publish_for(plan, &preflight, seen.as_ref()).await,
            Some(done) => done,
        };
        let warnings =
            publishing.map_or_else(|error| vec![unpublished(error)], Option::unwrap_or_default);
        Ok(ApplyReport { ledger_id: plan.ledger_id.clone(), results, errors, warnings })
    }

    /// Fails if a run in CI would reserve a range in a ledger that ends with its checkout.
    pub fn check_ledger_lasts(&self, plan: &Plan) -> Result<()> {
        if self.is_in_ci && plan.count(ActionKind::Reserve) > 0 {
            self.require_named_ledger("CI is set, and this plan would reserve a range")?;
        }
        Ok(())
    }

    /// Each clone has a default ledger of its own, and so would hand out the same range.
    fn require_named_ledger(&self, need: &str) -> Result<()> {
        let (LedgerLocation::Default(path), false) =
            (&self.engine.scope.ledger, self.engine.sandbox)
        else {
            return Ok(());
        };
        let file = toml_string(path.file_name().unwrap_or_default().display());
        let advice = format!(
            "add a line like `ledger = \"s3://BUCKET/ledger.json\"` to the scope file, or `ledger = \
             {file}` if every run uses this one file; then run `subnetctl ledger init` for a new \
             ledger, or `subnetctl ledger migrate` to move one"
        );
        let cause = format!("{need} in the default ledger, which no other clone sees");
        Err(FailureKind::Refused.error(cause, advice))
    }

    /// A sandbox keeps its ledger in the state directory.
    fn prepare(&self) -> Result<()> {
        if self.engine.sandbox { self.engine.state.create() } else { Ok(()) }
    }

    /// Takes each write identity before anything is reserved, so that a denied one reserves
    /// nothing.
    async fn writers_for(&self, actions: &[Action], accounts: &Accounts) -> WritersByAccount {
        let networks = actions.iter().filter_map(|action| action.writes_to());
        let wanted: HashMap<_, _> = networks.map(|it| (&it.account, it.provider)).collect();
        let writer = async |id: &str, provider| {
            let access = accounts.get(id).and_then(|account| account.write_access());
            let access =
                access.ok_or_else(|| ErrorKind::Denied.error(format!("{id} is read-only")))?;
            self.writers.get(&provider).ok_or_else(|| not_built_in(provider))?.writer(access).await
        };
        let writers = wanted.into_iter().map(async |(id, it)| (id.clone(), writer(id, it).await));
        join_all(writers).await.into_iter().collect()
    }

    /// Makes the changes that the ledger has not had, and notes in `recorded` which they are. After
    /// a lost reply this runs again, and may find its own work.
    fn record(
        &self,
        checked: &Checked<'_>,
        ledger: &mut Ledger,
        write: &Write<'_>,
        journal: &Journal,
        recorded: &mut [bool],
    ) -> Result<()> {
        let mut changes = Vec::new();
        for (action, is_recorded) in checked.actions().iter().zip(recorded) {
            let Some(change) = action.change().filter(|it| !ledger.has_had(*it)) else { continue };
            if !*is_recorded && action.writes_to().is_none() {
                journal.started(action)?;
            }
            *is_recorded = true;
            changes.push(change);
        }
        ledger.make(&changes, write);
        ledger.conflict().map_or(Ok(()), |conflict| Err(Error::Stale(vec![conflict])))
    }

    async fn record_results(&self, results: &[Outcome], write: &Write<'_>) -> Result<()> {
        let creates =
            results.iter().filter(|outcome| !matches!(outcome.aftermath, Aftermath::None));
        if creates.clone().next().is_none() {
            return Ok(());
        }
        let record = |ledger: &mut Ledger| {
            for outcome in creates.clone() {
                let Some(entry) = outcome.action.update().map(|it| &it.entry) else { continue };
                match &outcome.aftermath {
                    Aftermath::Created(subnet) => ledger.fulfil(entry, &subnet.id, write),
                    Aftermath::Found(id) => ledger.fulfil(entry, id, write),
                    Aftermath::LostRange => ledger.abandon(entry, false, write),
                    Aftermath::RefusedRange => ledger.abandon(entry, true, write),
                    Aftermath::None => {}
                }
            }
            Ok(())
        };
        self.ledger.update(record).await
    }
}

/// The entries that a plan may release only thanks to `--allow-release`, or some more.
fn released_reservations(plan: &Plan, options: &Options) -> BTreeSet<Key> {
    let is_asked_for = |it: &&Action| options.allow_release && it.kind() == ActionKind::Release;
    let of_claims = plan
        .actions
        .iter()
        .filter(is_asked_for)
        .filter(|it| matches!(it.subject, Subject::Claim(_)));
    of_claims.filter_map(|it| Some(it.allocation()?.key.clone())).collect()
}

fn interrupted() -> Error {
    Error::new("interrupted before anything was written")
}

/// Whether the actions still hold on the ledger as it is now.
fn check<'p>(plan: &Plan, preflight: &'p Preflight, ledger: &Ledger) -> Result<Checked<'p>> {
    let (actions, snapshot) = (&preflight.pending, &preflight.snapshot);
    let checked = checker::check(actions, snapshot, ledger).map_err(Error::Stale)?;
    let space = Space::on_ledger(snapshot, ledger);
    let holdings = holdings(&space, true);
    let check_change = |action: &Action, change: Change<'_>, is_in_cloud: bool| {
        if plan.ledger_id.is_some() && plan.ledger_id != ledger.id {
            return Err("it was planned against another ledger".to_owned());
        }
        if ledger.has_had(change) {
            return Ok(());
        }
        ledger.check_fits(change)?;
        let Change::Put(update) = change else { return Ok(()) };
        let Some(claim) = snapshot.scope.claims.get(&update.entry.key.claim) else { return Ok(()) };
        if let Some(doubt) = holdings[claim.name.as_str()].doubt() {
            return Err(doubt.message.clone());
        }
        // No revision guards an entry that is yet to be made, so the claim's others do.
        let traces = space.built().identities.traces_of(claim);
        if traces.iter().any(|trace| !action.known_entries.contains(trace)) {
            return Err("since the plan was made, it has been given a range or released one".into());
        }
        // The ledger is written before the cloud, so this entry has come and gone.
        if is_in_cloud && action.kind() == ActionKind::CreateSubnet {
            return Err("its subnet exists already, and the ledger does not hold it".into());
        }
        Ok(())
    };
    let fault = |(action, found): (&Action, &Option<String>)| {
        let fault = check_change(action, action.change()?, found.is_some()).err()?;
        Some(format!("{}: {fault}", action.subject))
    };
    let mut faults = Vec::from_iter(actions.iter().zip(&preflight.found).filter_map(fault));
    faults.dedup();
    if faults.is_empty() { Ok(checked) } else { Err(Error::Stale(faults)) }
}
