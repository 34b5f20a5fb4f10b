//! `[[include]]`: teams' own files, and the limits that they are held to.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use subnetctl_core::Network;

use super::Subject;
use crate::support::diagnostics::Diagnostics;
use crate::support::text;

#[derive(Clone, Debug)]
pub struct Include {
    /// The globs, as they are written.
    pub files: Vec<String>,
    pub limits: Arc<Limits>,
}

/// The included files that have errors. Nothing of those is in the scope, and all else goes on.
#[derive(Clone, Debug, Default)]
pub struct Broken {
    /// By path, the first error.
    pub files: BTreeMap<String, String>,
    /// By name, why a claim is left out. A file can have more claims than could be made out.
    pub claims: BTreeMap<String, String>,
    pub diagnostics: Diagnostics,
}

impl Broken {
    /// The files, if there are any.
    pub fn in_words(&self) -> Option<String> {
        (!self.files.is_empty()).then(|| text::some_of(self.files.keys()))
    }
}

/// `None` is no limit.
#[derive(Debug, Serialize)]
pub struct Limits {
    pub(super) accounts: Option<Vec<String>>,
    pub(super) networks: Option<Vec<String>>,
    pub(super) pools: Option<Vec<String>>,
    pub(super) owners: Option<Vec<String>>,
}

impl Limits {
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
