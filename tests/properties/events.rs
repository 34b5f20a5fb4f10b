//! What happens in the estate without subnetctl.

use serde::{Deserialize, Serialize};

use super::dice::Dice;
use super::estate::{AWS, Estate, GOOGLE, LAB, Net, Outage, Remote, Sub};
use super::ledger::Entry;
use super::span::Span;

const OUTAGES: [Outage; 10] = [
    Outage::Aws,
    Outage::Lab,
    Outage::Google,
    Outage::Azure,
    Outage::RoutesDenied,
    Outage::RoutesFail,
    Outage::HubsDenied,
    Outage::PeeringsDenied,
    Outage::FileMissing,
    Outage::IpamDown,
];

/// Networks go by name, and entries by their marker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// Terraform builds what a claim has been given.
    Build(String),
    /// The same, but a VPC goes into the second account, whichever the claim names.
    BuildInLab(String),
    Destroy(String),
    /// A network is replaced by one with the same name and ranges.
    Rebuild(String),
    Vpc(Span),
    Subnet(String, Vec<Span>),
    DeleteSubnet(String),
    Appear(Remote, Span),
    JoinGateways,
    Fail(Outage),
    Recover,
}

impl Event {
    pub fn any(rng: &mut Dice, estate: &Estate, ledger: &[Entry]) -> Self {
        let network = rng.choice(&estate.networks).unwrap();
        let built =
            rng.choice(Vec::from_iter(estate.networks.iter().filter(|it| it.marker.is_some())));
        match (rng.roll(24), rng.choice(ledger), built, rng.choice(&estate.subnets)) {
            _ if !estate.outages.is_empty() && rng.bool() => Self::Recover,
            (0..7, Some(entry), ..) => Self::Build(entry.marker()),
            (7 | 8, Some(entry), ..) => Self::BuildInLab(entry.marker()),
            (9 | 10, _, Some(built), _) => Self::Destroy(built.name.clone()),
            (11, _, Some(built), _) => Self::Rebuild(built.name.clone()),
            (11 | 12, ..) => Self::Rebuild("prod".into()),
            (13, .., Some(subnet)) => Self::DeleteSubnet(subnet.name.clone()),
            (14, ..) => Self::Vpc(contested(rng)),
            (15..18, ..) => Self::any_remote(rng),
            (18, ..) => Self::JoinGateways,
            (19..22, ..) => Self::any_outage(rng),
            _ => {
                let area = network.ranges.first().copied().unwrap_or(Span::parse("10.2.8.0/22"));
                let mut ranges = vec![area.any_part(rng.u8(24..27), rng)];
                let ipv6 = network.ranges.iter().find(|range| !range.is_ipv4());
                ranges.extend(ipv6.map(|block| block.any_part(64, rng)));
                Self::Subnet(network.name.clone(), ranges)
            }
        }
    }

    pub fn any_remote(rng: &mut Dice) -> Self {
        let kinds = [
            Remote::Vpc,
            Remote::Site,
            Remote::LabSite,
            Remote::Appliance,
            Remote::Hub,
            Remote::Row,
            Remote::IpamPool,
        ];
        Self::Appear(rng.choice(kinds).unwrap(), contested(rng))
    }

    pub fn any_outage(rng: &mut Dice) -> Self {
        Self::Fail(rng.choice(OUTAGES).unwrap())
    }

    pub fn happen(&self, estate: &mut Estate, ledger: &[Entry]) {
        estate.serial += 1;
        let serial = estate.serial;
        match self {
            Self::Build(marker) | Self::BuildInLab(marker) => {
                for entry in ledger.iter().filter(|entry| entry.marker() == *marker) {
                    terraform(estate, entry, ledger, matches!(self, Self::BuildInLab(_)));
                }
            }
            Self::Destroy(name) | Self::Rebuild(name) => {
                let Some(mut network) = estate.named(name).cloned() else { return };
                estate.networks.retain(|other| other.id != network.id);
                estate.subnets.retain(|subnet| subnet.network != network.id);
                // Elsewhere an id is made of the name.
                if network.is_on_aws() {
                    network.id = format!("vpc-r{serial}");
                }
                estate.networks.extend(matches!(self, Self::Rebuild(_)).then_some(network));
            }
            Self::Vpc(range) => {
                let (id, name) = (format!("vpc-h{serial}"), format!("stray-{serial}"));
                let (account, ranges) = (AWS.into(), vec![*range]);
                estate.networks.push(Net { id, name, account, ranges, ..Net::default() });
            }
            Self::Subnet(network, ranges) => {
                let network = estate.named(network).map(|it| it.id.clone()).unwrap_or_default();
                let (name, ranges) = (format!("hand-{serial}"), ranges.clone());
                estate.build(Sub { network, name, ranges, by_hand: true, ..Sub::default() }).ok();
            }
            Self::DeleteSubnet(name) => estate.subnets.retain(|subnet| subnet.name != *name),
            Self::Appear(kind, range) => estate.remotes.push((*kind, *range)),
            Self::JoinGateways => estate.is_joined = true,
            Self::Fail(outage) => _ = estate.outages.insert(*outage),
            Self::Recover => estate.outages.clear(),
        }
    }
}

/// Where first fit looks first, in the pools and in the networks.
fn contested(rng: &mut Dice) -> Span {
    let areas = ["10.2.8.0/23", "10.2.8.0/22", "10.2.0.0/24", "10.2.4.0/24", "100.64.0.0/23"];
    Span::parse(rng.choice(areas).unwrap()).any_part(rng.u8(23..26), rng)
}

fn terraform(estate: &mut Estate, entry: &Entry, ledger: &[Entry], in_lab: bool) {
    let (range, home) =
        (entry.ranges[0], entry.homes(ledger, estate).first().map(|it| it.id.clone()));
    match home {
        Some(network) if entry.is_subnet() && entry.mode == "allocate" => {
            let Entry { name, zone_id, ranges, tags, .. } = entry.clone();
            // The team's entries have the zone's name in place of its id.
            let (id, zone_id) =
                (String::new(), zone_id.map(|it| it.replace("eu-central-1", "az-")));
            estate.build(Sub { id, network, name, zone_id, ranges, tags, by_hand: true }).ok();
        }
        Some(id) if entry.extends.is_some() && !entry.is_on_google() => {
            let network = estate.networks.iter_mut().find(|it| it.id == id).unwrap();
            if network.ranges.iter().all(|own| !own.overlaps(range)) {
                network.ranges.push(range);
            }
        }
        None if entry.is_network() && !estate.networks.iter().any(|it| entry.has_become(it)) => {
            let account = entry.account.as_deref().unwrap_or(AWS);
            let name = format!("net-{}", entry.identity).replace(['/', '.'], "-");
            estate.networks.push(Net {
                id: format!("new-{}", estate.serial),
                name,
                account: if in_lab && account == AWS { LAB } else { account }.into(),
                ranges: if account == GOOGLE { Vec::new() } else { vec![range] },
                marker: Some(entry.marker()),
                built_for: Some(entry.identity.clone()),
            });
        }
        _ => {}
    }
}
