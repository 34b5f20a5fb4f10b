//! What is kept beside the ledger, so that a write of the ledger stays small: each scope's
//! publication, and the older history.
//!
//! The ledger names all of it. So nothing here has to be listed, and an object that a killed run
//! left behind means nothing.

use std::sync::Arc;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::attempts::Attempts;
use super::backend::Backend;
use super::format::LEDGER_FORMAT;
use super::{Event, Ledger, Publisher};
use crate::inventory::{Publication, Publications};
use crate::storage::versioned::FormatVersion;
use crate::support::error::{Error, Result};
use crate::support::{hash, text};

/// How many events the ledger keeps in itself.
const MOST_RECENT_EVENTS: usize = 100;
const READS_AT_ONCE: usize = 32;

/// Events that have left the ledger. It is named after its digest, and never changes.
#[derive(Serialize, Deserialize)]
struct Segment {
    format_version: FormatVersion,
    /// The names of all segments before it, so that they can be read at once.
    earlier: Vec<String>,
    events: Vec<Event>,
}

#[derive(Clone, Copy)]
pub struct Annex<'a>(pub &'a dyn Backend);

pub fn publication_path(scope: &str) -> String {
    format!("scopes/{scope}.json")
}

fn segment_path(name: &str) -> String {
    format!("history/{name}.json")
}

impl Annex<'_> {
    /// `missing` is the cause to give for one that is not there.
    pub async fn publications(self, ledger: &Ledger, missing: &str) -> Publications {
        let read = |scope: &String| {
            let (object, scope) = (self.0.beside(&publication_path(scope)), scope.clone());
            async move {
                let publication = match object.read().await {
                    Ok(Some(content)) => Publication::from_bytes(content.bytes, &scope)
                        .map_err(|fault| format!("its publication {fault}")),
                    Ok(None) => Err(missing.into()),
                    Err(error) => Err(error.to_string()),
                };
                (scope, publication.map(Arc::new))
            }
        };
        Publications(join_all(ledger.published_scopes().map(read)).await.into_iter().collect())
    }

    pub async fn publish(
        self,
        scope: &str,
        mut starts_afresh: bool,
        mut next: impl FnMut(Option<Publication>) -> Option<Publication>,
    ) -> Result<()> {
        let object = self.0.beside(&publication_path(scope));
        let mut attempts = Attempts::at_shared_work(&*object);
        let unusable = |fault| {
            Error::hinted(
                format!("the publication of {scope} {fault}; it was left as it is"),
                format!(
                    "restore {} beside the ledger, or start afresh with `subnetctl ledger forget {scope}`",
                    publication_path(scope)
                ),
            )
        };
        let mut forgotten = None;
        loop {
            let content = object.read().await?;
            let mut bytes = content.as_ref().map(|content| content.bytes.clone());
            if std::mem::take(&mut starts_afresh) {
                forgotten.clone_from(&bytes);
            }
            bytes.take_if(|bytes| forgotten.as_ref() == Some(bytes));
            let last = bytes.map(|bytes| Publication::from_bytes(bytes, scope));
            let Some(publication) = next(last.transpose().map_err(unusable)?) else {
                return Ok(());
            };
            if attempts.swap(content.as_ref(), publication.to_bytes()?).await? {
                return Ok(());
            }
        }
    }

    /// Moves the oldest events to a segment. They have left the ledger only if it is then written.
    pub async fn archive(self, ledger: &mut Ledger) -> Result<()> {
        // Runs that race leave their own newest event out, and so mostly write the same segment.
        let count = ledger.events.len().saturating_sub(1) / MOST_RECENT_EVENTS * MOST_RECENT_EVENTS;
        if count == 0 {
            return Ok(());
        }
        ledger.events.sort_by_key(|event| event.at);
        let (earlier, events) = (self.segments(ledger).await?, ledger.events[..count].to_vec());
        let segment = Segment { format_version: LEDGER_FORMAT, earlier, events };
        let mut bytes = serde_json::to_vec(&segment).map_err(Error::new)?;
        bytes.push(b'\n');
        let name = name_of(&bytes);
        self.put(&segment_path(&name), bytes).await?;
        ledger.events.drain(..count);
        ledger.last_segment = Some(name);
        Ok(())
    }

    pub async fn history(self, ledger: &Ledger) -> Result<Vec<Event>> {
        let names = stream::iter(self.segments(ledger).await?);
        let read = async |name: String| self.segment(&name).await.map(|it| it.events);
        let mut events: Vec<_> = names.map(read).buffered(READS_AT_ONCE).try_concat().await?;
        events.extend_from_slice(&ledger.events);
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    /// Copies all that a ledger names, as it is.
    pub async fn copy_to(self, other: Annex<'_>, ledger: &Ledger) -> Result<()> {
        let mut paths = Vec::from_iter(ledger.published_scopes().map(|it| publication_path(it)));
        paths.extend(self.segments(ledger).await?.iter().map(|name| segment_path(name)));
        for path in paths {
            if let Some(content) = self.0.beside(&path).read().await? {
                other.put(&path, content.bytes).await?;
            }
        }
        Ok(())
    }

    /// The names of a ledger's segments, oldest first.
    async fn segments(self, ledger: &Ledger) -> Result<Vec<String>> {
        let Some(last) = &ledger.last_segment else { return Ok(Vec::new()) };
        Ok([self.segment(last).await?.earlier, vec![last.clone()]].concat())
    }

    async fn segment(self, name: &str) -> Result<Segment> {
        let unusable = |fault: &str| {
            Error::hinted(
                format!("the ledger's {} is {fault}", segment_path(name)),
                "restore it from git or from the bucket's versions",
            )
        };
        if !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(unusable("no part of its history"));
        }
        let content = self.0.beside(&segment_path(name)).read().await?;
        let text = text::decode(content.ok_or_else(|| unusable("missing"))?.bytes);
        let text = text.ok().filter(|text| name_of(text.as_bytes()) == name);
        text.and_then(|text| serde_json::from_str(&text).ok()).ok_or_else(|| unusable("damaged"))
    }

    async fn put(self, path: &str, bytes: Vec<u8>) -> Result<()> {
        let object = self.0.beside(path);
        let mut attempts = Attempts::at_shared_work(&*object);
        loop {
            let content = object.read().await?;
            let is_there = content.as_ref().is_some_and(|it| it.bytes == bytes);
            if is_there || attempts.swap(content.as_ref(), bytes.clone()).await? {
                return Ok(());
            }
        }
    }
}

/// Git may change the end of a segment's only line.
fn name_of(segment: &[u8]) -> String {
    hash::digest(segment.trim_ascii_end())
}

impl Ledger {
    fn published_scopes(&self) -> impl Iterator<Item = &String> {
        let published = self.publishers.iter().filter(|(_, it)| **it == Publisher::Published);
        published.map(|(scope, _)| scope)
    }
}
