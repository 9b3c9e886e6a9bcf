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
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Expr, Filter, LogicalPlan, LogicalPlanBuilder, Projection, TableProviderFilterPushDown, TableScan, TableType, ident,
};
use firesteel_functions::python::needs_task;
use firesteel_types::error;

use super::shapes::{Shape, Shapes, is_self_contained};
use crate::plan::PhysicalPlan;

/// One use of a repeated part. Its columns are named by their positions.
#[derive(Debug)]
struct Repeat {
    shape: Shape,
    plan: LogicalPlan,
    /// From how many uses on it pays to keep the rows.
    least_uses: usize,
}

fn position(column: &Column) -> Option<usize> {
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
}

/// From how many uses on it pays to keep a plan's rows. An aggregate is kept, and not the steps above it, because uses
/// often filter those differently. Otherwise it is the end of a `SELECT`, where all the conditions of its joins are in.
fn least_uses(plan: &LogicalPlan, costs: Costs) -> Option<usize> {
    match plan {
        LogicalPlan::Aggregate(_) => Some(2),
        LogicalPlan::Projection(_) if costs.has_aggregate => None,
        LogicalPlan::Projection(_) if costs.has_window => Some(2),
        LogicalPlan::Projection(_) if costs.has_join => Some(3),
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
            };
            // All the inputs of a part that has a shape have one, and were the last to be visited.
            for below in finished.split_off(finished.len() - part.inputs().len()) {
                costs.has_aggregate |= below.has_aggregate;
                costs.has_window |= below.has_window;
                costs.has_join |= below.has_join;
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
}

/// The plan with a table for each of its outermost repeated parts. `None` if it has none.
pub fn mark(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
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
        return Ok(None);
    }
    let mut census = Census::default();
    census.add(plan, false);
    subqueries.iter().for_each(|query| census.add(query, true));

    let mut marked = 0;
    let with_tables = plan.clone().transform_down_with_subqueries(|part| {
        let Some(repeat) = census.repeat(&part) else { return Ok(Transformed::no(part)) };
        marked += 1;
        let name = TableReference::bare(format!("repeat#{marked}"));
        let scan = LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(repeat)), None)?.build()?;
        Ok(Transformed::new(renamed(scan, 0.., part.schema())?, true, TreeNodeRecursion::Jump))
    })?;
    Ok((marked > 0).then_some(with_tables.data))
}

/// The uses of a repeated part that want the same rows. Each column is thus computed only for rows that some use wants
/// it for, so nothing fails that would not have failed otherwise.
pub struct Uses {
    shape: Shape,
    plan: LogicalPlan,
    least_uses: usize,
    filters: Vec<Expr>,
    /// The positions of the columns that any of them reads, in order.
    pub columns: Vec<usize>,
    count: usize,
}

/// The positions of the columns that a scan gives.
pub fn columns_of(scan: &TableScan) -> Vec<usize> {
    scan.projection.clone().unwrap_or_else(|| (0..scan.projected_schema.fields().len()).collect())
}

fn map_columns(expr: Expr, change: impl Fn(Column) -> Expr) -> Result<Expr> {
    let changed = expr.transform_up(|part| match part {
        Expr::Column(column) => Ok(Transformed::yes(change(column))),
        other => Ok(Transformed::no(other)),
    });
    Ok(changed?.data)
}

impl Uses {
    /// The rows that a scan wants, with no use counted yet. `None` if it is not of a repeated part.
    pub fn of(scan: &TableScan) -> Result<Option<Self>> {
        let Ok(provider) = source_as_provider(&scan.source) else { return Ok(None) };
        let Some(&Repeat { shape, ref plan, least_uses }) = provider.downcast_ref() else { return Ok(None) };
        let unqualified = |filter: &Expr| map_columns(filter.clone(), |column| ident(column.name));
        let filters = scan.filters.iter().map(unqualified).collect::<Result<_>>()?;
        Ok(Some(Self { shape, plan: plan.clone(), least_uses, filters, columns: Vec::new(), count: 0 }))
    }

    pub fn have_rows_of(&self, other: &Self) -> bool {
        self.shape == other.shape && self.filters == other.filters
    }

    /// All the uses in a plan that has been marked and then optimized.
    pub fn in_plan(plan: &LogicalPlan) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        plan.apply(|part| {
            let LogicalPlan::TableScan(scan) = part else { return Ok(TreeNodeRecursion::Continue) };
            let Some(own) = Self::of(scan)? else { return Ok(TreeNodeRecursion::Continue) };
            let at = all.iter().position(|uses| uses.have_rows_of(&own)).unwrap_or_else(|| {
                all.push(own);
                all.len() - 1
            });
            all[at].count += 1;
            all[at].columns.extend(columns_of(scan));
            all[at].columns.sort_unstable();
            all[at].columns.dedup();
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(all)
    }

    pub fn are_worth_keeping(&self) -> bool {
        self.count >= self.least_uses
    }

    /// A plan, not yet optimized, that gives their rows and columns.
    pub fn plan(&self) -> Result<LogicalPlan> {
        let column = |at: usize| Expr::from(self.plan.schema().qualified_field(at));
        let mut plan = self.plan.clone();
        if let Some(condition) = conjunction(self.filters.iter().cloned()) {
            let condition = map_columns(condition, |named| position(&named).map_or(Expr::Column(named), column))?;
            plan = LogicalPlan::Filter(Filter::try_new(condition, Arc::new(plan))?);
        }
        let outputs = self.columns.iter().copied().map(column).collect();
        Ok(LogicalPlan::Projection(Projection::try_new(outputs, Arc::new(plan))?))
    }
}
