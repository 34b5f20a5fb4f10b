//! What a Route Server has learned from the appliances that peer with it.

use std::collections::BTreeMap;

use azure_mgmt_network::models::{PeerRoute, SubResource};
use bytes::Bytes;
use futures::future::{join_all, try_join};
use serde::Deserialize;
use subnetctl_core::{CloudError, CloudResult, Routes, cidr, required};

use super::allow_refused;
use crate::arm::Caller;
use crate::convert::id_of;
use crate::models::{API_VERSION, WithProperties};

const DENIED: &str = "Microsoft.Network/virtualHubs/bgpConnections/read or \
                      Microsoft.Network/virtualHubs/ipConfigurations/read is denied, so new ranges \
                      cannot be checked against what a Route Server has learned; grant both to the \
                      read identity";

/// By the name of each of the server's instances.
type Learned = BTreeMap<String, Option<Vec<PeerRoute>>>;

#[derive(Deserialize)]
struct Address {
    subnet: Option<SubResource>,
}

impl Caller {
    /// In a region that the scope leaves out, the inventory does not have the server's network.
    pub(super) async fn server_routes(&self, id: &str, is_in_scope: bool) -> CloudResult<Routes> {
        let mut routes = Routes::default();
        let (peers, addresses) = (format!("{id}/bgpConnections"), format!("{id}/ipConfigurations"));
        let listed: CloudResult<(Vec<SubResource>, Vec<WithProperties<Address>>)> = try_join(
            self.list("bgpConnections.list", &peers, &[API_VERSION]),
            self.list("hubIpConfigurations.list", &addresses, &[API_VERSION]),
        )
        .await;
        let (peers, addresses) =
            CloudError::allow_denied(listed, &mut routes.notes, DENIED)?.unwrap_or_default();
        let subnet = addresses.iter().find_map(|it| id_of(it.properties.as_ref()?.subnet.as_ref()));
        let network = subnet.as_deref().and_then(|it| Some(it.split_once("/subnets/")?.0));

        for learned in join_all(peers.iter().map(|peer| self.learned_from(peer))).await {
            let learned = allow_refused(learned, &mut routes, id)?.unwrap_or_default();
            for route in learned.into_values().flatten().flatten() {
                let range = cidr::from_cloud(&required(route.network, "a route's range")?)?;
                let peer = route.source_peer.as_deref().unwrap_or("an appliance");
                let about = format!("learned over BGP from {peer}");
                // An appliance also announces Azure's own networks, to draw their traffic.
                routes.add_steered(id, network.filter(|_| is_in_scope), range, &about);
            }
        }
        Ok(routes)
    }

    async fn learned_from(&self, peer: &SubResource) -> CloudResult<Learned> {
        let path = format!("{}/learnedRoutes", required(peer.id.as_ref(), "a BGP peer's id")?);
        self.list_raw("bgpConnections.listLearnedRoutes", &path, Bytes::new()).await?.json()
    }
}
