//! More that teams' own files may do.

use glob::Pattern;

use super::notices::{Weakenings, missing};
use crate::scope::globs::OF_PATHS;
use crate::scope::{Include, Limits};
use crate::support::text;

pub fn compare(found: &mut Weakenings, before: &[Include], after: &[Include]) {
    for include in after {
        for files in &include.files {
            let earlier = before.iter().filter(|old| old.files.iter().any(|it| covers(it, files)));
            let gains = earlier.map(|old| gains(&old.limits, &include.limits));
            match gains.min_by_key(Vec::len) {
                Some(gains) => found.add_list("include", &format!("{files} may now touch"), gains),
                None => {
                    let allowed = text::join(allowances(&include.limits));
                    found.add("include", format!("{files} is added, and may touch {allowed}"));
                }
            }
        }
    }
}

/// Whether the glob `old` had every file that `new` has, as far as their text tells.
fn covers(old: &str, new: &str) -> bool {
    let (old, new) = (old.trim_start_matches("./"), new.trim_start_matches("./"));
    let is_one_file = !new.contains(['*', '?', '[']);
    old == new
        || (is_one_file && Pattern::new(old).is_ok_and(|old| old.matches_with(new, OF_PATHS)))
}

fn gains(before: &Limits, after: &Limits) -> Vec<String> {
    let mut gains = Vec::new();
    for ((kind, before), (_, after)) in before.by_kind().into_iter().zip(after.by_kind()) {
        match (before, after) {
            (None, _) => {}
            (Some(_), None) => gains.push(format!("any {kind}")),
            (Some(before), Some(after)) => {
                gains.extend(missing(after, before).iter().map(|it| format!("the {kind} {it}")));
            }
        }
    }
    gains
}

fn allowances(limits: &Limits) -> Vec<String> {
    let mut allowed = Vec::new();
    for (kind, limit) in limits.by_kind() {
        match limit {
            Some(names) => allowed.extend(names.iter().map(|name| format!("the {kind} {name}"))),
            None => allowed.push(format!("any {kind}")),
        }
    }
    allowed
}
