//! What a change of the scope file makes less safe. What is neutral or stricter goes unsaid.

mod accounts;
mod includes;
mod policies;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ipnet::IpNet;

use crate::plan::{Notice, Reason};
use crate::scope::{Base, LedgerLocation, Scope, Subject};
use crate::support::text;

/// The ranges in the files of `[[external]]` entries, by path. It lacks a file that cannot be read.
pub type Listed = BTreeMap<PathBuf, Vec<IpNet>>;

pub fn weakenings(base: &Base, after: &Scope, listed: &Listed) -> Vec<Notice> {
    let mut found = Found::default();
    if base.has_errors {
        found.add("base", "the earlier version has errors, so not all that is weakened is known");
    }
    if let Some(before) = &base.scope {
        space::compare_externals(&mut found, before, after, listed);
        accounts::compare(&mut found, before, after);
        space::compare_pools(&mut found, before, after);
        includes::compare(&mut found, &before.includes, &after.includes);
        compare_settings(&mut found, before, after);
        policies::compare_checks(&mut found, &before.checks, &after.checks);
        policies::compare_auto_import(&mut found, &before.auto_import, &after.auto_import);
        policies::compare_triage(&mut found, &before.triage, &after.triage);
    }
    found.0
}

fn compare_settings(found: &mut Found, before: &Scope, after: &Scope) {
    found.shortened("quarantine", "it", before.quarantine, after.quarantine);
    found.removed("required_tags", "it", &before.required_tags, &after.required_tags);
    let [old, new] =
        [before, after].map(|it| Vec::from_iter(it.states.iter().map(|it| &it.written)));
    found.removed("terraform", "it", &old, &new);
    for (name, old) in &before.leases {
        let Some(new) = after.leases.get(name) else { continue };
        if old.quarantine.is_some() || new.quarantine.is_some() {
            let [was, is] = [(before, old), (after, new)].map(|(scope, terms)| {
                terms.quarantine.unwrap_or(scope.quarantine_of(terms.template.pool(), None))
            });
            found.shortened(&format!("leases.{name}"), "its quarantine", was, is);
        }
    }
    if before.sandbox.is_none() && after.sandbox.is_some() {
        found.add("sandbox", "a document takes the place of the clouds, which are no longer read");
    }
    // Without a name, a scope had no claims, and so nothing in a ledger.
    let Some(name) = &before.name else { return };
    if after.name.as_ref() != Some(name) {
        found
            .add("name", format!("it is no longer {name}, which its reservations are filed under"));
    }
    let (old, new) = (ledger_of(before), ledger_of(after));
    if old != new {
        found.add("ledger", format!("it is {new}, so what only {old} reserves counts as free"));
    }
}

fn ledger_of(scope: &Scope) -> String {
    match &scope.ledger {
        LedgerLocation::Default(path) | LedgerLocation::File(path) => {
            as_written(path, scope).display().to_string()
        }
        LedgerLocation::Bucket(url) => url.to_string(),
    }
}

/// The two versions are seldom in one directory.
fn as_written<'a>(path: &'a Path, scope: &Scope) -> &'a Path {
    let path = path.strip_prefix(&scope.directory).unwrap_or(path);
    path.strip_prefix(".").unwrap_or(path)
}

#[derive(Default)]
struct Found(Vec<Notice>);

impl Found {
    fn add(&mut self, subject: &str, message: impl Into<String>) {
        let (subject, message) = (Subject::from(subject.to_owned()), message.into());
        self.0.push(Notice { subject, reason: Reason::Weakened, message });
    }

    /// Says `start` and then the items, if there are any. Each is named, since it is to be reviewed.
    fn add_list<T: Display>(
        &mut self,
        subject: &str,
        start: &str,
        items: impl IntoIterator<Item = T>,
    ) {
        let items = text::join(items);
        if !items.is_empty() {
            self.add(subject, format!("{start} {items}"));
        }
    }

    fn removed<T>(&mut self, subject: &str, what: &str, before: &[T], after: &[T])
    where
        T: Display + PartialEq,
    {
        self.add_list(subject, &format!("{what} no longer has"), missing(before, after));
    }

    fn shortened(&mut self, subject: &str, what: &str, before: Duration, after: Duration) {
        if after < before {
            let (before, after) = (text::duration(before), text::duration(after));
            self.add(subject, format!("{what} is reduced from {before} to {after}"));
        }
    }
}

/// The items that `from` does not have.
fn missing<'a, T: PartialEq>(items: &'a [T], from: &[T]) -> Vec<&'a T> {
    items.iter().filter(|item| !from.contains(item)).collect()
}
