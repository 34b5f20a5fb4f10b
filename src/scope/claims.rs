//! `[claims.NAME]`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use subnetctl_core::{Invalid, cidr};

use super::labels::Labels;
use super::table::{Table, Value};
use super::{Lease, Limits, Scope, Subject, account_of_any_cloud, region_of_any_cloud};
use crate::support::calendar::has_passed;
use crate::support::text;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Create,
    Allocate,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    PrefixLength(u8),
    Hosts(u64),
    /// One for each zone.
    Cidrs(Vec<IpNet>),
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub kind: ClaimKind,
    pub account: Option<String>,
    pub region: Option<String>,
    pub size: Size,
    pub within: Vec<IpNet>,
    pub ipv6: bool,
    pub labels: Labels,
    pub name_prefix: Option<String>,
    /// One for each zone, or none.
    pub names: Vec<String>,
    pub previously: Option<String>,
    pub expires: Option<Date>,
    /// Set on the claim that a job makes by taking a lease.
    pub lease: Option<Lease>,
    pub requested_by: Option<String>,
    /// Set on what an included file holds.
    pub limits: Option<Arc<Limits>>,
    pub(super) file: PathBuf,
    /// Where in that file it names its network.
    pub(super) network_span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum ClaimKind {
    Subnets(Box<Subnets>),
    /// A range for a network that Terraform will build.
    Network {
        pool: String,
    },
    /// A further range for a network.
    Extension {
        pool: String,
        network: NetworkName,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum NetworkName {
    /// The id or the name of one that exists.
    Existing(String),
    /// The one that this claim reserves a range for, built or not.
    OfClaim(String),
}

#[derive(Clone, Debug)]
pub struct Subnets {
    pub network: NetworkName,
    pub pool: Option<String>,
    pub mode: Mode,
    pub zones: Vec<String>,
    pub secondary_ranges: BTreeMap<String, Size>,
    pub route_table: Option<String>,
    pub route_table_by_zone: BTreeMap<String, String>,
    pub network_security_group: Option<String>,
    pub delegation: Option<String>,
    pub default_outbound_access: Option<bool>,
}

pub fn read_into(scope: &mut Scope, file: &Table<'_>, limits: Option<&Arc<Limits>>) {
    for (name, table) in file.named("claims") {
        let claim = Claim::read(name, &table, scope, limits);
        if let Some(first) = scope.claims.get(&claim.name) {
            let (first, second) = (first.file.display(), claim.file.display());
            table.error(
                format!("the claim `{}` is in both {first} and {second}", claim.name),
                "rename one of them",
            );
        } else {
            scope.claims.insert(claim.name.clone(), claim);
        }
    }
}

impl fmt::Display for NetworkName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Existing(reference) => f.write_str(reference),
            Self::OfClaim(name) => Subject::Claim(name.clone()).fmt(f),
        }
    }
}

impl NetworkName {
    fn read(value: Value<'_>) -> Option<Self> {
        let text = value.id()?;
        Some(match Subject::from(text.clone()) {
            Subject::Claim(name) => Self::OfClaim(name),
            _ => Self::Existing(text),
        })
    }
}

impl Subnets {
    /// The keys that it uses and that not every cloud takes.
    pub fn options(&self) -> impl Iterator<Item = &'static str> + use<> {
        let by_zone = !self.route_table_by_zone.is_empty();
        let used = [
            ("zones", !self.zones.is_empty() || by_zone),
            ("secondary_ranges", !self.secondary_ranges.is_empty()),
            ("route_table", self.route_table.is_some() || by_zone),
            ("network_security_group", self.network_security_group.is_some()),
            ("delegation", self.delegation.is_some()),
            ("default_outbound_access", self.default_outbound_access == Some(true)),
        ];
        used.into_iter().filter(|(_, is_used)| *is_used).map(|(key, _)| key)
    }

    fn read(table: &Table<'_>, network: NetworkName, pool: Option<String>) -> Self {
        let zone = |value: Value<'_>| Some(value.word()?.to_lowercase());
        let zones = table.get("zones", |value| value.nonempty_list(zone)).unwrap_or_default();
        if let Some(at) = (0..zones.len()).find(|at| zones[..*at].contains(&zones[*at])) {
            let cause = format!("the zone {} is listed twice", zones[at]);
            table.error_at("zones", cause, "remove one");
        }
        let (route_table, by_zone) = match table.value("route_table") {
            Some(value) if value.is_table() => (None, value.entries().unwrap_or_default()),
            value => (value.and_then(Value::id), Vec::new()),
        };
        let secondary = table.get("secondary_ranges", Value::entries).unwrap_or_default();
        Self {
            network,
            pool,
            mode: match table.get("mode", Value::choice) {
                Some("allocate") => Mode::Allocate,
                _ => Mode::Create,
            },
            zones,
            secondary_ranges: secondary.into_iter().filter_map(secondary_range).collect(),
            route_table,
            route_table_by_zone: by_zone
                .into_iter()
                .filter_map(|value| Some((value.key().to_lowercase(), value.id()?)))
                .collect(),
            network_security_group: table.get("network_security_group", Value::id),
            delegation: table.get("delegation", Value::word),
            default_outbound_access: table.get("default_outbound_access", Value::flag),
        }
    }
}

impl ClaimKind {
    fn read(name: &str, table: &Table<'_>, scope: &Scope) -> Option<Self> {
        table.at_most_one_of(&["network", "extends"]);
        let pool = table.get("pool", |value| super::pools::known_pool(value, &scope.pools));
        // Read whatever the kind, so that one run finds every mistake.
        let network = table.get("network", NetworkName::read);
        let named = network.unwrap_or(NetworkName::Existing(String::new()));
        let subnets = Subnets::read(table, named, pool.clone());
        if table.has("network") {
            return Some(Self::Subnets(Box::new(subnets)));
        }
        if !table.has("pool") {
            let help = if table.has("extends") { "add `pool`" } else { "add `network` or `pool`" };
            table.error(format!("the claim `{name}` has no place"), help);
            return None;
        }
        let mut meaningless = Vec::from_iter(subnets.options());
        if table.has("mode") && subnets.mode == Mode::Create {
            meaningless.push("mode");
        }
        for key in meaningless.into_iter().filter(|key| table.has(key)) {
            let cause =
                format!("a claim on a pool only reserves a range, so `{key}` has no meaning");
            table.error_at(key, cause, "remove it, or add `network`");
        }
        Some(match table.get("extends", NetworkName::read) {
            Some(network) => Self::Extension { pool: pool?, network },
            None => Self::Network { pool: pool? },
        })
    }
}

impl Claim {
    pub fn subject(&self) -> Subject {
        Subject::of(&self.name, self.lease.as_ref())
    }

    /// What it calls its network, or starts the names of its subnets with.
    pub fn own_name(&self) -> &str {
        self.names.first().or(self.name_prefix.as_ref()).unwrap_or(&self.name)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        has_passed(self.expires, now)
    }

    pub fn subnets(&self) -> Option<&Subnets> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => Some(subnets),
            ClaimKind::Network { .. } | ClaimKind::Extension { .. } => None,
        }
    }

    pub fn mode(&self) -> Mode {
        self.subnets().map_or(Mode::Allocate, |subnets| subnets.mode)
    }

    pub fn pool(&self) -> Option<&str> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => subnets.pool.as_deref(),
            ClaimKind::Network { pool } | ClaimKind::Extension { pool, .. } => Some(pool),
        }
    }

    /// The network that it is in, or that it extends.
    pub fn network(&self) -> Option<&NetworkName> {
        match &self.kind {
            ClaimKind::Subnets(subnets) => Some(&subnets.network),
            ClaimKind::Extension { network, .. } => Some(network),
            ClaimKind::Network { .. } => None,
        }
    }

    /// The id or name of that network, if it is not another claim's.
    pub fn existing_network(&self) -> Option<&str> {
        match self.network()? {
            NetworkName::Existing(reference) => Some(reference),
            NetworkName::OfClaim(_) => None,
        }
    }

    /// The claim that it is carved from, or that it extends.
    pub fn parent(&self) -> Option<&str> {
        match self.network()? {
            NetworkName::OfClaim(name) => Some(name),
            NetworkName::Existing(_) => None,
        }
    }

    /// The ranges that it gives exactly.
    pub fn pins(&self) -> impl Iterator<Item = IpNet> {
        let secondary = self.subnets().into_iter().flat_map(|it| it.secondary_ranges.values());
        secondary.chain([&self.size]).flat_map(|size| match size {
            Size::Cidrs(cidrs) => cidrs.clone(),
            Size::PrefixLength(_) | Size::Hosts(_) => Vec::new(),
        })
    }

    /// A claim with mistakes is read too, so that those carved from it add none of their own.
    pub(super) fn read(
        name: String,
        table: &Table<'_>,
        scope: &Scope,
        limits: Option<&Arc<Limits>>,
    ) -> Self {
        table.at_most_one_of(&["prefix_length", "hosts", "cidrs"]);
        if !["prefix_length", "hosts", "cidrs"].iter().any(|key| table.has(key)) {
            table.error(
                format!("the claim `{name}` has no size"),
                "add `prefix_length`, `hosts` or `cidrs`",
            );
        }
        let size = (table.get("prefix_length", Value::prefix_length).map(Size::PrefixLength))
            .or(table.get("hosts", Value::number).map(Size::Hosts))
            .or(table.get("cidrs", |value| value.nonempty_list(Value::cidr)).map(Size::Cidrs));
        let kind = ClaimKind::read(&name, table, scope);
        let previously = table.get("previously", Value::name);
        if previously.as_ref() == Some(&name) {
            table.error_at("previously", "`previously` is the claim's own name", "remove it");
        }
        let is_whole = kind.is_some() && size.is_some();
        let claim = Self {
            name,
            kind: kind.unwrap_or(ClaimKind::Network { pool: String::new() }),
            account: table.get("account", Value::word).map(|id| account_of_any_cloud(&id)),
            region: table.get("region", |value| value.parsed(region)),
            size: size.unwrap_or(Size::PrefixLength(24)),
            within: table
                .get("within", |value| value.nonempty_list(Value::cidr))
                .unwrap_or_default(),
            ipv6: table.flag("ipv6"),
            labels: Labels::read(table),
            name_prefix: table.get("name_prefix", Value::word),
            names: table.get("names", |value| value.nonempty_list(Value::word)).unwrap_or_default(),
            previously,
            expires: table.get("expires", Value::date),
            lease: None,
            requested_by: table.get("requested_by", Value::word),
            limits: limits.cloned(),
            file: table.source.path.clone(),
            network_span: table.span_of(if table.has("network") { "network" } else { "extends" }),
        };
        if is_whole {
            claim.check_size(table);
            claim.check_names(table);
        }
        claim
    }

    fn check_names(&self, table: &Table<'_>) {
        table.at_most_one_of(&["name_prefix", "names"]);
        let (names, noun) = (&self.names, if table.has("network") { "subnet" } else { "range" });
        let needed = self.subnets().map_or(1, |subnets| subnets.zones.len().max(1));
        if !names.is_empty() && names.len() != needed {
            let cause =
                format!("{} for {}", text::count(names.len(), "name"), text::count(needed, noun));
            table.error_at("names", cause, "give one name for each zone, in their order");
        } else if let Some(at) = (0..names.len()).find(|at| names[..*at].contains(&names[*at])) {
            let cause = format!("the name {} is listed twice", names[at]);
            table.error_at("names", cause, "give each subnet a name of its own");
        }
    }

    fn check_size(&self, table: &Table<'_>) {
        let in_network = table.has("network");
        let cidrs = match &self.size {
            Size::PrefixLength(33..) if in_network => {
                let help = "give the IPv4 size; `ipv6 = true` adds a /64";
                return table.error_at("prefix_length", "an IPv4 prefix has at most 32 bits", help);
            }
            Size::Cidrs(cidrs) => cidrs,
            _ => return,
        };
        let report = |cause: String, help| table.error_at("cidrs", cause, help);
        let subnets = self.subnets().map_or(1, |subnets| subnets.zones.len().max(1));
        if cidrs.len() != subnets {
            let (given, needed) =
                (text::count(cidrs.len(), "range"), text::count(subnets, "subnet"));
            return report(
                format!("{given} for {needed}"),
                "give one range for each zone, in their order",
            );
        }
        for (at, range) in cidrs.iter().enumerate() {
            if let Some(other) = cidrs[..at].iter().find(|other| cidr::overlap(**other, *range)) {
                report(format!("{range} overlaps {other}"), "give each zone a range of its own");
            } else if in_network && !cidr::is_ipv4(range) {
                report(
                    format!("{range} is not IPv4"),
                    "give the IPv4 range; `ipv6 = true` adds a /64",
                );
            } else if !self.within.is_empty()
                && !self.within.iter().any(|bound| bound.contains(range))
            {
                report(format!("{range} is outside `within`"), "correct one of the two");
            }
        }
    }
}

fn region(text: &str) -> Result<String, Invalid> {
    let region = region_of_any_cloud(text);
    let valid = region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    valid.then_some(region).ok_or_else(|| {
        Invalid::hinted(format!("`{text}` is not a region"), "write it like eu-central-1")
    })
}

fn secondary_range(value: Value<'_>) -> Option<(String, Size)> {
    let size = match value.text()?.contains('.') {
        true => Size::Cidrs(vec![value.cidr()?]),
        false => Size::PrefixLength(value.prefix_length()?),
    };
    Some((value.key().to_owned(), size))
}
