//! The memory of one task's operators.

use std::fmt;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

use super::BATCH_BYTES;

/// Like shares for the operators that can spill, with a few batches' worth for each whatever the others hold. An
/// operator that is refused its first batch has nothing to spill, and would fail.
#[derive(Debug)]
pub struct TaskPool {
    shares: FairSpillPool,
    floor: usize,
}

impl TaskPool {
    pub fn new(bytes: usize) -> Self {
        Self { shares: FairSpillPool::new(bytes), floor: 4 * BATCH_BYTES }
    }
}

impl fmt::Display for TaskPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shares.fmt(f)
    }
}

impl MemoryPool for TaskPool {
    fn name(&self) -> &str {
        "task"
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        if reservation.size() + additional > self.floor {
            return self.shares.try_grow(reservation, additional);
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.shares.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.shares.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.shares.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.shares.shrink(reservation, shrink);
    }

    fn reserved(&self) -> usize {
        self.shares.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.shares.memory_limit()
    }
}
