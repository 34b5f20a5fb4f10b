//! A claim on a pool: the range of a network that Terraform will build, or a further range of one.

use std::collections::BTreeSet;

use ipnet::IpNet;
use subnetctl_core::{Provider, Tags, cidr};

use super::allocate::{Bounds, Search, Want, check_pool_allows};
use super::home::Home;
use super::limits::{check_owners, not_allowed};
use super::{Attempt, Booking, Draft, Inputs, Operation, Planner, Reason, immutable, invalid};
use crate::inventory::{NetworkRow, Resource};
use crate::ledger::{Allocation, ClaimId, Entry, Key, Location, Purpose, Ranges};
use crate::scope::{Claim, Mode, Pool, Size};
use crate::space::{Holder, Space};
use crate::support::text;

pub struct RangeRequest<'a> {
    claim: &'a Claim,
    key: Key,
    pool_name: &'a str,
    pool: &'a Pool,
    want: Want,
    bounds: Bounds,
    purpose: Purpose,
    /// The network that it extends.
    extended: Option<Home<'a>>,
    entry: Option<&'a Entry>,
}

impl RangeRequest<'_> {
    pub fn pinned(&self) -> Vec<Allocation> {
        self.claim.pins().map(|range| self.allocation(range)).collect()
    }

    fn allocation(&self, range: IpNet) -> Allocation {
        Allocation {
            key: self.key.clone(),
            name: self.claim.own_name().into(),
            ranges: Ranges::only(range),
            purpose: self.purpose.clone(),
            pool: Some(self.pool_name.into()),
            reused: self.entry.map_or(self.pool.reused, |entry| entry.reused),
        }
    }

    fn is_met_by(&self, range: IpNet) -> bool {
        let is_roomier =
            matches!(self.claim.size, Size::Hosts(_)) && range.prefix_len() < self.want.length();
        (self.want.is_met_by(range) || is_roomier) && self.bounds.hold(range)
    }
}

impl<'a> Planner<'a> {
    pub(super) fn request_range(
        &self,
        claim: &'a Claim,
        pool_name: &'a str,
    ) -> Attempt<RangeRequest<'a>> {
        let Inputs { scope, accounts, .. } = self.inputs;
        let missing = || Reason::NotFound.because(format!("there is no pool {pool_name}"));
        let pool = scope.pools.get(pool_name).ok_or_else(missing)?;
        let extended = claim.network().map(|name| self.home_of(claim, name)).transpose()?;
        let purpose = match &extended {
            Some(home) => match (&home.parent, home.network_ref()) {
                (None, Some(network)) => Purpose::Extension { network },
                _ => {
                    let parent =
                        home.parent.as_ref().map(|it| it.key.claim.clone()).unwrap_or_default();
                    // As the parent has it, so that nothing changes when the network appears.
                    let location = home.parent.as_ref().map(|it| it.location()).unwrap_or_default();
                    Purpose::FutureExtension { location, parent }
                }
            },
            None => {
                let account = self.inputs.inventory.account_of(claim);
                if let Some((limits, account)) = claim.limits.as_ref().zip(account) {
                    limits.allow_account(account).map_err(not_allowed)?;
                }
                let (account, region) = (account.map(str::to_owned), claim.region.clone());
                let provider =
                    account.as_ref().and_then(|id| accounts.get(id)).map(|it| it.provider);
                Purpose::Network { location: Location { provider, account, region } }
            }
        };
        let entry = self.entries_of(claim).first().copied();
        if let Some(entry) = entry {
            self.check_same_purpose(entry, extended.as_ref())?;
        }
        let (want, bounds) = size_and_bounds(claim, pool)?;
        let key = Key::new(scope.ledger_name(), &claim.name, None);
        Ok(RangeRequest { claim, key, pool_name, pool, want, bounds, purpose, extended, entry })
    }

    fn check_same_purpose(&self, entry: &Entry, extended: Option<&Home<'_>>) -> Attempt<()> {
        let is_same = match (&entry.purpose, extended) {
            (Purpose::Network { .. }, None) => true,
            (Purpose::Extension { .. } | Purpose::FutureExtension { .. }, Some(home)) => {
                self.is_at_home(entry, home) || self.network_is_gone(entry)
            }
            (Purpose::Subnet { .. } | Purpose::FutureSubnet { .. }, _)
            | (Purpose::Network { .. }, Some(_))
            | (Purpose::Extension { .. } | Purpose::FutureExtension { .. }, None) => false,
        };
        if is_same { Ok(()) } else { Err(super::home::elsewhere(entry)) }
    }

    pub(super) fn serve_range(
        &mut self,
        draft: &mut Draft,
        request: &RangeRequest<'a>,
    ) -> Attempt<()> {
        let RangeRequest { claim, entry, want, ref bounds, .. } = *request;
        let (range, built) = match entry.map(|entry| entry.ranges.cidr) {
            Some(held) if request.is_met_by(held) => (held, self.fulfilment(request, held)?),
            Some(held) => {
                let fault = format!("has {held}, and the claim now asks for {want} in {bounds}");
                return Err(immutable(&claim.name, &fault));
            }
            None => self.find_range(draft, request)?,
        };
        let after = self.entry_of(request, range)?;
        let inventory = self.inputs.inventory;
        if let (None, Some(account)) = (entry, inventory.account_of(claim))
            && !inventory.account_names.is_id(account)
        {
            let message = format!(
                "no account of the scope has the id or the name {account}, so it is recorded as it is written"
            );
            draft.warn(Reason::UnknownAccount, message);
        }
        self.check_no_rival(entry, &after)?;
        if let Some(Err(fault)) = after.provider().map(|cloud| check_size(cloud, range)) {
            draft.warn(Reason::UnusableSize, fault);
        }
        if entry != Some(&after) {
            let update = self.inputs.ledger.update(entry, after.clone());
            let resource_id = built.map(|resource| resource.id().into());
            let booking = Booking { update, dual_stack: false, resource_id };
            let is_new = entry.is_none() && built.is_none();
            draft.operations.push(if is_new {
                Operation::Reserve(booking)
            } else {
                Operation::Record(booking)
            });
        }
        self.reserved.insert(range, &claim.name);
        self.reservations.insert(&claim.name, Ok(after));
        Ok(())
    }

    /// A range for a claim that the ledger has no entry for, and what is built on it.
    fn find_range(
        &self,
        draft: &mut Draft,
        request: &RangeRequest<'a>,
    ) -> Attempt<(IpNet, Option<Resource<'a>>)> {
        let RangeRequest { claim, pool_name, pool, want, .. } = *request;
        check_pool_allows(pool_name, pool, want.length())?;
        self.require_everything_read(draft)?;
        let former = self.former_range(request);
        if former.is_none_or(|(_, built)| built.is_none()) {
            self.require_sources_read(true)?;
        }
        if let Some((range, built)) = former {
            if let Some((limits, built)) = claim.limits.as_deref().zip(built) {
                limits.allow_account(built.account()).map_err(not_allowed)?;
                let cloud = self.inputs.scope.cloud(built.provider());
                check_owners(Some(limits), cloud, built.tags().unwrap_or(&Tags::new()))?;
            }
            return Ok((range, built));
        }
        let bounds = match &request.extended {
            Some(home) => self.bounds_beside(draft, request, home)?,
            None => request.bounds.clone(),
        };
        let (space, place) = (self.space_for_range(request, None), format!("the pool {pool_name}"));
        let search =
            Search { space: &space, bounds: &bounds, place: &place, picked: &[], routes: &[] };
        let range = search.pick(want, |_| false)?;
        if let Some(unclaimed) = self.unclaimed_range(request, &space) {
            let message = format!(
                "its network has {unclaimed} already, which no claim holds; if that is this \
                 claim's, write `cidrs = [\"{unclaimed}\"]` in place of its size"
            );
            draft.warn(Reason::UnclaimedRange, message);
        }
        Ok((range, None))
    }

    /// A further range carries no marker, so this one may be the claim's from a ledger that is lost.
    fn unclaimed_range(&self, request: &RangeRequest<'a>, space: &Space<'a>) -> Option<IpNet> {
        let network = request.extended.as_ref()?.network?;
        let is_claim = |_, holder: Holder<'_>| {
            matches!(holder, Holder::Entry(_) | Holder::Quarantined(_) | Holder::Planned(_))
        };
        for (range, resource) in self.inputs.inventory.footprint(network) {
            let is_further = resource.cidrs().first() != Some(&range);
            if is_further && request.is_met_by(range) && space.obstacle(range, is_claim).is_none() {
                return Some(range);
            }
        }
        None
    }

    /// What a network has, and what other claims reserve for it. Its first range comes first.
    fn ranges_beside(&self, claim: &Claim, home: &Home<'a>) -> Vec<IpNet> {
        let mut ranges = home.network.map(|network| network.cidrs.clone()).unwrap_or_default();
        ranges.extend(home.parent.iter().map(|parent| parent.ranges.cidr));
        for other in self.inputs.scope.claims.values() {
            if other.subnets().is_none()
                && other.network() == claim.network()
                && let Ok(entry) = self.reservation_of(&other.name)
            {
                ranges.push(entry.ranges.cidr);
            }
        }
        ranges
    }

    /// What of the pool the cloud lets this network have beside its other ranges.
    fn bounds_beside(
        &self,
        draft: &mut Draft,
        request: &RangeRequest<'_>,
        home: &Home<'a>,
    ) -> Attempt<Bounds> {
        let (rules, place) = (home.provider.rules(), home.label());
        if let Some(network) = home.network.filter(|it| request.pool.reused && it.peers.is_none()) {
            return Err(Reason::TargetUnreadable.because(format!(
                "what {} is connected to could not be read; `subnetctl doctor` names the permission",
                network.id
            )));
        }
        if request.bounds.first().is_some_and(|bound| cidr::is_ipv4(&bound)) {
            rules.check_network_prefix_length(request.want.length()).map_err(invalid)?;
        }
        let ranges = self.ranges_beside(request.claim, home);
        let barred: Vec<_> =
            rules.barred_beside(&ranges).into_iter().chain(rules.barred_ranges()).collect();
        let bounds = request.bounds.without(&barred);
        let is_barred = match request.want {
            Want::Exact(range) => request.bounds.hold(range) && !bounds.hold(range),
            Want::Length(_) => bounds.is_empty(),
        };
        if is_barred {
            return Err(invalid(format!(
                "{} gives {place} no further range from {}; draw from a pool in the same block as \
                 its first range, or in 100.64.0.0/10",
                rules.title,
                text::some_of(barred.iter().filter(|it| request.bounds.overlap(**it)))
            )));
        }
        let count = BTreeSet::from_iter(ranges.into_iter().filter(cidr::is_ipv4)).len();
        if let Some(quota) = rules.usual_range_quota.filter(|quota| count >= *quota) {
            let message =
                format!("{place} has {count} IPv4 ranges; raise the quota if it is still {quota}");
            draft.warn(Reason::RangeQuota, message);
        }
        Ok(bounds)
    }

    /// `network` is what a claim for a new network has become.
    fn space_for_range(
        &self,
        request: &RangeRequest<'a>,
        network: Option<&'a NetworkRow>,
    ) -> Space<'a> {
        let (network, reserving) = match &request.extended {
            Some(home) => (home.network, home.parent.as_ref().map(|parent| parent.key.claim_id())),
            None => (network, Some(request.key.claim_id())),
        };
        let reused = request.entry.map_or(request.pool.reused, |entry| entry.reused);
        self.taken.for_network(request.pool_name, reused, network, reserving)
    }

    /// A range that is the claim's although the ledger has no entry: one in quarantine, or one that
    /// is built on and that `cidrs` or a marker points to.
    fn former_range(&self, request: &RangeRequest<'a>) -> Option<(IpNet, Option<Resource<'a>>)> {
        let RangeRequest { claim, want, .. } = *request;
        let released = self.released_by(claim, None).into_iter().map(|held| &held.entry);
        let released = released
            .filter(|entry| self.check_same_purpose(entry, request.extended.as_ref()).is_ok());
        let marked = self.taken.built().marked(request.key.claim_id());
        let of_networks = marked.into_iter().flat_map(|network| network.cidrs.iter().copied());
        let children = self.children.get(claim.name.as_str()).into_iter().flatten();
        let subnets =
            children.flat_map(|child| self.index.marked(&self.inputs.scope.marker(child)));
        let around_subnets = subnets.filter_map(|resource| {
            IpNet::new(resource.subnet()?.cidr()?.addr(), want.length()).ok().map(|it| it.trunc())
        });
        let built_on = claim.pins().chain(of_networks).chain(around_subnets);
        let candidates =
            released.map(|it| (it.ranges.cidr, false)).chain(built_on.map(|it| (it, true)));
        candidates.filter(|(range, _)| request.is_met_by(*range)).find_map(
            |(range, must_be_built)| {
                let built = self.fulfilment(request, range).ok()?;
                let is_own = match built {
                    None => !must_be_built,
                    // With no account to go by, anyone may have put it on the released range.
                    Some(Resource::Subnet(subnet)) if subnet.claim.is_none() => {
                        must_be_built || claim.account.is_some() || request.extended.is_some()
                    }
                    Some(_) => true,
                };
                is_own.then_some((range, built))
            },
        )
    }

    /// What was built on a claim's range. Anything else that lies on it blocks the claim.
    fn fulfilment(
        &self,
        request: &RangeRequest<'a>,
        range: IpNet,
    ) -> Attempt<Option<Resource<'a>>> {
        let allocation = request.allocation(range);
        let networks = match &request.extended {
            Some(home) => Vec::from_iter(home.network),
            None => self.taken.built().networks_of(&allocation),
        };
        let users = match &request.extended {
            Some(_) => networks.clone(),
            None => self.taken.built().users_of(&allocation),
        };
        let names = self.taken.built().names_of(request.key.claim_id());
        let is_own = |entry: &Entry| {
            let is_child = entry.parent().is_some_and(|parent| names.contains(&parent));
            is_child || (names.contains(&entry.key.claim_id()) && entry.ranges.cidr == range)
        };
        let account = allocation.location().account;
        let fulfils = |taken: IpNet, resource: Resource<'_>| {
            let is_its_network = users.iter().any(|it| it.id == resource.network_id());
            let Resource::Subnet(subnet) = resource else {
                return is_its_network && taken == range;
            };
            // A subnet that was carved from it stays when its own claim goes.
            let marker = subnet.claim.as_deref().and_then(ClaimId::of_marker);
            let was_carved = marker.is_some_and(|marker| marker.scope == request.key.scope)
                && account.as_ref().is_none_or(|account| *account == subnet.account);
            range.contains(&taken) && (is_its_network || was_carved)
        };
        let is_held = request.entry.is_some();
        let mut built = None;
        let is_obstacle = |taken, holder| match holder {
            Holder::Resource(resource) if fulfils(taken, resource) => {
                built.get_or_insert(resource);
                false
            }
            Holder::Resource(_) | Holder::Hub(_) => true,
            Holder::Entry(other) => {
                let is_replaced = request.entry.is_some_and(|entry| entry.key == other.key);
                !(is_replaced || (other.is_subnet() && (is_held || is_own(other))))
            }
            Holder::Quarantined(held) => !is_held && !is_own(&held.entry),
            // Without the ledger, it is what was built that shows the range to be the claim's.
            Holder::Outside(source, _) if built.is_some() && source.is_learned => false,
            Holder::Outside(source, _)
                if built.is_some() && taken == range && source.may_describe_own() =>
            {
                false
            }
            Holder::Outside(source, _) => !is_held || source.blocks_held(),
            Holder::Peer { id, .. } => !is_held && users.iter().all(|it| it.id != id),
            Holder::ReservedBy(_)
            | Holder::Unlisted
            | Holder::Barred(_)
            | Holder::Pool(_)
            | Holder::Planned(_) => !is_held,
        };
        let space = self.space_for_range(request, networks.first().copied());
        match space.obstacle(range, is_obstacle) {
            Some((taken, holder)) => Err(Reason::RangeTaken.because(format!(
                "{range} overlaps {taken} of {holder}; the range is kept since Terraform may have \
                 read it, so remove that, or release the claim"
            ))),
            None => Ok(built),
        }
    }

    fn entry_of(&self, request: &RangeRequest<'_>, range: IpNet) -> Attempt<Entry> {
        let (scope, claim) = (self.inputs.scope, request.claim);
        let allocation = request.allocation(range);
        // Without an account, the tags are spelled for the scope's first cloud.
        let cloud =
            scope.cloud(allocation.provider().or(scope.providers().next()).unwrap_or_default());
        let rules = cloud.provider.rules();
        let mut tags = claim.labels.on(cloud).map_err(invalid)?;
        // A network that `select` does not match could not be given subnets. An entry that was
        // made without these tags stays as Terraform has read it.
        for (key, value) in &cloud.select {
            if request.extended.is_none()
                && request.entry.is_none_or(|entry| entry.tags.contains_key(key))
                && rules.tag(&tags, key).is_none()
            {
                tags.insert(key.clone(), value.clone());
            }
        }
        check_owners(claim.limits.as_deref(), cloud, &tags)?;
        tags.insert(rules.claim_key.into(), scope.marker(&claim.name));
        // A reservation that was made without a name does not get one, or Terraform would rename
        // the network that it built.
        if let Some(key) = rules.name_key
            && request.extended.is_none()
            && request.entry.is_none_or(|entry| entry.tags.contains_key(key))
        {
            tags.entry(key.into()).or_insert_with(|| allocation.name.clone());
        }
        let owner = cloud.first_value(&tags, &cloud.tag_keys.owner).map(Into::into);
        Ok(Entry {
            allocation,
            mode: Mode::Allocate,
            expires: claim.expires,
            lease: claim.lease.clone(),
            owner,
            tags,
        })
    }
}

fn check_size(provider: Provider, range: IpNet) -> Result<(), String> {
    if cidr::is_ipv4(&range) {
        provider.rules().check_network_prefix_length(range.prefix_len())?;
    }
    Ok(())
}

/// The size that is wanted, and the pool's ranges of the family that this size implies.
fn size_and_bounds(claim: &Claim, pool: &Pool) -> Attempt<(Want, Bounds)> {
    let want = match &claim.size {
        Size::PrefixLength(length) => Some(Want::Length(*length)),
        Size::Cidrs(cidrs) => cidrs.first().copied().map(Want::Exact),
        Size::Hosts(hosts) => {
            (1..=30).rev().find(|length| (1u64 << (32 - length)) - 2 >= *hosts).map(Want::Length)
        }
    };
    let want =
        want.ok_or_else(|| invalid("no range holds that many hosts; use `prefix_length`"))?;
    let ipv4 = match want {
        Want::Exact(range) => cidr::is_ipv4(&range),
        Want::Length(length) => length <= 32 && !claim.ipv6 && pool.cidrs.iter().any(cidr::is_ipv4),
    };
    let bounds = Bounds::new(pool.cidrs.iter().copied()).confined_to(&claim.within).family(ipv4);
    if bounds.is_empty() || (!ipv4 && matches!(claim.size, Size::Hosts(_))) {
        let ranges = text::some_of(&pool.cidrs);
        return Err(invalid(format!(
            "the pool has {ranges}, which cannot give {want} here; check the size, `within` and \
             `ipv6`"
        )));
    }
    Ok((want, bounds))
}
