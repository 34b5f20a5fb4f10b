use super::{Medium, Page, Tone, nonzero_counts};
use crate::analysis::findings::{Finding, Report, Severity};
use crate::support::error::Hint;
use crate::support::text::count;

pub fn render(report: &Report, medium: Medium) -> String {
    let mut page = Page::new(medium);
    let words = |severity| match severity {
        Severity::Error => (Tone::Bad, "error"),
        Severity::Warning => (Tone::Caution, "warning"),
        Severity::Info => (Tone::Plain, "info"),
    };
    if medium == Medium::Markdown && !report.findings.is_empty() {
        let row = |found: &Finding| {
            vec![
                words(found.severity).1.into(),
                found.rule.into(),
                found.message.clone(),
                Hint::split(&found.remedy).0.into(),
            ]
        };
        let rows: Vec<_> = report.findings.iter().map(row).collect();
        page.table(&["Severity", "Rule", "Finding", "What to do"], &rows, false);
    } else {
        for group in report.findings.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule)) {
            let (tone, severity) = words(group[0].severity);
            page.say(tone, &format!("{severity}: {}", group[0].rule));
            for finding in group {
                page.wrapped(Tone::Plain, "  - ", &finding.message);
                // Not folded, because it can be a command to copy.
                page.line(Tone::Faint, "    ", Hint::split(&finding.remedy).0);
            }
        }
    }
    page.snippets(report.findings.iter().filter_map(|found| Hint::split(&found.remedy).1));
    let with =
        |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let mut summary = match report.findings.len() {
        0 => "No findings.".to_owned(),
        _ => format!(
            "{}, {}, {} for information.",
            count(with(Severity::Error), "error"),
            count(with(Severity::Warning), "warning"),
            with(Severity::Info)
        ),
    };
    let aside = nonzero_counts(&[
        (report.set_aside.default_networks, "default network"),
        (report.set_aside.reused_ranges, "reused range"),
        (report.ignored, "ignored finding"),
    ]);
    if !aside.is_empty() {
        summary += &format!(" Set aside: {aside}.");
    }
    page.say(Tone::Strong, &summary);
    page.finish()
}
