//! The rows of a cached view or DataFrame. They are kept as the output of a map stage, so they go to disk, move off an
//! executor that leaves, and are computed again where they are lost, as any shuffle's are.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use firesteel_analyzer::Analyzed;
use firesteel_runtime::Lease;
use firesteel_scheduler::{DatasetId, Location};
use firesteel_tables::Statistics;
use firesteel_types::Field;
use parking_lot::Mutex;

use super::fragment::columns;
use super::{PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::optimizer::Rules;
use crate::stage::{Accumulator, Holders, LeafTable, Origin, QueryContext, SourceExec, schema_by_position};

/// Some of a leaf's columns.
pub fn only_columns(source: SourceExec, wanted: &[usize]) -> Result<PhysicalPlan> {
    let all: Vec<_> = columns(&source.schema()).collect();
    if wanted.iter().copied().eq(0..all.len()) {
        return Ok(Arc::new(source));
    }
    Ok(Arc::new(ProjectionExec::try_new(wanted.iter().map(|&at| all[at].clone()), Arc::new(source))?))
}

pub struct CachedRows {
    pub columns: Vec<Field>,
    /// How many rows there are.
    pub count: u64,
    source: SourceExec,
    schema: SchemaRef,
    /// What the tasks have reported, with any that ran again.
    holders: Accumulator<Holders>,
    /// What listeners have been told.
    announced: Mutex<Holders>,
    dataset: DatasetId,
    /// Tells listeners when the rows are gone.
    _listing: Lease,
    /// Keeps what the stages need to run again.
    context: Arc<QueryContext>,
}

impl std::fmt::Debug for CachedRows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(f)
    }
}

impl CachedRows {
    /// Runs a query, and keeps each of its partitions on the executor that computed it.
    pub fn fill(context: &Arc<QueryContext>, name: &str, query: Analyzed) -> Result<Self> {
        let driver = &context.driver;
        let planner = Planner::new(context, &query.broadcast);
        let rows = planner.prepare(query.plan, Rules::All)?;
        let count = rows.tasks() as u32;
        let holders = Accumulator::new(driver);
        let title = format!("cache {name}");
        let shuffled = context.wait(planner.keep_partitions(&rows, &holders, &title))?;
        let schema = schema_by_position(&query.fields);
        let origin = Origin {
            label: format!("Read the cache of {name}"),
            is_ordered: rows.is_ordered,
            is_small: rows.is_small() && shuffled.sizes.total.bytes <= Origin::SMALL_BYTES,
            ..Origin::default()
        };
        let source = shuffled.read_partitions(Arc::clone(&schema), origin);
        let dataset = driver.new_dataset();
        driver.announce_cache(dataset, shuffled.name(), count);
        let cached = Self {
            columns: query.fields,
            count: shuffled.sizes.total.rows,
            source,
            schema,
            holders,
            announced: Mutex::default(),
            dataset,
            _listing: driver.new_cache(dataset),
            context: Arc::clone(context),
        };
        cached.locate()?;
        Ok(cached)
    }

    pub fn partitions(&self) -> u32 {
        self.source.origin.tasks as u32
    }

    /// Where each partition was last computed. Listeners are told of those that have changed.
    fn locate(&self) -> Result<Vec<Vec<Location>>> {
        let driver = &self.context.driver;
        let mut announced = self.announced.lock();
        for (partition, (executor, stored)) in self.holders.total()?.0 {
            let before = announced.0.insert(partition, (executor, stored)).map(|(holder, _)| holder);
            if before != Some(executor) {
                before.into_iter().for_each(|holder| driver.announce_cached(holder, self.dataset, partition, None));
                driver.announce_cached(executor, self.dataset, partition, Some(stored));
            }
        }
        let place = |partition| announced.0.get(&partition).map(|&(holder, _)| Location::Executor(holder));
        Ok((0..self.partitions()).map(|partition| place(partition).into_iter().collect()).collect())
    }
}

impl LeafTable for CachedRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn plan(&self, wanted: Vec<usize>) -> Result<PhysicalPlan> {
        let mut source = self.source.clone();
        Arc::make_mut(&mut source.origin).hints = self.locate()?;
        only_columns(source, &wanted)
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Statistics { rows: self.count as f64, columns: vec![None; self.columns.len()] })
    }
}
