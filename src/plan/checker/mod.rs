//! Verifies a plan before it is shown, and again on the ledger that it is about to change.
//!
//! It shares no logic with the planner on purpose. A fault would have to be made twice, in two
//! different ways, to reach a cloud.

mod intervals;
mod occupiers;

use std::collections::HashSet;

use ipnet::IpNet;
use jiff::Timestamp;

use self::intervals::{Intervals, holds};
use self::occupiers::{Occupier, Occupiers, is_freestanding};
use super::{Action, Adjustment, Booking, Operation, Release, Tagging};
use crate::inventory::Inventory;
use crate::ledger::{Change, ClaimId, Entry, Ledger, Purpose, Update};
use crate::scope::{Claim, Scope};
use crate::space::Snapshot;

/// Actions that have passed. The executor takes nothing else.
pub struct Checked<'a>(&'a [Action]);

impl<'a> Checked<'a> {
    pub fn actions(&self) -> &'a [Action] {
        self.0
    }
}

/// Gives every fault, or the proof that there is none.
pub fn check<'a>(
    actions: &'a [Action],
    snapshot: &Snapshot,
    ledger: &Ledger,
) -> Result<Checked<'a>, Vec<String>> {
    let (scope, inventory, now) = (&*snapshot.scope, &snapshot.inventory, snapshot.now);
    if actions.iter().all(|action| action.change().is_none()) {
        return Ok(Checked(actions));
    }
    let changes = actions.iter().filter_map(|action| action.change());
    let pending: Vec<_> = changes.filter(|change| !ledger.has_had(*change)).collect();
    let updates = pending.iter().filter_map(|change| match change {
        Change::Put(update) => Some(*update),
        Change::Release { .. } => None,
    });
    let replaced: HashSet<_> =
        updates.clone().flat_map(|it| &it.replaces).map(|it| &it.key).collect();
    let staying = ledger.entries().filter(|entry| !replaced.contains(&entry.key));
    let occupants = (ledger.quarantined(now).map(|held| Occupier::Released(&held.entry)))
        .chain(staying.map(|entry| Occupier::Entry { entry, is_new: false }))
        .chain(updates.clone().map(|it| Occupier::Entry { entry: &it.entry, is_new: true }));
    let renamed = updates.filter_map(|it| Some((&*it.replaces.as_ref()?.key.claim, &it.entry)));
    let occupiers = Occupiers::new(scope, inventory, occupants.collect(), renamed);
    let changed: HashSet<_> = pending.iter().filter_map(|it| Some(&it.expects()?.key)).collect();
    let waiting =
        ledger.entries().filter(|it| it.network().is_none() && !changed.contains(&it.key));
    let needed = waiting.filter_map(|entry| entry.parent()).collect();
    let carved = ledger.entries().filter(|it| it.parent().is_some() && !changed.contains(&it.key));
    let carved_ipv6 =
        Intervals::new(carved.filter_map(|it| Some((it.ranges.ipv6_cidr?, ()))).collect());
    let checker = Checker { scope, inventory, ledger, occupiers, needed, carved_ipv6, now };

    let mut faults = Vec::new();
    for action in actions {
        faults.extend(
            checker.check(action).err().map(|fault| format!("{}: {fault}", action.subject)),
        );
    }
    if faults.is_empty() { Ok(Checked(actions)) } else { Err(faults) }
}

struct Checker<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    ledger: &'a Ledger,
    occupiers: Occupiers<'a>,
    /// The reservations that entries without a network yet are carved from, or extend.
    needed: HashSet<ClaimId>,
    carved_ipv6: Intervals<()>,
    now: Timestamp,
}

type Soundness = Result<(), String>;

fn require(condition: bool, fault: &str) -> Soundness {
    if condition { Ok(()) } else { Err(fault.into()) }
}

impl<'a> Checker<'a> {
    fn check(&self, action: &'a Action) -> Soundness {
        let Some(change) = action.change() else { return Ok(()) };
        let keys = change.expects().map(|it| &it.key).into_iter();
        let mut keys = keys.chain(action.update().map(|update| &update.entry.key));
        require(
            keys.all(|key| key.scope == self.scope.ledger_name()),
            "it changes another scope's entry",
        )?;
        match &action.operation {
            Operation::CreateSubnet(creation) => {
                let network =
                    self.inventory.network(&creation.network.id).ok_or("its network is gone")?;
                let on_range = self.inventory.subnet_at(network, creation.update.entry.ranges.cidr);
                let built = on_range.filter(|subnet| creation.is_marked_on(subnet));
                self.check_update(action, &creation.update, built.map(|subnet| &*subnet.id))?;
                if built.is_none() {
                    self.check_buildable(&creation.update.entry)?;
                }
                Ok(())
            }
            Operation::Reserve(Booking { update, resource_id, .. })
            | Operation::Record(Booking { update, resource_id, .. }) => {
                self.check_update(action, update, resource_id.as_deref())
            }
            Operation::Tag(Tagging { refresh, .. })
            | Operation::Adjust(Adjustment { refresh, .. }) => {
                refresh.iter().try_for_each(|update| self.check_refresh(action, update))
            }
            Operation::Release(release) => self.check_release(release),
            Operation::CreateTagValue(_) => Ok(()),
        }
    }

    /// The claim that an action is for, which must still want something.
    fn claim_of(&self, action: &Action, update: &Update) -> Result<&'a Claim, String> {
        let name = &update.entry.key.claim;
        require(action.subject == update.entry.subject(), "it changes another claim's entry")?;
        let claim = self.scope.claims.get(name).ok_or("it is not in the scope file")?;
        require(!claim.has_expired(self.now), "it has expired")?;
        Ok(claim)
    }

    fn check_refresh(&self, action: &Action, update: &Update) -> Soundness {
        self.claim_of(action, update)?;
        let after = &update.entry;
        let is_same =
            |before: &Entry| before.ranges == after.ranges && before.network() == after.network();
        require(
            update.replaces.as_ref().is_some_and(|old| old.key == after.key)
                && after.subnet_id() == action.resource_id()
                && self.ledger.get(&after.key).is_none_or(is_same),
            "the action disagrees with its ledger entry",
        )
    }

    fn check_release(&self, release: &Release) -> Soundness {
        let shown = &release.allocation;
        let is_shown = |entry: &Entry| {
            entry.ranges == shown.ranges
                && entry.network() == shown.network()
                && entry.is_subnet() == shown.is_subnet()
        };
        let Some(entry) = self.ledger.get(&release.revision.key) else {
            let mut released = self.ledger.quarantined(self.now).map(|held| &held.entry);
            if released.any(|entry| entry.key == release.revision.key && is_shown(entry)) {
                return Ok(());
            }
            // It is gone, and must not merely have another key by now.
            let mut entries = self.ledger.of_scope(&shown.key.scope);
            return require(!entries.any(is_shown), "the ledger has its range under another key");
        };
        require(is_shown(entry), "the action disagrees with its ledger entry")?;
        require(
            entry.is_subnet()
                || !(self.needed.contains(&entry.key.claim_id())
                    || (!entry.reused && self.carved_ipv6.meets(entry.ranges.cidr))),
            "another entry has been carved from it",
        )?;
        require(
            entry.lease().is_none() || entry.has_expired(self.now),
            "the lease has not run out",
        )?;
        let asking = self.scope.claims.values().filter_map(|claim| claim.origin.terraform());
        require(
            entry.nonce().is_none_or(|nonce| asking.into_iter().any(|it| it.nonce == nonce)),
            "it is managed by Terraform",
        )?;
        match self.occupiers.built_on(entry) {
            Some(id) if release.expired => Err(format!("{id} was built on the expired range")),
            _ => Ok(()),
        }
    }

    /// `built` is the id of what the action says is on the ranges already.
    fn check_update(&self, action: &Action, update: &'a Update, built: Option<&str>) -> Soundness {
        let (claim, after) = (self.claim_of(action, update)?, &update.entry);
        if self.ledger.has_had(Change::Put(update)) {
            return Ok(());
        }
        let is_own_name = |name: &String| {
            let renamed_to = self.ledger.renamed_to(&ClaimId::new(&after.key.scope, name));
            claim
                .previously
                .iter()
                .chain([&claim.name])
                .any(|it| it == name || renamed_to == Some(it))
        };
        let before = update.replaces.as_ref().and_then(|old| self.ledger.get(&old.key));
        require(
            before.is_none_or(|it| is_own_name(&it.key.claim)),
            "it replaces another claim's entry",
        )?;
        require(
            before.and_then(Entry::nonce).is_none_or(|nonce| after.nonce() == Some(nonce)),
            "it replaces an entry that Terraform manages",
        )?;
        // In a network that was built again, a subnet starts afresh.
        let held = before.filter(|before| match before.network_id().zip(after.network_id()) {
            Some((then, now)) => then == now || !after.is_subnet() || after.parent().is_some(),
            None => true,
        });
        let is_same_place =
            |it: &&Entry| it.network_id().is_none() || it.network_id() == after.network_id();
        if let Some(held) = held.filter(is_same_place).filter(|held| held.is_reservation()) {
            require(after.ranges.has_all_of(&held.ranges), "it would move a reserved range")?;
        }
        let built = built.map(|id| self.inventory.any_resource(id));
        let is_built = |range: &IpNet| match built.flatten() {
            Some(subnet) if after.is_subnet() => subnet.cidrs().contains(range),
            Some(resource) => resource.cidrs().iter().any(|taken| holds(*range, *taken)),
            None => false,
        };
        let is_held = |range: &IpNet| held.is_some_and(|held| held.ranges.has(*range));
        for range in after.ranges.iter().filter(|range| !is_held(range) && !is_built(range)) {
            self.check_bounds(after, range)?;
            require(
                !self.occupiers.is_in_the_dark(after),
                "something that could hold its range was not read",
            )?;
            let is_own = |other: Occupier<'_>| match other {
                Occupier::Entry { entry, .. } if entry.key == after.key => true,
                Occupier::Released(entry)
                    if entry.key.scope == after.key.scope
                        && is_own_name(&entry.key.claim)
                        && entry.ranges.has(range) =>
                {
                    true
                }
                other => other.entry().and_then(|it| it.parent()).is_some_and(|parent| {
                    !after.is_subnet()
                        && parent.scope == after.key.scope
                        && is_own_name(&parent.name)
                        && other.entry().is_some_and(|it| it.is_subnet())
                }),
            };
            let mut obstacles = self.occupiers.obstacles(after, range).into_iter();
            obstacles
                .find(|(_, other)| !is_own(*other))
                .map_or(Ok(()), |found| overlap(range, found))?;
        }
        Ok(())
    }

    fn check_bounds(&self, entry: &'a Entry, range: IpNet) -> Soundness {
        let inside = |place: &str, blocks: &[IpNet]| {
            require(
                blocks.iter().any(|block| holds(*block, range)),
                &format!("{range} is outside {place}"),
            )
        };
        let parent = self.occupiers.parent_of(entry);
        require(
            entry.parent().is_none() || self.occupiers.has_live_parent(entry),
            "the reservation that it names is gone, or has not been applied yet",
        )?;
        let is_primary = range == entry.ranges.cidr;
        if entry.is_subnet() && self.occupiers.ipv6_block_of(entry, range).is_some() {
            return Ok(());
        }
        match (&entry.purpose, parent) {
            (Purpose::FutureSubnet { .. }, Some(parent)) => {
                inside(&parent.name, &[parent.ranges.cidr])
            }
            (Purpose::Subnet { .. }, Some(parent)) if is_primary => {
                inside(&parent.name, &[parent.ranges.cidr])
            }
            (Purpose::Subnet { network, .. }, _) => {
                let row = self.inventory.network(&network.id).ok_or("its network is gone")?;
                if is_freestanding(entry) { Ok(()) } else { inside(&row.id, &row.cidrs) }
            }
            (Purpose::FutureSubnet { .. }, None) => Ok(()),
            (
                Purpose::Network { .. }
                | Purpose::Extension { .. }
                | Purpose::FutureExtension { .. },
                _,
            ) => {
                let pool =
                    entry.pool.as_ref().and_then(|name| self.scope.pools.get_key_value(name));
                let (name, pool) = pool.ok_or("its pool is gone")?;
                inside(name, &pool.cidrs)
            }
        }
    }

    /// However long the ledger has held them, the ranges of a new subnet must be free in the cloud.
    fn check_buildable(&self, entry: &'a Entry) -> Soundness {
        let network = entry.network_id().and_then(|id| self.inventory.network(id));
        for range in entry.ranges.iter() {
            if let Some(network) = network
                && !is_freestanding(entry)
            {
                let is_inside = network.cidrs.iter().any(|block| holds(*block, range));
                require(is_inside, &format!("{range} is outside {}", network.id))?;
            }
            let mut obstacles = self.occupiers.in_networks(entry, range).into_iter();
            obstacles
                .find(|(_, it)| it.entry().is_none())
                .map_or(Ok(()), |it| overlap(range, it))?;
        }
        Ok(())
    }
}

fn overlap(range: IpNet, (taken, other): (IpNet, Occupier<'_>)) -> Soundness {
    let holder = match other {
        Occupier::Network(network) => network.id.clone(),
        Occupier::Subnet(subnet) => subnet.id.clone(),
        Occupier::Other(what) => what.into(),
        Occupier::Outside(source) => source.name.clone(),
        Occupier::Entry { entry, is_new: true } => entry.subject().into(),
        Occupier::Entry { entry, is_new: false } => format!("the claim {}", entry.key),
        Occupier::Released(entry) => format!("{}, which is in quarantine", entry.key),
    };
    Err(format!("{range} overlaps {taken} of {holder}"))
}
