//! Watches one SparkJob and its pods.

use serde_json::{Value, json};

use super::{Namespace, wait_for};

/// A SparkJob that has been applied.
pub struct Job<'a> {
    namespace: &'a Namespace,
    name: &'a str,
}

/// One of a job's executor pods.
#[derive(Debug)]
pub struct ExecutorPod {
    pub name: String,
    pub id: u64,
}

impl<'a> Job<'a> {
    pub fn named(namespace: &'a Namespace, name: &'a str) -> Self {
        Self { namespace, name }
    }

    pub fn executor_pods(&self) -> Vec<ExecutorPod> {
        let selector = format!("firesteel.dev/job={},firesteel.dev/role=executor", self.name);
        let read = |pod: &Value| {
            Some(ExecutorPod {
                name: pod["metadata"]["name"].as_str()?.to_owned(),
                id: pod["metadata"]["labels"]["firesteel.dev/executor-id"].as_str()?.parse().ok()?,
            })
        };
        let pods = self.namespace.list(&["pods", "-l", &selector]);
        pods.iter().map(|pod| read(pod).expect("an executor pod should be labelled with its id")).collect()
    }

    /// Like [`wait_for`], but gives up as soon as the job has ended.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        wait_for(what, || {
            let ending = self.final_status();
            let found = probe();
            if let (None, Some(status)) = (&found, ending) {
                panic!("the job ended while the test waited for {what}: {status:#}");
            }
            found
        })
    }

    /// Waits for the job to end, and returns its status. Fails the test unless the job succeeded.
    #[track_caller]
    pub fn expect_success(&self) -> Value {
        let status = wait_for("the job to end", || self.final_status());
        assert!(true_condition(&status, "Complete").is_some(), "the job is not Complete: {status:#}");
        assert!(true_condition(&status, "Failed").is_none(), "the job is both Complete and Failed: {status:#}");
        status
    }

    /// Waits for the job to end, and returns the message of its `Failed` condition.
    #[track_caller]
    pub fn expect_failure(&self) -> String {
        let status = wait_for("the job to end", || self.final_status());
        assert!(true_condition(&status, "Complete").is_none(), "the job is Complete: {status:#}");
        match true_condition(&status, "Failed").and_then(|failed| failed["message"].as_str()) {
            Some(message) => message.to_owned(),
            None => panic!("the job has no Failed condition with a message: {status:#}"),
        }
    }

    /// Like [`Job::expect_failure`], and checks the reason too.
    #[track_caller]
    pub fn expect_failure_as(&self, reason: &str) -> String {
        let message = self.expect_failure();
        assert_eq!(self.condition("Failed")["reason"], reason, "{message}");
        message
    }

    pub fn status(&self) -> Value {
        self.namespace.get(&["sparkjob", self.name])["status"].take()
    }

    /// The condition of one type, or null.
    pub fn condition(&self, kind: &str) -> Value {
        let status = self.status();
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
    }

    /// Waits until the status has `value` at a JSON pointer.
    #[track_caller]
    pub fn wait_for_status(&self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        wait_for(&format!("{pointer} to be {value}"), || {
            let status = self.status();
            let found = status.pointer(pointer) == Some(&value);
            assert!(
                found || status["terminationTime"].is_null(),
                "the job ended before {pointer} was {value}: {status:#}"
            );
            found.then_some(())
        });
    }

    /// Waits until a condition has this reason, and returns its message.
    #[track_caller]
    pub fn wait_for_reason(&self, kind: &str, reason: &str) -> String {
        self.wait_for(&format!("{kind} to say {reason}"), || {
            let condition = self.condition(kind);
            condition["message"].as_str().filter(|_| condition["reason"] == reason).map(str::to_owned)
        })
    }

    /// Waits for an Event about the job that has `words` in its message.
    #[track_caller]
    pub fn wait_for_event(&self, words: &str) -> Value {
        let selector = format!("involvedObject.kind=SparkJob,involvedObject.name={}", self.name);
        wait_for(&format!("an Event that says {words:?}"), || {
            let events = self.namespace.list(&["events", "--field-selector", &selector]);
            events.into_iter().find(|event| event["message"].as_str().is_some_and(|message| message.contains(words)))
        })
    }

    /// The latest driver's pod, once there is one.
    pub fn driver_pod(&self) -> String {
        wait_for("a driver pod", || self.status()["driver"]["podName"].as_str().map(str::to_owned))
    }

    /// The names of the job's pods that have not ended.
    pub fn live_pods(&self) -> Vec<String> {
        let selector = format!("firesteel.dev/job={}", self.name);
        let live = "--field-selector=status.phase!=Succeeded,status.phase!=Failed";
        let pods = self.namespace.list(&["pods", "-l", &selector, live]);
        pods.iter().filter_map(|pod| pod["metadata"]["name"].as_str().map(str::to_owned)).collect()
    }

    #[track_caller]
    pub fn wait_until_no_pod_runs(&self) {
        wait_for("the job's pods to end", || self.live_pods().is_empty().then_some(()));
    }

    pub fn kill_driver(&self) {
        self.namespace.kubectl(&["delete", "pod", &self.driver_pod(), "--now", "--wait=false"]).run();
    }

    pub fn edit(&self, spec: Value) {
        let patch = json!({"spec": spec}).to_string();
        self.namespace.kubectl(&["patch", "sparkjob", self.name, "--type=merge", "-p", &patch]).run();
    }

    pub fn driver_log(&self) -> String {
        let selector = format!("firesteel.dev/job={},firesteel.dev/role=driver", self.name);
        self.namespace.kubectl(&["logs", "-l", &selector, "--tail=-1"]).run()
    }

    pub fn delete(self) {
        self.namespace.kubectl(&["delete", "sparkjob", self.name, "--timeout=120s"]).run();
    }

    fn final_status(&self) -> Option<Value> {
        let status = self.status();
        status["terminationTime"].is_string().then_some(status)
    }
}

fn true_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// A driver's log, less the one summary that it must have. The log's two streams may be in either order.
#[track_caller]
pub fn without_summary(log: &str) -> String {
    let (summaries, rest): (Vec<_>, Vec<_>) =
        log.split_inclusive('\n').partition(|line| line.starts_with("finished in "));
    assert_eq!(summaries.len(), 1, "{summaries:?}");
    rest.concat()
}
