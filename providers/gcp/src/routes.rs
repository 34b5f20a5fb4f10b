//! The ranges that the inventory's calls do not show: what Cloud Routers have learned, what peers
//! export, and what connectors and gateway spokes keep for themselves.

use std::collections::BTreeSet;

use serde_json::Value;
use subnetctl_core::{CloudError, CloudResult, Routes, cidr, required};

use crate::caller::{Caller, take_list};
use crate::connectors::CONNECTOR;
use crate::convert::{id_in, last_part, network_id};
use crate::hosts::Api;
use crate::listings::text;
use crate::peerings::PEERINGS_DENIED;

const ROUTERS_DENIED: &str = "compute.routers.list or compute.routers.get is denied, so new ranges \
                              cannot be checked against what a Cloud Router has learned; grant \
                              both to the read identity";
const CONNECTORS_DENIED: &str = "vpcaccess.connectors.list or vpcaccess.locations.list is denied, so \
                                 new ranges cannot be checked against Serverless VPC Access \
                                 connectors; grant both to the read identity";
const SPOKES_DENIED: &str = "networkconnectivity.spokes.list is denied, so new ranges cannot be \
                             checked against what gateway spokes reserve; grant it to the read \
                             identity";

impl Caller<'_> {
    /// The hint of a project without networks, which can still have gateway spokes.
    pub fn spokes_hint(self) -> String {
        format!("projects/{}/locations/-/spokes", self.project())
    }

    pub async fn learned_routes(self, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        let of_networks = async {
            match hints.iter().all(|hint| *hint == self.spokes_hint()) {
                true => Ok(Routes::default()),
                false => self.routes_of_networks(hints).await,
            }
        };
        let (routes, spokes) =
            tokio::join!(of_networks, self.list_connectivity("spokes.list", "-", "spokes"));
        let mut routes = routes?;
        let spokes = CloudError::allow_denied(spokes, &mut routes.notes, SPOKES_DENIED)?;
        for spoke in spokes.unwrap_or_default() {
            add_reservations(&mut routes, &spoke)?;
        }
        Ok(routes)
    }

    async fn routes_of_networks(self, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        let [mut routes, mut of_peers]: [Routes; 2] = Default::default();
        let (listed, connectors) = tokio::join!(
            self.list_by_scope("routers.aggregatedList", "routers"),
            self.connectors()
        );
        let listed = CloudError::allow_denied(listed, &mut routes.notes, ROUTERS_DENIED)?;
        let (scopes, routers): (Vec<_>, Vec<_>) = listed.into_iter().flatten().unzip();
        let regions = Vec::from_iter(scopes.iter().filter_map(|it| it.strip_prefix("regions/")));
        let (routers, peers) = tokio::join!(
            self.add_routers(&mut routes, routers.concat()),
            self.add_routes_of_peers(&mut of_peers, hints, &regions),
        );
        let notes = &mut routes.notes;
        CloudError::allow_denied(routers, notes, ROUTERS_DENIED)?;
        CloudError::allow_denied(peers, notes, PEERINGS_DENIED)?;
        let connectors = CloudError::allow_denied(connectors, notes, CONNECTORS_DENIED)?;

        routes.gateways.append(&mut of_peers.gateways);
        for connector in connectors.unwrap_or_default() {
            routes.add(&connector.id, Some(&connector.network_id), connector.range, CONNECTOR);
        }
        Ok(routes)
    }

    async fn add_routers(self, routes: &mut Routes, routers: Vec<Value>) -> CloudResult<()> {
        let project = self.project();
        for router in routers {
            // One that only serves Cloud NAT has no peer to learn from.
            if router["bgpPeers"].as_array().is_none_or(Vec::is_empty) {
                continue;
            }
            // By name, since a link can name the project by its number.
            let name = required(router["name"].as_str(), "a router's name")?;
            let region = last_part(required(router["region"].as_str(), "a router's region")?);
            let network = last_part(required(router["network"].as_str(), "a router's network")?);
            let id = format!("projects/{project}/regions/{region}/routers/{name}");
            let network = network_id(project, network);
            for route in self.best_routes(&id).await? {
                let range = cidr::from_cloud(text(&route, "destRange"))?;
                let about = match route["nextHopIp"].as_str() {
                    Some(peer) => format!("a route learned from {peer}"),
                    None => "a learned route".to_owned(),
                };
                routes.add(&id, Some(&network), range, &about);
            }
        }
        Ok(())
    }

    async fn best_routes(self, router: &str) -> CloudResult<Vec<Value>> {
        let url = Api::Compute.url(&format!("compute/v1/{router}/getRouterStatus"));
        let status = self.rest("routers.getRouterStatus", |http| http.get(&url)).await;
        // A router can go between the two calls.
        let Some(mut status) = CloudError::allow_missing(status)? else { return Ok(Vec::new()) };
        take_list(required(status.get_mut("result"), "a router's status")?, "bestRoutes")
    }
}

fn add_reservations(routes: &mut Routes, spoke: &Value) -> CloudResult<()> {
    for reservation in spoke["gateway"]["ipRangeReservations"].as_array().into_iter().flatten() {
        let id = required(spoke["name"].as_str(), "a spoke's name")?;
        let range = cidr::from_cloud(text(reservation, "ipRange"))?;
        routes.add(id, spoke["hub"].as_str().map(id_in), range, "reserved by a gateway spoke");
    }
    Ok(())
}
