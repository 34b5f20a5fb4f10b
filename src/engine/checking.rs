//! The use cases of `check`: findings, the gate for Terraform's plans, and `--connect`.

use super::{Discovered, Engine, join_limited};
use crate::analysis::findings::connect::{Joining, connect};
use crate::analysis::findings::{self, Inputs, Occupancies, Report};
use crate::formats::terraform::plan::ResourceChange;
use crate::space::{Snapshot, Space};
use crate::support::error::Result;

impl Engine {
    pub fn findings(&self, snapshot: &Snapshot, occupancies: &Occupancies) -> Result<Report> {
        let (history, space) = (&self.history()?, &Space::new(snapshot));
        let Space { scope, inventory, .. } = *space;
        Ok(findings::check(Inputs {
            scope,
            inventory,
            space,
            history,
            occupancies,
            now: snapshot.now,
        }))
    }

    /// What a Terraform plan would create over what is taken.
    pub fn gate(&self, snapshot: &Snapshot, changes: &[ResourceChange]) -> Result<Report> {
        // A gate that saw no account would let everything pass.
        self.require_accounts()?;
        Ok(findings::planned::check(&Space::new(snapshot), changes))
    }

    /// What would collide if two things were joined.
    pub async fn connect<'a>(
        &self,
        snapshot: &'a Snapshot,
        [first, second]: [&str; 2],
    ) -> Result<Joining<'a>> {
        let mut answer = connect(&Space::new(snapshot), first, second)?;
        if !snapshot.is_whole {
            answer.unknown.push("not all learned routes were read".into());
            return Ok(answer);
        }
        let networks = answer.networks_to_ask(&snapshot.inventory);
        for (network, links) in self.unread_links(snapshot, networks).await {
            answer.add_unread_links(network, links);
        }
        Ok(answer)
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
