//! A job meets its memory limit, its disk limit and its namespace's quota.

use serde_json::json;

use crate::harness::{Pipeline, Scenario, wait_for};

/// Has the first task of a job that may not retry it pass a limit, and returns why the job failed.
fn failure_at(limit: &str, adjust: impl FnOnce(Scenario) -> Scenario) -> String {
    let run = Pipeline::start(limit, |scenario| adjust(scenario.executors(1).conf("spark.task.maxFailures", "1")));
    run.checkpoint.exceed(1, limit);
    let message = run.job().expect_failure_as("DriverFailed");
    assert_eq!(run.repeated(), []);
    run.assert_output_untouched();
    message
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn an_oom_kill_is_announced_and_costs_only_that_executors_work() {
    let run = Pipeline::start("oom", |scenario| scenario.executor_memory("64Mi"));
    let victim = run.finish_one_task_each(2)[0].executor;
    let mut lost = run.checkpoint.attempts();
    lost.retain(|attempt| attempt.executor == victim);

    run.checkpoint.exceed(victim, "memory");

    assert_eq!(run.job().wait_for_event("OOMKilled at the 64Mi limit")["type"], "Warning");
    let status = run.finish();
    assert_eq!(run.repeated(), lost);
    assert_eq!(status["executors"]["lost"], 1, "{status:#}");
    assert_eq!(status["progress"]["recomputedTasks"], 1, "{status:#}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn passing_the_memory_limit_is_charged_to_the_task() {
    let message = failure_at("memory", |scenario| scenario.executor_memory("64Mi"));

    assert!(message.contains("OOMKilled at the 64Mi limit") && message.contains("spec.executor.memory"), "{message}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn passing_the_scratch_limit_is_charged_to_the_task() {
    let small = json!({"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}});

    let message = failure_at("disk", |scenario| scenario.executor_volume(small));

    assert!(message.contains("passing its disk limit") && message.contains("`scratch` volume"), "{message}");
}

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn a_job_runs_on_the_executors_that_a_quota_admits_and_says_so() {
    let run = Pipeline::prepare("quota");
    run.namespace.kubectl(&["create", "quota", "three-pods", "--hard=pods=3"]).run();
    let is_counted = || run.namespace.get(&["quota", "three-pods"])["status"]["used"].is_object();
    wait_for("the quota to take effect", || is_counted().then_some(()));

    let job = run.scenario("pipeline").executors(8).apply(&run.namespace);

    // Kubernetes can admit a pod too many, when it recounts a quota from a cache that lags. So the pods are counted.
    job.wait_for("the status to show the admitted executors as ready, and the rest as pending", || {
        let admitted = job.executor_pods().len();
        assert!(admitted < 8, "the quota held back no executor");
        let expected = json!({"ready": admitted, "pending": 8 - admitted, "lost": 0});
        (admitted >= 2 && job.status()["executors"] == expected).then_some(())
    });
    let message = job.wait_for_reason("PodsReady", "QuotaExceeded");
    assert!(message.contains("three-pods"), "{message}");
    run.finish_unharmed();
}
