//! The one policy for time-outs, retries and pacing. The SDKs' own retries are switched off.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::num::NonZero;
use std::pin::Pin;
use std::sync::{Mutex, Once, PoisonError};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tokio::time::{Instant, sleep, timeout};

use crate::{CloudError, CloudResult, ErrorKind, Provider, Target};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A call that is throttled this often has waited long enough for a person to wonder.
const THROTTLES_IN_SILENCE: u32 = 4;

/// How the last part of a read's name starts, in lower case. Any other call counts as a write.
const READ_VERBS: [&str; 9] = [
    "aggregatedlist",
    "assumerole",
    "describe",
    "generateaccesstoken",
    "get",
    "list",
    "lookup",
    "search",
    "testiampermissions",
];

/// What a call goes to.
#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Target(&'a Target),
    /// One that is no cloud's, by its name.
    Service(&'a str),
}

impl<'a> From<&'a Target> for Callee<'a> {
    fn from(target: &'a Target) -> Self {
        Self::Target(target)
    }
}

impl fmt::Display for Callee<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(target) => target.fmt(f),
            Self::Service(name) => f.write_str(name),
        }
    }
}

/// Makes calls, and counts those that were throttled.
#[derive(Debug)]
pub struct Calls {
    timeout: Duration,
    connection_limit: Option<NonZero<usize>>,
    throttled: Mutex<BTreeMap<(Target, &'static str), u64>>,
    quota_notice: Once,
}

impl Calls {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            connection_limit: None,
            throttled: Mutex::default(),
            quota_notice: Once::new(),
        }
    }

    #[must_use]
    pub fn with_connection_limit(self, limit: usize) -> Self {
        Self { connection_limit: NonZero::new(limit), ..self }
    }

    /// The most connections to keep to one host, which is the most calls that are made at once.
    pub fn connection_limit(&self) -> Option<usize> {
        self.connection_limit.map(NonZero::get)
    }

    /// How long one attempt may take.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Throttled attempts so far, by target and operation.
    pub fn throttled(&self) -> BTreeMap<(Target, &'static str), u64> {
        self.throttled.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Makes a call, and again while that can help. Every call must be safe to repeat: a second
    /// create conflicts with the first, and the executor then adopts the subnet.
    pub async fn run<'c, T, F: Future<Output = CloudResult<T>>>(
        &self,
        callee: impl Into<Callee<'c>>,
        operation: &'static str,
        mut attempt: impl FnMut() -> F,
    ) -> CloudResult<T> {
        let (started, callee) = (Instant::now(), callee.into());
        let patience = match callee {
            Callee::Target(target) => self.patience(target.provider),
            Callee::Service(_) => Duration::ZERO,
        };
        let mut failures = Vec::new();
        let is_worth_repeating = |error: &CloudError| {
            if error.outlasts_the_run() {
                return false;
            }
            failures.push(error.kind);
            let alike = failures.iter().filter(|kind| **kind == error.kind).count() as u32;
            let awaits_quota = error.kind == ErrorKind::Throttled && started.elapsed() < patience;
            if awaits_quota && alike >= THROTTLES_IN_SILENCE {
                self.quota_notice.call_once(|| {
                    tracing::warn!(
                        "{callee}: {operation} is throttled; waiting up to {} s for the quota to \
                         refill",
                        patience.as_secs()
                    );
                });
            }
            awaits_quota || alike < allowed_attempts(error.kind, is_read(operation))
        };
        (|| self.once(callee, operation, Box::pin(attempt())))
            .retry(pauses())
            .when(is_worth_repeating)
            .adjust(|error, pause| pause.max(Some(retry_after(error))))
            .await
    }

    /// How long a throttled call is kept trying. Whoever sets a short time-out is in a hurry.
    fn patience(&self, provider: Provider) -> Duration {
        provider.rules().quota_refill.min(self.timeout.saturating_mul(5) / 2)
    }

    /// One attempt, within the time-out. An SDK's future is many kilobytes, so it comes boxed.
    pub async fn once<'c, T>(
        &self,
        callee: impl Into<Callee<'c>>,
        operation: &'static str,
        attempt: Pin<Box<impl Future<Output = CloudResult<T>>>>,
    ) -> CloudResult<T> {
        let (started, callee) = (Instant::now(), callee.into());
        let result =
            timeout(self.timeout, attempt).await.unwrap_or_else(|_| Err(self.timed_out(operation)));
        let failure = result.as_ref().err().map(|error| error.kind);
        tracing::info!(
            "{callee}: {operation} {} in {} ms",
            failure.map_or("ok".into(), |kind| format!("{kind:?}")),
            started.elapsed().as_millis()
        );
        if let (Some(ErrorKind::Throttled), Callee::Target(target)) = (failure, callee) {
            let mut counts = self.throttled.lock().unwrap_or_else(PoisonError::into_inner);
            *counts.entry((target.clone(), operation)).or_default() += 1;
        }
        result
    }

    /// For a write that takes several calls. Gives the error back if another attempt cannot help.
    pub async fn wait_to_retry(error: CloudError, attempts: u32) -> CloudResult<()> {
        if attempts >= allowed_attempts(error.kind, false) || error.outlasts_the_run() {
            return Err(error);
        }
        sleep(Self::backoff(attempts).max(retry_after(&error))).await;
        Ok(())
    }

    /// Gives every page of a listing. `page` gives the items of one, and the next one's token.
    pub async fn pages<T, F: Future<Output = CloudResult<(Vec<T>, Option<String>)>>>(
        &self,
        target: &Target,
        operation: &'static str,
        page: impl Fn(Option<String>) -> F,
    ) -> CloudResult<Vec<T>> {
        let (mut items, mut guard, mut token) = (Vec::new(), PageGuard::default(), None);
        loop {
            let (more, next) = self.run(target, operation, || page(token.clone())).await?;
            items.extend(more);
            token = guard.next(operation, next)?;
            if token.is_none() {
                return Ok(items);
            }
        }
    }

    fn timed_out(&self, operation: &str) -> CloudError {
        ErrorKind::TimedOut.error(format!(
            "{operation} got no answer in {:?}; check the network, or raise --timeout",
            self.timeout
        ))
    }

    /// How long to wait after this many attempts.
    pub fn backoff(attempts: u32) -> Duration {
        pauses().build().nth(attempts.saturating_sub(1) as usize).unwrap_or_default()
    }
}

/// Jitter, which adds up to as much again, keeps callers from returning in step.
fn pauses() -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(75))
        .with_max_delay(Duration::from_millis(2500))
        .without_max_times()
        .with_jitter()
        // Without its `std` feature, backon gives every caller the same seed.
        .with_jitter_seed(fastrand::u64(..))
}

fn retry_after(error: &CloudError) -> Duration {
    error.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER)
}

fn allowed_attempts(failure: ErrorKind, is_read: bool) -> u32 {
    match failure {
        ErrorKind::Throttled => 8,
        ErrorKind::Busy => 30,
        ErrorKind::Interrupted => 3,
        // A write that got no answer may still be under way.
        ErrorKind::TimedOut if is_read => 2,
        _ => 1,
    }
}

/// Operations are named like `DescribeSubnets` or `subnetworks.get`.
fn is_read(operation: &str) -> bool {
    let verb = operation.rsplit('.').next().unwrap_or(operation).to_ascii_lowercase();
    READ_VERBS.iter().any(|read| verb.starts_with(read))
}

/// Keeps calls within a quota: a burst at once, then evenly spaced.
#[derive(Debug)]
pub struct Pacer {
    quota: Quota,
    /// The lock serves callers in order. The limiter alone would wake them all for each turn.
    limiter: tokio::sync::Mutex<Option<DefaultDirectRateLimiter>>,
}

impl Pacer {
    pub const fn new(per_minute: u32, burst: u32) -> Self {
        let quota = Quota::per_minute(NonZero::new(per_minute).expect("a rate"))
            .allow_burst(NonZero::new(burst).expect("a burst"));
        Self { quota, limiter: tokio::sync::Mutex::const_new(None) }
    }

    pub async fn wait(&self) {
        let mut limiter = self.limiter.lock().await;
        limiter.get_or_insert_with(|| RateLimiter::direct(self.quota)).until_ready().await;
    }
}

/// Ends a listing at its last page, and only there: an empty page can carry a token.
#[derive(Debug, Default)]
pub struct PageGuard {
    seen: HashSet<String>,
}

impl PageGuard {
    const MAX_PAGES: usize = 20_000;

    /// The token to ask for next, if there is one.
    pub fn next(&mut self, operation: &str, token: Option<String>) -> CloudResult<Option<String>> {
        let Some(token) = token.filter(|token| !token.is_empty()) else {
            return Ok(None);
        };
        if !self.seen.insert(token.clone()) || self.seen.len() > Self::MAX_PAGES {
            return Err(ErrorKind::Malformed.error(format!("the pages of {operation} never end")));
        }
        Ok(Some(token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_read_is_tried_again_after_a_time_out() {
        for (operation, attempts) in [
            ("DescribeSubnets", 2),
            ("AssumeRole", 2),
            ("subnetworks.aggregatedList", 2),
            ("tagKeys.getNamespaced", 2),
            ("virtualNetworks.listUsage", 2),
            ("CreateSubnet", 1),
            ("CreateTags", 1),
            ("AssociateRouteTable", 1),
            ("ReceiveMessage", 1),
            ("subnetworks.insert", 1),
            ("tagBindings.create", 1),
            ("spreadsheets.batchUpdate", 1),
            ("subnets.createOrUpdate", 1),
        ] {
            let allowed = allowed_attempts(ErrorKind::TimedOut, is_read(operation));
            assert_eq!(allowed, attempts, "{operation}");
        }
    }

    #[test]
    fn pauses_double_up_to_five_seconds_and_differ_between_callers() {
        for (attempts, longest) in [(1, 150), (2, 300), (6, 4800), (7, 5000), (1000, 5000)] {
            let longest = Duration::from_millis(longest);
            let pauses: HashSet<_> = (0..20).map(|_| Calls::backoff(attempts)).collect();
            assert!(pauses.len() > 1, "{pauses:?}");
            let bounds = longest.mul_f64(0.499)..longest.mul_f64(1.001);
            assert!(pauses.iter().all(|pause| bounds.contains(pause)), "{pauses:?}");
        }
    }

    #[test]
    fn a_quota_of_a_minute_is_waited_out_unless_the_time_out_is_short() {
        for (provider, timeout, patience) in [
            (Provider::Gcp, 30, 65),
            (Provider::Gcp, u64::MAX, 65),
            (Provider::Gcp, 2, 5),
            (Provider::Aws, 30, 0),
            (Provider::Azure, 30, 0),
        ] {
            let calls = Calls::new(Duration::from_secs(timeout));
            assert_eq!(calls.patience(provider), Duration::from_secs(patience), "{provider}");
        }
    }
}
