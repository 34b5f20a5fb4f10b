//! Fetches what findings rest on.

use super::{Discovered, Estate, join_limited};
use crate::error::Result;
use crate::findings::{self, Inputs, Occupancies, Report};
use crate::inventory::Inventory;
use crate::ledger::Ledger;

impl Estate {
    pub fn findings(
        &self,
        inventory: &Inventory,
        ledger: &Ledger,
        occupancies: &Occupancies,
    ) -> Result<Report> {
        let history = self.history()?;
        Ok(findings::check(Inputs {
            scope: &self.scope,
            inventory,
            taken: &self.taken(inventory, ledger),
            history: &history,
            occupancies,
            now: self.clock.now(),
        }))
    }

    /// The ledger, for findings, which are worth having without it too.
    pub async fn ledger_if_readable(&self) -> Ledger {
        let ledger = self.ledger.load().await;
        ledger
            .inspect_err(|error| tracing::warn!("reservations are left out: {error}"))
            .unwrap_or_default()
    }

    /// Which addresses each subnet has in use. It costs calls for every subnet.
    pub async fn occupancies(&self, discovered: &Discovered) -> Occupancies {
        let subnets = discovered
            .inventory
            .subnets
            .iter()
            .filter(|subnet| !subnet.stale && subnet.cidr().is_some());
        let progress = (self.progress)("Reading addresses");
        let bar = &*progress;
        let reads = subnets.map(|subnet| {
            bar.expect(1);
            let read = async move {
                let (cloud, site) = self.reach(discovered, &subnet.target())?;
                cloud.occupancy(&site, &subnet.id).await
            };
            (subnet.target(), async move {
                let occupancy = read.await.transpose();
                bar.advance();
                Some((subnet.id.clone(), occupancy?))
            })
        });
        let occupancies = join_limited(reads.collect(), self.parallelism).await;
        occupancies.into_iter().flatten().collect()
    }
}
