//! Opens a scope: its clouds or its sandbox, its ledger and its state directory. Nothing is read yet.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subnetctl_core::{Account, Calls, Provider};
use subnetctl_sandbox::Sandbox;
use tokio_util::sync::CancellationToken;

use super::Engine;
use super::adapters::{Adapters, Reach};
use super::apply::Applier;
use super::doctor::Doctors;
use crate::inventory::Parallelism;
use crate::scope::{LedgerLocation, Scope};
use crate::storage::buckets::ReadOnlyBuckets;
use crate::storage::{self, StateDir};
use crate::support::clock::SystemClock;
use crate::support::error::{Error, Result};
use crate::support::progress::StartProgress;
use crate::support::{files, hash};

const MAX_SANDBOX_MIB: u64 = 512;
const SANDBOX_LEDGER: &str = "ledger.json";

/// All that opening a scope takes beside its file.
#[derive(Clone)]
pub struct Settings {
    /// In place of the scope's own sandbox, or of the clouds.
    pub sandbox: Option<PathBuf>,
    pub state_dir: Option<PathBuf>,
    pub audit_log: Option<PathBuf>,
    pub parallelism: Parallelism,
    pub calls: Arc<Calls>,
    pub reach: Reach,
    pub progress: StartProgress,
}

impl Settings {
    fn sandbox_of(&self, scope: &Scope) -> Option<PathBuf> {
        let found =
            |path: &PathBuf| if path.exists() { path.clone() } else { scope.directory.join(path) };
        self.sandbox.as_ref().map(found).or(scope.sandbox.clone())
    }

    /// The files that an engine reads and that could not be made again, but for its scope's TOML.
    pub fn own_files(&self, Engine { scope, state, .. }: &Engine) -> Vec<PathBuf> {
        let mut own = vec![state.file(SANDBOX_LEDGER)];
        if let LedgerLocation::Default(ledger) | LedgerLocation::File(ledger) = &scope.ledger {
            own.push(ledger.clone());
        }
        own.extend(self.sandbox_of(scope));
        own.extend(scope.externals.iter().filter_map(|external| external.file.clone()));
        own
    }
}

impl Engine {
    pub fn open(scope: Scope, settings: &Settings) -> Result<Self> {
        Ok(open(scope, settings)?.0)
    }

    /// Also gives what tries each cloud's identities, which a sandbox has none of.
    pub fn with_doctors(scope: Scope, settings: &Settings) -> Result<(Self, Doctors)> {
        open(scope, settings).map(|(engine, adapters)| (engine, adapters.doctors))
    }
}

impl Applier {
    pub fn open(scope: Scope, settings: &Settings) -> Result<Self> {
        let (engine, Adapters { ledger, writers, buckets, .. }) = open(scope, settings)?;
        let is_in_ci =
            subnetctl_core::variable("CI").is_some_and(|it| !["false", "0"].contains(&&*it));
        Ok(Self { engine, ledger, writers, buckets, is_in_ci, interrupt: CancellationToken::new() })
    }
}

fn open(mut scope: Scope, settings: &Settings) -> Result<(Engine, Adapters)> {
    let document = settings.sandbox_of(&scope);
    let root = settings.state_dir.clone().unwrap_or_else(|| scope.directory.join(".subnetctl"));
    let (state, mut warnings) = (StateDir::new(root, document.is_some()), Vec::new());
    warnings.extend(scope.broken.files.iter().map(|(path, fault)| {
        format!("{path} is left out, and its claims are blocked: {fault}; run `subnetctl validate`")
    }));
    let adapters = match &document {
        Some(document) => {
            let sandbox = open_sandbox(document, &mut scope, &state, &mut warnings)?;
            Adapters::sandbox(&sandbox, &scope, state.file(SANDBOX_LEDGER))
        }
        None => Adapters::real(&scope, &settings.calls, settings.reach),
    };
    let engine = Engine {
        scope: Arc::new(scope),
        clouds: adapters.clouds.clone(),
        calls: Arc::clone(&settings.calls),
        buckets: ReadOnlyBuckets::new(Arc::clone(&adapters.buckets)),
        clock: Arc::new(SystemClock),
        ledger: adapters.ledger.read_only(),
        audit_log: settings.audit_log.clone().unwrap_or_else(|| state.file(storage::AUDIT_LOG)),
        state,
        sandbox: document.is_some(),
        parallelism: settings.parallelism,
        progress: settings.progress,
        warnings,
    };
    Ok((engine, adapters))
}

fn open_sandbox(
    path: &Path,
    scope: &mut Scope,
    state: &StateDir,
    warnings: &mut Vec<String>,
) -> Result<Sandbox> {
    let document = files::read_text(path, MAX_SANDBOX_MIB)?;
    let sandbox = Sandbox::open(
        &document,
        &hash::digest(document.as_bytes()),
        state.file("cloud.json"),
        &Vec::from_iter(scope.clouds.iter().cloned()),
    );
    let sandbox = sandbox.map_err(|cause| {
        Error::new(format!("cannot use the sandbox {}: {cause}", path.display()))
    })?;
    if sandbox.restarted() {
        state.set_aside()?;
        warnings.push(format!(
            "{} has changed or is another file, so what was applied before is set aside",
            path.display()
        ));
    }
    if let LedgerLocation::Bucket(url) = &scope.ledger {
        warnings.push(format!("a sandbox does not read {url}, and keeps a ledger of its own"));
    }
    if !scope.has_accounts() {
        for provider in Provider::ALL {
            let account = |id| Arc::new(Account { provider, id, ..Account::default() });
            let accounts = sandbox.accounts(provider).into_iter().map(account);
            scope.cloud_mut(provider).accounts = accounts.collect();
        }
    }
    Ok(sandbox)
}
