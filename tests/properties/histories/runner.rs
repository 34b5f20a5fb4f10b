//! Takes the steps of a history through the engine, and shows the model what each one did.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;

use super::memory::Memory;
use super::plans::{self, Ending, Transcript};
use super::steps::{Generator, Run, Step};
use super::terraform::States;
use crate::engine::apply::{Status, saved_plan};
use crate::plan::{Options, Plan, PlanDocument};
use crate::properties::clouds::{Accident, Effect, Fault, Written};
use crate::properties::product::Product;
use crate::properties::{Property, Tally};
use crate::scope::Subject;
use crate::support::error::Error;

pub struct History {
    pub product: Product,
    memory: Memory,
    /// Each plan, with whether it was allowed to release.
    saved: BTreeMap<u32, (Value, bool)>,
    states: States,
    pub log: String,
    pub tally: Tally,
}

fn options_of(run: &Run) -> Options {
    let subjects = run.target.iter().map(|name| Subject::Claim(name.clone())).collect();
    Options { subjects, allow_release: run.allow_release, ..Options::default() }
}

fn shown(plan: &Plan) -> Value {
    serde_json::to_value(PlanDocument::from(plan)).unwrap()
}

impl History {
    pub fn new() -> Self {
        let (memory, saved, states, log, tally) = Default::default();
        Self { product: Product::new(), memory, saved, states, log, tally }
    }

    pub fn next_of(&self, generator: &mut Generator) -> Step {
        generator.next(&self.product.estate(), &self.memory.ledger(), self.product.day)
    }

    pub async fn take(&mut self, step: &Step) -> Property {
        writeln!(self.log, "{}", step.line()).unwrap();
        self.memory.begin_step();
        let mut step = step.clone();
        for run in step.runs() {
            run.held
                .extend(run.terraform.iter().flat_map(|it| self.states.held(&run.checkout, it)));
        }
        match &step {
            Step::KeepState => self.product.keeps_state = true,
            Step::Wait(days) => self.product.day += days,
            Step::Event(event) => {
                event.happen(&mut self.product.clouds.shared().estate, &self.memory.ledger());
                self.memory.forget_what_is_gone(&self.product.estate());
            }
            Step::LoseLedger => {
                self.product.start_a_new_ledger();
                self.memory = Memory::default();
            }
            Step::Save(number, run) => {
                let plan = self.plan(run).await?;
                self.log += &plans::summary(&plan);
                self.saved.insert(*number, (plan, run.allow_release));
            }
            Step::Run(run) => return self.run_and_settle(run).await,
            Step::Race(runs, seed) => {
                self.product.clouds.shared().delays = Some(Rng::with_seed((*seed).into()));
                let (first, second) =
                    tokio::join!(self.execute(&runs[0], 0), self.execute(&runs[1], 1));
                self.product.clouds.shared().delays = None;
                return self.judge(&[(&runs[0], &first?), (&runs[1], &second?)]);
            }
        }
        Ok(())
    }

    async fn plan(&self, run: &Run) -> Result<Value, String> {
        let planning = self.product.open(&run.checkout, 0).engine.plan(&options_of(run)).await;
        Ok(shown(&planning.map_err(|error| format!("no plan: {error}"))?.plan))
    }

    /// A plan that is applied leaves nothing to do, even if that takes a second try.
    async fn run_and_settle(&mut self, run: &Run) -> Property {
        let mut run = run.clone();
        if let Some(number) = run.saved {
            let Some((_, allow_release)) = self.saved.get(&number) else { return Ok(()) };
            run.allow_release |= allow_release;
        }
        let mut transcript = self.run_alone(&run).await?;
        if transcript.plans.is_empty() || run.saved.is_some() {
            return Ok(());
        }
        let has_rival = matches!(run.accident, Some(Accident(Fault::Rival, _)));
        if run.accident.take().is_some()
            && (has_rival || !matches!(transcript.ending, Ending::Done(_)))
        {
            if !run.retries {
                return Ok(());
            }
            transcript = self.run_alone(&run).await?;
        }
        match transcript.ending {
            Ending::Done(_) => plans::check_settled(&transcript.plans[0], &self.plan(&run).await?),
            ending => Err(format!("a new plan did not apply: {ending:?}")),
        }
    }

    async fn run_alone(&mut self, run: &Run) -> Result<Transcript, String> {
        let before = self.memory.ledger();
        self.product.clouds.shared().accident = run.accident;
        let transcript = self.execute(run, 0).await?;
        let estate = {
            let mut shared = self.product.clouds.shared();
            (shared.accident, shared.is_dead) = (None, false);
            shared.estate.clone()
        };
        let is_an_action = |it: &Written| !matches!(it.effect, Effect::Published);
        let wrote = self.product.clouds.shared().log.iter().any(is_an_action);
        self.judge(&[(run, &transcript)])?;
        if let (Some(plan), None) = (transcript.plans.first(), run.saved) {
            plans::check_nothing_built_is_blocked(plan, &before, &estate, run)?;
        }
        match transcript.ending {
            Ending::Stale(_) if wrote && run.accident.is_none() => {
                return Err("a stale plan wrote something".into());
            }
            Ending::Done(done) => {
                plans::check_done(run, &transcript, done, &before, &self.memory.ledger(), &estate)?;
                self.memory.note_success(run, &estate, self.product.day)?;
            }
            Ending::Stale(_) | Ending::Failed(_) => {}
        }
        Ok(transcript)
    }

    /// Plans pass through their saved form.
    async fn execute(&self, run: &Run, number: usize) -> Result<Transcript, String> {
        let (mut applier, mut plans) = (self.product.open(&run.checkout, number), Vec::new());
        if let Some(resource) = &run.terraform {
            let result = self.states.run(applier, &run.checkout, resource).await?;
            return Ok(Transcript {
                plans,
                ending: result.map_or_else(Ending::Failed, |()| Ending::Done(1)),
            });
        }
        if let Some(lease) = run.take.as_ref().or(run.give_back.as_ref()) {
            let (terms, holder) = lease.split_once('/').unwrap();
            let result = match run.take {
                Some(_) => applier.take_lease(terms, holder, None).await.map(drop),
                None => applier.release_lease(terms, holder).await.map(drop),
            };
            let ending =
                result.map_or_else(|it| Ending::Failed(it.to_string()), |()| Ending::Done(1));
            return Ok(Transcript { plans, ending });
        }
        let mut seen = None;
        plans.push(match run.saved {
            Some(number) => self.saved[&number].0.clone(),
            // Nobody is asked, so the apply goes by the plan's own read.
            None if run.replan => {
                let planned = applier.engine.plan_to_apply(&options_of(run)).await;
                let (plan, read) = planned.map_err(|error| format!("no plan: {error}"))?;
                seen = Some(read);
                shown(&plan)
            }
            None => self.plan(run).await?,
        });
        let plan = saved_plan(PlanDocument::deserialize(&plans[0]).unwrap()).unwrap();
        let report = if run.replan {
            let show = |_: &[String], plan: &Plan| {
                plans.push(shown(plan));
                Ok(())
            };
            applier
                .apply_or_replan(plan, seen, &options_of(run), show)
                .await
                .map(|(_, report)| report)
        } else {
            applier.apply(&plan, None).await
        };
        let ending = match report {
            Ok(report) if report.succeeded() => Ending::Done(report.count(Status::Done)),
            Ok(report) => {
                let errors = report.results.into_iter().filter_map(|outcome| outcome.error);
                Ending::Failed(errors.chain(report.errors).collect())
            }
            Err(Error::Stale(reasons)) => Ending::Stale(reasons.join("; ")),
            Err(error) => Ending::Failed(error.to_string()),
        };
        Ok(Transcript { plans, ending })
    }

    /// Holds each write, in the order in which they took effect, against the model.
    fn judge(&mut self, runs: &[(&Run, &Transcript)]) -> Property {
        for (run, transcript) in runs {
            self.log.extend(transcript.plans.iter().map(plans::summary));
            writeln!(self.log, "  {:?}", transcript.ending).unwrap();
            for what in plans::events(run, transcript) {
                let by = if run.checkout.is_team() { " by the team" } else { "" };
                *self.tally.entry(what + by).or_default() += 1;
            }
            if run.replan && matches!(transcript.ending, Ending::Stale(_)) {
                return Err("planning again did not help".into());
            }
        }
        let log = std::mem::take(&mut self.product.clouds.shared().log);
        for written in log {
            let (run, transcript) = runs[written.run];
            plans::check_as_shown(&written, &self.memory.ledger(), run, &transcript.plans)?;
            self.memory.follow(&written, run, self.product.day)?;
        }
        Ok(())
    }
}
