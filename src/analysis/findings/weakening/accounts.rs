//! Less that is read, and more that may be written.

use subnetctl_core::{Account, CloudSettings, Directory};

use super::notices::{Weakenings, missing};
use crate::scope::Scope;
use crate::support::text;

const UNSEEN: &str = "so the ranges there count as free";

pub fn compare(found: &mut Weakenings, before: &Scope, after: &Scope) {
    for (before, after) in before.clouds.iter().zip(after.clouds.iter()) {
        compare_listed(found, before, after);
        compare_directories(found, before, after);
        let unasked = before.select.iter().filter(|(key, it)| after.select.get(*key) != Some(*it));
        found.add_list(
            after.provider.as_str(),
            "more networks can count as managed, since `select` no longer asks for",
            unasked.map(|(key, value)| format!("{key}={value}")),
        );
    }
}

fn compare_listed(found: &mut Weakenings, before: &CloudSettings, after: &CloudSettings) {
    let subject = after.provider.as_str();
    for old in before.accounts.iter().filter(|old| !lists(after, &old.id)) {
        let what = format!("the account {}", old.id);
        match as_member(after, &old.id) {
            Some(new) => {
                let doubt = "is no longer listed, and is read only if the organization has it";
                found.add(subject, format!("{what} {doubt}"));
                compare_account(found, &what, Some(old.as_ref()), &new);
            }
            None => found.add(subject, format!("{what} is removed, {UNSEEN}")),
        }
    }
    for new in &after.accounts {
        let listed = before.accounts.iter().find(|old| old.id == new.id);
        let old = listed.map(|old| Account::clone(old)).or_else(|| as_member(before, &new.id));
        compare_account(found, &format!("the account {}", new.id), old.as_ref(), new);
    }
}

fn lists(cloud: &CloudSettings, id: &str) -> bool {
    cloud.accounts.iter().any(|account| account.id == id)
}

/// What the organization gives an account, if it is a member.
fn as_member(cloud: &CloudSettings, id: &str) -> Option<Account> {
    let directory = cloud.directory.as_ref()?;
    if directory.exclude.iter().any(|excluded| excluded == id) {
        return None;
    }
    Some(directory.member(id))
}

fn compare_account(found: &mut Weakenings, what: &str, before: Option<&Account>, after: &Account) {
    let subject = after.provider.as_str();
    if after.write.is_some() && before.is_none_or(|before| before.write.is_none()) {
        found.add(subject, format!("{what} is made writable"));
    }
    let Some(before) = before else { return };
    let lost = [
        narrowing("regions", before.regions.as_deref(), after.regions.as_deref()),
        narrowing("resource groups", limit(&before.resource_groups), limit(&after.resource_groups)),
    ];
    for lost in lost.into_iter().flatten() {
        found.add(subject, format!("{what} is no longer read in {lost}, {UNSEEN}"));
    }
}

fn compare_directories(found: &mut Weakenings, before: &CloudSettings, after: &CloudSettings) {
    const WHAT: &str = "the organization";
    let subject = after.provider.as_str();
    let (old, new) = match (&before.directory, &after.directory) {
        (Some(old), Some(new)) => (old, new),
        (Some(_), None) => return found.add(subject, format!("{WHAT} is removed, {UNSEEN}")),
        (None, Some(new)) => return compare_account(found, WHAT, None, &new.member),
        (None, None) => return,
    };
    compare_account(found, WHAT, Some(&old.member), &new.member);
    if old.list_as.tenant.is_some() && old.list_as.tenant != new.list_as.tenant {
        found.add(subject, "the tenant is replaced, so the ranges in the old one count as free");
    }
    if let Some(lost) = lost_roots(old, new) {
        found.add(subject, format!("{WHAT} is no longer read in {lost}, {UNSEEN}"));
    }
    // An account that is listed, before or after, is compared by itself.
    let is_unlisted = |id: &&String| !lists(before, id) && !lists(after, id);
    for id in missing(&new.exclude, &old.exclude).into_iter().filter(is_unlisted) {
        found.add(subject, format!("the account {id} is excluded, {UNSEEN}"));
    }
    if old.member.write.is_some() && new.member.write.is_some() {
        for id in missing(&old.exclude, &new.exclude).into_iter().filter(is_unlisted) {
            found.add(subject, format!("the account {id} is made writable"));
        }
        if let Some(gained) = lost_roots(new, old) {
            found.add(subject, format!("the accounts in {gained} are made writable"));
        }
    }
}

fn lost_roots(before: &Directory, after: &Directory) -> Option<String> {
    // An organization holds all its folders.
    let is_whole = |directory: &Directory| {
        directory.roots.iter().any(|root| root.starts_with("organizations/"))
    };
    match (is_whole(before), is_whole(after)) {
        (false, true) => None,
        (true, false) => narrowing("folders", None, limit(&after.roots)),
        _ => narrowing("units", limit(&before.roots), limit(&after.roots)),
    }
}

/// For a list that is no limit while it is empty.
fn limit(items: &[String]) -> Option<&[String]> {
    if items.is_empty() { None } else { Some(items) }
}

/// What `after` leaves out and `before` did not, in words. `None` is no limit.
fn narrowing(kind: &str, before: Option<&[String]>, after: Option<&[String]>) -> Option<String> {
    let after = after?;
    let Some(before) = before else {
        return Some(format!("{kind} other than {}", text::join(after)));
    };
    let lost = missing(before, after);
    if lost.is_empty() { None } else { Some(text::join(lost)) }
}
