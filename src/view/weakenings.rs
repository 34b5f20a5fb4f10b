//! What a plan says of its scope file's change, with `--base`.

use super::{Page, Tone};
use crate::plan::{Notice, Plan, Reason};
use crate::support::text::count;

fn of(plan: &Plan) -> impl Iterator<Item = &Notice> {
    plan.warnings.iter().filter(|notice| notice.reason == Reason::Weakened)
}

pub fn list(page: &mut Page, plan: &Plan) {
    if of(plan).next().is_some() {
        page.say(Tone::Strong, "This change lowers safety");
    }
    for Notice { subject, message, .. } in of(plan) {
        page.wrapped(Tone::Bad, "  ! ", &format!("{subject}: {message}"));
    }
}

/// For the end of the summary, which can otherwise read as if nothing had changed.
pub fn tally(plan: &Plan) -> String {
    match of(plan).count() {
        0 => String::new(),
        weakened => format!(" {} weakened.", count(weakened, "safeguard")),
    }
}
