//! Credentials that are fetched once for all who need them, and again before they expire.

use std::hash::Hash;
use std::time::{Duration, Instant};

use moka::Expiry;
use moka::future::Cache;

use crate::CloudResult;

/// Long enough that a hundred targets share one failure, and short enough that `serve` recovers.
const FAILURE_HOLDS: Duration = Duration::from_secs(3);
const RENEW_BEFORE: Duration = Duration::from_mins(5);

/// A value, and how long it lasts.
type Fetched<T> = CloudResult<(T, Duration)>;

pub struct Renewing<K, T>(Cache<K, Fetched<T>>);

impl<K: Hash + Eq + Send + Sync + 'static, T: Clone + Send + Sync + 'static> Default
    for Renewing<K, T>
{
    fn default() -> Self {
        Self(Cache::builder().expire_after(Early).build())
    }
}

impl<K: Hash + Eq + Send + Sync + 'static, T: Clone + Send + Sync + 'static> Renewing<K, T> {
    pub async fn get<F: Future<Output = Fetched<T>>>(
        &self,
        key: K,
        fetch: impl FnOnce() -> F,
    ) -> CloudResult<T> {
        let fetched = Box::pin(self.0.get_with(key, async { Box::pin(fetch()).await })).await;
        fetched.map(|(value, _)| value)
    }
}

struct Early;

impl<K, T> Expiry<K, Fetched<T>> for Early {
    fn expire_after_create(&self, _: &K, fetched: &Fetched<T>, _: Instant) -> Option<Duration> {
        let lasts = fetched.as_ref().map_or(Duration::ZERO, |(_, lasts)| *lasts);
        Some(lasts.saturating_sub(RENEW_BEFORE).clamp(FAILURE_HOLDS, Duration::from_hours(1)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::ErrorKind;

    #[tokio::test]
    async fn a_crowd_shares_one_failure_and_then_one_renewal() {
        let (tokens, fetches) = (Renewing::default(), AtomicU32::new(0));
        let fetch = || async {
            tokio::task::yield_now().await;
            match fetches.fetch_add(1, Ordering::Relaxed) {
                0 => Err(ErrorKind::Credentials.error("expired")),
                count => Ok((count, Duration::from_hours(1))),
            }
        };
        let get = async || tokens.get("role", fetch).await.ok();
        for token in [None, Some(1)] {
            assert_eq!(tokio::join!(get(), get()), (token, token));
            assert_eq!(get().await, token);
            if token.is_none() {
                tokio::time::sleep(FAILURE_HOLDS + Duration::from_millis(50)).await;
            }
        }
    }
}
