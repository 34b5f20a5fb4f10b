use super::{Exit, Invocation, console};
use crate::analysis::columns::Sheet;
use crate::engine::{Reach, RealClouds};
use crate::inventory::discovery::Part;
use crate::support::error::{Error, Result};
use crate::support::text::{count, printable};

/// Write the inventory to a Google Sheet
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl export sheet")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Rewrite the tab that [export.sheet] names
    #[command(after_help = "Examples:\n  subnetctl export sheet --cached")]
    Sheet {
        /// Read no cloud, and export what was last read
        #[arg(long)]
        cached: bool,
    },
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (Command::Sheet { cached }, engine) = (self.command, invocation.engine()?);
        let Some(settings) = &engine.scope.sheet else {
            let hint = "add [export.sheet] with a `spreadsheet_id`";
            return Err(Error::hinted("the scope file names no sheet", hint));
        };
        let inventory = engine.inventory(&Part::everything(), cached).await?;
        console::account_for(&inventory)?;
        let (subnets, tab) = (count(inventory.subnets.len(), "subnet"), printable(&settings.tab));
        if engine.sandbox {
            console::print(&format!(
                "Would write {subnets} to the tab {tab}; a sandbox writes nothing.\n"
            ))?;
            return Ok(Exit::of(!inventory.is_complete(), false));
        }
        let clouds = RealClouds::new(&engine.scope, &invocation.settings.calls, Reach::Usual);
        let spreadsheets = clouds.spreadsheets(&engine.scope)?;
        let cells = Sheet::export(&inventory, &settings.tag_columns).into_cells();
        let written =
            spreadsheets.rewrite_tab(&settings.spreadsheet_id, &settings.tab, &cells).await;
        written.map_err(|error| {
            Error::hinted(
                format!("the sheet was not rewritten: {error}"),
                "check `spreadsheet_id`, and that the sheet is shared with your identity as an \
                 editor",
            )
        })?;
        console::print(&format!("Wrote {subnets} to the tab {tab}.\n"))?;
        Ok(Exit::of(!inventory.is_complete(), false))
    }
}
