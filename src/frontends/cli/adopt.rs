use clap::ValueEnum;

use super::console;
use super::{Context, Exit};
use crate::inventory::discovery::Part;
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::plan::adopt::adopt;
use crate::scope::resource_id;
use crate::support::error::{Error, Result};
use crate::support::text;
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
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let engine = context.engine()?;
        let ledger = engine.ledger.load().await?;
        let inventory = engine.inventory(&Part::everything(), false).await?;
        console::account_for(&inventory)?;
        let network = find_network(&inventory, &self.network)?;
        let adoption = adopt(&engine.scope, &inventory, &ledger, network, engine.clock.now());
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
        Ok(Exit::of(!inventory.is_complete(), false))
    }
}

/// The one network that goes by this id or name, if its own account was read just now.
fn find_network<'a>(inventory: &'a Inventory, reference: &str) -> Result<&'a NetworkRow> {
    let id = resource_id(reference);
    let named: Vec<_> =
        inventory.networks.iter().filter(|row| Resource::Network(row).goes_by(&id)).collect();
    match named[..] {
        [only] if inventory.target(&only.target()).is_some_and(|state| state.is_ok()) => Ok(only),
        [only] => Err(Error::hinted(
            format!("{} is in {}, which was not read", only.id, only.target()),
            "add that to the scope, or see what `subnetctl doctor` says of it",
        )),
        [] => {
            let names = inventory.networks.iter().filter_map(|network| network.name.as_deref());
            let hint = text::did_you_mean(reference, names)
                .unwrap_or_else(|| "`subnetctl inventory --networks` lists the networks".into());
            Err(Error::hinted(format!("there is no network {reference}"), hint))
        }
        _ => Err(Error::hinted(
            format!(
                "{reference} could mean {}",
                text::some_of(named.iter().map(|row| inventory.describe(Resource::Network(row))))
            ),
            "name one of those",
        )),
    }
}
