//! Dynamic allocation: the executor target, and retiring idle executors.

use crate::harness::*;

const IDLE: u64 = 60_000;

fn rule() -> Allocation {
    Allocation {
        min: 0,
        max: 100,
        initial: 0,
        slots: 1,
        backlog_timeout: millis(1000),
        sustained_backlog_timeout: millis(1000),
        ratio: 1.0,
        idle_timeout: millis(IDLE),
        cached_idle_timeout: None,
    }
}

fn allocating(rule: Allocation) -> Config {
    Config { allocation: Some(rule), ..Config::default() }
}

/// The target now, and after each of the following seconds.
fn targets<const N: usize>(cluster: &mut Sim) -> [u32; N] {
    std::array::from_fn(|second| {
        cluster.wait(if second == 0 { 0 } else { 1000 });
        cluster.wanted()
    })
}

/// `a` is idle, and holds a cached partition.
fn caching(rule: Allocation) -> (Sim, Rdd) {
    let mut cluster = Sim::configured(allocating(rule), ["a"]);
    let cached = source(1).cached();
    cluster.submit(&cached);
    cluster.cache(result_task(0), &cached);
    cluster.finish_running();
    (cluster, cached)
}

#[test]
fn without_dynamic_allocation_there_is_no_target_and_no_executor_retires() {
    let cluster = Sim::with_executors(["a"]);

    assert_eq!((cluster.scheduler.executors_wanted(), cluster.scheduler.next_deadline()), (None, None));
}

#[test]
fn the_target_leaves_zero_at_once_and_then_grows_in_doubling_steps_up_to_the_need() {
    let mut cluster = Sim::configured(allocating(Allocation { slots: 4, ..rule() }), []);
    assert_eq!(cluster.wanted(), 0);

    cluster.submit(&source(100));

    assert_eq!(targets(&mut cluster), [1, 3, 7, 15, 25]);
    assert_eq!(cluster.scheduler.next_deadline(), None);
}

#[test]
fn the_first_step_waits_for_the_backlog_timeout_and_later_ones_for_the_sustained_one() {
    let mut cluster = Sim::configured(allocating(Allocation { min: 1, backlog_timeout: millis(3000), ..rule() }), []);

    cluster.submit(&source(100));

    assert_eq!(targets(&mut cluster), [1, 1, 1, 2, 4, 8]);
}

#[test]
fn the_target_is_capped_by_the_maximum_and_scaled_by_the_ratio() {
    for (rule, cap) in [(Allocation { max: 5, ..rule() }, 5), (Allocation { ratio: 0.25, ..rule() }, 6)] {
        let mut cluster = Sim::configured(allocating(rule), []);
        cluster.submit(&source(21));

        assert_eq!(targets(&mut cluster), [1, 3, cap, cap]);
    }
}

#[test]
fn the_step_returns_to_one_at_a_cap() {
    let mut cluster = Sim::configured(allocating(rule()), []);
    cluster.submit(&source(7));
    assert_eq!(targets(&mut cluster), [1, 3, 7]);

    cluster.submit(&source(50));

    assert_eq!(targets(&mut cluster), [7, 8, 10, 14]);
}

#[test]
fn the_target_falls_at_once_to_the_need_or_the_minimum_and_stops_no_executor() {
    let mut cluster = Sim::configured(allocating(Allocation { min: 1, initial: 3, ..rule() }), ["a", "b", "c"]);
    cluster.submit(&source(3));

    for (partition, wanted) in [(0, 2), (1, 1), (2, 1)] {
        cluster.finish(result_task(partition));
        assert_eq!((cluster.wanted(), cluster.retired()), (wanted, vec![]));
    }
}

#[test]
fn a_waiting_speculative_copy_calls_for_a_second_executor() {
    let speculation = Some(Speculation { threshold: Some(millis(500)), ..Speculation::default() });
    let mut cluster = Sim::configured(Config { speculation, ..allocating(Allocation { slots: 4, ..rule() }) }, ["a*4"]);

    cluster.submit(&source(1));

    assert_eq!(targets(&mut cluster), [1, 1, 2, 2]);
}

#[test]
fn the_initial_target_lasts_until_the_first_idle_timeout() {
    let mut cluster = Sim::configured(allocating(Allocation { initial: 2, ..rule() }), ["a", "b"]);

    cluster.wait(IDLE - 1);
    assert_eq!(cluster.wanted(), 2);
    cluster.wait(1);
    assert_eq!((cluster.wanted(), cluster.retired()), (0, vec!["a", "b"]));
}

#[test]
fn start_up_waits_for_no_more_executors_than_are_wanted() {
    let config = Config { startup_executors: 8, ..allocating(Allocation { initial: 10, ..rule() }) };
    let mut cluster = Sim::configured(config, ["a"]);

    cluster.submit(&source_on(["a"]));

    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn an_executor_retires_a_minute_after_its_last_task_and_gets_no_other() {
    let mut cluster = Sim::configured(allocating(rule()), ["a"]);
    cluster.submit(&source(1));
    cluster.wait(2 * IDLE);
    cluster.finish_running();

    cluster.wait(IDLE - 1);
    assert!(cluster.retired().is_empty());
    cluster.wait(1);
    assert_eq!((cluster.wanted(), cluster.retired()), (0, vec!["a"]));

    cluster.submit(&source(1));
    assert_eq!((cluster.wanted(), cluster.launched().len()), (1, 0));
}

#[test]
fn idle_executors_stay_to_make_up_the_minimum() {
    let mut cluster = Sim::configured(allocating(Allocation { min: 2, ..rule() }), ["a", "b", "c"]);

    cluster.wait(10 * IDLE);

    assert_eq!((cluster.retired(), cluster.scheduler.next_deadline()), (vec!["a"], None));
}

#[test]
fn an_idle_executor_stays_to_make_up_the_target_and_retires_when_that_falls() {
    let mut cluster = Sim::configured(allocating(Allocation { initial: 2, ..rule() }), ["a*2", "b"]);
    cluster.submit(&source_on(["a", "a"]));
    cluster.wait(2 * IDLE);
    assert!(cluster.retired().is_empty());

    cluster.finish(result_task(0));

    assert_eq!(cluster.retired(), ["b"]);
}

#[test]
fn a_drain_does_not_lower_the_target() {
    let mut cluster = Sim::configured(allocating(Allocation { initial: 2, ..rule() }), ["a", "b"]);
    cluster.submit(&source(2));

    cluster.drain("a");

    assert_eq!(cluster.wanted(), 2);
}

#[test]
fn the_last_executor_stays_until_the_outputs_that_are_moving_to_it_are_released() {
    let mut cluster = Sim::configured(allocating(rule()), ["a", "b"]);
    let reduced = source_on(["a"]).shuffle(1);
    cluster.run(&reduced);
    cluster.wait(1);
    cluster.run(&source_on(["b"]));

    cluster.wait(10 * IDLE);
    assert_eq!(cluster.retired(), ["a"]);
    cluster.copy(&reduced, 0, "b");
    cluster.lose("a", Retired);
    assert!(cluster.retired().is_empty());

    cluster.send(Input::ReleaseShuffle(reduced.input().id));
    assert_eq!(cluster.retired(), ["b"]);
}

#[test]
fn with_backups_the_cluster_goes_to_zero_and_back_without_recomputing() {
    let mut cluster = Sim::configured(allocating(rule()), ["a"]);
    let reduced = source(1).shuffle(1);
    cluster.run(&reduced);
    cluster.wait(IDLE);
    assert!(cluster.retired().is_empty());

    cluster.copy(&reduced, 0, BACKUP);
    assert_eq!(cluster.retired(), ["a"]);
    cluster.lose("a", Retired);
    cluster.submit(&reduced);
    assert_eq!(cluster.wanted(), 1);
    cluster.add("b");

    assert_eq!(cluster.launched(), [result_task(0).on("b")]);
}

#[test]
fn an_executor_with_a_cached_partition_waits_for_the_cached_timeout() {
    let (mut cluster, _) = caching(Allocation { cached_idle_timeout: Some(millis(3 * IDLE)), ..rule() });

    cluster.wait(3 * IDLE - 1);
    assert!(cluster.retired().is_empty());
    cluster.wait(1);
    assert_eq!(cluster.retired(), ["a"]);
}

#[test]
fn with_no_cached_timeout_an_executor_stays_until_its_cache_is_empty() {
    for release in [true, false] {
        let (mut cluster, cached) = caching(rule());
        cluster.wait(100 * IDLE);
        assert!(cluster.retired().is_empty());

        let eviction = Input::BlockEvicted(cluster.id("a"), cached.id(), 0);
        cluster.send(if release { Input::ReleaseDataset(cached.id()) } else { eviction });

        assert_eq!(cluster.retired(), ["a"]);
    }
}

#[test]
fn retiring_an_executor_does_not_refund_the_fetch_failure_that_left_it_idle() {
    let config = Config { max_stage_attempts: 1, ..allocating(Allocation { idle_timeout: millis(1000), ..rule() }) };
    let mut cluster = Sim::configured(config, ["a"]);
    let reduced = source(1).shuffle(1);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    cluster.fail_fetch(result_task(0), &reduced, 0);

    cluster.wait(1000);
    assert_eq!(cluster.retired(), ["a"]);
    cluster.lose("a", Retired);

    assert!(cluster.error(job).contains("could not read its input"));
}
