//! What a script took, from the driver's events and the kernel's accounts of the two processes.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use firesteel_runtime::event::{Event, Listener, SchedulerEvent};
use firesteel_runtime::{Error, Result};
use firesteel_scheduler::EndReason;
use serde_json::{Value, json};

const JOIN_PATIENCE: Duration = Duration::from_secs(300);
/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy)]
struct Moment {
    time: Instant,
    driver_cpu: f64,
    stand_ins_cpu: f64,
}

#[derive(Default)]
struct Counts {
    asked: Option<Moment>,
    first_job_start: Option<Moment>,
    last_job_end: Option<Moment>,
    tasks: u64,
    list_bytes: u64,
    written_bytes: u64,
    located_bytes: u64,
}

#[derive(Clone)]
pub struct Usage {
    stand_ins_pid: Arc<AtomicU32>,
    executors: Arc<(Mutex<u32>, Condvar)>,
    counts: Arc<Mutex<Counts>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The user and system seconds of all of a process's threads, or NaN if they cannot be read.
fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let Some((_, after_name)) = stat.rsplit_once(") ") else { return f64::NAN };
    let ticks = after_name.split(' ').skip(11).take(2).map(|ticks| ticks.parse().unwrap_or(f64::NAN));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

fn span(from: Option<Moment>, to: Option<Moment>) -> Option<Value> {
    let (from, to) = from.zip(to)?;
    Some(json!({
        "seconds": (to.time - from.time).as_secs_f64(),
        "driver_cpu": to.driver_cpu - from.driver_cpu,
        "stand_ins_cpu": to.stand_ins_cpu - from.stand_ins_cpu,
    }))
}

impl Usage {
    pub fn new(stand_ins_pid: Arc<AtomicU32>) -> Self {
        Self { stand_ins_pid, executors: Arc::default(), counts: Arc::default() }
    }

    fn now(&self) -> Option<Moment> {
        Some(Moment {
            time: Instant::now(),
            driver_cpu: cpu_seconds(std::process::id()),
            stand_ins_cpu: cpu_seconds(self.stand_ins_pid.load(Relaxed)),
        })
    }

    pub fn wait_for_executors(&self, wanted: u32) -> Result<()> {
        let (joined, changed) = &*self.executors;
        let waited = changed.wait_timeout_while(lock(joined), JOIN_PATIENCE, |joined| *joined < wanted);
        match *waited.unwrap_or_else(PoisonError::into_inner).0 {
            joined if joined < wanted => Err(Error::msg(format!("only {joined} of {wanted} stand-ins joined"))),
            _ => Ok(()),
        }
    }

    pub fn reset(&self) {
        *lock(&self.counts) = Counts { asked: self.now(), ..Counts::default() };
    }

    /// Planning lasts until the first job is submitted, and placing from then until the last has ended.
    pub fn report(&self, stages: &[String]) -> Value {
        let counts = lock(&self.counts);
        json!({
            "stages": stages,
            "planning": span(counts.asked, counts.first_job_start),
            "placing": span(counts.first_job_start, counts.last_job_end),
            "tasks": counts.tasks,
            "list_bytes": counts.list_bytes,
            "written_bytes": counts.written_bytes,
            "located_bytes": counts.located_bytes,
        })
    }
}

impl Listener for Usage {
    fn on_event(&mut self, event: &Event) {
        let mut counts = lock(&self.counts);
        match event {
            Event::Scheduler(SchedulerEvent::ExecutorAdded { .. }) => {
                *lock(&self.executors.0) += 1;
                self.executors.1.notify_all();
            }
            // Unlike `JobStart`, this comes before the scheduler has launched the job's first tasks.
            Event::JobPlanned(..) if counts.first_job_start.is_none() => counts.first_job_start = self.now(),
            Event::Scheduler(SchedulerEvent::JobEnd(..)) => counts.last_job_end = self.now(),
            Event::Scheduler(SchedulerEvent::TaskEnd(_, EndReason::Success)) => counts.tasks += 1,
            Event::TaskMetrics(_, metrics, read) => {
                counts.list_bytes += metrics.input_bytes;
                counts.written_bytes += metrics.shuffle_write_bytes;
                counts.located_bytes += read.same_executor + read.same_node + read.same_zone + read.other_zone;
            }
            _ => {}
        }
    }
}
