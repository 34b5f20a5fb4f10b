//! Routes that lead to a VPN, to Direct Connect or to a Connect attachment, and what else a transit
//! gateway has routes to.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{self as ec2, Filter};
use ipnet::IpNet;
use subnetctl_core::{
    Attachments, CloudError, CloudResult, ErrorKind, Probe, Routes, cidr, required,
};

use crate::ec2::Regional;
use crate::error::plain;

const TRANSIT_DENIED: &str = "ec2:DescribeTransitGatewayRouteTables or \
                              ec2:SearchTransitGatewayRoutes is denied, so new ranges cannot be \
                              checked against what a transit gateway has learned; grant both to \
                              the read role";
const LISTS_DENIED: &str = "ec2:GetManagedPrefixListEntries is denied, so new ranges cannot be \
                            checked against a route that names a prefix list; grant it to the read \
                            role";

/// The types of attachment that lead out of AWS.
const OUTWARD: [&str; 3] = ["vpn", "direct-connect-gateway", "connect"];
/// The kinds of attachment that lead to a VPC, or to another transit gateway.
const INWARD: [&str; 2] = ["vpc", "peering"];

struct OutwardRoute {
    gateway: String,
    reached_from: Option<String>,
    destination: Destination,
    about: String,
}

enum Destination {
    Range(IpNet),
    PrefixList(String),
}

impl Destination {
    fn new(range: Option<&str>, prefix_list: Option<&str>) -> CloudResult<Self> {
        match prefix_list.filter(|id| !id.is_empty()) {
            Some(id) => Ok(Self::PrefixList(id.to_owned())),
            None => cidr::from_cloud(required(range, "a route's destination")?).map(Self::Range),
        }
    }
}

/// The VPN gateways and transit gateways that these tables have routes to.
pub fn gateways_in(tables: &[ec2::RouteTable]) -> BTreeSet<String> {
    let routes = tables.iter().flat_map(ec2::RouteTable::routes);
    let ids = routes.filter_map(|route| vpn_gateway(route).or(route.transit_gateway_id()));
    ids.map(str::to_owned).collect()
}

fn vpn_gateway(route: &ec2::Route) -> Option<&str> {
    route.gateway_id().filter(|id| id.starts_with("vgw-"))
}

fn leads_out(attachment: &ec2::TransitGatewayRouteAttachment) -> bool {
    attachment.resource_type().is_some_and(|kind| OUTWARD.contains(&kind.as_str()))
}

fn leads_to_vpc(attachment: &ec2::TransitGatewayRouteAttachment) -> bool {
    attachment.resource_type() == Some(&ec2::TransitGatewayAttachmentResourceType::Vpc)
}

/// A static route can send anything to a VPC, such as all traffic to a firewall.
fn is_propagated(route: &ec2::TransitGatewayRoute) -> bool {
    route.r#type() == Some(&ec2::TransitGatewayRouteType::Propagated)
}

/// Notes the VPCs or gateways that a route leads to.
fn add_attachments(route: &ec2::TransitGatewayRoute, known: &mut Attachments) -> CloudResult<()> {
    for attachment in route.transit_gateway_attachments() {
        let kind = attachment.resource_type().map_or("", |kind| kind.as_str());
        let id = attachment.resource_id().or(attachment.transit_gateway_attachment_id());
        let Some(id) = id else { continue };
        if !INWARD.contains(&kind) {
            continue;
        }
        let ranges = known.entry(id.to_owned()).or_default();
        if leads_to_vpc(attachment)
            && is_propagated(route)
            && let Some(range) = route.destination_cidr_block()
        {
            ranges.insert(cidr::from_cloud(range)?);
        }
    }
    Ok(())
}

impl Regional<'_> {
    pub async fn routes(&self, gateways: &BTreeSet<String>) -> CloudResult<Routes> {
        let (mut routes, mut found) = (Routes::default(), Vec::new());
        if gateways.iter().any(|id| id.starts_with("vgw-")) {
            found.extend(self.vpn_gateway_routes().await?);
        }
        let transit = gateways.iter().filter(|id| id.starts_with("tgw-"));
        routes.hubs.extend(transit.map(|id| (id.clone(), None)));
        if !routes.hubs.is_empty() {
            let read = self.transit_gateway_routes().await;
            let read = CloudError::allow_denied(read, &mut routes.notes, TRANSIT_DENIED)?;
            let (outward, hubs) = read.unwrap_or_default();
            found.extend(outward);
            routes.hubs.extend(hubs.into_iter().map(|(id, attachments)| (id, Some(attachments))));
        }
        let mut lists = BTreeMap::<String, Vec<IpNet>>::new();
        for OutwardRoute { gateway, reached_from, destination, about } in found {
            let ranges = match destination {
                Destination::Range(range) => vec![range],
                Destination::PrefixList(id) => {
                    if !lists.contains_key(&id) {
                        let read = self.prefix_list(&id).await;
                        let read = CloudError::allow_denied(read, &mut routes.notes, LISTS_DENIED)?;
                        lists.insert(id.clone(), read.unwrap_or_default());
                    }
                    lists[&id].clone()
                }
            };
            for range in ranges {
                routes.add(&gateway, reached_from.as_deref(), range, &about);
            }
        }
        Ok(routes)
    }

    /// A region with no VPC can still hold a transit gateway. A denial here goes unsaid, since a
    /// gateway that matters is also named by the VPCs that use it, wherever they are.
    pub async fn routes_of_own_gateways(&self) -> CloudResult<Routes> {
        let tables = match self.transit_gateway_tables().await {
            Err(error) if error.is_denial() => Vec::new(),
            other => other?,
        };
        self.routes(&tables.into_iter().filter_map(|it| it.transit_gateway_id).collect()).await
    }

    /// A static route counts as a propagated one does, and so does one whose tunnel is down.
    async fn vpn_gateway_routes(&self) -> CloudResult<Vec<OutwardRoute>> {
        let mut found = Vec::new();
        for table in self.route_tables(None).await? {
            let id = required(table.route_table_id(), "a route table's id")?;
            for route in table.routes() {
                let Some(gateway) = vpn_gateway(route) else { continue };
                let range = route.destination_cidr_block().or(route.destination_ipv6_cidr_block());
                found.push(OutwardRoute {
                    gateway: gateway.to_owned(),
                    reached_from: table.vpc_id().map(str::to_owned),
                    destination: Destination::new(range, route.destination_prefix_list_id())?,
                    about: format!("a route in {id}"),
                });
            }
        }
        Ok(found)
    }

    /// The routes that lead out, and each gateway's other attachments.
    async fn transit_gateway_routes(
        &self,
    ) -> CloudResult<(Vec<OutwardRoute>, BTreeMap<String, Attachments>)> {
        let (mut found, mut hubs) = (Vec::new(), BTreeMap::<_, Attachments>::new());
        for table in self.transit_gateway_tables().await? {
            let id = required(table.transit_gateway_route_table_id(), "a route table's id")?;
            let gateway = required(table.transit_gateway_id(), "a route table's gateway")?;
            // A table can go between the two calls.
            let routes = CloudError::allow_missing(self.search_routes(id).await)?;
            let known = hubs.entry(gateway.to_owned()).or_default();
            for route in routes.unwrap_or_default() {
                add_attachments(&route, known)?;
                let attachments = route.transit_gateway_attachments();
                let way_out = attachments.iter().find(|it| leads_out(it));
                // A VPC outside the scope may show by a static route alone, so that VPC stands as
                // the gateway to the route's destination.
                let to_vpc =
                    attachments.iter().find(|it| leads_to_vpc(it) && !is_propagated(&route));
                let Some(way_out) = way_out.or(to_vpc) else { continue };
                let next_hop = way_out.resource_id().or(way_out.transit_gateway_attachment_id());
                let range = route.destination_cidr_block();
                found.push(OutwardRoute {
                    gateway: next_hop
                        .filter(|_| leads_to_vpc(way_out))
                        .unwrap_or(gateway)
                        .to_owned(),
                    reached_from: Some(gateway.to_owned()),
                    destination: Destination::new(range, route.prefix_list_id())?,
                    about: format!("a route in {id} to {}", next_hop.unwrap_or("an attachment")),
                });
            }
        }
        Ok((found, hubs))
    }

    /// Only a gateway's owner sees its tables.
    async fn transit_gateway_tables(&self) -> CloudResult<Vec<ec2::TransitGatewayRouteTable>> {
        use ec2::TransitGatewayRouteTableState::{Deleted, Deleting};
        let mut tables = list!(
            self,
            "DescribeTransitGatewayRouteTables",
            self.ec2.describe_transit_gateway_route_tables().max_results(1000),
            transit_gateway_route_tables
        )
        .await?;
        tables.retain(|table| !matches!(table.state(), Some(Deleted | Deleting)));
        Ok(tables)
    }

    async fn search_routes(&self, table: &str) -> CloudResult<Vec<ec2::TransitGatewayRoute>> {
        let kinds = Filter::builder()
            .name("attachment.resource-type")
            .set_values(Some(OUTWARD.into_iter().chain(INWARD).map(str::to_owned).collect()))
            .build();
        let request = self.ec2.search_transit_gateway_routes();
        let request = request.transit_gateway_route_table_id(table).filters(kinds);
        let page = |token: Option<String>| {
            let request = request.clone().set_next_token(token);
            async move {
                let page = request.send().await.map_err(plain)?;
                let next = page.next_token().filter(|token| !token.is_empty()).map(str::to_owned);
                if next.is_none() && page.additional_routes_available() == Some(true) {
                    let cause = format!("{table} has more routes than AWS lists");
                    return Err(ErrorKind::Malformed.error(cause));
                }
                CloudResult::Ok((page.routes().to_vec(), next))
            }
        };
        self.calls.pages(&self.target, "SearchTransitGatewayRoutes", page).await
    }

    async fn prefix_list(&self, id: &str) -> CloudResult<Vec<IpNet>> {
        let request = self.ec2.get_managed_prefix_list_entries().prefix_list_id(id);
        let entries = list!(self, "GetManagedPrefixListEntries", request.clone(), entries).await?;
        entries.iter().map(|entry| cidr::from_cloud(entry.cidr().unwrap_or_default())).collect()
    }

    /// Each of these reads needs an id from the one before, so it is tried only if there is one.
    pub async fn probe_routes(&self, template: &'static str) -> Vec<Probe> {
        let tables = self.transit_gateway_tables().await;
        let table =
            tables.iter().flatten().find_map(|it| it.transit_gateway_route_table_id.clone());
        let mut probes =
            vec![Probe::new("ec2:DescribeTransitGatewayRouteTables", template, tables)];
        if let Some(table) = table {
            let routes = self.search_routes(&table).await;
            let list = routes.iter().flatten().find_map(|route| route.prefix_list_id.clone());
            probes.push(Probe::new("ec2:SearchTransitGatewayRoutes", template, routes));
            if let Some(list) = list {
                let entries = self.prefix_list(&list).await;
                probes.push(Probe::new("ec2:GetManagedPrefixListEntries", template, entries));
            }
        }
        probes.into_iter().map(Probe::optional).collect()
    }
}
