//! Which rows of a batch are still wanted.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, UInt32Array};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, ScalarBuffer};
use datafusion::arrow::compute::{filter, take};
use datafusion::arrow::error::ArrowError;

/// Positions in a batch, or among its selected rows, in ascending order.
pub type Offsets = ScalarBuffer<u32>;

pub struct Selection {
    /// The batch's rows in the row group.
    pub span: Range<usize>,
    /// The selected rows, from the start of the span. `None` stands for all of them.
    pub offsets: Option<Offsets>,
}

impl Selection {
    pub fn all(span: Range<usize>) -> Self {
        Self { span, offsets: None }
    }

    /// The rows of `span` that are in one of some sorted ranges.
    pub fn within(span: Range<usize>, ranges: &[Range<usize>]) -> Self {
        let from_here = &ranges[ranges.partition_point(|range| range.end <= span.start)..];
        if from_here.first().is_some_and(|range| range.start <= span.start && span.end <= range.end) {
            return Self::all(span);
        }
        let overlapping = from_here.iter().take_while(|range| range.start < span.end);
        let rows = overlapping.flat_map(|range| range.start.max(span.start)..range.end.min(span.end));
        Self { offsets: Some(rows.map(|row| (row - span.start) as u32).collect()), span }
    }

    pub fn count(&self) -> usize {
        self.offsets.as_ref().map_or(self.span.len(), |offsets| offsets.len())
    }

    /// The position in the file of each selected row.
    pub fn positions(&self, first_row_of_group: i64) -> Int64Array {
        let first = first_row_of_group + self.span.start as i64;
        match &self.offsets {
            None => Int64Array::from_iter_values(first..first + self.span.len() as i64),
            Some(offsets) => Int64Array::from_iter_values(offsets.iter().map(|&offset| first + i64::from(offset))),
        }
    }
}

/// Those of some offsets that are at the positions `kept`.
pub fn narrowed(offsets: Option<&Offsets>, kept: &Offsets) -> Offsets {
    offsets.map_or_else(|| kept.clone(), |offsets| picked(offsets, kept).into())
}

pub fn picked(values: &[u32], kept: &[u32]) -> Vec<u32> {
    kept.iter().map(|&at| values[at as usize]).collect()
}

/// The rows of an array at some offsets.
pub fn rows_of(array: ArrayRef, offsets: Option<&Offsets>) -> Result<ArrayRef, ArrowError> {
    let Some(offsets) = offsets else { return Ok(array) };
    if array.data_type().is_primitive() || offsets.len() < array.len() / 2 {
        return take(&array, &UInt32Array::new(offsets.clone(), None), None);
    }
    // A filter copies a run of strings or lists at once.
    let mut words = vec![0_u64; array.len().div_ceil(64)];
    offsets.iter().for_each(|&offset| words[offset as usize / 64] |= 1 << (offset % 64));
    filter(&array, &BooleanArray::new(BooleanBuffer::new(Buffer::from_vec(words), 0, array.len()), None))
}
