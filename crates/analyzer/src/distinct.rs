//! Aggregates of distinct values, as two plain aggregations. DataFusion's own keep each group's values in memory, and
//! with no grouping keys would bring them all to one task. Exact percentiles and `mode` take the same steps, to learn
//! how often each value occurs.
//!
//! Each row is repeated once for each such argument, and once more if another aggregate cannot be
//! [split](crate::partials). The first step groups by the arguments too, and computes those others. The second sees each
//! value once.
//!
//! ```text
//! Aggregate by k: count(DISTINCT a), var(b)   ->   Aggregate by k: count(value) FILTER (copy = 0),
//!                                                                  max(partial) FILTER (copy = 1)
//!                                                    Aggregate by k, copy, value: partial = var(b) FILTER (copy = 1)
//!                                                      Projection: value = CASE copy WHEN 0 THEN a END
//!                                                        Generate: copy in [0, 1]
//! ```

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::min_max::max_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Case, Expr, ExprSchemable, lit, when};
use firesteel_functions::Typed;
use firesteel_functions::aggregates::{Counted, from_counts, list_of, needs_counts};
use firesteel_types::{Result, SparkType, Value};

use crate::Analyzer;
use crate::partials::{Steps, can_split};
use crate::rows::{Attribute, Generator, Rows};

/// The arguments by which the first step must group for this call.
fn grouped_arguments(call: &Expr) -> Option<&[Expr]> {
    let Expr::AggregateFunction(call) = call else { return None };
    if needs_counts(call) {
        return Some(&call.params.args[..1]);
    }
    // `DISTINCT` changes nothing for `first` and `last`, which do not pass over NULLs.
    (call.params.distinct && !call.func.name().ends_with("_value")).then_some(&call.params.args)
}

/// Which copy of its row each row is.
struct Copies {
    /// There is none if the rows are not repeated.
    number: Option<Attribute>,
}

impl Copies {
    /// The call, on the rows of one copy.
    fn restrict(&self, mut call: AggregateFunction, copy: usize) -> Expr {
        let is_copy = self.number.iter().map(|number| number.expr().eq(lit(copy as i32)));
        let filter = call.params.filter.map(|filter| *filter);
        call.params.filter = is_copy.chain(filter).reduce(Expr::and).map(Box::new);
        Expr::AggregateFunction(call)
    }
}

/// A key of the first step. Copies share it where their arguments have one type, so that they also share one sort.
struct ValueColumn {
    column: Attribute,
    storage: DataType,
    /// The value in each copy that uses it.
    arguments: Vec<(usize, Expr)>,
}

impl ValueColumn {
    fn is_used_by(&self, copy: usize) -> bool {
        self.arguments.iter().any(|(user, _)| *user == copy)
    }

    fn definition(&self, copies: &Copies) -> Expr {
        let Some(number) = &copies.number else { return self.arguments[0].1.clone() };
        let branch = |(copy, argument): &(usize, Expr)| (Box::new(lit(*copy as i32)), Box::new(argument.clone()));
        Expr::Case(Case::new(Some(Box::new(number.expr())), self.arguments.iter().map(branch).collect(), None))
    }
}

impl Analyzer<'_> {
    pub(crate) fn aggregate_distinct(
        &mut self,
        mut rows: Rows,
        keys: Vec<Attribute>,
        calls: Vec<(Attribute, Expr)>,
    ) -> Result<Rows> {
        let mut argument_lists: Vec<&[Expr]> = Vec::new();
        for arguments in calls.iter().filter_map(|(_, call)| grouped_arguments(call)) {
            if !argument_lists.contains(&arguments) {
                argument_lists.push(arguments);
            }
        }
        if argument_lists.is_empty() {
            return self.aggregate(rows, keys, calls);
        }
        let mut others = calls.iter().map(|(_, call)| call).filter(|call| grouped_arguments(call).is_none());
        let are_others_split = others.all(|call| can_split(call, rows.plan.schema()));
        let plain_copy = argument_lists.len();
        let copy_count = plain_copy + usize::from(!are_others_split);
        let copies = Copies { number: (copy_count > 1).then(|| self.attribute("copy", SparkType::Int)) };
        if let Some(number) = &copies.number {
            let array = Typed::literal((0..copy_count).collect::<Value<'_>>(), SparkType::array(SparkType::Int, true))?;
            let generator = Generator { array, columns: vec![number.clone()], is_spread: false, is_outer: false };
            rows = self.generate(rows, generator)?;
        }
        let mut values = Vec::new();
        let mut columns_of_copy = Vec::new();
        for (copy, arguments) in argument_lists.iter().enumerate() {
            let columns = arguments.iter().map(|argument| self.value_column(&mut values, copy, argument, &rows));
            columns_of_copy.push(columns.collect::<Result<Vec<_>>>()?);
        }
        let keys_and_copy: Vec<_> = keys.iter().chain(&copies.number).cloned().collect();

        let mut steps = Steps::default();
        let mut outputs: Vec<_> = keys.iter().map(|key| (key.clone(), key.expr())).collect();
        for (column, written) in &calls {
            let Expr::AggregateFunction(mut call) = written.clone() else { continue };
            let result = self.scratch_column("result");
            let mut output = result.expr();
            let copy = argument_lists.iter().position(|&arguments| Some(arguments) == grouped_arguments(written));
            if copy.is_none() && are_others_split {
                let Expr::AggregateFunction(call) = copies.restrict(call, 0) else { continue };
                outputs.push((column.clone(), self.split(&call, rows.plan.schema(), &mut steps)?));
                continue;
            }
            let second = match copy {
                Some(copy) if needs_counts(&call) => {
                    let count = match call.params.distinct {
                        true => lit(1i64),
                        false => self.as_column(count_udaf().call(vec![lit(1)]), &mut steps.partials),
                    };
                    let group = keys_and_copy.iter().map(Attribute::expr).collect();
                    let ty = SparkType::from_storage(&call.params.args[0].get_type(rows.plan.schema())?)?;
                    let value = Typed::new(columns_of_copy[copy][0].expr(), ty);
                    from_counts(&self.context, &call, Counted { value, count, group })?
                }
                Some(copy) => {
                    call.params.args = columns_of_copy[copy].iter().map(Attribute::expr).collect();
                    call.params.distinct = false;
                    call
                }
                None => {
                    let ty = written.get_type(rows.plan.schema())?;
                    if call.func.name() == "count" {
                        output = when(result.expr().is_null(), lit(0i64)).otherwise(output)?;
                    }
                    let partial = self.scratch_column("partial");
                    steps.partials.push((partial.clone(), copies.restrict(call, plain_copy)));
                    if ty.is_nested() {
                        output = self
                            .context
                            .apply(
                                "_only_element",
                                [Typed::new(output, SparkType::array(SparkType::from_storage(&ty)?, true))],
                            )?
                            .expr;
                        list_of(partial.expr())
                    } else {
                        AggregateFunction::new_udf(max_udaf(), vec![partial.expr()], false, None, Vec::new(), None)
                    }
                }
            };
            steps.merges.push((result, copies.restrict(second, copy.unwrap_or(plain_copy))));
            outputs.push((column.clone(), output));
        }

        let definitions = values.iter().map(|value| (value.column.clone(), value.definition(&copies))).collect();
        let first_keys = keys_and_copy.into_iter().chain(values.into_iter().map(|value| value.column)).collect();
        let rows = self.extend(rows, definitions)?;
        let rows = self.aggregate(rows, first_keys, steps.partials)?;
        let rows =
            self.compute_windows(rows, &mut steps.merges.iter_mut().map(|(_, call)| call).collect::<Vec<_>>())?;
        let rows = self.aggregate(rows, keys, steps.merges)?;
        self.project(rows, outputs)
    }

    /// The column that holds an argument in one copy's rows. If none of `values` can, it is added to them.
    fn value_column(
        &mut self,
        values: &mut Vec<ValueColumn>,
        copy: usize,
        argument: &Expr,
        rows: &Rows,
    ) -> Result<Attribute> {
        let ty = argument.get_type(rows.plan.schema())?;
        let free = values.iter().position(|value| value.storage == ty && !value.is_used_by(copy));
        let at = free.unwrap_or_else(|| {
            values.push(ValueColumn { column: self.scratch_column("distinct"), storage: ty, arguments: Vec::new() });
            values.len() - 1
        });
        values[at].arguments.push((copy, argument.clone()));
        Ok(values[at].column.clone())
    }
}
