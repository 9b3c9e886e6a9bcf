//! Computes a [repeated part](repeats) of a query once, and keeps its rows on the executors for each use to read.
//!
//! ```text
//! Union                      Stage 2   Read stage 1, for each arm
//!   Aggregate by k     =>    Stage 1   Aggregate by k
//!   Aggregate by k
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use firesteel_tables::Statistics;

use super::cached::only_columns;
use super::concurrency::recursive_future;
use super::{PhysicalPlan, Planner};
use crate::exec_error::Result;
use crate::optimizer::repeats::{self, Uses, columns_of, renamed};
use crate::optimizer::{self, Rules, estimate};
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
        let Some(marked) = repeats::mark(&plan)? else { return Ok(optimizer::simplify(plan, Rules::All)?) };
        let simple = optimizer::simplify(marked, Rules::All)?;
        let all_uses = Uses::in_plan(&simple)?;
        let rows_for = async |planner: &Self, uses: &Uses| {
            let rows = recursive_future(planner.simplify_and_reuse(uses.plan()?)).await?;
            if uses.are_worth_keeping() { planner.keep_rows(rows).await } else { Ok(rows) }
        };
        let inputs = self.all_at_once(all_uses.iter().collect(), rows_for).await?;

        let filled = simple.transform_up(|part| {
            let LogicalPlan::TableScan(scan) = &part else { return Ok(Transformed::no(part)) };
            let found =
                Uses::of(scan)?.and_then(|own| all_uses.iter().zip(&inputs).find(|(uses, _)| uses.have_rows_of(&own)));
            let Some((uses, input)) = found else { return Ok(Transformed::no(part)) };
            let positions = columns_of(scan).into_iter().map(|at| uses.columns.partition_point(|&other| other < at));
            renamed(input.clone(), positions, &scan.projected_schema).map(Transformed::yes)
        });
        Ok(filled?.data)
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
