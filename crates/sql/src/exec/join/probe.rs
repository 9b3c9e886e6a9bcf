//! Joins probe rows to the build rows that are in memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array, new_null_array};
use datafusion::arrow::compute::take;
use datafusion::common::cast::as_boolean_array;
use datafusion::execution::memory_pool::MemoryReservation;

use super::ranges::{Cursor, RangeIndex};
use super::table::{Index, Keys, NONE};
use super::{Alone, Joining, Layout, Source};
use crate::exec::batches;
use crate::exec::expressions::Evaluator;
use crate::exec_error::Result;
use crate::stage::size::{self, RowSizes};
use crate::stage::{self, BATCH_ROWS, Batches};

/// For each of some rows, whether it has a match so far.
pub struct Matches {
    bits: Vec<Cell<u64>>,
    unmatched: Cell<usize>,
}

impl Matches {
    pub fn none(rows: usize) -> Rc<Self> {
        Rc::new(Self { bits: vec![Cell::new(0); rows.div_ceil(64)], unmatched: Cell::new(rows) })
    }

    pub fn has_all(&self) -> bool {
        self.unmatched.get() == 0
    }

    fn has(&self, row: u32) -> bool {
        (self.bits[row as usize / 64].get() >> (row % 64)) & 1 == 1
    }

    fn add(&self, row: u32) {
        self.unmatched.update(|unmatched| unmatched - usize::from(!self.has(row)));
        self.bits[row as usize / 64].update(|bits| bits | (1 << (row % 64)));
    }
}

/// A batch of one side.
struct Rows {
    batch: RecordBatch,
    sizes: RowSizes,
    widest: usize,
    matches: Rc<Matches>,
    _reservation: Option<MemoryReservation>,
}

impl Rows {
    fn new(batch: RecordBatch, matches: Rc<Matches>, reservation: Option<MemoryReservation>) -> Rc<Self> {
        let sizes = RowSizes::of(batch.columns());
        Rc::new(Self { widest: sizes.widest(), sizes, batch, matches, _reservation: reservation })
    }
}

/// Some of a side's rows, by their numbers.
struct Picked<'a> {
    rows: &'a Rows,
    numbers: UInt32Array,
    /// Whether each number is one more than the one before it, so that nothing need be copied.
    is_run: bool,
}

impl<'a> Picked<'a> {
    fn new(rows: &'a Rows, numbers: Vec<u32>) -> Self {
        let is_run = numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        Self { rows, numbers: numbers.into(), is_run }
    }

    fn column(&self, at: usize) -> Result<ArrayRef> {
        let column = self.rows.batch.column(at);
        match self.numbers.values().first() {
            Some(&first) if self.is_run => Ok(column.slice(first as usize, self.numbers.len())),
            _ => Ok(take(column, &self.numbers, None)?),
        }
    }

    fn marks(&self) -> ArrayRef {
        Arc::new(BooleanArray::from_unary(&self.numbers, |row| self.rows.matches.has(row)))
    }
}

impl Layout {
    /// A side that is left out gives NULLs.
    fn batch(&self, build: Option<&Picked<'_>>, probe: Option<&Picked<'_>>) -> Result<RecordBatch> {
        let either = build.or(probe);
        let rows = either.map_or(0, |picked| picked.numbers.len());
        let mut columns = Vec::with_capacity(self.columns.len());
        for (source, field) in self.columns.iter().zip(self.schema.fields()) {
            let column = match *source {
                Source::Build(at) => build.map(|picked| picked.column(at)).transpose()?,
                Source::Probe(at) => probe.map(|picked| picked.column(at)).transpose()?,
                Source::Mark => either.map(Picked::marks),
            };
            columns.push(column.unwrap_or_else(|| new_null_array(field.data_type(), rows)));
        }
        stage::batch(&self.schema, columns, rows)
    }
}

#[derive(Clone, Copy)]
enum Role {
    Build,
    Probe,
}

/// The rows of one side that the join gives by themselves.
fn alone(joining: &Rc<Joining>, role: Role, rows: &Rc<Rows>) -> Batches {
    let (side, other) = match role {
        Role::Build => (&joining.build, &joining.probe),
        Role::Probe => (&joining.probe, &joining.build),
    };
    let all = 0..rows.batch.num_rows() as u32;
    let numbers: Vec<u32> = match side.alone {
        Alone::None => Vec::new(),
        Alone::Matched => all.filter(|&row| rows.matches.has(row)).collect(),
        Alone::Unmatched => all.filter(|&row| !rows.matches.has(row)).collect(),
        Alone::All => all.collect(),
    };
    let null_bytes = if joining.gives_pairs { stage::row_bytes(&other.schema) as usize } else { 0 };
    let joining = Rc::clone(joining);
    let rows = Rc::clone(rows);
    let mut given = 0;
    batches::from_fn(move || {
        let sizes = numbers[given..].iter().map(|&row| rows.sizes.get(row as usize) + null_bytes);
        let count = size::rows_that_fit(sizes, joining.context.batch_bytes);
        if count == 0 {
            return Ok(None);
        }
        let picked = Picked::new(&rows, numbers[given..given + count].to_vec());
        given += count;
        match role {
            Role::Build => joining.output.batch(Some(&picked), None).map(Some),
            Role::Probe => joining.output.batch(None, Some(&picked)).map(Some),
        }
    })
}

/// Build rows that are ready to be probed.
pub struct Table {
    joining: Rc<Joining>,
    rows: Rc<Rows>,
    index: Index,
    ranges: Option<RangeIndex>,
    filter: Option<RefCell<Evaluator>>,
}

impl Table {
    pub fn new(joining: &Rc<Joining>, batch: RecordBatch, reservation: MemoryReservation) -> Result<Rc<Self>> {
        let evaluator = |expr| RefCell::new(Evaluator::new(vec![Arc::clone(expr)], &joining.context));
        let matches = Matches::none(batch.num_rows());
        let index = Index::new(Keys::of(&batch, &joining.build.keys, joining.nulls_match)?)?;
        Ok(Rc::new(Self {
            joining: Rc::clone(joining),
            ranges: RangeIndex::new(&joining.bounds, &batch, &index, &joining.context)?,
            index,
            rows: Rows::new(batch, matches, Some(reservation)),
            filter: joining.filter.as_ref().map(|filter| evaluator(&filter.expr)),
        }))
    }

    /// The join's rows for this table and some probe batches, each of which comes with its rows' matches so far. The
    /// probe rows that the join gives by themselves are among them only if this table `is_last`.
    pub fn probe_all(
        self: Rc<Self>,
        mut probe: impl Iterator<Item = Result<(RecordBatch, Rc<Matches>)>> + 'static,
        is_last: bool,
    ) -> Batches {
        if self.rows.batch.num_rows() == 0 && self.joining.probe.alone == Alone::None {
            return Box::new(std::iter::empty());
        }
        let table = Rc::clone(&self);
        let probed = stage::chain(std::iter::from_fn(move || {
            if table.joining.wants_only_matches_of(&table.joining.build) && table.rows.matches.has_all() {
                return None;
            }
            Some(probe.next()?.and_then(|(batch, matches)| table.probe(batch, matches, is_last)))
        }));
        Box::new(probed.chain(batches::lazily(move || Ok(alone(&self.joining, Role::Build, &self.rows)))))
    }

    fn probe(self: &Rc<Self>, batch: RecordBatch, matches: Rc<Matches>, is_last: bool) -> Result<Batches> {
        let mut candidates = self.index.find(&Keys::of(&batch, &self.joining.probe.keys, self.joining.nulls_match)?)?;
        let mut cursors = None;
        if let Some(ranges) = &self.ranges {
            cursors = ranges.cursors(&batch, &candidates)?;
            for (candidate, cursor) in candidates.iter_mut().zip(cursors.iter_mut().flatten()) {
                *candidate = ranges.next(cursor);
            }
        }
        let rows = Rows::new(batch, matches, None);
        let mut probe = Probe { table: Rc::clone(self), rows: Rc::clone(&rows), candidates, cursors, row: 0, quota: 1 };
        let pairs = batches::from_fn(move || probe.next_batch());
        if !is_last {
            return Ok(pairs);
        }
        let joining = Rc::clone(&self.joining);
        Ok(Box::new(pairs.chain(batches::lazily(move || Ok(alone(&joining, Role::Probe, &rows))))))
    }
}

/// Pairs of rows, by their numbers.
#[derive(Default)]
struct Pairs {
    build: Vec<u32>,
    probe: Vec<u32>,
}

impl Pairs {
    /// Each probe row with its only candidate, if it has one. Which rows do is hard to predict, so this does not branch.
    fn of_all(mut build: Vec<u32>) -> Self {
        let mut probe = vec![0; build.len()];
        let mut count = 0;
        for row in 0..build.len() {
            let candidate = build[row];
            build[count] = candidate;
            probe[count] = row as u32;
            count += usize::from(candidate != NONE);
        }
        build.truncate(count);
        probe.truncate(count);
        Self { build, probe }
    }
}

/// One probe batch on its way through a table.
struct Probe {
    table: Rc<Table>,
    rows: Rc<Rows>,
    /// For each probe row, the next build row with its key that it has not been paired with.
    candidates: Vec<u32>,
    /// In a range join, these lead from each candidate to the next.
    cursors: Option<Vec<Cursor>>,
    /// The next row in this round.
    row: usize,
    /// If one match is enough for a row: how many of its candidates are tried in this round.
    quota: usize,
}

impl Probe {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let table = Rc::clone(&self.table);
        let joining = &table.joining;
        if !joining.gives_pairs && joining.filter.is_none() {
            self.match_by_keys();
            return Ok(None);
        }
        while self.row < self.candidates.len() {
            joining.context.task.check_killed()?;
            let pairs = self.next_pairs();
            let pairs = self.passing(pairs)?;
            if joining.build.alone != Alone::None {
                pairs.build.iter().for_each(|&row| table.rows.matches.add(row));
            }
            if joining.probe.alone != Alone::None {
                pairs.probe.iter().for_each(|&row| self.rows.matches.add(row));
            }
            if joining.gives_pairs && !pairs.build.is_empty() {
                let build = Picked::new(&table.rows, pairs.build);
                return joining.output.batch(Some(&build), Some(&Picked::new(&self.rows, pairs.probe))).map(Some);
            }
        }
        Ok(None)
    }

    /// Notes which rows have a match, without making pairs: a hot key on both sides has too many of those.
    fn match_by_keys(&mut self) {
        let Table { joining, index, rows: build, .. } = &*self.table;
        for (row, mut candidate) in (0..).zip(self.candidates.drain(..)) {
            if candidate != NONE {
                self.rows.matches.add(row);
            }
            while joining.build.alone != Alone::None && candidate != NONE && !build.matches.has(candidate) {
                build.matches.add(candidate);
                candidate = index.next(candidate);
            }
        }
    }

    /// As many of the next pairs with equal keys as fit in a batch. A join that only asks whether a row has a match
    /// leaves out the rows that have one, so that a hot key on both sides need not take quadratic time.
    fn next_pairs(&mut self) -> Pairs {
        let Table { joining, index, ranges, rows: build, .. } = &*self.table;
        let mut ranges = ranges.as_ref().zip(self.cursors.as_deref_mut());
        let batch_bytes = joining.context.batch_bytes;
        let is_wide = (build.widest + self.rows.widest) * BATCH_ROWS > 2 * batch_bytes;
        if index.is_unique && ranges.is_none() && joining.gives_pairs && !is_wide && self.candidates.len() <= BATCH_ROWS
        {
            return Pairs::of_all(std::mem::take(&mut self.candidates));
        }
        let wants_probe_matches = joining.wants_only_matches_of(&joining.probe);
        let wants_build_matches = joining.wants_only_matches_of(&joining.build);
        let quota = if wants_probe_matches { self.quota } else { usize::MAX };
        let mut pairs = Pairs { build: Vec::with_capacity(BATCH_ROWS), probe: Vec::with_capacity(BATCH_ROWS) };
        let mut bytes = 0;
        for (row, candidate) in self.candidates.iter_mut().enumerate().skip(self.row) {
            if wants_probe_matches && self.rows.matches.has(row as u32) {
                *candidate = NONE;
            }
            for _ in 0..quota {
                if wants_build_matches {
                    let is_done = |row| build.matches.has(row);
                    *candidate = match &mut ranges {
                        Some((ranges, cursors)) => ranges.skip_done(&mut cursors[row], *candidate, is_done),
                        None => index.skip_done(*candidate, is_done),
                    };
                }
                if *candidate == NONE {
                    break;
                }
                if is_wide {
                    bytes += build.sizes.get(*candidate as usize) + self.rows.sizes.get(row);
                }
                if pairs.build.len() == BATCH_ROWS || bytes > batch_bytes && !pairs.build.is_empty() {
                    self.row = row;
                    return pairs;
                }
                pairs.build.push(*candidate);
                pairs.probe.push(row as u32);
                *candidate = match &mut ranges {
                    Some((ranges, cursors)) => ranges.next(&mut cursors[row]),
                    None => index.next(*candidate),
                };
            }
        }
        let unfinished = self.candidates.iter().position(|&candidate| candidate != NONE);
        self.row = unfinished.unwrap_or(self.candidates.len());
        self.quota = self.quota.saturating_mul(4);
        pairs
    }

    /// The pairs that meet the join's condition.
    fn passing(&self, pairs: Pairs) -> Result<Pairs> {
        let (Some(condition), Some(evaluator)) = (&self.table.joining.filter, &self.table.filter) else {
            return Ok(pairs);
        };
        if pairs.build.is_empty() {
            return Ok(pairs);
        }
        let build = Picked::new(&self.table.rows, pairs.build);
        let probe = Picked::new(&self.rows, pairs.probe);
        let verdicts = evaluator.borrow_mut().test(condition.input.batch(Some(&build), Some(&probe))?)?;
        let mut passed = Pairs::default();
        for at in as_boolean_array(&verdicts)?.values().set_indices().filter(|&at| verdicts.is_valid(at)) {
            passed.build.push(build.numbers.value(at));
            passed.probe.push(probe.numbers.value(at));
        }
        Ok(passed)
    }
}
