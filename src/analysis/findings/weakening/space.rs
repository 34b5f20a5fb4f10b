//! More addresses that a claim can be given. Ranges are compared as addresses, so that one can
//! be split, merged or moved to another entry.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ipnet::IpNet;
use subnetctl_core::{AddressSet, cidr};

use super::notices::{Weakenings, as_written};
use crate::scope::{External, Pool, Scope};
use crate::support::text;

/// The ranges in the files of `[[external]]`, by path. A file that cannot be read is left out.
pub type Listed = BTreeMap<PathBuf, Vec<IpNet>>;

pub fn compare_externals(found: &mut Weakenings, before: &Scope, after: &Scope, listed: &Listed) {
    let unguarded = outside_of(after.externals.iter(), listed);
    let connected = after.externals.iter().filter(|external| external.connected == Some(true));
    let unconnected = outside_of(connected, listed);
    for old in &before.externals {
        let name = &old.name;
        let has_its_file = |new: &&External| file_of(new, after) == file_of(old, before);
        let same_file = after.externals.iter().find(|new| old.file.is_some() && has_its_file(new));
        let is_read = |external: &External| external.file.iter().all(|it| listed.contains_key(it));
        // Without both copies, only the entries can be compared. A broken file blocks by itself.
        let (lost, disconnected) = match (file_of(old, before), same_file) {
            _ if old.ipam.is_some() => compare_ipam(old, after),
            (Some(file), None) if !is_read(old) => (format!("the ranges in {file}"), false),
            (_, Some(new)) if !is_read(old) || !is_read(new) => {
                (String::new(), new.connected != Some(true))
            }
            _ => {
                let lost = part_of(&unguarded, ranges(old, listed));
                let disconnected = part_of(&unconnected, ranges(old, listed)) != lost;
                (text::some_of(lost.blocks()), disconnected)
            }
        };
        if !lost.is_empty() {
            let is_kept = after.externals.iter().any(|new| new.name == *name);
            let change = if is_kept { "has lost ranges" } else { "is removed" };
            found.add("external", format!("{name} {change}, so a claim can be given {lost}"));
        }
        if disconnected && old.connected == Some(true) {
            let effect = "so an overlap with it is only a warning";
            found.add("external", format!("{name} is no longer `connected`, {effect}"));
        }
    }
    after.externals.iter().for_each(|new| compare_assumptions(found, before, after, new));
}

/// What an entry's IPAM no longer keeps from claims, and whether it is no longer `connected`.
fn compare_ipam(old: &External, after: &Scope) -> (String, bool) {
    let has_it_all = |new: &&External| new.ipam == old.ipam && new.selection.covers(&old.selection);
    match &Vec::from_iter(after.externals.iter().filter(has_it_all))[..] {
        [] => ("ranges that its IPAM lists".into(), false),
        heirs => (String::new(), heirs.iter().all(|new| new.connected != Some(true))),
    }
}

/// What an entry has subnetctl take on trust, and no entry did before.
fn compare_assumptions(found: &mut Weakenings, before: &Scope, after: &Scope, new: &External) {
    let (name, earlier) = (&new.name, || before.externals.iter());
    if let Some(account) = &new.account
        && earlier().all(|old| old.account != new.account)
    {
        let effect = "so pools give out ranges while that cannot be read";
        found.add("external", format!("{name} stands in for {account}, {effect}"));
    }
    if let Some(gateway) = &new.gateway
        && earlier().all(|old| old.gateway != new.gateway)
    {
        let effect = "so pools give out ranges while those cannot be read";
        found.add("external", format!("{name} stands in for the routes of {gateway}, {effect}"));
    }
    let mirrored = |old: &External| {
        old.mirrors_clouds && old.ipam == new.ipam && file_of(old, before) == file_of(new, after)
    };
    if new.mirrors_clouds && !earlier().any(mirrored) {
        let effect = "so a row with exactly a network's range is taken for that network";
        found.add("external", format!("{name} now has `mirrors_clouds`, {effect}"));
    }
}

fn ranges<'a>(external: &'a External, listed: &'a Listed) -> impl Iterator<Item = &'a IpNet> {
    let in_file = external.file.as_ref().and_then(|file| listed.get(file));
    external.cidrs.iter().chain(in_file.into_iter().flatten())
}

/// Every address that none of these entries has.
fn outside_of<'a>(externals: impl Iterator<Item = &'a External>, listed: &'a Listed) -> AddressSet {
    AddressSet::everything().without(externals.flat_map(|it| ranges(it, listed)).copied())
}

fn file_of(external: &External, scope: &Scope) -> Option<String> {
    Some(as_written(external.file.as_ref()?, scope).display().to_string())
}

/// What of these ranges is in the set.
fn part_of<'a>(set: &AddressSet, ranges: impl Iterator<Item = &'a IpNet>) -> AddressSet {
    ranges.flat_map(|range| set.blocks_in(*range)).collect()
}

pub fn compare_pools(found: &mut Weakenings, before: &Scope, after: &Scope) {
    for (name, pool) in &after.pools {
        let subject = format!("pools.{name}");
        let (had, origin) = match before.pools.get_key_value(name) {
            Some(same) => (same.1.own_space().blocks(), Some(same)),
            // The pool may be another under a new name, or a part of one.
            None => {
                let had = before.pools.values().flat_map(|old| &old.cidrs).copied().collect();
                (had, before.pools.iter().find(|(_, old)| shares_space(old, pool)))
            }
        };
        found.add_list(&subject, "it now also gives out", pool.own_space().without(had).blocks());
        let Some((old_name, old)) = origin else { continue };
        compare_pool(found, &subject, old, pool);
        compare_limits(found, &subject, (before, old_name), (after, name));
        // Where neither has a quarantine of its own, the scope's speaks for both.
        if old.quarantine.is_some() || pool.quarantine.is_some() {
            let was = before.quarantine_of(Some(old_name.as_str()), None);
            let is = after.quarantine_of(Some(name.as_str()), None);
            found.shortened(&subject, "its quarantine", was, is);
        }
    }
}

/// Each scope comes with its name for the pool. Inherited limits count as a pool's own.
fn compare_limits(found: &mut Weakenings, subject: &str, old: (&Scope, &str), new: (&Scope, &str)) {
    let (before, mut after) = (allowed(old), allowed(new));
    for (kind, was) in before {
        match after.remove(kind) {
            Some(is) => found.add_list(
                subject,
                &format!("it now also serves the {kind}"),
                is.difference(&was),
            ),
            None => found.add(subject, format!("it now serves any {kind}")),
        }
    }
    let is_strict =
        |(scope, name): (&Scope, &str)| scope.pool_lineage(name).any(|(_, it)| it.reserved_only);
    if is_strict(old) && !is_strict(new) {
        found.add(subject, "it is no longer `reserved_only`, so a network needs no reservation");
    }
}

/// For each kind of limit that a pool has or inherits, what meets them all.
fn allowed<'a>((scope, name): (&'a Scope, &str)) -> BTreeMap<&'static str, BTreeSet<&'a str>> {
    let mut allowed = BTreeMap::<_, BTreeSet<_>>::new();
    let limits = scope.pool_lineage(name).flat_map(|(_, pool)| pool.limits.by_kind());
    for (kind, listed) in limits.filter(|(_, listed)| !listed.is_empty()) {
        let so_far = allowed.entry(kind).or_insert_with(|| listed.iter().copied().collect());
        so_far.retain(|it| listed.contains(it));
    }
    allowed
}

fn shares_space(a: &Pool, b: &Pool) -> bool {
    let theirs = b.own_space().blocks();
    a.own_space().blocks().into_iter().any(|ours| theirs.iter().any(|it| cidr::overlap(ours, *it)))
}

fn compare_pool(found: &mut Weakenings, subject: &str, before: &Pool, after: &Pool) {
    if after.reused && !before.reused {
        found.add(subject, "it is made `reused`, so it can give one range to several networks");
    }
    if let Some(min) = before.min_prefix_length
        && after.min_prefix_length.is_none_or(|now| now < min)
        && after.cidrs.iter().any(|range| range.prefix_len() < min)
    {
        found.add(subject, format!("a claim may now take more than a /{min}"));
    }
    if let Some(max) = before.max_prefix_length
        && after.max_prefix_length.is_none_or(|now| now > max)
    {
        found.add(subject, format!("a claim may now take less than a /{max}"));
    }
}
