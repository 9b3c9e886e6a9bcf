//! How far an application has come.

/// Counts over all of an application's jobs so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Stages that have finished.
    pub stages_done: u32,
    /// Stages that had, or have, anything to compute.
    pub stages: u32,
    /// Partitions of those stages that have been computed.
    pub tasks_done: u64,
    /// Partitions that those stages had to compute.
    pub tasks: u64,
    /// Tasks that succeeded at a partition which had been computed before.
    pub recomputed_tasks: u64,
    /// Executors that are registered now.
    pub executors_ready: u32,
    /// Executors that registered and were lost.
    pub executors_lost: u32,
}
