//! Transit gateways: their own blocks, and what their tables have routes to.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::{self as ec2, Filter};
use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt, stream};
use subnetctl_core::{
    Attachments, CloudError, CloudResult, ErrorKind, Probe, Routes, cidr, required,
};

use crate::destinations::{Destination, FoundRoute};
use crate::ec2::Regional;
use crate::error::plain;

const GATEWAYS_DENIED: &str = "ec2:DescribeTransitGateways is denied, so new ranges cannot be \
                               checked against a transit gateway's own blocks, or one that has no \
                               VPC attached; grant it to the read role";
const TABLES_DENIED: &str = "ec2:DescribeTransitGatewayRouteTables or \
                             ec2:SearchTransitGatewayRoutes is denied, so new ranges cannot be \
                             checked against what a transit gateway has learned; grant both to \
                             the read role";

const SEARCHES_AT_ONCE: usize = 5;

/// The types of attachment that lead to a VPC, or to another hub.
const INWARD: [&str; 3] = ["vpc", "peering", "tgw-peering"];
/// A firewall, which the traffic between VPCs can be sent through.
const FIREWALL: &str = "network-function";

fn kind(attachment: &ec2::TransitGatewayRouteAttachment) -> &str {
    attachment.resource_type().map_or("", |kind| kind.as_str())
}

fn resource(attachment: &ec2::TransitGatewayRouteAttachment) -> Option<&str> {
    attachment.resource_id().or(attachment.transit_gateway_attachment_id())
}

/// A static route can send anything to a VPC, such as all traffic to a firewall.
fn is_propagated(route: &ec2::TransitGatewayRoute) -> bool {
    route.r#type() == Some(&ec2::TransitGatewayRouteType::Propagated)
}

/// Notes the VPCs or hubs that a route leads to.
fn add_attachments(route: &ec2::TransitGatewayRoute, known: &mut Attachments) -> CloudResult<()> {
    for attachment in route.transit_gateway_attachments() {
        let Some(id) = resource(attachment) else { continue };
        if !INWARD.contains(&kind(attachment)) {
            continue;
        }
        let ranges = known.entry(id.to_owned()).or_default();
        if kind(attachment) == "vpc"
            && is_propagated(route)
            && let Some(range) = route.destination_cidr_block()
        {
            ranges.insert(cidr::from_cloud(range)?);
        }
    }
    Ok(())
}

/// A route that tells of more than an attached VPC's own range.
fn outward(
    gateway: &str,
    table: &str,
    route: &ec2::TransitGatewayRoute,
) -> CloudResult<Option<FoundRoute>> {
    let attachments = route.transit_gateway_attachments();
    let way_out = attachments.iter().find(|it| !INWARD.contains(&kind(it)));
    let to_vpc = attachments.iter().find(|it| kind(it) == "vpc" && !is_propagated(route));
    let Some(attachment) = way_out.or(to_vpc) else { return Ok(None) };
    let next_hop = resource(attachment);
    // A VPC outside the scope may show by a static route alone, so it stands as the gateway to the
    // route's destination. So does a firewall, since only its routes steer.
    let holder = next_hop.filter(|_| matches!(kind(attachment), "vpc" | FIREWALL));
    Ok(Some(FoundRoute {
        gateway: holder.unwrap_or(gateway).to_owned(),
        reached_from: Some(gateway.to_owned()),
        destination: Destination::new(route.destination_cidr_block(), route.prefix_list_id())?,
        about: format!("a route in {table} to {}", next_hop.unwrap_or("an attachment")),
        steers: holder.is_some() && kind(attachment) == FIREWALL,
    }))
}

impl Regional<'_> {
    /// Adds the hubs and their blocks to `routes`, and gives the routes that lead out.
    pub async fn transit_routes(
        &self,
        hints: &BTreeSet<String>,
        routes: &mut Routes,
    ) -> CloudResult<Vec<FoundRoute>> {
        let named = BTreeSet::from_iter(hints.iter().filter(|id| id.starts_with("tgw-")).cloned());
        // Asking for the tables at once saves an owner a round trip, and costs any other a call.
        let early =
            OptionFuture::from(hints.contains(Routes::OWNS_A_HUB).then(|| self.transit_tables()));
        let (listed, early) = tokio::join!(self.transit_gateways(), early);
        let listed = CloudError::allow_denied(listed, &mut routes.notes, GATEWAYS_DENIED)?;
        let mut own = BTreeSet::new();
        for gateway in listed.iter().flatten() {
            let id = required(gateway.transit_gateway_id(), "a transit gateway's id")?;
            if gateway.owner_id().is_none_or(|owner| owner == self.target.account) {
                own.insert(id.to_owned());
            }
            for block in gateway.options().map_or(&[][..], |it| it.transit_gateway_cidr_blocks()) {
                routes.add(id, Some(id), cidr::from_cloud(block)?, "the gateway's own block");
            }
        }
        routes.hubs.extend(named.union(&own).map(|id| (id.clone(), None)));
        // Without the listing, any gateway that is named could be the account's own.
        let may_own = if listed.is_some() { &own } else { &named };
        if may_own.is_empty() {
            return Ok(Vec::new());
        }

        let read = async {
            let tables = match early {
                Some(tables) => tables?,
                None => self.transit_tables().await?,
            };
            let searches = tables.into_iter().map(|table| self.with_routes(table));
            stream::iter(searches).buffered(SEARCHES_AT_ONCE).try_collect::<Vec<_>>().await
        };
        let read = read.await;
        let Some(tables) = CloudError::allow_denied(read, &mut routes.notes, TABLES_DENIED)? else {
            return Ok(Vec::new());
        };
        // A gateway need have no table.
        routes.hubs.extend(own.into_iter().map(|id| (id, Some(Attachments::new()))));
        let mut found = Vec::new();
        for Table { id, gateway, entries } in tables {
            let known = routes.hubs.entry(gateway.clone()).or_default().get_or_insert_default();
            for route in &entries {
                add_attachments(route, known)?;
                found.extend(outward(&gateway, &id, route)?);
            }
        }
        Ok(found)
    }

    /// Those that are shared with the account too.
    async fn transit_gateways(&self) -> CloudResult<Vec<ec2::TransitGateway>> {
        let request = self.ec2.describe_transit_gateways().max_results(1000);
        let mut gateways =
            list!(self, "DescribeTransitGateways", request.clone(), transit_gateways).await?;
        // One that is gone is listed for a while, and so are its attachments, which name it.
        for gateway in &mut gateways {
            if gateway.state == Some(ec2::TransitGatewayState::Deleted) {
                gateway.options = None;
            }
        }
        Ok(gateways)
    }

    async fn with_routes(&self, table: ec2::TransitGatewayRouteTable) -> CloudResult<Table> {
        let id = required(table.transit_gateway_route_table_id, "a route table's id")?;
        let gateway = required(table.transit_gateway_id, "a route table's gateway")?;
        // A table can go between the two calls.
        let entries = CloudError::allow_missing(self.search_routes(&id).await)?;
        Ok(Table { id, gateway, entries: entries.unwrap_or_default() })
    }

    /// Only a gateway's owner sees its tables.
    async fn transit_tables(&self) -> CloudResult<Vec<ec2::TransitGatewayRouteTable>> {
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
        // A filter is required, and one on the attachment would miss its newer types.
        let types = Filter::builder().name("type").values("static").values("propagated").build();
        let request = self.ec2.search_transit_gateway_routes();
        let request = request.transit_gateway_route_table_id(table).filters(types);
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

    /// Also gives a prefix list that a route names. A search is tried only if there is a table.
    pub async fn probe_transit(&self, template: &'static str) -> (Vec<Probe>, Option<String>) {
        let (gateways, tables) = tokio::join!(self.transit_gateways(), self.transit_tables());
        let table =
            tables.iter().flatten().find_map(|it| it.transit_gateway_route_table_id.clone());
        let mut probes = vec![
            Probe::new("ec2:DescribeTransitGateways", template, gateways),
            Probe::new("ec2:DescribeTransitGatewayRouteTables", template, tables),
        ];
        let Some(table) = table else { return (probes, None) };
        let routes = self.search_routes(&table).await;
        let list = routes.iter().flatten().find_map(|route| route.prefix_list_id.clone());
        probes.push(Probe::new("ec2:SearchTransitGatewayRoutes", template, routes));
        (probes, list)
    }
}

struct Table {
    id: String,
    gateway: String,
    entries: Vec<ec2::TransitGatewayRoute>,
}
