//! Gets expressions ready to run, and computes constant ones on the driver.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::float_semantics::has_float_leaf;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, binary_expr, case, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use firesteel_types::limits::{MAX_PARTS, too_many_parts};
use firesteel_types::{Result, SparkType, size_limit};
use recursive::recursive;

use crate::constants;
use crate::constants::{Constants, MAX_LITERAL_BYTES};
use crate::context::Context;
use crate::kernel::Kernel;
use crate::typed::Typed;

/// The result of a rewrite, which says whether it changed anything.
pub type Rewritten<T> = datafusion::error::Result<Transformed<T>>;

/// A key with `0.0` in the place of each `-0.0`. Spark holds them equal, but Arrow sorts and ranks them apart.
pub fn normalized(key: Expr, schema: &DFSchema) -> Result<Expr> {
    let ty = key.get_type(schema)?;
    if !has_float_leaf(&ty) {
        return Ok(key);
    }
    Ok(Context::default().apply("_normalized", [Typed::new(key, SparkType::from_storage(&ty)?)])?.expr)
}

/// Whether any part of an expression passes a test.
pub fn any(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|part| Ok(test(part))).unwrap_or(false)
}

/// Whether some row could make an expression fail.
pub fn may_fail(expr: &Expr) -> bool {
    any(expr, |part| matches!(part, Expr::ScalarFunction(call) if Kernel::of(&call.func).is_some_and(Kernel::may_fail)))
}

/// DataFusion computes both sides of `AND` and `OR` for every row, so `b != 0 AND a / b > 1` would fail. A side that
/// can fail is therefore put in a `CASE`:
///
/// ```text
/// b != 0 AND a / b > 1    ->    CASE b != 0 WHEN false THEN false WHEN true THEN a / b > 1 ELSE NULL AND a / b > 1 END
/// ```
#[recursive]
pub fn guard(expr: Expr) -> Rewritten<Expr> {
    if !may_fail(&expr) {
        return Ok(Transformed::no(expr));
    }
    let join = |left: Expr, op: Operator, right: Expr| {
        if !may_fail(&right) {
            return Ok(binary_expr(left, op, right));
        }
        // The right side is written twice, so its size doubles at each level of nesting.
        let parts = Cell::new(0);
        if any(&right, |_| parts.replace(parts.get() + 1) > MAX_PARTS) {
            return Err(too_many_parts().into());
        }
        let decisive = op == Operator::Or;
        let unknown = binary_expr(lit(ScalarValue::Boolean(None)), op, right.clone());
        case(left).when(lit(decisive), lit(decisive)).when(lit(!decisive), right).otherwise(unknown)
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => {
            // What cannot fail goes first, and stays where pruning can see it.
            let (risky, safe): (Vec<_>, Vec<_>) = split_conjunction_owned(expr).into_iter().partition(may_fail);
            let mut terms = conjunction(safe)
                .into_iter()
                .map(Ok)
                .chain(risky.into_iter().map(|term| guard(term).map(|term| term.data)));
            let first = terms.next().unwrap_or(Ok(lit(true)))?;
            terms.try_fold(first, |left, right| join(left, Operator::And, right?)).map(Transformed::yes)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            join(guard(*left)?.data, Operator::Or, guard(*right)?.data).map(Transformed::yes)
        }
        other => other.map_children(guard),
    }
}

/// An expression on the columns of a schema, ready to run.
pub fn compile(expr: Expr, schema: &SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = Arc::new(DFSchema::try_from(Arc::clone(schema))?);
    let simplifier = ExprSimplifier::new(SimplifyContext::builder().with_schema(Arc::clone(&schema)).build());
    let folded = Constants::default().fold(expr)?.data;
    let simple = size_limit::with(MAX_LITERAL_BYTES, || simplifier.simplify(folded))?;
    physical(&Constants::default().write_out(guard(simple)?.data)?.data, &schema)
}

pub(crate) fn physical(expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    Ok(create_physical_expr(expr, schema, &ExecutionProps::new(), &PhysicalPlanningContext::default())?)
}

/// The value of an expression that reads no column.
pub(crate) fn evaluate(expr: &dyn PhysicalExpr) -> Result<ScalarValue> {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
    Ok(match size_limit::for_expressions(size_limit::current(), || expr.evaluate(&row))? {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}

/// An expression's value, if it is the same in every row.
pub fn fold(expr: &Expr) -> Result<Option<ScalarValue>> {
    let varies = |part: &Expr| {
        part.is_volatile_node()
            || matches!(
                part,
                Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::AggregateFunction(_) | Expr::WindowFunction(_)
            )
            || matches!(part, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_))
    };
    if let Some(value) = constants::literal_value(expr) {
        return Ok(Some(value.clone()));
    }
    if any(expr, varies) || crate::python::needs_task(expr) {
        return Ok(None);
    }
    match evaluate(&*compile(expr.clone(), &Arc::new(Schema::empty()))?) {
        Err(error) if error.is_too_large() => constants::refusal(origin(expr), size_limit::current()),
        value => value.map(Some),
    }
}

/// What a message calls the expression that gave a constant.
pub fn origin(expr: &Expr) -> &'static str {
    match expr {
        _ if constants::literal_value(expr).is_some() => "a literal",
        Expr::ScalarFunction(call) if let Some(kernel) = Kernel::of(&call.func) => kernel.public_name(),
        _ => "an expression",
    }
}
