//! The edits that people make to a scope file.

use std::collections::BTreeSet;

use super::checkout::{BLOCK, Checkout, Claim, Cloud, Feature, TEAMS_POOL};
use super::dice::Dice;
use super::estate::Estate;
use super::span::Span;

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const EXTERNALS: [&str; 5] =
    ["10.2.0.0/24", "10.2.5.0/25", "10.2.9.0/24", "10.2.12.0/23", "10.2.0.0/21"];
const WITHINS: [&str; 4] = ["10.2.8.0/21", "10.2.8.0/23", "10.2.8.0/24", "10.2.32.0/23"];
const FEATURES: [Feature; 8] = [
    Feature::LacksLab,
    Feature::ReadsFile,
    Feature::ReadsFile,
    Feature::AsksIpam,
    Feature::StandIns,
    Feature::SmallMain,
    Feature::SecondBlock,
    Feature::UniquePods,
];

/// Someone at a keyboard on one day.
pub struct Editor<'a> {
    pub rng: &'a mut Dice,
    pub estate: &'a Estate,
    pub today: i64,
    /// Most claims are on this cloud. A history that keeps to a few networks has more collisions.
    pub focus: Cloud,
    /// For the next claim.
    pub owner: String,
}

fn toggle<T: Ord>(set: &mut BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}

impl Editor<'_> {
    pub fn edit(&mut self, checkout: &Checkout) -> Checkout {
        let (mut next, rng) = (checkout.clone(), &mut *self.rng);
        let (used, free): (Vec<_>, Vec<_>) =
            NAMES.into_iter().partition(|name| checkout.claims.contains_key(*name));
        let (name, free) = (rng.choice(used.iter().copied()), rng.choice(free));
        let other = rng.choice(used).filter(|other| Some(*other) != name);
        match (rng.roll(28), name, free, other) {
            (13, ..) => toggle(&mut next.externals, Span::parse(rng.choice(EXTERNALS).unwrap())),
            (14 | 15, ..) => toggle(&mut next.features, rng.choice(FEATURES).unwrap()),
            (0..8, _, Some(free), _) | (_, None, Some(free), _) => {
                next.claims.insert(free.into(), self.new_claim(checkout));
            }
            (8 | 9, Some(name), ..) => next.remove(name),
            (10 | 11, Some(name), Some(free), _) => next.rename(&[(name, free)], rng.bool()),
            (12, Some(name), Some(free), Some(other)) if rng.bool() => {
                next.rename(&[(name, free), (other, name)], false);
            }
            (12, Some(name), _, Some(other)) => next.rename(&[(name, other), (other, name)], false),
            (22.., Some(name), ..) if !checkout.claims[name].is_subnet => {
                self.edit_part(&mut next, name)
            }
            (_, Some(name), ..) => self.change(next.claims.get_mut(name).unwrap()),
            _ => {}
        }
        if next.is_team() {
            next.features.clear();
        }
        next.pass_on_to_parts();
        if next.has(Feature::LacksLab) {
            let in_lab = next.claims.iter().filter(|(_, claim)| claim.cloud == Cloud::Lab);
            for name in Vec::from_iter(in_lab.map(|(name, _)| name.clone())) {
                next.remove(&name);
            }
        }
        if next.has_room_for_parts() { next } else { checkout.clone() }
    }

    /// Adds, changes or removes one of a claim's `subnets`, or its `ipv6_pool`.
    fn edit_part(&mut self, checkout: &mut Checkout, name: &str) {
        let (whole, key) = (&checkout.claims[name], self.rng.choice(["x", "y", BLOCK.0]).unwrap());
        let is_block = key == BLOCK.0;
        let can_have_block =
            whole.cloud != Cloud::Google && whole.parent.is_none() && whole.network.is_none();
        let mut part = Claim {
            owner: if is_block { &whole.owner } else { &self.owner }.clone(),
            cloud: whole.cloud,
            parent: Some(name.into()),
            part: Some(key.into()),
            ..Claim::default()
        };
        let (name, scope) = (format!("{name}-{key}"), if checkout.is_team() { "one/" } else { "" });
        match checkout.claims.remove(&name) {
            Some(_) if is_block || self.rng.u8(..4) == 0 => return,
            Some(earlier) => part = earlier,
            None if is_block && !can_have_block => return,
            None if is_block => {
                (part.pool, part.length) = (Some(format!("{scope}{}", BLOCK.1)), 62)
            }
            None => {
                (part.is_subnet, part.allocates, part.length) = (true, self.rng.u8(..4) > 0, 27);
                part.ipv6 = can_have_block && self.rng.bool();
            }
        }
        if !is_block {
            self.change(&mut part);
        }
        checkout.claims.insert(name, part);
    }

    fn new_claim(&mut self, checkout: &Checkout) -> Claim {
        let rng = &mut *self.rng;
        let cloud = if rng.u8(..4) == 0 { rng.choice(Cloud::ALL).unwrap() } else { self.focus };
        let mut claim = Claim { owner: self.owner.clone(), cloud, ..Claim::default() };
        if checkout.is_team() {
            (claim.pool, claim.length) = (Some(TEAMS_POOL.into()), rng.u8(23..25));
            let pin = Span::parse("10.2.8.0/22").any_part(claim.length, rng);
            return Claim { pin: (rng.u8(..4) == 0).then_some(pin), ..claim };
        }
        let reservations =
            checkout.claims.iter().filter(|(_, it)| !it.is_subnet && it.part.is_none());
        let parent = rng.choice(Vec::from_iter(reservations));
        let networks = self.estate.networks.iter().filter(|it| it.account == cloud.account());
        let network = rng.choice(Vec::from_iter(networks)).unwrap();
        let any_pool = Some(if rng.bool() { "main" } else { "pods" }.into());
        match (rng.roll(10), parent) {
            (kind @ 0..5, Some((name, parent))) => {
                (claim.parent, claim.cloud) = (Some(name.clone()), parent.cloud);
                claim.is_subnet = kind < 4 || parent.network.is_some() || parent.parent.is_some();
                claim.pool = any_pool.clone().filter(|_| !claim.is_subnet);
            }
            (0 | 1 | 5, _) => {
                claim.pool = Some(if rng.u8(..6) == 0 { "pods" } else { "main" }.into())
            }
            (4 | 6, _) => {
                (claim.network, claim.pool) = (Some(network.name.clone()), any_pool.clone())
            }
            _ => (claim.network, claim.is_subnet) = (Some(network.name.clone()), true),
        }
        claim.length = if claim.is_subnet { rng.u8(24..28) } else { rng.u8(23..25) };
        claim.allocates = rng.bool();
        if claim.is_subnet && claim.cloud == Cloud::Google && claim.parent.is_none() {
            match rng.u8(..3) {
                0 => claim.pool = any_pool,
                _ => claim.within = rng.choice(WITHINS).map(Span::parse),
            }
        }
        if rng.u8(..4) == 0 && claim.pool.as_deref() != Some("pods") && claim.within.is_none() {
            let is_in_network = claim.is_subnet && claim.network.is_some();
            let own = network.ranges.first().copied().filter(|_| is_in_network);
            claim.pin = Some(own.unwrap_or(Span::parse("10.2.8.0/22")).any_part(claim.length, rng));
        }
        for _ in 0..rng.u8(..3) {
            self.change(&mut claim);
        }
        claim
    }

    fn change(&mut self, claim: &mut Claim) {
        let rng = &mut *self.rng;
        let has_zones = claim.is_subnet && [Cloud::Aws, Cloud::Lab].contains(&claim.cloud);
        let is_on_google = claim.cloud == Cloud::Google;
        match rng.roll(12) {
            0..3 if has_zones => {
                let zone = rng.char('a'..='c');
                match claim.zones.find(zone) {
                    Some(at) => _ = claim.zones.remove(at),
                    None => claim.zones.insert(rng.usize(..=claim.zones.len()), zone),
                }
            }
            0..2 if claim.is_subnet && is_on_google => claim.secondary = !claim.secondary,
            3 if claim.is_subnet && !is_on_google => claim.ipv6 = !claim.ipv6,
            4 if claim.pin.is_none() => claim.length = (claim.length + 1).min(27),
            5 | 6 => claim.last_day = Some(self.today + rng.i64(-1..4)),
            7 => claim.last_day = None,
            8 => claim.allocates = !claim.allocates,
            9 => claim.previously.clear(),
            10 if has_zones && claim.network.is_some() && claim.cloud == Cloud::Aws => {
                claim.network = rng.choice(["prod", "edge"]).map(Into::into);
                claim.zones = rng.char('a'..='c').into();
            }
            _ => claim.revision += 1,
        }
    }
}

impl Checkout {
    /// What is carved from it goes with it, or the file would not be valid.
    pub fn remove(&mut self, name: &str) {
        self.claims.remove(name);
        let children =
            self.claims.iter().filter(|(_, claim)| claim.parent.as_deref() == Some(name));
        for child in Vec::from_iter(children.map(|(child, _)| child.clone())) {
            self.remove(&child);
        }
    }

    /// Otherwise the file is not valid.
    fn has_room_for_parts(&self) -> bool {
        let size = |length: u8| 1_usize << (32 - length);
        let needs = |it: &Claim| {
            (size(it.length) + usize::from(it.secondary) * size(26)) * it.zones.len().max(1)
        };
        self.claims.iter().filter(|(_, it)| it.part.is_none()).all(|(name, whole)| {
            let parts = self.claims.values().filter(|it| it.part.is_some() && it.is_subnet);
            parts.filter(|it| it.parent.as_ref() == Some(name)).map(needs).sum::<usize>()
                <= size(whole.length)
        })
    }

    /// A part has the names and the last day of the claim that it is written in.
    fn pass_on_to_parts(&mut self) {
        for (_, mut part) in Vec::from_iter(self.claims.extract_if(.., |_, it| it.part.is_some())) {
            let (name, key) = part.parent.clone().zip(part.part.clone()).unwrap();
            let whole = &self.claims[&name];
            part.previously = whole.previously.iter().map(|it| format!("{it}-{key}")).collect();
            part.last_day = whole.last_day;
            self.claims.insert(format!("{name}-{key}"), part);
        }
    }

    fn rename(&mut self, renames: &[(&str, &str)], keeps_list: bool) {
        let moved = renames.iter().map(|&(from, to)| {
            let mut claim = self.claims.remove(from).unwrap();
            claim.previously.retain(|name| keeps_list && name != to);
            claim.previously.push(from.into());
            (to.to_owned(), claim)
        });
        let moved = Vec::from_iter(moved);
        self.claims.extend(moved);
        for parent in self.claims.values_mut().filter_map(|claim| claim.parent.as_mut()) {
            if let Some((_, to)) = renames.iter().find(|(from, _)| parent == from) {
                *parent = (*to).into();
            }
        }
    }
}
