//! Tests a filter's terms one after the other, each on the rows that the earlier ones have left.
//!
//! ```text
//! SELECT price FROM t WHERE mode = 'AIR' AND day < 100
//!
//! mode:   the term is tested once on the dictionary, and each row's key looks its verdict up
//! day:    decoded for the rows that are left, a seventh
//! price:  decoded for those that pass both
//! ```

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Column};
use datafusion::physical_expr::utils::collect_columns;
use firesteel_types::size::BATCH_ROWS;
use firesteel_types::{column, refuse};

use super::batch::{LazyBatch, Loaded};
use super::decoder::{Failure, Part};
use super::flat::{Encoded, Entries};
use super::selection::Offsets;
use crate::Result;
use crate::files::FilterTerm;

/// What it takes to test a row, apart from reading its values, in the bytes that could be read in that time.
const TEST_COST: f64 = 2.0;
/// A term that is not exact is tested again above the scan. It is given up here if more than this share pass it.
const MOST_PASSING: f64 = 0.5;

/// All the terms that read the same columns.
struct Test {
    /// Its columns are numbered as in `schema`.
    term: FilterTerm,
    schema: SchemaRef,
    /// The position of each among the wanted columns.
    columns: Vec<usize>,
    tested: Cell<usize>,
    passed: Cell<usize>,
    verdicts: RefCell<Verdicts>,
}

/// Whether each entry of a dictionary passes, and then a NULL.
#[derive(Default)]
struct Verdicts {
    dictionary: Weak<Entries>,
    /// `None` if some entry could not be converted. That is an error only in a row that is read.
    passes: Option<Vec<bool>>,
}

#[derive(Default)]
pub struct RowFilter {
    tests: Vec<Test>,
}

impl RowFilter {
    /// The terms refer to the columns of `schema`, of which some are `wanted` from the file.
    pub fn new(terms: &[FilterTerm], schema: &Schema, wanted: &[Field]) -> Result<Self> {
        let mut tests: Vec<Test> = Vec::new();
        for term in terms {
            let mut read: Vec<usize> = collect_columns(&term.condition).iter().map(Column::index).collect();
            read.sort_unstable();
            read.dedup();
            let renumbered = Arc::clone(&term.condition).transform_up(|part| {
                let Some(column) = part.downcast_ref::<Column>() else { return Ok(Transformed::no(part)) };
                let at = read.partition_point(|&other| other < column.index());
                Ok(Transformed::yes(Arc::new(Column::new(column.name(), at)) as _))
            });
            let condition = renumbered?.data;
            let position = |&at: &usize| wanted.iter().position(|field| field.name() == schema.field(at).name());
            let Some(columns) = read.iter().map(position).collect::<Option<Vec<_>>>() else {
                refuse!(Internal, "a scan's filter reads a column that is not in the files")
            };
            match tests.iter_mut().find(|test| test.columns == columns && test.term.is_exact == term.is_exact) {
                Some(Test { term: earlier, .. }) => {
                    earlier.condition =
                        Arc::new(BinaryExpr::new(Arc::clone(&earlier.condition), Operator::And, condition));
                }
                None => tests.push(Test {
                    term: FilterTerm { condition, ..term.clone() },
                    schema: Arc::new(schema.project(&read)?),
                    columns,
                    tested: Cell::new(0),
                    passed: Cell::new(0),
                    verdicts: RefCell::default(),
                }),
            }
        }
        Ok(Self { tests })
    }

    pub fn reads(&self, column: usize) -> bool {
        self.tests.iter().any(|test| test.columns.contains(&column))
    }

    /// Narrows the selection of a batch that has all the wanted columns.
    pub fn apply(&self, batch: &mut LazyBatch<'_>) -> Result<(), Failure> {
        let part = batch.part;
        let worthwhile = self.tests.iter().filter(|test| test.term.is_exact || test.passing() <= MOST_PASSING);
        let mut tests: Vec<(f64, &Test)> = worthwhile.map(|test| (test.cost_of_a_dropped_row(part), test)).collect();
        tests.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        for (at, (_, test)) in tests.iter().enumerate() {
            let rows = batch.selection.count();
            if rows == 0 {
                break;
            }
            let kept = test.kept(batch)?;
            test.tested.update(|tested| tested + rows);
            test.passed.update(|passed| passed + kept.as_ref().map_or(rows, |kept| kept.len()));
            if let Some(kept) = kept {
                let is_read_later = |column| tests[at + 1..].iter().any(|(_, later)| later.columns.contains(&column));
                batch.keep(&kept, |column| part.wanted()[column].is_output || is_read_later(column))?;
            }
        }
        Ok(())
    }
}

impl Test {
    /// The share of rows that pass. It starts at a half, and it takes some batches to move it far.
    fn passing(&self) -> f64 {
        (self.passed.get() + BATCH_ROWS / 8) as f64 / (self.tested.get() + BATCH_ROWS / 4) as f64
    }

    fn cost_of_a_dropped_row(&self, part: &Part) -> f64 {
        let bytes: f64 = self.columns.iter().map(|&column| part.stored_bytes_of_a_row(column)).sum();
        (TEST_COST + bytes) / (1.0 - self.passing())
    }

    /// The positions of those selected rows that pass, unless all do.
    fn kept(&self, batch: &mut LazyBatch<'_>) -> Result<Option<Offsets>, Failure> {
        let part = batch.part;
        let rows = batch.selection.count();
        let expected_rows = (part.rows() - batch.selection.span.start) as f64 * rows as f64;
        let expected_rows = expected_rows / batch.selection.span.len() as f64;
        if let [column] = self.columns[..]
            && let Loaded::Encoded(encoded) = batch.load(column)?
            && let Some((dictionary, keys)) = encoded.keys()
        {
            let mut verdicts = self.verdicts.borrow_mut();
            let is_known = |verdicts: &Verdicts| verdicts.dictionary.as_ptr() == Rc::as_ptr(dictionary);
            if !is_known(&verdicts) && 2.0 * (dictionary.count as f64) < expected_rows {
                let passes = self.test_dictionary(encoded, dictionary.count, part)?;
                *verdicts = Verdicts { dictionary: Rc::downgrade(dictionary), passes };
            }
            if let Some(passes) = verdicts.passes.as_ref().filter(|_| is_known(&verdicts)) {
                return Ok(keys_that_pass(keys, passes));
            }
        }
        let arrays = self.columns.iter().map(|&column| batch.values(column)).collect::<Result<_, _>>()?;
        let passes = self.test(arrays, rows)?;
        let count = passes.count_set_bits();
        Ok((count < rows).then(|| {
            let mut kept = Vec::with_capacity(count);
            kept.extend(passes.set_indices_u32());
            kept.into()
        }))
    }

    fn test(&self, arrays: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let batch = column::batch(&self.schema, arrays, rows)?;
        let values = self.term.condition.evaluate(&batch).map_err(self.term.explain)?.into_array(rows)?;
        let values = as_boolean_array(&values)?;
        Ok(match values.nulls() {
            None => values.values().clone(),
            Some(valid) if self.term.is_exact => values.values() & valid.inner(),
            Some(valid) => values.values() | &!valid.inner(),
        })
    }

    fn test_dictionary(&self, keys: &Encoded, count: usize, part: &Part) -> Result<Option<Vec<bool>>> {
        let mut passes = Vec::with_capacity(count + 1);
        for start in (0..=count).step_by(BATCH_ROWS) {
            let stored =
                keys.entries(start..(start + BATCH_ROWS).min(count + 1)).and_then(|entries| entries.to_array().ok());
            let Some(values) = stored.and_then(|stored| part.converted(self.columns[0], &stored).ok()) else {
                return Ok(None);
            };
            let rows = values.len();
            passes.extend(self.test(vec![values], rows)?.iter());
        }
        Ok(Some(passes))
    }
}

/// The positions of the keys that pass, unless all do. The last verdict is for all keys beyond it.
fn keys_that_pass(keys: &[u32], passes: &[bool]) -> Option<Offsets> {
    let last = passes.len().checked_sub(1)?;
    let mut kept = vec![0; keys.len()];
    let mut count = 0;
    for (at, &key) in keys.iter().enumerate() {
        // This takes no branch that depends on the data.
        kept[count] = at as u32;
        count += usize::from(passes[(key as usize).min(last)]);
    }
    kept.truncate(count);
    (count < keys.len()).then(|| kept.into())
}
