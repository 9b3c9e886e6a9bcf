//! Cached partitions: what they let a job skip, and where they draw tasks.

use crate::harness::*;

/// Partition 0 of a dataset that reads a shuffle is cached on `a` and partition 1 on `b`. The shuffle is gone.
fn cached_over_a_lost_shuffle(config: Config) -> (Sim, Rdd, Rdd) {
    let mut cluster = Sim::configured(config, ["a", "b", "mapper"]);
    let reduced = source_on(["mapper"]).shuffle(2);
    let cached = reduced.clone().map().edit(|it| it.hints = vec![vec![node("a")], vec![node("b")]]).cached();
    cluster.submit(&cached);
    cluster.finish_running();
    cluster.cache(result_task(0), &cached);
    cluster.cache(result_task(1), &cached);
    cluster.finish_running();
    cluster.lose("mapper", Disrupted);
    (cluster, reduced, cached)
}

#[test]
fn a_dataset_cached_whole_hides_its_map_stage() {
    let (mut cluster, _, cached) = cached_over_a_lost_shuffle(Config::default());

    cluster.submit(&cached.map());

    assert_eq!(cluster.launched(), [result_task(0).on("a").at(ProcessLocal), result_task(1).on("b").at(ProcessLocal)]);
}

#[test]
fn one_uncached_partition_brings_the_map_stage_back_even_for_a_job_on_the_others() {
    let (mut cluster, _, cached) = cached_over_a_lost_shuffle(Config::default());
    cluster.send(Input::BlockEvicted(cluster.id("b"), cached.id(), 1));

    cluster.submit_target(&cached, cached.target([0], false), None);

    assert_eq!(cluster.launched(), [map_task(0)]);
}

#[test]
fn a_task_placed_away_from_its_cache_gets_the_skipped_stage_run_at_no_cost_in_attempts() {
    let config = Config { max_stage_attempts: 1, loss_wait: millis(0), ..no_waits() };
    let (mut cluster, reduced, cached) = cached_over_a_lost_shuffle(config);
    cluster.submit(&source_on(["a"]));
    let job = cluster.submit_target(&cached, cached.target([0], false), None);

    cluster.fail_lookup(result_task(0).on("b"), &reduced);
    cluster.wait(PAUSE);

    assert_eq!(cluster.launched(), [map_task(0).feeding(&reduced)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn losing_a_cache_that_waiting_tasks_relied_on_runs_the_skipped_stage() {
    let (mut cluster, reduced, cached) = cached_over_a_lost_shuffle(Config::default());
    let job = cluster.submit(&cached);
    cluster.finish(result_task(1));

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), []);
    assert_eq!(cluster.launched(), [map_task(0).feeding(&reduced)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_cache_comes_before_a_hint_and_a_hint_before_the_parents() {
    let mut cluster = Sim::configured(no_waits(), ["c"]);
    let parents = source_at([vec![], vec![], vec![], vec![node("first")]]).zip(&source_on(["second"; 4]));
    let hints = vec![vec![node("own")], vec![node("own")], vec![], vec![]];
    let rdd = parents.edit(|dataset| dataset.hints = hints).cached();
    cluster.submit_target(&rdd, rdd.target([0], false), None);
    cluster.cache(result_task(0), &rdd);
    cluster.finish_running();
    for executor in ["own", "first", "second"] {
        cluster.add(executor);
    }

    cluster.submit(&rdd);

    let expected = [(0, "c"), (1, "own"), (2, "second"), (3, "first")];
    assert_eq!(cluster.launched(), expected.map(|(partition, executor)| result_task(partition).on(executor)));
}

#[test]
fn preferences_follow_unions_and_coalesces() {
    let mut cluster = Sim::with_executors(["a", "b", "c"]);
    cluster.submit(&source_on(["a"]).union(&source_on(["b", "c"])).coalesce(vec![vec![2, 0], vec![1]]));

    assert_eq!(cluster.launched(), [result_task(0).on("c"), result_task(1).on("b")]);
}

#[test]
fn nested_self_zips_are_walked_once() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.submit(&(0..60).fold(source(1).cached(), |rdd, _| rdd.clone().zip(&rdd)));

    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_released_dataset_has_no_locations() {
    let (mut cluster, _, cached) = cached_over_a_lost_shuffle(Config::default());
    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 1), [cluster.id("b")]);

    cluster.send(Input::ReleaseDataset(cached.id()));

    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 1), []);
}

#[test]
fn what_a_job_caches_after_a_release_is_dropped_when_it_ends() {
    let mut cluster = Sim::with_executors(["a"]);
    let cached = source(1).cached();
    cluster.submit(&cached);
    cluster.send(Input::ReleaseDataset(cached.id()));

    cluster.cache(result_task(0), &cached);
    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), []);
    cluster.finish_running();

    assert!(cluster.commands.contains(&Command::DropCache(cached.id())));
}
