//! The place that the engine is asked about for each of a plan's new ranges.

use ipnet::IpNet;
use subnetctl_core::AddressSet;

use super::home::{Gate, NewRange, PlannedHome, takes_company_space};
use super::reserved::Whose;
use crate::formats::terraform::resources::Kind;
use crate::inventory::{Gap, NetworkRow, Resource};
use crate::ledger::Entry;
use crate::scope::Claim;
use crate::space::{Claimant, NetworkPlace, Place, Space, SubnetPlace};

/// Where another range is looked for, for one that lies in no pool.
const PRIVATE_BLOCKS: [&str; 5] =
    ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fd00::/8"];

pub struct GateSite<'a> {
    pub place: Place<'a>,
    pub among: Among,
    /// Where another range could be had.
    bounds: Vec<IpNet>,
    /// The reservation that a subnet fills, where its network has no range to show that.
    pub reservation: Option<&'a Entry>,
}

/// The plan's own ranges that may not overlap. A network goes by its id, or else by its address.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Among {
    Company,
    RangesOf(String),
    SubnetsOf(String),
}

impl<'a> Gate<'a, '_> {
    /// `None` for a subnet that could be in any network.
    pub fn site_of(&self, new: &NewRange<'a>) -> Option<GateSite<'a>> {
        if takes_company_space(new.resource) {
            return Some(self.company_site(new));
        }
        let (place, bounds) = match new.home {
            PlannedHome::Built(network) => {
                (SubnetPlace::of(network), self.homes.ranges_of(network))
            }
            PlannedHome::Planned(_, block) => {
                let range = block.ranges.iter().find(|range| range.contains(&new.range));
                let mut reservations = self.reservations_over(new.range).into_iter();
                let unbuilt = reservations
                    .find(|it| Some(&it.ranges.cidr) == range && self.networks_of(it).is_empty());
                (new.subnet_place(unbuilt), block.ranges.clone())
            }
            PlannedHome::Unknown => return None,
        };
        let place = Place::Subnet(SubnetPlace { within: bounds.clone(), ..place });
        Some(GateSite {
            place,
            among: Among::SubnetsOf(new.network_key()),
            bounds,
            reservation: None,
        })
    }

    fn company_site(&self, new: &NewRange<'a>) -> GateSite<'a> {
        let (scope, range, network) = (self.space.scope, new.range, new.home.network());
        let pool = scope.innermost_pool(range);
        let by_design = scope.checks.reused_ranges.iter().find(|block| block.contains(&range));
        let reused = pool.map_or(by_design.is_some(), |(_, pool)| pool.reused);
        let bounds = match (pool, by_design) {
            (Some((_, pool)), _) => pool.cidrs.clone(),
            (None, Some(block)) => vec![*block],
            (None, None) => {
                let mut private =
                    Vec::from_iter(PRIVATE_BLOCKS.iter().filter_map(|it| it.parse::<IpNet>().ok()));
                private.sort_by_key(|block| !block.contains(&range));
                let pooled = scope.pools.values().flat_map(|pool| pool.cidrs.iter().copied());
                let open = AddressSet::everything().without(pooled);
                private.into_iter().flat_map(|block| open.blocks_in(block)).collect()
            }
        };
        let pool = pool.map(|(name, _)| name);
        let mut site = GateSite {
            place: Place::Network(NetworkPlace { pool, reused, network, reservation: None }),
            among: if reused { Among::RangesOf(new.network_key()) } else { Among::Company },
            bounds,
            reservation: None,
        };
        if new.resource.kind != Kind::Subnet {
            return site;
        }
        let may_be_own = |entry: &&'a Entry| match self.whose(new, entry.ranges.cidr, entry) {
            Whose::Own => true,
            Whose::Unknown => !entry.reused,
            Whose::Anothers(_) => false,
        };
        site.reservation = self.reservations_over(range).into_iter().find(may_be_own);
        if let Some(reservation) = site.reservation {
            (site.place, site.bounds) =
                (Place::Subnet(new.subnet_place(site.reservation)), vec![reservation.ranges.cidr]);
        } else if let Some(network) = network {
            // It is judged as the claim that asks for such a range is, or else as a pinned one.
            let claim = self.claim_for(network, range);
            let within = claim.map(|claim| claim.within.clone()).unwrap_or_default();
            let pool = claim.map_or(pool, Claim::pool);
            if !within.is_empty() {
                site.bounds.clone_from(&within);
            }
            site.place = Place::Subnet(SubnetPlace { pool, within, ..SubnetPlace::of(network) });
        }
        site
    }

    fn reservations_over(&self, range: IpNet) -> Vec<&'a Entry> {
        let anywhere = Place::Network(NetworkPlace::default());
        let holders = self.space.check(&anywhere, range, &Claimant::default()).into_holders();
        holders.into_iter().filter_map(|(_, it)| it.entry()).filter(|it| !it.is_subnet()).collect()
    }

    fn claim_for(&self, network: &NetworkRow, range: IpNet) -> Option<&'a Claim> {
        self.space.scope.claims.values().find(|claim| {
            claim.subnets().is_some()
                && claim.existing_network().is_some_and(|it| Resource::Network(network).goes_by(it))
                && claim.pins().chain(claim.within.iter().copied()).any(|it| it.contains(&range))
        })
    }
}

impl<'a> GateSite<'a> {
    /// Names a free range of the same size, and takes it out of `open`.
    pub fn suggestion(&self, space: &Space<'a>, range: IpNet, open: &mut AddressSet) -> String {
        let room = match space.room(&self.place) {
            Ok(room) => room,
            Err(gaps) => {
                return format!(
                    "use another range; none is known to be free, since {}",
                    Gap::describe(&gaps)
                );
            }
        };
        let length = range.prefix_len();
        let mut bounds = self.bounds.iter().filter(|bound| {
            bound.max_prefix_len() == range.max_prefix_len() && bound.prefix_len() <= length
        });
        match bounds.find_map(|bound| room.first_fit(length, *bound, open)) {
            Some(free) => {
                open.remove(free);
                format!("use {free}, which is free")
            }
            None => format!("no /{length} is free there; use a smaller range, or another place"),
        }
    }
}
