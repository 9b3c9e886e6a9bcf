//! Computes a repeated part of a query once, and keeps its rows on the executors for each use to read.
//!
//! ```text
//! Union                      Stage 2   Read stage 1, for each arm
//!   Aggregate by k     =>    Stage 1   Aggregate by k
//!   Aggregate by k
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use firesteel_tables::Statistics;
use firesteel_types::refuse;

use super::cached::only_columns;
use super::{PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::optimizer::uses::{Uses, fill_in, simplify_in_parts};
use crate::optimizer::{Rules, estimate};
use crate::stage::{Accumulator, LeafTable, Origin, SourceExec, table_source};

#[derive(Debug)]
struct KeptRows {
    source: SourceExec,
    schema: SchemaRef,
    statistics: Statistics,
}

impl LeafTable for KeptRows {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn plan(&self, columns: Vec<usize>) -> Result<PhysicalPlan> {
        only_columns(self.source.clone(), &columns)
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(self.statistics.clone())
    }
}

impl Planner<'_> {
    /// A plan after the optimizer's rules. The repeated parts that are worth keeping have been computed.
    pub async fn simplify_and_reuse(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let (simple, mut waiting) = simplify_in_parts(&plan)?;
        let mut ready = Vec::new();
        // Each round takes the parts that read only those of earlier rounds.
        loop {
            if let Some(whole) = fill_in(&simple, &ready)? {
                return Ok(whole);
            }
            let mut round = Vec::new();
            for mut uses in std::mem::take(&mut waiting) {
                match fill_in(&uses.plan, &ready)? {
                    Some(whole) => {
                        uses.plan = whole;
                        round.push(uses);
                    }
                    None => waiting.push(uses),
                }
            }
            if round.is_empty() {
                refuse!(Internal, "a repeated part of the plan has no rows");
            }
            let keep_if_it_pays = async |planner: &Self, mut uses: Uses| {
                if uses.are_worth_keeping() {
                    uses.plan = planner.keep_rows(uses.plan).await?;
                }
                Ok(uses)
            };
            ready.extend(self.all_at_once(round, keep_if_it_pays).await?);
        }
    }

    /// Runs a simplified plan, and gives a scan of its rows.
    async fn keep_rows(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let guess = estimate(&plan);
        let rows = self.plan_simplified(plan, Rules::All).await?;
        let kept = self.keep_partitions(&rows, &Accumulator::new(&self.context().driver), "keep for reuse").await?;
        let schema = rows.schema();
        let origin = Origin { is_ordered: rows.is_ordered, ..kept.origin() };
        let statistics = Statistics {
            rows: kept.sizes.total.rows as f64,
            columns: guess.map_or_else(|| vec![None; schema.fields().len()], |guess| guess.columns),
        };
        let table = KeptRows { source: kept.read_partitions(Arc::clone(&schema), origin), schema, statistics };
        Ok(LogicalPlanBuilder::scan("kept", table_source(Arc::new(table)), None)?.build()?)
    }
}
