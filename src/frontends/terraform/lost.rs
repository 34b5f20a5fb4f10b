//! A claim that the ledger has lost looks free until it is applied again, and Terraform could apply
//! a new claim first. So one plan may not have both. Whichever is planned later is refused.

use super::diagnostics::{Answer, error};
use super::state::{MISSING, State};

/// The names of the claims that this plan has had so far.
#[derive(Default)]
pub struct Planned {
    lost: Vec<String>,
    new: Vec<String>,
}

impl Planned {
    pub fn admit(&mut self, prior: Option<&State>, config: &State) -> Answer<()> {
        let name = config.text("name").to_owned();
        // A claim that is replaced is planned once as each.
        let other = |names: &[String]| names.iter().find(|it| **it != name).cloned();
        let lost = match prior {
            None => {
                self.new.push(name.clone());
                other(&self.lost)
            }
            Some(prior) if prior.text("status") == MISSING => {
                self.lost.push(name.clone());
                other(&self.new).and(Some(name))
            }
            Some(_) => None,
        };
        lost.map_or(Ok(()), |lost| {
            let summary =
                format!("a new claim could take the ranges of {lost}, which the ledger has lost");
            Err(error("", &summary, "Apply the lost claims first, with -target."))
        })
    }
}
