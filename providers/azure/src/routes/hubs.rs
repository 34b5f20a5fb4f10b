//! The effective routes of a Virtual WAN hub, and the addresses that it gives to VPN clients.

use std::collections::BTreeSet;

use azure_mgmt_network::models::{SubResource, VirtualHubEffectiveRoute};
use futures::future::join_all;
use serde_json::json;
use subnetctl_core::{Account, Attachments, CloudError, CloudResult, Routes, cidr, required};

use super::{AZURE_AS_NUMBERS, allow_refused, networks_behind, origin_of};
use crate::arm::{Caller, json_body};
use crate::convert::{id_of, region_of};
use crate::models::{API_VERSION, ClientPools, VirtualHub, WithProperties};
use crate::permissions::HUBS_DENIED;

const TABLES_DENIED: &str = "Microsoft.Network/virtualHubs/hubRouteTables/read is denied, so new \
                             ranges cannot be checked against a hub's routes; grant it to the \
                             read identity";
const CLIENTS_DENIED: &str = "Microsoft.Network/p2sVpnGateways/read is denied, so new ranges \
                              cannot be checked against the addresses of a hub's VPN clients; \
                              grant it to the read identity";
/// By a part of its id, what a firewall in a hub is called in a request for its routes.
const FIREWALLS: [(&str, &str); 2] = [
    ("/azurefirewalls/", "AzureFirewalls"),
    ("/networkvirtualappliances/", "NetworkVirtualAppliance"),
];

/// The id and the type of something in a hub that has routes.
type Router = (String, &'static str);

impl Caller {
    /// Of a hub or a Route Server, whose ids look alike.
    pub(super) async fn hub_routes(
        &self,
        account: &Account,
        id: &str,
        read: CloudResult<VirtualHub>,
    ) -> CloudResult<Routes> {
        let mut routes = Routes::default();
        let read = CloudError::allow_missing(read);
        let read = CloudError::allow_denied(read, &mut routes.notes, HUBS_DENIED)?;
        let Some(hub) = read.flatten() else { return Ok(routes) };
        if hub.is_route_server() {
            return self.server_routes(id, account.lists_region(&region_of(&hub.resource)?)).await;
        }
        let hub = required(hub.properties, "a virtual hub's properties")?;
        if let Some(gateway) = id_of(hub.point_to_site_gateway.as_ref()) {
            self.add_clients(&mut routes, id, &gateway).await?;
        }

        let path = format!("{id}/hubRouteTables");
        let tables: CloudResult<Vec<SubResource>> =
            self.list("hubRouteTables.list", &path, &[API_VERSION]).await;
        let tables = CloudError::allow_denied(tables, &mut routes.notes, TABLES_DENIED)?;
        let tables = tables.iter().flatten().filter_map(|table| table.id.clone());
        // What propagates to this one is dropped.
        let tables = tables.filter(|table| !table.to_lowercase().ends_with("/noneroutetable"));
        let tables = BTreeSet::from_iter(tables.map(|table| (table, "RouteTable")));

        let found = self.effective_routes(&mut routes, id, &tables).await?;
        // Under routing intent a table has only summaries, and the firewall has the routes.
        let firewalls = found.iter().filter_map(firewall_of).collect();
        let behind = self.effective_routes(&mut routes, id, &firewalls).await?;
        // Azure gives no routes, and no error, for a kind of firewall that it does not expect.
        let tells_nothing = found.iter().all(|it| is_default(it) || firewall_of(it).is_some());
        if !firewalls.is_empty() && behind.is_empty() && tells_nothing && routes.notes.is_empty() {
            routes.notes.insert(format!("Azure does not give the routes of the firewall in {id}"));
        }
        for route in found.iter().chain(&behind) {
            add(&mut routes, id, route)?;
        }
        if routes.notes.is_empty() && !tables.is_empty() {
            routes.hubs.insert(id.to_owned(), Some(Attachments::new()));
        }
        Ok(routes)
    }

    async fn add_clients(&self, routes: &mut Routes, hub: &str, id: &str) -> CloudResult<()> {
        let read: CloudResult<WithProperties<ClientPools>> =
            self.get("p2sVpnGateways.get", id, &[API_VERSION]).await;
        let read = CloudError::allow_missing(read);
        let read = CloudError::allow_denied(read, &mut routes.notes, CLIENTS_DENIED)?;
        let Some(gateway) = read.flatten() else { return Ok(()) };
        for prefix in required(gateway.properties, "a gateway's properties")?.prefixes() {
            routes.add(id, Some(hub), cidr::from_cloud(prefix)?, "the addresses of VPN clients");
        }
        Ok(())
    }

    async fn effective_routes(
        &self,
        routes: &mut Routes,
        hub: &str,
        routers: &BTreeSet<Router>,
    ) -> CloudResult<Vec<VirtualHubEffectiveRoute>> {
        let (path, mut reads) = (format!("{hub}/effectiveRoutes"), Vec::new());
        for (id, kind) in routers {
            let body = json_body(&json!({"resourceId": id, "virtualWanResourceType": kind}))?;
            reads.push(self.list_by_action("virtualHubs.getEffectiveRoutes", &path, body));
        }
        let mut found = Vec::new();
        for read in join_all(reads).await {
            found.extend(allow_refused(read, routes, hub)?.unwrap_or_default());
        }
        Ok(found)
    }
}

fn is_default(route: &VirtualHubEffectiveRoute) -> bool {
    route.address_prefixes.iter().all(|prefix| prefix.ends_with("/0"))
}

/// The firewall that a route sends more to than the internet's traffic.
fn firewall_of(route: &VirtualHubEffectiveRoute) -> Option<Router> {
    if is_default(route) {
        return None;
    }
    let id = route.next_hops.first()?;
    let (_, kind) = FIREWALLS.iter().find(|(part, _)| id.to_lowercase().contains(part))?;
    Some((id.clone(), kind))
}

fn add(routes: &mut Routes, hub: &str, route: &VirtualHubEffectiveRoute) -> CloudResult<()> {
    let kind = route.next_hop_type.as_deref().unwrap_or("a next hop");
    let about = match route.next_hops.first().and_then(|id| id.rsplit('/').next()) {
        Some(name) => format!("a route to {name} ({kind})"),
        None => format!("a route to {kind}"),
    };
    // ExpressRoute also reflects the other virtual networks of its circuit.
    let origin = origin_of(route.as_path.as_deref());
    let leaves_azure = kind.to_lowercase().contains("gateway")
        && !origin.is_some_and(|origin| AZURE_AS_NUMBERS.contains(&origin));
    for prefix in &route.address_prefixes {
        let range = cidr::from_cloud(prefix)?;
        match leaves_azure {
            true => routes.add(hub, Some(hub), range, &about),
            false => routes.add_reflected(&networks_behind(hub), Some(hub), range, &about),
        }
    }
    Ok(())
}
