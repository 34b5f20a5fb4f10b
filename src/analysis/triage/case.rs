//! All that is known of a network when it is judged.

use std::collections::{BTreeSet, HashMap};

use subnetctl_core::CloudResult;
use subnetctl_core::evidence::Evidence;

use super::Directory;
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::scope::Scope;
use crate::space::{Built, Snapshot};

pub struct Case<'a> {
    /// `None` where only the network's leftovers remain.
    pub network: Option<&'a NetworkRow>,
    pub infra_id: &'a str,
    pub evidence: CloudResult<Evidence>,
    pub liveness: Vec<Liveness>,
    /// The checks that a person lets pass if they are unknown.
    pub accepted: &'a [&'static str],
    pub claims: &'a Claims<'a>,
    pub scope: &'a Scope,
    pub inventory: &'a Inventory,
    pub snapshot: &'a Snapshot,
}

pub struct Liveness {
    pub object: String,
    pub exists: Result<bool, String>,
}

/// By the id of a network, the markers of the live claims on it, in the ledger or the scope file.
pub type Claims<'a> = HashMap<&'a str, BTreeSet<String>>;

pub fn claims<'a>(snapshot: &'a Snapshot, directory: &Directory<'a>) -> Claims<'a> {
    let (scope, ledger, now) = (&snapshot.scope, &snapshot.ledger, snapshot.now);
    let (built, mut claims) = (Built::new(snapshot, ledger), Claims::new());
    for entry in ledger.entries().filter(|entry| !entry.has_expired(now)) {
        for network in built.networks_of(entry) {
            claims.entry(&network.id).or_default().insert(entry.key.claim_id().to_string());
        }
    }
    for claim in scope.claims.values().filter(|claim| !claim.has_expired(now)) {
        let Some(name) = claim.existing_network() else { continue };
        let account = snapshot.inventory.account_of(claim);
        for &(_, network) in directory.candidates(name) {
            if Resource::Network(network).goes_by(name)
                && account.is_none_or(|it| it == network.account)
            {
                claims.entry(&network.id).or_default().insert(scope.marker(&claim.name));
            }
        }
    }
    claims
}
