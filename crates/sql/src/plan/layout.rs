//! Repartitioning, and `SORT BY`. DataFusion has no operators that say these, so the analyzer's [`Layout`] becomes one
//! of ours. That never runs: the planner puts a shuffle or a sort in its place.
//!
//! ```text
//! Layout: sort by b              Sort by b, in each task
//!   Layout: by key a       =>      shuffle by a
//!     input                          input
//! ```

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result as Planned;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr, UserDefinedLogicalNode};
use datafusion::physical_expr::{PhysicalSortExpr, create_physical_expr, create_physical_sort_exprs};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use firesteel_analyzer::{Arrangement, Layout};

use super::{Fragment, KeyExpr, PhysicalPlan, Planner, sorted_by};
use crate::exec_error::Result;
use crate::stage::Partitioning;

/// An [`Arrangement`] whose keys are ready to run.
#[derive(Clone, Debug)]
enum Wanted {
    Rebalance { count: Option<u32>, keys: Vec<KeyExpr> },
    RoundRobin(u32),
    ById { count: u32, id: KeyExpr, hashed: Vec<KeyExpr> },
    Range { count: Option<u32>, keys: Vec<PhysicalSortExpr> },
    Coalesce(u32),
    Order(Vec<PhysicalSortExpr>),
}

#[derive(Debug)]
pub struct LayoutExec {
    input: PhysicalPlan,
    wanted: Wanted,
}

fn sorted(input: PhysicalPlan, keys: &[PhysicalSortExpr]) -> Result<PhysicalPlan> {
    sorted_by(input, keys.iter().map(|key| (Arc::clone(&key.expr), key.options)))
}

impl Planner<'_> {
    pub(super) async fn lay_out(&self, layout: &LayoutExec) -> Result<Fragment> {
        let input = self.plan_stages(&layout.input).await?;
        let round_robin = |count| self.shuffle(&input, &[], Partitioning::RoundRobin, count, "round-robin shuffle");
        match &layout.wanted {
            Wanted::Order(keys) => Ok(Fragment { is_ordered: true, ..input.map(|plan| sorted(plan, keys))? }),
            Wanted::Coalesce(count) => input.coalesce(*count),
            Wanted::RoundRobin(1) | Wanted::ById { count: 1, .. } | Wanted::Range { count: Some(1), .. } => {
                self.gather(input.merged_if_small()?, "one partition").await
            }
            Wanted::RoundRobin(count) => Ok(round_robin(*count).await?.read_each()),
            Wanted::ById { count, id, hashed } => {
                let title = format!("shuffle by {id} for a repartitioning");
                let ids = std::slice::from_ref(id);
                let rows = self.shuffle(&input, ids, Partitioning::ById, *count, &title).await?.read_each();
                Ok(if hashed.is_empty() { rows } else { rows.clustered_by(hashed) })
            }
            Wanted::Range { count, keys } => self.shuffle_by_range(&input, keys, *count, "a repartitioning").await,
            Wanted::Rebalance { count, keys } => {
                let reducers = count.unwrap_or_else(|| self.tuning.reducers(&[input.estimate()]));
                if reducers == 1 {
                    return self.gather(input.merged_if_small()?, "one partition").await;
                }
                if keys.is_empty() {
                    return Ok(self.read_coalesced(&round_robin(reducers).await?));
                }
                let shuffled = self.shuffle_by(&input, keys, reducers, "a repartitioning").await?;
                Ok(self.read_coalesced(&shuffled).clustered_by(keys))
            }
        }
    }
}

/// Tells DataFusion's planner what to do with a [`Layout`].
pub enum LayoutPlanner {
    /// The plan is going to be cut into stages.
    ForStages,
    /// The plan is going to run as one task, for which only the order matters.
    ForOneTask,
}

#[async_trait]
impl ExtensionPlanner for LayoutPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        logical_inputs: &[&LogicalPlan],
        physical_inputs: &[PhysicalPlan],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Planned<Option<PhysicalPlan>> {
        let Some(layout) = node.as_any().downcast_ref::<Layout>() else { return Ok(None) };
        let schema = logical_inputs[0].schema();
        let properties = session.execution_props();
        let key = |key: &Expr| create_physical_expr(key, schema, properties, context);
        let all = |keys: &[Expr]| keys.iter().map(key).collect::<Planned<Vec<_>>>();
        let ordering = |keys: &[SortExpr]| create_physical_sort_exprs(keys, schema, properties, context);
        let wanted = match &layout.arrangement {
            Arrangement::Rebalance { count, keys } => Wanted::Rebalance { count: *count, keys: all(keys)? },
            Arrangement::RoundRobin(count) => Wanted::RoundRobin(*count),
            Arrangement::ById { count, id, hashed } => {
                Wanted::ById { count: *count, id: key(id)?, hashed: all(hashed)? }
            }
            Arrangement::Range { count, keys } => Wanted::Range { count: *count, keys: ordering(keys)? },
            Arrangement::Coalesce(count) => Wanted::Coalesce(*count),
            Arrangement::SortWithinPartitions(keys) => Wanted::Order(ordering(keys)?),
        };
        let input = Arc::clone(&physical_inputs[0]);
        Ok(Some(match (self, wanted) {
            (Self::ForStages, wanted) => Arc::new(LayoutExec { input, wanted }),
            (Self::ForOneTask, Wanted::Order(keys)) => sorted(input, &keys)?,
            (Self::ForOneTask, _) => input,
        }))
    }
}

impl DisplayAs for LayoutExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for LayoutExec {
    fn name(&self) -> &str {
        "LayoutExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&PhysicalPlan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&KeyExpr) -> Planned<TreeNodeRecursion>,
    ) -> Planned<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<PhysicalPlan>) -> Planned<PhysicalPlan> {
        Ok(Arc::new(Self { input: children.remove(0), wanted: self.wanted.clone() }))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Planned<SendableRecordBatchStream> {
        internal_err!("a layout is planned as a shuffle or a sort, and never runs")
    }
}
