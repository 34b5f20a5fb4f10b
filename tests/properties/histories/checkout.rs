//! A scope file, and the edits that people make to one.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use fastrand::Rng;

use super::clouds::{AWS, AZURE, GOOGLE, Span};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const EXTERNALS: [&str; 5] =
    ["10.0.0.0/24", "10.0.5.0/25", "10.0.9.0/24", "10.0.12.0/23", "10.0.0.0/21"];
const WITHINS: [&str; 4] = ["10.0.8.0/21", "10.0.8.0/23", "10.0.8.0/24", "10.0.32.0/23"];
const ACCOUNTS: [&str; 3] = [AWS, GOOGLE, AZURE];
const REGIONS: [&str; 3] = ["eu-central-1", "europe-west3", "westeurope"];
/// By cloud, in the order of `ACCOUNTS`.
const NETWORKS: [&[&str]; 3] = [&["vpc-1", "vpc-2"], &["g1", "g2", "g3", "g4"], &["hub"]];

const FIXED: &str = r#"
quarantine = "2d"
ledger = "ledger.json"
[[aws.accounts]]
id = "111111111111"
regions = ["eu-central-1"]
writable = true
[[gcp.projects]]
id = "acme"
writable = true
[[azure.subscriptions]]
id = "5b3c2a10-0000-4000-8000-00000000a2e1"
writable = true
[pools.main]
cidrs = "10.0.8.0/21"
[pools.pods]
cidrs = "100.64.0.0/22"
reused = true
[leases.previews]
pool = "main"
prefix_length = 24
ttl = "2d"
quarantine = "1d"
[leases.slices]
network = "vpc-1"
zones = ["eu-central-1a"]
prefix_length = 25
ttl = "1d"
"#;

#[derive(Clone)]
pub struct Checkout {
    pub scope: &'static str,
    pub claims: BTreeMap<&'static str, Claim>,
    pub externals: Vec<&'static str>,
    /// The cloud that most of its claims are on.
    focus: usize,
    serial: u32,
}

#[derive(Clone, Default)]
pub struct Claim {
    /// Stays the same through renames, so that a subnet that changes hands shows.
    pub owner: String,
    pub previously: Option<&'static str>,
    pub within: Option<&'static str>,
    cloud: usize,
    network: Option<&'static str>,
    /// The claim that it is carved from, or that it extends.
    parent: Option<&'static str>,
    pool: Option<&'static str>,
    is_subnet: bool,
    allocates: bool,
    length: u8,
    /// Where its exact ranges start.
    pin: Option<Span>,
    zones: Vec<char>,
    ipv6: bool,
    secondary: bool,
    last_day: Option<i64>,
    revision: u8,
}

impl Checkout {
    pub fn new(scope: &'static str, focus: u8) -> Self {
        let (claims, externals) = Default::default();
        Self { scope, claims, externals, focus: usize::from(focus) % 3, serial: 0 }
    }

    pub fn edited(&self, rng: &mut Rng, today: i64) -> Self {
        let mut next = self.clone();
        let name = rng.choice(Vec::from_iter(self.claims.keys().copied()));
        let free = rng
            .choice(Vec::from_iter(NAMES.into_iter().filter(|it| !self.claims.contains_key(it))));
        let other =
            rng.choice(Vec::from_iter(self.claims.keys().copied().filter(|it| Some(*it) != name)));
        match (rng.u8(..20), name, free, other) {
            (0..8, _, Some(free), _) | (_, None, Some(free), _) => next.add(free, rng, today),
            (8 | 9, Some(name), ..) => next.remove(name),
            (10 | 11, Some(name), Some(free), _) => next.rename(&[(name, free)]),
            (12, Some(name), Some(free), Some(other)) if rng.bool() => {
                next.rename(&[(name, free), (other, name)])
            }
            (12, Some(name), _, Some(other)) => next.rename(&[(name, other), (other, name)]),
            (13, ..) => {
                let range = rng.choice(EXTERNALS).unwrap();
                match next.externals.iter().position(|it| *it == range) {
                    Some(at) => _ = next.externals.remove(at),
                    None => next.externals.push(range),
                }
            }
            (_, Some(name), ..) => next.claims.get_mut(name).unwrap().change(rng, today),
            _ => {}
        }
        next
    }

    fn add(&mut self, name: &'static str, rng: &mut Rng, today: i64) {
        self.serial += 1;
        let cloud = if rng.u8(..4) == 0 { rng.usize(..3) } else { self.focus };
        let mut claim =
            Claim { owner: format!("{}-{}", self.scope, self.serial), cloud, ..Claim::default() };
        let reservations = self.claims.iter().filter(|(_, claim)| !claim.is_subnet);
        let parent = rng.choice(Vec::from_iter(reservations));
        let network = rng.choice(NETWORKS[cloud]).copied();
        let any_pool = if rng.bool() { "main" } else { "pods" };
        match (rng.u8(..10), parent) {
            (0..4, Some((name, parent))) => {
                (claim.parent, claim.cloud, claim.is_subnet) = (Some(*name), parent.cloud, true);
            }
            (4, Some((name, parent))) => {
                (claim.parent, claim.cloud, claim.pool) =
                    (Some(*name), parent.cloud, Some(any_pool));
            }
            (0 | 1 | 5, _) => claim.pool = Some(if rng.u8(..6) == 0 { "pods" } else { "main" }),
            (6, _) => (claim.network, claim.pool) = (network, Some(any_pool)),
            _ => (claim.network, claim.is_subnet) = (network, true),
        }
        claim.length = if claim.is_subnet { rng.u8(24..28) } else { rng.u8(23..25) };
        claim.allocates = rng.bool();
        if claim.is_subnet && claim.cloud == 1 && claim.parent.is_none() {
            match rng.u8(..3) {
                0 => claim.pool = Some(any_pool),
                _ => claim.within = rng.choice(WITHINS),
            }
        }
        if rng.u8(..4) == 0 && claim.pool != Some("pods") && claim.within.is_none() {
            let area =
                match claim.network.filter(|_network| claim.is_subnet && claim.pool.is_none()) {
                    Some("vpc-1") => "10.0.0.0/23",
                    Some("vpc-2") => "10.0.16.0/23",
                    Some("hub") => "10.0.4.0/23",
                    _ => "10.0.8.0/22",
                };
            claim.pin = Some(Span::parse(area).any_part(claim.length, rng));
        }
        for _ in 0..rng.u8(..3) {
            claim.change(rng, today);
        }
        self.claims.insert(name, claim);
    }

    /// What is carved from it goes with it, or the file would not be valid.
    fn remove(&mut self, name: &'static str) {
        self.claims.remove(name);
        let children = self.claims.iter().filter(|(_, claim)| claim.parent == Some(name));
        for child in Vec::from_iter(children.map(|(child, _)| *child)) {
            self.remove(child);
        }
    }

    fn rename(&mut self, renames: &[(&'static str, &'static str)]) {
        let moved = renames.iter().map(|&(from, to)| {
            (to, Claim { previously: Some(from), ..self.claims.remove(from).unwrap() })
        });
        let moved = Vec::from_iter(moved);
        self.claims.extend(moved);
        for claim in self.claims.values_mut() {
            if let Some((_, to)) = renames.iter().find(|(from, _)| claim.parent == Some(from)) {
                claim.parent = Some(to);
            }
        }
    }

    pub fn text(&self) -> String {
        format!("name = '{}'{FIXED}{}", self.scope, self.claims_as_text().replace("; ", "\n"))
    }

    /// A line for each claim and external range.
    pub fn claims_as_text(&self) -> String {
        let mut text = format!("# {}\n", self.scope);
        for range in &self.externals {
            writeln!(text, "[[external]]; name = 'office'; cidrs = '{range}'").unwrap();
        }
        for (name, claim) in &self.claims {
            writeln!(text, "[claims.{name}]; {}", claim.keys().join("; ")).unwrap();
        }
        text
    }
}

impl Claim {
    pub fn creates(&self) -> bool {
        self.is_subnet && !self.allocates
    }

    fn change(&mut self, rng: &mut Rng, today: i64) {
        match rng.u8(..10) {
            0..3 if self.is_subnet && self.cloud == 0 => {
                let zone = rng.char('a'..='c');
                match self.zones.iter().position(|it| *it == zone) {
                    Some(at) => _ = self.zones.remove(at),
                    None => self.zones.insert(rng.usize(..=self.zones.len()), zone),
                }
            }
            0..2 if self.is_subnet && self.cloud == 1 => self.secondary = !self.secondary,
            3 if self.is_subnet && self.cloud != 1 => self.ipv6 = !self.ipv6,
            4 if self.pin.is_none() => self.length = (self.length + 1).min(27),
            5 => self.last_day = Some(today + rng.i64(-1..4)),
            6 => self.last_day = None,
            7 if rng.bool() => self.allocates = !self.allocates,
            8 => self.previously = None,
            _ => self.revision += 1,
        }
    }

    fn keys(&self) -> Vec<String> {
        let mut keys = vec![format!("owner = '{}'", self.owner)];
        let mut add =
            |key: &str, value: Option<String>| keys.extend(value.map(|it| format!("{key} = {it}")));
        let quoted = |text: &str| format!("'{text}'");
        let place = self.parent.map(|name| format!("'claims.{name}'")).or(self.network.map(quoted));
        let is_new_network = place.is_none();
        add(if self.is_subnet { "network" } else { "extends" }, place);
        add("pool", self.pool.map(quoted));
        add("within", self.within.map(quoted));
        add("account", is_new_network.then(|| quoted(ACCOUNTS[self.cloud])));
        let needs_region = is_new_network || (self.is_subnet && self.cloud == 1);
        add("region", needs_region.then(|| quoted(REGIONS[self.cloud])));
        match self.pin {
            Some(pin) => {
                let ranges =
                    (0..self.zones.len().max(1)).map(|at| pin.shifted(at as u128).to_string());
                add("cidrs", Some(format!("{:?}", Vec::from_iter(ranges))));
            }
            None => add("prefix_length", Some(self.length.to_string())),
        }
        let zones = Vec::from_iter(self.zones.iter().map(|zone| format!("eu-central-1{zone}")));
        add("zones", (!zones.is_empty()).then(|| format!("{zones:?}")));
        add("mode", (self.is_subnet && self.allocates).then(|| quoted("allocate")));
        add("ipv6", self.ipv6.then(|| "true".into()));
        add("secondary_ranges", self.secondary.then(|| "{ pods = 26 }".into()));
        add("previously", self.previously.map(quoted));
        add("expires", self.last_day.map(|day| super::product::date(day).to_string()));
        add("tags", (self.revision > 0).then(|| format!("{{ r{} = 'x' }}", self.revision)));
        keys
    }
}
