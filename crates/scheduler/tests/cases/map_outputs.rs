//! The table of map outputs, as reducers see it.

use crate::harness::*;

#[test]
fn a_reducer_gets_its_non_empty_blocks_grouped_by_executor() {
    let mut cluster = Sim::with_executors(["a*2", "b*2"]);
    let reduced = source_on(["a", "b", "a", "b"]).shuffle(1);
    cluster.submit(&reduced);
    let tasks = cluster.launched();
    for (map, bytes) in [(0, 5), (1, 0), (2, 6), (3, 7)] {
        cluster.end(map_task(map), Outcome::MapOutput(vec![bytes].into()));
    }

    let block = |map: u32, bytes| MapBlock { map, task: tasks[map as usize].description.id, bytes };
    let expected =
        vec![(cluster.holder("a"), vec![block(0, 5), block(2, 6)]), (cluster.holder("b"), vec![block(3, 7)])];
    assert_eq!(cluster.scheduler.map_blocks(reduced.input().id, 0..1).unwrap().by_holder(), expected);
}

#[test]
fn sizes_are_kept_to_within_a_tenth() {
    let mut cluster = Sim::with_executors(["a"]);
    let sizes: Vec<u64> = (1..600).chain((10..34).flat_map(|bits| [(1 << bits) - 1, 1 << bits])).collect();
    let reduced = source(1).shuffle(sizes.len() as u32);
    let job = cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    cluster.end(map_task(0), Outcome::MapOutput(sizes.clone().into()));

    let Some(Ok(JobOutput::MapSizes(kept))) = cluster.outcome(job) else { panic!("the job gave no sizes") };
    assert_eq!(kept.len(), sizes.len());
    for (kept, size) in kept.into_iter().zip(sizes) {
        assert!(kept.abs_diff(size) * 10 <= size, "{size} became {kept}");
    }
}

#[test]
fn reducers_share_one_list_of_locations_and_each_learns_which_maps_wrote_to_it() {
    let mut cluster = Sim::with_executors(["a*70"]);
    let reduced = source(70).shuffle(3);
    cluster.submit(&reduced);
    for map in 0..70 {
        let sizes = vec![u64::from(map == 3), u64::from(map == 66), 0];
        cluster.end(map_task(map), Outcome::MapOutput(sizes.into()));
    }

    let answers =
        [0..1, 1..2, 2..3, 0..3].map(|wanted| cluster.scheduler.map_blocks(reduced.input().id, wanted).unwrap());
    let maps = answers.each_ref().map(|answer| answer.iter().map(|(_, block)| block.map).collect::<Vec<_>>());
    assert_eq!(maps, [vec![3], vec![66], vec![], vec![3, 66]]);
    assert!(std::sync::Arc::ptr_eq(&answers[0].locations, &answers[1].locations));
}

#[test]
fn a_missing_output_is_a_failure_with_no_source_until_a_rerun_takes_its_place() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    let reduced = source_on(["a", "b"]).shuffle(1);
    cluster.run(&reduced);

    cluster.lose("b", Disrupted);
    let failure = cluster.scheduler.map_blocks(reduced.input().id, 0..1).unwrap_err();
    assert_eq!((failure.map, failure.source), (1, None));

    cluster.run(&reduced);
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a", "a"]));
}

#[test]
fn asking_about_an_unknown_shuffle_or_partition_is_a_failure() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(1).shuffle(1);
    cluster.run(&reduced);

    assert!(cluster.scheduler.map_blocks(reduced.input().id, 1..2).is_err());
    assert!(cluster.scheduler.map_blocks(ShuffleId(99), 0..1).is_err());
}

#[test]
fn a_released_shuffle_is_forgotten_once_no_job_uses_it() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(1).shuffle(1);
    cluster.submit(&reduced);
    cluster.finish_running();

    cluster.send(Input::ReleaseShuffle(reduced.input().id));
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a"]));
    cluster.finish_running();
    assert_eq!(cluster.output_locations(&reduced), None);
}
