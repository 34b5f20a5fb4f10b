use super::{Medium, Page, Tone, with_name};
use crate::analysis::triage::{TriageReport, TriageVerdict};
use crate::support::text::{self, printable};

pub fn render(reports: &[TriageReport], teardown: bool, medium: Medium) -> String {
    match (teardown, medium) {
        (false, _) => tables(reports, medium).finish(),
        (true, Medium::Markdown) => {
            let mut page = tables(reports, medium);
            page.code("sh", &commands(reports));
            page.finish()
        }
        // One script that can be saved and run as it is, with the tables as its comments.
        (true, Medium::Text(_)) => {
            let tables =
                anstream::adapter::strip_str(&tables(reports, Medium::Text(Some(98))).finish())
                    .to_string();
            let comments = tables.lines().map(|line| format!("# {line}").trim_end().to_owned());
            let lines = ["#!/bin/sh".to_owned()].into_iter().chain(comments).chain([String::new()]);
            lines.chain(commands(reports)).map(|line| format!("{}\n", printable(&line))).collect()
        }
    }
}

fn tables(reports: &[TriageReport], medium: Medium) -> Page {
    let mut page = Page::new(medium);
    for report in reports {
        let provider = report.provider.map(|provider| provider.to_string());
        let place = [provider, report.account.clone(), report.region.clone()];
        let place = Vec::from_iter(place.into_iter().flatten()).join(" ");
        let label = with_name(&report.id, report.name.as_deref());
        page.say(Tone::Strong, format!("{label}  {place}").trim_end());
        if let Some(manager) = &report.managed_by {
            let remark = format!("Managed by {manager}. If it is to go, remove it there.");
            page.say(Tone::Caution, &remark);
        }
        let rows = report.checks.iter().map(|check| {
            let mut result = format!("{:?}", check.result).to_uppercase();
            if check.accepted {
                result.push_str(", accepted");
            }
            vec![check.name.into(), result, check.detail.clone()]
        });
        page.table(&["Check", "Result", "Evidence"], &rows.collect::<Vec<_>>(), true);
        let because = text::join(&report.because);
        let accepted = text::join(&report.accepted_unknown);
        let (tone, verdict) = match report.verdict {
            TriageVerdict::SafeToDelete if !accepted.is_empty() => {
                (Tone::Caution, format!("safe to delete, on a person's decision ({accepted})"))
            }
            TriageVerdict::SafeToDelete => (Tone::Good, "safe to delete".into()),
            TriageVerdict::DoNotDelete => (Tone::Bad, format!("do not delete ({because})")),
            TriageVerdict::Uncertain => {
                (Tone::Caution, format!("uncertain ({because}). A person decides"))
            }
        };
        page.say(tone, &format!("Verdict: {verdict}."));
    }
    if reports.is_empty() {
        page.say(Tone::Plain, "There is no network to triage.");
    }
    page
}

fn commands(reports: &[TriageReport]) -> Vec<String> {
    let mut lines =
        vec!["# subnetctl has run none of this. Read it first.".to_owned(), "set -eu".into()];
    for report in reports {
        let Some(commands) = &report.teardown else { continue };
        lines.extend([String::new(), format!("# {}", report.id)]);
        lines.extend(commands.iter().cloned());
        if commands.iter().all(|line| line.starts_with('#')) {
            lines.push("# There is nothing to run.".into());
        }
    }
    lines
}
