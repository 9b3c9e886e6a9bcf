//! The pod template that Spark's settings for the driver, or for the executors, stand for.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use firesteel_api::manifest;
use firesteel_api::names::Role;
use firesteel_runtime::settings::units;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::conf::Conf;

/// Each kind of volume that Spark mounts, and the options that it takes.
const VOLUME_OPTIONS: [(&str, &[&str]); 4] = [
    ("emptyDir", &["medium", "sizeLimit"]),
    ("hostPath", &["path", "type"]),
    ("nfs", &["path", "server"]),
    ("persistentVolumeClaim", &["claimName"]),
];

/// The settings that apply to both roles.
pub struct Shared {
    pull_secrets: Vec<String>,
    node_selector: BTreeMap<String, String>,
    scheduler: Option<String>,
    /// As in Spark, executors have it too unless they have their own.
    driver_account: Option<String>,
}

impl Shared {
    pub fn take(conf: &mut Conf) -> Self {
        let secrets = conf.take("spark.kubernetes.container.image.pullSecrets").unwrap_or_default();
        Self {
            pull_secrets: secrets.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect(),
            node_selector: conf.take_all("spark.kubernetes.node.selector."),
            scheduler: conf.take("spark.kubernetes.scheduler.name"),
            driver_account: conf.take("spark.kubernetes.authenticate.driver.serviceAccountName"),
        }
    }
}

/// `None` if no setting shapes these pods.
pub fn template(role: Role, shared: &Shared, conf: &mut Conf) -> Result<Option<Value>> {
    let prefix = format!("spark.kubernetes.{role}");
    let container = conf.take(&format!("{prefix}.podTemplateContainerName"));
    let mut pod = match conf.take(&format!("{prefix}.podTemplateFile")) {
        Some(file) => Pod::read(&file, container.as_deref())
            .with_context(|| format!("cannot use {prefix}.podTemplateFile, {file}"))?,
        None => Pod::default(),
    };
    pod.describe(&prefix, conf);
    pod.place(&prefix, shared, conf);
    pod.give_identity(role, shared, conf);
    pod.set_environment(role, conf)?;
    pod.mount_secrets(&prefix, conf);
    pod.mount_volumes(&prefix, conf)?;
    Ok(pod.into_template(role))
}

/// Each part is null until something is set in it.
#[derive(Default)]
struct Pod {
    metadata: Value,
    spec: Value,
    /// The main container, which is not among those of `spec`.
    main: Value,
}

impl Pod {
    /// Reads a pod template file, less what Spark would overwrite in it.
    fn read(file: &str, container: Option<&str>) -> Result<Self> {
        let text = std::fs::read_to_string(file.strip_prefix("file://").unwrap_or(file))?;
        let mut given = Value::from(manifest::documents(&text)?.into_iter().next().context("it holds no pod")?);
        // What follows indexes into the pod, so its shape must be right. It stays JSON, to keep fields that are new.
        serde_json::from_value::<PodTemplateSpec>(given.clone())?;

        let mut pod = Self { spec: given["spec"].take(), ..Self::default() };
        for field in ["labels", "annotations"] {
            if let Some(entries) = given["metadata"].get_mut(field) {
                pod.metadata[field] = entries.take();
            }
        }
        let mut containers = Vec::new();
        if let Some(Value::Array(listed)) = remove(&mut pod.spec, "containers") {
            containers = listed;
        }
        match (containers.iter().position(|own| container.is_none_or(|name| own["name"] == name)), container) {
            (Some(index), _) => pod.main = containers.remove(index),
            (None, Some(name)) => bail!("it has no container named {name}"),
            (None, None) => {}
        }
        containers.into_iter().for_each(|sidecar| push(&mut pod.spec["containers"], sidecar));

        remove(&mut pod.spec, "restartPolicy");
        for field in ["name", "image", "imagePullPolicy"] {
            remove(&mut pod.main, field);
        }
        for bound in ["/resources/requests", "/resources/limits"] {
            if let Some(amounts) = pod.main.pointer_mut(bound) {
                remove(amounts, "memory");
            }
        }
        Ok(pod)
    }

    fn describe(&mut self, prefix: &str, conf: &mut Conf) {
        for (field, setting) in [("labels", "label"), ("annotations", "annotation")] {
            for (key, value) in conf.take_all(&format!("{prefix}.{setting}.")) {
                self.metadata[field][key] = value.into();
            }
        }
    }

    fn place(&mut self, prefix: &str, shared: &Shared, conf: &mut Conf) {
        let own = conf.take_all(&format!("{prefix}.node.selector."));
        for (key, value) in shared.node_selector.clone().into_iter().chain(own) {
            self.spec["nodeSelector"][key] = value.into();
        }
        if let Some(name) = conf.take(&format!("{prefix}.scheduler.name")).or_else(|| shared.scheduler.clone()) {
            self.spec["schedulerName"] = name.into();
        }
        for (bound, setting) in [("requests", "request"), ("limits", "limit")] {
            if let Some(cores) = conf.take(&format!("{prefix}.{setting}.cores")) {
                self.main["resources"][bound]["cpu"] = cores.into();
            }
        }
    }

    fn give_identity(&mut self, role: Role, shared: &Shared, conf: &mut Conf) {
        let own = conf.take(&format!("spark.kubernetes.authenticate.{role}.serviceAccountName"));
        let is_settled = role == Role::Executor && self.spec.get("serviceAccountName").is_some();
        if let Some(account) = own.or_else(|| shared.driver_account.clone().filter(|_| !is_settled)) {
            self.spec["serviceAccountName"] = account.into();
        }
        for name in &shared.pull_secrets {
            push(&mut self.spec["imagePullSecrets"], json!({"name": name}));
        }
    }

    fn set_environment(&mut self, role: Role, conf: &mut Conf) -> Result<()> {
        let prefix = match role {
            Role::Driver => "spark.kubernetes.driverEnv.",
            Role::Executor => "spark.executorEnv.",
        };
        for (name, value) in conf.take_all(prefix) {
            push(&mut self.main["env"], json!({"name": name, "value": value}));
        }
        let prefix = format!("spark.kubernetes.{role}.secretKeyRef.");
        for (name, source) in conf.take_all(&prefix) {
            let (secret, key) = source.split_once(':').with_context(|| format!("{prefix}{name} must be SECRET:KEY"))?;
            let source = json!({"secretKeyRef": {"name": secret, "key": key}});
            push(&mut self.main["env"], json!({"name": name, "valueFrom": source}));
        }
        Ok(())
    }

    fn mount_secrets(&mut self, prefix: &str, conf: &mut Conf) {
        // A Secret's name may be longer than a volume's, and have dots.
        for (number, (secret, path)) in (1..).zip(conf.take_all(&format!("{prefix}.secrets."))) {
            let name = format!("spark-secret-{number}");
            push(&mut self.spec["volumes"], json!({"name": name, "secret": {"secretName": secret}}));
            push(&mut self.main["volumeMounts"], json!({"name": name, "mountPath": path}));
        }
    }

    /// Their keys are `PREFIX.volumes.KIND.NAME.mount.*` and `PREFIX.volumes.KIND.NAME.options.*`. One that is not
    /// known here stays in `conf`, to be refused.
    fn mount_volumes(&mut self, prefix: &str, conf: &mut Conf) -> Result<()> {
        for (kind, options) in VOLUME_OPTIONS {
            for name in conf.names_under(&format!("{prefix}.volumes.{kind}.")) {
                let key = format!("{prefix}.volumes.{kind}.{name}");
                let name = if name.starts_with("spark-local-dir-") { "scratch" } else { &name };
                if self.spec["volumes"].as_array().is_some_and(|all| all.iter().any(|volume| volume["name"] == name)) {
                    bail!("{key} is not supported: the pod already has a volume that is named {name}");
                }
                let mut source = json!({});
                for option in options {
                    if let Some(value) = conf.take(&format!("{key}.options.{option}")) {
                        source[option] = value.into();
                    }
                }
                if source.get("claimName").is_some_and(|claim| claim == "OnDemand") {
                    bail!(
                        "{key}.options.claimName=OnDemand is not supported: use an ephemeral volume in a pod template file"
                    );
                }
                let path = conf.take(&format!("{key}.mount.path")).with_context(|| format!("set {key}.mount.path"))?;
                let mut mount = json!({"name": name, "mountPath": path});
                for field in ["subPath", "subPathExpr"] {
                    if let Some(value) = conf.take(&format!("{key}.mount.{field}")) {
                        mount[field] = value.into();
                    }
                }
                if let Some(is_read_only) = conf.parse(&format!("{key}.mount.readOnly"), units::boolean)? {
                    mount["readOnly"] = is_read_only.into();
                }
                push(&mut self.spec["volumes"], json!({"name": name, kind: source}));
                push(&mut self.main["volumeMounts"], mount);
            }
        }
        Ok(())
    }

    fn into_template(mut self, role: Role) -> Option<Value> {
        if !self.main.is_null() {
            self.main["name"] = role.name().into();
            push(&mut self.spec["containers"], self.main);
        }
        let parts = [("metadata", self.metadata), ("spec", self.spec)].into_iter().filter(|(_, part)| !part.is_null());
        Some(parts.collect::<Value>()).filter(|template| *template != json!({}))
    }
}

/// Appends to a list, which a null becomes.
fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

fn remove(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.remove(field)
}
