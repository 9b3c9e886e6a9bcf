//! Builds whole pods from a job's fields and templates.

use serde_json::{Value, json};

use super::raw::{Container, Fields, Named, RawPod};
use crate::children::{CREDENTIALS_KEY, owned_by_driver};
use crate::names::{
    Attempt, DRIVER_SERVICE_ACCOUNT, EXECUTOR_ID_LABEL, OUTCOME_FINALIZER, ROLE_LABEL, Role, ZONES_CONFIG_MAP,
};
use crate::protocol::{
    DRIVER_IP_ENV, DRIVER_NODE_ENV, DRIVER_UID_ENV, LAUNCH_ENV, Launch, Message, RUN_ID_SETTING, TERMINATION_PATH,
};
use crate::{InvalidSpec, Memory, Placement, PullPolicy, SparkJobSpec};

const SCRATCH_VOLUME: &str = "scratch";
const SCRATCH_PATH: &str = "/var/lib/firesteel/scratch";
const LOCAL_DIRS_ENV: &str = "SPARK_LOCAL_DIRS";
const METRICS_SETTING: &str = "spark.firesteel.metrics.enabled";
const METRICS_PORT_SETTING: &str = "spark.firesteel.metrics.port";
const DEFAULT_METRICS_PORT: u16 = 4090;
/// Losing a driver loses all of the job's work, so these ask the node autoscalers to leave it where it is.
const STAY_PUT: [(&str, &str); 2] =
    [("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")];
const NODE_FAULTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];
/// How long a driver stays on a node with such a taint. The cluster's default is five minutes, by when a driver that
/// is cut off has long lost its executors.
const NODE_FAULT_SECONDS: u32 = 60;
/// Linux starts no process that has a variable of more than 128 KiB.
const MAX_LAUNCH_BYTES: usize = 127 * 1024;

/// What a job that names no image runs.
#[derive(Clone, Debug)]
pub struct DefaultImage {
    /// The image.
    pub name: String,
    /// The image of a Python job, if there is one.
    pub python: Option<String>,
    /// When to pull either, unless the job says.
    pub pull_policy: PullPolicy,
}

/// The pods of one attempt at a job.
#[derive(Clone, Debug, PartialEq)]
pub struct JobPods {
    /// The driver's pod.
    pub driver: RawPod,
    /// A pod like those that the driver will ask for, to try on the API server first. Without an executor template
    /// there is nothing to try.
    pub dry_run_executor: Option<RawPod>,
}

/// The variables that make a process an executor. The runtime owns their names.
#[derive(Clone, Copy, Debug)]
pub struct ExecutorEnv<'a> {
    /// The name and value of the variable that says which executor it is.
    pub identity: (&'a str, &'a str),
    /// The name of the variable for its credentials.
    pub credentials: &'a str,
    /// The name of the variable for its node's name.
    pub node: &'a str,
    /// The name of the variable for its IP address.
    pub address: &'a str,
}

impl JobPods {
    /// Builds the pods for a valid spec.
    pub fn new(spec: &SparkJobSpec, attempt: &Attempt, image: &DefaultImage) -> Result<Self, InvalidSpec> {
        let launch = Launch {
            job: attempt.job.clone(),
            namespace: attempt.namespace.clone(),
            driver_pod: attempt.driver_name(),
            settings: spec
                .settings()
                .into_iter()
                .chain([(RUN_ID_SETTING.to_owned(), attempt.job_uid.clone())])
                .collect(),
            executor_pod: pod_for(Role::Executor, spec, attempt, image)?,
            executor_prefix: attempt.executor_prefix(),
            executor_selector: attempt.executor_selector(),
            secret: attempt.secret_name(),
            secret_labels: attempt.labels(),
            zones_config_map: ZONES_CONFIG_MAP.into(),
            pending_timeout_seconds: Some(spec.pending_timeout_seconds),
            single_zone: spec.placement == Placement::SingleZone,
        };
        // The kubelet would expand `$(NAME)` and `$$` in the variable. JSON has another way to write a dollar sign.
        let encoded = launch.encode().replace('$', r"\u0024");
        if encoded.len() > MAX_LAUNCH_BYTES {
            let problem = format!(
                "arguments, sparkConf and executor.template come to {} bytes, and the limit is {MAX_LAUNCH_BYTES}; \
                 move large values to a mounted file",
                encoded.len()
            );
            return Err(InvalidSpec::new("spec", problem));
        }

        let mut driver = pod_for(Role::Driver, spec, attempt, image)?;
        driver.metadata.name = Some(attempt.driver_name());
        driver.metadata.owner_references = Some(vec![attempt.owner()]);
        driver.metadata.finalizers = Some(vec![OUTCOME_FINALIZER.into()]);
        if driver.service_account().is_none() {
            driver.spec.rest.insert("serviceAccountName".into(), DRIVER_SERVICE_ACCOUNT.into());
        }
        driver.main_container(Role::Driver).set_env(vec![
            Named::new(LAUNCH_ENV, "value", encoded),
            downward(DRIVER_UID_ENV, "metadata.uid"),
            downward(DRIVER_IP_ENV, "status.podIP"),
            downward(DRIVER_NODE_ENV, "spec.nodeName"),
        ]);
        let script =
            spec.script().into_iter().map(|(name, script)| Named::new(name, "value", escape_variables(script)));
        driver.main_container(Role::Driver).set_env(script.collect());
        for (key, value) in STAY_PUT {
            driver.metadata.annotations.get_or_insert_default().entry(key.into()).or_insert_with(|| value.into());
        }
        leave_dead_nodes(&mut driver);
        declare_metrics_port(&mut driver, &launch);

        let dry_run_executor = spec.executor.template.is_some().then(|| numbered(&launch, 0));
        Ok(Self { driver, dry_run_executor })
    }
}

/// The pod of one executor, owned by the driver's pod.
pub fn executor_pod(launch: &Launch, driver_uid: &str, id: u32, env: ExecutorEnv<'_>) -> RawPod {
    let mut pod = numbered(launch, id);
    pod.metadata.owner_references = Some(vec![owned_by_driver(launch, driver_uid)]);
    let (identity_name, identity) = env.identity;
    let secret = json!({"secretKeyRef": {"name": launch.secret, "key": CREDENTIALS_KEY}});
    pod.main_container(Role::Executor).set_env(vec![
        Named::new(identity_name, "value", escape_variables(identity)),
        Named::new(env.credentials, "valueFrom", secret),
        downward(env.node, "spec.nodeName"),
        downward(env.address, "status.podIP"),
    ]);
    pod
}

/// What a container's command, argument or variable must say for its process to get `text`. The kubelet replaces
/// `$(NAME)` with that variable, and `$$` with `$`.
pub fn escape_variables(text: &str) -> String {
    if text.contains("$(") || text.contains("$$") { text.replace('$', "$$") } else { text.to_owned() }
}

fn numbered(launch: &Launch, id: u32) -> RawPod {
    let mut pod = launch.executor_pod.clone();
    pod.metadata.name = Some(format!("{}{id}", launch.executor_prefix));
    pod.metadata.labels.get_or_insert_default().insert(EXECUTOR_ID_LABEL.into(), id.to_string());
    pod
}

/// What the driver's pod and the executors' have in common.
fn pod_for(role: Role, spec: &SparkJobSpec, attempt: &Attempt, image: &DefaultImage) -> Result<RawPod, InvalidSpec> {
    let (template, cores, memory) = match role {
        Role::Driver => (&spec.driver.template, spec.driver.cores, spec.driver.memory),
        Role::Executor => (&spec.executor.template, spec.executor.cores, spec.executor.memory),
    };
    let mut pod = RawPod::from_template(role, template.as_ref())?;

    pod.metadata.namespace = Some(attempt.namespace.clone());
    let labels = pod.metadata.labels.get_or_insert_default();
    labels.extend(attempt.labels());
    labels.insert(ROLE_LABEL.into(), role.name().into());
    let annotations = pod.metadata.annotations.get_or_insert_default();
    annotations.entry("kubectl.kubernetes.io/default-container".into()).or_insert_with(|| role.name().into());

    pod.spec.rest.insert("restartPolicy".into(), "Never".into());
    set_default(&mut pod.spec.rest, "automountServiceAccountToken", role == Role::Driver);
    set_default(&mut pod.spec.rest, "enableServiceLinks", false);

    let main = pod.main_container(role);
    set_image(main, spec, image)?;
    set_program(main, spec);
    set_resources(main, cores, memory);
    add_scratch(&mut pod, role);
    restrict(&mut pod, role);
    Ok(pod)
}

/// Names the port, so that a PodMonitor finds it. On the host's network that would keep two drivers off one node.
fn declare_metrics_port(pod: &mut RawPod, launch: &Launch) {
    let setting = |key: &str| launch.settings.get(key).map(|value| value.trim());
    let is_off = setting(METRICS_SETTING).is_some_and(|value| value.eq_ignore_ascii_case("false"));
    let port = setting(METRICS_PORT_SETTING).map_or(Some(DEFAULT_METRICS_PORT), |port| port.parse().ok());
    let Some(port @ 1..) = port.filter(|_| !is_off && pod.spec.rest.get("hostNetwork") != Some(&Value::Bool(true)))
    else {
        return;
    };
    let all = pod.spec.containers.iter().filter_map(|container| container.rest.get("ports")?.as_array());
    if !all.flatten().any(|own| own["name"] == "metrics" || own["containerPort"] == port)
        && let Value::Array(ports) = pod.main_container(Role::Driver).rest.entry("ports").or_insert(json!([]))
    {
        ports.push(json!({"name": "metrics", "containerPort": port}));
    }
}

/// Adds a toleration for each node fault that the template has none for.
fn leave_dead_nodes(pod: &mut RawPod) {
    let Value::Array(tolerations) = pod.spec.rest.entry("tolerations").or_insert(json!([])) else { return };
    for key in NODE_FAULTS {
        let covers = |own: &Value| {
            let matches =
                |field: &str, value: &str| own[field].as_str().is_none_or(|set| set.is_empty() || set == value);
            matches("key", key) && matches("effect", "NoExecute")
        };
        if !tolerations.iter().any(covers) {
            tolerations.push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": NODE_FAULT_SECONDS}));
        }
    }
}

fn set_image(main: &mut Container, spec: &SparkJobSpec, default: &DefaultImage) -> Result<(), InvalidSpec> {
    let fallback = if spec.python.is_some() { default.python.as_ref() } else { Some(&default.name) };
    let Some(image) = spec.image.as_ref().or(fallback) else {
        return Err(InvalidSpec::new("spec.image", "is required, since the operator has no --default-python-image"));
    };
    main.rest.insert("image".into(), json!(image));
    if let Some(policy) = spec.image_pull_policy.or(spec.image.is_none().then_some(default.pull_policy)) {
        main.rest.insert("imagePullPolicy".into(), json!(policy));
    }
    Ok(())
}

fn set_program(main: &mut Container, spec: &SparkJobSpec) {
    let mut command = spec.program();
    // Only `spec.command` is a container's own, with its rules. The paths of a Python job are plain text.
    if spec.python.is_some() {
        command = command.iter().map(|word| escape_variables(word)).collect();
    }
    main.rest.insert("command".into(), json!(command));
    main.rest.insert("args".into(), json!(spec.arguments));
    main.rest.insert("terminationMessagePath".into(), TERMINATION_PATH.into());
    set_default(&mut main.rest, "terminationMessagePolicy", "FallbackToLogsOnError");
}

fn set_resources(main: &mut Container, cores: u32, memory: Memory) {
    let resources = &mut main.resources;
    resources.requests.insert("memory".into(), json!(memory));
    resources.limits.insert("memory".into(), json!(memory));
    // A request above the limit is invalid.
    let lower_limit = resources.limits.get("cpu").filter(|limit| cpus(limit).is_some_and(|n| n < f64::from(cores)));
    set_default(&mut resources.requests, "cpu", lower_limit.cloned().unwrap_or_else(|| cores.to_string().into()));
}

fn cpus(quantity: &Value) -> Option<f64> {
    let Some(text) = quantity.as_str() else { return quantity.as_f64() };
    match text.strip_suffix('m') {
        Some(thousandths) => thousandths.parse().ok().map(|n: f64| n / 1000.0),
        None => text.parse().ok(),
    }
}

/// Adds whichever of the volume, the mount and the variable the template lacks.
fn add_scratch(pod: &mut RawPod, role: Role) {
    if !pod.spec.volumes.iter().any(|volume| volume.name == SCRATCH_VOLUME) {
        pod.spec.volumes.push(Named::new(SCRATCH_VOLUME, "emptyDir", json!({})));
    }
    let main = pod.main_container(role);
    let path = match main.volume_mounts.iter().find(|mount| mount.name == SCRATCH_VOLUME) {
        Some(mount) => mount.rest.get("mountPath").cloned().unwrap_or_default(),
        None => {
            main.volume_mounts.push(Named::new(SCRATCH_VOLUME, "mountPath", SCRATCH_PATH));
            SCRATCH_PATH.into()
        }
    };
    if !main.env.iter().any(|variable| variable.name == LOCAL_DIRS_ENV) {
        main.set_env(vec![Named::new(LOCAL_DIRS_ENV, "value", path)]);
    }
}

/// Meets the `restricted` Pod Security level, wherever the template does not ask otherwise. The template's own
/// containers are left as they are, since we cannot know what they need.
fn restrict(pod: &mut RawPod, role: Role) {
    set_default(&mut pod.spec.security_context, "seccompProfile", json!({"type": "RuntimeDefault"}));
    let inherited = pod.spec.security_context.clone();
    let own = &mut pod.main_container(role).security_context;

    let runs_as_root = own.get("runAsUser").or(inherited.get("runAsUser")).is_some_and(|user| user == 0);
    if !runs_as_root && !inherited.contains_key("runAsNonRoot") {
        set_default(own, "runAsNonRoot", true);
    }
    if own.get("privileged") != Some(&Value::Bool(true)) {
        set_default(own, "allowPrivilegeEscalation", false);
        set_default(own, "capabilities", json!({"drop": ["ALL"]}));
    }
}

fn set_default(fields: &mut Fields, field: &str, value: impl Into<Value>) {
    fields.entry(field).or_insert_with(|| value.into());
}

fn downward(name: &str, field_path: &str) -> Named {
    Named::new(name, "valueFrom", json!({"fieldRef": {"fieldPath": field_path}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn attempt() -> Attempt {
        Attempt { namespace: "team".into(), job: "pi".into(), job_uid: "job-uid".into(), number: 1 }
    }

    fn build(mut spec: Value) -> Result<JobPods, InvalidSpec> {
        if spec.get("python").is_none() {
            spec["command"] = json!(["app"]);
        }
        let image = DefaultImage {
            name: "firesteel:1".into(),
            python: Some("python:1".into()),
            pull_policy: PullPolicy::Never,
        };
        JobPods::new(&SparkJobSpec::from_stored(&spec)?, &attempt(), &image)
    }

    fn driver(spec: Value) -> Value {
        json!(build(spec).unwrap().driver)
    }

    fn driver_from(pod_spec: Value) -> Value {
        driver(json!({"driver": {"cores": 2, "template": {"spec": pod_spec}}}))["spec"].take()
    }

    fn variable<'a>(container: &'a Value, name: &str) -> &'a Value {
        container["env"].as_array().unwrap().iter().find(|variable| variable["name"] == name).unwrap()
    }

    /// The pod of executor 7, by way of the driver's environment.
    fn executor(spec: Value) -> Value {
        let driver = driver(spec);
        let launch = variable(&driver["spec"]["containers"][0], LAUNCH_ENV)["value"].as_str().unwrap();
        assert!(!launch.contains('$'), "the kubelet would expand {launch}");
        let env = ExecutorEnv { identity: ("WHO", "7 at $(A)"), credentials: "KEY", node: "NODE", address: "IP" };
        json!(executor_pod(&Launch::decode(launch).unwrap(), "driver-uid", 7, env))
    }

    #[test]
    fn the_run_is_the_jobs_own_whatever_its_manifest_says() {
        let driver = driver(json!({"sparkConf": {RUN_ID_SETTING: "an-earlier-run"}}));
        let launch = variable(&driver["spec"]["containers"][0], LAUNCH_ENV)["value"].as_str().unwrap();

        assert_eq!(Launch::decode(launch).unwrap().settings[RUN_ID_SETTING], "job-uid");
    }

    #[test]
    fn the_driver_belongs_to_its_job_and_is_held_until_its_outcome_is_stored() {
        let pod = driver(json!({}));

        assert_eq!(pod["metadata"]["ownerReferences"][0]["uid"], "job-uid");
        assert_eq!(pod["metadata"]["finalizers"], json!([OUTCOME_FINALIZER]));
        assert_eq!(pod["spec"]["serviceAccountName"], DRIVER_SERVICE_ACCOUNT);
        assert_eq!(pod["spec"]["automountServiceAccountToken"], true);
        assert_eq!(Attempt::from_labels(&build(json!({})).unwrap().driver.metadata), Some(attempt()));
    }

    #[test]
    fn the_metrics_port_is_named_unless_that_could_clash() {
        let ports = |spec: Value| driver(spec)["spec"]["containers"][0]["ports"].take();
        let own = json!([{"name": "metrics", "containerPort": 80}]);

        assert_eq!(ports(json!({})), json!([{"name": "metrics", "containerPort": 4090}]));
        assert_eq!(ports(json!({"sparkConf": {METRICS_PORT_SETTING: "9000"}}))[0]["containerPort"], 9000);
        assert_eq!(ports(json!({"sparkConf": {METRICS_SETTING: "false"}})), Value::Null);
        assert_eq!(driver_from(json!({"hostNetwork": true}))["containers"][0]["ports"], Value::Null);
        assert_eq!(
            driver_from(json!({"containers": [{"name": "driver", "ports": own}]}))["containers"][0]["ports"],
            own
        );
    }

    #[test]
    fn a_plain_executor() {
        let pod = executor(json!({"arguments": ["$(HOME)"], "executor": {"cores": 4, "memory": "512Mi"}}));

        assert_eq!(pod["metadata"]["name"], format!("{}7", attempt().executor_prefix()));
        assert_eq!(pod["metadata"]["ownerReferences"][0]["uid"], "driver-uid");
        assert_eq!(
            pod["metadata"]["labels"],
            json!({
                "firesteel.dev/job": "pi",
                "firesteel.dev/job-uid": "job-uid",
                "firesteel.dev/attempt": "1",
                "firesteel.dev/role": "executor",
                "firesteel.dev/executor-id": "7",
            })
        );
        assert_eq!(
            pod["spec"],
            json!({
                "restartPolicy": "Never",
                "automountServiceAccountToken": false,
                "enableServiceLinks": false,
                "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": [{"name": "scratch", "emptyDir": {}}],
                "containers": [{
                    "name": "executor",
                    "image": "firesteel:1",
                    "imagePullPolicy": "Never",
                    "command": ["app"],
                    "args": ["$(HOME)"],
                    "env": [
                        {"name": "WHO", "value": "7 at $$(A)"},
                        {"name": "KEY", "valueFrom": {
                            "secretKeyRef": {"name": attempt().secret_name(), "key": "credentials"},
                        }},
                        {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
                        {"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
                        {"name": "SPARK_LOCAL_DIRS", "value": SCRATCH_PATH},
                    ],
                    "resources": {"requests": {"cpu": "4", "memory": "512Mi"}, "limits": {"memory": "512Mi"}},
                    "volumeMounts": [{"name": "scratch", "mountPath": SCRATCH_PATH}],
                    "securityContext": {
                        "runAsNonRoot": true,
                        "allowPrivilegeEscalation": false,
                        "capabilities": {"drop": ["ALL"]},
                    },
                    "terminationMessagePath": "/dev/termination-log",
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                }],
            })
        );
    }

    #[test]
    fn a_template_reaches_the_pod_even_where_our_types_are_too_old() {
        let pod = executor(json!({"executor": {"template": {
            "metadata": {"labels": {"team": "ads"}},
            "spec": {
                "tolerations": [{"key": "spot"}],
                "futureField": {"a": 1},
                "restartPolicy": "Never",
                "containers": [{"name": "proxy", "image": "proxy:1"}, {"name": "executor", "env": null, "novel": 2}],
            },
        }}}));

        assert_eq!(pod["metadata"]["labels"]["team"], "ads");
        assert_eq!(pod["spec"]["tolerations"], json!([{"key": "spot"}]));
        assert_eq!(pod["spec"]["futureField"], json!({"a": 1}));
        assert_eq!(pod["spec"]["restartPolicy"], "Never");
        assert_eq!(pod["spec"]["containers"][0]["command"], Value::Null);
        assert_eq!(pod["spec"]["containers"][1]["command"], json!(["app"]));
        assert_eq!(pod["spec"]["containers"][1]["novel"], 2);
    }

    #[test]
    fn the_cpu_request_yields_to_the_template() {
        for (resources, request) in [
            (json!({"requests": {"cpu": 0.1}}), json!(0.1)),
            (json!({"limits": {"cpu": "500m"}}), json!("500m")),
            (json!({"limits": {"cpu": 8}}), json!("2")),
        ] {
            let spec = driver_from(json!({"containers": [{"name": "driver", "resources": resources}]}));
            assert_eq!(spec["containers"][0]["resources"]["requests"]["cpu"], request);
        }
    }

    #[test]
    fn the_scratch_volume_can_be_replaced_and_moved() {
        let volumes = json!([{"name": "scratch", "hostPath": {"path": "/mnt"}}]);
        let mounts = json!([{"name": "scratch", "mountPath": "/fast"}]);

        let spec = driver_from(json!({"volumes": volumes, "containers": [{"name": "driver", "volumeMounts": mounts}]}));

        assert_eq!((&spec["volumes"], &spec["containers"][0]["volumeMounts"]), (&volumes, &mounts));
        assert_eq!(variable(&spec["containers"][0], LOCAL_DIRS_ENV)["value"], "/fast");
    }

    #[test]
    fn security_defaults_never_contradict_the_template() {
        let spec = driver_from(json!({
            "securityContext": {"runAsUser": 0},
            "containers": [{"name": "driver", "securityContext": {"privileged": true}}],
        }));

        assert_eq!(spec["containers"][0]["securityContext"], json!({"privileged": true}));
    }

    #[test]
    fn the_operators_pull_policy_applies_only_to_its_own_image() {
        let main = &driver(json!({"image": "mine:latest"}))["spec"]["containers"][0];

        assert_eq!((&main["image"], &main["imagePullPolicy"]), (&json!("mine:latest"), &Value::Null));
    }

    #[test]
    fn a_python_script_goes_to_the_driver_alone_and_stays_text() {
        let spec = json!({"python": {"script": "print('$(HOME) $$')"}, "arguments": ["--day", "1"]});
        let [driver, executor] = [driver, executor].map(|pod| pod(spec.clone())["spec"]["containers"][0].take());

        assert_eq!(variable(&driver, "FIRESTEEL_PYTHON")["value"], "print('$$(HOME) $$$$')");
        assert!(!executor.to_string().contains("print"));
        for main in [driver, executor] {
            assert_eq!(main["image"], "python:1");
            assert_eq!(main["command"], json!(["firesteel", "spark-submit", "--from-manifest", "--"]));
            assert_eq!(main["args"], json!(["--day", "1"]));
        }
    }

    #[test]
    fn the_paths_of_a_python_job_stay_text() {
        let python = json!({"file": "s3://jobs/$(HOME).py", "pyFiles": ["a.zip", "b.py"], "files": ["-c.json"]});

        let command = driver(json!({"python": python}))["spec"]["containers"][0]["command"].take();

        let flags = ["--py-files=a.zip,b.py", "--files=-c.json", "s3://jobs/$$(HOME).py", "--"];
        assert_eq!(command.as_array().unwrap()[3..], flags);
    }

    #[test]
    fn a_python_job_never_falls_back_on_an_image_with_no_python() {
        let image = DefaultImage { name: "firesteel:1".into(), python: None, pull_policy: PullPolicy::Never };
        let spec = SparkJobSpec::from_stored(&json!({"python": {"file": "a.py"}})).unwrap();

        let error = JobPods::new(&spec, &attempt(), &image).unwrap_err();

        assert!(error.to_string().starts_with("spec.image: is required"), "{error}");
    }

    #[test]
    fn settings_too_large_for_the_environment_are_refused() {
        let error = build(json!({"sparkConf": {"big": "x".repeat(MAX_LAUNCH_BYTES)}})).unwrap_err();

        assert!(error.to_string().contains("move large values to a mounted file"));
    }

    #[test]
    fn autoscalers_are_asked_to_spare_the_driver_unless_the_template_says_otherwise() {
        let [(key, _), (other, _)] = STAY_PUT;
        let pod = driver(json!({"driver": {"template": {"metadata": {"annotations": {other: "false"}}}}}));

        assert_eq!(pod["metadata"]["annotations"][key], "false");
        assert_eq!(pod["metadata"]["annotations"][other], "false");
        assert_eq!(executor(json!({}))["metadata"]["annotations"][key], Value::Null);
    }

    #[test]
    fn the_template_decides_how_long_a_driver_stays_on_a_dead_node() {
        let own = json!({"key": NODE_FAULTS[1], "operator": "Exists", "tolerationSeconds": 5});

        let tolerations = driver_from(json!({"tolerations": [own]}))["tolerations"].take();

        let seconds: Vec<_> = tolerations.as_array().unwrap().iter().map(|t| &t["tolerationSeconds"]).collect();
        assert_eq!(seconds, [5, 60]);
    }
}
