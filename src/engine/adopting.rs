//! The claims that would describe a network which exists.

use super::Engine;
use super::free::ambiguous;
use crate::inventory::NetworkRow;
use crate::plan::adopt::{Adoption, adopt};
use crate::space::Snapshot;
use crate::support::error::{FailureKind, Result};
use crate::support::text;

impl Engine {
    /// `reference` is the id or name of one network, whose own account was read just now.
    pub fn adopt<'a>(
        &self,
        snapshot: &'a Snapshot,
        reference: &str,
    ) -> Result<(&'a NetworkRow, Adoption)> {
        let inventory = &snapshot.inventory;
        match inventory.networks_called(reference)[..] {
            [only] if inventory.target(&only.target()).is_some_and(|state| state.is_ok()) => {
                Ok((only, adopt(snapshot, only)))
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
