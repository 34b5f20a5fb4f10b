//! What takes the addresses of subnetworks: instances, forwarding rules and reserved addresses.

use ipnet::IpNet;
use serde_json::Value;
use subnetctl_core::{Holder, HolderKind, Occupant, Occupants, cidr};

use crate::client::Caller;
use crate::convert::{id_in, last_part};
use crate::listings::text;

const CLUSTER_LABEL: &str = "goog-k8s-cluster-name";

impl Caller<'_> {
    /// Those of this project, in whichever network they are.
    pub async fn occupants(self) -> Occupants {
        let (instances, rules, addresses) = tokio::join!(
            self.list_aggregated("instances.aggregatedList", "instances"),
            self.list_aggregated("forwardingRules.aggregatedList", "forwardingRules"),
            self.list_aggregated("addresses.aggregatedList", "addresses"),
        );
        let mut occupants = Occupants { omits_other_accounts: true, ..Occupants::default() };
        for instance in occupants.listed("instances", instances) {
            occupants.found.extend(of_instance(&instance));
        }
        for rule in occupants.listed("forwarding rules", rules) {
            occupants.found.push(of_forwarding_rule(&rule));
        }
        // These come last, since what uses an address says more about it.
        for address in occupants.listed("reserved addresses", addresses) {
            occupants.found.push(of_address(&address));
        }
        occupants
    }
}

fn holder(kind: HolderKind, name: &str, addresses: &[&str]) -> Holder {
    let addresses = addresses.iter().filter_map(|it| cidr::parse_range_or_address(it).ok());
    Holder { kind, name: Some(name.into()), addresses: addresses.collect() }
}

fn occupant(resource: &Value, holder: Holder) -> Occupant {
    Occupant::new(id_in(text(resource, "selfLink")), id_in(text(resource, "subnetwork")), holder)
}

fn of_instance(instance: &Value) -> Vec<Occupant> {
    let name = text(instance, "name");
    let cluster = instance["labels"][CLUSTER_LABEL].as_str();
    let mut found = Vec::new();
    for interface in instance["networkInterfaces"].as_array().into_iter().flatten() {
        let id = format!("{}/{}", id_in(text(instance, "selfLink")), text(interface, "name"));
        let subnet = id_in(text(interface, "subnetwork"));
        let mut own = vec![text(interface, "networkIP"), text(interface, "ipv6Address")];
        let aliases = interface["aliasIpRanges"].as_array().into_iter().flatten();
        let aliases: Vec<_> = aliases.map(|alias| text(alias, "ipCidrRange")).collect();
        match cluster {
            // A node takes a whole range for its pods, however few it runs.
            Some(cluster) => {
                found.push(Occupant::new(&id, subnet, holder(HolderKind::Pod, cluster, &aliases)));
            }
            None => own.extend(aliases),
        }
        found.push(Occupant::new(id, subnet, holder(HolderKind::Instance, name, &own)));
    }
    found
}

fn of_forwarding_rule(rule: &Value) -> Occupant {
    let kind = if text(rule, "target").contains("/serviceAttachments/") {
        HolderKind::Endpoint
    } else {
        HolderKind::LoadBalancer
    };
    occupant(rule, holder(kind, text(rule, "name"), &[text(rule, "IPAddress")]))
}

fn of_address(address: &Value) -> Occupant {
    let name = text(address, "name");
    let user = address["users"][0].as_str().unwrap_or_default();
    let collection = user.rsplit('/').nth(1).unwrap_or_default();
    let (kind, name) = match (text(address, "purpose"), collection, text(address, "status")) {
        ("SERVERLESS", _, _) => (HolderKind::OtherService, "serverless"),
        ("DNS_RESOLVER", _, _) => (HolderKind::OtherService, "Cloud DNS"),
        (_, "instances", _) => (HolderKind::Instance, last_part(user)),
        (_, "forwardingRules", _) => (HolderKind::LoadBalancer, last_part(user)),
        (_, "routers", _) => (HolderKind::Gateway, last_part(user)),
        (_, _, "RESERVED") => (HolderKind::Reserved, name),
        _ => (HolderKind::Unknown, name),
    };
    let mut holder = holder(kind, name, &[text(address, "address")]);
    if let Some(length) = address["prefixLength"].as_u64().and_then(|it| u8::try_from(it).ok()) {
        for range in &mut holder.addresses {
            *range = IpNet::new(range.addr(), length).unwrap_or(*range).trunc();
        }
    }
    occupant(address, holder)
}
