//! Seeded property tests of the whole engine. They are compiled into the library's own tests.
//!
//! `SEEDS=100000` runs more of them, and `SEED=N` one alone.

mod agreement;
mod checkout;
mod clouds;
mod dice;
mod edits;
mod estate;
mod events;
mod histories;
mod ledger;
mod listing;
mod product;
mod span;

use std::collections::BTreeMap;
use std::thread;

/// The fault, if a property does not hold.
type Property = Result<(), String>;

/// How often each thing happened. A generator that never gets far proves nothing.
type Tally = BTreeMap<String, u64>;

const THREADS: usize = 2;
/// On each thread. A long run should show several faults, and not bury them.
const MOST_FAILURES: usize = 8;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().unwrap())
}

fn block_on<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

/// Fails unless the property holds for each seed, and each of `expected` has happened.
fn for_seeds(default: u64, expected: &[&str], property: fn(u64, &mut Tally) -> Property) {
    let first = setting("SEED").unwrap_or(0);
    let count = setting("SEEDS").or(setting("SEED").map(|_| 1)).unwrap_or(default);
    let run = |thread| {
        let (mut tally, mut failed) = (Tally::new(), Vec::new());
        for seed in (first..first + count).skip(thread).step_by(THREADS) {
            if let Err(fault) = property(seed, &mut tally) {
                println!("SEED={seed}: {fault}\n");
                failed.push(seed);
            }
            if failed.len() == MOST_FAILURES {
                break;
            }
        }
        (tally, failed)
    };
    let (tallies, failed): (Vec<_>, Vec<_>) = thread::scope(|threads| {
        let running = Vec::from_iter((0..THREADS).map(|at| threads.spawn(move || run(at))));
        running.into_iter().map(|thread| thread.join().unwrap()).unzip()
    });
    let mut tally = Tally::new();
    for (what, times) in tallies.into_iter().flatten() {
        *tally.entry(what).or_default() += times;
    }
    println!("{tally:?}");
    assert_eq!(failed.concat(), [0; 0], "these seeds failed");
    for what in expected.iter().filter(|_| count >= default) {
        assert!(tally.contains_key(*what), "no seed had: {what}");
    }
}
