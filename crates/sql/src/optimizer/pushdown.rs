//! DataFusion's filter pushdown, without the moves that change a query's rows.
//!
//! DataFusion's rule takes a predicate that reads no column to be safe anywhere. A filter on a constant label becomes one, in each
//! branch of a `UNION ALL`. Below an aggregate with no keys it would empty the total, and not drop it:
//!
//! ```text
//! Filter: 'shop' = 'web'               Aggregate: sum(amount)        gives one row, NULL
//!   Aggregate: sum(amount)      ->       Filter: 'shop' = 'web'
//! ```
//!
//! The rule also moves `rand() < 0.5` below aggregates, joins and generators, where that would choose among other rows.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use firesteel_analyzer::{PythonStep, Streaming};
use firesteel_functions::python::needs_task;

use super::{Rewritten, UNKNOWN_VALUE, any};

#[derive(Debug, Default)]
pub struct SafePushDownFilter(PushDownFilter);

impl OptimizerRule for SafePushDownFilter {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten<LogicalPlan> {
        // DataFusion merges a stack of filters and moves it in one step.
        let mut terms = Vec::new();
        let mut input = &plan;
        while let LogicalPlan::Filter(filter) = input {
            terms.splice(0..0, split_conjunction(&filter.predicate));
            input = &filter.input;
        }
        let is_total = matches!(input, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty());
        if is_total || must_see_every_row(input) {
            return Ok(Transformed::no(plan));
        }
        if !terms.iter().copied().any(must_stay) {
            return self.0.rewrite(plan, config);
        }
        // The lower filter is visited next, and moves on from there.
        let later = terms.split_off(terms.iter().copied().position(is_nondeterministic_python).unwrap_or(terms.len()));
        let (mut staying, others): (Vec<_>, Vec<_>) = terms.into_iter().cloned().partition(must_stay);
        staying.extend(later.into_iter().cloned());
        let mut split = input.clone();
        for predicate in [others, staying].into_iter().filter_map(conjunction) {
            split = LogicalPlan::Filter(Filter::try_new(predicate, Arc::new(split))?);
        }
        Ok(Transformed::yes(split))
    }
}

/// A Python function that is nondeterministic, or that reads whole partitions, may count the rows that it gets.
fn must_see_every_row(step: &LogicalPlan) -> bool {
    match (step, PythonStep::of(step)) {
        (LogicalPlan::Projection(projection), _) => projection.expr.iter().any(is_nondeterministic_python),
        (_, Some(step)) => step.call.streaming != Streaming::Extend || !step.call.function.is_deterministic,
        _ => false,
    }
}

fn is_nondeterministic_python(expr: &Expr) -> bool {
    any(expr, |part| part.is_volatile_node() && needs_task(part))
}

/// Below a join, a Python function would meet rows that it was never written for, such as those with a NULL key.
fn must_stay(term: &Expr) -> bool {
    is_random(term) || needs_task(term)
}

fn is_random(term: &Expr) -> bool {
    any(
        term,
        |part| matches!(part, Expr::ScalarFunction(call) if part.is_volatile_node() && call.name() != UNKNOWN_VALUE),
    )
}
