//! Losing executors, and what is run again.

use crate::harness::*;

#[test]
fn losing_an_executor_reruns_only_its_map_tasks_while_the_reducers_wait() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    let job = cluster.submit(&source_on(["a", "b"]).shuffle(4));
    cluster.finish_running();
    cluster.add("c*2");
    cluster.finish(any_task().on("c"));
    cluster.finish(any_task().on("c"));

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.launched(), [map_task(0).on("c")]);
    assert_eq!((cluster.failed_stages(), cluster.scheduler.demand().pending_tasks), (vec![], 1));
    cluster.finish(map_task(0));
    assert_eq!(cluster.launched(), [any_task().in_attempt(0)]);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(map_task(1)), 1);
}

#[test]
fn lost_outputs_are_left_alone_until_a_task_has_to_be_launched() {
    let mut cluster = Sim::with_executors(["a", "b*2"]);
    cluster.submit(&source_on(["a"]).shuffle(1).edit(|dataset| dataset.hints = vec![vec![node("b")]]));
    cluster.finish_running();

    cluster.lose("a", Disrupted);
    assert_eq!(cluster.launched(), NONE);

    cluster.fail(result_task(0));
    assert_eq!(cluster.launched(), [map_task(0)]);
}

#[test]
fn a_finished_branch_is_repaired_while_the_other_still_runs() {
    let mut cluster = Sim::with_executors(["a", "b*2"]);
    let left = source_on(["a"]).shuffle(1);
    cluster.submit(&left.clone().zip(&source_on(["b"]).shuffle(1)));
    cluster.finish(map_task(0).feeding(&left));

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.launched(), [map_task(0).feeding(&left)]);
}

#[test]
fn a_running_map_stage_redoes_lost_outputs_within_its_attempt() {
    let mut cluster = Sim::with_executors(["a", "b*2"]);
    cluster.submit(&source_on(["a", "b"]).shuffle(1));
    cluster.finish(map_task(0));

    cluster.lose("a", Disrupted);

    assert_eq!(cluster.end_reasons(), [EndReason::Resubmitted]);
    assert_eq!(cluster.launched(), [map_task(0).in_attempt(0).on("b")]);
}

#[test]
fn outputs_lost_during_an_attempt_that_does_not_cover_them_get_another() {
    let mut cluster = Sim::with_executors(["a", "b", "c"]);
    let reduced = source_on(["a", "b", "c"]).shuffle(1);
    cluster.run(&reduced);
    cluster.lose("a", Disrupted);
    cluster.submit(&reduced);
    let idle = if cluster.find(map_task(0)).on == "b" { ("c", 2) } else { ("b", 1) };

    cluster.lose(idle.0, Disrupted);
    cluster.finish(map_task(0));

    assert_eq!(cluster.launched(), [map_task(idle.1).in_attempt(1)]);
}

#[test]
fn a_map_success_that_trails_its_executors_loss_is_not_registered() {
    for fate_is_known in [false, true] {
        let mut cluster = Sim::with_executors(["a", "b"]);
        let reduced = source_on(["a", "b"]).shuffle(1);
        cluster.submit(&reduced);
        let late = cluster.find(map_task(0)).description.id;
        cluster.disconnect("a");
        if fate_is_known {
            cluster.lose("a", Disrupted);
        }

        cluster.send(Input::TaskEnded(late, Outcome::MapOutput(vec![10].into())));
        cluster.finish(map_task(1));

        assert_eq!(cluster.output_locations(&reduced), None);
        assert_eq!(cluster.launched(), [map_task(0).on("b")]);
    }
}

#[test]
fn finished_result_tasks_never_rerun() {
    let mut cluster = Sim::with_executors(["a", "b*2"]);
    cluster.submit(&source_on(["a", "b"]));
    cluster.finish(result_task(0));

    cluster.lose("a", Crashed);

    assert_eq!(cluster.events, [Event::ExecutorRemoved(cluster.id("a"), loss(Crashed))]);
}

#[test]
fn a_disconnected_executor_loses_its_outputs_and_offers_but_keeps_its_tasks_until_its_fate_is_known() {
    let mut cluster = Sim::with_executors(["a*2"]);
    cluster.submit(&source(2).shuffle(1));
    cluster.finish(map_task(0));

    cluster.disconnect("a");
    assert_eq!(cluster.end_reasons(), [EndReason::Resubmitted]);
    assert_eq!(cluster.launched(), NONE);
    cluster.add("b*2");
    assert_eq!(cluster.launched(), [map_task(0)]);

    cluster.lose("a", Disrupted);
    assert_eq!(cluster.end_reasons(), [EndReason::ExecutorLost(loss(Disrupted))]);
    assert_eq!(cluster.launched(), [map_task(1).on("b")]);
}

#[test]
fn an_executor_is_added_once_and_lost_once_in_whatever_order_the_news_comes() {
    let mut cluster = Sim::with_executors(["a"]);
    let added = |id| Input::ExecutorAdded { executor: ExecutorId(id), name: "x".into(), node: "x".into(), cores: 1 };
    cluster.lose("a", Disrupted);
    cluster.send(Input::ExecutorLost(ExecutorId(7), loss(Disrupted)));
    cluster.submit(&source(1));

    for input in [added(0), added(7), Input::ExecutorLost(ExecutorId(0), loss(Crashed))] {
        cluster.send(input);
        assert_eq!((cluster.commands.len(), cluster.events.len()), (0, 0));
    }
}

#[test]
fn a_job_that_loses_executor_after_executor_and_gets_no_further_fails() {
    let mut cluster = Sim::with_executors([]);
    let job = cluster.submit(&source(2).shuffle(1));
    for _ in 0..16 {
        assert_eq!(cluster.outcome(job), None);
        cluster.add("a");
        cluster.finish_running();
        cluster.lose("a", Disrupted);
    }

    assert_eq!(
        cluster.error(job),
        "job failed: stage 1 (collect) came no nearer to finishing while executors were lost 16 times in a row\n  \
         last, executor 15 (pod a, a): evicted"
    );
}

#[test]
fn a_job_that_advances_between_losses_survives_any_number() {
    let mut cluster = Sim::with_executors([]);
    let job = cluster.submit(&source(40));
    for _ in 0..40 {
        cluster.add("a");
        cluster.finish_running();
        cluster.lose("a", Disrupted);
    }

    assert_eq!(cluster.outcome(job), Some(Ok(JobOutput::Delivered)));
}

#[test]
fn many_executors_lost_together_are_one_setback() {
    let mut cluster = Sim::with_executors(["a"; 40]);
    let job = cluster.submit(&source(40));
    for executor in 0..40 {
        cluster.send(Input::ExecutorLost(ExecutorId(executor), loss(Disrupted)));
    }
    cluster.add("b");

    assert!(cluster.run_to_end(job).is_ok());
}

#[test]
fn losing_executors_that_held_nothing_of_a_job_is_no_setback() {
    let mut cluster = Sim::with_executors(["steady"]);
    let job = cluster.submit(&source(1));
    for _ in 0..40 {
        cluster.add("idle");
        cluster.lose("idle", Disrupted);
    }

    assert!(cluster.run_to_end(job).is_ok());
}
