//! What the server shows, made once after each read.

use std::sync::Arc;

use axum::body::Bytes;
use serde::Serialize;

use crate::analysis::findings::Occupancies;
use crate::engine::Engine;
use crate::inventory::Filter;
use crate::plan::{Plan, PlanDocument};
use crate::space::{Snapshot, Space};
use crate::storage::KnownCreators;
use crate::support::error::Result;
use crate::support::hash;
use crate::view::dashboard::{Dashboard, DashboardInputs};
use crate::view::json::{self, InventoryBody, SpaceBody};

pub const FIRST_READ: &str = "the first read is under way";

pub struct Published {
    pub engine: Arc<Engine>,
    pub documents: Documents,
    /// In Prometheus's text format.
    pub gauges: Bytes,
}

/// JSON and its entity tag, or why there is none.
pub type Document = Result<(Bytes, String), String>;

/// The command line's documents, the address maps, and what the page shows.
pub struct Documents {
    pub inventory: Document,
    pub findings: Document,
    pub plan: Document,
    pub space: Document,
    pub dashboard: Document,
}

fn document(body: Result<impl Serialize, String>) -> Document {
    let bytes = serde_json::to_vec(&body?).map_err(|error| error.to_string())?;
    let tag = format!("\"{}\"", hash::digest(&bytes));
    Ok((bytes.into(), tag))
}

impl Documents {
    pub fn new(
        engine: &Engine,
        snapshot: &Snapshot,
        plan: &Result<Plan, String>,
        creators: &KnownCreators,
    ) -> Self {
        let (inventory, space) = (&snapshot.inventory, &Space::new(snapshot));
        let findings = engine.findings(snapshot, &Occupancies::new()).map_err(|it| it.to_string());
        let history = engine.history().unwrap_or_default();
        // Without the ledger, reserved space would be drawn as free.
        let maps = snapshot.ledger_failure.clone().map_or_else(|| Ok(space.maps()), Err);
        let dashboard = document(Ok(Dashboard::new(DashboardInputs {
            engine,
            inventory,
            space,
            plan: plan.as_ref(),
            findings: findings.as_ref(),
            maps: maps.as_deref().unwrap_or_default(),
            history: &history,
            creators,
        })));
        let space = maps.as_ref().map_err(String::clone).map(|maps| {
            let is_certain =
                space.company_gaps().is_empty() && maps.iter().all(|it| it.doubt.is_none());
            json::document(engine, is_certain, SpaceBody::new(maps, &history, creators))
        });
        let rows = InventoryBody::new(inventory, &Filter::default());
        let findings =
            findings.map(|report| json::document(engine, snapshot.is_complete(), report));
        Self {
            inventory: document(Ok(json::document(engine, inventory.is_complete(), rows))),
            findings: document(findings),
            plan: document(plan.as_ref().map(PlanDocument::from).map_err(String::clone)),
            space: document(space),
            dashboard,
        }
    }
}
