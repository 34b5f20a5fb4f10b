//! How much is read at once. Memory and open files go by calls, so that is what is counted.

use std::sync::Arc;

use subnetctl_core::{Account, Cloud, CloudResult, ErrorKind, Listing, ReadProgress, Site};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

/// How many calls the read of a target has under way.
const CALLS_A_TARGET: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Parallelism {
    /// How many targets can be read in full at once.
    pub targets: usize,
    /// Whether that many is the most even where each takes only one call.
    pub is_strict: bool,
}

impl Parallelism {
    pub fn calls(self) -> usize {
        self.targets * CALLS_A_TARGET as usize
    }
}

pub struct Slots {
    targets: Semaphore,
    calls: Semaphore,
}

impl Slots {
    pub fn new(parallelism: Parallelism) -> Self {
        let Parallelism { targets, is_strict } = parallelism;
        let calls = parallelism.calls();
        Self {
            targets: Semaphore::new(if is_strict { targets } else { calls }),
            calls: Semaphore::new(calls),
        }
    }

    pub async fn sites(
        &self,
        cloud: &Arc<dyn Cloud>,
        account: &Arc<Account>,
    ) -> CloudResult<Vec<Site>> {
        let (cloud, account) = (Arc::clone(cloud), Arc::clone(account));
        let _target = self.targets.acquire().await;
        // These go to hosts of their own, and leave connections open that no read can use.
        self.run(CALLS_A_TARGET, async move { cloud.sites(&account).await }).await
    }

    pub async fn read(&self, cloud: &Arc<dyn Cloud>, site: &Site) -> CloudResult<Listing> {
        let (cloud, site) = (Arc::clone(cloud), site.clone());
        let _target = self.targets.acquire().await;
        self.run(CALLS_A_TARGET, async move { cloud.read(&site).await }).await
    }

    pub async fn read_probably_empty(
        &self,
        cloud: &Arc<dyn Cloud>,
        site: &Site,
    ) -> CloudResult<Listing> {
        let (cloud, site) = (Arc::clone(cloud), site.clone());
        let _target = self.targets.acquire().await;
        match self.run(1, async move { cloud.start_read(&site).await }).await? {
            ReadProgress::Complete(listing) => Ok(listing),
            ReadProgress::Pending(rest) => self.run(CALLS_A_TARGET - 1, rest).await,
        }
    }

    /// Runs a read as a task of its own, so that replies are parsed on every core, and so that
    /// a panic in an SDK costs one target.
    async fn run<T: Send + 'static>(
        &self,
        calls: u32,
        read: impl Future<Output = CloudResult<T>> + Send + 'static,
    ) -> CloudResult<T> {
        let _calls = self.calls.acquire_many(calls).await;
        // Unlike a bare task, a set of tasks ends when its caller gives up.
        let mut task = JoinSet::new();
        task.spawn(read);
        let finished = task.join_next().await.and_then(Result::ok);
        finished.unwrap_or_else(|| {
            Err(ErrorKind::Malformed.error("the cloud's SDK could not handle the reply"))
        })
    }
}
