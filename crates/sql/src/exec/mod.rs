//! Runs one task's plan, as a tree of iterators over batches.
//!
//! The plan is DataFusion's, and so are its expressions and aggregates. The other operators are ours, because
//! DataFusion's fill a batch to a number of rows whatever their size, and its hash join and windows cannot spill.
//! Every operator here keeps two rules:
//!
//! - A batch has at most twice [`OperatorContext::batch_bytes`], or else one row.
//! - Whatever grows with the input is reserved from the task's [pool](memory), and spills when that is refused.

mod aggregate;
mod batches;
mod buffer;
mod expressions;
mod generate;
mod join;
mod memory;
mod meter;
mod python;
mod sort;
mod spill;
mod window;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::unnest::UnnestExec;
use firesteel_runtime::Task;
use firesteel_types::SparkError;
use futures::StreamExt;
use tokio::runtime::Runtime;

use crate::exec_error::Result;
use crate::plan::{PhysicalPlan, PythonExec};
use crate::stage::{self, Batches, Nested, SourceExec};
use batches::split;
use join::Join;
use memory::TaskPool;
pub use meter::Meter;
pub use window::{Ranking, ranking_of, window_calls};

/// What the operators of one task share.
pub struct OperatorContext {
    task: Task,
    /// The size at which an operator ends a batch.
    batch_bytes: usize,
    /// A join spills past this size even if there is memory to spare.
    max_hash_table_bytes: usize,
    pool: Arc<TaskPool>,
    /// Most tasks never need it, and it takes a folder and a few system calls to make.
    datafusion: OnceCell<DataFusion>,
}

/// What DataFusion's own operators run in.
struct DataFusion {
    context: Arc<TaskContext>,
    /// Drives them, on the task's own thread.
    runtime: Runtime,
}

impl OperatorContext {
    pub fn new(task: &Task, plan: &PhysicalPlan, max_hash_table_bytes: Option<u64>) -> Rc<Self> {
        // Each operator has a few batches whatever the pool says, so a plan with many operators gets smaller batches.
        let share = task.settings().task_memory() as usize / (8 * buffers_in(plan).max(1));
        let batch_bytes = stage::batch_bytes(task).min(share.max(stage::MIN_BATCH_BYTES));
        let pool = Arc::new(TaskPool::new(task.budget(), task.settings().task_memory() as usize, batch_bytes));
        Rc::new(Self {
            task: task.clone(),
            batch_bytes,
            max_hash_table_bytes: max_hash_table_bytes.map_or(usize::MAX, |bytes| bytes as usize),
            pool,
            datafusion: OnceCell::new(),
        })
    }

    fn datafusion(&self) -> Result<&DataFusion> {
        if let Some(datafusion) = self.datafusion.get() {
            return Ok(datafusion);
        }
        let resources = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::clone(&self.pool) as _)
            .with_temp_file_path(self.task.scratch())
            .with_max_temp_directory_size(u64::MAX)
            .build_arc()?;
        let context = TaskContext::new(
            None,
            String::new(),
            stage::session_config(),
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            resources,
        );
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        Ok(self.datafusion.get_or_init(|| DataFusion { context: Arc::new(context), runtime }))
    }

    /// An empty reservation for one operator.
    fn reserve(&self, operator: &str) -> MemoryReservation {
        MemoryConsumer::new(operator).with_can_spill(true).register(&(Arc::clone(&self.pool) as _))
    }
}

/// In how many places a plan holds rows.
pub fn buffers_in(plan: &PhysicalPlan) -> usize {
    if let Some(nested) = plan.downcast_ref::<SourceExec>().and_then(SourceExec::nested) {
        return nested.buffers;
    }
    let inputs = plan.children();
    let own = match window_calls(plan) {
        Some(_) => 2,
        None => usize::from(inputs.len() == 2 || plan.is::<SortExec>() || plan.is::<AggregateExec>()),
    };
    own + inputs.into_iter().map(buffers_in).sum::<usize>()
}

/// A plan's rows, and the meter that counts its operators' work.
pub fn start(plan: &PhysicalPlan, context: &Rc<OperatorContext>) -> Result<(Batches, Rc<Meter>)> {
    start_below(None, plan, context)
}

fn start_below(
    reader: Option<&PhysicalPlan>,
    plan: &PhysicalPlan,
    context: &Rc<OperatorContext>,
) -> Result<(Batches, Rc<Meter>)> {
    if let Some(leaf) = plan.downcast_ref::<SourceExec>()
        && let Some(nested) = leaf.nested()
    {
        return Ok(start_nested(leaf, nested, context));
    }
    let mut inputs = Vec::new();
    let mut input_meters = Vec::new();
    for input in plan.children() {
        let (rows, meter) = start_below(Some(plan), input, context)?;
        inputs.push(rows);
        input_meters.push(meter);
    }
    let rows = split(operator(reader, plan, inputs, context)?, context.batch_bytes);
    let meter = Rc::new(Meter::above(input_meters));
    Ok((meter.watch(rows, &context.task), meter))
}

/// The rows of each of the leaf's partitions in turn. One is not started until the one before it has ended.
fn start_nested(leaf: &SourceExec, nested: &Arc<Nested>, context: &Rc<OperatorContext>) -> (Batches, Rc<Meter>) {
    let meter = Rc::new(Meter::above_nested(nested.plans.operators));
    let partitions = nested.partitions(leaf.shares());
    let start_partition = {
        let nested = Arc::clone(nested);
        let context = Rc::clone(context);
        let meter = Rc::clone(&meter);
        move |partition| {
            let (plan, first_operator) = nested.plans.decode(partition)?;
            let (rows, inner) = start(&plan, &context)?;
            meter.add_nested(first_operator, inner);
            Ok(rows)
        }
    };
    let rows = Box::new(stage::chain(partitions.into_iter().map(start_partition)));
    (meter.watch(rows, &context.task), meter)
}

fn operator(
    reader: Option<&PhysicalPlan>,
    node: &PhysicalPlan,
    mut inputs: Vec<Batches>,
    context: &Rc<OperatorContext>,
) -> Result<Batches> {
    let unsupported = || SparkError::unsupported(format_args!("the operator {}", node.name())).into();
    let Some(input) = inputs.pop() else {
        return match node.downcast_ref::<SourceExec>() {
            Some(source) => Ok(source.batches(&context.task)),
            None => start_in_datafusion(node, context),
        };
    };
    if let Some(left) = inputs.pop() {
        Join::of(node).ok_or_else(unsupported)?.run(left, input, context)
    } else if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let outputs = projection.expr().iter().map(|output| Arc::clone(&output.expr)).collect();
        Ok(expressions::project(input, outputs, node.schema(), context))
    } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
        Ok(batches::limit(expressions::filter(input, filter, context), 0, node.fetch()))
    } else if let Some(limit) = node.downcast_ref::<GlobalLimitExec>() {
        Ok(batches::limit(input, limit.skip(), limit.fetch()))
    } else if let Some(limit) = node.downcast_ref::<LocalLimitExec>() {
        Ok(batches::limit(input, 0, Some(limit.fetch())))
    } else if let Some(unnest) = node.downcast_ref::<UnnestExec>() {
        generate::generate(input, unnest, context)
    } else if let Some(sort) = node.downcast_ref::<SortExec>() {
        sort::sort(input, sort, context)
    } else if let Some(calls) = window_calls(node) {
        window::window(input, node, calls, reader.and_then(|reader| reader.downcast_ref()), context)
    } else if let Some(python) = node.downcast_ref::<PythonExec>() {
        Ok(python::stream(input, python, context))
    } else if node.is::<AggregateExec>() {
        aggregate::aggregate(input, node, context)
    } else {
        Err(unsupported())
    }
}

/// A plan's rows as DataFusion's own operators compute them.
pub fn start_in_datafusion(plan: &PhysicalPlan, context: &Rc<OperatorContext>) -> Result<Batches> {
    let context = Rc::clone(context);
    let datafusion = context.datafusion()?;
    let mut stream =
        datafusion.runtime.block_on(async { execute_stream(Arc::clone(plan), Arc::clone(&datafusion.context)) })?;
    Ok(batches::from_fn(move || {
        // Sources block on channels, which would wait for ever once tokio had used up this task's turn.
        Ok(context.datafusion()?.runtime.block_on(tokio::task::unconstrained(stream.next())).transpose()?)
    }))
}
