//! Rows that the driver holds, as those of `createDataFrame`. They are encoded once, in blocks, and a task fetches only
//! the blocks that its partition reaches into.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use firesteel_runtime::{BlobId, Task};
use serde::{Deserialize, Serialize};

use super::codec::{decode_schema, encode_schema};
use super::ipc::{self, Encoder};
use super::source::even_slice;
use super::{Batches, LeafTable, Origin, QueryContext, Source, SourceExec, batch, chain, size};
use crate::exec_error::Result;
use crate::plan::PhysicalPlan;

/// A block ends once it has this many bytes.
const BLOCK_BYTES: usize = 1 << 20;
/// A table of up to this size travels with its stage, which spares each task a request.
const MAX_INLINE_BYTES: u64 = 64 << 10;

/// Some whole batches, and the numbers of their rows in the table.
#[derive(Debug, Serialize, Deserialize)]
struct Block<B> {
    rows: Range<u64>,
    content: B,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Content {
    Inline(Bytes),
    OnDriver(BlobId),
}

/// The rows themselves, which any number of statements may read.
pub struct LocalRows {
    schema: SchemaRef,
    blocks: Vec<Block<Bytes>>,
    /// The size of each column in memory.
    column_bytes: Vec<u64>,
    checksum: u32,
}

impl LocalRows {
    /// The batches' columns must have the schema's types. Their names do not matter.
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        let mut encoder = Encoder::new(&schema)?;
        let mut column_bytes = vec![0; schema.fields().len()];
        let mut checksum = crc32fast::Hasher::new();
        let mut blocks = Vec::new();
        let mut open = Block { rows: 0..0, content: Vec::new() };
        for given in batches {
            let rows = batch(&schema, given.columns().to_vec(), given.num_rows())?;
            for (bytes, column) in column_bytes.iter_mut().zip(rows.columns()) {
                *bytes += size::of_array(column) as u64;
            }
            for slice in size::slices(&rows, BLOCK_BYTES) {
                if open.content.len() >= BLOCK_BYTES {
                    let next = Block { rows: open.rows.end..open.rows.end, content: Vec::new() };
                    blocks.push(std::mem::replace(&mut open, next).sealed());
                }
                let encoded = encoder.encode(&slice)?;
                checksum.update(encoded);
                open.content.extend_from_slice(encoded);
                open.rows.end += slice.num_rows() as u64;
            }
        }
        blocks.push(open.sealed());
        Ok(Self { schema, blocks, column_bytes, checksum: checksum.finalize() })
    }

    pub fn rows(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.rows.end)
    }

    /// The memory that the rows take on the driver.
    pub fn bytes(&self) -> u64 {
        self.blocks.iter().map(|block| block.content.len() as u64).sum()
    }
}

impl Block<Vec<u8>> {
    fn sealed(self) -> Block<Bytes> {
        Block { rows: self.rows, content: self.content.into_boxed_slice().into() }
    }
}

impl fmt::Debug for LocalRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} local rows ({:08x})", self.rows(), self.checksum)
    }
}

/// Local rows, as one statement scans them.
pub struct LocalTable {
    context: Arc<QueryContext>,
    rows: Arc<LocalRows>,
}

impl LocalTable {
    pub fn new(context: &Arc<QueryContext>, rows: Arc<LocalRows>) -> Self {
        Self { context: Arc::clone(context), rows }
    }
}

impl fmt::Debug for LocalTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.fmt(f)
    }
}

impl LeafTable for LocalTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.rows.schema)
    }

    fn plan(&self, columns: Vec<usize>) -> Result<PhysicalPlan> {
        let LocalRows { schema, blocks, column_bytes, .. } = &*self.rows;
        let all_bytes = self.rows.bytes();
        let offer = |block: &Block<Bytes>| {
            let content = if all_bytes <= MAX_INLINE_BYTES {
                Content::Inline(block.content.clone())
            } else {
                let (blob, lease) = self.context.driver.new_blob(block.content.clone());
                self.context.keep(lease);
                Content::OnDriver(blob)
            };
            Block { rows: block.rows.clone(), content }
        };
        let rows = self.rows.rows();
        let tasks = rows.clamp(1, self.context.slots());
        let origin = Origin {
            label: format!("Local table of {rows} rows"),
            tasks: tasks as usize,
            bytes: columns.iter().map(|&at| column_bytes[at]).sum::<u64>().max(rows),
            is_ordered: true,
            is_small: all_bytes.max(rows) <= Origin::SMALL_BYTES,
            ..Origin::default()
        };
        let wanted = Arc::new(schema.project(&columns)?);
        let blocks = blocks.iter().map(offer).collect();
        let scan = LocalScan { schema: encode_schema(schema)?.into(), columns, blocks, rows, tasks };
        Ok(Arc::new(SourceExec::new(wanted, Source::Local(scan), origin)))
    }
}

/// What tasks know of a local table.
#[derive(Debug, Serialize, Deserialize)]
pub struct LocalScan {
    /// The schema of the blocks, which have all of the table's columns.
    schema: Bytes,
    columns: Vec<usize>,
    blocks: Vec<Block<Content>>,
    rows: u64,
    pub(super) tasks: u64,
}

impl LocalScan {
    /// One partition's rows.
    pub(super) fn read(&self, number: usize, task: &Task) -> Result<Batches> {
        let wanted = even_slice(self.rows, self.tasks, number);
        let reached = self.blocks.iter().filter(|block| block.rows.start < wanted.end && wanted.start < block.rows.end);
        let mut next_row = reached.clone().next().map_or(0, |block| block.rows.start);
        let contents: Vec<_> = reached.map(|block| block.content.clone()).collect();

        let schema = Arc::new(decode_schema(&self.schema)?);
        let task = task.clone();
        let open = move |content| match content {
            Content::Inline(bytes) => ipc::decode_all(&schema, vec![bytes]),
            Content::OnDriver(blob) => ipc::decode_all(&schema, vec![task.blob(blob)?]),
        };
        let columns = self.columns.clone();
        Ok(Box::new(chain(contents.into_iter().map(open)).map(move |rows| {
            let rows = rows?;
            let first = next_row;
            next_row += rows.num_rows() as u64;
            let [start, end] = [wanted.start, wanted.end].map(|row| (row.clamp(first, next_row) - first) as usize);
            Ok(rows.project(&columns)?.slice(start, end - start))
        })))
    }
}
