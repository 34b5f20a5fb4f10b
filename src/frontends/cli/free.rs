use super::console::{self, FormatArgs, TextOrJson};
use super::{Context, Exit};
use crate::analysis::findings::pool_usage;
use crate::engine::{Discovered, Engine};
use crate::inventory::Inventory;
use crate::inventory::discovery::Part;
use crate::ledger::Ledger;
use crate::space::doubt;
use crate::support::error::Result;
use crate::view;
use crate::view::json::FreeBody;

/// Show the used and free space of a network, reservation or pool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl free
  subnetctl free prod --prefix-length 22
  subnetctl free pools.prod-eu --cached --json")]
pub struct Args {
    /// A network's id or name, a pool, or claims.NAME for the inside of a reservation.
    /// Without it, the pools are listed
    #[arg(value_name = "NETWORK|POOL")]
    name: Option<String>,
    /// Say how many ranges of this size fit
    #[arg(long, value_name = "N", value_parser = prefix_length)]
    prefix_length: Option<u8>,
    /// Read no cloud, and go by what was last read
    #[arg(long)]
    cached: bool,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

fn prefix_length(text: &str) -> Result<u8, &'static str> {
    text.trim_start_matches('/')
        .parse()
        .ok()
        .filter(|length| *length <= 128)
        .ok_or("write it like 24")
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let engine = context.engine()?;
        let ledger = engine.ledger.load().await?;
        let mut discovered = engine.read_or_recall(&Part::everything(), self.cached).await?;
        discovered = engine.with_routes(discovered).await;
        let inventory = &discovered.inventory;
        console::account_for(inventory)?;
        let is_certain = match &self.name {
            Some(name) => self.draw(name, &engine, &discovered, &ledger).await?,
            None => self.list_pools(&engine, inventory, &ledger)?,
        };
        if !is_certain {
            console::warn("not everything was read, so what shows as free may be taken");
        }
        Ok(Exit::of(!is_certain, false))
    }

    /// Gives whether all that takes the space was read.
    async fn draw(
        &self,
        name: &str,
        engine: &Engine,
        discovered: &Discovered,
        ledger: &Ledger,
    ) -> Result<bool> {
        let inventory = &discovered.inventory;
        let map = engine.map(name, inventory, ledger)?;
        // A plan has questions for the clouds, so none can be made from the cache.
        let mut after_plan = None;
        if !self.cached {
            after_plan = engine.map_after_claims(name, &map, discovered, ledger).await?;
        }
        let is_certain = map.doubt(inventory).is_none();
        let body = FreeBody::new(&map, after_plan.as_ref(), self.prefix_length);
        let document = view::json::document(engine, is_certain, body);
        let shown = after_plan.as_ref().unwrap_or(&map);
        self.format.print(&document, |medium| {
            view::space::render_map(shown, self.prefix_length, medium)
        })?;
        Ok(is_certain)
    }

    /// Gives whether all that takes their space was read.
    fn list_pools(&self, engine: &Engine, inventory: &Inventory, ledger: &Ledger) -> Result<bool> {
        let pools = pool_usage(&engine.scope, &engine.taken(inventory, ledger), self.prefix_length);
        let is_certain = doubt(inventory, None).is_none();
        let document = view::json::document(engine, is_certain, view::json::list("pools", &pools));
        self.format.print(&document, |medium| {
            view::space::render_pools(&pools, self.prefix_length, medium)
        })?;
        Ok(is_certain)
    }
}
