use std::collections::BTreeSet;

use serde::Serialize;

use super::{Medium, Page, Tone};
use crate::engine::doctor::{Cause, Check, CheckSubject};
use crate::support::text::{self, count};

/// Past this many, an account's regions are counted.
const MAX_NAMED_REGIONS: usize = 3;

pub fn render(checks: &[Check], causes: &[Cause<'_>], medium: Medium) -> String {
    let mut page = Page::new(medium);
    for cause in causes {
        let (tone, mark) =
            if cause.optional { (Tone::Caution, "optional: ") } else { (Tone::Bad, "fix: ") };
        page.gap();
        page.wrapped(tone, mark, &sentence(cause));
    }
    let passed = count(checks.iter().filter(|check| check.failure.is_none()).count(), "check");
    match causes.iter().filter(|cause| !cause.optional).count() {
        0 => page
            .say(Tone::Strong, &format!("{passed} passed. Everything that the scope needs works.")),
        blocking => {
            page.say(Tone::Bad, &format!("{passed} passed. {} to fix.", count(blocking, "thing")));
        }
    }
    page.finish()
}

fn sentence(cause: &Cause<'_>) -> String {
    let Cause { fix, subjects, permissions, error, varies, .. } = cause;
    let example = if *varies { "; in the first" } else { "" };
    format!("{fix}. In {}{example}, {} failed: {error}", places(subjects), text::join(permissions))
}

/// Names each account once, with its regions.
fn places(subjects: &[&CheckSubject]) -> String {
    let accounts = subjects.chunk_by(|a, b| match (a, b) {
        (CheckSubject::Target(a), CheckSubject::Target(b)) => a.account == b.account,
        _ => false,
    });
    text::some_of(accounts.map(|subjects| match subjects {
        [CheckSubject::Target(first), _, ..] => {
            let regions = if subjects.len() > MAX_NAMED_REGIONS {
                count(subjects.len(), "region")
            } else {
                text::join(subjects.iter().filter_map(|subject| match subject {
                    CheckSubject::Target(target) => target.region.as_deref(),
                    _ => None,
                }))
            };
            format!("{} {} ({regions})", first.provider, first.account)
        }
        _ => text::join(subjects),
    }))
}

#[derive(Serialize)]
pub struct Body<'a> {
    checks: Vec<CheckItem<'a>>,
    causes: Vec<CauseItem<'a>>,
}

#[derive(Serialize)]
struct CheckItem<'a> {
    subject: String,
    permission: &'a str,
    ok: bool,
    optional: bool,
    error: Option<String>,
    template: Option<&'a str>,
}

#[derive(Serialize)]
struct CauseItem<'a> {
    fix: &'a str,
    optional: bool,
    subjects: Vec<String>,
    permissions: &'a BTreeSet<&'a str>,
    error: &'a str,
}

impl<'a> Body<'a> {
    pub fn new(checks: &'a [Check], causes: &'a [Cause<'a>]) -> Self {
        let checks = checks.iter().map(|check| CheckItem {
            subject: check.subject.to_string(),
            permission: &check.permission,
            ok: check.failure.is_none(),
            optional: check.optional,
            error: check.failure.as_ref().map(ToString::to_string),
            template: check.template.as_deref(),
        });
        let causes = causes.iter().map(|cause| CauseItem {
            fix: &cause.fix,
            optional: cause.optional,
            subjects: cause.subjects.iter().map(ToString::to_string).collect(),
            permissions: &cause.permissions,
            error: cause.error,
        });
        Self { checks: checks.collect(), causes: causes.collect() }
    }
}
