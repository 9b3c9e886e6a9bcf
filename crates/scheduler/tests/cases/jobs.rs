//! What jobs ask for, and how they end.

use crate::harness::*;

#[test]
fn a_job_on_some_partitions_gets_them_in_its_own_order() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let reduced = source(3).shuffle(10);
    cluster.submit_target(&reduced, reduced.target([7, 2], false), None);
    assert_eq!(cluster.launched().len(), 3);
    cluster.finish_running();
    assert_eq!(cluster.launched(), [result_task(2), result_task(7)]);

    cluster.finish(result_task(2));
    assert_eq!(cluster.delivered(), [1]);
    cluster.finish(result_task(7));
    assert_eq!(cluster.delivered(), [0]);
}

#[test]
fn a_partition_asked_for_twice_fills_both_slots() {
    let mut cluster = Sim::with_executors(["a"]);
    let rdd = source(2);
    let job = cluster.submit_target(&rdd, rdd.target([1, 1], false), None);

    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.delivered(), [0, 1]);
}

#[test]
fn a_job_on_no_partitions_succeeds_at_once() {
    let mut cluster = Sim::with_executors([]);
    let reduced = source(2).shuffle(2);
    let job = cluster.submit_target(&reduced, reduced.target([], false), None);

    assert_eq!(cluster.outcome(job), Some(Ok(JobOutput::Delivered)));
    let start = Event::JobStart { job, name: "collect".into(), stages: vec![] };
    assert_eq!(cluster.events, [start, Event::JobEnd(job, Ok(()))]);
}

#[test]
fn a_partition_past_the_end_is_refused_with_no_event() {
    let mut cluster = Sim::with_executors(["a"]);
    let rdd = source(2);
    let job = cluster.submit_target(&rdd, rdd.target([2], false), None);

    assert_eq!(cluster.error(job), "job refused: it asks for partition 2 of map, which has 2");
    assert_eq!(cluster.events, []);
}

#[test]
fn a_malformed_lineage_is_refused_and_later_jobs_run() {
    let mut cluster = Sim::with_executors(["a"]);
    let (known, cached) = (source(2).shuffle(2), source(2).cached());
    cluster.run(&known.clone().zip(&cached));
    let known_id = known.input().id;
    let reuse_id = |dataset: &mut Dataset| match &mut dataset.dependencies[0] {
        Dependency::Shuffle(shuffle) => shuffle.id = known_id,
        Dependency::Narrow { .. } => unreachable!(),
    };
    let cases = [
        (Rdd(source(1).map().0.split_off(1)), "does not come before it"),
        (Rdd([cached.0.clone(), cached.0.clone()].concat()), "appears twice"),
        (source(1).map().edit(|dataset| dataset.partitions = 2), "do not line up"),
        (source(1).union(&source(2)).edit(|dataset| dataset.partitions = 2), "do not line up"),
        (source(1).coalesce(vec![vec![1]]), "do not line up"),
        (source_on(["a"]).edit(|dataset| dataset.partitions = 2), "hints for 1"),
        (source(1).shuffle(1).edit(|dataset| dataset.partitions = 2), "has 1 reducers"),
        (source(u32::MAX).shuffle(1), "the most is"),
        (known.clone().shuffle(2).edit(reuse_id), "differently"),
        (source(3).shuffle(2).edit(reuse_id), "in an earlier job"),
        (cached.clone().edit(|dataset| dataset.partitions = 3), "in an earlier job"),
    ];
    for (rdd, problem) in cases {
        let job = cluster.submit(&rdd);
        let error = cluster.error(job);
        assert!(error.starts_with("job refused") && error.contains(problem), "{error}");
    }
    let job = cluster.submit(&known);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_repeated_submission_changes_nothing() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let rdd = source(1);
    let id = cluster.submit(&rdd);

    let target = rdd.target([0], false);
    cluster.send(Input::Submit(JobSpec {
        id,
        name: "collect".into(),
        lineage: rdd.0,
        target,
        group: None,
        pool: None,
    }));

    assert_eq!(cluster.commands, []);
    assert!(cluster.run_to_end(id).is_ok());
}

#[test]
fn a_map_stage_job_returns_sizes_and_needs_no_tasks_the_second_time() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let reduced = source(2).shuffle(2);
    let first = cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    cluster.end(map_task(0), Outcome::MapOutput(vec![1, 0].into()));
    assert_eq!(cluster.outcome(first), None);
    cluster.end(map_task(1), Outcome::MapOutput(vec![2, 7].into()));
    assert_eq!(cluster.outcome(first), Some(Ok(JobOutput::MapSizes(vec![3, 7]))));

    let second = cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);

    assert_eq!(cluster.commands, [Command::Finish(second, Ok(JobOutput::MapSizes(vec![3, 7])))]);
}

#[test]
fn a_map_stage_job_and_a_reader_share_the_stage_and_each_ends_in_its_own_time() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let reduced = source(2).shuffle(1);
    let sizes = cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
    let reader = cluster.submit(&reduced);

    cluster.finish_running();

    assert_eq!(cluster.outcome(sizes), Some(Ok(JobOutput::MapSizes(vec![20]))));
    assert_eq!(cluster.launched(), [result_task(0)]);
    assert!(cluster.run_to_end(reader).is_ok());
}

#[test]
fn a_map_stage_job_over_no_partitions_is_refused() {
    let mut cluster = Sim::with_executors(["a"]);
    let reduced = source(0).shuffle(2);
    let job = cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);

    assert!(cluster.error(job).ends_with("has no input partitions"));
}

#[test]
fn aborting_a_shared_stage_fails_both_jobs_and_kills_their_other_stages() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let (x, y) = (source(1).shuffle(1), source(1).shuffle(1));
    let first = cluster.submit(&x);
    let second = cluster.submit(&x.clone().zip(&y));

    cluster.end(map_task(0).feeding(&x), Outcome::Fatal("bad record".into()));

    assert!(cluster.error(first).contains("bad record"));
    assert_eq!(cluster.error(first), cluster.error(second));
    assert_eq!(cluster.killed(), [map_task(0).feeding(&y)]);
    assert_eq!(cluster.failed_stages(), [0, 2]);
}

#[test]
fn cancelling_a_job_spares_the_stages_that_another_uses() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let (shared, own) = (source(1).shuffle(1), source(1).shuffle(1));
    let cancelled = cluster.submit(&shared.clone().zip(&own));
    let other = cluster.submit(&shared);

    cluster.send(Input::CancelJob(cancelled));

    assert!(matches!(cluster.outcome(cancelled), Some(Err(JobError::Cancelled(_)))));
    assert_eq!(cluster.killed(), [map_task(0).feeding(&own)]);
    assert!(cluster.run_to_end(other).is_ok());
}

#[test]
fn a_job_cancelled_during_the_pause_after_a_fetch_failure_leaves_nothing_behind() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let reduced = source(1).shuffle(2);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    cluster.fail_fetch(result_task(0), &reduced, 0);

    cluster.send(Input::CancelJob(job));

    assert_eq!(cluster.killed(), [result_task(1)]);
    cluster.end(result_task(1), Outcome::Killed);
    assert_eq!((cluster.scheduler.demand(), cluster.scheduler.next_deadline()), (Demand::default(), None));
}

#[test]
fn cancelling_a_group_fails_exactly_its_active_jobs() {
    let mut cluster = Sim::with_executors(["a"]);
    let rdd = source(1);
    let jobs = [Some("x"), Some("y"), None].map(|group| cluster.submit_target(&rdd, rdd.target([0], false), group));

    cluster.send(Input::CancelGroup { group: "x".into(), future_jobs: false });

    assert_eq!(jobs.map(|job| cluster.outcome(job).is_some()), [true, false, false]);
    let later = cluster.submit_target(&rdd, rdd.target([0], false), Some("x"));
    assert!(cluster.run_to_end(later).is_ok());
}

#[test]
fn a_group_cancelled_for_the_future_refuses_new_jobs() {
    let mut cluster = Sim::with_executors(["a"]);
    cluster.send(Input::CancelGroup { group: "x".into(), future_jobs: true });

    let rdd = source(1);
    let job = cluster.submit_target(&rdd, rdd.target([0], false), Some("x"));

    assert_eq!(cluster.error(job), "job cancelled: its group, x, had been cancelled");
    assert_eq!(cluster.events, []);
}

#[test]
fn aborting_everything_fails_every_job_with_the_reason() {
    let mut cluster = Sim::with_executors(["a"]);
    let jobs = [cluster.submit(&source(1)), cluster.submit(&source(1))];

    cluster.send(Input::AbortAll("no executor could start".into()));

    assert_eq!(jobs.map(|job| cluster.error(job)), ["job failed: no executor could start"; 2]);
    assert_eq!((cluster.killed().len(), cluster.launched().len()), (1, 0));
}

#[test]
fn a_result_is_delivered_once_and_every_attempt_gets_an_end_event() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let reduced = source(1).shuffle(2);
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    cluster.fail_fetch(result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));
    cluster.finish(result_task(0));

    cluster.finish(result_task(1).in_attempt(1));
    assert_eq!(cluster.delivered(), [1]);
    assert_eq!(cluster.killed(), [result_task(1).in_attempt(0)]);
    assert_eq!(cluster.outcome(job), Some(Ok(JobOutput::Delivered)));

    cluster.finish(result_task(1).in_attempt(0));
    assert_eq!(cluster.commands, []);
    assert_eq!(cluster.end_reasons(), [EndReason::Killed]);
}

#[test]
fn inputs_about_unknown_things_change_nothing() {
    let mut cluster = Sim::with_executors(["a"]);
    let job = cluster.submit(&source(2));
    let (executor, task, dataset) = (ExecutorId(99), TaskId(99), DatasetId(99));

    for input in [
        Input::CancelJob(JobId(99)),
        Input::ExecutorDisconnected(executor),
        Input::ExecutorLost(executor, loss(Crashed)),
        Input::TaskRunning(task),
        Input::TaskEnded(task, Outcome::Result(1)),
        Input::BlockCached(task, dataset, 0),
        Input::BlockEvicted(executor, dataset, 0),
        Input::ReleaseShuffle(ShuffleId(99)),
        Input::ReleaseDataset(dataset),
    ] {
        cluster.send(input);
        assert_eq!((cluster.commands.len(), cluster.events.len()), (0, 0));
    }
    assert!(cluster.run_to_end(job).is_ok());
}
