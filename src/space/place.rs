//! The two halves of the question: where a range is to go, and who asks.

use std::collections::HashSet;

use ipnet::{IpNet, Ipv4Net};
use subnetctl_core::{Provider, cidr};

use super::Holder;
use crate::inventory::NetworkRow;
use crate::ledger::{ClaimId, Entry};

#[derive(Clone)]
pub enum Place<'a> {
    Subnet(SubnetPlace<'a>),
    /// The first range of a network, or a further one.
    Network(NetworkPlace<'a>),
    /// Inside a cluster or a VPN in this network. Nothing is routed to it from outside.
    Inner(&'a NetworkRow),
}

#[derive(Clone, Default)]
pub struct SubnetPlace<'a> {
    pub provider: Provider,
    pub account: Option<String>,
    pub region: Option<String>,
    /// `None` until it is built.
    pub network: Option<&'a NetworkRow>,
    /// The reservation that the subnet is carved from, with its range.
    pub reservation: Option<(ClaimId, IpNet)>,
    /// The reservations whose subnets share an IPv6 block with it before their network is built.
    pub siblings: Vec<ClaimId>,
    pub pool: Option<&'a str>,
    /// The blocks that are searched, beyond those that the network and the reservation give.
    pub within: Vec<IpNet>,
}

#[derive(Clone, Default)]
pub struct NetworkPlace<'a> {
    pub pool: Option<&'a str>,
    /// The range need only be unique among connected networks.
    pub reused: bool,
    /// `None` until it is built.
    pub network: Option<&'a NetworkRow>,
    /// The claim that reserves the network's first range.
    pub reservation: Option<ClaimId>,
}

impl<'a> SubnetPlace<'a> {
    pub fn of(network: &'a NetworkRow) -> Self {
        let (provider, account) = (network.provider, Some(network.account.clone()));
        Self { provider, account, network: Some(network), ..Self::default() }
    }

    /// The blocks that are searched. An outside range that covers one is only a summary.
    pub(super) fn blocks(&self) -> Vec<IpNet> {
        let mut blocks = self.network.map(|network| network.cidrs.clone()).unwrap_or_default();
        blocks.extend(self.reservation.iter().map(|(_, range)| *range));
        let is_beyond = |block: &&IpNet| !blocks.iter().any(|own| cidr::overlap(*own, **block));
        let further = Vec::from_iter(self.within.iter().filter(is_beyond).copied());
        [blocks, further].concat()
    }

    /// Without a block, every outside range but a default route is in the way.
    pub(super) fn searched(&self) -> Vec<IpNet> {
        let blocks = self.blocks();
        if blocks.is_empty() { vec![Ipv4Net::default().into()] } else { blocks }
    }
}

impl<'a> Place<'a> {
    pub fn network(&self) -> Option<&'a NetworkRow> {
        match self {
            Self::Subnet(place) => place.network,
            Self::Network(place) => place.network,
            Self::Inner(network) => Some(network),
        }
    }

    /// Whether a range here is drawn from the company's space, so that all of that must be known.
    pub fn draws_from_pool(&self) -> bool {
        match self {
            Self::Subnet(SubnetPlace { provider, pool, reservation, .. }) => {
                !provider.rules().networks_have_ranges && pool.is_some() && reservation.is_none()
            }
            Self::Network(_) => true,
            Self::Inner(_) => false,
        }
    }

    /// A secondary range that is given exactly can lie outside the blocks of its subnet.
    pub(super) fn narrowed_to(&self, range: IpNet) -> Self {
        let mut place = self.clone();
        if let Self::Subnet(SubnetPlace { reservation, within, .. }) = &mut place {
            reservation.take_if(|(_, reserved)| !reserved.contains(&range));
            within.retain(|block| cidr::overlap(*block, range));
        }
        place
    }
}

/// How far a range is the asker's already. The further, the less can stop it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Tenancy {
    #[default]
    New,
    /// The asker's network is built on it, and the ledger does not say so yet.
    Adopted,
    /// The ledger gives it to the asker, and nothing is built on it.
    Held,
    /// The asker has it beyond doubt and is built on it. Someone else's overlap is a finding.
    Settled,
}

/// What the asker has already, which is in nobody's way but that of others.
#[derive(Clone, Default)]
pub struct Claimant<'a> {
    pub tenancy: Tenancy,
    /// The asker's entries, live or in quarantine.
    pub entries: Vec<&'a Entry>,
    /// The asker's ranges in a cloud, each with the id of the resource that has it.
    pub ranges: HashSet<(&'a str, IpNet)>,
    /// The asker gets the range from a cloud's own IPAM, whose pools are then not in its way.
    pub is_from_ipam: bool,
}

impl<'a> Claimant<'a> {
    pub(super) fn has_had_a_range(&self) -> bool {
        self.tenancy != Tenancy::New || !self.entries.is_empty()
    }

    /// Whether the holder of `taken` keeps this claimant from having a range that overlaps it.
    pub(super) fn is_stopped_by(
        &self,
        place: &Place<'a>,
        taken: IpNet,
        holder: Holder<'a>,
    ) -> bool {
        if holder.id().is_some_and(|id| self.ranges.contains(&(id, taken))) {
            return false;
        }
        let owns = |entry: &Entry| self.entries.iter().any(|own| std::ptr::eq(*own, entry));
        let is_held = self.tenancy == Tenancy::Held;
        // A held subnet has yet to get past the cloud, which a held network's range need not.
        let (binds, is_in_built_reservation) = match place {
            Place::Subnet(place) => (true, place.network.is_some() && place.reservation.is_some()),
            Place::Network(_) | Place::Inner(_) => (!is_held, false),
        };
        match holder {
            Holder::Resource(_) | Holder::Hub(_) | Holder::Terraform(_) => true,
            Holder::Peer(peer) => binds && place.network().is_none_or(|own| own.id != peer.id),
            Holder::Entry(entry) => (binds || !entry.is_subnet()) && !owns(entry),
            Holder::Quarantined(held) => !is_held && !owns(&held.entry),
            Holder::ReservedBy(_) | Holder::Barred(_) | Holder::Planned(_) => binds,
            Holder::Pool(_) | Holder::Unlisted | Holder::Route(_) => !is_held,
            Holder::Outside(source, _) if source.lists_pools && self.is_from_ipam => false,
            Holder::Outside(source, _) => match self.tenancy {
                Tenancy::New => true,
                // A route to the adopted network leads nowhere else.
                Tenancy::Adopted => !source.is_learned,
                Tenancy::Held | Tenancy::Settled => {
                    source.blocks_held() && !is_in_built_reservation
                }
            },
        }
    }
}
