//! Reading and writing real object stores on loopback, through a proxy that causes faults. `scripts/test` runs the tests
//! that need SeaweedFS and Azurite.

mod azure;
mod hierarchical;
mod http;
mod s3;
mod s3_catalog;
mod s3_delta;
mod s3_faults;
mod s3_pipeline;
mod s3_pyspark;
mod s3_requests;
mod s3_settings;

use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

/// The command, with no variable of the test's own that could lead it to another server.
fn firesteel(variables: &[(&str, &str)], script: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel"));
    command.env_clear().envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.args(["sql", "--format=csv", "--conf=spark.firesteel.showSummary=false", "-e", script]);
    command
}

/// The last line of what a script prints.
#[track_caller]
fn last_line(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().last().unwrap_or_default().to_owned()
}

#[track_caller]
fn answer(command: &mut Command) -> String {
    last_line(command.output().unwrap())
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains(words), "{error}");
}

/// Starts them all before it waits for any.
#[track_caller]
fn run_together(commands: impl Iterator<Item = Command>) {
    let running: Vec<_> = commands.map(|mut command| command.spawn().unwrap()).collect();
    running.into_iter().for_each(|job| drop(last_line(job.wait_with_output().unwrap())));
}

/// A process that does not outlive its test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The text between each `<tag>` and its end.
fn elements<'a>(xml: &'a str, tag: &str) -> Vec<&'a str> {
    xml.split(&format!("<{tag}>")).skip(1).map(|rest| rest.split('<').next().unwrap()).collect()
}

/// The number of rows and of distinct rows in the CSV files among `keys`, for a program that knows nothing of our log.
fn count_rows(keys: &[String], read: impl Fn(&str) -> String) -> String {
    let data = keys.iter().filter(|key| key.ends_with(".csv"));
    let mut rows: Vec<_> = data.flat_map(|key| read(key).lines().map(str::to_owned).collect::<Vec<_>>()).collect();
    let all = rows.len();
    rows.sort();
    rows.dedup();
    format!("{all},{}", rows.len())
}

fn table(location: &str) -> String {
    format!("CREATE TABLE t (id BIGINT, k BIGINT) USING csv PARTITIONED BY (k) LOCATION '{location}';")
}

const FILL: &str = "INSERT INTO t SELECT id, id % 2 FROM range(0, 100, 1, 2);";
const DELETE_ONE: &str = "INSERT OVERWRITE t SELECT * FROM t WHERE id <> 7;";
const COUNT: &str = "SELECT count(*), count(DISTINCT id) FROM t;";
