//! The planner's choices, as pure functions of sizes and settings. Nothing here sees a plan or runs a job.

mod joins;
mod partitions;
#[cfg(test)]
mod tests;

use std::ops::Range;

use crate::settings::SkewThreshold;
use crate::stage::{QueryContext, ShuffleStats};
pub use joins::{JoinFacts, JoinStart, JoinStrategy, held_side};
pub use partitions::{build_side, even_runs, range_bounds};

/// The settings and limits by which the planner chooses. Sizes are of rows in memory.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// How many tasks can run at once.
    slots: u64,
    /// The number of reducers, if it is fixed.
    shuffle_partitions: Option<u32>,
    /// The most that one task should read.
    advisory_bytes: u64,
    /// The least that one task should read. `None` if partitions are not coalesced.
    min_partition_bytes: Option<u64>,
    skew: Option<SkewThreshold>,
    /// The most that is broadcast without a hint. `None` if nothing is.
    broadcast_threshold: Option<u64>,
    /// The most that the driver and a task can take as a broadcast, whatever the hints say.
    max_broadcast_bytes: u64,
    /// The least size of a side that is worth a Bloom filter. `None` if none is.
    bloom_filter_min_bytes: Option<u64>,
}

impl Tuning {
    pub fn of(context: &QueryContext) -> Self {
        let application = context.driver.settings();
        let max_result_bytes = Some(application.max_result_size).filter(|&limit| limit > 0).unwrap_or(u64::MAX);
        let settings = &context.settings;
        Self {
            slots: context.slots(),
            shuffle_partitions: settings.shuffle_partitions,
            advisory_bytes: settings.advisory_bytes,
            min_partition_bytes: settings.min_partition_bytes,
            skew: settings.skew,
            broadcast_threshold: settings.broadcast_bytes,
            max_broadcast_bytes: (application.task_memory() / 8).min(max_result_bytes / 2),
            bloom_filter_min_bytes: settings.bloom_filter_min_bytes,
        }
    }
}

/// What is known of some rows before they have been computed.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub bytes: u64,
    /// Whether `bytes` is unlikely to be far too low, as it can be after a join.
    pub size_is_reliable: bool,
    /// Whether `bytes` may be far too high, as it can be after a filter or an aggregate.
    pub may_shrink: bool,
    pub row_bytes: u64,
    pub tasks: usize,
}

/// What a map stage has written.
#[derive(Clone, Debug)]
pub struct ShuffleSizes {
    pub total: ShuffleStats,
    pub maps: u32,
    /// The size in memory of each reducer's rows.
    by_reducer: Vec<u64>,
}

impl ShuffleSizes {
    /// `stored` has each reducer's compressed bytes. They are scaled up so that they sum to the total.
    pub fn new(total: ShuffleStats, maps: u32, stored: &[u64]) -> Self {
        let growth = total.bytes as f64 / stored.iter().sum::<u64>().max(1) as f64;
        Self { total, maps, by_reducer: stored.iter().map(|&bytes| (bytes as f64 * growth) as u64).collect() }
    }

    pub fn reducers(&self) -> u32 {
        self.by_reducer.len() as u32
    }

    fn bytes_in(&self, reducers: &Range<u32>) -> u64 {
        self.by_reducer[reducers.start as usize..reducers.end as usize].iter().sum()
    }

    fn median(&self) -> u64 {
        *self.by_reducer.clone().select_nth_unstable(self.by_reducer.len() / 2).1
    }
}
