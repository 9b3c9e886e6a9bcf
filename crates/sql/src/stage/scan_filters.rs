//! Hands a scan the terms of the filter above it. The plan keeps its shape.
//!
//! ```text
//! Filter: a > 1 AND lower(b) = 'x'          Filter: lower(b) = 'x'
//!   Scan: a, b                       =>       Scan: a, b, only where a > 1
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr,
};
use datafusion::physical_expr::utils::{collect_columns, conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use firesteel_functions::Kernel;
use firesteel_tables::{FileScan, FilterTerm, Pushdown};
use firesteel_types::column::bytes_in_scalar;
use firesteel_types::size_limit::SMALL_BYTES;
use recursive::recursive;

use super::{MayMatch, Source, SourceExec};
use crate::exec_error::ExecError;
use crate::plan::{PhysicalPlan, unguarded};

type Expr = Arc<dyn PhysicalExpr>;

pub fn push_into_scan(node: PhysicalPlan) -> Result<Transformed<PhysicalPlan>> {
    // A random filter must see every row.
    let filter = node.downcast_ref::<FilterExec>().filter(|filter| !is_volatile(filter.predicate()));
    let Some((filter, leaf)) = filter.and_then(|filter| Some((filter, filter.input().downcast_ref::<SourceExec>()?)))
    else {
        return Ok(Transformed::no(node));
    };
    let Source::Files(files) = &*leaf.source else { return Ok(Transformed::no(node)) };
    let schema = filter.input().schema();
    let can_push = |term: &Expr| is_harmless(term, &files.scan, &schema) && !collect_columns(term).is_empty();
    let pushed = |term: &Expr, is_exact| FilterTerm {
        condition: Arc::clone(term),
        is_exact,
        explain: |error| ExecError::from(error).into(),
    };

    let mut bounds = Vec::new();
    let mut terms = Vec::new();
    let mut staying = Vec::new();
    for term in split_conjunction(filter.predicate()) {
        let bound = unguarded(term);
        if can_push(term) {
            terms.push(pushed(term, true));
        } else {
            // What is guarded still sees the rows for which its guard is NULL.
            let guards = split_conjunction(&bound).into_iter().filter(|guard| can_push(guard));
            terms.extend(guards.map(|guard| pushed(guard, false)));
            staying.push(Arc::clone(term));
        }
        bounds.push(bound);
    }
    let pushdown = Pushdown { bounds: Some(conjunction(bounds)), terms, ..leaf.pushdown.clone() };
    let leaf = Arc::new(SourceExec { pushdown, ..leaf.clone() });
    let filter = FilterExecBuilder::from(filter).with_predicate(conjunction(staying)).with_input(leaf).build()?;
    Ok(Transformed::yes(Arc::new(filter)))
}

/// Whether no row can make an expression fail, or take much more memory than the row does, and the scan has its columns.
#[recursive]
fn is_harmless(expr: &Expr, scan: &FileScan, schema: &Schema) -> bool {
    let is_harmless_itself = if let Some(column) = expr.downcast_ref::<Column>() {
        scan.can_filter_by(&schema.fields()[column.index()])
    } else if let Some(literal) = expr.downcast_ref::<Literal>() {
        bytes_in_scalar(literal.value()) <= SMALL_BYTES
    } else if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
        use Operator::{And, Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq, Or};
        matches!(binary.op(), And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
    } else if let Some(cast) = expr.downcast_ref::<CastExpr>() {
        let width = |ty: &DataType| ty.primitive_width().filter(|_| ty.is_signed_integer());
        let from = cast.expr().data_type(schema).ok().and_then(|ty| width(&ty));
        from.zip(width(cast.cast_type())).is_some_and(|(from, to)| from <= to)
    } else if let Some(like) = expr.downcast_ref::<LikeExpr>() {
        like.pattern().is::<Literal>()
    } else if let Some(call) = expr.downcast_ref::<ScalarFunctionExpr>() {
        let is_narrow = call.return_type().is_primitive() || *call.return_type() == DataType::Boolean;
        call.name() == MayMatch::NAME || is_narrow && Kernel::of(call.fun()).is_some_and(Kernel::is_harmless)
    } else {
        expr.is::<NotExpr>() || expr.is::<IsNullExpr>() || expr.is::<IsNotNullExpr>() || expr.is::<InListExpr>()
    };
    is_harmless_itself && expr.children().into_iter().all(|child| is_harmless(child, scan, schema))
}
