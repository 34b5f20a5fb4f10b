use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use futures::TryFutureExt;
use google_cloud_compute_v1::model as compute;
use subnetctl_core::{
    Account, CloudError, CloudResult, Directory, ErrorKind, Listing, MissingTag, Reader, Routes,
    Site,
};

use crate::Gcp;
use crate::caller::Caller;
use crate::convert::{self, last_part};
use crate::hosts::Api;
use crate::listings::is_partial;
use crate::tags::{Bound, Taggable};

const SHARING_DENIED: &str =
    "compute.projects.get is denied, so a Google Cloud project's networks are taken to be shared";

#[async_trait]
impl Reader for Gcp {
    async fn members(&self, directory: &Directory) -> CloudResult<Vec<Account>> {
        self.projects_under(directory).await
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        self.reading(site).listing(None).await
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Listing> {
        self.reading(site).listing(Some(last_part(network_id))).await
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        Ok(CloudError::allow_missing(self.reading(site).subnetwork(subnet_id).await)?.is_some())
    }

    async fn principal(&self, site: &Site) -> CloudResult<String> {
        self.who_is(&site.account.read).await
    }

    async fn routes(&self, site: &Site, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        self.reading(site).learned_routes(hints).await
    }

    async fn missing_tag(
        &self,
        site: &Site,
        key: &str,
        value: &str,
    ) -> CloudResult<Option<MissingTag>> {
        self.reading(site).missing_tag(key, value).await
    }
}

impl Caller<'_> {
    /// The whole project, or one network with tags from single reads only.
    async fn listing(self, only: Option<&str>) -> CloudResult<Listing> {
        let (mut notes, mut tag_notes) = (BTreeSet::new(), BTreeSet::new());
        let (mut networks, mut subnetworks, spaces, is_host, indexed) = tokio::try_join!(
            self.list_networks(),
            self.list_subnetworks(),
            self.spaces(&mut notes),
            async { CloudResult::Ok(self.is_shared_vpc_host().await) },
            async {
                match only {
                    Some(_) => Ok(HashMap::new()),
                    None => self.indexed_tags(&mut tag_notes).await,
                }
            },
        )?;
        notes.append(&mut tag_notes);
        let is_host = CloudError::allow_denied(is_host, &mut notes, SHARING_DENIED)?;
        let is_wanted =
            |network: &Option<String>| only.is_none() || network.as_deref().map(last_part) == only;
        networks.retain(|network| is_wanted(&network.name));
        subnetworks.retain(|subnetwork| is_wanted(&subnetwork.network));
        let mut listing = Listing {
            networks: networks
                .iter()
                .map(|it| convert::network(it, self.project()))
                .collect::<CloudResult<_>>()?,
            subnets: subnetworks
                .iter()
                .map(|it| convert::subnet(it, self.project()))
                .collect::<CloudResult<_>>()?,
            notes,
            ..Listing::default()
        };

        for network in &mut listing.networks {
            network.shared = is_host.unwrap_or(true);
            network.tags_may_lag = !indexed.is_empty();
            // Nothing on a network tells whether it has a router or a connector.
            listing.gateway_hints.insert(network.id.clone());
        }
        if only.is_none() && networks.is_empty() {
            listing.gateway_hints.insert(self.spokes_hint());
        }
        self.add_taken_space(&mut listing, &networks, spaces.as_ref()).await?;
        self.add_tags(&mut listing, &networks, &subnetworks, indexed).await?;
        Ok(listing)
    }

    async fn add_tags(
        self,
        listing: &mut Listing,
        networks: &[compute::Network],
        subnetworks: &[compute::Subnetwork],
        indexed: HashMap<String, Bound>,
    ) -> CloudResult<()> {
        let of_networks = listing
            .networks
            .iter()
            .zip(networks)
            .map(|(row, given)| Taggable::new(&row.id, &row.region, given.id));
        let of_subnets = listing
            .subnets
            .iter()
            .zip(subnetworks)
            .map(|(row, given)| Taggable::new(&row.id, &row.region, given.id));
        let mut bound = self
            .tags_of(of_networks.chain(of_subnets).collect(), indexed, &mut listing.notes)
            .await?;
        for network in &mut listing.networks {
            if let Some(Bound { tags, inherited }) = bound.remove(&network.id) {
                (network.tags, network.inherited_tags) = (Some(tags), inherited);
            }
        }
        for (subnet, given) in listing.subnets.iter_mut().zip(subnetworks) {
            if let Some(Bound { mut tags, inherited }) = bound.remove(&subnet.id) {
                // Only the description can hold a marker: a binding could be inherited.
                tags.retain(|key, _| !subnet.provider.rules().is_marker_key(key));
                tags.extend(convert::marker_in(given.description.as_deref()));
                (subnet.tags, subnet.inherited_tags) = (Some(tags), inherited);
            }
        }
        Ok(())
    }

    pub async fn list_networks(self) -> CloudResult<Vec<compute::Network>> {
        let request = self.gcp.networks().await?.list().set_project(self.project());
        let page = |token| {
            request
                .clone()
                .set_page_token(token)
                .send()
                .map_ok(|page| (page.items, page.next_page_token))
        };
        self.pages("networks.list", page).await
    }

    async fn list_subnetworks(self) -> CloudResult<Vec<compute::Subnetwork>> {
        let request = self
            .gcp
            .subnetworks()
            .await?
            .aggregated_list()
            .set_project(self.project())
            .set_views("WITH_UTILIZATION");
        let page = |token| {
            request
                .clone()
                .set_page_token(token)
                .send()
                .map_ok(|page| (vec![page.clone()], page.next_page_token))
        };
        let mut subnetworks = Vec::new();
        for page in self.pages("subnetworks.aggregatedList", page).await? {
            let mut unread = BTreeSet::from_iter(page.unreachables);
            unread.extend(
                is_partial(page.warning.as_ref().and_then(|it| it.code.as_ref()?.name()))
                    .then(|| "some regions".into()),
            );
            for (region, list) in page.items {
                unread.extend(
                    is_partial(list.warning.as_ref().and_then(|it| it.code.as_ref()?.name()))
                        .then_some(region),
                );
                subnetworks.extend(list.subnetworks);
            }
            if !unread.is_empty() {
                return Err(ErrorKind::Interrupted.error(format!(
                    "Google Cloud could not list the subnetworks of {}",
                    Vec::from_iter(unread).join(", ")
                )));
            }
        }
        Ok(subnetworks)
    }

    pub async fn network(self, id: &str) -> CloudResult<compute::Network> {
        let request =
            self.gcp.networks().await?.get().set_project(self.project()).set_network(last_part(id));
        self.call("networks.get", || request.clone().send()).await
    }

    pub async fn subnetwork(self, id: &str) -> CloudResult<compute::Subnetwork> {
        let region = id.split('/').nth(3).unwrap_or_default();
        let request = self
            .gcp
            .subnetworks()
            .await?
            .get()
            .set_project(self.project())
            .set_region(region)
            .set_subnetwork(last_part(id));
        self.call("subnetworks.get", || request.clone().send()).await
    }

    async fn is_shared_vpc_host(self) -> CloudResult<bool> {
        let url = Api::Compute.url(&format!("compute/v1/projects/{}", self.project()));
        let project =
            CloudError::allow_missing(self.rest("projects.get", |http| http.get(&url)).await)?;
        Ok(project.is_some_and(|project| project["xpnProjectStatus"] == "HOST"))
    }
}
