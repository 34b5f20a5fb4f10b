use std::time::Duration;

use super::console::{self, FormatArgs, TextOrJson};
use super::{Exit, Invocation, output};
use crate::scope::parse_duration;
use crate::space::Space;
use crate::support::error::Result;
use crate::support::text;
use crate::view::ledger::Row;
use crate::view::{self, json};

/// Take, release or list short-lived ranges, such as for previews
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl lease take previews pr-12 --format module
  subnetctl lease release previews pr-12
  subnetctl lease list")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Take a lease or renew it, and print its ranges as `output` does
    #[command(after_help = "Examples:\n  subnetctl lease take previews pr-12 --ttl 1d --json")]
    Take {
        #[command(flatten)]
        lease: Named,
        /// How long it lasts [default: the `ttl` of its terms]
        #[arg(long, value_name = "DURATION", value_parser = ttl)]
        ttl: Option<Duration>,
        #[command(flatten)]
        format: FormatArgs<output::Format>,
    },
    /// Give a lease back. It is safe to repeat
    #[command(after_help = "Examples:\n  subnetctl lease release previews pr-12")]
    Release(Named),
    /// List the holders, when each lease ends, and what is built on it
    #[command(after_help = "Examples:\n  subnetctl lease list previews --json")]
    List {
        /// Only the leases on these terms
        name: Option<String>,
        /// Read no cloud, and go by what was last read
        #[arg(long)]
        cached: bool,
        #[command(flatten)]
        format: FormatArgs<TextOrJson>,
    },
}

#[derive(clap::Args)]
struct Named {
    /// The NAME of a [leases.NAME] in the scope file
    name: String,
    /// Who has it, such as pr-12
    holder: String,
}

fn ttl(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).filter(|ttl| !ttl.is_zero()).ok_or("write it like 12h or 3d")
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        match self.command {
            Command::Take { lease, ttl, format } => {
                take(invocation, &lease, ttl, format.format).await
            }
            Command::Release(lease) => release(invocation, &lease).await,
            Command::List { name, cached, format } => list(invocation, name, cached, &format).await,
        }
    }
}

async fn take(
    invocation: &Invocation,
    named: &Named,
    ttl: Option<Duration>,
    format: output::Format,
) -> Result<Exit> {
    let mut applier = invocation.applier()?;
    let (entries, warnings) = applier.take_lease(&named.name, &named.holder, ttl).await?;
    console::warn_each(&warnings);
    output::print(&applier.engine, &entries, format).map(|()| Exit::Done)
}

async fn release(invocation: &Invocation, Named { name, holder }: &Named) -> Result<Exit> {
    let released = invocation.applier()?.release_lease(name, holder).await?;
    let said = match text::join(released.iter().flat_map(|entry| entry.ranges.iter())) {
        none if none.is_empty() => format!("{holder} holds no lease of {name}.\n"),
        ranges => format!("Released {ranges}, which {holder} held of {name}.\n"),
    };
    console::print(&said).map(|()| Exit::Done)
}

async fn list(
    invocation: &Invocation,
    name: Option<String>,
    cached: bool,
    format: &FormatArgs<TextOrJson>,
) -> Result<Exit> {
    let engine = invocation.engine()?;
    let snapshot = engine.inventory_with_ledger(cached).await?;
    let mut entries: Vec<_> = snapshot.ledger.of_scope(engine.scope.ledger_name()).collect();
    entries.retain(|it| {
        it.lease().is_some_and(|it| name.as_ref().is_none_or(|name| *name == it.name))
    });
    if let (Some(name), []) = (&name, &entries[..]) {
        engine.scope.terms(name)?;
    }
    console::warn_each(view::unreadable(&snapshot.inventory.targets));
    let space = Space::new(&snapshot);
    let rows: Vec<_> = entries.into_iter().map(|entry| Row::seen(entry, &space)).collect();
    let (now, complete) = (snapshot.now, snapshot.is_complete());
    let body = json::list("leases", view::leases::items(&rows, now));
    format.print(&json::document(&engine, complete, body), |medium| {
        view::leases::render(&rows, now, medium)
    })?;
    Ok(Exit::of(!complete, false))
}
