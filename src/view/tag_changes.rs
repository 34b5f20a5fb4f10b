//! What a plan does to tags, a line each.

use super::Tone;
use crate::plan::{TagChange, TagChanges};

pub fn tag_change(key: &str, change: &TagChange) -> String {
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => format!("{key} {before:?} -> {after:?}"),
        (Some(before), None) => format!("{key} {before:?} -> (removed)"),
        (None, after) => format!("{key} = {:?}", after.as_deref().unwrap_or_default()),
    }
}

pub fn tags(line: &mut impl FnMut(Tone, &str, &str), changes: &TagChanges) {
    for (key, change) in changes {
        let (tone, mark) = if change.before.is_some() {
            (Tone::Caution, "      ~ ")
        } else {
            (Tone::Good, "      + ")
        };
        line(tone, mark, &tag_change(key, change));
    }
}
