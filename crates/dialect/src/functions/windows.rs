//! Functions that exist only over a window.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr, WindowFunctionDefinition, WindowUDF, cast, lit};

use super::{Call, Function, Kind, Plan, Typed, planned};
use crate::{Problem, Result, refuse};

const fn window(signature: &'static str, plan: Plan) -> Function {
    planned(signature, plan).kind(Kind::Window)
}

pub const FUNCTIONS: &[Function] = &[
    window("row_number|rank|dense_rank()", |call| numbering(&call, Vec::new())),
    window("ntile(int)", |call| numbering(&call, vec![count(&call, 0)?])),
    window("percent_rank|cume_dist()", |call| Ok(Typed::new(call.windowed(call.name(), Vec::new())?, DataType::Float64))),
    window("lag|lead(any, int?, any?)", neighbour),
    window("nth_value(any, int)", |call| Ok(Typed::new(call.windowed("nth_value", vec![call.arg(0).expr, count(&call, 1)?])?, call.returns))),
];

pub fn named(name: &str) -> Option<Arc<WindowUDF>> {
    datafusion::functions_window::all_default_window_functions().into_iter().find(|function| function.name() == name)
}

impl Call<'_> {
    /// DataFusion's window function, over this call's window.
    pub(super) fn windowed(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        self.over(named(name).ok_or_else(|| Problem::unsupported(name))?.into(), args)
    }

    pub(super) fn over(&self, function: WindowFunctionDefinition, args: Vec<Expr>) -> Result<Expr> {
        let Some((partition_by, order_by, frame)) = self.clauses.window.clone() else { refuse!("{} needs an OVER clause", self.name()) };
        if order_by.is_empty() && self.kind() == Kind::Window {
            refuse!("{} needs a window with ORDER BY", self.name());
        }
        let mut call = WindowFunction::new(function, args);
        (call.params.partition_by, call.params.order_by, call.params.window_frame) = (partition_by, order_by, frame);
        call.params.null_treatment = self.clauses.ignores_nulls.then_some(NullTreatment::IgnoreNulls);
        Ok(call.into())
    }
}

fn numbering(call: &Call<'_>, args: Vec<Expr>) -> Result<Typed> {
    Ok(Typed::new(cast(call.windowed(call.name(), args)?, DataType::Int32), DataType::Int32))
}

fn count(call: &Call<'_>, at: usize) -> Result<Expr> {
    match call.constant(at)?.int() {
        count @ 1.. => Ok(lit(count)),
        _ => refuse!("the number in {} must be above zero", call.name()),
    }
}

fn neighbour(mut call: Call<'_>) -> Result<Typed> {
    let offset = lit(if call.args.len() > 1 { call.constant(1)?.int() } else { 1 });
    let Some(default) = call.args.get(2).cloned() else {
        return Ok(Typed::new(call.windowed(call.name(), vec![call.arg(0).expr, offset])?, call.returns));
    };
    // DataFusion takes only a constant default, so a second call finds out whether there is such a row.
    let default = call.context.cast(default, &call.returns)?;
    let found = call.windowed(call.name(), vec![call.arg(0).expr, offset.clone()])?;
    let exists = match std::mem::take(&mut call.clauses.ignores_nulls) {
        true => found.clone(),
        false => call.windowed(call.name(), vec![lit(true), offset])?,
    };
    super::conditionals::choose(exists.is_not_null(), Typed::new(found, call.returns), default)
}
