//! Waits for a condition, up to a deadline.

use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(120);

/// Most probes start a `kubectl`, on the same few cores as the cluster.
const INTERVAL: Duration = Duration::from_millis(300);

/// Returns the first thing that `probe` finds. Fails the test, naming `what`, if it finds nothing in time.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match try_wait_for(what, probe) {
        Ok(found) => found,
        Err(failure) => panic!("{failure}"),
    }
}

/// Like [`wait_for`], for where a panic would abort the process.
pub fn try_wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> Result<T, String> {
    let deadline = Instant::now() + DEADLINE;
    loop {
        if let Some(found) = probe() {
            return Ok(found);
        }
        if Instant::now() >= deadline {
            return Err(format!("waited {DEADLINE:?} in vain for {what}"));
        }
        thread::sleep(INTERVAL);
    }
}
