//! Windows, and the filter on a rank that lets each task keep only its first rows of each key before the shuffle.
//!
//! ```text
//! Filter: rn <= 3                   Filter: rn <= 3
//!   Window: row_number() AS rn        Window: row_number() AS rn
//!     Sort                              Sort
//!       shuffle by k          =>          shuffle by k
//!                                           Filter: rn <= 3
//!                                             Window: row_number() AS rn
//!                                               Sort
//! ```

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal, lit};
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr, split_conjunction};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use firesteel_types::SparkError;

use super::concurrency::recursive_future;
use super::fragment::{columns, position};
use super::ordering::{MAX_TOP_ROWS, is_sorted_by};
use super::pending_filters::PendingFilter;
use super::{Fragment, KeyExpr, PhysicalPlan, Planner, unguarded, with_inputs};
use crate::exec::{Ranking, ranking_of, window_calls};
use crate::exec_error::Result;

/// A filter keeps only the rows in which a column is at most `most`.
#[derive(Clone, Copy)]
pub struct UpperBound {
    column: usize,
    most: usize,
}

/// The column that an expression is, but for casts from one integer type to another.
fn integer_column(expr: &KeyExpr) -> Option<usize> {
    match expr.downcast_ref::<CastExpr>() {
        Some(cast) => integer_column(cast.expr()).filter(|_| cast.cast_type().is_integer()),
        None => position(expr),
    }
}

fn small_integer(expr: &KeyExpr) -> Option<usize> {
    let value = expr.downcast_ref::<Literal>()?.value();
    let integer = Some(value).filter(|value| value.data_type().is_integer())?;
    let number = i64::try_from(integer.cast_to(&DataType::Int64).ok()?).ok()?;
    usize::try_from(number).ok().filter(|&number| number <= MAX_TOP_ROWS)
}

fn upper_bound(term: &KeyExpr) -> Option<UpperBound> {
    let comparison = term.downcast_ref::<BinaryExpr>()?;
    let (value, operator, constant) = match comparison.left().is::<Literal>() {
        true => (comparison.right(), comparison.op().swap()?, comparison.left()),
        false => (comparison.left(), *comparison.op(), comparison.right()),
    };
    let most = match operator {
        Operator::Eq | Operator::LtEq => small_integer(constant)?,
        Operator::Lt => small_integer(constant)?.saturating_sub(1),
        _ => return None,
    };
    Some(UpperBound { column: integer_column(value)?, most })
}

impl Planner<'_> {
    pub(super) async fn filter(&self, node: &PhysicalPlan, filter: &FilterExec) -> Result<Fragment> {
        let condition = unguarded(filter.predicate());
        let bounds: Vec<_> = split_conjunction(&condition).into_iter().filter_map(upper_bound).collect();
        self.plan_below_filter(filter.input(), &bounds).await?.narrow(node)
    }

    /// Takes a filter's bounds down through projections, in case there is a window beneath them.
    async fn plan_below_filter(&self, node: &PhysicalPlan, bounds: &[UpperBound]) -> Result<Fragment> {
        if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
            let moved = |bound: &UpperBound| {
                Some(UpperBound { column: integer_column(&projection.expr()[bound.column].expr)?, ..*bound })
            };
            let bounds: Vec<_> = bounds.iter().filter_map(moved).collect();
            recursive_future(self.plan_below_filter(projection.input(), &bounds)).await?.narrow(node)
        } else if let Some((pending, keys)) = PendingFilter::of(node) {
            pending.apply(recursive_future(self.plan_below_filter(node.children()[0], bounds)).await?, keys).await
        } else if let Some(calls) = window_calls(node) {
            self.window(node, calls, bounds).await
        } else {
            self.plan_stages(node).await
        }
    }

    pub(super) async fn window(
        &self,
        node: &PhysicalPlan,
        calls: &[Arc<dyn WindowExpr>],
        bounds: &[UpperBound],
    ) -> Result<Fragment> {
        let mut input = self.plan_stages(node.children()[0]).await?.merged_if_small()?;
        let call = calls.first().ok_or_else(|| SparkError::unsupported(node.name()))?;
        let keys = call.partition_by();
        let first_result = input.schema().fields().len();
        // Only these functions give a row the same result when the rows after it are gone.
        let ranks_only = calls
            .iter()
            .all(|call| matches!(ranking_of(&**call), Some(Ranking::RowNumber | Ranking::Rank | Ranking::DenseRank)));
        let bounds = bounds.iter().filter(|bound| ranks_only && bound.column >= first_result);
        let bound = bounds.min_by_key(|bound| bound.most);
        let is_row_number = |bound: &&UpperBound| {
            keys.is_empty() && ranking_of(&*calls[bound.column - first_result]) == Some(Ranking::RowNumber)
        };
        let top_rows = bound.filter(is_row_number).map(|bound| bound.most);

        let partitions = keys.iter().map(|key| PhysicalSortExpr::new(Arc::clone(key), SortOptions::default()));
        let ordering = LexOrdering::new(partitions.chain(call.order_by().iter().cloned()));
        let sorted_window = |plan: PhysicalPlan| match &ordering {
            Some(ordering) if top_rows.is_some() || !is_sorted_by(&plan, ordering.to_vec()) => with_inputs(
                node,
                [Arc::new(SortExec::new(ordering.clone(), plan).with_fetch(top_rows)) as PhysicalPlan],
            ),
            _ => with_inputs(node, [plan]),
        };
        if !self.is_together(&input, keys) {
            if let Some(bound) = bound {
                input = input.map(|plan| first_rows(sorted_window(plan)?, *bound, first_result))?;
            }
            // The sort is stable, so a window with no order of its own sees that of its input.
            input.is_ordered &= keys.is_empty() || call.order_by().is_empty();
            input = self.cluster(input, keys, "a window").await?;
        }
        Ok(Fragment { is_ordered: false, ..input.map(sorted_window)? })
    }
}

/// The rows of a window's input, which has `width` columns, whose rank is within a bound.
fn first_rows(window: PhysicalPlan, bound: UpperBound, width: usize) -> Result<PhysicalPlan> {
    let schema = window.schema();
    let rank = Arc::new(Column::new(schema.field(bound.column).name(), bound.column));
    let is_within = BinaryExpr::new(rank, Operator::LtEq, lit(ScalarValue::UInt64(Some(bound.most as u64))));
    let filter = Arc::new(FilterExec::try_new(Arc::new(is_within), window)?);
    Ok(Arc::new(ProjectionExec::try_new(columns(&schema).take(width), filter)?))
}
