//! What the server shows, made once after each read.

use std::sync::Arc;

use axum::body::Bytes;
use serde::Serialize;

use crate::error::Result;
use crate::estate::Estate;
use crate::findings::Occupancies;
use crate::hash;
use crate::inventory::{Filter, Inventory};
use crate::ledger::Ledger;
use crate::plan::{Plan, PlanDocument};
use crate::store::KnownCreators;
use crate::view::json::{self, InventoryBody, SpaceBody};

pub const FIRST_READ: &str = "the first read is under way";

pub struct Published {
    pub estate: Arc<Estate>,
    pub documents: Documents,
    /// In Prometheus's text format.
    pub gauges: Bytes,
}

/// JSON and its entity tag, or why there is none.
pub type Document = Result<(Bytes, String), String>;

/// The command line's documents, and the address maps.
pub struct Documents {
    pub inventory: Document,
    pub findings: Document,
    pub plan: Document,
    pub space: Document,
}

fn document(body: Result<impl Serialize, String>) -> Document {
    let bytes = serde_json::to_vec(&body?).map_err(|error| error.to_string())?;
    let tag = format!("\"{}\"", hash::digest(&bytes));
    Ok((bytes.into(), tag))
}

impl Documents {
    pub fn new(
        estate: &Estate,
        inventory: &Inventory,
        ledger: &Result<Ledger, String>,
        plan: &Result<Plan, String>,
        creators: &KnownCreators,
    ) -> Self {
        let complete = inventory.is_complete();
        let findings = estate
            .findings(inventory, ledger.as_ref().unwrap_or(&Ledger::default()), &Occupancies::new())
            .map_err(|error| error.to_string());
        let history = estate.history().unwrap_or_default();
        // Without the ledger, reserved space would be drawn as free.
        let space = ledger
            .as_ref()
            .map(|ledger| SpaceBody::new(estate.maps(inventory, ledger), &history, creators));
        Self {
            inventory: document(Ok(json::document(
                estate,
                complete,
                InventoryBody::new(inventory, &Filter::default()),
            ))),
            findings: document(findings.map(|report| json::document(estate, complete, report))),
            plan: document(plan.as_ref().map(PlanDocument::from).map_err(String::clone)),
            space: document(
                space.map(|body| json::document(estate, complete, body)).map_err(String::clone),
            ),
        }
    }

    /// All four as one JSON object, for a page that is read offline.
    pub fn bundle(&self) -> String {
        let named = [
            ("inventory", &self.inventory),
            ("findings", &self.findings),
            ("plan", &self.plan),
            ("space", &self.space),
        ];
        let field = |(name, document): (&str, &Document)| match document {
            Ok((bytes, _)) => format!("\"{name}\":{}", String::from_utf8_lossy(bytes)),
            Err(error) => format!("\"{name}\":{}", serde_json::json!({"error": error})),
        };
        format!("{{{}}}", named.map(field).join(","))
    }
}
