//! The `firesteel` command.

mod connect;
mod history;
mod prompt;
mod python;
mod run;
mod spark_submit;
mod sql;
mod submit;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

/// Spark-style batch jobs on Kubernetes, without a JVM.
#[derive(Parser)]
#[command(name = "firesteel", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a SparkJob manifest on this machine, with executor processes and no cluster.
    Run(run::Arguments),
    /// Run a Spark SQL script, or with none start a prompt.
    Sql(sql::Arguments),
    /// Run a PySpark program, with spark-submit's flags.
    SparkSubmit(Box<spark_submit::Flags>),
    /// Run Python with Firesteel behind pyspark: a prompt, a script, or -m pytest.
    Python(python::Arguments),
    #[command(name = firesteel_python::DRIVER_COMMAND, hide = true)]
    PythonDriver(Box<spark_submit::Flags>),
    #[command(name = firesteel_python::JANITOR_COMMAND, hide = true)]
    PythonJanitor { workspace: PathBuf },
    /// Apply a SparkJob manifest to a cluster, show its driver's output, and end as the job ends.
    Submit(submit::Arguments),
    /// Serve Spark Connect, for PySpark and other clients.
    Connect(connect::Arguments),
    /// Serve the web UI over a folder of event logs.
    History(history::Arguments),
    /// Write a shell's completion script to standard output.
    Completions {
        /// The shell.
        shell: Shell,
    },
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    firesteel_runtime::serve_if_executor();
    let outcome = match Arguments::parse_from(command_line()).command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Sql(arguments) => sql::run(&arguments),
        Command::SparkSubmit(flags) => spark_submit::run(&flags),
        Command::Python(arguments) => python::run(arguments),
        Command::PythonDriver(flags) => python::serve_as_driver(&flags),
        Command::PythonJanitor { workspace } => firesteel_python::serve_as_janitor(&workspace),
        Command::Submit(arguments) => submit::run(&arguments),
        Command::Connect(arguments) => connect::run(&arguments),
        Command::History(arguments) => history::run(&arguments),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Through a link named `spark-submit`, this is `firesteel spark-submit`.
fn command_line() -> Vec<OsString> {
    let mut words: Vec<_> = std::env::args_os().collect();
    if words.first().is_some_and(|program| Path::new(program).ends_with("spark-submit")) {
        words.splice(..1, ["firesteel".into(), "spark-submit".into()]);
    }
    words
}

fn completions(shell: Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "firesteel", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// Reads the value of `--conf`.
fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.to_owned())).ok_or("it takes KEY=VALUE")
}
