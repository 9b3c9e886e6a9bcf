//! Mathematical functions and rounding. Where Spark uses Java's `StrictMath`, `libm` has the same last digits.

use bigdecimal::RoundingMode;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::cast::wrapped;
use firesteel_types::column::overflow;
use firesteel_types::{ErrorClass, Result, SparkError, SparkType, Value, decimal, text};

use crate::call::Call;
use crate::function::{Function, Nulls, TypedKernel, call_text, columns, in_capitals, planned, rows, typed};
use crate::kernel::{Kernel, Row};
use crate::typed::Typed;

/// A function of one double. Spark says that each of these may give NULL, and shows most in capitals.
const fn of_double(signature: &'static str, kernel: TypedKernel) -> Function {
    typed(signature, kernel).infallible().nulls(Nulls::Always).named(in_capitals)
}

pub const FUNCTIONS: &[Function] = &[
    of_double("sqrt(double)", |args| args.map(f64::sqrt)),
    of_double("cbrt(double)", |args| args.map(f64::cbrt)),
    of_double("exp(double)", |args| args.map(libm::exp)),
    of_double("sin(double)", |args| args.map(f64::sin)),
    of_double("cos(double)", |args| args.map(f64::cos)),
    of_double("tan(double)", |args| args.map(f64::tan)),
    of_double("asin(double)", |args| args.map(f64::asin)),
    of_double("acos(double)", |args| args.map(f64::acos)),
    of_double("atan(double)", |args| args.map(f64::atan)),
    of_double("sinh(double)", |args| args.map(f64::sinh)),
    of_double("cosh(double)", |args| args.map(libm::cosh)),
    of_double("tanh(double)", |args| args.map(f64::tanh)),
    of_double("asinh(double)", |args| args.map(libm::asinh)),
    of_double("acosh(double)", |args| args.map(|x: f64| if x < 1.0 { f64::NAN } else { libm::acosh(x) })),
    of_double("atanh(double)", |args| args.map(|x: f64| 0.5 * (libm::log1p(x) - libm::log1p(-x)))),
    of_double("cot(double)", |args| args.map(|x: f64| 1.0 / x.tan())),
    of_double("sec(double)", |args| args.map(|x: f64| 1.0 / x.cos())),
    of_double("csc(double)", |args| args.map(|x: f64| 1.0 / x.sin())),
    of_double("expm1(double)", |args| args.map(libm::expm1)),
    of_double("degrees(double)", |args| args.map(f64::to_degrees)),
    of_double("radians(double)", |args| args.map(f64::to_radians)),
    of_double("rint(double)", |args| args.map(f64::round_ties_even)).named(call_text),
    of_double("sign(double)", |args| args.map(sign)).named(call_text),
    of_double("signum(double)", |args| args.map(sign)),
    planned("sign|signum(months)", of_amounts).nulls(Nulls::Always).named(sign_name),
    planned("sign|signum(duration)", of_amounts).nulls(Nulls::Always).named(sign_name),
    of_double("ln(double)", |args| args.map(|x| positive(x).map(libm::log))).named(call_text),
    of_double("log(double)", |args| args.map(|x| positive(x).map(libm::log)))
        .named(|_, args| format!("LOG(E(), {})", args.concat())),
    of_double("log10(double)", |args| args.map(|x| positive(x).map(f64::log10))),
    of_double("log2(double)", |args| args.map(|x| positive(x).map(|x| libm::log(x) / std::f64::consts::LN_2))),
    of_double("log1p(double)", |args| args.map(|x: f64| positive(x + 1.0).map(|_| libm::log1p(x)))),
    of_double("log(double, double)", |args| {
        args.map2(|base, x| Some(libm::log(positive(x)?) / libm::log(positive(base)?)))
    }),
    typed("pow(double, double)", |args| args.map2(power)),
    typed("power(double, double)", |args| args.map2(power)).named(in_capitals),
    typed("atan2(double, double)", |args| args.map2(|y: f64, x: f64| (y + 0.0).atan2(x + 0.0))).named(in_capitals),
    typed("hypot(double, double)", |args| args.map2(f64::hypot)).named(in_capitals),
    planned("pi()", |_| Typed::literal(std::f64::consts::PI, SparkType::Double)).named(in_capitals),
    planned("e()", |_| Typed::literal(std::f64::consts::E, SparkType::Double)).named(in_capitals),
    rows("factorial(int) -> bigint", |a| {
        Ok((0..=20).contains(&a[0].int()).then(|| (1..=a[0].int()).product::<i64>()).into())
    })
    .nulls(Nulls::Always),
    rows("width_bucket(double, double, double, bigint) -> bigint", |a| {
        Ok(bucket(a[0].float(), a[1].float(), a[2].float(), a[3].int()).into())
    })
    .infallible()
    .nulls(Nulls::Always),
    planned("width_bucket(months, months, months, bigint)", of_amounts).nulls(Nulls::Always),
    planned("width_bucket(duration, duration, duration, bigint)", of_amounts).nulls(Nulls::Always),
    columns("round(number, int?)", |k, args, rows| round(k, args, rows, RoundingMode::HalfUp))
        .plan(rounded)
        .nulls(Nulls::Always)
        .defaults(&["0"]),
    columns("bround(number, int?)", |k, args, rows| round(k, args, rows, RoundingMode::HalfEven))
        .plan(rounded)
        .nulls(Nulls::Always)
        .defaults(&["0"]),
    columns("ceil|ceiling(number, int?)", |k, args, rows| round(k, args, rows, RoundingMode::Ceiling))
        .plan(stepped)
        .nulls(Nulls::Always)
        .named(stepped_name),
    columns("floor(number, int?)", |k, args, rows| round(k, args, rows, RoundingMode::Floor))
        .plan(stepped)
        .nulls(Nulls::Always)
        .named(stepped_name),
    planned("ceil|ceiling|floor(string, int)", |call| {
        call.apply(call.name(), [call.context.cast(call.arg(0), &SparkType::decimal(38, 18))?, call.arg(1)])
    })
    .nulls(Nulls::Always),
];

fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

fn sign_name(name: &str, args: &[String]) -> String {
    if name == "signum" { in_capitals(name, args) } else { call_text(name, args) }
}

/// The function of doubles, applied to the months or microseconds of intervals.
fn of_amounts(call: Call<'_>) -> Result<Typed> {
    let amount =
        |arg: &Typed| if arg.ty.is_interval() { call.apply("_amount", [arg.clone()]) } else { Ok(arg.clone()) };
    call.apply(call.name(), call.args.iter().map(amount).collect::<Result<Vec<_>>>()?)
}

fn power(base: f64, exponent: f64) -> f64 {
    // C's answer for these is 1.
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}

fn stepped_name(name: &str, args: &[String]) -> String {
    if args.len() == 1 && name != "ceiling" { in_capitals(name, args) } else { call_text(name, args) }
}

fn positive(x: f64) -> Option<f64> {
    (x > 0.0 || x.is_nan()).then_some(x)
}

/// The buckets count from 1 at `start`, which may be the upper end. What lies outside is in 0 or in `count + 1`.
fn bucket(x: f64, start: f64, end: f64, count: i64) -> Option<i64> {
    if !(1..i64::MAX).contains(&count) || x.is_nan() || !start.is_finite() || !end.is_finite() || start == end {
        return None;
    }
    let (x, start, end) = if start < end { (x, start, end) } else { (-x, -start, -end) };
    Some(match x {
        _ if x < start => 0,
        _ if x >= end => count + 1,
        _ => ((count as f64 * (x - start) / (end - start)) as i64).wrapping_add(1),
    })
}

fn rounded(call: Call<'_>) -> Result<Typed> {
    let places = call.constant(1)?.int().clamp(-400, 400) as i32;
    match call.args[0].ty {
        SparkType::Decimal(precision, scale) => {
            let whole = i32::from(precision) - i32::from(scale) + 1;
            let scale = places.clamp(0, scale.into());
            call.returning(SparkType::decimal(if places < 0 { whole.max(1 - places) } else { whole + scale }, scale))
        }
        _ => call.build(),
    }
}

/// With a number of places, `floor` and `ceil` work on decimals.
fn stepped(mut call: Call<'_>) -> Result<Typed> {
    let exact = match call.args[0].ty {
        SparkType::Decimal(_, 0) if call.args.len() == 1 => return Ok(call.arg(0)),
        SparkType::Decimal(..) => return rounded(call),
        _ if call.args.len() == 1 => return call.returning(SparkType::BigInt),
        ref ty => ty.decimal_size().unwrap_or(if *ty == SparkType::Float { (14, 7) } else { (30, 15) }),
    };
    call.args[0] = call.context.cast(call.arg(0), &SparkType::decimal(exact.0, exact.1))?;
    rounded(call)
}

fn round(kernel: &Kernel, args: &[ColumnarValue], rows: usize, mode: RoundingMode) -> Result<ColumnarValue> {
    let scale = kernel.types[0].scale();
    match (&kernel.types[0], &kernel.returns) {
        (SparkType::Double, SparkType::BigInt) => kernel.typed(args, rows, |args| args.map(|x| whole(kernel, x, mode))),
        (SparkType::Double, _) => kernel.typed(args, rows, |args| {
            let x = args.column(0)?;
            let places = args.column_or::<i32>(1, 0)?;
            args.each(|row| decimal::round_double(x(row), places(row).clamp(-400, 400), mode))
        }),
        (SparkType::Decimal(..), &SparkType::Decimal(precision, kept)) => kernel.typed(args, rows, |args| {
            let unscaled = args.column(0)?;
            let places = args.column_or::<i32>(1, 0)?;
            args.each(|row| {
                let rounded = round_exact(unscaled(row), scale, places(row).clamp(-400, 400), kept.into(), mode);
                rounded.and_then(|n| decimal::within(n, precision.into())).ok_or_else(|| too_large(&kernel.returns))
            })
        }),
        _ => kernel.each_row(args, rows, false, |a| round_other(a, mode)),
    }
}

/// The floor or the ceiling.
fn whole(kernel: &Kernel, x: f64, mode: RoundingMode) -> Result<i64> {
    match if mode == RoundingMode::Floor { x.floor() } else { x.ceil() } {
        whole if whole.abs() > i64::MAX as f64 && !kernel.is_legacy() => Err(too_large(&kernel.returns)),
        whole => Ok(whole as i64),
    }
}

/// A decimal that is rounded to some places, at the scale `kept`.
#[inline]
fn round_exact(unscaled: i128, scale: i32, places: i32, kept: i32, mode: RoundingMode) -> Option<i128> {
    if places >= scale {
        return decimal::rescale(unscaled, scale, kept);
    }
    match decimal::power(scale - places) {
        Some(unit) => decimal::rescale(decimal::divide(unscaled, unit, mode), places, kept),
        None => decimal::from_big(&decimal::big(unscaled, scale).with_scale_round(places.into(), mode), kept, mode),
    }
}

/// Rounds a float or an integer.
fn round_other<'r>(a: &Row<'_>, mode: RoundingMode) -> Result<Value<'r>> {
    let places = a.int_or(1, 0).clamp(-400, 400) as i32;
    let returns = &a.kernel.returns;
    match a[0] {
        Value::Float(x) if *returns == SparkType::BigInt => Ok(whole(a.kernel, x, mode)?.into()),
        Value::Float(x) => Ok(decimal::round_double(x, places, mode).into()),
        _ => {
            let fitted = |n: i128| match a.kernel.is_legacy() {
                true => Some(wrapped(n as i64, returns)),
                false => text::fitted(n.try_into().ok()?, returns),
            };
            round_exact(a[0].unscaled(), 0, places, 0, mode).and_then(fitted).ok_or_else(|| too_large(returns))
        }
    }
}

#[cold]
fn too_large(ty: &SparkType) -> SparkError {
    if ty.is_decimal() { overflow(ty).of_class(ErrorClass::NumericValueOutOfRange) } else { overflow(ty).ansi_only() }
}
