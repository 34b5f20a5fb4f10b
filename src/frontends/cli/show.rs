use std::path::{Path, PathBuf};

use super::Exit;
use super::console::{self, Format, FormatArgs};
use crate::plan::{Plan, PlanDocument};
use crate::storage::versioned::{self, Unreadable};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::view;

const MAX_PLAN_MIB: u64 = 512;

/// Show a saved plan
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl show plan.json --format markdown")]
pub struct Args {
    /// A file from `plan --out`
    file: PathBuf,
    #[command(flatten)]
    format: FormatArgs<Format>,
}

pub fn load(path: &Path) -> Result<PlanDocument> {
    let text = files::read_text(path, MAX_PLAN_MIB)?;
    versioned::parse(&text).map_err(|unreadable| match unreadable {
        Unreadable::Newer(version) => versioned::too_new(path.display(), version),
        Unreadable::Damaged(cause) => Error::hinted(
            format!("{} is not a saved plan: {cause}", path.display()),
            "make one with `subnetctl plan --out FILE`",
        ),
    })
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let document = load(&self.file)?;
        let plan = Plan::try_from(document.clone()).map_err(|cause| {
            Error::hinted(format!("{} was edited: {cause}", self.file.display()), "plan again")
        })?;
        if plan.sandbox {
            console::note(view::SANDBOX);
        }
        self.format.print(&document, |medium| view::plan::render(&plan, medium))?;
        Ok(Exit::Done)
    }
}
