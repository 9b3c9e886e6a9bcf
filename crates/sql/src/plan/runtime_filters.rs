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
use super::pending_filters::{PendingFilter, can_apply_to_input};
use super::sides::{Side, Sides, can_broadcast, can_drop_unmatched, gives_both};
use super::{KeyExpr, PhysicalPlan, with_inputs};
use crate::exec_error::Result;
use crate::stage::SourceExec;

/// The plan with the filter as near its tables as it can be. All the rows of a key are still kept or dropped together,
/// so no operator on the way sees a part of a group.
#[recursive]
pub fn push_down(plan: &PhysicalPlan, keys: &[KeyExpr], filter: &PendingFilter) -> Result<PhysicalPlan> {
    let pushed = if can_apply_to_input(plan, keys) { push_through(plan, keys, filter)? } else { None };
    pushed.map_or_else(|| filter.above(Arc::clone(plan), keys), Ok)
}

/// Keys that are [plain](super::key_sets::is_plain), with the column at each position from `first` on replaced by one of `expressions`.
/// `None` unless all are there and give the same value each time.
fn in_terms_of(expressions: &[KeyExpr], first: usize, keys: &[KeyExpr]) -> Option<Vec<KeyExpr>> {
    let replacement = |column: &KeyExpr| {
        expressions.get(position(column)?.checked_sub(first)?).filter(|it| !is_volatile(it)).cloned()
    };
    let moved = |key: &KeyExpr| match key.children()[..] {
        [column] => Arc::clone(key).with_new_children(vec![replacement(column)?]).ok(),
        _ => replacement(key),
    };
    keys.iter().map(moved).collect()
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

/// Moves a filter on an operator's output columns to its input. `None` if that would change the rows.
fn push_through(node: &PhysicalPlan, keys: &[KeyExpr], filter: &PendingFilter) -> Result<Option<PhysicalPlan>> {
    let beneath = |node: &PhysicalPlan, keys: Option<Vec<KeyExpr>>| {
        keys.map(|keys| with_inputs(node, [push_down(node.children()[0], &keys, filter)?])).transpose()
    };
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let outputs: Vec<KeyExpr> = projection.expr().iter().map(|output| Arc::clone(&output.expr)).collect();
        beneath(node, in_terms_of(&outputs, 0, keys))
    } else if let Some(other_filter) = node.downcast_ref::<FilterExec>() {
        // A scan skips row groups by the filter that is right above it, so nothing may come between them.
        let can_pass = other_filter.projection().is_none() && !is_filtered_leaf(node);
        beneath(node, can_pass.then(|| keys.to_vec()))
    } else if node.is::<UnionExec>() {
        let in_arm = |arm: &PhysicalPlan| {
            let keys = in_terms_of(&output_columns(arm), 0, keys);
            keys.map_or_else(|| Ok(Arc::clone(arm)), |keys| push_down(arm, &keys, filter))
        };
        Ok(Some(UnionExec::try_new(node.children().into_iter().map(in_arm).collect::<Result<_>>()?)?))
    } else if let Some(last) = node.downcast_ref::<AggregateExec>() {
        let Some(first) = last.input().downcast_ref::<AggregateExec>() else { return Ok(None) };
        let groups = first.group_expr();
        let keys = in_terms_of(&groups.input_exprs(), 0, keys).filter(|_| groups.is_single());
        beneath(last.input(), keys)?.map(|first| with_inputs(node, [first])).transpose()
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>().filter(|join| !join.contains_projection()) {
        push_through_join(node, join, keys, filter)
    } else {
        Ok(None)
    }
}

/// Moves the filter to the side that has its columns. If those are join keys, the other side's are filtered too.
fn push_through_join(
    node: &PhysicalPlan,
    join: &HashJoinExec,
    keys: &[KeyExpr],
    filter: &PendingFilter,
) -> Result<Option<PhysicalPlan>> {
    let kind = *join.join_type();
    let mut inputs = Sides::new(join.left(), join.right()).map(Arc::clone);
    // To drop rows of the other side of an outer join would add rows with NULLs.
    for side in Side::BOTH.into_iter().filter(|side| can_broadcast(kind, side.other())) {
        let offset = if side == Side::Right && gives_both(kind) { join.left().schema().fields().len() } else { 0 };
        let Some(keys) = in_terms_of(&output_columns(&inputs[side]), offset, keys) else { continue };
        inputs[side] = push_down(&inputs[side], &keys, filter)?;

        let equal_key = |key: &KeyExpr| {
            let at = position(key)?;
            let mut pairs = join.on().iter().map(|(left, right)| Sides::new(left, right));
            pairs.find(|pair| position(pair[side]) == Some(at)).map(|pair| Arc::clone(pair[side.other()]))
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
