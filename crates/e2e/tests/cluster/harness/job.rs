//! Watches one SparkJob and its pods.

use serde_json::Value;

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

    pub fn driver_log(&self) -> String {
        let selector = format!("firesteel.dev/job={},firesteel.dev/role=driver", self.name);
        self.namespace.kubectl(&["logs", "-l", &selector, "--tail=-1"]).run()
    }

    pub fn delete(self) {
        self.namespace.kubectl(&["delete", "sparkjob", self.name, "--timeout=120s"]).run();
    }

    fn final_status(&self) -> Option<Value> {
        let status = self.namespace.get(&["sparkjob", self.name])["status"].take();
        status["terminationTime"].is_string().then_some(status)
    }
}

fn true_condition<'a>(status: &'a Value, kind: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}
