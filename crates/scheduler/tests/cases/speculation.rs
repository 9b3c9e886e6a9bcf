//! Second copies of slow tasks.

use crate::harness::*;

fn speculating(rule: Speculation) -> Config {
    Config { speculation: Some(rule), ..Config::default() }
}

fn half() -> Speculation {
    Speculation { quantile: 0.5, ..Speculation::default() }
}

/// Task 0 took a second, and task 1, on `a`, has just been copied to `b`.
fn copied() -> (Sim, JobId) {
    let mut cluster = Sim::configured(speculating(half()), ["a*2", "a2@a", "b"]);
    let job = cluster.submit(&source_at([(); 2].map(|()| vec![Location::Executor(ExecutorId(0))])));
    cluster.wait(1000);
    cluster.finish(result_task(0));
    cluster.wait(2000);
    assert_eq!(cluster.launched(), NONE);
    cluster.wait(100);
    (cluster, job)
}

#[test]
fn a_task_three_times_slower_than_the_median_gets_one_copy_on_another_node() {
    let (mut cluster, _) = copied();

    assert_eq!(cluster.launched(), [result_task(1).speculative().on("b")]);
    cluster.add("c");
    cluster.wait(60_000);
    assert_eq!((cluster.launches_of(result_task(1)), cluster.scheduler.next_deadline()), (2, None));
}

#[test]
fn nothing_is_copied_by_default() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source(2));
    cluster.finish(result_task(0));

    cluster.wait(60_000);

    assert_eq!(cluster.launched(), NONE);
}

#[test]
fn the_limit_comes_from_the_median_and_not_from_the_extremes() {
    let mut cluster = Sim::configured(speculating(Speculation { quantile: 0.75, ..half() }), ["a*4", "b*4"]);
    cluster.submit(&source(4));
    for (partition, later) in [(0, 0), (1, 1000), (2, 200)] {
        cluster.wait(later);
        cluster.finish(result_task(partition));
    }

    cluster.wait(1800);
    assert_eq!(cluster.launched(), NONE);
    cluster.wait(100);
    assert_eq!(cluster.launched(), [result_task(3).speculative()]);
}

#[test]
fn a_copy_avoids_the_nodes_of_earlier_attempts_too() {
    let mut cluster = Sim::configured(speculating(half()), ["a", "b"]);
    cluster.submit(&source_on(["a", "b"]));
    cluster.finish(result_task(1));
    cluster.fail(result_task(0));
    cluster.wait(1000);
    assert_eq!(cluster.running(), [result_task(0).on("b")]);

    cluster.add("c");

    assert_eq!(cluster.launched(), [result_task(0).speculative().on("c")]);
}

#[test]
fn nothing_is_copied_before_the_quantile_has_finished() {
    let mut cluster = Sim::configured(speculating(Speculation::default()), ["a*10", "b*10"]);
    cluster.submit(&source(10));
    for partition in 0..8 {
        cluster.finish(result_task(partition));
    }
    cluster.wait(60_000);
    assert_eq!(cluster.launched(), NONE);

    cluster.finish(result_task(8));
    cluster.wait(100);
    assert_eq!(cluster.launched(), [result_task(9).speculative()]);
}

#[test]
fn nothing_is_copied_within_the_least_runtime() {
    let mut cluster = Sim::configured(speculating(Speculation { min_runtime: millis(5000), ..half() }), ["a", "b"]);
    cluster.submit(&source(2));
    cluster.finish(result_task(0));

    cluster.wait(5000);
    assert_eq!(cluster.launched(), NONE);
    cluster.wait(100);
    assert_eq!(cluster.launched(), [result_task(1).speculative()]);
}

#[test]
fn the_first_copy_to_succeed_wins_and_the_other_is_reported_killed() {
    let (mut cluster, job) = copied();

    cluster.finish(result_task(1).on("b"));
    assert_eq!(cluster.killed(), [result_task(1).on("a")]);
    assert_eq!(cluster.outcome(job), Some(Ok(JobOutput::Delivered)));

    cluster.finish(result_task(1).on("a"));
    assert_eq!((cluster.end_reasons(), cluster.delivered()), (vec![EndReason::Killed], vec![]));
}

#[test]
fn an_original_that_finishes_first_kills_its_copy() {
    let (mut cluster, _) = copied();

    cluster.finish(result_task(1).on("a"));

    assert_eq!(cluster.killed(), [result_task(1).speculative()]);
}

#[test]
fn whatever_a_losing_map_copy_reports_the_winners_output_stands() {
    for outcome in [Outcome::MapOutput(vec![10].into()), Outcome::Failed("interrupted".into())] {
        let mut cluster = Sim::configured(Config { max_task_failures: 1, ..speculating(half()) }, ["a", "b"]);
        let reduced = source_on(["a", "b"]).shuffle(1);
        let job = cluster.submit(&reduced);
        cluster.finish(map_task(1));
        cluster.wait(1000);
        cluster.finish(map_task(0).speculative());

        cluster.end(map_task(0).on("a"), outcome);

        assert_eq!(cluster.end_reasons(), [EndReason::Killed]);
        assert_eq!(cluster.output_locations(&reduced), Some(vec!["b", "b"]));
        assert!(cluster.run_to_end(job).is_ok());
    }
}

#[test]
fn a_task_is_not_requeued_while_its_other_copy_runs() {
    let (mut cluster, job) = copied();

    cluster.fail(result_task(1).on("a"));

    assert_eq!(cluster.launched(), NONE);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn ordinary_tasks_go_before_a_waiting_copy() {
    let mut cluster = Sim::configured(speculating(Speculation { quantile: 0.25, ..half() }), ["a*2"]);
    cluster.submit(&source(4));
    cluster.finish(result_task(0));
    cluster.wait(1000);

    cluster.add("b");
    assert_eq!(cluster.launched(), [result_task(3)]);
    cluster.add("c");
    assert_eq!(cluster.launched(), [result_task(1).speculative()]);
}

#[test]
fn a_copy_with_no_other_node_waits_as_demand_and_sets_no_deadline() {
    let mut cluster = Sim::configured(speculating(half()), ["a*4"]);
    cluster.submit(&source(2));
    cluster.finish(result_task(0));

    cluster.wait(1000);

    assert_eq!(cluster.launched(), NONE);
    assert_eq!((cluster.scheduler.demand().pending_tasks, cluster.scheduler.next_deadline()), (1, None));
}

#[test]
fn a_zombie_attempt_is_never_copied() {
    let mut cluster = Sim::configured(speculating(Speculation { quantile: 0.1, ..half() }), ["a*4", "b*4"]);
    let reduced = source(1).shuffle(3);
    cluster.submit(&reduced);
    cluster.finish_running();
    cluster.finish(result_task(0));
    cluster.fail_fetch(result_task(1), &reduced, 0);

    cluster.wait(60_000);

    assert_eq!(cluster.launched(), [map_task(0)]);
}

#[test]
fn a_task_whose_input_has_been_lost_is_not_copied() {
    let mut cluster = Sim::configured(speculating(half()), ["mapper", "a", "b"]);
    cluster.submit(&source_on(["mapper"]).shuffle(2).edit(|it| it.hints = vec![vec![node("a")], vec![node("b")]]));
    cluster.finish_running();
    cluster.finish(result_task(0));
    cluster.lose("mapper", Disrupted);

    cluster.wait(60_000);

    assert_eq!(cluster.launched(), NONE);
}

#[test]
fn a_threshold_gets_tasks_copied_only_in_a_set_that_fits_one_executor() {
    let copies = |threshold: Option<u64>, tasks| {
        let rule = Speculation { threshold: threshold.map(millis), ..Speculation::default() };
        let mut cluster = Sim::configured(speculating(rule), ["a*2", "b*2", "c*2"]);
        cluster.submit(&source(tasks));
        cluster.wait(5000);
        assert_eq!(cluster.launched(), NONE);
        cluster.wait(100);
        cluster.launched().len()
    };

    assert_eq!([copies(None, 1), copies(Some(5000), 1), copies(Some(5000), 2), copies(Some(5000), 3)], [0, 1, 2, 0]);
}
