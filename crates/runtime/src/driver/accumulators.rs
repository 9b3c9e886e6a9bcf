//! Accumulators on the driver. Each piece of work has one entry, which a second run of that work replaces, so nothing is
//! counted twice. Entries stay encoded: the user's own addition never runs on the driver's loop.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use firesteel_scheduler::{DatasetId, TaskKind};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// An accumulator's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AccumulatorId(pub(super) u64);

/// What can be run more than once, one partition at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Stage(TaskKind),
    /// What a task does to fill a cache counts by itself: the task's retry would find the cache and not do it again.
    Cache(DatasetId),
}

/// What has been added to one accumulator.
#[derive(Default)]
pub struct AccumulatorUpdates {
    /// An entry is `None` once it has been [taken](Self::take).
    open: HashMap<Work, BTreeMap<u32, Option<Bytes>>>,
    settled: Vec<Bytes>,
}

impl AccumulatorUpdates {
    /// Takes the entries that can no longer change, and copies those that can.
    pub fn read(&mut self) -> (Vec<Bytes>, Vec<Bytes>) {
        (std::mem::take(&mut self.settled), self.open.values().flat_map(BTreeMap::values).flatten().cloned().collect())
    }

    /// Takes all entries, for a caller that cannot undo an addition. A second run of their work then adds nothing.
    pub fn take(&mut self) -> Vec<Bytes> {
        let open = self.open.values_mut().flat_map(BTreeMap::values_mut).filter_map(Option::take);
        open.chain(std::mem::take(&mut self.settled)).collect()
    }
}

#[derive(Default)]
pub struct Accumulators(HashMap<AccumulatorId, Weak<Mutex<AccumulatorUpdates>>>);

impl Accumulators {
    pub fn open(&mut self, id: AccumulatorId, updates: &Arc<Mutex<AccumulatorUpdates>>) {
        self.0.insert(id, Arc::downgrade(updates));
    }

    pub fn enter(&mut self, work: Work, partition: u32, sums: Vec<(AccumulatorId, Bytes)>) {
        for (id, sum) in sums {
            if let Some(updates) = self.0.get(&id).and_then(Weak::upgrade) {
                let mut updates = updates.lock();
                let entries = updates.open.entry(work).or_default();
                if entries.get(&partition).is_none_or(Option::is_some) {
                    entries.insert(partition, Some(sum));
                }
            }
        }
    }

    /// The work will never run again.
    pub fn settle(&mut self, work: Work) {
        self.each(|updates| {
            updates.settled.extend(updates.open.remove(&work).into_iter().flat_map(BTreeMap::into_values).flatten())
        });
    }

    /// The work is not to be counted after all.
    pub fn void(&mut self, work: Work) {
        self.each(|updates| drop(updates.open.remove(&work)));
    }

    fn each(&mut self, change: impl Fn(&mut AccumulatorUpdates)) {
        self.0.retain(|_, updates| updates.upgrade().map(|updates| change(&mut updates.lock())).is_some());
    }
}

#[cfg(test)]
mod tests {
    use firesteel_scheduler::ShuffleId;

    use super::*;

    #[test]
    fn work_that_runs_again_after_its_entry_was_taken_adds_nothing() {
        let id = AccumulatorId(1);
        let work = Work::Stage(TaskKind::ShuffleMap(ShuffleId(0)));
        let updates = Arc::default();
        let mut accumulators = Accumulators::default();
        accumulators.open(id, &updates);

        accumulators.enter(work, 0, vec![(id, "first".into())]);
        assert_eq!(updates.lock().take(), ["first"]);
        accumulators.enter(work, 0, vec![(id, "again".into())]);
        accumulators.enter(work, 1, vec![(id, "other".into())]);
        accumulators.settle(work);

        assert_eq!(updates.lock().take(), ["other"]);
    }
}
