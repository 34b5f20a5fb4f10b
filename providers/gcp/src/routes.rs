//! The routes that Cloud Routers have learned.

use serde_json::Value;
use subnetctl_core::{CloudError, CloudResult, Routes, cidr, required};

use crate::caller::{Caller, take_list};
use crate::convert::last_part;
use crate::hosts::Api;
use crate::listings::text;

const ROUTERS_DENIED: &str = "compute.routers.list or compute.routers.get is denied, so new ranges \
                              cannot be checked against what a Cloud Router has learned; grant \
                              both to the read identity";

impl Caller<'_> {
    pub async fn learned_routes(self) -> CloudResult<Routes> {
        let mut routes = Routes::default();
        let read = self.add_routers(&mut routes).await;
        CloudError::allow_denied(read, &mut routes.notes, ROUTERS_DENIED)?;
        Ok(routes)
    }

    async fn add_routers(self, routes: &mut Routes) -> CloudResult<()> {
        let project = self.project();
        for router in self.list_aggregated("routers.aggregatedList", "routers").await? {
            // One that only serves Cloud NAT has no peer to learn from.
            if router["bgpPeers"].as_array().is_none_or(Vec::is_empty) {
                continue;
            }
            // By name, since a link can name the project by its number.
            let name = required(router["name"].as_str(), "a router's name")?;
            let region = last_part(required(router["region"].as_str(), "a router's region")?);
            let network = last_part(required(router["network"].as_str(), "a router's network")?);
            let id = format!("projects/{project}/regions/{region}/routers/{name}");
            let network = format!("projects/{project}/global/networks/{network}");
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
