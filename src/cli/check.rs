use super::console::{self, Format, FormatArgs};
use super::{Context, Exit};
use crate::error::Result;
use crate::estate::require_any_read;
use crate::findings::{Occupancies, Severity};
use crate::inventory::discovery::Part;
use crate::view;

/// Report missing owners, full subnets, overlaps and drift
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl check
  subnetctl check --deep --fail-on error --format markdown")]
pub struct Args {
    /// Exit 2 on a finding of this severity or worse
    #[arg(long, value_enum, default_value = "warning", value_name = "SEVERITY")]
    fail_on: Severity,
    /// Also read which addresses each AWS subnet uses, at two calls a subnet
    #[arg(long)]
    deep: bool,
    /// Read no cloud, and go by what was last read
    #[arg(long, conflicts_with = "deep")]
    cached: bool,
    #[command(flatten)]
    format: FormatArgs<Format>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let (estate, everything) = (context.estate()?, Part::everything());
        let (occupancies, inventory) = if self.deep {
            let discovered = estate.read(&everything).await?;
            (estate.occupancies(&discovered).await, discovered.inventory)
        } else {
            (Occupancies::new(), estate.inventory(&everything, self.cached).await?)
        };
        require_any_read(&inventory.targets)?;
        inventory.notes.iter().for_each(|note| console::warn(note));
        let report =
            estate.findings(&inventory, &estate.ledger_if_readable().await, &occupancies)?;
        self.format
            .print(&view::json::document(&estate, inventory.is_complete(), &report), |medium| {
                view::findings::render(&report, medium)
            })?;
        Ok(Exit::of(false, report.findings.iter().any(|finding| finding.severity >= self.fail_on)))
    }
}
