//! Which failures count against a task, and where it is tried next.

use crate::harness::*;

fn one_try() -> Config {
    Config { max_task_failures: 1, ..Config::default() }
}

#[test]
fn the_fourth_failure_aborts_the_stage_with_the_last_error() {
    let mut cluster = Sim::with_executors(["a@node-1"]);
    let job = cluster.submit(&source(1).shuffle(1));
    for attempt in 1..=4 {
        cluster.end(map_task(0), Outcome::Failed(format!("error {attempt}")));
    }

    assert_eq!(
        cluster.error(job),
        "job failed: stage 0 (reduce_by_key), partition 0 failed 4 times\n  last on executor 0 (pod a, node-1): error 4"
    );
}

#[test]
fn failures_are_counted_for_each_task() {
    let mut cluster = Sim::with_executors(["a*10"]);
    let job = cluster.submit(&source(10));
    for partition in (0..10).cycle().take(30) {
        cluster.fail(result_task(partition));
    }

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn failures_are_counted_afresh_in_each_stage_attempt() {
    let mut cluster = Sim::configured(Config { max_task_failures: 2, ..Config::default() }, ["a"]);
    let reduced = source(1).shuffle(1);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    cluster.fail(result_task(0));
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish_running();

    cluster.fail(result_task(0));

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_kill_is_not_counted() {
    let mut cluster = Sim::configured(one_try(), ["a"]);
    let job = cluster.submit(&source(1));

    cluster.end(result_task(0), Outcome::Killed);

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_fatal_error_aborts_at_once_and_later_jobs_run() {
    let mut cluster = Sim::with_executors(["a"]);
    let job = cluster.submit(&source(1));

    cluster.end(result_task(0), Outcome::Fatal("the result cannot be encoded".into()));

    assert!(
        cluster.error(job).ends_with("cannot be retried\n  on executor 0 (pod a, a): the result cannot be encoded")
    );
    let later = cluster.submit(&source(1));
    assert!(cluster.run_to_end(later).is_ok());
}

#[test]
fn an_outcome_that_does_not_fit_its_task_is_a_failure() {
    let stray = FetchFailure { shuffle: ShuffleId(99), map: 0, source: None, message: "gone".into() };
    for (outcome, problem) in [
        (Outcome::MapOutput(vec![1].into()), "1 block sizes for 2 reducers"),
        (Outcome::Result(1), "a map task reported a result"),
        (Outcome::FetchFailed(stray), "which is not its input"),
    ] {
        let mut cluster = Sim::configured(one_try(), ["a"]);
        let job = cluster.submit(&source(1).shuffle(2));
        cluster.end(map_task(0), outcome);

        assert!(cluster.error(job).contains(problem));
    }
}

#[test]
fn a_crash_counts_and_the_error_gives_the_pods_fate_and_advice() {
    let mut cluster = Sim::with_executors([]);
    let job = cluster.submit(&source(1));
    for _ in 0..4 {
        cluster.add("a@node-2");
        cluster.lose("a", Crashed);
    }

    assert_eq!(
        cluster.error(job),
        "job failed: stage 0 (collect), partition 0 failed 4 times\n  \
         last on executor 3 (pod a, node-2): OOMKilled at the 512Mi limit\n  \
         raise memory"
    );
}

#[test]
fn a_disruption_is_not_counted_and_nor_is_a_crash_before_the_task_runs() {
    for (kind, tasks_start) in [(Disrupted, true), (Crashed, false)] {
        let mut cluster = Sim::configured(one_try(), ["a"]);
        cluster.tasks_start = tasks_start;
        let job = cluster.submit(&source(1));
        for _ in 0..10 {
            cluster.lose("a", kind);
            cluster.add("a");
        }

        assert!(cluster.run_to_end(job).is_ok());
    }
}

#[test]
fn a_second_status_for_an_ended_attempt_is_ignored() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source(4));
    let tasks = ["a", "b"].map(|executor| cluster.find(any_task().on(executor)).description.id);
    cluster.finish(any_task().on("a"));
    cluster.lose("b", Crashed);
    let demand = cluster.scheduler.demand();

    for task in tasks {
        cluster.send(Input::TaskEnded(task, Outcome::Result(1)));
        assert_eq!((cluster.commands.len(), cluster.events.len()), (0, 0));
    }
    assert_eq!(cluster.scheduler.demand(), demand);
}

#[test]
fn the_result_that_crosses_the_size_limit_aborts_the_job() {
    let mut cluster = Sim::configured(Config { max_result_size: 100, ..Config::default() }, ["a"]);
    let job = cluster.submit(&source(3));
    cluster.end(result_task(0), Outcome::Result(100));
    assert_eq!(cluster.delivered(), [0]);

    cluster.end(result_task(1), Outcome::Result(1));

    assert_eq!(cluster.commands.len(), 1);
    assert!(cluster.error(job).contains("spark.driver.maxResultSize"));
}

#[test]
fn the_size_limit_is_for_each_job_and_leaves_out_map_outputs() {
    let mut cluster = Sim::configured(Config { max_result_size: 10, ..Config::default() }, ["a"]);
    let reduced = source(4).shuffle(1);
    let jobs = [cluster.submit(&reduced), cluster.submit(&reduced)];

    assert!(jobs.into_iter().all(|job| cluster.run_to_end(job).is_ok()));
}

#[test]
fn a_size_limit_of_zero_is_none() {
    let mut cluster = Sim::configured(Config { max_result_size: 0, ..Config::default() }, ["a"]);
    let job = cluster.submit(&source(2));
    cluster.end(result_task(0), Outcome::Result(u64::MAX));

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_retry_moves_to_another_node_then_to_another_executor_then_away_from_the_last() {
    let config = Config { max_task_failures: 9, ..Config::default() };
    let mut cluster = Sim::configured(config, ["a1@n1", "a2@n1", "b@n2"]);
    cluster.submit(&source_at([vec![Location::Executor(cluster.id("a1"))]]));

    for next in ["b", "a2", "b", "a1"] {
        cluster.fail(result_task(0));
        assert_eq!(cluster.launched(), [result_task(0).on(next)]);
    }
}

#[test]
fn a_retry_waits_for_a_busy_node_while_other_tasks_use_the_one_it_left() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "b", "a"]));

    cluster.fail(result_task(0));
    assert_eq!(cluster.launched(), [result_task(2).on("a")]);
    cluster.finish(result_task(1));
    assert_eq!(cluster.launched(), [result_task(0).on("b")]);
}

#[test]
fn a_waiting_retry_goes_back_when_no_other_executor_is_left() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "b"]));
    cluster.fail(result_task(0));

    cluster.disconnect("b");

    assert_eq!(cluster.launched(), [result_task(0).on("a")]);
}
