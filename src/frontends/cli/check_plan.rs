//! `check --terraform-plan`.

use std::path::Path;

use super::console::{self, Format, FormatArgs};
use super::{Context, Exit};
use crate::analysis::findings::{self, Inputs, Occupancies, Severity};
use crate::engine::require_any_read;
use crate::formats::terraform;
use crate::inventory::discovery::Part;
use crate::storage::UsageHistory;
use crate::support::error::Result;
use crate::view;

pub async fn run(
    context: &Context,
    plan: &Path,
    cached: bool,
    fail_on: Severity,
    format: &FormatArgs<Format>,
) -> Result<Exit> {
    let (changes, engine) = (terraform::plan::read(plan)?, context.engine()?);
    // A gate that saw no account or no reservation would let everything pass.
    engine.require_accounts()?;
    let ledger = engine.ledger.load().await?;
    let discovered = engine.read_or_recall(&Part::everything(), cached).await?;
    let inventory = engine.with_routes(discovered).await.inventory;
    require_any_read(&inventory.targets)?;
    inventory.notes.iter().for_each(|note| console::warn(note));
    let (history, occupancies) = (UsageHistory::default(), Occupancies::new());
    let taken = engine.taken(&inventory, &ledger);
    let inputs = Inputs {
        scope: &engine.scope,
        inventory: &inventory,
        taken: &taken,
        ledger_failure: None,
        history: &history,
        occupancies: &occupancies,
        now: engine.clock.now(),
    };
    let report = findings::planned::check(inputs, &changes);
    format.print(&view::json::document(&engine, inventory.is_complete(), &report), |medium| {
        view::findings::render(&report, medium)
    })?;
    Ok(Exit::of(false, report.findings.iter().any(|finding| finding.severity >= fail_on)))
}
