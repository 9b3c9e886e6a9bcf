//! `firesteel run`: becomes the manifest's driver, with the manifest's settings and local processes as executors.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use firesteel_api::protocol::{PYTHON_ENV, RUN_ID_SETTING};
use firesteel_runtime::CONF_ENV;

#[derive(clap::Args)]
pub struct Arguments {
    /// The manifest. Its command is looked for beside `firesteel`, and then on PATH.
    #[arg(value_name = "JOB.yaml")]
    manifest: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let path = arguments.manifest.display();
    let text = std::fs::read_to_string(&arguments.manifest).with_context(|| format!("cannot read {path}"))?;
    let job = firesteel_api::manifest::parse(&text).with_context(|| format!("{path} is not a valid SparkJob"))?;
    let ignored = job.spec.cluster_only_fields();
    if !ignored.is_empty() {
        eprintln!("note: ignoring what applies only on a cluster: {}", ignored.join(", "));
    }
    let mut settings = job.spec.settings();
    if settings.remove(RUN_ID_SETTING).is_some() {
        eprintln!("note: ignoring {RUN_ID_SETTING}, since each run of a manifest is a new one");
    }
    settings.insert("spark.master".into(), "local-cluster".into());
    if let Some(name) = job.metadata.name {
        settings.entry("spark.app.name".into()).or_insert(name);
    }

    let command = job.spec.program();
    let (program, leading) = command.split_first().context("spec.command is empty")?;
    let mut driver = Command::new(locate(program));
    // A script that was inherited from another job would run in place of this one's file.
    driver.env_remove(PYTHON_ENV).envs(job.spec.script());
    let error = driver.args(leading).args(&job.spec.arguments).env(CONF_ENV, serde_json::to_string(&settings)?).exec();
    Err(error).with_context(|| format!("cannot start {program}, which is looked for beside firesteel and on PATH"))
}

fn locate(program: &str) -> PathBuf {
    let beside = std::env::current_exe().ok().filter(|_| !program.contains('/')).map(|own| own.with_file_name(program));
    beside.filter(|path| path.is_file()).unwrap_or_else(|| program.into())
}
