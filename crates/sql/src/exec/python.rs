//! Streams a partition through a Python function. Only its arguments go there, and any other columns wait here.
//!
//! If they do wait, the function's output has a first column that gives each result's row, counted from the partition's
//! start. One batch of output belongs to one batch of input.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::take_arrays;
use datafusion::arrow::datatypes::{DataType, SchemaRef, UInt64Type};
use datafusion::arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::physical_plan::ExecutionPlan;
use firesteel_analyzer::Streaming;
use firesteel_types::size::{RowSizes, rows_that_fit};
use firesteel_types::{error, size_limit};
use firesteel_worker::{Added, Imports};

use super::spill::{SpillFile, SpillWriter};
use super::{OperatorContext, batches};
use crate::exec_error::Result;
use crate::plan::PythonExec;
use crate::python::{Call, Directions, Reply, decode_results, encode_arguments, from_python};
use crate::stage::{self, Batches, size};

pub fn stream(input: Batches, node: &PythonExec, context: &Rc<OperatorContext>) -> Batches {
    let (function, schema, context) = (Arc::clone(&node.function), node.schema(), Rc::clone(context));
    let mut input = batches::coalesce(input, context.batch_bytes).peekable();
    batches::lazily(move || {
        // A sort below ends its own input first, and whatever worker that held is then free.
        if input.peek().is_none() && function.streaming != Streaming::Partition {
            return Ok(Box::new(std::iter::empty()));
        }
        let kept = schema.fields().len() - 1;
        let returns = schema.field(kept).data_type().clone();
        let mut call = Call::acquire(&context.task, Imports::Arrow)?;
        let streaming = function.streaming;
        let directions = Directions { keywords: &function.keywords, zone: &function.zone, streaming: Some(streaming) };
        call.worker.begin(&function.pickle, &directions, &encode_arguments(&[], 0, Some(&returns))?)?;
        let waiting = Waiting::new(&context);
        let input = Box::new(input.fuse());
        let mut stream =
            Stream { call, input, streaming, kept, returns, schema, last_key: None, waiting, unpaired: None };
        Ok(batches::from_fn(move || stream.next_batch()))
    })
}

struct Stream {
    call: Call,
    input: Batches,
    streaming: Streaming,
    /// How many of the input's first columns wait for results. The others are the arguments.
    kept: usize,
    returns: DataType,
    schema: SchemaRef,
    last_key: Option<OwnedRow>,
    waiting: Waiting,
    /// Output that has yet to be put beside its rows.
    unpaired: Option<RecordBatch>,
}

impl Stream {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(output) = self.unpaired.take() {
            return self.pair(&output).map(Some);
        }
        loop {
            match self.call.reply(size_limit::current(), Added::count)? {
                Reply::WantsInput => {
                    let arguments = self.input.next().map(|batch| self.arguments(&batch?)).transpose()?;
                    self.call.worker.give(&arguments.unwrap_or_default())?;
                }
                Reply::Output(bytes) if self.streaming.keeps_input() => {
                    return self.pair(&decode_results(&bytes)?).map(Some);
                }
                Reply::Output(bytes) => return self.beside(Vec::new(), decode_results(&bytes)?.column(0)).map(Some),
                Reply::Done => return Ok(None),
            }
        }
    }

    fn arguments(&mut self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let mut args = batch.columns()[self.kept..].to_vec();
        match self.streaming {
            Streaming::Partition => {}
            Streaming::Groups(keys) => args.push(self.group_starts(&args[..keys], batch.num_rows())?),
            Streaming::Extend | Streaming::Generate { .. } => {
                if self.streaming != Streaming::Extend {
                    // A table function gives all of a batch's rows before it asks for the next.
                    self.waiting.clear();
                }
                self.waiting.push(batch.project(&(0..self.kept).collect::<Vec<_>>())?)?;
            }
        }
        encode_arguments(&args, batch.num_rows(), None)
    }

    /// Whether each row has other keys than the one before it.
    fn group_starts(&mut self, keys: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let mut starts = vec![false; rows];
        if !keys.is_empty() {
            let converter =
                RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
            let keys = converter.convert_columns(keys)?;
            let mut last = self.last_key.as_ref().map(OwnedRow::row);
            for (starts, key) in starts.iter_mut().zip(&keys) {
                *starts = last.replace(key).is_some_and(|last| last != key);
            }
            self.last_key = last.map(|key| key.owned());
        }
        Ok(Arc::new(BooleanArray::from(starts)))
    }

    /// As many results as fit in a batch, beside their rows.
    fn pair(&mut self, output: &RecordBatch) -> Result<RecordBatch> {
        let numbers = output.column(0).as_primitive::<UInt64Type>().values();
        let batch_bytes = self.waiting.context.batch_bytes;
        let (rows, first) = self.waiting.batch_with(numbers[0])?;
        let position = |number: &u64| (number - first) as usize;
        if self.streaming == Streaming::Extend {
            let rows = rows.slice(position(&numbers[0]), numbers.len());
            return self.beside(rows.columns().to_vec(), output.column(1));
        }
        let sizes = RowSizes::of(rows.columns());
        let count = rows_that_fit(numbers.iter().map(|number| sizes.get(position(number))), batch_bytes);
        let positions: UInt32Array = numbers[..count].iter().map(|number| position(number) as u32).collect();
        self.unpaired = batches::after(output, count);
        self.beside(take_arrays(rows.columns(), &positions, None)?, &output.column(1).slice(0, count))
    }

    fn beside(&self, mut columns: Vec<ArrayRef>, results: &ArrayRef) -> Result<RecordBatch> {
        columns.push(from_python(results, &self.returns)?);
        stage::batch(&self.schema, columns, results.len())
    }
}

/// The rows that a function has been told of. It may read far ahead of its results, and then they spill.
struct Waiting {
    batches: VecDeque<(usize, Kept)>,
    /// The number of the first row of the first batch.
    first: u64,
    reservation: MemoryReservation,
    context: Rc<OperatorContext>,
}

enum Kept {
    InMemory(RecordBatch),
    Spilled(Rc<SpillFile>, u32),
}

impl Waiting {
    fn new(context: &Rc<OperatorContext>) -> Self {
        Self { batches: VecDeque::new(), first: 0, reservation: context.reserve("Python"), context: Rc::clone(context) }
    }

    fn clear(&mut self) {
        self.first += self.batches.drain(..).map(|(rows, _)| rows as u64).sum::<u64>();
    }

    fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let schema = batch.schema();
        self.batches.push_back((batch.num_rows(), Kept::InMemory(batch)));
        // The first is being answered, and is one of the few batches that any operator may have.
        let ahead = || self.batches.iter().skip(1).map(|(_, kept)| kept);
        let bytes = ahead().map(|kept| if let Kept::InMemory(batch) = kept { size::of_batch(batch) } else { 0 }).sum();
        if self.batches.len() <= 2 || self.reservation.try_resize(bytes).is_ok() {
            return Ok(());
        }
        let mut writer = SpillWriter::new(&schema, &self.context)?;
        for (part, kept) in (0..).zip(ahead()) {
            if let Kept::InMemory(batch) = kept {
                writer.append(part, batch)?;
            }
        }
        let file = Rc::new(writer.finish()?);
        for (part, (_, kept)) in (0..).zip(self.batches.iter_mut().skip(1)) {
            if let Kept::InMemory(_) = kept {
                *kept = Kept::Spilled(Rc::clone(&file), part);
            }
        }
        self.reservation.free();
        Ok(())
    }

    /// The batch that has a row, and the number of its own first row. Those before it are let go of.
    fn batch_with(&mut self, number: u64) -> Result<(RecordBatch, u64)> {
        while let Some((rows, _)) = self.batches.pop_front_if(|(rows, _)| self.first + *rows as u64 <= number) {
            self.first += rows as u64;
        }
        let missing = || error!(Internal, "a Python worker gave a result for a row that it was not given");
        let (_, kept) = self.batches.front_mut().filter(|_| number >= self.first).ok_or_else(missing)?;
        let batch = match kept {
            Kept::InMemory(batch) => batch.clone(),
            Kept::Spilled(file, part) => file.read(*part)?.next().ok_or_else(missing)??,
        };
        *kept = Kept::InMemory(batch.clone());
        Ok((batch, self.first))
    }
}
