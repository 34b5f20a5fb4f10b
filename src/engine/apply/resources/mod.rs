//! The claims of Terraform's resources. As with a lease, ranges are picked inside the ledger's
//! compare-and-swap. Many resources can be served in one write.

mod serving;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::serving::{Refusal, Request, Served};
use super::Applier;
use super::journal::{Journal, TriesLog, reading_authors};
use super::outcome::unpublished;
use crate::engine::{Engine, require_any_read};
use crate::ledger::{Change, ClaimId, Entry, Ledger, Update, Write};
use crate::plan::{Action, Facts};
use crate::scope::Scope;
use crate::space::Snapshot;
use crate::storage::audit::Authors;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

/// Lives as long as one run of Terraform. It reads the ledger and the clouds at most once, and only
/// when they are needed.
pub struct Resources {
    applier: Applier,
    /// With the publications.
    loaded: Option<Ledger>,
    /// As this run's last write has left it.
    written: Option<Ledger>,
    world: Option<(Snapshot, Facts)>,
    authors: Option<Authors>,
    /// What has been offered, for later offers to keep clear of.
    offered: Vec<Update>,
    /// The ledger as if those were taken, until the next write.
    proposed: Option<Ledger>,
}

impl Resources {
    pub fn new(applier: Applier) -> Result<Self> {
        if applier.engine.scope.name.is_none() {
            return Err(Error::hinted("the scope has no `name`", "add one at the top of its file"));
        }
        applier.require_named_ledger("Terraform's claims would be recorded")?;
        let (loaded, written, world, authors, offered, proposed) = Default::default();
        Ok(Self { applier, loaded, written, world, authors, offered, proposed })
    }

    pub fn engine(&self) -> &Engine {
        &self.applier.engine
    }

    pub async fn ledger(&mut self) -> Result<&Ledger> {
        let loaded = match &mut self.loaded {
            Some(loaded) => loaded,
            none => none.insert(self.applier.ledger.load().await?),
        };
        Ok(self.written.as_ref().unwrap_or(loaded))
    }

    /// What each request would get. Nothing is written.
    pub async fn offer(&mut self, requests: &[Request]) -> Result<Vec<Served>> {
        let (snapshot, facts) = self.world_for(requests).await?;
        let write = Write::new(&snapshot.scope, snapshot.now);
        let mut ledger = match self.proposed.take() {
            Some(proposed) => proposed,
            None => {
                let mut ledger = self.ledger().await?.clone();
                let earlier = self.offered.iter().map(Change::Put);
                let earlier = Vec::from_iter(earlier.filter(|it| ledger.check_fits(*it).is_ok()));
                ledger.make(&earlier, &write);
                ledger
            }
        };
        let result = serving::serve(&snapshot, &facts, &mut ledger, requests, &write);
        (self.world, self.proposed) = (Some((snapshot, facts)), Some(ledger));
        let (served, actions) = result?;
        self.offered.extend(actions.iter().filter_map(|action| action.update().cloned()));
        Ok(served)
    }

    /// Reserves what each request lacks, and releases what it has dropped.
    pub async fn reserve(&mut self, requests: &[Request]) -> Result<Vec<Served>> {
        let (snapshot, facts) = self.world_for(requests).await?;
        let result = self.reserve_in(&snapshot, &facts, requests).await;
        self.world = Some((snapshot, facts));
        result
    }

    async fn reserve_in(
        &mut self,
        snapshot: &Snapshot,
        facts: &Facts,
        requests: &[Request],
    ) -> Result<Vec<Served>> {
        let (applier, engine) = (&self.applier, &self.applier.engine);
        applier.prepare()?;
        // Without its file, a scope has nothing to publish. Nobody waits for it to, either.
        let mut publishing = None;
        if engine.scope.has_file && self.authors.is_none() {
            publishing = Some(applier.publish_first(snapshot).await);
        }
        let authors = match &self.authors {
            Some(authors) => authors.clone(),
            None => reading_authors(engine, snapshot).await,
        };
        let write = Write::new(&snapshot.scope, engine.clock.now()).by(authors.clone());
        let mut log = TriesLog::new(Journal::anonymous(engine)?.by(authors.clone()));
        let edit = |ledger: &mut Ledger| {
            if matches!(publishing, Some(Ok(()))) {
                ledger.note_published(engine.scope.ledger_name());
            }
            let (served, actions) = serving::serve(snapshot, facts, ledger, requests, &write)?;
            ledger.conflict().map_or(Ok(()), |conflict| Err(Error::new(conflict)))?;
            log.attempt(actions).map(|()| (served, ledger.clone()))
        };
        let result = applier.ledger.update(edit).await;
        let (mut served, written) = log.conclude(result)?;
        if let Some((Err(error), granted)) = publishing.zip(served.iter_mut().flatten().next()) {
            granted.warnings.push(unpublished(error));
        }
        (self.written, self.proposed, self.authors) = (Some(written), None, Some(authors));
        Ok(served)
    }

    /// Puts the entries of each resource into quarantine, and says what keeps any from going. It
    /// reads no cloud, and is safe to repeat.
    pub async fn release(&mut self, nonces: &[String]) -> Result<Vec<Result<(), Refusal>>> {
        let scope = Arc::clone(&self.engine().scope);
        self.release_of(&scope, nonces).await
    }

    /// For a resource whose state is lost. `name` is its claim's, or `SCOPE/NAME`.
    pub async fn release_named(&mut self, name: &str) -> Result<Vec<Entry>> {
        let own = Arc::clone(&self.engine().scope);
        let ledger = self.ledger().await?;
        let claim = ledger.claim_called(own.ledger_name(), name);
        let Some(entry) = ledger.of_claim(&claim.scope, &claim.name).first().copied() else {
            let cause = format!("the ledger has no claim {claim}");
            return Err(FailureKind::NotFound.error(cause, "`subnetctl ledger list` names them"));
        };
        let Some(managed) = entry.origin.terraform() else {
            let advice = match entry.lease() {
                Some(_) => "use `subnetctl lease release`",
                None => "remove it from its scope file, and apply with --allow-release",
            };
            return Err(FailureKind::Refused.error(format!("{claim} is not Terraform's"), advice));
        };
        let (nonce, entries) = (managed.nonce.clone(), ledger.of_resource(&managed.nonce));
        if managed.arguments.is_empty() {
            let cause = format!("{claim} is only a part of a resource");
            return Err(FailureKind::Refused.error(cause, "name the claim that it is carved from"));
        }
        let entries = entries.into_iter().cloned().collect();
        let scope = match claim.scope == own.ledger_name() {
            true => own,
            false => Arc::new(Scope::named(&claim.scope, own.ledger.clone())?),
        };
        match self.release_of(&scope, &[nonce]).await?.pop() {
            Some(Err(refusal)) => Err(FailureKind::Refused.with_hint(refusal.message, None)),
            _ => Ok(entries),
        }
    }

    async fn release_of(
        &mut self,
        scope: &Arc<Scope>,
        nonces: &[String],
    ) -> Result<Vec<Result<(), Refusal>>> {
        self.ledger().await?;
        let (applier, now) = (&self.applier, self.applier.engine.clock.now());
        applier.prepare()?;
        // A published pool has its own quarantine.
        let published = self.loaded.as_ref().map(|it| it.publications_for(scope.publisher_name()));
        let widened = published.unwrap_or_default().widen(scope, now);
        let journal = Journal::anonymous(&applier.engine)?;
        let write = Write::new(&widened, now).by(journal.authors.clone());
        let mut log = TriesLog::new(journal);
        let edit = |ledger: &mut Ledger| {
            let (users, mut actions) = (users_of_resources(ledger), Vec::new());
            let mut release = |nonce: &String| match users.get(nonce.as_str()) {
                Some(users) => Err(Refusal::because(format!(
                    "{} is carved from it or extends it; release that first",
                    text::some_of(users)
                ))),
                None => {
                    let entries = ledger.of_resource(nonce).into_iter();
                    actions.extend(entries.map(|entry| Action::release(ledger, entry)));
                    Ok(())
                }
            };
            let results = Vec::from_iter(nonces.iter().map(&mut release));
            ledger.make(&Vec::from_iter(actions.iter().filter_map(|it| it.change())), &write);
            log.attempt(actions).map(|()| (results, ledger.clone()))
        };
        let result = applier.ledger.update(edit).await;
        let (results, written) = log.conclude(result)?;
        (self.written, self.proposed) = (Some(written), None);
        Ok(results)
    }

    /// With the requests' claims in its scope, and the answers that their plan needs. The caller
    /// puts it back.
    async fn world_for(&mut self, requests: &[Request]) -> Result<(Snapshot, Facts)> {
        self.ledger().await?;
        let engine = &self.applier.engine;
        let (mut snapshot, mut facts) = match self.world.take() {
            Some(world) => world,
            None => {
                let ledger = self.loaded.clone().unwrap_or_default();
                let snapshot = engine.snapshot_with(Ok(ledger), false).await?;
                require_any_read(&snapshot.inventory.targets)?;
                (snapshot, engine.known_facts()?)
            }
        };
        snapshot.set_claims(&engine.scope, requests.iter().flat_map(|it| it.claims.clone()));
        if engine.scope.has_accounts() {
            let ledger = self.written.as_ref().unwrap_or(&snapshot.ledger);
            engine
                .answer_for(&snapshot, ledger, &serving::options_for(requests), &mut facts)
                .await?;
        }
        Ok((snapshot, facts))
    }
}

/// By nonce, the other claims that need one of that resource's ranges.
fn users_of_resources(ledger: &Ledger) -> HashMap<&str, Vec<ClaimId>> {
    let mut users = HashMap::<_, Vec<_>>::new();
    for entry in ledger.entries() {
        let parent = entry.parent().map(|it| ledger.of_claim(&it.scope, &it.name));
        let nonce = parent.and_then(|parent| parent.first()?.nonce());
        if let Some(nonce) = nonce.filter(|nonce| entry.nonce() != Some(nonce)) {
            users.entry(nonce).or_default().push(entry.key.claim_id());
        }
    }
    users.values_mut().for_each(Vec::dedup);
    users
}
