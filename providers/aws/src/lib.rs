//! AWS, through its Rust SDK.
//!
//! This crate is a part of the `subnetctl` program and not an interface of its own.
#![doc(hidden)]

#[macro_use]
mod ec2;

mod bucket;
mod cloud_wan;
mod consumer;
mod convert;
mod creators;
mod destinations;
mod doctor;
mod error;
mod ipam;
mod next_hops;
mod occupants;
mod organization;
mod partition;
mod profile;
mod queue;
mod read;
mod routes;
mod session;
mod transit;
mod transport;
mod triage;
mod write;

use std::sync::Arc;

use subnetctl_core::Calls;

use crate::cloud_wan::CoreNetworks;
use crate::session::Sessions;

#[derive(Clone)]
pub struct Aws {
    calls: Arc<Calls>,
    sessions: Arc<Sessions>,
    core_networks: Arc<CoreNetworks>,
}

impl Aws {
    /// `actor` goes into the names of role sessions. With `narrowed`, roles are assumed for 15
    /// minutes and under a policy that allows only reads.
    pub fn new(calls: Arc<Calls>, actor: Option<String>, narrowed: bool) -> Self {
        let sessions = Arc::new(Sessions::new(Arc::clone(&calls), actor, narrowed));
        Self { calls, sessions, core_networks: Arc::default() }
    }
}
