//! What each IPAM last listed. All its rows are kept, and each entry selects its own from them.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subnetctl_core::{CloudResult, IpamPool, cidr};

use super::{OutsideRange, Source};
use crate::formats::netbox::{Prefix, export_tag};
use crate::scope::{Ipam, Scope, Selection};
use crate::support::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownIpams(Vec<IpamReading>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct IpamReading {
    ipam: Ipam,
    /// When the rows were read, if they ever were.
    read_at: Option<Timestamp>,
    /// Why the last read failed.
    failure: Option<String>,
    rows: Arc<[IpamRow]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IpamRow {
    cidr: IpNet,
    description: Option<String>,
    is_container: bool,
    /// `None` is unknown, and passes every selection.
    vrfs: Option<Vec<String>>,
    roles: Option<Vec<String>>,
    /// The tag that says which scope has exported it.
    export_tag: Option<String>,
}

impl From<Prefix> for IpamRow {
    fn from(prefix: Prefix) -> Self {
        let export_tag = prefix.export_tags().next().map(Into::into);
        Self {
            cidr: prefix.prefix.trunc(),
            is_container: prefix.is_container(),
            vrfs: prefix.vrf_names(),
            roles: prefix.role_names(),
            export_tag,
            description: prefix.description.filter(|it| !it.is_empty()),
        }
    }
}

impl IpamRow {
    pub fn of_pool(IpamPool { name, ranges }: IpamPool) -> impl Iterator<Item = Self> {
        let description = Some(format!("the pool {name}"));
        let row = move |cidr| Self { cidr, description: description.clone(), ..Self::default() };
        ranges.into_iter().map(row)
    }

    fn is_selected(&self, Selection { vrfs, roles, within }: &Selection) -> bool {
        let has = |wanted: &[String], own: &Option<Vec<String>>| {
            wanted.is_empty()
                || own.as_ref().is_none_or(|own| own.iter().any(|it| wanted.contains(it)))
        };
        has(vrfs, &self.vrfs)
            && has(roles, &self.roles)
            && (within.is_empty() || within.iter().any(|range| cidr::overlap(*range, self.cidr)))
    }
}

impl KnownIpams {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in a read of every IPAM that the scope has. One that failed keeps its rows.
    #[must_use]
    pub fn after(&self, reads: Vec<(Ipam, CloudResult<Vec<IpamRow>>)>, now: Timestamp) -> Self {
        let reading = |(ipam, read): (Ipam, CloudResult<Vec<IpamRow>>)| {
            let failure = match read.map(Arc::from) {
                Ok(rows) => return IpamReading { ipam, read_at: Some(now), failure: None, rows },
                Err(error) => Some(error.message),
            };
            let before = self.of(&ipam).map(|it| (it.read_at, Arc::clone(&it.rows)));
            let (read_at, rows) = before.unwrap_or_default();
            IpamReading { ipam, read_at, failure, rows }
        };
        Self(reads.into_iter().map(reading).collect())
    }

    fn of(&self, ipam: &Ipam) -> Option<&IpamReading> {
        self.0.iter().find(|reading| reading.ipam == *ipam)
    }

    /// Gives the scope's sources their ranges. `neighbours` are the scopes that share its ledger:
    /// what those have exported is known at first hand.
    pub fn fill(&self, sources: &mut [Source], scope: &Scope, neighbours: &BTreeSet<&str>) {
        let exporters = neighbours.iter().copied().chain([scope.ledger_name()]);
        let own_tags = HashSet::<_>::from_iter(exporters.map(export_tag));
        let takes_space = |row: &&IpamRow| {
            !row.is_container && row.export_tag.as_ref().is_none_or(|tag| !own_tags.contains(tag))
        };
        for source in sources {
            let Some((ipam, selection)) = &source.ipam else { continue };
            let Some(IpamReading { read_at, failure, rows, .. }) = self.of(ipam) else { continue };
            let selected = rows.iter().filter(takes_space).filter(|row| row.is_selected(selection));
            let range = |row: &IpamRow| OutsideRange {
                cidr: row.cidr,
                description: row.description.clone(),
            };
            source.ranges = selected.map(range).collect();
            source.failure = failure.clone().or_else(|| unknown_name(selection, rows));
            (source.read_at, source.is_stale) = (*read_at, failure.is_some());
        }
    }
}

/// A misspelt name would select nothing, and all that it was meant for would look free.
fn unknown_name(selection: &Selection, rows: &[IpamRow]) -> Option<String> {
    let check = |kind: &str, wanted: &[String], of: fn(&IpamRow) -> Option<&Vec<String>>| {
        wanted.first()?;
        let known = rows.iter().map(of).collect::<Option<Vec<_>>>()?;
        let known = BTreeSet::from_iter(known.into_iter().flatten());
        let name = wanted.iter().find(|name| !known.contains(name))?;
        let hint = text::did_you_mean(name, known.iter().map(|it| it.as_str()));
        let hint = hint.unwrap_or_else(|| format!("correct `{kind}s`"));
        Some(format!("no prefix has the {kind} `{name}`; {hint}"))
    };
    check("vrf", &selection.vrfs, |row| row.vrfs.as_ref())
        .or_else(|| check("role", &selection.roles, |row| row.roles.as_ref()))
}
