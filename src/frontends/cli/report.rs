use std::path::PathBuf;

use super::{Context, Exit, console};
use crate::analysis::findings::Occupancies;
use crate::inventory::discovery::Part;
use crate::support::error::{Error, Result};
use crate::view::dashboard::html::Page;
use crate::view::dashboard::{Dashboard, Inputs};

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
        let engine = context.engine()?;
        context.check_output(&engine, &self.out)?;
        let ledger = engine.ledger.load().await?;
        let discovered = engine.with_routes(engine.read(&Part::everything()).await?).await;
        console::account_for(&discovered.inventory)?;
        let mut facts = engine.known_facts()?;
        let plan = engine.plan_everything_on(&discovered, &ledger, &mut facts).await?;
        let inventory = &discovered.inventory;
        let findings = engine.findings(inventory, Ok(&ledger), &Occupancies::new());
        let findings = findings.map_err(|error| error.to_string());
        let (maps, history) =
            (engine.maps(inventory, &ledger), engine.history().unwrap_or_default());
        let dashboard = Dashboard::new(Inputs {
            engine: &engine,
            inventory,
            ledger: Ok(&ledger),
            plan: Ok(&plan),
            findings: findings.as_ref(),
            maps: &maps,
            history: &history,
            creators: &facts.creators,
        });
        let page = Page::holding(&serde_json::to_string(&dashboard).map_err(Error::new)?)?;
        console::save(&self.out, |out| out.write_all(page.html.as_bytes()))?;
        console::note(&format!("Wrote {}.", self.out.display()));
        Ok(Exit::of(!inventory.is_complete(), false))
    }
}
