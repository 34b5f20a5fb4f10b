//! Which of the ledger's entries each claim answers for, or why that cannot be told.

use std::collections::{HashMap, HashSet};

use super::draft::Blocked;
use super::{Reason, limits};
use crate::ledger::Entry;
use crate::scope::Scope;
use crate::space::Space;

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
pub fn holdings<'a>(space: &Space<'a>, allow_release: bool) -> HashMap<&'a str, Holding<'a>> {
    let (scope, names) = (space.scope, &space.built().identities);
    let (mut holdings, mut contests) = (HashMap::new(), Vec::new());
    let mut inherited = HashSet::new();
    for claim in scope.claims.values() {
        let (own, old_names) = (names.entries(&claim.name), names.pending_renames(claim));
        let old = Vec::from_iter(old_names.iter().flat_map(|name| names.entries(name)));
        let missed = names.missed_rename(claim).filter(|_| own.is_empty() || !allow_release);
        let mut holding = Holding::default();
        let allowed =
            limits::check_entries(scope, space.inventory, claim, &[&own[..], &old].concat());
        let of_terraform = own.iter().chain(&old).find(|entry| entry.nonce().is_some());
        if let Err(refusal) = allowed {
            holding.fault = Some(refusal);
        } else if let Some(entry) = of_terraform.filter(|_| claim.origin.terraform().is_none()) {
            holding.fault = Some(Reason::NameTaken.because(format!(
                "{} is managed by Terraform; remove it from the scope file, which releases nothing",
                entry.key.claim
            )));
        } else if let Some((former, present)) = missed {
            holding.disputed = names.entries(present);
            holding.fault = Some(outdated(former, present, !own.is_empty()));
        } else if let Some(&old_name) = old_names.first() {
            let rival = old_names.get(1).copied().or((!own.is_empty()).then_some(&claim.name));
            holding.fault = rename_fault(scope, old_name, rival);
            if holding.fault.is_none() && !inherited.insert(old_name) {
                let message = format!("another claim was {old_name} too; keep one `previously`");
                holding.fault = Some(Reason::Ambiguous.because(message));
            }
            contests.extend(old_names.iter().map(|name| (*name, &claim.name)));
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

/// `rival` is another name of the claim's that has entries too.
fn rename_fault(scope: &Scope, old_name: &str, rival: Option<&str>) -> Option<Blocked> {
    if let Some(rival) = rival {
        return Some(Reason::NameTaken.because(format!(
            "both {rival} and {old_name}, which `previously` names, have ranges in the ledger; \
             apply what frees this name first, or remove `previously` if the rename is long done"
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
