//! The question as the owner of a network's range asks it.

use ipnet::IpNet;

use super::layer::LayerId;
use super::{Claimant, Holder, NetworkPlace, Place, Space, SubnetPlace, Tenancy};
use crate::inventory::{NetworkRow, Resource};
use crate::ledger::{Allocation, Entry, Purpose};

impl<'a> Space<'a> {
    /// The entries that take some of this range from the company's space.
    pub fn entries_over(&self, range: IpNet) -> Vec<&'a Entry> {
        let holders = self.room_of(vec![LayerId::CompanyEntries]).holders(range);
        holders.into_iter().filter_map(|(_, holder)| holder.entry()).collect()
    }

    /// Where an allocation is.
    pub fn place_of(&self, allocation: &'a Allocation) -> Place<'a> {
        let network = self.built().likeliest_networks(allocation).first().copied();
        let (pool, parent) = (allocation.pool.as_deref(), allocation.parent());
        if !allocation.is_subnet() {
            let is_first = matches!(allocation.purpose, Purpose::Network { .. });
            let reservation = parent.or(is_first.then(|| allocation.key.claim_id()));
            return Place::Network(NetworkPlace {
                pool,
                reused: allocation.reused,
                network,
                reservation,
            });
        }
        let range_of =
            |parent| self.built().identities.reservation(parent).map(|it| it.ranges.cidr);
        let range = parent.clone().and_then(range_of).unwrap_or(allocation.ranges.cidr);
        let location = allocation.location();
        Place::Subnet(SubnetPlace {
            provider: location.provider.unwrap_or_default(),
            account: location.account,
            region: location.region,
            network,
            reservation: parent.map(|parent| (parent, range)),
            pool,
            ..SubnetPlace::default()
        })
    }

    /// What a claim has of the range of `reservation`, and what is built on that for it. `entry` is
    /// what the ledger has for the claim, and `networks` are the claim's own.
    pub fn claimant_of(
        &self,
        place: &Place<'a>,
        reservation: &Allocation,
        entry: Option<&'a Entry>,
        networks: &[&'a NetworkRow],
    ) -> (Claimant<'a>, Option<Resource<'a>>) {
        let (built, range) = (self.built(), reservation.ranges.cidr);
        let holders = self.surroundings(place).holders(range).into_iter();
        let resources = holders.filter_map(|(taken, holder)| Some((taken, holder.resource()?)));
        let own = Vec::from_iter(resources.filter(|it| built.fulfils(reservation, networks, *it)));
        let is_own = |network: &NetworkRow| networks.iter().any(|it| it.id == network.id);
        let is_marked = built.bearers(reservation).any(is_own);
        let has_network = own.iter().any(|(_, it)| it.network().is_some_and(|it| !it.stale));
        let tenancy = match entry {
            Some(_) if is_marked || !own.is_empty() => Tenancy::Settled,
            Some(_) => Tenancy::Held,
            None if own.is_empty() => Tenancy::New,
            None if is_marked && has_network => Tenancy::Settled,
            None => Tenancy::Adopted,
        };
        let mut entries = Vec::from_iter(entry);
        if entry.is_none() {
            let released = built.identities.released_by(reservation.key.claim_id()).into_iter();
            entries.extend(released.map(|held| &held.entry).filter(|it| it.ranges.cidr == range));
            entries.extend(built.dependents_of(reservation).filter(|it| it.is_subnet()));
        }
        let ranges = own.iter().map(|(taken, resource)| (resource.id(), *taken)).collect();
        let in_place =
            own.iter().find(|(_, it)| place.network().is_some_and(|own| own.id == it.network_id()));
        (
            Claimant { tenancy, entries, ranges, ..Claimant::default() },
            in_place.or(own.first()).map(|(_, resource)| *resource),
        )
    }

    /// What else has come to lie on the range that an entry reserves for a network. Where the
    /// network has the range itself, that is an overlap of networks instead.
    pub fn intruders(&self, entry: &'a Entry) -> Vec<(IpNet, Holder<'a>)> {
        if entry.is_subnet() {
            return Vec::new();
        }
        let (place, networks) = (self.place_of(entry), self.built().networks_of(entry));
        // Most ranges have no other holder anywhere, which spares a walk of all that is connected.
        let anywhere = NetworkPlace { pool: entry.pool.as_deref(), ..NetworkPlace::default() };
        let is_own = |(taken, holder): (IpNet, Holder<'a>)| match holder {
            Holder::Resource(resource) => self.built().fulfils(entry, &networks, (taken, resource)),
            other => other.entry() == Some(entry),
        };
        let holders = self.surroundings(&Place::Network(anywhere)).holders(entry.ranges.cidr);
        if holders.into_iter().all(is_own) {
            return Vec::new();
        }
        let (mut claimant, built) = self.claimant_of(&place, entry, Some(entry), &networks);
        if built.and_then(Resource::network).is_none() {
            claimant.tenancy = Tenancy::Held;
        }
        self.check(&place, entry.ranges.cidr, &claimant).into_holders()
    }
}
