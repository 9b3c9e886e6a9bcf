//! The table of map outputs: where each one is, how large its blocks are, and when it was lost.

mod blocks;
mod copies;
mod locality;
mod size;
mod status;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use self::blocks::NonEmptyBlocks;
pub use self::blocks::{MapBlocks, MapLocations};
pub use self::size::BlockSizes;
pub(crate) use self::status::MapStatus;
use crate::hash::Map;
use crate::{ExecutorId, Footprint, Holder, ShuffleId};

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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub maps: u32,
    pub reducers: u32,
}

#[derive(Default)]
struct MapSlot {
    status: Option<MapStatus>,
    last_loss: Option<(Holder, Epoch)>,
}

struct ShuffleStatus {
    shape: Shape,
    slots: Vec<MapSlot>,
    non_empty: NonEmptyBlocks,
    /// Made for the first reducer that asks, and dropped at any change to `slots`.
    locations: OnceLock<MapLocations>,
    available: u32,
    indeterminate: bool,
    /// When it last became complete. `None` means that nothing can have read the present generation.
    completed_at: Option<Epoch>,
    /// When a backup of each map partition first proved unreadable.
    bad_backups: Map<u32, Epoch>,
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
    /// Its last copy, which this holder had, was lost after the launch.
    LostFrom(Holder),
    /// The table has listed it ever since the launch.
    Unexplained,
}

#[derive(Default)]
pub(crate) struct MapOutputTracker {
    shuffles: Map<ShuffleId, ShuffleStatus>,
    by_executor: Map<ExecutorId, BTreeSet<(ShuffleId, u32)>>,
    /// When all of an executor's outputs were last dropped.
    dropped_at: Map<ExecutorId, Epoch>,
    /// How many outputs only executors hold.
    without_backup: usize,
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
            non_empty: NonEmptyBlocks::new(shape.maps),
            locations: OnceLock::new(),
            available: 0,
            indeterminate,
            completed_at: None,
            bad_backups: Map::default(),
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
        for executor in status.executors() {
            self.by_executor.entry(executor).or_default().insert((id, map));
        }
        self.without_backup += 1;
        shuffle.non_empty.set(map, &status.sizes);
        slot.status = Some(status);
        shuffle.available += 1;
        if shuffle.is_complete() {
            shuffle.completed_at = Some(self.epoch.advance());
        }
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
            Some((holder, lost)) if lost > launched => Absence::LostFrom(holder),
            _ if self.is_complete(id) && self.shuffles.get(&id).is_some_and(complete_at_launch) => Absence::Unexplained,
            _ => Absence::Foreseen,
        }
    }

    /// The bytes of each reduce partition.
    pub fn reduce_sizes(&self, id: ShuffleId) -> Vec<u64> {
        let Some(shuffle) = self.shuffles.get(&id) else { return Vec::new() };
        let mut totals = vec![0; shuffle.shape.reducers as usize];
        for status in shuffle.statuses() {
            for (total, bytes) in totals.iter_mut().zip(status.sizes.iter()) {
                *total += bytes;
            }
        }
        totals
    }

    pub fn measure(&self, footprint: &mut Footprint) {
        let Self { shuffles, by_executor, dropped_at, without_backup, epoch: _ } = self;
        footprint.data += shuffles.len() + without_backup + by_executor.values().map(BTreeSet::len).sum::<usize>();
        footprint.cluster += by_executor.len() + dropped_at.len();
    }

    fn slot(&self, id: ShuffleId, map: u32) -> Option<&MapSlot> {
        self.shuffles.get(&id)?.slots.get(map as usize)
    }

    /// Removes an output with all of its copies, and returns its slot.
    fn take(&mut self, id: ShuffleId, map: u32) -> Option<&mut MapSlot> {
        let shuffle = self.shuffles.get_mut(&id)?;
        let status = shuffle.slots.get_mut(map as usize)?.status.take()?;
        shuffle.locations.take();
        shuffle.available -= 1;
        self.without_backup -= usize::from(!status.is_backed_up());
        for executor in status.executors() {
            self.unlist(executor, id, map);
        }
        self.shuffles.get_mut(&id)?.slots.get_mut(map as usize)
    }

    fn unlist(&mut self, executor: ExecutorId, id: ShuffleId, map: u32) {
        if let Some(outputs) = self.by_executor.get_mut(&executor) {
            outputs.remove(&(id, map));
        }
    }
}
