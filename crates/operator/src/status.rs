//! Writes a job's standing as its status. The same standing gives the same status, so an idle job causes no writes.

use firesteel_api::names::Attempt;
use firesteel_api::protocol::{MAX_TERMINATION_BYTES, Obstacle, Progress, clip};
use firesteel_api::status::{COMPLETE, DriverStatus, ExecutorCounts, FAILED, JobProgress, PODS_READY, SparkJobStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;

use crate::plan::{Phase, Standing};

pub const DRIVER_STARTING: &str = "DriverStarting";
pub const EXECUTORS_STARTING: &str = "ExecutorsStarting";

/// The status that follows `old`.
pub fn next(
    old: &SparkJobStatus,
    standing: &Standing,
    attempt: &Attempt,
    generation: Option<i64>,
    now: Timestamp,
) -> SparkJobStatus {
    let mut status = old.clone();
    status.observed_generation = generation;
    status.start_time.get_or_insert(Time(now));
    if standing.launched {
        status.attempts = Some(attempt.number);
        status.driver = Some(DriverStatus { pod_name: attempt.driver_name() });
    }
    if let Some(Ok(progress)) = &standing.progress {
        record(&mut status, progress);
    }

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
    let (value, reason, message) = pods_ready(standing);
    let pods_ready = condition(PODS_READY, value, &reason, &message);
    status.conditions = match &standing.phase {
        Phase::Pending(_) => vec![condition(COMPLETE, "False", "Pending", "the driver has yet to start"), pods_ready],
        Phase::Running | Phase::Stopping(_) => {
            vec![condition(COMPLETE, "False", "Running", "the driver has started"), pods_ready]
        }
        Phase::Succeeded => vec![condition(COMPLETE, "True", "Succeeded", "the driver exited with code 0"), pods_ready],
        Phase::Failed { reason, message } => vec![
            condition(COMPLETE, "False", "Failed", "the Failed condition gives the cause"),
            pods_ready,
            condition(FAILED, "True", reason, message),
        ],
    };

    if status.is_finished() {
        status.termination_time = Some(Time(now));
        status.executors = status.executors.map(|counts| ExecutorCounts { ready: 0, pending: 0, ..counts });
    }
    status
}

/// The numbers are held to the schema's range, since a status that is refused would leave the job unfinished.
fn record(status: &mut SparkJobStatus, progress: &Progress) {
    let count = |n: u32| n.min(i32::MAX.unsigned_abs());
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
    let waiting = |reason: &str, message: &str| {
        let Obstacle { reason, message } = Obstacle::new(reason, message);
        ("False", reason, message)
    };
    match (&standing.phase, &standing.progress) {
        (Phase::Succeeded | Phase::Failed { .. }, _) => waiting("Finished", "the job has ended"),
        (Phase::Stopping(why), _) => waiting("DriverStopping", &format!("driver: {why}")),
        (Phase::Pending(Some(obstacle)), _) => waiting(&obstacle.reason, &format!("driver: {}", obstacle.message)),
        (Phase::Pending(None), _) => waiting(DRIVER_STARTING, "waiting for the driver's container to start"),
        (Phase::Running, None) => waiting(DRIVER_STARTING, "waiting for the driver's first report"),
        (Phase::Running, Some(Err(error))) => {
            ("Unknown", "UnreadableReport".into(), format!("cannot read the driver's report: {error}"))
        }
        (Phase::Running, Some(Ok(progress))) => match (&progress.obstacle, progress.executors_pending) {
            (Some(obstacle), _) => waiting(&obstacle.reason, &format!("executor: {}", obstacle.message)),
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
}
