//! Which executors hold which cached partitions.

use std::collections::BTreeSet;

use crate::hash::Map;
use crate::{DatasetId, ExecutorId, Footprint, TaskId};

struct CachedDataset {
    partitions: u32,
    /// Only partitions that are held somewhere have an entry.
    locations: Map<u32, Vec<ExecutorId>>,
    /// Earlier tasks read input that has since been rolled back.
    first_valid_task: TaskId,
    active_jobs: u32,
    interest: Interest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    Wanted,
    /// The record stays while active jobs use it, because their tasks go on caching it.
    Released {
        cached_since: bool,
    },
}

/// What [`CacheTracker::sweep`] removed.
pub(crate) struct Swept {
    /// Whether tasks cached partitions after the release, which executors therefore still hold.
    pub cached_since_release: bool,
}

#[derive(Default)]
pub(crate) struct CacheTracker {
    datasets: Map<DatasetId, CachedDataset>,
    by_executor: Map<ExecutorId, BTreeSet<(DatasetId, u32)>>,
    times_emptied: u64,
}

impl CacheTracker {
    /// Notes that a job uses a cached dataset, and returns whether it is new.
    pub fn acquire(&mut self, id: DatasetId, partitions: u32) -> bool {
        let new = !self.datasets.contains_key(&id);
        let dataset = self.datasets.entry(id).or_insert_with(|| CachedDataset {
            partitions,
            locations: Map::default(),
            first_valid_task: TaskId(0),
            active_jobs: 0,
            interest: Interest::Wanted,
        });
        dataset.active_jobs += 1;
        dataset.interest = Interest::Wanted;
        new
    }

    pub fn job_ended(&mut self, id: DatasetId) {
        if let Some(dataset) = self.datasets.get_mut(&id) {
            dataset.active_jobs -= 1;
        }
    }

    pub fn release(&mut self, id: DatasetId) {
        self.clear(id);
        if let Some(dataset) = self.datasets.get_mut(&id) {
            dataset.interest = Interest::Released { cached_since: false };
        }
    }

    /// Removes a dataset that is released and no longer in use.
    pub fn sweep(&mut self, id: DatasetId) -> Option<Swept> {
        let dataset = self.datasets.get(&id).filter(|dataset| dataset.active_jobs == 0)?;
        let Interest::Released { cached_since } = dataset.interest else { return None };
        self.datasets.remove(&id);
        Some(Swept { cached_since_release: cached_since })
    }

    pub fn partitions(&self, id: DatasetId) -> Option<u32> {
        self.datasets.get(&id).map(|dataset| dataset.partitions)
    }

    pub fn locations(&self, id: DatasetId, partition: u32) -> &[ExecutorId] {
        self.datasets.get(&id).and_then(|dataset| dataset.locations.get(&partition)).map_or(&[], Vec::as_slice)
    }

    pub fn holds_any(&self, executor: ExecutorId) -> bool {
        self.by_executor.get(&executor).is_some_and(|blocks| !blocks.is_empty())
    }

    /// How often an executor has been left with no cached partition.
    pub fn times_emptied(&self) -> u64 {
        self.times_emptied
    }

    /// Whether every partition is cached somewhere.
    pub fn is_whole(&self, id: DatasetId) -> bool {
        self.datasets.get(&id).is_some_and(|dataset| dataset.locations.len() == dataset.partitions as usize)
    }

    /// Notes that a partition was cached, by an executor that may no longer be known.
    pub fn add(&mut self, executor: Option<ExecutorId>, id: DatasetId, partition: u32) {
        let Some(dataset) = self.datasets.get_mut(&id).filter(|dataset| partition < dataset.partitions) else {
            return;
        };
        if let Interest::Released { cached_since } = &mut dataset.interest {
            *cached_since = true;
        } else if let Some(executor) = executor
            && self.by_executor.entry(executor).or_default().insert((id, partition))
        {
            dataset.locations.entry(partition).or_default().push(executor);
        }
    }

    /// Returns whether the executor was known to hold it.
    pub fn remove(&mut self, executor: ExecutorId, id: DatasetId, partition: u32) -> bool {
        let held = self.by_executor.get_mut(&executor).is_some_and(|blocks| blocks.remove(&(id, partition)));
        if held {
            self.times_emptied += u64::from(!self.holds_any(executor));
            self.unlist(executor, id, partition);
        }
        held
    }

    /// Returns whether the executor held anything.
    pub fn remove_executor(&mut self, executor: ExecutorId) -> bool {
        let blocks = self.by_executor.remove(&executor).unwrap_or_default();
        for &(id, partition) in &blocks {
            self.unlist(executor, id, partition);
        }
        self.times_emptied += u64::from(!blocks.is_empty());
        !blocks.is_empty()
    }

    /// Forgets where a dataset's partitions are.
    pub fn clear(&mut self, id: DatasetId) {
        let Some(dataset) = self.datasets.get_mut(&id) else { return };
        for (partition, executors) in std::mem::take(&mut dataset.locations) {
            for executor in executors {
                if let Some(blocks) = self.by_executor.get_mut(&executor) {
                    blocks.remove(&(id, partition));
                    self.times_emptied += u64::from(blocks.is_empty());
                }
            }
        }
    }

    /// Marks whatever tasks before `next_task` cache as stale.
    pub fn start_generation(&mut self, id: DatasetId, next_task: TaskId) {
        if let Some(dataset) = self.datasets.get_mut(&id) {
            dataset.first_valid_task = next_task;
        }
    }

    pub fn is_stale(&self, id: DatasetId, writer: TaskId) -> bool {
        self.datasets.get(&id).is_some_and(|dataset| writer < dataset.first_valid_task)
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        let Self { datasets, by_executor, times_emptied: _ } = self;
        footprint.data += datasets.len() + by_executor.values().map(BTreeSet::len).sum::<usize>();
        footprint.cluster += by_executor.len();
    }

    fn unlist(&mut self, executor: ExecutorId, id: DatasetId, partition: u32) {
        let Some(dataset) = self.datasets.get_mut(&id) else { return };
        let Some(holders) = dataset.locations.get_mut(&partition) else { return };
        holders.retain(|&holder| holder != executor);
        if holders.is_empty() {
            dataset.locations.remove(&partition);
        }
    }
}
