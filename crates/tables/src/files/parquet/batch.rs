//! A batch whose columns are decoded when they are first needed, for the rows that are still selected then.

use datafusion::arrow::array::{ArrayRef, new_null_array};

use super::decoder::{Failure, Part};
use super::flat::Encoded;
use super::selection::{Offsets, Selection, narrowed, rows_of};
use crate::files::Columns;

/// The selected rows of a column.
pub enum Loaded {
    Encoded(Encoded),
    /// Values in the table's type. If there are offsets, only the values at those are selected.
    Values(ArrayRef, Option<Offsets>),
}

/// Gives the selected rows of one of a part's columns. It is asked for each at most once.
pub type Source<'a> = dyn FnMut(usize, &Selection) -> Result<Loaded, Failure> + 'a;

pub struct LazyBatch<'a> {
    pub part: &'a Part,
    pub selection: Selection,
    source: &'a mut Source<'a>,
    loaded: Vec<Option<Loaded>>,
}

impl<'a> LazyBatch<'a> {
    pub fn new(part: &'a Part, selection: Selection, source: &'a mut Source<'a>) -> Self {
        Self { loaded: part.wanted().iter().map(|_| None).collect(), part, selection, source }
    }

    fn take(&mut self, column: usize) -> Result<Loaded, Failure> {
        self.loaded[column].take().map_or_else(|| (self.source)(column, &self.selection), Ok)
    }

    pub fn load(&mut self, column: usize) -> Result<&Loaded, Failure> {
        let loaded = self.take(column)?;
        Ok(self.loaded[column].insert(loaded))
    }

    /// A column's selected values, in the table's type.
    pub fn values(&mut self, column: usize) -> Result<ArrayRef, Failure> {
        let values = match self.take(column)? {
            Loaded::Encoded(encoded) => self.part.converted(column, &encoded.to_array()?)?,
            Loaded::Values(values, offsets) => rows_of(values, offsets.as_ref()).map_err(crate::Error::from)?,
        };
        self.loaded[column] = Some(Loaded::Values(values.clone(), None));
        Ok(values)
    }

    /// Keeps the selected rows at some positions. The columns that are no longer needed are dropped.
    pub fn keep(&mut self, kept: &Offsets, is_needed: impl Fn(usize) -> bool) -> Result<(), Failure> {
        for column in 0..self.loaded.len() {
            self.loaded[column] = match self.loaded[column].take().filter(|_| is_needed(column)) {
                None => None,
                Some(Loaded::Encoded(encoded)) => Some(match encoded.narrowed(kept) {
                    Some(fewer) => Loaded::Encoded(fewer),
                    None => Loaded::Values(self.part.converted(column, &encoded.to_array()?)?, Some(kept.clone())),
                }),
                Some(Loaded::Values(values, offsets)) => {
                    Some(Loaded::Values(values, Some(narrowed(offsets.as_ref(), kept))))
                }
            };
        }
        self.selection.offsets = Some(narrowed(self.selection.offsets.as_ref(), kept));
        Ok(())
    }

    /// All the columns, for the rows that are selected.
    pub fn unfiltered(mut self) -> Result<Selected, Failure> {
        let arrays = (0..self.loaded.len()).map(|column| self.values(column)).collect::<Result<_, _>>()?;
        Ok(Selected { columns: Columns { arrays, rows: self.selection.count() }, selection: self.selection })
    }

    /// The rows that pass the filter, with NULLs in the columns that only it reads. If none does, there are no columns.
    pub fn filtered(mut self) -> Result<Selected, Failure> {
        let part = self.part;
        part.reading.filter.apply(&mut self)?;
        let rows = self.selection.count();
        let mut arrays = Vec::new();
        for (column, wanted) in part.wanted().iter().enumerate().filter(|_| rows > 0) {
            arrays.push(match wanted.is_output {
                true => self.values(column)?,
                false => new_null_array(wanted.field.data_type(), rows),
            });
        }
        Ok(Selected { columns: Columns { arrays, rows }, selection: self.selection })
    }
}

/// Some rows of a batch, and which they are.
pub struct Selected {
    pub columns: Columns,
    pub selection: Selection,
}
