//! What must be deleted before a network's subnetworks can be, each with its tags and labels.

use futures::{StreamExt, stream};
use serde_json::Value;
use subnetctl_core::evidence::{Group, Item};
use subnetctl_core::{CloudResult, Network, Subnet, required};

use crate::caller::Caller;
use crate::convert::{id_in, last_part};
use crate::listings::text;
use crate::tags::Taggable;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DependentKind {
    FirewallRules,
    Routers,
    Routes,
    Addresses,
}

impl DependentKind {
    pub fn title(self) -> &'static str {
        match self {
            Self::FirewallRules => "firewall rules",
            Self::Routers => "routers",
            Self::Routes => "routes",
            Self::Addresses => "addresses",
        }
    }

    fn gcloud_group(self) -> &'static str {
        match self {
            Self::FirewallRules => "firewall-rules",
            Self::Routers | Self::Routes | Self::Addresses => self.title(),
        }
    }
}

/// The whole project's resources of each kind.
pub struct Listings {
    firewall_rules: CloudResult<Vec<Value>>,
    pub routers: CloudResult<Vec<Value>>,
    pub routes: CloudResult<Vec<Value>>,
    addresses: CloudResult<Vec<Value>>,
}

impl Listings {
    pub async fn read(at: Caller<'_>) -> Self {
        let (firewall_rules, routers, routes, addresses) = tokio::join!(
            at.list_global("firewalls.list", "firewalls"),
            at.list_aggregated("routers.aggregatedList", "routers"),
            at.list_global("routes.list", "routes"),
            at.list_aggregated("addresses.aggregatedList", "addresses"),
        );
        Self { firewall_rules, routers, routes, addresses }
    }
}

pub struct Dependents {
    pub kind: DependentKind,
    pub found: CloudResult<Vec<Dependent>>,
}

impl Dependents {
    pub fn group(&self) -> Group {
        let items = match &self.found {
            Ok(found) => Ok(found.iter().map(|dependent| dependent.item.clone()).collect()),
            Err(error) => Err(error.clone()),
        };
        Group { kind: self.kind.title(), items }
    }
}

pub struct Dependent {
    item: Item,
    /// `None` if it is global.
    region: Option<String>,
}

impl Dependent {
    pub fn has_known_tags(&self) -> bool {
        self.item.tags_unknown.is_none()
    }

    /// The words that follow `gcloud compute`.
    pub fn deletion(&self, kind: DependentKind) -> Vec<&str> {
        let mut words = vec![kind.gcloud_group(), "delete", last_part(&self.item.id)];
        match &self.region {
            Some(region) => words.extend(["--region", region.as_str()]),
            None if kind == DependentKind::Addresses => words.push("--global"),
            None => {}
        }
        words
    }
}

impl Caller<'_> {
    /// In the order in which they are deleted.
    pub async fn dependents(
        self,
        network: &Network,
        subnets: &[&Subnet],
        listings: &Listings,
    ) -> Vec<Dependents> {
        let mut dependents = Vec::new();
        for (kind, listing) in [
            (DependentKind::FirewallRules, &listings.firewall_rules),
            (DependentKind::Routers, &listings.routers),
            (DependentKind::Routes, &listings.routes),
            (DependentKind::Addresses, &listings.addresses),
        ] {
            let found = match listing {
                Ok(all) => self.dependents_among(all, network, subnets).await,
                Err(error) => Err(error.clone()),
            };
            dependents.push(Dependents { kind, found });
        }
        dependents
    }

    async fn dependents_among(
        self,
        resources: &[Value],
        network: &Network,
        subnets: &[&Subnet],
    ) -> CloudResult<Vec<Dependent>> {
        let mut reads = Vec::new();
        for resource in resources {
            if belongs_to(resource, network, subnets) && !is_kept_by_google(resource) {
                reads.push(self.dependent(resource));
            }
        }
        let (mut reads, mut dependents) = (stream::iter(reads).buffered(6), Vec::new());
        while let Some(dependent) = reads.next().await {
            dependents.push(dependent?);
        }
        Ok(dependents)
    }

    async fn dependent(self, resource: &Value) -> CloudResult<Dependent> {
        let id = id_in(required(resource["selfLink"].as_str(), "a resource's link")?);
        let region = resource["region"].as_str().map(last_part);
        let number = text(resource, "id").parse().ok();
        let taggable = Taggable::new(id, region.unwrap_or("global"), number);
        // One dependent's unknown tags must not hide another's protection.
        let mut item = Item::new(id);
        match self.effective_tags(&taggable).await {
            Ok(read) => item.tags = read.tags,
            Err(error) => item.tags_unknown = Some(error.to_string()),
        }
        for (key, value) in resource["labels"].as_object().into_iter().flatten() {
            item.tags.insert(key.clone(), value.as_str().unwrap_or_default().to_owned());
        }
        Ok(Dependent { item, region: region.map(str::to_owned) })
    }
}

/// By whole ids: an address can lie in a Shared VPC that is named like one of its own project.
fn belongs_to(resource: &Value, network: &Network, subnets: &[&Subnet]) -> bool {
    let subnetwork = id_in(text(resource, "subnetwork"));
    id_in(text(resource, "network")) == network.id || subnets.iter().any(|it| it.id == subnetwork)
}

/// The route of a subnetwork, a peering or a hub cannot be deleted, and goes with what made it.
fn is_kept_by_google(resource: &Value) -> bool {
    ["nextHopNetwork", "nextHopPeering", "nextHopHub"]
        .into_iter()
        .any(|next_hop| !text(resource, next_hop).is_empty())
}
