//! What Terraform and its like manage. A state holds secrets, so nothing but ids, addresses and
//! ranges is taken from one.

pub mod address;
pub mod change;
pub mod configuration;
mod fetch;
mod manager;
pub mod place;
pub mod plan;
pub mod resources;
pub mod state_file;
mod states;
#[cfg(test)]
mod tests;
pub mod types;

pub use self::fetch::read_states;
pub use self::manager::{ManagedBy, Tool};
pub use self::state_file::range_id;
pub use self::states::{StateStatus, States};
