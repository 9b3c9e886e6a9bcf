//! Build rows in memory, with an index of their keys.

use std::cell::Cell;

use datafusion::arrow::array::{ArrayRef, AsArray, DynComparator, Int64Array, RecordBatch, make_comparator};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::float_semantics::normalize_floats;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::exec_error::Result;
use crate::stage::hashes;

/// Stands for no row.
pub const NONE: u32 = u32::MAX;
/// The most that an index takes for each row.
pub const INDEX_BYTES_PER_ROW: usize = 48;
/// Integer keys are looked up by position while at least one in so many of those in their range is there.
const MAX_SPARSENESS: u64 = 8;
/// So are any whose range is no longer than this.
const SHORT_RANGE: u64 = 1 << 15;
const SEED: u64 = 0x7AB1E;

/// The keys of some rows.
pub struct Keys {
    columns: Vec<ArrayRef>,
    rows: usize,
    /// The rows that can match. With `None`, all can.
    matchable: Option<NullBuffer>,
    /// The only key, if it is an integer and NULL matches nothing.
    integers: Option<Int64Array>,
}

impl Keys {
    pub fn of(batch: &RecordBatch, columns: &[usize], nulls_match: bool) -> Result<Self> {
        let columns: Vec<_> = columns.iter().map(|&at| normalize_floats(batch.column(at))).collect();
        if nulls_match {
            return Ok(Self { columns, rows: batch.num_rows(), matchable: None, integers: None });
        }
        let matchable =
            columns.iter().fold(None, |all, key| NullBuffer::union(all.as_ref(), key.logical_nulls().as_ref()));
        let integers = match &columns[..] {
            [key] if key.data_type().is_signed_integer() => Some(cast(key, &DataType::Int64)?.as_primitive().clone()),
            _ => None,
        };
        Ok(Self { columns, rows: batch.num_rows(), matchable, integers })
    }

    pub fn can_match(&self, row: usize) -> bool {
        self.matchable.as_ref().is_none_or(|rows| rows.is_valid(row))
    }

    fn hashes(&self) -> Result<Vec<u64>> {
        let Some(integers) = &self.integers else { return hashes(&self.columns, self.rows, SEED) };
        // Both steps can be undone, so integers with equal hashes are equal.
        let mix = |&key: &i64| {
            let product = key.cast_unsigned().wrapping_mul(0x9E37_79B9_7F4A_7C15);
            product ^ (product >> 32)
        };
        Ok(integers.values().iter().map(mix).collect())
    }

    /// What tells apart keys whose hashes are equal.
    fn comparators(&self, other: &Self) -> Result<Vec<DynComparator>> {
        let pairs = self.columns.iter().zip(&other.columns).filter(|_| self.integers.is_none());
        pairs.map(|(own, other)| Ok(make_comparator(own, other, SortOptions::default())?)).collect()
    }
}

fn are_equal(comparators: &[DynComparator], left: usize, right: usize) -> bool {
    comparators.iter().all(|compare| compare(left, right).is_eq())
}

/// A key's hash, and the first row that has the key.
struct Head {
    hash: u64,
    row: u32,
}

enum Heads {
    /// The first row for each integer from `least` on.
    Dense {
        least: i64,
        rows: Vec<u32>,
    },
    Hashed(HashTable<Head>),
}

/// Finds the rows that have a key. With no key columns, all rows have the same key.
pub struct Index {
    keys: Keys,
    heads: Heads,
    /// For each row, the next with the same key.
    next: Vec<Cell<u32>>,
    /// Whether no key is in two rows.
    pub is_unique: bool,
}

impl Index {
    pub fn new(keys: Keys) -> Result<Self> {
        let mut next = vec![NONE; keys.rows];
        // Each row is put before those that follow it, so a key's rows come in their order.
        let rows = (0..keys.rows).rev().filter(|&row| keys.can_match(row));
        let heads = match keys.integers.as_ref().and_then(|integers| Some((integers, dense_range(integers)?))) {
            Some((integers, (least, count))) => {
                let mut heads = vec![NONE; count];
                for row in rows {
                    let head = &mut heads[integers.value(row).abs_diff(least) as usize];
                    next[row] = std::mem::replace(head, row as u32);
                }
                Heads::Dense { least, rows: heads }
            }
            None => {
                let hashes = keys.hashes()?;
                let comparators = keys.comparators(&keys)?;
                let mut heads = HashTable::with_capacity(if keys.columns.is_empty() { 1 } else { keys.rows });
                for row in rows {
                    let hash = hashes[row];
                    let is_same = |head: &Head| head.hash == hash && are_equal(&comparators, head.row as usize, row);
                    match heads.entry(hash, is_same, |head| head.hash) {
                        Entry::Occupied(head) => next[row] = std::mem::replace(&mut head.into_mut().row, row as u32),
                        Entry::Vacant(place) => drop(place.insert(Head { hash, row: row as u32 })),
                    }
                }
                Heads::Hashed(heads)
            }
        };
        let is_unique = next.iter().all(|&row| row == NONE);
        Ok(Self { keys, heads, next: next.into_iter().map(Cell::new).collect(), is_unique })
    }

    /// The first row with each of some keys, or [`NONE`].
    pub fn find(&self, keys: &Keys) -> Result<Vec<u32>> {
        let mut found: Vec<u32> = match (&self.heads, &keys.integers) {
            (Heads::Dense { least, rows }, integers) => {
                let head = |key: &i64| rows.get(key.wrapping_sub(*least) as usize).copied().unwrap_or(NONE);
                integers.as_ref().map_or_else(|| vec![NONE; keys.rows], |keys| keys.values().iter().map(head).collect())
            }
            (Heads::Hashed(heads), _) => {
                let comparators = self.keys.comparators(keys)?;
                let head = |(row, hash): (usize, u64)| {
                    let is_same = |head: &Head| head.hash == hash && are_equal(&comparators, head.row as usize, row);
                    heads.find(hash, is_same).map_or(NONE, |head| head.row)
                };
                keys.hashes()?.into_iter().enumerate().map(head).collect()
            }
        };
        if let Some(matchable) = &keys.matchable {
            for row in (!matchable.inner()).set_indices() {
                found[row] = NONE;
            }
        }
        Ok(found)
    }

    /// For each of its rows, the first that has the same key. It must be called before any row is skipped.
    pub fn heads(&self) -> Vec<u32> {
        let mut heads: Vec<u32> = (0..self.next.len() as u32).collect();
        for (row, next) in self.next.iter().enumerate().filter(|(_, next)| next.get() != NONE) {
            heads[next.get() as usize] = heads[row];
        }
        heads
    }

    /// The next row with the same key, or [`NONE`].
    #[inline]
    pub fn next(&self, row: u32) -> u32 {
        if self.is_unique { NONE } else { self.next[row as usize].get() }
    }

    /// The first row with the same key, from `row` on, that is not done. Those that are done are linked straight to it,
    /// so that they are passed over only once.
    pub fn skip_done(&self, mut row: u32, is_done: impl Fn(u32) -> bool) -> u32 {
        let mut found = row;
        while found != NONE && is_done(found) {
            found = self.next(found);
        }
        while row != found {
            row = self.next[row as usize].replace(found);
        }
        found
    }
}

/// The least of some integers and the length of their range, if they fill enough of it.
fn dense_range(integers: &Int64Array) -> Option<(i64, usize)> {
    let least = datafusion::arrow::compute::min(integers)?;
    let spread = datafusion::arrow::compute::max(integers)?.abs_diff(least);
    (spread < SHORT_RANGE.max(MAX_SPARSENESS * integers.len() as u64)).then(|| (least, spread as usize + 1))
}
