//! An earlier version of the scope file, to compare with.

use std::path::Path;

use super::table::Source;
use super::{Include, MAX_FILE_MIB, Scope, keys, leases};
use crate::support::diagnostics::Diagnostics;
use crate::support::error::Result;
use crate::support::files;

/// It is often one file out of its repository, so its includes are not looked for, and it has no
/// claims or imports. Its errors fail nothing, since the change may be what mends them.
pub struct Base {
    /// `None` if it is not TOML.
    pub scope: Option<Scope>,
    pub has_errors: bool,
}

impl Base {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self::parse(path, files::read_text(path, MAX_FILE_MIB)?))
    }

    pub fn parse(path: &Path, text: String) -> Self {
        let source = Source::new(path, text);
        let scope = source.read(&keys::ROOT, |root| {
            let mut scope = Scope::read_settings(root, &source);
            for entry in root.tables("include") {
                scope.includes.push(Include::read(&entry, &scope.pools));
            }
            scope.leases = leases::read(root, &scope);
            scope
        });
        let mut diagnostics = Diagnostics::default();
        source.report_to(&mut diagnostics);
        Self { scope, has_errors: !diagnostics.is_empty() }
    }
}
