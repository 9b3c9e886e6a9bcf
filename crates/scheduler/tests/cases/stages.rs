//! Cutting jobs into stages, and sharing and skipping them.

use crate::harness::*;

#[test]
fn a_shuffle_cuts_two_stages_and_the_child_waits_for_every_map_output() {
    let mut cluster = Sim::with_executors(["a*4"]);
    cluster.submit(&source(2).map().shuffle(1).map());

    let stages = cluster.planned();
    assert_eq!(stages.iter().map(|stage| stage.id).collect::<Vec<_>>(), [StageId(0), StageId(1)]);
    assert_eq!(stages[1].parents, [StageId(0)]);
    assert_eq!(cluster.launched(), [map_task(0), map_task(1)]);
    cluster.finish(map_task(0));
    assert_eq!(cluster.launched(), NONE);
    cluster.finish(map_task(1));
    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_shuffle_read_twice_has_one_stage() {
    let mut cluster = Sim::with_executors(["a"]);
    let b = source(1).shuffle(1);
    let job = cluster.submit(&b.clone().shuffle(1).zip(&b).shuffle(1));

    let parents: Vec<_> = cluster.planned().into_iter().map(|stage| stage.parents).collect();
    assert_eq!(parents, [vec![], vec![StageId(0)], vec![StageId(0), StageId(1)], vec![StageId(2)]]);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(any_task()), 4);
}

#[test]
fn the_branches_of_a_join_run_together_and_the_join_starts_once() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let (left, right) = (source(1).shuffle(1), source(1).shuffle(1));
    cluster.submit(&left.clone().zip(&right));

    assert_eq!(cluster.submitted(), [(0, 0), (1, 0)]);
    cluster.finish(map_task(0).feeding(&right));
    assert_eq!(cluster.submitted(), []);
    cluster.finish(map_task(0).feeding(&left));
    assert_eq!(cluster.submitted(), [(2, 0)]);
}

#[test]
fn concurrent_jobs_share_a_map_stage_whose_outputs_outlive_them() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let reduced = source(2).shuffle(1);
    let first = cluster.submit(&reduced);
    let shared = cluster.planned()[0].id;
    let second = cluster.submit(&reduced.clone().map());

    assert_eq!(cluster.planned()[0].id, shared);
    assert!(cluster.run_to_end(first).is_ok() && cluster.run_to_end(second).is_ok());
    assert_eq!(cluster.launches_of(any_task().feeding(&reduced)), 2);
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a", "a"]));
    assert_eq!((cluster.scheduler.demand(), cluster.scheduler.next_deadline()), (Demand::default(), None));
}

#[test]
fn a_later_job_lists_an_intact_map_stage_under_a_fresh_id_and_skips_it() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(2).shuffle(1);
    cluster.run(&reduced);

    cluster.submit(&reduced);

    let skipped = &cluster.planned()[0];
    assert_eq!((skipped.id, skipped.partitions, skipped.tasks), (StageId(2), 2, 0));
    assert_eq!(cluster.submitted(), [(3, 0)]);
}

#[test]
fn a_later_job_runs_only_the_map_tasks_whose_outputs_were_lost() {
    let mut cluster = Sim::with_executors(["a*2", "b*2"]);
    let reduced = source_on(["a", "b", "a"]).shuffle(1);
    cluster.run(&reduced);
    cluster.lose("a", Disrupted);
    assert_eq!(cluster.launched(), NONE);

    cluster.submit(&reduced);

    assert_eq!(cluster.launched(), [map_task(0), map_task(2)]);
}

#[test]
fn a_shuffle_of_no_partitions_needs_no_tasks() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(0).shuffle(1);
    cluster.submit(&reduced);

    assert_eq!(cluster.launched(), [result_task(0)]);
    assert_eq!(cluster.output_locations(&reduced), Some(vec![]));
}

#[test]
fn a_lineage_of_ten_thousand_narrow_steps_keeps_its_hints() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    cluster.submit(&(0..10_000).fold(source_on(["b"]), |rdd, _| rdd.coalesce(vec![vec![0]])));

    assert_eq!(cluster.launched(), [result_task(0).on("b").at(NodeLocal)]);
}

#[test]
fn a_lineage_of_ten_thousand_shuffles_runs_and_is_rolled_back() {
    let mut cluster = Sim::with_executors(["a"]);
    let deep = (0..10_000).fold(source(1).volatile(), |rdd, _| rdd.shuffle(1));
    cluster.run(&deep);
    cluster.lose("a", Disrupted);
    cluster.add("b");

    cluster.run(&deep);

    assert_eq!(cluster.launches_of(any_task().on("b")), 10_001);
}
