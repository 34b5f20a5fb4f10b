use std::collections::BTreeSet;
use std::path::Path;

use clap::ValueEnum;
use glob::Pattern;

use super::adapters::Reach;
use super::console::{self, FormatArgs};
use super::{Context, Exit};
use crate::engine::Engine;
use crate::inventory::Inventory;
use crate::ledger::{Entry, Ledger};
use crate::plan::holdings;
use crate::scope::{Claim, LedgerLocation, Scope, Subject};
use crate::support::error::{Error, Result};
use crate::support::text;
use crate::view;
use crate::view::json;
use crate::view::ledger::Row;

/// Show the ranges, tags and subnets that each claim was given
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl output payments --json
  subnetctl output shop 'shop-*' --format tfvars > subnetctl.auto.tfvars.json
  subnetctl output --ledger s3://acme-net/ledger.json --scope acme shop")]
pub struct Args {
    /// Only these claims, by name or by glob
    #[arg(value_name = "CLAIM")]
    claims: Vec<String>,
    /// Read this ledger, and no scope file
    #[arg(long, value_name = "URL", requires = "scope")]
    ledger: Option<String>,
    /// The scope's name in that ledger
    #[arg(long, value_name = "NAME", requires = "ledger")]
    scope: Option<String>,
    #[command(flatten)]
    format: FormatArgs<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Tfvars,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let engine = match &self.ledger {
            Some(location) => {
                let mut scope = Scope::parse(&context.scope_path(), String::new())?;
                scope.ledger =
                    LedgerLocation::parse(location, Path::new("")).map_err(Error::new)?;
                scope.name.clone_from(&self.scope);
                context.open(scope, Reach::Usual)?.engine
            }
            None => context.engine()?,
        };
        let (scope, ledger) = (&engine.scope, engine.ledger.load().await?);
        let names = self.names(scope, &ledger)?;
        require_allocated(&engine, &ledger, &names)?;
        let entries = ledger.of_scope(scope.ledger_name());
        let entries: Vec<_> = entries.filter(|entry| names.contains(&*entry.key.claim)).collect();
        print(&engine, &entries, self.format.format).map(|()| Exit::Done)
    }

    /// The claims that are asked for. What has left the file but not the ledger is among them,
    /// since Terraform may still build on it.
    fn names<'a>(&self, scope: &'a Scope, ledger: &'a Ledger) -> Result<BTreeSet<&'a str>> {
        // A lease is its holder's to build, and so is given only to who asks for it as NAME/HOLDER.
        let asks_for_leases = self.claims.iter().any(|wanted| wanted.contains('/'));
        let recorded = ledger.of_scope(scope.ledger_name());
        let recorded = recorded
            .filter(|entry| entry.lease.is_none() || asks_for_leases)
            .map(|entry| &entry.key.claim);
        let known: BTreeSet<_> = recorded.chain(scope.claims.keys()).map(String::as_str).collect();
        if self.scope.is_some() && known.is_empty() {
            let scopes: BTreeSet<_> = ledger.entries().map(|entry| &entry.key.scope).collect();
            let cause = format!("the ledger has nothing of the scope {}", scope.ledger_name());
            let hint = match text::some_of(scopes) {
                none if none.is_empty() => "run `subnetctl apply` first".into(),
                scopes => format!("it has {scopes}"),
            };
            return Err(Error::hinted(cause, hint));
        }
        if self.claims.is_empty() {
            return Ok(known);
        }
        let mut names = BTreeSet::new();
        for wanted in self.claims.iter().map(|wanted| Subject::claim_name_in(wanted)) {
            let pattern = Pattern::new(wanted).map_err(|error| {
                Error::hinted(
                    format!("`{wanted}` is not a glob: {}", error.msg),
                    "write it like 'shop-*'",
                )
            })?;
            let matching: Vec<_> = known.iter().filter(|name| pattern.matches(name)).collect();
            if matching.is_empty() {
                let hint = text::did_you_mean(wanted, known.iter().copied());
                let hint = hint.unwrap_or("`subnetctl output` lists them".into());
                return Err(Error::hinted(format!("there is no claim {wanted}"), hint));
            }
            names.extend(matching);
        }
        Ok(names)
    }
}

pub fn print(engine: &Engine, entries: &[&Entry], format: Format) -> Result<()> {
    let rows: Vec<_> = entries.iter().map(|entry| Row::new(entry)).collect();
    match format {
        Format::Text => console::print(&view::ledger::render(&rows, &[], console::terminal())),
        Format::Json => {
            let items = Vec::from_iter(rows.iter().map(Row::item));
            console::print_json(&json::document(engine, true, json::list("allocations", items)))
        }
        Format::Tfvars => {
            console::print_json(&json::list("subnetctl", view::ledger::tfvars(entries)))
        }
    }
}

/// Fails unless the ledger has all that each of these claims asks for, beyond doubt.
fn require_allocated(engine: &Engine, ledger: &Ledger, names: &BTreeSet<&str>) -> Result<()> {
    let scope = &engine.scope;
    let claims = || names.iter().filter_map(|name| scope.claims.get(*name));
    let why = |key| format!("nothing is printed, because a {key} makes Terraform destroy a subnet");
    let waiting = claims().filter(|claim| {
        !claim.has_expired(engine.clock.now()) && !is_allocated(claim, scope, ledger)
    });
    let waiting = text::some_of(waiting.map(Claim::subject));
    if !waiting.is_empty() {
        let hint = format!("run `subnetctl apply` first; {}", why("missing key"));
        return Err(Error::hinted(format!("there is no allocation yet for {waiting}"), hint));
    }
    let holdings = holdings(scope, &Inventory::default(), ledger, false);
    for claim in claims() {
        if let Some(doubt) = holdings.get(&*claim.name).and_then(|holding| holding.doubt()) {
            return Err(Error::hinted(
                format!("{}: {}", claim.subject(), doubt.message),
                why("wrong range"),
            ));
        }
    }
    Ok(())
}

fn is_allocated(claim: &Claim, scope: &Scope, ledger: &Ledger) -> bool {
    let entries = ledger.of_claim(scope.ledger_name(), &claim.name);
    let Some(subnets) = claim.subnets() else { return !entries.is_empty() };
    let has_zone = |zone: &String| {
        entries.iter().any(|it| it.zone() == Some(zone) || it.key.zone_id.as_ref() == Some(zone))
    };
    let has_ranges = |entry: &&Entry| {
        subnets.secondary_ranges.keys().all(|name| entry.ranges.secondary_ranges.contains_key(name))
    };
    !entries.is_empty() && subnets.zones.iter().all(has_zone) && entries.iter().all(has_ranges)
}
