//! Three clouds and a bucket in memory, with rules of their own, and any write can go wrong.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use subnetctl_core::evidence::{Evidence, EvidenceReader, Inquiry};
use subnetctl_core::{
    Account, CloudResult, Creator, Creators, Directory, ErrorKind, Listing, Network, NewSubnet,
    Provider, Reader, SecondaryRange, Site, Subnet, TagWrite, Tags, WriteAccess, Writer, Writers,
};

use super::state::Entry;
use crate::ledger::{Backend, Content, Swap};
use crate::support::error::{Error, Result};

pub const AWS: &str = "111111111111";
pub const GOOGLE: &str = "acme";
pub const AZURE: &str = "5b3c2a10-0000-4000-8000-00000000a2e1";

/// A range as two numbers. Every IPv4 address is below every IPv6 address that is used here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(u128, u128);

impl Span {
    pub fn parse(text: &str) -> Self {
        let (address, length) = text.split_once('/').unwrap();
        let (first, bits) = match address.parse().unwrap() {
            IpAddr::V4(address) => (address.to_bits().into(), 32),
            IpAddr::V6(address) => (address.to_bits(), 128),
        };
        Self(first, 1 << (bits - length.parse::<u32>().unwrap()))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 < other.0 + other.1 && other.0 < self.0 + self.1
    }

    pub fn holds(self, other: Self) -> bool {
        self.0 <= other.0 && other.0 + other.1 <= self.0 + self.1
    }

    pub fn shifted(self, times: u128) -> Self {
        Self(self.0 + times * self.1, self.1)
    }

    pub fn any_part(self, length: u8, rng: &mut Rng) -> Self {
        let size = 1 << (32 - length);
        Self(self.0, size).shifted(rng.u128(..(self.1 / size).max(1)))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match u32::try_from(self.0) {
            Ok(first) => write!(f, "{}/{}", Ipv4Addr::from(first), 32 - self.1.ilog2()),
            Err(_) => write!(f, "{}/{}", Ipv6Addr::from(self.0), 128 - self.1.ilog2()),
        }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Net {
    pub id: String,
    pub account: String,
    pub ranges: Vec<Span>,
    pub marker: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sub {
    pub id: String,
    pub network: String,
    pub name: String,
    pub zone_id: Option<String>,
    /// The primary one first. On Google Cloud, a second is the secondary range `pods`.
    pub ranges: Vec<Span>,
    pub tags: Tags,
    pub by_hand: bool,
}

/// Pairs of peered networks.
const PEERINGS: [(&str, &str); 3] = [("vpc-1", "vpc-2"), ("g1", "g2"), ("g2", "g3")];

pub fn peers(id: &str) -> impl Iterator<Item = &'static str> + Clone + use<'_> {
    PEERINGS
        .into_iter()
        .flat_map(|(a, b)| [(a, b), (b, a)])
        .filter(move |(a, _)| *a == id)
        .map(|(_, b)| b)
}

/// A Google network, its peers and theirs.
pub fn share_addresses(a: &str, b: &str) -> bool {
    a == b
        || (a.starts_with('g') && peers(a).any(|peer| peer == b || peers(peer).any(|it| it == b)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    LostRequest,
    LostReply,
    /// Just after this write, the process dies.
    Killed,
    /// Someone builds on the range of a new subnet just before it is created.
    Rival,
}

#[derive(Clone, Copy, Debug)]
pub struct Accident {
    pub fault: Fault,
    writes_before: u8,
}

impl Accident {
    pub fn new(rng: &mut Rng) -> Self {
        let faults = [Fault::LostRequest, Fault::LostReply, Fault::Killed, Fault::Rival];
        Self { fault: rng.choice(faults).unwrap(), writes_before: rng.u8(..3) }
    }
}

#[derive(Default)]
pub struct Contents {
    pub networks: Vec<Net>,
    pub subnets: Vec<Sub>,
    pub ledger: Option<Vec<u8>>,
    pub accident: Option<Accident>,
    pub is_dead: bool,
    serial: u32,
}

#[derive(Clone)]
pub struct Clouds(Arc<Mutex<Contents>>);

fn provider_of(account: &str) -> Provider {
    match account {
        AWS => Provider::Aws,
        GOOGLE => Provider::Gcp,
        _ => Provider::Azure,
    }
}

fn region_of(account: &str) -> String {
    match account {
        AWS => "eu-central-1",
        GOOGLE => "europe-west3",
        _ => "westeurope",
    }
    .into()
}

pub fn marker_key(account: &str) -> &'static str {
    if account == AWS { "hs/claim" } else { "hs-claim" }
}

impl Contents {
    fn next_fault(&mut self) -> Option<Fault> {
        if self.is_dead {
            return Some(Fault::LostRequest);
        }
        let accident = self.accident.as_mut()?;
        if accident.writes_before > 0 {
            accident.writes_before -= 1;
            return None;
        }
        self.is_dead = accident.fault == Fault::Killed;
        self.accident.take().map(|accident| accident.fault)
    }

    fn build(&mut self, mut subnet: Sub) -> CloudResult<Sub> {
        let network = self.networks.iter().find(|network| network.id == subnet.network);
        let network = network.ok_or_else(|| ErrorKind::NotFound.error("no such network"))?;
        self.serial += 1;
        subnet.id = match &*network.account {
            AWS => format!("subnet-{}", self.serial),
            GOOGLE => format!("acme/{}", subnet.name),
            _ => format!("{}/{}", network.id, subnet.name),
        };
        if network.account == AWS && subnet.zone_id.is_none() {
            subnet.zone_id = Some(["az-a", "az-b", "az-c"][self.serial as usize % 3].into());
        }
        let is_inside = |range: &Span| network.ranges.iter().any(|own| own.holds(*range));
        if network.account != GOOGLE && !subnet.ranges.iter().all(is_inside) {
            return Err(ErrorKind::Refused.error("the range is outside the network"));
        }
        if self.subnets.iter().any(|other| other.id == subnet.id) {
            return Err(ErrorKind::Conflict.error("the name is taken"));
        }
        let near = self.subnets.iter().filter(|it| share_addresses(&it.network, &subnet.network));
        if near
            .flat_map(|it| &it.ranges)
            .any(|taken| subnet.ranges.iter().any(|it| it.overlaps(*taken)))
        {
            let kind =
                if network.account == GOOGLE { ErrorKind::Overlap } else { ErrorKind::Conflict };
            return Err(kind.error("the range is taken"));
        }
        self.subnets.push(subnet.clone());
        Ok(subnet)
    }

    fn as_read(&self, subnet: &Sub) -> Subnet {
        let account = &self.networks.iter().find(|it| it.id == subnet.network).unwrap().account;
        let cidrs = Vec::from_iter(subnet.ranges.iter().map(|it| it.to_string().parse().unwrap()));
        let secondary = cidrs.iter().skip(1).filter(|_range| account == GOOGLE);
        let secondary = secondary.map(|&cidr| SecondaryRange {
            name: "pods".into(),
            cidr,
            total_ips: None,
            available_ips: None,
        });
        Subnet {
            provider: provider_of(account),
            account: account.clone(),
            region: region_of(account),
            zone: subnet.zone_id.as_ref().map(|id| id.replace("az-", "eu-central-1")),
            zone_id: subnet.zone_id.clone(),
            network_id: subnet.network.clone(),
            id: subnet.id.clone(),
            name: Some(subnet.tags.get("Name").unwrap_or(&subnet.name).clone()),
            secondary_ranges: secondary.collect(),
            cidrs,
            claim: subnet.tags.get(marker_key(account)).cloned(),
            tags: Some(subnet.tags.clone()),
            ..Subnet::default()
        }
    }

    fn snapshot(&self, is_wanted: impl Fn(&Net) -> bool) -> Listing {
        let parse = |range: &Span| range.to_string().parse().unwrap();
        let mut snapshot = Listing::default();
        for network in self.networks.iter().filter(|network| is_wanted(network)) {
            let subnets_of = |id: String| self.subnets.iter().filter(move |it| it.network == id);
            let seen = peers(&network.id).filter(|_peer| network.account == GOOGLE).map(|peer| {
                (
                    peer.to_owned(),
                    subnets_of(peer.into()).flat_map(|it| &it.ranges).map(parse).collect(),
                )
            });
            let peer_ranges: BTreeMap<String, Vec<_>> = seen.collect();
            snapshot.networks.push(Network {
                provider: provider_of(&network.account),
                account: network.account.clone(),
                region: if network.account == GOOGLE {
                    "global".into()
                } else {
                    region_of(&network.account)
                },
                id: network.id.clone(),
                cidrs: network.ranges.iter().map(parse).collect(),
                tags: Some(Tags::new()),
                claim: network.marker.clone(),
                peers: Some(peers(&network.id).map(Into::into).collect()),
                reserved_ranges: Some(peer_ranges.values().flatten().copied().collect()),
                peer_ranges,
                ..Network::default()
            });
            snapshot.subnets.extend(subnets_of(network.id.clone()).map(|it| self.as_read(it)));
        }
        snapshot
    }

    /// Builds what Terraform would of one entry, or tears that down.
    fn terraform(&mut self, entry: &Entry, ledger: &[Entry]) -> String {
        let homes = super::state::networks_of(entry, ledger, &self.networks);
        let (range, account) = (entry.ranges[0], entry.account.clone().unwrap_or(AWS.into()));
        match homes.first() {
            Some(home) if entry.is_subnet() => {
                let (name, zone_id, tags) =
                    (entry.name.clone(), entry.zone_id.clone(), entry.tags.clone());
                let (network, ranges) = (home.clone(), entry.ranges.clone());
                let subnet =
                    Sub { id: String::new(), network, name, zone_id, ranges, tags, by_hand: true };
                format!(
                    "Terraform builds {:?}",
                    (entry.mode == "allocate").then(|| self.build(subnet))
                )
            }
            Some(home) if entry.extends.is_some() && account != GOOGLE => {
                let network = self.networks.iter_mut().find(|it| it.id == *home).unwrap();
                if network.ranges.iter().all(|own| !own.overlaps(range)) {
                    network.ranges.push(range);
                }
                format!("Terraform extends {home} by {range}")
            }
            Some(home) if entry.extends.is_none() && home.starts_with("new") => {
                self.networks.retain(|network| network.id != *home);
                self.subnets.retain(|subnet| subnet.network != *home);
                format!("Terraform destroys {home}")
            }
            None if !entry.is_subnet() && entry.extends.is_none() => {
                self.serial += 1;
                let ranges = if account == GOOGLE { Vec::new() } else { vec![range] };
                let marker = Some(format!("{}/{}", entry.scope, entry.claim));
                self.networks.push(Net {
                    id: format!("new-{}", self.serial),
                    account,
                    ranges,
                    marker,
                });
                format!("Terraform builds {:?}", self.networks.last())
            }
            _ => "Terraform does nothing".into(),
        }
    }
}

impl Clouds {
    pub fn new() -> Self {
        let network = |id: &str, account: &str, ranges: &[&str]| Net {
            id: id.into(),
            account: account.into(),
            ranges: ranges.iter().map(|range| Span::parse(range)).collect(),
            marker: None,
        };
        let mut networks = Vec::from(["g1", "g2", "g3", "g4"].map(|id| network(id, GOOGLE, &[])));
        networks.push(network("vpc-1", AWS, &["10.0.0.0/22", "2001:db8::/61"]));
        networks.push(network("vpc-2", AWS, &["10.0.16.0/23"]));
        networks.push(network("hub", AZURE, &["10.0.4.0/22", "fd00::/61"]));
        Self(Arc::new(Mutex::new(Contents { networks, ..Contents::default() })))
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    /// Says what it did.
    pub fn change_by_hand(&self, rng: &mut Rng, ledger: &[Entry]) -> String {
        let mut contents = self.contents();
        match (rng.u8(..10), rng.choice(ledger)) {
            (0..6, Some(entry)) => contents.terraform(entry, ledger),
            (6 | 7, _) if !contents.subnets.is_empty() => {
                let at = rng.usize(..contents.subnets.len());
                format!("deleted by hand: {:?}", contents.subnets.remove(at))
            }
            _ => {
                let network = rng.choice(&contents.networks).unwrap().clone();
                let area = network.ranges.first().copied().unwrap_or(Span::parse("10.0.8.0/22"));
                let mut ranges = vec![area.any_part(rng.u8(24..27), rng)];
                ranges.extend(
                    network
                        .ranges
                        .get(1)
                        .filter(|it| it.0 >> 32 > 0)
                        .map(|it| Span(it.0, 1 << 64).shifted(rng.u128(..2))),
                );
                let (id, zone_id, tags) = Default::default();
                let name = format!("hand-{}", contents.serial);
                let subnet =
                    Sub { id, network: network.id, name, zone_id, ranges, tags, by_hand: true };
                format!("made by hand: {:?}", contents.build(subnet))
            }
        }
    }

    fn write<T>(
        &self,
        write: impl FnOnce(&mut Contents, bool) -> CloudResult<T>,
    ) -> CloudResult<T> {
        let (mut contents, lost) = (self.contents(), || ErrorKind::Interrupted.error("no reply"));
        match contents.next_fault() {
            Some(Fault::LostRequest) => Err(lost()),
            Some(Fault::LostReply | Fault::Killed) => write(&mut contents, false).and(Err(lost())),
            fault => write(&mut contents, fault == Some(Fault::Rival)),
        }
    }
}

#[async_trait]
impl Reader for Clouds {
    async fn members(&self, _: &Directory) -> CloudResult<Vec<Account>> {
        Ok(Vec::new())
    }

    async fn sites(&self, account: &Arc<Account>) -> CloudResult<Vec<Site>> {
        Ok(vec![Site::holding(account, &region_of(&account.id))])
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        Ok(self.contents().snapshot(|network| network.account == site.account.id))
    }

    async fn read_network(&self, _: &Site, network_id: &str) -> CloudResult<Listing> {
        Ok(self.contents().snapshot(|network| network.id == network_id))
    }

    async fn has_subnet(&self, _: &Site, subnet_id: &str) -> CloudResult<bool> {
        Ok(self.contents().subnets.iter().any(|subnet| subnet.id == subnet_id))
    }

    async fn zones(&self, _: &Site) -> CloudResult<Vec<subnetctl_core::Zone>> {
        let zone = |it| subnetctl_core::Zone::new(format!("eu-central-1{it}"), format!("az-{it}"));
        Ok(['a', 'b', 'c'].map(zone).into())
    }

    async fn principal(&self, _: &Site) -> CloudResult<String> {
        Ok("reader".into())
    }
}

#[async_trait]
impl Creators for Clouds {
    async fn creators(&self, _: &Site) -> CloudResult<BTreeMap<String, Creator>> {
        Ok(BTreeMap::new())
    }
}

#[async_trait]
impl EvidenceReader for Clouds {
    async fn evidence(&self, _: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        Evidence::from_inventory(inquiry)
    }
}

#[async_trait]
impl Writers for Clouds {
    async fn writer(&self, _: WriteAccess) -> CloudResult<Arc<dyn Writer>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Writer for Clouds {
    fn principal(&self) -> &str {
        "writer"
    }

    async fn create_subnet(&self, new: &NewSubnet) -> CloudResult<Subnet> {
        let subnet = Sub {
            id: String::new(),
            network: new.network_id.clone(),
            name: new.name.clone(),
            zone_id: new.zone.as_ref().map(|zone| zone.id.clone()),
            ranges: new.ranges().map(|range| Span::parse(&range.to_string())).collect(),
            tags: new.tags.clone(),
            by_hand: false,
        };
        self.write(|contents, has_rival| {
            if has_rival {
                let name = format!("rival-{}", contents.serial);
                contents
                    .build(Sub { name, tags: Tags::new(), by_hand: true, ..subnet.clone() })
                    .ok();
            }
            contents.build(subnet).map(|subnet| contents.as_read(&subnet))
        })
    }

    async fn set_tags(&self, write: &TagWrite) -> CloudResult<()> {
        self.write(|contents, _| {
            let subnet = contents.subnets.iter_mut().find(|subnet| subnet.id == write.resource_id);
            let subnet = subnet.ok_or_else(|| ErrorKind::NotFound.error("no such subnet"))?;
            let replaces = |(key, value)| subnet.tags.get(key).is_some_and(|held| held != value);
            if write.region != region_of(AWS) && write.tags.iter().any(replaces) {
                return Err(ErrorKind::Conflict.error("a value is never replaced"));
            }
            subnet.tags.extend(write.tags.clone());
            Ok(())
        })
    }
}

#[async_trait]
impl Backend for Clouds {
    async fn read(&self) -> Result<Option<Content>> {
        Ok(self.contents().ledger.clone().map(Content::from))
    }

    async fn swap(&self, expected: Option<&Content>, bytes: Vec<u8>) -> Result<Swap> {
        let swapped = self.write(|contents, _| {
            if contents.ledger.as_ref() != expected.map(|content| &content.bytes) {
                return Ok(Swap::LostRace);
            }
            contents.ledger = Some(bytes);
            Ok(Swap::Done)
        });
        Ok(swapped.unwrap_or_else(|error| Swap::Unknown(Error::new(error))))
    }

    async fn pause(&self, _: Duration) {}
}
