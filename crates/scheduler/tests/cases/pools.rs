//! How pools share the slots.

use crate::harness::*;

/// The job of each task, which must be a result task, in the order of their launches.
fn jobs_of(mut tasks: Vec<Task>) -> Vec<JobId> {
    tasks.sort_by_key(|task| task.description.id);
    let job = |task: &Task| match task.description.kind {
        TaskKind::Result(job) => job,
        TaskKind::ShuffleMap(_) => panic!("{task:?} is a map task"),
    };
    tasks.iter().map(job).collect()
}

/// Ends the oldest task this many times, and returns the jobs that got the slots.
fn successors(cluster: &mut Sim, count: usize) -> Vec<JobId> {
    let mut jobs = Vec::new();
    for _ in 0..count {
        cluster.finish(any_task());
        jobs.extend(jobs_of(cluster.launched()));
    }
    jobs
}

#[test]
fn a_freed_slot_goes_to_the_pool_with_the_fewest_running_tasks() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let red = cluster.submit_to("red", &source(20));
    assert_eq!(cluster.launched().len(), 4, "a pool that is alone takes every slot");
    let blue = cluster.submit_to("blue", &source(20));
    assert_eq!(cluster.killed(), NONE);

    assert_eq!(successors(&mut cluster, 6), [blue, blue, red, red, blue, blue]);
}

#[test]
fn slots_that_come_at_once_are_shared_and_what_one_pool_cannot_use_goes_to_the_others() {
    let mut cluster = Sim::with_executors([]);
    let [red, green, blue] =
        [("red", 9), ("green", 1), ("blue", 9)].map(|(pool, n)| cluster.submit_to(pool, &source(n)));

    cluster.add("a*7");

    assert_eq!(jobs_of(cluster.launched()), [red, green, blue, red, blue, red, blue]);
}

#[test]
fn more_jobs_win_a_pool_no_more_slots_and_its_earliest_job_goes_first() {
    let mut cluster = Sim::with_executors([]);
    let [first, second, _] = [(); 3].map(|()| cluster.submit_to("red", &source(2)));
    let blue = cluster.submit_to("blue", &source(9));

    cluster.add("a*6");

    assert_eq!(jobs_of(cluster.launched()), [first, blue, first, blue, second, blue]);
}

#[test]
fn jobs_with_no_pool_are_one_pool() {
    let mut cluster = Sim::with_executors([]);
    let [first, _] = [(); 2].map(|()| cluster.submit(&source(9)));
    let blue = cluster.submit_to("blue", &source(9));

    cluster.add("a*4");

    assert_eq!(jobs_of(cluster.launched()), [first, blue, first, blue]);
}

#[test]
fn pools_that_outnumber_the_slots_take_turns() {
    let mut cluster = Sim::with_executors(["a"]);
    let [red, green, blue] = ["red", "green", "blue"].map(|pool| cluster.submit_to(pool, &source(9)));

    assert_eq!(successors(&mut cluster, 6), [green, blue, red, green, blue, red]);
}

#[test]
fn a_slot_refused_for_locality_passes_to_the_next_pool() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.submit_to("red", &source_on(["a", "a"]));
    let blue = cluster.submit_to("blue", &source(9));

    cluster.add("b*3");

    assert_eq!(jobs_of(cluster.launched()), [blue, blue, blue]);
}

#[test]
fn pools_whose_waits_end_together_share_the_idle_slots() {
    let mut cluster = Sim::with_executors(["a", "b*4"]);
    cluster.submit(&source_on(["a"]));
    let [red, blue] = ["red", "blue"].map(|pool| cluster.submit_to(pool, &source_on(["a"; 4])));
    assert_eq!(cluster.launched(), NONE);

    cluster.wait(3000);

    assert_eq!(jobs_of(cluster.launched()), [red, blue, red, blue]);
}

#[test]
fn the_tasks_of_a_lost_executor_no_longer_count_against_their_pool() {
    let mut cluster = Sim::with_executors(["a*3"]);
    let red = cluster.submit_to("red", &source(9));
    let blue = cluster.submit_to("blue", &source(9));
    cluster.lose("a", Crashed);

    cluster.add("b*4");

    assert_eq!(jobs_of(cluster.launched()), [blue, red, blue, red]);
}

#[test]
fn a_shared_stage_moves_to_the_pool_of_the_earliest_job_still_active() {
    let mut cluster = Sim::with_executors([]);
    let reduced = source(2).shuffle(1);
    let red = cluster.submit_to("red", &reduced);
    let blue = cluster.submit_to("blue", &source(2));
    cluster.submit_to("blue", &reduced);
    cluster.send(Input::CancelJob(red));

    cluster.add("a*2");

    assert_eq!(jobs_of(cluster.launched()), [blue, blue]);
}

#[test]
fn a_pool_is_forgotten_with_its_last_task() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let red = cluster.submit_to("red", &source(3));
    let blue = cluster.submit_to("blue", &source(3));

    cluster.send(Input::CancelJob(red));
    cluster.run_to_end(blue).unwrap();

    assert_eq!(cluster.scheduler.footprint().work, 0);
}
