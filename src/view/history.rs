//! `history`.

use jiff::Timestamp;
use serde::Serialize;

use super::{Medium, Page, Tone, with_name};
use crate::inventory::history::{ChangeKind, Description, LoggedChange};
use crate::support::text;

#[derive(Serialize)]
pub struct Body<'a> {
    pub query: &'a str,
    pub known_since: Option<Timestamp>,
    pub changes: Vec<LoggedChange<'a>>,
}

pub fn render(body: &Body<'_>, medium: Medium) -> String {
    let mut page = Page::new(medium);
    let mut heading = None;
    for change in &body.changes {
        if heading.replace(change.window) != Some(change.window) {
            page.say(Tone::Strong, &format!("At some time {}", change.window));
        }
        let (tone, mark, verb) = match change.change {
            ChangeKind::FirstSeen => (Tone::Plain, "  = ", "was already there"),
            ChangeKind::Added => (Tone::Good, "  + ", "was added"),
            ChangeKind::Changed => (Tone::Caution, "  ~ ", "changed"),
            ChangeKind::Removed => (Tone::Bad, "  - ", "was removed"),
            ChangeKind::LeftScope => (Tone::Plain, "  ? ", "left the scope's regions"),
        };
        let label = with_name(change.id, change.resource.name);
        page.wrapped(tone, mark, &format!("{} {label} {verb}", change.kind.as_str()));
        page.wrapped(Tone::Plain, "    ", &details(change));
    }
    if body.changes.is_empty() && body.known_since.is_some() {
        page.say(
            Tone::Plain,
            &format!("No read has shown a network or subnet with {}.", body.query),
        );
    }
    page.say(Tone::Faint, &beginning(body.known_since));
    page.finish()
}

fn beginning(known_since: Option<Timestamp>) -> String {
    match known_since {
        Some(first) => format!("What came before {first} is not known."),
        None => "The past is not known yet: the log starts with the next read.".into(),
    }
}

fn details(change: &LoggedChange<'_>) -> String {
    let now = &change.resource;
    let Some(before) = &change.before else {
        let ranges = now.cidrs.iter().map(ToString::to_string);
        let owner = format!("owner {}", label(now, now.owner));
        let place = format!("{} {} {}", change.provider, now.account, now.region);
        return text::join(ranges.chain([owner, place]));
    };
    let pairs = fields(before).into_iter().zip(fields(now));
    let differing = pairs.filter(|(old, new)| old != new);
    let said = differing.map(|((field, old), (_, new))| format!("{field} from {old} to {new}"));
    Vec::from_iter(said).join("; ")
}

fn fields(resource: &Description<'_>) -> [(&'static str, String); 8] {
    let ranges = if resource.cidrs.is_empty() { "none".into() } else { text::join(resource.cidrs) };
    [
        ("ranges", ranges),
        ("owner", label(resource, resource.owner)),
        ("env", label(resource, resource.env)),
        ("tier", label(resource, resource.tier)),
        ("name", resource.name.unwrap_or("none").into()),
        ("network", resource.network_id.into()),
        ("account", resource.account.into()),
        ("region", resource.region.into()),
    ]
}

fn label(resource: &Description<'_>, value: Option<&str>) -> String {
    value.unwrap_or(if resource.tags_known { "untagged" } else { "unknown" }).into()
}
