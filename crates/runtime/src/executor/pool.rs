//! The threads that run tasks, one for each slot. They do nothing else, so a busy task never delays a heartbeat.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use bytes::Bytes;
use firesteel_scheduler::{FatalError, Outcome, TaskDescription, TaskKind};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::copies::{BackupQueue, start_backups};
use super::{Shared, Task, TaskError, TaskResult, unwinding};
use crate::protocol::{MapOutput, StageCode, TaskReport, ToDriver};
use crate::{BlobId, StageBody, TaskOutput};

/// A stage's operators call each other, so a long chain needs a deep stack. Only the pages that are used cost memory.
const STACK_BYTES: usize = 256 << 20;

/// A payload, opened by the first task that needs it.
pub struct Stage {
    code: StageCode,
    body: OnceLock<TaskResult<Box<dyn StageBody>>>,
}

impl Stage {
    pub fn new(code: StageCode) -> Self {
        Self { code, body: OnceLock::new() }
    }

    fn run(&self, task: &Task) -> TaskResult<TaskOutput> {
        let body = self.body.get_or_init(|| self.code.payload.entry.call(self.code.payload.bytes.clone()));
        body.as_ref().map_err(Clone::clone)?.run(task)
    }
}

pub struct Assignment {
    pub description: TaskDescription,
    pub stage: Arc<Stage>,
    /// What came with the task.
    pub blobs: Vec<(BlobId, Bytes)>,
    pub killed: CancellationToken,
}

/// The threads end when this is dropped and their tasks are over.
pub struct Pool(mpsc::Sender<Assignment>);

impl Pool {
    pub fn start(shared: &Arc<Shared>) -> Result<Self, String> {
        let backups = shared.backup_folder.clone().map(|folder| start_backups(shared, folder)).transpose()?;
        let (queue, assignments) = mpsc::channel::<Assignment>();
        let assignments = Arc::new(Mutex::new(assignments));
        for slot in 0..shared.settings.executor_cores {
            let shared = Arc::clone(shared);
            let assignments = Arc::clone(&assignments);
            let backups = backups.clone();
            let next = move || assignments.lock().recv().ok();
            std::thread::Builder::new()
                .name(format!("task-{slot}"))
                .stack_size(STACK_BYTES)
                .spawn(move || {
                    std::iter::from_fn(next).for_each(|assignment| run(&shared, backups.as_ref(), assignment))
                })
                .map_err(|error| format!("cannot start a thread for slot {slot}: {error}"))?;
        }
        Ok(Self(queue))
    }

    pub fn run(&self, assignment: Assignment) {
        // The threads catch every panic, so they outlive the queue.
        let _ = self.0.send(assignment);
    }
}

fn run(shared: &Arc<Shared>, backups: Option<&BackupQueue>, assignment: Assignment) {
    let Assignment { description, stage, blobs, killed } = assignment;
    shared.driver.send(ToDriver::Running(description.id));
    let started = Instant::now();
    let task = Task::new(description, stage.code.properties.clone(), blobs, Arc::clone(shared), killed);
    let mut sums = Vec::new();
    let output = task.as_current(|| {
        unwinding::catch(|| {
            let stage = stage;
            task.check_killed()?;
            let output = stage.run(&task)?;
            sums = task.sums().take().encode()?;
            Ok(output)
        })
    });
    let mut result = Bytes::new();
    let outcome = match output {
        Ok(TaskOutput::Map(sizes)) => Outcome::MapOutput(sizes.into()),
        Ok(TaskOutput::Result(bytes)) => {
            result = bytes;
            Outcome::Result(result.len() as u64)
        }
        Err(TaskError::Fetch(failure)) => Outcome::FetchFailed(failure),
        // Being killed makes its transfers fail.
        Err(TaskError::Failed(_)) if task.check_killed().is_err() => Outcome::Killed,
        Err(TaskError::Failed(message)) => Outcome::Failed(task.with_input(message)),
        Err(TaskError::Fatal(FatalError { message, detail })) => {
            Outcome::Fatal(FatalError { message: task.with_input(message), detail })
        }
        Err(TaskError::Killed) => Outcome::Killed,
    };
    let mut metrics = std::mem::take(&mut *task.metrics());
    metrics.run_time = started.elapsed();
    let written = match (&outcome, description.kind) {
        (Outcome::MapOutput(sizes), TaskKind::ShuffleMap(shuffle)) => {
            Some((MapOutput { shuffle, map: description.partition, task: description.id }, sizes.reducers() as u32))
        }
        _ => None,
    };
    shared.report_memory();
    shared.running.lock().remove(&description.id);
    shared.driver.send(ToDriver::Ended(Box::new(TaskReport(description.id, outcome, result, metrics, sums))));
    // After the report, since the driver accepts a copy only of an output that it knows.
    let _ = backups.zip(written).map(|(backups, written)| backups.send(written));
}
