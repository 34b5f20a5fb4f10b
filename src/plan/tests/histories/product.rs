//! The planner and the executor, as a history calls them. Plans pass through their saved form.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde_json::Value;
use subnetctl_core::{Cloud, Provider, Writers, Zone};
use tokio_util::sync::CancellationToken;

use super::checkout::Checkout;
use super::clouds::{Accident, Clouds};
use super::state::State;
use crate::engine::apply::{Applier, leases};
use crate::engine::{Discovered, Engine, Planning};
use crate::inventory::discovery::{self, Part};
use crate::inventory::{Inventory, Parallelism};
use crate::ledger::LedgerStore;
use crate::plan::{self, Facts, Inputs, Options, Plan, PlanDocument, Question, checker};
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

    fn estate(&self, checkout: &Checkout) -> Result<Engine, String> {
        let scope = Scope::parse(Path::new("subnetctl.toml"), checkout.text());
        let cloud = |provider| (provider, Arc::new(self.clouds.clone()) as Arc<dyn Cloud>);
        Ok(Engine {
            scope: scope.map_err(|error| error.to_string())?,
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
        })
    }

    /// Fails if the checker finds fault with the plan.
    async fn planning(&self, estate: &Engine, options: &Options) -> Result<Planning, String> {
        let (scope, now) = (&estate.scope, noon(self.day));
        let ledger = self.ledger.load().await.map_err(|error| error.to_string())?;
        let (accounts, readings) = estate.discovery(&Part::everything(), &Silent).run().await;
        let (inventory, mut facts) = (Inventory::new(scope, readings), Facts::default());
        loop {
            let inputs = Inputs {
                scope,
                inventory: &inventory,
                accounts: &accounts,
                ledger: &ledger,
                facts: &facts,
                options,
                now,
            };
            let (plan, questions) = plan::plan(inputs);
            if questions.is_empty() {
                checker::check(&plan.actions, scope, &inventory, &ledger, now)
                    .map_err(|faults| format!("the checker fired: {faults:?}"))?;
                let discovered = Discovered { inventory, accounts };
                return Ok(Planning { plan, discovered, ledger, facts });
            }
            for question in questions {
                match question {
                    Question::Zones(target) => {
                        let zone = |it| Zone::new(format!("eu-central-1{it}"), format!("az-{it}"));
                        facts.zones.insert(target, Ok(['a', 'b', 'c'].map(zone).into()));
                    }
                    Question::Subnet(_, id) => _ = facts.subnet_exists.insert(id, Ok(false)),
                    Question::Tag(target, key, value) => {
                        _ = facts.missing_tags.insert((target, key, value), Ok(None))
                    }
                    Question::Creators(_) | Question::Network(..) => {
                        return Err(format!("it asked for {question}"));
                    }
                }
            }
        }
    }

    pub async fn plan(&self, checkout: &Checkout, allow_release: bool) -> Result<Value, String> {
        let options = Options { allow_release, ..Options::default() };
        let planning = self.planning(&self.estate(checkout)?, &options).await?;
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
        let writers = |provider| (provider, Arc::new(self.clouds.clone()) as Arc<dyn Writers>);
        let (estate, writers) =
            (self.estate(checkout)?, BTreeMap::from(Provider::ALL.map(writers)));
        let interrupt = CancellationToken::new();
        let applier =
            Applier { engine: &estate, ledger: &self.ledger, writers: &writers, interrupt };
        self.expect(accident);
        Ok(match applier.apply(&plan, None).await {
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
        let mut estate = self.estate(checkout)?;
        self.expect(accident);
        let result = if takes {
            let claim = estate.scope.leases[terms].claim_of(holder, None, noon(self.day)).unwrap();
            let lease = claim.lease.clone().unwrap();
            estate.scope.claims.insert(claim.name.clone(), claim);
            let planning = self.planning(&estate, &leases::options(&lease)).await?;
            leases::take(&estate, &self.ledger, &planning, &lease).await
        } else {
            leases::release(&estate, &self.ledger, terms, holder).await
        };
        Ok(result.map(drop).map_err(|error| error.to_string()))
    }
}
