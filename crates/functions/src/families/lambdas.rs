//! Functions that take a lambda. Its body is compiled apart from the plan, and run on many elements at once.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, RecordBatch, RecordBatchOptions, new_empty_array,
    new_null_array,
};
use datafusion::arrow::compute::{cast, concat, interleave};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::coercion::{can_store, wider};
use firesteel_types::column::bytes_in;
use firesteel_types::{EvalMode, Result, SparkType, refuse, size_limit};

use super::maps::{entry, map};
use crate::call::Call;
use crate::function::{ColumnKernel, Function, LambdaParameters, Nulls, Planner, call_text, columns_with_nulls};
use crate::kernel::{Kernel, typed_array};
use crate::lambda::Compiled;
use crate::lists;
use crate::lists::{ListCall, Lists, Shape};
use crate::typed::Typed;

/// The most elements that a lambda's body is given at once.
const CHUNK_ELEMENTS: usize = 8192;
/// The size limit for several elements. What the lambda captures is repeated for each of them.
const CHUNK_BYTES: usize = 4 << 20;

/// What Spark's name for a column shows for a lambda's parameter.
pub const VARIABLE: &str = "namedlambdavariable()";
/// What that name shows for `array_sort` without a lambda, with `V` for each parameter.
const DEFAULT_COMPARATOR: &str = "lambdafunction((IF(((V IS NULL) AND (V IS NULL)), 0, (IF((V IS NULL), 1, \
    (IF((V IS NULL), -1, (IF((V < V), -1, (IF((V > V), 1, 0)))))))))), V, V)";

const fn higher(signature: &'static str, params: LambdaParameters, kernel: ColumnKernel, plan: Planner) -> Function {
    Function { lambda: Some(params), ..columns_with_nulls(signature, kernel).plan(plan) }
}

pub const FUNCTIONS: &[Function] = &[
    higher("transform(array<T>, lambda)", indexed, transform, array_of_results),
    higher("filter(array<T>, lambda)", indexed, filter, predicate),
    higher(
        "exists(array<T>, lambda) -> boolean",
        indexed,
        |k, args, rows| quantify(k, args, rows, true),
        plan_quantifier,
    )
    .nulls(Nulls::AsPlanned),
    higher(
        "forall(array<T>, lambda) -> boolean",
        indexed,
        |k, args, rows| quantify(k, args, rows, false),
        plan_quantifier,
    )
    .nulls(Nulls::AsPlanned),
    higher("zip_with(array<T>, array<U>, lambda)", zipped, transform, array_of_results),
    higher("aggregate|reduce(array<T>, any, lambda, lambda?)", folded, fold, plan_fold).nulls(Nulls::AsPlanned).named(
        |name, args| {
            let identity = (args.len() == 3).then(|| format!("lambdafunction({VARIABLE}, {VARIABLE})"));
            call_text(name, &args.iter().cloned().chain(identity).collect::<Vec<_>>())
        },
    ),
    higher(
        "array_sort(array<T>, lambda?)",
        |args| [parts(args), parts(args)].concat(),
        sort,
        |call| match call.clauses.lambdas.first() {
            Some(comparator) if !comparator.body.ty.is_integer() => {
                refuse!(UnexpectedInputType, "the lambda of array_sort must give an integer")
            }
            _ => call.build(),
        },
    )
    .named(|name, args| {
        let comparator = (args.len() == 1).then(|| DEFAULT_COMPARATOR.replace('V', VARIABLE));
        call_text(name, &args.iter().cloned().chain(comparator).collect::<Vec<_>>())
    }),
    higher("map_filter(map<K,V>, lambda)", parts, filter, predicate),
    higher(
        "transform_keys(map<K,V>, lambda)",
        parts,
        |k, args, rows| {
            let keys = results_by_row(k, args, rows, &k.returns.parts()[0].storage())?;
            k.each_row(&[keys, args[0].clone()], rows, false, |a| {
                map(a.kernel, a[0].list().iter().zip(a[1].list()).map(|(key, old)| entry(key, &old.list()[1])))
            })
        },
        |call| map_of_results(call, 0),
    ),
    higher("transform_values(map<K,V>, lambda)", parts, with_new_values, |call| map_of_results(call, 1)),
    higher("map_zip_with(map<K,V>, map<K,W>, lambda)", zipped_maps, with_new_values, plan_map_zip),
];

/// The element of an array, or the entry of a map, for which a lambda is called.
#[derive(Clone, Copy)]
struct Element {
    row: usize,
    index: usize,
}

/// The values that some elements have in a column of arrays. One that is past the end of its array is NULL.
fn gather(kernel: &Kernel, lists: &Lists, elements: impl Iterator<Item = Element>) -> Result<ArrayRef> {
    lists::take(kernel, &lists.items, elements.map(|Element { row, index }| lists.range(row)?.nth(index)))
}

/// As [`gather`], for elements that follow one another. They mostly lie side by side, and then nothing is copied.
fn gather_in_order(kernel: &Kernel, lists: &Lists, elements: &[Element]) -> Result<ArrayRef> {
    let position = |element: Option<&Element>| element.and_then(|&Element { row, index }| lists.range(row)?.nth(index));
    match (position(elements.first()), position(elements.last())) {
        (Some(first), Some(last)) if !lists.is_constant() && last + 1 - first == elements.len() => {
            Ok(lists.items.slice(first, elements.len()))
        }
        _ => gather(kernel, lists, elements.iter().copied()),
    }
}

impl Compiled {
    /// The body's value for each element, as a `ty`. `param` gives one parameter, by its number, for some of them.
    fn apply(
        &self,
        kernel: &Kernel,
        args: &[ColumnarValue],
        ty: &DataType,
        mut elements: impl Iterator<Item = Element>,
        param: impl Fn(usize, &[Element]) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let captured = args[self.first_captured..].iter().zip(&self.schema.fields()[self.params..]);
        let captured: Vec<_> =
            captured.map(|(arg, field)| Lists::singletons(arg, field.data_type())).collect::<Result<_>>()?;
        let evaluate = |chunk: &[Element]| -> Result<ArrayRef> {
            let rows = chunk.iter().map(|element| Element { row: element.row, index: 0 });
            let params = (0..self.params).map(|number| param(number, chunk));
            let columns = params.chain(captured.iter().map(|values| gather(kernel, values, rows.clone())));
            let batch = RecordBatch::try_new_with_options(
                Arc::clone(&self.schema),
                columns.collect::<Result<_>>()?,
                &RecordBatchOptions::new().with_row_count(Some(chunk.len())),
            )?;
            let results = self.body.evaluate(&batch)?;
            kernel.check_repeated(std::slice::from_ref(&results), chunk.len())?;
            Ok(cast(&typed_array(&results, ty, chunk.len())?, ty)?)
        };

        let mut pieces = Vec::new();
        let mut bytes = 0;
        let mut pending = Vec::new();
        let mut done = 0;
        let mut most = CHUNK_ELEMENTS;
        loop {
            if done == pending.len() {
                pending.clear();
                elements.by_ref().take(CHUNK_ELEMENTS).for_each(|element| pending.push(element));
                done = 0;
            }
            let chunk = &pending[done..pending.len().min(done + most)];
            let outcome = match chunk.len() {
                0 => break,
                1 => evaluate(chunk),
                _ => size_limit::with(size_limit::current().min(CHUNK_BYTES), || evaluate(chunk)),
            };
            match outcome {
                Err(error) if error.is_too_large() && chunk.len() > 1 => most = chunk.len().div_ceil(16),
                outcome => {
                    let piece = outcome?;
                    bytes += bytes_in(&piece, 0..piece.len());
                    kernel.check_size(bytes)?;
                    pieces.push(piece);
                    done += chunk.len();
                    most = CHUNK_ELEMENTS.min(2 * most);
                }
            }
        }
        Ok(match &pieces[..] {
            [] => new_empty_array(ty),
            [only] => Arc::clone(only),
            _ => concat(&pieces.iter().map(|piece| &**piece).collect::<Vec<_>>())?,
        })
    }
}

fn parts(args: &[Typed]) -> Vec<(SparkType, bool)> {
    let of = |arg: &Typed| match arg.ty {
        SparkType::Void => vec![(SparkType::Void, true)],
        _ => arg.ty.nullable_parts().into_iter().map(|(ty, nullable)| (ty.clone(), nullable)).collect(),
    };
    args.iter().flat_map(of).collect()
}

fn indexed(args: &[Typed]) -> Vec<(SparkType, bool)> {
    [parts(args), vec![(SparkType::Int, false)]].concat()
}

/// The shorter array is filled up with NULLs.
fn zipped(args: &[Typed]) -> Vec<(SparkType, bool)> {
    parts(args).into_iter().map(|(ty, _)| (ty, true)).collect()
}

/// A key of either map, and its two values.
fn zipped_maps(args: &[Typed]) -> Vec<(SparkType, bool)> {
    let side = |at: usize, side: usize| {
        args.get(at).and_then(|map| map.ty.parts().get(side).copied().cloned()).unwrap_or(SparkType::Void)
    };
    let key = wider(&side(0, 0), &side(1, 0), EvalMode::Ansi).unwrap_or(SparkType::Void);
    vec![(key, false), (side(0, 1), true), (side(1, 1), true)]
}

fn plan_map_zip(mut call: Call<'_>) -> Result<Typed> {
    let parameters = zipped_maps(&call.args);
    let (value, nullable) = result(&call)?;
    let returns = SparkType::map(parameters[0].0.clone(), value, nullable);
    let entry =
        SparkType::structure(["key", "first", "second"].into_iter().zip(parameters.into_iter().map(|(ty, _)| ty)));
    call.args = vec![call.context.kernel("_zip_maps", call.args.clone(), SparkType::array(entry, false))?];
    call.returning(returns)
}

/// Maps of the first argument's keys, and the lambda's results.
fn with_new_values(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let values = results_by_row(kernel, args, rows, &kernel.returns.parts()[1].storage())?;
    kernel.each_row(&[values, args[0].clone()], rows, false, |a| {
        Ok(a[0].list().iter().zip(a[1].list()).map(|(value, old)| entry(&old.list()[0], value)).collect())
    })
}

/// The state, and an element.
fn folded(args: &[Typed]) -> Vec<(SparkType, bool)> {
    let state = args.get(1).map(|start| (start.ty.clone(), true));
    state.into_iter().chain(parts(args.get(..1).unwrap_or_default())).collect()
}

fn plan_fold(mut call: Call<'_>) -> Result<Typed> {
    let state = call.arg(1).ty.as_nullable();
    let (Some(merge), Some(finish)) = (call.clauses.lambdas.first(), call.clauses.lambdas.last()) else {
        return Err(call.mismatch());
    };
    let merged = &merge.body.ty;
    if !can_store(merged, &state) || wider(merged, &state, call.mode).is_some_and(|wider| !wider.is_same(&state)) {
        refuse!(UnexpectedInputType, "the lambda of {} gives {merged}, but its start is {state}", call.name());
    }
    let has_finish = call.clauses.lambdas.len() > 1;
    let returns = if has_finish { finish.body.ty.clone() } else { state.clone() };
    let nullable = call.args[0].nullable || !has_finish || finish.body.nullable;
    call.clauses.lambdas[0].body = call.context.cast(merge.body.clone(), &state)?;
    Ok(call.returning(returns)?.nullable_if(nullable))
}

fn plan_quantifier(call: Call<'_>) -> Result<Typed> {
    let nullable = call.args[0].nullable || result(&call)?.1;
    Ok(predicate(call)?.nullable_if(nullable))
}

/// The type of the lambda's result, and whether that may be NULL.
fn result(call: &Call<'_>) -> Result<(SparkType, bool)> {
    call.clauses
        .lambdas
        .first()
        .map(|lambda| (lambda.body.ty.clone(), lambda.body.nullable))
        .ok_or_else(|| call.mismatch())
}

fn array_of_results(call: Call<'_>) -> Result<Typed> {
    result(&call).and_then(|(element, nullable)| call.returning(SparkType::array(element, nullable)))
}

fn map_of_results(call: Call<'_>, side: usize) -> Result<Typed> {
    let mut sides = parts(&call.args);
    sides[side] = result(&call)?;
    let returns = call.returns.with_parts(sides);
    call.returning(returns)
}

fn predicate(call: Call<'_>) -> Result<Typed> {
    if !matches!(result(&call)?.0, SparkType::Boolean | SparkType::Void) {
        refuse!(UnexpectedInputType, "the lambda of {} must give a boolean", call.name());
    }
    call.build()
}

/// A lambda's result for each element of the arguments that come before it.
struct Applied {
    /// The number of each row's results. `None` if an argument is NULL there.
    lengths: Vec<Option<usize>>,
    results: ArrayRef,
}

impl Applied {
    /// The lambda is given an element of each array and then the index, or a map's key and value.
    fn new(kernel: &Kernel, args: &[ColumnarValue], rows: usize, ty: &DataType) -> Result<Self> {
        let lambda = &kernel.lambdas[0];
        let mut inputs = args[..lambda.first_captured].iter().map(Lists::new).collect::<Result<Vec<_>>>()?;
        let takes_entries = matches!(kernel.returns, SparkType::Map { .. });
        if let Some(entries) = inputs[0].items.as_struct_opt().filter(|_| takes_entries) {
            inputs = (0..entries.num_columns()).map(|side| inputs[0].side(side)).collect();
        }
        let longest = |row| inputs.iter().try_fold(0, |longest, input| Some(input.length(row)?.max(longest)));
        let lengths: Vec<_> = (0..rows).map(longest).collect();
        let elements =
            (0..rows).flat_map(|row| (0..lengths[row].unwrap_or(0)).map(move |index| Element { row, index }));
        let results = lambda.apply(kernel, args, ty, elements, |number, chunk| match inputs.get(number) {
            // Of two arrays, the shorter is filled up with NULLs.
            Some(input) if lambda.first_captured == 1 => gather_in_order(kernel, input, chunk),
            Some(input) => gather(kernel, input, chunk.iter().copied()),
            None => Ok(Arc::new(Int32Array::from_iter_values(chunk.iter().map(|element| element.index as i32)))),
        })?;
        Ok(Self { lengths, results })
    }

    /// Where each row's results are.
    fn ranges(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        let mut end = 0;
        self.lengths.iter().map(move |&length| {
            let start = end;
            end += length?;
            Some(start..end)
        })
    }
}

/// The array of each row's results, which have this type.
fn results_by_row(kernel: &Kernel, args: &[ColumnarValue], rows: usize, ty: &DataType) -> Result<ColumnarValue> {
    let Applied { lengths, results } = Applied::new(kernel, args, rows, ty)?;
    let mut shape = Shape::new();
    let mut count = 0;
    for length in lengths {
        count += length.unwrap_or(0);
        shape.push(count, length.is_some());
    }
    shape.finish(&DataType::new_list(ty.clone(), true), results)
}

fn transform(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    results_by_row(kernel, args, rows, &kernel.returns.parts()[0].storage())
}

fn filter(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if args[0].data_type().is_null() {
        return Ok(new_null_array(&kernel.storage, rows).into());
    }
    let lists = Lists::new(&args[0])?;
    let applied = Applied::new(kernel, args, rows, &DataType::Boolean)?;
    let verdicts = applied.results.as_boolean();
    let is_kept = verdicts.nulls().map_or_else(|| verdicts.values().clone(), |nulls| verdicts.values() & nulls.inner());
    if !lists.is_constant() && is_kept.len() == lists.items.len() {
        return lists.filtered(kernel, &BooleanArray::new(is_kept, None));
    }
    let mut is_kept = is_kept.iter();
    lists::select(kernel, &lists.items, &[], rows, |row, _, positions| {
        let Some(items) = lists.range(row) else { return Ok(false) };
        positions.extend(items.zip(&mut is_kept).filter(|&(_, is_kept)| is_kept).map(|(at, _)| at as u32));
        Ok(true)
    })
}

/// One `decisive` verdict settles a row. Short of that, a NULL leaves it open.
fn quantify(kernel: &Kernel, args: &[ColumnarValue], rows: usize, decisive: bool) -> Result<ColumnarValue> {
    let applied = Applied::new(kernel, args, rows, &DataType::Boolean)?;
    let verdicts = applied.results.as_boolean();
    let verdict = |mut range: Range<usize>| {
        if range.clone().any(|at| verdicts.is_valid(at) && verdicts.value(at) == decisive) {
            Some(decisive)
        } else {
            range.all(|at| verdicts.is_valid(at)).then_some(!decisive)
        }
    };
    let results: BooleanArray = applied.ranges().map(|range| range.and_then(verdict)).collect();
    Ok(ColumnarValue::Array(Arc::new(results)))
}

/// A column with `values` in the rows of `elements`, and `others` in the rest.
fn scatter(elements: &[Element], values: ArrayRef, others: &dyn Array) -> Result<ArrayRef> {
    if elements.len() == others.len() {
        return Ok(values);
    }
    let mut sources: Vec<_> = (0..others.len()).map(|row| (0, row)).collect();
    for (at, element) in elements.iter().enumerate() {
        sources[element.row] = (1, at);
    }
    Ok(interleave(&[others, &values], &sources)?)
}

/// All rows take their first step together, then their second, and so on.
fn fold(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let arrays = Lists::new(&args[0])?;
    let merge = &kernel.lambdas[0];
    let state_type = merge.schema.fields().first().filter(|_| merge.params > 0).map(|state| state.data_type().clone());
    let state_type = state_type.unwrap_or_else(|| args[1].data_type());
    let step = |lambda: &Compiled, ty: &DataType, states: &ArrayRef, elements: &[Element]| {
        lambda.apply(kernel, args, ty, elements.iter().copied(), |number, chunk| match number {
            0 => lists::take(kernel, states, chunk.iter().map(|element| Some(element.row))),
            _ => gather(kernel, &arrays, chunk.iter().copied()),
        })
    };
    kernel.check_repeated(&args[1..2], rows)?;
    let mut states = typed_array(&args[1], &state_type, rows)?;
    let mut pending: Vec<_> = (0..rows).map(|row| Element { row, index: 0 }).collect();
    loop {
        pending.retain(|element| element.index < arrays.length(element.row).unwrap_or(0));
        if pending.is_empty() {
            break;
        }
        states = scatter(&pending, step(merge, &state_type, &states, &pending)?, &states)?;
        if !state_type.is_primitive() {
            kernel.check_size(bytes_in(&states, 0..rows))?;
        }
        pending.iter_mut().for_each(|element| element.index += 1);
    }
    let ends: Vec<_> = (0..rows).filter_map(|row| Some(Element { row, index: arrays.length(row)? })).collect();
    let results = match kernel.lambdas.get(1) {
        Some(finish) => step(finish, &kernel.storage, &states, &ends)?,
        None => lists::take(kernel, &states, ends.iter().map(|element| Some(element.row)))?,
    };
    Ok(scatter(&ends, results, &new_null_array(&kernel.storage, rows))?.into())
}

/// A binary insertion sort of one array, a comparison at a time.
struct Insertion {
    /// The indices of the elements that are in order so far.
    sorted: Vec<u32>,
    /// Where in them the next element may belong.
    range: Range<usize>,
}

impl Insertion {
    fn middle(&self) -> usize {
        usize::midpoint(self.range.start, self.range.end)
    }

    /// Takes the comparison of the next element with the one in the middle of the range.
    fn narrow(&mut self, is_less: bool) {
        if is_less {
            self.range.end = self.middle();
        } else {
            self.range.start = self.middle() + 1;
        }
        if self.range.is_empty() {
            self.sorted.insert(self.range.start, self.sorted.len() as u32);
            self.range = 0..self.sorted.len();
        }
    }
}

/// With a comparator, all rows make their next comparison together.
fn sort(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if args[0].data_type().is_null() {
        return Ok(new_null_array(&kernel.storage, rows).into());
    }
    let Some(comparator) = kernel.lambdas.first() else {
        return ListCall::new(kernel, args, rows)?.select(|items, _| {
            let mut indices: Vec<_> = (0..items.len() as u32).collect();
            items.sort(&mut indices, |x, y| (x.is_null(), x).cmp(&(y.is_null(), y)))?;
            Ok(indices)
        });
    };
    kernel.check_repeated(&args[..1], rows)?;
    let arrays = Lists::new(&args[0])?;
    let mut sorts: Vec<_> = (0..rows).map(|_| Insertion { sorted: vec![0], range: 0..1 }).collect();
    loop {
        let next = (0..rows).map(|row| Element { row, index: sorts[row].sorted.len() });
        let pending: Vec<_> = next.filter(|next| next.index < arrays.length(next.row).unwrap_or(0)).collect();
        if pending.is_empty() {
            break;
        }
        let middle =
            |&Element { row, .. }: &Element| Element { row, index: sorts[row].sorted[sorts[row].middle()] as usize };
        let param = |number, chunk: &[Element]| match number {
            0 => gather(kernel, &arrays, chunk.iter().copied()),
            _ => gather(kernel, &arrays, chunk.iter().map(middle)),
        };
        let verdicts = comparator.apply(kernel, args, &DataType::Int64, pending.iter().copied(), param)?;
        for (element, verdict) in pending.iter().zip(verdicts.as_primitive::<Int64Type>()) {
            let Some(verdict) = verdict else { refuse!("the lambda of array_sort gave NULL") };
            sorts[element.row].narrow(verdict < 0);
        }
    }
    lists::build(kernel, &[&arrays.items], &[], rows, |row, _, copier| {
        let Some(items) = arrays.range(row) else { return Ok(false) };
        for &index in sorts[row].sorted.iter().take(items.len()) {
            let at = items.start + index as usize;
            copier.copy(0, at..at + 1)?;
        }
        Ok(true)
    })
}
