//! What an apply did.

use serde::Serialize;

use super::{Medium, Page, Tone, short_id};
use crate::engine::apply::{ApplyReport, Outcome, Status};
use crate::plan::ActionRecord;

#[derive(Serialize)]
pub struct Body<'a> {
    results: Vec<ResultItem<'a>>,
    errors: &'a [String],
}

#[derive(Serialize)]
struct ResultItem<'a> {
    #[serde(flatten)]
    action: ActionRecord,
    result: Status,
    error: Option<&'a str>,
}

impl<'a> Body<'a> {
    pub fn new(report: &'a ApplyReport) -> Self {
        let item = |outcome: &'a Outcome| {
            let mut action = ActionRecord::new(&outcome.action, report.ledger_id.as_deref());
            action.resource_id = outcome.resource_id().map(Into::into);
            ResultItem { action, result: outcome.status, error: outcome.error.as_deref() }
        };
        Self { results: report.results.iter().map(item).collect(), errors: &report.errors }
    }
}

pub fn render(report: &ApplyReport, blocked: usize, medium: Medium) -> String {
    let mut page = Page::new(medium);
    for outcome @ Outcome { action, status, error, .. } in &report.results {
        // An id that is a path only repeats the place and the name.
        let id = outcome.resource_id().filter(|id| *id != action.label() && !id.contains('/'));
        let range = action.allocation().map(|allocation| allocation.ranges.cidr.to_string());
        let label = short_id(action.label());
        let parts = [Some(label.as_str()), range.as_deref(), id];
        let parts = Vec::from_iter(parts.into_iter().flatten()).join("  ");
        let what = format!("{:7} {parts}", action.kind().verb());
        match status {
            Status::Done => page.line(Tone::Good, "  done         ", &what),
            Status::AlreadyDone => page.line(Tone::Plain, "  done before  ", &what),
            Status::NotStarted => page.line(Tone::Caution, "  not started  ", &what),
            Status::Failed => page.line(Tone::Bad, "  failed       ", &what),
        }
        error.iter().for_each(|error| page.wrapped(Tone::Bad, "      ", error));
    }
    let counts = [
        (report.count(Status::AlreadyDone), "done before"),
        (report.count(Status::Failed), "failed"),
        (report.count(Status::NotStarted), "not started"),
        (blocked, "blocked"),
    ];
    let mut tally = format!("{} done", report.count(Status::Done));
    for (count, what) in counts.into_iter().filter(|(count, _)| *count > 0) {
        tally += &format!(", {count} {what}");
    }
    match report.succeeded() {
        true => page.say(Tone::Strong, &format!("Applied: {tally}.")),
        false => page.say(
            Tone::Bad,
            &format!("Applied in part: {tally}. Run apply again to do what is left."),
        ),
    }
    page.finish()
}
