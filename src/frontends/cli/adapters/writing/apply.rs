use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::engine::apply::{Applier, Report, remember};
use crate::engine::{Planning, require_any_read};
use crate::frontends::cli::console::{self, FormatArgs, TextOrJson};
use crate::frontends::cli::context::Session;
use crate::frontends::cli::plan::Selection;
use crate::frontends::cli::{Context, Exit, show, signals};
use crate::ledger::back_off;
use crate::plan::Plan;
use crate::support::error::{Error, Result};
use crate::support::text;
use crate::view::{self, json};

const MAX_REPLANS: u32 = 100;
/// A guess at how long one try takes, until one has been timed.
const FIRST_TRY: Duration = Duration::from_millis(250);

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
    /// After losing a race for the ledger, plan again and apply that
    #[arg(long, requires = "auto_approve", conflicts_with = "file")]
    replan: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let Session { engine, adapters } = context.session()?;
        let must_ask = self.file.is_none() && !self.auto_approve;
        if must_ask && !io::stdin().is_terminal() {
            let hint =
                "pass --auto-approve, or apply a plan that `subnetctl plan --out FILE` saved";
            return Err(Error::hinted("there is no terminal on which to ask for approval", hint));
        }
        let (plan, planning) = match &self.file {
            Some(path) => {
                (Plan::try_from(show::load(path)?).map_err(|it| Error::Stale(vec![it]))?, None)
            }
            None => {
                let planning = engine.planning(&self.selection.options()).await?;
                require_any_read(&planning.plan.targets)?;
                self.show(&planning.plan)?;
                (planning.plan.clone(), self.replan.then_some(planning))
            }
        };
        if must_ask && !plan.actions.is_empty() {
            ask()?;
        }
        if engine.sandbox {
            engine.state.create()?;
        }
        let interrupt = signals::on_interrupt(
            "Interrupted: the writes under way will finish, and no other will start.",
        );
        let (ledger, writers) = (&adapters.ledger, &adapters.writers);
        let applier = Applier { engine: &engine, ledger, writers, interrupt };
        let (plan, mut report) = match (applier.apply(&plan, None).await, planning) {
            (Err(Error::Stale(reasons)), Some(planning)) => {
                self.try_again(&applier, planning, reasons).await?
            }
            (result, _) => (plan, result?),
        };
        report.errors.extend(remember(&engine, &report.results).err().map(|it| it.to_string()));
        let document = json::document(&engine, plan.complete, view::apply::Body::new(&report));
        self.format
            .print(&document, |medium| view::apply::render(&report, plan.blocked.len(), medium))?;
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

    /// Plans, shows and applies until a plan is not stale.
    async fn try_again(
        &self,
        applier: &Applier<'_>,
        mut planning: Planning,
        mut reasons: Vec<String>,
    ) -> Result<(Plan, Report)> {
        let mut last_try = FIRST_TRY;
        for losses in 1..=MAX_REPLANS {
            console::note(&format!("Planning again, since {}.", text::some_of(&reasons)));
            let pause = tokio::time::sleep(back_off(losses, last_try));
            if applier.interrupt.run_until_cancelled(pause).await.is_none() {
                return Err(Error::new("interrupted before anything was written"));
            }
            let started = Instant::now();
            planning = applier.engine.replan(planning, &self.selection.options()).await?;
            self.show(&planning.plan)?;
            match applier.apply(&planning.plan, Some(&planning.discovered)).await {
                Err(Error::Stale(again)) => reasons = again,
                result => return Ok((planning.plan, result?)),
            }
            last_try = started.elapsed();
        }
        Err(Error::Stale(reasons))
    }
}

fn ask() -> Result<()> {
    console::tell("Apply this plan? Only `yes` goes ahead: ");
    let mut answer = String::new();
    let is_yes = io::stdin().read_line(&mut answer).is_ok() && answer.trim() == "yes";
    console::tell("\n");
    is_yes.then_some(()).ok_or_else(|| Error::new("cancelled, and nothing was written"))
}
