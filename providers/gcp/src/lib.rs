//! Google Cloud, through its Rust SDK. An API that takes a call or two is spoken to in plain REST.
//!
//! This crate is a part of the `subnetctl` program and not an interface of its own.
#![doc(hidden)]

mod auth;
mod bucket;
mod client;
mod convert;
mod creators;
mod doctor;
mod error;
mod hosts;
mod listings;
mod occupants;
mod organization;
mod pubsub;
mod read;
mod routes;
mod sheets;
mod space;
mod tags;
mod triage;
mod write;

use std::sync::Arc;

use subnetctl_core::Calls;

#[derive(Clone)]
pub struct Gcp(Arc<Shared>);

struct Shared {
    calls: Arc<Calls>,
    tokens: auth::Tokens,
    clients: client::Clients,
    tag_keys: tags::KnownKeys,
}

impl Gcp {
    pub fn new(calls: Arc<Calls>) -> Self {
        let (tokens, clients, tag_keys) = Default::default();
        Self(Arc::new(Shared { calls, tokens, clients, tag_keys }))
    }
}
