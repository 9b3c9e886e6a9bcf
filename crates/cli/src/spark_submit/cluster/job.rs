//! The SparkJob that Spark's settings stand for.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use firesteel_api::names::Role;
use firesteel_api::pod::escape_variables;
use firesteel_api::{DriverSpec, ExecutorSpec, Python, SparkJob};
use firesteel_runtime::settings::units;
use kube::Resource;
use serde_json::{Value, json};

use super::conf::Conf;
use super::pod::{self, Shared};

const MIB: u64 = 1 << 20;
/// Leaves room for a hyphen and the five characters that the API server adds.
const MAX_NAME_PREFIX: usize = 57;
/// Spark has no limit, and a SparkJob needs one. This is the default of a local run.
const DEFAULT_MAX_EXECUTORS: u32 = 10;

pub fn manifest(app: &str, python: &Python, arguments: &[String], mut conf: Conf) -> Result<Value> {
    let stem = Path::new(app).file_stem().unwrap_or_default().to_string_lossy();
    let mut metadata = json!({"generateName": name_prefix(conf.get("spark.app.name").unwrap_or(&stem))});
    if let Some(namespace) = conf.take("spark.kubernetes.namespace") {
        metadata["namespace"] = namespace.into();
    }

    let mut spec = json!({"python": python});
    if !arguments.is_empty() {
        spec["arguments"] = arguments.iter().map(|argument| escape_variables(argument)).collect();
    }
    if let Some(image) = image(&mut conf)? {
        spec["image"] = image.into();
    }
    if let Some(policy) = conf.take("spark.kubernetes.container.image.pullPolicy") {
        spec["imagePullPolicy"] = policy.into();
    }
    let shared = Shared::take(&mut conf);
    let overhead_factor = conf.parse("spark.kubernetes.memoryOverheadFactor", units::factor)?;
    for role in [Role::Driver, Role::Executor] {
        let pods = &mut spec[role.name()];
        *pods = json!({"memory": memory(role, overhead_factor, &mut conf)?});
        if let Some(cores) = conf.parse(&format!("spark.{role}.cores"), units::count)? {
            pods["cores"] = cores.into();
        }
        if let Some(template) = pod::template(role, &shared, &mut conf)? {
            pods["template"] = template;
        }
    }
    count_executors(&mut spec, &mut conf)?;
    let spark_conf = conf.into_spark_conf()?;
    if !spark_conf.is_empty() {
        spec["sparkConf"] = json!(spark_conf);
    }
    Ok(
        json!({"apiVersion": SparkJob::api_version(&()), "kind": SparkJob::kind(&()), "metadata": metadata, "spec": spec}),
    )
}

/// `Daily Revenue (EU)` gives `daily-revenue-eu-`.
fn name_prefix(name: &str) -> String {
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut prefix = if words.is_empty() { "spark".to_owned() } else { words.join("-").to_ascii_lowercase() };
    prefix.truncate(MAX_NAME_PREFIX);
    format!("{}-", prefix.trim_end_matches('-'))
}

fn image(conf: &mut Conf) -> Result<Option<String>> {
    let common = conf.take("spark.kubernetes.container.image");
    let own = |role| conf.take(&format!("spark.kubernetes.{role}.container.image")).or_else(|| common.clone());
    let mut images = BTreeSet::from([Role::Driver, Role::Executor].map(own));
    if images.len() > 1 {
        bail!("the driver and the executors must have one image; set only spark.kubernetes.container.image");
    }
    Ok(images.pop_first().flatten())
}

/// A SparkJob's `memory` is the whole container, so it includes whatever Spark was told to add to the heap.
fn memory(role: Role, common_factor: Option<f64>, conf: &mut Conf) -> Result<String> {
    let default = match role {
        Role::Driver => DriverSpec::default().memory,
        Role::Executor => ExecutorSpec::default().memory,
    };
    let factor = conf.parse(&format!("spark.{role}.memoryOverheadFactor"), units::factor)?.or(common_factor);
    let mut size = |name: &str| conf.parse(&format!("spark.{role}.{name}"), units::size(MIB));
    let heap = size("memory")?.unwrap_or(default.mebibytes() * MIB);
    let overhead = size("memoryOverhead")?.unwrap_or((heap as f64 * factor.unwrap_or(0.0)) as u64);
    let python = size("pyspark.memory")?.unwrap_or(0);
    Ok(format!("{}Mi", heap.saturating_add(overhead).saturating_add(python).div_ceil(MIB)))
}

fn count_executors(spec: &mut Value, conf: &mut Conf) -> Result<()> {
    let is_dynamic = conf.parse("spark.dynamicAllocation.enabled", units::boolean)?.unwrap_or(false);
    let mut instances = conf.parse("spark.executor.instances", units::count_or_zero)?;
    let mut count = |name: &str| conf.parse(&format!("spark.dynamicAllocation.{name}"), units::count_or_zero);
    let min = count("minExecutors")?.unwrap_or(0);
    let max = count("maxExecutors")?;
    let initial = count("initialExecutors")?;
    if is_dynamic {
        let start = instances.max(initial).unwrap_or(0).max(min);
        let max = max.unwrap_or(DEFAULT_MAX_EXECUTORS.max(start));
        spec["dynamicAllocation"] = json!({"minExecutors": min, "maxExecutors": max});
        instances = Some(start);
    }
    if let Some(instances) = instances {
        spec["executor"]["instances"] = instances.into();
    }
    Ok(())
}
