//! Deleting a SparkJob takes its pods and Secrets with it.

use crate::harness::{Checkpoint, Job, Namespace, Scenario, wait_for};

#[test]
#[ignore = "needs a cluster; scripts/test starts one"]
fn deleting_a_running_or_finished_job_leaves_no_pod_or_secret() {
    let checkpoint = Checkpoint::closed();
    let namespace = Namespace::create("deletion");
    let count = |kinds| namespace.list(&[kinds]).len();

    let running = Scenario::new("shuffle 2 100 3", &checkpoint).apply(&namespace);
    running.wait_for("a task on each executor", || checkpoint.at_least(2));
    assert_eq!(count("pods"), 3, "a driver and two executors");
    assert_ne!(count("secrets"), 0, "a running job has a key");
    running.delete();
    wait_for("the running job's pods and Secrets to go", || (count("pods,secrets") == 0).then_some(()));

    namespace.kubectl(&["apply", "-f", "examples/pi.yaml"]).run();
    let finished = Job::named(&namespace, "pi");
    finished.expect_success();
    wait_for("the finished job's executors to go", || finished.executor_pods().is_empty().then_some(()));
    assert_eq!(count("pods"), 1, "the driver stays for its log");
    finished.delete();
    wait_for("the finished job's pods and Secrets to go", || (count("pods,secrets") == 0).then_some(()));
}
