//! Drives the scheduler with random programs and random faults, and checks its invariants after every step.
//!
//! ```text
//! cargo test -p firesteel-scheduler --test simulation -- --nocapture     # 2,000 seeds, with coverage counts
//! FIRESTEEL_SEEDS=0..200000 cargo test --release -p firesteel-scheduler --test simulation -- --nocapture random
//! FIRESTEEL_SEEDS=17 cargo test -p firesteel-scheduler --test simulation -- --nocapture random    # one, traced
//! ```
//!
//! `world` holds the clock and the network. `user` submits jobs from a `program`, `faults` breaks things, `drains`
//! moves outputs, and `executors` run tasks on `data`. The `referee` sees all that goes in and out of the scheduler.

mod coverage;
mod data;
mod drains;
mod executors;
mod faults;
mod invariant;
mod program;
mod random;
mod referee;
mod scenario;
mod user;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::coverage::Coverage;
use crate::scenario::Scenario;
use crate::world::World;

const SEEDS_VARIABLE: &str = "FIRESTEEL_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..2000;

#[test]
fn random_programs_under_random_faults_keep_every_invariant() {
    let seeds = chosen_seeds();
    let count = seeds.end - seeds.start;
    let mut coverage = Coverage::default();
    for seed in seeds.clone() {
        let mut world = World::new(Scenario::from_seed(seed), count == 1);
        let problem = match catch_unwind(AssertUnwindSafe(|| world.run())) {
            Ok(Ok(_)) => {
                coverage.absorb(&world.referee.coverage);
                continue;
            }
            Ok(Err(violation)) => violation.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        panic!("seed {seed}, at {} ms: {problem}\n  replay it with {SEEDS_VARIABLE}={seed}", world.now);
    }
    println!("seeds {seeds:?}\n{coverage}");
    if count >= USUAL_SEEDS.end {
        assert_eq!(coverage.missing(), [], "these never happened, so nothing was proved about them");
    }
}

#[test]
fn a_seed_always_gives_the_same_run() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| {
            let mut world = World::new(Scenario::from_seed(seed), false);
            (world.run().ok(), world.now, world.referee.coverage)
        });
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn a_loop_of_jobs_that_releases_its_data_does_not_grow() {
    // The run itself checks that no work and no data are left between one job and the next.
    peak_of(Scenario::job_loop(200));

    let [short, long] = [50, 200].map(|jobs| peak_of(Scenario { outages: 0, ..Scenario::job_loop(jobs) }));
    // A cancelled group is remembered, and there are two groups.
    assert!(long <= short + 2, "{short} records of the cluster grew to {long}");
}

#[test]
fn executors_that_come_and_go_are_forgotten() {
    let [many, more] = [5000, 10_000].map(|losses| peak_of(Scenario::churn(losses)));

    assert!(more <= many + many / 100, "{many} records of the cluster grew to {more}");
}

fn peak_of(scenario: Scenario) -> usize {
    World::new(scenario, false).run().unwrap_or_else(|violation| panic!("{violation}"))
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var(SEEDS_VARIABLE) else { return USUAL_SEEDS };
    let parse = || match text.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => text.parse::<u64>().ok().and_then(|seed| Some(seed..seed.checked_add(1)?)),
    };
    let seeds = parse().filter(|seeds| !seeds.is_empty());
    seeds.unwrap_or_else(|| panic!("{SEEDS_VARIABLE} is {text:?}; give a seed such as 17, or a range such as 0..5000"))
}
