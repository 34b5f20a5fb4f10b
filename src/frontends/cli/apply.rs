use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::console::{self, FormatArgs, TextOrJson};
use super::plan::Selection;
use super::{Exit, Invocation, show, signals};
use crate::engine::apply::saved_plan;
use crate::engine::{Seen, require_any_read};
use crate::plan::Plan;
use crate::support::error::{Error, Result};
use crate::support::text;
use crate::view::{self, json};

/// Create subnets, reserve ranges and write tags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl apply
  subnetctl apply plan.json
  subnetctl apply --auto-approve --target claims.payments
  subnetctl apply --auto-approve --replan")]
pub struct Args {
    /// A saved plan, which is applied without asking
    #[arg(conflicts_with_all = ["target", "allow_release"])]
    file: Option<PathBuf>,
    /// Do not ask
    #[arg(long)]
    auto_approve: bool,
    /// If the plan has gone stale, read the clouds again and apply a new one
    #[arg(long, requires = "auto_approve", conflicts_with = "file")]
    replan: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (mut applier, options) = (invocation.applier()?, self.selection.options());
        let must_ask = self.file.is_none() && !self.auto_approve;
        if must_ask {
            console::require_terminal(
                "pass --auto-approve, or apply a plan that `subnetctl plan --out FILE` saved",
            )?;
        }
        let (plan, mut seen) = match &self.file {
            Some(path) => (saved_plan(show::load(path)?)?, None),
            None => {
                let (plan, seen) = applier.engine.plan_to_apply(&options).await?;
                console::warn_each(seen.notes());
                require_any_read(&plan.targets)?;
                self.show(&plan)?;
                (plan, Some(seen))
            }
        };
        if must_ask && !plan.actions.is_empty() {
            applier.check_ledger_lasts(&plan)?;
            console::ask("Apply this plan?")?;
            seen.iter_mut().for_each(Seen::outdate);
        }
        applier.interrupt = signals::on_interrupt(
            "Interrupted: the writes under way will finish, and no other will start.",
        );
        let (plan, report) = if self.replan {
            let show = |reasons: &[String], plan: &Plan| {
                console::note(&format!("Planning again, since {}.", text::some_of(reasons)));
                self.show(plan)
            };
            applier.apply_or_replan(plan, seen, &options, show).await?
        } else {
            let report = applier.apply(&plan, seen).await?;
            (plan, report)
        };
        let document =
            json::document(&applier.engine, plan.complete, view::apply::Body::new(&report));
        self.format
            .print(&document, |medium| view::apply::render(&report, plan.blocked.len(), medium))?;
        console::warn_each(&report.warnings);
        report.errors.iter().for_each(|error| console::error(&Error::new(error)));
        Ok(if report.succeeded() {
            Exit::of(!plan.blocked.is_empty(), false)
        } else {
            Exit::Failed
        })
    }

    fn show(&self, plan: &Plan) -> Result<()> {
        let shown = view::plan::render(plan, console::terminal()) + "\n";
        // Whoever is asked must see the plan, wherever the output goes.
        if self.format.is_json() || (!self.auto_approve && !io::stdout().is_terminal()) {
            console::tell(&shown);
            return Ok(());
        }
        console::print(&shown)
    }
}
