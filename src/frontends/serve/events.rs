//! Listens to one cloud's queue of change events.

use std::sync::Arc;

use subnetctl_core::events::{self, Event, EventSource};
use subnetctl_core::{Calls, Creator, Provider, Target};
use tokio::sync::mpsc::Sender;

use super::shared::Shared;
use crate::engine::{Reach, RealClouds};
use crate::scope::Scope;
use crate::support::error::Result;

pub struct Notification {
    pub target: Target,
    pub created: Option<(String, Creator)>,
}

pub struct Listener {
    pub shared: Arc<Shared>,
    pub scope: Arc<Scope>,
    pub changes: Sender<Notification>,
    pub provider: Provider,
    pub queue: String,
}

impl Listener {
    /// Never ends: a queue that fails is tried again, and the full reads go on meanwhile.
    pub async fn run(self) {
        let (mut source, mut failures) = (None, 0);
        loop {
            match self.poll(&mut source).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    failures += 1;
                    self.shared.counters.event_error(self.provider);
                    if failures == 1 {
                        tracing::warn!("the events of {} cannot be read: {error}", self.provider);
                    }
                    tokio::time::sleep(Calls::backoff(failures + 2)).await;
                }
            }
        }
    }

    async fn poll(&self, source: &mut Option<Arc<dyn EventSource>>) -> Result<()> {
        let source = match source {
            Some(source) => source,
            None => {
                let clouds = RealClouds::new(&self.scope, self.shared.host.calls(), Reach::Usual);
                source.insert(clouds.event_source(self.provider, &self.queue)?)
            }
        };
        let messages = source.receive().await?;
        if messages.is_empty() {
            // Not every queue can wait for a message.
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            return Ok(());
        }
        for event in messages.iter().flat_map(|message| events::parse(self.provider, &message.body))
        {
            match event {
                Event::Changed { target, created } => {
                    _ = self.changes.send(Notification { target, created }).await
                }
                Event::Ignored => self.shared.counters.event(self.provider, "ignored"),
                Event::Malformed => self.shared.counters.event(self.provider, "malformed"),
            }
        }
        Ok(source.acknowledge(&messages).await?)
    }
}
