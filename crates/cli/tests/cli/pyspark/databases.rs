//! Tables in PostgreSQL and MariaDB.

use std::collections::BTreeSet;
use std::process::Command;

use firesteel_tables::database::DatabaseOptions;

use super::{PYTHON, ROOT};

/// Runs the tests in `crates/python/tests/databases`, which start both servers, and real Spark with their JDBC drivers.
#[test]
#[ignore = "needs pyspark, Java, PostgreSQL and MariaDB"]
fn real_servers_are_read_and_written_as_spark_does() {
    let folder = tempfile::tempdir().unwrap();
    let mut pytest = Command::new("timeout");
    pytest.args(["900", PYTHON.as_str(), "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", "--basetemp"]);
    pytest.arg(folder.path().join("tests")).arg(format!("{ROOT}/crates/python/tests/databases"));
    pytest.env("PYTHONPATH", format!("{ROOT}/crates/python/tests"));
    pytest.env("FIRESTEEL", env!("CARGO_BIN_EXE_firesteel")).env("PYTHONDONTWRITEBYTECODE", "1");

    let output = pytest.env("TMPDIR", folder.path()).output().unwrap();

    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{}\n{out}{err}", output.status);
}

#[test]
fn the_manual_lists_every_option_and_no_other() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/databases.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("Options")).unwrap();
    let first_cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());

    let listed: BTreeSet<_> = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();

    assert_eq!(listed, DatabaseOptions::names().into_iter().collect());
}
