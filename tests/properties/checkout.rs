//! A scope file.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::estate::{AWS, AZURE, GOOGLE, LAB};
use super::listing::region_of;
use super::span::Span;

/// In days, as the scope file below has them.
pub const QUARANTINE: i64 = 2;
/// By name: how long a lease lasts, and its quarantine.
pub const TERMS: [(&str, i64, i64); 3] =
    [("previews", 2, 1), ("stacks", 1, QUARANTINE), ("slices", 1, QUARANTINE)];
/// The key of the claim that `ipv6_pool` stands for, and the pool that it draws from.
pub const BLOCK: (&str, &str) = ("ipv6", "six");

const FIXED: &str = r#"
quarantine = "2d"
ledger = "ledger.json"
"#;

const ACCOUNTS: &str = r#"[[aws.accounts]]
id = "111111111111"
regions = ["eu-central-1"]
writable = true
[[gcp.projects]]
id = "acme"
writable = true
[[azure.subscriptions]]
id = "5b3c2a10-0000-4000-8000-00000000a2e1"
writable = true
[leases.previews]
pool = "main"
prefix_length = 24
ttl = "2d"
quarantine = "1d"
[leases.slices]
network = "prod"
zones = ["eu-central-1a"]
prefix_length = 25
ttl = "1d"
"#;

/// The scope that reads no account, and draws from the pool that the scope `one` has published.
pub const TEAM: &str = "team";
pub const TEAMS_POOL: &str = "one/main";

pub fn date(day: i64) -> Date {
    Date::constant(2027, 1, 2) + day.days()
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkout {
    pub scope: String,
    pub claims: BTreeMap<String, Claim>,
    pub externals: BTreeSet<Span>,
    pub features: BTreeSet<Feature>,
}

/// How a scope file can differ from the plainest, apart from its claims.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Feature {
    LacksLab,
    ReadsFile,
    AsksIpam,
    /// `[[external]]` entries say that each transit gateway leads nowhere.
    StandIns,
    SmallMain,
    SecondBlock,
    /// The pool `pods` is not reused.
    UniquePods,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Cloud {
    #[default]
    Aws,
    Lab,
    Google,
    Azure,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// Stays the same through renames, so that a subnet that changes hands shows.
    pub owner: String,
    pub previously: Vec<String>,
    /// Its key in its parent's `subnets`, if that is how it is written.
    pub part: Option<String>,
    pub cloud: Cloud,
    pub network: Option<String>,
    /// The claim that it is carved from, or that it extends.
    pub parent: Option<String>,
    pub pool: Option<String>,
    pub within: Option<Span>,
    pub is_subnet: bool,
    pub allocates: bool,
    pub length: u8,
    /// Where its exact ranges start.
    pub pin: Option<Span>,
    /// A letter for each.
    pub zones: String,
    pub ipv6: bool,
    pub secondary: bool,
    pub last_day: Option<i64>,
    pub revision: u8,
}

impl Checkout {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn is_team(&self) -> bool {
        self.scope.starts_with(TEAM)
    }

    pub fn reads(&self, account: &str) -> bool {
        !self.is_team() && (account != LAB || !self.has(Feature::LacksLab))
    }

    pub fn pool(&self, name: &str) -> Vec<Span> {
        let mut blocks = vec![match name {
            "pods" => "100.64.0.0/22",
            "six" | "one/six" => "fd00:6::/59",
            _ if self.has(Feature::SmallMain) => "10.2.8.0/22",
            _ => "10.2.8.0/21",
        }];
        let has_second = name == TEAMS_POOL || (name == "main" && self.has(Feature::SecondBlock));
        blocks.extend(has_second.then_some("10.2.32.0/22"));
        blocks.into_iter().map(Span::parse).collect()
    }

    pub fn reuses(&self, pool: Option<&str>) -> bool {
        pool == Some("pods") && !self.has(Feature::UniquePods)
    }

    pub fn text(&self) -> String {
        let mut text = format!("name = '{}'{FIXED}", self.scope);
        let mut add = |table: String| writeln!(text, "{}", table.replace("; ", "\n")).unwrap();
        add(match self.is_team() {
            true => format!(
                "[leases.previews]; pool = '{TEAMS_POOL}'; prefix_length = 24; ttl = '2d'; quarantine = '1d'"
            ),
            false => ACCOUNTS.into(),
        });
        let scope = if self.is_team() { "one/" } else { "" };
        add(format!(
            "[leases.stacks]; pool = '{scope}main'; ipv6_pool = '{scope}six'; ipv6_prefix_length = 62; \
             account = '{AWS}'; region = 'eu-central-1'; prefix_length = 24; ttl = '1d'; \
             zones = ['eu-central-1a', 'eu-central-1b']; subnets = {{ x = 26 }}"
        ));
        if self.reads(LAB) {
            add(format!(
                "[[aws.accounts]]; id = '{LAB}'; regions = 'eu-central-1'; writable = true"
            ));
        }
        for name in ["main", "pods", BLOCK.1].into_iter().filter(|_| !self.is_team()) {
            let (cidrs, reused) = (list(self.pool(name)), self.reuses(Some(name)));
            add(format!("[pools.{name}]; cidrs = {cidrs}; reused = {reused}"));
        }
        for range in &self.externals {
            add(format!("[[external]]; name = 'office'; cidrs = '{range:?}'"));
        }
        if self.has(Feature::ReadsFile) {
            add("[[external]]; name = 'dc'; file = 'dc.txt'; connected = true".into());
        }
        if self.has(Feature::AsksIpam) {
            add(format!(
                "[[external]]; name = 'ipam'; source = 'aws-ipam'; account = '{AWS}'; region = 'eu-west-1'"
            ));
        }
        for gateway in ["tgw-1", "tgw-2"].into_iter().filter(|_| self.has(Feature::StandIns)) {
            add(format!("[[external]]; name = 'for {gateway}'; gateway = '{gateway}'; cidrs = []"));
        }
        for (name, claim) in &self.claims {
            let mut keys = claim.keys();
            if let Some(block) = self.claims.get(&format!("{name}-{}", BLOCK.0)) {
                let (pool, length) = (block.pool.as_ref().unwrap(), block.length);
                keys.push(format!("ipv6_pool = '{pool}'; ipv6_prefix_length = {length}"));
            }
            match claim.parent.as_ref().zip(claim.part.as_deref()) {
                None => add(format!("[claims.{name}]; {}", keys.join("; "))),
                Some((_, key)) if key == BLOCK.0 => {}
                Some((whole, key)) => {
                    let inherited = ["network", "previously", "expires", "mode", "ipv6"];
                    keys.retain(|it| !inherited.iter().any(|key| it.starts_with(key)));
                    keys.extend((!claim.allocates).then(|| "mode = 'create'".into()));
                    keys.push(format!("ipv6 = {}", claim.ipv6));
                    add(format!("[claims.{whole}.subnets.{key}]; {}", keys.join("; ")));
                }
            }
        }
        text
    }
}

fn list(ranges: impl IntoIterator<Item = Span>) -> String {
    serde_json::to_string(&Vec::from_iter(ranges)).unwrap()
}

impl Cloud {
    pub const ALL: [Self; 4] = [Self::Aws, Self::Lab, Self::Google, Self::Azure];

    pub fn account(self) -> &'static str {
        [AWS, LAB, GOOGLE, AZURE][self as usize]
    }
}

impl Claim {
    pub fn pins(&self) -> impl Iterator<Item = Span> {
        (0..self.zones.len().max(1)).filter_map(|at| Some(self.pin?.shifted(at as u128)))
    }

    fn keys(&self) -> Vec<String> {
        let mut keys = vec![format!("owner = '{}'", self.owner)];
        let mut add =
            |key: &str, value: Option<String>| keys.extend(value.map(|it| format!("{key} = {it}")));
        let quoted = |text: &str| format!("'{text}'");
        let parent = self.parent.as_ref().map(|name| format!("'claims.{name}'"));
        let place = parent.or(self.network.as_deref().map(quoted));
        let (is_new_network, account) = (place.is_none(), self.cloud.account());
        add(if self.is_subnet { "network" } else { "extends" }, place);
        add("pool", self.pool.as_deref().map(quoted));
        add("within", self.within.map(|range| list([range])));
        add("account", is_new_network.then(|| quoted(account)));
        let needs_region = is_new_network || (self.is_subnet && account == GOOGLE);
        add("region", needs_region.then(|| quoted(region_of(account))));
        match self.pin {
            Some(_) => add("cidrs", Some(list(self.pins()))),
            None => add("prefix_length", Some(self.length.to_string())),
        }
        let zones = Vec::from_iter(self.zones.chars().map(|zone| format!("eu-central-1{zone}")));
        add("zones", (!zones.is_empty()).then(|| format!("{zones:?}")));
        add("mode", (self.is_subnet && self.allocates).then(|| quoted("allocate")));
        add("ipv6", self.ipv6.then(|| "true".into()));
        add("secondary_ranges", self.secondary.then(|| "{ pods = 26 }".into()));
        add("previously", (!self.previously.is_empty()).then(|| format!("{:?}", self.previously)));
        add("expires", self.last_day.map(|day| date(day).to_string()));
        add("tags", (self.revision > 0).then(|| format!("{{ r{} = 'x' }}", self.revision)));
        keys
    }
}
