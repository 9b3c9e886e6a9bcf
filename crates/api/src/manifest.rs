//! Reads a `SparkJob` from YAML with no cluster at hand. This is the only module that knows the YAML library.

use kube::Resource;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::names::MAX_NAME_LENGTH;
use crate::schema_check::{check, unknown_field};
use crate::{InvalidSpec, SparkJob, SparkJobSpec, crd};

const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const METADATA_FIELDS: [&str; 15] = [
    "name",
    "generateName",
    "namespace",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Why a text holds no job that can run.
#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    /// The manifest is not YAML.
    #[error("not valid YAML: {0}")]
    Syntax(String),
    /// No document is a `SparkJob`. These are the kinds that it has.
    #[error("no document has `kind: SparkJob`{}", found(.0))]
    NoJob(Vec<String>),
    /// More than one document is a `SparkJob`.
    #[error("there are {0} SparkJobs; put each in a file of its own")]
    SeveralJobs(usize),
    /// The API server or the operator would refuse the job.
    #[error(transparent)]
    Invalid(#[from] InvalidSpec),
}

fn found(kinds: &[String]) -> String {
    if kinds.is_empty() { String::new() } else { format!(" (found {})", kinds.join(", ")) }
}

/// Picks the one `SparkJob` out of `text`, with the defaults and the checks that it would get in a cluster. Only an
/// API server can check the pod fields in a template.
pub fn parse(text: &str) -> Result<SparkJob, ManifestError> {
    let mut jobs = Vec::new();
    let mut other_kinds = Vec::new();
    for fields in documents(text)? {
        match fields.get("kind").and_then(Value::as_str) {
            Some(kind) if kind == SparkJob::kind(&()) => jobs.push(fields),
            kind => other_kinds.extend(kind.map(str::to_owned)),
        }
    }
    match <[_; 1]>::try_from(jobs) {
        Ok([job]) => Ok(read_job(job)?),
        Err(jobs) if jobs.is_empty() => Err(ManifestError::NoJob(other_kinds)),
        Err(jobs) => Err(ManifestError::SeveralJobs(jobs.len())),
    }
}

/// Every object in `text`, as it was written.
pub fn documents(text: &str) -> Result<Vec<Map<String, Value>>, ManifestError> {
    let mut objects = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text.strip_prefix('\u{feff}').unwrap_or(text)) {
        if let Value::Object(fields) = to_json(document).map_err(ManifestError::Syntax)? {
            objects.push(fields);
        }
    }
    Ok(objects)
}

/// Writes a value as YAML.
pub fn to_yaml(value: &Value) -> Result<String, ManifestError> {
    serde_yaml::to_string(value).map_err(|error| ManifestError::Syntax(error.to_string()))
}

fn to_json(document: serde_yaml::Deserializer<'_>) -> Result<Value, String> {
    let mut yaml = serde_yaml::Value::deserialize(document).map_err(|error| error.to_string())?;
    yaml.apply_merge().map_err(|error| error.to_string())?;
    serde_json::to_value(yaml).map_err(|error| error.to_string())
}

fn read_job(mut fields: Map<String, Value>) -> Result<SparkJob, InvalidSpec> {
    only_known("", &fields, &TOP_FIELDS)?;
    let version = SparkJob::api_version(&());
    if fields.get("apiVersion").and_then(Value::as_str) != Some(&version) {
        return Err(InvalidSpec::new("apiVersion", format!("must be {version}")));
    }
    let mut section = |name| fields.remove(name).filter(|v| !v.is_null()).unwrap_or_else(|| Map::new().into());
    let metadata = section("metadata");
    let mut spec = section("spec");

    if let Value::Object(metadata) = &metadata {
        only_known("metadata.", metadata, &METADATA_FIELDS)?;
    }
    let metadata: kube::core::ObjectMeta = InvalidSpec::read("metadata", &metadata)?;
    match (&metadata.name, &metadata.generate_name) {
        (Some(name), _) => check_name("metadata.name", name)?,
        (None, Some(prefix)) => {
            let kept = &prefix[..prefix.floor_char_boundary(MAX_NAME_LENGTH - 5)];
            check_name("metadata.generateName", &format!("{kept}xxxxx"))?;
        }
        (None, None) => return Err(InvalidSpec::new("metadata.name", "is required")),
    }

    check("spec", &mut spec, &crd::spec_schema())?;
    Ok(SparkJob { metadata, spec: SparkJobSpec::from_stored(&spec)?, status: None })
}

fn only_known(prefix: &str, fields: &Map<String, Value>, known: &[&str]) -> Result<(), InvalidSpec> {
    match fields.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(unknown_field(&format!("{prefix}{name}"), name, known.iter().copied())),
        None => Ok(()),
    }
}

fn check_name(field: &str, name: &str) -> Result<(), InvalidSpec> {
    let is_label = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
    };
    if !name.split('.').all(is_label) {
        let rule = "must be lower-case letters, digits, '-' and '.', with a letter or digit at each end";
        return Err(InvalidSpec::new(field, rule));
    }
    if name.len() > MAX_NAME_LENGTH {
        return Err(InvalidSpec::new(field, format!("must be at most {MAX_NAME_LENGTH} characters")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: firesteel.dev/v1\nkind: SparkJob\nmetadata: {name: pi}\n";

    fn job(spec: &str) -> String {
        format!("{HEAD}spec: {spec}\n")
    }

    fn problem(text: &str) -> String {
        parse(text).unwrap_err().to_string()
    }

    #[test]
    fn defaults_are_applied() {
        let spec = parse(&job("{command: [app], arguments: null, executor: {cores: 4}}")).unwrap().spec;

        assert_eq!((spec.executor.instances, spec.executor.cores), (2, 4));
        assert_eq!((spec.driver.cores, spec.driver.memory.to_string().as_str()), (1, "1Gi"));
    }

    #[test]
    fn the_job_is_found_in_an_untidy_file() {
        let text = format!("\u{feff}---\n# a comment\n---\nkind: ConfigMap\n---\n{}---\n", job("{command: [app]}"));

        assert_eq!(parse(&text.replace('\n', "\r\n")).unwrap().spec.command, ["app"]);
    }

    #[test]
    fn anchors_and_merge_keys_work() {
        let text = job("{command: [app], driver: &size {memory: 2Gi}, executor: {<<: *size, cores: 2}}");

        assert_eq!(parse(&text).unwrap().spec.executor.memory.to_string(), "2Gi");
    }

    #[test]
    fn there_must_be_exactly_one_job() {
        assert_eq!(problem(""), "no document has `kind: SparkJob`");
        assert_eq!(problem("kind: SparkApplication"), "no document has `kind: SparkJob` (found SparkApplication)");
        assert!(problem(&format!("{HEAD}---\n{HEAD}")).starts_with("there are 2 SparkJobs"));
    }

    #[test]
    fn broken_yaml_gives_its_line() {
        assert!(problem(&job("{command: [app}")).contains("line 4"));
        assert!(problem(&job("{command: [a], command: [b]}")).contains("duplicate"));
    }

    #[test]
    fn each_mistake_is_named() {
        for (spec, expected) in [
            ("", "spec: give exactly one of python, sql and command"),
            ("{sql: SELECT 1, command: [app]}", "spec: give exactly one of python, sql and command"),
            ("{sql: SELECT 1, arguments: [a]}", "spec: give exactly one of python, sql and command"),
            ("{python: {file: a.py}, sql: SELECT 1}", "spec: give exactly one of python, sql and command"),
            ("{python: {file: a.py}, command: [app]}", "spec: give exactly one of python, sql and command"),
            ("{python: print(1)}", "spec.python: must be a mapping"),
            ("{python: {}}", "spec.python: give either script or file"),
            ("{python: {script: pass, file: a.py}}", "spec.python: give either script or file"),
            ("{python: {script: ''}}", "spec.python.script: must not be empty"),
            (r#"{python: {script: "a\0"}}"#, "spec.python.script: must be at most 130048 bytes, none of them zero"),
            ("{python: {file: --help}}", "spec.python.file: would be read as a flag"),
            ("{python: {file: a.py, pyfiles: [b]}}", "spec.python.pyfiles: unknown field; did you mean pyFiles?"),
            ("{python: {file: a.py, files: [b, 'c,d']}}", "spec.python.files[1]: must be one path or URL"),
            ("{sql: ''}", "spec.sql: must not be empty"),
            ("{command: []}", "spec.command: must not be empty"),
            ("{command: ['']}", "spec.command: must name a program"),
            ("{command: app}", "spec.command: must be a list, not \"app\""),
            ("{comand: [app]}", "spec.comand: unknown field; did you mean command?"),
            (
                "{command: [a], executor: {instance: 2}}",
                "spec.executor.instance: unknown field; did you mean instances?",
            ),
            (
                "{command: [a], driver: {gpu: 1}}",
                "spec.driver.gpu: unknown field; the fields here are cores, memory, t",
            ),
            ("{command: [a], arguments: [pi, 100]}", "spec.arguments[1]: must be a string: put 100 in quotes"),
            ("{command: [a], executor: {cores: 0}}", "spec.executor.cores: must be at least 1, not 0"),
            ("{command: [a], executor: {cores: 0.5}}", "spec.executor.cores: must be a whole number, not 0.5"),
            ("{command: [a], executor: {instances: 3000000000}}", "spec.executor.instances: must be at most"),
            ("{command: [a], imagePullPolicy: always}", "spec.imagePullPolicy: must be one of Always, IfNotPresent"),
            ("{command: [a], sparkConf: {spark.master: local}}", "spec.sparkConf[spark.master]: remove it"),
        ] {
            let problem = problem(&job(spec));
            assert!(problem.starts_with(expected), "{spec} gave {problem}");
        }
    }

    #[test]
    fn jvm_memory_points_to_the_kubernetes_unit() {
        let problem = problem(&job("{command: [a], executor: {memory: 512m}}"));

        assert!(problem.starts_with("spec.executor.memory: ") && problem.contains("write 512Mi"), "{problem}");
    }

    #[test]
    fn the_envelope_is_checked() {
        let text = job("{command: [app]}");
        let named = |name: &str| text.replace("name: pi", name);

        assert_eq!(problem(&text.replace("/v1", "/v2")), "apiVersion: must be firesteel.dev/v1");
        assert_eq!(problem(&text.replace("spec:", "specs:")), "specs: unknown field; did you mean spec?");
        assert_eq!(problem(&named("")), "metadata.name: is required");
        assert_eq!(problem(&named("nmae: pi")), "metadata.nmae: unknown field; did you mean name?");
        assert!(problem(&named("name: Word_Count")).contains("lower-case"));
        assert!(problem(&named(&format!("name: {}", "a".repeat(64)))).contains("at most 63"));
        assert!(parse(&named(&format!("name: {}", "a".repeat(63)))).is_ok());
        assert!(parse(&named("generateName: pi-")).is_ok());
    }
}
