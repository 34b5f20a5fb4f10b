//! What is taken and yet no conflict: what the plan gives up, and what was reserved for it.

use ipnet::IpNet;

use super::home::Home;
use super::{Gate, NewRange};
use crate::inventory::NetworkRow;
use crate::ledger::{ClaimId, Entry, Purpose};
use crate::scope::Mode;
use crate::taken::{Holder, Space};
use crate::terraform::resources::{Described, Kind};

impl<'a, 't> Gate<'a, 't> {
    pub(super) fn is_conflict(
        &self,
        new: &NewRange<'a, 't>,
        space: &Space<'a>,
        taken: IpNet,
        holder: Holder<'a>,
    ) -> bool {
        let stays = |id: &str| !self.freed.contains(&(id, taken));
        match holder {
            Holder::Resource(resource) => stays(resource.id()),
            Holder::ReservedBy(network) => stays(&network.id),
            Holder::Peer { id, .. } => stays(id),
            Holder::Hub(hub) => stays(&hub.id),
            Holder::Entry(entry) => !self.is_reserved_for(new, space, taken, entry),
            // A pool only keeps searches out. Nothing is on it.
            Holder::Pool(_) => false,
            _ => true,
        }
    }

    /// The reservation that a new network is built on, from which its subnets may be carved.
    pub(super) fn reservation_around(&self, block: &Described, subnet: IpNet) -> Option<ClaimId> {
        let range = *block.ranges.iter().find(|range| range.contains(&subnet))?;
        let holders = self.inputs.taken.for_network("", false, None, None).holders(range);
        holders.into_iter().find_map(|(taken, holder)| match holder {
            Holder::Entry(entry) if taken == range && self.networks_of(entry).is_empty() => {
                Some(entry.key.claim_id())
            }
            _ => None,
        })
    }

    fn is_reserved_for(
        &self,
        new: &NewRange<'a, 't>,
        space: &Space<'a>,
        taken: IpNet,
        entry: &Entry,
    ) -> bool {
        let (location, network) = (entry.location(), new.home.network());
        let account = network.map(|it| &it.account).or(new.change.account.as_ref());
        if entry.mode != Mode::Allocate
            || location.provider.is_some_and(|it| it != new.resource.provider)
            || location.account.as_ref().zip(account).is_some_and(|(its, own)| its != own)
        {
            return false;
        }
        let built = self.networks_of(entry);
        let is_here = network.is_some_and(|network| built.iter().any(|it| it.id == network.id));
        if !is_here && !built.is_empty() {
            return false;
        }
        let is_inside_a_network = matches!(new.resource.kind, Kind::Subnet | Kind::ReservedRange);
        match (is_inside_a_network, entry.is_subnet()) {
            (true, true) => {
                let is_carved = matches!(entry.purpose, Purpose::FutureSubnet { .. });
                taken == new.range
                    && (is_here || is_carved || network.is_none())
                    && self.is_not_anothers(new, vec![entry.key.claim_id()])
            }
            (true, false) => {
                taken.contains(&new.range) && (is_here || self.will_fill(new, space, entry))
            }
            // A network with several ranges carries the marker of its first.
            (false, false) => {
                let claims = entry.parent().into_iter().chain([entry.key.claim_id()]).collect();
                taken == new.range
                    && (is_here || (network.is_none() && self.is_not_anothers(new, claims)))
            }
            (false, true) => false,
        }
    }

    /// Whether a subnet's network is the one of a reservation on which nothing is built. Such a
    /// network has no range to go by, but it has a marker, a name, or a subnet that was carved.
    fn will_fill(&self, new: &NewRange<'a, 't>, space: &Space<'a>, reservation: &Entry) -> bool {
        let names = self.inputs.taken.built().names_of(reservation.key.claim_id());
        let (marker, name) = match new.home {
            Home::Built(network) => (network.marker(), network.name.as_deref()),
            Home::Planned(change, network) => (change.marker.as_deref(), network.name.as_deref()),
            Home::Unknown => (None, None),
        };
        if let Some(marker) = marker {
            return names.iter().any(|name| name.to_string() == marker);
        }
        let is_carved = |taken: IpNet, holder: Holder<'a>| match holder {
            Holder::Entry(child) => {
                taken == new.range && child.parent().is_some_and(|it| names.contains(&it))
            }
            _ => false,
        };
        name == Some(reservation.name.as_str())
            || reservation.ranges.cidr == new.range
            || space.obstacle(new.range, is_carved).is_some()
    }

    /// Whether the resource has no marker, or that of one of these claims.
    fn is_not_anothers(&self, new: &NewRange<'a, 't>, claims: Vec<ClaimId>) -> bool {
        let Some(marker) = &new.change.marker else { return true };
        let mut names = claims.into_iter().flat_map(|it| self.inputs.taken.built().names_of(it));
        names.any(|name| name.to_string() == *marker)
    }

    /// The networks that an entry is in or for, and that outlast the plan.
    fn networks_of(&self, entry: &Entry) -> Vec<&'a NetworkRow> {
        let mut networks = self.inputs.taken.built().networks_of(entry);
        networks.retain(|network| self.homes.stays(network));
        networks
    }
}
