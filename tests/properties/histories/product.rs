//! The planner and the executor, as a history calls them. Plans pass through their saved form.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde_json::Value;
use subnetctl_core::{Cloud, Provider, Writers};
use tokio_util::sync::CancellationToken;

use super::checkout::Checkout;
use super::clouds::{Accident, Clouds};
use super::state::State;
use crate::engine::Engine;
use crate::engine::apply::Applier;
use crate::inventory::Parallelism;
use crate::inventory::discovery;
use crate::ledger::LedgerStore;
use crate::plan::{Options, Plan, PlanDocument};
use crate::scope::{LedgerLocation, Scope};
use crate::storage::StateDir;
use crate::storage::buckets::{NoBuckets, ReadOnlyBuckets};
use crate::support::clock::Clock;
use crate::support::error::Error;
use crate::support::progress::Silent;

pub fn date(day: i64) -> Date {
    Date::constant(2027, 1, 2) + day.days()
}

fn noon(day: i64) -> Timestamp {
    format!("{}T12:00:00Z", date(day)).parse().unwrap()
}

struct Stopped(Timestamp);

#[async_trait]
impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        self.0
    }

    async fn sleep(&self, _: Duration) {}
}

#[derive(Debug)]
pub enum Applied {
    Done,
    Stale(String),
    Failed(String),
}

impl Applied {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Stale(_) => "stale",
            Self::Failed(_) => "failed",
        }
    }
}

pub struct Product {
    pub clouds: Clouds,
    ledger: LedgerStore,
    day: i64,
}

impl Product {
    pub fn new() -> Self {
        let clouds = Clouds::new();
        let ledger =
            LedgerStore::new(LedgerLocation::Default("ledger".into()), Arc::new(clouds.clone()));
        Self { clouds, ledger, day: 0 }
    }

    pub fn day(&self) -> i64 {
        self.day
    }

    pub fn pass_days(&mut self, days: i64) {
        self.day += days;
    }

    pub fn state(&self) -> State {
        State::new(&self.clouds.contents(), noon(self.day).to_string())
    }

    fn open(&self, checkout: &Checkout) -> Result<Applier, String> {
        let scope = Scope::parse(Path::new("subnetctl.toml"), checkout.text());
        let cloud = |provider| (provider, Arc::new(self.clouds.clone()) as Arc<dyn Cloud>);
        let engine = Engine {
            scope: Arc::new(scope.map_err(|error| error.to_string())?),
            warnings: Vec::new(),
            clouds: discovery::Clouds(Provider::ALL.map(cloud).into()),
            buckets: ReadOnlyBuckets::new(Arc::new(NoBuckets)),
            clock: Arc::new(Stopped(noon(self.day))),
            ledger: self.ledger.read_only(),
            // Nothing here keeps a file.
            state: StateDir::new("/dev/null/state".into(), false),
            audit_log: "/dev/null".into(),
            sandbox: false,
            parallelism: Parallelism { targets: 4, is_strict: true },
            progress: Silent::START,
        };
        let writers = |provider| (provider, Arc::new(self.clouds.clone()) as Arc<dyn Writers>);
        Ok(Applier {
            engine,
            ledger: self.ledger.clone(),
            writers: Provider::ALL.map(writers).into(),
            buckets: Arc::new(NoBuckets),
            is_in_ci: false,
            interrupt: CancellationToken::new(),
        })
    }

    pub async fn plan(&self, checkout: &Checkout, allow_release: bool) -> Result<Value, String> {
        let options = Options { allow_release, ..Options::default() };
        let planning =
            self.open(checkout)?.engine.plan(&options).await.map_err(|it| it.to_string())?;
        Ok(serde_json::to_value(PlanDocument::from(&planning.plan)).unwrap())
    }

    fn expect(&self, accident: Option<Accident>) {
        let mut contents = self.clouds.contents();
        (contents.accident, contents.is_dead) = (accident, false);
    }

    pub async fn apply(
        &self,
        checkout: &Checkout,
        saved: &Value,
        accident: Option<Accident>,
    ) -> Result<Applied, String> {
        let plan =
            Plan::try_from(<PlanDocument as serde::Deserialize>::deserialize(saved).unwrap())?;
        let applier = self.open(checkout)?;
        self.expect(accident);
        Ok(match applier.apply(&plan).await {
            Ok(report) if report.succeeded() => Applied::Done,
            Ok(report) => {
                let errors = report.results.into_iter().filter_map(|outcome| outcome.error);
                Applied::Failed(errors.chain(report.errors).collect())
            }
            Err(Error::Stale(reasons)) => Applied::Stale(reasons.join("; ")),
            Err(error) => Applied::Failed(error.to_string()),
        })
    }

    pub async fn lease(
        &self,
        checkout: &Checkout,
        terms: &str,
        holder: &str,
        takes: bool,
        accident: Option<Accident>,
    ) -> Result<Result<(), String>, String> {
        let mut applier = self.open(checkout)?;
        self.expect(accident);
        let result = if takes {
            applier.take_lease(terms, holder, None).await.map(drop)
        } else {
            applier.release_lease(terms, holder).await.map(drop)
        };
        Ok(result.map_err(|error| error.to_string()))
    }
}
