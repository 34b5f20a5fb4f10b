//! Fetches what findings rest on.

use super::{Discovered, Engine, join_limited};
use crate::analysis::findings::{self, Inputs, Occupancies, Report};
use crate::inventory::Inventory;
use crate::ledger::Ledger;
use crate::support::error::Result;

impl Engine {
    /// Findings are worth having without the ledger too, and one of them then says that it lacks.
    pub fn findings(
        &self,
        inventory: &Inventory,
        ledger: Result<&Ledger, &String>,
        occupancies: &Occupancies,
    ) -> Result<Report> {
        let (history, no_ledger) = (self.history()?, Ledger::default());
        Ok(findings::check(Inputs {
            scope: &self.scope,
            inventory,
            taken: &self.taken(inventory, ledger.unwrap_or(&no_ledger)),
            ledger_failure: ledger.err().map(String::as_str),
            history: &history,
            occupancies,
            now: self.clock.now(),
        }))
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
