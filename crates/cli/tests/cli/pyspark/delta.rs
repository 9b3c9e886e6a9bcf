//! Delta tables, checked against deltalake and DuckDB by the programs in `tests/delta`.

use super::{PYTHON, Sandbox};

fn program(name: &str) -> String {
    format!("{}/tests/delta/{name}.py", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn run(name: &str, arguments: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.run(sandbox.firesteel(&["python", &program(name)]).args(arguments)).success();
}

#[test]
#[ignore = "needs pyspark"]
fn a_program_for_delta_spark_runs_unchanged() {
    run("python_api", &[]);
}

/// The seed also chooses the partition columns. Twenty steps have every kind of change.
#[test]
#[ignore = "needs pyspark"]
fn random_changes_are_read_alike_with_partitions_of_awkward_strings() {
    run("random_series", &["4", "20"]);
}

#[test]
#[ignore = "needs pyspark"]
fn random_changes_are_read_alike_with_partitions_of_timestamps() {
    run("random_series", &["3", "20"]);
}

#[test]
#[ignore = "needs pyspark"]
fn eight_writers_that_are_killed_at_random_lose_and_double_nothing() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&*PYTHON);
    sandbox.run(command.args([&program("killed_writers"), env!("CARGO_BIN_EXE_firesteel"), "8"])).success();
}
