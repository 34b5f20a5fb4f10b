//! A claim for subnets. Each of its slots is classified, given what ranges it lacks, and turned
//! into actions.

mod classify;
mod emit;
mod ranges;
mod request;
mod slots;

use self::classify::State;
use self::request::Request;
use super::{Attempt, Draft, Operation, Planner};

impl<'a> Planner<'a> {
    pub(super) fn serve_subnets(
        &mut self,
        draft: &mut Draft,
        request: &Request<'a>,
    ) -> Attempt<()> {
        for slot in &request.slots {
            match self.classify(draft, request, slot)? {
                State::NotListedYet => {}
                State::Built { subnet, ranges } => {
                    let all = self.allocate(draft, request, slot, Some(&ranges))?;
                    self.emit_built(draft, request, slot, subnet, &ranges, all)?;
                }
                State::Held(ranges) | State::Returning(ranges) | State::Lost(Some(ranges)) => {
                    let all = self.allocate(draft, request, slot, Some(&ranges))?;
                    self.emit_unbuilt(draft, request, slot, all)?;
                }
                State::New | State::Lost(None) => {
                    let all = self.allocate(draft, request, slot, None)?;
                    self.emit_unbuilt(draft, request, slot, all)?;
                }
            }
        }
        match draft.operations.iter().find_map(Operation::writes_to) {
            Some(network) => self.require_writable(&network.target()),
            None => Ok(()),
        }
    }
}
