//! The operator can go at any step of a job's life, and the job still runs exactly once.

use serde_json::json;

use crate::harness::{Job, Operator, Pipeline, wait_for};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_a_job_runs_once_though_the_operator_goes_at_every_step() {
    let run = Pipeline::prepare("operator-loss");
    let pods = || run.namespace.list(&["pods"]);

    // When the job is applied.
    let outage = Operator::stop();
    let gates = json!([{"name": "firesteel.dev/test"}]);
    let job = run.scenario("pipeline").pod("driver", "schedulingGates", gates).apply(&run.namespace);
    drop(outage);
    let driver = job.driver_pod();

    // Between the creation of the driver and the status that tells of it.
    let outage = Operator::stop();
    let forget = ["patch", "sparkjob", "scenario", "--subresource=status", "--type=merge", "-p", r#"{"status": null}"#];
    run.namespace.kubectl(&forget).run();
    drop(outage);
    assert_eq!(job.driver_pod(), driver);
    run.namespace
        .kubectl(&["patch", "pod", &driver, "--type=merge", "-p", r#"{"spec": {"schedulingGates": null}}"#])
        .run();

    // While tasks run.
    run.wait_until_held(2, &[]);
    Operator::kill_leader();
    run.finish_one_task_each(2);
    job.wait_for_status("/progress/tasks", "2/18");

    // While the job finishes, and someone deletes its driver.
    let outage = Operator::stop();
    run.open_all_stages();
    run.checkpoint.open_for_driver();
    job.wait_until_no_pod_runs();
    run.namespace.kubectl(&["delete", "pod", &driver, "--wait=false"]).run();
    assert!(job.status()["terminationTime"].is_null(), "an operator is still at work");
    drop(outage);
    let status = run.finish_unharmed();
    assert_eq!(status["attempts"], 1, "{status:#}");
    wait_for("the job's pods to go", || pods().is_empty().then_some(()));

    // Afterwards. A later job's end shows that the new operator has been over the namespace.
    Operator::restart();
    run.namespace.kubectl(&["apply", "-f", "examples/pi.yaml"]).run();
    Job::named(&run.namespace, "pi").expect_success();
    assert_eq!(job.status(), status);
    assert!(pods().iter().all(|pod| pod["metadata"]["labels"]["firesteel.dev/job"] == "pi"), "the job has a pod again");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn exclusive_an_operator_killed_during_a_back_off_starts_one_retry() {
    let run = Pipeline::start("operator-back-off", |scenario| scenario.executors(1).field("backoffLimit", json!(1)));
    run.wait_until_held(1, &[]);
    run.job().kill_driver();
    run.job().wait_for_reason("Complete", "Retrying");

    Operator::kill_leader();

    let status = run.finish();
    assert_eq!((&status["attempts"], &status["retries"]), (&json!(2), &json!(1)), "{status:#}");
}
