//! A fresh namespace for one test, which shows what was in it if the test fails.

use std::thread;

use serde_json::{Value, json};

use super::chart;
use super::tools::{Tool, kubectl};

/// A namespace that is deleted when this is dropped.
pub struct Namespace {
    pub name: String,
}

impl Namespace {
    /// Makes an empty namespace on a cluster where the operator is ready.
    pub fn create(purpose: &str) -> Self {
        if let Err(failure) = chart::install_once() {
            dump(chart::NAMESPACE);
            panic!("the chart did not install: {failure}");
        }
        let manifest =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": format!("e2e-{purpose}-")}});
        let name = kubectl(&["create", "-f", "-", "-o", "jsonpath={.metadata.name}"]).reading(&manifest.to_string());
        Self { name: name.run() }
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Tool {
        kubectl_in(&self.name, arguments)
    }

    /// What `kubectl get` says, as JSON.
    pub fn get(&self, arguments: &[&str]) -> Value {
        let json = self.kubectl(&[&["get", "-o", "json"], arguments].concat()).run();
        serde_json::from_str(&json).expect("kubectl should print JSON")
    }

    /// The objects that `kubectl get` lists.
    pub fn list(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.get(arguments)["items"].take()).expect("kubectl should print a list")
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if thread::panicking() {
            dump(&self.name);
            dump(chart::NAMESPACE);
        }
        if let Err(failure) = kubectl(&["delete", "namespace", &self.name, "--wait=false"]).try_run() {
            eprintln!("{failure}");
        }
    }
}

fn kubectl_in(namespace: &str, arguments: &[&str]) -> Tool {
    kubectl(&[&["-n", namespace], arguments].concat())
}

fn dump(namespace: &str) {
    let show = |arguments: &[&str]| {
        let text = kubectl_in(namespace, arguments).try_run().unwrap_or_else(|failure| failure);
        eprintln!("--- kubectl -n {namespace} {}\n{text}", arguments.join(" "));
    };
    show(&["get", "sparkjobs", "-o", r#"jsonpath={range .items[*]}{.metadata.name}: {.status}{"\n"}{end}"#]);
    show(&["get", "pods,secrets", "-o", "wide"]);
    show(&["events"]);
    for pod in kubectl_in(namespace, &["get", "pods", "-o", "name"]).try_run().unwrap_or_default().lines() {
        show(&["logs", pod, "--all-containers", "--tail=40"]);
    }
}
