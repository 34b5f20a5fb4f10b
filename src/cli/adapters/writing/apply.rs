use std::io::{self, IsTerminal};
use std::path::PathBuf;

use crate::apply::{Applier, remember};
use crate::cli::console::{self, FormatArgs, TextOrJson};
use crate::cli::context::Session;
use crate::cli::plan::Selection;
use crate::cli::{Context, Exit, show, signals};
use crate::error::{Error, Result};
use crate::estate::require_any_read;
use crate::plan::Plan;
use crate::view::{self, json};

/// Create subnets, reserve ranges and write tags
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl apply
  subnetctl apply plan.json
  subnetctl apply --auto-approve --target claims.payments")]
pub struct Args {
    /// A saved plan, which is applied without asking
    #[arg(conflicts_with_all = ["target", "allow_release"])]
    file: Option<PathBuf>,
    /// Do not ask
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let Session { estate, adapters } = context.session()?;
        let must_ask = self.file.is_none() && !self.auto_approve;
        if must_ask && !io::stdin().is_terminal() {
            let hint =
                "pass --auto-approve, or apply a plan that `subnetctl plan --out FILE` saved";
            return Err(Error::hinted("there is no terminal on which to ask for approval", hint));
        }
        let plan = match &self.file {
            Some(path) => Plan::try_from(show::load(path)?).map_err(|it| Error::Stale(vec![it]))?,
            None => {
                let plan = estate.plan(&self.selection.options()).await?;
                require_any_read(&plan.targets)?;
                let shown = view::plan::render(&plan, console::terminal()) + "\n";
                // Whoever is asked must see the plan, wherever the output goes.
                if self.format.is_json() || (must_ask && !io::stdout().is_terminal()) {
                    console::tell(&shown);
                } else {
                    console::print(&shown)?;
                }
                plan
            }
        };
        if must_ask && !plan.actions.is_empty() {
            ask()?;
        }
        if estate.sandbox {
            estate.state.create()?;
        }
        let interrupt = signals::on_interrupt(
            "Interrupted: the writes under way will finish, and no other will start.",
        );
        let (ledger, writers) = (&adapters.ledger, &adapters.writers);
        let mut report =
            Applier { estate: &estate, ledger, writers, interrupt }.apply(&plan).await?;
        report.errors.extend(remember(&estate, &report.results).err().map(|it| it.to_string()));
        let document = json::document(&estate, plan.complete, view::apply::Body::new(&report));
        self.format
            .print(&document, |medium| view::apply::render(&report, plan.blocked.len(), medium))?;
        report.errors.iter().for_each(|error| console::error(&Error::new(error)));
        Ok(if report.succeeded() {
            Exit::of(!plan.blocked.is_empty(), false)
        } else {
            Exit::Failed
        })
    }
}

fn ask() -> Result<()> {
    console::tell("Apply this plan? Only `yes` goes ahead: ");
    let mut answer = String::new();
    let is_yes = io::stdin().read_line(&mut answer).is_ok() && answer.trim() == "yes";
    console::tell("\n");
    is_yes.then_some(()).ok_or_else(|| Error::new("cancelled, and nothing was written"))
}
