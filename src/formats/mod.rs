//! Other programs' files: Terraform's states and plans, spreadsheets, and addresses in text.

pub mod scan;
pub mod sheets;
pub mod terraform;
