//! What a front end hands to the runtime, and what it gets back.

use std::sync::{Arc, mpsc};

use bytes::Bytes;
use firesteel_scheduler::{Dataset, JobError, JobOutput, Target, TaskKind};
use serde::{Deserialize, Serialize};

use crate::event::Plan;
use crate::shipping::Entry;
use crate::{Error, Result, Task, TaskResult};

/// A job to run.
pub struct Job {
    /// The action and its source line.
    pub name: Arc<str>,
    /// Every dataset that the target depends on, parents before children.
    pub lineage: Vec<Arc<Dataset>>,
    /// What to compute.
    pub target: Target,
    /// A label by which several jobs can be cancelled together.
    pub group: Option<Arc<str>>,
    /// Whether it only looks at data that a later job computes again, so that its result tasks' accumulators are ignored.
    pub is_probe: bool,
    /// The statement that it is a part of, if any.
    pub plan: Option<Plan>,
    /// The code of its stages. The driver keeps this, and so whatever it holds, until the job ends.
    pub code: Box<dyn JobCode>,
}

/// Makes payloads when they are needed, so that a skipped stage costs nothing.
pub trait JobCode: Send {
    /// The payload for the job's result stage, or for a shuffle. `None` if that shuffle is not in this job.
    fn payload(&self, kind: TaskKind) -> Option<Result<Payload>>;
}

/// What all tasks of a stage share. It is sent to each executor once, and opened there once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Payload {
    /// Opens `bytes`.
    pub entry: Entry<Bytes, TaskResult<Box<dyn StageBody>>>,
    /// The front end's description of the stage.
    pub bytes: Bytes,
}

/// An opened payload.
pub trait StageBody: Send + Sync {
    /// Computes the task's partition.
    fn run(&self, task: &Task) -> TaskResult<TaskOutput>;
}

/// What a task produced.
pub enum TaskOutput {
    /// A map output, with this many bytes for each reducer.
    Map(Vec<u64>),
    /// A result for the driver.
    Result(Bytes),
}

/// Bytes that the driver holds, and that tasks ask for when they need them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlobId(pub(crate) u64);

pub(crate) enum JobUpdate {
    Result(u32, Bytes),
    Retract,
    Finished(std::result::Result<JobOutput, JobError>),
}

/// A submitted job.
pub struct JobHandle {
    pub(crate) updates: mpsc::Receiver<JobUpdate>,
}

impl JobHandle {
    /// Waits for the job to end, and gives its results in the order of its partitions.
    pub fn wait(self) -> Result<Vec<Bytes>> {
        self.end().map(|(results, _)| results)
    }

    /// Waits for a map stage to end, and gives the stored bytes for each reducer.
    pub fn wait_for_sizes(self) -> Result<Vec<u64>> {
        self.end().map(|(_, output)| if let JobOutput::MapSizes(sizes) = output { sizes } else { Vec::new() })
    }

    fn end(self) -> Result<(Vec<Bytes>, JobOutput)> {
        let mut results = Vec::new();
        for update in self.updates {
            match update {
                JobUpdate::Result(slot, bytes) => results.push((slot, bytes)),
                JobUpdate::Retract => results.clear(),
                JobUpdate::Finished(Err(error)) => return Err(Error::of_job(&error)),
                JobUpdate::Finished(Ok(output)) => {
                    results.sort_unstable_by_key(|&(slot, _)| slot);
                    return Ok((results.into_iter().map(|(_, bytes)| bytes).collect(), output));
                }
            }
        }
        Err(Error::msg("job failed: the driver has stopped"))
    }
}
