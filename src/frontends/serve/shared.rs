//! What the loop, its listeners and the routes have in common.

use std::sync::Arc;

use tokio::sync::watch;

use super::Host;
use super::metrics::Counters;
use super::published::Published;
use super::status::Monitor;

pub struct Shared {
    pub host: Arc<dyn Host>,
    pub counters: Counters,
    pub monitor: Monitor,
    pub published: watch::Sender<Option<Arc<Published>>>,
}
