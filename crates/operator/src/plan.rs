//! Decides where an unfinished job stands, from what has been seen of its driver.

use std::time::Duration;

use firesteel_api::names::{Attempt, PROGRESS_ANNOTATION, Role};
use firesteel_api::pod::{Cause, DefaultImage, End, JobPods, PodState};
use firesteel_api::protocol::{DecodeError, Message, Obstacle, Progress, Termination};
use firesteel_api::status::SparkJobStatus;
use firesteel_api::{Refusal, RefusalKind, SparkJobSpec};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

/// How long the kubelet gets to report on a container that it has stopped, or should have.
const KUBELET_PATIENCE: Duration = Duration::from_secs(5);
const LAUNCH_RETRY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));

#[derive(Debug)]
pub enum Step {
    /// Create the driver, and then record [`of_driver`] or [`of_refusal`].
    Launch(Box<JobPods>),
    Record(Standing),
}

/// Where a job stands.
#[derive(Debug)]
pub struct Standing {
    pub phase: Phase,
    /// Whether a driver pod exists, or ever has.
    pub launched: bool,
    /// What the driver last said, if it has said anything.
    pub progress: Option<Result<Progress, DecodeError>>,
    /// When the answer may change though no object does.
    pub look_again: Option<Duration>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Phase {
    Pending(Option<Obstacle>),
    Running,
    /// The driver is being stopped, for this reason, and may yet succeed.
    Stopping(String),
    Succeeded,
    Failed {
        reason: &'static str,
        message: String,
    },
}

impl Standing {
    fn without_driver(phase: Phase, launched: bool) -> Self {
        Self { phase, launched, progress: None, look_again: None }
    }

    fn invalid(message: String) -> Self {
        Self::without_driver(Phase::Failed { reason: "InvalidSpec", message }, false)
    }
}

/// The next step for a job that has no driver pod. Both the job and that fact must come from the API server itself,
/// since a stale cache would run a job twice or fail a healthy one.
pub fn without_driver(spec: &Value, status: &SparkJobStatus, attempt: &Attempt, image: &DefaultImage) -> Step {
    if status.attempts.is_some_and(|attempts| attempts >= attempt.number) {
        let message = format!("driver pod {} was removed before its outcome was known", attempt.driver_name());
        return Step::Record(Standing::without_driver(Phase::Failed { reason: "DriverDeleted", message }, true));
    }
    match SparkJobSpec::from_stored(spec).and_then(|spec| JobPods::new(&spec, attempt, image)) {
        Ok(pods) => Step::Launch(Box::new(pods)),
        Err(invalid) => Step::Record(Standing::invalid(invalid.to_string())),
    }
}

/// Where a job stands when the operator could not do `what` to launch it.
pub fn of_refusal(what: &str, refusal: &Refusal, status: &SparkJobStatus, now: Timestamp) -> Standing {
    if refusal.kind == RefusalKind::Invalid {
        return Standing::invalid(format!("cannot {what}: {refusal}"));
    }
    // Nothing that we watch changes when a quota frees up. Waiting half as long again as the job has waited is a
    // back-off that needs no memory.
    let waited = status.start_time.as_ref().and_then(|start| Duration::try_from(now.duration_since(start.0)).ok());
    Standing {
        look_again: Some((waited.unwrap_or_default() / 2).clamp(LAUNCH_RETRY.0, LAUNCH_RETRY.1)),
        ..Standing::without_driver(Phase::Pending(Some(refusal.obstacle(what))), false)
    }
}

/// Where a job stands, given its driver's pod.
pub fn of_driver(pod: &Pod, now: Timestamp) -> Standing {
    let (phase, look_again) = match PodState::of(pod, Role::Driver) {
        PodState::Starting(obstacle) => (Phase::Pending(obstacle), None),
        PodState::Running => (Phase::Running, None),
        PodState::Ended(end) => match wait_for_kubelet(pod, &end, now) {
            Some(wait) => (Phase::Stopping(end.summary()), Some(wait)),
            None => (outcome(&end), None),
        },
    };
    let progress = pod.annotations().get(PROGRESS_ANNOTATION).map(|text| Progress::decode(text));
    Standing { phase, launched: true, progress, look_again }
}

/// Whether a pod with the driver's name is the job's own, and so may be adopted.
pub fn is_driver_of(pod: &Pod, attempt: &Attempt) -> bool {
    pod.owner_references().iter().any(|owner| owner.uid == attempt.job_uid)
}

/// How much longer to wait for the exit of a driver that is being deleted, or for the reason why one was stopped.
fn wait_for_kubelet(pod: &Pod, end: &End, now: Timestamp) -> Option<Duration> {
    let running = pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Running"));
    let due = match &end.exit {
        None if running => pod.metadata.deletion_timestamp.as_ref()?.0,
        Some(exit) if end.awaits_reason() => exit.time?,
        _ => return None,
    };
    let left = due.checked_add(KUBELET_PATIENCE).ok()?.duration_since(now);
    Duration::try_from(left).ok().filter(|left| !left.is_zero())
}

fn outcome(end: &End) -> Phase {
    let words = end.exit.as_ref().map_or("", |exit| exit.message.as_str());
    let summary = end.summary();
    let (reason, fate) = match &end.cause {
        _ if end.exit.as_ref().is_some_and(|exit| exit.code == 0) => return Phase::Succeeded,
        Cause::Exited => ("DriverFailed", format!("the driver {summary}")),
        Cause::OutOfMemory(_) => ("DriverFailed", format!("the driver was {summary}; raise spec.driver.memory")),
        Cause::OutOfDisk(_) => ("DriverFailed", format!("the driver was {summary}")),
        Cause::Failed(_) => ("DriverFailed", format!("the driver pod failed: {summary}")),
        Cause::Disrupted(_) | Cause::Rejected(_) => ("DriverDisrupted", format!("the driver pod was lost: {summary}")),
        Cause::Deleted => ("DriverDeleted", "the driver pod was deleted".to_owned()),
    };
    // A driver that wrote no termination message leaves the end of its log instead.
    let message = match (Termination::decode(words).map(|termination| termination.error), &end.cause) {
        (Ok(Some(error)), Cause::Exited) => error,
        (Ok(Some(error)), _) => format!("{fate}\n{error}"),
        (Err(_), Cause::Exited) if !words.is_empty() => format!("{fate}:\n{words}"),
        _ => fate,
    };
    Phase::Failed { reason, message }
}

#[cfg(test)]
mod tests {
    use firesteel_api::PullPolicy;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
    use serde_json::json;

    use super::*;
    use crate::testing::{at, attempt, deleted_by, driver, exited, running};

    fn step(spec: Value, attempts: Option<u32>) -> Step {
        let image = DefaultImage { name: "firesteel".into(), pull_policy: PullPolicy::IfNotPresent };
        without_driver(&spec, &SparkJobStatus { attempts, ..Default::default() }, &attempt(), &image)
    }

    fn failure(standing: Standing) -> String {
        match standing.phase {
            Phase::Failed { reason, message } => format!("{reason}: {message}"),
            other => panic!("the job is {other:?}"),
        }
    }

    fn recorded_failure(step: Step) -> String {
        match step {
            Step::Record(standing) => failure(standing),
            Step::Launch(_) => panic!("the job was launched"),
        }
    }

    #[test]
    fn a_new_job_is_launched_and_its_pod_can_be_adopted() {
        let Step::Launch(pods) = step(json!({"command": ["app"]}), None) else { panic!("nothing was launched") };
        let pod: Pod = serde_json::from_value(json!(pods.driver)).unwrap();

        assert_eq!(pod.name_any(), attempt().driver_name());
        assert!(is_driver_of(&pod, &attempt()));
        assert!(!is_driver_of(&pod, &Attempt { job_uid: "another".into(), ..attempt() }));
    }

    #[test]
    fn a_driver_that_has_vanished_is_never_launched_again() {
        assert!(recorded_failure(step(json!({"command": ["app"]}), Some(1))).starts_with("DriverDeleted"));
    }

    #[test]
    fn a_spec_that_cannot_be_read_fails_its_job() {
        let spec = json!({"command": ["app"], "driver": {"template": {"spec": {"containers": "x"}}}});

        assert!(recorded_failure(step(spec, None)).starts_with("InvalidSpec: spec.driver.template.spec.containers"));
    }

    #[test]
    fn a_malformed_pod_fails_the_job_and_any_other_refusal_is_waited_out() {
        let status = SparkJobStatus { start_time: Some(Time(at(0))), ..Default::default() };
        let refused = |kind, now| of_refusal("create it", &Refusal { kind, message: "no".into() }, &status, at(now));

        assert_eq!(failure(refused(RefusalKind::Invalid, 0)), "InvalidSpec: cannot create it: no");
        assert_eq!(
            refused(RefusalKind::Quota, 0).phase,
            Phase::Pending(Some(Obstacle::new("QuotaExceeded", "cannot create it: no")))
        );
        assert_eq!([0, 10, 900].map(|now| refused(RefusalKind::Quota, now).look_again.unwrap().as_secs()), [1, 5, 30]);
    }

    #[test]
    fn a_driver_that_succeeded_has_succeeded_though_its_pod_is_being_deleted() {
        assert_eq!(of_driver(&deleted_by(0, exited("Succeeded", 0, "")), at(99)).phase, Phase::Succeeded);
    }

    #[test]
    fn a_sidecar_that_runs_on_does_not_delay_the_outcome() {
        assert_eq!(of_driver(&exited("Running", 0, ""), at(0)).phase, Phase::Succeeded);
    }

    #[test]
    fn a_failure_carries_the_termination_message_or_else_the_log() {
        let failed = |code, words: &str| failure(of_driver(&exited("Failed", code, words), at(0)));

        assert_eq!(failed(1, &Termination::new(Err("job failed: boom")).encode()), "DriverFailed: job failed: boom");
        assert_eq!(failed(101, "panicked\n"), "DriverFailed: the driver exited with code 101:\npanicked");
        assert_eq!(failed(3, &Termination::new(Ok(())).encode()), "DriverFailed: the driver exited with code 3");
    }

    #[test]
    fn a_pod_that_failed_with_no_container_statuses_fails_the_job() {
        let pod = driver(json!({"phase": "Failed", "reason": "OutOfmemory", "containerStatuses": []}));

        assert_eq!(failure(of_driver(&pod, at(0))), "DriverDisrupted: the driver pod was lost: OutOfmemory");
    }

    #[test]
    fn a_deleted_driver_gets_its_grace_period_and_little_more() {
        let pod = deleted_by(30, running());

        let standing = of_driver(&pod, at(10));

        assert_eq!(standing.phase, Phase::Stopping("deleted".into()));
        assert_eq!(standing.look_again, Some(Duration::from_secs(25)));
        assert_eq!(failure(of_driver(&pod, at(35))), "DriverDeleted: the driver pod was deleted");
    }

    #[test]
    fn a_driver_deleted_before_it_started_fails_the_job_at_once() {
        let pod = deleted_by(30, driver(json!({"phase": "Pending"})));

        assert!(failure(of_driver(&pod, at(0))).starts_with("DriverDeleted"));
    }
}
