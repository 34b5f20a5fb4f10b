//! `check`: a summary, then as many findings as fit, with each remedy once.

use super::{Medium, Page, Tone, nonzero_counts};
use crate::analysis::findings::{Concerned, Digest, Finding, Severity, Tally, by_remedy};
use crate::support::error::Hint;
use crate::support::text::{count, printable};

/// With room for what goes to the standard error, this is within 100.
const MOST_LINES: usize = 96;
/// Lines are counted at this width, so that every terminal shows the same findings.
const COLUMNS: usize = 80;
const MOST_OWNERS: usize = 8;
/// Of each rule's errors, this many are listed before any rule's second warning.
const ERRORS_FIRST: usize = 5;

/// The findings of Terraform's plans are all their author's to mend, so none is folded.
pub fn render(digest: &Digest<'_>, all: bool, medium: Medium) -> String {
    if all || digest.report.coverage.is_some() {
        let listed = Vec::from_iter(digest.groups.iter().map(Vec::len));
        return page(digest, &listed, usize::MAX, medium).finish();
    }
    page(digest, &as_many_as_fit(digest), MOST_OWNERS, medium).finish()
}

/// How many to list of each group. The groups take turns, the worst first.
fn as_many_as_fit(digest: &Digest<'_>) -> Vec<usize> {
    let groups = digest.groups.iter().enumerate();
    let errors = groups.clone().filter(|(_, group)| group[0].severity == Severity::Error);
    let (all, errors) = (groups.map(|(at, _)| at), errors.map(|(at, _)| at));
    let turns = all.clone().chain((1..ERRORS_FIRST).flat_map(|_| errors.clone()));
    let turns = turns.chain((0..MOST_LINES).flat_map(|_| all.clone()));
    let mut listed = vec![0; digest.groups.len()];
    let mut is_closed = vec![false; digest.groups.len()];
    for at in turns {
        if is_closed[at] || listed[at] == digest.groups[at].len() {
            continue;
        }
        listed[at] += 1;
        if page(digest, &listed, MOST_OWNERS, Medium::Text(Some(COLUMNS))).height() > MOST_LINES {
            listed[at] -= 1;
            is_closed[at] = true;
        }
    }
    listed
}

fn page(digest: &Digest<'_>, listed: &[usize], most_owners: usize, medium: Medium) -> Page {
    let mut page = Page::new(medium);
    if !digest.groups.is_empty() && digest.report.coverage.is_none() {
        rules(&mut page, digest);
        owners(&mut page, &digest.owners, most_owners);
    }
    let groups = digest.groups.iter().zip(listed).filter(|(_, listed)| **listed > 0);
    let groups = Vec::from_iter(groups.map(|(group, listed)| group.split_at(*listed)));
    let shown = || groups.iter().flat_map(|(shown, _)| *shown);
    if medium != Medium::Markdown {
        groups.iter().for_each(|(shown, folded)| list(&mut page, shown, folded.len()));
    } else if !groups.is_empty() {
        let rows = Vec::from_iter(groups.iter().flat_map(|(shown, _)| table_rows(shown)));
        page.table(&["Severity", "Rule", "Finding", "What to do"], &rows, false);
    }
    page.snippets(shown().filter_map(|found| Hint::split(&found.remedy).1));
    let folded = digest.groups.iter().map(Vec::len).sum::<usize>() - shown().count();
    if folded > 0 {
        let folded = count(folded, "finding");
        let advice = "use --all, or narrow by --rule or --owner";
        page.say(Tone::Plain, &format!("{folded} not shown: {advice}."));
    }
    page.say(Tone::Strong, &summary(digest));
    page
}

fn look(severity: Severity) -> (Tone, &'static str) {
    match severity {
        Severity::Error => (Tone::Bad, "error"),
        Severity::Warning => (Tone::Caution, "warning"),
        Severity::Info => (Tone::Plain, "info"),
    }
}

fn rules(page: &mut Page, digest: &Digest<'_>) {
    let row = |group: &Vec<&Finding>| {
        vec![group[0].rule.into(), look(group[0].severity).1.into(), group.len().to_string()]
    };
    let rows = Vec::from_iter(digest.groups.iter().map(row));
    page.table(&["Rule", "Severity", "Findings"], &rows, false);
}

fn owners(page: &mut Page, owners: &[(Concerned<'_>, Tally)], most: usize) {
    let row = |(who, tally): &(Concerned<'_>, Tally)| {
        let who = match who {
            Concerned::Owner(owner) => owner,
            Concerned::NoOwner => "(no owner)",
            Concerned::Unknown => "(unknown)",
            Concerned::Scope => "(the scope)",
        };
        let figures = [tally.errors, tally.warnings, tally.infos].map(|it| it.to_string());
        Vec::from_iter([who.to_owned()].into_iter().chain(figures))
    };
    let rows = Vec::from_iter(owners.iter().take(most).map(row));
    page.table(&["Owner", "Errors", "Warnings", "Info"], &rows, false);
    if owners.len() > rows.len() {
        let more = count(owners.len() - rows.len(), "more owner");
        page.wrapped(Tone::Faint, "", &format!("and {more}"));
    }
}

fn list(page: &mut Page, shown: &[&Finding], folded: usize) {
    let (tone, severity) = look(shown[0].severity);
    let part = match folded {
        0 => String::new(),
        _ => format!(" ({} of {})", shown.len(), shown.len() + folded),
    };
    page.say(tone, &format!("{severity}: {}{part}", shown[0].rule));
    for alike in by_remedy(shown) {
        alike.iter().for_each(|finding| page.wrapped(Tone::Plain, "  - ", &finding.message));
        if alike[0].remedy_is_a_command() {
            page.line(Tone::Faint, "  help: ", &alike[0].remedy);
        } else {
            page.wrapped(Tone::Faint, "  help: ", &remedy(&alike));
        }
    }
}

fn table_rows(shown: &[&Finding]) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for alike in by_remedy(shown) {
        for (at, found) in alike.iter().enumerate() {
            let remedy = if at == 0 { remedy(&alike) } else { "as above".into() };
            let severity = look(found.severity).1;
            rows.push(vec![severity.into(), found.rule.into(), found.message.clone(), remedy]);
        }
    }
    rows
}

/// Where each names its own id, the shortest stands for all, so that it still works as written.
fn remedy(alike: &[&Finding]) -> String {
    let remedies = alike.iter().map(|finding| Hint::split(&finding.remedy).0);
    let shortest = remedies.clone().min_by_key(|remedy| remedy.len()).unwrap_or_default();
    match remedies.into_iter().all(|remedy| remedy == shortest) {
        true => shortest.to_owned(),
        false => format!("{shortest}; likewise for the others"),
    }
}

/// Workflow commands of GitHub Actions, one line for each finding.
pub fn annotations(digest: &Digest<'_>) -> String {
    let escape = |text: &str| {
        let lines = text.lines().map(|line| printable(line).replace('%', "%25"));
        Vec::from_iter(lines).join("%0A")
    };
    let line = |Finding { rule, severity, message, remedy, .. }: &Finding| {
        let level = match severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Info => "notice",
        };
        format!("::{level} title={rule}::{}%0A{}\n", escape(&printable(message)), escape(remedy))
    };
    digest.report.findings.iter().map(line).chain([summary(digest) + "\n"]).collect()
}

fn summary(digest: &Digest<'_>) -> String {
    let (report, Tally { errors, warnings, infos }) = (digest.report, digest.tally());
    let mut summary = match errors + warnings + infos {
        0 => "No findings.".to_owned(),
        _ => format!(
            "{}, {}, {infos} for information.",
            count(errors, "error"),
            count(warnings, "warning")
        ),
    };
    let aside = nonzero_counts(&[
        (digest.default_networks, "default network"),
        (report.set_aside.reused_ranges, "reused range"),
        (report.ignored, "ignored finding"),
    ]);
    if !aside.is_empty() {
        summary += &format!(" Set aside: {aside}.");
    }
    if let Some(it) = &report.coverage {
        if it.plans > 1 {
            summary += &format!(" {} plans.", it.plans);
        }
        if it.connections_checked + it.connections_unchecked > 0 {
            let checked = count(it.connections_checked, "connection");
            summary += &format!(" {checked} checked, {} not checked.", it.connections_unchecked);
        }
        let checked = count(it.ranges_checked, "range");
        summary += &format!(" {checked} checked, {} not checked.", it.ranges_unchecked);
    }
    summary
}
