//! The leaves of a task's plan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as Executed;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, execute_stream,
};
use firesteel_rdd::frames::Frames;
use firesteel_runtime::{BlobId, BroadcastSource, Lease, Task, TaskError};
use firesteel_scheduler::{Location, ShuffleId};
use firesteel_tables::Pushdown;
use firesteel_tables::database::DatabaseScan;
use firesteel_tables::{Bounds, ColumnStatistics, Statistics};
use firesteel_types::error;
use futures::{StreamExt, TryStreamExt};
use send_wrapper::SendWrapper;
use serde::{Deserialize, Serialize};

use super::local::LocalScan;
use super::scan::Files;
use super::{BATCH_ROWS, Batches, Branch, Exchange, LeafTable, Nested, ShuffleSlice, TableIdentity, batch, chain, ipc};
use crate::exec_error::{ExecError, Result};
use crate::rdds::RddScan;

/// Where the tasks of a branch get some of their rows.
#[derive(Debug, Serialize, Deserialize)]
pub enum Source {
    Files(Files),
    Database(Arc<DatabaseScan>),
    Range(RangeTable),
    /// What each task reads of a shuffle. If there is one entry, all read that.
    Shuffle(ShuffleId, Vec<ShuffleSlice>),
    Broadcast(BlobId),
    Local(LocalScan),
    Rdd(RddScan),
    Nested(Arc<Nested>),
}

impl Source {
    fn shares(&self) -> usize {
        match self {
            Self::Files(files) => files.tasks(),
            Self::Database(scan) => scan.tasks(),
            Self::Range(range) => range.tasks as usize,
            Self::Shuffle(_, slices) => slices.len(),
            Self::Broadcast(_) => 1,
            Self::Local(local) => local.tasks as usize,
            Self::Rdd(rdd) => rdd.tasks(),
            Self::Nested(nested) => nested.groups.len(),
        }
    }

    /// The shares that one of a branch's tasks reads. `None` stands for a branch's only task, which reads them all.
    pub(super) fn shares_of(&self, task: Option<usize>) -> Range<usize> {
        let shares = self.shares();
        task.filter(|_| shares > 1).map_or(0..shares, |number| number..number + 1)
    }
}

/// What only the driver knows of a source.
#[derive(Clone, Default)]
pub struct Origin {
    pub label: String,
    /// The number of the stage that the label names, if the rows come from one.
    pub stage_number: Option<usize>,
    pub tasks: usize,
    /// The size of the rows in memory, measured or guessed.
    pub bytes: u64,
    pub hints: Vec<Vec<Location>>,
    /// Whether the tasks' rows, one task after the other, are in an order that must be kept.
    pub is_ordered: bool,
    /// Whether there are few rows, in partitions that nobody asked for. One task may then read them all.
    pub is_small: bool,
    /// The plans that a nested leaf runs.
    pub nested: Vec<Branch>,
    pub exchange: Option<Arc<Exchange>>,
    pub rdd: Option<Frames>,
    /// Keeps a broadcast for as long as a stage might run again.
    pub _lease: Option<Arc<Lease>>,
}

impl Origin {
    /// Up to this size, rows are not worth a shuffle.
    pub const SMALL_BYTES: u64 = 1 << 20;
}

#[derive(Clone)]
pub struct SourceExec {
    pub source: Arc<Source>,
    pub origin: Arc<Origin>,
    /// Whose share to read. With `None`, it reads every task's.
    pub task: Option<usize>,
    /// What the operators above a scan of files want of it. Only its `usage` is known on the driver, and travels.
    pub pushdown: Pushdown,
    pub(super) properties: Arc<PlanProperties>,
}

/// The properties of an operator of ours. It has one partition, and promises no order.
pub fn properties_of(schema: SchemaRef) -> Arc<PlanProperties> {
    let rows = EquivalenceProperties::new(schema);
    let one = Partitioning::UnknownPartitioning(1);
    Arc::new(PlanProperties::new(rows, one, EmissionType::Incremental, Boundedness::Bounded))
}

impl SourceExec {
    pub fn new(schema: SchemaRef, source: impl Into<Arc<Source>>, origin: Origin) -> Self {
        let properties = properties_of(schema);
        Self { source: source.into(), origin: Arc::new(origin), task: None, pushdown: Pushdown::default(), properties }
    }

    /// The plans that the leaf runs, if it runs any.
    pub fn nested(&self) -> Option<&Arc<Nested>> {
        if let Source::Nested(nested) = &*self.source { Some(nested) } else { None }
    }

    /// The shares that the task reads.
    pub fn shares(&self) -> Range<usize> {
        self.source.shares_of(self.task)
    }

    /// The task's share of the rows.
    pub fn batches(&self, task: &Task) -> Batches {
        let leaf = self.clone();
        let task = task.clone();
        Box::new(chain(self.shares().map(move |number| leaf.read(number, &task))))
    }

    fn read(&self, number: usize, task: &Task) -> Result<Batches> {
        let schema = self.schema();
        match &*self.source {
            Source::Files(files) => files.read(number, schema, self.pushdown.clone(), task.clone()),
            Source::Database(scan) => Ok(Box::new(scan.read(number, schema, task)?.map(|batch| Ok(batch?)))),
            Source::Range(range) => Ok(range.read(number, schema)),
            Source::Shuffle(shuffle, slices) => ipc::decode(&schema, slices[number].blocks(*shuffle, task)),
            Source::Broadcast(blob) => {
                let blocks = BroadcastSource::current().ok_or(TaskError::Killed)?.get::<Vec<Bytes>>(*blob)?;
                ipc::decode_all(&schema, blocks.to_vec())
            }
            Source::Local(local) => local.read(number, task),
            Source::Rdd(rdd) => rdd.read(number, schema, task),
            Source::Nested(_) => Err(error!(Internal, "nested plans are started as operators, and not read").into()),
        }
    }
}

impl fmt::Debug for SourceExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin.label)
    }
}

impl DisplayAs for SourceExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin.label)?;
        if let Source::Files(_) | Source::Database(_) = *self.source {
            let schema = self.schema();
            let columns: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
            write!(f, ": [{}]", columns.join(", "))?;
        }
        Ok(())
    }
}

impl ExecutionPlan for SourceExec {
    fn name(&self) -> &str {
        "SourceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Executed<TreeNodeRecursion>,
    ) -> Executed<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Executed<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Executed<SendableRecordBatchStream> {
        if let Some(nested) = self.nested().cloned() {
            let partitions = futures::stream::iter(nested.partitions(self.shares()));
            let start = move |partition| execute_stream(nested.plans.decode(partition)?.0, Arc::clone(&context));
            return Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), partitions.map(start).try_flatten())));
        }
        let task = Task::current().ok_or(ExecError::Task(TaskError::Killed))?;
        let batches =
            self.batches(&task).map(move |batch| Ok(task.check_killed().map_err(ExecError::Task).and(batch)?));
        // The task's runtime has one thread, so the stream never leaves it.
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), SendWrapper::new(futures::stream::iter(batches)))))
    }
}

/// The rows of one of some partitions, when `rows` are cut as evenly as Spark cuts them.
pub(super) fn even_slice(rows: u64, partitions: u64, number: usize) -> Range<u64> {
    let start_of = |number: usize| (u128::from(rows) * number as u128 / u128::from(partitions)) as u64;
    start_of(number)..start_of(number + 1)
}

/// `range(start, end, step)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RangeTable {
    start: i64,
    step: i64,
    count: u64,
    tasks: u64,
    is_small: bool,
}

impl RangeTable {
    pub fn new(start: i64, end: i64, step: i64, tasks: Option<u32>, slots: u32) -> Self {
        let distance = (i128::from(end) - i128::from(start)) * i128::from(step.signum());
        let count = (distance.max(0) as u64).div_ceil(step.unsigned_abs());
        let is_small = tasks.is_none() && count <= Origin::SMALL_BYTES / 8;
        Self { start, step, count, tasks: tasks.unwrap_or(slots).into(), is_small }
    }

    fn read(&self, number: usize, schema: SchemaRef) -> Batches {
        let Self { start, step, count, tasks, .. } = *self;
        let Range { start: first, end } = even_slice(count, tasks, number);
        Box::new((first..end).step_by(BATCH_ROWS).map(move |from| {
            let ids = Int64Array::from_iter_values(
                (from..end).take(BATCH_ROWS).map(|at| start.wrapping_add(step.wrapping_mul(at as i64))),
            );
            let rows = ids.len();
            batch(&schema, std::iter::repeat_n(Arc::new(ids) as _, schema.fields().len()).collect(), rows)
        }))
    }
}

impl LeafTable for RangeTable {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("id", DataType::Int64, true)]))
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = (self.count as f64).max(1.0);
        let (first, last) = (self.start as f64, self.start as f64 + self.step as f64 * (rows - 1.0));
        let bounds = Some(Bounds { least: first.min(last), most: first.max(last) });
        Some(Statistics { rows, columns: vec![Some(ColumnStatistics { distinct: rows, bounds })] })
    }

    fn identity(&self) -> TableIdentity {
        TableIdentity::Range(self.clone())
    }

    fn plan(&self, columns: Vec<usize>) -> Result<Arc<dyn ExecutionPlan>> {
        let schema = Arc::new(self.schema().project(&columns)?);
        let origin = Origin {
            label: format!("Range of {} numbers", self.count),
            tasks: self.tasks as usize,
            bytes: self.count.saturating_mul(8),
            is_small: self.is_small,
            ..Origin::default()
        };
        Ok(Arc::new(SourceExec::new(schema, Source::Range(self.clone()), origin)))
    }
}
