//! How current the documents are: the loop reports it, and the routes tell it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use subnetctl_core::Target;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::reload::ScopeError;
use super::schedule::Trigger;
use crate::storage::versioned::FormatVersion;

/// Between reads, the loop reports every second.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_READ: Duration = Duration::from_mins(1);
const BETWEEN_REQUESTED_READS: Duration = Duration::from_secs(30);

/// What the loop says of itself at each turn.
#[derive(Clone, Default)]
pub struct LoopStatus {
    pub reading: Option<ReadUnderWay>,
    /// Whether it knows of a change that the documents do not show yet.
    pub is_behind: bool,
    pub last_read_at: Option<Timestamp>,
    pub last_full_read_at: Option<Timestamp>,
    pub next_read_at: Option<Instant>,
    pub next_full_read_at: Option<Instant>,
    pub resync_interval: Duration,
    pub scope_error: Option<ScopeError>,
    pub ledger_error: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct ReadUnderWay {
    pub since: Timestamp,
    pub cause: Trigger,
    /// `None` in a full read.
    pub targets: Option<Vec<Target>>,
}

/// The document of `/api/status`.
#[derive(Serialize)]
pub struct ServerStatus {
    format_version: FormatVersion,
    now: Timestamp,
    state: State,
    current: bool,
    revision: Option<String>,
    reading: Option<ReadUnderWay>,
    stalled_since: Option<Timestamp>,
    last_read_at: Option<Timestamp>,
    last_full_read_at: Option<Timestamp>,
    next_read_at: Option<Timestamp>,
    next_full_read_at: Option<Timestamp>,
    read_now_in_seconds: u64,
    scope_error: Option<ScopeError>,
    ledger_error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Starting,
    Idle,
    Reading,
    Stalled,
}

struct Known {
    report: LoopStatus,
    reported_at: Instant,
    revision: Option<String>,
    may_request_at: Instant,
}

/// Shared by the loop and the routes.
pub struct Monitor {
    known: Mutex<Known>,
    requests: Notify,
}

impl Monitor {
    pub fn new() -> Self {
        let (report, now) = (LoopStatus::default(), Instant::now());
        let known = Known { report, reported_at: now, revision: None, may_request_at: now };
        Self { known: Mutex::new(known), requests: Notify::new() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn report(&self, report: LoopStatus) {
        let mut known = self.known();
        (known.report, known.reported_at) = (report, Instant::now());
    }

    /// Holds until the next report.
    pub fn note_unread_change(&self) {
        self.known().report.is_behind = true;
    }

    /// The revision is random, so that a page does not take a restarted server's for one it has.
    pub fn note_new_documents(&self) {
        self.known().revision = Some(uuid::Uuid::new_v4().to_string());
    }

    /// Asks for a full read, or gives the seconds until one may be asked for.
    pub fn request_read(&self) -> Result<(), u64> {
        let mut known = self.known();
        let wait = seconds_until(known.may_request_at);
        if wait > 0 {
            return Err(wait);
        }
        known.may_request_at = Instant::now() + BETWEEN_REQUESTED_READS;
        self.requests.notify_one();
        Ok(())
    }

    pub async fn read_requested(&self) {
        self.requests.notified().await;
    }

    /// A stall is judged here, by whoever asks, since a loop that hangs cannot report it.
    pub fn status(&self) -> ServerStatus {
        let known = self.known();
        let report = known.report.clone();
        let patience = match report.reading {
            Some(_) => report.resync_interval.clamp(LONGEST_SILENCE, LONGEST_READ),
            None => LONGEST_SILENCE,
        };
        let is_stalled = known.reported_at.elapsed() > patience;
        let state = match (report.last_read_at, &report.reading) {
            _ if is_stalled => State::Stalled,
            (None, _) => State::Starting,
            (Some(_), Some(_)) => State::Reading,
            (Some(_), None) => State::Idle,
        };
        let has_error = report.scope_error.is_some() || report.ledger_error.is_some();
        ServerStatus {
            format_version: FormatVersion::default(),
            now: Timestamp::now(),
            current: matches!(state, State::Idle | State::Reading)
                && !report.is_behind
                && !has_error,
            state,
            revision: known.revision.clone(),
            reading: report.reading,
            stalled_since: if is_stalled { on_the_clock(known.reported_at) } else { None },
            last_read_at: report.last_read_at,
            last_full_read_at: report.last_full_read_at,
            next_read_at: report.next_read_at.and_then(on_the_clock),
            next_full_read_at: report.next_full_read_at.and_then(on_the_clock),
            read_now_in_seconds: seconds_until(known.may_request_at),
            scope_error: report.scope_error,
            ledger_error: report.ledger_error,
        }
    }
}

/// Rounded up, so that whoever waits this long is not early.
fn seconds_until(instant: Instant) -> u64 {
    instant.duration_since(Instant::now()).as_secs_f64().ceil() as u64
}

fn on_the_clock(instant: Instant) -> Option<Timestamp> {
    let now = Instant::now();
    let (ahead, ago) = (instant.duration_since(now), now.duration_since(instant));
    Timestamp::now().checked_add(ahead).ok()?.checked_sub(ago).ok()
}
