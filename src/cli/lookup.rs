use super::console::{self, FormatArgs, TextOrJson};
use super::{Context, Exit};
use crate::error::Result;
use crate::inventory::discovery::Part;
use crate::scope::LedgerLocation;
use crate::taken::lookup::Query;
use crate::view;
use crate::view::json;

/// Find every subnet, network, pool and claim that holds an address
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl lookup 10.20.3.17
  subnetctl lookup payments-a --cached --json")]
pub struct Args {
    /// An address, a range, an id or a name
    query: String,
    /// Read no cloud, and go by what was last read
    #[arg(long)]
    cached: bool,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let (query, estate) = (Query::parse(&self.query)?, context.estate()?);
        let discovered = match query {
            Query::Range(range) if self.cached => estate.cached_around(range)?,
            _ => estate.read_or_recall(&Part::everything(), self.cached).await?,
        };
        let inventory = estate.with_routes(discovered).await.inventory;
        // During an incident, what is known is worth more than an error.
        let read = console::account_for(&inventory);
        if read.is_err() && inventory.targets.iter().all(|state| state.synced_at.is_none()) {
            return read.map(|()| Exit::Failed);
        }
        let ledger = match estate.ledger.load().await {
            Err(error) if matches!(estate.scope.ledger, LedgerLocation::Bucket(_)) => {
                console::warn(&format!("reservations are left out: {error}"));
                None
            }
            other => Some(other?),
        };
        let complete =
            inventory.is_complete() && inventory.sources_are_complete() && ledger.is_some();
        let matches = estate.taken(&inventory, &ledger.unwrap_or_default()).lookup().find(&query);
        let document = json::document(&estate, complete, json::list("matches", &matches));
        self.format.print(&document, |medium| {
            view::space::render_matches(&matches, &self.query, medium)
        })?;
        read.map(|()| Exit::of(!complete, matches.is_empty()))
    }
}
