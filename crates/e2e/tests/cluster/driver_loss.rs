//! A driver is killed. Its job fails or is retried, and the output is whole or untouched.

use serde_json::json;

use crate::harness::{MAP, MERGE, Pipeline};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_driver_killed_in_mid_save_with_no_retry_fails_its_job_and_publishes_nothing() {
    let run = Pipeline::start("driver-killed", |scenario| scenario.executors(1));
    run.open(MAP);
    run.open(MERGE);
    run.finish_one_task_each(1);

    run.job().kill_driver();

    run.job().expect_failure_as("DriverDeleted");
    run.job().wait_until_no_pod_runs();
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

    run.job().kill_driver();

    run.job().wait_for_status("/attempts", 2);
    assert_eq!(run.finish_unharmed()["attempts"], 2);
}
