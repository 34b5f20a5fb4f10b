use std::path::PathBuf;

use super::{Context, Exit, console};
use crate::error::Result;
use crate::inventory::discovery::Part;
use crate::serve::Documents;
use crate::view::html;

/// Write the dashboard as one file that works offline
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl report --out subnets.html")]
pub struct Args {
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let estate = context.estate()?;
        context.check_output(&estate, &self.out)?;
        let ledger = estate.ledger.load().await?;
        let discovered = estate.with_routes(estate.read(&Part::everything()).await?).await;
        console::account_for(&discovered.inventory)?;
        let mut facts = estate.known_facts()?;
        let plan = estate.plan_everything_on(&discovered, &ledger, &mut facts).await?;
        let documents =
            Documents::new(&estate, &discovered.inventory, &Ok(ledger), &Ok(plan), &facts.creators);
        console::save(&self.out, |out| out.write_all(html::page(&documents.bundle()).as_bytes()))?;
        console::note(&format!("Wrote {}.", self.out.display()));
        Ok(Exit::of(!discovered.inventory.is_complete(), false))
    }
}
