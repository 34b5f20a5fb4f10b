//! What a change of the scope file makes less safe. What is neutral or stricter goes unsaid.

mod accounts;
mod includes;
mod notices;
mod policies;
mod space;
#[cfg(test)]
mod tests;

use self::notices::{Weakenings, as_written};
pub use self::space::Listed;
use crate::plan::Notice;
use crate::scope::{Base, LedgerLocation, Scope};

pub fn weakenings(base: &Base, after: &Scope, listed: &Listed) -> Vec<Notice> {
    let mut found = Weakenings::default();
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

fn compare_settings(found: &mut Weakenings, before: &Scope, after: &Scope) {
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
