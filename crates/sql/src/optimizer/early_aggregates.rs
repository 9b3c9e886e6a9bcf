//! Aggregates the large side of a join before the join, if the groups are named by strings of the other side. Those
//! strings are then copied, hashed and compared once for each key, and not once for each row.
//!
//! ```text
//! Aggregate by items.name: count(*)          Aggregate by items.name: sum(partial)
//!   Join: sales.item = items.id        =>      Join: sales.item = items.id
//!     sales                                      Aggregate by sales.item: partial = count(*)
//!     items                                        sales
//!                                                items
//! ```

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, Join, JoinType, LogicalPlan, Projection, ident};
use firesteel_analyzer::partials::{Step, can_split, split};
use firesteel_functions::evaluation::may_fail;
use firesteel_functions::python::needs_task;

use super::estimates::{distinct, estimate};
use super::selectivity::Input;

/// A side with fewer rows is not worth another stage.
const MIN_ROWS: f64 = 100_000.0;
const MIN_ROWS_PER_GROUP: f64 = 4.0;

/// An aggregate, with its keys and its calls in terms of the inner join below it.
struct OverJoin<'p> {
    keys: Vec<Expr>,
    calls: Vec<Expr>,
    join: &'p Join,
}

fn through(projection: &Projection, expr: Expr) -> Result<Expr> {
    let written_out = expr.transform_up(|part| {
        let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
        Ok(Transformed::yes(projection.expr[projection.schema.index_of_column(column)?].clone().unalias()))
    });
    Ok(written_out?.data)
}

fn is_of(schema: &DFSchema, expr: &Expr) -> bool {
    expr.column_refs().into_iter().all(|column| schema.has_column(column))
}

impl<'p> OverJoin<'p> {
    fn of(aggregate: &'p Aggregate) -> Option<Self> {
        let (projection, below) = match &*aggregate.input {
            LogicalPlan::Projection(projection) => (Some(projection), &*projection.input),
            other => (None, other),
        };
        let LogicalPlan::Join(join @ Join { join_type: JoinType::Inner, .. }) = below else { return None };
        let on_join = |expr: &Expr| {
            let bare = expr.clone().unalias();
            projection.map_or(Some(bare.clone()), |projection| through(projection, bare).ok())
        };
        let keys: Vec<_> = aggregate.group_expr.iter().map(on_join).collect::<Option<_>>()?;
        let calls: Vec<_> = aggregate.aggr_expr.iter().map(on_join).collect::<Option<_>>()?;
        let conditions = below.expressions();
        let is_repeatable = keys.iter().chain(&calls).chain(&conditions).all(|it| !it.is_volatile() && !needs_task(it));
        // The calls will see rows that the join would have dropped.
        let can_move = calls.iter().all(|call| can_split(call, &join.schema) && !may_fail(call));
        (is_repeatable && can_move).then_some(Self { keys, calls, join })
    }

    /// The columns to group a side by, if that pays.
    fn early_keys(&self, side: &LogicalPlan) -> Option<Vec<Expr>> {
        let schema = side.schema();
        let is_other_string =
            |key: &Expr| !is_of(schema, key) && key.get_type(&*self.join.schema).is_ok_and(|ty| ty.is_string());
        if !self.calls.iter().all(|call| is_of(schema, call)) || !self.keys.iter().any(is_other_string) {
            return None;
        }
        let conditions = self.join.on.iter().flat_map(|(left, right)| [left, right]).chain(&self.join.filter);
        let read: BTreeSet<&Column> = conditions.chain(&self.keys).flat_map(Expr::column_refs).collect();
        let keys: Vec<_> =
            read.into_iter().filter(|column| schema.has_column(column)).cloned().map(Expr::Column).collect();
        // Grouping would take the two zeros of a double for one.
        let is_exact = |key: &Expr| key.get_type(schema).is_ok_and(|ty| !ty.is_floating() && !ty.is_nested());
        if keys.is_empty() || !keys.iter().all(is_exact) {
            return None;
        }
        let statistics = estimate(side)?;
        let input = Input { schema, statistics: &statistics };
        let groups =
            keys.iter().map(|key| input.values_of(key).map(|_| distinct(key, input))).product::<Option<f64>>()?;
        (statistics.rows >= MIN_ROWS.max(groups * MIN_ROWS_PER_GROUP)).then_some(keys)
    }

    /// `schema` is that of the aggregate. `is_left` says which side is grouped by `early_keys`.
    fn rewritten(&self, schema: &DFSchema, is_left: bool, early_keys: Vec<Expr>) -> Result<LogicalPlan> {
        let (mut partials, mut merges) = (Vec::new(), Vec::new());
        let mut outputs: Vec<Expr> = (0..self.keys.len()).map(|at| ident(schema.field(at).name())).collect();
        for (call, field) in self.calls.iter().zip(&schema.fields()[self.keys.len()..]) {
            let Expr::AggregateFunction(call) = call else { continue };
            outputs.push(split(call, &self.join.schema, |step, call| {
                let calls = if step == Step::Partial { &mut partials } else { &mut merges };
                let name = format!("{} {step:?} {}", field.name(), calls.len());
                calls.push(call.alias(&name));
                ident(name)
            })?);
        }
        let Join { left, right, on, filter, join_type, join_constraint, null_equality, .. } = self.join.clone();
        let early = Aggregate::try_new(Arc::clone(if is_left { &left } else { &right }), early_keys, partials)?;
        let early = Arc::new(LogicalPlan::Aggregate(early));
        let (left, right) = if is_left { (early, right) } else { (left, early) };
        let join = Join::try_new(left, right, on, filter, join_type, join_constraint, null_equality, false)?;

        let keys = self.keys.iter().zip(schema.fields()).map(|(key, field)| key.clone().alias(field.name()));
        let last = Aggregate::try_new(Arc::new(LogicalPlan::Join(join)), keys.collect(), merges)?;
        let named = outputs.into_iter().zip(schema.iter());
        let outputs = named.map(|(output, (table, field))| output.alias_qualified(table.cloned(), field.name()));
        Ok(LogicalPlan::Projection(Projection::try_new(outputs.collect(), Arc::new(LogicalPlan::Aggregate(last)))?))
    }
}

/// It is applied from the top down, so that the new aggregate may pass the next join too.
pub fn aggregate_early(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = &plan else { return Ok(Transformed::no(plan)) };
    let Some(over) = OverJoin::of(aggregate) else { return Ok(Transformed::no(plan)) };
    for (is_left, side) in [(true, &over.join.left), (false, &over.join.right)] {
        if let Some(keys) = over.early_keys(side) {
            return over.rewritten(&aggregate.schema, is_left, keys).map(Transformed::yes);
        }
    }
    Ok(Transformed::no(plan))
}
