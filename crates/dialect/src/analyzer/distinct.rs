//! Aggregates of distinct values, as two plain aggregations. DataFusion's own keep each group's values in memory, and
//! with no grouping keys would bring them all to one task.

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::expr_fn::{first_value, max};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, ExprFunctionExt, ExprSchemable, lit, when};

use super::rows::Generator;
use super::{Analyzer, Attribute, Rows};
use crate::functions::Typed;
use crate::{Result, Value, types};

fn distinct_argument(call: &Expr) -> Option<&Expr> {
    let Expr::AggregateFunction(AggregateFunction { func, params }) = call else { return None };
    let passes_over_nulls = !func.name().ends_with("_value");
    params.args.first().filter(|_| params.distinct && params.args.len() == 1 && passes_over_nulls)
}

impl Analyzer<'_> {
    /// Each row is repeated once for each distinct argument, and once for all the other aggregates. The first step
    /// groups by the arguments too, and computes those others. The second sees each value once.
    pub(super) fn aggregate_distinct(
        &mut self,
        mut rows: Rows,
        keys: Vec<Attribute>,
        calls: Vec<(Attribute, Expr)>,
    ) -> Result<Rows> {
        let mut arguments: Vec<&Expr> = Vec::new();
        for argument in calls.iter().filter_map(|(_, call)| distinct_argument(call)) {
            arguments.extend(Some(argument).filter(|new| !arguments.contains(new)));
        }
        // The optimizer could not take a correlated subquery's condition up through these steps.
        if arguments.is_empty() || !rows.plan.all_out_ref_exprs().is_empty() {
            return self.aggregate(rows, keys, calls);
        }
        let copies = arguments.len() + usize::from(calls.iter().any(|(_, call)| distinct_argument(call).is_none()));
        let (copy, mut first_keys) = (self.attribute("copy", DataType::Int32), keys.clone());
        let is_copy = |number: usize| if copies > 1 { copy.expr().eq(lit(number as i32)) } else { lit(true) };
        if copies > 1 {
            let array = Typed::literal((0..copies).collect::<Value<'_>>(), types::array(DataType::Int32))?;
            rows = self
                .generate(rows, Generator { array, columns: vec![copy.clone()], is_spread: false, is_outer: false })?;
            first_keys.push(copy.clone());
        }
        let mut values = Vec::new();
        for (number, &argument) in arguments.iter().enumerate() {
            values.push((self.attribute("distinct", DataType::Null), when(is_copy(number), argument.clone()).end()?));
        }
        first_keys.extend(values.iter().map(|(column, _)| column.clone()));

        let (mut first_calls, mut second_calls, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
        for (column, call) in &calls {
            let Expr::AggregateFunction(mut changed) = call.clone() else { continue };
            let result = self.attribute("result", DataType::Null);
            let mut output = result.expr();
            let second = match arguments.iter().position(|&argument| Some(argument) == distinct_argument(call)) {
                Some(number) => {
                    let value = values[number].0.expr();
                    changed.params.filter = changed.params.filter.map(|_| Box::new(value.clone().is_not_null()));
                    (changed.params.args, changed.params.distinct) = (vec![value], false);
                    Expr::AggregateFunction(changed)
                }
                None => {
                    let (partial, is_own) = (self.attribute("partial", DataType::Null), is_copy(arguments.len()));
                    changed.params.filter = Some(Box::new(
                        changed.params.filter.into_iter().fold(is_own.clone(), |own, filter| own.and(*filter)),
                    ));
                    if changed.func.name() == "count" {
                        output = when(result.expr().is_null(), lit(0i64)).otherwise(output)?;
                    }
                    let is_nested = call.get_type(rows.plan.schema())?.is_nested();
                    first_calls.push((partial.clone(), Expr::AggregateFunction(changed)));
                    if is_nested { first_value(partial.expr(), Vec::new()) } else { max(partial.expr()) }
                        .filter(is_own)
                        .build()?
                }
            };
            second_calls.push((result, second));
            outputs.push((column.clone(), output));
        }
        let rows = self.extend(rows, values)?;
        let rows = self.aggregate(rows, first_keys, first_calls)?;
        let rows = self.aggregate(rows, keys.clone(), second_calls)?;
        self.project(rows, keys.iter().map(|key| (key.clone(), key.expr())).chain(outputs).collect())
    }
}
