//! The `firesteel` command.

mod run;
mod sql;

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
    /// Run a Spark SQL script, or with none start a prompt.
    Sql(sql::Arguments),
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    firesteel_runtime::serve_if_executor();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Sql(arguments) => sql::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
