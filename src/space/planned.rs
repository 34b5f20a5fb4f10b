//! Ranges that a Terraform plan takes or gives up, which no cloud or ledger shows yet.

use ipnet::IpNet;
use subnetctl_core::Provider;

use super::layer::LayerId;
use super::{Holder, Place, Space};
use crate::ledger::Domain;

/// How a range is held, with the id of the network or hub.
#[derive(Clone, Copy)]
pub enum Tenure<'a> {
    Subnet(&'a str, Provider),
    Network(&'a str),
    Hub(&'a str),
}

impl Tenure<'_> {
    /// The one of its own network or hub comes first.
    fn layers(self) -> Vec<LayerId> {
        match self {
            Self::Subnet(id, provider) => {
                let mut layers = vec![LayerId::Domain(Domain::SubnetsOf(id.into()))];
                if !provider.rules().networks_have_ranges {
                    layers.extend([LayerId::Company, LayerId::FreestandingSubnets]);
                }
                layers
            }
            Self::Network(id) => {
                vec![LayerId::Domain(Domain::RangesOf(id.into())), LayerId::Company]
            }
            Self::Hub(id) => vec![LayerId::SeenFrom(id.into()), LayerId::Company],
        }
    }
}

impl<'a> Space<'a> {
    pub fn take_for(&mut self, tenure: Tenure<'_>, range: IpNet, resource: &'a str) {
        for id in tenure.layers() {
            self.layers.get(id).borrow_mut().take(range, Holder::Terraform(resource));
        }
    }

    /// Notes a range that stands until some point of the apply. That matters to its own network, and
    /// to those that are connected with it.
    pub fn pin_for(&mut self, tenure: Tenure<'_>, range: IpNet, resource: &'a str) {
        let own = tenure.layers().swap_remove(0);
        self.pins_in(own).borrow_mut().take(range, Holder::Terraform(resource));
    }

    /// Keeps every later search clear of a range.
    pub fn suggest_for(&mut self, tenure: Tenure<'_>, range: IpNet, resource: &'a str) {
        for id in tenure.layers() {
            self.pins_in(id).borrow_mut().take(range, Holder::Terraform(resource));
        }
    }

    /// The pinned ranges that a range in this place overlaps.
    pub fn pinned(&self, place: &Place<'a>, range: IpNet) -> Vec<(IpNet, Holder<'a>)> {
        self.surroundings(place).pinned(range)
    }
}
