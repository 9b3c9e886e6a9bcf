//! How a join runs: in one task, with one side broadcast, or with both shuffled, and whether with a Bloom filter.

use datafusion::common::JoinType;

use super::{Estimate, Tuning};
use crate::plan::sides::{Side, Sides, can_broadcast, can_drop_unmatched};
use crate::stage::{KeySet, ShuffleStats};

/// The driver builds a Bloom filter on one thread, and every executor holds it.
const MAX_BLOOM_FILTER_KEYS: u64 = 4_000_000;
/// For more rows than this, a job to fetch them costs little beside the rest.
const MAX_COPIED_BYTES: u64 = 4 << 20;
/// Guesses at rows are rough, so they count only if one side has this many times as many as the other.
const FAR_SMALLER: u64 = 16;
/// What a row with a key and one more value takes.
const LEAST_ROW_BYTES: u64 = 16;
/// The size of a plain scan is guessed from its files, and is taken to be at most this many times too high.
const MAX_OVERESTIMATE: u64 = 8;

/// What the plan says of a join on equal keys.
#[derive(Clone, Copy, Debug)]
pub struct JoinFacts {
    pub kind: JoinType,
    /// Whether a side has a broadcast hint.
    pub is_hinted: Sides<bool>,
    /// Whether a side may lack many of the keys in its tables.
    pub is_filtered: Sides<bool>,
    /// Whether a side has a join or an aggregate of its own, whose work a Bloom filter could cut.
    pub has_join_or_aggregate: Sides<bool>,
    /// The bytes that a side reads from its tables.
    pub scanned_bytes: Sides<u64>,
    /// The rows that each side gives, if its tables have statistics.
    pub guessed_rows: Option<Sides<u64>>,
    /// Whether a key differs from run to run, as `rand()` does.
    pub has_volatile_keys: bool,
}

/// What to do once the earlier stages of both sides have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStart {
    /// Each side is one task, and they are joined in that task.
    InOneTask { build: Side },
    /// This side is shuffled first, because its size may spare the other side some or all of its shuffle.
    Measure(Side),
    /// Neither side's size could change anything, so both are shuffled at once.
    ShuffleBoth,
}

/// What to do with a side that has been measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinStrategy {
    /// Send it to every task of the other side, which then need not move.
    Broadcast,
    /// Filter the other side by its keys, and shuffle what is left.
    FilterAndShuffle,
    /// Shuffle all of the other side.
    Shuffle,
}

impl Tuning {
    /// Whether this many bytes can be sent to every task.
    pub fn fits_broadcast(&self, bytes: u64, is_hinted: bool) -> bool {
        let is_wanted = is_hinted || self.broadcast_threshold.is_some_and(|threshold| bytes <= threshold);
        is_wanted && bytes <= self.max_broadcast_bytes
    }

    /// Whether a side of this size is broadcast.
    pub fn broadcasts(&self, join: &JoinFacts, side: Side, bytes: u64) -> bool {
        can_broadcast(join.kind, side) && self.fits_broadcast(bytes, join.is_hinted[side])
    }

    /// Whether the driver can build a Bloom filter of this many keys.
    pub fn fits_bloom_filter(&self, keys: u64) -> bool {
        keys <= MAX_BLOOM_FILTER_KEYS && keys * KeySet::KEY_BYTES <= self.max_broadcast_bytes
    }

    /// Whether the keys of `source` may filter the other side, which has about `other_bytes`.
    fn can_filter(&self, join: &JoinFacts, source: Side, other_bytes: u64) -> bool {
        self.bloom_filter_min_bytes.is_some_and(|least| other_bytes >= least)
            && can_drop_unmatched(join.kind, source.other())
            && join.is_filtered[source]
            && !join.is_hinted[source.other()]
            && !join.has_volatile_keys
    }

    /// Whether the keys of `source` are to filter the other side beneath its joins and aggregates, and in its scans.
    pub fn filters_early(&self, join: &JoinFacts, source: Side) -> bool {
        let other = source.other();
        let other_bytes = join.scanned_bytes[other];
        // The source is always shuffled, so it must not be far heavier than the work that it can save.
        let can_save_much = join.has_join_or_aggregate[other] && !join.is_filtered[other];
        let most = if can_save_much { other_bytes.saturating_mul(4) } else { other_bytes / 2 };
        self.is_far_smaller(join, source)
            || join.scanned_bytes[source] <= most && self.can_filter(join, source, other_bytes)
    }

    /// Whether a side is guessed to give so few rows that it should filter the other, however much it reads for them.
    fn is_far_smaller(&self, join: &JoinFacts, source: Side) -> bool {
        join.guessed_rows.is_some_and(|rows| {
            let other_rows = rows[source.other()];
            rows[source] <= other_rows / FAR_SMALLER
                && self.fits_bloom_filter(rows[source])
                && self.can_filter(join, source, other_rows.saturating_mul(LEAST_ROW_BYTES))
        })
    }

    /// The side to measure without waiting for the other's earlier stages: one whose keys filter the other, or else a
    /// table that is likely to be broadcast to a large one.
    pub fn early_side(&self, join: &JoinFacts) -> Option<Side> {
        let is_small_table = |&side: &Side| {
            !join.has_join_or_aggregate[side]
                && !join.is_hinted[side.other()]
                && self.broadcasts(join, side, join.scanned_bytes[side])
                && !self.fits_broadcast(join.scanned_bytes[side.other()], false)
        };
        let sides = || Side::BOTH.into_iter();
        let far_smaller = sides().find(|&side| self.is_far_smaller(join, side));
        far_smaller
            .or_else(|| sides().find(|&side| self.filters_early(join, side)))
            .or_else(|| sides().find(is_small_table))
    }

    /// How many bytes of a side that may be broadcast its tasks send the driver with their reports, in all.
    pub fn max_copied_bytes(&self, join: &JoinFacts, side: Side) -> u64 {
        let wanted = if join.is_hinted[side] { u64::MAX } else { self.broadcast_threshold.unwrap_or(0) };
        wanted.min(self.max_broadcast_bytes).min(MAX_COPIED_BYTES)
    }

    /// The side to build from, if each side is one task and one of them is surely small.
    pub fn build_side_in_one_task(&self, sides: Sides<Estimate>) -> Option<Side> {
        if sides.left.tasks != 1 || sides.right.tasks != 1 {
            return None;
        }
        let is_small = |&side: &Side| sides[side].size_is_reliable && self.fits_broadcast(sides[side].bytes, false);
        Side::BOTH.into_iter().filter(is_small).min_by_key(|&side| sides[side].bytes)
    }

    pub fn start_join(&self, join: &JoinFacts, sides: Sides<Estimate>) -> JoinStart {
        if let Some(build) = self.build_side_in_one_task(sides) {
            return JoinStart::InOneTask { build };
        }
        let can_filter = |side: Side| self.can_filter(join, side, sides[side.other()].bytes);
        let is_useful = |side: Side| {
            can_broadcast(join.kind, side) || can_filter(side) && sides[side].bytes <= sides[side.other()].bytes / 2
        };
        let first = Side::min_by_key(|side| (!is_useful(side), !join.is_hinted[side], sides[side].bytes));
        let least_bytes = match sides[first].may_shrink || join.is_hinted[first] {
            true => 0,
            false => sides[first].bytes / MAX_OVERESTIMATE,
        };
        if self.broadcasts(join, first, least_bytes) || can_filter(first) {
            JoinStart::Measure(first)
        } else {
            JoinStart::ShuffleBoth
        }
    }

    /// The strategy once `side` has been measured, and before the other side has run.
    pub fn join_strategy(&self, join: &JoinFacts, side: Side, measured: ShuffleStats, other: Estimate) -> JoinStrategy {
        let other_rows = other.bytes / other.row_bytes;
        if self.broadcasts(join, side, measured.bytes) {
            JoinStrategy::Broadcast
        } else if self.can_filter(join, side, other.bytes) && measured.rows <= other_rows / 2 {
            JoinStrategy::FilterAndShuffle
        } else {
            JoinStrategy::Shuffle
        }
    }
}

/// The side of a join with no keys that every task gets whole.
pub fn held_side(kind: JoinType, sides: Sides<Estimate>) -> Side {
    Side::min_by_key(|side| (!can_broadcast(kind, side), sides[side].bytes))
}
