//! Executors that are decommissioned before they go.

use crate::harness::*;

#[test]
fn a_draining_executor_gets_no_new_task_but_its_running_ones_finish_and_register() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(2).shuffle(1);
    cluster.submit(&reduced);

    cluster.drain("a");
    assert_eq!((cluster.commands.len(), cluster.scheduler.running_on(cluster.id("a"))), (0, 1));
    cluster.finish(map_task(0));

    assert_eq!(cluster.launched(), NONE);
    assert_eq!(cluster.scheduler.running_on(cluster.id("a")), 0);
    assert_eq!(cluster.holders(&reduced, 0), ["a"]);
}

#[test]
fn no_task_waits_for_a_draining_executor() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "a"]));

    cluster.drain("a");

    assert_eq!(cluster.launched(), [result_task(1).on("b")]);
}

#[test]
fn a_cache_on_a_draining_executor_can_be_read_but_attracts_no_task() {
    let mut cluster = Sim::with_executors(["a"]);
    let cached = source(1).cached();
    cluster.submit(&cached);
    cluster.cache(result_task(0), &cached);
    cluster.finish_running();

    cluster.drain("a");
    cluster.submit(&cached);

    assert_eq!(cluster.scheduler.demand().nodes, []);
    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), [cluster.id("a")]);
}

#[test]
fn a_retry_goes_back_when_the_only_other_executor_drains() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&source_on(["a", "b"]));
    cluster.fail(result_task(0));
    assert_eq!(cluster.launched(), NONE);

    cluster.drain("b");

    assert_eq!(cluster.launched(), [result_task(0).on("a")]);
}

#[test]
fn only_the_outputs_that_stayed_behind_are_rerun() {
    let mut cluster = Sim::configured(no_waits(), ["a*3"]);
    let reduced = source(3).shuffle(1);
    cluster.submit(&reduced);
    cluster.add("b*3");
    cluster.finish(map_task(0));
    cluster.finish(map_task(1));
    cluster.drain("a");
    cluster.copy(&reduced, 0, "b");

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.launched(), [map_task(1).on("b"), map_task(2).on("b")]);
    assert_eq!(cluster.holders(&reduced, 0), ["b"]);
}

#[test]
fn a_failed_fetch_from_a_draining_executor_adds_no_strike_even_after_it_has_gone() {
    for has_gone in [false, true] {
        let (mut cluster, reduced, job) = last_chance();
        cluster.drain("a");
        if has_gone {
            cluster.lose("a", Crashed);
        }

        cluster.fail_fetch(result_task(0), &reduced, 0);
        cluster.wait(PAUSE);

        assert_eq!(cluster.launched(), [map_task(0).on("reader")]);
        assert!(cluster.run_to_end(job).is_ok());
    }
}

#[test]
fn news_of_a_drain_refunds_a_fetch_failure_that_came_first() {
    let (mut cluster, reduced, job) = last_chance();
    cluster.fail_fetch(result_task(0), &reduced, 0);

    cluster.drain("a");

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_crash_during_a_drain_counts_against_tasks_only_if_a_limit_was_passed() {
    for advice in [None, Some("raise the limit".to_owned())] {
        let mut cluster = Sim::configured(Config { max_task_failures: 1, ..Config::default() }, ["a"]);
        let job = cluster.submit(&source(1));
        cluster.drain("a");
        let is_excused = advice.is_none();

        cluster.lose_to("a", Loss { kind: Crashed, message: "killed".into(), advice });
        cluster.add("b");

        assert_eq!(cluster.run_to_end(job).is_ok(), is_excused);
    }
}

#[test]
fn retired_executors_count_neither_against_tasks_nor_as_losses_without_progress() {
    let mut cluster = Sim::configured(Config { max_task_failures: 1, ..Config::default() }, []);
    let job = cluster.submit(&source(1));
    for _ in 0..40 {
        cluster.add("a");
        cluster.lose("a", Retired);
    }
    cluster.add("b");

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn sole_outputs_are_those_with_no_backup_and_no_other_holder_that_stays() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let reduced = source(4).shuffle(2);
    cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    for (map, sizes) in (0..).zip([[1, 1], [1, 1], [5, 7], [0, 0]]) {
        cluster.end(map_task(map), Outcome::MapOutput(sizes.to_vec().into()));
    }
    cluster.add("stays");
    cluster.add("drains");
    for (map, holder) in (0..).zip([BACKUP, "stays", "drains"]) {
        cluster.copy(&reduced, map, holder);
    }
    cluster.drain("drains");
    cluster.drain("a");
    let sole = |cluster: &Sim, name| -> Vec<_> {
        cluster.scheduler.sole_outputs(cluster.id(name)).iter().map(|(_, block)| (block.map, block.bytes)).collect()
    };

    assert_eq!(sole(&cluster, "a"), [(2, 12), (3, 0)]);
    assert_eq!(sole(&cluster, "stays"), [(1, 2)]);
    cluster.send(Input::ReleaseShuffle(reduced.input().id));
    assert_eq!(sole(&cluster, "a"), []);
}

#[test]
fn a_released_shuffle_still_has_to_move_while_a_job_reads_it() {
    let (mut cluster, reduced, _) = last_chance();

    cluster.send(Input::ReleaseShuffle(reduced.input().id));

    assert_eq!(cluster.scheduler.sole_outputs(cluster.id("a")).len(), 1);
}
