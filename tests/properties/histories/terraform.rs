//! Terraform as a user of the ledger: its states, its offers, and its applies.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engine::apply::Applier;
use crate::engine::apply::resources::{Request, Resources};
use crate::ledger;
use crate::plan::Expected;
use crate::properties::checkout::{Checkout, Cloud};
use crate::properties::dice::Dice;
use crate::properties::ledger::Entry;
use crate::properties::listing::region_of;
use crate::properties::span::Span;
use crate::scope::claims_of_resource;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Its offer is kept for the next apply.
    Plan,
    Apply,
    /// An apply that takes over the scope file's claim of this name.
    Import,
    Destroy,
}

/// A `subnetctl_claim`, and what is done with it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Resource {
    pub command: Command,
    pub name: String,
    cloud: Cloud,
    length: u8,
    #[serde(default)]
    zones: String,
    #[serde(default)]
    tiers: String,
    #[serde(default)]
    ipv6: bool,
}

type Ranges = BTreeMap<String, Vec<Expected>>;

/// By scope and name: the nonce and the ranges in each state, and the ranges in each saved plan.
#[derive(Default)]
pub struct States {
    applied: RefCell<BTreeMap<String, (String, Ranges)>>,
    planned: RefCell<BTreeMap<String, Ranges>>,
}

impl Resource {
    pub fn any(rng: &mut Dice, checkout: &Checkout, cloud: Cloud) -> Self {
        let commands = [Command::Plan, Command::Apply, Command::Apply, Command::Destroy];
        let zones = if cloud == Cloud::Aws { rng.choice(["a", "ab"]).unwrap() } else { "" };
        let resource = Self {
            command: rng.choice(commands).unwrap(),
            name: rng.choice(["t", "t", "u"]).unwrap().into(),
            cloud,
            length: 24,
            zones: zones.into(),
            tiers: rng.choice(["x", "xy"]).unwrap().into(),
            ipv6: cloud == Cloud::Aws,
        };
        let networks =
            checkout.claims.iter().filter(|(_, it)| !it.is_subnet && it.parent.is_none());
        let networks =
            networks.filter(|(_, it)| it.network.is_none() && it.pool.as_deref() != Some("pods"));
        match rng.choice(Vec::from_iter(networks)).filter(|_| rng.roll(5) == 0) {
            Some((name, claim)) => Self {
                command: Command::Import,
                name: name.clone(),
                cloud: claim.cloud,
                length: claim.length,
                zones: String::new(),
                tiers: String::new(),
                ipv6: false,
            },
            None => resource,
        }
    }

    pub fn has(&self, entry: &Entry) -> bool {
        entry.claim.split('-').next() == Some(&self.name)
    }

    /// Whether this run asks for an entry of the resource to go.
    pub fn drops(&self, entry: &Entry) -> bool {
        let is_in = |list: &str, name: &str| list.contains(&name[name.len() - 1..]);
        let is_wanted = !entry.is_subnet()
            || (is_in(&self.tiers, &entry.claim)
                && entry.zone_id.iter().all(|it| is_in(&self.zones, it)));
        self.has(entry) && (self.command == Command::Destroy || !is_wanted)
    }

    fn request(&self, checkout: &Checkout, nonce: &str) -> Request {
        let (scope, account) = (if checkout.is_team() { "one/" } else { "" }, self.cloud.account());
        let mut arguments = json!({
            "name": self.name,
            "pool": format!("{scope}main"),
            "prefix_length": self.length,
            "account": account,
            "region": region_of(account),
            "subnets": BTreeMap::from_iter(self.tiers.chars().map(|key| (key, 27))),
        });
        if !self.zones.is_empty() {
            arguments["zones"] = self.zones.chars().map(|it| format!("eu-central-1{it}")).collect();
        }
        if self.ipv6 {
            arguments["ipv6_pool"] = json!(format!("{scope}six"));
            arguments["ipv6_prefix_length"] = json!(62);
        }
        let claims = claims_of_resource(arguments.as_object().unwrap(), nonce).unwrap();
        let (name, takes_over) = (self.name.clone(), self.command == Command::Import);
        Request { name, claims, nonce: nonce.into(), takes_over, expected: Ranges::new() }
    }
}

fn ranges_of(entries: &[ledger::Entry], were_held: bool) -> Ranges {
    let mut all = Ranges::new();
    for entry in entries {
        let (zone, ranges) = (entry.zone().map(Into::into), entry.ranges.iter().collect());
        all.entry(entry.key.claim.clone()).or_default().push(Expected { zone, ranges, were_held });
    }
    all
}

impl States {
    /// The ranges in a resource's state, which it may have again after the ledger has lost them.
    pub fn held(&self, checkout: &Checkout, resource: &Resource) -> Vec<Span> {
        let applied = self.applied.borrow();
        let state = applied.get(&format!("{}/{}", checkout.scope, resource.name));
        let all = state.into_iter().flat_map(|(_, ranges)| ranges.values().flatten());
        all.flat_map(|it| &it.ranges).map(|range| Span::from(*range)).collect()
    }

    /// The outer error is a broken promise, and the inner one a refusal.
    pub async fn run(
        &self,
        mut applier: Applier,
        checkout: &Checkout,
        resource: &Resource,
    ) -> Result<Result<(), String>, String> {
        // The team's provider knows only the ledger and the scope's name.
        Arc::make_mut(&mut applier.engine.scope).has_file = !checkout.is_team();
        let (mut resources, id) =
            (Resources::new(applier).unwrap(), format!("{}/{}", checkout.scope, resource.name));
        let state = self.applied.borrow().get(&id).cloned();
        let (nonce, held) =
            state.unwrap_or_else(|| (uuid::Uuid::new_v4().to_string(), Ranges::new()));
        let mut request = resource.request(checkout, &nonce);
        if resource.command == Command::Destroy {
            let released = resources.release(&[nonce]).await.map_err(|it| it.to_string());
            let released = released.and_then(|mut it| it.remove(0).map_err(|it| it.message));
            return Ok(released.map(|()| _ = self.applied.borrow_mut().remove(&id)));
        }
        let offered = self.planned.borrow_mut().remove(&id).filter(|_| held.is_empty());
        for (name, mut expected) in offered.unwrap_or(held) {
            let Some(claim) = request.claims.get(&name) else { continue };
            let zones = claim.subnets().map_or(&[][..], |it| &it.zones);
            expected.retain(|it| it.zone.iter().all(|zone| zones.contains(zone)));
            request.expected.insert(name, expected);
        }
        let requests = [request];
        let served = match resource.command {
            Command::Plan => resources.offer(&requests).await,
            _ => resources.reserve(&requests).await,
        };
        let entries = match served.map(|mut all| all.remove(0)) {
            Ok(Ok(granted)) => granted.entries,
            Ok(Err(refusal)) => return Ok(Err(refusal.message)),
            Err(error) if error.to_string().contains("nothing was written") => {
                return Err(format!("the planner and the checker disagree: {error}"));
            }
            Err(error) => return Ok(Err(error.to_string())),
        };
        let mut promised = requests[0].expected.values().flatten().flat_map(|it| &it.ranges);
        if let Some(range) = promised.find(|it| !entries.iter().any(|entry| entry.ranges.has(**it)))
        {
            return Err(format!("Terraform did not get what it had planned: {range}"));
        }
        match resource.command {
            Command::Plan => _ = self.planned.borrow_mut().insert(id, ranges_of(&entries, false)),
            _ => _ = self.applied.borrow_mut().insert(id, (nonce, ranges_of(&entries, true))),
        }
        Ok(Ok(()))
    }
}
