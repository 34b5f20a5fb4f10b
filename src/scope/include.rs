//! `[[include]]`: teams' own files, and the limits that they are held to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use subnetctl_core::{Invalid, Network};

use super::table::{Source, Table, Value};
use super::{
    MAX_FILE_MIB, Pool, Scope, Subject, account_of_any_cloud, claims, globs, imports, keys, pools,
};
use crate::support::files;
use crate::support::hash;

#[derive(Clone, Debug)]
pub struct Include {
    /// The globs, as they are written.
    pub files: Vec<String>,
    pub limits: Arc<Limits>,
}

impl Include {
    /// Reads the entry alone, and looks for none of its files.
    pub(super) fn read(table: &Table<'_>, pools: &BTreeMap<String, Pool>) -> Self {
        let files = table.require("files", |value| value.nonempty_list(Value::word));
        Self { files: files.unwrap_or_default(), limits: Arc::new(Limits::read(table, pools)) }
    }
}

/// `None` is no limit.
#[derive(Debug, Serialize)]
pub struct Limits {
    accounts: Option<Vec<String>>,
    networks: Option<Vec<String>>,
    pools: Option<Vec<String>>,
    owners: Option<Vec<String>>,
}

impl Limits {
    fn read(table: &Table<'_>, known: &BTreeMap<String, Pool>) -> Self {
        let account = |value: Value<'_>| value.word().map(|id| account_of_any_cloud(&id));
        Self {
            accounts: table.require("accounts", |value| value.list_or_all(account)),
            networks: table.list("networks", Value::id),
            pools: table.list("pools", |value| pools::known_pool(value, known)),
            owners: table.list("owners", Value::word),
        }
    }

    /// Each limit, with the kind of thing that it lists.
    pub fn by_kind(&self) -> [(&'static str, Option<&[String]>); 4] {
        [
            ("account", self.accounts.as_deref()),
            ("network", self.networks.as_deref()),
            ("pool", self.pools.as_deref()),
            ("owner", self.owners.as_deref()),
        ]
    }

    pub fn allow_account(&self, account: &str) -> Result<(), String> {
        allow(&self.accounts, "account", account, |allowed| allowed == account)
    }

    pub fn allow_network(&self, network: &Network) -> Result<(), String> {
        self.allow_account(&network.account)?;
        let rules = network.provider.rules();
        let is_it = |allowed: &str| {
            network.name.iter().chain([&network.id]).any(|name| rules.same(name, allowed))
        };
        allow(&self.networks, "network", &network.id, is_it)
    }

    /// For a network that is yet to be built, which goes by its claim's name or by its own.
    pub fn allow_future_network(&self, claim: &str, name: &str) -> Result<(), String> {
        let subject = Subject::Claim(claim.into()).to_string();
        allow(&self.networks, "network", &subject, |allowed| allowed == subject || allowed == name)
    }

    pub fn allow_pool(&self, pool: &str) -> Result<(), String> {
        allow(&self.pools, "pool", pool, |allowed| allowed == pool)
    }

    pub fn allow_owner(&self, owner: &str) -> Result<(), String> {
        allow(&self.owners, "owner", owner, |allowed| allowed == owner)
    }
}

fn allow(
    limit: &Option<Vec<String>>,
    kind: &str,
    name: &str,
    is_it: impl Fn(&str) -> bool,
) -> Result<(), String> {
    match limit {
        Some(allowed) if !allowed.iter().any(|allowed| is_it(allowed)) => Err(format!(
            "its file may not touch the {kind} {name}; add that to `{kind}s` of the file's \
             [[include]]"
        )),
        _ => Ok(()),
    }
}

/// Gives the files that it read, which hold their own faults.
pub fn read_into(scope: &mut Scope, table: &Table<'_>) -> Vec<Source> {
    let limits = Arc::new(Limits::read(table, &scope.pools));
    let optional = table.flag("optional");
    let matches = |value: Value<'_>| {
        value
            .parsed(|glob| Ok((glob.to_owned(), matching_files(&scope.directory, glob, optional)?)))
    };
    let matched = table.require("files", |value| value.nonempty_list(matches)).unwrap_or_default();
    let (patterns, paths): (Vec<String>, Vec<Vec<PathBuf>>) = matched.into_iter().unzip();
    scope.includes.push(Include { files: patterns, limits: Arc::clone(&limits) });
    let mut paths = paths.concat();
    paths.sort();
    paths.dedup();
    // `*.toml` beside the scope file matches the scope file too.
    let own_path = table.source.path.canonicalize().ok();
    let mut sources = Vec::new();
    for path in paths.iter().filter(|path| path.canonicalize().ok() != own_path) {
        match files::read_text(path, MAX_FILE_MIB) {
            Ok(text) => {
                scope.digest = hash::digest(format!("{}{text}", scope.digest).as_bytes());
                let source = Source::new(path, text);
                source.read(&keys::INCLUDED, |file| {
                    claims::read_into(scope, file, Some(&limits));
                    imports::read_into(scope, file, Some(&limits));
                });
                sources.push(source);
            }
            Err(error) => table.error_at("files", error.to_string(), "mend or move that file"),
        }
    }
    sources
}

fn matching_files(
    directory: &Path,
    pattern: &str,
    optional: bool,
) -> Result<Vec<PathBuf>, Invalid> {
    let paths = globs::matching(directory, pattern)?;
    // An error quotes the line that it is about, so a link could put any file into a CI log.
    let named = globs::split(&Path::new(pattern).with_file_name("*").to_string_lossy()).0;
    let homes =
        [directory.join("."), directory.join(named).join(".")].map(|home| home.canonicalize());
    let leads_out = |path: &&PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| !homes.iter().flatten().any(|home| real.starts_with(home)))
    };
    if let Some(link) = paths.iter().find(leads_out) {
        return Err(Invalid::hinted(
            format!("{} is a link that leads out of the scope's directory", link.display()),
            "put the file itself there",
        ));
    }
    if paths.is_empty() && !optional {
        return Err(Invalid::hinted(
            format!("`{pattern}` matches no file"),
            "correct it, or add `optional = true`",
        ));
    }
    Ok(paths)
}
