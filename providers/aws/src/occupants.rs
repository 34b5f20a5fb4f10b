//! What takes the addresses of a VPC's subnets: interfaces, and ranges kept for prefixes.

use aws_sdk_ec2::types::{NetworkInterface, SubnetCidrReservationType};
use ipnet::IpNet;
use subnetctl_core::{
    AddressSet, CloudResult, Consumer, ConsumerKind, Occupant, Occupants, Subnet, cidr,
};

use crate::consumer::consumer;
use crate::ec2::{Regional, filter};

impl Regional<'_> {
    pub async fn occupants(&self, vpc: &str, subnets: &[Subnet]) -> Occupants {
        let only = match subnets {
            [subnet] => filter("subnet-id", &subnet.id),
            _ => filter("vpc-id", vpc),
        };
        let interfaces = self.interfaces(only).await;
        let mut occupants = Occupants::default();
        for interface in occupants.listed("network interfaces", interfaces) {
            occupants.found.push(occupant(&interface, &self.target.account));
        }
        // Without the interfaces, all of a reservation would look unused.
        if !occupants.failures.is_empty() {
            return occupants;
        }
        for subnet in subnets {
            let is_empty =
                subnet.available_ips.is_some() && subnet.available_ips == subnet.total_ips;
            if !is_empty {
                let kept = self.kept_for_prefixes(subnet).await;
                let kept = occupants.listed("CIDR reservations", kept);
                occupants.found.extend(kept);
            }
        }
        occupants
    }

    /// AWS counts all of such a reservation as used.
    async fn kept_for_prefixes(&self, subnet: &Subnet) -> CloudResult<Vec<Occupant>> {
        let Some(range) = subnet.cidr() else { return Ok(Vec::new()) };
        let mut kept = Vec::new();
        for reservation in self.cidr_reservations(&subnet.id).await? {
            if reservation.reservation_type() != Some(&SubnetCidrReservationType::Prefix) {
                continue;
            }
            let reserved = cidr::from_cloud(reservation.cidr().unwrap_or_default())?;
            let consumer = Consumer {
                kind: ConsumerKind::Reserved,
                name: Some("for prefixes".into()),
                addresses: usable_part(reserved, range),
            };
            let id = reservation.subnet_cidr_reservation_id().unwrap_or_default();
            kept.push(Occupant::new(id, &subnet.id, consumer));
        }
        Ok(kept)
    }
}

fn occupant(interface: &NetworkInterface, account: &str) -> Occupant {
    let mut occupant = Occupant::new(
        interface.network_interface_id().unwrap_or_default(),
        interface.subnet_id().unwrap_or_default(),
        consumer(interface, account),
    );
    // Pods whose cluster has not tagged the interface are named for their node.
    let node = interface.attachment().and_then(|it| it.instance_id());
    if occupant.group.as_deref() == node {
        occupant.group = None;
    }
    occupant
}

/// A subnet's first four addresses and its last are in no count.
fn usable_part(reserved: IpNet, subnet: IpNet) -> Vec<IpNet> {
    let first_four = IpNet::new(subnet.network(), 30).ok();
    let uncounted = first_four.into_iter().chain([IpNet::from(subnet.broadcast())]);
    AddressSet::from_iter([reserved]).without(uncounted).blocks()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_at_either_end_leaves_out_what_aws_keeps() {
        let subnet = "10.0.0.0/24".parse().unwrap();
        for (reserved, expected) in
            [("10.0.0.0/28", 12), ("10.0.0.16/28", 16), ("10.0.0.240/28", 15)]
        {
            let blocks = usable_part(reserved.parse().unwrap(), subnet);
            assert_eq!(blocks.into_iter().map(cidr::size).sum::<u128>(), expected, "{reserved}");
        }
    }
}
