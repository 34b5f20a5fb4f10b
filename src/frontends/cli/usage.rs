use super::console::{self, FormatArgs, TextOrJson};
use super::{Exit, Invocation};
use crate::analysis::usage::DeepLookup;
use crate::engine::{Discovered, Engine};
use crate::inventory::discovery::Part;
use crate::inventory::matches::Query;
use crate::support::error::{Error, Result};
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
        usage.failures.iter().for_each(|failure| console::warn(failure));
        let complete = usage.failures.is_empty();
        let document = view::json::document(&engine, complete, &usage);
        self.format.print(&document, |medium| view::usage::render(&usage, medium))?;
        Ok(Exit::of(!complete, false))
    }
}

/// For `lookup --deep`: the interfaces that have these addresses.
pub async fn locate<'a>(
    engine: &Engine,
    discovered: &Discovered,
    queries: impl IntoIterator<Item = &'a Query>,
) -> Result<DeepLookup> {
    let mut ranges = Vec::new();
    for query in queries {
        match query {
            Query::Range(range) => ranges.push(*range),
            Query::Name(name) => {
                return Err(Error::hinted(
                    format!("--deep needs an address or a range, and {name} is neither"),
                    "`subnetctl usage` shows what is in a subnet or network",
                ));
            }
        }
    }
    let located = engine.locate(discovered, &ranges).await;
    located.failures.iter().for_each(|failure| console::warn(failure));
    Ok(located)
}
