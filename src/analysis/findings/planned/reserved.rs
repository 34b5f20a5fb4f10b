//! Whether a range in the ledger was reserved for just the resource that a plan puts on it.

use ipnet::IpNet;

use super::Gate;
use super::estate::Holding;
use super::networks::{Standing, last_part};
use crate::formats::terraform::place::region_name;
use crate::formats::terraform::resources::Described;
use crate::formats::terraform::types::Kind;
use crate::ledger::{ClaimId, Entry, Purpose};
use crate::scope::Mode;

#[derive(PartialEq)]
pub enum Whose {
    Own,
    /// The plan shows nothing against it, and too little for it.
    Unknown,
    /// Only its name speaks against it. The reservation has this one.
    Misnamed(String),
    /// With what the reservation is for, where the ranges alone do not show the conflict.
    Anothers(Option<String>),
}

/// What a resource says of whose it is.
#[derive(Clone, Copy, Default)]
struct Signature<'m> {
    marker: Option<&'m str>,
    name: Option<&'m str>,
}

impl<'m> From<&'m Described> for Signature<'m> {
    fn from(resource: &'m Described) -> Self {
        Self { marker: resource.marker.as_deref(), name: resource.name.as_deref() }
    }
}

impl Whose {
    fn is_for(what: impl Into<String>) -> Self {
        Self::Anothers(Some(what.into()))
    }
}

impl<'a> Gate<'a> {
    pub(super) fn whose(&self, new: Holding<'a>, taken: IpNet, entry: &Entry) -> Whose {
        let fits = match (new.is_inside_a_network(), entry.is_subnet()) {
            (true, false) => taken.contains(&new.range),
            (false, true) => false,
            (true, true) | (false, false) => taken == new.range,
        };
        if entry.mode != Mode::Allocate || !fits || new.resource.kind == Kind::InnerRange {
            return Whose::Anothers(None);
        }
        if let Some(place) = self.other_place(new, entry) {
            return Whose::is_for(place);
        }
        let (network, built) = (self.built_row(new), self.space.built().networks_of(entry));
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
        } else if self.estate.offered.get(&entry.key) == Some(&new.change.who.plan) {
            Whose::Own
        } else if entry.is_subnet() {
            self.as_subnet(new, entry)
        } else if is_here {
            Whose::Own
        } else if new.is_inside_a_network() {
            self.will_fill(new, entry)
        } else {
            self.by_marks(new, self.marks_of_network(new), entry)
        }
    }

    /// Whether a subnet's network can be the one that a reservation is for.
    pub(super) fn may_become(&self, new: Holding<'a>, reservation: &Entry) -> bool {
        let networks = self.space.built().networks_of(reservation);
        let is_here = networks.iter().any(|it| it.id == self.outline(new).id);
        let by_marks = || self.by_marks(new, self.marks_of_network(new), reservation);
        is_here
            || (networks.is_empty()
                && (!reservation.reused || !matches!(by_marks(), Whose::Anothers(_))))
    }

    /// Modules name subnets as they like, and give them their network's tags. So a carved range is
    /// its network's to use, and whether that is the reservation's network is judged by itself.
    fn as_subnet(&self, new: Holding<'a>, entry: &Entry) -> Whose {
        let Some(parent) = entry.parent() else {
            return self.by_marks(new, new.resource.into(), entry);
        };
        let claims = [entry.key.claim_id(), self.first_claim(entry), parent];
        match &new.resource.marker {
            Some(marker) if !self.is_marker_of(marker, claims) => {
                Whose::is_for("a resource with its own marker")
            }
            _ => Whose::Own,
        }
    }

    /// Whether a subnet's network is the one of a reservation on which nothing is built. Such a
    /// network has no range to go by, but it has a marker, a name, or a subnet that was carved.
    fn will_fill(&self, new: Holding<'a>, reservation: &Entry) -> Whose {
        let network = self.marks_of_network(new);
        let by_network = self.by_marks(new, network, reservation);
        if by_network == Whose::Own {
            return by_network;
        }
        // A subnet can take all of a reservation, in a network that is there for other things.
        if reservation.ranges.cidr == new.range {
            return match self.by_marks(new, new.resource.into(), reservation) {
                Whose::Anothers(_) | Whose::Misnamed(_) if by_network == Whose::Unknown => {
                    Whose::Unknown
                }
                by_subnet => by_subnet,
            };
        }
        let mut children = self.space.built().dependents_of(reservation);
        let is_live = |child: &Entry| self.space.ledger.get(&child.key) == Some(child);
        let carved = children.find(|child| child.ranges.has(new.range) && is_live(child));
        match carved.filter(|_| network.marker.is_none()) {
            Some(child) => match self.by_marks(new, new.resource.into(), child) {
                Whose::Misnamed(_) => by_network,
                by_subnet => by_subnet,
            },
            None => by_network,
        }
    }

    /// A marker settles it. A name does only within one account, since others use it too.
    fn by_marks(&self, new: Holding<'a>, marks: Signature<'_>, entry: &Entry) -> Whose {
        // A network with several ranges has the marker and the name of its first.
        let first = if entry.is_subnet() { None } else { entry.parent() };
        if let Some(marker) = marks.marker {
            return if self.is_marker_of(marker, first.into_iter().chain([entry.key.claim_id()])) {
                Whose::Own
            } else {
                Whose::is_for("a resource with its own marker")
            };
        }
        let first = first.and_then(|claim| self.space.built().identities.reservation(claim));
        let expected = &first.unwrap_or(entry).name;
        // A subnet is where its network is, and that network's marker is judged by itself.
        let is_placed = entry.location().account.is_none()
            || self.account(new).is_some()
            || (entry.is_subnet() && self.marks_of_network(new).marker.is_some());
        match marks.name {
            Some(name) if !new.resource.provider.rules().same(name, expected) => {
                Whose::Misnamed(expected.clone())
            }
            Some(_) if is_placed => Whose::Own,
            _ => Whose::Unknown,
        }
    }

    fn is_marker_of(&self, marker: &str, claims: impl IntoIterator<Item = ClaimId>) -> bool {
        let mut names =
            claims.into_iter().flat_map(|it| self.space.built().identities.names_of(it));
        names.any(|name| name.to_string() == marker)
    }

    /// The claim of the first range of the network that an entry is in or for.
    fn first_claim(&self, entry: &Entry) -> ClaimId {
        let parent = entry.parent().unwrap_or(entry.key.claim_id());
        let reservation = self.space.built().identities.reservation(parent.clone());
        reservation.and_then(|it| it.parent()).unwrap_or(parent)
    }

    pub(super) fn marker_for(&self, entry: &Entry) -> String {
        if entry.is_subnet() { entry.key.claim_id() } else { self.first_claim(entry) }.to_string()
    }

    fn marks_of_network(&self, new: Holding<'a>) -> Signature<'a> {
        match self.outline(new).standing {
            Standing::Planned(change) => change.resource().into(),
            Standing::Built => self.row(new).map_or_else(Signature::default, |network| Signature {
                marker: network.marker(),
                name: network.name.as_deref(),
            }),
            // Where an id does not end in the name, it says nothing.
            Standing::Unknown(value) => {
                let value = value.filter(|_| new.resource.provider.rules().id_holds_name());
                Signature { marker: None, name: value.map(last_part) }
            }
        }
    }

    pub(super) fn account(&self, new: Holding<'a>) -> Option<&'a str> {
        let of_network = self.built_row(new).map(|network| network.account.as_str());
        of_network.or(new.change.place.account.as_deref())
    }

    /// The cloud, account, region or zone of an entry, if the plan shows that this is in another.
    fn other_place(&self, new: Holding<'a>, entry: &Entry) -> Option<String> {
        let (location, place) = (entry.location(), &new.change.place);
        if let Some(provider) = location.provider.filter(|it| *it != new.resource.provider) {
            return Some(provider.rules().title.to_owned());
        }
        let rules = new.resource.provider.rules();
        let region = match self.built_row(new) {
            // A network that spans all regions may use its reservation in any of them.
            _ if !rules.regional_networks && !entry.is_subnet() => None,
            Some(network) if rules.regional_networks => Some(network.region.as_str()),
            _ => place.region.as_deref(),
        };
        let reserved_region = location.region.as_deref().map(region_name);
        let pairs = [
            (rules.account_word, location.account.as_deref(), self.account(new)),
            ("region", reserved_region.as_deref(), region),
            ("zone", entry.key.zone_id.as_deref(), place.zone_id.as_deref()),
            ("zone", entry.zone(), place.zone.as_deref()),
        ];
        pairs.into_iter().find_map(|(word, reserved, planned)| {
            let (reserved, planned) = reserved.zip(planned)?;
            (!rules.same(reserved, planned)).then(|| format!("the {word} {reserved}"))
        })
    }
}
