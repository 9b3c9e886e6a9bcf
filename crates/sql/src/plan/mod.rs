//! Cuts a DataFusion plan into stages, from its leaves up, and runs each stage before it plans what reads it.
//!
//! ```text
//! Aggregate: final                  Stage 2   Aggregate: final
//!   Aggregate: partial        =>                Read stage 1
//!     Scan                          Stage 1   Aggregate: partial, then a shuffle by the keys
//!                                               Scan
//! ```
//!
//! The plan that comes in is for one partition, with no distribution or ordering enforced. Each operator is either known
//! here, and then gets the partitioning that it needs, or is refused by name. What depends on sizes is decided in
//! [`choices`]. Inputs that do not depend on each other are planned and run [at once](concurrency).

mod aggregates;
mod cached;
mod choices;
mod coalescing;
mod concurrency;
mod fragment;
mod joins;
mod key_sets;
mod layout;
mod limits;
mod ordering;
mod pending_filters;
mod python;
mod rerun;
mod reuse;
mod runtime_filters;
mod shuffled;
mod sides;
mod subqueries;
mod windows;

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::source::DataSourceExec;
use datafusion::physical_expr::expressions::{CaseExpr, lit};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::{ChildrenPropertiesMode, ExecutionPlan, PhysicalExpr, ReplaceChildrenOptions};
use firesteel_types::SparkError;
use futures::future::LocalBoxFuture;

use crate::exec::window_calls;
use crate::exec_error::Result;
use crate::optimizer::JoinRows;
use crate::stage::{Branch, Origin, PreparedStage, QueryContext, Sink, SourceExec, StageRunner, row_bytes};
pub use cached::CachedRows;
use choices::Tuning;
pub use fragment::Fragment;
use layout::LayoutExec;
pub use layout::LayoutPlanner;
pub use ordering::sorted_by;
use pending_filters::PendingFilter;
pub use python::{PythonExec, PythonPlanner};
pub use rerun::rerun;
pub use sides::gives_both;

pub type PhysicalPlan = Arc<dyn ExecutionPlan>;
/// An expression by which rows are joined, grouped or sorted.
type KeyExpr = Arc<dyn PhysicalExpr>;

/// How many rows a leaf of literal values is taken to have.
const GUESSED_LITERAL_ROWS: u64 = 1024;

/// The same operator on other inputs.
pub fn with_inputs<const N: usize>(node: &PhysicalPlan, inputs: [PhysicalPlan; N]) -> Result<PhysicalPlan> {
    let options = ReplaceChildrenOptions::new(ChildrenPropertiesMode::Recompute);
    Ok(Arc::clone(node).replace_children(inputs.into(), options)?)
}

/// The earlier terms of a condition, if it is the `CASE` that guards a term which can fail.
fn guarded_part(condition: &KeyExpr) -> Option<&KeyExpr> {
    let case = condition.downcast_ref::<CaseExpr>()?;
    let (when, then) = case.when_then_expr().first()?;
    let no = lit(false);
    case.expr().filter(|_| when.eq(&no) && then.eq(&no))
}

/// What must hold for a condition to be true, without the `CASE` that guards the terms which can fail.
pub fn unguarded(mut condition: &KeyExpr) -> KeyExpr {
    while let Some(earlier) = guarded_part(condition) {
        condition = earlier;
    }
    Arc::clone(condition)
}

/// Plans and runs the stages of one query, or of one branch of it.
pub struct Planner<'a> {
    runner: StageRunner<'a>,
    tuning: Tuning,
    /// The columns of the relations that have a broadcast hint.
    pub hinted: &'a HashSet<String>,
    join_rows: Option<&'a JoinRows>,
    /// Whether to run nothing and take guesses for measured sizes, as `EXPLAIN` does.
    is_dry: bool,
}

impl<'a> Planner<'a> {
    pub fn new(context: &'a QueryContext, hinted: &'a HashSet<String>) -> Self {
        Self { runner: StageRunner::new(context), tuning: Tuning::of(context), hinted, join_rows: None, is_dry: false }
    }

    /// A planner that lists the stages and runs none.
    pub fn dry(context: &'a QueryContext, hinted: &'a HashSet<String>) -> Self {
        Self { is_dry: true, ..Self::new(context, hinted) }
    }

    /// The same planner, for a plan whose joins have these estimates.
    pub fn knowing<'p>(&'p self, join_rows: &'p JoinRows) -> Planner<'p> {
        Planner { runner: self.runner.clone(), join_rows: Some(join_rows), ..*self }
    }

    pub fn context(&self) -> &'a QueryContext {
        self.runner.context
    }

    /// Runs all the stages that a plan needs but the last, and gives what there is of that one.
    pub fn plan_stages<'p>(&'p self, node: &'p PhysicalPlan) -> LocalBoxFuture<'p, Result<Fragment>> {
        concurrency::recursive_future(self.plan_operator(node))
    }

    async fn plan_operator(&self, node: &PhysicalPlan) -> Result<Fragment> {
        let input = || self.plan_stages(node.children()[0]);
        if let Some(source) = node.downcast_ref::<SourceExec>() {
            let Origin { tasks, bytes, is_ordered, .. } = *source.origin;
            Ok(Fragment { is_ordered, ..Fragment::new(Arc::clone(node), tasks, bytes) })
        } else if node.is::<DataSourceExec>() || node.is::<EmptyExec>() || node.is::<PlaceholderRowExec>() {
            Ok(Fragment::new(Arc::clone(node), 1, GUESSED_LITERAL_ROWS * row_bytes(&node.schema())))
        } else if node.is::<ProjectionExec>() || node.is::<LocalLimitExec>() || node.is::<UnnestExec>() {
            input().await?.narrow(node)
        } else if let Some((pending, keys)) = PendingFilter::of(node) {
            pending.apply(input().await?, keys).await
        } else if let Some(filter) = node.downcast_ref::<FilterExec>() {
            self.filter(node, filter).await
        } else if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
            self.aggregate(aggregate).await
        } else if let Some(join) = node.downcast_ref::<HashJoinExec>() {
            self.hash_join(node, join).await
        } else if node.is::<CrossJoinExec>() || node.is::<NestedLoopJoinExec>() {
            self.loop_join(node).await
        } else if node.is::<UnionExec>() {
            let arms = self.all_at_once(node.children(), async |planner, arm| planner.plan_stages(arm).await).await?;
            Fragment::union(arms, &node.schema())
        } else if let Some(sort) = node.downcast_ref::<SortExec>() {
            self.sort(input().await?.merged_if_small()?, sort).await
        } else if let Some(limit) = node.downcast_ref::<GlobalLimitExec>() {
            self.limit(input().await?.merged_if_small()?, limit.skip(), limit.fetch()).await
        } else if let Some(layout) = node.downcast_ref::<LayoutExec>() {
            self.lay_out(layout).await
        } else if let Some(python) = node.downcast_ref::<PythonExec>() {
            self.python(node, python).await
        } else if let Some(calls) = window_calls(node) {
            self.window(node, calls, &[]).await
        } else {
            Err(SparkError::unsupported(format_args!("the operator {}", node.name())).into())
        }
    }

    /// Runs a stage, and gives each task's result. A dry run has none.
    async fn results(&self, stage: &PreparedStage) -> Result<Vec<Bytes>> {
        if self.is_dry { Ok(Vec::new()) } else { self.runner.run(stage).await }
    }

    /// Ends a stage in a sink that reports to the driver, runs the stage, and gives each task's result.
    pub async fn run_into(&self, title: &str, branches: &[Branch], sink: Sink) -> Result<Vec<Bytes>> {
        self.results(&self.runner.prepare(title, branches, sink)?).await
    }
}
