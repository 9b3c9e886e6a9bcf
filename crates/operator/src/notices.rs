//! The Events that a change of status calls for.

use firesteel_api::protocol::clip;
use firesteel_api::status::{COMPLETE, FAILED, PODS_READY, SparkJobStatus};
use kube::runtime::events::{Event, EventType};

use crate::status::{DRIVER_STARTING, EXECUTORS_STARTING};

/// The API server refuses an Event with a longer note.
const MAX_NOTE_BYTES: usize = 1024;

pub fn between(old: &SparkJobStatus, new: &SparkJobStatus) -> Vec<Event> {
    let changed =
        |type_| new.condition(type_).filter(|now| old.condition(type_).is_none_or(|c| c.reason != now.reason));
    let mut events = Vec::new();
    let mut add = |type_, reason: &str, note: &str| {
        let note = Some(clip(note, MAX_NOTE_BYTES));
        events.push(Event { type_, reason: reason.into(), note, action: "Reconcile".into(), secondary: None });
    };

    if let Some(driver) = new.driver.as_ref().filter(|_| new.driver != old.driver) {
        add(EventType::Normal, "DriverCreated", &format!("created pod {}", driver.pod_name));
    }
    if let Some(complete) = changed(COMPLETE).filter(|c| matches!(c.reason.as_str(), "Running" | "Succeeded")) {
        add(EventType::Normal, &complete.reason, &complete.message);
    }
    if let Some(waiting) = changed(PODS_READY).filter(|c| c.status != "True" && !new.is_finished())
        && !matches!(waiting.reason.as_str(), DRIVER_STARTING | EXECUTORS_STARTING)
    {
        add(EventType::Warning, &waiting.reason, &waiting.message);
    }
    if let Some(failed) = changed(FAILED) {
        add(EventType::Warning, &failed.reason, &failed.message);
    }
    events
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;

    use super::*;
    use crate::testing::{driver, exited, running, status_after};

    fn events_through(pods: &[Pod]) -> Vec<Event> {
        let mut status = SparkJobStatus::default();
        let step = |pod| {
            let next = status_after(&status, pod, 1);
            between(&std::mem::replace(&mut status, next), &status)
        };
        pods.iter().flat_map(step).collect()
    }

    fn reasons(events: &[Event]) -> String {
        events.iter().map(|event| format!("{:?}/{}", event.type_, event.reason)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_transition_is_announced_once() {
        let events = events_through(&[driver(json!({})), running(), running(), exited("Succeeded", 0, "")]);

        assert_eq!(reasons(&events), "Normal/DriverCreated Normal/Running Normal/Succeeded");
    }

    #[test]
    fn obstacles_and_failures_are_warnings_that_fit_in_an_event() {
        let stuck = driver(json!({"conditions": [{"type": "PodScheduled", "status": "False"}]}));

        let events = events_through(&[stuck.clone(), stuck, exited("Failed", 1, &"x".repeat(4000))]);

        assert_eq!(reasons(&events), "Normal/DriverCreated Warning/Unschedulable Warning/DriverFailed");
        assert_eq!(events[2].note.as_ref().unwrap().len(), MAX_NOTE_BYTES);
    }
}
