//! The flags that every command takes, and what is built from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use subnetctl_core::Calls;

use super::console;
use crate::engine::apply::Applier;
use crate::engine::{Engine, Reach, Settings};
use crate::inventory::Parallelism;
use crate::scope::{self, Scope};
use crate::support::error::{Error, Result};
use crate::view;

/// A target has up to five calls under way, and idle connections to other regions stay open.
const FILES_A_TARGET: u64 = 12;
/// Reads 100 accounts in four regions at once, in under 200 MiB. Each target takes a fifth of a MiB.
const DEFAULT_PARALLELISM: u16 = 400;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalOptions {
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
    /// How many targets are read at once, as far as the limit on open files allows [default: 400,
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

/// The exit code of a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Attention = 2,
    Partial = 3,
    Stale = 4,
}

impl Exit {
    /// Being done in part wins over needing attention.
    pub fn of(partial: bool, attention: bool) -> Self {
        match (partial, attention) {
            (true, _) => Self::Partial,
            (false, true) => Self::Attention,
            (false, false) => Self::Done,
        }
    }
}

pub struct Invocation {
    options: GlobalOptions,
    pub settings: Settings,
}

impl Invocation {
    pub fn new(options: GlobalOptions) -> Self {
        let parallelism = parallelism(options.parallelism);
        let calls = Calls::new(options.timeout).with_connection_limit(parallelism.calls());
        let settings = Settings {
            sandbox: options.sandbox.clone(),
            state_dir: options.state_dir.clone(),
            audit_log: options.audit_log.clone(),
            parallelism,
            calls: Arc::new(calls),
            reach: Reach::Usual,
            progress: console::progress,
        };
        Self { options, settings }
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
            (false, GlobalOptions { sandbox: Some(_), file: None, .. }) => {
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
        self.open(self.scope()?)
    }

    pub fn open(&self, scope: Scope) -> Result<Engine> {
        self.open_with(scope, &self.settings)
    }

    pub fn open_with(&self, scope: Scope, settings: &Settings) -> Result<Engine> {
        let engine = Engine::open(scope, settings)?;
        self.announce(&engine).map(|()| engine)
    }

    /// Only `apply`, `lease` and `ledger` ask for this.
    pub fn applier(&self) -> Result<Applier> {
        self.applier_of(self.scope()?)
    }

    pub fn applier_of(&self, scope: Scope) -> Result<Applier> {
        let applier = Applier::open(scope, &self.settings)?;
        self.announce(&applier.engine).map(|()| applier)
    }

    /// Says how an engine was opened, and refuses an audit log that would do damage.
    pub fn announce(&self, engine: &Engine) -> Result<()> {
        if engine.sandbox {
            console::note(view::SANDBOX);
        }
        console::warn_each(&engine.warnings);
        match &self.options.audit_log {
            Some(log) if self.is_own_file(engine, log) => {
                Err(would_damage("--audit-log would append to", log))
            }
            _ => Ok(()),
        }
    }

    /// Refuses an `--out` that would take the place of something that cannot be made again.
    pub fn check_output(&self, engine: &Engine, out: &Path) -> Result<()> {
        if self.is_own_file(engine, out) || is_same_file(out, &engine.audit_log) {
            return Err(would_damage("--out would overwrite", out));
        }
        Ok(())
    }

    /// Whether it is a scope file, a file of ranges, the ledger or the sandbox's document.
    fn is_own_file(&self, engine: &Engine, path: &Path) -> bool {
        let own = [self.settings.own_files(engine), vec![self.scope_path()]].concat();
        let is_toml = |real: PathBuf| real.extension().is_some_and(|it| it == "toml");
        path.canonicalize().is_ok_and(is_toml) || own.iter().any(|own| is_same_file(path, own))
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
