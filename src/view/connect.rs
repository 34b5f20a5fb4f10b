//! `check --connect`.

use super::{Medium, Page, Tone};
use crate::analysis::findings::connect::{Collision, Joining, Side};
use crate::inventory::Inventory;
use crate::support::text::{self, count};

pub fn render(answer: &Joining<'_>, inventory: &Inventory, medium: Medium) -> String {
    let mut page = Page::new(medium);
    for Side { place, reaches } in &answer.sides {
        let reaches = match reaches[..] {
            [] => "nothing else that is known".to_owned(),
            _ => text::some_of(reaches),
        };
        let sentence = format!("One side is {place}, which reaches {reaches}.");
        page.say(Tone::Plain, &inventory.with_labels(&sentence));
    }
    if !answer.collisions.is_empty() {
        page.say(Tone::Strong, "Would collide");
        collisions(&mut page, &answer.collisions, inventory);
    }
    page.section(
        "Unknown",
        Tone::Caution,
        "  ? ",
        answer.unknown.iter().map(|it| inventory.with_labels(it)),
    );
    page.say(Tone::Strong, &summary(answer));
    page.finish()
}

fn collisions(page: &mut Page, collisions: &[Collision<'_>], inventory: &Inventory) {
    let parties = |it: &Collision<'_>| it.parties().map(|party| inventory.with_labels(&party));
    if page.medium == Medium::Markdown {
        let row = |it: &Collision<'_>| [&parties(it)[..], &[text::some_of(&it.ranges)]].concat();
        let rows = Vec::from_iter(collisions.iter().map(row));
        return page.table(&["One side", "The other", "Ranges"], &rows, false);
    }
    for collision in collisions {
        let ([a, b], ranges) = (parties(collision), &collision.ranges);
        page.wrapped(Tone::Bad, "  ! ", &format!("{a} and {b} in {}", text::some_of(ranges)));
    }
}

fn summary(answer: &Joining<'_>) -> String {
    let verdict = match (answer.collisions.len(), answer.unknown.is_empty()) {
        (0, true) => "Nothing would collide.".to_owned(),
        (0, false) => "Whether anything would collide is unknown.".to_owned(),
        (found, true) => format!("{}.", count(found, "collision")),
        (found, false) => format!("{}, and there could be more.", count(found, "collision")),
    };
    match answer.set_aside.reused_ranges {
        0 => verdict,
        reused => format!("{verdict} Set aside: {}.", count(reused, "reused range")),
    }
}
