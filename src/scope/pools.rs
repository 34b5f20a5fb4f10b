//! `[pools.NAME]` and `[[external]]`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{AddressSet, Invalid, RangeIndex};

use super::account_of_any_cloud;
use super::table::{Table, Value};
use crate::support::text;

#[derive(Clone, Debug, Serialize)]
pub struct Pool {
    pub cidrs: Vec<IpNet>,
    pub parent: Option<String>,
    pub min_prefix_length: Option<u8>,
    pub max_prefix_length: Option<u8>,
    /// The ranges of its child pools.
    pub carved_out: Vec<IpNet>,
    /// Its ranges need only be unique within a network and those connected to it.
    pub reused: bool,
    #[serde(skip)]
    pub quarantine: Option<Duration>,
}

impl Pool {
    /// What its child pools leave it.
    pub fn own_space(&self) -> AddressSet {
        AddressSet::from_iter(self.cidrs.iter().copied()).without(self.carved_out.iter().copied())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct External {
    pub name: String,
    pub cidrs: Vec<IpNet>,
    /// In place of `cidrs`. It is read with the clouds, and not with the scope file.
    pub file: Option<PathBuf>,
    /// The account that it stands in for.
    pub account: Option<String>,
    /// The id of the gateway or hub whose routes it stands in for.
    pub gateway: Option<String>,
    /// Its file lists the clouds' own networks too.
    pub mirrors_clouds: bool,
    pub connected: Option<bool>,
}

impl External {
    pub(super) fn read(table: &Table<'_>) -> Option<Self> {
        let name = table.require("name", Value::word);
        let directory = table.source.path.parent().unwrap_or(Path::new(""));
        let file = table.get("file", Value::word).map(|path| directory.join(path));
        table.at_most_one_of(&["cidrs", "file"]);
        table.at_most_one_of(&["account", "gateway"]);
        let cidrs = if table.has("file") || (table.has("gateway") && !table.has("cidrs")) {
            Some(Vec::new())
        } else {
            table.require("cidrs", |value| Some(value.list(Value::cidr)))
        };
        let connected = table.get("connected", Value::flag);
        let account = table.get("account", Value::word).map(|id| account_of_any_cloud(&id));
        let (gateway, mirrors_clouds) =
            (table.get("gateway", Value::id), table.flag("mirrors_clouds"));
        Some(Self { name: name?, cidrs: cidrs?, file, account, gateway, mirrors_clouds, connected })
    }
}

pub fn known_pool(value: Value<'_>, pools: &BTreeMap<String, Pool>) -> Option<String> {
    value.parsed(|name| {
        if pools.contains_key(name) {
            return Ok(name.to_owned());
        }
        let help = text::did_you_mean(name, pools.keys().map(String::as_str))
            .unwrap_or_else(|| format!("add [pools.{name}] to the scope file"));
        Err(Invalid::hinted(format!("there is no pool `{name}`"), help))
    })
}

pub fn read_pools(root: &Table<'_>) -> BTreeMap<String, Pool> {
    let tables = root.named("pools");
    let mut pools: BTreeMap<_, _> =
        tables.iter().map(|(name, table)| (name.clone(), read_pool(table))).collect();
    for (name, table) in &tables {
        let Some(parent) = table.get("parent", |value| known_pool(value, &pools)) else { continue };
        let cidrs = pools[name].cidrs.clone();
        let room = AddressSet::from_iter(pools[&parent].cidrs.iter().copied());
        if let Some(outside) = cidrs.iter().find(|range| !room.contains(**range)) {
            table.error_at(
                "cidrs",
                format!("{outside} is outside the pool `{parent}`"),
                "correct one of the two",
            );
        }
        pools.entry(parent.clone()).and_modify(|parent| parent.carved_out.extend(cidrs));
        pools.entry(name.clone()).and_modify(|pool| pool.parent = Some(parent));
    }
    let mut siblings = HashMap::<_, RangeIndex<_>>::new();
    for (name, table) in &tables {
        let ancestors =
            std::iter::successors(pools[name].parent.as_ref(), |at| pools[*at].parent.as_ref());
        if ancestors.take(pools.len()).any(|ancestor| ancestor == name) {
            table.error_at(
                "parent",
                format!("the pool `{name}` is its own ancestor"),
                "remove one `parent`",
            );
        }
        let (pool, help) =
            (&pools[name], "make one the `parent` of the other, or give them ranges of their own");
        let earlier = siblings.entry(&pool.parent).or_default();
        for range in &pool.cidrs {
            if let Some((_, sibling)) = earlier.overlapping(*range).next() {
                table.error_at("cidrs", format!("{range} overlaps the pool `{sibling}`"), help);
            }
        }
        pool.cidrs.iter().for_each(|range| earlier.insert(*range, name));
    }
    pools
}

fn read_pool(table: &Table<'_>) -> Pool {
    let min_prefix_length = table.get("min_prefix_length", Value::prefix_length);
    let max_prefix_length = table.get("max_prefix_length", Value::prefix_length);
    if min_prefix_length.zip(max_prefix_length).is_some_and(|(min, max)| min > max) {
        let help = "swap them: the minimum is the shorter prefix, such as 16";
        table.error_at("min_prefix_length", "the minimum is above the maximum", help);
    }
    Pool {
        cidrs: table.require("cidrs", |value| value.nonempty_list(Value::cidr)).unwrap_or_default(),
        parent: None,
        min_prefix_length,
        max_prefix_length,
        carved_out: Vec::new(),
        reused: table.flag("reused"),
        quarantine: table.get("quarantine", Value::duration),
    }
}
