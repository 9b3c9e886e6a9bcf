//! `firesteel spark-submit`: runs a PySpark program.

mod cluster;
mod flags;
mod local;
mod properties;

use std::process::ExitCode;

use anyhow::Result;
pub use flags::Flags;

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let submission = flags.submission()?;
    match cluster::url_of(&submission) {
        Some(url) => cluster::run(&url, submission, flags.dry_run),
        None if flags.dry_run => anyhow::bail!("--dry-run prints a SparkJob, so it needs --master k8s://URL"),
        None => local::run(flags, submission),
    }
}
