//! The claims that would describe networks which exist.

use super::Engine;
use super::free::ambiguous;
use crate::inventory::{Filter, Resource};
use crate::plan::adopt::{Proposals, adopt};
use crate::space::Snapshot;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

impl Engine {
    /// Every network that the filter matches, in the targets that were read just now.
    pub fn adopt_all<'a>(&self, snapshot: &'a Snapshot, filter: &Filter) -> Result<Proposals<'a>> {
        let inventory = &snapshot.inventory;
        filter.check_accounts(inventory).map_err(Error::new)?;
        let mut networks = Vec::from_iter(&inventory.networks);
        networks.retain(|network| {
            inventory.target(&network.target()).is_some_and(|state| state.is_ok())
                && filter.matches(Resource::Network(network), inventory)
        });
        Ok(adopt(snapshot, &networks, true))
    }

    /// `reference` is the id or name of one network, whose own account was read just now.
    pub fn adopt<'a>(&self, snapshot: &'a Snapshot, reference: &str) -> Result<Proposals<'a>> {
        let inventory = &snapshot.inventory;
        match inventory.networks_called(reference)[..] {
            [only] if inventory.target(&only.target()).is_some_and(|state| state.is_ok()) => {
                Ok(adopt(snapshot, &[only], false))
            }
            [only] => Err(FailureKind::Unavailable.error(
                format!("{} is in {}, which was not read", only.id, only.target()),
                "add that to the scope, or see what `subnetctl doctor` says of it",
            )),
            [] => {
                let names = inventory.networks.iter().filter_map(|network| network.name.as_deref());
                let hint = text::did_you_mean(reference, names).unwrap_or_else(|| {
                    "`subnetctl inventory --networks` lists the networks".into()
                });
                Err(FailureKind::NotFound.error(format!("there is no network {reference}"), hint))
            }
            ref several => Err(ambiguous(inventory, reference, several, None)),
        }
    }
}
