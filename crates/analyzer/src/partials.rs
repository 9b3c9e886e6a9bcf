//! Aggregates whose result for a group follows from their results for the parts of that group.
//!
//! ```text
//! count(a)   ->   sum(partial), where partial = count(a) in each part
//! ```

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, ExprSchemable, cast, lit, when};
use firesteel_types::Result;

use crate::Analyzer;
use crate::rows::Attribute;

/// One of the two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Over the rows of a part.
    Partial,
    /// Over the results of the parts.
    Merge,
}

/// The calls of the two steps.
#[derive(Default)]
pub(crate) struct Steps {
    pub partials: Vec<(Attribute, Expr)>,
    pub merges: Vec<(Attribute, Expr)>,
}

/// Whether a call can be computed in two steps. The last digit of a sum of fractions would depend on the parts.
pub fn can_split(call: &Expr, input: &DFSchema) -> bool {
    let Expr::AggregateFunction(call) = call else { return false };
    let [argument] = &call.params.args[..] else { return false };
    let value = if let Expr::Cast(widened) = argument { &widened.expr } else { argument };
    !call.params.distinct
        && match call.func.name() {
            "count" | "min" | "max" | "bit_and" | "bit_or" | "bit_xor" | "wide_sum" => true,
            "sum" | "avg" => {
                value.get_type(input).is_ok_and(|ty| ty.is_integer())
                    || call.func.name() == "sum" && argument.get_type(input).is_ok_and(|ty| ty.is_decimal())
            }
            _ => false,
        }
}

/// The value of a call that [can be split](can_split), in terms of the second step. `add` puts a call in a step, and
/// gives its column.
pub fn split(call: &AggregateFunction, input: &DFSchema, mut add: impl FnMut(Step, Expr) -> Expr) -> Result<Expr> {
    let mut in_steps = |partial: Arc<AggregateUDF>, merge: Arc<AggregateUDF>| {
        let partial = AggregateFunction { func: partial, params: call.params.clone() };
        let column = add(Step::Partial, Expr::AggregateFunction(partial));
        add(Step::Merge, merge.call(vec![column]))
    };
    Ok(match call.func.name() {
        "count" => {
            let total = in_steps(count_udaf(), sum_udaf());
            when(total.clone().is_null(), lit(0i64)).otherwise(total)?
        }
        "avg" => in_steps(sum_udaf(), sum_udaf()) / cast(in_steps(count_udaf(), sum_udaf()), DataType::Float64),
        // A sum of sums of decimals has more digits.
        _ => {
            let ty = Expr::AggregateFunction(call.clone()).get_type(input)?;
            cast(in_steps(Arc::clone(&call.func), Arc::clone(&call.func)), ty)
        }
    })
}

impl Analyzer<'_> {
    pub(crate) fn split(&mut self, call: &AggregateFunction, input: &DFSchema, steps: &mut Steps) -> Result<Expr> {
        split(call, input, |step, call| {
            self.as_column(call, if step == Step::Partial { &mut steps.partials } else { &mut steps.merges })
        })
    }
}
