//! A driver is killed. Its job fails or is retried, and the output is whole or untouched.

use serde_json::json;

use crate::harness::{MAP, MERGE, Pipeline, wait_for};

fn kill_driver(run: &Pipeline) {
    run.namespace.kubectl(&["delete", "pod", &run.job().driver_pod(), "--now", "--wait=false"]).run();
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_driver_killed_in_mid_save_with_no_retry_fails_its_job_and_publishes_nothing() {
    let run = Pipeline::start("driver-killed", |scenario| scenario.executors(1));
    run.open(MAP);
    run.open(MERGE);
    run.finish_one_task_each(1);

    kill_driver(&run);

    run.job().expect_failure_as("DriverDeleted");
    wait_for("the job's pods to end", || run.job().live_pods().is_empty().then_some(()));
    assert_eq!(run.job().status()["attempts"], 1);
    assert_eq!(run.repeated(), []);
    run.assert_output_untouched();
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_driver_killed_after_its_append_is_retried_and_does_not_append_again() {
    let run = Pipeline::start("driver-retried", |scenario| scenario.executors(1).field("backoffLimit", json!(1)));
    run.open_all_stages();
    run.job().wait_for("the output to be published", || run.is_published().then_some(()));

    kill_driver(&run);

    run.job().wait_for_status("/attempts", 2);
    assert_eq!(run.finish_unharmed()["attempts"], 2);
}
