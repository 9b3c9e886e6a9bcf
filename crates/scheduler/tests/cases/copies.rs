//! Map outputs with more than one holder.

use crate::harness::*;

/// [`one_reader`], with peers to copy to.
fn reading(config: Config) -> (Sim, Rdd, JobId) {
    one_reader(Sim::configured(config, ["a", "b", "c", "reader*4"]))
}

fn one_attempt() -> Config {
    Config { max_stage_attempts: 1, loss_wait: millis(0), ..Config::default() }
}

#[test]
fn readers_are_sent_to_an_executor_that_stays_then_to_one_that_drains_then_to_the_backup() {
    let (mut cluster, reduced, _) = reading(Config::default());
    cluster.copy(&reduced, 0, BACKUP);
    cluster.copy(&reduced, 0, "b");
    assert_eq!(cluster.holders(&reduced, 0), ["a", "b", BACKUP]);

    cluster.drain("a");
    assert_eq!(cluster.holders(&reduced, 0), ["b", "a", BACKUP]);
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["b"]));
    cluster.disconnect("b");
    assert_eq!(cluster.output_locations(&reduced), Some(vec!["a"]));
    cluster.lose("a", Disrupted);
    assert_eq!(cluster.output_locations(&reduced), Some(vec![BACKUP]));
}

#[test]
fn an_output_is_lost_only_with_its_last_holder() {
    let (mut cluster, reduced, _) = reading(Config::default());
    for peer in ["b", "c", "b"] {
        cluster.copy(&reduced, 0, peer);
    }

    cluster.lose("b", Crashed);
    cluster.lose("a", Crashed);
    assert_eq!(cluster.holders(&reduced, 0), ["c"]);
    cluster.lose("c", Crashed);
    assert_eq!(cluster.output_locations(&reduced), None);
}

#[test]
fn a_copy_of_another_attempt_or_to_an_absent_executor_is_ignored() {
    let (mut cluster, reduced, _) = reading(Config::default());
    let shuffle = reduced.input().id;
    cluster.disconnect("b");

    cluster.copy(&reduced, 0, "b");
    cluster.send(Input::OutputCopied { shuffle, map: 0, task: TaskId(0), to: Holder::Executor(ExecutorId(99)) });
    cluster.send(Input::OutputCopied { shuffle, map: 0, task: TaskId(99), to: Holder::Backup });
    cluster.send(Input::OutputCopied { shuffle, map: 99, task: TaskId(0), to: Holder::Backup });

    assert_eq!(cluster.holders(&reduced, 0), ["a"]);
    assert_eq!(cluster.scheduler.holders(shuffle, 0, TaskId(99)), []);
}

#[test]
fn a_copy_that_is_reported_after_the_loss_brings_nothing_back() {
    let (mut cluster, reduced, _) = reading(Config::default());
    cluster.lose("a", Disrupted);

    cluster.copy(&reduced, 0, BACKUP);

    assert_eq!(cluster.output_locations(&reduced), None);
}

#[test]
fn a_failed_fetch_from_an_executor_leaves_the_other_copies_in_use() {
    let (mut cluster, reduced, job) = reading(Config::default());
    cluster.copy(&reduced, 0, "b");

    cluster.fail_fetch(result_task(0), &reduced, 0);

    assert_eq!(cluster.holders(&reduced, 0), ["b"]);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(map_task(0)), 1);
}

#[test]
fn a_failed_fetch_from_the_backup_drops_only_that_copy() {
    let mut cluster = Sim::with_executors(["a*2"]);
    let reduced = source(2).shuffle(1);
    cluster.submit(&reduced);
    cluster.finish_running();
    cluster.copy(&reduced, 0, BACKUP);
    cluster.copy(&reduced, 1, BACKUP);

    cluster.fail_fetch_from(BACKUP, result_task(0), &reduced, 0);

    assert_eq!(cluster.holders(&reduced, 0), ["a"]);
    assert_eq!(cluster.holders(&reduced, 1), ["a", BACKUP]);
}

#[test]
fn a_bad_backup_costs_an_attempt_only_when_it_recurs_for_the_same_partition() {
    let (mut cluster, reduced, job) = reading(one_attempt());
    cluster.copy(&reduced, 0, BACKUP);
    cluster.lose("a", Disrupted);

    cluster.fail_fetch_from(BACKUP, result_task(0), &reduced, 0);
    cluster.wait(PAUSE);
    cluster.finish(map_task(0));
    cluster.copy(&reduced, 0, BACKUP);
    cluster.fail_fetch_from(BACKUP, result_task(0), &reduced, 0);

    assert!(cluster.error(job).contains("from spark.firesteel.shuffle.backupPath: connection reset"));
}

#[test]
fn a_rollback_discards_every_copy() {
    let mut cluster = Sim::with_executors(["a", "b", "c"]);
    let reduced = source_on(["a", "b"]).volatile().shuffle(1);
    cluster.run(&reduced);
    cluster.copy(&reduced, 1, "c");
    cluster.copy(&reduced, 1, BACKUP);
    cluster.lose("a", Disrupted);

    let job = cluster.submit(&reduced);
    cluster.copy(&reduced, 1, BACKUP);

    assert!(cluster.holders(&reduced, 1).is_empty());
    assert_eq!(cluster.scheduler.sole_outputs(cluster.id("c")), []);
    assert!(cluster.run_to_end(job).is_ok());
    assert_eq!(cluster.launches_of(map_task(1)), 2);
}

#[test]
fn an_indeterminate_output_with_a_surviving_copy_causes_no_rollback() {
    let mut cluster = Sim::with_executors(["a", "b"]);
    let reduced = source_on(["a", "b"]).volatile().shuffle(1);
    cluster.run(&reduced);
    cluster.copy(&reduced, 0, BACKUP);
    cluster.lose("a", Disrupted);

    cluster.submit(&reduced);

    assert_eq!(cluster.launched(), [result_task(0)]);
}

#[test]
fn a_reducer_prefers_the_chosen_holder_and_no_place_for_bytes_in_the_backup() {
    for (holder, preferred) in [("c", vec!["c"]), (BACKUP, vec![])] {
        let mut cluster = Sim::with_executors(["a", "b", "c"]);
        let reduced = source_on(["a", "b"]).shuffle(1);
        cluster.submit_target(&reduced, Target::MapStage(reduced.input()), None);
        cluster.end(map_task(0), Outcome::MapOutput(vec![900].into()));
        cluster.end(map_task(1), Outcome::MapOutput(vec![100].into()));
        cluster.copy(&reduced, 0, holder);
        cluster.drain("a");

        // With every slot taken, the reducer stays pending and shows as demand.
        cluster.submit(&source(2));
        cluster.submit(&reduced);

        let nodes: Vec<_> = cluster.scheduler.demand().nodes.iter().map(|(node, _)| node.to_string()).collect();
        assert_eq!(nodes, preferred);
    }
}
