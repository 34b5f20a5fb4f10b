use std::collections::BTreeSet;
use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as ec2, Filter, SubnetCidrReservationType};
use subnetctl_core::{
    Account, CloudError, CloudResult, Directory, ErrorKind, IpamPool, Listing, Occupancy,
    ReadProgress, Reader, Routes, Site, Zone, cidr,
};

use crate::Aws;
use crate::convert::{self, Routing};
use crate::ec2::{Regional, filter};
use crate::next_hops::gateway_hints;

const PEERS_DENIED: &str = "ec2:DescribeVpcPeeringConnections or \
                            ec2:DescribeTransitGatewayVpcAttachments is denied, so `peers` is \
                            unknown and new ranges cannot be checked against peered VPCs; grant \
                            both to the read role";

impl Regional<'_> {
    /// All five reads, of which the listing of `vpcs` may be done already.
    async fn everything(
        &self,
        vpcs: impl Future<Output = CloudResult<Vec<ec2::Vpc>>>,
    ) -> CloudResult<Listing> {
        let mut notes = BTreeSet::new();
        let optional =
            async { CloudError::allow_denied(self.connections().await, &mut notes, PEERS_DENIED) };
        let ((mut listing, routing), connections) =
            tokio::try_join!(self.listing(vpcs, None), optional)?;
        if let Some((peerings, attachments)) = &connections {
            for network in &mut listing.networks {
                let mut peers = convert::peers(&network.id, peerings, attachments);
                peers.extend(routing.core_networks(&network.id).cloned());
                peers.sort();
                network.peers = Some(peers);
                network.peer_ranges = convert::peer_ranges(&network.id, peerings)?;
            }
            // A gateway's owner sees the attachments of other accounts' VPCs too.
            listing.gateway_hints.extend(gateways_of(attachments));
        }
        Ok(Listing { notes, ..listing })
    }

    /// The three reads that are enough for an inventory.
    async fn listing(
        &self,
        vpcs: impl Future<Output = CloudResult<Vec<ec2::Vpc>>>,
        only: Option<Vec<Filter>>,
    ) -> CloudResult<(Listing, Routing)> {
        let target = &self.target;
        let (vpcs, subnets, tables) =
            tokio::try_join!(vpcs, self.subnets(only.clone()), self.route_tables(only))?;
        let routing = Routing::new(&tables)?;
        let listing = Listing {
            networks: vpcs
                .iter()
                .map(|vpc| convert::network(vpc, target, &routing))
                .collect::<CloudResult<_>>()?,
            subnets: subnets
                .iter()
                .map(|subnet| convert::subnet(subnet, target, &routing))
                .collect::<CloudResult<_>>()?,
            gateway_hints: gateway_hints(&tables),
            ..Listing::default()
        };
        Ok((listing, routing))
    }

    async fn vpcs(&self, only: Option<Vec<Filter>>) -> CloudResult<Vec<ec2::Vpc>> {
        list!(
            self,
            "DescribeVpcs",
            self.ec2.describe_vpcs().max_results(1000).set_filters(only.clone()),
            vpcs
        )
        .await
    }

    async fn subnets(&self, only: Option<Vec<Filter>>) -> CloudResult<Vec<ec2::Subnet>> {
        list!(
            self,
            "DescribeSubnets",
            self.ec2.describe_subnets().max_results(1000).set_filters(only.clone()),
            subnets
        )
        .await
    }

    pub async fn route_tables(
        &self,
        only: Option<Vec<Filter>>,
    ) -> CloudResult<Vec<ec2::RouteTable>> {
        list!(
            self,
            "DescribeRouteTables",
            self.ec2.describe_route_tables().max_results(100).set_filters(only.clone()),
            route_tables
        )
        .await
    }

    pub async fn interfaces(&self, only: Filter) -> CloudResult<Vec<ec2::NetworkInterface>> {
        let request = self.ec2.describe_network_interfaces().max_results(1000).filters(only);
        // An account can hide those that a service manages, which take addresses all the same.
        let request = request.include_managed_resources(true);
        list!(self, "DescribeNetworkInterfaces", request.clone(), network_interfaces).await
    }

    pub async fn cidr_reservations(
        &self,
        subnet_id: &str,
    ) -> CloudResult<Vec<ec2::SubnetCidrReservation>> {
        let request = self.ec2.get_subnet_cidr_reservations().subnet_id(subnet_id);
        list!(self, "GetSubnetCidrReservations", request.clone(), subnet_ipv4_cidr_reservations)
            .await
    }

    pub async fn connections(
        &self,
    ) -> CloudResult<(Vec<ec2::VpcPeeringConnection>, Vec<ec2::TransitGatewayVpcAttachment>)> {
        let Self { ec2, .. } = self;
        tokio::try_join!(
            list!(
                self,
                "DescribeVpcPeeringConnections",
                ec2.describe_vpc_peering_connections().max_results(1000),
                vpc_peering_connections
            ),
            self.attachments(None),
        )
    }

    async fn attachments(
        &self,
        only: Option<Vec<Filter>>,
    ) -> CloudResult<Vec<ec2::TransitGatewayVpcAttachment>> {
        let request = self.ec2.describe_transit_gateway_vpc_attachments();
        let request = request.max_results(1000).set_filters(only);
        list!(
            self,
            "DescribeTransitGatewayVpcAttachments",
            request.clone(),
            transit_gateway_vpc_attachments
        )
        .await
    }

    pub async fn subnet(&self, id: &str) -> CloudResult<Option<ec2::Subnet>> {
        let found = CloudError::allow_missing(
            call!(self, "DescribeSubnets", self.ec2.describe_subnets().subnet_ids(id)).await,
        )?;
        Ok(found.and_then(|found| {
            found.subnets?.into_iter().find(|subnet| subnet.subnet_id() == Some(id))
        }))
    }
}

fn gateways_of(attachments: &[ec2::TransitGatewayVpcAttachment]) -> impl Iterator<Item = String> {
    attachments.iter().filter_map(|it| it.transit_gateway_id.clone())
}

impl Aws {
    pub(crate) async fn enabled_regions(&self, account: &Arc<Account>) -> CloudResult<Vec<String>> {
        let at = self.reading(&Site::new(account, None)).await?;
        let listed = call!(at, "DescribeRegions", at.ec2.describe_regions()).await?;
        let enabled =
            listed.regions().iter().filter(|it| it.opt_in_status() != Some("not-opted-in"));
        Ok(enabled.filter_map(|region| region.region_name()).map(Into::into).collect())
    }
}

#[async_trait]
impl Reader for Aws {
    async fn members(&self, directory: &Directory) -> CloudResult<Vec<Account>> {
        self.organization_members(directory).await
    }

    /// Also assumes the role, so that all accounts do that at once and before any region waits.
    async fn sites(&self, account: &Arc<Account>) -> CloudResult<Vec<Site>> {
        let whole = Site::new(account, None);
        let regions = match &account.regions {
            Some(regions) => {
                self.sessions.of(&whole, &account.read).await.map(|_| regions.clone())?
            }
            None => self.enabled_regions(account).await?,
        };
        if regions.is_empty() {
            return Err(ErrorKind::Malformed.error("DescribeRegions gave no region"));
        }
        Ok(regions.iter().map(|region| Site::holding(account, region)).collect())
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        let at = self.reading(site).await?;
        at.everything(at.vpcs(None)).await
    }

    /// Subnets, route tables and peerings all belong to a VPC, and one that is shared with the
    /// account is listed like its own.
    async fn start_read(&self, site: &Site) -> CloudResult<ReadProgress> {
        let vpcs = self.reading(site).await?.vpcs(None).await?;
        if vpcs.is_empty() {
            return Ok(ReadProgress::Complete(Listing::default()));
        }
        let (aws, site) = (self.clone(), site.clone());
        Ok(ReadProgress::Pending(Box::pin(async move {
            let at = aws.reading(&site).await?;
            // Boxed apart, since many of these can be waiting for their turn.
            Box::pin(at.everything(ready(Ok(vpcs)))).await
        })))
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Listing> {
        let at = self.reading(site).await?;
        let only = Some(vec![filter("vpc-id", network_id)]);
        let attached = async {
            let listed = at.attachments(only.clone()).await;
            // A read of the whole region has said so already.
            CloudError::allow_denied(listed, &mut Vec::new(), PEERS_DENIED)
        };
        let ((mut listing, _), attachments) =
            tokio::try_join!(at.listing(at.vpcs(only.clone()), only.clone()), attached)?;
        listing.gateway_hints.extend(gateways_of(&attachments.unwrap_or_default()));
        Ok(listing)
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        Ok(self.reading(site).await?.subnet(subnet_id).await?.is_some())
    }

    async fn principal(&self, site: &Site) -> CloudResult<String> {
        Ok(self.sessions.of(site, &site.account.read).await?.1)
    }

    async fn zones(&self, site: &Site) -> CloudResult<Vec<Zone>> {
        let at = self.reading(site).await?;
        let zones: BTreeSet<_> = match call!(
            at,
            "DescribeAvailabilityZones",
            at.ec2.describe_availability_zones()
        )
        .await
        {
            Ok(listed) => listed.availability_zones().iter().filter_map(convert::zone).collect(),
            // The zones that hold a subnet are known without that permission.
            Err(denied) if denied.is_denial() => {
                let subnets = at.subnets(None).await?;
                let zones: BTreeSet<_> = subnets
                    .iter()
                    .filter_map(|it| {
                        Some(Zone::new(it.availability_zone()?, it.availability_zone_id()?))
                    })
                    .collect();
                Some(zones).filter(|zones| !zones.is_empty()).ok_or(denied)?
            }
            Err(error) => return Err(error),
        };
        Ok(zones.into_iter().collect())
    }

    async fn routes(&self, site: &Site, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        self.reading(site).await?.routes(hints, &self.core_networks).await
    }

    async fn ipam_pools(&self, site: &Site, _: Option<&str>) -> CloudResult<Vec<IpamPool>> {
        self.reading(site).await?.ipam_pools().await
    }

    async fn occupancy(&self, site: &Site, subnet_id: &str) -> CloudResult<Option<Occupancy>> {
        let at = self.reading(site).await?;
        let mut occupancy = Occupancy::default();
        for interface in at.interfaces(filter("subnet-id", subnet_id)).await? {
            let addresses =
                interface.private_ip_addresses().iter().filter_map(|it| it.private_ip_address());
            occupancy.addresses.extend(
                addresses
                    .chain(interface.private_ip_address())
                    .flat_map(str::parse::<std::net::IpAddr>),
            );
            for prefix in interface.ipv4_prefixes().iter().filter_map(|it| it.ipv4_prefix()) {
                occupancy.prefixes.push(cidr::from_cloud(prefix)?);
            }
        }
        for reservation in at.cidr_reservations(subnet_id).await? {
            let list = match reservation.reservation_type() {
                Some(SubnetCidrReservationType::Prefix) => &mut occupancy.prefix_reservations,
                _ => &mut occupancy.explicit_reservations,
            };
            list.push(cidr::from_cloud(reservation.cidr().unwrap_or_default())?);
        }
        Ok(Some(occupancy))
    }
}
