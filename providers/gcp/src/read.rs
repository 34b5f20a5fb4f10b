use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use futures::{StreamExt, TryFutureExt, stream};
use google_cloud_compute_v1::model::{self as compute, address, exchanged_peering_route};
use ipnet::IpNet;
use subnetctl_core::{
    Account, CloudError, CloudResult, Directory, ErrorKind, Reader, Site, Snapshot, cidr,
};

use crate::Gcp;
use crate::client::{Caller, url};
use crate::convert::{self, last_part};
use crate::tags::{Bound, Taggable};

const SPACE_DENIED: &str = "a Google Cloud project's addresses, routes, internal ranges or \
                            peering routes may not be read, so its `reserved_ranges` are unknown";
const SHARING_DENIED: &str =
    "compute.projects.get is denied, so a Google Cloud project's networks are taken to be shared";

/// Ranges, each with the name of its network.
type Ranges = Vec<(String, IpNet)>;

/// What takes space in a project besides subnetworks.
struct Taken {
    reserved: Ranges,
    /// The destinations of custom routes.
    routes: Ranges,
}

#[async_trait]
impl Reader for Gcp {
    async fn members(&self, directory: &Directory) -> CloudResult<Vec<Account>> {
        self.projects_under(directory).await
    }

    async fn read(&self, site: &Site) -> CloudResult<Snapshot> {
        self.reading(site).snapshot(None).await
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Snapshot> {
        self.reading(site).snapshot(Some(last_part(network_id))).await
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        Ok(CloudError::allow_missing(self.reading(site).subnetwork(subnet_id).await)?.is_some())
    }

    async fn principal(&self, site: &Site) -> CloudResult<String> {
        self.who_is(&site.account.read).await
    }

    async fn missing_tag(
        &self,
        site: &Site,
        key: &str,
        value: &str,
    ) -> CloudResult<Option<String>> {
        self.reading(site).how_to_create(key, value).await
    }
}

impl Caller<'_> {
    /// The whole project, or one network with tags from single reads only.
    async fn snapshot(self, only: Option<&str>) -> CloudResult<Snapshot> {
        let (mut notes, mut sharing_notes) = (BTreeSet::new(), BTreeSet::new());
        let (mut networks, mut subnetworks, space, is_host, indexed) = tokio::try_join!(
            self.list_networks(),
            self.list_subnetworks(),
            async {
                CloudError::allow_denied(
                    self.taken_besides_subnets().await,
                    &mut notes,
                    SPACE_DENIED,
                )
            },
            async {
                CloudError::allow_denied(
                    self.is_shared_vpc_host().await,
                    &mut sharing_notes,
                    SHARING_DENIED,
                )
            },
            async { if only.is_some() { Ok(HashMap::new()) } else { self.indexed_tags().await } },
        )?;
        notes.append(&mut sharing_notes);
        let is_wanted =
            |network: &Option<String>| only.is_none() || network.as_deref().map(last_part) == only;
        networks.retain(|network| is_wanted(&network.name));
        subnetworks.retain(|subnetwork| is_wanted(&subnetwork.network));
        let mut snapshot = Snapshot {
            networks: networks
                .iter()
                .map(|it| convert::network(it, self.project()))
                .collect::<CloudResult<_>>()?,
            subnets: subnetworks
                .iter()
                .map(|it| convert::subnet(it, self.project()))
                .collect::<CloudResult<_>>()?,
            notes,
            ..Snapshot::default()
        };

        for network in &mut snapshot.networks {
            network.shared = is_host.unwrap_or(true);
            network.tags_may_lag = !indexed.is_empty();
        }
        self.add_taken_space(&mut snapshot, &networks, space.as_ref()).await?;
        self.add_tags(&mut snapshot, &networks, &subnetworks, indexed).await?;
        Ok(snapshot)
    }

    async fn add_taken_space(
        self,
        snapshot: &mut Snapshot,
        networks: &[compute::Network],
        taken: Option<&Taken>,
    ) -> CloudResult<()> {
        // Subnet routes are global, so any region gives them.
        let region = snapshot.subnets.first().map_or("us-central1", |subnet| &subnet.region);
        let of_peers: Vec<_> =
            networks.iter().map(|network| self.ranges_of_peers(network, region)).collect();
        let of_peers: Vec<_> = stream::iter(of_peers).buffered(4).collect().await;
        for (network, of_peers) in snapshot.networks.iter_mut().zip(of_peers) {
            let of_peers = CloudError::allow_denied(of_peers, &mut snapshot.notes, SPACE_DENIED)?;
            let in_network = |ranges: &Ranges| {
                let named = ranges.iter().filter(|(name, _)| network.name.as_ref() == Some(name));
                named.map(|(_, range)| *range).collect::<Vec<_>>()
            };
            network.static_routes = taken.map(|it| in_network(&it.routes)).unwrap_or_default();
            network.reserved_ranges = taken.zip(of_peers).map(|(taken, of_peers)| {
                let own = network.reserved_ranges.iter().flatten().copied();
                Vec::from_iter(BTreeSet::from_iter(
                    own.chain(in_network(&taken.reserved)).chain(of_peers),
                ))
            });
        }
        Ok(())
    }

    async fn add_tags(
        self,
        snapshot: &mut Snapshot,
        networks: &[compute::Network],
        subnetworks: &[compute::Subnetwork],
        indexed: HashMap<String, Bound>,
    ) -> CloudResult<()> {
        let of_networks = snapshot
            .networks
            .iter()
            .zip(networks)
            .map(|(row, given)| Taggable::new(&row.id, &row.region, given.id));
        let of_subnets = snapshot
            .subnets
            .iter()
            .zip(subnetworks)
            .map(|(row, given)| Taggable::new(&row.id, &row.region, given.id));
        let mut bound = self
            .tags_of(of_networks.chain(of_subnets).collect(), indexed, &mut snapshot.notes)
            .await?;
        for network in &mut snapshot.networks {
            if let Some(Bound { tags, inherited }) = bound.remove(&network.id) {
                (network.tags, network.inherited_tags) = (Some(tags), inherited);
            }
        }
        for (subnet, given) in snapshot.subnets.iter_mut().zip(subnetworks) {
            if let Some(Bound { mut tags, inherited }) = bound.remove(&subnet.id) {
                // Only the description can hold a marker: a binding could be inherited.
                tags.retain(|key, _| !subnet.provider.rules().is_marker_key(key));
                tags.extend(convert::marker_in(given.description.as_deref()));
                (subnet.tags, subnet.inherited_tags) = (Some(tags), inherited);
            }
        }
        Ok(())
    }

    async fn list_networks(self) -> CloudResult<Vec<compute::Network>> {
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
            let is_partial =
                |code: Option<&str>| matches!(code, Some("UNREACHABLE" | "PARTIAL_SUCCESS"));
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

    async fn taken_besides_subnets(self) -> CloudResult<Taken> {
        let addresses = self.gcp.addresses().await?.list().set_project(self.project());
        let routes = self.gcp.routes().await?.list().set_project(self.project());
        let (addresses, routes, mut reserved) = tokio::try_join!(
            self.pages("globalAddresses.list", |token| addresses
                .clone()
                .set_page_token(token)
                .send()
                .map_ok(|it| (it.items, it.next_page_token))),
            self.pages("routes.list", |token| routes
                .clone()
                .set_page_token(token)
                .send()
                .map_ok(|it| (it.items, it.next_page_token))),
            self.internal_ranges(),
        )?;
        let in_network = |network: &Option<String>, range: &str| {
            Ok((
                last_part(network.as_deref().unwrap_or_default()).to_owned(),
                cidr::from_cloud(range)?,
            ))
        };
        for it in addresses.iter().filter(|it| {
            matches!(
                it.purpose,
                Some(address::Purpose::VpcPeering | address::Purpose::PrivateServiceConnect)
            )
        }) {
            let range = format!(
                "{}/{}",
                it.address.as_deref().unwrap_or_default(),
                it.prefix_length.unwrap_or(32)
            );
            reserved.push(in_network(&it.network, &range)?);
        }
        let custom = routes
            .iter()
            .filter(|route| route.next_hop_network.is_none() && route.next_hop_peering.is_none());
        let mut routes: Ranges = custom
            .filter_map(|it| Some(in_network(&it.network, it.dest_range.as_ref()?)))
            .collect::<CloudResult<_>>()?;
        routes.retain(|(_, range)| range.prefix_len() > 0);
        Ok(Taken { reserved, routes })
    }

    async fn internal_ranges(self) -> CloudResult<Ranges> {
        let url = url(
            "networkconnectivity",
            &format!("v1/projects/{}/locations/global/internalRanges", self.project()),
        );
        let listed = match self
            .rest_pages("internalRanges.list", "internalRanges", None, |http, token| {
                http.get(&url).query(&[("pageToken", token)])
            })
            .await
        {
            // Without that API a project cannot have any.
            Err(error) if matches!(error.kind, ErrorKind::Disabled | ErrorKind::NotFound) => {
                Vec::new()
            }
            other => other?,
        };
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        listed
            .iter()
            .map(|it| {
                Ok((
                    last_part(&text(&it["network"])).to_owned(),
                    cidr::from_cloud(&text(&it["ipCidrRange"]))?,
                ))
            })
            .collect()
    }

    async fn ranges_of_peers(
        self,
        network: &compute::Network,
        region: &str,
    ) -> CloudResult<Vec<IpNet>> {
        let request = self.gcp.networks().await?.list_peering_routes().set_project(self.project());
        let request = request
            .set_network(network.name.clone().unwrap_or_default())
            .set_direction("INCOMING")
            .set_region(region);
        let mut routes = Vec::new();
        for name in convert::active_peerings(network)
            .filter_map(|peering| peering.name.clone())
            .collect::<Vec<_>>()
        {
            let request = request.clone().set_peering_name(name);
            let page = |token| {
                request
                    .clone()
                    .set_page_token(token)
                    .send()
                    .map_ok(|it| (it.items, it.next_page_token))
            };
            routes.extend(self.pages("networks.listPeeringRoutes", page).await?);
        }
        let of_subnets = routes.iter().filter(|route| {
            route.r#type == Some(exchanged_peering_route::Type::SubnetPeeringRoute)
        });
        of_subnets.filter_map(|route| route.dest_range.as_deref()).map(cidr::from_cloud).collect()
    }

    async fn is_shared_vpc_host(self) -> CloudResult<bool> {
        let url = url("compute", &format!("compute/v1/projects/{}", self.project()));
        let project =
            CloudError::allow_missing(self.rest("projects.get", |http| http.get(&url)).await)?;
        Ok(project.is_some_and(|project| project["xpnProjectStatus"] == "HOST"))
    }
}
