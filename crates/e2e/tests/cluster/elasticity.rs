//! How many executors a job has, and where.

use serde_json::json;

use crate::harness::{PARTITIONS, Pipeline, SAVE};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn dynamic_allocation_goes_to_zero_and_back_and_keeps_the_shuffle() {
    let run = Pipeline::prepare("dynamic");
    let job = run
        .scenario("pipeline-twice")
        .executors(1)
        .field("dynamicAllocation", json!({"minExecutors": 0, "maxExecutors": 2}))
        .conf("spark.dynamicAllocation.executorIdleTimeout", "2s")
        .conf("spark.firesteel.shuffle.backupPath", "/shared/backup")
        .apply(&run.namespace);

    run.wait_until_held(2, &[]);
    run.open_all_stages();
    run.wait_for_every_task();
    job.wait_for("every executor to go", || job.executor_pods().is_empty().then_some(()));
    run.checkpoint.open_for_driver();
    let status = job.expect_success();

    assert_eq!(run.checkpoint.report(), json!([Pipeline::sums(), Pipeline::sums()]));
    let repeated: Vec<u64> = run.repeated().iter().map(|attempt| attempt.stage).collect();
    assert_eq!(repeated, [SAVE; PARTITIONS as usize], "the second action should run its last stage only");
    assert_eq!(status["executors"]["lost"], 0, "{status:#}");
    assert_eq!(status["progress"]["recomputedTasks"], 0, "{status:#}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn single_zone_keeps_every_executor_in_the_drivers_zone() {
    let elsewhere = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{
        "weight": 100,
        "preference": {"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone-a"]}]},
    }]}});
    let run = Pipeline::start("single-zone", |scenario| {
        scenario
            .field("placement", json!("SingleZone"))
            .on_node("driver", "node-3")
            .pod("executor", "affinity", elsewhere)
    });

    let nodes: Vec<String> = run.wait_until_held(2, &[]).into_iter().map(|attempt| attempt.node).collect();

    assert_eq!(nodes, ["node-3"; 2]);
    run.finish_unharmed();
}
