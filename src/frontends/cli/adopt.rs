use clap::ValueEnum;

use super::console;
use super::{Exit, Invocation};
use crate::support::error::Result;
use crate::view;

/// Print claims for an existing network and its subnets
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl adopt prod >> subnetctl.toml
  subnetctl adopt vpc-0aa11bb2cc33dd44e --format moved > moved.tf")]
pub struct Args {
    /// A network's id or name
    network: String,
    /// The claims for the scope file, or only Terraform's `moved` blocks
    #[arg(long, value_enum, default_value = "toml")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Toml,
    Moved,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let engine = invocation.engine()?;
        let snapshot = engine.inventory_with_ledger(false).await?;
        console::account_for(&snapshot.inventory)?;
        let (network, adoption) = engine.adopt(&snapshot, &self.network)?;
        match self.format {
            Format::Toml => {
                if engine.scope.name.is_none() {
                    console::warn(
                        "a scope with claims needs a `name`; add one at the top of the scope file",
                    );
                }
                console::print(&view::adopt::toml(network, &adoption))?;
            }
            Format::Moved => {
                if adoption.moves.is_empty() {
                    console::warn(
                        "nothing is known that Terraform must move; if a state has this network, \
                         name it in [[terraform]]",
                    );
                }
                console::print(&view::adopt::moved(&adoption.moves))?;
            }
        }
        Ok(Exit::of(!snapshot.is_complete(), false))
    }
}
