//! Drivers for tests, and a folder through which tasks in other processes tell a test what they did.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use firesteel::{Builder, Result, SparkContext};
use serde::{Deserialize, Serialize};

pub fn threads() -> Builder {
    Builder::new().master("local[2]").conf("spark.log.level", "OFF")
}

pub fn processes() -> Builder {
    threads().master("local-cluster[2,1,256]")
}

/// Processes that are given up on after a short silence.
pub fn quick_to_give_up() -> Builder {
    processes().conf("spark.network.timeout", "4s").conf("spark.executor.heartbeatInterval", "100ms")
}

/// Threads with about 60 KiB for records, so that everything spills.
pub fn cramped() -> Builder {
    threads()
        .conf("spark.driver.memory", "33m")
        .conf("spark.memory.fraction", 0.06)
        .conf("spark.driver.maxResultSize", 0)
}

/// Runs a check on threads, on processes, and with almost no memory.
pub fn everywhere(check: impl Fn(&SparkContext) -> Result<()>) {
    for builder in [threads(), processes(), cramped()] {
        builder.run(&check).unwrap();
    }
}

pub fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

#[track_caller]
pub fn assert_contains(text: impl ToString, pieces: &[&str]) {
    let text = text.to_string();
    for piece in pieces {
        assert!(text.contains(piece), "{piece:?} is not in: {text}");
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn wait_for_exit(pid: u64) {
    wait_until("the executor has ended", || !std::path::Path::new(&format!("/proc/{pid}")).exists());
}

/// Sends a signal to an executor that the test's own driver started.
pub fn signal(name: &str, pid: u64) {
    assert!(
        std::process::Command::new("sh").args(["-c", &format!("kill -s {name} {pid}")]).status().unwrap().success()
    );
}

/// Lists of numbers that any process can add to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Board(PathBuf);

impl Board {
    pub fn new(folder: &tempfile::TempDir) -> Self {
        Self(folder.path().to_owned())
    }

    pub fn post(&self, list: &str, number: u64) {
        let mut file = std::fs::File::options().create(true).append(true).open(self.0.join(list)).unwrap();
        file.write_all(format!("{number}\n").as_bytes()).unwrap();
    }

    pub fn read(&self, list: &str) -> Vec<u64> {
        std::fs::read_to_string(self.0.join(list)).unwrap_or_default().lines().map(|n| n.parse().unwrap()).collect()
    }

    pub fn wait_for(&self, list: &str, count: usize) -> Vec<u64> {
        wait_until(&format!("{list} has {count} entries"), || self.read(list).len() >= count);
        self.read(list)
    }

    /// True for exactly one caller.
    pub fn first(&self, name: &str) -> bool {
        std::fs::File::create_new(self.0.join(name)).is_ok()
    }
}
