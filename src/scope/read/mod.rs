//! Makes a scope of its file and of those that it includes.

mod broken;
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

use self::broken::IncludedFile;
pub use self::resource::claims_of_resource;
use self::table::TomlTable;
use super::keys::{export, included, root, terraform};
use super::value::TomlFile;
use super::{Broken, Claim, Import, LedgerLocation, Limits, Scope, StateLocation, carving};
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
        let scope = ScopeReader::read(&file);
        let is_sound = file.first_fault().is_none();
        match scope {
            Some(scope) if is_sound => return Ok(scope),
            Some(scope) => diagnostics = scope.broken.diagnostics,
            None => {}
        }
        file.report_to(&mut diagnostics);
        Err(Error::Scope(diagnostics))
    }

    /// Fails with the errors of the included files too.
    pub fn require_whole(self) -> Result<Self> {
        if self.broken.files.is_empty() {
            Ok(self)
        } else {
            Err(Error::Scope(self.broken.diagnostics))
        }
    }

    /// The scope's claims as they would be with this text at the end of its file.
    pub fn claims_with(&self, text: String) -> Result<BTreeMap<String, Claim>> {
        let (file, mut claims) = (TomlFile::new(Path::new("the claim"), text), self.claims.clone());
        if let Some(entries) = file.parse() {
            for (name, table) in TomlTable::top(&file, &entries, included::KEYS).named(root::claims)
            {
                for (claim, _) in claims::claims(&name, &table, Some(&self.pools)) {
                    let name = claim.name.clone();
                    if claims.insert(name.clone(), claim).is_some()
                        || self.broken.claims.contains_key(&name)
                    {
                        table.error(
                            format!("the scope has a claim `{name}`"),
                            "choose another name",
                        );
                    }
                }
            }
            carving::link(&mut claims, |_, invalid| file.fault(0..0, invalid));
        }
        let mut diagnostics = Diagnostics::default();
        file.report_to(&mut diagnostics);
        if diagnostics.is_empty() { Ok(claims) } else { Err(Error::Scope(diagnostics)) }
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
    included: Vec<IncludedFile>,
}

impl ScopeReader {
    /// The scope file keeps its faults, and the scope has those of the included files.
    fn read(file: &Rc<TomlFile>) -> Option<Scope> {
        let entries = file.parse()?;
        let top = TomlTable::top(file, &entries, root::KEYS);
        let mut reader =
            Self { scope: settings(&top), positions: HashMap::new(), included: Vec::new() };
        reader.scope.imports = reader.add_claims(file, &top, None).imports;
        top.tables(root::include).iter().for_each(|table| reader.add_include(table));

        let mut scope = reader.finish(file);
        for (name, table) in top.named(root::leases) {
            let Some(terms) = claims::terms(&name, &table, &scope.pools) else { continue };
            if terms.template.parent().is_none_or(|it| !scope.broken.claims.contains_key(it)) {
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

    /// A claim can name one in another file, so this waits until all are read.
    fn finish(self, main: &TomlFile) -> Scope {
        let Self { mut scope, positions, included } = self;
        let faulty = || included.iter().filter(|it| it.file.first_fault().is_some()).count();
        // Linking can find further faults, and what then leaves must leave before the last time.
        loop {
            let before = faulty();
            broken::set_aside(&included, &mut scope.claims, &mut scope.broken.claims);
            carving::link(&mut scope.claims, |claim, invalid| {
                let (file, span) = &positions[claim];
                file.fault(span.clone(), invalid);
            });
            if faulty() == before || main.first_fault().is_some() {
                break;
            }
        }
        for IncludedFile { file, imports, .. } in included {
            match file.first_fault() {
                Some(fault) => {
                    _ = scope.broken.files.insert(file.path.display().to_string(), fault)
                }
                None => scope.imports.extend(imports),
            }
            file.report_to(&mut scope.broken.diagnostics);
        }
        scope
    }

    fn add_include(&mut self, table: &TomlTable<'_>) {
        let (include, paths) = include::entry_and_paths(table, &self.scope.pools);
        for path in paths {
            let text = files::read_text(&path, MAX_FILE_MIB);
            let file = Rc::new(TomlFile::new(&path, text.as_deref().unwrap_or_default().into()));
            if let Err(error) = text {
                file.fault(0..0, Invalid::hinted(error.to_string(), "mend or move that file"));
            }
            self.add_file(&file, &include.limits);
        }
        self.scope.includes.push(include);
    }

    fn add_file(&mut self, file: &Rc<TomlFile>, limits: &Arc<Limits>) {
        let seen =
            format!("{}{}{}", self.scope.digest, file.text, file.first_fault().unwrap_or_default());
        self.scope.digest = hash::digest(seen.as_bytes());
        let read = match file.parse() {
            Some(entries) => {
                self.add_claims(file, &TomlTable::top(file, &entries, included::KEYS), Some(limits))
            }
            None => IncludedFile {
                file: Rc::clone(file),
                claims: broken::claim_names_in(&file.text),
                imports: Vec::new(),
            },
        };
        self.included.push(read);
    }

    fn add_claims(
        &mut self,
        file: &Rc<TomlFile>,
        top: &TomlTable<'_>,
        limits: Option<&Arc<Limits>>,
    ) -> IncludedFile {
        let mut names = Vec::new();
        for (name, table) in top.named(root::claims) {
            names.push(name.clone());
            for (claim, span) in claims::claims(&name, &table, Some(&self.scope.pools)) {
                let name = claim.name.clone();
                names.extend(claim.part_of.as_ref().map(|_| name.clone()));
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
        let imports = top.tables(root::imports);
        let imports = imports
            .iter()
            .filter_map(claims::import)
            .map(|it| Import { limits: limits.cloned(), ..it });
        IncludedFile { file: Rc::clone(file), claims: names, imports: imports.collect() }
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
        broken: Broken::default(),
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
