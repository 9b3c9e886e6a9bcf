//! Whether a task that runs again gives the same rows. If it may not, the scheduler reruns all that read its stage.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::aggregates::AggregateExec;
use firesteel_scheduler::Rerun;

use super::Plan;
use crate::fault::Result;
use crate::stage::Branch;

/// Whether its rows can depend on the order of its input's, which a shuffle does not keep.
fn is_order_sensitive(node: &Plan) -> bool {
    let Some(aggregate) = node.downcast_ref::<AggregateExec>() else {
        return node.fetch().is_some() || node.name().contains("Limit") || node.name().contains("Window");
    };
    // Even a sum of doubles differs in its last digits, and could then be dealt to another reducer.
    !aggregate.aggr_expr().iter().all(|call| match call.fun().name() {
        "sum" | "wide_sum" => !call.field().data_type().is_floating(),
        name => ["count", "min", "max", "bit_and", "bit_or", "bit_xor"].contains(&name),
    })
}

/// Whether the operator itself computes a value that differs from run to run.
pub fn is_random(node: &Plan) -> datafusion::error::Result<bool> {
    let mut is_random = false;
    node.apply_expressions(&mut |expr| {
        is_random |= is_volatile(expr);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(is_random)
}

pub fn rerun(branches: &[Branch], deals_in_turn: bool) -> Result<Rerun> {
    let mut is_sensitive = deals_in_turn;
    for Branch { plan, .. } in branches {
        if plan.exists(is_random)? {
            return Ok(Rerun::Volatile);
        }
        is_sensitive |= plan.exists(|node| Ok(is_order_sensitive(node)))?;
    }
    Ok(if is_sensitive { Rerun::OrderSensitive } else { Rerun::LikeInput })
}
