//! A claim for subnets. Each of its slots is classified, given what ranges it lacks, and turned
//! into actions.

mod classify;
mod emit;
mod ranges;
mod request;
mod resolve;
mod settings;
mod slots;

use self::classify::{SlotState, classify};
pub use self::emit::missing_tags;
use self::emit::{emit_built, emit_unbuilt};
use self::ranges::allocate;
use self::request::Request;
pub use self::resolve::request;
use super::Operation;
use super::draft::{Attempt, Draft, PlannedTags};

pub fn serve(request: &Request<'_, '_>, tags: &PlannedTags) -> Attempt<Draft> {
    let mut draft = Draft::default();
    for slot in &request.slots {
        match classify(&mut draft, request, slot)? {
            SlotState::NotListedYet => {}
            SlotState::Built { subnet, ranges } => {
                let all = allocate(&mut draft, request, slot, Some(&ranges))?;
                emit_built(tags, &mut draft, request, slot, subnet, &ranges, all)?;
            }
            SlotState::Unbuilt(kept) => {
                let all = allocate(&mut draft, request, slot, kept.as_ref())?;
                emit_unbuilt(tags, &mut draft, request, slot, all)?;
            }
        }
    }
    if let Some(network) = draft.operations.iter().find_map(Operation::writes_to) {
        request.cx.require_writable(&network.target())?;
    }
    Ok(draft)
}
