//! The weakenings that were found so far, and the wordings that they share.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use crate::plan::{Notice, Reason};
use crate::scope::{Scope, Subject};
use crate::support::text;

#[derive(Default)]
pub struct Weakenings(pub Vec<Notice>);

impl Weakenings {
    pub fn add(&mut self, subject: &str, message: impl Into<String>) {
        let (subject, message) = (Subject::from(subject.to_owned()), message.into());
        self.0.push(Notice { subject, reason: Reason::Weakened, message, key: None });
    }

    /// Says `start` and then the items, if there are any. Each is named, since it is to be reviewed.
    pub fn add_list<T: Display>(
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

    pub fn removed<T>(&mut self, subject: &str, what: &str, before: &[T], after: &[T])
    where
        T: Display + PartialEq,
    {
        self.add_list(subject, &format!("{what} no longer has"), missing(before, after));
    }

    pub fn shortened(&mut self, subject: &str, what: &str, before: Duration, after: Duration) {
        if after < before {
            let (before, after) = (text::duration(before), text::duration(after));
            self.add(subject, format!("{what} is reduced from {before} to {after}"));
        }
    }
}

/// The items that `from` does not have.
pub fn missing<'a, T: PartialEq>(items: &'a [T], from: &[T]) -> Vec<&'a T> {
    items.iter().filter(|item| !from.contains(item)).collect()
}

/// The two versions are seldom in one directory.
pub fn as_written<'a>(path: &'a Path, scope: &Scope) -> &'a Path {
    let path = path.strip_prefix(&scope.directory).unwrap_or(path);
    path.strip_prefix(".").unwrap_or(path)
}
