//! `CAST` of one value.

use crate::interval::IntervalField;
use crate::time::{DAY, SECOND, Zone};
use crate::variant::Variant;
use crate::{EvalMode, Result, Semantics, SparkError, SparkType, Value, decimal, error, text};

/// How many characters of a value an error shows.
const MAX_SHOWN_CHARS: usize = 100;

/// A value as another type, to which [`can_cast`](crate::coercion::can_cast) allows it.
pub fn cast<'a>(value: &'a Value<'_>, from: &SparkType, to: &SparkType, semantics: &Semantics) -> Result<Value<'a>> {
    if value.is_null() || from == to {
        return Ok(value.clone());
    }
    match (from, to) {
        (SparkType::Variant, _) => return Variant::decode(value)?.cast(to, semantics),
        (_, SparkType::Variant) => return Variant::from_value(value, from)?.encode(),
        _ => {}
    }
    if let Value::List(items) = value
        && to.is_nested()
    {
        return cast_parts(items, from, to, semantics);
    }
    let zone = semantics.zone;
    let is_legacy = semantics.mode == EvalMode::Legacy;
    let converted = match value {
        _ if is_legacy && to.is_string() => Some(text::show_with(value, from, zone, decimal::show_as_java)?.into()),
        _ if to.is_string() => Some(text::show(value, from, zone)?.into()),
        _ if is_legacy && !from.is_interval() && !to.is_interval() => without_ansi(value, from, to, zone),
        _ => checked(value, from, to, zone),
    };
    // A cast from or to an interval overflows in either mode.
    let must_succeed = semantics.mode == EvalMode::Ansi || is_legacy && (from.is_interval() || to.is_interval());
    match converted {
        None if must_succeed && *to != SparkType::Calendar => Err(failure(value, from, to, zone)?),
        converted => Ok(converted.into()),
    }
}

fn cast_parts<'a>(
    items: &'a [Value<'_>],
    from: &SparkType,
    to: &SparkType,
    semantics: &Semantics,
) -> Result<Value<'a>> {
    if let (SparkType::Array { element: from, .. }, SparkType::Array { element: to, .. }) = (from, to) {
        return items.iter().map(|item| cast(item, from, to, semantics)).collect();
    }
    let pairs: Vec<_> = from.parts().into_iter().zip(to.parts()).collect();
    let cast_fields = |fields: &'a [Value<'_>]| -> Result<Value<'a>> {
        fields.iter().zip(&pairs).map(|(field, (from, to))| cast(field, from, to, semantics)).collect()
    };
    match from {
        SparkType::Map { .. } => items.iter().map(|entry| cast_fields(entry.list())).collect(),
        _ => cast_fields(items),
    }
}

fn failure(value: &Value<'_>, from: &SparkType, to: &SparkType, zone: Zone) -> Result<SparkError> {
    let shown: String = text::show(value, from, zone)?.chars().take(MAX_SHOWN_CHARS).collect();
    let shown = if from.is_string() { format!("'{shown}'") } else { shown };
    let is_number = |text: &str| decimal::parse_big(text::trimmed(text)).is_some();
    let error = if from.is_string() && !(to.is_decimal() && is_number(value.text()))
        || from.is_floating() && to.is_timestamp() && !value.float().is_finite()
    {
        error!(
            CastInvalidInput,
            "cannot cast {shown} to {to}: it is malformed or too large; try_cast gives NULL instead"
        )
        .with("expression", &shown)
    } else {
        let error = error!(CastOverflow, "cannot cast {shown} to {to}: it would overflow; try_cast gives NULL instead");
        let error = if to.is_decimal() { error.of_class(crate::ErrorClass::NumericValueOutOfRange) } else { error };
        error.with("value", &shown)
    };
    let error = match to {
        SparkType::YearMonth(_) if from.is_string() => error.of_class(crate::ErrorClass::InvalidYearMonthInterval),
        SparkType::DayTime(_) if from.is_string() => error.of_class(crate::ErrorClass::InvalidDayTimeInterval),
        _ => error,
    };
    let error = error.with("sourceType", from.sql()).with("targetType", to.sql());
    Ok(if from.is_interval() || to.is_interval() { error } else { error.ansi_only() })
}

/// The cast in ANSI mode. `None` if the value does not fit.
fn checked<'a>(value: &'a Value<'_>, from: &SparkType, to: &SparkType, zone: Zone) -> Option<Value<'a>> {
    match (value, from) {
        (Value::Text(text), _) => text::parse(text, to, zone),
        (&Value::Float(x), _) => from_float(x, to),
        (&Value::Bool(yes), _) => from_exact(yes.into(), 0, to),
        (&Value::Int(n), _) if from.is_datetime() && to.is_datetime() => datetime(n, from, to, zone),
        (&Value::Int(n), SparkType::YearMonth(fields) | SparkType::DayTime(fields)) => match to.interval_fields() {
            Some(wanted) => Some(Value::Int(wanted.truncate(n))),
            None if fields.end == IntervalField::Second => from_exact(n.into(), 6, to),
            None => from_exact((n / fields.end.size()).into(), 0, to),
        },
        (&Value::Int(n), SparkType::Timestamp) if to.is_integer() => from_exact(n.div_euclid(SECOND).into(), 0, to),
        (&Value::Int(n), SparkType::Timestamp) => from_exact(n.into(), 6, to),
        // Spark stops at the ends of the range, and does not fail.
        (&Value::Int(n), _) if to.is_timestamp() => Some(n.saturating_mul(SECOND).into()),
        _ => from_exact(value.unscaled(), from.scale(), to),
    }
}

/// The cast without ANSI mode. Numbers become integers as they do in Java, and `None` stands for NULL.
fn without_ansi<'a>(value: &'a Value<'_>, from: &SparkType, to: &SparkType, zone: Zone) -> Option<Value<'a>> {
    match (value, from, to) {
        (_, SparkType::Date, _) if !to.is_datetime() => None,
        (&Value::Bool(yes), _, SparkType::Timestamp) => Some(Value::Int(yes.into())),
        (&Value::Int(n), _, SparkType::Binary) => Some(n.to_be_bytes()[8 - from.width()?..].to_vec().into()),
        (&Value::Float(x), _, SparkType::Timestamp) => x.is_finite().then_some(Value::Int((x * SECOND as f64) as i64)),
        (&Value::Decimal(n), _, SparkType::Timestamp) => Some(Value::Int(match from.scale() {
            scale @ 7.. => n / decimal::power(scale - 6)?,
            scale => n.wrapping_mul(decimal::power(6 - scale)?),
        } as i64)),
        _ if !to.is_integer() || *from == SparkType::Timestamp => checked(value, from, to, zone),
        (Value::Text(text), ..) => text::fitted(whole_part(text::trimmed(text))?, to),
        (&Value::Float(x), _, SparkType::BigInt) => Some(Value::Int(x as i64)),
        (&Value::Float(x), ..) => Some(wrapped((x as i32).into(), to)),
        (&Value::Bool(yes), ..) => Some(Value::Int(yes.into())),
        _ => Some(wrapped((value.unscaled() / decimal::power(from.scale())?) as i64, to)),
    }
}

/// An integer, whose digits after a point are dropped. Even `.5` and `.` count, as zero.
fn whole_part(text: &str) -> Option<i64> {
    let Some((whole, fraction)) = text.split_once('.') else { return text.parse().ok() };
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if matches!(whole, "" | "+" | "-") { Some(0) } else { whole.parse().ok() }
}

/// The lowest bits of an integer, as many as its type has.
pub fn wrapped(n: i64, ty: &SparkType) -> Value<'static> {
    let spare_bits = 64 - 8 * ty.width().unwrap_or(8);
    Value::Int(n << spare_bits >> spare_bits)
}

fn datetime(n: i64, from: &SparkType, to: &SparkType, zone: Zone) -> Option<Value<'static>> {
    let local = match from {
        SparkType::Date => n.checked_mul(DAY)?,
        SparkType::TimestampNtz => n,
        _ => zone.local(n).ok()?,
    };
    text::datetime((local, None), to, zone)
}

fn from_exact(unscaled: i128, scale: i32, to: &SparkType) -> Option<Value<'static>> {
    let whole = || i64::try_from(unscaled / decimal::power(scale)?).ok();
    let rounded = |scale_wanted| i64::try_from(decimal::rescale(unscaled, scale, scale_wanted)?).ok();
    match *to {
        SparkType::Boolean => Some((unscaled != 0).into()),
        SparkType::Float => decimal::show(unscaled, scale).parse::<f32>().ok().map(|x| Value::Float(x.into())),
        SparkType::Double => Some(decimal::to_double(unscaled, scale).into()),
        SparkType::Decimal(precision, wanted) => {
            decimal::within(decimal::rescale(unscaled, scale, wanted.into())?, precision.into()).map(Value::Decimal)
        }
        SparkType::Timestamp if scale > 6 => i64::try_from(unscaled / decimal::power(scale - 6)?).ok().map(Value::Int),
        SparkType::Timestamp => rounded(6).map(Value::Int),
        SparkType::DayTime(fields) => {
            let micros = decimal::big(unscaled, scale) * fields.end.size();
            let micros = decimal::from_big(&micros, 0, bigdecimal::RoundingMode::HalfUp)?;
            i64::try_from(micros).ok().map(Value::Int)
        }
        SparkType::YearMonth(fields) => {
            let months = decimal::rescale(unscaled.checked_mul(fields.end.size().into())?, scale, 0)?;
            text::fitted(months.try_into().ok()?, to)
        }
        _ => text::fitted(whole()?, to),
    }
}

fn from_float(x: f64, to: &SparkType) -> Option<Value<'static>> {
    // The upper end is 2^63, which Spark lets through as the largest BIGINT.
    let whole = |x: f64| (i64::MIN as f64..=i64::MAX as f64).contains(&x).then_some(x as i64);
    match *to {
        SparkType::Boolean => Some((x != 0.0).into()),
        SparkType::Float => Some(f64::from(x as f32).into()),
        SparkType::Double => Some(x.into()),
        SparkType::Decimal(..) if !x.is_finite() => Some(Value::Null),
        SparkType::Decimal(precision, scale) => {
            decimal::within(decimal::from_double(x, scale.into())?, precision.into()).map(Value::Decimal)
        }
        SparkType::Timestamp => whole(x * SECOND as f64).map(Value::Int),
        _ => text::fitted(whole(x)?, to),
    }
}
