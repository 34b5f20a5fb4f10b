//! All that is known of a network when it is judged.

use subnetctl_core::CloudResult;
use subnetctl_core::evidence::Evidence;

use crate::inventory::{Inventory, NetworkRow};
use crate::scope::Scope;
use crate::space::Snapshot;

pub struct Case<'a> {
    /// `None` where only the network's leftovers remain.
    pub network: Option<&'a NetworkRow>,
    pub infra_id: &'a str,
    pub evidence: CloudResult<Evidence>,
    pub liveness: Vec<Liveness>,
    /// The checks that a person lets pass if they are unknown.
    pub accepted: &'a [&'static str],
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub snapshot: &'a Snapshot,
}

pub struct Liveness {
    pub object: String,
    pub exists: Result<bool, String>,
}
