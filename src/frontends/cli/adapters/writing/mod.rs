//! The commands that write. Lying inside [`super`], they alone can reach its private writers and
//! writable buckets.

pub mod apply;
pub mod lease;
pub mod ledger;
