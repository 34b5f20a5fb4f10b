//! The use cases of `check`: findings, the gate for Terraform's plans, and `--connect`.

use std::collections::BTreeSet;

use super::{Discovered, Engine, join_limited};
use crate::analysis::findings::connect::{Doubt, Joining, connect};
use crate::analysis::findings::planned::{Estate, Gate};
use crate::analysis::findings::{self, Inputs, Occupancies, Report};
use crate::formats::terraform::plan::Plans;
use crate::inventory::Resource;
use crate::space::{Snapshot, Space};
use crate::support::error::Result;
use crate::support::text;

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

    /// What is wrong with the estate as Terraform's plans would leave it.
    pub async fn gate(&self, snapshot: &Snapshot, plans: &Plans) -> Result<Report> {
        // A gate that saw no account would let everything pass.
        if snapshot.inventory.published.is_none() && snapshot.inventory.unpublished.is_empty() {
            self.require_accounts()?;
        }
        let estate = Estate::new(snapshot, plans);
        let gate = Gate::new(&estate);
        let doubts = self.ask_about_links(&estate.snapshot, gate.reached()).await;
        Ok(gate.report(doubts))
    }

    /// What would collide if two things were joined.
    pub async fn connect<'a>(
        &self,
        snapshot: &'a Snapshot,
        [first, second]: [&str; 2],
    ) -> Result<Joining<'a>> {
        let mut answer = connect(&Space::new(snapshot), first, second)?;
        let places = answer.sides.iter().flat_map(|side| side.reaches.iter().chain([&side.place]));
        let doubts = self.ask_about_links(snapshot, places.map(|it| it.id).collect()).await;
        answer.unknown.extend(doubts.into_iter().map(|(_, sentence)| sentence));
        Ok(answer)
    }

    /// What only a further call can tell: whether a network reaches more than it lists.
    async fn ask_about_links<'a>(
        &self,
        snapshot: &'a Snapshot,
        ids: BTreeSet<&str>,
    ) -> Vec<Doubt<'a>> {
        if !snapshot.is_whole {
            return vec![(None, "not all learned routes were read".into())];
        }
        let networks = ids.into_iter().filter_map(|id| snapshot.inventory.network(id));
        let networks = networks.filter(|it| {
            it.provider.rules().has_unlisted_connections && !it.stale && !it.is_planned
        });
        let mut doubts = Vec::new();
        for (row, links) in self.unread_links(snapshot, networks.collect()).await {
            let network = Resource::Network(row).label();
            let sentence = match links.map(text::some_of) {
                Ok(links) if links.is_empty() => continue,
                Ok(links) => {
                    format!("{network} may reach more: what lies behind {links} is not read")
                }
                Err(error) => format!("whether {network} is in a mesh could not be read: {error}"),
            };
            doubts.push((Some(row.id.as_str()), sentence));
        }
        doubts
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
