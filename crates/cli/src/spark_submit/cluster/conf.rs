//! A submission's settings. Each is taken out as it becomes a part of the job, so that none is dropped in silence.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail};
use firesteel_runtime::settings::units::Parsed;

const KUBERNETES: &str = "spark.kubernetes.";

/// After `spark.kubernetes.`, the one setting that a driver reads itself.
const FOR_THE_DRIVER: &str = "allocation.maxPendingPods";

/// After `spark.kubernetes.`, the starts of the settings that only tune Spark's own dealings with the API server.
const WITHOUT_EFFECT: [&str; 20] = [
    "allocation.batch.",
    "allocation.driver.readinessTimeout",
    "allocation.executor.timeout",
    "appKillPodDeletionGracePeriod",
    "configMap.maxSize",
    "driver.connectionTimeout",
    "driver.requestTimeout",
    "driver.service.",
    "dynamicAllocation.deleteGracePeriod",
    "executor.apiPollingInterval",
    "executor.checkAllContainers",
    "executor.deleteOnTermination",
    "executor.enableApi",
    "executor.eventProcessingInterval",
    "executor.missingPodDetectDelta",
    "executor.podNamePrefix",
    "pyspark.pythonVersion",
    "report.interval",
    "submission.connectionTimeout",
    "submission.requestTimeout",
];

/// After `spark.kubernetes.`, the starts of the refused settings for which there is better advice than the usual.
const ADVICE: [(&str, &str); 4] = [
    ("authenticate.", "credentials come from your kubeconfig, and the driver's from its service account"),
    ("driver.pod.name", "the operator names the driver; select it by the label firesteel.dev/job"),
    ("kerberos.", "there is no Kerberos"),
    ("local.dirs.tmpfs", "give the pods an emptyDir volume named scratch, with the medium Memory"),
];
const USUAL_ADVICE: &str = "use a pod template file, or write a SparkJob, starting from what --dry-run prints";

pub struct Conf(BTreeMap<String, String>);

impl Conf {
    pub fn new(settings: BTreeMap<String, String>) -> Self {
        Self(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    pub fn parse<T>(&mut self, key: &str, parse: impl Fn(&str) -> Parsed<T>) -> Result<Option<T>> {
        let Some(text) = self.take(key) else { return Ok(None) };
        parse(text.trim()).map(Some).map_err(|expected| anyhow!("{key} is {text:?}, but it must be {expected}"))
    }

    /// The settings whose keys start with `prefix`, by the rest of their keys.
    pub fn take_all(&mut self, prefix: &str) -> BTreeMap<String, String> {
        let taken = self.0.extract_if(.., |key, _| key.starts_with(prefix));
        taken.map(|(key, value)| (key[prefix.len()..].to_owned(), value)).collect()
    }

    /// Each NAME for which a key is `PREFIX` + `NAME.` + more.
    pub fn names_under(&self, prefix: &str) -> BTreeSet<String> {
        self.0.keys().filter_map(|key| Some(key.strip_prefix(prefix)?.split_once('.')?.0.to_owned())).collect()
    }

    /// What is left for `sparkConf`. A setting that would have shaped Spark's pods is refused.
    pub fn into_spark_conf(mut self) -> Result<BTreeMap<String, String>> {
        let mut ignored = Vec::new();
        for (name, value) in self.take_all(KUBERNETES) {
            let key = format!("{KUBERNETES}{name}");
            if name == FOR_THE_DRIVER {
                self.0.insert(key, value);
            } else if WITHOUT_EFFECT.iter().any(|start| name.starts_with(start)) {
                ignored.push(key);
            } else {
                let advice = ADVICE.iter().find(|(start, _)| name.starts_with(start));
                bail!("{key} is not supported: {}", advice.map_or(USUAL_ADVICE, |(_, advice)| advice));
            }
        }
        if !ignored.is_empty() {
            eprintln!("note: ignoring what has no effect on a SparkJob: {}", ignored.join(", "));
        }
        Ok(self.0)
    }
}
