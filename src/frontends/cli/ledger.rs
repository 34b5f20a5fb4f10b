use serde_json::json;

use super::console::{self, FormatArgs, TextOrJson};
use super::output::ScopeByName;
use super::{Exit, Invocation};
use crate::engine::Engine;
use crate::engine::apply::Applier;
use crate::engine::apply::resources::Resources;
use crate::inventory::Gap;
use crate::ledger::QuarantineRecord;
use crate::space::Space;
use crate::support::error::Result;
use crate::support::text::{self, printable};
use crate::view;
use crate::view::ledger::Row;

/// Create, list, refresh or move the ledger of allocated ranges
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl ledger init
  subnetctl ledger list --json
  subnetctl ledger refresh
  subnetctl ledger migrate --to s3://acme-net/ledger.json")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make an empty ledger, if there is none
    #[command(after_help = "Examples:\n  subnetctl ledger init")]
    Init,
    /// List every scope's allocations, and what is in quarantine
    #[command(after_help = "Examples:\n  subnetctl ledger list --json")]
    List {
        /// Read the clouds to see what is built, in place of going by what was last read
        #[arg(long)]
        refresh: bool,
        #[command(flatten)]
        format: FormatArgs<TextOrJson>,
    },
    /// Read the clouds, and publish this scope's pools, outside ranges and networks for other scopes
    #[command(after_help = "Examples:\n  subnetctl ledger refresh")]
    Refresh {
        #[command(flatten)]
        format: FormatArgs<TextOrJson>,
    },
    /// Drop what a scope has published, and none of its allocations
    #[command(after_help = "Examples:\n  subnetctl ledger forget old-unit")]
    Forget {
        /// The scope's name
        #[arg(id = "forgotten", value_name = "SCOPE")]
        scope: String,
    },
    /// Put a claim of Terraform's into quarantine, when its state is lost
    #[command(after_help = "\
Examples:
  subnetctl ledger release payments/shop
  subnetctl ledger release shop --ledger s3://acme-net/ledger.json --scope payments")]
    Release {
        /// The claim's name, or SCOPE/NAME for another scope's
        claim: String,
        #[command(flatten)]
        scope: ScopeByName,
    },
    /// Move the ledger, and leave a pointer that refuses further use of the old one
    #[command(after_help = "Examples:\n  subnetctl ledger migrate --to gs://acme-net/ledger.json")]
    Migrate {
        /// An s3://, gs:// or az:// object, or a path relative to the scope file
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let said = match self.command {
            Command::List { refresh, format } => {
                return list(&invocation.engine()?, refresh, &format).await;
            }
            Command::Init => {
                let applier = invocation.applier()?;
                let location = applier.ledger.location();
                match applier.init_ledger().await? {
                    true => format!("Made the ledger {location}."),
                    false => {
                        format!("The ledger {location} exists already, and was left as it is.")
                    }
                }
            }
            Command::Refresh { format } => return refresh(&invocation.applier()?, &format).await,
            Command::Forget { scope } => {
                let (kept, is_awaited) = invocation.applier()?.forget(&scope).await?;
                let kept = text::count(kept, "allocation");
                let next = " Other scopes wait until you run `subnetctl ledger refresh`.";
                let next = if is_awaited { next } else { "" };
                format!("Forgot what {scope} has published, and kept {kept} of it.{next}")
            }
            Command::Release { claim, scope } => {
                let applier = invocation.applier_of(scope.or_file(invocation)?)?;
                let released = Resources::new(applier)?.release_named(&claim).await?;
                let ranges = text::some_of(released.iter().flat_map(|entry| entry.ranges.iter()));
                format!("Released {claim} into quarantine, with {ranges}.")
            }
            Command::Migrate { to } => {
                let moved = invocation.applier()?.migrate_ledger(&to).await?;
                let allocations = text::count(moved.entries().count(), "allocation");
                format!(
                    "Moved {allocations} to {to}. Set `ledger` to that in every scope file that \
                     shares it."
                )
            }
        };
        console::print(&format!("{}\n", printable(&said)))?;
        Ok(Exit::Done)
    }
}

async fn refresh(applier: &Applier, format: &FormatArgs<TextOrJson>) -> Result<Exit> {
    let (scope, (snapshot, left)) = (&applier.engine.scope, applier.refresh().await?);
    console::warn_each(left);
    let inventory = &snapshot.inventory;
    console::account_for(inventory)?;
    let mut gaps = Space::new(&snapshot).company_gaps();
    gaps.retain(|gap| inventory.publisher_of(*gap).is_none());
    console::warn_each(
        Gap::doubt(&gaps).map(|it| format!("what was not read stays as it was: {it}")),
    );
    let declared = inventory.sources.iter().filter(|it| it.published_by.is_none());
    let (pools, outside) = (scope.pools.len(), declared.map(|source| source.ranges.len()).sum());
    let networks = inventory.networks.iter().filter(|network| !network.stale).count();
    let body = json!({"pools": pools, "outside_ranges": outside, "networks": networks});
    let counts = [(pools, "pool"), (outside, "outside range"), (networks, "network")];
    let counts = text::join(counts.map(|(number, noun)| text::count(number, noun)));
    let document = view::json::document(&applier.engine, gaps.is_empty(), body);
    format.print(&document, |_| format!("Published {}: {counts}.\n", scope.ledger_name()))?;
    Ok(Exit::of(!gaps.is_empty(), false))
}

async fn list(engine: &Engine, refresh: bool, format: &FormatArgs<TextOrJson>) -> Result<Exit> {
    let snapshot = if refresh {
        let snapshot = engine.inventory_with_ledger(false).await?;
        console::account_for(&snapshot.inventory).map(|()| snapshot)?
    } else {
        engine.last_snapshot(engine.ledger.load().await?)?
    };
    let (space, ledger) = (Space::new(&snapshot), &snapshot.ledger);
    let rows: Vec<_> = ledger.entries().map(|entry| Row::seen(entry, &space)).collect();
    let is_own = |row: &&Row<'_>| row.entry.key.scope == engine.scope.ledger_name();
    if !refresh && rows.iter().filter(is_own).any(|row| row.built.is_none()) {
        console::note("What is built has not all been read; --refresh reads it.");
    }
    let quarantine: Vec<_> = ledger.quarantined(engine.clock.now()).collect();
    let body = json!({
        "id": ledger.id,
        "scopes": ledger.scopes(),
        "allocations": rows,
        "quarantine": Vec::from_iter(quarantine.iter().copied().map(QuarantineRecord::from)),
    });
    let is_partial = refresh && !snapshot.is_complete();
    let document = view::json::document(engine, !is_partial, body);
    format.print(&document, |medium| view::ledger::render(&rows, &quarantine, medium))?;
    Ok(Exit::of(is_partial, false))
}
