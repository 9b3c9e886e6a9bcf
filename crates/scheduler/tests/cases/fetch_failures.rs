//! Fetch failures, zombie attempts, and the strikes that end a stage.

use crate::harness::*;

/// Map 0 is on `a`, map 1 is on `b`, and every reducer is running.
fn reducing(config: Config, reducers: u32) -> (Sim, Rdd, JobId) {
    let mut cluster = Sim::configured(config, ["a*8", "b*8"]);
    let reduced = source_on(["a", "b"]).shuffle(reducers);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    (cluster, reduced, job)
}

fn impatient() -> Config {
    Config { loss_wait: millis(0), ..Config::default() }
}

/// Fails a fetch of map 0, and goes on until the reader runs again.
#[track_caller]
fn strike(cluster: &mut Sim, reader: Pattern, reduced: &Rdd) {
    cluster.fail_fetch(reader, reduced, 0);
    cluster.wait(PAUSE);
    while cluster.running() != [reader] {
        assert_ne!(cluster.running(), NONE);
        cluster.finish_running();
    }
}

#[test]
fn a_fetch_failure_reruns_the_lost_maps_after_a_pause_and_then_the_unfinished_reducers() {
    let (mut cluster, reduced, job) = reducing(Config { max_task_failures: 1, ..Config::default() }, 3);
    cluster.finish(result_task(0));

    cluster.fail_fetch(result_task(1), &reduced, 0);
    assert_eq!(cluster.failed_stages(), [1]);
    assert_eq!(cluster.commands, []);
    cluster.finish(result_task(2));
    assert_eq!(cluster.delivered(), [2]);

    cluster.wait(PAUSE - 1);
    assert_eq!(cluster.launched(), NONE);
    cluster.wait(1);
    assert_eq!(cluster.launched(), [map_task(0)]);
    cluster.finish_running();
    assert_eq!(cluster.launched(), [result_task(1).in_attempt(1)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_fetch_failure_forgets_all_that_the_executor_held_and_repairs_ancestors_first() {
    let mut cluster = Sim::with_executors(["a"]);
    let cached = source(1).cached();
    let first = cached.clone().shuffle(1);
    let second = first.clone().shuffle(1);
    cluster.submit(&second);
    cluster.cache(map_task(0), &cached);
    cluster.finish_running();
    cluster.finish_running();

    cluster.fail_fetch(result_task(0), &second, 0);

    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), []);
    cluster.wait(PAUSE);
    assert_eq!(cluster.launched(), [map_task(0).feeding(&first).on("a")]);
    cluster.finish_running();
    assert_eq!(cluster.launched(), [map_task(0).feeding(&second)]);
}

#[test]
fn many_fetch_failures_in_one_attempt_are_one_strike_and_one_rerun() {
    let (mut cluster, reduced, job) = reducing(Config { max_stage_attempts: 2, ..impatient() }, 8);
    cluster.fail_fetch(result_task(0), &reduced, 0);
    for reducer in 1..7 {
        cluster.fail_fetch(result_task(reducer), &reduced, 0);
        assert_eq!(cluster.failed_stages(), []);
    }
    cluster.wait(PAUSE);
    assert_eq!(cluster.submitted(), [(0, 1)]);

    cluster.fail_fetch(result_task(7), &reduced, 0);
    assert_eq!(cluster.submitted(), []);
    cluster.wait(PAUSE);
    assert_eq!(cluster.submitted(), []);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_fetch_failure_from_a_superseded_attempt_gets_only_an_end_event() {
    let (mut cluster, reduced, _) = reducing(Config::default(), 2);
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));

    cluster.fail_fetch(result_task(1).in_attempt(0), &reduced, 1);

    assert!(matches!(cluster.events[..], [Event::TaskEnd(_, EndReason::FetchFailed(_))]));
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a", "b"]));
    assert_eq!(cluster.scheduler.next_deadline(), None);
}

#[test]
fn a_fetch_failure_from_a_superseded_attempt_is_no_strike() {
    let (mut cluster, reduced, job) = reducing(Config { max_stage_attempts: 3, ..impatient() }, 2);
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));
    cluster.fail_fetch(result_task(1).in_attempt(0), &reduced, 1);

    cluster.fail_fetch(result_task(0).in_attempt(1), &reduced, 1);

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn fetch_failures_from_two_executors_within_the_pause_are_repaired_in_one_attempt() {
    let (mut cluster, reduced, _) = reducing(Config::default(), 2);
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE / 2);
    cluster.fail_fetch(result_task(1), &reduced, 1);

    cluster.wait(PAUSE / 2);

    assert_eq!(cluster.launched(), [map_task(0).in_attempt(1), map_task(1).in_attempt(1)]);
}

#[test]
fn a_task_from_before_an_executor_was_blamed_can_discredit_only_the_output_that_it_names() {
    let mut cluster = Sim::with_executors(["a*8"]);
    let reduced = source(2).shuffle(1);
    for _ in 0..3 {
        cluster.submit(&reduced);
    }
    cluster.finish_running();
    let of_old_copy = cluster.fetch_failure(&reduced, 0);
    cluster.end(result_task(0), of_old_copy.clone());
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));
    cluster.finish(map_task(1));

    cluster.end(result_task(0).in_attempt(0), of_old_copy);
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a", "a"]));

    cluster.fail_fetch(result_task(0).in_attempt(0), &reduced, 1);
    cluster.wait(PAUSE);
    assert_eq!(cluster.launched(), [map_task(1)]);
}

#[test]
fn a_task_from_after_an_executor_was_blamed_can_discredit_all_of_its_outputs_again() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let reduced = source(2).shuffle(1);
    cluster.submit(&reduced);
    for _ in 0..2 {
        cluster.finish_running();
        cluster.fail_fetch(result_task(0), &reduced, 0);
        cluster.wait(PAUSE);
        assert_eq!(cluster.launched(), [map_task(0), map_task(1)]);
    }
}

#[test]
fn the_fourth_fetch_failed_attempt_aborts_the_stage_once_no_disruption_can_excuse_it() {
    let (mut cluster, reduced, job) = reducing(Config::default(), 1);
    for _ in 0..3 {
        strike(&mut cluster, result_task(0), &reduced);
    }

    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(19_999);
    assert_eq!(cluster.commands, []);
    cluster.wait(1);

    assert_eq!(
        cluster.error(job),
        "job failed: stage 1 (collect) failed 4 times because it could not read its input\n  \
         last, output 0 of stage 0 (reduce_by_key) from executor 0 (pod a, a): connection reset"
    );
}

#[test]
fn strikes_belong_to_one_stage_and_are_cleared_when_it_succeeds() {
    let mut cluster = Sim::configured(impatient(), ["a"]);
    let first = source(1).shuffle(1);
    let second = first.clone().shuffle(1);
    let middle = map_task(0).feeding(&second);
    let job = cluster.submit(&second);
    cluster.finish_running();
    for _ in 0..3 {
        strike(&mut cluster, middle, &first);
    }
    cluster.finish(middle);

    cluster.fail_fetch(result_task(0), &second, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0).feeding(&first));
    strike(&mut cluster, middle, &first);
    cluster.finish(middle);
    strike(&mut cluster, result_task(0), &second);

    assert!(cluster.run_to_end(job).is_ok());
}

/// A middle stage whose attempt 0 still runs map 1 on `z`, while attempt 1 runs map 0 on `a` and has map 1 pending.
fn zombie_and_live_attempt() -> Sim {
    let mut cluster = Sim::with_executors(["a", "z"]);
    let first = source_on(["a"]).shuffle(2).edit(|dataset| dataset.hints = vec![vec![node("a")], vec![node("z")]]);
    let second = first.clone().shuffle(1);
    cluster.submit(&second);
    cluster.finish_running();
    cluster.fail_fetch(map_task(0), &first, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0).feeding(&first));
    assert_eq!(cluster.running(), [map_task(0).in_attempt(1).on("a"), map_task(1).in_attempt(0).on("z")]);
    cluster
}

#[test]
fn a_zombie_attempts_success_counts_and_is_not_launched_again() {
    let mut cluster = zombie_and_live_attempt();

    cluster.finish(map_task(1));
    assert_eq!(cluster.launched(), NONE);
    cluster.finish(map_task(0));
    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_zombie_attempts_success_from_a_lost_executor_leaves_the_partition_to_the_live_attempt() {
    let mut cluster = zombie_and_live_attempt();
    cluster.disconnect("z");

    cluster.finish(map_task(1));
    assert_eq!(cluster.end_reasons(), [EndReason::Success]);
    cluster.finish(map_task(0));
    assert_eq!(cluster.launched(), [map_task(1).in_attempt(1).on("a")]);
}

#[test]
fn a_zombie_attempt_requeues_nothing() {
    let mut cluster = zombie_and_live_attempt();
    cluster.lose("z", Crashed);

    let job = JobId(0);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(map_task(1).in_attempt(0)), 1);
    assert_eq!(cluster.launches_of(map_task(1).in_attempt(1)), 1);
}

#[test]
fn a_zombie_attempt_launches_none_of_its_waiting_tasks() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let reduced = source(1).shuffle(4);
    let job = cluster.submit(&reduced);
    cluster.finish_running();

    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.finish(result_task(1));

    assert_eq!((cluster.running().len(), cluster.scheduler.demand().pending_tasks), (0, 0));
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!([0, 1].map(|attempt| cluster.launches_of(result_task(3).in_attempt(attempt))), [0, 1]);
}

#[test]
fn a_zombie_attempts_success_kills_the_live_attempts_copy() {
    let mut cluster = zombie_and_live_attempt();
    cluster.finish(map_task(0));
    cluster.wait(3000);
    assert_eq!(cluster.launched(), [map_task(1).in_attempt(1).on("a")]);

    cluster.finish(map_task(1).in_attempt(0));

    assert_eq!(cluster.killed(), [map_task(1).in_attempt(1)]);
    assert_eq!(cluster.submitted(), [(2, 0)]);
}

#[test]
fn a_zombie_attempts_output_that_is_lost_later_is_redone_by_the_live_attempt() {
    let mut cluster = zombie_and_live_attempt();
    cluster.finish(map_task(1));

    cluster.lose("z", Disrupted);
    cluster.finish(map_task(0));

    assert_eq!(cluster.launched(), [map_task(1).in_attempt(1).on("a")]);
}

#[test]
fn a_zombie_attempts_failure_does_not_count_against_the_live_attempts_task() {
    let (mut cluster, reduced, job) = reducing(Config { max_task_failures: 1, ..Config::default() }, 2);
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));

    cluster.fail(result_task(1).in_attempt(0));

    assert_eq!(cluster.commands, []);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_zombie_attempts_lost_outputs_wait_for_the_next_attempt() {
    let mut cluster = Sim::with_executors(["a", "z"]);
    let first = source_on(["a"]).shuffle(2).edit(|dataset| dataset.hints = vec![vec![node("a")], vec![node("z")]]);
    let job = cluster.submit(&first.clone().shuffle(1));
    cluster.finish_running();
    cluster.finish(map_task(1));
    cluster.fail_fetch(map_task(0), &first, 0);

    cluster.lose("z", Disrupted);

    assert_eq!((cluster.end_reasons().len(), cluster.launched().len()), (0, 0));
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(map_task(1).in_attempt(1)), 1);
}

#[test]
fn a_map_output_begun_before_its_executor_was_blamed_is_redone_and_a_later_one_is_accepted() {
    let (mut cluster, reduced, _) = reducing(Config::default(), 1);
    let other = source_on(["a"]).shuffle(1);
    cluster.submit(&other);
    cluster.fail_fetch(result_task(0), &reduced, 0);

    cluster.finish(map_task(0).feeding(&other));
    assert_eq!(cluster.end_reasons(), [EndReason::Success, EndReason::Resubmitted]);
    assert_eq!(cluster.output_locations(&other), None);

    cluster.finish(map_task(0).feeding(&other));
    assert_eq!(cluster.output_locations(&other), Some(vec!["a"]));
}

#[test]
fn a_fetch_failure_from_an_executor_known_to_be_disrupted_is_no_strike() {
    let (mut cluster, reduced, job) = last_chance();
    cluster.lose("a", Disrupted);

    cluster.fail_fetch(result_task(0), &reduced, 0);

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_strike_is_refunded_when_the_disruption_is_reported_later() {
    let (mut cluster, reduced, job) = last_chance();
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(15_000);

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.launched(), [map_task(0)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_stage_survives_more_disruptions_of_its_input_than_it_has_attempts() {
    let mut cluster = Sim::with_executors(["a", "reader"]);
    let reduced = source_on(["a"]).shuffle(1).edit(|dataset| dataset.hints = vec![vec![node("reader")]]);
    let job = cluster.submit(&reduced);
    for _ in 0..10 {
        cluster.finish(map_task(0).on("a"));
        cluster.fail_fetch(result_task(0), &reduced, 0);
        cluster.lose("a", Disrupted);
        cluster.add("a");
        cluster.wait(PAUSE);
    }

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_stage_out_of_attempts_waits_however_long_for_a_disconnected_executors_fate() {
    let (mut cluster, reduced, job) = last_chance();
    cluster.disconnect("a");
    cluster.fail_lookup(result_task(0), &reduced);
    cluster.wait(60_000);

    cluster.lose("a", Disrupted);

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_fetch_failure_caused_by_a_crash_counts_and_the_error_gives_the_pods_fate() {
    let (mut cluster, reduced, job) = last_chance();
    cluster.disconnect("a");
    cluster.fail_lookup(result_task(0), &reduced);

    cluster.lose("a", Crashed);

    assert!(cluster.error(job).ends_with("from executor 0 (pod a, a): OOMKilled at the 512Mi limit\n  raise memory"));
}

#[test]
fn a_claim_that_a_listed_output_had_no_location_is_a_strike() {
    let (mut cluster, reduced, job) = last_chance();

    let failure = FetchFailure { shuffle: reduced.input().id, map: 0, source: None, message: "no reply".into() };
    cluster.end(result_task(0), Outcome::FetchFailed(failure));

    assert!(cluster.error(job).ends_with("no reply"));
}
