//! The engine, opened on the clouds in memory.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::json;
use subnetctl_core::{Cloud, Provider, Writers};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::checkout::{Checkout, Feature, date};
use super::clouds::Clouds;
use super::estate::{Estate, Outage, Remote};
use crate::engine::Engine;
use crate::engine::apply::Applier;
use crate::inventory::{Parallelism, discovery};
use crate::ledger::{LEDGER_FORMAT, LedgerStore};
use crate::scope::Scope;
use crate::storage::StateDir;
use crate::storage::buckets::{NoBuckets, ReadOnlyBuckets};
use crate::support::clock::Clock;
use crate::support::progress::Silent;

struct Stopped(Timestamp);

#[async_trait]
impl Clock for Stopped {
    fn now(&self) -> Timestamp {
        self.0
    }

    async fn sleep(&self, _: Duration) {}
}

pub struct Product {
    pub clouds: Clouds,
    pub day: i64,
    /// Otherwise each run starts without a state directory, as in CI.
    pub keeps_state: bool,
    directory: TempDir,
}

impl Product {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let product = Self { clouds: Clouds::new(), day: 0, keeps_state: false, directory };
        product.start_a_new_ledger();
        product
    }

    pub fn start_a_new_ledger(&self) {
        let id = uuid::Uuid::new_v4().to_string();
        let empty = json!({"format_version": LEDGER_FORMAT, "id": id, "allocations": []});
        self.clouds.shared().annex.clear();
        self.clouds.shared().ledger = Some(empty.to_string().into());
    }

    pub fn estate(&self) -> Estate {
        self.clouds.shared().estate.clone()
    }

    /// Its writes are logged under `run`.
    pub fn open(&self, checkout: &Checkout, run: usize) -> Applier {
        let (directory, clouds) = (self.directory.path(), self.clouds.for_run(run));
        if checkout.has(Feature::ReadsFile) {
            self.write_file();
        }
        let scope = Scope::parse(&directory.join("subnetctl.toml"), checkout.text());
        let scope = scope.unwrap_or_else(|error| panic!("{error}\n{}", checkout.text()));
        let ledger = LedgerStore::new(scope.ledger.clone(), Arc::new(clouds.clone()));
        let state = if self.keeps_state { directory } else { "/dev/null".as_ref() };
        let reader = |provider| (provider, Arc::new(clouds.clone()) as Arc<dyn Cloud>);
        let engine = Engine {
            scope: Arc::new(scope),
            warnings: Vec::new(),
            calls: Arc::new(subnetctl_core::Calls::new(std::time::Duration::MAX)),
            clouds: discovery::Clouds(Provider::ALL.map(reader).into()),
            buckets: ReadOnlyBuckets::new(Arc::new(NoBuckets)),
            clock: Arc::new(Stopped(format!("{}T12:00:00Z", date(self.day)).parse().unwrap())),
            ledger: ledger.read_only(),
            state: StateDir::new(state.join(&checkout.scope), false),
            audit_log: "/dev/null".into(),
            sandbox: false,
            parallelism: Parallelism { targets: 4, is_strict: true },
            progress: Silent::START,
        };
        let writers = |provider| (provider, Arc::new(clouds.clone()) as Arc<dyn Writers>);
        Applier {
            engine,
            ledger,
            writers: Provider::ALL.map(writers).into(),
            buckets: Arc::new(NoBuckets),
            is_in_ci: true,
            interrupt: CancellationToken::new(),
        }
    }

    fn write_file(&self) {
        let (path, estate) = (self.directory.path().join("dc.txt"), self.estate());
        let rows = String::from_iter(estate.remote(Remote::Row).map(|it| format!("{it:?}\n")));
        fs::write(&path, format!("192.168.0.0/24\n{rows}")).unwrap();
        if estate.has(Outage::FileMissing) {
            fs::remove_file(path).unwrap();
        }
    }
}
