//! What the scheduler asks for, and what it reports.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    DatasetId, ExecutorId, FatalError, FetchFailure, JobId, Loss, NodeName, ShuffleId, StageId, TaskId, ZoneName,
};

/// Something that the caller must do, in the order given.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Send a task to its executor.
    Launch(TaskDescription),
    /// Tell an executor to stop a task. Its slot stays taken until the task ends.
    Kill(ExecutorId, TaskId),
    /// Hand a task's result to a job. This follows directly on that task's `TaskEnded`.
    Deliver {
        /// The job.
        job: JobId,
        /// The place of the task's partition in the job's list.
        slot: u32,
        /// The task.
        task: TaskId,
    },
    /// Discard what a revocable job has been given so far. Every slot will be delivered anew.
    Retract(JobId),
    /// Tell every executor to drop a dataset's cached partitions, which came from input that has been rolled back.
    DropCache(DatasetId),
    /// An idle executor has been marked as decommissioning. Move its [sole outputs](crate::Scheduler::sole_outputs) to
    /// a peer, stop it, and report it lost as [`Retired`](crate::LossKind::Retired).
    Retire(ExecutorId),
    /// A job is over. Every submitted job gets exactly one of these.
    Finish(JobId, Result<JobOutput, JobError>),
}

/// What a job that succeeded has to say, beyond what was delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobOutput {
    /// Every slot has been delivered.
    Delivered,
    /// A map-stage job's bytes for each reduce partition.
    MapSizes(Vec<u64>),
}

/// Why a job did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// It was refused at submission.
    #[error("job refused: {0}")]
    Invalid(String),
    /// It was cancelled.
    #[error("job cancelled: {0}")]
    Cancelled(String),
    /// It failed.
    #[error("job failed: {0}")]
    Failed(String),
    /// One of its tasks failed, and so would any other try.
    #[error("job failed: {reason}")]
    Fatal {
        /// The task's message, after its stage, partition and executor.
        reason: String,
        /// The failure as the task reported it.
        cause: FatalError,
    },
}

/// One attempt at one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskDescription {
    /// Its number.
    pub id: TaskId,
    /// What it computes. The caller keeps the code for each kind.
    pub kind: TaskKind,
    /// Its stage.
    pub stage: StageId,
    /// Which attempt at the stage it belongs to, from 0.
    pub stage_attempt: u32,
    /// The partition of the stage's dataset.
    pub partition: u32,
    /// Which try at the partition it is within the stage attempt, from 0.
    pub attempt: u32,
    /// Where it runs.
    pub executor: ExecutorId,
    /// How near that is to its data.
    pub locality: Locality,
    /// Whether it is a second copy of a slow task.
    pub speculative: bool,
}

/// What a task computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// A `ShuffleMapTask` of a shuffle.
    ShuffleMap(ShuffleId),
    /// A `ResultTask` of a job.
    Result(JobId),
}

/// The rungs of the locality ladder, nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Locality {
    /// On a preferred executor. A task with no preference is reported at this level too.
    ProcessLocal,
    /// On a preferred node.
    NodeLocal,
    /// The rung at which tasks with no preference are launched.
    NoPref,
    /// In a preferred zone.
    RackLocal,
    /// Anywhere.
    Any,
}

impl fmt::Display for Locality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ProcessLocal => "PROCESS_LOCAL",
            Self::NodeLocal => "NODE_LOCAL",
            Self::NoPref => "NO_PREF",
            Self::RackLocal => "RACK_LOCAL",
            Self::Any => "ANY",
        })
    }
}

/// Something that happened, for listeners. Nothing has to be done about it.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A job was accepted.
    JobStart {
        /// The job.
        job: JobId,
        /// Its action and source line.
        name: Arc<str>,
        /// All of its stages, parents first. One that is never submitted was skipped.
        stages: Vec<StageInfo>,
    },
    /// A job that had started is over.
    JobEnd(JobId, Result<(), JobError>),
    /// A stage attempt was handed to the task scheduler.
    StageSubmitted(StageInfo),
    /// A stage attempt ended, with the reason if it failed.
    StageCompleted(StageInfo, Option<String>),
    /// A task was launched.
    TaskStart(TaskDescription),
    /// A task ended. If its executor said so, this follows directly on its `TaskEnded`.
    TaskEnd(TaskDescription, EndReason),
    /// An executor joined.
    ExecutorAdded {
        /// The executor.
        executor: ExecutorId,
        /// Its name in messages.
        name: String,
        /// Its node.
        node: NodeName,
        /// Its zone, if that is known by now.
        zone: Option<ZoneName>,
        /// Its task slots.
        cores: u32,
    },
    /// An executor that had joined is gone.
    ExecutorRemoved(ExecutorId, Loss),
}

/// A stage, or one attempt at it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StageInfo {
    /// The stage.
    pub id: StageId,
    /// The attempt, from 0.
    pub attempt: u32,
    /// What its tasks compute.
    pub kind: TaskKind,
    /// Its operator and source line.
    pub name: Arc<str>,
    /// The stages whose output it reads.
    pub parents: Vec<StageId>,
    /// How many partitions it has to compute in all.
    pub partitions: u32,
    /// How many of them this attempt computes. At the start of a job, how many are missing.
    pub tasks: u32,
}

/// Why a task ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EndReason {
    /// It succeeded.
    Success,
    /// It had succeeded, but its output was lost while its stage still ran. This is its second end event.
    Resubmitted,
    /// It could not read a map output.
    FetchFailed(FetchFailure),
    /// It failed with this message.
    Failed(String),
    /// It failed with this message, as any other try would. So its job fails with the same message.
    Fatal(String),
    /// It was stopped, or finished after another copy had won.
    Killed,
    /// Its executor was lost.
    ExecutorLost(Loss),
}

/// One map output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapBlock {
    /// The map partition.
    pub map: u32,
    /// The attempt that wrote it.
    pub task: TaskId,
    /// Its size for all reducers together, to within about a tenth.
    pub bytes: u64,
}

/// The work that waits for executors.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// Tasks yet to launch.
    pub pending_tasks: u32,
    /// Tasks running.
    pub running_tasks: u32,
    /// How many of the pending tasks prefer each node, in name order.
    pub nodes: Vec<(NodeName, u32)>,
    /// How many of the pending tasks prefer each zone, or a node in it, in name order.
    pub zones: Vec<(ZoneName, u32)>,
}
