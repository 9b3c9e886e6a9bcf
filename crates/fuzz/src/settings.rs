//! Settings, as lines of KEY=VALUE, and the manifests that carry them.

use firesteel_api::names::Attempt;
use firesteel_api::pod::{DefaultImage, JobPods};
use firesteel_api::{PullPolicy, manifest};
use firesteel_runtime::Settings;

use crate::{Target, files};

pub const SETTINGS: Target = Target { name: "settings", seeds: setting_seeds, run: read_settings };
pub const MANIFEST: Target = Target { name: "manifest", seeds: || files("examples", ".yaml"), run: read_manifest };

/// Each key of the reference page, in the company that makes all of them count.
fn setting_seeds() -> Vec<Vec<u8>> {
    let page = String::from_utf8(files("docs", "/settings.md").remove(0)).unwrap();
    let seed = |row: &str| {
        let mut cells = row.split('|').map(|cell| cell.trim_matches([' ', '`']));
        let (key, default) = (cells.next()?, cells.next().filter(|default| !default.is_empty()).unwrap_or("1"));
        let company = "spark.master=local-cluster[2,1,512]\nspark.dynamicAllocation.enabled=true";
        Some(format!("{company}\nspark.{key}={default}").into_bytes())
    };
    let locations = br#"spark.firesteel.dataLocations=[{"prefix":"/a","nodes":["n"]},{"prefix":"s3://b","zone":"z"}]"#;
    page.lines().filter_map(|row| seed(row.strip_prefix("| `spark.")?)).chain([locations.to_vec()]).collect()
}

fn read_settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let given = || text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.into(), value.into()));
    let read = |in_cluster| {
        Settings::new(given().collect(), in_cluster)
            .and_then(|settings| settings.with_front_end(firesteel_sql::SETTINGS))
            .map(|settings| settings.warnings())
            .is_ok()
    };
    read(false) & read(true)
}

fn read_manifest(input: &[u8]) -> bool {
    let Ok(job) = manifest::parse(&String::from_utf8_lossy(input)) else { return false };
    let name = job.metadata.name.unwrap_or_default();
    let attempt = Attempt { namespace: "default".into(), job: name, job_uid: "uid".into(), number: 1 };
    let image = DefaultImage { name: "image".into(), python: Some("python".into()), pull_policy: PullPolicy::Never };
    JobPods::new(&job.spec, &attempt, &image).is_ok() & Settings::new(job.spec.settings(), true).is_ok()
}
