//! The routes that a network's peers export to it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryFutureExt, stream};
use google_cloud_compute_v1::model::{self as compute, exchanged_peering_route::Type};
use subnetctl_core::{CloudError, CloudResult, Routes, cidr, required};

use crate::caller::Caller;
use crate::convert::{self, id_in, network_id};

pub const PEERINGS_DENIED: &str = "compute.networks.listPeeringRoutes is denied, so the ranges and \
                                   routes of a Google Cloud network's peers are unknown, as are \
                                   its `reserved_ranges`; grant it to the read identity";

/// A call must name a region, though only dynamic routes depend on it.
pub const ANY_REGION: &str = "us-central1";

impl Caller<'_> {
    /// The peers' static and dynamic routes. One that is not imported is in use all the same.
    ///
    /// Google gives dynamic routes region by region, and does not say where a peer has routers. So
    /// all regions are asked, unless the peer is `in_scope`, where its routers are read anyway.
    pub async fn add_routes_of_peers(
        self,
        routes: &mut Routes,
        in_scope: &BTreeSet<String>,
        all_regions: &[&str],
    ) -> CloudResult<()> {
        let networks = self.list_networks().await?;
        let (mut asked, mut reads) = (Vec::new(), Vec::new());
        for network in &networks {
            let name = required(network.name.as_deref(), "a network's name")?;
            for peering in convert::active_peerings(network) {
                let peer = id_in(required(peering.network.as_deref(), "a peering's network")?);
                let mut regions = regions_of(network);
                if !in_scope.contains(peer) {
                    regions.extend(all_regions);
                }
                for region in regions {
                    asked.push((network_id(self.project(), name), peer));
                    reads.push(self.peering_routes(network, peering, region));
                }
            }
        }
        let mut reads = stream::iter(reads).buffered(8);
        for (network, peer) in asked {
            let Some(read) = reads.next().await else { break };
            // A network can go between the two calls.
            for route in CloudError::allow_missing(read)?.unwrap_or_default() {
                let Some(destination) = &route.dest_range else { continue };
                let (from, range) = (Some(network.as_str()), cidr::from_cloud(destination)?);
                match route.r#type {
                    Some(Type::SubnetPeeringRoute) => {}
                    Some(Type::DynamicPeeringRoute) => {
                        routes.add(peer, from, range, "a dynamic route that this peer exports");
                    }
                    // Under an id of their own, or the dynamic ones would count as steered too.
                    _ => {
                        let about = "a static route that this peer exports";
                        routes.add_steered(&format!("{peer}/routes"), from, range, about);
                    }
                }
            }
        }
        Ok(())
    }

    /// The peer's subnet routes and static routes, and its dynamic routes in this region.
    pub async fn peering_routes(
        self,
        network: &compute::Network,
        peering: &compute::NetworkPeering,
        region: &str,
    ) -> CloudResult<Vec<compute::ExchangedPeeringRoute>> {
        let request = self.gcp.networks().await?.list_peering_routes().set_project(self.project());
        let request = request
            .set_network(network.name.clone().unwrap_or_default())
            .set_peering_name(required(peering.name.as_deref(), "a peering's name")?)
            .set_direction("INCOMING")
            .set_region(region);
        let page = |token| {
            request.clone().set_page_token(token).send().map_ok(|it| (it.items, it.next_page_token))
        };
        self.pages("networks.listPeeringRoutes", page).await
    }
}

/// Those with a subnetwork, and never none.
fn regions_of(network: &compute::Network) -> BTreeSet<&str> {
    let regions = network.subnetworks.iter().filter_map(|link| id_in(link).split('/').nth(3));
    let regions = BTreeSet::from_iter(regions);
    if regions.is_empty() { BTreeSet::from([ANY_REGION]) } else { regions }
}
