//! The ranges that lie behind a subscription's gateways, hubs and appliances.

mod gateways;
mod hubs;
mod premises;
mod servers;
mod tables;

use std::collections::BTreeSet;

use futures::future::{join_all, try_join, try_join_all, try_join3};
use subnetctl_core::{Account, CloudError, CloudResult, ErrorKind, Listing, Routes};

use crate::arm::Caller;
use crate::convert;
use crate::models::{API_VERSION, VirtualHub, VirtualNetwork};

const ACTIONS_DENIED: &str = "the routes of a gateway, hub or Route Server may not be read, so new \
                              ranges cannot be checked against them; grant the read identity \
                              Microsoft.Network/virtualNetworkGateways/getLearnedRoutes/action, \
                              Microsoft.Network/virtualHubs/bgpConnections/learnedRoutes/action \
                              and Microsoft.Network/virtualHubs/effectiveRoutes/action, which the \
                              built-in Reader lacks, and on the whole subscription \
                              Microsoft.Network/locations/operations/read and \
                              Microsoft.Network/locations/operationResults/read";
/// Azure's own: ExpressRoute's routers, a gateway's default, and those that it reserves.
const AZURE_AS_NUMBERS: [&str; 6] = ["12076", "65515", "65517", "65518", "65519", "65520"];

/// The hubs, the networks that have a subnet for gateways, and one id for all route tables: a
/// stand-in must name each hint, and there can be a table for every subnet.
pub fn gateway_hints(listing: &Listing) -> BTreeSet<String> {
    let mut hints = BTreeSet::from_iter(listing.hubs.iter().map(|hub| hub.id.clone()));
    for subnet in &listing.subnets {
        if subnet.id.ends_with("/subnets/gatewaysubnet") {
            hints.insert(subnet.network_id.clone());
        }
        if subnet.route_table.is_some() {
            let subscription = &subnet.account;
            hints.insert(format!(
                "/subscriptions/{subscription}/providers/microsoft.network/routetables"
            ));
        }
    }
    hints
}

/// A network that may use a gateway or a route table.
struct User<'a> {
    network: &'a VirtualNetwork,
    /// `None` in a region that the scope leaves out, where the inventory has no such network.
    id: Option<String>,
}

/// The id under which a gateway's or hub's routes to Azure's own networks go.
fn networks_behind(id: &str) -> String {
    format!("{id}/networks")
}

/// The autonomous system that first announced a route.
fn origin_of(as_path: Option<&str>) -> Option<&str> {
    as_path?.rsplit(|it: char| !it.is_ascii_digit()).find(|number| !number.is_empty())
}

/// As `allow_denied`, for an action. Azure also refuses those for reasons that no role mends, as in
/// a disabled subscription, and what else was read still counts then.
fn allow_refused<T>(
    result: CloudResult<T>,
    routes: &mut Routes,
    id: &str,
) -> CloudResult<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Refused => {
            routes.notes.insert(format!("Azure does not give the routes of {id}: {error}"));
            Ok(None)
        }
        other => CloudError::allow_denied(other, &mut routes.notes, ACTIONS_DENIED),
    }
}

/// No two of the parts have a gateway in common.
fn merged(parts: impl IntoIterator<Item = Routes>) -> Routes {
    let mut all = Routes::default();
    for Routes { gateways, notes, hubs } in parts {
        all.gateways.extend(gateways);
        all.notes.extend(notes);
        all.hubs.extend(hubs);
    }
    all
}

impl Caller {
    pub async fn routes(&self, account: &Account, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        let named = |kind: &str| Vec::from_iter(hints.iter().filter(|id| id.contains(kind)));
        let (hubs, with_gateways) = (named("/virtualhubs/"), named("/virtualnetworks/"));
        let of_networks = async {
            match hints.len() > hubs.len() {
                true => self.routes_of_networks(account).await,
                false => Ok(Routes::default()),
            }
        };
        let query = [API_VERSION];
        let read: Vec<CloudResult<VirtualHub>> =
            join_all(hubs.iter().map(|id| self.get("virtualHubs.get", id, &query))).await;
        let has_wan = read.iter().any(|hub| !hub.as_ref().is_ok_and(VirtualHub::is_route_server));
        let (mut premises, of_networks, of_hubs) = try_join3(
            self.premises(account, has_wan, &with_gateways),
            of_networks,
            try_join_all(hubs.iter().zip(read).map(|(id, hub)| self.hub_routes(account, id, hub))),
        )
        .await?;
        let learned = merged(of_hubs.into_iter().chain([of_networks]));
        premises::note_users(&mut premises, &learned);
        Ok(merged([learned, premises]))
    }

    /// Hints name neither gateways nor tables, so the networks are listed again for those.
    async fn routes_of_networks(&self, account: &Account) -> CloudResult<Routes> {
        let (networks, mut users) = (self.virtual_networks(account).await?, Vec::new());
        for network in &networks {
            let is_in_scope = account.lists_region(&convert::region_of(&network.resource)?);
            let id = network.resource.id.as_deref().filter(|_| is_in_scope);
            users.push(User { network, id: id.map(str::to_ascii_lowercase) });
        }
        let (tables, gateways) =
            try_join(self.table_routes(&users), self.gateway_routes(&users)).await?;
        Ok(merged([tables, gateways]))
    }
}
