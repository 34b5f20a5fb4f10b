use std::path::PathBuf;

use super::console::{self, Format, FormatArgs};
use super::{Context, Exit};
use crate::error::Result;
use crate::estate::require_any_read;
use crate::plan::{Options, PlanDocument};
use crate::scope::{Subject, resource_id};
use crate::view;

/// Show what apply would do
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl plan
  subnetctl plan --target claims.payments --out plan.json
  subnetctl plan --format markdown --detailed-exitcode")]
pub struct Args {
    /// Save the plan, for `apply FILE` and `show FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs<Format>,
    #[command(flatten)]
    selection: Selection,
    /// Exit 2 if the plan has actions
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(clap::Args)]
pub struct Selection {
    /// Plan only this: claims.NAME, imports.ID, leases or auto_import. Can be repeated
    #[arg(long, value_name = "SUBJECT")]
    target: Vec<String>,
    /// Release reservations that the scope file no longer has, or that it ends early
    #[arg(long)]
    allow_release: bool,
}

impl Selection {
    pub fn options(&self) -> Options {
        let subject = |target: &String| match Subject::from(target.clone()) {
            Subject::Import(id) => Subject::Import(resource_id(&id)),
            Subject::Other(name) => Subject::Claim(name),
            subject => subject,
        };
        Options {
            subjects: self.target.iter().map(subject).collect(),
            allow_release: self.allow_release,
        }
    }
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let estate = context.estate()?;
        self.out.iter().try_for_each(|out| context.check_output(&estate, out))?;
        let plan = estate.plan(&self.selection.options()).await?;
        let read = require_any_read(&plan.targets);
        let document = PlanDocument::from(&plan);
        if let (Some(path), Ok(())) = (&self.out, &read) {
            console::save(path, |out| console::write_json(out, &document))?;
        }
        if read.is_ok() || self.format.is_json() {
            self.format.print(&document, |medium| view::plan::render(&plan, medium))?;
        }
        read.map(|()| {
            Exit::of(!plan.blocked.is_empty(), self.detailed_exitcode && !plan.actions.is_empty())
        })
    }
}
