//! Reads a row group whose columns have more pages than fit in memory together. Each pass decodes some of the columns
//! into a scratch file, and the rows are then put together from there.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::buffer::Buffer;
use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::arrow::ipc::reader::StreamDecoder;
use datafusion::arrow::ipc::writer::StreamWriter;
use firesteel_runtime::Task;
use firesteel_storage::{PartReader, PartsWriter, Residence, block};
use firesteel_types::{column, refuse};

use super::batch::{LazyBatch, Loaded, Selected};
use super::decoder::{Decoder, Failure, Part, Step};
use super::selection::Selection;
use crate::Result;
use crate::files::Columns;

/// The passes over a part, from its first column to its last.
pub struct Passes {
    passes: Vec<Pass>,
    /// What is still to be read.
    part: Part,
}

impl Passes {
    pub fn run(part: &Part, batch_rows: usize, task: &Task) -> Result<Self> {
        let mut scratch = task.parts_writer(Residence::Disk);
        let mut finished = Vec::new();
        // The last is next. Each try has a part of the scratch file, and that of one which gives up is never read.
        let mut waiting = halves(&part.columns).to_vec();
        let row_bytes = part.row_bytes() as f64;
        for number in 0.. {
            let Some(columns) = waiting.pop() else { break };
            let pass = Part { columns: columns.clone(), ..part.clone() };
            let batch_bytes = part.reading.limits.batch as f64 * pass.row_bytes() as f64 / row_bytes;
            if spill(Decoder::new(pass, batch_rows, batch_bytes as usize), &mut scratch, number, task)? {
                finished.push(number);
            } else {
                waiting.extend(halves(&columns));
            }
        }
        let scratch = scratch.finish()?;
        task.metrics().spill_bytes += scratch.bytes();
        let open = |number| Pass { blocks: scratch.read(number), decoder: StreamDecoder::new(), batch: None };
        Ok(Self { passes: finished.into_iter().map(open).collect(), part: part.clone() })
    }

    /// The next rows, filtered.
    pub fn next(&mut self) -> Result<Option<Selected>> {
        let at_hand = self.passes.iter_mut().map(Pass::fill).collect::<Result<Vec<_>>>()?;
        let rows = at_hand.iter().copied().min().unwrap_or(0);
        let path = &self.part.reading.file.path;
        if rows > 0 {
            let arrays: Vec<_> = self.passes.iter_mut().flat_map(|pass| pass.take(rows)).collect();
            let selection = Selection::within(self.part.first_row..self.part.first_row + rows, &self.part.candidates);
            self.part.first_row += rows;
            let mut source = |column: usize, selection: &Selection| {
                Ok(Loaded::Values(Arc::clone(&arrays[column]), selection.offsets.clone()))
            };
            return match LazyBatch::new(&self.part, selection, &mut source).filtered() {
                Ok(selected) => Ok(Some(selected)),
                Err(Failure::Other(error)) => Err(error),
                Err(Failure::Decoding(_) | Failure::Irregular) => {
                    refuse!(Internal, "rows of {path} were decoded twice")
                }
            };
        }
        if at_hand.iter().any(|&rows| rows > 0) {
            refuse!("cannot read {} as Parquet: its columns have different numbers of rows", path);
        }
        Ok(None)
    }
}

/// The second half, and then the first.
fn halves(columns: &Range<usize>) -> [Range<usize>; 2] {
    let middle = columns.start.midpoint(columns.end);
    [middle..columns.end, columns.start..middle]
}

/// Writes all that a decoder gives as one part of the scratch file. False if it has too many columns for that.
fn spill(mut decoder: Decoder, scratch: &mut PartsWriter, number: u32, task: &Task) -> Result<bool> {
    let fields = decoder.part.wanted().iter().map(|wanted| Field::new("", wanted.field.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let mut encoder = StreamWriter::try_new(Vec::new(), &schema)?;
    loop {
        task.check_killed()?;
        match decoder.step()? {
            Step::Batch(Selected { columns: Columns { arrays, rows }, .. }) => {
                encoder.write(&column::batch(&schema, arrays, rows)?)?
            }
            Step::End => return Ok(true),
            Step::TooManyColumns => return Ok(false),
        }
        scratch.append(number, encoder.get_ref())?;
        encoder.get_mut().clear();
    }
}

struct Pass {
    /// Each holds one batch.
    blocks: PartReader,
    decoder: StreamDecoder,
    /// The rows that have been read back, and not yet taken.
    batch: Option<RecordBatch>,
}

impl Pass {
    /// Says how many rows can be taken, which is none only after the last.
    fn fill(&mut self) -> Result<usize> {
        if self.batch.is_none()
            && let Some(sealed) = self.blocks.next()
        {
            self.batch = self.decoder.decode(&mut Buffer::from(block::open(&sealed?)?))?;
        }
        Ok(self.batch.as_ref().map_or(0, RecordBatch::num_rows))
    }

    fn take(&mut self, rows: usize) -> Vec<ArrayRef> {
        let Some(batch) = self.batch.take() else { return Vec::new() };
        self.batch = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        batch.columns().iter().map(|column| column.slice(0, rows)).collect()
    }
}
