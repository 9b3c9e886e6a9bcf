//! Runs DataFusion's aggregate, which spills by itself, on rows that come from one of our operators.
//!
//! The aggregate is a future and its input is an iterator, which may hold another aggregate. A runtime cannot be
//! entered twice, so the future pauses whenever it wants a batch, and the batch is fetched outside the runtime.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::StreamExt;
use parking_lot::Mutex;

use super::{OperatorContext, batches};
use crate::exec_error::Result;
use crate::plan::{PhysicalPlan, with_inputs};
use crate::stage::Batches;

/// Where a batch is handed to the aggregate.
#[derive(Debug)]
enum Slot {
    Empty,
    Wanted,
    Filled(RecordBatch),
    Ended,
}

#[derive(Debug)]
struct Feed {
    schema: SchemaRef,
    slot: Arc<Mutex<Slot>>,
}

impl PartitionStream for Feed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let slot = Arc::clone(&self.slot);
        let rows = futures::stream::poll_fn(move |_| {
            let mut slot = slot.lock();
            match std::mem::replace(&mut *slot, Slot::Empty) {
                Slot::Filled(batch) => Poll::Ready(Some(Ok(batch))),
                Slot::Ended => {
                    *slot = Slot::Ended;
                    Poll::Ready(None)
                }
                Slot::Empty | Slot::Wanted => {
                    *slot = Slot::Wanted;
                    Poll::Pending
                }
            }
        });
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), rows))
    }
}

struct Aggregate {
    input: Batches,
    slot: Arc<Mutex<Slot>>,
    plan: PhysicalPlan,
    has_keys: bool,
    output: SendableRecordBatchStream,
    context: Rc<OperatorContext>,
}

pub fn aggregate(input: Batches, node: &PhysicalPlan, context: &Rc<OperatorContext>) -> Result<Batches> {
    let schema = node.children()[0].schema();
    let slot = Arc::new(Mutex::new(Slot::Empty));
    let feed = Feed { schema: Arc::clone(&schema), slot: Arc::clone(&slot) };
    let leaf = StreamingTableExec::try_new(schema, vec![Arc::new(feed)], None, [], false, None)?;
    let plan = with_inputs(node, [Arc::new(leaf) as PhysicalPlan])?;
    let datafusion = context.datafusion()?;
    let output = datafusion.runtime.block_on(async { plan.execute(0, Arc::clone(&datafusion.context)) })?;
    let has_keys = node.downcast_ref::<AggregateExec>().is_some_and(|aggregate| !aggregate.group_expr().is_empty());
    let mut aggregate = Aggregate { input, slot, plan, has_keys, output, context: Rc::clone(context) };
    Ok(batches::from_fn(move || aggregate.next_batch()))
}

impl Aggregate {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let has_ended = matches!(*self.slot.lock(), Slot::Ended);
            let step = std::future::poll_fn(|waker| match self.output.poll_next_unpin(waker) {
                Poll::Ready(batch) => Poll::Ready(Some(batch)),
                Poll::Pending if matches!(*self.slot.lock(), Slot::Wanted) => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            });
            let runtime = &self.context.datafusion()?.runtime;
            let run = || runtime.block_on(tokio::task::unconstrained(step));
            if let Some(batch) = if has_ended { self.context.pool.finishing(run) } else { run() } {
                return Ok(batch.transpose()?);
            }
            let batch = self.input.next().transpose()?;
            if self.has_keys {
                batch.as_ref().map(batches::check_row_to_keep).transpose()?;
            }
            *self.slot.lock() = batch.map_or(Slot::Ended, Slot::Filled);
        }
    }
}

impl Drop for Aggregate {
    fn drop(&mut self) {
        let spilled = self.plan.metrics().and_then(|metrics| metrics.spilled_bytes());
        self.context.task.metrics().spill_bytes += spilled.unwrap_or(0) as u64;
    }
}
