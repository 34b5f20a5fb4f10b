//! The scope file: what is wanted.

mod base;
mod carving;
mod claims;
mod clouds;
pub mod globs;
mod ids;
mod imports;
mod include;
mod keys;
mod labels;
mod leases;
mod owners;
mod policies;
mod pools;
pub mod schema;
mod serving;
pub mod starter;
mod states;
mod subject;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use subnetctl_core::{CloudSettings, Invalid, Provider};
use url::Url;

pub use self::base::Base;
pub use self::claims::{Claim, ClaimKind, Mode, NetworkName, Size, Subnets};
pub use self::clouds::Clouds;
pub use self::ids::{account_of_any_cloud, can_name_an_account, region_of_any_cloud, resource_id};
pub use self::imports::Import;
pub use self::include::{Include, Limits};
pub use self::labels::check_settable;
pub use self::leases::{Lease, Terms, check_holder};
pub use self::owners::OwnerRule;
pub use self::policies::{AutoImport, AutoImportMode, Checks, Ignore, RULES, Skip, TriageRules};
pub use self::pools::{External, Pool};
pub use self::serving::{Serve, SheetExport};
pub use self::states::StateLocation;
pub use self::subject::Subject;
pub use self::table::parse_duration;
use self::table::{Source, Table, Value};
use crate::support::diagnostics::Diagnostics;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::hash;

pub const FILE_NAME: &str = "subnetctl.toml";
const DEFAULT_LEDGER: &str = "subnetctl.ledger.json";
const MAX_FILE_MIB: u64 = 16;
const MAX_CLAIMS: usize = 100_000;
const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Debug)]
pub struct Scope {
    pub name: Option<String>,
    pub directory: PathBuf,
    pub required_tags: Vec<String>,
    /// Whether the file names them. Only then is a claim that lacks one warned of.
    pub states_required_tags: bool,
    pub ledger: LedgerLocation,
    /// The KMS key that encrypts a ledger in S3.
    pub ledger_kms_key: Option<String>,
    pub sandbox: Option<PathBuf>,
    pub quarantine: Duration,
    pub clouds: Clouds,
    pub claims: BTreeMap<String, Claim>,
    pub leases: BTreeMap<String, Terms>,
    pub imports: Vec<Import>,
    pub includes: Vec<Include>,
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

#[derive(Clone, Debug, PartialEq)]
pub enum LedgerLocation {
    /// The only one that the first `apply` makes.
    Default(PathBuf),
    File(PathBuf),
    Bucket(Url),
}

impl Scope {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, files::read_text(path, MAX_FILE_MIB)?)
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let source = Source::new(path, text);
        let mut diagnostics = Diagnostics::default();
        let scope = source.read(&keys::ROOT, |root| Self::read(root, &source, &mut diagnostics));
        source.report_to(&mut diagnostics);
        match scope {
            Some(scope) if diagnostics.is_empty() => Ok(scope),
            _ => Err(Error::Scope(diagnostics)),
        }
    }

    /// All but the claims, imports and includes.
    fn read_settings(root: &Table<'_>, source: &Source) -> Self {
        let directory = source.path.parent().unwrap_or(Path::new("")).to_owned();
        let required_tags = root.list("required_tags", Value::word).unwrap_or(vec!["owner".into()]);
        Self {
            name: root.get("name", Value::name),
            ledger: root
                .get("ledger", |value| {
                    value.check(LedgerLocation::parse(&value.word()?, &directory))
                })
                .unwrap_or_else(|| LedgerLocation::Default(directory.join(DEFAULT_LEDGER))),
            ledger_kms_key: root.get("ledger_kms_key", Value::word),
            sandbox: root.get("sandbox", Value::word).map(|path| directory.join(path)),
            quarantine: root.get("quarantine", Value::duration).unwrap_or(DAY * 7),
            clouds: Clouds::read(root),
            claims: BTreeMap::new(),
            leases: BTreeMap::new(),
            imports: Vec::new(),
            includes: Vec::new(),
            pools: pools::read_pools(root),
            externals: root.tables("external").iter().filter_map(External::read).collect(),
            checks: Checks::read(&root.table("checks")),
            auto_import: AutoImport::read(&root.table("auto_import")),
            states: states::read(root),
            owners: owners::read(root),
            sheet: SheetExport::read(&root.table("export")),
            serve: Serve::read(&root.table("serve")),
            triage: TriageRules::read(&root.table("triage")),
            digest: hash::digest(source.text.as_bytes()),
            required_tags,
            states_required_tags: root.has("required_tags"),
            directory,
        }
    }

    fn read(root: &Table<'_>, source: &Source, diagnostics: &mut Diagnostics) -> Self {
        let mut scope = Self::read_settings(root, source);
        claims::read_into(&mut scope, root, None);
        imports::read_into(&mut scope, root, None);
        let mut included = Vec::new();
        for entry in root.tables("include") {
            included.extend(include::read_into(&mut scope, &entry));
        }
        // A claim can name one in another file, so this waits until all are read.
        carving::link(&mut scope.claims, included.iter().chain([source]));
        included.iter().for_each(|source| source.report_to(diagnostics));
        scope.leases = leases::read(root, &scope);
        leases::check_parents(root, &scope);
        if !root.has("name")
            && (root.has("claims") || root.has("leases") || !scope.claims.is_empty())
        {
            let help = "add `name = \"acme\"` at the top, unique in your organization";
            root.error("a scope with claims needs a `name`", help);
        }
        if scope.claims.len() + scope.imports.len() > MAX_CLAIMS {
            let cause = format!("a scope has at most {MAX_CLAIMS} claims and imports");
            root.error(cause, "split it into scopes that share a ledger");
        }
        scope
    }

    pub fn cloud(&self, provider: Provider) -> &CloudSettings {
        match provider {
            Provider::Aws => &self.clouds.aws,
            Provider::Gcp => &self.clouds.gcp,
            Provider::Azure => &self.clouds.azure,
        }
    }

    pub fn cloud_mut(&mut self, provider: Provider) -> &mut CloudSettings {
        match provider {
            Provider::Aws => &mut self.clouds.aws,
            Provider::Gcp => &mut self.clouds.gcp,
            Provider::Azure => &mut self.clouds.azure,
        }
    }

    /// The clouds that it names an account in.
    pub fn providers(&self) -> impl Iterator<Item = Provider> + '_ {
        let used = self.clouds.iter().filter(|c| !c.accounts.is_empty() || c.directory.is_some());
        used.map(|cloud| cloud.provider)
    }

    /// What its ledger entries are filed under. A scope without a name has none.
    pub fn ledger_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn marker(&self, claim: &str) -> String {
        format!("{}/{claim}", self.ledger_name())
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
}

impl LedgerLocation {
    pub fn parse(text: &str, directory: &Path) -> Result<Self, Invalid> {
        if text.contains("://") {
            bucket_url(text).map(Self::Bucket)
        } else {
            Ok(Self::File(directory.join(text)))
        }
    }
}

impl fmt::Display for LedgerLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default(path) | Self::File(path) => path.display().fmt(f),
            Self::Bucket(url) => url.fmt(f),
        }
    }
}

/// A bucket and an object in it, and nothing that could steer a request to another host.
pub fn bucket_url(text: &str) -> Result<Url, Invalid> {
    let is_plain = |url: &Url| {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        matches!(url.scheme(), "s3" | "gs" | "az")
            && !url.authority().is_empty()
            && url.authority().chars().all(allowed)
            && url.path().len() > 1
            && !url.path().ends_with('/')
            && url.query().is_none()
    };
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Invalid::hinted(
            "this is not an object in a bucket",
            "write s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY",
        )
    })
}
