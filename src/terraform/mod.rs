//! What Terraform and its like manage.

mod manager;
pub mod resources;

pub use self::manager::{ManagedBy, Tool};
