//! `[[imports]]`.

use std::sync::Arc;

use serde::Serialize;

use super::labels::Labels;
use super::table::{Table, Value};
use super::{Limits, Scope, Subject};

/// It is serialized only to be fingerprinted.
#[derive(Clone, Debug, Serialize)]
pub struct Import {
    pub resource: String,
    pub labels: Labels,
    pub requested_by: Option<String>,
    pub dry_run: bool,
    pub limits: Option<Arc<Limits>>,
}

impl Import {
    pub fn subject(&self) -> Subject {
        Subject::Import(self.resource.clone())
    }
}

pub fn read_into(scope: &mut Scope, file: &Table<'_>, limits: Option<&Arc<Limits>>) {
    for table in file.tables("imports") {
        let labels = Labels::read(&table);
        let (requested_by, dry_run) =
            (table.get("requested_by", Value::word), table.flag("dry_run"));
        if let Some(resource) = table.require("resource", Value::id) {
            scope.imports.push(Import {
                resource,
                labels,
                requested_by,
                dry_run,
                limits: limits.cloned(),
            });
        }
    }
}
