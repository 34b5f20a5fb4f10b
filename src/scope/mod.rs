//! The scope file: what is wanted. The values are here, the keys in `keys`, and what makes values
//! of keys in `read`.

mod carving;
mod claims;
mod externals;
pub mod globs;
mod ids;
mod include;
mod keys;
mod leases;
mod locations;
mod places;
mod policies;
mod pools;
mod read;
pub mod schema;
mod serving;
pub mod starter;
mod states;
mod subject;
mod tagging;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use subnetctl_core::{CloudSettings, Provider, Tags};

pub use self::claims::{Claim, ClaimKind, Mode, NetworkName, Size, Subnets};
pub use self::externals::{External, Ipam, Selection};
pub use self::ids::{
    account_of_any_cloud, can_name_an_account, cloud_of_account, cloud_of_region,
    region_of_any_cloud, resource_id, valid_name,
};
pub use self::include::{Broken, Include, Limits};
pub use self::keys::declaration::{KeyDeclaration, ValueShape};
pub use self::keys::resource::KEYS as RESOURCE_KEYS;
pub use self::leases::{Terms, check_holder};
pub use self::locations::{LedgerLocation, bucket_url};
pub use self::policies::{
    AutoImport, AutoImportMode, Checks, Ignore, OwnerRule, RULES, Skip, TriageRules,
};
pub use self::pools::{Pool, PoolLimits};
pub use self::read::{Base, claims_of_resource};
pub use self::serving::{Serve, SheetExport};
pub use self::states::StateLocation;
pub use self::subject::{Arguments, Lease, Managed, Origin, Subject};
pub use self::tagging::{DeclaredTags, Import, check_settable};
pub use self::value::parse_duration;
use crate::support::error::{Error, Result};
use crate::support::text;

pub const FILE_NAME: &str = "subnetctl.toml";

#[derive(Clone, Debug)]
pub struct Scope {
    pub name: Option<String>,
    /// Otherwise it is known only by its name and its ledger.
    pub has_file: bool,
    pub directory: PathBuf,
    pub required_tags: Vec<String>,
    /// Whether the file names them. Only then is a claim that lacks one warned of.
    pub states_required_tags: bool,
    pub ledger: LedgerLocation,
    /// The KMS key that encrypts a ledger in S3.
    pub ledger_kms_key: Option<String>,
    /// For how long others may go by what this scope has published of its accounts.
    pub ledger_max_age: Duration,
    pub sandbox: Option<PathBuf>,
    pub quarantine: Duration,
    /// For a range that is released without a look at it. A scope without accounts cannot see what
    /// is still built on one until it is published.
    pub least_quarantine: Duration,
    /// One for each provider, used or not.
    pub clouds: [CloudSettings; Provider::ALL.len()],
    pub claims: BTreeMap<String, Claim>,
    pub leases: BTreeMap<String, Terms>,
    pub imports: Vec<Import>,
    pub includes: Vec<Include>,
    pub broken: Broken,
    pub pools: BTreeMap<String, Pool>,
    pub externals: Vec<External>,
    pub checks: Checks,
    pub auto_import: AutoImport,
    pub states: Vec<StateLocation>,
    pub owners: Vec<OwnerRule>,
    pub sheet: Option<SheetExport>,
    pub serve: Serve,
    pub triage: TriageRules,
    /// Changes whenever the text of this file or of an included one does.
    pub digest: String,
}

impl Scope {
    pub fn cloud(&self, provider: Provider) -> &CloudSettings {
        self.clouds.iter().find(|it| it.provider == provider).expect("each has its settings")
    }

    pub fn cloud_mut(&mut self, provider: Provider) -> &mut CloudSettings {
        self.clouds.iter_mut().find(|it| it.provider == provider).expect("each has its settings")
    }

    /// The clouds that the scope names an account in.
    pub fn providers(&self) -> impl Iterator<Item = Provider> + '_ {
        let used = self.clouds.iter().filter(|c| !c.accounts.is_empty() || c.directory.is_some());
        used.map(|cloud| cloud.provider)
    }

    pub fn has_accounts(&self) -> bool {
        self.providers().next().is_some()
    }

    /// Whether it names no account on purpose, and goes by what others publish.
    pub fn has_only_a_ledger(&self) -> bool {
        let names_ledger = !matches!(self.ledger, LedgerLocation::Default(_));
        self.name.is_some() && names_ledger && !self.has_accounts()
    }

    /// What the scope's ledger entries are filed under. A scope without a name has none.
    pub fn ledger_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Whose publication is its own. Without the file, what was published under its name is all
    /// that is known of its pools and accounts, as it is of any other scope's.
    pub fn publisher_name(&self) -> &str {
        if self.has_file { self.ledger_name() } else { "" }
    }

    pub fn marker(&self, claim: &str) -> String {
        format!("{}/{claim}", self.ledger_name())
    }

    /// The value of `env` among these tags, under any cloud's key for it.
    pub fn env_in<'t>(&self, tags: &'t Tags) -> Option<&'t str> {
        self.clouds.iter().find_map(|cloud| cloud.first_value(tags, &cloud.tag_keys.env))
    }

    /// The network that a carved claim's reservation is for, as a further range would name it.
    pub fn network_around<'c>(&'c self, carved: &'c Claim) -> Option<&'c NetworkName> {
        self.claims.get(carved.parent()?)?.network().or(carved.network())
    }

    /// The pool that a claim names.
    pub fn pool_of(&self, claim: &Claim) -> Option<&Pool> {
        self.pools.get(claim.pool()?)
    }

    /// How long a range is kept from others once it is released.
    pub fn quarantine_of(&self, pool: Option<&str>, lease: Option<&Lease>) -> Duration {
        let of_lease = lease.and_then(|lease| self.leases.get(&lease.name)?.quarantine);
        let of_pool = pool.and_then(|name| self.pools.get(name)?.quarantine);
        of_lease.or(of_pool).unwrap_or(self.quarantine)
    }

    pub fn terms(&self, name: &str) -> Result<&Terms> {
        self.leases.get(name).ok_or_else(|| {
            let hint = text::did_you_mean(name, self.leases.keys().map(String::as_str));
            let hint = hint.unwrap_or_else(|| format!("add [leases.{name}] to the scope file"));
            Error::hinted(format!("the scope has no leases called {name}"), hint)
        })
    }
}
