//! A pod that is typed only where we add to it, so that fields newer than our Kubernetes types survive.

use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::core::{ObjectMeta, TypeMeta};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::names::{RESERVED_PREFIX, Role};
use crate::protocol::TERMINATION_PATH;
use crate::{InvalidSpec, PodTemplate};

pub(super) type Fields = Map<String, Value>;

/// Keeps a template's variables apart from those that this release or a later one sets.
const RESERVED_ENV_PREFIX: &str = "FIRESTEEL_";

/// A pod to be created.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = Pod)]
pub struct RawPod {
    #[serde(flatten)]
    types: TypeMeta,
    pub(super) metadata: ObjectMeta,
    pub(super) spec: Spec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub containers: Vec<Container>,
    pub volumes: Vec<Named>,
    pub security_context: Fields,
    #[serde(flatten)]
    pub rest: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Container {
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<Named>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<Named>,
    #[serde(default)]
    pub resources: Resources,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub security_context: Fields,
    #[serde(flatten)]
    pub rest: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Resources {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub requests: Fields,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub limits: Fields,
    #[serde(flatten)]
    rest: Fields,
}

/// A variable, a volume or a mount.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Named {
    pub name: String,
    #[serde(flatten)]
    pub rest: Fields,
}

impl Named {
    pub fn new(name: &str, field: &str, value: impl Into<Value>) -> Self {
        Self { name: name.into(), rest: Fields::from_iter([(field.into(), value.into())]) }
    }
}

impl RawPod {
    /// The pod that a template describes, if the template leaves alone what the job's own fields set.
    pub(crate) fn from_template(role: Role, template: Option<&PodTemplate>) -> Result<Self, InvalidSpec> {
        let field = format!("spec.{role}.template");
        let PodTemplate { metadata, spec } = template.cloned().unwrap_or_default();

        let metadata = metadata.unwrap_or_default();
        let mut keys = metadata.labels.keys().chain(metadata.annotations.keys());
        if let Some(key) = keys.find(|key| key.starts_with(RESERVED_PREFIX)) {
            return Err(InvalidSpec::new(format!("{field}.metadata"), format!("{key} is reserved")));
        }

        let spec: Spec = match spec {
            Some(spec) => InvalidSpec::read(&format!("{field}.spec"), &without_nulls(spec))?,
            None => Spec::default(),
        };
        check_no_restart(&spec.rest, &format!("{field}.spec"))?;
        for (index, container) in spec.containers.iter().enumerate() {
            container.check(role, &format!("{field}.spec.containers[{index}]"))?;
        }

        let metadata =
            ObjectMeta { labels: Some(metadata.labels), annotations: Some(metadata.annotations), ..Default::default() };
        Ok(Self { types: TypeMeta::resource::<Pod>(), metadata, spec })
    }

    /// The service account that the pod names.
    pub fn service_account(&self) -> Option<&str> {
        // Kubernetes still honours the second, older spelling.
        ["serviceAccountName", "serviceAccount"]
            .into_iter()
            .find_map(|field| self.spec.rest.get(field)?.as_str().filter(|name| !name.is_empty()))
    }

    /// The container named after the role, which is added if there is none.
    pub(super) fn main_container(&mut self, role: Role) -> &mut Container {
        let containers = &mut self.spec.containers;
        let index = containers.iter().position(|container| container.name == role.name()).unwrap_or_else(|| {
            containers.insert(0, Container { name: role.name().into(), ..Container::default() });
            0
        });
        &mut containers[index]
    }
}

impl Container {
    fn check(&self, role: Role, path: &str) -> Result<(), InvalidSpec> {
        if self.name != role.name() {
            if self.rest.contains_key("image") {
                return Ok(());
            }
            let problem = format!("`{}` has no image; if it is the main container, name it `{role}`", self.name);
            return Err(InvalidSpec::new(path, problem));
        }
        check_no_restart(&self.rest, path)?;
        if self.rest.get("terminationMessagePath").is_some_and(|own| own != TERMINATION_PATH) {
            return Err(InvalidSpec::new(
                format!("{path}.terminationMessagePath"),
                format!("must be {TERMINATION_PATH}"),
            ));
        }
        if let Some(variable) = self.env.iter().find(|variable| variable.name.starts_with(RESERVED_ENV_PREFIX)) {
            let problem =
                format!("{} is reserved, like every name that starts with {RESERVED_ENV_PREFIX}", variable.name);
            return Err(InvalidSpec::new(format!("{path}.env"), problem));
        }
        let memory = format!("spec.{role}.memory");
        let owned = [
            (&self.rest, "", "image", "spec.image"),
            (&self.rest, "", "imagePullPolicy", "spec.imagePullPolicy"),
            (&self.rest, "", "command", "spec.command"),
            (&self.rest, "", "args", "spec.arguments"),
            (&self.resources.requests, "resources.requests.", "memory", &memory),
            (&self.resources.limits, "resources.limits.", "memory", &memory),
        ];
        match owned.into_iter().find(|(fields, _, key, _)| fields.contains_key(*key)) {
            Some((_, parent, key, owner)) => {
                Err(InvalidSpec::new(format!("{path}.{parent}{key}"), format!("set {owner} instead")))
            }
            None => Ok(()),
        }
    }

    /// Sets variables. They go first, so that the template's own can refer to them.
    pub fn set_env(&mut self, variables: Vec<Named>) {
        self.env.splice(..0, variables);
    }
}

/// A restarted container would keep its identity, but not its shuffle files or its place in the program.
fn check_no_restart(fields: &Fields, path: &str) -> Result<(), InvalidSpec> {
    match fields.iter().find(|(key, value)| key.starts_with("restartPolicy") && *value != "Never") {
        Some((key, _)) => {
            Err(InvalidSpec::new(format!("{path}.{key}"), "pods never restart; set spec.backoffLimit instead"))
        }
        None => Ok(()),
    }
}

/// In a pod, a null means the same as no field. The parsers have already bounded the depth.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k, without_nulls(v))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}
