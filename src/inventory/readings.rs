//! What each target last gave. `records.rs` has the form in which that is cached.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::{Account, CloudError, ErrorKind, Listing, Network, Provider, Site, Target};

use crate::scope::Scope;
use crate::storage::versioned::{FormatVersion, Versioned};
use crate::support::calendar::whole_seconds;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadStatus {
    Ok,
    Throttled,
    Unreachable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TargetState {
    pub target: Target,
    pub account_name: Option<String>,
    pub status: ReadStatus,
    pub error: Option<String>,
    /// When it was last read with success.
    pub synced_at: Option<Timestamp>,
    /// The scope that has read it, if that is not this one.
    pub published_by: Option<String>,
}

impl TargetState {
    pub fn is_ok(&self) -> bool {
        self.status == ReadStatus::Ok
    }

    /// Whether it stands for an organization whose accounts could not be listed.
    pub fn is_directory(&self) -> bool {
        self.target.account == Target::ORGANIZATION
    }

    /// The target, with its account's name.
    pub fn label(&self) -> String {
        let account = account_label(&self.target.account, self.account_name.as_deref());
        Target { account, ..self.target.clone() }.to_string()
    }

    pub fn cause(&self) -> &str {
        self.error.as_deref().unwrap_or_default()
    }

    /// Whether what is in this account and region could be in this target.
    pub fn could_hold(&self, account: Option<&str>, region: Option<&str>) -> bool {
        self.target.could_hold(account, region)
    }
}

/// `shop (111111111111)`, or the id alone.
pub fn account_label(id: &str, name: Option<&str>) -> String {
    match name {
        Some(name) if name != id => format!("{name} ({id})"),
        _ => id.to_owned(),
    }
}

/// Why a call failed, in the parts that a diagnosis shows apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: ErrorKind,
    pub cause: String,
    /// The way out, where it takes more than the one call to know it.
    pub remedy: Option<String>,
}

impl From<&CloudError> for Failure {
    fn from(error: &CloudError) -> Self {
        Self { kind: error.kind, cause: error.to_string(), remedy: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        self.remedy.iter().try_for_each(|remedy| write!(f, "; {remedy}"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub state: TargetState,
    pub listing: Listing,
    pub unlisted_ranges: Vec<IpNet>,
    /// Only a read that has just failed has this. The cache keeps its text, in `state`.
    pub failure: Option<Failure>,
}

impl Reading {
    pub fn new(site: &Site, result: Result<Listing, CloudError>) -> Self {
        let target = site.target.clone();
        let mut listing = match result {
            Ok(listing) => listing,
            Err(error) => return Self::failed(target, &error),
        };
        let unlisted_ranges = confine_to_regions(&mut listing, &site.account);
        let synced_at = Some(whole_seconds(Timestamp::now()));
        let status = ReadStatus::Ok;
        let state = TargetState {
            target,
            account_name: None,
            status,
            error: None,
            synced_at,
            published_by: None,
        };
        Self { state, listing, unlisted_ranges, failure: None }
    }

    pub fn failed(target: Target, error: &CloudError) -> Self {
        let status = match error.kind {
            ErrorKind::Throttled => ReadStatus::Throttled,
            _ => ReadStatus::Unreachable,
        };
        let (failure, error) = (Some(Failure::from(error)), Some(error.to_string()));
        let state = TargetState {
            target,
            account_name: None,
            status,
            error,
            synced_at: None,
            published_by: None,
        };
        Self { state, listing: Listing::default(), unlisted_ranges: Vec::new(), failure }
    }

    pub fn directory_failed(provider: Provider, error: &CloudError) -> Self {
        Self::failed(Target { provider, account: Target::ORGANIZATION.into(), region: None }, error)
    }

    /// Whether the target showed all that takes space, and all that it is connected to.
    pub fn is_whole(&self) -> bool {
        let is_whole = |it: &Network| it.peers.is_some() && it.reserved_ranges.is_some();
        self.state.is_ok()
            && !self.listing.hubs_unknown
            && self.listing.networks.iter().all(is_whole)
    }

    /// Keeps the last known ranges of the hubs, peers and routes that this read was not shown.
    fn keep_unshown(&mut self, earlier: Listing) {
        if self.listing.hubs_unknown {
            self.listing.gateway_hints.extend(earlier.hubs.iter().map(|hub| hub.id.clone()));
            let shown = HashSet::<_>::from_iter(self.listing.hubs.iter().map(|hub| hub.id.clone()));
            self.listing
                .hubs
                .extend(earlier.hubs.into_iter().filter(|hub| !shown.contains(&hub.id)));
        }
        let mut seen: HashMap<_, _> = earlier
            .networks
            .into_iter()
            .map(|it| (it.id, (it.peer_ranges, it.next_hops)))
            .collect();
        for network in &mut self.listing.networks {
            if network.peers.is_none() || network.reserved_ranges.is_none() {
                let (peers, next_hops) = seen.remove(&network.id).unwrap_or_default();
                for (peer, ranges) in peers {
                    network.peer_ranges.entry(peer).or_insert(ranges);
                }
                for (next_hop, ranges) in next_hops {
                    network.next_hops.entry(next_hop).or_insert(ranges);
                }
            }
        }
    }

    pub fn is_denied_by_policy(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.kind == ErrorKind::DeniedByPolicy)
    }

    /// Completes the error of a read that failed.
    pub fn advise(&mut self, remedy: String) {
        if let Some(failure) = &mut self.failure {
            failure.remedy = Some(remedy);
            self.state.error = Some(failure.to_string());
        }
    }
}

/// Leaves out what is outside the account's regions, and gives its ranges, which are still taken.
fn confine_to_regions(listing: &mut Listing, account: &Account) -> Vec<IpNet> {
    let Listing { networks, subnets, .. } = listing;
    let mut unlisted = Vec::new();
    for subnet in subnets.extract_if(.., |subnet| !account.lists_region(&subnet.region)) {
        let network = networks.iter_mut().find(|network| network.id == subnet.network_id);
        if let Some(reserved) = network.and_then(|network| network.reserved_ranges.as_mut()) {
            reserved.extend(&subnet.cidrs);
        }
        unlisted.extend(subnet.cidrs);
    }
    if account.provider.rules().regional_networks {
        let elsewhere = networks.extract_if(.., |network| !account.lists_region(&network.region));
        unlisted.extend(elsewhere.flat_map(|network| network.cidrs));
    }
    unlisted
}

#[derive(Clone, Debug)]
pub struct Readings<R = Reading> {
    pub(super) format_version: FormatVersion,
    /// Whether the whole scope has been read, and not only the parts that some command needed.
    pub whole: bool,
    pub readings: Vec<R>,
}

impl Default for Readings {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl<R> Versioned for Readings<R> {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl Readings {
    pub fn of(readings: Vec<Reading>) -> Self {
        Self { format_version: FormatVersion::default(), whole: false, readings }
    }

    /// Takes in a read of the whole scope or of a part, and gives the targets that it is about.
    /// A target that failed keeps its last known rows.
    pub fn update(&mut self, fresh: Vec<Reading>, whole: bool) -> HashSet<Target> {
        let by_target = |reading: Reading| (reading.state.target.clone(), reading);
        let mut fresh: BTreeMap<_, _> = fresh.into_iter().map(by_target).collect();
        let listed: HashSet<_> = fresh.keys().map(|target| target.account.clone()).collect();
        let mut untouched = Vec::new();
        for mut old in self.readings.drain(..) {
            let target = old.state.target.clone();
            let account = Target { region: None, ..target.clone() };
            let directory = Target { account: Target::ORGANIZATION.into(), ..account.clone() };
            // A read of some listed accounts does not ask the organization for their names.
            if !whole
                && let Some(new) = fresh.get_mut(&target)
                && new.state.account_name.is_none()
            {
                new.state.account_name.clone_from(&old.state.account_name);
            }
            let through_directory =
                || if listed.contains(&target.account) { None } else { fresh.get(&directory) };
            match fresh.get(&target).or(fresh.get(&account)).or_else(through_directory) {
                Some(new) if !new.state.is_ok() && old.state.synced_at.is_some() => {
                    old.state.status = new.state.status;
                    old.state.error.clone_from(&new.state.error);
                    if new.state.account_name.is_some() {
                        old.state.account_name.clone_from(&new.state.account_name);
                    }
                    fresh.insert(target, old);
                }
                None if !whole
                    && (old.state.synced_at.is_some() || !listed.contains(&target.account)) =>
                {
                    untouched.push(old);
                }
                _ => {
                    if let Some(new) = fresh.get_mut(&target).filter(|new| !new.is_whole()) {
                        new.keep_unshown(old.listing);
                    }
                }
            }
        }
        let touched = fresh.keys().cloned().collect();
        self.readings = untouched.into_iter().chain(fresh.into_values()).collect();
        self.whole |= whole;
        touched
    }

    /// Drops what has left the scope, and adds what the scope has that was never read.
    pub fn fit_to(&mut self, scope: &Scope) {
        self.readings.retain(|reading| {
            let Target { provider, account, region } = &reading.state.target;
            let cloud = scope.cloud(*provider);
            let member = cloud.directory.as_ref().filter(|all| !all.exclude.contains(account));
            let listed = cloud.accounts.iter().find(|listed| listed.id == *account);
            let account = listed.map(|listed| &**listed).or(member.map(|all| &all.member));
            account.is_some_and(|account| {
                region.as_ref().is_none_or(|region| account.lists_region(region))
            })
        });
        let never_read = ErrorKind::NotFound.error("it has not been read yet");
        let known: HashSet<_> =
            self.readings.iter().map(|reading| reading.state.target.clone()).collect();
        let accounts: HashSet<_> = known.iter().map(|target| &target.account).collect();
        for cloud in scope.clouds.iter() {
            if cloud.directory.is_some() && !self.whole {
                self.readings.push(Reading::directory_failed(cloud.provider, &never_read));
            }
            for account in &cloud.accounts {
                for Site { target, .. } in named_sites(account) {
                    let is_known = match target.region {
                        Some(_) => known.contains(&target),
                        None => accounts.contains(&target.account),
                    };
                    if !is_known {
                        self.readings.push(Reading::failed(target, &never_read));
                    }
                }
            }
        }
    }

    /// Puts later reads of single networks, by their ids, in place of what was known of those. Such
    /// a read need not show what the network is connected to.
    pub fn replace_networks(&mut self, reads: Vec<(Site, String, Listing)>) {
        let mut by_target = HashMap::<_, BTreeMap<_, _>>::new();
        for (site, id, mut later) in reads {
            confine_to_regions(&mut later, &site.account);
            by_target.entry(site.target).or_default().insert(id, later);
        }
        for Reading { state, listing, .. } in &mut self.readings {
            let Some(mut reads) = by_target.remove(&state.target) else { continue };
            listing.subnets.retain(|subnet| !reads.contains_key(&subnet.network_id));
            listing.networks.retain_mut(|earlier| {
                let Some(later) = reads.get_mut(&earlier.id) else { return true };
                if let Some(later) = later.networks.iter_mut().find(|it| it.peers.is_none()) {
                    later.peers = earlier.peers.take();
                    later.peer_ranges = std::mem::take(&mut earlier.peer_ranges);
                }
                false
            });
            for later in reads.into_values() {
                listing.networks.extend(later.networks);
                listing.subnets.extend(later.subnets);
                listing.gateway_hints.extend(later.gateway_hints);
            }
        }
    }
}

/// An account's sites, as far as the scope file alone tells.
pub fn named_sites(account: &Arc<Account>) -> Vec<Site> {
    match &account.regions {
        Some(regions) if account.provider.rules().read_by_region => {
            regions.iter().map(|region| Site::holding(account, region)).collect()
        }
        _ => vec![Site::new(account, None)],
    }
}
