use std::path::{Path, PathBuf};

use super::console::{self, Format, FormatArgs};
use super::{Exit, Invocation};
use crate::analysis::findings::weakening::{Listed, weakenings};
use crate::engine::{Planning, require_any_read};
use crate::formats::sheets;
use crate::plan::{Notice, Options, PlanDocument};
use crate::scope::{Base, Scope, Subject, resource_id};
use crate::support::error::Result;
use crate::view;

/// Show what apply would do
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl plan
  subnetctl plan --target claims.payments --out plan.json
  subnetctl plan --format markdown --detailed-exitcode
  subnetctl plan --base ../main/subnetctl.toml")]
pub struct Args {
    /// Save the plan, for `apply FILE` and `show FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Warn of all that makes the scope less safe than this earlier version of its file
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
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
    /// Plan only this: a claim or a glob, with all that is carved from it, or imports.ID, leases or auto_import. Can be repeated
    #[arg(long, value_name = "SUBJECT")]
    target: Vec<String>,
    /// Let reservations go that the scope file drops, ends early, moves or takes from Terraform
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
            ..Options::default()
        }
    }
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let engine = invocation.engine()?;
        self.out.iter().try_for_each(|out| invocation.check_output(&engine, out))?;
        let weakened = match &self.base {
            Some(base) => weakened_since(base, &engine.scope)?,
            None => Vec::new(),
        };
        let Planning { mut plan, snapshot, .. } = engine.plan(&self.selection.options()).await?;
        console::warn_each(&snapshot.inventory.notes);
        plan.warnings.splice(..0, weakened);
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

fn weakened_since(base: &Path, scope: &Scope) -> Result<Vec<Notice>> {
    let base = Base::load(base)?;
    let mut listed = Listed::new();
    for version in base.scope.iter().chain([scope]) {
        for file in version.externals.iter().filter_map(|external| external.file.as_ref()) {
            match sheets::read_ranges(file, &version.directory) {
                Ok(ranges) => {
                    listed.insert(file.clone(), ranges.iter().map(|range| range.cidr).collect());
                }
                Err(error) => console::warn(&format!("a file's ranges are not compared: {error}")),
            }
        }
    }
    Ok(weakenings(&base, scope, &listed))
}
