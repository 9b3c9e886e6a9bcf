//! Keeps DataFusion from comparing each value of a long `IN` list with all the others. It does that whenever it makes a
//! filter, on the driver and in each task, for statistics that nothing reads. It does not look inside an `OR`.
//!
//! ```text
//! Filter: a IN (1, 2, ... 20000)     =>    Filter: a IN (1, 2, ... 20000) OR false
//! ```

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, lit};
use recursive::recursive;

/// For a list of this length, the comparisons take a few microseconds.
const MAX_BARE_VALUES: usize = 64;

pub fn hide_from_statistics(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Filter(_) => plan.map_expressions(hide),
        _ => Ok(Transformed::no(plan)),
    }
}

#[recursive]
fn hide(condition: Expr) -> Result<Transformed<Expr>> {
    match &condition {
        Expr::InList(test) if test.list.len() > MAX_BARE_VALUES && !test.negated => {
            Ok(Transformed::yes(condition.or(lit(false))))
        }
        Expr::BinaryExpr(both) if both.op == Operator::And => condition.map_children(hide),
        Expr::Alias(_) => condition.map_children(hide),
        _ => Ok(Transformed::no(condition)),
    }
}
