//! Runs the program on this machine, or in this driver pod.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::flags::{Flags, Submission};

pub fn run(_: &Flags, _: Submission) -> Result<ExitCode> {
    bail!("Python programs cannot run here yet")
}
