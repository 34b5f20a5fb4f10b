//! Every way in which the ledger changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::{ClaimId, Entry, Key, Ledger, Quarantined, Stamped};
use crate::scope::Scope;

/// What the cloud refused is left alone for at least this long, so that the next plan picks
/// another range.
const REFUSAL_HOLDS: Duration = Duration::from_hours(24);

/// One state of one entry. No later state of it has the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Revision {
    pub key: Key,
    pub hash: String,
}

/// Puts an entry in the ledger.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// What it takes the place of. After a rename, that has another key.
    pub replaces: Option<Revision>,
    pub entry: Entry,
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Put(&'a Update),
    /// `expired` if the entry ran out, and nobody gave it back.
    Release {
        revision: &'a Revision,
        expired: bool,
    },
}

impl<'a> Change<'a> {
    /// The entry that it expects to find, and takes away.
    pub fn expects(self) -> Option<&'a Revision> {
        match self {
            Self::Put(update) => update.replaces.as_ref(),
            Self::Release { revision, .. } => Some(revision),
        }
    }
}

/// What all changes of one run have in common.
pub struct Write<'a> {
    scope: &'a Scope,
    pub now: Timestamp,
    stamp: String,
}

impl<'a> Write<'a> {
    pub fn new(scope: &'a Scope, now: Timestamp) -> Self {
        Self { scope, now, stamp: format!("{:016x}", uuid::Uuid::new_v4().as_u64_pair().1) }
    }

    fn stamped(&self, entry: Entry) -> Stamped {
        let can_expire = entry.expires.is_some() || entry.lease().is_some();
        let mut could_be_in = BTreeSet::new();
        if can_expire && entry.network().is_none() {
            could_be_in = self.scope.places();
        }
        Stamped { entry, stamp: Some(self.stamp.clone()), could_be_in, overdue: false }
    }

    fn quarantined(&self, entry: Entry, unused_since: Timestamp, refused: bool) -> Quarantined {
        let least = if refused { REFUSAL_HOLDS } else { Duration::ZERO };
        let length = self.scope.quarantine_of(entry.pool.as_deref(), entry.lease()).max(least);
        let start = Timestamp::from_second(unused_since.as_second());
        let until = start.and_then(|it| it.checked_add(length)).unwrap_or(Timestamp::MAX);
        Quarantined { entry, until, refused }
    }

    /// A lease that merely ran out has been unused since then, however late it is taken back.
    fn released(&self, held: Stamped, expired: bool) -> Quarantined {
        let lapsed = held.entry.lease().filter(|_| expired && !held.overdue);
        let unused_since = lapsed.map_or(self.now, |lease| lease.expires_at.min(self.now));
        self.quarantined(held.entry, unused_since, false)
    }
}

impl Ledger {
    pub fn revision(&self, entry: &Entry) -> Revision {
        let hash = self.entries.get(&entry.key).map(Stamped::revision).unwrap_or_default();
        Revision { key: entry.key.clone(), hash }
    }

    /// The update that puts `after` in place of `before`.
    pub fn update(&self, before: Option<&Entry>, after: Entry) -> Update {
        Update { replaces: before.map(|entry| self.revision(entry)), entry: after }
    }

    /// Whether the ledger is as the change would leave it, by this run or by an earlier one.
    pub fn has_had(&self, change: Change<'_>) -> bool {
        let Update { replaces, entry: after } = match change {
            Change::Put(update) => update,
            Change::Release { revision, .. } => return self.get(&revision.key).is_none(),
        };
        let Some(held) = self.get(&after.key) else { return false };
        let has_moved_on = || replaces.as_ref().is_none_or(|old| !self.has(old));
        // The id of a new subnet is filled in after the change, so that is no difference.
        let only_gained_id = || *after == held.clone().with_subnet_id(None) && has_moved_on();
        let is_rekeyed = |old: &Revision| old.key == after.key || self.get(&old.key).is_none();
        (held == after || only_gained_id()) && replaces.as_ref().is_none_or(is_rekeyed)
    }

    fn has(&self, revision: &Revision) -> bool {
        self.entries.get(&revision.key).is_some_and(|held| held.revision() == revision.hash)
    }

    /// Why a change that is still to be made no longer fits.
    pub fn check_fits(&self, change: Change<'_>) -> Result<(), String> {
        let changed = |key: &Key| Err(format!("the ledger's entry for {key} has changed"));
        if let Some(expected) = change.expects().filter(|expected| !self.has(expected)) {
            return changed(&expected.key);
        }
        if let Change::Put(Update { replaces, entry }) = change
            && replaces.as_ref().is_none_or(|old| old.key != entry.key)
            && self.get(&entry.key).is_some()
        {
            return changed(&entry.key);
        }
        Ok(())
    }

    /// Makes changes that fit, all at once.
    pub fn make(&mut self, changes: &[Change<'_>], write: &Write<'_>) {
        if changes.is_empty() {
            return;
        }
        let mut renames = self.renames_done_by(changes, write.scope);
        let mut written = HashMap::new();
        for change in changes {
            let before = change.expects().and_then(|old| self.entries.remove(&old.key));
            let entry = match *change {
                Change::Put(update) => &update.entry,
                Change::Release { revision, expired } => {
                    // No saved plan takes a lease, and there is no end to their holders.
                    if before.as_ref().is_some_and(|held| held.entry.lease().is_none()) {
                        self.releases.insert(revision.key.clone(), write.stamp.clone());
                    }
                    self.quarantine.extend(before.map(|held| write.released(held, expired)));
                    continue;
                }
            };
            let mut after = write.stamped(entry.clone());
            if let Some(mut before) = before {
                if before.entry.key.claim != entry.key.claim {
                    renames.insert(before.entry.key.claim_id(), entry.key.claim.clone());
                }
                if !after.could_be_in.is_empty() {
                    after.could_be_in.append(&mut before.could_be_in);
                }
                // A subnet that is planned anew at another range gives up the old one.
                if !entry.ranges.has(before.entry.ranges.cidr) {
                    self.quarantine.push(write.released(before, false));
                }
            }
            written.entry((&entry.key.scope, entry.ranges.cidr)).or_insert(Vec::new()).push(entry);
            self.releases.remove(&entry.key);
            self.entries.insert(entry.key.clone(), after);
        }
        self.quarantine.retain(|Quarantined { entry: released, until, .. }| {
            let mut same =
                written.get(&(&released.key.scope, released.ranges.cidr)).into_iter().flatten();
            let domains = released.domains();
            // A subnet that comes back without its further ranges leaves those in quarantine.
            let is_taken_back = same.any(|entry| {
                entry.ranges.has_all_of(&released.ranges)
                    && entry.domains().iter().any(|it| domains.contains(it))
            });
            *until > write.now && !is_taken_back
        });
        self.follow(renames, write.scope);
    }

    /// A rename is done once the new name is written to, or as soon as there is nothing to move.
    fn renames_done_by(&self, changes: &[Change<'_>], scope: &Scope) -> HashMap<ClaimId, String> {
        let mut written = HashSet::new();
        for change in changes {
            if let Change::Put(update) = change {
                written.insert(&update.entry.key.claim);
            }
        }
        // The entries under a name that is also a former one could be another claim's.
        let formers: HashSet<_> = scope.claims.values().flat_map(|it| &it.previously).collect();
        let is_in_doubt = |name: &String| {
            formers.contains(name)
                || self.renamed_to(&ClaimId::new(scope.ledger_name(), name)).is_some()
        };
        let mut renames = HashMap::new();
        let claims = scope.claims.values();
        for (claim, name) in claims.flat_map(|it| it.previously.iter().map(move |name| (it, name)))
        {
            let former = ClaimId::new(scope.ledger_name(), name);
            let is_done = (self.of_claim(&former.scope, name).is_empty()
                && (written.contains(&claim.name) || !is_in_doubt(&claim.name)))
                || (written.contains(&claim.name) && !scope.claims.contains_key(name));
            let present = self.renamed_to(&former).map(|it| ClaimId::new(&former.scope, it));
            if is_done && present.is_none_or(|present| !self.has_claim(&present)) {
                renames.insert(former, claim.name.clone());
            }
        }
        renames
    }

    /// Notes new names, and lets what refers to the old ones follow.
    ///
    /// A rename outlives its claim's entries, because a subnet can go on carrying the old marker.
    /// It is forgotten once the old name is in use again and the new one is not. A claim that says
    /// `previously` is in use: it would take a forgotten rename for one that is still to do.
    fn follow(&mut self, mut renames: HashMap<ClaimId, String>, scope: &Scope) {
        let live: HashSet<_> = self.entries().map(|entry| entry.key.claim_id()).collect();
        for Stamped { entry, .. } in self.entries.values_mut() {
            if let Some(parent) = entry.parent().filter(|parent| !live.contains(parent)) {
                entry.set_parent(renames.get(&parent).map(String::as_str));
            }
        }
        for (former, present) in &mut self.renames {
            if let Some(newer) = renames.get(&ClaimId::new(&former.scope, present)) {
                present.clone_from(newer);
            }
        }
        let is_live = |former: &ClaimId, it: &str| live.contains(&ClaimId::new(&former.scope, it));
        renames.retain(|former, present| is_live(former, present));
        self.renames.extend(renames);
        self.renames.retain(|former, present| {
            let claim = scope.claims.get(present);
            let is_in_use = is_live(former, present)
                || former.scope != scope.ledger_name()
                || claim.is_some_and(|claim| claim.previously.contains(&former.name));
            former.name != *present && (is_in_use || !live.contains(former))
        });
    }

    /// Notes that leases which have run out are still built on.
    pub fn note_overdue(&mut self, keys: &[Key], now: Timestamp) {
        for key in keys {
            if let Some(held) = self.entries.get_mut(key) {
                held.overdue |= held.entry.has_expired(now);
            }
        }
    }

    /// Notes the subnet that was built for an entry, unless the entry has changed meanwhile.
    pub fn fulfil(&mut self, planned: &Entry, subnet_id: &str, write: &Write<'_>) {
        if let Some(held) = self.entries.get_mut(&planned.key)
            && held.entry.ranges == planned.ranges
            && held.entry.subnet_id() != Some(subnet_id)
        {
            *held = write.stamped(held.entry.clone().with_subnet_id(Some(subnet_id)));
        }
    }

    /// Drops an entry whose subnet cannot be built, unless it has changed meanwhile. If the cloud
    /// refused it for something that no listing shows, the ledger has to remember that.
    pub fn abandon(&mut self, planned: &Entry, refused: bool, write: &Write<'_>) {
        if self.get(&planned.key) == Some(planned) {
            self.entries.remove(&planned.key);
            if refused {
                self.quarantine.push(write.quarantined(planned.clone(), write.now, true));
            }
        }
    }
}
