//! Comparisons, and functions that choose among their arguments. Those compute only the argument that they choose.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::logical_expr::{Case, ColumnarValue, Expr, Operator, binary_expr, when};
use firesteel_types::coercion::comparable;
use firesteel_types::column::{bytes_in, value_of};
use firesteel_types::{ErrorClass, EvalMode, Result, SparkError, SparkType, Value, refuse};

use super::arithmetic::narrow_constants;
use crate::adapters::{Argument, Date, Item, Timestamp};
use crate::call::Call;
use crate::function::{
    Function, Nulls, call_text, columns, columns_with_nulls, in_capitals, planned, rows, rows_with_nulls,
};
use crate::kernel::{Kernel, typed_array};
use crate::typed::Typed;
use crate::{constants, evaluation};

pub const FUNCTIONS: &[Function] = &[
    planned("=(any, any)", |call| compare(call, Operator::Eq)).nulls(Nulls::AsPlanned),
    planned("!=(any, any)", |call| compare(call, Operator::NotEq)).nulls(Nulls::AsPlanned),
    planned("<(any, any)", |call| compare(call, Operator::Lt)).nulls(Nulls::AsPlanned),
    planned("<=(any, any)", |call| compare(call, Operator::LtEq)).nulls(Nulls::AsPlanned),
    planned(">(any, any)", |call| compare(call, Operator::Gt)).nulls(Nulls::AsPlanned),
    planned(">=(any, any)", |call| compare(call, Operator::GtEq)).nulls(Nulls::AsPlanned),
    planned("<=>|equal_null(any, any)", |call| compare(call, Operator::IsNotDistinctFrom)).nulls(Nulls::Never),
    planned("isnull(any)", |call| Ok(Typed::boolean(call.arg(0).expr.is_null())))
        .nulls(Nulls::Never)
        .named(|_, args| format!("({} IS NULL)", args.concat())),
    planned("isnotnull(any)", |call| Ok(Typed::boolean(call.arg(0).expr.is_not_null())))
        .nulls(Nulls::Never)
        .named(|_, args| format!("({} IS NOT NULL)", args.concat())),
    planned("if(boolean, T, T) -> T", |call| choose(call.arg(0).expr, call.arg(1), call.arg(2)))
        .nulls(Nulls::AsPlanned)
        .named(|name, args| format!("({})", in_capitals(name, args))),
    columns_with_nulls("coalesce(T, T*)", first_present).plan(coalesce).infallible().nulls(Nulls::IfAllArguments),
    planned("nvl|ifnull(T, T)", |call| call.apply("coalesce", call.args.clone())).nulls(Nulls::IfAllArguments),
    planned("nvl2(any, T, T) -> T", |call| choose(call.arg(0).expr.is_not_null(), call.arg(1), call.arg(2)))
        .nulls(Nulls::AsPlanned),
    planned("nullif(any, any)", |call| call.arg(0).only_if(call.apply("=", call.args.clone())?.expr.is_not_true()))
        .nulls(Nulls::Always),
    planned("decode(any, any, any, any*)", decode).nulls(Nulls::AsPlanned),
    planned("nullifzero(any)", |call| call.apply("nullif", [call.arg(0), Typed::int(0)])).nulls(Nulls::Always),
    planned("zeroifnull(any)", |call| call.apply("coalesce", [call.arg(0), Typed::int(0)])).nulls(Nulls::Never),
    rows_with_nulls("greatest(any, any, any*)", |a| Ok(first_greatest(a.iter())))
        .infallible()
        .plan(of_one_kind)
        .nulls(Nulls::IfAllArguments),
    rows_with_nulls("least(any, any, any*)", |a| Ok(a.iter().filter(|value| !value.is_null()).min().into()))
        .infallible()
        .plan(of_one_kind)
        .nulls(Nulls::IfAllArguments),
    rows_with_nulls("isnan(double) -> boolean", |a| Ok(a[0].float().is_nan().into())).infallible().nulls(Nulls::Never),
    rows_with_nulls("nanvl(double, double)", |a| Ok(a[usize::from(a[0].float().is_nan())].clone())),
    rows("_single(array<array<T>>) -> T", |a| match a[0].list() {
        [_, _, ..] => refuse!(SubqueryHasSeveralRows, "a subquery that stands for a value gave more than one row"),
        rows => Ok(rows.first().map(|row| &row.list()[0]).into()),
    })
    .nulls(Nulls::Always)
    .part_of("a subquery"),
    columns("_normalized(any)", |_, args, rows| Ok(normalize_floats(&args[0].to_array(rows)?).into())).infallible(),
    columns("_subquery_value(any, bigint)", subquery_value).part_of("a subquery"),
    columns("_constant(any)", |_, args, _| Ok(args[0].clone())).infallible().part_of("a constant"),
    rows("_subquery()", |_| Ok(Value::Null)).volatile().infallible(),
    rows("raise_error(string) -> void", |a| Err(raised(a[0].text())))
        .nulls(Nulls::Always)
        .named(|name, args| format!("{name}(USER_RAISED_EXCEPTION, map(errorMessage, {}))", args[0])),
    rows_with_nulls("assert_true(boolean, string?) -> void", |a| match a[0] {
        Value::Bool(true) => Ok(Value::Null),
        _ => Err(raised(a.text_or(1, "the condition of assert_true is not true"))),
    })
    .nulls(Nulls::Always)
    .named(|name, args| match args {
        [condition] => format!("{name}({condition}, '{condition}' is not true!)"),
        _ => call_text(name, args),
    }),
];

fn compare(mut call: Call<'_>, operator: Operator) -> Result<Typed> {
    narrow_constants(&mut call)?;
    // Structs are compared by position, whatever their fields are called.
    if let (left @ SparkType::Struct(a), right @ SparkType::Struct(b)) = (&call.args[0].ty, &call.args[1].ty)
        && a.len() == b.len()
    {
        call.args[1] = call.context.cast(call.arg(1), &right.with_names_of(left))?;
    }
    if call.args.iter().any(|arg| arg.ty.holds_map()) {
        return Err(call.mismatch().of_class(ErrorClass::InvalidOrderingType));
    }
    let mode = call.context.mode();
    let tests_equality = matches!(operator, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom);
    let ty = match (&call.args[0].ty, &call.args[1].ty) {
        (SparkType::Boolean, number) | (number, SparkType::Boolean)
            if mode == EvalMode::Legacy && tests_equality && number.is_numeric() =>
        {
            number.clone()
        }
        (left, right) => {
            comparable(left, right, mode).ok_or_else(|| call.mismatch().of_class(ErrorClass::OperandTypesDiffer))?
        }
    };
    if ty.is_void() {
        return Typed::literal((operator == Operator::IsNotDistinctFrom).then_some(true), SparkType::Boolean);
    }
    let right = call.context.cast(call.args.remove(1), &ty)?;
    let left = call.context.cast(call.args.remove(0), &ty)?;
    let nullable = operator != Operator::IsNotDistinctFrom && (left.nullable || right.nullable);
    Ok(Typed::boolean(binary_expr(left.expr, operator, right.expr)).nullable_if(nullable))
}

/// Brings the arguments to one type. Unlike `coalesce`, these functions never mix strings with other types.
fn of_one_kind(mut call: Call<'_>) -> Result<Typed> {
    let known = || call.args.iter().map(|arg| &arg.ty).filter(|ty| !ty.is_void());
    if known().any(SparkType::is_string) && !known().all(SparkType::is_string) {
        return Err(call.mismatch().of_class(ErrorClass::ArgumentTypesDiffer));
    }
    call.args = call.context.unify(call.overload.name, call.args)?;
    let returns = call.args[0].ty.clone();
    call.returning(returns)
}

/// Of equal values, such as the two zeros, Spark keeps the first and `Iterator::max` the last.
fn first_greatest<'r>(items: impl Iterator<Item = &'r Value<'r>>) -> Value<'r> {
    items.reduce(|greatest, item| if item > greatest { item } else { greatest }).into()
}

fn raised(message: &str) -> SparkError {
    SparkError::new(message).of_class(ErrorClass::UserRaised).with("errorMessage", message)
}

pub fn choose(condition: Expr, yes: Typed, no: Typed) -> Result<Typed> {
    Ok(Typed::new(when(condition, yes.expr).otherwise(no.expr)?, yes.ty).nullable_if(yes.nullable || no.nullable))
}

/// `decode(value, search, result, ..., default)`.
fn decode(call: Call<'_>) -> Result<Typed> {
    let (pairs, default) = call.args[1..].as_chunks();
    // Spark's own default is a string.
    let default = default.first().cloned().map_or_else(|| Typed::null(SparkType::String), Ok)?;
    let results = pairs.iter().map(|[_, result]| result.clone()).chain([default]).collect();
    let mut results = call.context.unify("decode", results)?;
    let mut chosen = results.remove(pairs.len());
    for ([search, _], result) in pairs.iter().zip(results).rev() {
        chosen = choose(call.apply("<=>", [call.arg(0), search.clone()])?.expr, result, chosen)?;
    }
    Ok(chosen)
}

fn coalesce(mut call: Call<'_>) -> Result<Typed> {
    if !call.args[1..].iter().any(|arg| evaluation::may_fail(&arg.expr)) {
        return call.build();
    }
    let last = call.args.remove(call.args.len() - 1);
    let branches =
        call.args.into_iter().map(|arg| (Box::new(arg.expr.clone().is_not_null()), Box::new(arg.expr))).collect();
    Ok(Typed::new(Expr::Case(Case::new(None, branches, Some(Box::new(last.expr)))), last.ty))
}

/// The first argument, unless it takes more bytes than the second allows.
fn subquery_value(_: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let ColumnarValue::Scalar(limit) = &args[1] else { refuse!("a subquery's limit is not a constant") };
    let values = args[0].to_array(rows)?;
    let limit = value_of(limit)?.int() as usize;
    if (0..rows).any(|row| bytes_in(&values, row..row + 1) > limit) {
        return constants::refusal("a subquery", limit);
    }
    Ok(values.into())
}

fn first_present(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if let ColumnarValue::Array(first) = &args[0]
        && *first.data_type() == kernel.storage
        && first.logical_null_count() == 0
    {
        return Ok(args[0].clone());
    }
    let as_given = || {
        let own_rows = |arg: &ColumnarValue| if matches!(arg, ColumnarValue::Scalar(_)) { 1 } else { rows };
        args.iter().map(|arg| typed_array(arg, &kernel.storage, own_rows(arg))).collect::<Result<Vec<_>>>()
    };
    match kernel.returns {
        SparkType::Int => first_present_of::<i32>(kernel, &as_given()?, rows),
        SparkType::BigInt => first_present_of::<i64>(kernel, &as_given()?, rows),
        SparkType::Double => first_present_of::<f64>(kernel, &as_given()?, rows),
        SparkType::Decimal(..) => first_present_of::<i128>(kernel, &as_given()?, rows),
        SparkType::Date => first_present_of::<Date>(kernel, &as_given()?, rows),
        SparkType::Timestamp => first_present_of::<Timestamp>(kernel, &as_given()?, rows),
        SparkType::String => first_present_of::<&str>(kernel, &as_given()?, rows),
        _ => first_present_of_any(kernel, args, rows),
    }
}

/// A constant is an array of one value.
fn first_present_of<'a, T: Argument<'a> + Item>(
    kernel: &Kernel,
    arrays: &'a [ArrayRef],
    rows: usize,
) -> Result<ColumnarValue> {
    let source = |array: &'a ArrayRef| Some((T::column(array)?, array.nulls(), usize::from(array.len() > 1)));
    let Some(sources) = arrays.iter().map(source).collect::<Option<Vec<_>>>() else {
        refuse!(Internal, "the arguments of coalesce differ in type")
    };
    let first = |row: usize| {
        let present = sources.iter().find(|(_, nulls, step)| nulls.is_none_or(|nulls| nulls.is_valid(row * step)));
        Ok(present.map(|&(values, _, step)| T::get(values, row * step)))
    };
    Ok(T::collect(kernel, rows, first)?.into())
}

fn first_present_of_any(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let array = |arg: &ColumnarValue| {
        kernel.check_repeated(std::slice::from_ref(arg), rows)?;
        typed_array(arg, &kernel.storage, rows)
    };
    let mut found = array(&args[0])?;
    for next in &args[1..] {
        if found.null_count() == 0 {
            break;
        }
        found = zip(&is_not_null(&found)?, &found, &array(next)?)?;
        if !kernel.storage.is_primitive() {
            kernel.check_size(bytes_in(&found, 0..rows))?;
        }
    }
    Ok(found.into())
}
