//! The ledger: every allocation, by scope, claim and zone.

mod backend;
mod change;
mod entry;
mod format;
mod record;
mod store;

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

#[cfg(test)]
pub use self::backend::{Backend, Content, Swap};
pub use self::change::{Change, Revision, Update, Write};
pub use self::entry::{
    Allocation, ClaimId, Domain, Entry, Key, Location, NetworkRef, Purpose, Quarantined, Ranges,
};
pub use self::record::{EntryRecord, KeyRecord, QuarantineRecord};
pub use self::store::{LedgerStore, ReadOnlyLedger, back_off};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// `None` until it is first written.
    pub id: Option<String>,
    entries: BTreeMap<Key, Stamped>,
    quarantine: Vec<Quarantined>,
    /// The present name of each claim that was renamed, for as long as it has an entry or says so.
    renames: BTreeMap<ClaimId, String>,
    moved_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Stamped {
    entry: Entry,
    /// Names the write that last changed the entry. It is random, where a counter would make every
    /// merge of a ledger in git a conflict. An entry from format 1 has none until it changes.
    stamp: Option<String>,
}

impl Ledger {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().map(|held| &held.entry)
    }

    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(key).map(|held| &held.entry)
    }

    pub fn of_scope<'a>(&'a self, scope: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.starting_at(Key::new(scope, "", None))
            .take_while(move |entry| entry.key.scope == scope)
    }

    pub fn of_claim<'a>(&'a self, scope: &str, claim: &str) -> Vec<&'a Entry> {
        let from = self.starting_at(Key::new(scope, claim, None));
        from.take_while(|entry| entry.key.scope == scope && entry.key.claim == claim).collect()
    }

    pub fn has_claim(&self, claim: &ClaimId) -> bool {
        !self.of_claim(&claim.scope, &claim.name).is_empty()
    }

    fn starting_at(&self, key: Key) -> impl Iterator<Item = &Entry> {
        self.entries.range(key..).map(|(_, held)| &held.entry)
    }

    pub fn quarantined(&self, now: Timestamp) -> impl Iterator<Item = &Quarantined> {
        self.quarantine.iter().filter(move |held| held.until > now)
    }

    /// What the claim that once had this name is called now.
    pub fn renamed_to(&self, former: &ClaimId) -> Option<&str> {
        self.renames.get(former).map(String::as_str)
    }

    /// The names that each renamed claim had.
    pub fn former_names(&self) -> HashMap<ClaimId, Vec<ClaimId>> {
        let mut names = HashMap::<_, Vec<_>>::new();
        for (former, present) in &self.renames {
            names.entry(ClaimId::new(&former.scope, present)).or_default().push(former.clone());
        }
        names
    }

    /// Two entries that hold one address or one name.
    pub fn conflict(&self) -> Option<String> {
        let mut ranges = Vec::new();
        let mut names = BTreeMap::new();
        for entry in self.entries() {
            for domain in entry.domains() {
                ranges.extend(entry.ranges.iter().map(|range| (domain.clone(), range, &entry.key)));
            }
            if let Some(other) = entry.name_slot().and_then(|slot| names.insert(slot, &entry.key)) {
                return Some(format!(
                    "{other} and {} both hold the name {}",
                    entry.key, entry.name
                ));
            }
        }
        // Sorted, a range that overlaps any later one overlaps the next.
        ranges.sort();
        ranges.array_windows().find_map(|[(domain, a, first), (next_domain, b, second)]| {
            let overlap = domain == next_domain && a.contains(b);
            overlap.then(|| format!("{a} of {first} overlaps {b} of {second}"))
        })
    }
}
