use super::console::{self, FormatArgs, TextOrJson};
use super::{Context, Exit};
use crate::error::Result;
use crate::inventory::discovery::Part;
use crate::view;
use crate::view::json::FreeBody;

/// Draw the used, reserved and free space of a network, reservation or pool
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl free prod --prefix-length 22
  subnetctl free pools.prod-eu --cached --json")]
pub struct Args {
    /// A network's id or name, a pool, or claims.NAME for the inside of a reservation
    #[arg(value_name = "NETWORK|POOL")]
    name: String,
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
        let estate = context.estate()?;
        let (ledger, inventory) = (
            estate.ledger.load().await?,
            estate.inventory(&Part::everything(), self.cached).await?,
        );
        console::account_for(&inventory)?;
        let map = estate.map(&self.name, &inventory, &ledger)?;
        let is_certain = match inventory.network(&map.id) {
            Some(network) => !network.stale && network.reserved_ranges.is_some(),
            None => inventory.is_complete(),
        };
        if !is_certain {
            console::warn("not everything was read, so what shows as free may be taken");
        }
        let document =
            view::json::document(&estate, is_certain, FreeBody::new(&map, self.prefix_length));
        self.format
            .print(&document, |medium| view::space::render_map(&map, self.prefix_length, medium))?;
        Ok(Exit::of(!is_certain, false))
    }
}
