//! Follows the ledger, which is all that shows of an apply on another machine.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::published::FIRST_READ;
use crate::inventory::discovery::Part;
use crate::ledger::{Ledger, ReadOnlyLedger};
use crate::scope::LedgerLocation;

const FILE_POLL: Duration = Duration::from_secs(1);
const BUCKET_POLL: Duration = Duration::from_secs(5);
const POLL_TIME: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(15);

/// Never ends. It asks only for the ledger's version, and tells whenever that may have changed.
pub async fn watch(ledger: ReadOnlyLedger, may_have_changed: Arc<Notify>) {
    let interval = match ledger.location() {
        LedgerLocation::Default(_) | LedgerLocation::File(_) => FILE_POLL,
        LedgerLocation::Bucket(_) => BUCKET_POLL,
    };
    let mut last = None;
    loop {
        let version = timeout(POLL_TIME, ledger.version()).await.ok().and_then(Result::ok);
        if version.is_none() || version != last {
            may_have_changed.notify_one();
        }
        sleep(if version.is_some() { interval } else { RETRY }).await;
        last = version;
    }
}

pub struct KnownLedger {
    pub latest: Result<Ledger, String>,
    /// What the next one is compared with, while `latest` is an error.
    last_good: Ledger,
    failed_at: Option<Instant>,
}

impl KnownLedger {
    pub fn new() -> Self {
        Self { latest: Err(FIRST_READ.into()), last_good: Ledger::default(), failed_at: None }
    }

    pub fn error(&self) -> Option<String> {
        self.failed_at.and(self.latest.as_ref().err().cloned())
    }

    pub fn is_due_for_a_retry(&self) -> bool {
        self.failed_at.is_some_and(|at| at.elapsed() >= RETRY)
    }

    /// Loads it again. If it has changed, gives the parts whose entries have, which may be none.
    pub async fn reload(&mut self, ledger: &ReadOnlyLedger) -> Option<HashSet<Part>> {
        let loaded = ledger.load().await.map_err(|error| error.to_string());
        self.failed_at = if loaded.is_err() { Some(Instant::now()) } else { None };
        if loaded == self.latest {
            return None;
        }
        if let Ok(before) = std::mem::replace(&mut self.latest, loaded) {
            self.last_good = before;
        }
        let Ok(after) = &self.latest else { return Some(HashSet::new()) };
        let before = std::mem::take(&mut self.last_good);
        Some(parts_only_in(&before, after).chain(parts_only_in(after, &before)).collect())
    }
}

/// Where the entries are that the other ledger lacks, or has otherwise.
fn parts_only_in(ledger: &Ledger, other: &Ledger) -> impl Iterator<Item = Part> {
    let differing = ledger.entries().filter(|entry| other.get(&entry.key) != Some(*entry));
    differing.filter_map(|entry| Some(entry.network()?.target().into()))
}
