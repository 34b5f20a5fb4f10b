//! What a claim for subnets asks for, in its cloud's terms: one slot for each subnet.

use std::collections::BTreeMap;

use ipnet::{IpNet, Ipv4Net};
use subnetctl_core::{Rules, Tags, Zone, cidr, shell, tags};

use crate::inventory::{NetworkRow, Resource};
use crate::ledger::{Allocation, ClaimId, Entry, Key, Purpose, Ranges};
use crate::plan::allocate::{Bounds, Want, check_pool_allows};
use crate::plan::home::{Home, elsewhere};
use crate::plan::limits::check_owners;
use crate::plan::tagging::tags_unknown;
use crate::plan::{Attempt, Planner, Reason, invalid};
use crate::scope::{Claim, Mode, Pool, Size, Subnets};
use crate::support::text;

pub struct Request<'a> {
    pub claim: &'a Claim,
    pub subnets: &'a Subnets,
    pub home: Home<'a>,
    pub pool: Option<&'a Pool>,
    /// The reservation that its ranges are carved from, and that one's range.
    pub parent: Option<(ClaimId, IpNet)>,
    pub ipv4_bounds: Bounds,
    /// They are drawn from `ipv4_bounds` too, unless they are exact.
    pub secondary_ranges: BTreeMap<&'a String, Want>,
    /// `None` where none is wanted, the cloud assigns it, or the network is not built yet.
    pub ipv6_bounds: Option<Bounds>,
    pub tags: Tags,
    pub slots: Vec<Slot<'a>>,
    /// The claim's entries whose zone has left it.
    pub leaving: Vec<&'a Entry>,
}

pub struct Slot<'a> {
    pub key: Key,
    pub zone: Option<Zone>,
    pub name: String,
    pub want: Want,
    pub route_table: Option<&'a String>,
    /// The entry that the slot's own takes the place of.
    pub entry: Option<&'a Entry>,
    /// The same, unless it is for a network that is gone.
    pub held: Option<&'a Entry>,
}

impl Request<'_> {
    pub fn rules(&self) -> &'static Rules {
        self.home.provider.rules()
    }

    /// What the claim asks that these ranges cannot give. What they only lack can be added.
    pub fn unmet_by(&self, slot: &Slot<'_>, ranges: &Ranges) -> Option<String> {
        let cidr = ranges.cidr;
        let fits = match self.claim.size {
            Size::Hosts(_) => cidr.prefix_len() <= slot.want.length(),
            Size::PrefixLength(_) | Size::Cidrs(_) => slot.want.is_met_by(cidr),
        };
        if !fits {
            return Some(format!("has {cidr}, and the claim now asks for {}", slot.want));
        }
        if !self.ipv4_bounds.hold(cidr) {
            return Some(format!("has {cidr}, which is outside {}", self.ipv4_bounds));
        }
        self.secondary_ranges.iter().find_map(|(name, want)| {
            let range = ranges.secondary_ranges.get(*name).filter(|it| !want.is_met_by(**it))?;
            Some(format!("has {range} as its secondary range `{name}`, and not {want}"))
        })
    }

    pub fn allocation(&self, slot: &Slot<'_>, name: &str, ranges: Ranges) -> Allocation {
        let zone = slot.zone.as_ref().map(|zone| zone.name.clone());
        let parent = self.parent.as_ref().map(|(parent, _)| parent.name.clone());
        let purpose = match self.home.network_ref() {
            Some(network) => Purpose::Subnet { network, zone, subnet_id: None, parent },
            None => {
                let (location, parent) = (self.home.location(), parent.unwrap_or_default());
                Purpose::FutureSubnet { location, zone, parent }
            }
        };
        let is_reused = self.rules().global_networks && self.pool.is_some_and(|pool| pool.reused);
        let reused = is_reused || slot.held.is_some_and(|entry| entry.reused);
        let (key, pool) = (slot.key.clone(), self.subnets.pool.clone());
        Allocation { key, name: name.into(), ranges, purpose, pool, reused }
    }

    /// One for each range that the claim gives exactly.
    pub fn pinned(&self) -> Vec<Allocation> {
        let pin = |slot: &Slot<'_>, range| self.allocation(slot, &slot.name, Ranges::only(range));
        let mut pinned = Vec::new();
        for slot in self.slots.iter().take(1) {
            pinned.extend(self.claim.pins().map(|range| pin(slot, range)));
        }
        pinned
    }
}

impl<'a> Planner<'a> {
    pub(in crate::plan) fn request_subnets(
        &mut self,
        claim: &'a Claim,
        subnets: &'a Subnets,
    ) -> Attempt<Request<'a>> {
        let scope = self.inputs.scope;
        let home = self.home_of(claim, &subnets.network)?;
        let (cloud, rules) = (scope.cloud(home.provider), home.provider.rules());
        let mut tags = claim.labels.on(cloud).map_err(invalid)?;
        check_owners(claim.limits.as_deref(), cloud, &tags)?;
        // What is only reserved in a network of the scope's own needs no other mark on it.
        if let Some(network) = home.network
            && (home.parent.is_none() || subnets.mode == Mode::Create)
        {
            self.check_managed(network)?;
        }
        check_options(subnets, &home)?;
        tags.insert(rules.claim_key.into(), scope.marker(&claim.name));
        if subnets.mode == Mode::Create {
            tags.insert(rules.managed_by_key.into(), tags::MANAGED_BY.into());
        }
        let pool = scope.pool_of(claim);
        let mut secondary_ranges = BTreeMap::new();
        for (name, size) in &subnets.secondary_ranges {
            home.provider.check_subnet_name(name).map_err(invalid)?;
            let want = want_of(size, 0, rules)?;
            if let (Want::Length(length), Some((name, pool))) = (want, claim.pool().zip(pool)) {
                check_pool_allows(name, pool, length)?;
            }
            rules.check_prefix_length(want.length(), name).map_err(invalid)?;
            secondary_ranges.insert(name, want);
        }
        let mut request = Request {
            ipv4_bounds: ipv4_bounds(claim, subnets, &home, pool)?,
            ipv6_bounds: ipv6_bounds(claim, &home, pool)?,
            parent: home.parent.as_ref().map(|parent| (parent.key.claim_id(), parent.ranges.cidr)),
            claim,
            subnets,
            home,
            pool,
            secondary_ranges,
            tags,
            slots: Vec::new(),
            leaving: Vec::new(),
        };
        self.entries_of(claim).iter().try_for_each(|entry| self.check_stays(&request, entry))?;
        request.slots = self.slots(&request)?;
        self.give_entries_to_slots(&mut request)?;
        if request.parent.is_none() && rules.global_networks {
            request.parent = self.filled_reservation(&request);
        }
        Ok(request)
    }

    fn check_managed(&self, network: &NetworkRow) -> Attempt<()> {
        if network.ownership.managed.ok_or_else(|| tags_unknown(Resource::Network(network)))? {
            return Ok(());
        }
        let select = &self.inputs.scope.cloud(network.provider).select;
        Err(Reason::Unmanaged.because(format!(
            "{} does not have {}; add an [[imports]] entry for it and apply that first",
            network.id,
            text::join(select.iter().map(|(key, value)| format!("{key}={value}")))
        )))
    }

    /// A network that was built again under its old name is a fresh start.
    fn check_stays(&self, request: &Request<'_>, entry: &Entry) -> Attempt<()> {
        let home = &request.home;
        let Some(held_in) = entry.network() else {
            let stays = entry.is_subnet() && self.is_at_home(entry, home);
            return if stays { Ok(()) } else { Err(elsewhere(entry)) };
        };
        // A create that the cloud refused for its region is tried again in the corrected one.
        let on_range = |network| self.inputs.inventory.subnet_at(network, entry.ranges.cidr);
        let never_built = entry.mode == Mode::Create
            && entry.subnet_id().is_none()
            && home.network.and_then(on_range).is_none();
        let is_in_region = never_built || home.region.as_ref() == Some(&held_in.region);
        let stays = self.network_is_gone(entry) || (self.is_at_home(entry, home) && is_in_region);
        if entry.is_subnet() && stays { Ok(()) } else { Err(elsewhere(entry)) }
    }

    /// Where a network has no range, a claim that asks for nothing outside a reservation of its
    /// own scope is carved from that.
    fn filled_reservation(&self, request: &Request<'_>) -> Option<(ClaimId, IpNet)> {
        let slot = request.slots.first()?;
        if let Some(held) = slot.held {
            let parent = held.parent()?;
            let key = Key::new(&parent.scope, &parent.name, None);
            return Some((parent, self.inputs.ledger.get(&key)?.ranges.cidr));
        }
        let asked = match slot.want {
            _ if request.pool.is_some() => return None,
            Want::Exact(range) => Bounds::new([range]),
            Want::Length(_) => request.ipv4_bounds.clone(),
        };
        let names = self.reserved.containing(asked.first()?);
        let reservations = names.filter_map(|(_, name)| self.reservation_of(name).ok());
        let mut around = reservations.filter(|entry| asked.lie_in(entry.ranges.cidr));
        let filled = around.find(|entry| match entry.purpose {
            Purpose::Network { ref location } => {
                !entry.reused
                    && location.account.as_ref().is_none_or(|it| *it == request.home.account)
            }
            Purpose::Subnet { .. }
            | Purpose::FutureSubnet { .. }
            | Purpose::Extension { .. }
            | Purpose::FutureExtension { .. } => self.is_at_home(entry, &request.home),
        })?;
        Some((filled.key.claim_id(), filled.ranges.cidr))
    }
}

fn check_options(subnets: &Subnets, home: &Home<'_>) -> Attempt<()> {
    let rules = home.provider.rules();
    if let Some(option) = subnets.options().find(|option| !rules.claim_options.contains(option)) {
        return Err(invalid(format!("{} has no `{option}`; remove it", rules.title)));
    }
    if rules.global_networks && home.region.is_none() {
        return Err(invalid(format!("{} spans all regions; add `region`", home.label())));
    }
    // Where ids are paths, a bare name would fail only once the first write has been made.
    let references = [
        ("route_table", &subnets.route_table),
        ("network_security_group", &subnets.network_security_group),
    ];
    let has_paths = home.network.is_some_and(|network| network.id.starts_with('/'));
    let is_name = |id: &String| has_paths && !id.starts_with('/');
    match references.iter().find(|(_, id)| id.as_ref().is_some_and(is_name)) {
        Some((key, _)) => Err(invalid(format!(
            "`{key}` is a name; give the whole resource id, from /subscriptions/ on"
        ))),
        None => Ok(()),
    }
}

pub(super) fn want_of(size: &Size, at: usize, rules: &Rules) -> Attempt<Want> {
    match size {
        Size::PrefixLength(length) => Ok(Want::Length(*length)),
        Size::Cidrs(cidrs) => cidrs
            .get(at)
            .map(|range| Want::Exact(*range))
            .ok_or_else(|| invalid("give one range for each zone")),
        Size::Hosts(hosts) => rules.prefix_length_for(*hosts).map(Want::Length).ok_or_else(|| {
            invalid(format!("no subnet on {} holds {hosts} hosts; split the claim", rules.title))
        }),
    }
}

/// The ranges of one family. A limit that names none of that family does not bind it.
fn of_family(ranges: &[IpNet], ipv4: bool) -> Vec<IpNet> {
    ranges.iter().copied().filter(|range| cidr::is_ipv4(range) == ipv4).collect()
}

fn confine(blocks: Vec<IpNet>, ipv4: bool, claim: &Claim, pool: Option<&Pool>) -> Bounds {
    let bounds = Bounds::new(blocks).confined_to(&of_family(&claim.within, ipv4));
    bounds.confined_to(&pool.map(|pool| of_family(&pool.cidrs, ipv4)).unwrap_or_default())
}

fn ipv4_bounds(
    claim: &Claim,
    subnets: &Subnets,
    home: &Home<'_>,
    pool: Option<&Pool>,
) -> Attempt<Bounds> {
    let (place, is_global) = (home.label(), home.provider.rules().global_networks);
    if !claim.ipv6 && pool.is_some_and(|pool| !pool.cidrs.iter().any(cidr::is_ipv4)) {
        return Err(invalid("its pool has only IPv6 ranges; add `ipv6 = true`, or name another"));
    }
    let blocks = match (&home.parent, home.network) {
        (_, Some(network)) if is_global && !network.cidrs.is_empty() => {
            let id = &network.id;
            return Err(invalid(format!(
                "{id} is a legacy network, which has no subnets; use another"
            )));
        }
        (Some(parent), _) => of_family(&[parent.ranges.cidr], true),
        (None, Some(network)) if !is_global => of_family(&network.cidrs, true),
        (None, _) => {
            let is_exact = |size: &Size| matches!(size, Size::Cidrs(_));
            let mut limits = claim.within.iter().chain(pool.iter().flat_map(|pool| &pool.cidrs));
            let mut sizes = subnets.secondary_ranges.values().chain([&claim.size]);
            if !limits.any(cidr::is_ipv4) && !sizes.all(is_exact) {
                return Err(invalid(format!(
                    "{place} has no range of its own; add `within`, `pool` or `cidrs`"
                )));
            }
            return Ok(confine(vec![Ipv4Net::default().into()], true, claim, pool));
        }
    };
    if blocks.is_empty() {
        return Err(invalid(format!(
            "{place} has no IPv4 range, which a subnet needs; use another"
        )));
    }
    let bounds = confine(blocks.clone(), true, claim, pool);
    if bounds.is_empty() {
        return Err(invalid(format!(
            "{place} has {}, and `within` or the pool leaves nothing of that; correct it",
            Bounds::new(blocks)
        )));
    }
    Ok(bounds)
}

fn ipv6_bounds(claim: &Claim, home: &Home<'_>, pool: Option<&Pool>) -> Attempt<Option<Bounds>> {
    let (true, Some(network)) = (claim.ipv6, home.network) else { return Ok(None) };
    let id = &network.id;
    if network.provider.rules().global_networks {
        if network.assigns_ipv6 != Some(false) {
            return Ok(None);
        }
        let name = network.name.as_deref().unwrap_or(id);
        let update =
            ["gcloud", "compute", "networks", "update", name, "--project", &network.account];
        return Err(invalid(format!(
            "{id} has no internal IPv6 range; give it one with `{} --enable-ula-internal-ipv6`",
            shell::command(update)
        )));
    }
    let bounds = confine(of_family(&network.cidrs, false), false, claim, pool);
    if bounds.is_empty() {
        return Err(invalid(format!(
            "{id} has no IPv6 block for this claim; add one to it, or remove `ipv6`"
        )));
    }
    Ok(Some(bounds))
}
