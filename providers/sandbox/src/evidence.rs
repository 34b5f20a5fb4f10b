//! What triage and `usage` learn from a document: its inventory, and the interfaces that it lists.

use async_trait::async_trait;
use ipnet::IpNet;
use subnetctl_core::evidence::{Evidence, EvidenceReader, Inquiry, Interface};
use subnetctl_core::{ConsumerKind, Network, Occupant, Occupants, Site, Subnet, shell};

use crate::Sandbox;

#[async_trait]
impl EvidenceReader for Sandbox {
    async fn evidence(&self, _: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        let Some(network) = inquiry.network else { return Evidence::from_inventory(inquiry) };
        let interfaces = self.interfaces_of(network);
        let subnets: Vec<_> =
            inquiry.subnets.iter().map(|subnet| without(subnet, &interfaces)).collect();
        let mut evidence = Evidence::from_inventory(&Inquiry {
            subnets: subnets.iter().collect(),
            ..inquiry.clone()
        });
        evidence.teardown = teardown(network, &subnets, &interfaces);
        if !interfaces.is_empty() {
            evidence.interfaces = Some(Ok(interfaces));
        }
        evidence
    }

    async fn occupants(&self, site: &Site, network_id: &str, subnets: &[Subnet]) -> Occupants {
        let state = self.state();
        if let Err(error) = state.contents.reach(&site.target) {
            return Occupants::unknown(error);
        }
        let mut occupants = Occupants::default();
        for row in state.contents.interfaces.iter().filter(|row| row.network_id == network_id) {
            let is_in = |range: &IpNet| row.consumer.addresses.iter().any(|it| range.contains(it));
            for subnet in subnets.iter().filter(|subnet| subnet.cidrs.iter().any(is_in)) {
                occupants.found.push(Occupant::new(&row.id, &subnet.id, row.consumer.clone()));
            }
        }
        occupants
    }
}

impl Sandbox {
    fn interfaces_of(&self, network: &Network) -> Vec<Interface> {
        let state = self.state();
        let rows = state.contents.interfaces.iter().filter(|row| row.network_id == network.id);
        rows.map(|row| Interface {
            id: row.id.clone(),
            consumer: row.consumer.clone(),
            is_torn_down: !row.consumer.kind.is_workload()
                && row.consumer.kind != ConsumerKind::Unknown,
        })
        .collect()
    }
}

/// The subnet as if the interfaces were gone, so that only use that none explains is left.
fn without(subnet: &Subnet, interfaces: &[Interface]) -> Subnet {
    let mut held = 0;
    for range in interfaces.iter().flat_map(|interface| &interface.consumer.addresses) {
        if matches!(range, IpNet::V4(_)) && subnet.cidr().is_some_and(|cidr| cidr.contains(range)) {
            held += 1_u64 << (32 - range.prefix_len());
        }
    }
    let available_ips = subnet.available_ips.map(|free| free.saturating_add(held));
    Subnet { available_ips, ..subnet.clone() }
}

/// Comments only: a document can be an old picture of a real network, which commands would delete.
fn teardown(network: &Network, subnets: &[Subnet], interfaces: &[Interface]) -> Vec<String> {
    let step = |what: &str, id: &str| format!("#   delete the {what} {}", shell::command([id]));
    let mut lines = vec!["# In the cloud, the commands here would:".to_owned()];
    for Interface { id, consumer, .. } in interfaces.iter().filter(|it| it.is_torn_down) {
        let line = match consumer.kind {
            ConsumerKind::Detached => step("interface", id),
            kind => step(&kind.to_string(), consumer.name.as_deref().unwrap_or(id)),
        };
        // A load balancer has an interface in each zone.
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines.extend(subnets.iter().map(|subnet| step("subnet", &subnet.id)));
    lines.push(step("network", &network.id));
    lines
}
