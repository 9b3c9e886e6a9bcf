//! The `SparkJob` resource. The comments on its fields are what `kubectl explain` prints.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::{PYTHON_ENV, SQL_ENV};
use crate::status::SparkJobStatus;
use crate::{Memory, Python};

/// What to run, and on how much. Only suspend, activeDeadlineSeconds and ttlSecondsAfterFinished can be changed, and
/// the templates while the job is suspended.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "firesteel.dev", version = "v1", kind = "SparkJob", namespaced)]
#[kube(status = "SparkJobStatus", derive = "PartialEq")]
#[kube(doc = "A SparkJob runs one program to its end, in a driver pod and the executor pods that the driver asks \
              for. Applying it again never reruns it: use `kubectl replace --force`, or metadata.generateName.")]
#[serde(rename_all = "camelCase")]
pub struct SparkJobSpec {
    /// A PySpark program. Give exactly one of python, sql and command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python: Option<Python>,

    /// A Spark SQL script of up to 127 KiB. Its results go to the driver's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MAX_SCRIPT_BYTES))]
    pub sql: Option<String>,

    /// The program, which must be built on the Firesteel library. The driver and every executor run it. No shell is
    /// involved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub command: Vec<String>,

    /// The arguments of python or command. In a cluster, $(NAME) is replaced by that environment variable, as in any
    /// container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,

    /// The image of the driver and the executors. The default is the image that the operator is configured with,
    /// which for python is its Python image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,

    /// When to pull the image. The default is the operator's policy for the operator's images, and that of Kubernetes
    /// for any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,

    /// Settings by their Spark names, such as spark.locality.wait. A value is a string, a number or a boolean.
    /// spark.master, or a key that repeats another field of this spec, fails the job as InvalidSpec.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "map_of_anything")]
    pub spark_conf: BTreeMap<String, Value>,

    /// The pod that runs the program's main function and schedules its tasks.
    #[serde(default)]
    pub driver: DriverSpec,

    /// The pods that run tasks.
    #[serde(default)]
    pub executor: ExecutorSpec,

    /// Lets the number of executors follow the work. Without it, the number is fixed at executor.instances.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dynamic_allocation: Option<DynamicAllocation>,

    /// AnyZone, or SingleZone to keep every executor in the driver's zone, so that no shuffle crosses zones.
    #[serde(default)]
    pub placement: Placement,

    /// Where input files live. Tasks that read them, and the executors asked for, prefer those nodes or that zone. The
    /// longest matching prefix wins. It is only a preference: the driver and every executor must be able to read them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub data_locations: Vec<DataLocation>,

    /// While true the job has no running pods, and its templates can be changed. A resume starts the program again,
    /// and does not spend backoffLimit.
    #[serde(default)]
    pub suspend: bool,

    /// How many times to start the program again after its driver fails or is lost.
    #[serde(default)]
    pub backoff_limit: u32,

    /// The longest unbroken wait for the driver to start, or for any executor while tasks wait. After that the job
    /// fails as PendingTimeout, and is not retried.
    #[serde(default = "default_pending_timeout")]
    #[schemars(range(min = 1))]
    pub pending_timeout_seconds: u32,

    /// How long the job may take from status.startTime, retries included, before it fails as DeadlineExceeded. A
    /// resume starts the count again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub active_deadline_seconds: Option<u32>,

    /// How long after its end the job is deleted, with its driver pods and their logs. Without it, the job stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_finished: Option<u32>,
}

/// A script reaches its driver in a variable, and Linux starts no process that has one of more than 128 KiB.
pub const MAX_SCRIPT_BYTES: usize = 127 * 1024;
pub(crate) const ONE_PROGRAM: &str = "give exactly one of python, sql and command, and no arguments with sql";

/// The default of `pendingTimeoutSeconds`.
pub const DEFAULT_PENDING_TIMEOUT_SECONDS: u32 = 600;

fn default_pending_timeout() -> u32 {
    DEFAULT_PENDING_TIMEOUT_SECONDS
}

/// The range in which the number of executors follows the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self.minExecutors <= self.maxExecutors", "message": MIN_ABOVE_MAX}]))]
pub struct DynamicAllocation {
    /// The fewest executors to keep.
    #[serde(default)]
    pub min_executors: u32,

    /// The most executors to ask for.
    #[schemars(range(min = 1))]
    pub max_executors: u32,
}

/// Which zones executors may run in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "schemars would turn comments on the variants into a oneOf")]
pub enum Placement {
    #[default]
    AnyZone,
    SingleZone,
}

/// Where the files under a prefix live.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "has(self.nodes) != has(self.zone)", "message": NODES_OR_ZONE}]))]
pub struct DataLocation {
    /// The start of the files' paths or URLs, such as /data/shard-1/ or s3://logs/.
    #[schemars(length(min = 1))]
    pub prefix: String,

    /// The names of the nodes that hold them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub nodes: Vec<String>,

    /// The zone that holds them, as the nodes' zone label names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub zone: Option<String>,
}

pub(crate) const NODES_OR_ZONE: &str = "give either nodes or zone";
pub(crate) const MIN_ABOVE_MAX: &str = "minExecutors must not be more than maxExecutors";
pub(crate) const NO_EXECUTORS: &str = "must be at least 1, unless dynamicAllocation is set";
pub(crate) const DYNAMIC_SETTING: &str = "spark.dynamicAllocation.enabled";
pub(crate) const MIN_EXECUTORS_SETTING: &str = "spark.dynamicAllocation.minExecutors";
pub(crate) const MAX_EXECUTORS_SETTING: &str = "spark.dynamicAllocation.maxExecutors";
pub(crate) const DATA_LOCATIONS_SETTING: &str = "spark.firesteel.dataLocations";

/// The pod that runs the program's main function and schedules its tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DriverSpec {
    /// The CPU request, unless the template sets one.
    #[schemars(range(min = 1))]
    pub cores: u32,

    /// The container's memory request and limit, in Mi, Gi or Ti. Nothing is added to it, so it includes a Python
    /// program's own memory.
    pub memory: Memory,

    /// The rest of the pod: volumes, environment, service account, tolerations, sidecars. The main container is the
    /// one named `driver`. A service account named here is given the driver's rights while the job runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<PodTemplate>,
}

/// The pods that run tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExecutorSpec {
    /// How many executors to keep. One that is lost is replaced. With dynamicAllocation it is the starting number,
    /// which may be 0 and is brought within that range.
    pub instances: u32,

    /// How many tasks each executor runs at once. This is also its CPU request, unless the template sets one.
    #[schemars(range(min = 1))]
    pub cores: u32,

    /// Each container's memory request and limit, in Mi, Gi or Ti. Nothing is added to it.
    pub memory: Memory,

    /// The rest of the pod: volumes, environment, service account, tolerations, sidecars. The main container is the
    /// one named `executor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<PodTemplate>,
}

/// The parts of a pod that no typed field describes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodTemplate {
    /// The pod's labels and annotations. Keys under firesteel.dev/ are reserved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,

    /// A pod spec: see `kubectl explain pod.spec`. The main container's image, imagePullPolicy, command, args and
    /// memory belong to the job's own fields, and setting them here fails the job as InvalidSpec. So does a
    /// restartPolicy other than Never, a terminationMessagePath of its own, or a variable named FIRESTEEL_*. A volume
    /// named `scratch` replaces the emptyDir that holds shuffle files and spills.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "anything")]
    pub spec: Option<Value>,
}

/// A pod's labels and annotations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    /// Labels to add to the pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,

    /// Annotations to add to the pod.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// When to pull an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "schemars would turn comments on the variants into a oneOf")]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

impl std::str::FromStr for PullPolicy {
    type Err = serde_json::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(name.into())
    }
}

impl Default for DriverSpec {
    fn default() -> Self {
        Self { cores: 1, memory: Memory::GIB, template: None }
    }
}

impl Default for ExecutorSpec {
    fn default() -> Self {
        Self { instances: 2, cores: 1, memory: Memory::GIB, template: None }
    }
}

impl SparkJobSpec {
    /// The program that the driver and the executors run, and its first arguments.
    pub fn program(&self) -> Vec<String> {
        if let Some(python) = &self.python {
            python.command()
        } else if self.sql.is_some() {
            ["firesteel", "sql", "--from-manifest"].map(String::from).into()
        } else {
            self.command.clone()
        }
    }

    /// The variable in which the driver gets a script that the spec holds, and the script.
    pub fn script(&self) -> Option<(&'static str, &str)> {
        match &self.python {
            Some(python) => Some((PYTHON_ENV, python.script.as_deref()?)),
            None => Some((SQL_ENV, self.sql.as_deref()?)),
        }
    }

    /// `sparkConf`, with the typed fields under their Spark names.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let untyped = self.spark_conf.iter().filter_map(|(key, value)| Some((key.clone(), setting_text(value)?)));
        let typed = self.typed_settings().map(|(key, _, value)| (key.to_owned(), value));
        let locations = Some(&self.data_locations).filter(|locations| !locations.is_empty());
        let locations = locations.map(|list| (DATA_LOCATIONS_SETTING.to_owned(), serde_json::json!(list).to_string()));
        let dynamic = self.dynamic_allocation.into_iter().flat_map(|range| {
            [
                (DYNAMIC_SETTING.to_owned(), true.to_string()),
                (MIN_EXECUTORS_SETTING.to_owned(), range.min_executors.to_string()),
                (MAX_EXECUTORS_SETTING.to_owned(), range.max_executors.to_string()),
            ]
        });
        untyped.chain(typed).chain(locations).chain(dynamic).collect()
    }

    /// `instances` has a default, which a range that leaves it out must not turn into an error.
    fn starting_executors(&self) -> u32 {
        let instances = self.executor.instances;
        self.dynamic_allocation.map_or(instances, |range| instances.max(range.min_executors).min(range.max_executors))
    }

    /// The fields that are set and that a run outside a cluster ignores.
    pub fn cluster_only_fields(&self) -> Vec<&'static str> {
        let is_set = |template: &Option<PodTemplate>| template.as_ref().is_some_and(|t| *t != PodTemplate::default());
        [
            ("spec.image", self.image.is_some()),
            ("spec.imagePullPolicy", self.image_pull_policy.is_some()),
            ("spec.driver.template", is_set(&self.driver.template)),
            ("spec.executor.template", is_set(&self.executor.template)),
            ("spec.dataLocations", !self.data_locations.is_empty()),
            ("spec.placement", self.placement != Placement::default()),
            ("spec.suspend", self.suspend),
            ("spec.backoffLimit", self.backoff_limit > 0),
            ("spec.pendingTimeoutSeconds", self.pending_timeout_seconds != DEFAULT_PENDING_TIMEOUT_SECONDS),
            ("spec.activeDeadlineSeconds", self.active_deadline_seconds.is_some()),
            ("spec.ttlSecondsAfterFinished", self.ttl_seconds_after_finished.is_some()),
        ]
        .into_iter()
        .filter_map(|(field, set)| set.then_some(field))
        .collect()
    }

    /// Each typed field that is also a setting: its key, its field and its value.
    pub(crate) fn typed_settings(&self) -> [(&'static str, &'static str, String); 5] {
        [
            ("spark.driver.cores", "spec.driver.cores", self.driver.cores.to_string()),
            ("spark.driver.memory", "spec.driver.memory", self.driver.memory.to_spark()),
            ("spark.executor.cores", "spec.executor.cores", self.executor.cores.to_string()),
            ("spark.executor.instances", "spec.executor.instances", self.starting_executors().to_string()),
            ("spark.executor.memory", "spec.executor.memory", self.executor.memory.to_spark()),
        ]
    }
}

/// A `sparkConf` value as text, if it is a scalar.
pub(crate) fn setting_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        // The API server stores 2.0 as 2, and a local run must see the same.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// A CRD cannot say "string, number or boolean", so the operator checks the values.
fn map_of_anything(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": anything(generator)})
}

/// The schema of a pod spec would make the CRD too large for `kubectl apply`. With no type at all, CEL compares the
/// whole value, and so notices an edit at any depth.
fn anything(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec(value: Value) -> SparkJobSpec {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn settings_join_spark_conf_and_the_typed_fields() {
        let spec = spec(json!({
            "command": ["app"],
            "sparkConf": {"a": "3s", "b": 4, "c": true, "d": 0.75, "e": 2.0},
            "executor": {"instances": 3, "memory": "512Mi"},
        }));

        let settings: Vec<_> = spec.settings().into_iter().map(|(key, value)| format!("{key}={value}")).collect();

        assert_eq!(
            settings.join(" "),
            "a=3s b=4 c=true d=0.75 e=2 spark.driver.cores=1 spark.driver.memory=1024m spark.executor.cores=1 \
             spark.executor.instances=3 spark.executor.memory=512m"
        );
    }

    #[test]
    fn only_fields_that_are_set_are_named_as_cluster_only() {
        let spec = spec(json!({
            "command": ["app"],
            "image": "app:1",
            "driver": {"template": {}},
            "backoffLimit": 2,
            "suspend": false,
            "dynamicAllocation": {"maxExecutors": 3},
            "executor": {"template": {"spec": {"nodeName": "node-1"}}},
        }));

        assert_eq!(spec.cluster_only_fields(), ["spec.image", "spec.executor.template", "spec.backoffLimit"]);
    }

    #[test]
    fn dynamic_allocation_becomes_settings_and_bounds_the_starting_number() {
        for (instances, min, start) in [(0, 0, "0"), (0, 1, "1"), (9, 0, "4")] {
            let range = json!({"minExecutors": min, "maxExecutors": 4});
            let settings =
                spec(json!({"command": ["app"], "executor": {"instances": instances}, "dynamicAllocation": range}))
                    .settings();

            assert_eq!(settings["spark.executor.instances"], start);
            assert_eq!(settings[DYNAMIC_SETTING], "true");
            assert_eq!(settings[MIN_EXECUTORS_SETTING], min.to_string());
            assert_eq!(settings[MAX_EXECUTORS_SETTING], "4");
        }
    }
}
