//! What the server is given by whoever starts it.

use std::path::PathBuf;
use std::sync::Arc;

use subnetctl_core::Calls;

use crate::engine::{Engine, Reach};
use crate::scope::Scope;
use crate::support::error::Result;

pub trait Host: Send + Sync {
    fn scope_path(&self) -> PathBuf;

    fn load_scope(&self) -> Result<Scope>;

    fn engine(&self, scope: Scope, reach: Reach) -> Result<Engine>;

    fn calls(&self) -> &Arc<Calls>;
}
