//! Says whether a pod's process may still be at work, which its deletion or its phase alone does not tell.

use k8s_openapi::api::core::v1::{ContainerState, Pod};

use super::state::{condition, has_final_phase, main_status};
use crate::names::Role;

/// Whether the pod has been deleted with a grace period, and its main container has not been seen to end. The status
/// lags, so a container that is said to be waiting may be at work already.
pub fn is_draining(pod: &Pod, role: Role) -> bool {
    pod.metadata.deletion_timestamp.is_some()
        && pod.metadata.deletion_grace_period_seconds != Some(0)
        && !has_final_phase(pod)
        && main_state(pod, role).is_none_or(|state| state.terminated.is_none())
}

/// Whether the pod's node has stopped reporting. The control plane then marks the pod unready, and no kubelet is
/// there to say the same of its containers.
pub fn is_unreachable(pod: &Pod) -> bool {
    pod.status.as_ref().is_some_and(|status| {
        condition(status, "ContainersReady", "True").is_some()
            && condition(status, "Ready", "False")
                .is_some_and(|c| c.reason.as_deref() != Some("ReadinessGatesNotReady"))
    })
}

/// For a pod that has ended or been deleted: whether its kubelet has yet to confirm that the main container is over.
pub fn may_be_running(pod: &Pod, role: Role) -> bool {
    let state = main_state(pod, role);
    if let Some(state) = state.filter(|state| state.terminated.is_some() || state.running.is_some()) {
        return state.terminated.is_none();
    }
    // The garbage collector gives a final phase to the pods of a node that is gone, knowing nothing of their processes.
    let disruption = pod.status.as_ref().and_then(|status| condition(status, "DisruptionTarget", "True"));
    let collected = disruption.is_some_and(|c| c.reason.as_deref() == Some("DeletionByPodGC"));
    pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some()) && (collected || !has_final_phase(pod))
}

fn main_state(pod: &Pod, role: Role) -> Option<&ContainerState> {
    main_status(pod, role)?.state.as_ref()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn deleted(grace: u32, phase: &str, state: &str) -> Pod {
        let metadata = json!({"deletionTimestamp": "2030-01-01T00:00:00Z", "deletionGracePeriodSeconds": grace});
        let status = json!({"phase": phase, "containerStatuses": [{"name": "executor", "state": {state: {}}}]});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"nodeName": "n"}, "status": status})).unwrap()
    }

    #[test]
    fn a_container_with_a_grace_period_drains_until_it_is_seen_to_end() {
        for pod in [deleted(30, "Running", "running"), deleted(30, "Pending", "waiting")] {
            assert!(is_draining(&pod, Role::Executor));
        }
        for pod in
            [deleted(0, "Running", "running"), deleted(30, "Running", "terminated"), deleted(30, "Failed", "waiting")]
        {
            assert!(!is_draining(&pod, Role::Executor));
        }
    }

    #[test]
    fn only_the_kubelet_can_say_that_a_container_is_over() {
        for (phase, state, expected) in [
            ("Failed", "running", true),
            ("Pending", "waiting", true),
            ("Failed", "waiting", false),
            ("Running", "terminated", false),
        ] {
            assert_eq!(may_be_running(&deleted(0, phase, state), Role::Executor), expected, "{phase} {state}");
        }
    }

    #[test]
    fn a_failing_probe_or_readiness_gate_is_not_a_dead_node() {
        let unready = |containers: &str, reason: Value| {
            let conditions = json!([{"type": "ContainersReady", "status": containers}, {"type": "Ready", "status": "False", "reason": reason}]);
            is_unreachable(&serde_json::from_value(json!({"status": {"conditions": conditions}})).unwrap())
        };

        assert!(unready("True", Value::Null));
        assert!(!unready("False", json!("ContainersNotReady")));
        assert!(!unready("True", json!("ReadinessGatesNotReady")));
    }
}
