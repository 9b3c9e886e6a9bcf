//! Finds the costly parts that a plan has more than once, and puts a table in the place of each. The optimizer then
//! tells each of those tables which filters and columns its use wants, as it tells any table.
//!
//! ```text
//! Join                               Join
//!   Aggregate by store                 Scan: repeat
//!     Scan sales               =>      Aggregate: avg(total)
//!   Aggregate: avg(total)                Scan: repeat
//!     Aggregate by store
//!       Scan sales
//! ```

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, Projection, TableProviderFilterPushDown, TableType,
};
use firesteel_functions::evaluation::may_fail;
use firesteel_functions::python::needs_task;
use firesteel_types::error;
use recursive::recursive;

use super::shapes::{Shape, Shapes, is_self_contained};
use crate::plan::PhysicalPlan;

/// One use of a repeated part. Its columns are named by their positions.
#[derive(Debug)]
pub(super) struct Repeat {
    pub shape: Shape,
    pub plan: LogicalPlan,
    /// From how many uses on it pays to keep the rows.
    pub least_uses: usize,
}

pub(super) fn position(column: &Column) -> Option<usize> {
    column.name.parse().ok()
}

#[async_trait]
impl TableProvider for Repeat {
    fn schema(&self) -> SchemaRef {
        let named =
            |(at, field): (usize, &FieldRef)| field.as_ref().clone().with_name(at.to_string()).with_nullable(true);
        Arc::new(Schema::new(self.plan.schema().fields().iter().enumerate().map(named).collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    /// A filter on an aggregate's results saves nothing, and would only make one use differ from another.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let keys = if let LogicalPlan::Aggregate(groups) = &self.plan { groups.group_expr.len() } else { usize::MAX };
        let is_key = |column: &Column| position(column).is_some_and(|at| at < keys);
        let support = |filter: &&Expr| match is_self_contained(filter)
            && !needs_task(filter)
            && filter.column_refs().into_iter().all(is_key)
        {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(&self, _: &dyn Session, _: Option<&[usize]>, _: &[Expr], _: Option<usize>) -> Result<PhysicalPlan> {
        Err(error!(Internal, "a repeated part of the plan was not put back").into())
    }
}

/// The columns of `input` at some positions, under the names that `schema` has.
pub fn renamed(input: LogicalPlan, positions: impl Iterator<Item = usize>, schema: &DFSchema) -> Result<LogicalPlan> {
    let output = |(at, (table, field)): (usize, (Option<&TableReference>, &FieldRef))| {
        Expr::from(input.schema().qualified_field(at)).alias_qualified(table.cloned(), field.name())
    };
    let outputs = positions.zip(schema.iter()).map(output).collect();
    Ok(LogicalPlan::Projection(Projection::try_new(outputs, Arc::new(input))?))
}

/// The kinds of step that a plan has.
#[derive(Clone, Copy, Default)]
struct Costs {
    has_aggregate: bool,
    has_window: bool,
    has_join: bool,
    /// Whether a column that can fail is computed after the last of those. A use may ask for it only under a `CASE`.
    ends_in_risk: bool,
}

/// From how many uses on it pays to keep a plan's rows. An aggregate is kept, and not the steps above it, because uses
/// often filter those differently. Otherwise it is the end of a `SELECT`, where all the conditions of its joins are in.
fn least_uses(plan: &LogicalPlan, costs: Costs) -> Option<usize> {
    match plan {
        LogicalPlan::Aggregate(_) => Some(2),
        _ if costs.has_aggregate || costs.ends_in_risk => None,
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Window(_) if costs.has_window => Some(2),
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) if costs.has_join => Some(3),
        _ => None,
    }
}

#[derive(Default)]
struct Census {
    shapes: Shapes,
    uses: HashMap<Shape, (usize, Costs)>,
    /// Aggregates with no keys that are in a subquery, where the optimizer must see that there is one row.
    totals_in_subqueries: HashSet<Shape>,
}

impl Census {
    fn add(&mut self, plan: &LogicalPlan, is_subquery: bool) {
        let mut finished: Vec<Costs> = Vec::new();
        self.shapes.add(plan, &mut |part, shape| {
            let mut costs = Costs {
                has_aggregate: matches!(part, LogicalPlan::Aggregate(_)),
                has_window: matches!(part, LogicalPlan::Window(_)),
                has_join: matches!(part, LogicalPlan::Join(_)),
                ends_in_risk: matches!(part, LogicalPlan::Projection(step) if step.expr.iter().any(may_fail)),
            };
            // All the inputs of a part that has a shape have one, and were the last to be visited.
            for below in finished.split_off(finished.len() - part.inputs().len()) {
                costs.has_aggregate |= below.has_aggregate;
                costs.has_window |= below.has_window;
                costs.has_join |= below.has_join;
                costs.ends_in_risk |=
                    below.ends_in_risk && matches!(part, LogicalPlan::Projection(_) | LogicalPlan::Filter(_));
            }
            finished.push(costs);
            self.uses.entry(shape).or_insert((0, costs)).0 += 1;
            if is_subquery && matches!(part, LogicalPlan::Aggregate(total) if total.group_expr.is_empty()) {
                self.totals_in_subqueries.insert(shape);
            }
        });
    }

    fn repeat(&self, plan: &LogicalPlan) -> Option<Repeat> {
        let shape = self.shapes.of(plan).filter(|shape| !self.totals_in_subqueries.contains(shape))?;
        let (uses, costs) = *self.uses.get(&shape)?;
        let least_uses = least_uses(plan, costs).filter(|&least| uses >= least)?;
        Some(Repeat { shape, plan: plan.clone(), least_uses })
    }

    /// `tables` counts those that have been made, each of which needs a name of its own.
    #[recursive]
    fn with_tables(&self, plan: LogicalPlan, tables: &mut usize) -> Result<Transformed<LogicalPlan>> {
        plan.transform_down_with_subqueries(|part| {
            let Some(mut repeat) = self.repeat(&part) else { return Ok(Transformed::no(part)) };
            repeat.plan = repeat.plan.map_children(|input| self.with_tables(input, tables))?.data;
            *tables += 1;
            let name = TableReference::bare(format!("repeat#{tables}"));
            let scan = LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(repeat)), None)?.build()?;
            Ok(Transformed::new(renamed(scan, 0.., part.schema())?, true, TreeNodeRecursion::Jump))
        })
    }
}

/// The plan with a table for each of its repeated parts. Those may have such tables in turn.
pub fn mark(plan: &LogicalPlan) -> Result<LogicalPlan> {
    let mut costly = 0;
    let mut subqueries = Vec::new();
    plan.apply_with_subqueries(|part| {
        match part {
            LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Join(_) => costly += 1,
            LogicalPlan::Subquery(query) => subqueries.push(Arc::clone(&query.subquery)),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    if costly < 2 {
        return Ok(plan.clone());
    }
    let mut census = Census::default();
    census.add(plan, false);
    subqueries.iter().for_each(|query| census.add(query, true));
    Ok(census.with_tables(plan.clone(), &mut 0)?.data)
}
