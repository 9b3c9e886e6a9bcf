//! The `firesteel` command.

mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
