//! Runs the program on this machine, or in this driver pod.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use firesteel_python::{Program, Script};

use super::flags::{App, Flags, Submission};

pub fn run(flags: &Flags, submission: Submission) -> Result<ExitCode> {
    let Submission { app, arguments, py_files, files, mut settings } = submission;
    if flags.verbose {
        // Their values may be secrets.
        eprintln!("settings: {}", settings.keys().cloned().collect::<Vec<_>>().join(", "));
    }
    let script = match app {
        App::Inline(text) => Script::Inline(text),
        App::File(path) => {
            if let Some(name) = Path::new(&path).file_name().filter(|_| !flags.from_manifest) {
                settings.entry("spark.app.name".into()).or_insert_with(|| name.to_string_lossy().into_owned());
            }
            Script::File(path)
        }
    };
    firesteel_python::run(&Program {
        script: Some(script),
        arguments: arguments.into_iter().map(Into::into).collect(),
        py_files,
        files,
        settings,
        merges_streams: !flags.from_manifest,
    })
}
