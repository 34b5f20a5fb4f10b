//! Makes a scope of its file and of those that it includes.

mod claims;
mod clouds;
mod externals;
mod include;
mod parts;
mod policies;
mod pools;
mod resource;
mod serving;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use subnetctl_core::{Invalid, Provider};

pub use self::resource::claims_of_resource;
use self::table::TomlTable;
use super::keys::{self, export, included, root, terraform};
use super::value::TomlFile;
use super::{Claim, Import, LedgerLocation, Limits, Scope, StateLocation, carving};
use crate::support::diagnostics::Diagnostics;
use crate::support::error::{Error, Result};
use crate::support::{files, hash};

const MAX_FILE_MIB: u64 = 16;
const MAX_CLAIMS: usize = 100_000;

impl Scope {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(path, files::read_text(path, MAX_FILE_MIB)?)
    }

    /// For where there is no scope file.
    pub fn named(name: &str, ledger: LedgerLocation) -> Result<Self> {
        let empty = Self::parse(Path::new(""), String::new())?;
        Ok(Self { name: Some(super::valid_name(name)?), has_file: false, ledger, ..empty })
    }

    pub fn parse(path: &Path, text: String) -> Result<Self> {
        let (file, mut diagnostics) = (Rc::new(TomlFile::new(path, text)), Diagnostics::default());
        let scope = ScopeReader::read(&file, &mut diagnostics);
        file.report_to(&mut diagnostics);
        scope.filter(|_| diagnostics.is_empty()).ok_or(Error::Scope(diagnostics))
    }
}

/// An earlier version of the scope file, to compare with. A base is often one file out of its
/// repository, so its includes are not looked for, and it has no claims or imports. Its errors fail
/// nothing, since the change may be what mends them.
pub struct Base {
    /// `None` if the file is not TOML.
    pub scope: Option<Scope>,
    pub has_errors: bool,
}

impl Base {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::parse(path, files::read_text(path, MAX_FILE_MIB)?))
    }

    pub fn parse(path: &Path, text: String) -> Self {
        let (file, mut diagnostics) = (TomlFile::new(path, text), Diagnostics::default());
        let scope = file.parse().map(|entries| {
            let top = TomlTable::top(&file, &entries, root::KEYS);
            let mut scope = settings(&top);
            for table in top.tables(root::include) {
                scope.includes.push(include::entry(&table, &scope.pools));
            }
            for (name, table) in top.named(root::leases) {
                if let Some(terms) = claims::terms(&name, &table, &scope.pools) {
                    scope.leases.insert(name, terms);
                }
            }
            scope
        });
        file.report_to(&mut diagnostics);
        Self { scope, has_errors: !diagnostics.is_empty() }
    }
}

struct ScopeReader {
    scope: Scope,
    /// Each claim's file, and where in it the claim names its network.
    positions: HashMap<String, (Rc<TomlFile>, Range<usize>)>,
    included: Vec<Rc<TomlFile>>,
}

impl ScopeReader {
    /// Adds the faults of the included files to `diagnostics`. The scope file keeps its own.
    fn read(file: &Rc<TomlFile>, diagnostics: &mut Diagnostics) -> Option<Scope> {
        let entries = file.parse()?;
        let top = TomlTable::top(file, &entries, root::KEYS);
        let mut reader =
            Self { scope: settings(&top), positions: HashMap::new(), included: Vec::new() };
        reader.add_claims_and_imports(file, &top, None);
        top.tables(root::include).iter().for_each(|table| reader.add_include(table));

        // A claim can name one in another file, so this waits until all are read.
        let Self { mut scope, positions, included } = reader;
        carving::link(&mut scope.claims, |claim, invalid| {
            let (file, span) = &positions[claim];
            file.fault(span.clone(), invalid);
        });
        included.iter().for_each(|file| file.report_to(diagnostics));
        for (name, table) in top.named(root::leases) {
            if let Some(terms) = claims::terms(&name, &table, &scope.pools) {
                claims::check_parent(&terms, &table, &scope.claims);
                scope.leases.insert(name, terms);
            }
        }
        let has_claims = top.has_any(&[root::claims, root::leases]) || !scope.claims.is_empty();
        if has_claims && !top.has(root::name) {
            let help = "add `name = \"acme\"` at the top, unique in your organization";
            top.error("a scope with claims needs a `name`", help);
        }
        if scope.claims.len() + scope.imports.len() > MAX_CLAIMS {
            let cause = format!("a scope has at most {MAX_CLAIMS} claims and imports");
            top.error(cause, "split it into scopes that share a ledger");
        }
        Some(scope)
    }

    fn add_include(&mut self, table: &TomlTable<'_>) {
        let (include, paths) = include::entry_and_paths(table, &self.scope.pools);
        for path in paths {
            match files::read_text(&path, MAX_FILE_MIB) {
                Ok(text) => self.add_file(Rc::new(TomlFile::new(&path, text)), &include.limits),
                Err(error) => {
                    let help = "mend or move that file";
                    table.error_at(keys::include::files, error.to_string(), help);
                }
            }
        }
        self.scope.includes.push(include);
    }

    fn add_file(&mut self, file: Rc<TomlFile>, limits: &Arc<Limits>) {
        self.scope.digest = hash::digest(format!("{}{}", self.scope.digest, file.text).as_bytes());
        if let Some(entries) = file.parse() {
            let top = TomlTable::top(&file, &entries, included::KEYS);
            self.add_claims_and_imports(&file, &top, Some(limits));
        }
        self.included.push(file);
    }

    fn add_claims_and_imports(
        &mut self,
        file: &Rc<TomlFile>,
        top: &TomlTable<'_>,
        limits: Option<&Arc<Limits>>,
    ) {
        for (name, table) in top.named(root::claims) {
            for (claim, span) in claims::claims(&name, &table, Some(&self.scope.pools)) {
                let name = claim.name.clone();
                if let Some(first) = self.scope.claims.get(&name) {
                    let cause = collision((first, &self.positions[&name].0), (&claim, file));
                    let span = if claim.part_of.is_some() { span } else { table.span.clone() };
                    file.fault(span, Invalid::hinted(cause, "rename one of them"));
                    continue;
                }
                self.positions.insert(name.clone(), (Rc::clone(file), span));
                self.scope.claims.insert(name, Claim { limits: limits.cloned(), ..claim });
            }
        }
        for import in top.tables(root::imports).iter().filter_map(claims::import) {
            self.scope.imports.push(Import { limits: limits.cloned(), ..import });
        }
    }
}

fn collision(first: (&Claim, &TomlFile), second: (&Claim, &TomlFile)) -> String {
    let place = |(claim, file): (&Claim, &TomlFile)| {
        let path = file.path.display();
        match (&claim.part_of, claim.subnets()) {
            (Some(whole), Some(_)) => format!("the `subnets` of `{whole}` ({path})"),
            (Some(whole), None) => format!("the `ipv6_pool` of `{whole}` ({path})"),
            (None, _) => path.to_string(),
        }
    };
    format!("the claim `{}` is in both {} and {}", first.0.name, place(first), place(second))
}

/// All but the claims, leases, imports and includes.
fn settings(top: &TomlTable<'_>) -> Scope {
    let directory = top.file.directory();
    let ledger = top.parse(root::ledger, |text| LedgerLocation::parse(text, directory));
    let default_ledger = directory.join(root::ledger.default.unwrap_or_default());
    let owner_rule = |table: &TomlTable<'_>| policies::owner_rule(table, top.has(root::terraform));
    Scope {
        name: top.get(root::name),
        has_file: true,
        directory: directory.to_owned(),
        required_tags: top.or_default(root::required_tags),
        states_required_tags: top.has(root::required_tags),
        ledger: ledger.unwrap_or(LedgerLocation::Default(default_ledger)),
        ledger_kms_key: top.get(root::ledger_kms_key),
        ledger_max_age: top.or_default(root::ledger_max_age),
        sandbox: top.get(root::sandbox).map(|path| directory.join(path)),
        quarantine: top.or_default(root::quarantine),
        least_quarantine: Duration::ZERO,
        clouds: Provider::ALL.map(|provider| clouds::settings(top, provider)),
        claims: BTreeMap::new(),
        leases: BTreeMap::new(),
        imports: Vec::new(),
        includes: Vec::new(),
        pools: pools::pools(top),
        externals: top.tables(root::external).iter().filter_map(externals::external).collect(),
        checks: policies::checks(&top.table(root::checks)),
        auto_import: policies::auto_import(&top.table(root::auto_import)),
        states: top.tables(root::terraform).iter().filter_map(states).flatten().collect(),
        owners: top.tables(root::owners).iter().filter_map(owner_rule).collect(),
        sheet: serving::sheet(&top.table(root::export).table(export::sheet)),
        serve: serving::serve(&top.table(root::serve)),
        triage: policies::triage(&top.table(root::triage)),
        digest: hash::digest(top.file.text.as_bytes()),
    }
}

fn states(table: &TomlTable<'_>) -> Option<Vec<StateLocation>> {
    let workspaces = table.or_default(terraform::workspaces);
    table.parse_each(terraform::state, |text| StateLocation::parse(text, workspaces))
}
