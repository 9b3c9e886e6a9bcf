//! Collections that hold what the memory budget allows, and put the rest on disk as sorted runs.

mod combiner;
mod group;
mod key_table;
mod runs;
mod sorter;

use std::hash::{BuildHasher, Hash};

use firesteel_runtime::{Task, codec};
use firesteel_storage::Reservation;
use serde::Serialize;

pub use combiner::{combine, combine_partly};
pub use group::{Cogroup, Group, GroupValues, cogroup};
pub use runs::read_spill;
pub use sorter::sort;

/// An operator's share of the budget.
struct Allowance {
    reservation: Reservation,
    /// What it may use even when the budget is spent, so that it never spills crumbs.
    floor: usize,
}

impl Allowance {
    fn new(task: &Task) -> Self {
        Self { reservation: task.budget().reserve(), floor: (task.budget().total() / 16).min(2 << 20) }
    }

    fn permits(&mut self, bytes: usize) -> bool {
        self.reservation.try_work(bytes) || bytes <= self.floor
    }

    /// Keeps the share until `records` have all been read or dropped.
    fn hold_for<I: Iterator>(self, records: I) -> impl Iterator<Item = I::Item> {
        let mut held = Some((records, self));
        std::iter::from_fn(move || {
            let record = held.as_mut()?.0.next();
            if record.is_none() {
                held = None;
            }
            record
        })
    }
}

/// The memory that a record owns beyond its own size.
#[inline]
fn owned_bytes<T: Serialize>(record: &T) -> usize {
    codec::weigh(record) - size_of::<T>()
}

/// Orders keys that have no order of their own. Its seed is not the partitioner's, whose hashes are alike within a
/// partition.
#[inline]
fn key_order<K: Hash>(key: &K) -> u64 {
    foldhash::quality::FixedState::with_seed(1).hash_one(key)
}
