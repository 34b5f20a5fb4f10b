//! What the unit tests share: a small estate in a sandbox, and the manual.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use subnetctl_core::{Cloud, Provider, Writers};
use subnetctl_sandbox::Sandbox;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;
use crate::engine::apply::{Applier, ApplyReport};
use crate::inventory::discovery::{Clouds, Part};
use crate::inventory::{Parallelism, Source};
use crate::ledger::LedgerStore;
use crate::plan::{Options, Plan};
use crate::scope::Scope;
use crate::space::Snapshot;
use crate::storage::StateDir;
use crate::storage::buckets::{NoBuckets, ReadOnlyBuckets};
use crate::support::clock::SystemClock;
use crate::support::error::Result;
use crate::support::hash;
use crate::support::progress::Silent;

pub const ACCOUNT: &str = "111111111111";
pub const SUBSCRIPTION: &str = "5b3c2a10-0000-4000-8000-00000000a2e1";

/// Every test's scope is its own text, then this.
const ACCOUNTS: &str = r#"
[[aws.accounts]]
id = "111111111111"
regions = ["eu-central-1"]
writable = true
[[gcp.projects]]
id = "acme"
writable = true
[[azure.subscriptions]]
id = "5b3c2a10-0000-4000-8000-00000000a2e1"
writable = true
"#;

pub fn vpc(id: &str, cidrs: &[&str]) -> Value {
    json!({
        "provider": "aws",
        "account": ACCOUNT,
        "region": "eu-central-1",
        "id": id,
        "cidrs": cidrs,
    })
}

pub fn gcp_network(name: &str) -> Value {
    json!({
        "provider": "gcp",
        "account": "acme",
        "id": format!("projects/acme/global/networks/{name}"),
    })
}

pub fn vnet(name: &str, cidrs: &[&str]) -> Value {
    let id = format!(
        "/subscriptions/{SUBSCRIPTION}/resourcegroups/g/providers/microsoft.network/\
         virtualnetworks/{name}"
    );
    json!({
        "provider": "azure",
        "account": SUBSCRIPTION,
        "region": "westeurope",
        "id": id,
        "cidrs": cidrs,
    })
}

pub fn subnet(network: &Value, name: &str, cidrs: &[&str]) -> Value {
    let id = match network["provider"].as_str() {
        Some("gcp") => format!("projects/acme/regions/europe-west3/subnetworks/{name}"),
        Some("azure") => format!("{}/subnets/{name}", network["id"].as_str().unwrap()),
        _ => name.to_owned(),
    };
    json!({"network_id": network["id"], "id": id, "cidrs": cidrs, "region": "europe-west3"})
}

/// A row with some more fields.
pub fn with(mut row: Value, fields: Value) -> Value {
    row.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    row
}

pub struct World {
    directory: TempDir,
    document: Value,
}

impl World {
    pub fn new(networks: &[Value], subnets: &[Value]) -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            document: json!({"networks": networks, "subnets": subnets}),
        }
    }

    /// Changes the cloud as someone else would.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Value)) {
        if let Ok(copy) = fs::read(self.path("cloud.json")) {
            self.document = serde_json::from_slice(&copy).unwrap();
            fs::remove_file(self.path("cloud.json")).unwrap();
        }
        edit(&mut self.document);
    }

    pub fn add(&mut self, list: &str, row: Value) {
        self.edit(|cloud| cloud[list].as_array_mut().unwrap().push(row));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn open(&self, scope: &str) -> Applier {
        let scope = Scope::parse(
            &self.path("subnetctl.toml"),
            format!("name = \"acme\"\n{scope}\n{ACCOUNTS}"),
        );
        let (scope, document) =
            (scope.unwrap_or_else(|error| panic!("{error}")), self.document.to_string());
        let sandbox = Sandbox::open(
            &document,
            &hash::digest(document.as_bytes()),
            self.path("cloud.json"),
            &Vec::from_iter(scope.clouds.iter().cloned()),
        )
        .unwrap();
        let ledger = LedgerStore::sandboxed(&scope.ledger, self.path("ledger.json"));
        let engine = Engine {
            scope: Arc::new(scope),
            warnings: Vec::new(),
            calls: Arc::new(subnetctl_core::Calls::new(std::time::Duration::MAX)),
            clouds: Clouds(
                Provider::ALL.map(|it| (it, Arc::new(sandbox.clone()) as Arc<dyn Cloud>)).into(),
            ),
            buckets: ReadOnlyBuckets::new(Arc::new(NoBuckets)),
            clock: Arc::new(SystemClock),
            ledger: ledger.read_only(),
            state: StateDir::new(self.path("state"), false),
            audit_log: self.path("audit.jsonl"),
            sandbox: true,
            parallelism: Parallelism { targets: 4, is_strict: true },
            progress: Silent::START,
        };
        let writers = Provider::ALL.map(|it| (it, Arc::new(sandbox.clone()) as Arc<dyn Writers>));
        let (writers, buckets) = (writers.into(), Arc::new(NoBuckets));
        Applier {
            engine,
            ledger,
            writers,
            buckets,
            is_in_ci: false,
            interrupt: CancellationToken::new(),
        }
    }

    pub async fn read(&self, scope: &str) -> (Engine, Snapshot) {
        self.read_with(scope, &[]).await
    }

    /// With further outside ranges.
    pub async fn read_with(&self, scope: &str, sources: &[Source]) -> (Engine, Snapshot) {
        let (engine, everything) = (self.open(scope).engine, Part::everything());
        let ledger = engine.ledger.load().await.unwrap();
        let mut discovered = engine.read(&everything).await.unwrap();
        discovered.inventory.sources.extend_from_slice(sources);
        let snapshot = engine.complete(discovered, Ok(ledger), &everything).await;
        (engine, snapshot)
    }

    pub async fn plan(&self, scope: &str) -> Plan {
        self.plan_with(scope, &Options::default()).await
    }

    pub async fn plan_with(&self, scope: &str, options: &Options) -> Plan {
        self.open(scope).engine.plan(options).await.unwrap().plan
    }

    pub async fn execute(&self, scope: &str, plan: &Plan) -> Result<ApplyReport> {
        self.open(scope).apply(plan, None).await
    }

    /// Plans and applies, and requires that nothing is left to do.
    pub async fn apply(&self, scope: &str) -> Plan {
        let plan = self.plan(scope).await;
        let report = self.execute(scope, &plan).await.unwrap();
        assert!(report.succeeded(), "{report:#?}");
        assert_eq!(self.plan(scope).await.actions, []);
        plan
    }
}

fn project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// With `UPDATE_DOCS=1`, writes the file instead.
pub fn assert_generated(path: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(project_path(path), text).unwrap();
    }
    let is_current = fs::read_to_string(project_path(path)).is_ok_and(|held| held == text);
    assert!(is_current, "{path} is out of date: run `UPDATE_DOCS=1 cargo test --workspace --lib`");
}

/// The README and the pages that are written by hand.
pub fn manual() -> Vec<(PathBuf, String)> {
    let pages =
        glob::glob(project_path("docs/*.md").to_str().unwrap()).unwrap().map(Result::unwrap);
    let pages = pages
        .chain([project_path("README.md")])
        .filter(|path| !path.to_string_lossy().ends_with("-reference.md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}
