//! One slot for each zone of a claim, and which of the claim's entries is whose.

use subnetctl_core::Zone;

use super::request::{Request, Slot, want_of};
use crate::ledger::{Entry, Key};
use crate::plan::allocate::{Want, check_pool_allows};
use crate::plan::{Attempt, Planner, Question, Reason, invalid};
use crate::scope::Claim;
use crate::support::text;

impl<'a> Planner<'a> {
    pub(super) fn slots(&mut self, request: &Request<'a>) -> Attempt<Vec<Slot<'a>>> {
        let Request { claim, subnets, pool, .. } = *request;
        let (rules, zones) = (request.rules(), self.zones_of(request)?);
        let goes_by = |zone: &Option<Zone>, name: &String| {
            zone.as_ref().is_some_and(|it| it.name == *name || it.id == *name)
        };
        let mut named = subnets.route_table_by_zone.keys();
        if let Some(stray) = named.find(|name| !zones.iter().any(|zone| goes_by(zone, name))) {
            return Err(invalid(format!(
                "`route_table` names {stray}, which is not among `zones`; correct it"
            )));
        }
        let mut slots = Vec::new();
        for (at, zone) in zones.into_iter().enumerate() {
            let region = request.home.region.as_deref().unwrap_or_default();
            let given = claim.names.get(at).cloned();
            let name = given.unwrap_or_else(|| subnet_name(claim, zone.as_ref(), region));
            let want = want_of(&claim.size, at, rules)?;
            rules.check_prefix_length(want.length(), &name).map_err(invalid)?;
            if let Some((name, pool)) = claim.pool().zip(pool) {
                check_pool_allows(name, pool, want.length())?;
            }
            let for_zone =
                subnets.route_table_by_zone.iter().find(|(name, _)| goes_by(&zone, name));
            let route_table = for_zone.map(|(_, table)| table).or(subnets.route_table.as_ref());
            if route_table.is_some() && !rules.takes_route_table(&name) {
                let title = rules.title;
                return Err(invalid(format!("{title} refuses a route table on {name}; remove it")));
            }
            let zone_id = zone.as_ref().map(|zone| zone.id.as_str());
            let key = Key::new(self.inputs.scope.ledger_name(), &claim.name, zone_id);
            slots.push(Slot { key, zone, name, want, route_table, entry: None, held: None });
        }
        Ok(slots)
    }

    fn zones_of(&mut self, request: &Request<'_>) -> Attempt<Vec<Option<Zone>>> {
        if request.subnets.zones.is_empty() {
            return Ok(vec![None]);
        }
        let Some(target) = request.home.target() else {
            let parent = request.home.label();
            return Err(invalid(format!("zones need a region; give {parent} a `region`")));
        };
        let offered =
            self.ask(Question::Zones(target.clone()), self.inputs.facts.zones.get(&target))?;
        let mut zones = Vec::new();
        for written in &request.subnets.zones {
            let zone = offered
                .iter()
                .find(|zone| zone.name == *written || zone.id == *written)
                .ok_or_else(|| {
                    let offered = text::join(
                        offered.iter().map(|zone| format!("{} ({})", zone.name, zone.id)),
                    );
                    Reason::NotFound.because(format!(
                        "there is no zone {written} in {target}; use one of {offered}"
                    ))
                })?;
            if zones.contains(&Some(zone.clone())) {
                return Err(invalid(format!(
                    "{} and {} are one zone; remove one",
                    zone.name, zone.id
                )));
            }
            zones.push(Some(zone.clone()));
        }
        Ok(zones)
    }

    /// An entry goes to the slot of its zone. One whose zone has left goes to a slot that asks for
    /// just that subnet again, and is otherwise leaving.
    pub(super) fn give_entries_to_slots(&self, request: &mut Request<'a>) -> Attempt<()> {
        let mut others = Vec::new();
        for &entry in self.entries_of(request.claim) {
            match request.slots.iter_mut().find(|slot| slot.key.zone_id == entry.key.zone_id) {
                Some(slot) => slot.entry = Some(entry),
                None => others.push(entry),
            }
        }
        for entry in others {
            let Some(at) = self.heir_of(request, entry) else {
                request.leaving.push(entry);
                continue;
            };
            if let Some(zone) = entry.zone()
                && entry.is_reservation()
                && !self.inputs.options.allow_release
            {
                return Err(Reason::RangeTaken.because(format!(
                    "it holds {} for {zone}, and Terraform would replace a subnet there; if this \
                     checkout is current, pass --allow-release to change the zone",
                    entry.ranges.cidr
                )));
            }
            request.slots[at].entry = Some(entry);
        }
        for slot in &mut request.slots {
            slot.held = slot.entry.filter(|entry| self.is_at_home(entry, &request.home));
        }
        Ok(())
    }

    fn heir_of(&self, request: &Request<'a>, entry: &Entry) -> Option<usize> {
        let range = entry.ranges.cidr;
        let free = || request.slots.iter().enumerate().filter(|(_, slot)| slot.entry.is_none());
        let pins_it = |slot: &Slot<'_>| matches!(slot.want, Want::Exact(exact) if exact == range);
        let mut heir = free().find(|(_, slot)| pins_it(slot) || slot.zone.is_none());
        // A claim that gains zones keeps its subnet in the zone that the cloud chose, and a range
        // that is not built on in its first.
        if heir.is_none() && entry.zone().is_none() {
            let built =
                request.home.network.and_then(|it| self.inputs.inventory.subnet_at(it, range));
            heir = match built.and_then(|subnet| subnet.zone_id.as_ref()) {
                Some(zone_id) => {
                    free().find(|(_, slot)| slot.key.zone_id.as_ref() == Some(zone_id))
                }
                None => free().next(),
            };
        }
        heir.map(|(at, _)| at)
    }
}

/// `payments-a` for a zone that is its region and a letter, `payments-lax-1a` for a local zone.
fn subnet_name(claim: &Claim, zone: Option<&Zone>, region: &str) -> String {
    let prefix = claim.own_name();
    let Some(zone) = zone else { return prefix.into() };
    let suffix = zone
        .name
        .strip_prefix(region)
        .map(|rest| rest.trim_start_matches('-'))
        .filter(|rest| !rest.is_empty());
    format!("{}-{}", prefix.trim_end_matches('-'), suffix.unwrap_or(&zone.name))
}
