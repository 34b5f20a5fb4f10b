//! What an apply tells the audit log.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};
use subnetctl_core::{CloudResult, Provider, Target, Writer};

use super::{Outcome, Status};
use crate::engine::{Discovered, Engine};
use crate::inventory::discovery::Accounts;
use crate::plan::{Action, ActionKind, ActionRecord, Plan, PolicyResult};
use crate::scope::Subject;
use crate::storage::AUDIT_LOG;
use crate::storage::audit::{AuditLog, Authors};
use crate::support::error::{Error, Result};

/// The writer of each account that a plan writes to.
pub type WritersByAccount = HashMap<String, CloudResult<Arc<dyn Writer>>>;

pub struct Journal {
    log: AuditLog,
    pub authors: Authors,
    /// The first line that could not be written after its write was made.
    failure: Mutex<Option<Error>>,
}

#[derive(Default, Serialize)]
struct Event<'a> {
    principal: Option<&'a str>,
    subject: &'a str,
    action: Value,
    requested_by: Option<&'a str>,
    rule: Option<&'a str>,
    provider: Option<Provider>,
    account: Option<&'a str>,
    region: Option<&'a str>,
    network_id: Option<&'a str>,
    resource_id: Option<&'a str>,
    before: Value,
    after: Value,
    result: Value,
    error: Option<&'a str>,
}

async fn reader_of(engine: &Engine, accounts: &Accounts, target: &Target) -> Option<String> {
    engine.clouds.get(target.provider).ok()?.principal(&accounts.site(target)?).await.ok()
}

/// For a run that only reserves, in the name of the identity that has read.
pub async fn reading_authors(engine: &Engine, read: &Discovered) -> Authors {
    let mut authors = Authors::of_this_run();
    if let Some(state) = read.inventory.targets.iter().find(|state| state.is_ok()) {
        let principal = reader_of(engine, &read.accounts, &state.target).await;
        authors.principals.extend(principal.map(|principal| (None, principal)));
    }
    authors
}

impl Journal {
    /// For what reads no cloud, and so is done in the name of no cloud's identity.
    pub fn anonymous(engine: &Engine) -> Result<Self> {
        if engine.audit_log == engine.state.file(AUDIT_LOG) {
            engine.state.create()?;
        }
        let log =
            AuditLog::open(engine.audit_log.clone(), engine.scope.name.clone(), engine.sandbox)?;
        Ok(Self { log, authors: Authors::of_this_run(), failure: Mutex::default() })
    }

    #[must_use]
    pub fn by(self, authors: Authors) -> Self {
        Self { authors, ..self }
    }

    pub async fn open(
        engine: &Engine,
        plan: &Plan,
        accounts: &Accounts,
        writers: &WritersByAccount,
    ) -> Result<Self> {
        let mut journal = Self::anonymous(engine)?;
        let writing = writers.iter().filter_map(|(id, writer)| {
            Some((Some(id.clone()), writer.as_ref().ok()?.principal().to_owned()))
        });
        let mut principals: HashMap<_, _> = writing.collect();

        // What is only reserved or decided is done in the name of the identity that read.
        let first_read =
            plan.targets.iter().find(|state| state.is_ok()).map(|state| state.target.clone());
        let mut readers: BTreeMap<Option<String>, Target> = plan
            .actions
            .iter()
            .filter_map(|action| action.target())
            .map(|target| (Some(target.account.clone()), target))
            .collect();
        let has_others = !plan.decisions.is_empty()
            || !plan.blocked.is_empty()
            || plan.actions.iter().any(|it| it.target().is_none());
        if has_others {
            readers.extend(first_read.map(|target| (None, target)));
        }
        readers.retain(|account, _| !principals.contains_key(account));
        let ask =
            async |(account, target)| Some((account, reader_of(engine, accounts, &target).await?));
        principals.extend(join_all(readers.into_iter().map(ask)).await.into_iter().flatten());
        journal.authors.principals = principals;
        Ok(journal)
    }

    pub fn started(&self, action: &Action) -> Result<()> {
        self.log.record(&self.event(&ActionRecord::new(action, None), json!("started")))
    }

    pub fn finished(&self, outcome: &Outcome) {
        self.note(&Event {
            error: outcome.error.as_deref(),
            resource_id: outcome.resource_id(),
            ..self.event(&ActionRecord::new(&outcome.action, None), json!(outcome.status))
        });
    }

    /// The ledger did not take the plan, so nothing was written.
    pub fn refused(&self, actions: &[Action], error: &Error) {
        let error = error.to_string();
        for action in actions {
            let action = ActionRecord::new(action, None);
            self.note(&Event { error: Some(&error), ..self.event(&action, json!("refused")) });
        }
    }

    /// Logs what has no line yet. Fails if any line could not be written.
    pub fn conclude(&self, plan: &Plan, outcomes: &[Outcome]) -> Result<()> {
        outcomes
            .iter()
            .filter(|outcome| !outcome.audited)
            .for_each(|outcome| self.finished(outcome));
        let principal = self.authors.principal(None);
        for notice in &plan.blocked {
            let (subject, error) = (&notice.subject.to_string(), Some(notice.message.as_str()));
            self.note(&Event {
                principal,
                subject,
                action: json!("blocked"),
                result: json!(notice.reason),
                error,
                ..Event::default()
            });
        }
        for decision in
            plan.decisions.iter().filter(|decision| decision.result != PolicyResult::Apply)
        {
            self.note(&Event {
                principal,
                subject: &Subject::AutoImport(decision.resource_id.clone()).to_string(),
                action: json!("decision"),
                rule: Some(&decision.rule),
                provider: Some(decision.provider),
                account: Some(&decision.account),
                region: Some(&decision.region),
                resource_id: Some(&decision.resource_id),
                result: json!(decision.result),
                ..Event::default()
            });
        }
        self.close()
    }

    /// Fails if any line could not be written.
    pub fn close(&self) -> Result<()> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    fn note(&self, event: &Event<'_>) {
        if let Err(error) = self.log.record(event) {
            self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        }
    }

    fn event<'a>(&'a self, action: &'a ActionRecord, result: Value) -> Event<'a> {
        let tags_after =
            || BTreeMap::from_iter(action.tags.iter().map(|(key, change)| (key, &change.after)));
        let allocation = || {
            json!({
                "name": action.name,
                "zone": action.zone,
                "cidrs": Vec::from_iter(action.ranges()),
                "tags": tags_after(),
            })
        };
        let tags_before =
            || BTreeMap::from_iter(action.tags.iter().map(|(key, change)| (key, &change.before)));
        let (before, after) = match action.kind {
            ActionKind::Tag => (json!({"tags": tags_before()}), json!({"tags": tags_after()})),
            ActionKind::AttachRouteTable => {
                (Value::Null, json!({"route_table": action.route_table}))
            }
            ActionKind::MapPublicIpOnLaunch => {
                (Value::Null, json!({"map_public_ip_on_launch": true}))
            }
            ActionKind::CreateTagValue => (Value::Null, json!({"tags": tags_after()})),
            ActionKind::Release => (allocation(), Value::Null),
            ActionKind::CreateSubnet | ActionKind::Reserve | ActionKind::Record => {
                (Value::Null, allocation())
            }
        };
        Event {
            principal: self.authors.principal(action.account.as_deref()),
            subject: &action.subject,
            action: json!(action.kind),
            requested_by: action.requested_by.as_deref(),
            rule: action.rule.as_deref(),
            provider: action.provider,
            account: action.account.as_deref(),
            region: action.region.as_deref(),
            network_id: action.network_id.as_deref(),
            resource_id: action.resource_id.as_deref(),
            before,
            after,
            result,
            error: None,
        }
    }
}

/// For what is planned inside the ledger's compare-and-swap. The audit log gets one line before the
/// first try, and one for what the last one did.
pub struct TriesLog {
    journal: Journal,
    made: Vec<Action>,
}

impl TriesLog {
    pub fn new(journal: Journal) -> Self {
        Self { journal, made: Vec::new() }
    }

    /// A try that has nothing to do has found the work of one whose reply was lost.
    pub fn attempt(&mut self, actions: Vec<Action>) -> Result<()> {
        if actions.is_empty() {
            return Ok(());
        }
        let is_new = |it: &&Action| self.made.iter().all(|made| made.subject != it.subject);
        actions.iter().filter(is_new).try_for_each(|action| self.journal.started(action))?;
        let mut dropped = std::mem::replace(&mut self.made, actions);
        dropped.retain(|old| self.made.iter().all(|made| made.subject != old.subject));
        self.journal.refused(&dropped, &Error::new("another run changed that first"));
        Ok(())
    }

    pub fn conclude<T>(self, result: Result<T>) -> Result<T> {
        let value = result.inspect_err(|error| self.journal.refused(&self.made, error))?;
        self.made.iter().for_each(|it| self.journal.finished(&Outcome::new(it, Status::Done)));
        self.journal.close().map(|()| value)
    }
}
