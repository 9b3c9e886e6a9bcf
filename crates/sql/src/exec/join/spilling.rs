//! Fits a join into the memory that it is given.
//!
//! When the build side does not fit, both sides are partitioned to disk by a hash of their keys, and each pair of
//! partitions is joined in the same way: a Grace hash join. That cannot divide one hot key, or a join with no keys. Then
//! the build side is loaded a chunk at a time, and all the probe rows are read again for each chunk.

use std::rc::Rc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::execution::memory_pool::MemoryReservation;

use super::probe::{Matches, Table};
use super::table::Keys;
use super::{Joining, Side};
use crate::exec::buffer::{Buffer, BufferWriter};
use crate::exec::spill::{SpillFile, SpillWriter};
use crate::exec::{batches, expressions};
use crate::exec_error::Result;
use crate::stage::{self, Batches, by_target, hashes, size};

const PARTITIONS: u32 = 16;

/// As many build rows as the memory allows, and at least one batch.
struct Chunk {
    batches: Vec<RecordBatch>,
    reservation: MemoryReservation,
    /// Whether the build side has ended.
    is_last: bool,
}

impl Chunk {
    fn load(joining: &Joining, build: &mut Batches) -> Result<Self> {
        let mut chunk = Self { batches: Vec::new(), reservation: joining.context.reserve("join"), is_last: true };
        for batch in build {
            let batch = batches::compact(batch?)?;
            // The rows are held twice while they are joined into one batch.
            let bytes = batch.get_array_memory_size()
                + size::of_batch(&batch)
                + batch.num_rows() * joining.index_bytes_per_row();
            chunk.batches.push(batch);
            if chunk.reservation.size() + bytes > joining.context.max_hash_table_bytes
                || chunk.reservation.try_grow(bytes).is_err()
            {
                chunk.is_last = false;
                break;
            }
        }
        Ok(chunk)
    }

    fn into_table(self, joining: &Rc<Joining>) -> Result<Rc<Table>> {
        let rows = concat_batches(&joining.build.schema, &self.batches)?;
        drop(self.batches);
        self.reservation.resize(size::of_batch(&rows) + rows.num_rows() * joining.index_bytes_per_row());
        Table::new(joining, rows, self.reservation)
    }
}

/// `depth` is how many times these rows have been partitioned.
pub fn join(joining: &Rc<Joining>, mut build: Batches, probe: Batches, depth: u64) -> Result<Batches> {
    let chunk = Chunk::load(joining, &mut build)?;
    if chunk.is_last {
        return in_memory(joining, chunk, probe);
    }
    let build: Batches = Box::new(chunk.batches.into_iter().map(Ok).chain(build));
    if joining.build.keys.is_empty() {
        // The loaded rows go to disk with the others, since the probe side's operators may need their memory.
        let mut spill = SpillWriter::new(&joining.build.schema, &joining.context)?;
        for batch in build {
            spill.append(0, &batch?)?;
        }
        drop(chunk.reservation);
        return in_chunks(joining, spill.finish()?.read(0)?, probe);
    }
    let build = Partitioned::write(joining, &joining.build, build, depth)?;
    drop(chunk.reservation);
    let probe = Partitioned::write(joining, &joining.probe, probe, depth)?;
    let build_bytes: usize = build.bytes.iter().sum();
    let joining = Rc::clone(joining);
    Ok(Box::new(stage::chain((0..PARTITIONS).map(move |partition| {
        let bytes = build.bytes[partition as usize];
        let read = |side: &Partitioned| {
            side.file.read(partition).map(|rows| batches::coalesce(rows, joining.context.batch_bytes))
        };
        let is_worth_dividing = bytes <= build_bytes / 2 && bytes > joining.context.batch_bytes;
        if is_worth_dividing {
            join(&joining, read(&build)?, read(&probe)?, depth + 1)
        } else {
            in_chunks(&joining, read(&build)?, read(&probe)?)
        }
    }))))
}

fn in_memory(joining: &Rc<Joining>, build: Chunk, probe: Batches) -> Result<Batches> {
    let with_no_matches = |batch: RecordBatch| {
        let matches = Matches::none(batch.num_rows());
        (batch, matches)
    };
    Ok(build.into_table(joining)?.probe_all(probe.map(move |batch| batch.map(with_no_matches)), true))
}

fn in_chunks(joining: &Rc<Joining>, mut build: Batches, probe: Batches) -> Result<Batches> {
    let first = Chunk::load(joining, &mut build)?;
    if first.is_last {
        return in_memory(joining, first, probe);
    }
    let mut buffer = BufferWriter::new("join", &joining.context);
    let mut matches = Vec::new();
    for batch in probe {
        let batch = batch?;
        matches.push(Matches::none(batch.num_rows()));
        buffer.push(batch)?;
    }
    let probe = Rc::new(buffer.finish()?);
    let mut passes = Passes { joining: Rc::clone(joining), first: Some(first), build: Some(build), probe, matches };
    Ok(Box::new(stage::chain(std::iter::from_fn(move || passes.next_pass().transpose()))))
}

/// A pass over all the probe rows for each chunk of the build side.
struct Passes {
    joining: Rc<Joining>,
    first: Option<Chunk>,
    /// The build rows after the chunks so far. It is `None` after the last chunk.
    build: Option<Batches>,
    probe: Rc<Buffer>,
    /// For each probe batch, its matches in all passes so far.
    matches: Vec<Rc<Matches>>,
}

impl Passes {
    fn next_pass(&mut self) -> Result<Option<Batches>> {
        let Some(build) = &mut self.build else { return Ok(None) };
        let chunk = match self.first.take() {
            Some(first) => first,
            None => Chunk::load(&self.joining, build)?,
        };
        let is_last = chunk.is_last;
        if is_last {
            self.build = None;
        }
        let table = chunk.into_table(&self.joining)?;
        let can_skip = !is_last && self.joining.wants_only_matches_of(&self.joining.probe);
        let pages = self.matches.clone().into_iter().enumerate();
        let unsettled = pages.filter(move |(_, matches)| !(can_skip && matches.has_all()));
        let probe = Rc::clone(&self.probe);
        Ok(Some(table.probe_all(unsettled.map(move |(page, matches)| Ok((probe.batch(page)?, matches))), is_last)))
    }
}

/// One side's rows on disk.
struct Partitioned {
    file: SpillFile,
    /// The size of each partition in memory.
    bytes: Vec<usize>,
}

impl Partitioned {
    fn write(joining: &Joining, side: &Side, rows: Batches, depth: u64) -> Result<Self> {
        let mut writer = SpillWriter::new(&side.schema, &joining.context)?;
        let mut bytes = vec![0; PARTITIONS as usize];
        let mut rows_before = 0;
        for batch in rows {
            let batch = batch?;
            // Each depth has its own hash, since a partition's rows agree on the last one.
            let hashes = hashes(&expressions::pick(&batch, &side.keys), batch.num_rows(), depth)?;
            // Rows that can match nothing may go anywhere, and must not crowd one partition as a hot key would.
            let keys = Keys::of(&batch, &side.keys, joining.nulls_match)?;
            let target = |(row, hash)| match keys.can_match(row) {
                true => stage::bucket(hash, PARTITIONS),
                false => stage::bucket((rows_before + row) as u64, PARTITIONS),
            };
            let targets: Vec<u32> = hashes.into_iter().enumerate().map(target).collect();
            rows_before += batch.num_rows();
            for (partition, rows) in by_target(batch, &targets, PARTITIONS)? {
                bytes[partition as usize] += size::of_batch(&rows);
                writer.append(partition, &rows)?;
            }
        }
        Ok(Self { file: writer.finish()?, bytes })
    }
}
