//! How many reducers a shuffle has, and how they are shared among the tasks that read it.

use std::ops::Range;

use bytes::Bytes;
use datafusion::common::JoinType;

use super::{Estimate, ShuffleSizes, Tuning};
use crate::plan::sides::{Side, Sides, can_broadcast};
use crate::stage::{Sample, ShuffleSlice, SkewSplit};

const MAX_REDUCERS: u64 = 4096;
/// What a row's entry takes in a join's hash table.
const HASH_ENTRY_BYTES: f64 = 24.0;

impl Tuning {
    /// How many reducers to write for. Too many cost little, since small ones are coalesced.
    pub fn reducers(&self, inputs: &[Estimate]) -> u32 {
        let bytes = inputs.iter().map(|input| input.bytes).fold(0, u64::saturating_add);
        let is_reliable = inputs.iter().all(|input| input.size_is_reliable);
        self.shuffle_partitions.unwrap_or_else(|| match self.min_partition_bytes {
            Some(least) if bytes <= least && is_reliable => 1,
            _ => (bytes / self.advisory_bytes.div_ceil(2)).max(4 * self.slots).min(MAX_REDUCERS) as u32,
        })
    }

    /// The size of a task's input that keeps all slots busy without making tasks too small or too large.
    fn target_bytes(&self, total: u64) -> u64 {
        total.div_ceil(self.slots).max(self.min_partition_bytes.unwrap_or(0)).min(self.advisory_bytes).max(1)
    }

    /// Whether rows that are in one task already may stay there to be grouped.
    pub fn fits_one_task(&self, bytes: u64) -> bool {
        bytes <= self.advisory_bytes
    }

    /// Whether rows are so few that a sort by ranges would give them all to one task anyway.
    pub fn sorts_in_one_task(&self, input: Estimate) -> bool {
        input.size_is_reliable && input.bytes <= self.target_bytes(input.bytes)
    }

    /// Runs of neighbouring reducers, each for one task. The shuffles have the same number of reducers.
    pub fn coalesce(&self, shuffles: &[&ShuffleSizes]) -> Vec<Range<u32>> {
        let bytes_in = |reducers: Range<u32>| shuffles.iter().map(|sizes| sizes.bytes_in(&reducers)).sum::<u64>();
        let reducers = shuffles[0].reducers();
        let target = self.target_bytes(bytes_in(0..reducers));
        let mut runs: Vec<Range<u32>> = Vec::new();
        let mut run_bytes = 0;
        for reducer in 0..reducers {
            let bytes = bytes_in(reducer..reducer + 1);
            let fits = run_bytes + bytes / 2 <= target && run_bytes + bytes <= self.advisory_bytes;
            match runs.last_mut() {
                Some(run) if fits && self.min_partition_bytes.is_some() => {
                    run.end = reducer + 1;
                    run_bytes += bytes;
                }
                _ => {
                    runs.push(reducer..reducer + 1);
                    run_bytes = bytes;
                }
            }
        }
        runs
    }

    /// What each task of a shuffled join reads of each side. A skewed partition of one side is split among several
    /// tasks, each of which gets all of the other side's.
    pub fn join_slices(&self, kind: JoinType, sides: Sides<&ShuffleSizes>) -> Sides<Vec<ShuffleSlice>> {
        let medians = sides.map(ShuffleSizes::median);
        let mut slices = Sides::<Vec<_>>::default();
        for run in self.coalesce(&sides.into_array()) {
            let counts = Sides::from_fn(|side| match can_broadcast(kind, side.other()) {
                true => self.skew_splits(sides[side], &run, medians[side]),
                false => 1,
            });
            let slice =
                |index, count| ShuffleSlice { split: SkewSplit { index, count }, ..ShuffleSlice::whole(run.clone()) };
            for left in 0..counts.left {
                for right in 0..counts.right {
                    slices.left.push(slice(left, counts.left));
                    slices.right.push(slice(right, counts.right));
                }
            }
        }
        slices
    }

    /// Into how many parts a run of reducers is split. That is one, unless the run is a single skewed partition.
    fn skew_splits(&self, sizes: &ShuffleSizes, run: &Range<u32>, median: u64) -> u32 {
        let bytes = sizes.bytes_in(run);
        let is_skewed = self.skew.is_some_and(|skew| bytes > skew.bytes && bytes as f64 > skew.factor * median as f64);
        if run.len() > 1 || !is_skewed {
            return 1;
        }
        // A part is made of whole map outputs.
        bytes.div_ceil(self.advisory_bytes.max(median)).min(sizes.maps.into()).max(1) as u32
    }
}

/// The side of a shuffled join to build hash tables from: the one whose largest table is smaller.
pub fn build_side(sides: Sides<&ShuffleSizes>, slices: &Sides<Vec<ShuffleSlice>>) -> Side {
    Side::min_by_key(|side| {
        let sizes = sides[side];
        let bytes_of = |slice: &ShuffleSlice| sizes.bytes_in(&slice.reducers) / u64::from(slice.split.count);
        let bytes = slices[side].iter().map(bytes_of).max().unwrap_or(0);
        let rows = sizes.total.rows as f64 * bytes as f64 / sizes.total.bytes.max(1) as f64;
        // The rows are held twice while they are joined into one batch.
        2 * bytes + (HASH_ENTRY_BYTES * rows) as u64
    })
}

/// Keys that cut the sampled rows into this many parts of like `size`, or into fewer.
pub fn range_bounds(samples: &[Sample], parts: u32, size: fn(&Sample) -> u64) -> Vec<Bytes> {
    // Each key stands for an equal share of its task's rows.
    let mut keys: Vec<(&Bytes, f64)> = samples
        .iter()
        .flat_map(|sample| sample.keys.iter().map(|key| (key, size(sample) as f64 / sample.keys.len() as f64)))
        .collect();
    keys.sort_unstable_by_key(|&(key, _)| key);
    let parts = keys.len().min(parts as usize);
    let part_size = keys.iter().map(|(_, size)| size).sum::<f64>() / parts as f64;
    let mut bounds = Vec::new();
    let mut passed = 0.0;
    let mut part_end = part_size;
    for (key, size) in keys {
        passed += size;
        if passed >= part_end && bounds.len() + 1 < parts && bounds.last() != Some(key) {
            bounds.push(key.clone());
            part_end += part_size;
        }
    }
    bounds
}

/// Runs of neighbouring partitions, of which there are `count` or else one for each.
pub fn even_runs(partitions: u32, count: u32) -> Vec<Range<u32>> {
    let count = count.min(partitions);
    let start_of = |run: u32| (u64::from(run) * u64::from(partitions) / u64::from(count)) as u32;
    (0..count).map(|run| start_of(run)..start_of(run + 1)).collect()
}
