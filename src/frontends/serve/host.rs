//! What the server is given by whoever starts it.

use std::path::PathBuf;
use std::sync::Arc;

use subnetctl_core::events::EventSource;
use subnetctl_core::sheet::Spreadsheets;
use subnetctl_core::{Calls, Provider};

use crate::engine::Engine;
use crate::scope::Scope;
use crate::support::error::Result;

pub trait Host: Send + Sync {
    fn scope_path(&self) -> PathBuf;

    fn load_scope(&self) -> Result<Scope>;

    fn engine(&self, scope: Scope) -> Result<Engine>;

    /// An engine whose credentials are as short-lived and narrow as each cloud can make them.
    fn narrowed_engine(&self, scope: Scope) -> Result<Engine>;

    fn event_source(
        &self,
        scope: &Scope,
        provider: Provider,
        queue: &str,
    ) -> Result<Arc<dyn EventSource>>;

    fn spreadsheets(&self, scope: &Scope) -> Result<Arc<dyn Spreadsheets>>;

    fn calls(&self) -> &Calls;
}
