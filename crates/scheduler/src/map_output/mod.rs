//! The table of map outputs: where each one is, how large its blocks are, and when it was lost.

mod locality;
mod size;

use std::collections::{BTreeMap, BTreeSet};

use self::size::BlockSize;
use crate::hash::Map;
use crate::{ExecutorId, FetchFailure, Footprint, MapBlock, ShuffleId, TaskId};

/// A version of the table. It rises when outputs are lost and when a shuffle becomes complete. A task carries the
/// epoch of its launch, which tells whether its report predates such a change.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Epoch(u64);

impl Epoch {
    fn advance(&mut self) -> Epoch {
        self.0 += 1;
        *self
    }
}

/// One map task's output.
pub(crate) struct MapStatus {
    location: ExecutorId,
    task: TaskId,
    sizes: Box<[BlockSize]>,
}

impl MapStatus {
    pub fn new(location: ExecutorId, task: TaskId, sizes: &[u64]) -> Self {
        Self { location, task, sizes: sizes.iter().copied().map(BlockSize::new).collect() }
    }

    fn bytes(&self, reducer: u32) -> u64 {
        self.sizes.get(reducer as usize).map_or(0, |size| size.bytes())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub maps: u32,
    pub reducers: u32,
}

#[derive(Default)]
struct MapSlot {
    status: Option<MapStatus>,
    last_loss: Option<(ExecutorId, Epoch)>,
}

struct ShuffleStatus {
    shape: Shape,
    slots: Vec<MapSlot>,
    available: u32,
    indeterminate: bool,
    /// When it last became complete. `None` means that nothing can have read the present generation.
    completed_at: Option<Epoch>,
}

impl ShuffleStatus {
    fn is_complete(&self) -> bool {
        self.available == self.shape.maps
    }

    fn statuses(&self) -> impl Iterator<Item = &MapStatus> {
        self.slots.iter().filter_map(|slot| slot.status.as_ref())
    }
}

/// Why a task found no location for a map output.
pub(crate) enum Absence {
    /// It was missing before the task was launched, because the task was expected to read a cache instead.
    Foreseen,
    /// This executor's copy was lost after the launch.
    LostFrom(ExecutorId),
    /// The table has listed it ever since the launch.
    Unexplained,
}

#[derive(Default)]
pub(crate) struct MapOutputTracker {
    shuffles: Map<ShuffleId, ShuffleStatus>,
    by_executor: Map<ExecutorId, BTreeSet<(ShuffleId, u32)>>,
    /// When all of an executor's outputs were last dropped.
    dropped_at: Map<ExecutorId, Epoch>,
    epoch: Epoch,
}

impl MapOutputTracker {
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    pub fn register_shuffle(&mut self, id: ShuffleId, shape: Shape, indeterminate: bool) {
        let shuffle = self.shuffles.entry(id).or_insert_with(|| ShuffleStatus {
            shape,
            slots: (0..shape.maps).map(|_| MapSlot::default()).collect(),
            available: 0,
            indeterminate,
            completed_at: None,
        });
        shuffle.indeterminate |= indeterminate;
    }

    pub fn unregister_shuffle(&mut self, id: ShuffleId) {
        self.discard(id);
        self.shuffles.remove(&id);
    }

    /// Adds an output, in place of any older one.
    pub fn register(&mut self, id: ShuffleId, map: u32, status: MapStatus) {
        self.take(id, map);
        let Some(shuffle) = self.shuffles.get_mut(&id) else { return };
        let Some(slot) = shuffle.slots.get_mut(map as usize) else { return };
        self.by_executor.entry(status.location).or_default().insert((id, map));
        slot.status = Some(status);
        shuffle.available += 1;
        if shuffle.is_complete() {
            shuffle.completed_at = Some(self.epoch.advance());
        }
    }

    /// Removes an output if it is still the one named, and returns whether it was.
    pub fn unregister(&mut self, id: ShuffleId, map: u32, source: (ExecutorId, TaskId)) -> bool {
        let status = self.slot(id, map).and_then(|slot| slot.status.as_ref());
        let named = status.is_some_and(|status| (status.location, status.task) == source);
        if named {
            self.epoch.advance();
            self.lose(id, map);
        }
        named
    }

    /// Removes all of an executor's outputs, and returns them.
    pub fn unregister_executor(&mut self, executor: ExecutorId) -> BTreeSet<(ShuffleId, u32)> {
        self.dropped_at.insert(executor, self.epoch.advance());
        let outputs = self.by_executor.remove(&executor).unwrap_or_default();
        for &(id, map) in &outputs {
            self.lose(id, map);
        }
        outputs
    }

    /// Whether an executor's outputs were dropped after `epoch`.
    pub fn dropped_since(&self, executor: ExecutorId, epoch: Epoch) -> bool {
        self.dropped_at.get(&executor).is_some_and(|&dropped| dropped > epoch)
    }

    pub fn forget_executor(&mut self, executor: ExecutorId) {
        self.dropped_at.remove(&executor);
    }

    /// Throws away a shuffle's present generation, and returns whether anything can have read it.
    pub fn discard(&mut self, id: ShuffleId) -> bool {
        let Some(shuffle) = self.shuffles.get_mut(&id) else { return false };
        let was_readable = shuffle.completed_at.take().is_some();
        if shuffle.available > 0 {
            self.epoch.advance();
            for map in 0..shuffle.shape.maps {
                self.take(id, map);
            }
        }
        was_readable
    }

    pub fn shape(&self, id: ShuffleId) -> Option<Shape> {
        self.shuffles.get(&id).map(|shuffle| shuffle.shape)
    }

    pub fn available(&self, id: ShuffleId) -> u32 {
        self.shuffles.get(&id).map_or(0, |shuffle| shuffle.available)
    }

    pub fn is_complete(&self, id: ShuffleId) -> bool {
        self.shuffles.get(&id).is_some_and(ShuffleStatus::is_complete)
    }

    pub fn is_indeterminate(&self, id: ShuffleId) -> bool {
        self.shuffles.get(&id).is_some_and(|shuffle| shuffle.indeterminate)
    }

    /// Whether it has holes that a rerun cannot fill to match what may already have been read.
    pub fn needs_rollback(&self, id: ShuffleId) -> bool {
        let shuffle = self.shuffles.get(&id);
        shuffle.is_some_and(|shuffle| shuffle.indeterminate && shuffle.completed_at.is_some() && !shuffle.is_complete())
    }

    /// The map partitions that have no output, in order.
    pub fn missing(&self, id: ShuffleId) -> impl Iterator<Item = u32> {
        let slots = self.shuffles.get(&id).into_iter().flat_map(|shuffle| &shuffle.slots);
        slots.zip(0..).filter(|(slot, _)| slot.status.is_none()).map(|(_, map)| map)
    }

    pub fn explain_absence(&self, id: ShuffleId, map: u32, launched: Epoch) -> Absence {
        let complete_at_launch = |shuffle: &ShuffleStatus| shuffle.completed_at.is_some_and(|at| at <= launched);
        match self.slot(id, map).and_then(|slot| slot.last_loss) {
            Some((executor, lost)) if lost > launched => Absence::LostFrom(executor),
            _ if self.is_complete(id) && self.shuffles.get(&id).is_some_and(complete_at_launch) => Absence::Unexplained,
            _ => Absence::Foreseen,
        }
    }

    pub fn blocks(&self, id: ShuffleId, reduce: u32) -> Result<Vec<(ExecutorId, Vec<MapBlock>)>, FetchFailure> {
        let failure = |map, message| FetchFailure { shuffle: id, map, source: None, message };
        let Some(shuffle) = self.shuffles.get(&id).filter(|shuffle| reduce < shuffle.shape.reducers) else {
            return Err(failure(0, format!("the driver knows of no reduce partition {reduce} in shuffle {id}")));
        };
        let mut blocks: BTreeMap<ExecutorId, Vec<MapBlock>> = BTreeMap::new();
        for (slot, map) in shuffle.slots.iter().zip(0..) {
            let Some(status) = &slot.status else {
                return Err(failure(map, format!("no executor holds output {map} of shuffle {id}")));
            };
            let bytes = status.bytes(reduce);
            if bytes > 0 {
                blocks.entry(status.location).or_default().push(MapBlock { map, task: status.task, bytes });
            }
        }
        Ok(blocks.into_iter().collect())
    }

    /// The bytes of each reduce partition.
    pub fn reduce_sizes(&self, id: ShuffleId) -> Vec<u64> {
        let Some(shuffle) = self.shuffles.get(&id) else { return Vec::new() };
        let mut totals = vec![0; shuffle.shape.reducers as usize];
        for status in shuffle.statuses() {
            for (total, size) in totals.iter_mut().zip(&status.sizes) {
                *total += size.bytes();
            }
        }
        totals
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        let Self { shuffles, by_executor, dropped_at, epoch: _ } = self;
        footprint.data += shuffles.len() + by_executor.values().map(BTreeSet::len).sum::<usize>();
        footprint.cluster += by_executor.len() + dropped_at.len();
    }

    fn slot(&self, id: ShuffleId, map: u32) -> Option<&MapSlot> {
        self.shuffles.get(&id)?.slots.get(map as usize)
    }

    /// Removes an output, and returns its slot and where it was.
    fn take(&mut self, id: ShuffleId, map: u32) -> Option<(&mut MapSlot, ExecutorId)> {
        let shuffle = self.shuffles.get_mut(&id)?;
        let slot = shuffle.slots.get_mut(map as usize)?;
        let location = slot.status.take()?.location;
        shuffle.available -= 1;
        if let Some(outputs) = self.by_executor.get_mut(&location) {
            outputs.remove(&(id, map));
        }
        Some((slot, location))
    }

    fn lose(&mut self, id: ShuffleId, map: u32) {
        let epoch = self.epoch;
        if let Some((slot, location)) = self.take(id, map) {
            slot.last_loss = Some((location, epoch));
        }
    }
}
