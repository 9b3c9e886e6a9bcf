//! Stages: what the driver ships, and what a task does with it.
//!
//! Every task [runs](crate::exec) a plan of one partition, on the task's own thread. The plan's leaves are [`Source`]s,
//! which know each task's share of the input, and its rows go to a [`Sink`].

mod accumulator;
mod codec;
mod column_usage;
mod context;
mod database;
mod explain;
mod file_lists;
pub mod ipc;
mod key_set;
mod leaf_table;
mod lineage;
mod local;
mod narrowing;
mod pages;
mod partition_pruning;
mod plans;
mod runner;
mod scan;
mod scan_filters;
mod shuffle;
mod sink;
mod source;
mod stand_in;
mod table_facts;
mod tables;
mod task;
mod work;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef};
use firesteel_runtime::Task;
use firesteel_types::Field;

use crate::exec_error::Result;
pub use accumulator::Accumulator;
pub use column_usage::prune_fields;
pub use context::QueryContext;
pub use database::DatabaseTable;
pub use firesteel_types::size::{self, BATCH_BYTES, BATCH_ROWS, MIN_BATCH_BYTES};
pub use ipc::decode_all;
pub use key_set::{KeySet, MayMatch};
pub use leaf_table::{LeafTable, table_source};
pub use lineage::{Branch, Exchange, PreparedStage};
pub use local::{LocalRows, LocalTable};
pub use pages::Pages;
pub use plans::{EncodedPlans, Nested};
pub use runner::StageRunner;
pub use scan::TableScan;
pub use shuffle::{
    Copies, Holders, KeyOrder, Partitioning, Sample, ShuffleSlice, ShuffleStats, SkewSplit, bucket, by_target, hashes,
};
pub use sink::Sink;
pub use source::{Origin, RangeTable, Source, SourceExec, properties_of};
pub use stand_in::stand_in_stage;
pub use table_facts::{TableIdentity, identity, statistics};
pub use task::{session_config, task_context, value_bytes};
pub use work::Work;

/// The size at which a task ends a batch. Only a batch of one row may be much larger.
pub fn batch_bytes(task: &Task) -> usize {
    size::batch_bytes(task.settings().task_memory() as usize)
}

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(firesteel_types::column::batch(schema, columns, rows)?)
}

/// The items of each part in turn. A part is opened only when the one before it has ended.
pub fn chain<T, I: Iterator<Item = Result<T>>>(
    parts: impl Iterator<Item = Result<I>>,
) -> impl Iterator<Item = Result<T>> {
    parts.flat_map(|part| {
        let (items, error) = match part {
            Ok(items) => (Some(items), None),
            Err(error) => (None, Some(Err(error))),
        };
        items.into_iter().flatten().chain(error)
    })
}

/// A guess at the size of a row in memory.
pub fn row_bytes(schema: &Schema) -> u64 {
    /// For one array, however deeply others lie in it.
    const MAX_GUESS: u64 = 1 << 20;
    fn of(ty: &DataType) -> u64 {
        match ty {
            DataType::Struct(fields) => fields.iter().map(|field| of(field.data_type())).sum(),
            DataType::List(item) | DataType::Map(item, _) => (4 * of(item.data_type())).min(MAX_GUESS),
            DataType::Utf8 | DataType::Binary => 24,
            _ => ty.primitive_width().unwrap_or(1) as u64,
        }
    }
    schema.fields().iter().map(|field| of(field.data_type())).sum::<u64>().max(1)
}

/// The storage of some columns, under their positions. A plan finds a column by its name, which two of these may share.
pub fn schema_by_position(columns: &[Field]) -> SchemaRef {
    let field = |(at, column): (usize, &Field)| column.storage().with_name(at.to_string());
    Arc::new(Schema::new(columns.iter().enumerate().map(field).collect::<Vec<_>>()))
}
