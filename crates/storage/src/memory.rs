//! The one memory budget on which everything that grows with the data draws.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A number of bytes that an executor's tasks share.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    free: Arc<AtomicUsize>,
    total: usize,
}

impl MemoryBudget {
    /// A budget of `total` bytes.
    pub fn new(total: usize) -> Self {
        Self { free: Arc::new(AtomicUsize::new(total)), total }
    }

    /// The whole budget.
    pub fn total(&self) -> usize {
        self.total
    }

    /// What is not reserved now.
    pub fn free(&self) -> usize {
        self.free.load(Relaxed)
    }

    /// A reservation of nothing yet.
    pub fn reserve(&self) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }
}

/// A share of the budget, which returns when this is dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: MemoryBudget,
    bytes: usize,
}

impl Reservation {
    /// Tries to hold `bytes` of working memory. It may not exceed twice what it leaves free, so the first operator to
    /// ask cannot starve the next one, and operators that compete end up with like shares.
    pub fn try_work(&mut self, bytes: usize) -> bool {
        self.try_resize(bytes, bytes / 2)
    }

    /// Tries to hold `bytes` for longer than a task lasts. Half of the budget is always left for running tasks.
    pub fn try_keep(&mut self, bytes: usize) -> bool {
        self.try_resize(bytes, self.budget.total / 2)
    }

    /// Gives everything back.
    pub fn release(&mut self) {
        self.try_resize(0, 0);
    }

    fn try_resize(&mut self, bytes: usize, leave: usize) -> bool {
        let resized = self.budget.free.fetch_update(Relaxed, Relaxed, |free| {
            (free + self.bytes).checked_sub(bytes).filter(|&left| bytes <= self.bytes || left >= leave)
        });
        if resized.is_ok() {
            self.bytes = bytes;
        }
        resized.is_ok()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_operator_leaves_room_for_the_next() {
        let budget = MemoryBudget::new(900);
        let (mut first, mut second) = (budget.reserve(), budget.reserve());
        assert!(!first.try_work(601));
        assert!(first.try_work(600));
        assert!(second.try_work(200));
        assert!(first.try_work(599), "shrinking is always allowed");
        drop((first, second));
        assert_eq!(budget.free(), 900);
    }

    #[test]
    fn stored_blocks_leave_half_for_tasks() {
        let budget = MemoryBudget::new(900);
        let (mut first, mut second) = (budget.reserve(), budget.reserve());
        assert!(first.try_keep(450));
        assert!(!second.try_keep(1));
    }
}
