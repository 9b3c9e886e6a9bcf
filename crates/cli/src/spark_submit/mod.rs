//! `firesteel spark-submit`: runs a PySpark program.

mod flags;
mod local;
mod properties;

use std::process::ExitCode;

use anyhow::Result;
pub use flags::Flags;

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let submission = flags.submission()?;
    local::run(flags, submission)
}
