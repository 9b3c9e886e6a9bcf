//! Arithmetic, and the operators on bits. In ANSI mode an overflow or a division by zero fails. Without it, integers
//! wrap around and the rest gives NULL.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use datafusion::arrow::array::{Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
};
use datafusion::logical_expr::{ColumnarValue, Expr};
use firesteel_types::cast::wrapped;
use firesteel_types::coercion::wider;
use firesteel_types::column::{overflow, with_plain_nans};
use firesteel_types::decimal::{big, multiply, rescale, within};
use firesteel_types::{ErrorClass, EvalMode, Result, SparkError, SparkType, Value, decimal, refuse, text};

use super::operator::{Op, division_by_zero};
use super::{calendar, intervals};
use crate::call::Call;
use crate::function::{Function, Nulls, columns, infix, planned, rows, typed};
use crate::kernel::{Kernel, Row};
use crate::typed::Typed;

pub const FUNCTIONS: &[Function] = &[
    columns("+|try_add(any, any)", |kernel, args, _| compute(Op::Add, kernel, args))
        .plan(|call| plan(Op::Add, call))
        .nulls(Nulls::AsPlanned),
    columns("-|try_subtract(any, any)", |kernel, args, _| compute(Op::Subtract, kernel, args))
        .plan(|call| plan(Op::Subtract, call))
        .nulls(Nulls::AsPlanned),
    columns("*|try_multiply(any, any)", |kernel, args, _| compute(Op::Multiply, kernel, args))
        .plan(|call| plan(Op::Multiply, call))
        .nulls(Nulls::AsPlanned),
    columns("/|try_divide(any, any)", |kernel, args, _| compute(Op::Divide, kernel, args))
        .plan(|call| plan(Op::Divide, call))
        .nulls(Nulls::AsPlanned),
    columns("%|mod|try_mod(any, any)", |kernel, args, _| compute(Op::Remainder, kernel, args))
        .plan(|call| plan(Op::Remainder, call))
        .nulls(Nulls::Always),
    columns("pmod(any, any)", |kernel, args, _| compute(Op::Modulo, kernel, args))
        .plan(|call| plan(Op::Modulo, call))
        .nulls(Nulls::Always),
    rows("div(any, any) -> bigint", whole_quotient)
        .plan(|call| alike(call, |ty| ty.decimal_size().is_some() || ty.is_interval())?.build())
        .nulls(Nulls::Always)
        .named(infix),
    rows("negative(number)", negative),
    rows("negative(duration)", negative),
    rows("negative(months)", negative),
    rows("negative(interval)", calendar::negative),
    planned("positive(number)", |call| Ok(call.arg(0))).named(|_, args| format!("(+ {})", args.concat())),
    rows("abs(number)", magnitude),
    rows("abs(duration)", magnitude),
    rows("abs(months)", magnitude),
    rows("&(any, any)", |a| Ok((a[0].int() & a[1].int()).into())).plan(integers).nulls(Nulls::AsPlanned).infallible(),
    rows("_or(any, any)", |a| Ok((a[0].int() | a[1].int()).into())).plan(integers).nulls(Nulls::AsPlanned).infallible(),
    rows("^(any, any)", |a| Ok((a[0].int() ^ a[1].int()).into())).plan(integers).nulls(Nulls::AsPlanned).infallible(),
    rows("~(integer)", |a| Ok((!a[0].int()).into())).infallible(),
    typed("shiftleft(int, int)", |args| args.map2(|n: i32, by: i32| n.wrapping_shl(by as u32))),
    typed("shiftleft(bigint, int)", |args| args.map2(|n: i64, by: i32| n.wrapping_shl(by as u32))),
    typed("shiftright(int, int)", |args| args.map2(|n: i32, by: i32| n.wrapping_shr(by as u32))),
    typed("shiftright(bigint, int)", |args| args.map2(|n: i64, by: i32| n.wrapping_shr(by as u32))),
    typed("shiftrightunsigned(int, int)", |args| {
        args.map2(|n: i32, by: i32| (n as u32).wrapping_shr(by as u32) as i32)
    }),
    typed("shiftrightunsigned(bigint, int)", |args| {
        args.map2(|n: i64, by: i32| (n as u64).wrapping_shr(by as u32) as i64)
    }),
    rows("bit_count(bigint) -> int", |a| Ok(a[0].int().count_ones().into())),
    rows("bit_get|getbit(integer, int) -> tinyint", |a| {
        let bits = 8 * a.types[0].width().unwrap_or(8) as i64;
        if !(0..bits).contains(&a[1].int()) {
            refuse!(BitPositionRange, "a {} has the bits 0 to {}, and none at {}", a.types[0], bits - 1, a[1].int());
        }
        Ok((a[0].int() >> a[1].int() & 1).into())
    }),
];

/// Brings both operands to one type, which `is_allowed` must accept.
fn alike(mut call: Call<'_>, is_allowed: fn(&SparkType) -> bool) -> Result<Call<'_>> {
    let has_string = call.args.iter().any(|arg| arg.ty.is_string());
    let common = wider(&call.args[0].ty, &call.args[1].ty, EvalMode::Ansi);
    // Without ANSI mode a string stands for a double, and so never for an integer.
    let Some(common) = common.filter(|ty| !(call.mode == EvalMode::Legacy && has_string && ty.is_integer())) else {
        return Err(call.mismatch().of_class(ErrorClass::OperandTypesDiffer));
    };
    if !is_allowed(&common) && !common.is_void() {
        return Err(call.mismatch().of_class(ErrorClass::OperandTypeIsWrong));
    }
    call.args = call.args.iter().map(|arg| call.context.cast(arg.clone(), &common)).collect::<Result<_>>()?;
    Ok(call)
}

fn integers(call: Call<'_>) -> Result<Typed> {
    let call = alike(call, SparkType::is_integer)?;
    let returns = call.args[0].ty.clone();
    call.returning(returns)
}

fn negative<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let ty = &a.types[0];
    match a[0] {
        Value::Float(x) => Ok((-x).into()),
        Value::Decimal(n) => Ok(Value::Decimal(-n)),
        _ if ty.is_integer() && a.kernel.is_legacy() => Ok(wrapped(a[0].int().wrapping_neg(), ty)),
        _ => a[0].int().checked_neg().and_then(|n| text::fitted(n, ty)).ok_or_else(|| match ty.is_interval() {
            true => overflow(ty).of_class(ErrorClass::IntervalOverflow),
            false => overflow(ty).ansi_only(),
        }),
    }
}

fn magnitude<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    match a[0] {
        Value::Float(x) => Ok(x.abs().into()),
        _ if a[0].unscaled() < 0 => negative(a).map_err(|error| error.of_class(ErrorClass::ArithmeticOverflow)),
        _ => Ok(a[0].clone()),
    }
}

fn whole_quotient<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let Some(quotient) = a[0].unscaled().checked_div(a[1].unscaled()) else {
        let error = division_by_zero();
        return Err(if a.types[0].is_interval() {
            error.of_class(ErrorClass::IntervalDividedByZero)
        } else {
            error.ansi_only()
        });
    };
    if a.kernel.is_legacy() {
        return Ok(Value::Int(quotient as i64));
    }
    Ok(i64::try_from(quotient).map_err(|_| overflow(&SparkType::BigInt).ansi_only())?.into())
}

/// Beside a decimal, an integer constant counts only for the digits that it has.
pub fn narrow_constants(call: &mut Call<'_>) -> Result<()> {
    for (at, other) in [(0, 1), (1, 0)] {
        if matches!(call.args[at].expr, Expr::Literal(..))
            && matches!(call.args[at].ty, SparkType::SmallInt | SparkType::Int | SparkType::BigInt)
            && call.args[other].ty.is_decimal()
            && let Value::Int(n) = call.constant(at)?
        {
            call.args[at] = Typed::literal(n, SparkType::decimal(n.unsigned_abs().to_string().len() as i32, 0))?;
        }
    }
    Ok(())
}

fn plan(op: Op, call: Call<'_>) -> Result<Typed> {
    let has_nullable = call.args.iter().any(|arg| arg.nullable);
    let mode = call.mode;
    let is_about_time = call.args.iter().any(|arg| arg.ty.is_datetime() || arg.ty.is_interval());
    if call.args.iter().any(|arg| arg.ty == SparkType::Calendar) {
        return calendar::arithmetic(op, &call);
    }
    let result = if is_about_time { intervals::arithmetic(op, call)? } else { on_numbers(op, call)? };
    let overflows_to_null = mode == EvalMode::Try || mode == EvalMode::Legacy && result.ty.is_decimal();
    let nullable = has_nullable || result.nullable || overflows_to_null || op == Op::Divide && !result.ty.is_interval();
    Ok(result.nullable_if(nullable))
}

fn on_numbers(op: Op, mut call: Call<'_>) -> Result<Typed> {
    narrow_constants(&mut call)?;
    let mode = call.context.mode();
    let operand = |at: usize| match &call.args[at].ty {
        SparkType::String if mode == EvalMode::Legacy => &SparkType::Double,
        ty => ty,
    };
    let widest = wider(operand(0), operand(1), mode);
    let common = match widest.clone() {
        Some(SparkType::Void) => SparkType::Double,
        Some(SparkType::String) if operand(0) != operand(1) => SparkType::Double,
        Some(ty) if op == Op::Divide && ty.is_numeric() && !ty.is_decimal() => SparkType::Double,
        Some(ty) if ty.is_numeric() => ty,
        Some(_) => return Err(call.mismatch().of_class(ErrorClass::OperandTypeIsWrong)),
        None => return Err(call.mismatch().of_class(ErrorClass::OperandTypesDiffer)),
    };
    let own_type = |arg: &Typed| match arg.ty.decimal_size() {
        Some((precision, scale)) if common.is_decimal() => SparkType::decimal(precision, scale),
        _ => common.clone(),
    };
    let cast = |arg: &Typed| {
        // Beside an integer, a string must hold an integer, even for a division.
        let read = match &widest {
            Some(ty) if arg.ty.is_string() && ty.is_integer() => call.context.cast(arg.clone(), ty)?,
            _ => arg.clone(),
        };
        call.context.cast(read, &own_type(arg))
    };
    call.args = call.args.iter().map(cast).collect::<Result<_>>()?;
    let (SparkType::Decimal(..), Some((p1, s1)), Some((p2, s2))) =
        (&common, call.args[0].ty.decimal_size(), call.args[1].ty.decimal_size())
    else {
        return call.returning(common);
    };
    let (whole, scale) = match op {
        Op::Add | Op::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        Op::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
        Op::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
        Op::Remainder | Op::Modulo => ((p1 - s1).min(p2 - s2), s1.max(s2)),
    };
    // Past 38 digits the fraction gives way, but keeps six.
    let scale = scale.min((38 - whole).max(6));
    call.returning(SparkType::decimal(whole + scale, scale))
}

fn compute(op: Op, kernel: &Kernel, args: &[ColumnarValue]) -> Result<ColumnarValue> {
    let result = match kernel.returns {
        SparkType::TinyInt => integer::<Int8Type>(op, kernel, args),
        SparkType::SmallInt => integer::<Int16Type>(op, kernel, args),
        SparkType::Int => integer::<Int32Type>(op, kernel, args),
        SparkType::BigInt => integer::<Int64Type>(op, kernel, args),
        SparkType::Float => float::<Float32Type>(op, kernel, args),
        SparkType::Double => float::<Float64Type>(op, kernel, args),
        _ => exact(op, kernel, args),
    };
    Ok(with_plain_nans(result?)?.into())
}

/// Applies `compute` to every row, NULL or not, since that is fastest. Only if it fails anywhere are rows told apart.
fn zip<T: ArrowPrimitiveType>(
    op: Op,
    kernel: &Kernel,
    args: &[ColumnarValue],
    compute: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let operands = [args[0].to_array(1)?, args[1].to_array(1)?];
    let [left, right] = operands.each_ref().map(|operand| operand.as_primitive::<T>());
    let rows = left.len().max(right.len());
    let spread = |side: &PrimitiveArray<T>| {
        if side.len() == rows {
            side.nulls().cloned()
        } else {
            (side.null_count() > 0).then(|| NullBuffer::new_null(rows))
        }
    };
    let mut nulls = NullBuffer::union(spread(left).as_ref(), spread(right).as_ref());
    let mut has_failed = false;
    let mut attempt = |a, b| {
        compute(a, b).unwrap_or_else(|| {
            has_failed = true;
            T::Native::ZERO
        })
    };
    let values: Vec<_> = match (&left.values()[..], &right.values()[..]) {
        (left, &[b]) => left.iter().map(|&a| attempt(a, b)).collect(),
        (&[a], right) => right.iter().map(|&b| attempt(a, b)).collect(),
        (left, right) => left.iter().zip(right).map(|(&a, &b)| attempt(a, b)).collect(),
    };
    if has_failed {
        let pair = |row: usize| (left.value(row.min(left.len() - 1)), right.value(row.min(right.len() - 1)));
        let is_null = |row: usize| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let succeeded: Vec<bool> =
            (0..rows).map(|row| is_null(row) || compute(pair(row).0, pair(row).1).is_some()).collect();
        if let Some(row) = succeeded.iter().position(|succeeded| !succeeded) {
            kernel.or_null::<()>(Err(failure(op, &kernel.returns, pair(row).1.is_zero())))?;
        }
        nulls = NullBuffer::union(nulls.as_ref(), Some(&succeeded.into()));
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(kernel.storage.clone())))
}

fn failure(op: Op, ty: &SparkType, is_by_zero: bool) -> SparkError {
    let error = match (op, ty) {
        (Op::Divide, _) if is_by_zero => division_by_zero(),
        (Op::Remainder | Op::Modulo, _) if is_by_zero => division_by_zero().of_class(ErrorClass::RemainderByZero),
        (_, SparkType::TinyInt | SparkType::SmallInt) => overflow(ty).of_class(ErrorClass::BinaryArithmeticOverflow),
        (_, SparkType::Decimal(..)) => overflow(ty).of_class(ErrorClass::NumericValueOutOfRange),
        _ => overflow(ty),
    };
    error.ansi_only()
}

fn remainder<N: ArrowNativeTypeOp>(op: Op, a: N, b: N) -> Option<N> {
    let rest = (!b.is_zero()).then(|| a.mod_wrapping(b))?;
    Some(if op == Op::Modulo && rest < N::ZERO { rest.add_wrapping(b).mod_wrapping(b) } else { rest })
}

fn integer<T: ArrowPrimitiveType>(op: Op, kernel: &Kernel, args: &[ColumnarValue]) -> Result<ArrayRef>
where
    T::Native: Into<i64> + TryFrom<i64>,
{
    let checked = |result: Option<i64>| T::Native::try_from(result?).ok();
    match op {
        Op::Add if kernel.is_legacy() => zip::<T>(op, kernel, args, |a, b| Some(a.add_wrapping(b))),
        Op::Subtract if kernel.is_legacy() => zip::<T>(op, kernel, args, |a, b| Some(a.sub_wrapping(b))),
        Op::Multiply if kernel.is_legacy() => zip::<T>(op, kernel, args, |a, b| Some(a.mul_wrapping(b))),
        Op::Add => zip::<T>(op, kernel, args, |a, b| checked(a.into().checked_add(b.into()))),
        Op::Subtract => zip::<T>(op, kernel, args, |a, b| checked(a.into().checked_sub(b.into()))),
        Op::Multiply => zip::<T>(op, kernel, args, |a, b| checked(a.into().checked_mul(b.into()))),
        _ => zip::<T>(op, kernel, args, |a, b| remainder(op, a, b)),
    }
}

fn float<T: ArrowPrimitiveType>(op: Op, kernel: &Kernel, args: &[ColumnarValue]) -> Result<ArrayRef> {
    match op {
        Op::Add => zip::<T>(op, kernel, args, |a, b| Some(a.add_wrapping(b))),
        Op::Subtract => zip::<T>(op, kernel, args, |a, b| Some(a.sub_wrapping(b))),
        Op::Multiply => zip::<T>(op, kernel, args, |a, b| Some(a.mul_wrapping(b))),
        Op::Divide => zip::<T>(op, kernel, args, |a, b| (!b.is_zero()).then(|| a.div_wrapping(b))),
        _ => zip::<T>(op, kernel, args, |a, b| remainder(op, a, b)),
    }
}

fn exact(op: Op, kernel: &Kernel, args: &[ColumnarValue]) -> Result<ArrayRef> {
    let [s1, s2] = [0, 1].map(|at| kernel.types[at].scale());
    let (precision, scale) = kernel.returns.decimal_size().unwrap_or_default();
    let common = s1.max(s2);
    let [left, right] = [s1, s2].map(|own| decimal::power(common - own).unwrap_or(1));
    let is_aligned = s1 == s2 && s1 == scale;
    // Below 38 digits, the result's type has room for any result.
    match op {
        Op::Add if is_aligned => zip::<Decimal128Type>(op, kernel, args, |a, b| within(a.checked_add(b)?, precision)),
        Op::Subtract if is_aligned => {
            zip::<Decimal128Type>(op, kernel, args, |a, b| within(a.checked_sub(b)?, precision))
        }
        Op::Add if precision < 38 => zip::<Decimal128Type>(op, kernel, args, |a, b| {
            Some(a.wrapping_mul(left).wrapping_add(b.wrapping_mul(right)))
        }),
        Op::Subtract if precision < 38 => zip::<Decimal128Type>(op, kernel, args, |a, b| {
            Some(a.wrapping_mul(left).wrapping_sub(b.wrapping_mul(right)))
        }),
        Op::Multiply if precision < 38 => zip::<Decimal128Type>(op, kernel, args, |a, b| Some(a.wrapping_mul(b))),
        Op::Multiply if scale == s1 + s2 => {
            zip::<Decimal128Type>(op, kernel, args, |a, b| within(multiply(a, b)?, precision))
        }
        _ => zip::<Decimal128Type>(op, kernel, args, |a, b| {
            let aligned = || Some((multiply(a, left)?, multiply(b, right)?));
            let quick = match op {
                Op::Add => aligned().and_then(|(a, b)| rescale(a.checked_add(b)?, common, scale)),
                Op::Subtract => aligned().and_then(|(a, b)| rescale(a.checked_sub(b)?, common, scale)),
                Op::Multiply => multiply(a, b).and_then(|product| rescale(product, s1 + s2, scale)),
                _ if b == 0 => return None,
                Op::Divide => {
                    decimal::power(scale + s2 - s1).and_then(|up| Some(decimal::divide_half_up(multiply(a, up)?, b)))
                }
                _ => aligned().and_then(|(a, b)| rescale(remainder(op, a, b)?, common, scale)),
            };
            within(quick.or_else(|| unbounded(op, (a, s1), (b, s2), scale))?, precision)
        }),
    }
}

/// For operands whose exact result passes 128 bits before it is rounded.
#[cold]
fn unbounded(op: Op, (a, s1): (i128, i32), (b, s2): (i128, i32), scale: i32) -> Option<i128> {
    let a = big(a, s1);
    let b = big(b, s2);
    let result = match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        Op::Modulo if a < big(0, 0) => (a % &b + &b) % &b,
        _ => a % b,
    };
    decimal::from_big(&result, scale, RoundingMode::HalfUp)
}
