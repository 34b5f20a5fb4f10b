//! Reads every target at once, as far as `--parallelism` allows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use subnetctl_core::{Account, Cloud, CloudError, CloudResult, ErrorKind, Provider, Site, Target};

use super::Inventory;
use super::expectation::Expectation;
use super::readings::{Reading, named_sites};
use super::slots::{Parallelism, Slots};
use crate::scope::{Scope, account_of_any_cloud, starter};
use crate::storage::StateDir;
use crate::support::progress::Progress;

/// The adapters, for reading only.
#[derive(Clone, Default)]
pub struct Clouds(pub BTreeMap<Provider, Arc<dyn Cloud>>);

impl Clouds {
    pub fn get(&self, provider: Provider) -> CloudResult<&Arc<dyn Cloud>> {
        self.0.get(&provider).ok_or_else(|| not_built_in(provider))
    }
}

pub fn not_built_in(provider: Provider) -> CloudError {
    ErrorKind::Refused.error(format!(
        "this build has no `{provider}` feature; install one with the default features"
    ))
}

/// The accounts in scope, by id. No two clouds' ids look alike.
#[derive(Clone, Debug, Default)]
pub struct Accounts(HashMap<String, Arc<Account>>);

impl Accounts {
    pub fn get(&self, id: &str) -> Option<&Arc<Account>> {
        self.0.get(id)
    }

    /// The account, if there is just one.
    pub fn only(&self) -> Option<&Arc<Account>> {
        if self.0.len() == 1 { self.0.values().next() } else { None }
    }

    pub fn site(&self, target: &Target) -> Option<Site> {
        Some(Site::new(self.get(&target.account)?, target.region.clone()))
    }
}

impl FromIterator<Arc<Account>> for Accounts {
    fn from_iter<I: IntoIterator<Item = Arc<Account>>>(accounts: I) -> Self {
        Self(accounts.into_iter().map(|account| (account.id.clone(), account)).collect())
    }
}

/// An inventory, and the accounts that it was read from. One from the cache has no accounts, so
/// nothing more can be asked about it.
pub struct Discovered {
    pub inventory: Inventory,
    pub accounts: Accounts,
    /// All of the scope has just been read, or tried.
    pub is_whole: bool,
    /// So have its routes.
    pub has_all_routes: bool,
    /// It is from the cache, and nothing is to be asked.
    pub is_recalled: bool,
}

impl Discovered {
    pub fn new(inventory: Inventory, accounts: Accounts, parts: &[Part]) -> Self {
        Self {
            inventory,
            accounts,
            is_whole: parts.contains(&Part::default()),
            has_all_routes: false,
            is_recalled: false,
        }
    }

    pub fn recalled(inventory: Inventory) -> Self {
        Self { is_recalled: true, ..Self::new(inventory, Accounts::default(), &[]) }
    }
}

/// A part of the scope. What is `None` is not narrowed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Part {
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
}

impl From<Target> for Part {
    fn from(target: Target) -> Self {
        let Target { provider, account, region } = target;
        Self { provider: Some(provider), account: Some(account), region }
    }
}

impl Part {
    pub fn everything() -> [Self; 1] {
        [Self::default()]
    }

    pub fn of_cloud(provider: Provider) -> Self {
        Self { provider: Some(provider), ..Self::default() }
    }

    pub fn covers(&self, target: &Target) -> bool {
        self.provider.is_none_or(|provider| provider == target.provider)
            && self.account.as_ref().is_none_or(|account| *account == target.account)
            && self.region.as_ref().zip(target.region.as_ref()).is_none_or(|(a, b)| a == b)
    }

    /// As [`Self::covers`], where the part may give its account by name.
    pub fn covers_named(&self, target: &Target, name: Option<&str>) -> bool {
        let by_name = |name: &str| Target { account: account_of_any_cloud(name), ..target.clone() };
        self.covers(target) || name.is_some_and(|name| self.covers(&by_name(name)))
    }
}

/// One read of some parts of the scope.
pub struct Discovery<'a> {
    pub scope: &'a Scope,
    pub clouds: &'a Clouds,
    pub parts: &'a [Part],
    /// Throttled targets that are left in peace this time.
    pub resting: &'a [Target],
    pub parallelism: Parallelism,
    /// Where the last read is cached, if it is worth knowing which regions were empty.
    pub state: Option<&'a StateDir>,
    pub progress: &'a dyn Progress,
}

impl Discovery<'_> {
    /// A target that fails is a reading too.
    pub async fn run(&self) -> (Accounts, Vec<Reading>) {
        let slots = Slots::new(self.parallelism);
        let expected = self.state.map(Expectation::from_cache).unwrap_or_default();
        let read_cloud = async |provider| {
            let (accounts, failure) = self.accounts_of(provider).await;
            let reads = accounts.iter().map(|it| self.read_account(it, &slots, &expected));
            let mut readings = join_all(reads).await;
            for (account, own) in accounts.iter().zip(&mut readings) {
                own.iter_mut().for_each(|it| it.state.account_name.clone_from(&account.name));
            }
            let failure = failure.map(|error| Reading::directory_failed(provider, &error));
            let mut readings: Vec<_> = readings.into_iter().flatten().chain(failure).collect();
            self.advise_on_denied_regions(&mut readings);
            (accounts, readings)
        };
        let (accounts, readings): (Vec<_>, Vec<_>) =
            join_all(self.scope.providers().map(read_cloud)).await.into_iter().unzip();
        (accounts.into_iter().flatten().collect(), readings.into_iter().flatten().collect())
    }

    /// The accounts of one cloud, and why its organization could not be listed.
    pub async fn accounts_of(&self, provider: Provider) -> (Vec<Arc<Account>>, Option<CloudError>) {
        let settings = self.scope.cloud(provider);
        let mut accounts = settings.accounts.clone();
        let is_listed = |id: &String| {
            self.scope.clouds.iter().flat_map(|cloud| &cloud.accounts).any(|a| a.id == *id)
        };
        let reaches_further = |part: &Part| {
            part.provider.is_none_or(|wanted| wanted == provider)
                && !part.account.as_ref().is_some_and(is_listed)
        };
        let directory = match &settings.directory {
            Some(directory) if self.parts.iter().any(reaches_further) => directory,
            _ => return (accounts, None),
        };
        let listed = async { self.clouds.get(provider)?.members(directory).await };
        let mut members = match listed.await {
            Ok(members) => members,
            Err(error) => return (accounts, Some(error)),
        };
        members.sort_by(|a, b| a.id.cmp(&b.id));
        members.dedup();
        for account in accounts.iter_mut().filter(|account| account.name.is_none()) {
            if let Some(member) = members.iter().find(|member| member.id == account.id) {
                Arc::make_mut(account).name.clone_from(&member.name);
            }
        }
        members.retain(|it| !is_listed(&it.id) && !directory.exclude.contains(&it.id));
        accounts.extend(members.into_iter().map(Arc::new));
        (accounts, None)
    }

    /// Tells the regions of one cloud that a policy denies how to leave them out. Accounts under
    /// the same policy get the same words, which are then shown once. A `regions` line must drop
    /// nothing else, since what is outside the scope is not known to be taken.
    fn advise_on_denied_regions(&self, readings: &mut [Reading]) {
        let allowed = allowed_regions(readings);
        let all_agree = BTreeSet::from_iter(allowed.values()).len() == 1;
        for reading in readings {
            let target = &reading.state.target;
            if !reading.is_denied_by_policy() || target.region.is_none() {
                continue;
            }
            let in_all_regions =
                || self.parts.iter().filter(|part| part.region.is_none() && part.covers(target));
            let remedy = if in_all_regions().next().is_none() {
                "`subnetctl doctor` tells how to leave the denied regions out".to_owned()
            } else if let Some(regions) = allowed.get(&target.account) {
                let place = if all_agree && in_all_regions().any(|part| part.account.is_none()) {
                    "in the scope file"
                } else {
                    "for each such account, since others may allow other regions"
                };
                format!("set `{}` {place}", starter::regions_line(regions))
            } else {
                // No region of the account works, so the policy is not about regions.
                continue;
            };
            reading.advise(remedy);
        }
    }

    fn wants(&self, site: &Site) -> bool {
        self.parts.iter().any(|part| part.covers_named(&site.target, site.account.name.as_deref()))
    }

    async fn read_account(
        &self,
        account: &Arc<Account>,
        slots: &Slots,
        expected: &Expectation,
    ) -> Vec<Reading> {
        let mut named = named_sites(account);
        named.retain(|site| self.wants(site));
        if named.is_empty() {
            return Vec::new();
        }
        let listed = async {
            let cloud = self.clouds.get(account.provider)?;
            CloudResult::Ok((cloud, slots.sites(cloud, account).await?))
        };
        let (cloud, sites) = match listed.await {
            Ok((cloud, sites)) => (cloud, sites.into_iter().filter(|site| self.wants(site))),
            Err(error) => {
                return named.into_iter().map(|it| Reading::failed(it.target, &error)).collect();
            }
        };
        let read = async |site: Site| {
            if self.resting.contains(&site.target) {
                let cause = "it is throttled, and is read again after a pause";
                return Reading::failed(site.target, &ErrorKind::Throttled.error(cause));
            }
            self.progress.expect(1);
            let result = if expected.is_empty(&site) {
                slots.read_probably_empty(cloud, &site).await
            } else {
                slots.read(cloud, &site).await
            };
            self.progress.advance();
            Reading::new(&site, result)
        };
        join_all(sites.map(read)).await
    }
}

/// The regions that no policy denies, of each account in which some region was read.
fn allowed_regions(readings: &[Reading]) -> BTreeMap<String, BTreeSet<String>> {
    let read = readings.iter().filter(|reading| reading.state.is_ok());
    let mut allowed: BTreeMap<_, _> =
        read.map(|reading| (reading.state.target.account.clone(), BTreeSet::new())).collect();
    for reading in readings.iter().filter(|reading| !reading.is_denied_by_policy()) {
        let Target { account, region, .. } = &reading.state.target;
        if let Some(regions) = allowed.get_mut(account) {
            regions.extend(region.clone());
        }
    }
    allowed
}
