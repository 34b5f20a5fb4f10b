//! Judgements of an inventory. Each is a pure function of data and a clock.

pub mod columns;
pub mod compare;
pub mod findings;
pub mod netbox;
pub mod triage;
pub mod usage;
