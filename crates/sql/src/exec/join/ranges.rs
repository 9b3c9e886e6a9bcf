//! A range join: finds the build rows that are within a probe row's [bounds](super::bounds), without trying the others.
//!
//! Each bound becomes `coordinate <= limit`, with an integer coordinate for each build row and a limit for each probe
//! row. The rows of one key are sorted by their first coordinate, so the first bound leaves a prefix of them. A tree of
//! the least second coordinates then leads from one row of that prefix which meets the second bound to the next. That
//! serves alike whether the build side has the intervals, the points, or both sides have intervals.
//!
//! It may find too many rows, but never too few: the join's whole condition is still applied to them.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_comparator};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::{SortOptions, cast, sort_to_indices};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::float_semantics::normalize_floats;
use datafusion::physical_expr::expressions::Column;

use super::bounds::Bound;
use super::table::{Index, NONE};
use crate::exec::OperatorContext;
use crate::exec::expressions::{Evaluator, Expr};
use crate::exec_error::Result;

/// About the most that it takes for each row, while it is being built.
pub const RANGE_BYTES_PER_ROW: usize = 80;
/// If a row shares its key with fewer than this on average, trying them all is quicker than sorting them.
const MIN_ROWS_PER_KEY: u64 = 16;
/// A node of the tree has two to this power children.
const FANOUT_BITS: usize = 3;
const FANOUT: usize = 1 << FANOUT_BITS;
/// The coordinate of a row that has been removed. Every limit is less.
const REMOVED: i64 = i64::MAX;

/// Turns the values of one bound into integers that are in the same order.
enum Scale {
    /// They are integers already, or dates or times.
    Integers,
    /// By their place among the build side's values, of which `sorted` has those that are not NULL.
    Ranks { values: ArrayRef, sorted: Vec<u32> },
}

impl Scale {
    fn of(values: &ArrayRef) -> Result<Self> {
        let ty = values.data_type();
        if ty.is_signed_integer() || matches!(ty, DataType::Date32 | DataType::Timestamp(..)) {
            return Ok(Self::Integers);
        }
        let order = sort_to_indices(values, None, None)?;
        let sorted = order.values().iter().copied().filter(|&row| values.is_valid(row as usize)).collect();
        Ok(Self::Ranks { values: Arc::clone(values), sorted })
    }

    /// What it gives for a NULL means nothing.
    fn apply(&self, values: &ArrayRef) -> Result<Vec<i64>> {
        let Self::Ranks { values: known, sorted } = self else {
            return Ok(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().values().to_vec());
        };
        let compare = make_comparator(known, values, SortOptions::default())?;
        let rank = |row| {
            let below = sorted.partition_point(|&other| compare(other as usize, row).is_lt());
            let is_known = sorted.get(below).is_some_and(|&other| compare(other as usize, row).is_eq());
            2 * below as i64 + i64::from(is_known)
        };
        Ok((0..values.len()).map(rank).collect())
    }
}

/// Computes one side of a bound.
struct Operand {
    expr: Expr,
    evaluator: RefCell<Evaluator>,
}

impl Operand {
    fn new(expr: &Expr, context: &OperatorContext) -> Self {
        Self { expr: Arc::clone(expr), evaluator: RefCell::new(Evaluator::new(vec![Arc::clone(expr)], context)) }
    }

    /// `None` if any row fails. Only the whole condition can say whether that row's error counts.
    fn values(&self, batch: &RecordBatch) -> Option<ArrayRef> {
        Some(normalize_floats(&match self.expr.downcast_ref::<Column>() {
            Some(column) => Arc::clone(batch.column(column.index())),
            None => self.evaluator.borrow_mut().test(batch.clone()).ok()?,
        }))
    }
}

/// One bound, as a table applies it.
struct Axis {
    bound: Bound,
    scale: Scale,
    probe: Operand,
}

impl Axis {
    /// The coordinates of build rows, or with `is_limit` the limits of probe rows.
    fn place(&self, values: &ArrayRef, is_limit: bool) -> Result<Vec<i64>> {
        let margin = i64::from(is_limit && self.bound.is_strict);
        let mut places = self.scale.apply(values)?;
        for place in &mut places {
            let oriented = if self.bound.is_upper { *place } else { !*place };
            *place = oriented.saturating_sub(margin).min(REMOVED - 1);
        }
        Ok(places)
    }
}

/// Some numbers, and above them levels in which each is the least of [`FANOUT`] below it.
struct MinTree(Vec<Vec<Cell<i64>>>);

fn least(numbers: &[Cell<i64>]) -> i64 {
    numbers.iter().map(Cell::get).min().unwrap_or(REMOVED)
}

impl MinTree {
    fn new(numbers: impl Iterator<Item = i64>) -> Self {
        let mut levels: Vec<Vec<_>> = vec![numbers.map(Cell::new).collect()];
        while let Some(top) = levels.last().filter(|top| top.len() > FANOUT) {
            let above = top.chunks(FANOUT).map(least).map(Cell::new).collect();
            levels.push(above);
        }
        Self(levels)
    }

    /// The first place in `start..end` whose number is at most `limit`.
    fn first_within(&self, start: usize, end: usize, limit: i64) -> Option<usize> {
        let mut level = 0;
        let mut at = start;
        while at << (FANOUT_BITS * level) < end {
            if self.0[level][at].get() > limit {
                at += 1;
                while at.is_multiple_of(FANOUT) && level + 1 < self.0.len() {
                    at /= FANOUT;
                    level += 1;
                }
            } else if level > 0 {
                at *= FANOUT;
                level -= 1;
            } else {
                return Some(at);
            }
        }
        None
    }

    fn remove(&self, mut at: usize) {
        self.0[0][at].set(REMOVED);
        for (below, above) in self.0.iter().zip(&self.0[1..]) {
            at /= FANOUT;
            above[at].set(least(&below[at * FANOUT..below.len().min((at + 1) * FANOUT)]));
        }
    }
}

/// How far one probe row has come through the sorted build rows.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    next: u32,
    end: u32,
    /// For the second coordinate.
    limit: i64,
}

/// The build rows of a table, sorted by their key and their first coordinate. Those with a NULL bound are left out.
pub struct RangeIndex {
    axes: Vec<Axis>,
    rows: Vec<u32>,
    /// By the first row that has a key: where that key's rows start. They end where the next entry says.
    starts: Vec<u32>,
    first: Vec<i64>,
    second: MinTree,
}

/// Each row's place on both axes. With one bound, all places on the second are 0.
struct Places {
    on_axes: [Vec<i64>; 2],
    /// The rows with no NULL in any bound. With `None`, that is all.
    known: Option<NullBuffer>,
}

impl Places {
    fn of(axes: &[Axis], values: &[ArrayRef], is_limit: bool) -> Result<Self> {
        let place = |at: usize| match axes.get(at) {
            Some(axis) => axis.place(&values[at], is_limit),
            None => Ok(vec![0; values[0].len()]),
        };
        let known = values.iter().fold(None, |all, one| NullBuffer::union(all.as_ref(), one.nulls()));
        Ok(Self { on_axes: [place(0)?, place(1)?], known })
    }

    fn is_known(&self, row: usize) -> bool {
        self.known.as_ref().is_none_or(|rows| rows.is_valid(row))
    }
}

/// Whether many rows share their keys. `heads` has the first row with each row's key.
fn is_crowded(heads: &[u32]) -> bool {
    let mut counts = vec![0u32; heads.len()];
    heads.iter().for_each(|&head| counts[head as usize] += 1);
    counts.into_iter().map(|count| u64::from(count).pow(2)).sum::<u64>() >= MIN_ROWS_PER_KEY * heads.len() as u64
}

impl RangeIndex {
    /// `None` if every row with a probe row's key should be tried instead.
    pub fn new(bounds: &[Bound], batch: &RecordBatch, keys: &Index, context: &OperatorContext) -> Result<Option<Self>> {
        if bounds.is_empty() {
            return Ok(None);
        }
        let heads = keys.heads();
        if heads.is_empty() || !is_crowded(&heads) {
            return Ok(None);
        }
        let values = bounds.iter().map(|bound| Operand::new(&bound.build, context).values(batch));
        let Some(values) = values.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let axis = |(bound, values): (&Bound, &ArrayRef)| {
            Ok(Axis { bound: bound.clone(), scale: Scale::of(values)?, probe: Operand::new(&bound.probe, context) })
        };
        let axes = bounds.iter().zip(&values).map(axis).collect::<Result<Vec<_>>>()?;
        let places = Places::of(&axes, &values, false)?;
        drop(values);

        let [first, second] = &places.on_axes;
        let known = (0..heads.len()).filter(|&row| places.is_known(row));
        let mut sorted: Vec<_> = known.map(|row| (heads[row], first[row], row as u32)).collect();
        sorted.sort_unstable();
        let mut starts = vec![0; heads.len() + 1];
        sorted.iter().for_each(|&(head, ..)| starts[head as usize + 1] += 1);
        for head in 0..heads.len() {
            starts[head + 1] += starts[head];
        }
        Ok(Some(Self {
            axes,
            starts,
            rows: sorted.iter().map(|&(.., row)| row).collect(),
            first: sorted.iter().map(|&(_, coordinate, _)| coordinate).collect(),
            second: MinTree::new(sorted.iter().map(|&(.., row)| second[row as usize])),
        }))
    }

    /// A cursor for each probe row, given the first build row with its key. `None` if its bounds cannot be computed.
    pub fn cursors(&self, batch: &RecordBatch, heads: &[u32]) -> Result<Option<Vec<Cursor>>> {
        let values = self.axes.iter().map(|axis| axis.probe.values(batch));
        let Some(values) = values.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let limits = Places::of(&self.axes, &values, true)?;
        let [first, second] = &limits.on_axes;
        let cursor = |(row, &head): (usize, &u32)| {
            if head == NONE || !limits.is_known(row) {
                return Cursor::default();
            }
            let start = self.starts[head as usize];
            let with_key = &self.first[start as usize..self.starts[head as usize + 1] as usize];
            let within = with_key.partition_point(|&coordinate| coordinate <= first[row]);
            Cursor { next: start, end: start + within as u32, limit: second[row] }
        };
        Ok(Some(heads.iter().enumerate().map(cursor).collect()))
    }

    /// A cursor's next build row, or [`NONE`].
    pub fn next(&self, cursor: &mut Cursor) -> u32 {
        let found = self.second.first_within(cursor.next as usize, cursor.end as usize, cursor.limit);
        cursor.next = found.map_or(cursor.end, |at| at as u32 + 1);
        found.map_or(NONE, |at| self.rows[at])
    }

    /// The first of a cursor's rows, from `row` on, that is not done. `row` is the one that it gave last. Those that are
    /// done are removed, so that they are passed over only once.
    pub fn skip_done(&self, cursor: &mut Cursor, mut row: u32, is_done: impl Fn(u32) -> bool) -> u32 {
        while row != NONE && is_done(row) {
            self.second.remove(cursor.next as usize - 1);
            row = self.next(cursor);
        }
        row
    }
}
