//! Writes a job's standing as its status. The same standing gives the same status, so an idle job causes no writes.

use firesteel_api::names::Role;
use firesteel_api::protocol::{MAX_TERMINATION_BYTES, Obstacle, Progress, clip};
use firesteel_api::status::{
    COMPLETE, DriverStatus, DriverStop, ExecutorCounts, FAILED, JobProgress, PODS_READY, SUSPENDED, SparkJobStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde_json::{Value, json};

use crate::plan::{Failure, Job, Phase, Standing};

pub const DRIVER_STARTING: &str = "DriverStarting";
pub const DRIVER_STOPPING: &str = "DriverStopping";
pub const EXECUTORS_STARTING: &str = "ExecutorsStarting";
pub const RETRYING: &str = "Retrying";

/// The status that follows the job's stored one.
pub fn next(job: &Job<'_>, standing: &Standing, generation: Option<i64>) -> SparkJobStatus {
    let (old, now) = (job.status, job.now);
    let mut status = old.clone();
    status.observed_generation = generation;
    let is_suspended = standing.phase == Phase::Suspended;
    let since = |start: &Option<Time>| start.clone().unwrap_or(Time(now));
    status.start_time = (!is_suspended).then(|| since(&old.start_time));
    status.pending_since = matches!(standing.phase, Phase::Pending(_)).then(|| since(&old.pending_since));
    record_attempt(&mut status, job, standing);

    let condition = |type_: &str, value: &str, reason: &str, message: &str| Condition {
        type_: type_.into(),
        status: value.into(),
        reason: reason.into(),
        message: clip(message, MAX_TERMINATION_BYTES),
        observed_generation: generation,
        last_transition_time: match old.condition(type_) {
            Some(before) if before.status == value => before.last_transition_time.clone(),
            _ => Time(now),
        },
    };
    let (value, reason, message) = complete(&status, &standing.phase);
    let mut conditions = vec![condition(COMPLETE, value, reason, &message)];
    let (value, reason, message) = pods_ready(standing);
    conditions.push(condition(PODS_READY, value, &reason, &message));
    if is_suspended {
        conditions.push(condition(SUSPENDED, "True", SUSPENDED, "the job has no running driver"));
    } else if old.condition(SUSPENDED).is_some() {
        conditions.push(condition(SUSPENDED, "False", "Resumed", "the program starts from its beginning"));
    }
    if let Phase::Failed(Failure { reason, message }) = &standing.phase {
        conditions.push(condition(FAILED, "True", reason, message));
    }
    status.conditions = conditions;

    if status.is_finished() {
        status.termination_time = Some(Time(now));
    }
    if status.is_finished() || standing.closing.is_some() {
        status.executors = status.executors.map(|counts| ExecutorCounts { ready: 0, pending: 0, ..counts });
    }
    status
}

/// The merge patch that turns `old` into `new`. A field that has gone needs a null.
pub fn patch(old: &SparkJobStatus, new: &SparkJobStatus) -> Value {
    let (old, mut patch) = (json!(old), json!(new));
    for level in ["/driver", ""] {
        if let (Some(Value::Object(before)), Some(Value::Object(after))) =
            (old.pointer(level), patch.pointer_mut(level))
        {
            for field in before.keys() {
                after.entry(field).or_insert(Value::Null);
            }
        }
    }
    patch
}

fn record_attempt(status: &mut SparkJobStatus, job: &Job<'_>, standing: &Standing) {
    if standing.has_driver && !job.is_recorded() {
        status.attempts = Some(job.attempt.number);
        status.driver = Some(DriverStatus { pod_name: job.attempt.driver_name(), ..DriverStatus::default() });
        (status.executors, status.progress) = (None, None);
    }
    if let Some(Ok(progress)) = &standing.progress {
        record(status, progress);
    }
    if let Some(reason) = standing.stop {
        status.driver.get_or_insert_default().stop = Some(DriverStop { reason, time: Time(job.now) });
    }
    if let Some(closing) = &standing.closing {
        status.driver.get_or_insert_default().next_attempt_time = Some(Time(closing.next_attempt));
        if let Some(Failure { reason, message }) = &closing.failure {
            status.retries = Some(status.retries.unwrap_or(0).saturating_add(1));
            status.last_failure = Some(clip(&format!("{reason}: {message}"), MAX_TERMINATION_BYTES));
        }
    }
}

/// The value, reason and message of `Complete`. `status` still has its old conditions.
fn complete(status: &SparkJobStatus, phase: &Phase) -> (&'static str, &'static str, String) {
    let was = status.condition(COMPLETE).map(|before| before.reason.as_str());
    let retrying = || match &status.last_failure {
        Some(failure) => format!("the program will start again, after {failure}"),
        None => "the program will start again".into(),
    };
    let (reason, message) = match phase {
        Phase::Succeeded => return ("True", "Succeeded", "the driver exited with code 0".into()),
        Phase::Retrying => (RETRYING, retrying()),
        Phase::Pending(_) | Phase::Stopping(_) if was == Some(RETRYING) => (RETRYING, retrying()),
        Phase::Stopping(_) if was == Some("Running") => ("Running", "the driver has started".into()),
        Phase::Pending(_) | Phase::Stopping(_) => ("Pending", "the driver has yet to start".into()),
        Phase::Running | Phase::Unreachable(_) => ("Running", "the driver has started".into()),
        Phase::Suspended => (SUSPENDED, "set spec.suspend to false to start the program".into()),
        Phase::Failed(_) => ("Failed", "the Failed condition gives the cause".into()),
    };
    ("False", reason, message)
}

/// The numbers are held to the schema's range, since a status that is refused would leave the job unfinished.
fn record(status: &mut SparkJobStatus, progress: &Progress) {
    let count = |n: u32| n.min(i32::MAX.unsigned_abs());
    if let Some(driver) = &mut status.driver {
        driver.announced_losses = driver.announced_losses.max(progress.losses.last().map(|loss| count(loss.number)));
    }
    status.executors = Some(ExecutorCounts {
        ready: count(progress.executors_ready),
        pending: count(progress.executors_pending),
        lost: count(progress.executors_lost),
    });
    status.progress = Some(JobProgress {
        stages: format!("{}/{}", progress.stages_done, progress.stages),
        tasks: format!("{}/{}", progress.tasks_done, progress.tasks),
        recomputed_tasks: progress.recomputed_tasks.min(i64::MAX.unsigned_abs()),
    });
}

/// The value, reason and message of `PodsReady`.
fn pods_ready(standing: &Standing) -> (&'static str, String, String) {
    let waiting = |reason: &str, message: &str| ("False", clip(reason, 64), message.to_owned());
    let blocked =
        |role: Role, obstacle: &Obstacle| waiting(&obstacle.reason, &format!("{role}: {}", obstacle.explain(role)));
    match (&standing.phase, &standing.progress) {
        (Phase::Succeeded | Phase::Failed(_), _) => waiting("Finished", "the job has ended"),
        (Phase::Stopping(why), _) => waiting(DRIVER_STOPPING, &format!("driver: {why}")),
        (Phase::Unreachable(why), _) => waiting(
            "DriverUnreachable",
            &format!(
                "driver: {why}; unless the node returns, Kubernetes will evict the pod, which ends this attempt; if \
                 spec.driver.template tolerates a lost node for ever, delete the pod instead"
            ),
        ),
        (Phase::Suspended, _) => waiting(SUSPENDED, "the job is suspended"),
        (Phase::Retrying, _) => waiting(RETRYING, "waiting until status.driver.nextAttemptTime"),
        (Phase::Pending(Some(obstacle)), _) => blocked(Role::Driver, obstacle),
        (Phase::Pending(None), _) => waiting(DRIVER_STARTING, "waiting for the driver's container to start"),
        (Phase::Running, None) => {
            waiting(DRIVER_STARTING, "waiting for the driver's first report; if this lasts, its log says why")
        }
        (Phase::Running, Some(Err(error))) => {
            ("Unknown", "UnreadableReport".into(), format!("cannot read the driver's report: {error}"))
        }
        (Phase::Running, Some(Ok(progress))) => match (&progress.obstacle, progress.executors_pending) {
            (Some(obstacle), _) => blocked(Role::Executor, obstacle),
            (None, 0) => ("True", "Ready".into(), "the driver has every executor that it wants".into()),
            (None, pending) => waiting(EXECUTORS_STARTING, &format!("executors yet to register: {pending}")),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{at, conditions, driver, exited, reporting, running, status_after};

    #[test]
    fn a_job_that_succeeds() {
        let report = r#"{"version":1,"stagesDone":2,"stages":3,"tasksDone":5,"tasks":8,"executorsReady":2}"#;

        let pending = status_after(&SparkJobStatus::default(), &driver(json!({})), 1);
        let working = status_after(&pending, &reporting(report, running()), 2);
        let done = status_after(&working, &reporting(report, exited("Succeeded", 0, "")), 3);

        assert_eq!(conditions(&pending), "Complete=False/Pending PodsReady=False/DriverStarting");
        assert_eq!(conditions(&working), "Complete=False/Running PodsReady=True/Ready");
        assert_eq!(conditions(&done), "Complete=True/Succeeded PodsReady=False/Finished");
        assert_eq!(json!(working.progress), json!({"stages": "2/3", "tasks": "5/8", "recomputedTasks": 0}));
        assert_eq!([&working, &done].map(|status| status.executors.unwrap().ready), [2, 0]);
        assert_eq!((pending.attempts, working.termination_time), (Some(1), None));
        assert_eq!((done.start_time, done.termination_time), (Some(Time(at(1))), Some(Time(at(3)))));
    }

    #[test]
    fn a_job_that_fails_has_a_termination_time_and_a_message_of_bounded_size() {
        let status = status_after(&SparkJobStatus::default(), &exited("Failed", 1, &"x".repeat(9000)), 1);

        assert_eq!(conditions(&status), "Complete=False/Failed PodsReady=False/Finished Failed=True/DriverFailed");
        assert_eq!(status.condition(FAILED).unwrap().message.len(), MAX_TERMINATION_BYTES);
        assert!(status.is_finished() && status.termination_time.is_some());
    }

    #[test]
    fn time_alone_changes_nothing() {
        let status = status_after(&SparkJobStatus::default(), &running(), 1);

        assert_eq!(status_after(&status, &running(), 500), status);
    }

    #[test]
    fn pods_ready_says_what_is_being_waited_for() {
        let unscheduled =
            json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/3"});
        let quota = r#"{"version":1,"executorsPending":1,"obstacle":{"reason":"QuotaExceeded","message":"full"}}"#;

        for (pod, expected) in [
            (driver(json!({"conditions": [unscheduled]})), "False Unschedulable driver: 0/3"),
            (reporting(quota, running()), "False QuotaExceeded executor: full"),
            (reporting(r#"{"version":1,"executorsPending":2}"#, running()), "False ExecutorsStarting"),
            (reporting(r#"{"version":9}"#, running()), "Unknown UnreadableReport"),
        ] {
            let status = status_after(&SparkJobStatus::default(), &pod, 1);
            let Condition { status, reason, message, .. } = status.condition(PODS_READY).unwrap();
            assert!(format!("{status} {reason} {message}").starts_with(expected), "{reason} {message}");
        }
    }

    #[test]
    fn a_patch_removes_what_has_gone() {
        let mut old = status_after(&SparkJobStatus::default(), &driver(json!({})), 1);
        let new = status_after(&old, &running(), 2);
        old.driver.as_mut().unwrap().next_attempt_time = Some(Time(at(1)));

        let patch = patch(&old, &new);

        assert_eq!(patch.get("pendingSince"), Some(&Value::Null));
        assert_eq!(patch["driver"].get("nextAttemptTime"), Some(&Value::Null));
        assert_eq!(patch["attempts"], 1);
    }
}
