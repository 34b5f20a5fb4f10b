//! The one task that has the ledger. Terraform makes many calls at once, and those that wait here
//! together share one plan and one write.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use subnetctl_core::variable;
use tokio::sync::{mpsc, oneshot};

use super::diagnostics::{Answer, error, failure, warning};
use super::lost::Planned;
use super::state::State;
use super::values;
use super::wire::Diagnostic;
use crate::engine::Settings;
use crate::engine::apply::Applier;
use crate::engine::apply::resources::{Refusal, Request, Resources, Served};
use crate::ledger::Ledger;
use crate::scope::{LedgerLocation, Scope};
use crate::support::error::Result;

const MOST_PATIENCE: Duration = Duration::from_millis(40);

type Reply<T> = oneshot::Sender<Answer<T>>;
type Reader = Box<dyn FnOnce(Answer<(&Scope, &Ledger)>) + Send>;

enum Job {
    Configure(State, Reply<Vec<Diagnostic>>),
    Read(Reader),
    Offer(Request, Reply<Served>),
    Reserve(Request, Reply<Served>),
    Release(String, Reply<Result<(), Refusal>>),
}

#[derive(Clone)]
pub struct Queue {
    jobs: mpsc::UnboundedSender<Job>,
    planned: Arc<Mutex<Planned>>,
}

impl Queue {
    pub fn planned(&self) -> MutexGuard<'_, Planned> {
        self.planned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives warnings.
    pub async fn configure(&self, config: State) -> Answer<Vec<Diagnostic>> {
        self.ask(|reply| Job::Configure(config, reply)).await
    }

    /// What `read` makes of the ledger, which is fetched once for all calls.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Scope, &Ledger) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let job = |reply: Reply<T>| {
            Job::Read(Box::new(|found| _ = reply.send(found.and_then(|it| read(it.0, it.1)))))
        };
        self.ask(job).await
    }

    pub async fn offer(&self, request: Request) -> Answer<Served> {
        self.ask(|reply| Job::Offer(request, reply)).await
    }

    pub async fn reserve(&self, request: Request) -> Answer<Served> {
        self.ask(|reply| Job::Reserve(request, reply)).await
    }

    pub async fn release(&self, nonce: String) -> Answer<Result<(), Refusal>> {
        self.ask(|reply| Job::Release(nonce, reply)).await
    }

    async fn ask<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Answer<T> {
        let (reply, answer) = oneshot::channel();
        self.jobs.send(job(reply)).ok();
        answer.await.unwrap_or_else(|_| Err(error("", "the provider has stopped", "Run again.")))
    }
}

/// The future is the worker, which runs for as long as there is a queue.
pub fn start(settings: Settings) -> (Queue, impl Future<Output = ()>) {
    let (queue, mut waiting) = mpsc::unbounded_channel();
    let worker = async move {
        let (mut resources, mut jobs) = (Err(not_configured()), Vec::new());
        let mut last_round = Duration::ZERO;
        while waiting.recv_many(&mut jobs, usize::MAX).await > 0 {
            // The calls that Terraform makes at once arrive one by one, and each round can write
            // the whole ledger. So the longer a round takes, the more it pays to wait for them.
            if last_round > MOST_PATIENCE / 2 {
                tokio::time::sleep(MOST_PATIENCE.min(last_round / 4)).await;
                jobs.extend(std::iter::from_fn(|| waiting.try_recv().ok()));
            }
            let started = Instant::now();
            let (mut offers, mut reserves, mut releases) = (Vec::new(), Vec::new(), Vec::new());
            for job in jobs.drain(..) {
                match job {
                    Job::Configure(config, reply) => {
                        let opened = open(&config, &settings);
                        let notes = |it: &Option<Resources>| it.iter().flat_map(notes_on).collect();
                        reply.send(opened.as_ref().map(notes).map_err(Clone::clone)).ok();
                        resources = opened.and_then(|it| it.ok_or_else(not_configured));
                    }
                    Job::Read(reader) => read(&mut resources, reader).await,
                    Job::Offer(request, reply) => offers.push((request, reply)),
                    Job::Reserve(request, reply) => reserves.push((request, reply)),
                    Job::Release(nonce, reply) => releases.push((nonce, reply)),
                }
            }
            let release = async |it: &mut Resources, nonces: &[String]| it.release(nonces).await;
            answer(&mut resources, releases, release).await;
            for batch in without_namesakes(reserves) {
                answer(&mut resources, batch, async |it, all| it.reserve(all).await).await;
            }
            for batch in without_namesakes(offers) {
                answer(&mut resources, batch, async |it, all| it.offer(all).await).await;
            }
            last_round = started.elapsed();
        }
    };
    (Queue { jobs: queue, planned: Arc::default() }, worker)
}

fn notes_on(resources: &Resources) -> Vec<Diagnostic> {
    let engine = resources.engine();
    let advice = "It has a ledger of its own. Build nothing real on these ranges.";
    let sandbox = engine.sandbox.then(|| warning("the scope file is that of a sandbox", advice));
    sandbox.into_iter().chain(engine.warnings.iter().map(|it| warning(it, ""))).flatten().collect()
}

fn not_configured() -> Vec<Diagnostic> {
    let advice = "Give `ledger` and `scope` values that are known in the plan.";
    error("", "the configuration of the provider is not known yet", advice)
}

async fn read(resources: &mut Answer<Resources>, reader: Reader) {
    let resources = match resources {
        Ok(resources) => resources,
        Err(diagnostics) => return reader(Err(diagnostics.clone())),
    };
    let scope = resources.engine().scope.clone();
    reader(resources.ledger().await.map(|it| (&*scope, it)).map_err(|it| failure("", it)));
}

/// Gives each caller its own result, or all of them the error.
async fn answer<Q, T>(
    resources: &mut Answer<Resources>,
    batch: Vec<(Q, Reply<T>)>,
    serve: impl AsyncFnOnce(&mut Resources, &[Q]) -> Result<Vec<T>>,
) {
    let (questions, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let results = match resources {
        _ if questions.is_empty() => return,
        Ok(resources) => serve(resources, &questions).await.map_err(|it| failure("", it)),
        Err(diagnostics) => Err(diagnostics.clone()),
    };
    match results {
        Ok(all) => replies.into_iter().zip(all).for_each(|(reply, it)| _ = reply.send(Ok(it))),
        Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
    }
}

/// Batches in which no two requests have a name in common.
fn without_namesakes<R>(mut waiting: Vec<(Request, R)>) -> Vec<Vec<(Request, R)>> {
    let mut batches = Vec::new();
    while !waiting.is_empty() {
        let mut names = HashSet::new();
        let is_first = |(request, _): &mut (Request, R)| {
            let is_first = request.names().all(|name| !names.contains(name));
            names.extend(request.names().cloned());
            is_first
        };
        batches.push(waiting.extract_if(.., is_first).collect());
    }
    batches
}

/// `None` while a setting is unknown. Nothing is read yet, since most runs of a provider need nothing.
fn open(config: &State, settings: &Settings) -> Answer<Option<Resources>> {
    let names = ["ledger", "scope", "scope_file"];
    if !names.iter().all(|name| values::is_known(&config[name])) {
        return Ok(None);
    }
    let [ledger, name, file] = names.map(|it| Some(config.text(it)).filter(|it| !it.is_empty()));
    let ledger = ledger.map(|text| LedgerLocation::parse(text, Path::new(""))).transpose();
    let (ledger, mut settings) =
        (ledger.map_err(|it| failure("ledger", it.into()))?, settings.clone());
    let scope = match (file, name, ledger) {
        (Some(file), name, ledger) => with_file(Path::new(file), name, ledger)?,
        (None, Some(name), Some(ledger)) => {
            let data = variable("TF_DATA_DIR").unwrap_or(".terraform".into());
            settings.state_dir = Some(PathBuf::from(data).join("subnetctl"));
            Scope::named(name, ledger).map_err(|it| failure("scope", it))?
        }
        (None, name, _) => {
            let missing = if name.is_none() { "scope" } else { "ledger" };
            let advice = "Give the provider `ledger` and `scope`, or `scope_file`.";
            return Err(error(missing, &format!("`{missing}` is missing"), advice));
        }
    };
    let opened = Applier::open(scope, &settings).and_then(Resources::new);
    opened.map(Some).map_err(|it| failure("scope_file", it))
}

fn with_file(path: &Path, name: Option<&str>, ledger: Option<LedgerLocation>) -> Answer<Scope> {
    let mut scope = Scope::load(path).map_err(|it| failure("scope_file", it))?;
    let disagrees = |key, own: &str| {
        Err(error(key, &format!("the scope file has {own}"), "Remove this, or make the two agree."))
    };
    if name.is_some_and(|name| name != scope.ledger_name()) {
        return disagrees("scope", &format!("the name {}", scope.ledger_name()));
    }
    let real = |it: &LedgerLocation| Path::new(&it.to_string()).canonicalize().ok();
    match (ledger, &scope.ledger) {
        (Some(ledger), LedgerLocation::Default(_)) => scope.ledger = ledger,
        (Some(ledger), own)
            if ledger != *own && (real(own).is_none() || real(own) != real(&ledger)) =>
        {
            return disagrees("ledger", &format!("the ledger {own}"));
        }
        _ => {}
    }
    Ok(scope)
}
