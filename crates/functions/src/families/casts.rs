//! `CAST`, the functions that are named after types, and the checks on what goes into a table's column.

use datafusion::logical_expr::ColumnarValue;
use firesteel_types::cast::cast;
use firesteel_types::{
    EvalMode, Field, Result, Semantics, SparkError, SparkType, Value, error, position, size_limit, text,
};

use super::column_casts;
use crate::context::Context;
use crate::evaluation;
use crate::function::{Function, Nulls, columns, planned, rows, rows_with_nulls};
use crate::kernel::{Kernel, Row};
use crate::lists::ListCall;
use crate::prepared::Prepare;
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    columns("_cast(any)", cast_column).names_its_column().part_of("CAST"),
    planned("string|boolean|tinyint|smallint|int|bigint|float|double|decimal|binary|date|timestamp(any)", |call| {
        call.context.cast(call.arg(0), &call.name().parse()?)
    })
    .nulls(Nulls::AsPlanned)
    .named(|_, args| args.concat()),
    planned("typeof(any)", |call| Ok(Typed::text(&call.args[0].ty.to_string()))).nulls(Nulls::Never),
    rows("_store(any, string)", store).part_of("CAST"),
    // The second argument of these is the column's own type, which has its lengths and its NOT NULLs.
    rows_with_nulls("_fit_column(any, string, string)", |a| {
        let column = a.prepared::<Column>(1)?;
        fit(&a[0], &column.ty, column.nullable, a[2].text())
    })
    .part_of("CAST"),
    rows("_by_name(any)", |a| Ok(by_name(&a[0], &a.types[0], &a.kernel.returns))).infallible().part_of("CAST"),
    rows("_pad(any, string)", |a| pad(&a[0], &a.prepared::<Column>(1)?.ty)).part_of("CAST"),
];

/// A table's column, as JSON.
struct Column {
    ty: SparkType,
    nullable: bool,
}

impl Prepare for Column {
    fn prepare(text: &str, _: &Semantics) -> Result<Self> {
        let (ty, nullable) = serde_json::from_str(text).map_err(SparkError::new)?;
        Ok(Self { ty, nullable })
    }
}

impl Context {
    /// A value that is about to be written to a column: cast, checked against the column's lengths and `NOT NULL`s, and
    /// padded. The context's mode is the store assignment policy.
    pub fn store(&self, value: Typed, column: &Field) -> Result<Typed> {
        let ty = column.ty.without_lengths();
        let may_overflow = self.mode() == EvalMode::Ansi && value.ty.is_numeric() && ty.is_numeric();
        let cast = self.cast(value.clone(), &ty)?;
        let is_checked_cast = may_overflow && evaluation::may_fail(&cast.expr) && cast.expr != value.expr;
        let cast =
            if is_checked_cast { self.kernel("_store", [value, Typed::text(&column.name)], ty.clone())? } else { cast };
        if column.nullable && column.ty == ty && !forbids_nulls(&ty) {
            return Ok(cast);
        }
        self.kernel("_fit_column", [cast, described(column)?, Typed::text(&column.name)], ty)
    }

    /// A column that has just been read. Another program may have written its `CHAR`s without their padding.
    pub fn padded(&self, value: Typed, column: &Field) -> Result<Typed> {
        if !column.ty.holds(&|ty| matches!(ty, SparkType::Char(_))) {
            return Ok(value);
        }
        let ty = value.ty.clone();
        self.kernel("_pad", [value, described(column)?], ty)
    }
}

fn forbids_nulls(ty: &SparkType) -> bool {
    ty.holds(&|ty| matches!(ty, SparkType::Struct(fields) if fields.iter().any(|field| !field.nullable)))
}

fn described(column: &Field) -> Result<Typed> {
    Ok(Typed::text(&serde_json::to_string(&(&column.ty, column.nullable)).map_err(SparkError::new)?))
}

fn cast_column(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    if let Some(own) = column_casts::kernel_for(kernel) {
        return kernel.typed(args, rows, own);
    }
    if let (SparkType::Array { element: from, .. }, SparkType::Array { element: to, .. }) =
        (&kernel.types[0], &kernel.returns)
    {
        return ListCall::new(kernel, args, rows)?.convert(|item| cast(item, from, to, &kernel.semantics));
    }
    kernel.each_row(args, rows, false, |a| cast(&a[0], &a.types[0], &a.kernel.returns, &a.kernel.semantics))
}

/// The cast of a number to the type of the column that the second argument names.
fn store<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let from = &a.types[0];
    let to = &a.kernel.returns;
    cast(&a[0], from, to, &a.kernel.semantics).or_else(|_| {
        let shown = text::show(&a[0], from, a.kernel.zone())?;
        let column = a[1].text();
        let error =
            error!(CastOverflowInInsert, "cannot cast {shown} to {to} for the column {column}: it would overflow");
        Err(error.with("sourceType", from.sql()).with("targetType", to.sql()).with("columnName", column))
    })
}

/// A value whose structs have the fields of `to`. Each comes from the field of `from` with its name, or else is NULL.
fn by_name<'v>(value: &Value<'v>, from: &SparkType, to: &SparkType) -> Value<'v> {
    let Value::List(items) = value else { return value.clone() };
    let each = |items: &[Value<'v>]| -> Value<'v> {
        let types = from.parts().into_iter().zip(to.parts()).cycle();
        items.iter().zip(types).map(|(item, (from, to))| by_name(item, from, to)).collect()
    };
    match (from, to) {
        (SparkType::Struct(given), SparkType::Struct(wanted)) => {
            let member =
                |field: &Field| position(given, &field.name).map(|at| by_name(&items[at], &given[at].ty, &field.ty));
            wanted.iter().map(|field| member(field).unwrap_or_default()).collect()
        }
        (SparkType::Map { .. }, _) => items.iter().map(|entry| each(entry.list())).collect(),
        _ => each(items),
    }
}

/// Changes each element, entry or field of a nested value. `change` is given the part's type, and whether it may be NULL.
fn map_parts<'v>(
    items: &'v [Value<'_>],
    ty: &SparkType,
    change: &dyn Fn(&'v Value<'_>, &SparkType, bool) -> Result<Value<'v>>,
) -> Result<Value<'v>> {
    let parts = ty.nullable_parts();
    let each = |values: &'v [Value<'_>]| -> Result<Value<'v>> {
        values.iter().zip(parts.iter().cycle()).map(|(value, &(ty, nullable))| change(value, ty, nullable)).collect()
    };
    if matches!(ty, SparkType::Map { .. }) {
        items.iter().map(|entry| each(entry.list())).collect()
    } else {
        each(items)
    }
}

fn fit<'v>(value: &'v Value<'_>, ty: &SparkType, nullable: bool, column: &str) -> Result<Value<'v>> {
    match (value, ty) {
        (Value::Null, _) if !nullable => {
            let error = error!(
                NotNullViolation,
                "a value in the column {column} cannot be NULL, since it is declared NOT NULL"
            );
            Err(error.with("walkedTypePath", column))
        }
        (Value::List(items), _) => map_parts(items, ty, &|part, ty, nullable| fit(part, ty, nullable, column)),
        (Value::Text(text), &(SparkType::Char(length) | SparkType::Varchar(length))) => {
            // Spaces past the end are dropped.
            let end = text.char_indices().nth(length as usize).map_or(text.len(), |(end, _)| end);
            if text[end..].bytes().any(|byte| byte != b' ') {
                let error = error!(ExceedLimitLength, "a value is longer than the column {column}, which is {ty}");
                return Err(error.with("limit", length).with("columnName", column));
            }
            with_padding(&text[..end], ty)
        }
        _ => Ok(value.clone()),
    }
}

fn pad<'v>(value: &'v Value<'_>, ty: &SparkType) -> Result<Value<'v>> {
    match value {
        Value::List(items) => map_parts(items, ty, &|part, ty, _| pad(part, ty)),
        Value::Text(text) => with_padding(text, ty),
        _ => Ok(value.clone()),
    }
}

fn with_padding<'v>(text: &'v str, ty: &SparkType) -> Result<Value<'v>> {
    let &SparkType::Char(length) = ty else { return Ok(text.into()) };
    let missing = (length as usize).saturating_sub(text.chars().count());
    size_limit::check("CHAR", text.len() + missing)?;
    Ok(if missing == 0 { text.into() } else { (text.to_owned() + &" ".repeat(missing)).into() })
}
