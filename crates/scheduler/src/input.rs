//! What the scheduler can be told.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{BlockSizes, DatasetId, ExecutorId, Holder, JobId, JobSpec, NodeName, ShuffleId, TaskId, ZoneName};

/// Something that happened outside the scheduler. Inputs about things that it does not know, or knows to be over,
/// change nothing.
#[derive(Clone, Debug)]
pub enum Input {
    /// Run a job.
    Submit(JobSpec),
    /// Fail a job as cancelled.
    CancelJob(JobId),
    /// Cancel every job of a group.
    CancelGroup {
        /// The group.
        group: Arc<str>,
        /// Whether jobs submitted to it later are cancelled too.
        future_jobs: bool,
    },
    /// Fail every active job, for a cause that the scheduler cannot see.
    AbortAll(String),
    /// An executor is ready for tasks.
    ExecutorAdded {
        /// Its number.
        executor: ExecutorId,
        /// Its name in messages, such as `pod sales-exec-3` or `process 4711`.
        name: String,
        /// Where it runs.
        node: NodeName,
        /// How many task slots it has.
        cores: u32,
    },
    /// An executor is about to go. It gets no new tasks, but those that it has may finish, and it still serves blocks.
    ExecutorDecommissioning(ExecutorId),
    /// An executor's connection dropped. Its copies of outputs are gone, and its tasks are settled by `ExecutorLost`.
    ExecutorDisconnected(ExecutorId),
    /// An executor is gone for good.
    ExecutorLost(ExecutorId, Loss),
    /// The zone of a node, which need not have an executor.
    NodeZone(NodeName, Option<ZoneName>),
    /// A task began to run. Until then, nothing that befalls its executor counts against it.
    TaskRunning(TaskId),
    /// A task ended and its slot is free.
    TaskEnded(TaskId, Outcome),
    /// A map output has one more holder. This is ignored unless the attempt is still the registered output and the
    /// holder is connected.
    OutputCopied {
        /// The shuffle.
        shuffle: ShuffleId,
        /// The map partition.
        map: u32,
        /// The attempt whose bytes were copied.
        task: TaskId,
        /// Who has them now.
        to: Holder,
    },
    /// A task put a partition in its executor's cache.
    BlockCached(TaskId, DatasetId, u32),
    /// An executor dropped a partition from its cache.
    BlockEvicted(ExecutorId, DatasetId, u32),
    /// No later job will read a shuffle.
    ReleaseShuffle(ShuffleId),
    /// A dataset's cached partitions are being dropped.
    ReleaseDataset(DatasetId),
    /// Time has passed.
    Tick,
}

/// How a task ended, as its executor tells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// A `ShuffleMapTask` wrote its output, with this many bytes for each reducer.
    MapOutput(BlockSizes),
    /// A `ResultTask` gave a result of this many bytes.
    Result(u64),
    /// It could not read a map output.
    FetchFailed(FetchFailure),
    /// It failed, and another try may succeed.
    Failed(String),
    /// It failed, and so would any other try.
    Fatal(FatalError),
    /// It stopped because it was told to.
    Killed,
}

/// A task's failure that another try would only repeat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FatalError {
    /// What went wrong, for people.
    pub message: String,
    /// Whatever the task's front end wants the job's caller to get. The scheduler and the runtime never read it.
    pub detail: Bytes,
}

impl From<String> for FatalError {
    fn from(message: String) -> Self {
        Self { message, detail: Bytes::new() }
    }
}

impl From<&str> for FatalError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// A map output that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FetchFailure {
    /// The shuffle.
    pub shuffle: ShuffleId,
    /// The map partition.
    pub map: u32,
    /// The holder that was asked and the attempt whose output it should have had. `None` if no location was known.
    pub source: Option<(Holder, TaskId)>,
    /// What went wrong.
    pub message: String,
}

/// Why an executor is gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    /// Whether the job is to blame.
    pub kind: LossKind,
    /// Its fate, such as `OOMKilled at the 512Mi limit`.
    pub message: String,
    /// What to change, such as `raise spec.executor.memory, or use more partitions`.
    pub advice: Option<String>,
}

/// Whether a loss counts against the tasks that it interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossKind {
    /// It crashed, or passed its own memory or disk limit. This counts.
    Crashed,
    /// It was evicted, preempted or deleted, or fell silent. This does not.
    Disrupted,
    /// The driver removed it on purpose. This does not count either, nor as a loss without progress.
    Retired,
}
