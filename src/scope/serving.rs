//! `[serve]` and `[export.sheet]`.

use std::time::Duration;

use subnetctl_core::Provider;

#[derive(Clone, Debug, PartialEq)]
pub struct SheetExport {
    pub spreadsheet_id: String,
    pub tab: String,
    pub tag_columns: Vec<String>,
    pub service_account: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Serve {
    pub resync_interval: Duration,
    pub debounce: Duration,
    /// The queue that each cloud's events arrive in.
    pub queues: Vec<(Provider, String)>,
    pub max_investigations: usize,
}
