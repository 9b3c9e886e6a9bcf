//! Writes a map task's output: a buffer for each reducer, sealed into a block whenever it is full or memory is short.

use firesteel_scheduler::ShuffleId;
use firesteel_storage::{PartsWriter, Reservation, Residence, block};

use super::{Task, TaskResult};
use crate::TaskOutput;
use crate::event::CachedBlock;

/// An output up to this size stays in memory, if the budget has room.
pub(super) const SMALL_OUTPUT: usize = 256 << 10;
/// The buffers may always take this much, and ask the budget for more in steps of it.
const STEP: usize = 512 << 10;
const MAX_BUFFERED: usize = 32 << 20;
/// The most capacity that an emptied buffer keeps.
const MAX_KEPT: usize = 4 * block::TARGET_BYTES;

/// Builds one map output.
pub struct ShuffleWriter {
    task: Task,
    shuffle: ShuffleId,
    buffers: Vec<Vec<u8>>,
    /// The capacity of all buffers.
    held: usize,
    allowed: usize,
    reservation: Reservation,
    parts: PartsWriter,
}

impl ShuffleWriter {
    /// A writer for the running task.
    pub fn new(task: &Task, shuffle: ShuffleId, reducers: u32) -> Self {
        Self {
            task: task.clone(),
            shuffle,
            buffers: vec![Vec::new(); reducers as usize],
            held: 0,
            allowed: STEP,
            reservation: task.budget().reserve(),
            parts: task.parts_writer(Residence::MemoryUpTo(SMALL_OUTPUT)),
        }
    }

    /// Lets `write` append whole records to a reducer's bytes. Blocks are cut only between calls.
    #[inline]
    pub fn write(&mut self, reducer: usize, write: impl FnOnce(&mut Vec<u8>) -> TaskResult<()>) -> TaskResult<()> {
        let buffer = &mut self.buffers[reducer];
        let capacity = buffer.capacity();
        write(buffer)?;
        self.held += buffer.capacity() - capacity;
        if buffer.len() >= block::TARGET_BYTES {
            self.parts.append(reducer as u32, buffer)?;
            buffer.clear();
            // The room that one large record needed would otherwise crowd out the other reducers' buffers.
            if buffer.capacity() > MAX_KEPT {
                self.held -= std::mem::take(buffer).capacity();
            }
        }
        if self.held > self.allowed { self.make_room() } else { Ok(()) }
    }

    /// Appends whole records that are encoded already. If they fill a block, they are sealed without a copy.
    pub fn write_encoded(&mut self, reducer: usize, records: &[u8]) -> TaskResult<()> {
        if records.len() < block::TARGET_BYTES {
            return self.write(reducer, |buffer| {
                buffer.extend_from_slice(records);
                Ok(())
            });
        }
        let earlier = &mut self.buffers[reducer];
        if !earlier.is_empty() {
            self.parts.append(reducer as u32, earlier)?;
            earlier.clear();
        }
        Ok(self.parts.append(reducer as u32, records)?)
    }

    #[cold]
    fn make_room(&mut self) -> TaskResult<()> {
        let wanted = self.held + STEP;
        if wanted <= MAX_BUFFERED && self.reservation.try_work(wanted) {
            self.allowed = wanted;
            return Ok(());
        }
        self.flush()
    }

    fn flush(&mut self) -> TaskResult<()> {
        for (reducer, buffer) in (0..).zip(&mut self.buffers) {
            let buffer = std::mem::take(buffer);
            if !buffer.is_empty() {
                self.parts.append(reducer, &buffer)?;
            }
        }
        self.held = 0;
        Ok(())
    }

    /// Makes the output readable by reducers.
    pub fn finish(self) -> TaskResult<TaskOutput> {
        Ok(self.finish_and_describe()?.0)
    }

    /// Like [`finish`](Self::finish), and says how the output is stored.
    pub fn finish_and_describe(mut self) -> TaskResult<(TaskOutput, CachedBlock)> {
        self.flush()?;
        let parts = self.parts.finish()?;
        let sizes = parts.sizes(self.buffers.len() as u32);
        self.task.metrics().shuffle_write_bytes += parts.bytes();
        let stored = CachedBlock { bytes: parts.bytes(), in_memory: parts.in_memory() };
        self.task.shared().store.put_map_output(self.shuffle, self.task.description().id, parts);
        Ok((TaskOutput::Map(sizes), stored))
    }
}
