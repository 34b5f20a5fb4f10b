use super::console::{self, FormatArgs, TextOrJson};
use super::{Exit, Invocation};
use crate::inventory::discovery::Part;
use crate::support::error::Result;
use crate::view;

/// Show what uses the addresses of a subnet or network
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl usage checkout-a
  subnetctl usage vpc-0aa11bb2cc33dd44e --json")]
pub struct Args {
    /// The id or name of a subnet or network
    #[arg(value_name = "SUBNET|NETWORK")]
    name: String,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let engine = invocation.engine()?;
        let discovered = engine.read(&Part::everything()).await?;
        console::account_for(&discovered.inventory)?;
        let usage = engine.usage(&discovered, &self.name).await?;
        console::warn_each(&usage.failures);
        let complete = usage.failures.is_empty();
        let document = view::json::document(&engine, complete, &usage);
        self.format.print(&document, |medium| {
            view::usage::render(&usage, &discovered.inventory, medium)
        })?;
        Ok(Exit::of(!complete, false))
    }
}
