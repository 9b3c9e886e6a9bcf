//! Narrows a merge's target to the range of its source's keys, so that files outside that range are not read.
//!
//! ```text
//! ON t.id = s.id    =>    target WHERE id >= (SELECT min(id) FROM s) AND id <= (SELECT max(id) FROM s)
//! ```
//!
//! The range is taken from stored rows, beneath any step that could give other rows when it runs again.

use datafusion::common::Column;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use firesteel_functions::evaluation::any;
use firesteel_functions::python::pickle_and_arguments;
use firesteel_types::{Result, SparkType};

use crate::Analyzer;
use crate::rows::{Attribute, Rows};
use crate::subquery::has_subquery;

fn is_repeatable(expr: &Expr) -> bool {
    !expr.is_volatile() && !has_subquery(expr) && !any(expr, |part| pickle_and_arguments(part).is_some())
}

/// Whether a column is the result of a window or an aggregate, so that no filter on it can move down to a scan.
fn is_summary(plan: &LogicalPlan, column: &Column) -> bool {
    let Some(at) = plan.schema().maybe_index_of_column(column) else { return false };
    match plan {
        LogicalPlan::Window(window) => at >= window.input.schema().fields().len(),
        LogicalPlan::Aggregate(aggregate) => at >= aggregate.group_expr.len(),
        LogicalPlan::Filter(filter) => is_summary(&filter.input, column),
        LogicalPlan::Projection(projection) => {
            projection.expr[at].column_refs().into_iter().any(|column| is_summary(&projection.input, column))
        }
        _ => false,
    }
}

/// Whether a file's statistics bound values of this type.
fn has_bounds(ty: &SparkType) -> bool {
    !ty.is_nested() && !matches!(ty, SparkType::Float | SparkType::Double | SparkType::Void)
}

impl Analyzer<'_> {
    /// The target without some of the rows for which `condition` cannot hold.
    pub(crate) fn within_key_range(&mut self, target: Rows, source: &Rows, condition: &Expr) -> Result<Rows> {
        // Such a part filters the source's scan, and the range would be taken from rows that are not to be read.
        let filters_source = |part: &&Expr| {
            part.any_column_refs() && part.column_refs().iter().all(|column| source.plan.schema().has_column(column))
        };
        if split_conjunction(condition).iter().any(filters_source) {
            return Ok(target);
        }
        let mut bounds = Vec::new();
        for part in split_conjunction(condition) {
            let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = part else { continue };
            let key_in =
                |rows: &Rows| rows.columns.iter().find(|column| [&**left, &**right].contains(&&column.expr())).cloned();
            let Some((own, key)) = key_in(&target).zip(key_in(source).filter(|key| has_bounds(&key.ty))) else {
                continue;
            };
            let Some((plan, column)) = self.stored_keys(&source.plan, &key.column()) else { continue };
            let key = Attribute { id: column.name, ..key };
            let keys = Rows { plan: plan.clone(), columns: vec![key.clone()] };
            let least = self.summary(keys.clone(), self.context.apply("min", [key.typed()])?)?;
            let greatest = self.summary(keys, self.context.apply("max", [key.typed()])?)?;
            bounds.extend([own.expr().gt_eq(least.expr), own.expr().lt_eq(greatest.expr)]);
        }
        match conjunction(bounds) {
            Some(condition) => self.filter(target, condition),
            None => Ok(target),
        }
    }

    /// A part of a plan, and a column there that has all the values of `column`. It only reads and filters Parquet.
    fn stored_keys<'p>(&self, plan: &'p LogicalPlan, column: &Column) -> Option<(&'p LogicalPlan, Column)> {
        let at = plan.schema().maybe_index_of_column(column)?;
        let in_input = match plan {
            LogicalPlan::TableScan(scan) => {
                return self.resolver.is_parquet(&scan.source).then(|| (plan, column.clone()));
            }
            LogicalPlan::Projection(projection) => projection.expr[at].clone().unalias().try_as_col()?.clone(),
            LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.get(at)?.try_as_col()?.clone(),
            LogicalPlan::Filter(_) | LogicalPlan::Window(_) => column.clone(),
            _ => return None,
        };
        let input = plan.inputs()[0];
        let found = self.stored_keys(input, &in_input)?;
        match plan {
            LogicalPlan::Filter(filter) if !std::ptr::eq(found.0, input) => {
                let stays = |part: &&Expr| part.column_refs().into_iter().any(|column| is_summary(input, column));
                split_conjunction(&filter.predicate).iter().all(stays).then_some(found)
            }
            _ if !std::ptr::eq(found.0, input) => Some(found),
            LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => Some(found),
            _ if plan.expressions().iter().all(is_repeatable) => Some((plan, column.clone())),
            // Without its filter, a table could be far larger than the source.
            _ => None,
        }
    }
}
