//! Which of the ledger's entries each claim answers for, across renames and old checkouts.

use std::collections::{HashMap, HashSet};

use super::{Blocked, Reason, limits};
use crate::inventory::Inventory;
use crate::ledger::{ClaimId, Entry, Ledger};
use crate::scope::{Claim, Scope};

#[derive(Default)]
pub struct Holding<'a> {
    /// Until the first apply after a rename, they are under the old name.
    pub entries: Vec<&'a Entry>,
    /// Entries that could be its own too. Nothing happens to them while it is blocked.
    pub disputed: Vec<&'a Entry>,
    /// Why it cannot be told what the claim has.
    pub fault: Option<Blocked>,
    /// Set where another claim says that it had this name. This one may then change nothing,
    /// since the entries could be the other's.
    pub contest: Option<Blocked>,
}

impl Holding<'_> {
    /// Why the entries under the claim's name may not be its own.
    pub fn doubt(&self) -> Option<&Blocked> {
        self.fault.as_ref().or(self.contest.as_ref())
    }
}

/// By claim name, for every claim of the scope.
pub fn holdings<'a>(
    scope: &'a Scope,
    inventory: &Inventory,
    ledger: &'a Ledger,
    allow_release: bool,
) -> HashMap<&'a str, Holding<'a>> {
    let renamed = scope.claims.values().filter_map(|it| Some((it.previously.as_deref()?, it)));
    let names = Names { scope, ledger, successors: renamed.collect() };
    let (mut holdings, mut contests) = (HashMap::new(), Vec::new());
    let mut inherited = HashSet::new();
    for claim in scope.claims.values() {
        let own = names.entries(&claim.name);
        let old_name = names.pending_rename(claim);
        let old = old_name.map(|name| names.entries(name)).unwrap_or_default();
        let mut holding = Holding::default();
        let allowed = limits::check_entries(scope, inventory, claim, &[&own[..], &old].concat());
        if let Err(refusal) = allowed {
            holding.fault = Some(refusal);
        } else if let Some((former, present)) = names.outdated(claim, allow_release) {
            holding.disputed = names.entries(present);
            holding.fault = Some(outdated(former, present, !own.is_empty()));
        } else if let Some(old_name) = old_name {
            holding.fault = rename_fault(scope, claim, old_name, !own.is_empty());
            if holding.fault.is_none() && !inherited.insert(old_name) {
                let message = format!("another claim was {old_name} too; keep one `previously`");
                holding.fault = Some(Reason::Ambiguous.because(message));
            }
            contests.push((old_name, &claim.name));
        }
        if own.is_empty() && holding.fault.is_none() {
            holding.entries = old;
        } else {
            holding.entries = own;
            holding.disputed.extend(old);
        }
        holdings.insert(claim.name.as_str(), holding);
    }
    for (name, heir) in contests {
        if let Some(holding) = holdings.get_mut(name) {
            holding.contest = Some(Reason::NameTaken.because(format!(
                "what it has could belong to {heir}, whose `previously` names it; apply that \
                 rename before the name is used again"
            )));
        }
    }
    holdings
}

fn rename_fault(scope: &Scope, claim: &Claim, old_name: &str, has_own: bool) -> Option<Blocked> {
    if has_own {
        return Some(Reason::NameTaken.because(format!(
            "both {} and {old_name}, which `previously` names, have ranges in the ledger; apply \
             what frees this name first, or remove `previously` if the rename is long done",
            claim.name
        )));
    }
    scope.claims.contains_key(old_name).then(|| {
        Reason::NameTaken.because(format!(
            "`previously` names {old_name}, which is still a claim; apply the rename before that \
             name is used again, or remove `previously` if it is long done"
        ))
    })
}

fn outdated(former: &str, present: &str, has_own: bool) -> Blocked {
    let way_out = if has_own {
        format!("pass --allow-release to let {present} go")
    } else {
        format!("rename it back with `previously = \"{present}\"`, or release {present} first")
    };
    Reason::NameTaken.because(format!(
        "{former} was renamed to {present}, and this scope file is from before that; update the \
         checkout or, if it is current, {way_out}"
    ))
}

struct Names<'a> {
    scope: &'a Scope,
    ledger: &'a Ledger,
    /// By the name in their `previously`.
    successors: HashMap<&'a str, &'a Claim>,
}

impl<'a> Names<'a> {
    fn entries(&self, name: &str) -> Vec<&'a Entry> {
        self.ledger.of_claim(self.scope.ledger_name(), name)
    }

    fn has_entries(&self, name: &str) -> bool {
        !self.entries(name).is_empty()
    }

    /// A rename only stops an old checkout while there is something that it could disturb.
    fn renamed_to(&self, name: &str) -> Option<&'a str> {
        self.recorded_rename(name).filter(|present| self.has_entries(present))
    }

    fn recorded_rename(&self, name: &str) -> Option<&'a str> {
        self.ledger.renamed_to(&ClaimId::new(self.scope.ledger_name(), name))
    }

    /// The name in `previously`, unless the ledger has nothing under it or has had this rename.
    fn unrecorded_rename(&self, claim: &'a Claim) -> Option<&'a str> {
        let old_name = claim.previously.as_deref()?;
        let is_done = self.recorded_rename(old_name) == Some(&claim.name);
        // Before either has an entry, whatever is marked with the old name could be either's.
        let is_reused_early =
            self.scope.claims.contains_key(old_name) && !self.has_entries(&claim.name);
        ((self.has_entries(old_name) || is_reused_early) && !is_done).then_some(old_name)
    }

    /// The name under which entries wait for this claim.
    fn pending_rename(&self, claim: &'a Claim) -> Option<&'a str> {
        let old_name = self.unrecorded_rename(claim)?;
        // A ledger of format 1 recorded no rename. If each name has its claim and its entries, the
        // old one has simply been used again.
        let namesake = self.scope.claims.get(old_name);
        let is_reused = namesake.is_some_and(|it| self.unrecorded_rename(it).is_none());
        (!is_reused || !self.has_entries(&claim.name)).then_some(old_name)
    }

    /// A rename of this claim that the ledger knows and the scope file does not: from, and to.
    fn outdated(&self, claim: &'a Claim, allow_release: bool) -> Option<(&'a str, &'a str)> {
        let has_own = self.has_entries(&claim.name);
        if has_own && allow_release {
            return None;
        }
        let mut names = vec![claim.name.as_str()];
        if !has_own {
            names.extend(claim.previously.as_deref().filter(|name| !self.has_entries(name)));
        }
        let mut renames = names.into_iter().filter_map(|name| Some((name, self.renamed_to(name)?)));
        renames.find(|(_, present)| !self.knows(present, claim))
    }

    /// Whether the scope file has the claim that is now called this, and not merely an earlier one
    /// of that name.
    fn knows(&self, present: &'a str, asking: &'a Claim) -> bool {
        let (mut name, mut seen) = (present, vec![asking.name.as_str()]);
        loop {
            let claim = self.successors.get(name).copied().filter(|it| !self.has_entries(&it.name));
            let Some(claim) = claim.or(self.scope.claims.get(name)) else { return false };
            match self.renamed_to(&claim.name) {
                Some(next) if !seen.contains(&claim.name.as_str()) => name = next,
                _ => return true,
            }
            seen.push(&claim.name);
        }
    }
}
