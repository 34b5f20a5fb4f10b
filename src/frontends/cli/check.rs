use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::console::{self, FormatArgs};
use super::inventory::FilterArgs;
use super::{Exit, Invocation};
use crate::analysis::findings::{Digest, Occupancies, Severity};
use crate::engine::require_any_read;
use crate::formats::terraform::plan::Plans;
use crate::inventory::Filter;
use crate::scope::RULES;
use crate::support::error::{Error, Result};
use crate::support::text;
use crate::view;

/// Report missing owners, full subnets, overlaps and drift
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl check
  subnetctl check --all --rule missing_tags
  subnetctl check --deep --fail-on error --format markdown
  subnetctl check --rule subnet_full --rule subnet_nearly_full --owner team-payments
  subnetctl check --terraform-plan tfplan.json --format github
  subnetctl check --connect acquired tgw-0a1b2c3d4e5f60718")]
pub struct Args {
    /// Exit 2 on a finding of this severity or worse
    #[arg(long, value_enum, default_value = "warning", value_name = "SEVERITY")]
    fail_on: Severity,
    /// Only this rule, and reads that failed. Can be repeated
    #[arg(long, value_name = "RULE", value_parser = PossibleValuesParser::new(RULES.iter().copied()))]
    rule: Vec<String>,
    /// List every finding. Without it, text and Markdown keep to 100 lines
    #[arg(long)]
    all: bool,
    /// List what would collide if two networks, transit gateways, hubs or externals were joined
    #[arg(long, num_args = 2, value_names = ["A", "B"], action = clap::ArgAction::Set)]
    #[arg(conflicts_with_all = ["fail_on", "rule", "all", "deep"])]
    connect: Vec<String>,
    /// Also read which addresses each AWS subnet uses, at two calls a subnet
    #[arg(long)]
    deep: bool,
    /// Read no cloud, and go by what was last read
    #[arg(long, conflicts_with = "deep")]
    cached: bool,
    /// Judge only what this plan from `tofu show -json` would do. Can be repeated, or a directory
    #[arg(long, value_name = "PATH", conflicts_with_all = ["deep", "rule", "connect"])]
    terraform_plan: Vec<PathBuf>,
    #[command(flatten)]
    format: FormatArgs<Format>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Github,
}

impl From<Format> for console::Format {
    fn from(format: Format) -> Self {
        match format {
            Format::Text | Format::Github => Self::Text,
            Format::Json => Self::Json,
            Format::Markdown => Self::Markdown,
        }
    }
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let filter = Filter::from(&self.filter);
        if filter != Filter::default()
            && (!self.connect.is_empty() || !self.terraform_plan.is_empty())
        {
            let cause = "this counts all that could collide, so it takes no filter";
            return Err(Error::hinted(cause, "leave the filter out"));
        }
        let is_for_github = self.format.format == Format::Github;
        if is_for_github && !self.connect.is_empty() {
            return Err(Error::hinted("--connect has no annotations", "use --format markdown"));
        }
        let plans = Some(Plans::read(&self.terraform_plan)?).filter(|plans| plans.count > 0);
        if let Some(plans) = plans.as_ref().filter(|plans| !plans.skipped.is_empty()) {
            let files = text::some_of(plans.skipped.iter().map(|path| path.display()));
            console::warn_each([format!("left out, as no Terraform plan: {files}")]);
        }
        let engine = invocation.engine()?;
        // Whatever the filter, since what it leaves out can overlap what it keeps.
        let snapshot = match plans {
            Some(_) => engine.snapshot(self.cached).await?,
            None => engine.snapshot_with(engine.ledger.load().await, self.cached).await?,
        };
        let inventory = &snapshot.inventory;
        require_any_read(&inventory.targets)?;
        console::warn_each(&inventory.notes);
        if let [first, second] = &self.connect[..] {
            let answer = engine.connect(&snapshot, [first, second]).await?;
            let (is_certain, collides) = (answer.unknown.is_empty(), !answer.collisions.is_empty());
            let document = view::json::document(&engine, is_certain, &answer);
            self.format
                .print(&document, |medium| view::connect::render(&answer, inventory, medium))?;
            // A collision settles the question, whatever else is unknown.
            return Ok(Exit::of(!is_certain && !collides, collides));
        }
        let report = match &plans {
            Some(plans) => engine.gate(&snapshot, plans).await?,
            None => {
                filter.check_accounts(inventory).map_err(Error::new)?;
                let targets =
                    || inventory.targets.iter().map(|state| state.target.clone()).collect();
                console::warn_each(filter.misses(inventory, targets));
                let occupancies = if self.deep {
                    engine.occupancies(&snapshot).await
                } else {
                    Occupancies::new()
                };
                let mut report = engine.findings(&snapshot, &occupancies)?;
                report.narrow(&self.rule, &filter, inventory);
                report
            }
        };
        let document = view::json::document(&engine, snapshot.is_complete(), &report);
        // What fails the command is never set aside.
        let lists_defaults = self.all || is_for_github || self.fail_on == Severity::Info;
        let digest = || Digest::new(&report, inventory, lists_defaults);
        if is_for_github {
            console::print(&view::findings::annotations(&digest()))?;
        } else {
            self.format
                .print(&document, |medium| view::findings::render(&digest(), self.all, medium))?;
        }
        Ok(Exit::of(false, report.findings.iter().any(|finding| finding.severity >= self.fail_on)))
    }
}
