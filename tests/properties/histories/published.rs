//! What scopes have told each other. The model goes by what a run could see when it published, and
//! never reads a publication.

use serde_json::Value;

use super::steps::Run;
use crate::properties::checkout::{Checkout, Feature, QUARANTINE};
use crate::properties::estate::{Estate, Net, Remote};
use crate::properties::span::Span;

#[derive(Clone, Default)]
pub struct Published {
    sightings: Vec<Sighting>,
    /// The scopes that the ledger names as publishers. Until then a publication means nothing.
    counted: Vec<String>,
}

#[derive(Clone)]
struct Sighting {
    day: i64,
    checkout: Checkout,
    estate: Estate,
    /// A run for one claim need not read the accounts for its publication.
    is_whole: bool,
}

impl Published {
    pub fn note(&mut self, run: &Run, estate: &Estate, day: i64) {
        let (checkout, estate) = (run.checkout.clone(), estate.clone());
        self.sightings.push(Sighting { day, checkout, estate, is_whole: run.target.is_none() });
    }

    pub fn follow_ledger(&mut self, ledger: &[u8]) {
        let stored: Value = serde_json::from_slice(ledger).unwrap();
        let scopes = stored["publishers"].as_object().into_iter().flat_map(|it| it.keys());
        self.counted = scopes.cloned().collect();
    }

    /// Whatever an old checkout has published since, these still hold.
    fn in_force(&self, today: i64) -> impl Iterator<Item = &Sighting> {
        let counted = self.sightings.iter().filter(|it| self.counted.contains(&it.checkout.scope));
        counted.filter(move |it| today < it.day + QUARANTINE)
    }

    /// The last day on which a scope published a read of an account.
    pub fn last_read(&self, account: &str) -> Option<i64> {
        let reads = |it: &&Sighting| it.checkout.reads(account) && !it.estate.is_down(account);
        self.sightings.iter().filter(reads).map(|it| it.day).max()
    }

    pub fn shows(&self, network: &Net, today: i64) -> bool {
        self.in_force(today).filter(|it| it.is_whole).any(
            |Sighting { checkout, estate, .. }| {
                checkout.reads(&network.account)
                    && !estate.is_down(&network.account)
                    && estate.networks.contains(network)
            },
        )
    }

    pub fn declared(&self, today: i64) -> Vec<Span> {
        self.in_force(today).flat_map(|it| &it.checkout.externals).copied().collect()
    }

    /// What has been published of the clouds, and is still there.
    pub fn in_clouds(&self, estate: &Estate, today: i64) -> Vec<Span> {
        let networks = estate.networks.iter().filter(|network| self.shows(network, today));
        let mut taken = Vec::from_iter(networks.flat_map(|it| &it.ranges).copied());
        for Sighting { checkout, estate: then, .. } in self.in_force(today).filter(|it| it.is_whole)
        {
            let is_seen =
                |network: &Net| checkout.reads(&network.account) && !then.is_down(&network.account);
            let subnets = then.subnets.iter().filter(|it| estate.subnets.contains(it));
            let subnets = subnets.filter(|it| then.network(&it.network).is_some_and(is_seen));
            taken.extend(subnets.flat_map(|it| &it.ranges));
            if then.outages.is_empty() && checkout.has(Feature::AsksIpam) {
                taken.extend(then.remote(Remote::IpamPool));
            }
            if then.outages.is_empty() && !checkout.is_team() {
                taken.extend(
                    [Remote::Site, Remote::Vpc, Remote::Hub]
                        .into_iter()
                        .flat_map(|it| then.remote(it)),
                );
            }
        }
        taken
    }
}
