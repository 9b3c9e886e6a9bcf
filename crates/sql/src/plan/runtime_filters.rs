//! Filters one side of a join by the set of the other's keys, before it is aggregated, joined or shuffled.
//!
//! ```text
//! Join: a.k = b.k                 Join: a.k = b.k
//!   Aggregate by k                  Aggregate by k
//!     Scan a                =>        Filter: may_match(k), with the keys of b
//!   Filter: b.x = 1                     Scan a
//!     Scan b                        Filter: b.x = 1
//!                                     Scan b
//! ```

use std::sync::Arc;

use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use recursive::recursive;

use super::fragment::{columns, position};
use super::pending_filters::PendingFilter;
use super::rerun::{is_positional, is_unseeded};
use super::sides::{Side, Sides, can_broadcast, can_drop_unmatched, gives_both};
use super::{KeyExpr, PhysicalPlan, with_inputs};
use crate::exec_error::Result;
use crate::stage::SourceExec;

/// The plan with the filter as near its tables as it can be. All the rows of a key are still kept or dropped together,
/// so no operator on the way sees a part of a group.
#[recursive]
pub fn push_down(plan: &PhysicalPlan, keys: &[KeyExpr], filter: &PendingFilter) -> Result<PhysicalPlan> {
    let key_positions: Option<Vec<usize>> = keys.iter().map(position).collect();
    let pushed = match key_positions {
        Some(positions) if !is_unseeded(plan) && !is_positional(plan) && plan.fetch().is_none() => {
            push_through(plan, &positions, filter)?
        }
        _ => None,
    };
    pushed.map_or_else(|| filter.above(Arc::clone(plan), keys), Ok)
}

/// The expressions at these positions, if all are there and give the same value each time.
fn pick(expressions: &[KeyExpr], positions: &[usize]) -> Option<Vec<KeyExpr>> {
    positions.iter().map(|&at| expressions.get(at).filter(|key| !is_volatile(key)).cloned()).collect()
}

fn output_columns(plan: &PhysicalPlan) -> Vec<KeyExpr> {
    columns(&plan.schema()).map(|(column, _)| column).collect()
}

fn is_filtered_leaf(mut plan: &PhysicalPlan) -> bool {
    while let Some(filter) = plan.downcast_ref::<FilterExec>() {
        plan = filter.input();
    }
    plan.is::<SourceExec>()
}

/// Moves a filter on an operator's output columns, at `positions`, to its input. `None` if that would change the rows.
fn push_through(node: &PhysicalPlan, positions: &[usize], filter: &PendingFilter) -> Result<Option<PhysicalPlan>> {
    let beneath = |node: &PhysicalPlan, keys: Option<Vec<KeyExpr>>| {
        keys.map(|keys| with_inputs(node, [push_down(node.children()[0], &keys, filter)?])).transpose()
    };
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let outputs: Vec<KeyExpr> = projection.expr().iter().map(|output| Arc::clone(&output.expr)).collect();
        beneath(node, pick(&outputs, positions))
    } else if let Some(other_filter) = node.downcast_ref::<FilterExec>() {
        // A scan skips row groups by the filter that is right above it, so nothing may come between them.
        let can_pass = other_filter.projection().is_none() && !is_filtered_leaf(node);
        beneath(node, pick(&output_columns(node), positions).filter(|_| can_pass))
    } else if node.is::<UnionExec>() {
        let in_arm = |arm: &PhysicalPlan| {
            let keys = pick(&output_columns(arm), positions);
            keys.map_or_else(|| Ok(Arc::clone(arm)), |keys| push_down(arm, &keys, filter))
        };
        Ok(Some(UnionExec::try_new(node.children().into_iter().map(in_arm).collect::<Result<_>>()?)?))
    } else if let Some(last) = node.downcast_ref::<AggregateExec>() {
        let Some(first) = last.input().downcast_ref::<AggregateExec>() else { return Ok(None) };
        let groups = first.group_expr();
        let keys = pick(&groups.input_exprs(), positions).filter(|_| groups.is_single());
        beneath(last.input(), keys)?.map(|first| with_inputs(node, [first])).transpose()
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| !join.contains_projection()) {
        push_through_join(node, join, positions, filter)
    } else {
        Ok(None)
    }
}

/// Moves the filter to the side that has its columns. If those are join keys, the other side's are filtered too.
fn push_through_join(
    node: &PhysicalPlan,
    join: &HashJoinExec,
    positions: &[usize],
    filter: &PendingFilter,
) -> Result<Option<PhysicalPlan>> {
    let kind = *join.join_type();
    let mut inputs = Sides::new(join.left(), join.right()).map(Arc::clone);
    // To drop rows of the other side of an outer join would add rows with NULLs.
    for side in Side::BOTH.into_iter().filter(|side| can_broadcast(kind, side.other())) {
        let offset = if side == Side::Right && gives_both(kind) { join.left().schema().fields().len() } else { 0 };
        let in_side: Option<Vec<usize>> = positions.iter().map(|at| at.checked_sub(offset)).collect();
        let Some(keys) = in_side.and_then(|positions| pick(&output_columns(&inputs[side]), &positions)) else {
            continue;
        };
        inputs[side] = push_down(&inputs[side], &keys, filter)?;

        let equal_key = |key: &KeyExpr| {
            let mut pairs = join.on().iter().map(|(left, right)| Sides::new(left, right));
            pairs.find(|pair| position(pair[side]) == position(key)).map(|pair| Arc::clone(pair[side.other()]))
        };
        if can_drop_unmatched(kind, side)
            && let Some(equal_keys) = keys.iter().map(equal_key).collect::<Option<Vec<_>>>()
        {
            inputs[side.other()] = push_down(&inputs[side.other()], &equal_keys, filter)?;
        }
        return with_inputs(node, inputs.into_array()).map(Some);
    }
    Ok(None)
}
