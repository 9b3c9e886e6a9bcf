//! How much the scheduler remembers, so that a leak can be seen from outside.

/// The entries in the scheduler's tables, grouped by what ends their life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Jobs, stages, tasks and timers. None is left once every job and every task has ended.
    pub work: usize,
    /// Shuffles and cached datasets. None is left once they have all been released as well.
    pub data: usize,
    /// Live executors and known nodes, and the bounded histories of lost executors and cancelled groups.
    pub cluster: usize,
}
