//! The flags that every command takes, and what is built from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use subnetctl_core::{Account, Calls, Provider};
use subnetctl_sandbox::Sandbox;

use super::adapters::{Adapters, Reach};
use super::console;
use crate::engine::Engine;
use crate::inventory::Parallelism;
use crate::scope::{self, LedgerLocation, Scope};
use crate::storage::{self, StateDir};
use crate::support::clock::SystemClock;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::hash;
use crate::view;

const MAX_SANDBOX_MIB: u64 = 512;
const SANDBOX_LEDGER: &str = "ledger.json";
/// A target has up to five calls under way, and idle connections to other regions stay open.
const FILES_A_TARGET: u64 = 12;
/// Reads 400 targets in three round trips and 100 MiB. Each one more takes a fifth of a MiB.
const DEFAULT_PARALLELISM: u16 = 134;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Options {
    /// Look for the scope file in this directory
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The scope file [default: subnetctl.toml]
    #[arg(short = 'f', long = "file", id = "scope_file", global = true, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Use an `inventory --json` document in place of the clouds
    #[arg(long, global = true, value_name = "FILE")]
    sandbox: Option<PathBuf>,
    /// Where the cache and history are kept [default: .subnetctl beside the scope file]
    #[arg(long, global = true, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// The audit log [default: audit.jsonl in the state directory]
    #[arg(long, global = true, value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// How many targets are read at once, as far as the limit on open files allows [default: 134,
    /// with an empty region counted as a fifth of one]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    parallelism: Option<u16>,
    /// How long one call to a cloud may take
    #[arg(long, global = true, value_name = "DURATION", default_value = "30s")]
    #[arg(value_parser = timeout)]
    timeout: Duration,
    /// Log each call to a cloud, without secrets
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    let duration =
        scope::parse_duration(text).or_else(|| scope::parse_duration(&format!("{text}s")));
    duration.filter(|duration| !duration.is_zero()).ok_or("write it like 30s or 2m")
}

pub struct Context {
    options: Options,
    parallelism: Parallelism,
    pub calls: Arc<Calls>,
}

/// An estate, and the adapters that it was made from.
pub struct Session {
    pub engine: Engine,
    pub adapters: Adapters,
}

impl Context {
    pub fn new(options: Options) -> Self {
        let parallelism = parallelism(options.parallelism);
        let calls = Calls::new(options.timeout).with_connection_limit(parallelism.calls());
        Self { options, parallelism, calls: Arc::new(calls) }
    }

    pub fn scope_path(&self) -> PathBuf {
        let file = self.options.file.as_deref().unwrap_or(Path::new(scope::FILE_NAME));
        self.options.directory.as_deref().unwrap_or(Path::new("")).join(file)
    }

    pub fn scope(&self) -> Result<Scope> {
        let path = self.scope_path();
        match (path.exists(), &self.options) {
            (true, _) => Scope::load(&path),
            // A snapshot can be looked at without a scope file.
            (false, Options { sandbox: Some(_), file: None, .. }) => {
                Scope::parse(&path, String::new())
            }
            (false, _) => Err(Error::hinted(
                format!("there is no scope file {}", path.display()),
                "write one with `subnetctl init`, try `subnetctl init --demo`, or point to one \
                 with -C or -f",
            )),
        }
    }

    pub fn engine(&self) -> Result<Engine> {
        Ok(self.session()?.engine)
    }

    pub fn session(&self) -> Result<Session> {
        self.open(self.scope()?, Reach::Usual)
    }

    pub fn open(&self, mut scope: Scope, reach: Reach) -> Result<Session> {
        let document = self.sandbox_path(&scope);
        let root =
            self.options.state_dir.clone().unwrap_or_else(|| scope.directory.join(".subnetctl"));
        let state = StateDir::new(root, document.is_some());
        let adapters = match &document {
            Some(document) => {
                let sandbox = open_sandbox(document, &mut scope, &state)?;
                Adapters::sandbox(&sandbox, &scope, state.file(SANDBOX_LEDGER))
            }
            None => Adapters::real(&scope, &self.calls, reach),
        };
        let engine = Engine {
            audit_log: self
                .options
                .audit_log
                .clone()
                .unwrap_or_else(|| state.file(storage::AUDIT_LOG)),
            ledger: adapters.read_only_ledger(),
            clock: Arc::new(SystemClock),
            sandbox: document.is_some(),
            parallelism: self.parallelism,
            progress: console::progress,
            scope,
            clouds: adapters.clouds.clone(),
            buckets: adapters.read_only_buckets(),
            state,
        };
        if let Some(log) = &self.options.audit_log
            && self.is_own_file(&engine, log)
        {
            return Err(would_damage("--audit-log would append to", log));
        }
        Ok(Session { engine, adapters })
    }

    /// Refuses an `--out` that would take the place of something that cannot be made again.
    pub fn check_output(&self, engine: &Engine, out: &Path) -> Result<()> {
        if self.is_own_file(engine, out) || is_same_file(out, &engine.audit_log) {
            return Err(would_damage("--out would overwrite", out));
        }
        Ok(())
    }

    /// Whether it is a scope file, a file of ranges, the ledger or the sandbox's document.
    fn is_own_file(&self, Engine { scope, state, .. }: &Engine, path: &Path) -> bool {
        let mut own = vec![self.scope_path(), state.file(SANDBOX_LEDGER)];
        if let LedgerLocation::Default(ledger) | LedgerLocation::File(ledger) = &scope.ledger {
            own.push(ledger.clone());
        }
        own.extend(self.sandbox_path(scope));
        own.extend(scope.externals.iter().filter_map(|external| external.file.clone()));
        let is_toml = |real: PathBuf| real.extension().is_some_and(|it| it == "toml");
        path.canonicalize().is_ok_and(is_toml) || own.iter().any(|own| is_same_file(path, own))
    }

    fn sandbox_path(&self, scope: &Scope) -> Option<PathBuf> {
        let given = self.options.sandbox.as_ref();
        let given =
            given.map(|path| if path.exists() { path.clone() } else { scope.directory.join(path) });
        given.or(scope.sandbox.clone())
    }
}

fn parallelism(chosen: Option<u16>) -> Parallelism {
    let wanted = u64::from(chosen.unwrap_or(DEFAULT_PARALLELISM));
    let reserve = 48;
    let files = rlimit::increase_nofile_limit(wanted * FILES_A_TARGET * 4 + reserve).unwrap_or(256);
    let targets = wanted.min(files.saturating_sub(reserve) / FILES_A_TARGET).max(1) as usize;
    Parallelism { targets, is_strict: chosen.is_some() }
}

/// Also of a file that is yet to be made.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let real = |path: &Path| {
        let directory = || Path::new(".").join(path.parent()?).canonicalize().ok();
        path.canonicalize().ok().or_else(|| Some(directory()?.join(path.file_name()?)))
    };
    real(a).is_some_and(|a| Some(a) == real(b))
}

fn would_damage(action: &str, path: &Path) -> Error {
    let cause = format!("{action} {}, which is one of the scope's own files", path.display());
    Error::hinted(cause, "choose another name")
}

fn open_sandbox(path: &Path, scope: &mut Scope, state: &StateDir) -> Result<Sandbox> {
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
    console::note(view::SANDBOX);
    if sandbox.restarted() {
        state.set_aside()?;
        console::warn(&format!(
            "{} has changed or is another file, so what was applied before is set aside",
            path.display()
        ));
    }
    if let LedgerLocation::Bucket(url) = &scope.ledger {
        console::warn(&format!("a sandbox does not read {url}, and keeps a ledger of its own"));
    }
    if scope.providers().next().is_none() {
        for provider in Provider::ALL {
            let account = |id| Arc::new(Account { provider, id, ..Account::default() });
            let accounts = sandbox.accounts(provider).into_iter().map(account);
            scope.cloud_mut(provider).accounts = accounts.collect();
        }
    }
    Ok(sandbox)
}
