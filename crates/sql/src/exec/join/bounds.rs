//! Finds the inequalities in a join's condition by which its build rows can be [indexed](super::ranges).
//!
//! ```text
//! probe.t BETWEEN build.start AND build.start + 10    =>    build.start <= probe.t, build.start + 10 >= probe.t
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, ScalarValue};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CaseExpr, Column, lit};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::joins::utils::JoinFilter;

use crate::exec::expressions::Expr;

/// How many of a condition's inequalities are weighed against each other.
const MAX_CANDIDATES: usize = 16;

/// An inequality that every matching pair meets. Each expression is on the columns of its own side.
#[derive(Clone)]
pub struct Bound {
    pub build: Expr,
    pub probe: Expr,
    /// Whether the build row's value must be the lesser.
    pub is_upper: bool,
    /// Whether the two values may not be equal.
    pub is_strict: bool,
}

/// The one or two bounds that are likely to leave the fewest pairs, if there are any.
pub fn of(filter: &JoinFilter) -> Vec<Bound> {
    if is_volatile(filter.expression()) {
        return Vec::new();
    }
    let terms = terms(filter.expression());
    let mut all: Vec<_> = terms.into_iter().filter_map(|term| bound(term, filter)).take(MAX_CANDIDATES).collect();
    let pairs = all.iter().enumerate().flat_map(|(at, one)| all[at + 1..].iter().map(move |other| [one, other]));
    let encloses_nothing = |[one, other]: &[&Bound; 2]| {
        let shares_value = one.build.eq(&other.build) || one.probe.eq(&other.probe);
        (one.is_upper == other.is_upper, !shares_value)
    };
    if let Some(best) = pairs.min_by_key(encloses_nothing) {
        all = best.map(Bound::clone).into();
    }
    all
}

/// Conditions that must all be true for this one to be.
fn terms(condition: &Expr) -> Vec<&Expr> {
    let no = lit(false);
    let yes = lit(true);
    let mut terms = Vec::new();
    let mut pending = vec![condition];
    while let Some(term) = pending.pop() {
        if let Some(both) = term.downcast_ref::<BinaryExpr>().filter(|both| *both.op() == Operator::And) {
            pending.extend([both.right(), both.left()]);
        // The form that an `AND` has when its right side can fail. Its `ELSE` is `NULL AND right`.
        } else if let Some(case) = term.downcast_ref::<CaseExpr>()
            && let (Some(left), [(if_false, then_false), (if_true, right)]) = (case.expr(), case.when_then_expr())
            && if_false.eq(&no)
            && then_false.eq(&no)
            && if_true.eq(&yes)
            && case.else_expr().is_some_and(is_never_true)
        {
            pending.extend([right, left]);
        } else {
            terms.push(term);
        }
    }
    terms
}

fn is_never_true(condition: &Expr) -> bool {
    let unknown = lit(ScalarValue::Boolean(None));
    condition.downcast_ref::<BinaryExpr>().is_some_and(|both| *both.op() == Operator::And && both.left().eq(&unknown))
}

fn bound(term: &Expr, filter: &JoinFilter) -> Option<Bound> {
    let comparison = term.downcast_ref::<BinaryExpr>()?;
    let (is_less, is_strict) = match comparison.op() {
        Operator::Lt => (true, true),
        Operator::LtEq => (true, false),
        Operator::Gt => (false, true),
        Operator::GtEq => (false, false),
        _ => return None,
    };
    let (left, right) = (comparison.left(), comparison.right());
    let ty = left.data_type(filter.schema()).ok()?;
    // Text that is computed could take any amount of memory, which nobody has reserved.
    let is_stored_text = |value: &Expr| matches!(ty, DataType::Utf8 | DataType::Binary) && value.is::<Column>();
    if right.data_type(filter.schema()).ok()? != ty
        || !(ty.is_primitive() || is_stored_text(left) && is_stored_text(right))
    {
        return None;
    }
    let oriented = |build, probe, is_upper| {
        let build = on_side(build, JoinSide::Left, filter)?;
        Some(Bound { build, probe: on_side(probe, JoinSide::Right, filter)?, is_upper, is_strict })
    };
    oriented(left, right, is_less).or_else(|| oriented(right, left, !is_less))
}

/// A part of the condition as an expression on one side's columns, if it reads some of those and no others.
fn on_side(value: &Expr, side: JoinSide, filter: &JoinFilter) -> Option<Expr> {
    let sources = filter.column_indices();
    let read = collect_columns(value);
    if read.is_empty() || read.iter().any(|column| sources[column.index()].side != side) {
        return None;
    }
    let moved = Arc::clone(value).transform_up(|part| {
        Ok(match part.downcast_ref::<Column>() {
            Some(column) => Transformed::yes(Arc::new(Column::new(column.name(), sources[column.index()].index)) as _),
            None => Transformed::no(part),
        })
    });
    Some(moved.ok()?.data)
}
