//! An executor pod vanishes, and takes finished map outputs with it.

use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{Attempt, Checkpoint, MAP, MERGE, Namespace, Pipeline, SAVE, Scenario};

const PARTITIONS: u64 = 6;
const NUMBERS: u64 = 60_000;
const KEYS: u64 = 7;

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_deleted_executor_is_replaced_and_only_its_map_tasks_run_again() {
    let checkpoint = Checkpoint::closed();
    let namespace = Namespace::create("executor-loss");
    let job = Scenario::new(&format!("shuffle {PARTITIONS} {NUMBERS} {KEYS}"), &checkpoint).apply(&namespace);

    // Both executors take three tasks in lockstep. Each has one slot, so the start of its third task proves that the
    // driver knows of the first two outputs.
    for count in [2, 4] {
        let started = job.wait_for(&format!("{count} map tasks to start"), || checkpoint.at_least(count));
        checkpoint.open(started.iter().map(|attempt| attempt.partition));
    }
    let before = job.wait_for("every map task to start", || checkpoint.at_least(6));
    assert_eq!(sorted_partitions(&before), Vec::from_iter(0..PARTITIONS));

    let pods = job.executor_pods();
    let [victim, survivor] = &pods[..] else { panic!("expected two executors, found {pods:?}") };
    let lost = sorted_partitions(before.iter().filter(|attempt| attempt.executor == victim.id));
    assert_eq!(lost.len(), 3, "the victim should have finished two tasks and be running a third");

    namespace.kubectl(&["delete", "pod", &victim.name, "--force", "--grace-period=0"]).run();

    // The survivor's slot is still held, so only a new executor can start a task.
    let newcomer = job.wait_for("a new executor to start a task", || checkpoint.at_least(7))[6].executor;
    assert!(![victim.id, survivor.id].contains(&newcomer), "executor id {newcomer} was used before");
    let ids: BTreeSet<u64> = job.executor_pods().iter().map(|pod| pod.id).collect();
    assert_eq!(ids, BTreeSet::from([survivor.id, newcomer]));

    checkpoint.open(0..PARTITIONS);
    let status = job.expect_success();

    assert_eq!(sorted_partitions(&checkpoint.attempts()[before.len()..]), lost, "the partitions that ran again");
    let sums: Vec<(u64, u64)> = (0..KEYS).map(|key| (key, (key..NUMBERS).step_by(KEYS as usize).sum())).collect();
    assert_eq!(checkpoint.report()["sums"], json!(sums));
    assert_eq!(status["executors"]["lost"], 1, "{status:#}");
    // The victim's third task never finished, so its rerun recomputed nothing.
    assert_eq!(status["progress"]["recomputedTasks"], 2, "{status:#}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn six_deletions_across_two_shuffles_cost_only_the_deleted_executors_work() {
    let run = Pipeline::start("deletions", |scenario| scenario);
    let mut deleted = Vec::new();

    for stage in [MAP, MERGE, SAVE] {
        for _ in 0..2 {
            run.release(&run.wait_until_held(2, &deleted));
            run.wait_until_held(2, &deleted);
            let oldest = run.job().executor_pods().into_iter().min_by_key(|pod| pod.id).unwrap();
            run.namespace.kubectl(&["delete", "pod", &oldest.name, "--force", "--grace-period=0"]).run();
            deleted.push(oldest.id);
        }
        run.wait_until_held(2, &deleted);
        run.open(stage);
    }
    let status = run.finish();

    let repeated = run.repeated();
    assert!(repeated.iter().all(|attempt| deleted.contains(&attempt.executor)), "{deleted:?} did not run {repeated:?}");
    assert_eq!(status["executors"]["lost"], 6, "{status:#}");
    // Each deletion also cut one task short, whose rerun recomputed nothing.
    assert!(repeated.len() > 6, "no output was lost: {repeated:?}");
    assert_eq!(status["progress"]["recomputedTasks"], repeated.len() - 6, "{status:#}");
}

fn sorted_partitions<'a>(attempts: impl IntoIterator<Item = &'a Attempt>) -> Vec<u64> {
    let mut partitions: Vec<u64> = attempts.into_iter().map(|attempt| attempt.partition).collect();
    partitions.sort_unstable();
    partitions
}
