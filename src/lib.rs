//! Plan and apply subnets and ownership tags on AWS, Google Cloud and Azure.
//!
//! The stable interface is the command line and its JSON documents. `docs/architecture.md` gives
//! the order of the modules below, and follows one `apply` through them.

mod analysis;
mod engine;
mod formats;
mod frontends;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inventory;
mod ledger;
mod plan;
#[cfg(test)]
#[path = "../tests/properties/mod.rs"]
mod properties;
mod scope;
mod space;
mod storage;
mod support;
#[cfg(test)]
mod testing;
mod view;

pub use frontends::cli::run;
