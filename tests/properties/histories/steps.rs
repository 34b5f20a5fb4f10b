//! The steps of a history. Each says all that it needs, so any of them can be left out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::terraform::Resource;
use crate::properties::checkout::{Checkout, Cloud, Feature, TEAM, TERMS};
use crate::properties::clouds::{Accident, Fault};
use crate::properties::dice::Dice;
use crate::properties::edits::Editor;
use crate::properties::estate::Estate;
use crate::properties::events::Event;
use crate::properties::ledger::Entry;
use crate::properties::span::Span;

#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// From here on, runs have a state directory.
    KeepState,
    Run(Run),
    /// Two runs at once. The number seeds the order of their calls.
    Race(Box<[Run; 2]>, u32),
    /// `plan --out`, under this number.
    Save(u32, Run),
    Event(Event),
    Wait(i64),
    LoseLedger,
}

/// One command.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    #[serde(flatten)]
    pub checkout: Checkout,
    pub allow_release: bool,
    pub target: Option<String>,
    /// It starts from the plan that was saved under this number, and not from a new one.
    pub saved: Option<u32>,
    pub replan: bool,
    /// In place of an apply: the lease to take or to give back, as `TERMS/HOLDER`.
    pub take: Option<String>,
    pub give_back: Option<String>,
    pub terraform: Option<Resource>,
    /// What that resource has in its state.
    #[serde(skip)]
    pub held: Vec<Span>,
    pub accident: Option<Accident>,
    /// It is run again after its accident. Otherwise later steps find what that has left.
    pub retries: bool,
}

impl Step {
    /// One line of JSON, without the fields that have their default.
    pub fn line(&self) -> String {
        fn prune(value: &mut Value) {
            if let Value::Object(fields) = value {
                let is_default = |key: &str, it: &Value| match it {
                    Value::Null | Value::Bool(false) => true,
                    Value::Array(items) => items.is_empty(),
                    _ => *it == "" || (key == "revision" && *it == 0),
                };
                fields.retain(|key, it| !is_default(key, it));
                fields.values_mut().for_each(prune);
            }
            value.as_array_mut().into_iter().flatten().for_each(prune);
        }
        let mut value = serde_json::to_value(self).unwrap();
        prune(&mut value);
        value.to_string()
    }

    pub fn runs(&mut self) -> &mut [Run] {
        match self {
            Self::Run(run) | Self::Save(_, run) => std::slice::from_mut(run),
            Self::Race(runs, _) => &mut runs[..],
            Self::KeepState | Self::Event(_) | Self::Wait(_) | Self::LoseLedger => &mut [],
        }
    }
}

pub struct Generator {
    pub rng: Dice,
    /// The first steps, the last one first.
    opening: Vec<Step>,
    focus: Cloud,
    /// For each scope, every commit that there has been, the current one last.
    commits: [Vec<Checkout>; 3],
    saved: BTreeMap<u32, Run>,
    serial: u32,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Dice::new(seed);
        let focus =
            rng.choice([Cloud::Aws, Cloud::Aws, Cloud::Google, Cloud::Google, Cloud::Azure]);
        let commits = ["one", "two", TEAM].map(|scope| {
            let features = [Feature::LacksLab, Feature::ReadsFile, Feature::AsksIpam].into_iter();
            let features = features.filter(|_| scope != TEAM && rng.u8(..4) == 0).collect();
            vec![Checkout { scope: scope.into(), features, ..Checkout::default() }]
        });
        let mut opening = Vec::new();
        if rng.bool() {
            opening.extend([(); 3].map(|()| Step::Event(Event::any_remote(&mut rng))));
            opening.extend(rng.bool().then(|| Step::Event(Event::any_outage(&mut rng))));
        }
        opening.extend(rng.bool().then_some(Step::Event(Event::JoinGateways)));
        opening.extend((rng.u8(..3) == 0).then_some(Step::KeepState));
        Self { rng, opening, focus: focus.unwrap(), commits, saved: BTreeMap::new(), serial: 0 }
    }

    pub fn current(&self) -> &Checkout {
        self.commits[0].last().unwrap()
    }

    pub fn next(&mut self, estate: &Estate, ledger: &[Entry], today: i64) -> Step {
        if let Some(step) = self.opening.pop() {
            return step;
        }
        loop {
            self.serial += 1;
            let scope = self.rng.choice([0, 0, 0, 0, 0, 1, 2]).unwrap();
            return match self.rng.roll(100) {
                roll if roll < 36 || self.commits[scope].len() < 3 => {
                    let (focus, owner) = (self.focus, format!("team-{}", self.serial));
                    let mut editor = Editor { rng: &mut self.rng, estate, today, focus, owner };
                    self.commits[scope].push(editor.edit(self.commits[scope].last().unwrap()));
                    continue;
                }
                ..62 => {
                    let faults =
                        [Fault::LostRequest, Fault::LostReply, Fault::Killed, Fault::Rival];
                    let accident = Accident(self.rng.choice(faults).unwrap(), self.rng.u8(..3));
                    let accident = (self.rng.u8(..5) == 0).then_some(accident);
                    let retries = accident.is_some() && self.rng.bool();
                    Step::Run(Run { accident, retries, ..self.command(scope) })
                }
                62..66 => {
                    let runs = [scope, self.rng.usize(..3)].map(|scope| self.command(scope));
                    Step::Race(
                        runs.map(|run| Run { replan: true, ..run }).into(),
                        self.rng.u32(..1000),
                    )
                }
                66..70 => {
                    let run = self.apply(scope);
                    self.saved.insert(self.serial, run.clone());
                    Step::Save(self.serial, run)
                }
                70..76 => {
                    let Some((&number, run)) = self.rng.choice(&self.saved) else { continue };
                    let mut run =
                        Run { saved: Some(number), replan: self.rng.bool(), ..run.clone() };
                    let current = self.commits[scope].last().unwrap();
                    if self.rng.bool() && current.scope == run.checkout.scope {
                        run.checkout = current.clone();
                    }
                    Step::Run(run)
                }
                76..81 => Step::Wait(self.rng.i64(1..4)),
                81 => Step::LoseLedger,
                _ => Step::Event(Event::any(&mut self.rng, estate, ledger)),
            };
        }
    }

    fn command(&mut self, scope: usize) -> Run {
        let (terms, ..) = TERMS[self.rng.usize(..if scope == 2 { 2 } else { 3 })];
        let (lease, run) = (Some(format!("{terms}/pr-{}", self.rng.u8(..2))), self.apply(scope));
        match self.rng.roll(20) {
            0..3 => Run { checkout: run.checkout, take: lease, ..Run::default() },
            3 | 4 => Run { checkout: run.checkout, give_back: lease, ..Run::default() },
            16.. => {
                let terraform = Some(Resource::any(&mut self.rng, &run.checkout, self.focus));
                Run { checkout: run.checkout, terraform, ..Run::default() }
            }
            _ => run,
        }
    }

    fn apply(&mut self, scope: usize) -> Run {
        let (rng, commits) = (&mut self.rng, &self.commits[scope]);
        let checkout = if rng.u8(..5) == 0 { rng.choice(commits) } else { commits.last() };
        let checkout = checkout.unwrap().clone();
        let target = rng.choice(checkout.claims.keys()).cloned().filter(|_| rng.roll(6) == 0);
        Run { checkout, allow_release: rng.u8(..4) == 0, target, ..Run::default() }
    }
}
