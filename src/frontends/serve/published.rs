//! What the server shows, made once after each read.

use std::sync::Arc;

use axum::body::Bytes;
use serde::Serialize;

use crate::analysis::findings::Occupancies;
use crate::engine::Engine;
use crate::inventory::{Filter, Inventory};
use crate::ledger::Ledger;
use crate::plan::{Plan, PlanDocument};
use crate::storage::KnownCreators;
use crate::support::error::Result;
use crate::support::hash;
use crate::view::dashboard::{Dashboard, Inputs};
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
        inventory: &Inventory,
        ledger: &Result<Ledger, String>,
        plan: &Result<Plan, String>,
        creators: &KnownCreators,
    ) -> Self {
        let complete = inventory.is_complete();
        let findings = engine
            .findings(inventory, ledger.as_ref(), &Occupancies::new())
            .map_err(|error| error.to_string());
        let history = engine.history().unwrap_or_default();
        let maps = ledger.as_ref().map(|ledger| engine.maps(inventory, ledger));
        let dashboard = document(Ok(Dashboard::new(Inputs {
            engine,
            inventory,
            ledger: ledger.as_ref(),
            plan: plan.as_ref(),
            findings: findings.as_ref(),
            maps: maps.as_deref().unwrap_or_default(),
            history: &history,
            creators,
        })));
        // Without the ledger, reserved space would be drawn as free.
        let space = maps.map(|maps| SpaceBody::new(maps, &history, creators));
        Self {
            inventory: document(Ok(json::document(
                engine,
                complete,
                InventoryBody::new(inventory, &Filter::default()),
            ))),
            findings: document(
                findings.map(|report| json::document(engine, complete && ledger.is_ok(), report)),
            ),
            plan: document(plan.as_ref().map(PlanDocument::from).map_err(String::clone)),
            space: document(
                space.map(|body| json::document(engine, complete, body)).map_err(String::clone),
            ),
            dashboard,
        }
    }
}
