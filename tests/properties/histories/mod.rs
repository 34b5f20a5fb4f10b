//! Generated histories of edits, applies and accidents, each step held against a naive model.
//!
//! `HISTORIES=100000` runs more of them, and `HISTORY=N` one alone. A failure prints its steps.

mod checkout;
mod clouds;
mod model;
mod product;
mod state;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::thread;

use fastrand::Rng;
use serde_json::Value;

use self::checkout::Checkout;
use self::clouds::{Accident, Fault};
use self::model::Permit;
use self::product::{Applied, Product};
use self::state::State;

const DEFAULT_HISTORIES: u64 = 600;
/// Later histories that once broke a promise.
const RARE: &[u64] = &[
    2871, 3873, 5916, 10254, 17001, 19803, 20319, 20475, 30246, 34162, 35783, 44535, 49662, 49672,
    53524, 59652, 62661, 68702, 70424, 73783, 74044, 78334, 89053, 93105, 93812,
];
/// On each thread. A long run should show several faults, and not bury them.
const MOST_FAILURES: usize = 25;
const STEPS: usize = 30;
const SCOPES: [&str; 2] = ["one", "two"];

type Verdict = Result<(), String>;

struct History {
    rng: Rng,
    product: Product,
    /// For each scope, every commit that there has been, the current one last.
    commits: [Vec<Checkout>; 2],
    saved: Vec<Saved>,
    /// By scope and former name, the name that the ledger was seen to give the claim.
    renames: BTreeMap<(String, String), String>,
    log: String,
    counts: BTreeMap<String, u64>,
}

#[derive(Clone)]
struct Saved {
    checkout: Checkout,
    document: Value,
    allow_release: bool,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // A history that keeps to a few networks has more collisions in them.
        let focus = rng.u8(..);
        let commits = SCOPES.map(|scope| vec![Checkout::new(scope, focus)]);
        let (saved, renames, log, counts) = Default::default();
        Self { rng, product: Product::new(), commits, saved, renames, log, counts }
    }

    fn note(&mut self, step: impl std::fmt::Display) {
        writeln!(self.log, "{step}").unwrap();
    }

    fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    async fn step(&mut self) -> Verdict {
        let scope = usize::from(self.rng.u8(..5) == 0);
        let current = self.commits[scope].last().unwrap().clone();
        let old = self.rng.choice(&self.commits[scope]).unwrap().clone();
        match self.rng.u8(..100) {
            0..36 => {
                let edited = current.edited(&mut self.rng, self.product.day());
                self.commits[scope].push(edited);
                Ok(())
            }
            36..58 => self.plan_and_apply(current, None).await,
            58..64 => {
                let accident = Accident::new(&mut self.rng);
                self.plan_and_apply(current, Some(accident)).await
            }
            64..70 => self.plan_and_apply(old, None).await,
            70..75 => self.save(current).await.map(|saved| self.saved.push(saved)),
            75..82 => {
                let Some(mut saved) = self.rng.choice(&self.saved).cloned() else { return Ok(()) };
                if self.rng.bool() && saved.checkout.scope == current.scope {
                    saved.checkout = current;
                }
                self.note("a saved plan:");
                self.apply(&saved, None).await.map(drop)
            }
            82..87 => self.lease(&current).await,
            87..91 => {
                self.product.pass_days(self.rng.i64(1..4));
                self.note(format!("day {}", self.product.day()));
                Ok(())
            }
            _ => {
                let ledger = self.product.state().ledger;
                let change = self.product.clouds.change_by_hand(&mut self.rng, &ledger);
                self.note(change);
                Ok(())
            }
        }
    }

    async fn save(&mut self, checkout: Checkout) -> Result<Saved, String> {
        let allow_release = self.rng.u8(..4) == 0;
        self.note(format!(
            "plan, allow_release {allow_release}, of\n{}",
            checkout.claims_as_text()
        ));
        let document = self.product.plan(&checkout, allow_release).await?;
        self.note(model::summary(&document));
        Ok(Saved { checkout, document, allow_release })
    }

    async fn plan_and_apply(&mut self, checkout: Checkout, accident: Option<Accident>) -> Verdict {
        let saved = self.save(checkout).await?;
        match self.apply(&saved, accident).await? {
            Applied::Stale(why) if accident.is_none() => {
                Err(format!("a new plan was stale: {why}"))
            }
            Applied::Failed(why) if accident.is_none() => Err(format!("a new plan failed: {why}")),
            Applied::Stale(_) | Applied::Failed(_) => Ok(()),
            Applied::Done if accident.is_some_and(|it| it.fault == Fault::Rival) => Ok(()),
            Applied::Done => {
                let next = self.product.plan(&saved.checkout, saved.allow_release).await?;
                model::check_settled(&saved.document, &next)
            }
        }
    }

    async fn apply(
        &mut self,
        saved: &Saved,
        accident: Option<Accident>,
    ) -> Result<Applied, String> {
        let before = self.product.state();
        let applied = self.product.apply(&saved.checkout, &saved.document, accident).await?;
        self.note(format!("apply with {accident:?}: {applied:?}"));
        let after = self.product.state();
        let permit = Permit { allow_release: saved.allow_release, lease: None };
        self.check(&before, &after, &saved.checkout, &permit)?;
        model::check_as_shown(&before, &after, &saved.document, &applied)?;
        if let Applied::Done = applied {
            for action in saved.document["actions"].as_array().unwrap() {
                let carved = if action["parent"].is_null() { "" } else { " carved" };
                let further = if action["extends"].is_null() { "" } else { " further" };
                self.count(&format!("{}{carved}{further}", action["kind"].as_str().unwrap()));
            }
        }
        self.count(applied.word());
        Ok(applied)
    }

    async fn lease(&mut self, checkout: &Checkout) -> Verdict {
        let terms = *self.rng.choice(&["previews", "slices"]).unwrap();
        let holder = format!("pr-{}", self.rng.u8(..3));
        let (takes, before) = (self.rng.u8(..3) > 0, self.product.state());
        let accident = (self.rng.u8(..4) == 0).then(|| Accident::new(&mut self.rng));
        let result = self.product.lease(checkout, terms, &holder, takes, accident).await?;
        self.note(format!("lease {terms} {holder}, taken {takes}, with {accident:?}: {result:?}"));
        let (after, name) = (self.product.state(), format!("{terms}/{holder}"));
        model::check_lease(&before, &after, checkout.scope, &name, takes, result.is_ok())?;
        self.count(if result.is_ok() { "lease" } else { "lease refused" });
        let permit = Permit { allow_release: false, lease: (!takes).then_some(name) };
        self.check(&before, &after, checkout, &permit)
    }

    fn check(
        &mut self,
        before: &State,
        after: &State,
        checkout: &Checkout,
        permit: &Permit,
    ) -> Verdict {
        model::check_nothing_overlaps(before, after, checkout)?;
        model::check_nothing_moved_or_freed(before, after, checkout, permit)?;
        model::check_names(before, after, checkout, permit, &mut self.renames)
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().unwrap())
}

/// Gives how often each thing happened, and the seeds that failed. Their steps are printed.
fn run(seeds: impl Iterator<Item = u64>) -> (BTreeMap<String, u64>, Vec<u64>) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (mut counts, mut failed) = (BTreeMap::new(), Vec::new());
    for seed in seeds {
        let mut history = History::new(seed);
        if let Err(fault) = (0..STEPS).try_for_each(|_| runtime.block_on(history.step())) {
            println!("{}\nHISTORY={seed}: {fault}", history.log);
            failed.push(seed);
        }
        for (what, times) in history.counts {
            *counts.entry(what).or_default() += times;
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    (counts, failed)
}

#[test]
fn no_history_breaks_a_promise() {
    if let Some(seed) = setting("HISTORY") {
        return assert_eq!(run([seed].into_iter()).1, [0; 0], "these histories failed");
    }
    let (all, cores) = (setting("HISTORIES").unwrap_or(DEFAULT_HISTORIES), 2);
    let seeds = || RARE.iter().copied().chain(0..all);
    let (counts, failed): (Vec<_>, Vec<_>) = thread::scope(|threads| {
        let share = |core| threads.spawn(move || run(seeds().skip(core).step_by(cores)));
        let shares = Vec::from_iter((0..cores).map(share));
        shares.into_iter().map(|share| share.join().unwrap()).unzip()
    });
    println!("{counts:?}");
    assert_eq!(failed.concat(), [0; 0], "these histories failed");
    // A generator that never got this far would prove nothing.
    for what in [
        "create_subnet",
        "create_subnet carved",
        "reserve carved",
        "reserve further",
        "record",
        "release",
        "tag",
        "stale",
        "failed",
        "lease",
    ] {
        assert!(counts.iter().any(|it| it.contains_key(what)), "no history had a {what}");
    }
}
