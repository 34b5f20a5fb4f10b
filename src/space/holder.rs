//! Why a range is not free.

use std::fmt;

use subnetctl_core::{Hub, Provider};

use crate::inventory::{NetworkRow, OutsideRange, Resource, Source};
use crate::ledger::{Entry, Quarantined};

#[derive(Clone, Copy, Debug)]
pub enum Holder<'a> {
    Resource(Resource<'a>),
    /// A network that keeps the range for something other than a listed subnet.
    ReservedBy(&'a NetworkRow),
    Peer(Sighted<'a>),
    /// A route of this network, which a new range may lie inside of and may not cover.
    Route(&'a NetworkRow),
    Hub(&'a Hub),
    /// A network in a region that the scope leaves out.
    Unlisted,
    Barred(Provider),
    Pool(&'a str),
    Outside(&'a Source, &'a OutsideRange),
    Entry(&'a Entry),
    Quarantined(&'a Quarantined),
    /// A claim that was served earlier in the same plan.
    Planned(&'a str),
    /// A resource of a Terraform plan.
    Terraform(&'a str),
}

/// A network or a hub, as one that is connected to it sees it.
#[derive(Clone, Copy, Debug)]
pub struct Sighted<'a> {
    pub id: &'a str,
    pub seen_from: Observer<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Observer<'a> {
    Network(&'a NetworkRow),
    /// A transit gateway, by its id.
    Gateway(&'a str),
}

impl<'a> Holder<'a> {
    pub fn resource(self) -> Option<Resource<'a>> {
        if let Self::Resource(resource) = self { Some(resource) } else { None }
    }

    /// The id of the network, subnet or hub that has the range.
    pub fn id(self) -> Option<&'a str> {
        match self {
            Self::Resource(resource) => Some(resource.id()),
            Self::ReservedBy(network) => Some(&network.id),
            Self::Peer(peer) => Some(peer.id),
            Self::Hub(hub) => Some(&hub.id),
            Self::Terraform(resource) => Some(resource),
            _ => None,
        }
    }

    pub fn is_foreign_pool(self) -> bool {
        matches!(self, Self::Outside(source, _) if source.lists_pools)
    }

    pub fn entry(self) -> Option<&'a Entry> {
        if let Self::Entry(entry) = self { Some(entry) } else { None }
    }
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(Resource::Network(
                row @ NetworkRow { published: Some((by, _)), .. },
            )) => {
                write!(f, "{}, which the scope {by} has published", Resource::Network(row).label())
            }
            Self::Resource(resource) => f.write_str(&resource.label()),
            Self::ReservedBy(network) => {
                write!(f, "a range that {} keeps", Resource::Network(network).label())
            }
            Self::Peer(Sighted { id, seen_from: Observer::Network(network) }) => {
                write!(f, "{id}, which {} is connected to", Resource::Network(network).label())
            }
            Self::Peer(Sighted { id, seen_from: Observer::Gateway(gateway) }) => {
                write!(f, "{id}, which {gateway} has a route to")
            }
            Self::Route(network) => write!(f, "a route of {}", Resource::Network(network).label()),
            Self::Hub(hub) => write!(f, "the hub {}", hub.name.as_ref().unwrap_or(&hub.id)),
            Self::Unlisted => f.write_str("a range in a region outside the scope"),
            Self::Barred(provider) => {
                write!(f, "a range that {} does not allow", provider.rules().title)
            }
            Self::Pool(name) => write!(f, "the pool {name}"),
            Self::Outside(source, range) => {
                let kind = if source.is_learned { "the routes of" } else { "the external range" };
                write!(f, "{kind} {}", source.name)?;
                range.description.iter().try_for_each(|about| write!(f, " ({about})"))?;
                match (&source.published_by, source.until) {
                    (Some(by), Some(_)) => write!(f, ", which {by} had and is in quarantine"),
                    (Some(by), None) => write!(f, ", which the scope {by} has published"),
                    (None, _) => Ok(()),
                }
            }
            Self::Entry(entry) => write!(f, "the claim {}", entry.key),
            Self::Quarantined(Quarantined { entry, until, refused: false }) => {
                write!(f, "{}, in quarantine until {until}", entry.key)
            }
            Self::Quarantined(Quarantined { entry, until, refused: true }) => {
                write!(f, "{}, refused by the cloud and in quarantine until {until}", entry.key)
            }
            Self::Planned(claim) => write!(f, "the claim {claim}, in this plan"),
            Self::Terraform(resource) => f.write_str(resource),
        }
    }
}
