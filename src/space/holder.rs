//! Why a range is not free.

use std::fmt;

use subnetctl_core::{Hub, Provider};

use crate::inventory::{NetworkRow, OutsideRange, Resource, Source};
use crate::ledger::{Entry, Quarantined};

#[derive(Clone, Copy, Debug)]
pub enum Holder<'a> {
    Resource(Resource<'a>),
    /// Kept by a network for something that is not one of its listed subnets.
    ReservedBy(&'a NetworkRow),
    /// A peer or a hub, as the network that is connected to it sees it.
    Peer {
        id: &'a str,
        seen_from: &'a NetworkRow,
    },
    Hub(&'a Hub),
    /// In a region that the scope leaves out.
    Unlisted,
    Barred(Provider),
    Pool(&'a str),
    Outside(&'a Source, &'a OutsideRange),
    Entry(&'a Entry),
    Quarantined(&'a Quarantined),
    /// By this claim, earlier in the same plan.
    Planned(&'a str),
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(resource) => f.write_str(&resource.label()),
            Self::ReservedBy(network) => {
                write!(f, "a range that {} keeps", Resource::Network(network).label())
            }
            Self::Peer { id, seen_from } => {
                write!(f, "{id}, which {} is connected to", Resource::Network(seen_from).label())
            }
            Self::Hub(hub) => write!(f, "the hub {}", hub.name.as_ref().unwrap_or(&hub.id)),
            Self::Unlisted => f.write_str("a range in a region outside the scope"),
            Self::Barred(provider) => {
                write!(f, "a range that {} does not allow", provider.rules().title)
            }
            Self::Pool(name) => write!(f, "the pool {name}"),
            Self::Outside(source, range) => {
                let kind = if source.is_learned { "the routes of" } else { "the external range" };
                write!(f, "{kind} {}", source.name)?;
                range.description.iter().try_for_each(|about| write!(f, " ({about})"))
            }
            Self::Entry(entry) => write!(f, "the claim {}", entry.key),
            Self::Quarantined(Quarantined { entry, until, refused: false }) => {
                write!(f, "{}, in quarantine until {until}", entry.key)
            }
            Self::Quarantined(Quarantined { entry, until, refused: true }) => {
                write!(f, "{}, refused by the cloud and in quarantine until {until}", entry.key)
            }
            Self::Planned(claim) => write!(f, "the claim {claim}, in this plan"),
        }
    }
}
