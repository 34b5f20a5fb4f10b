//! What the dashboard is drawn from.

use crate::analysis::findings::Report;
use crate::engine::Engine;
use crate::inventory::Inventory;
use crate::plan::Plan;
use crate::space::Space;
use crate::space::map::Map;
use crate::storage::{KnownCreators, UsageHistory};

/// An error says why that part is not known.
#[derive(Clone, Copy)]
pub struct DashboardInputs<'a> {
    pub engine: &'a Engine,
    pub inventory: &'a Inventory,
    pub space: &'a Space<'a>,
    pub plan: Result<&'a Plan, &'a String>,
    pub findings: Result<&'a Report, &'a String>,
    /// As they are before the plan. Empty without the ledger.
    pub maps: &'a [Map],
    pub history: &'a UsageHistory,
    pub creators: &'a KnownCreators,
}
