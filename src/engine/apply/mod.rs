//! Does what a plan shows, or refuses. This is the only code that is given a writer.

mod execute;
mod format_1;
mod journal;
pub mod leases;
mod outcome;
mod preflight;
mod remember;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use subnetctl_core::{CloudResult, ErrorKind, Provider, Writer, Writers};
use tokio_util::sync::CancellationToken;

use self::execute::Executor;
use self::journal::Journal;
use self::outcome::Aftermath;
pub use self::outcome::{Outcome, Report, Status};
use self::preflight::{Preflight, check_provenance};
pub use self::remember::remember;
use crate::engine::{Discovered, Engine};
use crate::inventory::discovery::{Accounts, not_built_in};
use crate::ledger::{Change, Ledger, LedgerStore, Write};
use crate::plan::checker::{self, Checked};
use crate::plan::{Action, Plan, holdings};
use crate::support::error::{Error, Result};

pub struct Applier<'a> {
    pub engine: &'a Engine,
    pub ledger: &'a LedgerStore,
    pub writers: &'a BTreeMap<Provider, Arc<dyn Writers>>,
    /// Once cancelled, writes under way finish and no other starts.
    pub interrupt: CancellationToken,
}

/// The writer of each account that the plan writes to.
type WritersByAccount = HashMap<String, CloudResult<Arc<dyn Writer>>>;

impl Applier<'_> {
    /// `known` is what the plan was just made from, if the clouds are not to be read again.
    pub async fn apply(&self, plan: &Plan, known: Option<&Discovered>) -> Result<Report> {
        check_provenance(self.engine, plan)?;
        let (mut actions, before) = (plan.actions.clone(), self.ledger.load().await?);
        if !plan.names_parents {
            format_1::name_parents(&mut actions, &self.engine.scope, &before);
        }
        let mut preflight = Preflight::run(self.engine, actions, &before, known).await?;
        let writers = self.writers_for(&preflight.pending, &preflight.accounts).await;
        preflight.give_up_on(|action| {
            let writer = writers.get(&action.writes_to()?.account)?;
            writer.as_ref().err().map(ToString::to_string)
        });
        let journal = Journal::open(self.engine, plan, &preflight.accounts, &writers).await?;
        if self.interrupt.is_cancelled() {
            return Err(Error::new("interrupted before anything was written"));
        }

        let write = Write::new(&self.engine.scope, self.engine.clock.now());
        let mut recorded = vec![false; preflight.pending.len()];
        let record = |ledger: &mut Ledger| {
            let checked = self.check(plan, &preflight, ledger)?;
            self.record(&checked, ledger, &write, &journal, &mut recorded).map(|()| checked)
        };
        let checked = self.ledger.update(record).await;
        let checked = checked.inspect_err(|error| journal.refused(&preflight.pending, error))?;

        let executor = Executor {
            engine: self.engine,
            accounts: &preflight.accounts,
            writers: &writers,
            journal: &journal,
            interrupt: &self.interrupt,
        };
        let mut results = executor.run(&checked, &preflight.found, &recorded).await;
        let given_up = preflight.failed.iter();
        results.extend(given_up.map(|(action, error)| Outcome::failed(action, error)));
        let mut errors =
            Vec::from_iter(journal.conclude(plan, &results).err().map(|it| it.to_string()));
        for cloud in self.writers.values() {
            errors.extend(cloud.finish().await.err().map(|error| error.message));
        }
        errors.extend(self.record_results(&results, &write).await.err().map(|it| it.to_string()));
        Ok(Report { ledger_id: plan.ledger_id.clone(), results, errors })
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

    /// Whether the actions still hold on the ledger as it is now.
    fn check<'p>(
        &self,
        plan: &Plan,
        preflight: &'p Preflight<'_>,
        ledger: &Ledger,
    ) -> Result<Checked<'p>> {
        let (scope, now) = (&self.engine.scope, self.engine.clock.now());
        let (actions, inventory) = (&preflight.pending, preflight.inventory());
        let checked =
            checker::check(actions, scope, inventory, ledger, now).map_err(Error::Stale)?;
        let holdings = holdings(scope, inventory, ledger, true);
        let changes = plan.actions.iter().filter_map(|action| action.change());
        let expected: HashSet<_> = changes.filter_map(|it| Some(&it.expects()?.key)).collect();
        let blocked: HashSet<_> = plan.blocked.iter().map(|notice| &notice.subject).collect();
        let check_change = |change: Change<'_>| {
            if plan.ledger_id.is_some() && plan.ledger_id != ledger.id {
                return Err("it was planned against another ledger".to_owned());
            }
            if ledger.has_had(change) {
                return Ok(());
            }
            ledger.check_fits(change)?;
            // No revision guards a claim that had no entry, yet its name may have been used since.
            let Change::Put(update) = change else { return Ok(()) };
            let Some(holding) = holdings.get(&*update.entry.key.claim) else { return Ok(()) };
            let inherits = holding.entries.iter().any(|it| it.key.claim != update.entry.key.claim);
            let is_shown = holding.entries.iter().any(|entry| expected.contains(&entry.key))
                || blocked.contains(&update.entry.subject());
            if inherits && !is_shown {
                return Err("its former name has entries now".into());
            }
            holding.doubt().map_or(Ok(()), |it| Err(it.message.clone()))
        };
        let fault = |action: &Action| {
            Some(format!("{}: {}", action.subject, check_change(action.change()?).err()?))
        };
        let faults: Vec<_> = actions.iter().filter_map(fault).collect();
        if faults.is_empty() { Ok(checked) } else { Err(Error::Stale(faults)) }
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
