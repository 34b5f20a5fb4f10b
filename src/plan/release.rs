//! Entries leave the ledger when their claim or zone leaves the file, or expires. Subnets stay.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Attempt, Draft, Inputs, Operation, Planner, Reason, Release};
use crate::ledger::{ClaimId, Entry, Key, Purpose};
use crate::scope::{Claim, Subject};
use crate::support::text;

/// An entry that no claim wants any more.
struct Unwanted<'a> {
    entry: &'a Entry,
    /// The claim that has dropped its zone, or has expired.
    claim: Option<&'a Claim>,
}

/// By reservation, the entries that are carved from it or extend it once the plan is applied.
type Dependents = HashMap<ClaimId, Vec<Entry>>;

impl<'a> Planner<'a> {
    pub(super) fn release(&mut self) {
        let Inputs { scope, options, now, .. } = self.inputs;
        let mut unwanted = self.unwanted();
        // Children go first, since a reservation can only follow them.
        unwanted.sort_by_key(|it| (!it.entry.is_subnet(), it.entry.parent().is_none()));
        let mut dependents = self.dependents();
        let mut drafts = BTreeMap::new();
        for Unwanted { entry, claim } in unwanted {
            let subject = claim.map_or_else(|| entry.subject(), Claim::subject);
            if !options.includes(if entry.lease.is_some() { &Subject::Leases } else { &subject }) {
                continue;
            }
            let staying = self.staying_under(entry, &dependents);
            let draft = match claim {
                Some(claim) if claim.has_expired(now) => self.expire(claim, entry, &staying),
                None if entry.lease.is_some() => Ok(self.take_back(entry)),
                _ => self.let_go(entry, &staying),
            };
            if draft.as_ref().is_ok_and(|draft| !draft.operations.is_empty())
                && let Some(siblings) =
                    entry.parent().and_then(|parent| dependents.get_mut(&parent))
            {
                siblings.retain(|sibling| sibling.key != entry.key);
            }
            drafts.insert(&entry.key, (subject, claim, draft));
        }
        for (subject, claim, draft) in drafts.into_values() {
            self.settle(&subject, claim.and_then(|claim| claim.requested_by.as_ref()), draft);
        }
        for claim in scope.claims.values().filter(|claim| claim.has_expired(now)) {
            if options.includes(&claim.subject()) && self.entries_of(claim).is_empty() {
                let mut draft = Draft::default();
                let message = format!(
                    "{} and allocates nothing; remove it, or move `expires`",
                    expired(claim)
                );
                draft.warn(Reason::Expired, message);
                self.settle(&claim.subject(), None, Ok(draft));
            }
        }
    }

    fn unwanted(&self) -> Vec<Unwanted<'a>> {
        let Inputs { scope, ledger, now, .. } = self.inputs;
        let mut answering = HashMap::<&Key, &Claim>::new();
        // A claim that is blocked keeps all that it has, or could have.
        let mut kept = HashSet::<&Key>::new();
        for claim in scope.claims.values() {
            let holding = &self.holdings[claim.name.as_str()];
            let is_sound = holding.doubt().is_none();
            for entry in &holding.entries {
                if self.leaving.contains(&entry.key) || (is_sound && claim.has_expired(now)) {
                    answering.insert(&entry.key, claim);
                } else {
                    kept.insert(&entry.key);
                }
            }
            kept.extend(holding.disputed.iter().map(|entry| &entry.key));
        }
        let entries = ledger.of_scope(scope.ledger_name());
        let entries =
            entries.filter(|it| answering.contains_key(&it.key) || !kept.contains(&it.key));
        entries.map(|entry| Unwanted { entry, claim: answering.get(&entry.key).copied() }).collect()
    }

    fn dependents(&self) -> Dependents {
        let Inputs { scope, ledger, .. } = self.inputs;
        let updates = self.plan.actions.iter().filter_map(|action| action.update());
        let replaced: HashSet<_> =
            updates.clone().flat_map(|it| &it.replaces).map(|it| &it.key).collect();
        let staying = ledger.of_scope(scope.ledger_name()).filter(|it| !replaced.contains(&it.key));
        let mut dependents = Dependents::new();
        for entry in staying.chain(updates.map(|update| &update.entry)) {
            if let Some(parent) = entry.parent() {
                dependents.entry(parent).or_default().push(entry.clone());
            }
        }
        dependents
    }

    fn staying_under<'d>(&self, entry: &Entry, dependents: &'d Dependents) -> Vec<&'d Entry> {
        if entry.is_subnet() {
            return Vec::new();
        }
        let names = self.taken.built().names_of(entry.key.claim_id());
        names.iter().filter_map(|name| dependents.get(name)).flatten().collect()
    }

    /// An expired claim gives back what nothing is built on or carved from.
    fn expire(&self, claim: &Claim, entry: &Entry, staying: &[&Entry]) -> Attempt<Draft> {
        let Inputs { options, now, .. } = self.inputs;
        let mut draft = Draft::default();
        self.require_read(&mut draft, entry)?;
        let built = self.taken.built_on(entry).map(|resource| resource.id().to_owned());
        if let Some(user) = built.or(staying.first().map(|child| child.subject().to_string())) {
            draft.warn(
                Reason::Expired,
                format!("{}; {user} stays, and so does its entry", expired(claim)),
            );
            return Ok(draft);
        }
        // An earlier date in the file may only mean that this checkout is old.
        if entry.is_reservation() && !entry.has_expired(now) && !options.allow_release {
            let recorded = entry.expires.map_or("no last day".into(), |day| day.to_string());
            return Err(Reason::NotAllowed.because(format!(
                "{}, but the ledger has {recorded} for {}; if this checkout is current, release \
                 it with --allow-release",
                expired(claim),
                entry.ranges.cidr
            )));
        }
        draft.operations.push(self.release_of(entry, true));
        Ok(draft)
    }

    /// A lease is no business of the scope file's, and so never blocks a plan. It goes once it has
    /// run out and nothing is known to be built on it.
    fn take_back(&self, entry: &Entry) -> Draft {
        let mut draft = Draft::default();
        if entry.has_expired(self.inputs.now)
            && self.require_read(&mut draft, entry).is_ok()
            && self.taken.built_on(entry).is_none()
        {
            draft.operations.push(self.release_of(entry, true));
        }
        draft
    }

    fn let_go(&self, entry: &Entry, staying: &[&Entry]) -> Attempt<Draft> {
        let Inputs { scope, options, now, .. } = self.inputs;
        let mut draft = Draft::default();
        if !(options.allow_release && self.has_left_scope(entry)) {
            self.require_read(&mut draft, entry)?;
        }
        let built = self.taken.built_on(entry);
        let needs_flag = entry.is_reservation() && !options.allow_release;
        let has_expired = built.is_none() && staying.is_empty() && entry.has_expired(now);
        if needs_flag && !has_expired {
            return Err(Reason::NotAllowed.because(format!(
                "{} of {} is no longer in the scope file, but may be in use; if this checkout is \
                 current, release it with --allow-release",
                entry.ranges.cidr, entry.name
            )));
        }
        // A subnet whose claim names its network itself can do without the reservation.
        let needs_it = |child: &&&Entry| {
            let claim = scope.claims.get(&child.key.claim);
            !matches!(child.purpose, Purpose::Subnet { .. })
                || claim.is_none_or(|it| it.parent().is_some())
        };
        let children = text::some_of(staying.iter().filter(needs_it).map(|child| &child.key));
        if !children.is_empty() {
            return Err(Reason::NotAllowed.because(format!(
                "{} of {} is still the parent of {children}; release that too",
                entry.ranges.cidr, entry.name
            )));
        }
        if let Some(built) = built {
            let message = format!("{} stays in the cloud: subnetctl deletes nothing", built.id());
            draft.warn(Reason::SubnetStays, message);
        }
        draft.operations.push(self.release_of(entry, needs_flag));
        Ok(draft)
    }

    fn release_of(&self, entry: &Entry, expired: bool) -> Operation {
        let (allocation, revision) = (entry.allocation.clone(), self.inputs.ledger.revision(entry));
        Operation::Release(Release { allocation, revision, expired })
    }

    fn has_left_scope(&self, entry: &Entry) -> bool {
        let Inputs { inventory, accounts, .. } = self.inputs;
        let Some(target) = entry.network().map(|network| network.target()) else { return false };
        let is_listed =
            accounts.get(&target.account).is_some() && inventory.target(&target).is_some();
        let mut unread = inventory.unreadable();
        !is_listed
            && !unread.any(|it| it.could_hold(Some(&target.account), target.region.as_deref()))
    }

    fn require_read(&self, draft: &mut Draft, entry: &Entry) -> Attempt<()> {
        let Some(network) = entry.network() else { return self.require_everything_read(draft) };
        let target = network.target();
        let message = match self.inputs.inventory.target(&target) {
            Some(state) if state.is_ok() => return Ok(()),
            Some(state) => format!(
                "{target} could not be read, so {} is not released: {}",
                entry.name,
                state.cause()
            ),
            None => format!(
                "{target} was not read, so {} is not released; if that has left the scope for \
                 good, use --allow-release",
                entry.name
            ),
        };
        Err(Reason::TargetUnreadable.because(message))
    }
}

fn expired(claim: &Claim) -> String {
    format!("it expired on {}", claim.expires.unwrap_or_default())
}
