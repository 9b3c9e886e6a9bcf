//! Partitions that an executor keeps for later jobs. When memory is short, those least recently used leave it.

use std::collections::BTreeMap;
use std::sync::Arc;

use firesteel_scheduler::DatasetId;
use firesteel_storage::{Parts, PartsWriter, Residence, block};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Shared, Task, TaskError, TaskResult};
use crate::event::CachedBlock;
use crate::protocol::{Answer, Fetch, OutputKey, Peer, Question, ToDriver};
use crate::transport::Allowance;

/// Where a dataset's partitions are kept once they have been computed. They are kept encoded and compressed.
///
/// ```
/// let count = firesteel::run(|sc| sc.range(0..3, 1).persist(firesteel::StorageLevel::DiskOnly).count());
/// assert_eq!(count.unwrap(), 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StorageLevel {
    /// In memory. A partition that does not fit, or is pushed out, is computed again when it is needed.
    MemoryOnly,
    /// In memory, or else in the executor's scratch folder.
    MemoryAndDisk,
    /// In the executor's scratch folder.
    DiskOnly,
}

type Key = (DatasetId, u32);

struct Kept {
    parts: Arc<Parts>,
    level: StorageLevel,
    last_used: u64,
}

#[derive(Default)]
pub struct Cache(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    partitions: BTreeMap<Key, Kept>,
    clock: u64,
}

impl Cache {
    pub fn get(&self, key: Key) -> Option<Arc<Parts>> {
        let Contents { partitions, clock } = &mut *self.0.lock();
        *clock += 1;
        let kept = partitions.get_mut(&key)?;
        kept.last_used = *clock;
        Some(Arc::clone(&kept.parts))
    }

    pub fn remove_dataset(&self, dataset: DatasetId) -> Vec<Arc<Parts>> {
        let partitions = &mut self.0.lock().partitions;
        partitions.extract_if((dataset, 0)..=(dataset, u32::MAX), |_, _| true).map(|(_, kept)| kept.parts).collect()
    }
}

impl Shared {
    /// Frees the memory of one partition, and says whether there was one to free. A dataset never pushes out its own
    /// partitions, or a scan of one that is too large would evict each just before it is needed.
    fn evict_for(&self, dataset: DatasetId) -> bool {
        let victim = {
            let contents = self.store.cache.0.lock();
            let others = contents.partitions.iter().filter(|(key, kept)| key.0 != dataset && kept.parts.in_memory());
            others.min_by_key(|(_, kept)| kept.last_used).map(|(key, kept)| (*key, Arc::clone(&kept.parts), kept.level))
        };
        let Some((key, parts, level)) = victim else { return false };
        // If the disk has no room either, the partition is simply dropped.
        let on_disk =
            (level == StorageLevel::MemoryAndDisk).then(|| parts.copy_to_disk(&self.scratch, &self.budget).ok());
        self.replace_cached(key, &parts, on_disk.flatten());
        true
    }

    /// Replaces or drops a partition, unless something else has taken its place.
    fn replace_cached(&self, key: Key, old: &Arc<Parts>, new: Option<Arc<Parts>>) {
        let partitions = &mut self.store.cache.0.lock().partitions;
        match (partitions.get_mut(&key).filter(|kept| Arc::ptr_eq(&kept.parts, old)), new) {
            (Some(kept), Some(new)) => {
                self.driver.send(ToDriver::CacheMoved(key.0, key.1, described(&new)));
                kept.parts = new;
            }
            (Some(_), None) => {
                partitions.remove(&key);
                // Under the lock, so that the driver hears of changes in the order in which they happened.
                self.driver.send(ToDriver::Evicted(key.0, key.1));
            }
            (None, _) => {}
        }
    }
}

fn described(parts: &Parts) -> CachedBlock {
    CachedBlock { bytes: parts.bytes(), in_memory: parts.in_memory() }
}

impl Task {
    /// The raw blocks of a cached partition: this executor's, or a copy of another's, or else those that `compute`
    /// writes, which are then kept.
    pub fn cached(
        &self,
        key: (DatasetId, u32),
        level: StorageLevel,
        compute: impl FnOnce(PartsWriter) -> TaskResult<Arc<Parts>>,
    ) -> TaskResult<impl Iterator<Item = TaskResult<Vec<u8>>> + 'static> {
        let shared = Arc::clone(self.shared());
        let parts = match shared.store.cache.get(key) {
            Some(parts) => parts,
            None => self.copy_from_holder(key)?.map_or_else(|| self.compute_and_keep(key, level, compute), Ok)?,
        };
        Ok(parts.read(0).map(move |sealed| {
            // A damaged partition is dropped, so that the task's next try computes it afresh.
            let raw = sealed.and_then(|sealed| block::open(&sealed));
            Ok(raw.inspect_err(|_| shared.replace_cached(key, &parts, None))?)
        }))
    }

    fn compute_and_keep(
        &self,
        key: Key,
        level: StorageLevel,
        compute: impl FnOnce(PartsWriter) -> TaskResult<Arc<Parts>>,
    ) -> TaskResult<Arc<Parts>> {
        let shared = Arc::clone(self.shared());
        let residence =
            if level == StorageLevel::DiskOnly { Residence::Disk } else { Residence::MemoryUpTo(usize::MAX) };
        let outer_sums = self.sums().take();
        let parts = compute(self.parts_writer(residence).making_room(move || shared.evict_for(key.0)))?;
        let sums = self.sums().replace(outer_sums).encode()?;
        if !sums.is_empty() {
            self.shared().driver.send(ToDriver::Accumulated(key.0, key.1, sums));
        }
        if parts.in_memory() || level != StorageLevel::MemoryOnly {
            let Contents { partitions, clock } = &mut *self.shared().store.cache.0.lock();
            *clock += 1;
            partitions.insert(key, Kept { parts: Arc::clone(&parts), level, last_used: *clock });
            self.shared().driver.send(ToDriver::Cached(self.description().id, key.0, key.1, described(&parts)));
        }
        Ok(parts)
    }

    /// The copy is whole before any of it is used, so a holder that fails half-way costs only a recomputation.
    fn copy_from_holder(&self, key: Key) -> TaskResult<Option<Arc<Parts>>> {
        let answer = self.ask(Question::CacheHolders(key.0, key.1))?;
        let Answer::CacheHolders(holders) = &answer else { return Ok(None) };
        for &holder in holders.iter().filter(|holder| holder.executor != self.shared().id) {
            if let Some(parts) = self.copy_from(holder, key)? {
                return Ok(Some(parts));
            }
        }
        Ok(None)
    }

    fn copy_from(&self, holder: Peer, key: Key) -> TaskResult<Option<Arc<Parts>>> {
        let shared = Arc::clone(self.shared());
        let (sink, mut arrivals) = mpsc::channel(2);
        let transfer = AbortOnDropHandle::new(self.shared().runtime.spawn(async move {
            let fetch =
                Fetch { executor: holder.executor, outputs: vec![OutputKey::Cached(key.0, key.1)], parts: Some(0..1) };
            shared.fetch(holder, &fetch, &Allowance::new(&shared.settings), &sink, |blocks| blocks).await.ok()
        }));
        let mut copy = self.parts_writer(Residence::MemoryUpTo(usize::MAX));
        while let Some(blocks) = self.block_on(arrivals.recv())? {
            for fetched in blocks {
                if block::open(&fetched.sealed).is_err() {
                    return Ok(None);
                }
                copy.append_sealed(0, fetched.sealed)?;
            }
        }
        let whole = self.block_on(transfer)?.or(Err(TaskError::Killed))?;
        Ok(whole.map(|()| copy.finish()).transpose()?)
    }
}
