use std::time::Duration;

use crate::engine::apply::leases;
use crate::engine::require_any_read;
use crate::frontends::cli::console::{self, FormatArgs, TextOrJson};
use crate::frontends::cli::context::Session;
use crate::frontends::cli::{Context, Exit, output};
use crate::inventory::discovery::Part;
use crate::scope::{check_holder, parse_duration};
use crate::support::error::{Error, Result};
use crate::support::text;
use crate::view::ledger::Row;
use crate::view::{self, json};

/// Take, release or list short-lived ranges, such as for previews
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl lease take previews pr-12 --format tfvars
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
    pub async fn run(self, context: &Context) -> Result<Exit> {
        match self.command {
            Command::Take { lease, ttl, format } => take(context, &lease, ttl, format.format).await,
            Command::Release(lease) => release(context, &lease).await,
            Command::List { name, cached, format } => list(context, name, cached, &format).await,
        }
    }
}

async fn take(
    context: &Context,
    named: &Named,
    ttl: Option<Duration>,
    format: output::Format,
) -> Result<Exit> {
    let Session { mut engine, adapters } = context.session()?;
    let claim =
        engine.scope.terms(&named.name)?.claim_of(&named.holder, ttl, engine.clock.now())?;
    let lease = claim.lease.clone().ok_or_else(|| Error::new("the claim is no lease"))?;
    engine.scope.claims.insert(claim.name.clone(), claim);
    let planning = engine.planning(&leases::options(&lease)).await?;
    require_any_read(&planning.plan.targets)?;
    planning
        .plan
        .warnings
        .iter()
        .for_each(|it| console::warn(&format!("{}: {}", it.subject, it.message)));
    if engine.sandbox {
        engine.state.create()?;
    }
    let entries = leases::take(&engine, &adapters.ledger, &planning, &lease).await?;
    output::print(&engine, &Vec::from_iter(&entries), format).map(|()| Exit::Done)
}

async fn release(context: &Context, Named { name, holder }: &Named) -> Result<Exit> {
    check_holder(name, holder)?;
    let Session { engine, adapters } = context.session()?;
    let released = leases::release(&engine, &adapters.ledger, name, holder).await?;
    let said = match text::join(released.iter().flat_map(|entry| entry.ranges.iter())) {
        none if none.is_empty() => format!("{holder} holds no lease of {name}.\n"),
        ranges => format!("Released {ranges}, which {holder} held of {name}.\n"),
    };
    console::print(&said).map(|()| Exit::Done)
}

async fn list(
    context: &Context,
    name: Option<String>,
    cached: bool,
    format: &FormatArgs<TextOrJson>,
) -> Result<Exit> {
    let engine = context.engine()?;
    let ledger = engine.ledger.load().await?;
    let mut entries: Vec<_> = ledger.of_scope(engine.scope.ledger_name()).collect();
    entries.retain(|entry| {
        entry.lease.as_ref().is_some_and(|it| name.as_ref().is_none_or(|name| *name == it.name))
    });
    if let (Some(name), []) = (&name, &entries[..]) {
        engine.scope.terms(name)?;
    }
    let inventory = engine.inventory(&Part::everything(), cached).await?;
    view::unreadable(&inventory.targets).iter().for_each(|line| console::warn(line));
    let taken = engine.taken(&inventory, &ledger);
    let rows: Vec<_> = entries.into_iter().map(|entry| Row::seen(entry, &taken)).collect();
    let (now, complete) = (engine.clock.now(), inventory.is_complete());
    let body = json::list("leases", view::leases::items(&rows, now));
    format.print(&json::document(&engine, complete, body), |medium| {
        view::leases::render(&rows, now, medium)
    })?;
    Ok(Exit::of(!complete, false))
}
