//! The rules for a spec that the CRD's schema does not enforce.

use crate::SparkJobSpec;
use crate::job::{
    DATA_LOCATIONS_SETTING, DYNAMIC_SETTING, MAX_EXECUTORS_SETTING, MAX_SCRIPT_BYTES, MIN_ABOVE_MAX,
    MIN_EXECUTORS_SETTING, NO_EXECUTORS, NODES_OR_ZONE, ONE_PROGRAM, setting_text,
};
use crate::names::Role;
use crate::pod::RawPod;

/// Further settings that have a field, most of them those of Spark on Kubernetes.
const OTHER_OWNED: [(&str, &str); 9] = [
    (DYNAMIC_SETTING, "spec.dynamicAllocation"),
    (MIN_EXECUTORS_SETTING, "spec.dynamicAllocation.minExecutors"),
    (MAX_EXECUTORS_SETTING, "spec.dynamicAllocation.maxExecutors"),
    ("spark.dynamicAllocation.initialExecutors", "spec.executor.instances"),
    (DATA_LOCATIONS_SETTING, "spec.dataLocations"),
    ("spark.kubernetes.container.image", "spec.image"),
    ("spark.kubernetes.container.image.pullPolicy", "spec.imagePullPolicy"),
    ("spark.kubernetes.driver.container.image", "spec.image"),
    ("spark.kubernetes.executor.container.image", "spec.image"),
];

/// A field that is wrong, and what is wrong with it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct InvalidSpec {
    field: String,
    problem: String,
}

impl InvalidSpec {
    pub(crate) fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// Deserialises the value found at `field`, naming the part of it that does not fit.
    pub(crate) fn read<T: serde::de::DeserializeOwned>(field: &str, value: &serde_json::Value) -> Result<T, Self> {
        serde_path_to_error::deserialize(value).map_err(|error| {
            let path = format!("{field}.{}", error.path());
            Self::new(path.trim_matches('.'), error.inner().to_string())
        })
    }
}

impl SparkJobSpec {
    /// Reads and validates a spec that the API server has stored.
    pub fn from_stored(spec: &serde_json::Value) -> Result<Self, InvalidSpec> {
        let spec: Self = InvalidSpec::read("spec", spec)?;
        spec.validate()?;
        Ok(spec)
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidSpec> {
        match (&self.python, &self.sql, self.command.first()) {
            (Some(python), None, None) => python.validate()?,
            (None, Some(script), None) if self.arguments.is_empty() => check_script("spec.sql", script)?,
            (None, None, Some(program)) if program.is_empty() => {
                return Err(InvalidSpec::new("spec.command", "must name a program"));
            }
            (None, None, Some(_)) => {}
            _ => return Err(InvalidSpec::new("spec", ONE_PROGRAM)),
        }
        match self.dynamic_allocation {
            None if self.executor.instances == 0 => {
                return Err(InvalidSpec::new("spec.executor.instances", NO_EXECUTORS));
            }
            Some(range) if range.min_executors > range.max_executors => {
                return Err(InvalidSpec::new("spec.dynamicAllocation", MIN_ABOVE_MAX));
            }
            _ => {}
        }
        let owned: Vec<_> =
            self.typed_settings().into_iter().map(|(key, field, _)| (key, field)).chain(OTHER_OWNED).collect();
        for (key, value) in &self.spark_conf {
            let invalid = |problem: &str| Err(InvalidSpec::new(format!("spec.sparkConf[{key}]"), problem));
            if key == "spark.master" {
                return invalid("remove it: a job runs wherever its manifest is applied or run");
            }
            if let Some((_, field)) = owned.iter().find(|(owned, _)| owned == key) {
                return invalid(&format!("set {field} instead"));
            }
            if setting_text(value).is_none() {
                return invalid("must be a string, a number or a boolean");
            }
        }
        if let Some(index) = self.data_locations.iter().position(|place| place.nodes.is_empty() == place.zone.is_none())
        {
            return Err(InvalidSpec::new(format!("spec.dataLocations[{index}]"), NODES_OR_ZONE));
        }
        RawPod::from_template(Role::Driver, self.driver.template.as_ref())?;
        RawPod::from_template(Role::Executor, self.executor.template.as_ref())?;
        Ok(())
    }
}

/// A script must fit in a variable.
pub(crate) fn check_script(field: &str, script: &str) -> Result<(), InvalidSpec> {
    if script.len() > MAX_SCRIPT_BYTES || script.contains('\0') {
        return Err(InvalidSpec::new(field, format!("must be at most {MAX_SCRIPT_BYTES} bytes, none of them zero")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(mut spec: Value) -> String {
        spec["command"] = json!(["app"]);
        SparkJobSpec::from_stored(&spec).unwrap_err().to_string()
    }

    #[test]
    fn a_setting_that_repeats_a_field_names_the_field() {
        assert_eq!(
            problem(json!({"sparkConf": {"spark.executor.memory": "4g"}})),
            "spec.sparkConf[spark.executor.memory]: set spec.executor.memory instead"
        );
        assert!(problem(json!({"sparkConf": {"spark.master": "local"}})).contains("spark.master"));
    }

    #[test]
    fn a_setting_must_be_a_scalar() {
        assert!(problem(json!({"sparkConf": {"spark": {"locality": "3s"}}})).contains("must be a string"));
    }

    #[test]
    fn a_template_of_the_wrong_shape_is_named() {
        let problem = problem(json!({"executor": {"template": {"spec": {"containers": "x"}}}}));
        assert!(problem.starts_with("spec.executor.template.spec.containers: invalid type"), "{problem}");
    }

    #[test]
    fn a_template_may_not_set_what_a_field_owns() {
        for (mut container, owner) in [
            (json!({"image": "other"}), "spec.image"),
            (json!({"imagePullPolicy": "Always"}), "spec.imagePullPolicy"),
            (json!({"command": ["sh"]}), "spec.command"),
            (json!({"args": ["x"]}), "spec.arguments"),
            (json!({"resources": {"limits": {"memory": "1Gi"}}}), "spec.driver.memory"),
            (json!({"resources": {"requests": {"memory": "1Gi"}}}), "spec.driver.memory"),
        ] {
            container["name"] = json!("driver");
            let problem = problem(json!({"driver": {"template": {"spec": {"containers": [container]}}}}));
            assert!(problem.ends_with(&format!("set {owner} instead")), "{problem}");
        }
    }

    #[test]
    fn a_misnamed_main_container_is_pointed_out() {
        let problem = problem(json!({"executor": {"template": {"spec": {"containers": [{"name": "spark"}]}}}}));
        assert!(problem.contains("name it `executor`"), "{problem}");
    }

    #[test]
    fn what_a_template_sets_is_never_dropped_in_silence() {
        let main = |field: &str, value| json!({"containers": [{"name": "driver", field: value}]});
        for (pod, named) in [
            (json!({"restartPolicy": "OnFailure"}), "spec.restartPolicy: pods never restart"),
            (main("restartPolicyRules", json!([{"action": "Restart"}])), "[0].restartPolicyRules: pods never restart"),
            (main("terminationMessagePath", json!("/tmp/end")), "must be /dev/termination-log"),
            (main("env", json!([{"name": "FIRESTEEL_SQL", "value": "x"}])), "FIRESTEEL_SQL is reserved"),
        ] {
            let problem = problem(json!({"driver": {"template": {"spec": pod}}}));
            assert!(problem.contains(named), "{problem}");
        }
    }

    #[test]
    fn our_labels_are_reserved() {
        let problem = problem(json!({"driver": {"template": {"metadata": {"labels": {"firesteel.dev/role": "x"}}}}}));
        assert!(problem.contains("firesteel.dev/role is reserved"), "{problem}");
    }

    #[test]
    fn the_number_of_executors_must_make_sense_and_comes_only_from_fields() {
        assert!(problem(json!({"executor": {"instances": 0}})).ends_with(NO_EXECUTORS));
        assert!(problem(json!({"dynamicAllocation": {"minExecutors": 3, "maxExecutors": 2}})).ends_with(MIN_ABOVE_MAX));
        for key in ["enabled", "minExecutors", "maxExecutors", "initialExecutors"] {
            assert!(problem(json!({"sparkConf": {format!("spark.dynamicAllocation.{key}"): 1}})).ends_with("instead"));
        }
    }
}
