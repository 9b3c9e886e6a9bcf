//! The executors' task slots, and the random order in which free ones are offered.

use std::collections::BTreeSet;

use crate::hash::Map;
use crate::{ExecutorId, Footprint, TaskId};

struct ExecutorSlots {
    capacity: usize,
    tasks: BTreeSet<TaskId>,
    /// It gets no new task until these have ended.
    fences: BTreeSet<TaskId>,
    /// Its place in `Slots::free`.
    position: Option<usize>,
}

impl ExecutorSlots {
    fn is_free(&self) -> bool {
        self.tasks.len() < self.capacity && self.fences.is_empty()
    }
}

pub(super) struct Slots {
    executors: Map<ExecutorId, ExecutorSlots>,
    /// The executors with a free slot, shuffled.
    free: Vec<ExecutorId>,
    /// Those that have joined `free` since the last round of offers.
    fresh: Vec<ExecutorId>,
    /// Those that have joined, closed, taken a first task or ended their last, if anything asks.
    turned: Option<Vec<ExecutorId>>,
    widest: usize,
    random: u64,
}

impl Slots {
    pub fn new(seed: u64, report_turns: bool) -> Self {
        let turned = report_turns.then(Vec::new);
        Self { executors: Map::default(), free: Vec::new(), fresh: Vec::new(), turned, widest: 0, random: seed }
    }

    pub fn add(&mut self, id: ExecutorId, capacity: usize) {
        let slots = ExecutorSlots { capacity, tasks: BTreeSet::new(), fences: BTreeSet::new(), position: None };
        self.executors.insert(id, slots);
        self.widest = self.widest.max(capacity);
        self.note_turn(id);
        self.relist(id);
    }

    /// Stops offering an executor. Its tasks keep their slots.
    pub fn close(&mut self, id: ExecutorId) {
        if let Some(slots) = self.executors.get_mut(&id) {
            slots.capacity = 0;
        }
        self.note_turn(id);
        self.relist(id);
    }

    /// Returns the tasks that it was running.
    pub fn remove(&mut self, id: ExecutorId) -> BTreeSet<TaskId> {
        self.close(id);
        self.executors.remove(&id).map(|slots| slots.tasks).unwrap_or_default()
    }

    /// Takes a slot. [`free`](Self::free) is left as it is, so that it can be iterated, until [`relist`](Self::relist).
    pub fn occupy(&mut self, id: ExecutorId, task: TaskId) {
        if let Some(slots) = self.executors.get_mut(&id) {
            slots.tasks.insert(task);
            if slots.tasks.len() == 1 {
                self.note_turn(id);
            }
        }
    }

    /// Frees a slot, and returns whether that lifted the executor's last fence.
    pub fn vacate(&mut self, id: ExecutorId, task: TaskId) -> bool {
        let Some(slots) = self.executors.get_mut(&id) else { return false };
        slots.tasks.remove(&task);
        let lifted = slots.fences.remove(&task) && slots.fences.is_empty();
        if slots.tasks.is_empty() {
            self.note_turn(id);
        }
        self.relist(id);
        lifted
    }

    pub fn fence(&mut self, id: ExecutorId, task: TaskId) {
        if let Some(slots) = self.executors.get_mut(&id) {
            slots.fences.insert(task);
        }
        self.relist(id);
    }

    pub fn has_fences(&self) -> bool {
        self.executors.values().any(|slots| !slots.fences.is_empty())
    }

    pub fn is_free(&self, id: ExecutorId) -> bool {
        self.executors.get(&id).is_some_and(ExecutorSlots::is_free)
    }

    pub fn taken(&self, id: ExecutorId) -> usize {
        self.executors.get(&id).map_or(0, |slots| slots.tasks.len())
    }

    pub fn poll_turned(&mut self) -> Option<ExecutorId> {
        self.turned.as_mut()?.pop()
    }

    pub fn free(&self) -> &[ExecutorId] {
        &self.free
    }

    pub fn fresh(&self) -> &[ExecutorId] {
        &self.fresh
    }

    pub fn end_round(&mut self) {
        self.fresh.clear();
    }

    /// The most slots that any executor has had.
    pub fn widest(&self) -> usize {
        self.widest
    }

    /// Puts an executor in the free list or takes it out, as its slots require.
    pub fn relist(&mut self, id: ExecutorId) {
        let Some(slots) = self.executors.get_mut(&id) else { return };
        match (slots.is_free(), slots.position) {
            (true, None) => {
                let last = self.free.len();
                let position = self.random_below(last + 1);
                self.free.push(id);
                self.free.swap(position, last);
                self.note_position(position);
                self.note_position(last);
                self.fresh.push(id);
            }
            (false, Some(position)) => {
                slots.position = None;
                self.free.swap_remove(position);
                self.note_position(position);
            }
            (true, Some(_)) | (false, None) => {}
        }
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        footprint.work += self.executors.values().map(|slots| slots.tasks.len() + slots.fences.len()).sum::<usize>();
        footprint.cluster += self.executors.len() + self.free.len() + self.fresh.len();
    }

    /// The next number of a SplitMix64 sequence, scaled to the bound.
    pub fn random_below(&mut self, bound: usize) -> usize {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.random;
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(bits ^ (bits >> 31)) * bound as u128) >> 64) as usize
    }

    fn note_turn(&mut self, id: ExecutorId) {
        if let Some(turned) = &mut self.turned {
            turned.push(id);
        }
    }

    fn note_position(&mut self, position: usize) {
        if let Some(slots) = self.free.get(position).and_then(|id| self.executors.get_mut(id)) {
            slots.position = Some(position);
        }
    }
}
