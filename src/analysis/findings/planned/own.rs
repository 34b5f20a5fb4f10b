//! What is taken and yet no conflict: what the plan gives up, what was reserved for it, and a route
//! that leads to its own network.

use ipnet::IpNet;

use super::reserved::Whose;
use super::{Gate, NewRange};
use crate::analysis::findings::destinations::Leads;
use crate::inventory::Source;
use crate::space::{Gap, Holder, Space};

/// What one holder of some of a new range means for it.
pub(super) enum Standing {
    Clear,
    Unknown(Gap),
    /// With the holder in words.
    Conflict(String),
}

impl<'a, 't> Gate<'a, 't> {
    pub(super) fn standing(
        &self,
        new: &NewRange<'a, 't>,
        space: &Space<'a>,
        taken: IpNet,
        holder: Holder<'a>,
    ) -> Standing {
        let is_freed = |id: &str| self.freed.contains(&(id, taken));
        match holder {
            Holder::Resource(resource) if is_freed(resource.id()) => Standing::Clear,
            // With its account, since that is often another than the plan's.
            Holder::Resource(it) => Standing::Conflict(format!("{holder} in {}", it.target())),
            Holder::ReservedBy(network) if is_freed(&network.id) => Standing::Clear,
            Holder::Peer { id, .. } if is_freed(id) => Standing::Clear,
            Holder::Hub(hub) if is_freed(&hub.id) => Standing::Clear,
            // A pool only keeps searches out. Nothing is on it.
            Holder::Pool(_) => Standing::Clear,
            Holder::Entry(entry) => match self.whose(new, space, taken, entry) {
                Whose::Own => Standing::Clear,
                Whose::Unknown => Standing::Unknown(Gap {
                    cause: format!(
                        "it is reserved by {holder}, and the plan does not show that it is \
                         reserved for this resource"
                    ),
                    remedy: "if it is, give the resource and its network the names and tags that \
                             `subnetctl output` prints; if not, use another range",
                }),
                Whose::Anothers(None) => Standing::Conflict(holder.to_string()),
                Whose::Anothers(Some(what)) => {
                    Standing::Conflict(format!("{holder}, which is for {what}"))
                }
            },
            Holder::Outside(gateway, _) if gateway.is_learned => {
                match self.leads(new, space, taken, gateway) {
                    Leads::ToIt => Standing::Clear,
                    Leads::Unknown => Standing::Unknown(Gap {
                        cause: format!(
                            "it overlaps {taken} of {holder}, and whether that leads to its own \
                             network or to another place is unknown"
                        ),
                        remedy: "if to another, use another range; if not, accept it in \
                                 [[checks.ignore]]",
                    }),
                    Leads::Elsewhere => Standing::Conflict(holder.to_string()),
                }
            }
            _ => Standing::Conflict(holder.to_string()),
        }
    }

    /// Where a route leads that overlaps a new range.
    fn leads(
        &self,
        new: &NewRange<'a, 't>,
        space: &Space<'a>,
        route: IpNet,
        gateway: &'a Source,
    ) -> Leads {
        // The reservation of a network without ranges is that network's range.
        let is_own_reservation = |taken: IpNet, holder: Holder<'a>| {
            let Holder::Entry(entry) = holder else { return false };
            new.is_inside_a_network()
                && !entry.is_subnet()
                && route.contains(&taken)
                && self.whose(new, space, taken, entry) == Whose::Own
        };
        let mut holders = space.holders(new.range).into_iter();
        let reserved = holders.find(|&(taken, holder)| is_own_reservation(taken, holder));
        match (reserved, new.home.network()) {
            // It is a summary.
            (Some((taken, _)), _) if taken != route => Leads::ToIt,
            (Some(_), Some(network)) if self.destinations.reaches(network, gateway) => {
                Leads::Elsewhere
            }
            (Some(_), Some(_)) => Leads::ToIt,
            (Some(_), None) => Leads::Unknown,
            (None, Some(network)) => self.destinations.of(gateway, route, network),
            (None, None) => Leads::Elsewhere,
        }
    }
}
