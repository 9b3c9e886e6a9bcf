//! The order in which slots and tasks are matched.

use crate::harness::*;

fn executors_of(tasks: Vec<Task>) -> Vec<&'static str> {
    tasks.iter().map(|task| task.on).collect()
}

#[test]
fn tasks_are_spread_over_executors_one_to_a_visit() {
    let mut cluster = Sim::with_executors(["a*4", "b*4"]);
    cluster.submit(&source(4));

    assert_eq!(["a", "b"].map(|executor| cluster.launches_of(any_task().on(executor))), [2, 2]);
}

#[test]
fn the_seed_alone_decides_the_order_of_executors() {
    let order = |seed| {
        let mut cluster = Sim::configured(Config { seed, ..Config::default() }, ["a", "b", "c", "d", "e", "f"]);
        cluster.submit(&source(6));
        executors_of(cluster.launched())
    };

    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn low_partitions_go_first_and_a_failed_task_jumps_the_queue() {
    let mut cluster = Sim::with_executors(["a*2"]);
    cluster.submit(&source(4));
    assert_eq!(cluster.launched(), [result_task(0), result_task(1)]);

    cluster.fail(result_task(1));

    assert_eq!(cluster.launched(), [result_task(1)]);
    assert_eq!(cluster.launched()[0].description.attempt, 1);
}

#[test]
fn a_task_needs_all_of_its_cores_on_one_executor() {
    let mut cluster = Sim::configured(Config { task_cpus: 2, ..Config::default() }, ["a*3", "b*1"]);
    cluster.submit(&source(4));
    assert_eq!(cluster.launched(), [result_task(0).on("a")]);

    cluster.fail(result_task(0));
    assert_eq!(cluster.launched(), [result_task(0).on("a")]);
}

#[test]
fn tasks_wait_for_an_executor_with_no_deadline() {
    let mut cluster = Sim::with_executors([]);
    cluster.submit(&source(2));
    assert_eq!((cluster.scheduler.demand().pending_tasks, cluster.scheduler.next_deadline()), (2, None));

    cluster.add("a");

    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_killed_task_keeps_its_slot_until_it_ends() {
    let mut cluster = Sim::with_executors(["a"]);
    let job = cluster.submit(&source(1));
    cluster.submit(&source(1));

    cluster.send(Input::CancelJob(job));
    assert_eq!(cluster.launched(), NONE);
    cluster.end(any_task(), Outcome::Killed);
    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn slots_go_to_the_earliest_job_and_then_to_its_earliest_stage() {
    let mut cluster = Sim::with_executors([]);
    cluster.submit(&source(1).shuffle(1).zip(&source(1).shuffle(1)));
    let later = cluster.submit(&source(1));
    cluster.add("a");

    let mut stages = Vec::new();
    while cluster.outcome(later).is_none() {
        stages.push(cluster.find(any_task()).description.stage.0);
        cluster.finish_running();
    }
    assert_eq!(stages, [0, 1, 2, 3]);
}

#[test]
fn an_earlier_job_waits_for_a_later_jobs_running_task_and_then_goes_first() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let earlier = cluster.submit(&source(1).shuffle(2));
    let later = cluster.submit(&source(2));

    cluster.finish(map_task(0));
    assert_eq!((cluster.killed().len(), cluster.launched().len()), (0, 1));
    assert_eq!(cluster.find(any_task()).description.kind, TaskKind::Result(later));

    cluster.finish(any_task());
    assert_eq!(cluster.find(result_task(1)).description.kind, TaskKind::Result(earlier));
}

#[test]
fn a_shared_stage_takes_its_place_from_the_earliest_job_still_active() {
    let mut cluster = Sim::with_executors([]);
    let reduced = source(1).shuffle(1);
    let first = cluster.submit(&reduced);
    cluster.submit(&source(1));
    cluster.submit(&reduced);
    cluster.send(Input::CancelJob(first));

    cluster.add("a");

    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_slot_refused_for_locality_passes_to_the_next_job() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.submit(&source_on(["a", "a"]));
    let later = cluster.submit(&source(1));

    cluster.add("b");

    assert_eq!(cluster.find(any_task().on("b")).description.kind, TaskKind::Result(later));
}

#[test]
fn the_scheduler_can_move_to_another_thread() {
    let scheduler = Scheduler::new(Config::default());
    assert_eq!(std::thread::spawn(move || scheduler.next_deadline()).join().unwrap(), None);
}
