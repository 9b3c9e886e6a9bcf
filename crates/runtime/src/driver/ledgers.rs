//! Accumulators on the driver. Each piece of work has one entry, which a second run of that work replaces, so nothing is
//! counted twice. Entries stay encoded: the user's own addition never runs on the driver's loop.

use std::collections::HashMap;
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
pub struct Ledger {
    open: HashMap<Work, HashMap<u32, Bytes>>,
    settled: Vec<Bytes>,
}

impl Ledger {
    /// Takes the entries that can no longer change, and copies those that can.
    pub fn read(&mut self) -> (Vec<Bytes>, Vec<Bytes>) {
        (std::mem::take(&mut self.settled), self.open.values().flat_map(HashMap::values).cloned().collect())
    }
}

#[derive(Default)]
pub struct Ledgers(HashMap<AccumulatorId, Weak<Mutex<Ledger>>>);

impl Ledgers {
    pub fn open(&mut self, id: AccumulatorId, ledger: &Arc<Mutex<Ledger>>) {
        self.0.insert(id, Arc::downgrade(ledger));
    }

    pub fn enter(&mut self, work: Work, partition: u32, sums: Vec<(AccumulatorId, Bytes)>) {
        for (id, sum) in sums {
            if let Some(ledger) = self.0.get(&id).and_then(Weak::upgrade) {
                ledger.lock().open.entry(work).or_default().insert(partition, sum);
            }
        }
    }

    /// The work will never run again.
    pub fn settle(&mut self, work: Work) {
        self.each(|ledger| ledger.settled.extend(ledger.open.remove(&work).into_iter().flat_map(HashMap::into_values)));
    }

    /// The work is not to be counted after all.
    pub fn void(&mut self, work: Work) {
        self.each(|ledger| drop(ledger.open.remove(&work)));
    }

    fn each(&mut self, change: impl Fn(&mut Ledger)) {
        self.0.retain(|_, ledger| ledger.upgrade().map(|ledger| change(&mut ledger.lock())).is_some());
    }
}
