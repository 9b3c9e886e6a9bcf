//! Suspending a job, the three clocks that can end or remove one, and jobs that cannot run.

use serde_json::json;

use crate::harness::{Pipeline, wait_for};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_suspended_job_gives_up_its_pods_starts_again_on_resume_and_goes_after_its_ttl() {
    let run = Pipeline::start("suspend", |scenario| scenario.executors(1));
    let job = run.job();
    run.finish_one_task_each(1);
    let before = run.checkpoint.attempts();

    job.edit(json!({"suspend": true}));
    job.wait_for_reason("Complete", "Suspended");
    assert_eq!(job.condition("Suspended")["status"], "True");
    run.job().wait_until_no_pod_runs();

    job.edit(json!({"suspend": false}));
    run.finish();
    assert_eq!(run.repeated(), before);

    job.edit(json!({"ttlSecondsAfterFinished": 1}));
    wait_for("the job and its pods to go", || run.namespace.list(&["sparkjobs,pods"]).is_empty().then_some(()));
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_job_past_its_deadline_is_stopped_and_not_retried() {
    let run = Pipeline::start("deadline", |scenario| scenario.executors(1).field("backoffLimit", json!(1)));
    run.wait_until_held(1, &[]);

    run.job().edit(json!({"activeDeadlineSeconds": 1}));

    run.job().expect_failure_as("DeadlineExceeded");
    run.job().wait_until_no_pod_runs();
    assert_eq!(run.job().status()["attempts"], 1);
    run.assert_output_untouched();
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_missing_image_and_unschedulable_executors_are_named_and_time_out() {
    let timeout = json!(20);
    let no_image = Pipeline::start("no-image", |scenario| {
        scenario.field("image", json!("localhost/absent:dev")).field("pendingTimeoutSeconds", timeout.clone())
    });
    let no_node = Pipeline::start("no-node", |scenario| {
        scenario.on_node("executor", "absent").field("pendingTimeoutSeconds", timeout)
    });
    let cases =
        [(no_image, "ErrImageNeverPull", "localhost/absent:dev"), (no_node, "Unschedulable", "node affinity/selector")];

    for (run, reason, words) in &cases {
        let message = run.job().wait_for_reason("PodsReady", reason);
        assert!(message.contains(words), "{message}");
    }
    for (run, _, words) in &cases {
        let message = run.job().expect_failure_as("PendingTimeout");
        assert!(message.contains(words), "{message}");
        run.job().wait_until_no_pod_runs();
    }
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_crash_loop_and_a_malformed_template_end_their_own_jobs_and_say_why() {
    let malformed = Pipeline::start("malformed", |scenario| scenario.pod("driver", "containers", json!("driver")));
    let crashing = Pipeline::start("crash-loop", |scenario| {
        let failing = json!([{"name": "prepare", "image": "localhost/firesteel-e2e:dev", "imagePullPolicy": "Never",
            "command": ["firesteel-e2e", "no-such-scenario"]}]);
        scenario.executors(1).conf("spark.executor.maxNumFailures", "1").pod("executor", "initContainers", failing)
    });

    let message = malformed.job().expect_failure_as("InvalidSpec");
    assert!(message.contains("spec.driver.template"), "{message}");
    let message = crashing.job().expect_failure_as("DriverFailed");
    assert!(message.contains("2 executors have crashed") && message.contains("prepare"), "{message}");
}
