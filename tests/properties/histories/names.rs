//! Nothing changes hands in a rename, and a checkout from before one changes nothing of it.

use std::collections::BTreeMap;

use super::steps::Run;
use crate::properties::Property;
use crate::properties::checkout::Claim;
use crate::properties::ledger::Entry;

#[derive(Default)]
pub struct Renames {
    /// By scope and former name, the name under which the claim has entries now.
    live: BTreeMap<(String, String), String>,
    /// Every rename that there has been, as two markers.
    past: Vec<(String, String)>,
}

impl Renames {
    /// Whether a marker is one that the entry's claim has had.
    pub fn leads_to(&self, marker: &str, entry: &Entry, claim: Option<&Claim>) -> bool {
        let former = claim.iter().flat_map(|claim| &claim.previously);
        let mut markers = Vec::from_iter(former.map(|name| format!("{}/{name}", entry.scope)));
        markers.push(entry.marker());
        for (from, to) in self.past.iter().rev() {
            markers.extend(markers.contains(to).then(|| from.clone()));
        }
        markers.iter().any(|it| it == marker)
    }

    pub fn follow(&mut self, before: &[Entry], after: &[Entry], run: &Run) -> Property {
        let (scope, claims) = (&run.checkout.scope, &run.checkout.claims);
        let of = |ledger: &[Entry], name: &str| {
            Vec::from_iter(
                ledger.iter().filter(|it| it.scope == *scope && it.claim == name).cloned(),
            )
        };
        // What an entry is carved from or extends follows that claim's own renames.
        let held = |ledger, name| {
            let entries = of(ledger, name).into_iter();
            Vec::from_iter(entries.map(|it| Entry { parent: None, extends: None, ..it }))
        };
        let key = |name: &str| (scope.clone(), name.to_owned());
        let is_in_file = |name: &String| {
            claims.iter().any(|(own, it)| own == name || it.previously.contains(name))
        };
        let mut done = Vec::new();
        // Terraform goes by its own code, and not by the claims of the checkout.
        for (name, claim) in claims.iter().filter(|_| run.terraform.is_none()) {
            if let Some(present) = self.live.get(&key(name)).filter(|present| !is_in_file(present))
            {
                let is_only_released = of(after, name).is_empty() && of(after, present).is_empty();
                // A saved plan can be from a checkout that has dropped the claim.
                let may_release = run.allow_release || run.saved.is_some();
                let is_allowed = (may_release && is_only_released)
                    || (run.allow_release && !of(before, name).is_empty());
                if !is_allowed
                    && [name, present].iter().any(|it| held(before, it) != held(after, it))
                {
                    return Err(format!(
                        "an old checkout changed a renamed claim: {name} or {present}"
                    ));
                }
            }
            let is_its = |entry: &Entry| entry.holder() == claim.owner;
            for former in &claim.previously {
                let waiting = Vec::from_iter(of(before, former).into_iter().filter(is_its));
                let is_kept_by_namesake = |it: &Entry| {
                    let place =
                        |it: &Entry| (it.ranges.clone(), it.network_id.clone(), it.parent.clone());
                    !is_its(it) && waiting.iter().any(|waiting| place(waiting) == place(it))
                };
                if of(before, name).is_empty() && of(after, former).iter().any(is_kept_by_namesake)
                {
                    return Err(format!("a namesake kept what is to be renamed: {waiting:?}"));
                }
                let changed_hands = |it: &Entry| {
                    !is_its(it)
                        && of(after, name).iter().any(|now| now.ranges == it.ranges && is_its(now))
                };
                let waits = !waiting.is_empty() && self.live.get(&key(former)) != Some(name);
                if waits
                    && !claims.contains_key(former)
                    && of(before, name).iter().any(changed_hands)
                {
                    return Err(format!("it took its namesake's in place of its own: {name}"));
                }
                let has = |ledger, name| !of(ledger, name).is_empty();
                if has(before, former)
                    && !has(after, former)
                    && !has(before, name)
                    && has(after, name)
                {
                    done.push((former, name));
                }
            }
        }
        for (former, name) in done {
            let renamed =
                self.live.iter_mut().filter(|((it, _), present)| it == scope && *present == former);
            renamed.for_each(|(_, present)| present.clone_from(name));
            self.live.insert(key(former), name.clone());
            self.past.push((format!("{scope}/{former}"), format!("{scope}/{name}")));
        }
        self.live.retain(|(scope, former), present| {
            former != present && after.iter().any(|it| it.scope == *scope && it.claim == *present)
        });
        Ok(())
    }
}
