//! Losing the last copy of a cached partition, which may leave tasks in need of a shuffle that was skipped.

use super::DagScheduler;
use super::stage::Stage;
use crate::hash::Map;
use crate::plan::{Then, Trail};
use crate::{DatasetId, ExecutorId};

/// The key and partition of each of a stage's tasks that can reach a cached partition. With it, an eviction costs in
/// proportion to the tasks that it concerns and not to the stage.
pub(super) struct CacheReaders(Map<(DatasetId, u32), Vec<(u32, u32)>>);

impl CacheReaders {
    fn of(stage: &Stage) -> Self {
        let mut readers: Map<_, Vec<_>> = Map::default();
        let mut trail = Trail::default();
        for key in 0..stage.partitions() {
            let partition = stage.partition_of(key);
            stage.plan.walk_partitions(stage.step, partition, &mut trail, |_, step, own| {
                if step.dataset.cached {
                    readers.entry((step.dataset.id, own)).or_default().push((key, partition));
                }
                Then::VisitParents
            });
        }
        Self(readers)
    }
}

impl DagScheduler {
    pub fn block_evicted(&mut self, executor: ExecutorId, dataset: DatasetId, partition: u32) {
        if !self.caches.remove(executor, dataset, partition) || !self.caches.locations(dataset, partition).is_empty() {
            return;
        }
        let mut exposed = Vec::new();
        // A stage that is not running is reviewed before it starts.
        for id in self.tasks.launching_stages() {
            let Some(stage) = self.stages.get(&id).filter(|stage| !self.has_all_parents(stage)) else { continue };
            let CacheReaders(readers) = stage.cache_readers.get_or_init(|| CacheReaders::of(stage));
            let readers = readers.get(&(dataset, partition)).into_iter().flatten();
            exposed.extend(readers.filter(|&&(key, _)| self.tasks.is_unfinished(id, key)).map(|&(_, own)| (id, own)));
        }
        for (stage, partition) in exposed {
            self.review_if_lacking(stage, partition);
        }
    }
}
