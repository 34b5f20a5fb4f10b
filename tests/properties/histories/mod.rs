//! Generated histories of edits, applies and accidents. Each write is held against a naive model.
//!
//! A failure is cut down and printed as steps. Once it is mended, those go into a file in `kept`.

mod memory;
mod names;
mod overlaps;
mod plans;
mod published;
mod runner;
mod steps;
mod terraform;

use std::fs;

pub use self::runner::History;
pub use self::steps::Generator;
use self::steps::{Run, Step};
use super::{Property, Tally, block_on, for_seeds};

const STEPS: usize = 24;

fn replay(steps: &[Step]) -> (Property, String) {
    let mut history = History::new();
    (steps.iter().try_for_each(|step| block_on(history.take(step))), history.log)
}

/// Leaves out each step, claim and setting that the failure can do without.
fn cut_down(mut steps: Vec<Step>, fault: &str) -> Vec<Step> {
    let kind = |fault: &str| fault.split(':').next().map(str::to_owned);
    let mut attempt = |edit: &dyn Fn(&mut Vec<Step>)| {
        let mut fewer = steps.clone();
        edit(&mut fewer);
        if replay(&fewer).0.is_err_and(|again| kind(&again) == kind(fault)) {
            steps = fewer;
        }
    };
    for _ in 0..2 {
        for at in (0..STEPS).rev() {
            attempt(&|steps| _ = (at < steps.len()).then(|| steps.remove(at)));
        }
        let mut in_each_run = |edit: &dyn Fn(&mut Run)| {
            attempt(&|steps| steps.iter_mut().flat_map(Step::runs).for_each(edit));
        };
        for name in 'a'..='f' {
            in_each_run(&|run| {
                run.checkout.remove(&name.to_string());
                run.target.take_if(|target| !run.checkout.claims.contains_key(target));
            });
        }
        in_each_run(&|run| run.checkout.externals.clear());
        in_each_run(&|run| run.checkout.features.clear());
        in_each_run(&|run| run.allow_release = false);
        in_each_run(&|run| run.accident = None);
    }
    steps
}

fn keeps_its_promises(seed: u64, tally: &mut Tally) -> Property {
    let (mut history, mut generator) = (History::new(), Generator::new(seed));
    let mut steps = Vec::new();
    for _ in 0..STEPS {
        steps.push(history.next_of(&mut generator));
        if let Err(fault) = block_on(history.take(steps.last().unwrap())) {
            let (again, log) = replay(&cut_down(steps, &fault));
            return Err(format!("{}\n{log}", again.err().unwrap_or(fault)));
        }
    }
    for (what, times) in history.tally {
        *tally.entry(what).or_default() += times;
    }
    Ok(())
}

#[test]
fn no_history_breaks_a_promise() {
    let expected = [
        "create_subnet",
        "create_subnet carved",
        "reserve carved",
        "reserve further",
        "record",
        "release",
        "tag",
        "target_unreadable",
        "stale",
        "planned again",
        "failed",
        "lease",
        "terraform",
        "terraform by the team",
        "an IPv6 block",
        "a subnet in an IPv6 block",
        "reserve by the team",
        "reserve carved by the team",
        "release by the team",
        "lease by the team",
        "target_unreadable by the team",
    ];
    for_seeds(600, &expected, keeps_its_promises);
}

/// Lines that do not start with a JSON value are remarks.
#[test]
fn no_history_that_once_broke_a_promise_does_so_again() {
    let files = Vec::from_iter(fs::read_dir("tests/properties/histories/kept").unwrap());
    assert!(!files.is_empty());
    for path in files.into_iter().map(|file| file.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().filter(|line| line.starts_with(['{', '"']));
        let steps = Vec::from_iter(lines.map(|line| serde_json::from_str(line).unwrap()));
        let (property, log) = replay(&steps);
        assert_eq!(property, Ok(()), "{}\n{log}", path.display());
    }
}
