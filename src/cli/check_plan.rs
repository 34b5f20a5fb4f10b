//! `check --terraform-plan`.

use std::path::Path;

use super::console::{self, Format, FormatArgs};
use super::{Context, Exit};
use crate::error::Result;
use crate::estate::require_any_read;
use crate::findings::{self, Inputs, Occupancies, Severity};
use crate::inventory::discovery::Part;
use crate::store::UsageHistory;
use crate::{terraform, view};

pub async fn run(
    context: &Context,
    plan: &Path,
    cached: bool,
    fail_on: Severity,
    format: &FormatArgs<Format>,
) -> Result<Exit> {
    let (changes, estate) = (terraform::plan::read(plan)?, context.estate()?);
    // A gate that saw no account or no reservation would let everything pass.
    estate.require_accounts()?;
    let ledger = estate.ledger.load().await?;
    let discovered = estate.read_or_recall(&Part::everything(), cached).await?;
    let inventory = estate.with_routes(discovered).await.inventory;
    require_any_read(&inventory.targets)?;
    inventory.notes.iter().for_each(|note| console::warn(note));
    let (history, occupancies) = (UsageHistory::default(), Occupancies::new());
    let taken = estate.taken(&inventory, &ledger);
    let inputs = Inputs {
        scope: &estate.scope,
        inventory: &inventory,
        taken: &taken,
        ledger_failure: None,
        history: &history,
        occupancies: &occupancies,
        now: estate.clock.now(),
    };
    let report = findings::planned::check(inputs, &changes);
    format.print(&view::json::document(&estate, inventory.is_complete(), &report), |medium| {
        view::findings::render(&report, medium)
    })?;
    Ok(Exit::of(false, report.findings.iter().any(|finding| finding.severity >= fail_on)))
}
