//! `usage`, and what `lookup --deep` adds.

use subnetctl_core::ConsumerKind;

use super::{Medium, Page, Tone, label_in, short_id};
use crate::analysis::usage::{AddressUsage, CountedRange, DeepLookup, HeldBy, UsageGroup};
use crate::inventory::Inventory;
use crate::support::text::{self, count};

const BAR_CELLS: u64 = 20;
const MOST_ROWS: usize = 20;
const DETACHED: HeldBy = HeldBy::Held(ConsumerKind::Detached);

pub fn render(usage: &AddressUsage, inventory: &Inventory, medium: Medium) -> String {
    let mut page = Page::new(medium);
    let label = label_in(inventory, &usage.id, usage.name.as_deref());
    page.say(Tone::Strong, &format!("The {} {label}", usage.kind));
    if usage.ranges.is_empty() {
        page.say(Tone::Plain, "It has no IPv4 address to use.");
        return page.finish();
    }
    let summary = match usage.used_ips.zip(usage.total_ips) {
        Some((used, total)) => format!("{used} of {total} addresses are in use."),
        None => "The cloud's count is missing, so more may be in use than is listed.".into(),
    };
    page.say(Tone::Plain, &summary);
    if usage.kind == "network" || usage.ranges.len() > 1 {
        ranges(&mut page, &usage.ranges);
    }
    if !usage.groups.is_empty() {
        groups(&mut page, &usage.groups);
    }
    remarks(&mut page, usage);
    page.finish()
}

fn ranges(page: &mut Page, ranges: &[CountedRange]) {
    let figure = |number: Option<u64>| number.map_or("-".into(), |it| it.to_string());
    let row = |range: &CountedRange| {
        let name = range.name.as_deref().unwrap_or(&range.subnet_id);
        vec![
            text::join(&range.cidrs),
            figure(range.used_ips),
            figure(range.total_ips),
            range.percent_used().map_or("-".into(), |percent| format!("{percent}%")),
            in_range(name, range.secondary_range.as_deref()),
        ]
    };
    let rows: Vec<_> = ranges.iter().take(MOST_ROWS).map(row).collect();
    page.table(&["Range", "Used", "Of", "Full", "Subnet"], &rows, true);
    if ranges.len() > rows.len() {
        let more = count(ranges.len() - rows.len(), "more range");
        page.wrapped(Tone::Faint, "", &format!("and {more}; --json lists all"));
    }
}

fn groups(page: &mut Page, groups: &[UsageGroup]) {
    let largest = groups.iter().map(|group| group.addresses).max().unwrap_or_default().max(1);
    let (mut rows, mut folded) = (Vec::new(), Vec::new());
    for group in groups {
        if rows.len() >= MOST_ROWS && ![DETACHED, HeldBy::Unexplained].contains(&group.kind) {
            folded.push(group.addresses);
            continue;
        }
        let (kind, glyph) = match group.kind {
            HeldBy::Held(kind) => (kind.to_string(), "█"),
            HeldBy::Unexplained => ("unexplained".to_owned(), "▒"),
        };
        // Rounded up, so that no group vanishes.
        let cells = (group.addresses * BAR_CELLS).div_ceil(largest);
        let name = group.name.as_deref().unwrap_or_default();
        rows.push(vec![
            kind,
            group.addresses.to_string(),
            glyph.repeat(cells as usize),
            in_range(name, group.secondary_range.as_deref()),
        ]);
    }
    page.table(&["Held by", "Addresses", "", "Name"], &rows, true);
    if !folded.is_empty() {
        let addresses: u64 = folded.iter().sum();
        let more = count(folded.len(), "smaller group");
        page.wrapped(Tone::Faint, "", &format!("and {addresses} in {more}; --json lists all"));
    }
}

fn in_range(name: &str, secondary_range: Option<&str>) -> String {
    match secondary_range {
        Some(range) => format!("{name} (range {range})").trim_start().to_owned(),
        None => name.to_owned(),
    }
}

fn remarks(page: &mut Page, usage: &AddressUsage) {
    for group in usage.groups.iter().filter(|group| group.kind == DETACHED) {
        let addresses = count(group.addresses as usize, "address");
        let ids = text::some_of(group.resource_ids.iter().map(|id| short_id(id)));
        page.say(Tone::Good, &format!("Deleting what is detached would free {addresses}: {ids}"));
    }
    for range in usage.ranges.iter().filter(|range| !range.delegations.is_empty()) {
        let name = range.name.as_deref().unwrap_or(&range.subnet_id);
        let services = text::join(&range.delegations);
        let remark =
            format!("{name} is delegated to {services}, which may not list what it holds.");
        page.say(Tone::Plain, &remark);
    }
    if usage.uncounted_ips > 0 {
        let addresses = count(usage.uncounted_ips as usize, "address");
        let remark = format!("The groups exceed the cloud's own count by {addresses}.");
        page.say(Tone::Caution, &remark);
    }
}

/// Lines in the columns of `lookup`'s matches, to stand before them.
pub fn render_located(located: &DeepLookup, medium: Medium) -> String {
    let mut page = Page::new(medium);
    for found in &located.interfaces {
        let range = found.cidr.to_string();
        page.line(
            Tone::Strong,
            "",
            &format!("{:11}  {range:18}  {}", "interface", short_id(&found.id)),
        );
        let holder = match &found.name {
            Some(name) => format!("{}: {name}", found.kind),
            None => found.kind.to_string(),
        };
        page.wrapped(
            Tone::Plain,
            &" ".repeat(13),
            &format!("{holder}, in {}", short_id(&found.subnet_id)),
        );
    }
    if !located.candidates.is_empty() {
        let ids = text::some_of(located.candidates.iter().map(|id| short_id(id)));
        let remark = format!("It could be held by {ids}, whose addresses are not listed.");
        page.wrapped(Tone::Caution, "", &remark);
    } else if located.interfaces.is_empty() && located.failures.is_empty() {
        page.wrapped(Tone::Plain, "", "No interface that the cloud lists has it.");
    }
    page.finish()
}
