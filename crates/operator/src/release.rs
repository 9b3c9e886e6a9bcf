//! Decides when a driver pod's finalizer may go, and what must be done first.
//!
//! The finalizer keeps the pod until the job's outcome is stored. After that it marks that the tidying is still owed,
//! so an operator that restarts neither forgets the work nor repeats it.

use firesteel_api::names::{Attempt, OUTCOME_FINALIZER};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::stored_job::StoredJob;

#[derive(Debug, PartialEq, Eq)]
pub enum Release {
    NotYet,
    /// The job is gone or going, and the garbage collector deals with what it owned.
    Now,
    /// The job has finished, and its driver pod stays for its logs, which keeps all that the pod owns.
    AfterTidying {
        stop_sidecars: bool,
    },
}

pub fn is_held(pod: &Pod) -> bool {
    pod.finalizers().iter().any(|finalizer| finalizer == OUTCOME_FINALIZER)
}

/// `job` is whichever job now has the name that `attempt` gives.
pub fn decide(pod: &Pod, attempt: &Attempt, job: Option<&StoredJob>) -> Release {
    match job.filter(|job| job.metadata.uid.as_ref() == Some(&attempt.job_uid)) {
        None => Release::Now,
        Some(job) if job.metadata.deletion_timestamp.is_some() => Release::Now,
        Some(job) if job.status().is_ok_and(|status| status.is_finished()) => {
            let has_sidecars = pod.spec.as_ref().is_some_and(|spec| spec.containers.len() > 1);
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            Release::AfterTidying { stop_sidecars: has_sidecars && !matches!(phase, Some("Succeeded" | "Failed")) }
        }
        Some(_) => Release::NotYet,
    }
}

#[cfg(test)]
mod tests {
    use firesteel_api::status::SparkJobStatus;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{attempt, deleted_by, exited, running, status_after};

    /// A job whose status is what `pod` gives.
    fn job(metadata: Value, pod: &Pod) -> StoredJob {
        let status = status_after(&SparkJobStatus::default(), pod, 0);
        serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap()
    }

    #[test]
    fn an_ended_driver_is_held_until_its_outcome_is_stored() {
        let pod = deleted_by(0, exited("Succeeded", 0, ""));
        let (before, after) = (job(json!({"uid": "job-uid"}), &running()), job(json!({"uid": "job-uid"}), &pod));

        assert_eq!(decide(&pod, &attempt(), Some(&before)), Release::NotYet);
        assert_eq!(decide(&pod, &attempt(), Some(&after)), Release::AfterTidying { stop_sidecars: false });
    }

    #[test]
    fn a_driver_whose_job_is_gone_going_or_replaced_is_released() {
        let going = job(json!({"uid": "job-uid", "deletionTimestamp": "2030-01-01T00:00:00Z"}), &running());
        let replaced = job(json!({"uid": "another"}), &running());

        for job in [None, Some(&going), Some(&replaced)] {
            assert_eq!(decide(&running(), &attempt(), job), Release::Now);
        }
    }

    #[test]
    fn only_a_pod_with_sidecars_is_stopped() {
        let mut pod = exited("Running", 0, "");
        let job = job(json!({"uid": "job-uid"}), &pod);
        assert_eq!(decide(&pod, &attempt(), Some(&job)), Release::AfterTidying { stop_sidecars: false });

        pod.spec.as_mut().unwrap().containers.push(Default::default());

        assert_eq!(decide(&pod, &attempt(), Some(&job)), Release::AfterTidying { stop_sidecars: true });
    }
}
