//! Stages whose output differs from run to run, and rolling them back.

use crate::harness::*;

/// A shuffle with outputs on `a` and `b`, whose reducers run on `r`.
fn dealt() -> Rdd {
    source_on(["a", "b"]).volatile().shuffle(2).edit(|dataset| dataset.hints = vec![vec![node("r")]; 2])
}

fn cluster() -> Sim {
    Sim::with_executors(["a", "b*2", "r*4"])
}

/// Whether losing one of two outputs of a shuffle of `steps` reruns both.
fn reruns_whole(steps: impl FnOnce(Rdd) -> Rdd) -> bool {
    let mut cluster = Sim::with_executors(["a", "b"]);
    let hints = vec![vec![node("a")], vec![node("b")]];
    let reduced = steps(source_on(["a", "b"])).edit(|dataset| dataset.hints = hints).shuffle(1);
    cluster.run(&reduced);
    cluster.lose("a", Disrupted);
    cluster.run(&reduced);
    cluster.launches_of(map_task(1).feeding(&reduced)) == 2
}

#[test]
fn only_output_whose_content_can_differ_is_rolled_back() {
    use Rerun::{OrderSensitive, Unordered};
    assert!(!reruns_whole(|input| input.step(OrderSensitive)));
    assert!(!reruns_whole(|input| input.step(Unordered)));
    assert!(!reruns_whole(|input| input.shuffle(2).map()));

    assert!(reruns_whole(|input| input.volatile()));
    assert!(reruns_whole(|input| input.step(Unordered).step(OrderSensitive)));
    assert!(reruns_whole(|input| input.shuffle(2).step(OrderSensitive)));
    assert!(reruns_whole(|input| input.volatile().shuffle(2).step(Unordered)));
}

#[test]
fn a_rollback_recomputes_the_whole_stage_and_partly_finished_stages_downstream() {
    let mut cluster = cluster();
    let first = dealt();
    let second = first.clone().shuffle(1);
    let job = cluster.submit(&second);
    cluster.finish_running();
    cluster.finish(map_task(0));

    cluster.fail_fetch(map_task(1), &first, 0);
    cluster.wait(PAUSE);

    assert_eq!(cluster.launched(), [map_task(0).feeding(&first), map_task(1).feeding(&first)]);
    cluster.finish_running();
    assert_eq!(cluster.launched(), [map_task(0).feeding(&second), map_task(1).feeding(&second)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_rollback_reaches_complete_shuffles_of_jobs_that_have_ended() {
    let mut cluster = cluster();
    let first = dealt();
    let second = first.clone().shuffle(1).edit(|dataset| dataset.hints = vec![vec![node("r")]]);
    let third = second.clone().shuffle(1);
    cluster.run(&third);
    cluster.send(Input::ReleaseShuffle(second.input().id));
    cluster.lose("a", Disrupted);
    assert_eq!(cluster.output_locations(&third), Some(vec!["r"]));

    cluster.submit(&first);

    assert_eq!(cluster.output_locations(&third), None);
}

#[test]
fn a_job_that_has_delivered_results_cannot_be_rolled_back() {
    let mut cluster = cluster();
    let reduced = dealt();
    let job = cluster.submit(&reduced);
    cluster.finish_running();
    cluster.finish(result_task(0));

    cluster.fail_fetch(result_task(1), &reduced, 0);

    let error = cluster.error(job);
    assert!(error.contains("output of stage 0 (reduce_by_key) was lost") && error.contains("checkpoint"), "{error}");
}

#[test]
fn a_cache_of_indeterminate_input_does_not_save_a_job_that_has_delivered_results() {
    let mut cluster = Sim::with_executors(["a", "b", "r"]);
    let cached = source_on(["a", "b"]).volatile().cached();
    let reduced = cached.clone().shuffle(2).edit(|dataset| dataset.hints = vec![vec![node("r")]; 2]);
    let job = cluster.submit(&reduced);
    cluster.cache(map_task(0), &cached);
    cluster.cache(map_task(1), &cached);
    cluster.finish_running();
    cluster.finish(result_task(0));

    cluster.fail_fetch(result_task(1), &reduced, 0);

    assert!(cluster.error(job).contains("had delivered results"));
}

#[test]
fn a_rollback_spares_the_determinate_side_of_a_join() {
    let mut cluster = cluster();
    let (reduced, steady) = (dealt(), source_on(["r"]).shuffle(2));
    let job = cluster.submit(&reduced.clone().zip(&steady));
    cluster.finish_running();

    cluster.fail_fetch(result_task(1), &reduced, 0);

    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!([reduced, steady].map(|side| cluster.launches_of(any_task().feeding(&side))), [4, 1]);
}

#[test]
fn a_result_that_arrives_between_the_failure_and_the_resubmission_is_not_delivered() {
    let mut cluster = cluster();
    let reduced = dealt();
    let job = cluster.submit(&reduced);
    cluster.finish_running();

    cluster.fail_fetch(result_task(1), &reduced, 0);
    assert_eq!(cluster.killed(), [result_task(0)]);
    cluster.finish(result_task(0));
    assert_eq!(cluster.delivered(), []);

    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.delivered(), [0, 1]);
}

#[test]
fn a_result_delivered_before_a_rollback_turns_out_to_be_needed_aborts_the_job() {
    let mut cluster = cluster();
    let steady = source_on(["a"]).shuffle(2);
    let job = cluster.submit(&dealt().zip(&steady));
    cluster.finish_running();
    cluster.finish_running();
    cluster.fail_fetch(result_task(1), &steady, 0);

    cluster.finish(result_task(0));

    assert_eq!(cluster.delivered(), [0]);
    assert!(cluster.run_to_end(job).unwrap_err().to_string().contains("checkpoint"));
    assert_eq!(cluster.delivered(), []);
}

#[test]
fn a_revocable_job_has_its_results_retracted_and_delivered_anew() {
    let mut cluster = Sim::configured(Config { max_result_size: 20, ..Config::default() }, ["a", "b*2", "r*4"]);
    let reduced = dealt();
    let job = cluster.submit_revocable(&reduced);
    cluster.finish_running();
    cluster.finish(result_task(0));

    cluster.fail_fetch(result_task(1), &reduced, 0);

    assert_eq!(cluster.commands, [Command::Retract(job)]);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.delivered(), [0, 1]);
}

#[test]
fn a_rollback_for_one_job_restarts_the_other_readers() {
    let mut cluster = cluster();
    let reduced = dealt();
    let jobs = [cluster.submit(&reduced), cluster.submit(&reduced)];
    cluster.finish_running();

    cluster.fail_fetch(result_task(0), &reduced, 0);

    assert_eq!((cluster.failed_stages(), cluster.killed().len()), (vec![1, 2], 3));
    assert!(jobs.into_iter().all(|job| cluster.run_to_end(job).is_ok()));
}

#[test]
fn an_indeterminate_stage_takes_no_output_from_an_earlier_attempt() {
    let mut cluster = Sim::with_executors(["a*4"]);
    let first = source(1).shuffle(2);
    let second = first.clone().volatile().shuffle(1);
    cluster.submit(&second);
    cluster.finish_running();
    cluster.add("b*4");
    cluster.fail_fetch(map_task(0), &first, 0);
    cluster.wait(PAUSE);
    assert_eq!(cluster.killed(), [map_task(1).in_attempt(0)]);
    cluster.finish(map_task(0).feeding(&first));

    cluster.finish(map_task(1).in_attempt(0));
    cluster.finish(map_task(0).in_attempt(1));

    assert_eq!(cluster.output_locations(&second), None);
    assert_eq!(cluster.running(), [map_task(1).in_attempt(1)]);
}

#[test]
fn an_indeterminate_stage_that_nothing_has_read_redoes_only_what_it_loses() {
    let mut cluster = Sim::with_executors(["a", "b", "c"]);
    let job = cluster.submit(&source_on(["a", "b", "c"]).volatile().shuffle(1));
    cluster.finish(map_task(0));
    cluster.finish(map_task(1));

    cluster.lose("a", Disrupted);

    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!([0, 1, 2].map(|map| cluster.launches_of(map_task(map))), [2, 1, 1]);
}

#[test]
fn lost_output_that_no_reader_lacks_is_not_rolled_back() {
    let mut cluster = Sim::with_executors(["a", "b", "r"]);
    let job = cluster.submit(&dealt().union(&source_on(["r"])));
    cluster.finish_running();
    cluster.finish(result_task(0));

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.commands, []);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn lost_output_that_an_unlaunched_task_needs_is_rolled_back_at_once() {
    let mut cluster = Sim::with_executors(["a", "b*2", "r"]);
    let job = cluster.submit(&dealt());
    cluster.finish_running();

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.killed(), [result_task(0)]);
    assert_eq!(cluster.launched(), [map_task(0), map_task(1)]);
    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn a_rollback_drops_the_caches_made_from_it_and_no_others() {
    let mut cluster = cluster();
    let reduced = dealt();
    let derived = reduced.clone().map().cached();
    let further = derived.clone().map().cached();
    let unrelated = source(2).volatile().cached();
    cluster.submit(&further.clone().zip(&unrelated));
    cluster.finish_running();
    cluster.cache(result_task(0), &derived);
    cluster.cache(result_task(0), &unrelated);

    cluster.fail_fetch(result_task(1), &reduced, 0);

    assert_eq!(cluster.commands[1..], [Command::DropCache(derived.id()), Command::DropCache(further.id())]);
    assert_eq!(cluster.scheduler.cache_locations(derived.id(), 0), []);
    assert_eq!(cluster.scheduler.cache_locations(unrelated.id(), 0), [cluster.id("r")]);
}

#[test]
fn a_partition_cached_by_a_task_of_an_older_generation_is_dropped_again() {
    let mut cluster = cluster();
    let reduced = dealt();
    let cached = reduced.clone().map().cached();
    cluster.submit(&cached);
    cluster.finish_running();
    cluster.fail_fetch(result_task(1), &reduced, 0);

    cluster.cache(result_task(0), &cached);

    assert_eq!(cluster.commands, [Command::DropCache(cached.id())]);
    assert_eq!(cluster.scheduler.cache_locations(cached.id(), 0), []);
}

#[test]
fn no_task_starts_beside_one_that_could_still_cache_an_older_generation() {
    let mut cluster = cluster();
    let reduced = dealt();
    let cached = reduced.clone().map().cached();
    cluster.submit(&cached);
    cluster.finish_running();
    cluster.fail_fetch(result_task(1), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));
    cluster.finish(map_task(1));
    assert_eq!(cluster.launched(), NONE);

    cluster.end(result_task(0), Outcome::Killed);

    assert_eq!(cluster.commands[0], Command::DropCache(cached.id()));
    assert_eq!(cluster.launched(), [result_task(0).on("r"), result_task(1).on("r")]);
}
