//! `df.rdd`: a query's last stage as the first step of an RDD. Each frame is an Arrow stream, which `rows.py` reads.

use std::sync::Arc;

use firesteel_plan::Relation;
use firesteel_rdd::frames::{Chunks, Frames, Site, chunk};
use firesteel_rdd::{Foreign, Lineage};
use firesteel_runtime::{Error, Task, TaskError, TaskResult};
use firesteel_scheduler::DatasetId;
use firesteel_types::{SparkError, size_limit};

use crate::exec::{self, OperatorContext};
use crate::optimizer::Rules;
use crate::plan::Planner;
use crate::python::{TaskPython, encode_arguments};
use crate::resolver::Resolver;
use crate::session::Listing;
use crate::stage::{EncodedPlans, PreparedStage, QueryContext, Sink, StageRunner, value_bytes};
use crate::{Request, Session};

struct LastStage {
    stage: PreparedStage,
    /// Keeps what the stages need to run again.
    _context: Arc<QueryContext>,
}

impl Foreign for LastStage {
    fn dataset(&self) -> DatasetId {
        self.stage.dataset()
    }

    fn add_to(&self, lineage: &mut Lineage) {
        self.stage.add_to(lineage);
    }
}

impl Session {
    /// A query's rows as frames. As in Spark, all of its stages but the last run now.
    pub fn to_rdd(&self, query: &Relation, site: &Site, request: &Request) -> Result<Frames, Error> {
        self.with_relation(query, request, Listing::Listed, |context| {
            if context.is_masked() {
                return Err(SparkError::unsupported("an RDD of a query that a secret reaches").into());
            }
            let (analyzed, reads) =
                Resolver::new(&self.catalog, context).analyze(|analyzer| analyzer.analyze(query))?;
            let rows = Planner::new(context, &analyzed.broadcast).prepare(analyzed.plan, Rules::All)?;
            let stage = StageRunner::new(context).prepare("rows for an RDD", &rows.branches, Sink::Collect)?;
            let last = Arc::new(LastStage { stage, _context: Arc::clone(context) });
            let state = (EncodedPlans::new(&rows.branches)?, context.settings.hash_join_bytes);
            Ok(Frames::of_foreign(&self.driver, site, last, rows.tasks(), reads.listings, state, read)?)
        })
    }
}

fn read(
    (plans, max_hash_table_bytes): &(EncodedPlans, Option<u64>),
    task: &Task,
    partition: u32,
) -> TaskResult<Chunks> {
    let python = TaskPython::new(task);
    let limit = value_bytes(task);
    let (plan, _) = plans.decode(partition)?;
    let context = OperatorContext::new(task, &plan, *max_hash_table_bytes);
    let (mut batches, _) = size_limit::with(limit, || python.scope(|| exec::start(&plan, &context)))?;
    let mut next_chunk = move || {
        let Some(batch) = batches.next().transpose()? else { return Ok(None) };
        let mut bytes = Vec::new();
        chunk::push(&mut bytes, &encode_arguments(batch.columns(), batch.num_rows(), None)?);
        Ok(Some(bytes))
    };
    Ok(Box::new(std::iter::from_fn(move || {
        size_limit::with(limit, || python.scope(&mut next_chunk)).map_err(TaskError::from).transpose()
    })))
}
