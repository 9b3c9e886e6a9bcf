//! The common casts, a column at a time. Each handles the values on which all modes agree, and leaves the rest to
//! [`cast`], which knows the errors and what becomes of them without ANSI mode.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use datafusion::arrow::array::{ArrayRef, BinaryArray};
use firesteel_types::cast::cast;
use firesteel_types::column::Reader;
use firesteel_types::time::{self, DAY, SECOND};
use firesteel_types::{Result, SparkType, Value, decimal, text};

use crate::adapters::{Argument, Arguments, Date, Item, Timestamp};
use crate::function::TypedKernel;
use crate::kernel::Kernel;

/// The kernel for a cast, if it has one of its own.
pub fn kernel_for(kernel: &Kernel) -> Option<TypedKernel> {
    use SparkType as T;
    Some(match (&kernel.types[0], &kernel.returns) {
        (T::String, T::Binary) => |args| Ok(Arc::new(BinaryArray::from(args.strings(0)?.clone()))),
        (T::String, T::Int) => |args| convert(&args, |text: &str| text.parse::<i32>().ok()),
        (T::String, T::BigInt) => |args| convert(&args, |text: &str| text.parse::<i64>().ok()),
        (T::String, T::Double) => |args| convert(&args, |text| text::parse_float(text, &T::Double)),
        (T::String, T::Decimal(..)) => |args| to_decimal(&args, decimal::parse),
        (T::String, T::Date) => |args| convert(&args, |text| Some(Date(time::parse_date(text)? as i32))),
        (T::String, T::Timestamp | T::TimestampNtz) => |args| {
            let zone = args.kernel.zone();
            convert(&args, |text| Some(Timestamp(text::parse(text, &args.kernel.returns, zone)?.int())))
        },
        // Without ANSI mode, these may have an exponent.
        (T::Decimal(_, 7..), T::String) if kernel.is_legacy() => return None,
        (from, T::String) if from.is_numeric() || from.is_datetime() => to_string,
        (T::Boolean, T::Int) => |args| args.map(|yes: bool| i32::from(yes)),
        (T::BigInt, T::Int) => |args| convert(&args, |n: i64| i32::try_from(n).ok()),
        (T::Double, T::Int) => |args| convert(&args, |x: f64| (x.abs() < i32::MAX as f64).then_some(x as i32)),
        (T::Double, T::BigInt) => |args| convert(&args, |x: f64| (x.abs() < i64::MAX as f64).then_some(x as i64)),
        (T::Int, T::Decimal(..)) => |args| to_decimal(&args, |n: i32, scale| decimal::rescale(n.into(), 0, scale)),
        (T::BigInt, T::Decimal(..)) => |args| to_decimal(&args, |n: i64, scale| decimal::rescale(n.into(), 0, scale)),
        (T::Double, T::Decimal(..)) => |args| to_decimal(&args, decimal::from_double),
        (T::Decimal(..), T::Decimal(..)) => |args| {
            let own_scale = args.kernel.types[0].scale();
            to_decimal(&args, |n, scale| decimal::rescale(n, own_scale, scale))
        },
        (T::Decimal(..), T::Double) => |args| {
            let scale = args.kernel.types[0].scale();
            args.map(|n| decimal::to_double(n, scale))
        },
        (T::Decimal(..), T::Int) => |args| whole_part::<i32>(&args),
        (T::Decimal(..), T::BigInt) => |args| whole_part::<i64>(&args),
        (T::Timestamp | T::TimestampNtz, T::Date) => |args| {
            let zone = args.zone_of(0);
            convert(&args, |Timestamp(instant)| Some(Date(zone.local(instant).ok()?.div_euclid(DAY) as i32)))
        },
        (T::Date, T::Timestamp) => |args| {
            let zone = args.kernel.zone();
            convert(&args, |Date(day)| zone.instant(i64::from(day).checked_mul(DAY)?).ok().map(Timestamp))
        },
        (T::Timestamp, T::BigInt) => |args| args.map(|Timestamp(instant)| instant.div_euclid(SECOND)),
        (T::BigInt, T::Timestamp) => |args| args.map(|seconds: i64| Timestamp(seconds.saturating_mul(SECOND))),
        _ => return None,
    })
}

/// What a cast can give.
trait Target: Item {
    fn of(value: &Value<'_>) -> Self;
}

macro_rules! targets {
    ($($ty:ty: |$value:ident| $made:expr;)*) => {
        $(impl Target for $ty {
            fn of($value: &Value<'_>) -> Self {
                $made
            }
        })*
    };
}

targets! {
    i32: |value| value.int() as i32;
    i64: |value| value.int();
    i128: |value| value.unscaled();
    f64: |value| value.float();
    Date: |value| Date(value.int() as i32);
    Timestamp: |value| Timestamp(value.int());
}

/// Applies `quick`, and [`cast`] wherever that gives `None`.
fn convert<'a, A: Argument<'a>, R: Target>(args: &Arguments<'a>, quick: impl Fn(A) -> Option<R>) -> Result<ArrayRef> {
    let value = args.column(0)?;
    let reader = Reader::new(&args.arrays[0])?;
    args.each(|row| quick(value(row)).map_or_else(|| in_general(args.kernel, &reader, row), |result| Ok(Some(result))))
}

#[cold]
fn in_general<R: Target>(kernel: &Kernel, reader: &Reader<'_>, row: usize) -> Result<Option<R>> {
    let value = reader.get(row);
    let result = cast(&value, &kernel.types[0], &kernel.returns, &kernel.semantics)?;
    Ok((!result.is_null()).then(|| R::of(&result)))
}

fn to_decimal<'a, A: Argument<'a>>(
    args: &Arguments<'a>,
    at_scale: impl Fn(A, i32) -> Option<i128>,
) -> Result<ArrayRef> {
    let (precision, scale) = args.kernel.returns.decimal_size().unwrap_or_default();
    convert(args, |value| decimal::within(at_scale(value, scale)?, precision))
}

fn whole_part<R: Target + TryFrom<i128>>(args: &Arguments<'_>) -> Result<ArrayRef> {
    let unit = decimal::power(args.kernel.types[0].scale());
    convert(args, |n| R::try_from(decimal::divide(n, unit?, RoundingMode::Down)).ok())
}

fn to_string(args: Arguments<'_>) -> Result<ArrayRef> {
    let reader = Reader::new(&args.arrays[0])?;
    args.write(|row, out| text::write(&reader.get(row), &args.kernel.types[0], args.kernel.zone(), out))
}
