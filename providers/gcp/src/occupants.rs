//! What takes the addresses of subnetworks: instances, forwarding rules and reserved addresses.

use ipnet::IpNet;
use serde_json::Value;
use subnetctl_core::{Consumer, ConsumerKind, Occupant, Occupants, cidr};

use crate::caller::Caller;
use crate::convert::{id_in, last_part};
use crate::listings::text;

const CLUSTER_LABEL: &str = "goog-k8s-cluster-name";

impl Caller<'_> {
    /// The occupants of this project, in whichever network they are.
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
        // Reserved addresses come last, since what uses an address says more about it.
        for address in occupants.listed("reserved addresses", addresses) {
            occupants.found.push(of_address(&address));
        }
        occupants
    }
}

fn consumer(kind: ConsumerKind, name: &str, addresses: &[&str]) -> Consumer {
    let addresses = addresses.iter().filter_map(|it| cidr::parse_range_or_address(it).ok());
    Consumer { kind, name: Some(name.into()), addresses: addresses.collect() }
}

fn occupant(resource: &Value, consumer: Consumer) -> Occupant {
    Occupant::new(id_in(text(resource, "selfLink")), id_in(text(resource, "subnetwork")), consumer)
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
                found.push(Occupant::new(
                    &id,
                    subnet,
                    consumer(ConsumerKind::Pod, cluster, &aliases),
                ));
            }
            None => own.extend(aliases),
        }
        found.push(Occupant::new(id, subnet, consumer(ConsumerKind::Instance, name, &own)));
    }
    found
}

fn of_forwarding_rule(rule: &Value) -> Occupant {
    let kind = if text(rule, "target").contains("/serviceAttachments/") {
        ConsumerKind::Endpoint
    } else {
        ConsumerKind::LoadBalancer
    };
    occupant(rule, consumer(kind, text(rule, "name"), &[text(rule, "IPAddress")]))
}

fn of_address(address: &Value) -> Occupant {
    let name = text(address, "name");
    let user = address["users"][0].as_str().unwrap_or_default();
    let collection = user.rsplit('/').nth(1).unwrap_or_default();
    let (kind, name) = match (text(address, "purpose"), collection, text(address, "status")) {
        ("SERVERLESS", _, _) => (ConsumerKind::OtherService, "serverless"),
        ("DNS_RESOLVER", _, _) => (ConsumerKind::OtherService, "Cloud DNS"),
        (_, "instances", _) => (ConsumerKind::Instance, last_part(user)),
        (_, "forwardingRules", _) => (ConsumerKind::LoadBalancer, last_part(user)),
        (_, "routers", _) => (ConsumerKind::Gateway, last_part(user)),
        (_, _, "RESERVED") => (ConsumerKind::Reserved, name),
        _ => (ConsumerKind::Unknown, name),
    };
    let mut consumer = consumer(kind, name, &[text(address, "address")]);
    if let Some(length) = address["prefixLength"].as_u64().and_then(|it| u8::try_from(it).ok()) {
        for range in &mut consumer.addresses {
            *range = IpNet::new(range.addr(), length).unwrap_or(*range).trunc();
        }
    }
    occupant(address, consumer)
}
