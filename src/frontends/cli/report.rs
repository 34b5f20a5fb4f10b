use std::path::PathBuf;

use super::{Exit, Invocation, console};
use crate::analysis::findings::Occupancies;
use crate::space::Space;
use crate::support::error::{Error, Result};
use crate::view::dashboard::html::Page;
use crate::view::dashboard::{Dashboard, DashboardInputs};

/// Write the dashboard as one file that works offline
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl report --out subnets.html")]
pub struct Args {
    /// The HTML file to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let engine = invocation.engine()?;
        invocation.check_output(&engine, &self.out)?;
        let snapshot = engine.snapshot(false).await?;
        console::account_for(&snapshot.inventory)?;
        let mut facts = engine.known_facts()?;
        let plan = engine.plan_everything_on(&snapshot, &mut facts).await?;
        let findings = engine.findings(&snapshot, &Occupancies::new()).map_err(|it| it.to_string());
        let (space, history) = (Space::new(&snapshot), engine.history().unwrap_or_default());
        let maps = space.maps();
        let dashboard = Dashboard::new(DashboardInputs {
            engine: &engine,
            inventory: &snapshot.inventory,
            space: &space,
            plan: Ok(&plan),
            findings: findings.as_ref(),
            maps: &maps,
            history: &history,
            creators: &facts.creators,
        });
        let page = Page::holding(&serde_json::to_string(&dashboard).map_err(Error::new)?)?;
        console::save(&self.out, |out| out.write_all(page.html.as_bytes()))?;
        console::note(&format!("Wrote {}.", self.out.display()));
        Ok(Exit::of(!snapshot.is_complete(), false))
    }
}
