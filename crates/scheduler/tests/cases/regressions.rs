//! Rare interleavings of caches with evictions, releases and rollbacks.

use crate::harness::*;

#[test]
fn evicting_a_partition_that_a_waiting_task_relies_on_runs_the_skipped_stage_first() {
    let mut cluster = Sim::with_executors(["a", "mapper"]);
    let reduced = source_on(["mapper"]).shuffle(2);
    let cached = reduced.clone().map().edit(|it| it.hints = vec![vec![node("a")]; 2]).cached();
    cluster.submit(&cached);
    cluster.finish_running();
    for partition in 0..2 {
        cluster.cache(result_task(partition), &cached);
        cluster.finish(result_task(partition));
    }
    cluster.lose("mapper", Disrupted);
    let job = cluster.submit(&cached);

    cluster.send(Input::BlockEvicted(cluster.id("a"), cached.id(), 1));
    cluster.finish(result_task(0));

    assert_eq!(cluster.launched(), [map_task(0).feeding(&reduced)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_released_partition_is_dropped_even_if_news_of_it_trails_its_task() {
    let mut cluster = Sim::with_executors(["a"]);
    let cached = source(1).cached();
    cluster.submit(&cached);
    let task = cluster.find(result_task(0)).description.id;
    cluster.send(Input::ReleaseDataset(cached.id()));
    cluster.finish_running();

    cluster.send(Input::BlockCached(task, cached.id(), 0));

    assert_eq!(cluster.commands, [Command::DropCache(cached.id())]);
}

#[test]
fn a_dataset_cached_again_takes_nothing_from_before_a_rollback_that_it_missed() {
    let mut cluster = Sim::with_executors(["a", "b", "r*2"]);
    let reduced = source_on(["a", "b"]).volatile().shuffle(1);
    let cached = reduced.clone().map().edit(|it| it.hints = vec![vec![node("r")]]).cached();
    let first = cluster.submit(&cached);
    cluster.finish_running();
    let lingering = cluster.find(result_task(0).on("r")).description.id;
    cluster.send(Input::CancelJob(first));
    cluster.send(Input::ReleaseDataset(cached.id()));
    cluster.lose("a", Disrupted);
    cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    cluster.finish(map_task(1));
    cluster.finish(map_task(0));

    let again = cluster.submit(&cached);
    let launched = cluster.launched();
    cluster.send(Input::BlockCached(lingering, cached.id(), 0));

    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), []);
    assert_eq!(launched, NONE, "the task could have read what its neighbour cached");
    assert!(cluster.run_to_end(again).is_ok());
}
