//! Reads the ledger, and changes it without a lock.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::annex::{Annex, publication_path};
use super::attempts::Attempts;
use super::backend::{Backend, BucketObject, Content, LocalFile};
use super::{Event, Ledger, Publisher};
use crate::inventory::Publication;
use crate::scope::LedgerLocation;
use crate::storage::buckets::Buckets;
use crate::support::error::{Error, Result};

#[derive(Clone)]
pub struct LedgerStore {
    location: LedgerLocation,
    backend: Arc<dyn Backend>,
    /// A run that writes many times mostly reads its own last write, and need not parse that.
    last_written: Arc<Mutex<Option<Written>>>,
}

struct Written {
    bytes: Vec<u8>,
    ledger: Ledger,
}

/// The ledger for those who must not change it.
#[derive(Clone)]
pub struct ReadOnlyLedger(LedgerStore);

impl ReadOnlyLedger {
    pub async fn load(&self) -> Result<Ledger> {
        self.0.load().await
    }

    /// Fails if a scope's publication could not be read, whether there is one or not.
    pub async fn try_publication(&self, scope: &str) -> Result<()> {
        self.0.backend.beside(&publication_path(scope)).version().await.map(drop)
    }

    /// Every event of a ledger that was loaded from here, oldest first.
    pub async fn history(&self, ledger: &Ledger) -> Result<Vec<Event>> {
        self.0.annex().history(ledger).await
    }

    /// Changes whenever the ledger does, and costs less to get. `None` if there is no ledger.
    pub async fn version(&self) -> Result<Option<String>> {
        self.0.backend.version().await
    }

    pub fn location(&self) -> &LedgerLocation {
        self.0.location()
    }
}

impl LedgerStore {
    pub fn open(location: &LedgerLocation, buckets: &Arc<dyn Buckets>) -> Self {
        let backend: Arc<dyn Backend> = match location {
            LedgerLocation::Default(path) | LedgerLocation::File(path) => {
                Arc::new(LocalFile { path: path.clone(), original: None })
            }
            LedgerLocation::Bucket(url) => {
                Arc::new(BucketObject::new(url.clone(), Arc::clone(buckets)))
            }
        };
        Self::new(location.clone(), backend)
    }

    pub fn new(location: LedgerLocation, backend: Arc<dyn Backend>) -> Self {
        Self { location, backend, last_written: Arc::default() }
    }

    /// A copy to rehearse on. That of a bucket starts empty, since a sandbox has no credentials.
    pub fn sandboxed(location: &LedgerLocation, copy: PathBuf) -> Self {
        let (location, original) = match location {
            LedgerLocation::Default(path) => {
                (LedgerLocation::Default(copy.clone()), Some(path.clone()))
            }
            LedgerLocation::File(path) => (location.clone(), Some(path.clone())),
            LedgerLocation::Bucket(_) => (LedgerLocation::Default(copy.clone()), None),
        };
        Self::new(location, Arc::new(LocalFile { path: copy, original }))
    }

    pub fn read_only(&self) -> ReadOnlyLedger {
        ReadOnlyLedger(self.clone())
    }

    pub fn location(&self) -> &LedgerLocation {
        &self.location
    }

    /// With the publications.
    pub async fn load(&self) -> Result<Ledger> {
        let mut ledger = self.usable(self.read().await?.1)?;
        let is_in_bucket = matches!(self.location, LedgerLocation::Bucket(_));
        let missing = if is_in_bucket { super::MISSING } else { super::NOT_CHECKED_OUT };
        ledger.publications = self.annex().publications(&ledger, missing).await;
        Ok(ledger)
    }

    /// Replaces a scope's publication with what `next` makes of the last, if it makes anything. It
    /// counts once [`Ledger::note_published`] is written too.
    pub async fn publish(
        &self,
        ledger: &Ledger,
        scope: &str,
        next: impl FnMut(Option<Publication>) -> Option<Publication>,
    ) -> Result<()> {
        let starts_afresh =
            ledger.publishers.get(scope).is_some_and(|it| *it != Publisher::Published);
        self.annex().publish(scope, starts_afresh, next).await
    }

    /// Edits the ledger by compare-and-swap. After a lost race or a lost reply `edit` runs again
    /// on what is there by then, so it must check its own assumptions and be safe to repeat.
    pub async fn update<T>(&self, mut edit: impl FnMut(&mut Ledger) -> Result<T>) -> Result<T> {
        self.swap_until_done(|stored| {
            let before = self.usable(stored)?;
            let mut after = before.clone();
            let result = edit(&mut after)?;
            Ok(((after != before).then_some(after), result))
        })
        .await
    }

    /// Makes an empty ledger, and says whether there was none.
    pub async fn init(&self) -> Result<bool> {
        let id = Some(uuid::Uuid::new_v4().to_string());
        self.swap_until_done(|stored| match stored {
            None => Ok((Some(Ledger { id: id.clone(), ..Ledger::default() }), true)),
            Some(_) => Ok((None, self.usable(stored)?.id == id)),
        })
        .await
    }

    /// Moves the ledger, and leaves a pointer that refuses further use of this one.
    ///
    /// The pointer is written first and keeps the entries. So there are never two live ledgers,
    /// and a migration that is cut short is finished by running it again.
    /// `destination` is `to` as a scope file names it.
    pub async fn migrate(&self, to: &Self, destination: &str) -> Result<Ledger> {
        let own_id = self.read().await?.1.and_then(|ledger| ledger.id);
        let taken = || {
            Error::hinted(
                format!("there is a ledger at {destination} already"),
                "choose a new place",
            )
        };
        let existing = to.read().await?.1;
        let is_resumed =
            existing.as_ref().is_some_and(|other| other.id == own_id && other.moved_to.is_none());
        if existing.is_some() && !is_resumed {
            return Err(taken());
        }
        let frozen = self.swap_until_done(|stored| match stored {
            Some(ledger) if ledger.moved_to.as_deref() == Some(destination) => Ok((None, ledger)),
            Some(Ledger { moved_to: None, .. }) if is_resumed => Err(taken()),
            None => Err(Error::new(format!("there is no ledger at {} to move", self.location))),
            Some(_) => {
                let ledger = Ledger { moved_to: Some(destination.into()), ..self.usable(stored)? };
                Ok((Some(ledger.clone()), ledger))
            }
        });
        let ledger = Ledger { moved_to: None, ..frozen.await? };
        let copy = |stored: Option<Ledger>| match stored {
            None => Ok((Some(ledger.clone()), ())),
            Some(copy) if copy.id == ledger.id => Ok((None, ())),
            Some(_) => Err(taken()),
        };
        let copied = async {
            self.annex().copy_to(to.annex(), &ledger).await?;
            to.swap_until_done(copy).await
        };
        let Err(error) = copied.await else { return Ok(ledger) };
        // Back into use only if the copy is known not to exist.
        if to.read().await.is_ok_and(|(_, copy)| copy.is_none_or(|copy| copy.id != ledger.id)) {
            self.swap_until_done(|stored| {
                Ok((stored.map(|old| Ledger { moved_to: None, ..old }), ()))
            })
            .await?;
            return Err(error);
        }
        Err(Error::hinted(error, "run the same command again to finish the move"))
    }

    async fn read(&self) -> Result<(Option<Content>, Option<Ledger>)> {
        let content = self.backend.read().await?;
        let parse = |content: &Content| match self.last_written().take() {
            Some(Written { bytes, ledger }) if bytes == content.bytes => Ok(ledger),
            _ => Ledger::from_bytes(content.bytes.clone(), &self.location),
        };
        let ledger = content.as_ref().map(parse).transpose()?;
        Ok((content, ledger))
    }

    fn usable(&self, stored: Option<Ledger>) -> Result<Ledger> {
        let location = &self.location;
        match stored {
            Some(Ledger { moved_to: Some(destination), .. }) => Err(Error::hinted(
                format!("the ledger {location} has moved to {destination}"),
                "set `ledger` in the scope file to that",
            )),
            Some(ledger) => Ok(ledger),
            None if matches!(location, LedgerLocation::Default(_)) => Ok(Ledger::default()),
            // Taking a typo for an empty ledger would hand out every reserved range again.
            None => Err(Error::hinted(
                format!("the ledger {location} does not exist"),
                "check that location, or make a new one with `subnetctl ledger init`",
            )),
        }
    }

    /// `decide` gives the ledger to write, if any, and the result.
    async fn swap_until_done<T>(
        &self,
        mut decide: impl FnMut(Option<Ledger>) -> Result<(Option<Ledger>, T)>,
    ) -> Result<T> {
        let mut attempts = Attempts::new(&*self.backend);
        loop {
            let (content, stored) = self.read().await?;
            let (ledger, result) = decide(stored)?;
            let Some(mut ledger) = ledger else { return Ok(result) };
            ledger.id.get_or_insert_with(|| uuid::Uuid::new_v4().to_string());
            // The events lose nothing by waiting in the ledger, so this stops no write.
            if let Err(error) = self.annex().archive(&mut ledger).await {
                tracing::warn!("the ledger keeps its older history in itself: {error}");
            }
            let bytes = ledger.to_bytes()?;
            if attempts.swap(content.as_ref(), bytes.clone()).await? {
                *self.last_written() = Some(Written { bytes, ledger });
                return Ok(result);
            }
        }
    }

    fn last_written(&self) -> MutexGuard<'_, Option<Written>> {
        self.last_written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn annex(&self) -> Annex<'_> {
        Annex(&*self.backend)
    }
}
