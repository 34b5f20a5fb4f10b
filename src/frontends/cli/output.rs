use std::path::Path;

use clap::ValueEnum;

use super::console::{self, FormatArgs};
use super::{Exit, Invocation};
use crate::engine::Engine;
use crate::ledger::Entry;
use crate::scope::{LedgerLocation, Scope};
use crate::support::error::Result;
use crate::view::ledger::Row;
use crate::view::{self, json};

/// Show the ranges, tags and subnets that each claim was given
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl output payments --json
  subnetctl output shop --format module > subnetctl.auto.tfvars.json
  subnetctl output --ledger s3://acme-net/ledger.json --scope acme shop")]
pub struct Args {
    /// Only these claims and all that is carved from them, by name or by glob
    #[arg(value_name = "CLAIM")]
    claims: Vec<String>,
    #[command(flatten)]
    scope: ScopeByName,
    #[command(flatten)]
    format: FormatArgs<Format>,
}

#[derive(clap::Args)]
pub struct ScopeByName {
    /// Use this ledger, and no scope file
    #[arg(long, value_name = "URL", requires = "scope")]
    ledger: Option<String>,
    /// The scope's name in that ledger
    #[arg(long, value_name = "NAME", requires = "ledger")]
    scope: Option<String>,
}

impl ScopeByName {
    pub fn or_file(&self, invocation: &Invocation) -> Result<Scope> {
        let Some((name, ledger)) = self.scope.as_ref().zip(self.ledger.as_ref()) else {
            return invocation.scope();
        };
        let directory = invocation.scope_path().with_file_name("");
        Ok(Scope {
            directory,
            ..Scope::named(name, LedgerLocation::parse(ledger, Path::new(""))?)?
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Tfvars,
    Module,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let engine = invocation.open(self.scope.or_file(invocation)?)?;
        let output = engine.output(&self.claims).await?;
        console::warn_each(&output.warnings);
        print(&engine, &output.entries, self.format.format).map(|()| Exit::Done)
    }
}

pub fn print(engine: &Engine, entries: &[Entry], format: Format) -> Result<()> {
    let rows: Vec<_> = entries.iter().map(Row::new).collect();
    match format {
        Format::Text => console::print(&view::ledger::render(&rows, &[], console::terminal())),
        Format::Json => {
            console::print_json(&json::document(engine, true, json::list("allocations", rows)))
        }
        Format::Tfvars => {
            console::print_json(&json::list("subnetctl", view::ledger::tfvars(entries)))
        }
        Format::Module => {
            let (layouts, warnings) = engine.layouts(entries)?;
            console::warn_each(&warnings);
            console::print_json(&json::list("subnetctl_networks", view::module::networks(&layouts)))
        }
    }
}
