//! Writes and applies the SparkJob that runs a scenario of the `firesteel-e2e` program.

use serde_json::{Value, json};

use super::{Checkpoint, Job, Namespace};

pub(super) const NAME: &str = "scenario";

/// A job's spec. Its executors have one task slot each, and there are two unless it says otherwise.
pub struct Scenario {
    spec: Value,
}

impl Scenario {
    /// `arguments` is the program's command line, with spaces between the words.
    pub fn new(arguments: &str, checkpoint: &Checkpoint) -> Self {
        let template = |container: &str| {
            json!({"spec": {
                "containers": [{
                    "name": container,
                    "resources": {"requests": {"cpu": "50m"}},
                    "volumeMounts": [{"name": "shared", "mountPath": "/shared"}],
                }],
                "volumes": [{"name": "shared", "hostPath": {"path": checkpoint.path(), "type": "Directory"}}],
            }})
        };
        let spec = json!({
            "image": "localhost/firesteel-e2e:dev",
            "imagePullPolicy": "Never",
            "command": ["firesteel-e2e"],
            "arguments": arguments.split(' ').collect::<Vec<_>>(),
            "driver": {"memory": "256Mi", "template": template("driver")},
            "executor": {"instances": 2, "cores": 1, "memory": "256Mi", "template": template("executor")},
        });
        Self { spec }
    }

    /// A job that is a script, on the operator's own image.
    pub fn sql(script: &str, checkpoint: &Checkpoint) -> Self {
        Self::without_program(checkpoint).field("sql", json!(script))
    }

    /// A job that is a script, on the operator's Python image.
    pub fn python(script: &str, checkpoint: &Checkpoint) -> Self {
        let mut scenario = Self::without_program(checkpoint).field("python", json!({"script": script}));
        scenario.spec["driver"]["memory"] = json!("384Mi");
        scenario
    }

    fn without_program(checkpoint: &Checkpoint) -> Self {
        let Self { mut spec } = Self::new("", checkpoint);
        spec.as_object_mut().unwrap().retain(|field, _| ["driver", "executor"].contains(&field.as_str()));
        Self { spec }
    }

    pub fn conf(mut self, key: &str, value: &str) -> Self {
        self.spec["sparkConf"][key] = json!(value);
        self
    }

    pub fn field(mut self, name: &str, value: Value) -> Self {
        self.spec[name] = value;
        self
    }

    /// Sets a field of both main containers.
    pub fn containers(mut self, name: &str, value: Value) -> Self {
        for role in ["driver", "executor"] {
            self.spec[role]["template"]["spec"]["containers"][0][name] = value.clone();
        }
        self
    }

    /// Sets a field of the pod spec of the `driver` or the `executor`.
    pub fn pod(mut self, role: &str, name: &str, value: Value) -> Self {
        self.spec[role]["template"]["spec"][name] = value;
        self
    }

    /// Confines the `driver` or the `executor` to one node.
    pub fn on_node(self, role: &str, node: &str) -> Self {
        self.pod(role, "nodeSelector", json!({"kubernetes.io/hostname": node}))
    }

    pub fn executors(mut self, instances: usize) -> Self {
        self.spec["executor"]["instances"] = json!(instances);
        self
    }

    pub fn executor_memory(mut self, memory: &str) -> Self {
        self.spec["executor"]["memory"] = json!(memory);
        self
    }

    pub fn executor_volume(mut self, volume: Value) -> Self {
        self.spec["executor"]["template"]["spec"]["volumes"].as_array_mut().unwrap().push(volume);
        self
    }

    pub fn one_executor_on_each(mut self, nodes: &[&str]) -> Self {
        self.spec["executor"]["instances"] = json!(nodes.len());
        self.spec["executor"]["template"]["spec"]["affinity"] = json!({
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
                {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": nodes}]},
            ]}},
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"firesteel.dev/role": "executor"}},
            }]},
        });
        self
    }

    pub fn manifest(&self) -> String {
        json!({"apiVersion": "firesteel.dev/v1", "kind": "SparkJob", "metadata": {"name": NAME}, "spec": self.spec})
            .to_string()
    }

    pub fn apply(self, namespace: &Namespace) -> Job<'_> {
        namespace.kubectl(&["apply", "-f", "-"]).reading(&self.manifest()).run();
        Job::named(namespace, NAME)
    }
}
