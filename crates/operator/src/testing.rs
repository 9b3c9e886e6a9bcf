//! Driver pods in each state, for the tests.

use firesteel_api::PullPolicy;
use firesteel_api::names::{Attempt, OUTCOME_FINALIZER, PROGRESS_ANNOTATION};
use firesteel_api::pod::DefaultImage;
use firesteel_api::status::SparkJobStatus;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::plan::{DEFAULT_FENCE_DELAY, Decision, Job};
use crate::status;

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn attempt() -> Attempt {
    Attempt { namespace: "team".into(), job: "pi".into(), job_uid: "job-uid".into(), number: 1 }
}

pub fn image() -> DefaultImage {
    DefaultImage { name: "firesteel".into(), python: None, pull_policy: PullPolicy::IfNotPresent }
}

pub fn driver(status: Value) -> Pod {
    let metadata = json!({"name": attempt().driver_name(), "finalizers": [OUTCOME_FINALIZER]});
    let spec = json!({"containers": [{"name": "driver"}]});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn driver_in(phase: &str, state: Value) -> Pod {
    let main = json!({"name": "driver", "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0});
    driver(json!({"phase": phase, "containerStatuses": [main]}))
}

pub fn running() -> Pod {
    driver_in("Running", json!({"running": {}}))
}

pub fn exited(phase: &str, code: i32, message: &str) -> Pod {
    driver_in(phase, json!({"terminated": {"exitCode": code, "message": message}}))
}

/// The pod, deleted with a grace period that ends at `second`.
pub fn deleted_by(second: i64, mut pod: Pod) -> Pod {
    pod.metadata.deletion_timestamp = Some(Time(at(second)));
    pod
}

pub fn reporting(report: &str, mut pod: Pod) -> Pod {
    pod.annotations_mut().insert(PROGRESS_ANNOTATION.into(), report.into());
    pod
}

pub fn status_after(old: &SparkJobStatus, pod: &Pod, second: i64) -> SparkJobStatus {
    step(old, pod, second).1
}

/// The decision and status of a job with a default spec.
pub fn step(old: &SparkJobStatus, pod: &Pod, second: i64) -> (Decision, SparkJobStatus) {
    let spec = json!({});
    let attempt = attempt();
    let job = Job::new(&spec, old, &attempt, DEFAULT_FENCE_DELAY, at(second));
    let decision = job.of_driver(pod);
    let status = status::next(&job, &decision, Some(1));
    (decision, status)
}

pub fn conditions(status: &SparkJobStatus) -> String {
    let words: Vec<_> = status.conditions.iter().map(|c| format!("{}={}/{}", c.type_, c.status, c.reason)).collect();
    words.join(" ")
}
