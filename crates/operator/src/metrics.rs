//! Counts what the operator does, and writes it in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use firesteel_api::status::COMPLETE;
use hyper::Method;
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use parking_lot::Mutex;

use crate::stored_job::StoredJob;

/// Values by their labels. Every label is a constant or a Kubernetes name, so none needs escaping.
type Series<T> = BTreeMap<String, T>;

#[derive(Default)]
pub struct Metrics {
    /// The caches of jobs, while this replica leads.
    jobs: Mutex<Option<Vec<Store<StoredJob>>>>,
    requests: Mutex<Series<u64>>,
    reconciliations: Mutex<Series<u64>>,
    reconcile_seconds: Mutex<Series<f64>>,
}

impl Metrics {
    pub fn lead(&self, jobs: Vec<Store<StoredJob>>) {
        *self.jobs.lock() = Some(jobs);
    }

    pub fn stand_by(&self) {
        *self.jobs.lock() = None;
    }

    pub fn count_request(&self, method: &Method, path: &str) {
        let kind = if method == Method::GET { "read" } else { "write" };
        let purpose = if path.contains("/apis/coordination.k8s.io/") { "lease" } else { "jobs" };
        *self.requests.lock().entry(format!(r#"{{kind="{kind}",purpose="{purpose}"}}"#)).or_default() += 1;
    }

    pub fn count_reconciliation(&self, resource: &str, succeeded: bool, took: Duration) {
        let labels = format!(r#"{{resource="{resource}",result="{}"}}"#, if succeeded { "ok" } else { "error" });
        *self.reconciliations.lock().entry(labels.clone()).or_default() += 1;
        *self.reconcile_seconds.lock().entry(labels).or_default() += took.as_secs_f64();
    }

    pub fn render(&self) -> String {
        let caches = self.jobs.lock().clone();
        let memory = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        [
            family("leader", "Whether this replica leads", [("", u8::from(caches.is_some()))]),
            family("jobs", "SparkJobs by status", count_jobs(caches.iter().flatten())),
            family("api_requests_total", "Requests to the API server", self.requests.lock().clone()),
            family("reconciliations_total", "Reconciliations", self.reconciliations.lock().clone()),
            family("reconcile_seconds_total", "Time spent reconciling", self.reconcile_seconds.lock().clone()),
            family("memory_bytes", "Resident memory", bytes(&memory, "VmRSS:").map(|n| ("", n))),
            family("peak_memory_bytes", "The most resident memory so far", bytes(&memory, "VmHWM:").map(|n| ("", n))),
        ]
        .concat()
    }
}

fn count_jobs<'a>(caches: impl Iterator<Item = &'a Store<StoredJob>>) -> Series<u64> {
    let mut counts = Series::new();
    for job in caches.flat_map(Store::state) {
        let status = job.status().unwrap_or_default();
        let phase = status.condition(COMPLETE).map_or("Pending", |complete| &complete.reason);
        // Prometheus keeps the label `namespace` for the pod that it scrapes.
        let labels = format!(r#"{{job_namespace="{}",status={phase:?}}}"#, job.namespace().unwrap_or_default());
        *counts.entry(labels).or_default() += 1;
    }
    counts
}

fn family(name: &str, help: &str, series: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let name = format!("firesteel_operator_{name}");
    let mut text = format!("# HELP {name} {help}.\n# TYPE {name} {kind}\n");
    text.extend(series.into_iter().map(|(labels, value)| format!("{name}{labels} {value}\n")));
    text
}

fn bytes(process_status: &str, field: &str) -> Option<u64> {
    let value = process_status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

#[cfg(test)]
mod tests {
    use kube::runtime::reflector;
    use kube::runtime::watcher::Event;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_leader_reports_jobs() {
        let (jobs, mut writer) = reflector::store();
        for name in ["a", "b"] {
            let job = serde_json::from_value(json!({"metadata": {"name": name, "namespace": "team"}})).unwrap();
            writer.apply_watcher_event(&Event::Apply(job));
        }
        let metrics = Metrics::default();

        metrics.lead(vec![jobs]);
        assert!(metrics.render().contains("\nfiresteel_operator_jobs{job_namespace=\"team\",status=\"Pending\"} 2\n"));

        metrics.stand_by();
        let text = metrics.render();
        assert!(text.contains("\nfiresteel_operator_leader 0\n") && !text.contains("team"), "{text}");
    }

    #[test]
    fn reconciliations_are_counted_and_timed_by_resource_and_result() {
        let metrics = Metrics::default();

        metrics.count_reconciliation("sparkjobs", true, Duration::from_secs(2));
        metrics.count_reconciliation("pods", false, Duration::from_secs(3));

        let text = metrics.render();
        assert!(text.contains(r#"_reconciliations_total{resource="sparkjobs",result="ok"} 1"#), "{text}");
        assert!(text.contains(r#"_reconcile_seconds_total{resource="pods",result="error"} 3"#), "{text}");
    }

    #[test]
    fn lease_renewals_are_counted_apart_from_other_writes() {
        let metrics = Metrics::default();

        metrics.count_request(&Method::PUT, "/apis/coordination.k8s.io/v1/namespaces/a/leases/b");
        metrics.count_request(&Method::GET, "/api/v1/pods");

        let text = metrics.render();
        assert!(text.contains(r#"{kind="write",purpose="lease"} 1"#), "{text}");
        assert!(!text.contains(r#"{kind="write",purpose="jobs"}"#), "{text}");
    }
}
