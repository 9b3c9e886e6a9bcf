//! The repository's files and programs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use firesteel_api::names::Attempt;
use firesteel_api::pod::{DefaultImage, JobPods};
use firesteel_api::{PullPolicy, manifest};
use serde_json::{Value, json};

pub const RELEASE: &str = "crates/compat/release-0.1";

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(&path)).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// The files with an extension, at any depth, in order.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let found = paths.flat_map(|path| if path.is_dir() { files(path, extension) } else { vec![path] });
    let mut found: Vec<_> = found.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
    found.sort();
    found
}

/// One of the workspace's programs, to be run at the repository's root.
pub fn program(name: &str) -> Command {
    let path = Path::new(env!("CARGO_BIN_EXE_release-0-1")).with_file_name(name);
    assert!(path.exists(), "{name} is missing: run cargo build --workspace --bins --tests");
    let mut command = Command::new(path);
    command.current_dir(root());
    command
}

#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !log.contains("WARN"), "{command:?}: {log}");
    String::from_utf8(output.stdout).unwrap()
}

/// The driver pod that the operator makes for one of the release's manifests.
pub fn driver_pod(name: &str) -> Value {
    let job = manifest::parse(&read(format!("{RELEASE}/manifests/{name}.yaml"))).unwrap();
    let attempt = Attempt { namespace: "jobs".into(), job: name.into(), job_uid: "job-uid".into(), number: 1 };
    let image = DefaultImage { name: "default-image".into(), python: None, pull_policy: PullPolicy::Never };
    json!(JobPods::new(&job.spec, &attempt, &image).unwrap().driver)
}

pub fn launch_in(driver: &Value) -> &str {
    let mut variables = driver["spec"]["containers"][0]["env"].as_array().unwrap().iter();
    variables.find(|variable| variable["name"] == "FIRESTEEL_LAUNCH").unwrap()["value"].as_str().unwrap()
}

/// Each scalar or empty collection in a value, with its path.
pub fn leaves(path: &str, value: &Value) -> Vec<(String, Value)> {
    let inner: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| leaves(&format!("{path}.{name}"), field)).collect()
        }
        Value::Array(items) => (0..).zip(items).flat_map(|(at, item)| leaves(&format!("{path}[{at}]"), item)).collect(),
        _ => Vec::new(),
    };
    if inner.is_empty() { vec![(path.trim_start_matches('.').to_owned(), value.clone())] } else { inner }
}
