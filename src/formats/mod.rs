//! Other programs' data: Terraform's states and plans, NetBox, spreadsheets, and addresses in text.

pub mod netbox;
pub mod scan;
pub mod sheets;
pub mod terraform;
