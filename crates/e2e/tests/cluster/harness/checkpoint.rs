//! The test's side of the folder that it shares with a job's pods. `src/checkpoint.rs` describes the files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

/// Where tasks report that they have started, and wait until the test lets them go on.
pub struct Checkpoint {
    folder: TempDir,
}

/// One attempt at a partition, as the task itself saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub stage: u64,
    pub partition: u64,
    pub executor: u64,
    pub node: String,
    pub locality: String,
    /// Since the Unix epoch.
    pub started: Duration,
}

impl Checkpoint {
    /// A checkpoint with every gate closed.
    pub fn closed() -> Self {
        // Not $TMPDIR, which may be under a folder that each node has to itself.
        let folder = TempDir::with_prefix_in("firesteel-e2e-", "/tmp").unwrap();
        for path in [folder.path(), &folder.path().join("attempts"), &folder.path().join("gates")] {
            fs::create_dir_all(path).unwrap();
            // Pods run as another user.
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        Self { folder }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Lets all attempts at these partitions of the first stage go on, now and later.
    pub fn open(&self, partitions: impl IntoIterator<Item = u64>) {
        self.open_in(0, partitions);
    }

    pub fn open_in(&self, stage: u64, partitions: impl IntoIterator<Item = u64>) {
        for partition in partitions {
            fs::write(self.gate(stage, partition), "").unwrap();
        }
    }

    pub fn close_in(&self, stage: u64, partitions: impl IntoIterator<Item = u64>) {
        for partition in partitions {
            fs::remove_file(self.gate(stage, partition)).unwrap();
        }
    }

    pub fn open_for_driver(&self) {
        fs::write(self.path().join("gates/driver"), "").unwrap();
    }

    /// Has the task that is held on `executor` pass its pod's `memory` or `disk` limit.
    pub fn exceed(&self, executor: u64, limit: &str) {
        let draft = self.path().join("exceed.draft");
        fs::write(&draft, limit).unwrap();
        fs::rename(draft, self.path().join(format!("exceed-{executor}"))).unwrap();
    }

    /// The attempts whose gate is closed.
    pub fn held(&self) -> Vec<Attempt> {
        self.attempts().into_iter().filter(|attempt| !self.gate(attempt.stage, attempt.partition).exists()).collect()
    }

    fn gate(&self, stage: u64, partition: u64) -> PathBuf {
        self.path().join(format!("gates/{stage}-{partition}"))
    }

    /// The attempts that have started so far, earliest first.
    pub fn attempts(&self) -> Vec<Attempt> {
        let mut attempts: Vec<Attempt> = fs::read_dir(self.path().join("attempts"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
            .map(|path| Attempt::from_json(&read_json(&path)).expect("an attempt's record should be whole"))
            .collect();
        attempts.sort_by_key(|attempt| attempt.started);
        attempts
    }

    /// The attempts so far, if at least `count` have started.
    pub fn at_least(&self, count: usize) -> Option<Vec<Attempt>> {
        Some(self.attempts()).filter(|attempts| attempts.len() >= count)
    }

    /// What the driver found, once it has ended.
    pub fn report(&self) -> Value {
        read_json(&self.path().join("report.json"))
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- task attempts");
            for attempt in self.attempts() {
                eprintln!("{attempt:?}");
            }
        }
    }
}

impl Attempt {
    fn from_json(record: &Value) -> Option<Self> {
        Some(Self {
            stage: record["stage"].as_u64()?,
            partition: record["partition"].as_u64()?,
            executor: record["executor"].as_u64()?,
            node: record["node"].as_str()?.to_owned(),
            locality: record["locality"].as_str()?.to_owned(),
            started: Duration::from_micros(record["started"].as_u64()?),
        })
    }
}

fn read_json(path: &Path) -> Value {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    serde_json::from_slice(&bytes).unwrap_or_else(|error| panic!("{} is not JSON: {error}", path.display()))
}
