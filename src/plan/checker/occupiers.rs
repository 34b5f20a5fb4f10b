//! The checker's own statement of what is taken, in the ledger as the plan would leave it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use ipnet::IpNet;

use super::intervals::{Intervals, holds};
use crate::inventory::{Inventory, NetworkRow, Source, SubnetRow};
use crate::ledger::{Entry, Key, Purpose};
use crate::scope::Scope;
use crate::support::ranges::PRIVATE_BLOCKS;

#[derive(Clone, Copy)]
pub enum Occupier<'a> {
    Network(&'a NetworkRow),
    Subnet(&'a SubnetRow),
    /// Anything else that a cloud shows, by its id or in words.
    Other(&'a str),
    Outside(&'a Source),
    /// `is_new` if the plan puts it there.
    Entry {
        entry: &'a Entry,
        is_new: bool,
    },
    Released(&'a Entry),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List<'a> {
    Subnets(&'a str),
    Reserved(&'a str),
    Peers(&'a str),
    /// What a hub leads to outside the scope.
    Behind(&'a str),
    Company,
    /// `Company`'s networks and subnets.
    Built,
    /// What pools that are not reused have given.
    Unique,
    /// The entries for the network that this one reserves.
    Under(&'a Key),
    /// A network, what of it takes space of its own, and the entries for it.
    In(&'a str),
    Outside,
}

pub struct Occupiers<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    lists: HashMap<List<'a>, Intervals<Occupier<'a>>>,
    /// By a link's list, that of all that the link leads to. A hub can have thousands of spokes.
    united: RefCell<HashMap<List<'a>, Intervals<Occupier<'a>>>>,
    /// By scope and claim, under the name before the plan and under that after it.
    reservations: HashMap<(&'a str, &'a str), Occupier<'a>>,
    /// By network id, the reservation that is recorded as built there.
    built_as: HashMap<&'a str, &'a Key>,
    links: HashMap<&'a str, BTreeSet<&'a str>>,
    /// The ranges that the scope has before the plan, which a file or a route may describe.
    own: HashSet<IpNet>,
}

/// Whether an entry is on a cloud whose subnets take address space by themselves.
pub fn is_freestanding(entry: &Entry) -> bool {
    entry.provider().is_some_and(|cloud| !cloud.rules().networks_have_ranges)
}

fn is_from_pool(entry: &Entry) -> bool {
    !entry.is_subnet()
        || (is_freestanding(entry) && entry.pool.is_some() && entry.parent().is_none())
}

impl<'a> Occupier<'a> {
    pub fn entry(self) -> Option<&'a Entry> {
        match self {
            Self::Entry { entry, .. } | Self::Released(entry) => Some(entry),
            Self::Network(_) | Self::Subnet(_) | Self::Other(_) | Self::Outside(_) => None,
        }
    }
}

impl<'a> Occupiers<'a> {
    /// `renamed` are the entries that the plan takes out under their old names.
    pub fn new(
        scope: &'a Scope,
        inventory: &'a Inventory,
        ledger: Vec<Occupier<'a>>,
        renamed: impl Iterator<Item = (&'a str, &'a Entry)>,
    ) -> Self {
        let mut lists = HashMap::<_, Vec<_>>::new();
        // There can be a great many ranges, and in some lists only those on a new entry matter.
        let new = ledger.iter().filter(|it| matches!(it, Occupier::Entry { is_new: true, .. }));
        let new = new.filter_map(|it| it.entry()).flat_map(|entry| entry.ranges.iter());
        let new =
            Intervals::new(BTreeSet::from_iter(new).into_iter().map(|range| (range, ())).collect());
        let mut add = |list, ranges: &[IpNet], occupant| {
            lists.entry(list).or_default().extend(ranges.iter().map(|range| (*range, occupant)));
        };
        let mut links = HashMap::<_, BTreeSet<_>>::new();
        for network in inventory.all_networks() {
            let (id, reserved) =
                (&*network.id, network.reserved_ranges.as_deref().unwrap_or_default());
            for list in [List::Company, List::Built, List::In(id)] {
                add(list, &network.cidrs, Occupier::Network(network));
            }
            add(List::Company, reserved, Occupier::Other("a reserved range"));
            add(List::Reserved(id), reserved, Occupier::Other("a reserved range"));
            for subnet in inventory.subnets_of(network) {
                add(List::Subnets(id), &subnet.cidrs, Occupier::Subnet(subnet));
                if !network.provider.rules().networks_have_ranges {
                    for list in [List::Company, List::Built, List::In(id)] {
                        add(list, &subnet.cidrs, Occupier::Subnet(subnet));
                    }
                }
            }
            for (peer, ranges) in &network.peer_ranges {
                add(List::Peers(id), ranges, Occupier::Other(peer));
                if inventory.network(peer).is_none() {
                    add(List::Company, ranges, Occupier::Other(peer));
                }
            }
            for peer in network.peers.iter().flatten() {
                links.entry(id).or_default().insert(&**peer);
                links.entry(&**peer).or_default().insert(id);
            }
        }
        for (hub, spokes) in &inventory.hub_tables {
            for (spoke, ranges) in spokes {
                links.entry(&**hub).or_default().insert(&**spoke);
                links.entry(&**spoke).or_default().insert(&**hub);
                if inventory.network(spoke).is_none() {
                    let ranges = Vec::from_iter(ranges.iter().copied());
                    add(List::Company, &ranges, Occupier::Other(spoke));
                    add(List::Behind(hub), &ranges, Occupier::Other(spoke));
                }
            }
        }
        let mut wans = HashMap::new();
        for hub in &inventory.hubs {
            add(List::Company, &hub.cidrs, Occupier::Other(&hub.id));
            let (Some(wan), Some(name)) = (&hub.wan, &hub.name) else { continue };
            // Its spokes know it under another id, which has its name in it.
            for (id, ranges) in inventory.all_networks().flat_map(|it| &it.peer_ranges) {
                if id.contains(&name.to_lowercase())
                    && hub.cidrs.iter().any(|it| ranges.contains(it))
                {
                    let first: &str = wans.entry(wan).or_insert(id);
                    links.entry(first).or_default().insert(id);
                    links.entry(id).or_default().insert(first);
                }
            }
        }
        for hub in &inventory.hubs {
            if let Some(first) = hub.wan.as_ref().and_then(|wan| wans.get(wan)) {
                add(List::Behind(first), &hub.cidrs, Occupier::Other(&hub.id));
            }
        }
        for ranges in inventory.unlisted_ranges.values() {
            add(List::Company, ranges, Occupier::Other("an unlisted range"));
        }
        for source in &inventory.sources {
            for range in source.ranges.iter().filter(|range| new.meets(range.cidr)) {
                add(List::Outside, &[range.cidr], Occupier::Outside(source));
            }
        }
        let mut own = HashSet::new();
        if inventory.sources.iter().any(|source| source.is_learned || source.may_describe_own()) {
            own = inventory.own_ranges();
        }
        let (mut reservations, mut built_as) = (HashMap::new(), HashMap::new());
        for (occupant, entry) in ledger.iter().filter_map(|it| Some((*it, it.entry()?))) {
            let ranges = Vec::from_iter(entry.ranges.iter());
            if !matches!(occupant, Occupier::Entry { is_new: true, .. }) {
                own.extend(entry.ranges.iter());
            }
            built_as.extend(entry.built_as.as_deref().map(|id| (id, &entry.key)));
            if !entry.is_subnet() {
                reservations.insert((&*entry.key.scope, &*entry.key.claim), occupant);
            }
            if let Purpose::Subnet { network, .. } = &entry.purpose {
                add(List::Subnets(&network.id), &ranges, occupant);
            }
            if !entry.is_subnet() || is_freestanding(entry) {
                add(List::Company, &ranges, occupant);
                if is_from_pool(entry) && !entry.reused {
                    add(List::Unique, &ranges, occupant);
                }
            }
        }
        for (old, entry) in renamed {
            own.insert(entry.ranges.cidr);
            if !entry.is_subnet() {
                reservations
                    .insert((&*entry.key.scope, old), Occupier::Entry { entry, is_new: true });
            }
        }
        let lists = lists.into_iter().map(|(list, items)| (list, Intervals::new(items))).collect();
        let united = RefCell::default();
        let mut all = Self { scope, inventory, lists, united, reservations, built_as, links, own };
        let on_new = |it: &Occupier<'_>| {
            it.entry().is_some_and(|it| it.ranges.iter().any(|range| new.meets(range)))
        };
        all.file_by_network(ledger.into_iter().filter(on_new));
        all
    }

    /// Any number of entries can have one range, so each is looked for only where it belongs.
    fn file_by_network(&mut self, entries: impl Iterator<Item = Occupier<'a>>) {
        let mut lists = HashMap::<_, Vec<_>>::new();
        for (occupant, entry) in entries.filter_map(|it| Some((it, it.entry()?))) {
            let networks = self.networks_of(entry).into_iter().map(List::In);
            for list in networks.chain([List::Under(&self.root_of(entry).key)]) {
                lists.entry(list).or_default().extend(entry.ranges.iter().map(|it| (it, occupant)));
            }
        }
        for (list, mut items) in lists {
            items.extend(self.all_of(list));
            self.lists.insert(list, Intervals::new(items));
        }
    }

    fn all_of(&self, list: List<'a>) -> impl Iterator<Item = (IpNet, Occupier<'a>)> {
        self.lists.get(&list).into_iter().flat_map(Intervals::iter)
    }

    fn on(&self, list: List<'a>, range: IpNet) -> Vec<(IpNet, Occupier<'a>)> {
        self.lists.get(&list).map(|list| list.overlapping(range)).unwrap_or_default()
    }

    pub fn parent_of(&self, entry: &'a Entry) -> Option<&'a Entry> {
        self.reservation_named_by(entry)?.entry()
    }

    /// One in quarantine does not count.
    pub fn has_live_parent(&self, entry: &'a Entry) -> bool {
        matches!(self.reservation_named_by(entry), Some(Occupier::Entry { .. }))
    }

    fn reservation_named_by(&self, entry: &'a Entry) -> Option<Occupier<'a>> {
        let (Purpose::Subnet { parent: Some(name), .. }
        | Purpose::FutureSubnet { parent: name, .. }
        | Purpose::FutureExtension { parent: name, .. }) = &entry.purpose
        else {
            return None;
        };
        let parent = *self.reservations.get(&(&*entry.key.scope, &**name))?;
        // Only a network is extended, so anything else has merely taken a released one's name.
        let can_be =
            entry.is_subnet() || matches!(parent.entry()?.purpose, Purpose::Network { .. });
        if can_be { Some(parent) } else { None }
    }

    /// The reservation of the first range of the network that an entry is for.
    fn root_of(&self, entry: &'a Entry) -> &'a Entry {
        std::iter::successors(Some(entry), |it| self.parent_of(it)).take(3).last().unwrap_or(entry)
    }

    /// The IPv6 block around a range that is reserved for the network of a carved subnet.
    pub fn ipv6_block_of(&self, entry: &'a Entry, range: IpNet) -> Option<IpNet> {
        let root = self.root_of(self.parent_of(entry).filter(|_| range.addr().is_ipv6())?);
        self.on(List::Company, range).into_iter().find_map(|(block, other)| {
            let Occupier::Entry { entry: other, .. } = other else { return None };
            let is_for_it = self.root_of(other) == root
                || (root.network().is_some() && other.network_id() == root.network_id());
            (!other.is_subnet() && is_for_it && holds(block, range)).then_some(block)
        })
    }

    /// The ids of the networks that an entry is in, or has become.
    fn networks_of(&self, entry: &'a Entry) -> Vec<&'a str> {
        let root = if entry.network().is_some() { entry } else { self.root_of(entry) };
        if let Some(id) = root.network_id() {
            return vec![id];
        }
        let (range, account) = (root.ranges.cidr, root.location().account);
        let marker = root.key.claim_id().to_string();
        let is_it = |network: &NetworkRow| {
            // A marker can be from before a rename, which the ledger's record then shows.
            let is_anothers = self.built_as.get(&*network.id).is_some_and(|key| **key != root.key);
            let is_marked = network.marker() == Some(&marker) && !is_anothers;
            let is_in_account = account.as_ref().is_none_or(|it| *it == network.account);
            is_in_account && (is_marked || !(root.reused || network.cidrs.is_empty()))
        };
        let on_range = self.on(List::Built, range).into_iter().filter_map(|found| match found {
            (taken, Occupier::Network(network)) if taken == range => Some(network),
            (_, Occupier::Subnet(subnet)) => self.inventory.network(&subnet.network_id),
            _ => None,
        });
        on_range.filter(|it| is_it(it)).map(|network| &*network.id).collect()
    }

    fn links(&self, id: &'a str) -> impl Iterator<Item = &'a str> {
        self.links.get(id).into_iter().flatten().copied()
    }

    /// What is on a range in the lists of a network, of its peers, and of all that its hubs lead to.
    /// Where peers share one address space, their peers count too.
    fn around(
        &self,
        id: &'a str,
        list: fn(&'a str) -> List<'a>,
        range: IpNet,
    ) -> Vec<(IpNet, Occupier<'a>)> {
        let mut found =
            Vec::from_iter(self.links(id).chain([id]).flat_map(|it| self.on(list(it), range)));
        let Some(rules) = self.inventory.network(id).map(|it| it.provider.rules()) else {
            return found;
        };
        for first in self.links(id).filter(|it| rules.peers_share_space || rules.is_transit_hub(it))
        {
            let unite = || {
                let (mut ids, mut next) = (BTreeSet::new(), vec![first]);
                while let Some(link) = next.pop() {
                    let leads_on =
                        |it: &&str| rules.is_transit_hub(link) && rules.is_transit_hub(it);
                    next.extend(self.links(link).filter(|it| ids.insert(*it)).filter(leads_on));
                }
                Intervals::new(ids.into_iter().flat_map(|it| self.all_of(list(it))).collect())
            };
            found.extend(
                self.united
                    .borrow_mut()
                    .entry(list(first))
                    .or_insert_with(unite)
                    .overlapping(range),
            );
        }
        found
    }

    /// All that a new range of this entry may not overlap, and does.
    pub fn obstacles(&self, entry: &'a Entry, range: IpNet) -> Vec<(IpNet, Occupier<'a>)> {
        let networks = self.networks_of(entry);
        let parent = self.parent_of(entry);
        let is_carved = entry.is_subnet() && parent.is_some_and(|it| holds(it.ranges.cidr, range));
        let (mut found, root) = (Vec::new(), self.root_of(entry));
        let mut relatives = self.on(List::Under(&root.key), range);
        relatives.retain(|(_, other)| other.entry().is_some_and(|it| self.root_of(it) == root));
        if entry.is_subnet() {
            found = self.in_networks(entry, range);
            let siblings = relatives.iter().copied().filter(|_| parent.is_some());
            let near = siblings.chain(networks.iter().flat_map(|id| self.on(List::In(id), range)));
            found.extend(near.filter(|(_, other)| {
                other.entry().is_some_and(|other| other.is_subnet() && other.parent().is_some())
            }));
        }
        if is_from_pool(entry) && !entry.reused {
            found.extend(self.on(List::Company, range));
        } else if is_from_pool(entry) || (is_freestanding(entry) && !is_carved) {
            found.extend(self.on(List::Unique, range));
            let near = networks.iter().flat_map(|id| self.around(id, List::In, range));
            // A subnet has met its neighbours' above, and any number of others can share its range.
            found.extend(near.chain(relatives).filter(|(_, other)| match (other, other.entry()) {
                (_, Some(other)) if other.is_subnet() => {
                    let is_drawn = is_from_pool(other) || other.parent().is_some();
                    is_freestanding(other) && (is_drawn || !entry.is_subnet())
                }
                (Occupier::Subnet(_), _) => !entry.is_subnet(),
                _ => true,
            }));
            // What is connected and outside the scope shows only in its hub's or peer's list.
            let is_outside = |id: &str| self.inventory.network(id).is_none();
            for id in &networks {
                let seen = self
                    .around(id, List::Behind, range)
                    .into_iter()
                    .chain(self.on(List::Peers(id), range));
                found.extend(
                    seen.filter(|(_, it)| matches!(it, Occupier::Other(id) if is_outside(id))),
                );
            }
        }
        let outside = self.on(List::Outside, range).into_iter();
        found.extend(outside.filter(|&(taken, it)| self.stops(entry, range, taken, it)));
        found
    }

    /// A file that was not read could list any range. An account that was not read, or its routes,
    /// stop what comes from a pool unless something stands in for that account or for a gateway.
    pub fn is_in_the_dark(&self, entry: &Entry) -> bool {
        let (inventory, externals) = (self.inventory, &self.scope.externals);
        let lacks =
            |account: &String| externals.iter().all(|it| it.account.as_ref() != Some(account));
        let hides_ranges = || {
            let unread = inventory.all_targets().filter(|it| !it.is_ok()).map(|it| &it.target);
            let mut routes = inventory.unread_routes.keys();
            !inventory.unpublished.is_empty()
                || unread.chain(&inventory.unlisted_hubs).any(|target| lacks(&target.account))
                || (externals.iter().all(|it| it.gateway.is_none())
                    && routes.any(|it| lacks(&it.account)))
        };
        inventory.sources.iter().any(|it| it.failure.is_some())
            || (is_from_pool(entry) && hides_ranges())
    }

    /// What overlaps a range among the subnets that share one address space with this entry.
    pub fn in_networks(&self, entry: &'a Entry, range: IpNet) -> Vec<(IpNet, Occupier<'a>)> {
        let mut found = Vec::new();
        for id in self.networks_of(entry) {
            found.extend(self.on(List::Reserved(id), range));
            if !is_freestanding(entry) {
                found.extend(self.on(List::Subnets(id), range));
                continue;
            }
            found.extend(self.around(id, List::Subnets, range));
            let lists =
                self.links(id).chain([id]).flat_map(|it| [List::Peers(it), List::Behind(it)]);
            let seen = lists.flat_map(|list| self.on(list, range));
            found
                .extend(seen.filter(|(_, peer)| !matches!(peer, Occupier::Other(it) if *it == id)));
        }
        found
    }

    /// The id of something in a cloud that lies on an entry's ranges.
    pub fn built_on(&self, entry: &'a Entry) -> Option<&'a str> {
        let networks = self.networks_of(entry);
        let lists = match entry.is_subnet() {
            true => networks.iter().copied().map(List::Subnets).collect(),
            false => vec![List::Company],
        };
        let counts = |id: &str| !entry.reused || networks.contains(&id);
        let mut found = entry
            .ranges
            .iter()
            .flat_map(|range| lists.iter().flat_map(move |it| self.on(*it, range)));
        found.find_map(|(_, occupant)| match occupant {
            Occupier::Network(network) if counts(&network.id) => Some(&*network.id),
            Occupier::Subnet(subnet) if counts(&subnet.network_id) => Some(&*subnet.id),
            _ => None,
        })
    }

    /// An outside range stops a subnet unless it is its own account's, or covers all of the block
    /// that the subnet was sought in. It stops what comes from a pool unless it is learned and
    /// covers a block of that pool.
    fn stops(&self, entry: &'a Entry, range: IpNet, taken: IpNet, outside: Occupier<'_>) -> bool {
        let Occupier::Outside(source) = outside else { return false };
        let could_be_reused = entry.reused && !source.mirrors_clouds;
        if source.may_describe_own() && self.own.contains(&taken) && !could_be_reused {
            return false;
        }
        let covers_any = |blocks: &[IpNet]| blocks.iter().any(|block| holds(taken, *block));
        if source.is_learned && covers_any(&PRIVATE_BLOCKS) {
            return false;
        }
        let network = entry.network_id().and_then(|id| self.inventory.network(id));
        // Another cloud's route to subnets of this very network is no other place.
        if let Some(network) = network
            && is_freestanding(entry)
            && source.is_learned
            && source.target.as_ref().is_some_and(|at| at.provider != network.provider)
            && self
                .on(List::Subnets(&network.id), taken)
                .iter()
                .any(|(range, it)| matches!(it, Occupier::Subnet(_)) && holds(taken, *range))
        {
            return false;
        }
        if is_from_pool(entry) {
            let pool = entry.pool.as_ref().and_then(|name| self.scope.pools.get(name));
            return !(source.is_learned && pool.is_some_and(|pool| covers_any(&pool.cidrs)));
        }
        if source.lists_pools && is_freestanding(entry) && entry.parent().is_none() {
            return true;
        }
        let mut blocks = network.map(|network| network.cidrs.clone()).unwrap_or_default();
        blocks.extend(self.parent_of(entry).map(|parent| parent.ranges.cidr));
        blocks.extend(self.ipv6_block_of(entry, range));
        if let Some(claim) = self.scope.claims.get(&entry.key.claim)
            && is_freestanding(entry)
        {
            blocks.extend(&claim.within);
        }
        let is_summary =
            |block: &IpNet| holds(taken, *block) && (holds(*block, range) || holds(range, *block));
        let is_own =
            source.stands_in_for.is_some() && source.stands_in_for == entry.location().account;
        !(is_own || taken.prefix_len() == 0 || blocks.iter().any(is_summary))
    }
}
