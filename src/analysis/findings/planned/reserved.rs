//! Whether a range in the ledger was reserved for just the resource that a plan puts on it.

use ipnet::IpNet;

use super::home::{Gate, NewRange, PlannedHome};
use crate::formats::terraform::place::region_name;
use crate::formats::terraform::resources::Kind;
use crate::inventory::NetworkRow;
use crate::ledger::{Entry, Purpose};
use crate::scope::Mode;

#[derive(PartialEq)]
pub enum Whose {
    Own,
    /// The plan shows nothing against it, and too little for it.
    Unknown,
    /// With what the reservation is for, where the ranges alone do not show the conflict.
    Anothers(Option<String>),
}

/// What a resource says of whose it is.
#[derive(Clone, Copy, Default)]
struct Signature<'m> {
    marker: Option<&'m str>,
    name: Option<&'m str>,
}

impl Whose {
    fn is_for(what: impl Into<String>) -> Self {
        Self::Anothers(Some(what.into()))
    }
}

impl<'a> Gate<'a, '_> {
    pub fn whose(&self, new: &NewRange<'a>, taken: IpNet, entry: &Entry) -> Whose {
        let fits = match (new.is_inside_a_network(), entry.is_subnet()) {
            (true, false) => taken.contains(&new.range),
            (false, true) => false,
            (true, true) | (false, false) => taken == new.range,
        };
        if entry.mode != Mode::Allocate || !fits {
            return Whose::Anothers(None);
        }
        if let Some(place) = new.other_place(entry) {
            return Whose::is_for(place);
        }
        let (network, built) = (new.home.network(), self.networks_of(entry));
        let is_here = network.is_some_and(|network| built.iter().any(|it| it.id == network.id));
        // A network without ranges can be there already, and show nothing of its reservation yet.
        let is_for_another = match entry.purpose {
            Purpose::FutureSubnet { .. } => !built.is_empty(),
            Purpose::Subnet { .. } => !built.is_empty() || network.is_some(),
            Purpose::Network { .. }
            | Purpose::Extension { .. }
            | Purpose::FutureExtension { .. } => {
                !built.is_empty() || (network.is_some() && !new.is_inside_a_network())
            }
        };
        if !is_here && is_for_another {
            Whose::is_for("another network")
        } else if entry.is_subnet() {
            self.by_marks(new, new.marks(), entry)
        } else if is_here {
            Whose::Own
        } else if new.is_inside_a_network() {
            self.will_fill(new, entry)
        } else {
            self.by_marks(new, new.marks_of_network(), entry)
        }
    }

    /// Whether a subnet's network is the one of a reservation on which nothing is built. Such a
    /// network has no range to go by, but it has a marker, a name, or a subnet that was carved.
    fn will_fill(&self, new: &NewRange<'a>, reservation: &Entry) -> Whose {
        let network = new.marks_of_network();
        let by_network = self.by_marks(new, network, reservation);
        if by_network == Whose::Own {
            return by_network;
        }
        // A subnet can take all of a reservation, in a network that is there for other things.
        if reservation.ranges.cidr == new.range {
            return match self.by_marks(new, new.marks(), reservation) {
                Whose::Anothers(_) if by_network == Whose::Unknown => Whose::Unknown,
                by_subnet => by_subnet,
            };
        }
        let mut children = self.space.built().dependents_of(reservation);
        let is_live = |child: &Entry| self.space.ledger.get(&child.key) == Some(child);
        let carved = children.find(|child| child.ranges.has(new.range) && is_live(child));
        match carved {
            Some(child) if network.marker.is_none() => self.by_marks(new, new.marks(), child),
            _ => by_network,
        }
    }

    /// A marker settles it. A name does only within one account, since others use it too.
    fn by_marks(&self, new: &NewRange<'a>, marks: Signature<'_>, entry: &Entry) -> Whose {
        // A network with several ranges has the marker and the name of its first.
        let first = if entry.is_subnet() { None } else { entry.parent() };
        if let Some(marker) = marks.marker {
            let claims = first.into_iter().chain([entry.key.claim_id()]);
            let mut names = claims.flat_map(|claim| self.space.built().identities.names_of(claim));
            return if names.any(|name| name.to_string() == marker) {
                Whose::Own
            } else {
                Whose::is_for("a resource with its own marker")
            };
        }
        let first = first.and_then(|claim| self.space.built().identities.reservation(claim));
        let expected = &first.unwrap_or(entry).name;
        // A subnet is where its network is, and that network's marker is judged by itself.
        let is_placed = entry.location().account.is_none()
            || new.account().is_some()
            || (entry.is_subnet() && new.marks_of_network().marker.is_some());
        match marks.name {
            Some(name) if !new.resource.provider.rules().same(name, expected) => {
                Whose::is_for(format!("a resource named {expected}"))
            }
            Some(_) if is_placed => Whose::Own,
            _ => Whose::Unknown,
        }
    }

    /// The networks that an entry is in or for, and that outlast the plan.
    pub fn networks_of(&self, entry: &Entry) -> Vec<&'a NetworkRow> {
        let mut networks = self.space.built().networks_of(entry);
        networks.retain(|network| self.homes.stays(network));
        networks
    }
}

impl NewRange<'_> {
    pub fn is_inside_a_network(&self) -> bool {
        matches!(self.resource.kind, Kind::Subnet | Kind::ReservedRange)
    }

    fn marks(&self) -> Signature<'_> {
        Signature { marker: self.change.marker.as_deref(), name: self.resource.name.as_deref() }
    }

    fn marks_of_network(&self) -> Signature<'_> {
        match self.home {
            PlannedHome::Built(network) => {
                Signature { marker: network.marker(), name: network.name.as_deref() }
            }
            PlannedHome::Planned(change, network) => {
                Signature { marker: change.marker.as_deref(), name: network.name.as_deref() }
            }
            // Where an id does not end in the name, it says nothing.
            PlannedHome::Unknown if !self.resource.provider.rules().id_holds_name() => {
                Signature::default()
            }
            PlannedHome::Unknown => {
                let name = self.resource.parent.as_deref().and_then(|id| id.rsplit('/').next());
                Signature { marker: None, name }
            }
        }
    }

    fn account(&self) -> Option<&str> {
        let of_network = self.home.network().map(|network| network.account.as_str());
        of_network.or(self.change.place.account.as_deref())
    }

    /// The cloud, account, region or zone of an entry, if the plan shows that this is in another.
    fn other_place(&self, entry: &Entry) -> Option<String> {
        let (location, place) = (entry.location(), &self.change.place);
        if let Some(provider) = location.provider.filter(|it| *it != self.resource.provider) {
            return Some(provider.rules().title.to_owned());
        }
        let rules = self.resource.provider.rules();
        let region = match self.home.network() {
            // A network that spans all regions may use its reservation in any of them.
            _ if !rules.regional_networks && !entry.is_subnet() => None,
            Some(network) if rules.regional_networks => Some(network.region.as_str()),
            _ => place.region.as_deref(),
        };
        let reserved_region = location.region.as_deref().map(region_name);
        let pairs = [
            (rules.account_word, location.account.as_deref(), self.account()),
            ("region", reserved_region.as_deref(), region),
            ("zone", entry.key.zone_id.as_deref(), place.zone_id.as_deref()),
            ("zone", entry.zone(), place.zone.as_deref()),
        ];
        pairs.into_iter().find_map(|(word, reserved, planned)| {
            let (reserved, planned) = reserved.zip(planned)?;
            if rules.same(reserved, planned) {
                None
            } else {
                Some(format!("the {word} {reserved}"))
            }
        })
    }
}
