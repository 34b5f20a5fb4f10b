//! Finds a slot the ranges that it lacks, and tells whether those that it had are still free.

use ipnet::{IpNet, Ipv4Net};
use subnetctl_core::{cidr, shell};

use super::request::{Request, Slot};
use crate::inventory::SubnetRow;
use crate::ledger::Ranges;
use crate::plan::allocate::{Bounds, Search, Want};
use crate::plan::{Attempt, Draft, Operation, Planner, Reason, limits};
use crate::space::{Holder, Space, SubnetPlace};
use crate::support::text;

const IPV6_SUBNET: Want = Want::Length(64);

impl<'a> Request<'a> {
    /// The blocks that are searched. `exact` is the range, if it is known already.
    fn areas(&self, exact: Option<IpNet>) -> Vec<IpNet> {
        let mut areas = match (&self.parent, self.home.network) {
            (Some((_, range)), _) if self.rules().global_networks => vec![*range],
            (None, _) if self.rules().global_networks => self.claim.within.clone(),
            (parent, network) => {
                let blocks = network.iter().flat_map(|network| &network.cidrs);
                blocks.chain(parent.iter().map(|(_, range)| range)).copied().collect()
            }
        };
        areas.retain(|area| exact.is_none_or(|range| cidr::overlap(*area, range)));
        if areas.is_empty() { vec![Ipv4Net::default().into()] } else { areas }
    }

    fn place(&self, exact: Option<IpNet>) -> SubnetPlace<'a> {
        // Only a secondary range that is given exactly can lie outside its reservation.
        let is_inside = |reserved: &IpNet| exact.is_none_or(|it| reserved.contains(&it));
        let parent = self.parent.as_ref().filter(|(_, range)| is_inside(range));
        SubnetPlace {
            provider: self.home.provider,
            account: self.home.account.clone(),
            network: self.home.network,
            parent: parent.map(|(parent, _)| parent.clone()),
            pool: self.subnets.pool.as_deref(),
        }
    }

    fn draws_from_pool(&self) -> bool {
        self.rules().global_networks && self.pool.is_some() && self.parent.is_none()
    }
}

impl<'a> Planner<'a> {
    fn space_for(&self, request: &Request<'a>, exact: Option<IpNet>) -> Space<'a> {
        self.taken.for_subnet(&request.place(exact), &request.areas(exact))
    }

    /// What stands on ranges that the slot had before. `built` is its own subnet.
    pub(super) fn obstacle(
        &self,
        request: &Request<'a>,
        slot: &Slot<'a>,
        mut ranges: impl Iterator<Item = IpNet>,
        built: Option<&SubnetRow>,
    ) -> Option<String> {
        let is_held = slot.held.is_some();
        let released = self.released_by(request.claim, slot.key.zone_id.as_deref());
        let is_obstacle = |_, holder: Holder<'_>| match holder {
            Holder::Entry(other) => slot.entry.is_none_or(|entry| entry.key != other.key),
            Holder::Resource(resource) => built.is_none_or(|own| own.id != resource.id()),
            Holder::Peer { id, .. } => request.home.network.is_none_or(|own| own.id != id),
            Holder::Quarantined(held) => !is_held && !released.contains(&held),
            Holder::Outside(source, _) => !is_held || source.blocks_held(),
            Holder::Pool(_) | Holder::Unlisted => !is_held,
            Holder::ReservedBy(_) | Holder::Hub(_) | Holder::Barred(_) | Holder::Planned(_) => true,
        };
        ranges.find_map(|range| {
            let (taken, holder) =
                self.space_for(request, Some(range)).obstacle(range, is_obstacle)?;
            Some(format!("{range} overlaps {taken} of {holder}"))
        })
    }

    /// Gives `kept`, with whatever else the slot needs.
    pub(super) fn allocate(
        &self,
        draft: &mut Draft,
        request: &Request<'a>,
        slot: &Slot<'a>,
        kept: Option<&Ranges>,
    ) -> Attempt<Ranges> {
        let earlier = draft.operations.iter().filter_map(Operation::update);
        let mut picked: Vec<_> = earlier.flat_map(|update| update.entry.ranges.iter()).collect();
        picked.extend(kept.iter().flat_map(|kept| kept.iter()));
        let mut pick = |want: Want, bounds: &Bounds| {
            let range = self.search(draft, request, slot, want, bounds, &picked)?;
            picked.push(range);
            Attempt::Ok(range)
        };
        let mut ranges = match kept {
            Some(kept) => kept.clone(),
            None => Ranges::only(pick(slot.want, &request.ipv4_bounds)?),
        };
        let anywhere = Bounds::new([Ipv4Net::default().into()]);
        for (&name, &want) in &request.secondary_ranges {
            if !ranges.secondary_ranges.contains_key(name) {
                let is_unbound = matches!(want, Want::Exact(_)) && request.home.parent.is_none();
                let bounds = if is_unbound { &anywhere } else { &request.ipv4_bounds };
                ranges.secondary_ranges.insert(name.clone(), pick(want, bounds)?);
            }
        }
        if let (None, Some(bounds)) = (ranges.ipv6_cidr, &request.ipv6_bounds) {
            ranges.ipv6_cidr = Some(pick(IPV6_SUBNET, bounds)?);
        }
        let is_unchanged = slot.held.is_some_and(|held| held.ranges == ranges);
        if request.rules().global_networks && request.home.parent.is_none() && !is_unchanged {
            limits::check_pools_reached(self.inputs.scope, request.claim, &ranges)?;
        }
        Ok(ranges)
    }

    fn search(
        &self,
        draft: &mut Draft,
        request: &Request<'a>,
        slot: &Slot<'a>,
        want: Want,
        bounds: &Bounds,
        picked: &[IpNet],
    ) -> Attempt<IpNet> {
        self.require_space_known(draft, request)?;
        let exact = if let Want::Exact(range) = want { Some(range) } else { None };
        let (space, place) = (self.space_for(request, exact), request.home.label());
        let routes = request.home.network.map_or(&[][..], |network| &network.static_routes);
        let released = self.released_by(request.claim, slot.key.zone_id.as_deref());
        let is_own = |holder| match (holder, request.home.network) {
            (Holder::Quarantined(held), _) => {
                released.contains(&held) && exact.is_some_and(|it| held.entry.ranges.has(it))
            }
            (Holder::Outside(source, route), Some(network)) => {
                !request.draws_from_pool() && self.taken.summarizes(network, source, route.cidr)
            }
            _ => false,
        };
        let search = Search { space: &space, bounds, place: &place, picked, routes };
        let range = search.pick(want, is_own).map_err(|mut blocked| {
            let can_grow = request.home.parent.is_some() || !request.rules().global_networks;
            if blocked.reason == Reason::NoSpace
                && can_grow
                && bounds.first().is_some_and(|it| cidr::is_ipv4(&it))
            {
                blocked.message += &format!(
                    "; for a further range, add a claim with a `pool`, a size and `extends = {:?}`",
                    request.subnets.network.to_string()
                );
                // What is carved from a reservation stays inside it, however the network grows.
                if request.home.parent.is_some() {
                    blocked.message += ", and name that claim in `network` for new subnets";
                }
            }
            if let Some((network, range)) = request.home.network.zip(exact)
                && self
                    .inputs
                    .inventory
                    .subnet_at(network, range)
                    .is_some_and(|it| it.claim.is_none())
            {
                blocked.message += &format!(
                    ", or keep that subnet as it is: replace this claim by what `{}` prints",
                    shell::command(["subnetctl", "adopt", network.id.as_str()])
                );
            }
            blocked
        })?;
        for area in request.areas(Some(range)) {
            for (summary, holder) in self.taken.summaries(area, &request.home.account) {
                let message = format!(
                    "{summary} of {holder} covers all of {area}, and is taken for a summary; if \
                     it is in use there, list its parts"
                );
                draft.warn(Reason::OutsideRange, message);
            }
        }
        Ok(range)
    }

    /// Fails, or warns, where more could be taken than was read.
    pub(super) fn require_space_known(
        &self,
        draft: &mut Draft,
        request: &Request<'a>,
    ) -> Attempt<()> {
        self.require_sources_read(request.draws_from_pool())?;
        let Some(network) = request.home.network else { return Ok(()) };
        if network.reserved_ranges.is_none() {
            return Err(Reason::TargetUnreadable.because(format!(
                "not all that takes space in {} could be read; `subnetctl doctor` names the \
                 permission",
                network.id
            )));
        }
        if request.draws_from_pool() {
            self.require_everything_read(draft)?;
        }
        let is_unseen = |id: &&String| {
            let peer = self.inputs.inventory.network(id);
            peer.is_none_or(|peer| peer.stale) && !request.rules().is_transit_hub(id)
        };
        let unseen = text::some_of(network.shares_space_with().iter().filter(is_unseen));
        if !unseen.is_empty() {
            let message = format!(
                "{} is peered with {unseen}, whose other peers were not read and could have the \
                 same range; add its project to the scope",
                network.id
            );
            draft.warn(Reason::PeerOutOfScope, message);
        }
        Ok(())
    }
}
