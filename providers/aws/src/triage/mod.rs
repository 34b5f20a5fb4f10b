//! The evidence for a verdict on a VPC.

mod contents;
mod elsewhere;
mod leftovers;
mod teardown;

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_ec2::types::{self as ec2, InstanceStateName};
use aws_smithy_types::DateTime;
use jiff::Timestamp;
use subnetctl_core::evidence::{CLUSTER_TAG, Evidence, EvidenceReader, Group, Inquiry, Item};
use subnetctl_core::{CloudResult, Site};

use self::contents::Contents;
use self::leftovers::Leftovers;
use crate::ec2::{Regional, filter};
use crate::{Aws, convert};

#[async_trait]
impl EvidenceReader for Aws {
    async fn evidence(&self, site: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        let at = match self.reading(site).await {
            Ok(at) => at,
            Err(error) => return Evidence::unknown(&error),
        };
        let vpc = inquiry.network.map(|network| network.id.as_str());
        let (mut workloads, mut connections, leftovers) = tokio::join!(
            at.instances(vpc, inquiry),
            at.connected_to(vpc),
            Leftovers::read(&at, inquiry)
        );
        let contents = match vpc {
            Some(vpc) => Some(Contents::read(&at, vpc).await),
            None => None,
        };
        if let (Ok(workloads), Some(contents)) = (&mut workloads, &contents) {
            workloads.extend(contents.of_guests(&site.target.account));
        }
        let namesakes = match leftovers.has_global() {
            true => self.namesakes_outside_the_scope(site, inquiry.infra_id).await,
            false => Vec::new(),
        };
        let inquiry = &Inquiry {
            keeps_leftovers: inquiry.keeps_leftovers || !namesakes.is_empty(),
            ..inquiry.clone()
        };
        if let (Ok(connections), None) = (&mut connections, vpc) {
            connections.extend(namesakes);
        }
        Evidence {
            current_tags: None,
            workloads,
            lists_instances: true,
            oldest: contents.as_ref().map_or_else(|| leftovers.oldest(), Contents::oldest),
            connections,
            contents: contents
                .as_ref()
                .map(|contents| contents.groups(inquiry, &leftovers))
                .unwrap_or_default(),
            leftovers: leftovers.groups(contents.as_ref()),
            teardown: teardown::script(&site.target, inquiry, contents.as_ref(), &leftovers),
        }
    }
}

fn cluster_tag(inquiry: &Inquiry<'_>) -> String {
    format!("{CLUSTER_TAG}{}", inquiry.infra_id)
}

fn item(id: Option<&str>, tags: &[ec2::Tag]) -> Item {
    let tags = convert::tags(tags);
    Item { name: tags.get("Name").cloned(), tags, ..Item::new(id.unwrap_or_default()) }
}

fn group<T>(kind: &'static str, listed: &CloudResult<Vec<T>>, item: impl Fn(&T) -> Item) -> Group {
    Group {
        kind,
        items: listed
            .as_ref()
            .map(|listed| listed.iter().map(item).collect())
            .map_err(Clone::clone),
    }
}

fn timestamp(time: &DateTime) -> Option<Timestamp> {
    Timestamp::from_second(time.secs()).ok()
}

impl Regional<'_> {
    async fn instances(&self, vpc: Option<&str>, inquiry: &Inquiry<'_>) -> CloudResult<Vec<Item>> {
        let mut found = BTreeMap::new();
        for only in vpc
            .map(|vpc| filter("vpc-id", vpc))
            .into_iter()
            .chain([filter("tag-key", &cluster_tag(inquiry))])
        {
            let request = self.ec2.describe_instances().max_results(1000).filters(only);
            for instance in list!(self, "DescribeInstances", request.clone(), reservations)
                .await?
                .iter()
                .flat_map(|it| it.instances())
            {
                let state = instance.state().and_then(|state| state.name());
                if state != Some(&InstanceStateName::Terminated) {
                    let item = Item {
                        detail: state.map(ToString::to_string),
                        ..item(instance.instance_id(), instance.tags())
                    };
                    found.insert(item.id.clone(), item);
                }
            }
        }
        Ok(found.into_values().collect())
    }

    async fn connected_to(&self, vpc: Option<&str>) -> CloudResult<Vec<Item>> {
        let Some(vpc) = vpc else { return Ok(Vec::new()) };
        let (peerings, attachments) = self.connections().await?;
        let item = |peer: String| {
            let detail = match peer.split('-').next() {
                Some("tgw") => "a transit attachment",
                Some("vgw") => "a VPN gateway",
                _ => "an active peering",
            };
            Item { detail: Some(detail.into()), ..Item::new(peer) }
        };
        let request = self.ec2.describe_vpn_gateways().filters(filter("attachment.vpc-id", vpc));
        let gateways = call!(self, "DescribeVpnGateways", request.clone())
            .await?
            .vpn_gateways
            .unwrap_or_default();
        let is_attached = |it: &ec2::VpcAttachment| {
            it.vpc_id() == Some(vpc) && it.state() != Some(&ec2::AttachmentStatus::Detached)
        };
        let attached = gateways
            .into_iter()
            .filter(|gateway| gateway.vpc_attachments().iter().any(is_attached));
        let peers = convert::peers(vpc, &peerings, &attachments).into_iter();
        Ok(peers.chain(attached.filter_map(|gateway| gateway.vpn_gateway_id)).map(item).collect())
    }
}
