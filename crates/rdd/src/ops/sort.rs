//! Sorting across partitions, by ranges that a sampling job finds.

use std::hash::BuildHasher;

use firesteel_runtime::Result;
use firesteel_scheduler::Rerun;

use crate::graph::Site;
use crate::partitioner::{RangePartitioner, Router};
use crate::{Data, Rdd, spill};

/// Keys sampled for each range that is wanted, and in all.
const SAMPLE_PER_RANGE: usize = 300;
const MAX_SAMPLE: usize = 1_000_000;

impl<K: Data + Ord, V: Data> Rdd<(K, V)> {
    /// Sorts by key, ascending: within each partition, and from one partition to the next. Equal keys come in no fixed
    /// order.
    ///
    /// This runs a job at once, to sample the keys. Its input is therefore computed twice.
    #[track_caller]
    pub fn sort_by_key(&self) -> Self {
        let site = Site::of("sort_by_key");
        let ranges = self.shuffle_width().and_then(|partitions| self.sample_ranges(&site, partitions));
        let ranged = self.route(&site, ranges.and_then(|ranges| Router::new(&site, &ranges)));
        let sorted = ranged.narrow(&site, Rerun::LikeInput, (), |_, step, input| {
            spill::sort(&step.task, input, |a: &(K, V), b| a.0.cmp(&b.0))
        });
        sorted.partitioned_like(&ranged)
    }

    fn sample_ranges(&self, site: &Site, partitions: usize) -> Result<RangePartitioner<K>> {
        if partitions == 1 {
            return Ok(RangePartitioner::from_sample(Vec::new(), 1));
        }
        let each = (SAMPLE_PER_RANGE * partitions).min(MAX_SAMPLE).div_ceil(self.num_partitions()?.max(1)).max(16);
        let samples = self.run(site, &each, |each, step, input| {
            let dice = foldhash::quality::FixedState::with_seed(step.partition.into());
            let (mut reservoir, mut seen) = (Vec::new(), 0u64);
            for batch in input {
                for (key, _) in batch? {
                    seen += 1;
                    if reservoir.len() < **each {
                        reservoir.push(key);
                    } else if let Some(kept) = reservoir.get_mut((dice.hash_one(seen) % seen) as usize) {
                        *kept = key;
                    }
                }
            }
            Ok((reservoir, seen))
        })?;
        let weighted = samples.into_iter().flat_map(|(keys, seen)| {
            let weight = seen as f64 / keys.len() as f64;
            keys.into_iter().map(move |key| (key, weight))
        });
        Ok(RangePartitioner::from_sample(weighted.collect(), partitions))
    }
}
