//! Keeps the log of changes.

use super::Engine;
use crate::inventory::Reading;
use crate::inventory::history::ChangeLog;
use crate::storage;
use crate::support::error::Result;

impl Engine {
    pub fn change_log(&self) -> Result<ChangeLog> {
        Ok(self.state.load(storage::CHANGES)?.unwrap_or_default())
    }

    /// Takes only what was just read: the cache also holds what an `apply` expects to find.
    pub fn log_changes<'a>(&self, fresh: impl IntoIterator<Item = &'a Reading>) -> Result<()> {
        let fresh: Vec<_> = fresh.into_iter().filter(|reading| reading.state.is_ok()).collect();
        if fresh.is_empty() {
            return Ok(());
        }
        // Unlike the cache, the log cannot be read again from the clouds if two runs race.
        let _lock = self.state.lock(storage::CHANGES);
        let mut log = self.state.load(storage::CHANGES)?.unwrap_or_else(|| {
            self.state.keep_unreadable(storage::CHANGES);
            ChangeLog::default()
        });
        for reading in fresh {
            log.record(reading, self.scope.cloud(reading.state.target.provider));
        }
        log.forget_old(self.clock.now());
        self.state.save(storage::CHANGES, &log)
    }
}
