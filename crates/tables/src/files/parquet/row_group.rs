//! The batches of one row group.

use std::sync::Arc;

use datafusion::arrow::compute::concat;
use firesteel_runtime::Task;

use super::batch::Selected;
use super::decoder::{self, Decoder, Part, Step};
use super::passes::Passes;
use crate::Result;
use crate::files::Columns;
use firesteel_types::size::{self, BATCH_ROWS};

/// What an array takes apart from its values.
pub const ARRAY_BYTES: usize = 256;

enum Source {
    File(Box<Decoder>),
    Scratch(Passes),
    Ended,
}

pub struct RowGroup {
    source: Source,
    batch_rows: usize,
    batch_bytes: usize,
    /// The position in the file of its first row, if each row's is to be added as a last column.
    first_position: Option<i64>,
    task: Task,
}

impl RowGroup {
    pub fn new(part: Part, first_position: Option<i64>, task: Task) -> Self {
        let batch_bytes = part.reading.limits.batch;
        let batch_rows = decoder::batch_rows(batch_bytes / part.row_bytes());
        let source = Source::File(Box::new(Decoder::new(part, batch_rows, batch_bytes)));
        Self { source, batch_rows, batch_bytes, first_position, task }
    }

    fn next_piece(&mut self) -> Result<Option<Selected>> {
        loop {
            let decoder = match &mut self.source {
                Source::File(decoder) => decoder,
                Source::Scratch(passes) => return passes.next(),
                Source::Ended => return Ok(None),
            };
            match decoder.step()? {
                Step::Batch(selected) => return Ok(Some(selected)),
                Step::End => self.source = Source::Ended,
                Step::TooManyColumns => {
                    let rest = decoder.part.clone();
                    // This frees what the decoder has read ahead.
                    self.source = Source::Ended;
                    self.source = Source::Scratch(Passes::run(&rest, self.batch_rows, &self.task)?);
                }
            }
        }
    }

    /// A few wide rows make the decoder take small steps through the narrow ones too. Those are joined here.
    fn next_batch(&mut self) -> Result<Option<Columns>> {
        let mut pieces = Vec::new();
        let mut rows = 0;
        let mut scanned = 0;
        let mut bytes = 0;
        while scanned < BATCH_ROWS / 2 && bytes < self.batch_bytes / 2 {
            self.task.check_killed()?;
            let Some(Selected { columns, selection }) = self.next_piece()? else { break };
            let Columns { mut arrays, rows: length } = columns;
            if length > 0 || !pieces.is_empty() {
                scanned += selection.span.len();
            }
            if length == 0 {
                continue;
            }
            arrays.extend(self.first_position.map(|first| Arc::new(selection.positions(first)) as _));
            if selection.span.len() >= self.batch_rows && pieces.is_empty() {
                return Ok(Some(Columns { arrays, rows: length }));
            }
            rows += length;
            bytes += arrays.iter().map(|array| ARRAY_BYTES + size::of_array(array)).sum::<usize>();
            pieces.push(arrays);
        }
        if pieces.len() < 2 {
            return Ok(pieces.pop().map(|arrays| Columns { arrays, rows }));
        }
        let joined = |column: usize| concat(&pieces.iter().map(|arrays| &*arrays[column]).collect::<Vec<_>>());
        Ok(Some(Columns { arrays: (0..pieces[0].len()).map(joined).collect::<Result<_, _>>()?, rows }))
    }
}

impl Iterator for RowGroup {
    type Item = Result<Columns>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().inspect_err(|_| self.source = Source::Ended).transpose()
    }
}
