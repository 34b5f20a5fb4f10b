//! Watches for changes while the loop is busy with a read, which can take minutes.

use std::future::pending;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;

use super::applies::Applies;
use super::events::Notification;
use super::reload::ScopeFile;
use super::schedule::FILE_POLL;
use super::status::Monitor;

/// It works on copies and takes nothing, so the loop finds the same signs once the read is over.
pub struct Watcher<'a> {
    pub applies: Applies,
    pub scope_file: ScopeFile,
    pub ledger_may_have_changed: Arc<Notify>,
    pub events: &'a mpsc::Receiver<Notification>,
    pub monitor: Arc<Monitor>,
}

impl Watcher<'_> {
    /// Never ends.
    pub async fn watch(mut self) {
        sleep(FILE_POLL).await;
        while !self.sees_a_change() {
            sleep(FILE_POLL).await;
        }
        self.monitor.note_unread_change();
        pending().await
    }

    fn sees_a_change(&mut self) -> bool {
        if self.ledger_may_have_changed.notified().now_or_never().is_some() {
            self.ledger_may_have_changed.notify_one();
            return true;
        }
        !self.events.is_empty()
            || !self.applies.new_writes().is_empty()
            || self.applies.one_has_ended()
            || self.scope_file.differs()
    }
}
