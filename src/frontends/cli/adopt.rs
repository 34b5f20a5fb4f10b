use clap::ValueEnum;

use super::console;
use super::inventory::FilterArgs;
use super::{Exit, Invocation};
use crate::inventory::Filter;
use crate::support::error::Result;
use crate::view;

/// Print claims for existing networks and their subnets
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl adopt prod >> subnetctl.toml
  subnetctl adopt --all --no-defaults --env prod >> subnetctl.toml
  subnetctl adopt vpc-0aa11bb2cc33dd44e --format moved > moved.tf")]
pub struct Args {
    /// A network's id or name, unless --all is given
    #[arg(value_name = "NETWORK", required_unless_present = "all")]
    #[arg(conflicts_with_all = ["all", "FilterArgs"])]
    reference: Option<String>,
    /// Every network that the filters match
    #[arg(long)]
    all: bool,
    /// The claims for the scope file, or only Terraform's `moved` blocks
    #[arg(long, value_enum, default_value = "toml")]
    format: Format,
    #[command(flatten)]
    filter: FilterArgs,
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
        let filter = Filter::from(&self.filter);
        let proposals = match &self.reference {
            Some(reference) => engine.adopt(&snapshot, reference)?,
            None => engine.adopt_all(&snapshot, &filter)?,
        };
        console::warn_each(filter.misses(&snapshot.inventory, Vec::new));
        if proposals.networks.is_empty() {
            console::warn("no network was chosen, so there is nothing to adopt");
        }
        match self.format {
            Format::Toml => {
                if engine.scope.name.is_none() {
                    console::warn(
                        "a scope with claims needs a `name`; add one at the top of the scope file",
                    );
                }
                console::print(&view::adopt::toml(&proposals))?;
            }
            Format::Moved => {
                let moves = proposals.networks.iter().flat_map(|(_, adoption)| &adoption.moves);
                let moves = view::adopt::moved(moves);
                if moves.is_empty() {
                    console::warn(
                        "nothing is known that Terraform must move; if a state has this network, \
                         name it in [[terraform]]",
                    );
                }
                console::print(&moves)?;
            }
        }
        Ok(Exit::of(!snapshot.is_complete(), false))
    }
}
