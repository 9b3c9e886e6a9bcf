//! Runs the subqueries that stand for one value, all at once, and puts their values in the plan. This comes before the
//! optimizer, which can then prune by the values.
//!
//! ```text
//! Filter: day = (SELECT max(day) FROM t)    =>    Filter: day = DATE '2026-03-01'
//! ```

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::optimizer;
use crate::optimizer::{Rules, Shapes};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use firesteel_functions::constants::Constants;
use firesteel_types::refuse;

use super::Planner;
use super::concurrency::recursive_future;
use crate::exec_error::Result;
use crate::stage::{self, Sink};

/// A subquery is known by its address. Equality would not do, since that of two scans ignores what they read.
type SubqueryId = *const LogicalPlan;

/// The plan of an expression that is a scalar subquery and refers to nothing outside itself.
fn uncorrelated(expr: &Expr) -> Option<&Arc<LogicalPlan>> {
    match expr {
        Expr::ScalarSubquery(query) if query.outer_ref_columns.is_empty() => Some(&query.subquery),
        _ => None,
    }
}

/// A plan's uncorrelated scalar subqueries, but for those inside another, which that one runs itself.
fn outermost_subqueries(plan: &LogicalPlan) -> Result<Vec<Arc<LogicalPlan>>> {
    let mut found = Vec::new();
    let mut seen = HashSet::<SubqueryId>::new();
    plan.apply_with_subqueries(|node| {
        if matches!(node, LogicalPlan::Subquery(query) if seen.contains(&Arc::as_ptr(&query.subquery))) {
            return Ok(TreeNodeRecursion::Jump);
        }
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                found.extend(uncorrelated(part).filter(|query| seen.insert(Arc::as_ptr(query))).cloned());
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    Ok(found)
}

/// The subqueries that differ from all before them, and for each of `all` the place among those that has its value.
fn without_repeats(all: &[Arc<LogicalPlan>]) -> (Vec<&Arc<LogicalPlan>>, Vec<usize>) {
    let mut shapes = Shapes::default();
    let mut known = HashMap::new();
    let mut distinct = Vec::new();
    let mut places = Vec::new();
    for query in all {
        let next = distinct.len();
        let place = shapes.add(query, &mut |_, _| {}).map_or(next, |shape| *known.entry(shape).or_insert(next));
        distinct.extend((place == next).then_some(query));
        places.push(place);
    }
    (distinct, places)
}

/// Puts each value in the place of its subquery, and keeps the names of the plan's columns.
fn with_values(plan: LogicalPlan, values: &HashMap<SubqueryId, Expr>) -> Result<LogicalPlan> {
    let replace = |part: Expr| match uncorrelated(&part).and_then(|query| values.get(&Arc::as_ptr(query))) {
        Some(value) => Ok(Transformed::yes(value.clone())),
        None => Ok(Transformed::no(part)),
    };
    // From the top down, because the walk gives a new address to each subquery that it enters.
    let replaced = plan.transform_down_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(replace)?.update_data(|expr| name.restore(expr)))
        })
    });
    Ok(replaced?.data)
}

impl Planner<'_> {
    /// The plan with a value for each uncorrelated scalar subquery. `constants` limits the size of all of these together.
    pub async fn resolve_subqueries(
        &self,
        plan: LogicalPlan,
        rules: Rules,
        constants: &RefCell<Constants>,
    ) -> Result<LogicalPlan> {
        let subqueries = outermost_subqueries(&plan)?;
        if subqueries.is_empty() {
            return Ok(plan);
        }
        let run = async |planner: &Self, query: &Arc<LogicalPlan>| {
            recursive_future(planner.value_of(LogicalPlan::clone(query), rules, constants)).await
        };
        let (distinct, places) = without_repeats(&subqueries);
        let values = self.all_at_once(distinct, run).await?;
        with_values(
            plan,
            &subqueries.iter().map(Arc::as_ptr).zip(places.iter().map(|&at| values[at].clone())).collect(),
        )
    }

    async fn value_of(&self, subquery: LogicalPlan, rules: Rules, constants: &RefCell<Constants>) -> Result<Expr> {
        let ty = subquery.schema().field(0).data_type().clone();
        let column = Expr::from(subquery.schema().qualified_field(0));
        // A second row is all that it takes to know that there are too many.
        let mut first_rows = LogicalPlanBuilder::from(subquery).limit(0, Some(2))?;
        if ty.is_nested() || ty.is_string() || ty.is_binary() {
            first_rows = first_rows.project([Constants::checked_on_executor(column, ty.clone())?.alias("value")])?;
        }
        let rows = self.plan_query(first_rows.build()?, rules, constants).await?;
        let blocks = self.run_into("value of a subquery", &rows.branches, Sink::Collect).await?;
        if self.is_dry {
            return Ok(optimizer::unknown_value(ty)?);
        }
        let batches = stage::decode_all(&rows.schema(), blocks)?.collect::<Result<Vec<_>>>()?;
        let mut values = batches
            .iter()
            .flat_map(|batch| (0..batch.num_rows()).map(|row| ScalarValue::try_from_array(batch.column(0), row)));
        let value = values.next().unwrap_or_else(|| ScalarValue::try_from(&ty));
        if values.next().is_some() {
            refuse!(SubqueryHasSeveralRows, "a subquery that stands for a value gave more than one row");
        }
        Ok(constants.borrow_mut().add(value?, "a subquery")?)
    }
}
