//! Plan and apply subnets and ownership tags on AWS, Google Cloud and Azure.
//!
//! The stable interface is the command line and its JSON documents. `docs/architecture.md` follows
//! one `apply` through the modules below.

mod adopt;
mod apply;
mod buckets;
mod calendar;
mod cli;
mod clock;
mod dashboard;
mod diagnostics;
mod doctor;
mod error;
mod estate;
mod files;
mod findings;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hash;
mod history;
mod inventory;
mod investigate;
mod ledger;
mod plan;
mod progress;
mod scan;
mod scope;
mod serve;
mod sheets;
mod store;
mod taken;
mod terraform;
#[cfg(test)]
mod testing;
mod text;
mod triage;
mod usage;
mod view;

pub use cli::run;
