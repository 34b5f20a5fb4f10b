//! What is in a VPC.

use aws_sdk_ec2::types as ec2;
use aws_sdk_elasticloadbalancing::types::LoadBalancerDescription;
use aws_sdk_elasticloadbalancingv2::types::{LoadBalancer, TargetGroup};
use jiff::Timestamp;
use subnetctl_core::evidence::{Group, Inquiry, Interface, Item};
use subnetctl_core::{CloudResult, Holder, HolderKind};

use super::leftovers::Leftovers;
use super::tags::{FetchedTags, Resource};
use super::{group, item, timestamp};
use crate::ec2::{Regional, filter};
use crate::holder::holder;

pub struct Contents {
    pub balancers: CloudResult<Vec<LoadBalancer>>,
    pub classic_balancers: CloudResult<Vec<LoadBalancerDescription>>,
    pub target_groups: CloudResult<Vec<TargetGroup>>,
    pub endpoint_services: CloudResult<Vec<ec2::ServiceConfiguration>>,
    pub endpoints: CloudResult<Vec<ec2::VpcEndpoint>>,
    pub nat_gateways: CloudResult<Vec<ec2::NatGateway>>,
    pub internet_gateways: CloudResult<Vec<ec2::InternetGateway>>,
    pub egress_gateways: CloudResult<Vec<ec2::EgressOnlyInternetGateway>>,
    pub security_groups: CloudResult<Vec<ec2::SecurityGroup>>,
    pub acls: CloudResult<Vec<ec2::NetworkAcl>>,
    pub interfaces: CloudResult<Vec<ec2::NetworkInterface>>,
    pub route_tables: CloudResult<Vec<ec2::RouteTable>>,
}

fn keep<T>(listed: CloudResult<Vec<T>>, wanted: impl Fn(&T) -> bool) -> CloudResult<Vec<T>> {
    listed.map(|listed| listed.into_iter().filter(wanted).collect())
}

fn is(state: Option<impl AsRef<str>>, word: &str) -> bool {
    state.is_some_and(|state| state.as_ref().eq_ignore_ascii_case(word))
}

/// `holder` says why it does not go.
fn stuck(state: Option<impl AsRef<str>>, holder: Option<&str>) -> Option<String> {
    let state = state?.as_ref().to_lowercase();
    let is_stuck = ["deleting", "failed", "detaching"].contains(&state.as_str());
    is_stuck.then(|| {
        holder
            .filter(|holder| !holder.is_empty())
            .map_or(state.clone(), |holder| format!("{state}: {holder}"))
    })
}

impl Contents {
    pub async fn read(at: &Regional<'_>, vpc: &str) -> Self {
        let (ec2, in_vpc) = (&at.ec2, || filter("vpc-id", vpc));
        let (v2, classic) = (
            aws_sdk_elasticloadbalancingv2::Client::new(&at.config),
            aws_sdk_elasticloadbalancing::Client::new(&at.config),
        );
        let (balancers, classic_balancers, target_groups, endpoint_services) = tokio::join!(
            list!(
                at,
                "DescribeLoadBalancers",
                v2.describe_load_balancers(),
                load_balancers,
                set_marker,
                next_marker
            ),
            list!(
                at,
                "DescribeLoadBalancers",
                classic.describe_load_balancers(),
                load_balancer_descriptions,
                set_marker,
                next_marker
            ),
            list!(
                at,
                "DescribeTargetGroups",
                v2.describe_target_groups(),
                target_groups,
                set_marker,
                next_marker
            ),
            list!(
                at,
                "DescribeVpcEndpointServiceConfigurations",
                ec2.describe_vpc_endpoint_service_configurations(),
                service_configurations
            ),
        );
        let (endpoints, nat_gateways, internet_gateways, egress_gateways) = tokio::join!(
            list!(
                at,
                "DescribeVpcEndpoints",
                ec2.describe_vpc_endpoints().filters(in_vpc()),
                vpc_endpoints
            ),
            list!(
                at,
                "DescribeNatGateways",
                ec2.describe_nat_gateways().filter(in_vpc()),
                nat_gateways
            ),
            list!(
                at,
                "DescribeInternetGateways",
                ec2.describe_internet_gateways().filters(filter("attachment.vpc-id", vpc)),
                internet_gateways
            ),
            list!(
                at,
                "DescribeEgressOnlyInternetGateways",
                ec2.describe_egress_only_internet_gateways(),
                egress_only_internet_gateways
            ),
        );
        let (security_groups, acls, interfaces, route_tables) = tokio::join!(
            list!(
                at,
                "DescribeSecurityGroups",
                ec2.describe_security_groups().filters(in_vpc()),
                security_groups
            ),
            list!(
                at,
                "DescribeNetworkAcls",
                ec2.describe_network_acls().filters(in_vpc()),
                network_acls
            ),
            at.interfaces(in_vpc()),
            at.route_tables(Some(vec![in_vpc()])),
        );
        let balancers = keep(balancers, |it| it.vpc_id() == Some(vpc));
        let fronts_a_balancer = |service: &ec2::ServiceConfiguration| {
            let mut arns = service
                .network_load_balancer_arns()
                .iter()
                .chain(service.gateway_load_balancer_arns());
            arns.any(|arn| balancers.iter().flatten().any(|it| it.load_balancer_arn() == Some(arn)))
        };
        Self {
            endpoint_services: keep(endpoint_services, |it| {
                fronts_a_balancer(it) && !is(it.service_state(), "deleted")
            }),
            classic_balancers: keep(classic_balancers, |it| it.vpc_id() == Some(vpc)),
            target_groups: keep(target_groups, |it| it.vpc_id() == Some(vpc)),
            endpoints: keep(endpoints, |it| !is(it.state(), "deleted")),
            nat_gateways: keep(nat_gateways, |it| !is(it.state(), "deleted")),
            egress_gateways: keep(egress_gateways, |it| {
                it.attachments().iter().any(|it| it.vpc_id() == Some(vpc))
            }),
            acls,
            balancers,
            internet_gateways,
            security_groups,
            interfaces,
            route_tables,
        }
    }

    pub fn oldest(&self) -> CloudResult<Option<(String, Timestamp)>> {
        let endpoints = self
            .endpoints
            .as_ref()
            .map_err(Clone::clone)?
            .iter()
            .map(|it| (it.vpc_endpoint_id(), it.creation_timestamp()));
        let interfaces = self.interfaces.as_ref().map_err(Clone::clone)?.iter();
        let interfaces = interfaces
            .map(|it| (it.network_interface_id(), it.attachment().and_then(|it| it.attach_time())));
        let dated = endpoints
            .chain(interfaces)
            .filter_map(|(id, since)| Some((id?.to_owned(), timestamp(since?)?)));
        Ok(dated.min_by_key(|(_, since)| *since))
    }

    /// Whether an elastic address is on one of its interfaces or NAT gateways.
    pub fn uses(&self, address: &ec2::Address) -> bool {
        let mut of_gateways =
            self.nat_gateways.iter().flatten().flat_map(|it| it.nat_gateway_addresses());
        let mut interfaces = self.interfaces.iter().flatten();
        of_gateways
            .any(|it| it.allocation_id().is_some() && it.allocation_id() == address.allocation_id())
            || interfaces.any(|it| {
                it.network_interface_id().is_some()
                    && it.network_interface_id() == address.network_interface_id()
            })
    }

    /// Each interface, with what holds it.
    pub fn held_interfaces(&self, account: &str) -> CloudResult<Vec<Interface>> {
        let listed = self.interfaces.as_ref().map_err(Clone::clone)?;
        let held = listed.iter().map(|interface| {
            let id = interface.network_interface_id().unwrap_or_default();
            let holder = holder(interface, account);
            Interface { id: id.into(), is_torn_down: self.tears_down(id, &holder), holder }
        });
        Ok(held.collect())
    }

    /// Its kind is not enough: the script deletes only the holders that were listed.
    fn tears_down(&self, interface: &str, holder: &Holder) -> bool {
        if holder.kind.is_workload() {
            return false;
        }
        let is_named = |name: Option<&str>| name.is_some() && name == holder.name.as_deref();
        let is_balancer = self.balancers.iter().flatten().any(|it| {
            let arn = it.load_balancer_arn().and_then(|arn| arn.split_once(":loadbalancer/"));
            is_named(arn.map(|(_, name)| name))
        });
        let is_classic_balancer =
            self.classic_balancers.iter().flatten().any(|it| is_named(it.load_balancer_name()));
        // An endpoint that a service made is that service's to delete, and may front a workload.
        let is_endpoint = self.endpoints.iter().flatten().any(|it| {
            let has_it = it.network_interface_ids().iter().any(|id| id == interface);
            it.requester_managed() != Some(true) && (has_it || is_named(it.vpc_endpoint_id()))
        });
        let is_nat_gateway = self.nat_gateways.iter().flatten().any(|it| {
            let mut addresses = it.nat_gateway_addresses().iter();
            addresses.any(|address| address.network_interface_id() == Some(interface))
                || is_named(it.nat_gateway_id())
        });
        holder.kind == HolderKind::Detached
            || (holder.kind == HolderKind::LoadBalancer && (is_balancer || is_classic_balancer))
            || is_endpoint
            || is_nat_gateway
    }

    pub fn groups(
        &self,
        inquiry: &Inquiry<'_>,
        leftovers: &Leftovers,
        tags: &FetchedTags,
    ) -> Vec<Group> {
        let named = |id: Option<&str>, name: Option<&str>| Item {
            name: name.map(Into::into),
            ..Item::new(id.unwrap_or_default())
        };
        let balancing = |arn: Option<&str>, item: Item| {
            tags.onto(&Resource::Balancing(arn.unwrap_or_default().into()), item)
        };
        let interfaces_of =
            |ids: &[String]| format!("it still has the interfaces {}", ids.join(" "));
        vec![
            group("load balancers", &self.balancers, |it| Item {
                stuck: it.state().and_then(|state| stuck(state.code(), state.reason())),
                ..balancing(
                    it.load_balancer_arn(),
                    named(it.load_balancer_arn(), it.load_balancer_name()),
                )
            }),
            group("classic load balancers", &self.classic_balancers, |it| {
                let name = it.load_balancer_name().unwrap_or_default();
                tags.onto(&Resource::ClassicBalancer(name.into()), Item::new(name))
            }),
            group("target groups", &self.target_groups, |it| {
                balancing(it.target_group_arn(), named(it.target_group_name(), None))
            }),
            group("endpoint services", &self.endpoint_services, |it| Item {
                stuck: stuck(
                    it.service_state(),
                    Some("it goes once no endpoint is connected to it"),
                ),
                ..item(it.service_id(), it.tags())
            }),
            group("endpoints", &self.endpoints, |it| {
                let holder = it.last_error().and_then(|error| error.message()).map(str::to_owned);
                let holder = holder.or((!it.network_interface_ids().is_empty())
                    .then(|| interfaces_of(it.network_interface_ids())));
                Item {
                    detail: it.service_name().map(Into::into),
                    stuck: stuck(it.state(), holder.as_deref()),
                    ..item(it.vpc_endpoint_id(), it.tags())
                }
            }),
            group("NAT gateways", &self.nat_gateways, |it| {
                let ids: Vec<_> = it
                    .nat_gateway_addresses()
                    .iter()
                    .filter_map(|it| it.network_interface_id.clone())
                    .collect();
                let holder =
                    it.failure_message().map_or_else(|| interfaces_of(&ids), str::to_owned);
                Item {
                    stuck: stuck(it.state(), Some(&holder)),
                    ..item(it.nat_gateway_id(), it.tags())
                }
            }),
            group("internet gateways", &self.internet_gateways, |it| {
                item(it.internet_gateway_id(), it.tags())
            }),
            group("egress-only gateways", &self.egress_gateways, |it| {
                item(it.egress_only_internet_gateway_id(), it.tags())
            }),
            group("subnets", &Ok(inquiry.subnets.clone()), |it| Item::of_subnet(it)),
            group("security groups", &self.security_groups, |it| Item {
                name: it.group_name().map(Into::into),
                ..item(it.group_id(), it.tags())
            }),
            group("network ACLs", &self.acls, |it| item(it.network_acl_id(), it.tags())),
            group("interfaces", &self.interfaces, |it| Item {
                detail: it.description().filter(|text| !text.is_empty()).map(Into::into),
                stuck: stuck(
                    it.status(),
                    it.attachment().and_then(|it| it.instance_id()).or(it.requester_id()),
                ),
                ..item(it.network_interface_id(), it.tag_set())
            }),
            group("route tables", &self.route_tables, |it| item(it.route_table_id(), it.tags())),
            group(
                "elastic addresses",
                &keep(leftovers.addresses.clone(), |it| self.uses(it)),
                super::leftovers::address,
            ),
        ]
    }
}
